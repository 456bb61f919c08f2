---
# Fatal, as the export must not end under a host that still uses it.
- name: Unmount what is no longer shared
  gpufleet.node._step:
    step: storage
    given: "{{ __shared_storage_request | combine({'part': 'unmount'}) }}"
  any_errors_fatal: true
  when: __shared_storage.plan.state.unmounts

- name: Export the host's folders to the cluster
  gpufleet.node._step:
    step: storage
    given: "{{ __shared_storage_request | combine(__shared_storage_export) }}"
  vars:
    __shared_storage_export:
      part: export
      addresses: >-
        {{ dict(ansible_play_batch
                | zip(ansible_play_batch | map('extract', hostvars, ['__shared_storage', 'plan', 'state', 'addresses']))) }}
      members: "{{ ansible_play_hosts_all }}"
      is_limited: "{{ ansible_limit | default('') | length > 0 }}"
  when: __shared_storage.plan.state.exports

- name: Mount the shares, and check that they are served
  gpufleet.node._step:
    step: storage
    given: "{{ __shared_storage_request | combine({'part': 'mount'}) }}"
  when: __shared_storage.plan.state.addresses | length > 0
