---
# The shape of the AMD blueprint in Google's HPC Toolkit, on hosts that you already have.
hpc_cluster:
  hosts:
    controller:
    login:
  children:
    low_cost:
      hosts:
        cpu[01:10]:
    compute:
      hosts:
        gpu[01:50]:
