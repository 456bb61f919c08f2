---
# Written by `make docs` from meta/argument_specs.yml.
gpu_kubernetes_amd_labels: true
gpu_kubernetes_vendor_label: "vendor"
gpu_kubernetes_label_control_plane: false
gpu_kubernetes_namespace: "kube-system"
gpu_kubernetes_amd_image: "docker.io/rocm/k8s-device-plugin:1.31.0.9"
gpu_kubernetes_amd_resource_naming: "single"
gpu_kubernetes_nvidia_image: "nvcr.io/nvidia/k8s-device-plugin:v0.19.3"
gpu_kubernetes_pull_secrets: []
gpu_kubernetes_node_selector: {}
gpu_kubernetes_tolerations: []
gpu_kubernetes_resources: {"requests": {"cpu": "10m", "memory": "64Mi"}}
gpu_kubernetes_wait: 0
