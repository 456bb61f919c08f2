---
all:
  vars:
    rig_image: debian13
    rocm_source: distro
  hosts:
    k8s1:
      rig_machine: mi300x
      is_kubernetes_node: true
    compute1:
      rig_machine: mi210
      rocm_version: 6.1.2
    nvidia1:
      rig_machine: h100
    cpu1:
      rig_machine: cpu
