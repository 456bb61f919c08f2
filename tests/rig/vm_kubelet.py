"""A real kubelet and containerd in the virtual node, under a control plane on our loopback."""

import json
from contextlib import contextmanager
from pathlib import Path

from .kubernetes import NODES, eventually
from .kubernetes_workloads import Cluster
from .shell import RigError
from .vm_node import ADDRESS, NAME

IMAGE = "localhost/busybox:1"

_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "enableServer": False,
    "makeIPTablesUtilChains": False,
}
# Pods use the host's network, but a Node with no network of its own is never ready.
_NETWORK = {"cniVersion": "0.4.0", "name": "none", "plugins": [{"type": "loopback"}]}
# No registry can be assumed. The image's own command makes it the sandbox's too.
_IMPORT = f"""
    cd "$(mktemp -d)"; tar -cf layer -C /srv/busybox bin
    printf '{{"os": "linux", "architecture": "amd64", "config": {{"Cmd": %s}}, "rootfs": %s}}' \\
        '["/bin/busybox", "sleep", "86400"]' \\
        '{{"type": "layers", "diff_ids": ["sha256:'$(sha256sum layer | cut -c-64)'"]}}' > config
    echo '[{{"Config": "config", "RepoTags": ["{IMAGE}"], "Layers": ["layer"]}}]' > manifest.json
    tar -c * | ctr --namespace k8s.io images import -
"""


class KubeletCluster(Cluster):
    def _be_the_kubelets(self):
        """The real one reports."""

    def is_ready(self):
        return any(
            (condition["type"], condition["status"]) == ("Ready", "True")
            for node in self.call("GET", NODES)["items"]
            for condition in node["status"].get("conditions", [])
        )


def gpu_pod_spec(script):
    """It holds /dev/kfd open, and sees the host's /opt and /tmp."""
    paths = {"kfd": "/dev/kfd", "opt": "/opt", "tmp": "/tmp"}
    container = {
        "name": "main",
        "image": IMAGE,
        "imagePullPolicy": "Never",
        "command": [
            "/bin/busybox",
            "sh",
            "-ec",
            f"exec < /dev/kfd; trap 'exit 143' TERM; {script}",
        ],
        # Without a device plugin, no other container may open a device.
        "securityContext": {"privileged": True},
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in paths.items()],
    }
    return {
        "containers": [container],
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in paths.items()],
        "hostNetwork": True,
        "automountServiceAccountToken": False,
    }


@contextmanager
def joined(node, folder):
    """The cluster, once the node is ready in it."""
    with KubeletCluster(folder) as cluster, node.reaching(cluster.port):
        files = {
            "/etc/containerd/config.toml": _CONTAINERD,
            "/etc/cni/net.d/none.conflist": json.dumps(_NETWORK),
            "/srv/kubelet/config": json.dumps(_KUBELET),
            "/srv/kubelet/kubeconfig": Path(cluster.kubeconfig("admin")).read_text(),
        }
        writes = (f"cat > {path} << 'END'\n{text}\nEND" for path, text in files.items())
        try:
            node.sh("\n".join(("mkdir -p /etc/cni/net.d", *writes, "systemctl start containerd")))
            node.sh(f"""{_IMPORT}
                systemd-run --unit=kubelet /srv/kubelet/kubelet --node-ip={ADDRESS} \\
                    --config=/srv/kubelet/config --kubeconfig=/srv/kubelet/kubeconfig
            """)
            eventually(cluster.is_ready, f"the Node {NAME}", 300)
            yield cluster
        except RigError as error:
            log = node.sh("journalctl --lines=40 --unit=kubelet --unit=containerd")
            raise RigError(f"{error}\n{log}") from None
        finally:
            # Pods outlive both daemons, and would keep /dev/kfd from the next test.
            node.sh("""
                systemctl stop kubelet containerd || true
                [ ! -d /sys/fs/cgroup/kubepods ] || echo 1 > /sys/fs/cgroup/kubepods/cgroup.kill
            """)
