---
__gpu_report_fleet: "{{ ansible_play_hosts_all | gpufleet.node._fleet_report(hostvars, ansible_play_hosts) }}"
