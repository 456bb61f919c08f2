---
# Detect and plan for a table of all hosts, so a host in trouble stays in the play.
- name: Detect GPUs, and leave a failure to the plan  # noqa: ignore-errors
  ansible.builtin.import_tasks: detect.yml
  ignore_errors: true
  ignore_unreachable: true

- name: Plan
  gpufleet.node._plan:
    step: "{{ common_scope }}"
    given: {in_batch: "{{ common_in_batch | default(false) }}"}
  become: >-
    {{ __gpu_detection['ansible_facts']['gpu']['vendor'] | default('') == 'amd'
       or __gpu_job | default('') == 'maintain'
       or __gpu_job is defined and __gpu_detection is failed
       or __gpu_detection['set_up_for_amd'] | default(false) and not gpu_vendor | default('', true) }}
  register: __gpu_host
