"""A Slurm of one GPU in the virtual node, which is its own controller. It survives a reboot."""

import re

from .vm_node import NAME

_SLURM_CONF = f"""
ClusterName=rig
SlurmctldHost={NAME}
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
# Backfill logs the start of a job in other words.
SchedulerType=sched/builtin
SelectType=select/cons_tres
ReturnToService=1
GresTypes=gpu
# A job starts as soon as it can, so that a short lapse in a drain shows.
SchedulerParameters=sched_interval=1,batch_sched_delay=0
# An ended job stays in squeue.
MinJobAge=3600
NodeName={NAME} Gres=gpu:1
PartitionName=gpu Nodes={NAME} Default=YES
"""


class Slurm:
    def __init__(self, node):
        self.sh = node.sh
        script = """
            cat > /etc/slurm/slurm.conf
            echo Name=gpu File=/dev/dri/renderD128 > /etc/slurm/gres.conf
            # With all of its state back, it sees a reboot as a controller on another host would.
            echo SLURMCTLD_OPTIONS=-R > /etc/default/slurmctld
            systemctl start slurmctld slurmd
        """
        self.sh(script, input=_SLURM_CONF)

    def submit(self, name, script):
        """Never requeued, so that a second start cannot hide a first that was cut short."""
        sbatch = f"sbatch --parsable --no-requeue --gres=gpu:1 --job-name={name} --output=job-%j"
        return self.sh(f"cd /var/tmp; {sbatch}", input=f"#!/bin/sh -e\n{script}").strip()

    def job_state(self, job):
        return self.sh(f"squeue --noheader --states=all --jobs={job} --format=%T").strip()

    def outcome(self, job):
        """Its last state and the words that it printed, once it has ended."""
        self.wait_until(f'[ -z "$(squeue --noheader --jobs={job})" ]')
        return [self.job_state(job), *self.sh(f"cat /var/tmp/job-{job}").split()]

    def node_state(self):
        return self.sh(f"sinfo --noheader --nodes={NAME} --format='%T %E'").strip()

    def history(self):
        """What the controller has logged of jobs and of the node, through every boot."""
        events = r"Allocate JobId=\d+|JobId=\d+ done|state set to \w+|unexpectedly rebooted"
        return re.findall(events, self.sh("journalctl --output=cat --unit=slurmctld"))

    def wait_until(self, condition):
        """Polled within the node, where each login costs a second."""
        self.sh("timeout 300 sh", input=f"until {condition}; do sleep 1; done")
