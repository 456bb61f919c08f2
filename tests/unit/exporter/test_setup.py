"""The role's decisions that need no host."""

import os

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._exporter_setup import node_exporter
from ansible_collections.gpufleet.node.plugins.module_utils._exporter_setup.settings import (
    parse_settings,
)
from rig.machines import write

DEFAULTS = {
    "enabled": None,
    "mode": "textfile",
    "outfile": "",
    "listen": "127.0.0.1:9401",
    "sysroot": "/",
}
DEBIAN = "/usr/bin/prometheus-node-exporter"
FLAG = "--collector.textfile.directory"


@pytest.mark.parametrize(
    ("setting", "value", "variable"),
    [
        ("enabled", "maybe", "rocm_exporter_enabled"),
        ("mode", "off", "rocm_exporter_mode"),
        ("outfile", "rocm.prom", "rocm_exporter_outfile"),
        ("outfile", "/var/lib/prometheus", "rocm_exporter_outfile"),
        ("outfile", "/srv/two words/rocm.prom", "rocm_exporter_outfile"),
        ("outfile", "/srv/%n.prom", "rocm_exporter_outfile"),
        ("sysroot", "/srv\n", "gpu_sysroot"),
        ("listen", "9401", "rocm_exporter_listen"),
        ("listen", "::1:9401", "rocm_exporter_listen"),
        ("listen", "node1:9401", "rocm_exporter_listen"),
        ("listen", "127.0.0.1:80", "rocm_exporter_listen"),
        ("listen", "127.0.0.1:70000", "rocm_exporter_listen"),
    ],
)
def test_a_bad_setting_is_refused_by_name(setting, value, variable):
    with pytest.raises(GpuError, match=variable):
        parse_settings(**{**DEFAULTS, setting: value})


@pytest.mark.parametrize(
    ("given", "listen", "reached"),
    [
        ("localhost:9401", "127.0.0.1:9401", "127.0.0.1:9401"),
        (":9401", "0.0.0.0:9401", "127.0.0.1:9401"),
        ("[::]:9401", "[::]:9401", "[::1]:9401"),
    ],
)
def test_addresses(given, listen, reached):
    settings = parse_settings(**{**DEFAULTS, "listen": given})

    assert (settings.listen, settings.url) == (listen, f"http://{reached}/metrics")


def start(root, command, mount="/"):
    process = root / "proc/77"
    write(process / "comm", os.path.basename(command.split()[0])[:15])
    write(process / "cmdline", command.replace(" ", "\0").encode())
    (process / "root").symlink_to(mount)


@pytest.fixture
def system_account(monkeypatch):
    """Whoever runs the tests owns the stand-in for /proc."""
    monkeypatch.setattr(node_exporter, "_is_person", lambda _uid: False)


@pytest.mark.usefixtures("system_account")
@pytest.mark.parametrize(
    ("command", "folders"),
    [
        (DEBIAN, ["/var/lib/prometheus/node-exporter"]),
        (f"{DEBIAN} {FLAG}=/var/lib/prometheus/node.d/", ["/var/lib/prometheus/node.d"]),
        (f"/opt/node_exporter {FLAG} /a {FLAG}=/b", ["/a", "/b"]),
        ("/opt/node_exporter", []),
        (f"{DEBIAN} {FLAG}=", []),
        (f"{DEBIAN} --no-collector.textfile", []),
        (f"{DEBIAN} --collector.disable-defaults {FLAG}=/a", []),
        (f"{DEBIAN} --collector.disable-defaults --collector.textfile {FLAG}=/a", ["/a"]),
        (f"/usr/bin/less {FLAG}=/a", []),
    ],
)
def test_the_folders_of_a_running_node_exporter(tmp_path, command, folders):
    start(tmp_path, command)

    assert node_exporter.textfile_folders(str(tmp_path)) == folders


@pytest.mark.usefixtures("system_account")
def test_a_container_s_folder_is_named_as_the_host_sees_it(tmp_path):
    (tmp_path / "textfiles").mkdir()
    (tmp_path / "container").mkdir()
    (tmp_path / "container/host").symlink_to("/")
    start(tmp_path, f"/bin/node_exporter {FLAG}=/host{tmp_path}/textfiles", tmp_path / "container")

    assert node_exporter.textfile_folders(str(tmp_path)) == [f"{tmp_path}/textfiles"]


def test_a_person_s_node_exporter_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.setattr(node_exporter, "_is_person", lambda _uid: True)
    start(tmp_path, f"/opt/node_exporter {FLAG}=/a")

    assert node_exporter.textfile_folders(str(tmp_path)) == []


def test_debians_settings_count_while_it_is_stopped(tmp_path):
    write(tmp_path / DEBIAN[1:], "")
    settings = f'# {FLAG}=/comment\nARGS="--web.listen-address=:9100 {FLAG}=/a"'
    write(tmp_path / "etc/default/prometheus-node-exporter", settings)

    assert node_exporter.textfile_folders(str(tmp_path)) == ["/a"]
