"""Two hosts with ROCm from the stand-in mirror, real Slurm, and a daemon that holds /dev/kfd."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from . import fleet, mirror
from .hosts import SYSROOT
from .kubernetes import eventually
from .playbook import play
from .rocm_host import RocmHost
from .shell import PROJECT, run

INVENTORY = PROJECT / "tests/demo/roll/inventory.yml"
OLD, NEW = "6.2.4", "6.4.3"
# After a resume, a node has Slurm's star for "not responding" until the next ping.
WITHOUT_STAR = "sed 's/^drained[*]/drained/'"
IN_SERVICE = "in service"
# In a roll, Ansible names a task only once it has ended.
EMPTIED = "Empty the node, and stop"
LOST = "0000:83:00.0"
LOSE_GPU = f"""
cd {SYSROOT}/sys
rm -r class/kfd/kfd/topology/nodes/2 class/drm/card0 class/drm/renderD128
find . -name {LOST} -prune -exec rm -r {{}} +
"""

_IMAGES = {"22.05": "debian12_slurm", "24.11": "debian13_slurm"}
_DAEMONS = {"gpu1": "slurmd", "gpu2": "slurmctld slurmd"}
_DEVICES = """
mkdir -p /dev/dri; touch /dev/kfd
for minor in $(seq 128 143); do ln -s /dev/null /dev/dri/renderD$minor; done
printf '[Service]\\nExecStart=sleep infinity\\nStandardInput=file:/dev/kfd\\n' \\
    > /etc/systemd/system/gpuagent.service
"""
# It ends on request, and says which ROCm it had by then.
_JOB = "until rm /tmp/finish 2> /dev/null; do sleep 0.2; done; sh -lc rocminfo"
RECORD = "/var/lib/gpufleet/maintenance.json"
_DROP_INS = "/etc/systemd/system/*.d/gpufleet-maintenance.conf"
_HOOK = "/etc/apt/apt.conf.d/99-hook"
_RESTORE = f"""
rm -f {RECORD} {_DROP_INS} {_HOOK} /tmp/finish
rm -rf {SYSROOT}; cp -a {SYSROOT}.built {SYSROOT}
systemctl daemon-reload; systemctl reset-failed; systemctl start gpuagent $daemons
diff -r /etc/slurm /srv/slurm || {{ cp -a /srv/slurm/. /etc/slurm; systemctl restart $daemons; }}
"""
_RESUME = """
for node in $(sinfo -hN -n gpu1,gpu2 -t drain,down,fail -o %N); do
    scontrol update NodeName=$node State=RESUME || :
