"""The role gpu_health on a host with the site's own Slurm. The tests share it, and run in order."""

import os
import time

import pytest

from rig import health
from rig.health import SECOND
from rig.hosts import SYSROOT, Container
from rig.playbook import play, write_play
from rig.roll import WITHOUT_STAR

pytestmark = pytest.mark.xdist_group("health")

# Outside PATH, with its configuration elsewhere, and a NodeName that is not the hostname.
SITE_SLURM = """
mkdir -p /opt/slurm/bin /opt/slurm/sbin /opt/slurm/state /opt/slurm/spool
mv /usr/bin/scontrol /opt/slurm/bin; mv $(realpath /usr/sbin/slurmd) /opt/slurm/sbin/slurmd
cat > /opt/slurm/slurm.conf <<END
ClusterName=site
SlurmctldHost=machine7(127.0.0.1)
StateSaveLocation=/opt/slurm/state
SlurmdSpoolDir=/opt/slurm/spool
ProctrackType=proctrack/linuxproc
MpiDefault=none
HealthCheckProgram=/usr/local/bin/gpu-health
HealthCheckInterval=3600
NodeName=other NodeHostname=machine8 NodeAddr=127.0.0.2 State=FUTURE
NodeName=gpu1 NodeHostname=machine7 NodeAddr=127.0.0.1
PartitionName=all Nodes=gpu1 Default=YES
END
for daemon in /usr/sbin/slurmctld /opt/slurm/sbin/slurmd; do
    printf '[Service]\nEnvironment=SLURM_CONF=/opt/slurm/slurm.conf\nExecStart=%s -D\n' $daemon \
        > /etc/systemd/system/${daemon##*/}.service
done
echo KillMode=process >> /etc/systemd/system/slurmd.service  # as in Slurm's own unit
systemctl daemon-reload; systemctl start munge slurmctld slurmd
"""
SLURM = "export SLURM_CONF=/opt/slurm/slurm.conf PATH=/opt/slurm/bin:$PATH;"
OURS = f"gpu-health: ecc {SECOND}"


class Host(Container):
    def slurm(self, script):
        return self.sh(f"{SLURM} {script}").strip()

    def node(self):
        return self.slurm(f"sinfo --noheader --nodes gpu1 --format '%T|%E' | {WITHOUT_STAR}")

    def settle(self):
        """After a resume the node counts as silent until the next ping, and the check waits."""
        self.awaits("0", lambda: self.slurm("scontrol show node gpu1 | grep -c NOT_RESP || :"))

    def set(self, fields):
        self.settle()
        self.slurm(f"scontrol update NodeName=gpu1 {fields}")

    def errors(self, count):
        """Earlier ones are forgotten."""
        self.sh(f"""
            echo 'ue: {count}' > {SYSROOT}/sys/bus/pci/devices/{SECOND}/ras/aca_umc
            ! test -e /etc/gpu-health.json || gpu-health --clear || :
        """)

    def check(self, errors):
        """The node, after one run of the timer's job."""
        self.settle()
        self.errors(errors)
        self.sh("systemctl restart gpu-health.service || :")
        return self.node()

    def awaits(self, wanted, read=None):
        deadline, read = time.monotonic() + 120, read or self.node
        while (found := read()) != wanted:
            assert time.monotonic() < deadline, found
            time.sleep(0.5)

    def slurmd(self):
        return self.sh("systemctl show --value --property SubState slurmd").strip()

    def shut_down(self, *units):
        """What a reboot does to these units, and to the check's files."""
        self.sh(f"systemctl stop gpu-health.timer slurmd {' '.join(units)}; rm -r /run/gpu-health")


@pytest.fixture(scope="module")
def host():
    container = Host(f"gpufleet-health-{os.getpid()}")
    try:
        container.start("debian12_slurm", "cpu", ("--hostname", "machine7"))
        container.sh(f"rm -r {SYSROOT}")
        container.upload(health.mi300x, SYSROOT)
        container.sh(SITE_SLURM)
        container.awaits("idle|none")
        yield container
    finally:
        container.remove()


@pytest.fixture
def converge(host, tmp_path):
    def run(*args, tasks=(), fails=False, **variables):
        playbook = write_play(tmp_path, {"roles": ["gpufleet.node.gpu_health"], "tasks": tasks})
        hosts = {"gpu1": {**host.variables(), "gpu_health_enabled": True, **variables}}
        return play(hosts, *args, playbook=playbook, fails=fails)

    return run


def test_check_mode_shows_the_units_and_the_module_finds_the_fault(host, converge):
    host.errors(1)
    task = {
        "gpufleet.node.gpu_health": {"sysroot": SYSROOT, "expected_gpus": 4, "ignore": "missing"},
        "register": "found",
        "failed_when": "found.findings | map(attribute='kind') | list != ['ecc'] or found.healthy",
    }

    run = converge("--check", "--diff", tasks=[task], gpu_health_interval="5m")

    assert "+OnUnitInactiveSec=300" in run.output
    assert host.sh("find /etc /usr/local -name 'gpu-health*'") == ""


