---
- name: Look at a Kubernetes node
  when: __gpu_kubernetes_is_node | bool and __gpu_kubernetes_has_cluster | bool
  block:
    - name: Detect GPUs
      ansible.builtin.import_role:
        name: gpufleet.node.common
        tasks_from: detect

    - name: Read the host's name and packages
      gpufleet.node._kubernetes_host:
        vendor: "{{ ansible_facts['gpu']['vendor'] }}"
        plugin_package: >-
          {{ gpu_access_device_plugin_package | default('amd-k8s-device-plugin') or '' }}
      register: __gpu_kubernetes_host

# A fact, because the cluster step runs once and hostvars holds no role or play variables.
# As JSON, because hostvars would search every part of a structure for templates.
- name: Work out what the host asks of its cluster
  ansible.builtin.set_fact:
    __gpu_kubernetes_json: "{{ __gpu_kubernetes_request | to_json }}"

# Included, so that a `when` on the role that skips the first host does not skip run_once for all.
- name: Serve all hosts in one step
  ansible.builtin.include_tasks: cluster.yml
