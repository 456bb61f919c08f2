---
# The four rows of the profile's table, both ROCm sources, and hosts that must stay untouched.
all:
  hosts:
    both:
      rig_image: debian13
      rig_machine: mi300x
      is_kubernetes_node: true
      rocm_version: 6.1.2
      rocm_source: distro
    compute:
      rig_image: debian12
      rig_machine: mi210
      is_kubernetes_node: "false"
      rocm_version: 5.2.3
      rocm_source: distro
      gpu_access_users: [alice]
    mirrored:
      rig_image: debian13
      rig_machine: mi210
      rocm_version: 6.4.3
      rocm_mirror: file:///srv/mirror
      rocm_key_fingerprint: "{{ fingerprint.content | b64decode }}"
    kubernetes:
      rig_image: debian12
      rig_machine: azure_mi300x_vf
      is_kubernetes_node: true
    neither:
      rig_image: debian12
      rig_machine: mi210
    nvidia:
      rig_image: debian13
      rig_machine: h100
      is_kubernetes_node: true
      rocm_version: 6.1.2
