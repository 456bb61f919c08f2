"""What the role settles with Slurm and Kubernetes, as it installs the check or takes it off."""

from __future__ import annotations

import os
from functools import partial

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._system import installer
from .._system.commands import attempt
from .._system.platform import supported_platform
from .._system.program import PYTHON
from .._system.slurm import find_node
from . import settings
from .kubelet import KUBECONFIGS, find_kubelet, has_kubelet
from .settings import Settings
from .slurm import has_drained
from .units import PROGRAM

_YAML = {"apt": "python3-yaml", "dnf": "python3-pyyaml"}
_OTHERWISE = "or set gpu_health_kubernetes to false."


def acting_now() -> Settings:
    """Which schedulers the installed check may have taken the node out of."""
    try:
        is_installed = os.path.exists(settings.PATH)
        return settings.load() if is_installed else Settings(slurm=False, kubernetes=False)
    except GpuError:
        return Settings()


def ask_slurm(plan: Plan) -> tuple[bool, str | None]:
    """Whether to look for our drain once the timer has stopped, and the node that has it now."""
    node = None
    try:
        return True, node.name if (node := find_node()) and has_drained(node) else None
    except GpuError as error:
        if node and node.is_running:
            raise GpuError(
                f"Cannot tell whether the health check has drained this node. {error} "
                "Run again when Slurm's controller answers."
            ) from error
    plan.notice("Slurm does not answer. If gpu-health has drained this node, resume it by hand.")
    return False, None


def resume() -> None:
    """Nothing would lift the check's own drain later."""
    if (node := find_node()) and has_drained(node):
        node.resume()


def uncordon(plan: Plan) -> None:
    if cause := _ask_program("lift"):
        plan.parting.append(f"If gpu-health has cordoned this Node, uncordon it by hand. {cause}")


def plan_cordoning(plan: Plan, *, is_node: bool) -> None:
    if not find_kubelet():
        if is_node or has_kubelet():
            plan.notice(
                "The health check cannot cordon this Node, as it finds no credentials of a "
                "kubelet. Run that as kubelet.service with --kubeconfig, link its kubeconfig to "
                f"{KUBECONFIGS[0]}, {_OTHERWISE}"
            )
    elif attempt(PYTHON, "-I", "-c", "import yaml").rc:
        package = _YAML[supported_platform().manager]
        hint = f"The health check reads the kubeconfig with {package}. Provide it, {_OTHERWISE}"
        install = partial(installer.install, [package], hint)
        plan.changes.append(Change("install", package, do=install))
    elif os.geteuid() == 0 and (cause := _ask_program("try")):
        plan.notice(f"The health check cannot cordon this Node. {cause} Mend that, {_OTHERWISE}")


def try_slurm(plan: Plan) -> None:
    try:
        if node := find_node():
            node.status()
    except GpuError as error:
        plan.parting.append(
            f"The health check cannot drain this node yet. {error} "
            "Put that right, or set gpu_health_slurm to false."
        )


def _ask_program(step: str) -> str:
    """Why it failed. The Python that runs Ansible's modules need not have PyYAML."""
    return attempt(PROGRAM.path, f"--cordon={step}").stdout.strip()
