"""The role on real hosts, beyond what the Molecule scenario shows."""

import os

import pytest

from rig import exporter
from rig.hosts import SYSROOT, Container
from rig.playbook import play
from rig.shell import PROJECT

PLAYBOOK = PROJECT / "molecule/exporter/converge.yml"
NAME = "prometheus_amd_rocm_stats"
PROGRAM = "/usr/local/bin/prometheus-amd-rocm-stats"
LIBRARY = "/usr/local/lib/prometheus-amd-rocm-stats/gpufleet_node"
PUPPET_FILE = "/var/lib/prometheus/node.d/rocm.prom"
USAGE = 'amd_rocm_gpu_usage_percent{card="card0"}'
FOLDERS = "/etc/systemd /lib/systemd/ /usr/local /var/lib/prometheus"
TRACES = f"find {FOLDERS} -name '*rocm*' -prune | sort"

AS_PUPPET_LEFT_IT = f"""
apt-get update -qq
apt-get install -qq --no-install-recommends prometheus-node-exporter python3-prometheus-client
groupadd --system prometheus-node-exporter
install -d -m 0770 -o prometheus -g prometheus-node-exporter /var/lib/prometheus/node.d
echo 'ARGS="--collector.textfile.directory=/var/lib/prometheus/node.d"' \
    > /etc/default/prometheus-node-exporter
systemctl restart prometheus-node-exporter
echo '# TYPE amd_rocm_gpu_usage_percent gauge' > {PUPPET_FILE}
install -m 0555 /bin/true {PROGRAM}
cd /lib/systemd/system
printf '[Service]\\nExecStart={PROGRAM} --outfile {PUPPET_FILE}\\n' > {NAME}.service
printf '[Timer]\\nOnCalendar=minutely\\n[Install]\\nWantedBy=multi-user.target\\n' > {NAME}.timer
systemctl enable --now {NAME}.timer

useradd --create-home --shell /bin/sh operator1
install -D -o operator1 /root/.ssh/authorized_keys /home/operator1/.ssh/authorized_keys
echo 'operator1 ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/operator1
"""


class Host(Container):
    def apply(self, *args, fails=False, **variables):
        hosts = {"node": {**self.variables(), **variables}}
        return play(hosts, *args, playbook=PLAYBOOK, fails=fails)

    def samples(self, file):
        return exporter.parse(self.sh(f"cat {file}"))

    def timers(self):
        listing = self.sh("systemctl list-timers --all --no-legend '*rocm*'")
        return len(listing.splitlines())


def started(image, name):
    host = Host(f"gpufleet-exporter-{os.getpid()}-{name}")
    try:
        yield host.start(image, "mi210")
    finally:
        host.remove()


@pytest.fixture(scope="module")
def puppet_host():
    for host in started("debian12", "puppet"):
        host.sh(AS_PUPPET_LEFT_IT)
        yield host


@pytest.fixture
def deployed(puppet_host):
    puppet_host.apply()
    return puppet_host


@pytest.fixture
def bare(request):
    yield from started(request.param, request.param)


