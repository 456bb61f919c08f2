---
rocm_exporter_mode: textfile
rocm_exporter_listen: 127.0.0.1:9401