def test_a_sick_node_is_drained_while_its_job_runs_on(host, converge):
    host.slurm("sbatch --output /dev/null --wrap 'sleep 900'")
    host.awaits("allocated|none")

    run = converge(gpu_expected_gpus="3", gpu_health_interval=10)

    assert health.SERIAL in run.text
    assert host.node() == f"draining|{OURS}"
    assert host.sh("cat /run/gpu-health/verdict").endswith(f"\necc {SECOND}\n")
    assert '"expected_gpus": 3' in host.sh("cat /etc/gpu-health.json")
    assert converge(gpu_expected_gpus=3, gpu_health_interval="10s").changed == 0
    assert converge(gpu_health_interval=10).changed == 0  # The count is kept.
    assert host.sh("cat /var/lib/gpu-health/cards") == "amd\n"
    host.sh("systemctl restart slurmd; grep -qx sleep /proc/[0-9]*/comm")


def test_the_timer_resumes_it_once_it_is_cleared(host):
    host.errors(0)

    host.awaits("allocated|none")

    host.sh("systemctl stop gpu-health.timer")
    host.slurm("scancel --user root")
    host.awaits("idle|none")


@pytest.mark.parametrize(
    ("state", "reason"), [("drain", "gpufleet: upgrade"), ("down", "not gpu-health: a fan")]
)
def test_anothers_reason_is_neither_replaced_nor_lifted(host, state, reason):
    host.set(f"State={state} Reason='{reason}'")

    assert host.check(1).endswith(f"|{reason}")
    assert host.check(0).endswith(f"|{reason}")

    host.set("State=resume")


def test_no_verdict_changes_nothing_and_a_cure_lifts_down_too(host):
    assert host.check("garbled").endswith("|none")
    host.set(f"State=drain Reason='{OURS}'")
    host.set(f"State=down Reason='{OURS} : reboot issued'")
    host.check("garbled")
    assert "DOWN" in host.slurm("scontrol show node")

    host.check(0)

    host.awaits("idle|none")


def test_a_run_by_hand_or_in_a_job_drains_nothing(host):
    host.errors(1)

    assert host.slurm("gpu-health || echo $?").endswith("\n1")
    assert host.slurm("srun -I60 gpu-health || echo $?").endswith("\n1")
    host.awaits("idle|none")


def test_slurmd_runs_it_as_its_health_check_program(host):
    host.sh("systemctl restart slurmd")

    host.awaits(f"drained|{OURS}")


def test_the_name_that_slurmd_was_given_wins(host):
    host.errors(0)
    host.slurm(
        """
        sed -i '/^HealthCheck/d; s/NodeHostname=machine7//' $SLURM_CONF
        sed -i "/^Environment/d; s|-D$|-D -Ngpu1 -f $SLURM_CONF|" /etc/systemd/system/slurmd.service
        systemctl daemon-reload; systemctl restart slurmctld slurmd
        """
    )
    host.awaits(f"drained|{OURS}")

    assert host.check(0).endswith("|none")
    assert host.check(1).endswith(f"|{OURS}")


def test_after_a_boot_a_sick_node_is_drained_before_slurmd_starts(host):
    host.check(0)
    host.awaits("idle|none")
    host.shut_down()
    host.errors(1)

    host.sh("systemctl start slurmd")

    assert host.node() == f"drained|{OURS}"


def test_a_driver_that_loads_late_drains_nothing(host):
    host.check(0)
    host.awaits("idle|none")
    host.shut_down()
    driver = f"{SYSROOT}/sys/bus/pci/devices/{SECOND}/driver"

    host.sh(f"mv {driver} {driver}~; systemctl start --no-block slurmd; sleep 2")
    assert host.slurmd() == "start-pre"
    host.sh(f"mv {driver}~ {driver}; systemctl start slurmd")

    host.awaits("idle|none")


def test_without_a_controller_only_a_healthy_node_starts_slurmd(host):
    host.slurm("echo MessageTimeout=2 >> $SLURM_CONF")
    host.sh("printf '[Service]\\nRestartSec=3' > /etc/systemd/system/slurmd.service.d/soon.conf")
    host.shut_down("slurmctld")
    host.sh("systemctl daemon-reload; systemctl start slurmd")
    host.shut_down()
    host.errors(1)

    assert host.sh("systemctl start slurmd || echo held") == "held\n"

    host.sh("systemctl start slurmctld")
    host.awaits("running", host.slurmd)
    assert host.node().endswith(f"|{OURS}")
    host.awaits(f"drained|{OURS}")


def test_a_slurm_that_cannot_be_asked_is_named_and_stops_a_removal(host, converge):
    host.sh("chmod -x /opt/slurm/bin/scontrol")

    assert "cannot drain this node" in converge().text
    assert converge(gpu_health_enabled=False, fails=True).changed == 0

    host.sh("chmod +x /opt/slurm/bin/scontrol")


def test_turning_slurm_off_lifts_the_drain_and_makes_no_other(host, converge):
    converge(gpu_health_slurm="false")

    assert host.check(1).endswith("|none")
    assert host.sh("systemctl is-active gpu-health.timer") == "active\n"
    assert "gpu-health" not in host.sh("systemctl cat slurmd")


def test_false_removes_it_all_with_its_drain(host, converge):
    converge()
    assert host.check(1).endswith(f"|{OURS}")

    run = converge(gpu_health_enabled=False)

    assert "uncorrectable" not in run.text
    assert host.node().endswith("|none")
    assert host.sh("find /etc /usr/local /run /var/lib -name 'gpu-health*'") == ""
    assert "gpu-health" not in host.sh("systemctl list-units --all")
