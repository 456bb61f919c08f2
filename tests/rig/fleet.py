"""Start or remove the hosts of an inventory: `python -m rig.fleet up|down INVENTORY`.

Each host names its `rig_image` and `rig_machine`. How to reach the hosts is written to
.cache/fleets/<the inventory's folder name>.yml, a second inventory to pass along with the first.
"""

import hashlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .hosts import Container
from .shell import PROJECT, RigError, run


def connections(inventory):
    return PROJECT / ".cache/fleets" / f"{Path(inventory).resolve().parent.name}.yml"


def container(inventory, host):
    # Two clones, or two scenarios, must not take each other's containers.
    fleet = hashlib.sha256(str(Path(inventory).resolve()).encode()).hexdigest()[:8]
    return Container(f"gpufleet-{fleet}-{host}")


def read_hosts(inventory):
    listing = json.loads(run("ansible-inventory", "--list", "-i", inventory, input=""))
    return listing["_meta"]["hostvars"]


def up(inventory):
    hosts = read_hosts(inventory)

    def start(name):
        image, machine = hosts[name]["rig_image"], hosts[name]["rig_machine"]
        started = container(inventory, name).start(image, machine, ("--hostname", name))
        return {**started.variables(), "rig_container": started.name}

    with ThreadPoolExecutor() as pool:
        reachable = dict(zip(hosts, pool.map(start, hosts)))
    connections(inventory).parent.mkdir(parents=True, exist_ok=True)
    connections(inventory).write_text(json.dumps({"all": {"hosts": reachable}}, indent=2))


def down(inventory):
    for name in read_hosts(inventory):
        container(inventory, name).remove()
    connections(inventory).unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        {"up": up, "down": down}[sys.argv[1]](sys.argv[2])
    except RigError as error:
        sys.exit(str(error))
