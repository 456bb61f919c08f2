"""A bad kubeconfig is refused before any connection, and none of it is quoted."""

import pytest

from rig.kubernetes_requests import converge
from rig.machines import cpu

GOOD = """
current-context: one
contexts: [{name: one, context: {cluster: one, user: one}}]
clusters: [{name: one, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: one, user: {token: s3cret}}]
"""


@pytest.mark.parametrize(
    ("text", "context", "cause"),
    [
        ("", "", "not a usable kubeconfig"),
        ("s3cret", "", "not a usable kubeconfig"),
        (GOOD.replace("s3cret}}", "s3cret: ["), "", "valid YAML"),
        (GOOD.replace("user: {token", "usr: {token"), "", "not a usable kubeconfig"),
        (GOOD.replace("server", "sever"), "", "a server's URL"),
        (GOOD, "two", "the context two"),
        (GOOD.replace("s3cret", r'"s3cret\nmore"'), "", "is garbled"),
    ],
)
def test_bad_content(tmp_path, caplog, text, context, cause):
    path = tmp_path / "config"
    path.write_text(text)

    message = converge(str(path), {"n": cpu}, context=context).failures["n"]

    assert cause in message
    assert str(path) in message
    assert "s3cret" not in message.replace(str(path), "") + caplog.text


def test_a_missing_file(tmp_path):
    assert "Cannot read the kubeconfig" in converge(f"{tmp_path}/none", {"n": cpu}).failures["n"]


def test_content_in_place_of_a_path():
    message = converge(GOOD, {"n": cpu}).failures["n"]

    assert message == "gpu_kubernetes_kubeconfig takes a kubeconfig's path, not its content."
