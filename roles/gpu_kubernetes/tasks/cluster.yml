---
- name: Label Nodes and deploy device plugins  # noqa: run-once[task]
  gpufleet.node._kubernetes_cluster:
    variable: __gpu_kubernetes_json
  run_once: true
  register: __gpu_kubernetes_cluster

- name: Say what needs attention
  ansible.builtin.debug:
    msg: "{{ __gpu_kubernetes_cluster['notes'][inventory_hostname] }}"
  register: __gpu_kubernetes_attention
  when: inventory_hostname in __gpu_kubernetes_cluster['notes']

- name: Fail a host that is not as asked
  ansible.builtin.fail:
    msg: "{{ __gpu_kubernetes_cluster['failures'][inventory_hostname] }}"
  when: inventory_hostname in __gpu_kubernetes_cluster['failures']
