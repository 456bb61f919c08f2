---
# A failed unit would stay listed after its removal. No builtin module clears that.
- name: Forget earlier failures
  ansible.builtin.command:
    argv: "{{ ['systemctl', 'reset-failed'] + __rocm_exporter_plan.failed }}"
  changed_when: true
  when: __rocm_exporter_plan.failed | length > 0

- name: Reload systemd
  ansible.builtin.systemd_service:
    daemon_reload: true
  when: __rocm_exporter_plan.booted

- name: Start the exporter
  block:
    - name: Enable the exporter
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        state: "{{ 'started' if __rocm_exporter_plan.booted else omit }}"
        enabled: true
      loop: "{{ __rocm_exporter_plan.enable }}"

    - name: Collect the metrics once
      ansible.builtin.systemd_service:
        name: "{{ __rocm_exporter_plan.service }}"
        state: restarted
      when: __rocm_exporter_plan.booted and __rocm_exporter_plan.outfile is not none

    - name: Scrape the metrics once
      ansible.builtin.uri:
        url: "{{ __rocm_exporter_plan.url }}"
        use_proxy: false
      register: __rocm_exporter_scrape
      until: __rocm_exporter_scrape.status == 200
      retries: 15
      delay: 1
      when: __rocm_exporter_plan.booted and __rocm_exporter_plan.url is not none
  rescue:
    - name: Read the exporter's log
      ansible.builtin.command:
        argv: [journalctl, --lines=8, --output=cat, --unit, "{{ __rocm_exporter_plan.service }}"]
      register: __rocm_exporter_log
      changed_when: false

    - name: Say why the exporter does not run
      ansible.builtin.fail:
        msg: >-
          {{ __rocm_exporter_plan.service }} gives no metrics. Put right what its log names,
          then run again: {{ __rocm_exporter_log.stdout }}
          {{ ansible_failed_result.msg | default('') }}

- name: Look at the host again
  ansible.builtin.import_tasks: look.yml

- name: Check that nothing is left to do
  ansible.builtin.assert:
    that: __rocm_exporter_plan.reasons | length == 0
    fail_msg: >-
      After the change, {{ __rocm_exporter_plan.reasons | join(', and ') }}.
      Check whether Puppet or a drop-in still manages the exporter.
    quiet: true
