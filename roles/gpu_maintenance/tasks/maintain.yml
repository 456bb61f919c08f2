---
- name: See that the node is still empty
  gpufleet.node._fleet:
    step: begin_maintenance
  register: __maintain_applied

- name: Run your tasks, and keep their error
  when: __maintain_applied['tasks'] | length > 0
  block:
    # The play ignores a host that does not answer, which would pass over them in silence.
    - name: Run your tasks
      ansible.builtin.include_tasks:
        file: "{{ __maintain_file }}"
        apply: {tags: always, ignore_unreachable: false}
      # In ansible-core 2.16, an import in that file sees a loop's variable and none of the host's.
      loop: ["{{ __maintain_applied['tasks'] }}"]
      loop_control: {loop_var: __maintain_file}
  rescue:
    - name: Fail with their error
      gpufleet.node._fleet:
        step: fail_maintenance

- name: Patch, and see to the next kernel
  gpufleet.node._fleet:
    step: patch
  register: __maintain_patched

- name: Reboot
  gpufleet.node._reboot:
    reboot_timeout: 1800  # large GPU servers take long to train their links
  when: __maintain_patched['reboots']

- name: Detect the GPUs again
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Check the kernel and the GPUs
  gpufleet.node._fleet:
    step: finish_maintenance
