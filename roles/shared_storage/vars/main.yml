---
__shared_storage_request:
  name: "{{ inventory_hostname }}"
  shares: "{{ shared_storage_shares }}"
  networks: "{{ shared_storage_networks | default(none) }}"
