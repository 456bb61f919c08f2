"""site.yml on the two hosts, as Nodes, under the documented rights."""

import fcntl
import json
from contextlib import contextmanager

from .hosts import SYSROOT
from .roll import EMPTIED, NEW, OLD

IN_SERVICE = (False, None, None, True, "")


class Site:
    def __init__(self, nodes, cluster, folder):
        self.nodes, self.cluster, self.folder = nodes, cluster, folder
        self.variables = {
            "gpu_drain": "Kubernetes",
            "gpu_kubernetes_kubeconfig": cluster.documented_rights,
            "is_kubernetes_node": True,
            "gpu_access_device_plugin_package": "",
            "gpu_maintenance_timeout": "3m",
        }

    def __call__(self, *args, **options):
        return self.nodes.play(*args, **{**self.variables, **options})

    def other_release(self, name="gpu1"):
        return {OLD: NEW, NEW: OLD}[self.nodes.release(name)]

    def level(self):
        """Bring gpu2 to gpu1's release, which the tests before may have left at either."""
        if (release := self.nodes.release("gpu1")) != self.nodes.release("gpu2"):
            self.nodes["gpu2"].release(release, allow_busy_gpu=True)
        return release

    def record(self, name="gpu1"):
        text = self.nodes[name].sh("cat /var/lib/gpufleet/maintenance.json 2> /dev/null || :")
        return json.loads(text) if text else None

    def agent_runs(self, name="gpu1"):
        state = self.nodes[name].sh("systemctl show --value -p ActiveState gpuagent")
        return state.strip() == "active"

    def traces(self, name="gpu1"):
        """To compare with IN_SERVICE."""
        drop_ins = self.nodes[name].sh("find /etc/systemd -name '*maintenance*'")
        node = self.cluster.is_cordoned(name), self.cluster.mark(name)
        return (*node, self.record(name), self.agent_runs(name), drop_ins)

    def lose_a_gpu(self):
        self.nodes["gpu1"].sh(f"rm {SYSROOT}/sys/bus/pci/devices/0000:83:00.0")

    def mend(self):
        self.nodes["gpu1"].host.replay("mi210")

    @contextmanager
    def before_the_change(self, act):
        """Options for a run that stands still while `act` runs, after a node has been emptied.

        The task that changes ROCm reads a variable first, and that waits for our lock.
        """
        with open(self.folder / "gate", "w") as gate:

            def watch(line):
                if line.startswith("TASK") and "Download while jobs" in line:
                    fcntl.flock(gate, fcntl.LOCK_EX)
                if line.startswith("TASK") and EMPTIED in line:
                    try:
                        act()
                    finally:
                        fcntl.flock(gate, fcntl.LOCK_UN)

            waits = f"{{{{ lookup('pipe', 'flock {gate.name} echo 0') }}}}"
            yield {"watch": watch, "rocm_retries": waits}