done
sinfo -h -n gpu1,gpu2 -o %T
"""


class Nodes(dict):
    def __init__(self, hosts, inventory):
        super().__init__(hosts)
        self._inventory = inventory

    def play(self, *args, playbook="site.yml", fails=False, watch=None, cwd=PROJECT, **variables):
        hosts = {name: {**self[name].variables, **variables} for name in self}
        options = {"playbook": playbook, "fails": fails, "watch": watch, "cwd": cwd}
        return play(hosts, "-i", self._inventory, *args, **options)

    def release(self, name):
        return self[name].sh("sh -lc rocminfo").split()[1]

    def other_release(self, name):
        return NEW if self.release(name) == OLD else OLD

    def start_job(self, name, *, gpu=True):
        """It never opens /dev/kfd, as if it were still loading its data."""
        submit = f"sbatch --parsable -J train -w {name} {'--gres=gpu:1' * gpu} -o /tmp/job.out"
        job = self[name].sh(f"cd /tmp; {submit} --wrap '{_JOB}'").strip()
        eventually(lambda: "RUNNING" in self[name].sh(f"squeue -hj {job} -o %T"), "the job")
        return job

    def finish_job(self, name, job):
        """Its last state, and what it printed."""
        self[name].sh("touch /tmp/finish")
        eventually(lambda: not self[name].sh(f"squeue -hj {job}"), "the job's end")
        return self[name].sh(f"squeue -hj {job} -t all -o %T; cat /tmp/job.out").split()

    def slurm_state(self, name):
        """With the reason, which only counts while the node is out."""
        shown = self[name].sh(f"sinfo -h -n {name} -o '%T %E' | {WITHOUT_STAR}").strip()
        return IN_SERVICE if shown.startswith(("idle", "mixed", "allocated")) else shown

    def update(self, name, change):
        self[name].sh(f"scontrol update NodeName={name} {change}")

    def _flags(self, name):
        return self[name].sh(f"scontrol show node {name} | grep ' State='")

    def await_flag(self, name, flag, *, present=True):
        what = f"{flag} to come or go on {name}"
        eventually(lambda: (flag in self._flags(name)) == present, what)

    def boot(self, name):
        """With -b, slurmd reports that its host has just booted."""
        self[name].sh("""
            systemctl stop slurmd; sleep 2
            echo SLURMD_OPTIONS=-b > /etc/default/slurmd; systemctl start slurmd
            rm /etc/default/slurmd
        """)

    def boot_into_down(self, name):
        """Slurm compares the boot with the node's last answer, and now and then misses it."""

        def is_noticed():
            self.boot(name)
            time.sleep(1)
            return "DOWN" in self._flags(name)

        eventually(is_noticed, f"a boot to set {name} DOWN")

    def configure(self, script):
        """Edit /etc/slurm on both idle nodes, and restart the daemons."""
        for name in reversed(self):
            self[name].sh(f"cd /etc/slurm; {script}\nsystemctl restart {_DAEMONS[name]}")
        states = "sinfo -h -n gpu1,gpu2 -o %T"
        eventually(lambda: self["gpu2"].sh(states).split() == ["idle"], "two idle nodes")

    def after_dpkg(self, name, script):
        """Run it once, in the middle of the next change of packages. Its failure is apt's."""
        self[name].sh("cat > /srv/hook", input=f"rm -f {_HOOK}\n{script}")
        self[name].sh(f"cat > {_HOOK}", input='DPkg::Post-Invoke {"sh -e /srv/hook";};')

    def record(self, name):
        return json.loads(self[name].sh(f"cat {RECORD} 2> /dev/null || echo null"))

    def leftovers(self, name):
        return self[name].sh(f"ls {RECORD} {_DROP_INS} 2> /dev/null || :").split()

    def assert_back(self, name, release):
        agent = self[name].sh("systemctl is-active gpuagent || :").strip()
        found = (self.slurm_state(name), self.release(name), self.leftovers(name), agent)
        assert found == (IN_SERVICE, release, [], "active"), found

    @contextmanager
    def suspended(self, name):
        """The playbook that holds the node ends its present task, and begins no other."""
        pid = int(self.record(name)["holder"]["process"].split()[1])
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def restore(self):
        """Both nodes idle and in service, as they were built but for ROCm's release."""
        for name in reversed(self):
            self[name].sh(f"daemons='{_DAEMONS[name]}'{_RESTORE}")
        self["gpu2"].sh("scancel --user=root")
        eventually(lambda: self["gpu2"].sh(_RESUME).split() == ["idle"], "two idle nodes")


@contextmanager
def cued(steps):
    """A `watch` that runs a generator. Each text that it yields waits for a line that has it."""
    cue = next(steps)

    def watch(line):
        nonlocal cue
        if cue and cue in line:
            cue = next(steps, None)

    yield watch
    assert cue is None, f"The playbook never said: {cue}"


def _prepare(inventory, name, stand_in, release):
    container = fleet.container(inventory, name)
    run("podman", "cp", stand_in.folder, f"{container.name}:{mirror.MOUNT}")
    host = RocmHost(container, stand_in, "apt")
    host.use_debian(False)
    host.sh(_DEVICES)
    if release:
        host.release(release)
        host.sh("systemctl start gpuagent")
    return host


@contextmanager
def two_nodes(inventory=INVENTORY, release=OLD, names=("gpu1", "gpu2")):
    stand_in = mirror.ensure("apt")
    try:
        fleet.up(inventory)
        with ThreadPoolExecutor() as pool:
            hosts = pool.map(lambda name: _prepare(inventory, name, stand_in, release), names)
            yield Nodes(zip(names, hosts), inventory)
    finally:
        fleet.down(inventory)


def own_inventory(name, image):
    """For hosts of their own, as the containers are named after their inventory's path."""
    inventory = PROJECT / f".cache/{name}/inventory.yml"
    inventory.parent.mkdir(parents=True, exist_ok=True)
    inventory.write_text(INVENTORY.read_text().replace("debian12_slurm", image))
    return inventory


@contextmanager
def slurm_cluster(version):
    with two_nodes(own_inventory(f"slurm-{version}", _IMAGES[version])) as nodes:
        nodes.play(playbook="gpufleet.node.hpc_cluster")
        assert nodes["gpu1"].sh("sinfo --version").split()[1].startswith(version)
        for host in nodes.values():
            host.sh(f"cp -a /etc/slurm /srv/slurm; cp -a {SYSROOT} {SYSROOT}.built")
        yield nodes
