"""What a reboot would bring, and whether one is due. It reads files, and on EL asks rpm once."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from .._base.plan import Finding, Plan
from .._rocm.driver.amdgpu import running_kernel
from .._system import installer, reboot, sysfs
from .._system.commands import attempt
from . import kernels
from .menu import read_menu

_FLAG = "/run/reboot-required"
_DPKG = "/var/lib/dpkg/info"
# Only a boot puts these to use. Debian raises its flag only where unattended-upgrades is installed.
_DEBS = ("libc6", "systemd", "amd64-microcode", "intel-microcode", "firmware-amd-graphics")
_RPMS = ("glibc", "systemd", "dbus", "dbus-broker", "microcode_ctl")
_BOTH = ("linux-firmware",)


class Outlook(NamedTuple):
    running: str
    next: str | None  # None, where the boot loader does not tell
    wanted: str | None  # `next`, unless an earlier kernel is kept. Or else the newest.
    is_kept: bool

    def why_unfit(self, kernel: str | None, *, thorough: bool = False) -> str | None:
        """A host without a kernel on its disk boots from elsewhere, whatever is installed."""
        cause = kernels.why_unfit(kernel, thorough=thorough) if kernel else None
        if cause and self.next == self.running != kernel:
            return f"{cause} The host goes on booting {self.running}."
        return cause

    def reboot_causes(self) -> list[str]:
        causes = []
        if self.wanted and self.wanted != self.running:
            is_new = _is_since_boot(_changed(f"{kernels.BOOT}/vmlinuz-{self.wanted}"))
            causes += [f"kernel {self.wanted}"] * bool(self.next or is_new)
        elif _is_since_boot(_changed(f"{kernels.BOOT}/vmlinuz-{self.running}")):
            causes.append(f"a new build of kernel {self.running}")
        causes += [*_replaced_packages(), *reboot.noted()]
        if os.path.exists(_FLAG):
            named = (sysfs.read_text(f"{_FLAG}.pkgs") or _FLAG).split()
            causes += [name for name in named if not (causes and name.startswith("linux-image"))]
        return list(dict.fromkeys(causes))


def look() -> Outlook:
    menu, newest = read_menu(), kernels.newest()
    if not (menu and menu.next):
        return Outlook(running_kernel(), None, newest, is_kept=False)
    # A build that fails ends a kernel's hooks, and the next update-grub would still put it on top.
    is_stalled = newest and menu.follows_newest and not menu.name_of(newest)
    wanted = newest if newest and is_stalled and kernels.why_unfit(newest) else menu.wanted
    return Outlook(running_kernel(), menu.next, wanted, bool(menu.former_default))


def survey_kernel(rocm: Plan, roles: Iterable[Plan] = ()) -> Plan:
    """Its findings name every cause, so they replace those of the roles that say less."""
    plan, driver_waits = Plan(), bool(rocm.state.get("reboot_required"))
    with plan.refusing():
        seen = look()
        causes, unfit = seen.reboot_causes(), seen.why_unfit(seen.wanted)
        plan.state = {
            "running": seen.running,
            "next": seen.next,
            "next_is_fit": not seen.why_unfit(seen.next) if seen.next else None,
            "reboot_due_for": [*causes, *["amdgpu"] * driver_waits],
        }
        if unfit:
            rocm.findings = [each for each in rocm.findings if each.kind != "next_kernel"]
            plan.findings.append(Finding("next_kernel", "drift", unfit))
        elif causes:
            for role in (each for each in roles if each is not rocm):
                role.findings = [each for each in role.findings if each.kind != "reboot"]
            plan.findings.append(reboot.finding(causes))
        elif seen.is_kept:
            message = (
                "GRUB's default is held at one kernel. Run gpufleet.node.maintain to end that."
            )
            plan.findings.append(Finding("next_kernel", "drift", message))
    return plan


def replayed_kernel(sysroot: str) -> Plan:
    """Enough to compare it with other hosts'."""
    running = sysfs.read_line(os.path.join(sysroot, "proc/sys/kernel/osrelease"))
    unknown: dict[str, object] = {"next": None, "next_is_fit": None, "reboot_due_for": []}
    return Plan({"running": running, **unknown} if running else {})


def _replaced_packages() -> list[str]:
    if installer.package_manager() == "dnf":
        said = attempt("rpm", "--query", "--qf", "%{NAME} %{INSTALLTIME}\n", *_RPMS, *_BOTH).stdout
        rows = (line.partition(" ") for line in said.splitlines())
        return [name for name, _blank, when in rows if _is_since_boot(sysfs.parse_int(when) or 0)]
    return [
        name
        for name in (*_DEBS, *_BOTH)
        for path in (f"{_DPKG}/{name}.list", f"{_DPKG}/{name}:amd64.list")
        if _is_since_boot(_changed(path))
    ]


def _changed(path: str) -> float:
    return os.path.getctime(path) if os.path.exists(path) else 0


def _is_since_boot(when: float) -> bool:
    """A time in the future is a wrong clock's, and no reboot would ever catch up with it."""
    ticks = int(
        (sysfs.read_text("/proc/1/stat") or ") " + "0 " * 20).rpartition(")")[2].split()[19]
    )
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return 0 <= time.time() - when < age
