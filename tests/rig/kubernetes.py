"""A real control plane on loopback: etcd, the API server and the controller manager."""

import base64
import http.client
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from . import conda
from .shell import DIES_WITH_US, RigError, run

VERSION = "1.34"
SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
AMD, NVIDIA = "gpufleet-amd-device-plugin", "gpufleet-nvidia-device-plugin"
NODES, DAEMON_SETS = "/api/v1/nodes", "/apis/apps/v1/daemonsets"


def programs():
    """All from PATH, or else all from conda-forge, so that their versions agree."""
    names = (*SERVERS, "kubectl")
    if all(map(shutil.which, names)):
        return {name: shutil.which(name) for name in names}
    packages = ("etcd", f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}")
    prefix = conda.install(f"kubernetes-{VERSION}", *packages)
    return {name: str(prefix / "bin" / name) for name in names}


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in sockets]


def eventually(probe, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise RigError(f"Waited {seconds} seconds for {what}.")
        time.sleep(0.2)
    return result


class ControlPlane:
    """The rig acts as `admin`. What anyone else sends goes to the audit log."""

    CONTROLLERS = "daemonset,serviceaccount,garbagecollector"

    def __init__(self, folder, *, controllers=True):
        self.folder, self.controllers = Path(folder), controllers
        self.programs = programs()
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", "operator", "nobody")}
        self.certificate = self.folder / "certs/apiserver.crt"
        self.signing_key = self.folder / "signing.key"
        self.port, *self._etcd_ports = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self._processes = []

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error):
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start(self):
        client, peer = (f"http://127.0.0.1:{port}" for port in self._etcd_ports)
        self._spawn(
            "etcd",
            *("--data-dir=etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
            *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        )
        run("openssl", "genrsa", "-out", self.signing_key, "2048")
        self._certify("clients", "/CN=clients")
        (self.folder / "tokens.csv").write_text(
            "".join(
                f"{token},{user},{user},{'guests' if user == 'nobody' else 'system:masters'}\n"
                for user, token in self.tokens.items()
            )
        )
        rules = [
            {"level": "None", "users": ["admin", "system:apiserver"]},
            {"level": "Metadata", "omitStages": ["RequestReceived"]},
        ]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (self.folder / "audit.json").write_text(json.dumps(policy))
        self._spawn(
            "kube-apiserver",
            *(f"--etcd-servers={client}", f"--secure-port={self.port}", "--cert-dir=certs"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
            *("--token-auth-file=tokens.csv", "--authorization-mode=Node,RBAC"),
            *("--client-ca-file=clients.crt", "--enable-admission-plugins=NodeRestriction"),
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.signing_key}",
            f"--service-account-signing-key-file={self.signing_key}",
            *("--audit-policy-file=audit.json", "--audit-log-path=audit.log"),
            "--allow-privileged=true",
            # With no kubelet, a new Node would stay tainted as not ready.
            "--disable-admission-plugins=TaintNodesByCondition",
        )
        eventually(lambda: self._answers("/readyz"), "the API server")
        if self.controllers:
            self._spawn(
                "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig('admin')}",
                *("--leader-elect=false", "--secure-port=0"),
                f"--controllers={self.CONTROLLERS}",
            )
            account = "/api/v1/namespaces/kube-system/serviceaccounts/default"
            eventually(lambda: self._answers(account), "the controllers")

    def _certify(self, name, subject, *signer):
        """Returns the certificate and its key."""
        files = [self.folder / f"{name}.{kind}" for kind in ("crt", "key")]
        new = ("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", subject)
        run("openssl", *new, *signer, "-out", files[0], "-keyout", files[1], cwd=self.folder)
        return [base64.b64encode(file.read_bytes()).decode() for file in files]

    def _spawn(self, name, *flags):
        with open(self.folder / f"{name}.log", "w") as log:
            argv = [*DIES_WITH_US, self.programs[name], *flags]
            self._processes.append(subprocess.Popen(argv, cwd=self.folder, stdout=log, stderr=log))

    def _answers(self, path):
        for name, process in zip(SERVERS, self._processes):
            if process.poll() is not None:
                raise RigError(
                    f"{name} ended:\n{(self.folder / f'{name}.log').read_text()[-3000:]}"
                )
        try:
            return self.send("GET", path)[0] == 200
        except OSError:
            return False

    def cpu_seconds(self):
        stats = (Path(f"/proc/{process.pid}/stat").read_text() for process in self._processes)
        ticks = sum(int(field) for stat in stats for field in stat.split()[13:15])
        return ticks / os.sysconf("SC_CLK_TCK")

    def kubelets_kubeconfig(self, node):
        signer = ("-CA", "clients.crt", "-CAkey", "clients.key")
        pair = self._certify(node, f"/O=system:nodes/CN=system:node:{node}", *signer)
        return self.kubeconfig(
            node, login=dict(zip(("client-certificate-data", "client-key-data"), pair))
        )

    def kubeconfig(self, user="operator", *, token=None, server=None, login=None):
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "rig",
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": user}}],
            "clusters": [{"name": "rig", "cluster": cluster}],
            "users": [{"name": user, "user": login or {"token": token or self.tokens[user]}}],
        }
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(config))
        return str(path)

    def send(self, method, path, body=None, headers=None):
        context = ssl.create_default_context(cafile=self.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        kind = "merge-patch+json" if method == "PATCH" else "json"
        own = {
            "Authorization": f"Bearer {self.tokens['admin']}",
            "Content-Type": f"application/{kind}",
            "User-Agent": "someone-else",
        }
        try:
            connection.request(method, path, body, headers or own)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method, path, body=None):
        status, data = self.send(method, path, body and json.dumps(body))
        if status >= 300:
            raise RigError(f"{method} {path} gave {status}: {data.decode()}")
        return json.loads(data)

    def kubectl(self, *args, kubeconfig=None):
        return run(
            *(self.programs["kubectl"], f"--kubeconfig={kubeconfig or self.kubeconfig('admin')}"),
            *(f"--cache-dir={self.folder / 'kubectl'}", *args),
        )

    def add_nodes(self, *names, labels=None, **fields):
        def add(name):
            own = {"kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64", **(labels or {})}
            self.call("POST", NODES, {"metadata": {"name": name, "labels": own}, **fields})

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add, names))

    def labels(self, name):
        return self.call("GET", f"{NODES}/{name}")["metadata"]["labels"]

    def set_labels(self, name, labels):
        self.call("PATCH", f"{NODES}/{name}", {"metadata": {"labels": labels}})

    def daemon_sets(self):
        return {item["metadata"]["name"]: item for item in self.call("GET", DAEMON_SETS)["items"]}

    def pod_nodes(self, daemon_set):
        """The Nodes for which the controller made pods, once it has made all that it means to."""

        def settled():
            found = self.daemon_sets()[daemon_set]
            status = found["status"]
            seen = status.get("observedGeneration") == found["metadata"]["generation"]
            return (
                seen
                and status["currentNumberScheduled"] == status["desiredNumberScheduled"]
                and found
            )

        uid = eventually(settled, f"the pods of {daemon_set}")["metadata"]["uid"]
        required = "requiredDuringSchedulingIgnoredDuringExecution"
        terms = [
            pod["spec"]["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"][0]
            for pod in self.call("GET", "/api/v1/pods")["items"]
            if pod["metadata"]["ownerReferences"][0]["uid"] == uid
        ]
        return sorted(term["matchFields"][0]["values"][0] for term in terms)

    def requests(self):
        """The verb and address of each request since the last call, from the server's audit log."""
        log = self.folder / "audit.log"
        marker = f"/version?marker={secrets.token_hex(4)}"
        self.send("GET", marker, headers={"Authorization": f"Bearer {self.tokens['nobody']}"})
        eventually(lambda: marker in log.read_text(), "the audit log")
        events = [json.loads(line) for line in log.read_text().splitlines()]
        log.write_text("")
        return [(e["verb"], e["requestURI"]) for e in events if e["requestURI"] != marker]

    def writes(self):
        return [request for request in self.requests() if request[0] not in ("get", "list")]

    def reset(self):
        for found in self.daemon_sets().values():
            self.call(
                "DELETE", daemon_set_path(found["metadata"]["name"], found["metadata"]["namespace"])
            )
        self.call("DELETE", NODES)
        self.requests()


def daemon_set_path(name="", namespace="kube-system"):
    return f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}".rstrip("/")
