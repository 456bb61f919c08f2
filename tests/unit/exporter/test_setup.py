"""The role's decisions that need no host."""

import os
import pwd

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Plan
from ansible_collections.gpufleet.node.plugins.module_utils._exporter import node_exporter
from ansible_collections.gpufleet.node.plugins.module_utils._exporter.settings import parse_settings
from rig.machines import write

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
        *(
            ("interval", bad, "rocm_exporter_interval")
            for bad in (0, 4, -60, "2h", 7.5, "1d", True)
        ),
        ("listen", "9401", "rocm_exporter_listen"),
        ("listen", "::1:9401", "rocm_exporter_listen"),
        ("listen", "node1:9401", "rocm_exporter_listen"),
        ("listen", "127.0.0.1:80", "rocm_exporter_listen"),
        ("listen", "127.0.0.1:70000", "rocm_exporter_listen"),
    ],
)
def test_a_bad_setting_is_refused_by_name(setting, value, variable):
    plan = Plan()
    parse_settings({setting: value}, value if setting == "sysroot" else "/", plan)

    assert [refusal.split()[0] for refusal in plan.refusals] == [variable]


@pytest.mark.parametrize("nothing", [None, "", " "])
def test_an_empty_setting_is_the_default(nothing):
    options = dict.fromkeys(("enabled", "mode", "outfile", "listen", "interval"), nothing)

    assert parse_settings(options, None, Plan()) == ("textfile", None, "127.0.0.1", 9401, "/", 60)


@pytest.mark.parametrize("given", [120, 120.0, " 120\r", "120s", "2m", "2 Min"])
def test_an_interval_as_people_type_it(given):
    assert parse_settings({"interval": given}, "/", Plan()).interval == 120


@pytest.mark.parametrize(
    ("given", "listen", "reached"),
    [
        ("localhost:9401", "127.0.0.1:9401", "127.0.0.1:9401"),
        (":9401", "0.0.0.0:9401", "127.0.0.1:9401"),
        ("[::]:9401", "[::]:9401", "[::1]:9401"),
    ],
)
def test_addresses(given, listen, reached):
    settings = parse_settings({"listen": given}, "/", Plan())

    assert (settings.listen, settings.local_address) == (listen, reached)


def start(root, command, mount="/"):
    process = root / "proc/77"
    write(process / "comm", os.path.basename(command.split()[0])[:15])
    write(process / "cmdline", command.replace(" ", "\0").encode())
    (process / "root").symlink_to(mount)


@pytest.fixture(autouse=True)
def _no_unit_is_active(tmp_path, monkeypatch):
    write(tmp_path / "bin/systemctl", "#!/bin/sh\nexit 3")
    (tmp_path / "bin/systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=":")


@pytest.fixture
def system_account(monkeypatch):
    """Whoever runs the tests owns the stand-in for /proc."""
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)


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

    assert node_exporter.find(str(tmp_path)).folders == folders


@pytest.mark.usefixtures("system_account")
def test_a_container_s_folder_is_named_as_the_host_sees_it(tmp_path):
    (tmp_path / "textfiles").mkdir()
    (tmp_path / "container").mkdir()
    (tmp_path / "container/host").symlink_to("/")
    start(tmp_path, f"/bin/node_exporter {FLAG}=/host{tmp_path}/textfiles", tmp_path / "container")

    assert node_exporter.find(str(tmp_path)).folders == [f"{tmp_path}/textfiles"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a process to another account")
@pytest.mark.parametrize(
    ("uid", "shell", "followed"),
    [
        (1000, "/bin/bash", False),
        (999, "/bin/bash", True),
        (1000, "/usr/sbin/nologin", True),
        (1000, "/bin/false", True),
        (1000, None, True),
    ],
)
def test_a_person_s_node_exporter_is_not_followed(tmp_path, monkeypatch, uid, shell, followed):
    accounts = {uid: pwd.struct_passwd(("x", "x", uid, uid, "", "/", shell))} if shell else {}
    monkeypatch.setattr(pwd, "getpwuid", accounts.__getitem__)
    start(tmp_path, f"/opt/node_exporter {FLAG}=/a")
    os.chown(tmp_path / "proc/77", uid, uid)

    assert node_exporter.find(str(tmp_path)).folders == ["/a"] * followed


def test_debians_settings_count_while_it_is_stopped(tmp_path):
    write(tmp_path / DEBIAN[1:], "")
    settings = f'# {FLAG}=/comment\nARGS="--web.listen-address=:9100 {FLAG}=/a"'
    write(tmp_path / "etc/default/prometheus-node-exporter", settings)

    assert node_exporter.find(str(tmp_path)).folders == ["/a"]


STOPPED = "node_exporter is not running, so nothing reads /usr/rocm.prom. Start it"
HIDDEN = "node_exporter runs, but its entry in /proc cannot be read."


def notice(root):
    return node_exporter.find(str(root)).notice("/usr/rocm.prom") or "none"


@pytest.mark.usefixtures("system_account")
@pytest.mark.parametrize(
    ("flags", "root", "start_of_notice"),
    [
        (f"{FLAG}=/usr", "/", "none"),
        (f"{FLAG}=/etc", "/", "node_exporter reads /etc, and not /usr/rocm.prom."),
        (f"{FLAG}=/usr --no-collector.textfile", "/", "node_exporter runs, but reads no textfiles"),
        # A link that leads nowhere fails as one that may not be followed.
        (f"{FLAG}=/usr", "/closed", "none"),
        (f"{FLAG}=/host/usr", "/closed", "none"),
        (f"{FLAG}=/etc", "/closed", "node_exporter reads /etc, and not"),
        (f"{FLAG}=/only-in-its-container", "/closed", HIDDEN),
    ],
)
def test_the_notice_about_one_that_runs(tmp_path, flags, root, start_of_notice):
    start(tmp_path, f"/opt/node_exporter {flags}", root)

    assert notice(tmp_path).startswith(start_of_notice)


@pytest.mark.usefixtures("system_account")
def test_a_command_line_that_cannot_be_read_is_not_taken_for_an_empty_one(tmp_path):
    start(tmp_path, "/opt/node_exporter")
    (tmp_path / "proc/77/cmdline").unlink()

    assert notice(tmp_path).startswith(HIDDEN)


@pytest.mark.parametrize(
    ("debians_folder", "active", "start_of_notice"),
    [
        (None, False, "No node_exporter reads /usr/rocm.prom. Install one"),
        (None, True, HIDDEN),
        ("/usr", False, f"{STOPPED}, or"),
        ("/etc", False, f"{STOPPED} with that folder"),
        ("/usr", True, "none"),
    ],
)
def test_the_notice_with_no_process_in_sight(tmp_path, debians_folder, active, start_of_notice):
    write(tmp_path / "bin/systemctl", f"#!/bin/sh\nexit {0 if active else 3}")
    if debians_folder:
        write(tmp_path / DEBIAN[1:], "")
        write(tmp_path / "etc/default/prometheus-node-exporter", f"ARGS={FLAG}={debians_folder}")

    assert notice(tmp_path).startswith(start_of_notice)
