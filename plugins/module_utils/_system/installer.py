"""Install and remove the odd package of the host's own repositories, on a bare host too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .._base import wait
from .._base.errors import GpuError
from .._base.plan import Change
from .commands import Result, attempt, has, run
from .packages import APT_RETRY_AT_ONCE, Package, installed_packages, missing_packages
from .platform import read_platform

LOCK_SECONDS = 300
APT = (
    *("apt-get", "--yes", "--quiet", APT_RETRY_AT_ONCE),
    f"--option=DPkg::Lock::Timeout={LOCK_SECONDS}",
    *("--option=DPkg::Options::=--force-confdef", "--option=DPkg::Options::=--force-confold"),
)
_DNF = ("dnf", "--assumeyes", "--quiet")


def package_manager() -> str | None:
    """On any Linux, supported or not."""
    if read_platform().manager == "apt" and has("dpkg-query"):
        return "apt"
    return "dnf" if has("rpm") else None


def host_packages() -> list[Package]:
    manager = package_manager()
    return installed_packages(manager) if manager else []


def refresh_index(*options: str) -> Result:
    """A repository that is down is no error here: what is needed may be in another."""
    argv = (*APT, *options, "update") if package_manager() == "apt" else (*_DNF, "makecache")
    # apt's own timeout does not cover the lock on its index.
    for _attempt in wait.attempts(LOCK_SECONDS, pause=1):
        if "Could not get lock" not in (result := attempt(*argv)).stderr:
            break
    return result


def installing(names: Sequence[str], hint: str = "") -> list[Change]:
    """Those that the host lacks. `hint` leads the error, should they not be had."""
    missing = missing_packages(names, host_packages()) if names else []
    do = partial(install, missing, hint)
    return [Change("install", name, do=do) for name in missing]


def install(names: Sequence[str], hint: str = "") -> None:
    refresh_index()
    try:
        if package_manager() == "apt":
            run(*APT, "install", "--no-install-recommends", "--no-remove", *names)
        else:
            run(*_DNF, "install", *names)
    except GpuError as error:
        raise GpuError(f"{hint} {error}".strip()) from None


def remove(names: Sequence[str]) -> None:
    if package_manager() == "apt":
        run(*APT, "purge", "--no-auto-remove", *names)
    else:
        run(*_DNF, "remove", "--noautoremove", *names)
