"""What the role hands to its cluster step, made without running Ansible."""

import tempfile
from dataclasses import asdict
from functools import cache
from pathlib import Path

import yaml

from ansible_collections.gpufleet.node.plugins.module_utils._hardware.count import counted_gpus
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes import fleet
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.labels import node_labels

from . import machines
from .shell import PROJECT

ROLE = PROJECT / "roles/gpu_kubernetes"


def gaudi(root):
    return machines.cpu(root).add("0000:19:00.0", "1da3:1020", "1200")


def h100_without_driver(root):
    return machines.cpu(root).add("0000:40:00.0", "10de:2330", "0302")


@cache
def facts(machine, **options):
    """`machine` is a function that lays one out, or the root of one."""
    if not callable(machine):
        return asdict(scan(str(machine)))
    with tempfile.TemporaryDirectory() as folder:
        machine(Path(folder), **options)
        return asdict(scan(folder))


@cache
def _default_settings():
    specs = yaml.safe_load((ROLE / "meta/argument_specs.yml").read_text())["argument_specs"]
    prefix, per_host = "gpu_kubernetes_", ("kubeconfig", "context", "node_name", "amd_labels")
    return {
        name.removeprefix(prefix): spec.get("default")
        for name, spec in specs["main"]["options"].items()
        if name.startswith(prefix) and name.removeprefix(prefix) not in per_host
    }


def settings(**changes):
    assert set(changes) <= set(_default_settings())
    return {**_default_settings(), **changes}


def node(machine, *, vendor_label="vendor", amd_labels=True, **changes):
    gpu = facts(machine)
    return {
        "node_name": "",
        "hostname": "",
        "has_plugin_package": False,
        "vendor": gpu["vendor"],
        "drivers": [device["driver"] for device in counted_gpus(gpu)],
        "labels": node_labels(gpu, vendor_label, amd_labels),
        **changes,
    }


def requests(kubeconfig, hosts, context="", **changes):
    """`hosts` maps each name to a machine, or to a `node`."""
    shared = settings(**changes)
    return {
        name: {
            "is_node": True,
            "off": False,
            "kubeconfig": kubeconfig,
            "context": context,
            "settings": shared,
            "node": host
            if isinstance(host, dict)
            else node(host, vendor_label=shared["vendor_label"]),
        }
        for name, host in hosts.items()
    }


def converge(kubeconfig, hosts, *, check=False, limited=False, **changes):
    return fleet.converge(requests(kubeconfig, hosts, **changes), check=check, limited=limited)


def foreign_daemon_set(name, image, namespace="kube-system", host_path="/var/log"):
    pod = {
        "containers": [{"name": "main", "image": image}],
        "volumes": [{"name": "host", "hostPath": {"path": host_path}}],
    }
    return {
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "selector": {"matchLabels": {"name": name}},
            "template": {"metadata": {"labels": {"name": name}}, "spec": pod},
        },
    }
