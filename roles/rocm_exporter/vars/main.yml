---
__rocm_exporter_plan: "{{ __rocm_exporter_host.plan }}"
