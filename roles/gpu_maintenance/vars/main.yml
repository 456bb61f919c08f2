---
__gpu_maintenance_settings: "{{ __gpu_host['maintenance'] }}"
__gpu_maintenance_roll: "{{ __gpu_host['roll'] }}"
__gpu_maintenance_gres: "{{ __gpu_host['scheduler']['gres'] }}"
