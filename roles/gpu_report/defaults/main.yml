---
gpu_report_expected_gpus: 0
gpu_report_strict: false
