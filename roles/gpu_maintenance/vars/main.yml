---
__gpu_maintenance_gres: "{{ __gpu_host['scheduler']['gres'] }}"
