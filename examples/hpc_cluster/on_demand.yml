---
# With `-e @on_demand.yml`, the machines of low_cost exist only while jobs need them.
# Take that group out of the inventory.
shared_storage_networks: [10.0.2.96/27]
slurm_cloud_start_program: start  # yours, beside the inventory
slurm_cloud_stop_program: stop
slurm_partitions:
  - name: low_cost
    cloud:
      max_nodes: 10
      cpus: 4
      memory_mib: 15000
  - name: compute
    nodes: "{{ groups['compute'] }}"
    default: true
