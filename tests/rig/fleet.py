"""Start or remove the hosts of an inventory: `python -m rig.fleet up|down INVENTORY`.

Each host names its `rig_image` and `rig_machine`. How to reach the hosts is written to
.cache/fleets/<the inventory's folder name>.yml, a second inventory to pass along with the first.

A host can also have `rig_podman_args`, `rig_shared_paths` (one volume for all hosts that list the
path) and `rig_networked` (such hosts reach each other by name).
"""

import hashlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .hosts import Container
from .shell import PROJECT, RigError, run


def connections(inventory):
    return PROJECT / ".cache/fleets" / f"{Path(inventory).resolve().parent.name}.yml"


def prefix(inventory):
    # Two clones, or two scenarios, must not take each other's containers.
    return f"gpufleet-{hashlib.sha256(str(Path(inventory).resolve()).encode()).hexdigest()[:8]}"


def container(inventory, host):
    return Container(f"{prefix(inventory)}-{host}")


def volumes(inventory, variables):
    paths = variables.get("rig_shared_paths", [])
    return {prefix(inventory) + path.replace("/", "-"): path for path in paths}


def all_volumes(inventory, hosts):
    return {volume for variables in hosts.values() for volume in volumes(inventory, variables)}


def podman_args(inventory, name, variables):
    return (
        *("--hostname", name),
        *(("--network", "podman") if variables.get("rig_networked") else ()),
        *(f"--volume={volume}:{path}" for volume, path in volumes(inventory, variables).items()),
        *variables.get("rig_podman_args", []),
    )


def introduce(containers):
    """List the hosts in each other's /etc/hosts, as podman's default network has no DNS."""
    address = "{{.NetworkSettings.IPAddress}}"
    entries = "".join(
        f"{run('podman', 'inspect', '--format', address, each.name).strip()} {name}\n"
        for name, each in containers.items()
    )
    for each in containers.values():
        each.sh("cat >> /etc/hosts", input=entries)


def read_hosts(inventory):
    listing = json.loads(run("ansible-inventory", "--list", "-i", inventory, input=""))
    return listing["_meta"]["hostvars"]


def up(inventory, *, stays=False):
    hosts = read_hosts(inventory)

    def start(name):
        image, machine = hosts[name]["rig_image"], hosts[name]["rig_machine"]
        args = podman_args(inventory, name, hosts[name])
        started = container(inventory, name).start(image, machine, args, stays=stays)
        return {**started.variables(), "rig_container": started.name}

    for volume in all_volumes(inventory, hosts):
        # Made first, as containers that start together race to make it.
        if not run("podman", "volume", "ls", "--quiet", f"--filter=name=^{volume}$").strip():
            run("podman", "volume", "create", volume)
    with ThreadPoolExecutor() as pool:
        reachable = dict(zip(hosts, pool.map(start, hosts)))
    networked = (name for name in hosts if hosts[name].get("rig_networked"))
    introduce({name: container(inventory, name) for name in networked})
    connections(inventory).parent.mkdir(parents=True, exist_ok=True)
    connections(inventory).write_text(json.dumps({"all": {"hosts": reachable}}, indent=2))


def down(inventory):
    hosts = read_hosts(inventory)
    for name in hosts:
        container(inventory, name).remove()
    for volume in all_volumes(inventory, hosts):
        run("podman", "volume", "rm", "--force", volume)
    connections(inventory).unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        {"up": partial(up, stays=True), "down": down}[sys.argv[1]](sys.argv[2])
    except RigError as error:
        sys.exit(str(error))
