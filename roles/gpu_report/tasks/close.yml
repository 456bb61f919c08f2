---
# The end of site.yml, which has rescued its failures so as to get here.
- name: Show the fleet  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: "{{ __gpu_report_fleet | gpufleet.node._fleet_table }}"
  run_once: true

- name: Fail the hosts that are not as asked
  ansible.builtin.fail:
    msg: See the table above.
  when: __gpu_failures is defined
