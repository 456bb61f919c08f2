---
argument_specs:
  main:
    short_description: Let workloads reach AMD GPUs
    description:
      - On a Kubernetes node, opens C(/dev/kfd) and the render nodes to every user with Puppet's
        two udev rules, and installs the device plugin where the host's repositories offer it.
        Elsewhere, adds users to the groups C(render) and C(video). On request, describes the
        GPUs to container runtimes.
      - Mode 0666 lets any local user or container that can see the nodes run code on every GPU,
        take its memory and reach the driver's attack surface. The second rule covers other
        vendors' render nodes too. Keep it off shared login hosts.
    examples: |
      - name: Open the GPUs to pods
        hosts: kubernetes_workers
        become: true
        roles:
          - role: gpufleet.node.gpu_access
            is_kubernetes_node: true
    options:
      is_kubernetes_node:
        type: raw
        description: V(true) writes and applies the rules. V(false) removes them and the device
          plugin's package, and closes the nodes again. Unset leaves all of it alone.
      gpu_access_rules_mode:
        type: raw
        default: "0544"
        description: The mode of the rule files. V(0544) is Puppet's; V(0644) spares a udev warning.
      gpu_access_users:
        type: list
        elements: str
        default: []
        description: Existing users who may use the GPUs of a host that is not a Kubernetes node,
          as a list or separated by commas. Nobody is ever removed from a group.
      gpu_access_cdi:
        type: raw
        description: V(true) keeps a CDI file, so that C(podman run --device amd.com/gpu=0) works.
          V(false) removes it. Unset leaves it alone.
      gpu_access_device_plugin_package:
        type: str
        default: amd-k8s-device-plugin
        description: The device plugin's package, which only Wikimedia's repository is known to
          have. Empty means none.
      gpu_sysroot: {type: raw, description: See the role C(amd_gpu).}
      gpu_kubernetes_kubeconfig: &gpu_kubernetes {type: raw, description: See the role C(gpu_kubernetes).}
      gpu_kubernetes_context: *gpu_kubernetes
      gpu_kubernetes_node_name: *gpu_kubernetes
