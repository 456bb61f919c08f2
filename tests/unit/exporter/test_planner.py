"""The exporter's plan, on a host that is a folder. The slow suites apply it."""

import os
import socket
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._exporter import (
    node_exporter,
    planner,
    scrape,
    units,
)
from ansible_collections.gpufleet.node.plugins.module_utils._exporter.server import Server
from ansible_collections.gpufleet.node.plugins.module_utils._system import program, systemd
from ansible_collections.gpufleet.node.plugins.module_utils._system.files import (
    ManagedFile,
    write_file,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.machines import write

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="the files must be root's")
METRICS = "# TYPE amd_rocm_gpus gauge"


class Host:
    def __init__(self, root, monkeypatch):
        self.root, self.booted, self.read = root, True, [f"{root}/debian"]
        self.outfile = root / "debian/rocm.prom"
        patch = monkeypatch.setattr
        patch(systemd, "UNITS", f"{root}/folder")
        for module, name in ((units, "LOCKS"), (planner, "_PUPPET_UNITS")):
            patch(module, name, f"{root}/{name.strip('_').lower()}")
        places = {"path": f"{root}/program", "library": f"{root}/library", "python": sys.executable}
        for module in (planner, units):
            patch(module, "EXPORTER", replace(module.EXPORTER, **places))
        patch(program, "PYTHON", sys.executable)
        patch(planner, "_USUAL_OUTFILES", (f"{root}/puppet/rocm.prom", str(self.outfile)))
        patch(planner, "supported_platform", lambda: Platform("debian", "12"))
        patch(systemd, "runs", lambda: self.booted)
        patch(node_exporter, "find", self.node_exporter)
        monkeypatch.setenv("PATH", f"{root}/bin", prepend=":")
        self.run()

    def node_exporter(self):
        return node_exporter.NodeExporter("running" if self.read else "absent", self.read)

    def run(self, unit="none"):
        """systemctl says that this one is active, and does nothing."""
        script = f'#!/bin/sh\n[ "$1" != is-active ] || [ "$4" = {unit} ]\n'
        write_file(ManagedFile(f"{self.root}/bin/systemctl", script, "0755"))

    def deploy(self, **options):
        self.booted = False  # so that no metrics are awaited
        planner.plan_exporter(options, "/").apply()
        unit, target = (
            (units.SERVER, "multi-user") if "listen" in options else (units.TIMER, "timers")
        )
        link = Path(systemd.UNITS, f"{target}.target.wants", unit)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(f"{systemd.UNITS}/{unit}")
        self.booted = True
        self.run(unit)
        if unit == units.TIMER:
            self.collect(age=0)

    def collect(self, age):
        write(self.outfile, METRICS)
        os.utime(self.outfile, (time.time() - age,) * 2)

    def plan(self, **options):
        self.last = planner.plan_exporter(options, "/")
        changes = (str(change).replace(f"{self.root}/", "") for change in self.last.changes)
        short = [change.replace("prometheus_amd_rocm_stats", "unit") for change in changes]
        return self.last.state["exporter"], short


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host(tmp_path, monkeypatch)


@contextmanager
def serving(listen, page):
    with Server(("127.0.0.1", int(listen.split(":")[1])), page) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield
        finally:
            server.shutdown()


def test_a_young_file_of_someone_else_is_not_fresh(host):
    host.collect(age=0)
    files = ["library", "program", "folder/unit.service", "folder/unit.timer"]
    changes = [*(f"write {file}" for file in files), "enable unit.timer", "start unit.timer"]
    assert host.plan() == ("drifted", changes)


def test_only_a_running_exporter_with_a_young_file_is_fresh(host):
    host.deploy()
    host.collect(age=120)
    assert host.plan() == ("fresh", [])
    assert host.last.findings == []
    assert 120 <= host.last.state["metrics_age_seconds"] < 180

    host.run()
    assert host.plan() == ("drifted", ["start unit.timer"])

    host.run(units.TIMER)
    host.collect(age=200)
    assert host.plan() == ("stale", ["refresh debian/rocm.prom"])


def test_a_changed_library_is_replaced_and_the_file_named(host):
    host.deploy()
    write(host.root / "library/stray.py", "")
    assert host.plan() == ("drifted", ["write library"])
    assert host.last.changes[0].details == [f"differs: {host.root}/library/stray.py"]


def test_with_no_reader_and_no_folder_the_file_goes_where_debians_would_read(host):
    host.read = []
    assert "create debian" in host.plan()[1]


