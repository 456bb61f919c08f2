---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect
  when:
    - is_kubernetes_node | default(none) not in [none, '']
    - gpu_kubernetes_kubeconfig | default('', true) | length > 0

- name: Work out what the host asks of its cluster
  gpufleet.node._plan:
    step: gpu_kubernetes
  register: __gpu_host
