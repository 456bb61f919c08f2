---
# Written by `make docs` from meta/argument_specs.yml.
gpu_evidence_dir: "gpu-evidence"
