---
# Import this without tags: any that it inherits count as the user's.
- name: See which roles the tags select
  gpufleet.node._fleet:
    step: tags
    given: {scope: "{{ common_scope }}"}
  register: __gpu_tags
  tags: always

- name: Refuse to skip the tasks that are tagged always
  gpufleet.node._fleet:
    step: tags
    given: {scope: "{{ common_scope }}"}
  when: "'always' in ansible_skip_tags | default([])"
  # Written by `make docs`.
  tags: [rocm, gpu_partition, gpu_access, rocm_exporter, gpu_health, gpu_tuning]
