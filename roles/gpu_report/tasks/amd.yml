---
- name: Look, and keep a failure for the table
  become: true
  block:
    - name: Compare the host with the inventory
      ansible.builtin.import_role:
        name: gpufleet.node.amd_gpu
        tasks_from: look

    - name: Read what is there
      gpufleet.node._report_info:
        devices: "{{ ansible_facts['gpu']['devices'] }}"
        sysroot: "{{ gpu_sysroot | default('/', true) }}"
        metrics_file: "{{ __rocm_exporter_host.plan.outfile | default(omit, true) }}"
      register: __gpu_report_look
  rescue:
    - name: Keep the failure
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: keep_failure
