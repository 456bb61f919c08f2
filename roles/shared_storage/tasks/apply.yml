---
- name: Share the folders
  module_defaults:
    gpufleet.node._shared_storage: "{{ __shared_storage_request }}"
  block:
    # Fatal, as the export must not end under a host that still uses it.
    - name: Unmount what is no longer shared
      gpufleet.node._shared_storage:
        step: unmount
      any_errors_fatal: true
      when: __shared_storage.plan.steps.unmount

    - name: Export the host's folders to the cluster
      gpufleet.node._shared_storage:
        step: export
        addresses: >-
          {{ dict(ansible_play_batch
                  | zip(ansible_play_batch | map('extract', hostvars, ['__shared_storage', 'plan', 'state', 'addresses']))) }}
        members: "{{ omit if ansible_limit | default('') | length > 0 else ansible_play_hosts_all }}"
      when: __shared_storage.plan.steps.export

    - name: Mount the shares, and check that they are served
      gpufleet.node._shared_storage:
        step: mount
      when: __shared_storage.plan.state.addresses | length > 0
