---
- name: Check the tags
  hosts: "{{ __gpu_site_hosts | default('all') }}"
  gather_facts: false
  tasks:
    - name: Check the tags  # noqa: run-once[task]
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: tags
      vars:
        common_scope: site
      run_once: true

# No host leaves a play before the last task, as Ansible would skip the table once none is left.
- name: Plan every host
  hosts: "{{ __gpu_site_hosts | default('all') }}"
  gather_facts: false
  tags: always
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: survey
      vars:
        common_scope: site

    - name: Check the fleet's settings and clusters  # noqa: run-once[task]
      gpufleet.node._fleet:
        step: preflight
      run_once: true
      register: __gpu_preflight

- name: Change the hosts that need it
  hosts: "{{ __gpu_rollout['hosts'] | default('!all', true) }}"
  serial: "{{ __gpu_rollout['serial'] | default(0) }}"
  # In a roll each host goes at its own pace, and the window says when it may start.
  strategy: "{{ 'ansible.builtin.' ~ ('free' if __gpu_rollout['window'] | default('') else 'linear') }}"
  gather_facts: false
  become: true
  ignore_unreachable: true
  vars:
    # A play's keywords see no host's variables except through hostvars.
    __gpu_rollout: >-
      {{ ansible_play_hosts_all | map('extract', hostvars | default({}))
         | selectattr('__gpu_preflight', 'defined') | map(attribute='__gpu_preflight') | first }}
  tasks:
    - name: Wait for a place in the window
      ansible.builtin.include_role:
        name: gpufleet.node.gpu_maintenance
        tasks_from: turn
        apply: {tags: always}
      when: __gpu_preflight['window'] | length > 0
      tags: always

    - name: End here if the roll does not get to the host
      ansible.builtin.meta: end_host
      when: __gpu_host['is_passed_over'] | default(false)
      tags: always

    - name: Plan again, as the host may have waited long
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: survey
      vars:
        common_scope: site
        common_in_batch: true
      tags: always

    - name: Apply the plan, and keep a failure for the table
      block:
        - name: Try all that is known to fail, and disturbs no job
          ansible.builtin.import_role:
            name: gpufleet.node.rocm
            tasks_from: rehearse
          tags: rocm

        - name: Keep the evidence, before a repair resets it
          ansible.builtin.include_role:
            name: gpufleet.node.gpu_evidence
            apply: {tags: always}
          when: "'repair' in __gpu_host['pending']"
          tags: always

        - name: Drain the node
          ansible.builtin.include_role:
            name: gpufleet.node.gpu_maintenance
            tasks_from: drain
            apply: {tags: always}
          when: __gpu_host['next_step'] == 'drain'
          tags: always

        - name: Apply the profile
          ansible.builtin.import_role:
            name: gpufleet.node.amd_gpu
            tasks_from: apply

        - name: Do the work of maintain or repair
          ansible.builtin.include_role:
            name: gpufleet.node.gpu_maintenance
            tasks_from: "{{ __gpu_job }}"
            apply: {tags: always}
          when: __gpu_job | default('') in __gpu_host['pending'] and not ansible_check_mode
          tags: always

        - name: Verify that nothing is left to do
          gpufleet.node._plan:
            step: verify
          register: __gpu_host
          tags: always

        - name: Give the node back
          ansible.builtin.include_role:
            name: gpufleet.node.gpu_maintenance
            tasks_from: return
            apply: {tags: always}
          when: __gpu_host['next_step'] == 'return'
          tags: always
      rescue:
        - name: See where the failure has left the host
          gpufleet.node._plan:
            step: verify
            given: {failure: "{{ ansible_failed_result }}"}
          register: __gpu_host
          tags: always

    - name: Keep a failed node drained
      ansible.builtin.include_role:
        name: gpufleet.node.gpu_maintenance
        tasks_from: hold
        apply: {tags: always}
      when: __gpu_host['next_step'] == 'hold'
      tags: always

    - name: Make way for the next host
      gpufleet.node._roll:
        step: leave
      when: __gpu_preflight['window'] | length > 0
      tags: always

    - name: Stop at a batch in which a host is not as asked
      ansible.builtin.meta: end_play
      when:
        - __gpu_preflight['window'] | length == 0
        - ansible_play_batch | map('extract', hostvars, ['__gpu_host', 'stops_batches']) is any
      tags: always

- name: Tell Kubernetes, and sum up
  hosts: "{{ __gpu_site_hosts | default('all') }}"
  gather_facts: false
  tasks:
    - name: Label Nodes and deploy device plugins  # noqa: run-once[task]
      gpufleet.node._fleet:
        step: clusters
        given: {refused: "{{ __gpu_preflight['refused'] }}"}
      run_once: true
      register: __gpu_cluster
      when: __gpu_preflight['has_cluster']
      tags: gpu_kubernetes

    - name: Show the fleet  # noqa: run-once[task]
      gpufleet.node._fleet:
        step: summary
        given:
          steps: ["{{ __gpu_preflight }}", "{{ __gpu_cluster | default({}) }}"]
      run_once: true
      register: __gpu_summary
      tags: always

    - name: End here if every host is as asked
      ansible.builtin.meta: end_play
      when: __gpu_summary['not_as_asked'] | length == 0
      tags: always

    - name: Fail the hosts that are not as asked
      gpufleet.node._fleet:
        step: outcome
        given: {summed_up: true}
      when: inventory_hostname in __gpu_summary['not_as_asked']
      tags: always
