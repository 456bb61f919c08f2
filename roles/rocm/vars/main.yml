---
# The plan has checked the variables and given them their types. It never holds the mirror's password.
__rocm_options: "{{ __gpu_host['steps']['rocm']['options'] | combine(__rocm_unplanned) }}"
__rocm_unplanned:
  mirror: "{{ rocm_mirror | default(none, true) }}"
  devices: "{{ ansible_facts['gpu']['devices'] }}"
  sysroot: "{{ gpu_sysroot | default('/', true) }}"
