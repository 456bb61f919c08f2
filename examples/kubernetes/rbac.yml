# The least that gpufleet.node needs. Apply it once, as a cluster administrator.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpufleet
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  # To see whether a device plugin already runs, in any namespace.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  # To see whether a change would disturb a pod, to drain, and to restart the device plugin.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Only with AMD's DRA driver, to see that a drained Node advertises its GPUs again.
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpufleet}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: kube-system}
---
# In gpu_kubernetes_namespace. With gpu_kubernetes_manifest_dir, leave this and its binding out.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpufleet
  namespace: kube-system
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [gpufleet-amd-device-plugin, gpufleet-nvidia-device-plugin]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpufleet
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpufleet}
subjects:
  - {kind: ServiceAccount, name: gpufleet, namespace: kube-system}
