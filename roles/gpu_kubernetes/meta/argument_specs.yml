---
argument_specs:
  main:
    short_description: Label Kubernetes Nodes from their GPUs, and run their device plugins
    description:
      - Labels the Node of each host that has O(is_kubernetes_node), and runs AMD's and NVIDIA's
        device plugins on the Nodes that have their GPUs. It changes nothing on the hosts.
      - The cluster is reached from the controller, which needs the Python library C(kubernetes).
        The labels, the rules and the rights that it needs are in C(docs/reference/kubernetes.md).
      - The variables from O(gpu_kubernetes_vendor_label) on hold for a whole cluster, and its nodes
        must agree on them.
    options:
      is_kubernetes_node:
        type: raw
        description: V(true) labels the host's Node, and V(false) takes our labels off it. Unset leaves it alone.
      gpu_kubernetes_kubeconfig:
        type: path
        description: A kubeconfig on the controller. Unset, no cluster is contacted.
      gpu_kubernetes_context:
        type: str
        description: The context to use. Unset, the kubeconfig's current one.
      gpu_kubernetes_node_name:
        type: str
        description: The name of the host's Node. Unset, it is matched by host name.
      gpu_kubernetes_amd_labels:
        type: bool
        default: true
        description: V(false) leaves the C(amd.com/) labels to AMD's node labeller, and removes ours.
      gpu_kubernetes_vendor_label:
        type: str
        default: vendor
        description: The key of the label that holds the vendor, and that the DaemonSets select on.
      gpu_kubernetes_label_control_plane:
        type: bool
        default: false
        description: Whether control-plane Nodes are labelled too.
      gpu_kubernetes_amd_plugin:
        type: raw
        description: Unset, AMD's DaemonSet is deployed once an AMD node lacks the host package.
          V(true) deploys it without waiting for one. V(false) removes it.
      gpu_kubernetes_nvidia_plugin:
        type: raw
        description: Unset, NVIDIA's DaemonSet is deployed once a node has the C(nvidia) driver bound.
          V(true) deploys it without waiting for one. V(false) removes it.
      gpu_kubernetes_namespace:
        type: str
        default: kube-system
        description: The DaemonSets' namespace. It must exist, and admit privileged pods.
      gpu_kubernetes_amd_image:
        type: str
        default: docker.io/rocm/k8s-device-plugin:1.31.0.9
        description: The image of AMD's plugin, with a tag or a digest.
      gpu_kubernetes_amd_resource_naming:
        type: str
        default: single
        description: With V(single), AMD's plugin offers every GPU or partition as C(amd.com/gpu), and
          exits on a node whose GPUs differ in mode. With V(mixed), it names them by mode, such as
          C(amd.com/cpx_nps4).
      gpu_kubernetes_nvidia_image:
        type: str
        default: nvcr.io/nvidia/k8s-device-plugin:v0.19.3
        description: The image of NVIDIA's plugin, with a tag or a digest.
      gpu_kubernetes_registry:
        type: str
        description: Takes the place of the registry in both images, such as V(registry.example.org/mirror).
      gpu_kubernetes_pull_secrets:
        type: list
        elements: str
        default: []
        description: The names of image pull secrets in the namespace.
      gpu_kubernetes_nvidia_runtime_class:
        type: str
        description: The RuntimeClass of NVIDIA's plugin, where NVIDIA's runtime is not the default one.
      gpu_kubernetes_node_selector:
        type: dict
        default: {}
        description: Labels that a Node needs, beside the vendor's, to get a plugin.
      gpu_kubernetes_tolerations:
        type: list
        elements: dict
        default: []
        description: Tolerations to add to both plugins.
      gpu_kubernetes_resources:
        type: dict
        default:
          requests: {cpu: 10m, memory: 64Mi}
        description: The requests and limits of each plugin's container.
      gpu_kubernetes_wait:
        type: raw
        default: 0
        description: How long to wait for each AMD and NVIDIA Node to advertise its GPUs, or their partitions,
          in seconds or as a time such as V(5m). A host whose Node does not then fails.
          V(0) does not wait.
      gpu_kubernetes_manifest_dir:
        type: path
        description: A folder on the controller to write the DaemonSets to, instead of applying them.
      gpu_sysroot: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
      gpu_access_device_plugin_package: &gpu_access {type: raw, description: See the role C(gpu_access).}
    examples: |
      - name: Label Nodes and run their device plugins
        hosts: kubernetes
        gather_facts: false
        roles:
          - role: gpufleet.node.gpu_kubernetes
            vars:
              is_kubernetes_node: true
              gpu_kubernetes_kubeconfig: ~/.kube/production
