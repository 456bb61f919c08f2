"""A control plane that also schedules pods and guards their budgets. No container is started.

In the kubelets' place, a thread does what the pod lifecycle's documentation says of them: it
reports a bound pod as running and ready, and ends a pod that is being deleted.
"""

import json
import threading

from .kubernetes import NODES, ControlPlane, eventually

PODS = "/api/v1/pods"
GPU = {"resources": {"limits": {"amd.com/gpu": "1"}}}
ON_GPU1 = {"nodeSelector": {"kubernetes.io/hostname": "gpu1"}}
_READY = [{"type": "Ready", "status": "True"}]
_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_SLICES = "/apis/resource.k8s.io/v1/resourceslices"


def pod_spec(node=None, *, gpu=False, image="registry.example.org/app:1", container=(), **fields):
    container = {"name": "main", "image": image, **(GPU if gpu else {}), **dict(container)}
    return {"containers": [container], **({"nodeName": node} if node else {}), **fields}


def host_path(*paths):
    return [{"name": f"host{n}", "hostPath": {"path": path}} for n, path in enumerate(paths)]


DEVICE_PLUGIN = pod_spec(
    image="rocm/k8s-device-plugin:1",
    volumes=host_path("/var/lib/kubelet/device-plugins", "/sys"),
    **ON_GPU1,
)
# From helm-charts-k8s in ROCm/k8s-gpu-dra-driver, at 2622427.
DRA_DRIVER = pod_spec(
    image="docker.io/rocm/k8s-gpu-dra-driver:1",
    container={"command": ["gpu-kubeletplugin"], "securityContext": {"privileged": True}},
    volumes=host_path(
        *("/var/lib/kubelet/plugins_registry", "/var/lib/kubelet/plugins"),
        *("/var/run/cdi", "/dev", "/sys"),
    ),
    **ON_GPU1,
)


class Cluster(ControlPlane):
    CONTROLLERS = f"{ControlPlane.CONTROLLERS},replicaset,disruption,job"

    def _start(self):
        super()._start()
        kubeconfig = f"--kubeconfig={self.kubeconfig('admin')}"
        self._spawn("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        eventually(lambda: self._answers(account), "the default account")
        self._ended = threading.Event()
        self._kubelet = threading.Thread(target=self._be_the_kubelets, daemon=True)
        self._kubelet.start()

    def _spawn(self, name, *flags):
        gates = ["--feature-gates=DRAExtendedResource=true"] * (name == "kube-apiserver")
        super()._spawn(name, *flags, *gates)

    def __exit__(self, *error):
        if hasattr(self, "_kubelet"):
            self._ended.set()
            self._kubelet.join()
        super().__exit__(*error)

    def _be_the_kubelets(self):
        while not self._ended.wait(0.3):
            for pod in self.call("GET", f"{PODS}?fieldSelector=spec.nodeName!=")["items"]:
                own = pod["metadata"]
                path = f"/api/v1/namespaces/{own['namespace']}/pods/{own['name']}"
                if "deletionTimestamp" in own:
                    if pod["status"]["phase"] != "Succeeded":
                        self.send("PATCH", f"{path}/status", '{"status": {"phase": "Failed"}}')
                    self.send("DELETE", f"{path}?gracePeriodSeconds=0")
                elif pod["status"]["phase"] == "Pending":
                    status = {"status": {"phase": "Running", "conditions": _READY}}
                    self.send("PATCH", f"{path}/status", json.dumps(status))

    def add_gpu_nodes(self, *names):
        room = {"pods": "110", "cpu": "8", "memory": "8Gi", "amd.com/gpu": "2"}
        self.add_nodes(*names, status={"allocatable": room, "capacity": room, "conditions": _READY})

    def add_pod(self, name, spec, **metadata):
        body = {"metadata": {"name": name, **metadata}, "spec": spec}
        self.call("POST", "/api/v1/namespaces/default/pods", body)
        eventually(lambda: name in self.running(), f"the pod {name}")

    def add_controller(self, kind, name, spec, count=1):
        """A ReplicaSet or a DaemonSet, once `count` of its pods run."""
        labels = {"app": name}
        own = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
            **({"replicas": count} if kind == "replicasets" else {}),
        }
        body = {"metadata": {"name": name}, "spec": own}
        self.call("POST", f"/apis/apps/v1/namespaces/default/{kind}", body)
        eventually(lambda: len(self.running(name)) == count, f"the pods of {name}")

    def add_job(self, name, spec):
        """One that fails for good with its first pod."""
        template = {
            "metadata": {"labels": {"app": name}},
            "spec": {**spec, "restartPolicy": "Never"},
        }
        body = {"metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": template}}
        self.call("POST", _JOBS, body)
        eventually(lambda: self.running(name), f"the pod of {name}")

    def end_pods(self, prefix):
        for name in self.running(prefix):
            ended = {"status": {"phase": "Succeeded"}}
            self.call("PATCH", f"/api/v1/namespaces/default/pods/{name}/status", ended)

    def job_outcome(self, name):
        def outcomes():
            conditions = self.call("GET", f"{_JOBS}/{name}")["status"].get("conditions", [])
            return {each["type"] for each in conditions} & {"Complete", "Failed"}

        return eventually(outcomes, f"the end of {name}").pop()

    def advertise(self, node, gpus):
        """As the kubelet does for a device plugin. Without one, the count falls to 0."""
        status = {"status": {"allocatable": {"amd.com/gpu": str(gpus)}}}
        self.call("PATCH", f"{NODES}/{node}/status", status)

    def publish_slice(self, node, driver="gpu.amd.com"):
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"nodeName": node, "driver": driver, "pool": pool, "devices": [{"name": "gpu-0"}]}
        self.call("POST", _SLICES, {"metadata": {"generateName": f"{node}-"}, "spec": spec})

    def add_budget(self, app, min_available, name=None):
        path, name = "/apis/policy/v1/namespaces/default/poddisruptionbudgets", name or app
        spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": min_available}
        self.call("POST", path, {"metadata": {"name": name}, "spec": spec})
        eventually(
            lambda: self.call("GET", f"{path}/{name}")["status"]["currentHealthy"], "the budget"
        )

    def running(self, prefix=""):
        """Each running pod's Node, by the pod's name."""
        return {
            pod["metadata"]["name"]: pod["spec"]["nodeName"]
            for pod in self.call("GET", f"{PODS}?fieldSelector=status.phase=Running")["items"]
            if pod["metadata"]["name"].startswith(prefix)
            and "deletionTimestamp" not in pod["metadata"]
        }

    def is_cordoned(self, name):
        return self.call("GET", f"{NODES}/{name}")["spec"].get("unschedulable", False)

    def mark(self, name):
        annotations = self.call("GET", f"{NODES}/{name}")["metadata"].get("annotations", {})
        return annotations.get("gpufleet.node/maintenance")

    def reset(self):
        for kind in ("apps/v1/replicasets", "policy/v1/poddisruptionbudgets"):
            group, _slash, plural = kind.rpartition("/")
            self.call("DELETE", f"/apis/{group}/namespaces/default/{plural}")
        self.call("DELETE", f"{_JOBS}?propagationPolicy=Background")
        self.call("DELETE", _SLICES)
        super().reset()

        def is_empty():
            for namespace in ("default", "kube-system"):
                self.call("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
            return not self.call("GET", PODS)["items"]

        eventually(is_empty, "the pods to go")
