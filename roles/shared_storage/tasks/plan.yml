---
- name: Check that the exporting hosts are in the inventory
  ansible.builtin.assert:
    that: __shared_storage_strangers | length == 0
    fail_msg: >-
      exported_by takes the name of an inventory host, and these are not:
      {{ __shared_storage_strangers | join(', ') }}. For an existing NFS server, set server instead.
    quiet: true
  vars:
    __shared_storage_strangers: >-
      {{ shared_storage_shares | map(attribute='exported_by', default='') | select | difference(groups['all']) }}

- name: Look at the host and its servers
  gpufleet.node._step:
    step: storage_survey
    given: "{{ __shared_storage_request }}"
  register: __shared_storage
