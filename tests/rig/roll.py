"""Two hosts with ROCm from the stand-in mirror, real Slurm, and a daemon that holds /dev/kfd."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from . import fleet, mirror
from .kubernetes import eventually
from .playbook import play
from .rocm_host import RocmHost
from .shell import PROJECT, run

INVENTORY = PROJECT / "tests/demo/roll/inventory.yml"
OLD, NEW = "6.2.4", "6.4.3"

_PACKAGES = (
    "gpg libatomic1 libquadmath0 libnuma1 python3-yaml libstdc++-11-dev "
    "munge slurm-client slurmd slurmctld"
)
_DEVICES = """
mkdir -p /dev/dri; touch /dev/kfd
for minor in $(seq 128 143); do ln -s /dev/null /dev/dri/renderD$minor; done
printf '[Service]\\nExecStart=sleep infinity\\nStandardInput=file:/dev/kfd\\n' \\
    > /etc/systemd/system/gpuagent.service
"""
# It ends on request, and says which ROCm it had by then.
_JOB = "exec < /dev/kfd; until rm /tmp/finish 2> /dev/null; do sleep 0.2; done; sh -lc rocminfo"


class Nodes(dict):
    def play(self, *args, playbook="site.yml", fails=False, watch=None, **variables):
        hosts = {name: {**self[name].variables, **variables} for name in self}
        return play(hosts, "-i", INVENTORY, *args, playbook=playbook, fails=fails, watch=watch)

    def release(self, name):
        return self[name].sh("sh -lc rocminfo").split()[1]

    def start_job(self, name):
        submit = (
            f"sbatch --parsable --job-name=train --nodelist={name} --gres=gpu:1 -o /tmp/job.out"
        )
        job = self[name].sh(f"cd /tmp; {submit} --wrap '{_JOB}'").strip()
        eventually(lambda: "RUNNING" in self[name].sh(f"squeue -hj {job} -o %T"), "the job")
        return job

    def finish_job(self, name, job):
        """Its last state, and what it printed."""
        self[name].sh("touch /tmp/finish")
        eventually(lambda: not self[name].sh(f"squeue -hj {job}"), "the job's end")
        return self[name].sh(f"squeue -hj {job} -t all -o %T; cat /tmp/job.out").split()

    def slurm_state(self, name):
        return self[name].sh(f"sinfo -h -n {name} -o '%T %E'").strip()


def _prepare(name, stand_in):
    container = fleet.container(INVENTORY, name)
    run("podman", "cp", stand_in.folder, f"{container.name}:{mirror.MOUNT}")
    host = RocmHost(container, stand_in, "apt")
    host.refresh()
    host.manage(f"install --no-install-recommends {_PACKAGES}", None)
    host.sh("systemctl disable --now slurmctld slurmd")
    host.use_debian(False)
    host.sh(_DEVICES)
    host.release(OLD)
    host.sh("systemctl start gpuagent")
    return host


@contextmanager
def two_nodes():
    stand_in = mirror.ensure("apt")
    try:
        fleet.up(INVENTORY)
        with ThreadPoolExecutor() as pool:
            names = ("gpu1", "gpu2")
            yield Nodes(zip(names, pool.map(lambda name: _prepare(name, stand_in), names)))
    finally:
        fleet.down(INVENTORY)
