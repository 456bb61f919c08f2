"""Whether what is installed is whole, and starts."""

from __future__ import annotations

import os
import re
import signal

from ..._base.errors import GpuError
from ..._system.commands import TIMED_OUT, Result, attempt
from ..._system.packages import Package, installed_packages
from ..catalog.target import Target
from .installed import DRIVER_PACKAGES, is_rocms

_RPM_VERIFY = ("--nodeps", "--noscripts", "--nomtime", "--nouser", "--nogroup", "--nomode")
# A size, digest or link that differs, unless the file is marked as configuration or documentation.
_DAMAGE = re.compile(r"^(?:missing|\S*[S5L]\S*) +(/.*)", re.M)
# Minimal images leave the first kind out, and Python rewrites the second.
_HARMLESS = re.compile(r"/usr/share/(doc|man|info|locale)/|.*\.pyc$")
_TOOLS = {"rocminfo": (), "rocm-smi": ("--help",), "amd-smi": ("version",)}
_CANNOT_START = re.compile(r"^(ModuleNotFoundError|ImportError|OSError: .*shared object)", re.M)
_START_SECONDS = 60
# A wrapper script reports these as 128 and the number. Other high codes are the tools' own.
_CRASHES = (
    signal.SIGILL,
    signal.SIGABRT,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGKILL,
    signal.SIGSEGV,
)


def read_packages(target: Target) -> list[Package]:
    """What is installed. With verify_files, a package of ROCm with damaged files is not intact."""
    manager, settings = target.platform.manager, target.settings
    packages = installed_packages(manager)
    if not settings.verify_files or settings.absent:
        return packages
    passed_over = () if settings.dkms else DRIVER_PACKAGES
    return [
        package._replace(intact=False)
        if is_rocms(package) and package.name not in passed_over and _is_damaged(package, manager)
        else package
        for package in packages
    ]


def _is_damaged(package: Package, manager: str) -> bool:
    if manager == "apt":
        result = attempt("dpkg", "--verify", f"{package.name}:{package.arch}")
    else:
        result = attempt("rpm", "--verify", *_RPM_VERIFY, f"{package.name}-{package.version}")
    return not all(map(_HARMLESS.match, _DAMAGE.findall(result.stdout)))


def check_tools_start(target: Target) -> None:
    """A tool that finds no driver has started: that is the planner's finding, with its cause."""
    _start_tools(target.prefix or "/usr", {})
    for member in target.inactive:  # as its module file would
        _start_tools(str(member.prefix), {"LD_LIBRARY_PATH": f"{member.prefix}/lib"})


def _start_tools(prefix: str, variables: dict[str, str]) -> None:
    for name, arguments in _TOOLS.items():
        if not os.path.exists(path := f"{prefix}/bin/{name}"):
            continue
        # Through env, so that a missing interpreter gives 127, as a missing library does.
        env = {**variables, "PYTHONDONTWRITEBYTECODE": "1"}
        result = attempt("env", path, *arguments, timeout=_START_SECONDS, env=env)
        if fault := _fault(result):
            raise GpuError(f"ROCm is installed, but {path} {fault}")


def _fault(result: Result) -> str | None:
    if result.rc == TIMED_OUT:
        return (
            f"did not end within {_START_SECONDS} seconds. See dmesg for a GPU that is stuck, "
            "reboot if there is one, and run again."
        )
    if result.rc < 0 or result.rc - 128 in _CRASHES:
        cause = signal.strsignal(-result.rc if result.rc < 0 else result.rc - 128)
        return (
            f"was killed ({cause}). See dmesg, and check that this release supports the GPU and "
            f"its driver. rocm_verify_files: true reinstalls damaged files.\n{result.tail}"
        )
    if result.rc in (126, 127) or (result.rc and _CANNOT_START.search(result.tail)):
        return (
            "does not start. Put the package with what it lacks in rocm_prerequisites, and run "
            f"again.\n{result.tail}"
        )
    return None
