"""The burn-in on stand-ins for MI300X, whose kernels ROCm 6.3.3's hiprtc compiles for gfx942."""

import json
import os
import re

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import (
    Holder,
    Record,
)
from rig import conda, cores, health, hip, machines
from rig.hosts import SYSROOT, Container
from rig.kubernetes_requests import facts
from rig.playbook import play, write_play
from rig.roll import RECORD
from rig.shell import PROJECT

pytestmark = pytest.mark.xdist_group("burn_in")
GPUS = [f"0000:{5 + 2 * index:02x}:00.0" for index in range(4)]
SICK, FILES = GPUS[1], PROJECT / "roles/gpu_acceptance/files"


def four_gpus(root):
    """With two compute units each, as the processor runs all their threads."""
    machine = machines.mi300x(root, gpus=4, compute_units=2).link_gpus(lambda *_ends: 50000)
    machine.write(SICK, {"serial_number": health.SERIAL, "ras/aca_umc": "ue: 0\nce: 0"})
    health.Kernel(root)
    return machine


class Host(Container):
    def fit(self, *ailments, machine=four_gpus):
        """Those of each render node, in order."""
        self.sh(f"rm -r {SYSROOT}; install -m 660 -g render /dev/null /dev/kfd")
        self.upload(machine, SYSROOT)
        self.facts = facts(machine)
        nodes = [node for gpu in self.facts["devices"] for node in gpu["render_nodes"]]
        for node, ailment in zip(nodes, (*ailments, *[""] * len(nodes))):
            self.sh(f"echo {ailment} | install -m 660 -g render /dev/stdin {node}")

    def meanwhile(self, script):
        """Once every GPU is under load."""
        count = "grep -la 'workloa[d]' /proc/[0-9]*/cmdline 2> /dev/null | wc -l"
        wait = f"until [ $({count}) -ge {len(GPUS)} ]; do sleep 0.1; done"
        self.sh("cat > /srv/meanwhile; systemd-run sh /srv/meanwhile", input=f"{wait}\n{script}")

    def step(self, seconds=1, **more):
        proof = {"gpu": self.facts, "kernel": (FILES / "kernel.hip").read_text(), "timeout": 120}
        given = {
            "proof": {**proof, "user": None, "expected_gpus": 0},
            "kernels": (FILES / "burn_in.hip").read_text(),
            "gate": {"sysroot": SYSROOT, "expected_gpus": 0, "ignore": []},
            "seconds": seconds,
        }
        return self.module("_step", step="burn_in", given={**given, **more})

    def burn_in(self, seconds=1, **more):
        answer = self.step(seconds, **more)
        assert "result" in answer, answer
        return json.loads(answer["result"])


def under(core):
    return {"PATH": f"{cores.ensure(core)}{os.pathsep}{os.environ['PATH']}"}


def problems(result):
    return [" ".join(gpu["problems"]) for gpu in result["gpus"]]


@pytest.fixture(scope="module")
def host():
    rocm = conda.install("hip-6.3.3", "hip-runtime-amd=6.3.3")
    container = Host(f"gpufleet-burn-in-{os.getpid()}")
    try:
        container.start(
            "debian12_hipcc", "cpu", (f"--volume={rocm}:/srv/rocm:ro", "--ulimit=core=0")
        )
        container.sh(f"""{hip.INTO_ROCM}
            mkdir /dev/dri; rm lib/*; ln -s /srv/rocm/lib/libhiprtc.so.6 lib
            {hip.stand_in("/opt/rocm/lib/libamdhip64.so.6", "/srv/rocm/lib")}
        """)
        yield container
    finally:
        container.remove()


def test_the_playbook_names_a_slow_gpu_and_forgives_a_fluke(host, tmp_path):
    host.fit("fluke", "slow-memory")
    asked = {"gpu_acceptance_burn_in": " 2 S", "gpu_acceptance_dir": str(tmp_path)}
    cpu = {**host.variables(), **asked, "gpu_vendor": "cpu"}

    run = play(
        {"cpu1": cpu, "gpu1": {**host.variables(), **asked}},
        playbook="gpufleet.node.acceptance",
        fails=True,
        env=under("2.16"),
    )

    named = run.text.partition(f"at {SICK} (serial number {health.SERIAL}): ")[2]
    assert re.match(
        r"It is \d+% slow in memory bandwidth: 3,\S+ GB/s, against a median of 4,", named
    )
    assert "too few like hosts" in run.text
    assert (run.count("failed"), run.changed) == (1, 0)
    (result,) = json.loads((tmp_path / "burn-in.json").read_text())["hosts"]
    assert [bool(each) for each in problems(result)] == [False, True, False, False]
    memory, from_host, *to_peers = result["gpus"][0]["figures"]
    assert (from_host["measured_twice"], from_host["slow"]) == (True, False)
    rates = [each["gb_per_s"] for each in (memory, from_host, *to_peers)]
    assert rates == pytest.approx([4177, 48, 48.8, 48.8, 48.8], rel=0.06)
    assert host.sh("ls -A /root/.ansible_async") == ""


