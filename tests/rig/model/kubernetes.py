"""One Node and its pods, behind the class Api.

Who owns spec.unschedulable follows Kubernetes' documentation of server-side apply.
tests/slow/roll/test_kubernetes_model.py replays its `log` on a real API server.
"""

import re

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import OutageError

_TIME = "2026-01-01T00:00:00Z"


def pod(name, *, kind="ReplicaSet", gpu=True, container=None, created=_TIME, **spec):
    limits = {"resources": {"limits": {"amd.com/gpu": "1"}}} if gpu else {}
    owner = {"kind": kind, "name": name, "uid": kind, "controller": True, "apiVersion": "apps/v1"}
    metadata = {"name": name, "namespace": "ml", "uid": name, "creationTimestamp": created}
    return {
        "metadata": {**metadata, "ownerReferences": [owner] * bool(kind)},
        "spec": {
            "containers": [{"image": name, **limits, **(container or {})}],
            "restartPolicy": "Never" if kind == "Job" else "Always",
            "nodeName": "gpu1",
            **spec,
        },
        "status": {"phase": "Running"},
    }


def _is_selected(item, selector):
    terms = re.findall(r"(\w+)\.(\w+)(!?)=([^,]*)", selector)
    return all((item[part][key] == value) != bool(negated) for part, key, negated, value in terms)


class Kubernetes:
    name = "kubernetes"

    def __init__(self, on_return):
        self._on_return = on_return
        self.cordoners, self.annotations, self.pods, self.evicted = set(), {}, [], []
        self.time = _TIME  # of the last write
        self.status = {"conditions": [{"type": "Ready", "status": "True"}]}
        self.slices, self.is_silent = [], False
        self.has_daemon_sets, self.forbidden = True, set()  # resources
        self.log = []  # each event with the Node after it

    @property
    def takes_work(self):
        return not self.cordoners

    @property
    def words(self):
        return "".join(self.annotations.values()) if self.cordoners else ""

    def start_job(self, *, gpu=True):
        if self.takes_work and not self.pods:
            self.pods += [pod("train", kind="Job", gpu=gpu), pod("serve", gpu=gpu)]

    def end_jobs(self):
        self.pods = [each for each in self.pods if each["spec"]["restartPolicy"] == "Always"]

    def work(self, *, gpu):
        return [p for p in self.pods if not gpu or "resources" in p["spec"]["containers"][0]]

    def take_out(self):
        self.cordoners = self.cordoners or {"kubectl"}
        self._note("cordon")

    def put_back(self):
        self.cordoners = set()
        self._note("uncordon")
        return True

    def boot(self):
        self.pods.clear()

    def node(self):
        field = {"f:spec": {"f:unschedulable": {}}}
        managed = [
            {"manager": each, "time": self.time, "fieldsV1": field} for each in self.cordoners
        ]
        metadata = {"name": "gpu1", "uid": "1", "resourceVersion": "1", "managedFields": managed}
        return {
            "metadata": {**metadata, "annotations": dict(self.annotations)},
            "spec": {"unschedulable": True} if self.cordoners else {},
            "status": self.status,
        }

    def get(self, _path):
        self._answer()
        return self.node()

    def items(self, path, **filters):
        self._answer()
        if path.endswith("/daemonsets"):
            return [{"kind": "DaemonSet"}] * self.has_daemon_sets
        kinds = {"nodes": [self.node()], "pods": self.pods, "resourceslices": self.slices}
        selector = filters.get("fieldSelector", "")
        return [item for item in kinds[path.rpartition("/")[2]] if _is_selected(item, selector)]

    def may(self, attributes):
        self._answer()
        return attributes["resource"] not in self.forbidden

    def apply(self, _path, body, *, force, manager):
        self._answer()
        was_out = not self.takes_work
        self.annotations = body["metadata"].get("annotations", {})
        self.cordoners = self.cordoners - {manager} | ({manager} if "spec" in body else set())
        self._note("apply", body, force, manager)
        if was_out and self.takes_work:
            self._on_return()

    def post(self, _path, eviction, _tolerated):
        self._answer()
        self.evicted.append(name := eviction["metadata"]["name"])
        self.pods = [each for each in self.pods if each["metadata"]["name"] != name]
        return {"code": 201}

    def _answer(self):
        if self.is_silent:
            raise OutageError("Cannot reach the API server.")

    def _note(self, *event):
        self.log.append((event, self.node()))
