---
# Ansible ends a play in which no host answers, and that is when a report is needed most.
- name: Look at each host
  ignore_unreachable: true
  block:
    - name: Detect GPUs
      ansible.builtin.import_tasks: detect.yml

    - name: Note what the host should hold, and whether it answered
      ansible.builtin.set_fact:
        __gpu_report_expected: "{{ gpu_report_expected_gpus | int }}"
        __gpu_unreachable: "{{ __gpu_detection.unreachable | default(false) }}"

    - name: Look closer at an AMD host
      ansible.builtin.include_tasks: amd.yml
      when:
        - not __gpu_unreachable and __gpu_undetected is not defined
        - ansible_facts['gpu']['vendor'] == 'amd'

- name: Show the fleet  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: "{{ __gpu_report_fleet | gpufleet.node._fleet_table(details=true) }}"
  run_once: true

- name: Write the report as JSON  # noqa: run-once[task]
  ansible.builtin.copy:
    dest: "{{ gpu_report_json }}"
    content: "{{ __gpu_report_fleet | to_nice_json(sort_keys=false) }}\n"
    mode: "0644"
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
  run_once: true
  changed_when: false  # so that the recap counts changes to hosts, of which there are none
  when: gpu_report_json | default('', true) | length > 0

- name: Fail on drift  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: The fleet has drifted. See the table above.
  run_once: true
  when:
    - gpu_report_strict | gpufleet.node._switch('gpu_report_strict') == 'on'
    - __gpu_report_fleet.drift