@pytest.mark.xdist_group("exporter")
class TestUnderPuppetsLayout:
    def test_a_takeover_through_sudo_leaves_one_timer(self, puppet_host):
        sudo = {"ansible_user": "operator1", "ansible_become": True}
        run = puppet_host.apply(**sudo)

        assert "rocm_exporter_mode: http" not in run.text
        assert puppet_host.timers() == 1
        assert puppet_host.samples(PUPPET_FILE)[USAGE] == 42
        assert puppet_host.sh(f"stat -c %U {PUPPET_FILE}") == "prometheus\n"
        assert puppet_host.sh(f"find /lib/systemd/ /etc/systemd/*/multi* -name '{NAME}*'") == ""
        assert puppet_host.apply(**sudo).changed == 0

    def test_drift_is_shown_and_repaired(self, deployed):
        checksums = f"cat {PROGRAM} /etc/systemd/system/{NAME}.* {LIBRARY}/*/*.py | cksum"
        before = deployed.sh(checksums)
        deployed.sh(f"""
            chmod 0777 {PROGRAM}
            echo 'raise SystemExit' >> {LIBRARY}/_hardware/scan.py
            touch {LIBRARY}/_exporter/stray.py
            rm -r {LIBRARY}/__pycache__ {PUPPET_FILE}
            systemctl disable --now {NAME}.timer
            ln -sf /dev/null /etc/systemd/system/{NAME}.service
            systemctl daemon-reload
            dpkg --remove python3-prometheus-client
        """)
        shown = deployed.apply("--check", "--diff").output
        for finding in (
            *(f"write {PROGRAM}", f"write /etc/systemd/system/{NAME}.service"),
            *("scan.py", "stray.py", "__init__.py"),
            *(f"enable {NAME}.timer", f"start {NAME}.timer", f"refresh {PUPPET_FILE}"),
            "install python3-prometheus-client",
        ):
            assert finding in shown

        deployed.apply()
        assert deployed.sh(checksums) == before
        assert deployed.samples(PUPPET_FILE)[USAGE] == 42

    @pytest.mark.parametrize(
        ("variables", "message"),
        [
            ({"rocm_exporter_listen": "127.0.0.1:9100"}, "Address already in use"),
            ({"gpu_sysroot": "/missing"}, "is not a folder"),
        ],
    )
    def test_a_setting_that_cannot_work_changes_nothing(self, deployed, variables, message):
        run = deployed.apply(fails=True, rocm_exporter_mode="http", **variables)

        assert message in run.output
        assert run.changed == 0

    def test_http_mode_removes_the_timer_and_its_file(self, deployed):
        deployed.apply(rocm_exporter_mode="http")

        assert deployed.timers() == 0
        assert deployed.sh(TRACES).split() == [
            f"/etc/systemd/system/multi-user.target.wants/{NAME}_http.service",
            f"/etc/systemd/system/{NAME}_http.service",
            PROGRAM,
            os.path.dirname(LIBRARY),
        ]

    def test_a_frozen_server_is_restarted(self, puppet_host):
        puppet_host.apply(rocm_exporter_mode="http")
        process = f"systemctl show --property=MainPID --value {NAME}_http"
        frozen = puppet_host.sh(process)
        puppet_host.sh(f"systemctl kill --signal=STOP {NAME}_http")

        run = puppet_host.apply("--diff", rocm_exporter_mode="http")
        assert "answers no scrape" in run.text
        assert puppet_host.sh(process) not in (frozen, "0\n")

    def test_the_timer_keeps_an_interval_and_a_disabled_reader_is_named(self, puppet_host):
        puppet_host.sh("systemctl disable --now prometheus-node-exporter")
        try:
            run = puppet_host.apply(rocm_exporter_mode="textfile", rocm_exporter_interval="7s")
        finally:
            puppet_host.sh("systemctl enable --now prometheus-node-exporter")

        assert f"node_exporter is not running, so nothing reads {PUPPET_FILE}" in run.text
        assert puppet_host.samples(PUPPET_FILE)["amd_rocm_exporter_interval_seconds"] == 7
        # A minutely timer could write it once in that time, and not twice.
        puppet_host.sh(f"""timeout 55 sh -c 'for turn in 1 2; do
            rm {PUPPET_FILE}; until [ -e {PUPPET_FILE} ]; do sleep 0.2; done
        done'""")

    def test_a_full_disk_fails_the_run_and_false_then_leaves_nothing(self, puppet_host):
        host, outfile = puppet_host, "/srv/small/gpu.prom"
        old = "# TYPE amd_rocm_gpus gauge"
        host.sh("mkdir /srv/small; mount -t tmpfs -o size=64k tmpfs /srv/small")
        host.sh(f"echo '{old}' > {outfile}; cat /dev/zero > /srv/small/filler || true")
        run = host.apply(fails=True, rocm_exporter_outfile=outfile)

        assert f"Cannot write {outfile}: No space left on device" in run.output
        assert host.sh(f"cat {outfile}; ls /srv/small").splitlines() == [old, "filler", "gpu.prom"]

        host.apply(rocm_exporter_enabled="false")
        assert host.sh(f"{TRACES}; ls /srv/small") == "filler\n"
        assert host.sh("systemctl list-units --all --no-legend '*rocm*'") == ""


@pytest.mark.parametrize("bare", ["debian11"], indirect=True)
def test_the_oldest_python_and_client_on_a_bare_host(bare):
    assert bare.apply("--check", "--diff").changed
    assert bare.sh(TRACES) == ""

    # The sandbox hides /tmp, unless the role lets this folder through.
    bare.sh(f"mv {SYSROOT} /tmp/machine")
    assert "rocm_exporter_mode: http" in bare.apply(gpu_sysroot="/tmp/machine").output
    assert bare.samples("/var/lib/prometheus/node-exporter/rocm.prom")[USAGE] == 42

    bare.apply(gpu_sysroot="/tmp/machine", rocm_exporter_mode="http")
    assert bare.sh(f"systemctl is-active {NAME}_http") == "active\n"


@pytest.mark.parametrize("bare", ["el9"], indirect=True)
def test_without_epel_the_run_says_what_is_missing(bare):
    run = bare.apply(fails=True)

    assert "python3-prometheus_client, which is in" in run.output
    assert run.changed == 0
