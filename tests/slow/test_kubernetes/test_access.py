"""Credentials, rights and a server in trouble."""

import base64
import json
import socket
import sys
import tempfile
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes import api, fleet
from rig.kubernetes import free_ports
from rig.kubernetes_proxy import proxy
from rig.kubernetes_requests import converge, requests
from rig.machines import cpu, mi210

pytestmark = pytest.mark.xdist_group("kubernetes")


def failure(plane, kubeconfig):
    plane.add_nodes("n")
    message = converge(kubeconfig, {"n": mi210}).failures["n"]
    assert "vendor" not in plane.labels("n")
    assert not any(token in message for token in plane.tokens.values())
    return message


def service_account_token(plane, lifetime):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    account = plane.call("GET", "/api/v1/namespaces/kube-system/serviceaccounts/default")
    identity = {field: account["metadata"][field] for field in ("name", "uid")}
    claims = {
        "iss": plane.url,
        "aud": [plane.url],
        "sub": "system:serviceaccount:kube-system:default",
        "exp": int(time.time()) + lifetime,
        "kubernetes.io": {"namespace": "kube-system", "serviceaccount": identity},
    }
    text = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
    key = serialization.load_pem_private_key(plane.signing_key.read_bytes(), None)
    return (text + b"." + encode(key.sign(text, padding.PKCS1v15(), hashes.SHA256()))).decode()


def with_exec_plugin(plane, program):
    path = Path(plane.kubeconfig())
    config = json.loads(path.read_text())
    version = "client.authentication.k8s.io/v1"
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", program]}
    config["users"][0]["user"] = {"exec": plugin}
    path.write_text(json.dumps(config))
    return str(path)


@pytest.mark.parametrize(
    ("lifetime", "cause"),
    [(-3600, "missing, expired or revoked"), (3600, 'cannot list resource "nodes"')],
)
def test_an_expired_token_is_told_from_one_without_rights(plane, lifetime, cause):
    token = service_account_token(plane, lifetime)

    message = failure(plane, plane.kubeconfig(token=token))

    assert cause in message
    assert token not in message


def test_a_missing_right_on_daemon_sets_stops_the_run_before_any_label(plane):
    rights = ("--verb=get,list,patch", "--resource=nodes,daemonsets")
    plane.kubectl("create", "clusterrole", "no-create", *rights)
    plane.kubectl("create", "clusterrolebinding", "it", "--clusterrole=no-create", "--user=nobody")

    message = failure(plane, plane.kubeconfig("nobody"))
    plane.kubectl("delete", "clusterrolebinding", "it")

    assert "gpufleet-amd-device-plugin" in message
    assert "examples/kubernetes/rbac.yml" in message


def test_an_exec_plugin_gives_the_token(plane):
    plane.add_nodes("n")
    answer = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": plane.tokens["operator"]},
    }

    converge(with_exec_plugin(plane, f"print({json.dumps(answer)!r})"), {"n": cpu})

    assert plane.labels("n")["vendor"] == "cpu"


def test_what_a_failing_exec_plugin_says_is_not_logged(plane, caplog):
    kubeconfig = with_exec_plugin(plane, "raise SystemExit('s3cret')")

    message = failure(plane, kubeconfig)

    assert "exec plugin failed" in message
    assert "s3cret" not in message + caplog.text


def test_a_server_that_is_down(plane):
    server = f"https://127.0.0.1:{free_ports(1)[0]}"

    message = failure(plane, plane.kubeconfig(server=server))

    assert message.startswith(f"Cannot reach the API server {server}: ")
    assert "Connection refused" in message


def test_a_server_that_never_answers(plane, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = f"https://127.0.0.1:{silent.getsockname()[1]}"

        assert "timed out" in failure(plane, plane.kubeconfig(server=server))


def test_a_certificate_that_is_not_trusted(plane):
    path = Path(plane.kubeconfig())
    path.write_text(path.read_text().replace("certificate-authority-data", "unused"))

    assert "certificate verify failed" in failure(plane, str(path))


def test_something_else_at_the_servers_address(plane):
    with proxy(plane, lambda *_request: 302) as kubeconfig:
        assert "not as an API server does" in failure(plane, kubeconfig)


def test_each_kind_of_request_is_retried_after_a_429(plane):
    plane.add_nodes("n")
    seen = set()

    def turn_away_once(method, path):
        if (method, path) not in seen:
            seen.add((method, path))
            return 429
        return None

    with proxy(plane, turn_away_once) as kubeconfig:
        assert converge(kubeconfig, {"n": cpu}).failures == {}

    assert {method for method, _path in seen} == {"GET", "PATCH"}
    assert plane.labels("n")["vendor"] == "cpu"


def test_retries_end(plane, monkeypatch):
    monkeypatch.setattr(api, "PATIENCE", 1.5)
    with proxy(plane, lambda *_request: 429) as kubeconfig:
        assert "keeps answering 429" in failure(plane, kubeconfig)


def test_a_cluster_in_trouble_stops_no_other_and_leaves_no_key_file(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    plane.add_nodes("n")
    both = {
        **requests(plane.kubeconfig(token="revoked"), {"other": cpu}),
        **requests(plane.kubeconfig(), {"n": cpu}),
    }

    assert list(fleet.converge(both, check=False, limited=False).failures) == ["other"]

    assert plane.labels("n")["vendor"] == "cpu"
    assert list(tmp_path.iterdir()) == []
