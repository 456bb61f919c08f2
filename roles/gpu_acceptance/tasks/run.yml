---
# Needs a fresh ansible_facts.gpu. Outside check mode, the host fails unless ROCm is proven.
- name: Run rocminfo and a HIP kernel on every GPU
  gpufleet.node._step:
    step: acceptance
    given:
      gpu: "{{ ansible_facts['gpu'] }}"
      kernel: "{{ lookup('ansible.builtin.file', role_path ~ '/files/kernel.hip') }}"
      user: "{{ gpu_acceptance_user | default(none) }}"
      timeout: "{{ gpu_acceptance_timeout }}"
      expected_gpus: "{{ __gpu_acceptance_expected }}"
  become: true
  register: __gpu_acceptance
