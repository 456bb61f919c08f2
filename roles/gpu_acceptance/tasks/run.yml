---
# Needs a fresh ansible_facts.gpu. Outside check mode, the host fails unless ROCm is proven.
- name: See whether a burn-in is asked for
  gpufleet.node._fleet:
    step: read_burn_in
  register: __gpu_burn_in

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
  when: __gpu_burn_in['seconds'] == 0
  register: __gpu_acceptance

- name: Do that as a part of a burn-in
  ansible.builtin.include_tasks: burn_in.yml
  when: __gpu_burn_in['seconds'] > 0
