---
- name: Point to the playbook
  ansible.builtin.fail:
    msg: >-
      This role works only within the playbook gpufleet.node.site. Import that, or drain with the
      module gpufleet.node.gpu_kubernetes_node or gpufleet.node.slurm_node.
