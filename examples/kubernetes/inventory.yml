# ansible-playbook -i inventory.yml gpufleet.node.kubernetes
---
kubernetes:
  hosts:
    gpu[01:08].example.org:
    worker01.example.org:
      gpu_kubernetes_node_name: ip-10-0-3-17.internal
  vars:
    is_kubernetes_node: true
    gpu_kubernetes_kubeconfig: ~/.kube/production
    gpu_kubernetes_registry: registry.example.org/mirror
    gpu_kubernetes_pull_secrets: [mirror-login]
    gpu_kubernetes_nvidia_runtime_class: nvidia
    gpu_kubernetes_tolerations:
      - {key: dedicated, operator: Equal, value: training, effect: NoSchedule}
    gpu_kubernetes_wait: 300