def test_without_systemd_nothing_is_fresh_and_nothing_can_be_done(host):
    host.deploy()
    host.booted = False
    assert host.plan() == ("drifted", [])
    assert "systemd is not running" in host.last.findings[0].message
    host.outfile.unlink()
    assert host.plan() == ("stale", [])


def test_false_removes_the_metrics_first_and_nobody_elses(host):
    host.deploy()
    write(host.root / "puppet/rocm.prom", "# TYPE something_else gauge")
    gone = ["debian/rocm.prom", "program", "library", "folder/unit.timer", "folder/unit.service"]
    link = "folder/timers.target.wants/unit.timer"
    assert host.plan(enabled="no") == (None, [f"remove {path}" for path in (link, *gone)])


@pytest.mark.parametrize(
    ("read", "folder"), [([], "old"), (["new"], "new"), (["new", "old"], "old")]
)
def test_the_file_moves_only_to_where_it_is_read(host, read, folder):
    host.read = [f"{host.root}/{name}" for name in read]
    write(
        host.root / "puppet_units" / units.JOB, f"ExecStart=x --outfile {host.root}/old/rocm.prom"
    )
    changes = host.plan()[1]
    assert {f"create {folder}", f"refresh {folder}/rocm.prom"} < set(changes)
    assert "remove puppet_units/unit.service" in changes
    assert len(host.last.findings) == (not read)


def test_a_port_is_refused_unless_it_is_our_server_that_holds_it(host):
    with socket.create_server(("127.0.0.1", 0)) as server:
        options = {"mode": "http", "listen": f"127.0.0.1:{server.getsockname()[1]}"}
        host.run(units.SERVER)
        assert host.plan(**options) == (None, [])
        assert "Address already in use" in host.last.refusals[0]
    host.deploy(**options)
    with serving(options["listen"], METRICS.encode):
        assert host.plan(**options) == ("serving", [])
        host.run()
        assert host.plan(**options) == (None, [])


def test_an_active_unit_is_not_serving_until_a_scrape_answers(host, monkeypatch):
    def failing():
        raise GpuError("no sysfs")

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    options = {"mode": "http", "listen": f"127.0.0.1:{address[1]}"}
    host.deploy(**options)
    silent = ("drifted", ["restart unit_http.service, which answers no scrape"])
    assert host.plan(**options) == silent
    for page in (failing, b"# TYPE node_load1 gauge".strip):
        with serving(options["listen"], page):
            assert host.plan(**options) == silent
    monkeypatch.setattr(scrape, "_SECONDS", 0.05)
    with socket.create_server(address):  # as a frozen process: only the kernel accepts
        assert host.plan(**options) == silent


@pytest.mark.parametrize(("interval", "fresh", "stale"), [(30, 40, 100), ("10m", 1700, 1900)])
def test_staleness_follows_the_interval(host, interval, fresh, stale):
    host.deploy(interval=interval)
    host.collect(age=fresh)
    assert host.plan(interval=interval) == ("fresh", [])
    host.collect(age=stale)
    assert host.plan(interval=interval) == ("stale", ["refresh debian/rocm.prom"])


def test_the_default_interval_keeps_the_released_units(host):
    host.deploy()
    assert host.plan(interval="1min") == ("fresh", [])
    assert f"--outfile {host.outfile}\n" in Path(systemd.UNITS, units.JOB).read_text()
    assert Path(systemd.UNITS, units.TIMER).read_text() == (
        "# Managed by Ansible: gpufleet.node.rocm_exporter\n"
        "[Unit]\nDescription=Collect AMD GPU metrics every minute\n\n"
        "[Timer]\nOnCalendar=minutely\nAccuracySec=5s\n\n"
        "[Install]\nWantedBy=timers.target\n"
    )
    assert "write folder/unit.timer" in host.plan(interval=61)[1]


def test_all_refusals_come_together(host):
    plan = planner.plan_exporter({"mode": "htp", "outfile": "a", "listen": "80"}, "/no/such")
    variables = [f"rocm_exporter_{name}" for name in ("mode", "outfile", "listen")]
    assert [refusal.split()[0] for refusal in plan.refusals] == [*variables, "gpu_sysroot"]


@pytest.mark.parametrize("in_the_way", ["debian", "debian/rocm.prom/file"])
def test_something_in_the_files_way_is_refused(host, in_the_way):
    write(host.root / in_the_way, "")
    assert host.plan() == (None, [])
    assert "it must be a file in a folder" in host.last.refusals[0]
