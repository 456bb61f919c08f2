"""Changing the modes, on a host with real systemd and a stand-in for the driver."""

import errno
import os

import pytest

from rig import exporter
from rig.partition_host import PartitionHost
from rig.playbook import play, write_play

pytestmark = pytest.mark.xdist_group("partition")

UNIT = "gpufleet-partition.service"
SPLIT = {"compute": "cpx", "memory": "nps4", "reload_driver": True}
WHOLE = ["SPX/NPS1"] * 8
FIFTH = "0000:0d:00.0"
TRACES = "find /etc/systemd /usr/local -name 'gpufleet-partition*' -prune"

# Like the real ones, they list the GPUs once, as they start.
SCHEDULERS = """
for name in kubelet slurmd; do
    printf '%s\\n' '[Service]' 'Type=oneshot' "ExecStart=sh -c 'ls /dev/dri > /run/$name.saw'" \
        '[Install]' 'WantedBy=multi-user.target' > /etc/systemd/system/$name.service
    systemctl enable $name
done
"""


@pytest.fixture(scope="module")
def container():
    host = PartitionHost(f"gpufleet-partition-{os.getpid()}")
    try:
        yield host.boot()
    finally:
        host.remove()


@pytest.fixture
def host(container):
    container.sh(f"systemctl stop job || :; rm -rf $({TRACES}); systemctl daemon-reload")
    container.driver("power_on")
    return container


def hold(host, path):
    host.sh(f"systemd-run --unit=job --service-type=exec -p StandardInput=file:{path} sleep 600")


def test_there_and_back_again(host):
    preview = host.partition(**SPLIT, persistent=True, check=True)
    assert f"{FIFTH}: SPX/NPS1 -> CPX/NPS4" in preview["diff"][0]["prepared"]
    assert (preview["changed"], host.driver_log(), host.sh(TRACES)) == (True, [], "")

    result = host.partition(**SPLIT, persistent=True)

    assert result["plan"]["state"] == {"modes": {"CPX/NPS4": 8}}
    steps = [line.split()[0] for line in host.driver_log()]
    assert steps == ["memory"] * 8 + ["unload", "load"] + ["compute"] * 8
    assert len(host.sh("ls /dev/dri").split()) == 64
    assert host.partition(**SPLIT, persistent=True)["changed"] is False

    assert host.partition(compute=False, memory="false", reload_driver="yes", persistent=True)[
        "changed"
    ]
    assert (host.modes(), host.sh(TRACES)) == (WHOLE, "")


def test_some_gpus_without_a_reload_or_a_unit(host):
    host.partition(compute="DPX", devices=[0, FIFTH])

    assert host.modes() == ["DPX/NPS1", *WHOLE[:3]] * 2
    assert (host.driver_log(), host.sh(TRACES)) == (
        ["compute 0000:05:00.0", f"compute {FIFTH}"],
        "",
    )


def test_a_busy_gpu_is_reported_by_the_plan_and_refused_by_the_change(host):
    hold(host, "/dev/kfd")

    (finding,) = host.partition(**SPLIT, check=True)["plan"]["findings"]
    assert (finding["kind"], finding["level"]) == ("busy", "notice")
    assert "/dev/kfd is in use by sleep" in host.partition(**SPLIT, persistent=True)["msg"]
    assert (host.driver_log(), host.sh(TRACES)) == ([], "")

    assert host.partition(compute="SPX", persistent=True)["changed"], "the unit disturbs no job"


def test_no_memory_mode_is_requested_of_a_driver_that_cannot_be_unloaded(host):
    hold(host, "/dev/dri/renderD128")

    assert "amdgpu is in use" in host.partition(**SPLIT, patience=0)["msg"]
    assert host.driver_log() == []


def test_a_process_that_is_being_torn_down_is_waited_for(host):
    host.driver("arrange", tearing_down=2)

    assert host.partition(compute="QPX")["plan"]["state"] == {"modes": {"QPX/NPS1": 8}}


def test_a_memory_mode_that_the_firmware_drops_is_a_failure(host):
    host.driver("arrange", firmware_obeys=False)

    assert "the firmware did not take NPS4" in host.partition(**SPLIT, persistent=True)["msg"]
    assert (host.modes(), host.sh(TRACES)) == (WHOLE, "")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (errno.EPERM, "being reset"),
        (errno.EINVAL, "rejects that mode"),
        (errno.EBUSY, "still uses"),
    ],
)
def test_a_failure_on_the_fifth_gpu_says_how_each_is_left(host, code, cause):
    host.driver("arrange", errors={FIFTH: code})

    message = host.partition(compute="CPX", patience=0)["msg"]

    assert message.startswith(f"{FIFTH} did not take CPX")
    assert cause in message
    assert message.endswith(
        "CPX/NPS1 on 0000:05:00.0, 0000:07:00.0, 0000:09:00.0, 0000:0b:00.0; "
        f"SPX/NPS1 on {FIFTH}, 0000:0f:00.0, 0000:11:00.0, 0000:13:00.0."
    )


def test_a_reboot_restores_the_modes_before_the_schedulers_start(host):
    host.sh(SCHEDULERS)
    host.partition(**SPLIT, persistent=True)

    host.reboot()

    assert "unload" in host.driver_log()
    assert host.modes() == ["CPX/NPS4"] * 8
    assert host.sh("wc -l < /run/kubelet.saw; wc -l < /run/slurmd.saw").split() == ["64", "64"]


def test_the_unit_waits_for_a_late_driver_and_the_module_for_the_unit(host):
    host.partition(compute="CPX", persistent=True)
    host.driver("power_on", load=False)

    host.sh(f"systemctl restart --no-block {UNIT}; systemd-run sh -c 'sleep 3; modprobe amdgpu'")
    result = host.partition(compute="CPX", persistent=True)

    assert (result["changed"], result["plan"]["state"]) == (False, {"modes": {"CPX/NPS1": 8}})


def test_the_unit_reloads_no_driver_unasked_and_the_next_run_clears_its_failure(host):
    host.driver("power_on", memory="NPS4")
    host.partition(compute="CPX", memory="NPS4", persistent=True)
    host.driver("power_on")

    assert host.sh(f"systemctl restart {UNIT} || systemctl is-failed {UNIT}") == "failed\n"
    assert host.modes() == ["CPX/NPS1"] * 8
    assert "unload" not in host.driver_log()
    log = host.sh("journalctl --sync; journalctl --identifier gpufleet-partition")
    assert "NPS4 takes effect only when amdgpu is reloaded" in log

    host.partition(**SPLIT, persistent=True)
    assert host.sh(f"systemctl is-failed {UNIT} || :") == "inactive\n"


def test_facts_gres_labels_cdi_and_metrics_follow_the_role(host, tmp_path):
    metrics = "/var/lib/prometheus/node-exporter/rocm.prom"
    # Only a run that is asked for can then refresh the metrics.
    timer = "/etc/systemd/system/prometheus_amd_rocm_stats.timer.d"
    host.sh(f"mkdir {timer}; printf '[Timer]\nOnCalendar=\nOnActiveSec=1d' > {timer}/rare.conf")
    text = "{{ ansible_facts.gpu | gpufleet.node.gres_conf }}"
    text += "{{ ansible_facts.gpu | gpufleet.node.node_labels | to_json }}"
    roles = [f"gpufleet.node.{name}" for name in ("gpu_access", "rocm_exporter", "gpu_partition")]
    save = {"ansible.builtin.copy": {"content": text, "dest": "/run/derived"}}
    hosts = {"gpu1": {**host.variables(), **{f"gpu_partition_{k}": v for k, v in SPLIT.items()}}}

    play(
        hosts,
        "-e",
        "gpu_access_cdi=true",
        playbook=write_play(tmp_path, {"roles": roles, "tasks": [save]}),
    )

    derived = host.sh("cat /run/derived")
    for node in host.sh("ls /dev/dri").split():
        assert f"Type=mi300x_cpx File=/dev/dri/{node} " in derived
    assert derived.count("Name=gpu") == 64
    assert '"gpufleet.node/partition-count": "64"' in derived
    assert "/dev/dri/renderD191" in host.sh("cat /etc/cdi/*")
    samples = exporter.parse(host.sh(f"cat {metrics}"))
    assert sum('compute_partition="CPX"' in name for name in samples) == 8


def test_site_takes_a_host_from_one_split_to_another(host):
    host.partition(**SPLIT, persistent=True)
    hosts = {"gpu1": {**host.variables(), "gpu_partition_compute": "qpx"}}

    assert "set QPX on 8 GPUs" in play(hosts, "--check").summary
    assert host.modes() == ["CPX/NPS4"] * 8
    assert "set QPX on 8 GPUs" in play(hosts, "--tags", "gpu_partition").summary
    assert host.modes() == ["QPX/NPS4"] * 8