def test_slow_copies_are_charged_to_their_gpus_by_a_role_in_check_mode_and_then_for_real(
    host, tmp_path
):
    host.fit("", "", "slow-slot", "slow-links")
    role = {"role": "gpufleet.node.gpu_acceptance", "gpu_acceptance_burn_in": 1}
    playbook = write_play(tmp_path, {"roles": [{**role, "gpu_acceptance_dir": f"{tmp_path}/out"}]})

    assert "no GPU was measured" in play({"gpu1": host.variables()}, "-C", playbook=playbook).text
    assert not (tmp_path / "out").exists()
    run = play({"gpu1": host.variables()}, playbook=playbook, fails=True, env=under("newest"))

    assert "WARNING" not in run.output
    found = problems(json.loads((tmp_path / "out/burn-in.json").read_text())["hosts"][0])
    assert found[:2] == ["", ""]
    assert ("slow in copies from the host" in found[2], GPUS[3] in found[3]) == (True, True)


def test_a_host_that_stops_answering_under_load_fails_and_is_in_the_results(host, tmp_path):
    host.fit()
    host.meanwhile("systemctl stop ssh; kill $(grep -lx sshd /proc/*/comm | cut -d/ -f3)")
    asked = {"gpu_acceptance_burn_in": 4, "gpu_acceptance_dir": str(tmp_path)}

    run = play(
        {"gpu1": {**host.variables(), **asked}}, playbook="gpufleet.node.acceptance", fails=True
    )

    host.sh("systemctl start ssh; flock /run/gpufleet-maintenance.lock true")
    (result,) = json.loads((tmp_path / "burn-in.json").read_text())["hosts"]
    assert (result["passed"], "stopped answering in the burn-in" in run.text) == (False, True)


def test_a_wrong_value_or_a_crash_at_any_time_fails_its_gpu_alone(host):
    host.fit("rots", "miscounts", "stalls", "overheats")

    found = problems(host.burn_in(seconds=3))

    assert "The load failed: 1 of 52428 values were wrong in its memory." in found[0]
    assert "values were wrong in its arithmetic" in found[1]
    assert "52428 of 52428 values were wrong in its memory" in found[2]
    assert "was killed (Aborted): HW Exception" in found[3]


def test_copies_are_checked_and_a_new_error_or_a_reset_fails_its_gpu(host):
    host.fit("garbles", "", "", "no-peers")
    host.meanwhile(f"""
        printf 'ue: 0\\nce: 1\\n' > {SYSROOT}/sys/bus/pci/devices/{SICK}/ras/aca_umc
        echo '6,1,1000,-;amdgpu {GPUS[2]}: amdgpu: GPU reset begin!' >> {SYSROOT}/dev/kmsg
    """)

    result = host.burn_in(seconds=2)

    assert problems(result) == [
        f"Measuring failed: 1 of 26214 values were wrong in a copy to {SICK} and back.",
        "It has had new correctable errors in umc: 1.",
        'The kernel has logged "GPU reset begin!".',
        "",
    ]
    assert [each["peer"] for each in result["gpus"][3]["figures"]] == [None, None]


def test_it_refuses_a_node_that_another_run_holds(host):
    host.fit()
    record = Record(Holder("41abc", "ctl", "ops"), "slurm", "gpu1").as_dict()
    host.sh(f"install -D /dev/stdin {RECORD}", input=json.dumps(record))

    refusal = host.step(run="another")

    host.sh(f"rm {RECORD}")
    assert "under maintenance by the run 41abc of ops" in refusal["msg"]


def test_a_sick_host_gets_no_load(host):
    host.fit()
    host.sh(f"printf 'ue: 1\\nce: 0\\n' > {SYSROOT}/sys/bus/pci/devices/{SICK}/ras/aca_umc")

    result = host.burn_in(seconds=3600)

    assert (result["seconds"], "uncorrectable errors" in problems(result)[1]) == (0, True)


def test_every_partition_is_loaded_and_the_slowest_gives_the_figure(host):
    def partitioned(root):
        return machines.mi300x(root, gpus=2, partitions=2, compute_units=2)

    host.fit("", "slow-memory", "", "miscounts", machine=partitioned)

    first, second = host.burn_in()["gpus"]

    assert first["figures"][0]["gb_per_s"] == pytest.approx(0.9 * 4177, rel=0.06)
    assert "wrong in its arithmetic" in second["problems"][0]


def test_it_refuses_a_program_on_the_gpus_and_makes_way_for_one_that_comes(host):
    host.fit()
    train = "systemd-run --unit=train --property=StandardInput=file:/dev/kfd sleep infinity"
    host.meanwhile(train)

    result = host.burn_in(seconds=3600)

    assert "cut short, to make way. /dev/kfd is in use by sleep" in result["problems"][0]
    assert problems(result) == [""] * 4
    host.sh("timeout 60 sh -c 'while grep -qs \"^Uid:.65534\" /proc/*/status; do sleep 0.2; done'")
    refusal = host.step()
    assert (refusal["refused"], "needs the node to itself" in refusal["msg"]) == (True, True)
    # A daemon that only watches the GPUs is no work.
    assert host.burn_in(daemons=["train.service"], only=[SICK])["passed"]
    host.sh("systemctl stop train")
