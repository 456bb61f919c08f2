---
all:
  vars:
    rig_machine: cpu  # The tests put GPUs in.
  hosts:
    textfile:
      rig_image: debian12
      monitoring_packages: [prometheus, prometheus-node-exporter]
      monitoring_target: 127.0.0.1:9100
    http:
      rig_image: debian13
      rocm_exporter_mode: http
      monitoring_packages: [prometheus, promtool]
      monitoring_target: 127.0.0.1:9401
