---
all:
  vars:
    rig_image: debian13
  hosts:
    k8s1:
      rig_machine: mi300x
      is_kubernetes_node: true
    compute1:
      rig_machine: mi210
      rocm_version: 6.1.2
      rocm_source: distro
    legacy1:
      rig_image: debian12
      rig_machine: mi210
      rocm_version: 6.4.3
      rocm_adopt: true
      rocm_exporter_enabled: false
      rocm_mirror: file:///srv/mirror
      rocm_key_fingerprint: "{{ stand_in_fingerprint }}"
    nvidia1:
      rig_machine: h100
    cpu1:
      rig_machine: cpu
