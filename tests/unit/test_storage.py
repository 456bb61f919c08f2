"""Shares as people type them, and whom an export admits."""

import socket

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._storage import mounts, server
from ansible_collections.gpufleet.node.plugins.module_utils._storage.exports import (
    Clients,
    admitted,
)
from ansible_collections.gpufleet.node.plugins.module_utils._storage.shares import (
    read_networks,
    read_shares,
)


def share(**keys):
    return read_shares([{"path": "/home", "server": "nas", **keys}])[0]


def test_a_share_as_typed_is_the_clean_one():
    typed = share(path=" //home/ ", export="/a//b/", options="vers=3, ro", hide_files="Yes")
    clean = share(export="/a/b", options=["vers=3", "ro"], hide_files=True, state="Present")

    assert typed == clean
    assert (clean.source, clean.options) == (
        "nas:/a/b",
        ["hard", "nosuid", "nodev", "vers=3", "ro"],
    )


@pytest.mark.parametrize(
    ("keys", "source"),
    [
        ({"server": None, "exported_by": "head"}, "head:/home"),
        ({"server": "10.0.0.1", "exported_by": "head"}, "10.0.0.1:/home"),
        ({"server": "fd00::2"}, "[fd00::2]:/home"),
        ({"server": "[fd00::2]", "export": "/"}, "[fd00::2]:/"),
    ],
)
def test_the_source(keys, source):
    assert share(**keys).source == source


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path": "home"}, "Give a full path"),
        ({"path": "/home *(rw)"}, "Give a full path"),
        ({"path": "/home/../etc"}, "Give a full path"),
        ({"path": "/"}, "Give a folder such as /home"),
        ({"server": None}, "Set exported_by"),
        ({"server": "nas:/home"}, "and export to its folder"),
        ({"export": "/%h"}, "The export of /home"),
        ({"exported_by": "head", "export": "/srv"}, "head exports its own /home"),
        ({"options": ["a;b"]}, "the mount option 'a;b'"),
        ({"state": "mounted"}, "present or absent"),
    ],
)
def test_a_bad_share_is_refused(keys, message):
    with pytest.raises(GpuError, match=message):
        share(**keys)


@pytest.mark.parametrize("other", ["/sw/", "/sw/spack"])
def test_shares_do_not_overlap(other):
    assert len(read_shares([{"path": path, "server": "a"} for path in ("/sw", "/sw2")])) == 2
    with pytest.raises(GpuError, match="twice, or inside another"):
        read_shares([{"path": path, "server": "a"} for path in ("/sw", other)])


@pytest.mark.parametrize("network", ["*", "0.0.0.0/0", "::/0", "10.0.0.7/24", "*.example.org"])
def test_only_a_real_network_is_admitted(network):
    assert read_networks("10.0.0.0/24, fd00::/64") == ["10.0.0.0/24", "fd00::/64"]
    with pytest.raises(GpuError, match="shared_storage_networks"):
        read_networks([network])


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        (None, {"gone": "10.0.0.1", "moved": "10.0.0.9", "silent": "10.0.0.3"}),
        (["moved", "silent", "unseen"], {"moved": "10.0.0.9", "silent": "10.0.0.3"}),
    ],
)
def test_a_host_loses_its_access_only_by_leaving_the_cluster(members, expected):
    current = (
        "/home 10.1.0.0/24(rw)\n/home 10.0.0.1(rw) # gone\n"
        "/home 10.0.0.2(rw) # moved\n/home 10.0.0.3(rw) # silent\n"
    )
    clients = Clients({"moved": {"/home": "10.0.0.9"}, "head": {}}, members, [])

    assert admitted(share(), clients, current) == expected


def test_files_are_hidden_only_when_asked_and_never_through_a_link(tmp_path):
    folder, link = tmp_path / "home", tmp_path / "link"
    folder.mkdir()
    link.symlink_to(folder)
    mounts.check_hides_nothing(share(path=folder))
    (folder / ".ssh").mkdir()

    mounts.check_hides_nothing(share(path=folder, hide_files=True))
    with pytest.raises(GpuError, match=r"would hide what it holds: \.ssh"):
        mounts.check_hides_nothing(share(path=folder))
    with pytest.raises(GpuError, match="behind a link"):
        mounts.check_hides_nothing(share(path=link, hide_files=True))


def test_the_server_is_asked_on_the_port_that_the_mount_will_use():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        local = share(server="127.0.0.1", options=[f"port={port}", "mountport=1"])
        server.check_answers(local)

    assert server.own_address(local) == "127.0.0.1"
    with pytest.raises(GpuError, match=f"does not answer on port {port}"):
        server.check_answers(local)
