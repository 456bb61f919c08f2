"""What may be removed. apt is real, and simulates on a database of its own."""

import os
import shutil
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Change
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import guard
from ansible_collections.gpufleet.node.plugins.module_utils._rocm import (
    converge,
    rehearsal,
    transaction,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.activation import (
    links,
    side_by_side,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages import apt, dnf
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages.apt import Apt
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages.manager import Changes
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.plan import RocmPlan
from ansible_collections.gpufleet.node.plugins.module_utils._system import installer
from ansible_collections.gpufleet.node.plugins.module_utils._system.packages import Package
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.machines import write

AMD, DEBIAN = "ROCm Dev Support <rocm-dev.support@amd.com>", "Debian ROCm Team <ai@debian.org>"
CORE = Package("rocm-core", "6.2.4.60204-1", maker=AMD)
SOLVER = Package("site-solver", "1-1", maker="A <a@example.org>", requires="rocm-core")
TOOL = Package("tool", "1-1")
NEW_DRIVER = Package("amdgpu-dkms", "6.12.12-1", maker=AMD)


def target(system="debian 12", **raw):
    return make_target(parse_settings(raw), Platform(*system.split()), ["gfx942"])


def stanza(package, **more):
    fields = {
        "Package": package.name,
        "Version": package.version,
        "Architecture": package.arch,
        "Maintainer": package.maker or "Nobody",
        "Depends": package.requires,
        "Description": "stand-in",
        **more,
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value) + "\n"


class Host:
    """dpkg, rpm and dnf only note what they are asked. `said` has that, and apt's steps."""

    def __init__(self, root, monkeypatch):
        self.root, self.status = root, root / "var/lib/dpkg/status"
        self.marks = root / "var/lib/apt/extended_states"
        for path in (self.status, self.marks, root / "said"):
            write(path, b"")
        scripts = {name: f'echo {name} "$@" >> {root}/said' for name in ("dpkg", "rpm", "dnf")}
        scripts["apt-get"] = f'{shutil.which("apt-get")} "$@" | tee -a {root}/said'
        for name, script in scripts.items():
            write(root / "bin" / name, f"#!/bin/bash\nset -o pipefail\n{script}")
            (root / "bin" / name).chmod(0o755)
        write(root / "Packages", stanza(TOOL, Filename="./tool.deb", Size="1"))
        write(
            root / "apt.conf",
            f'Dir "{root}"; Dir::State::status "{self.status}"; Dir::Bin::dpkg "/bin/true";\n'
            f'APT::Get::Simulate "true"; APT::Sources::With {{ "{root}/Packages"; }};',
        )
        for folder in ("etc/apt/apt.conf.d", "var/cache/apt", "var/lib/apt/lists/partial"):
            (root / folder).mkdir(parents=True)
        monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
        monkeypatch.setenv("APT_CONFIG", str(root / "apt.conf"))
        monkeypatch.setenv("DPKG_ADMINDIR", str(self.status.parent))

    def has(self, package, status="install ok installed", *, by_hand=True, **more):
        with self.status.open("a") as database, self.marks.open("a") as marks:
            database.write(stanza(package, Status=status, **more))
            marks.write(f"Package: {package.name}\nAuto-Installed: {int(not by_hand)}\n\n")

    def apt(self):
        return Apt(str(self.root / "stage"), target(state="absent"))

    @property
    def said(self):
        return (self.root / "said").read_text()


@pytest.fixture
def host(tmp_path, monkeypatch):
    if not shutil.which("apt-get"):
        pytest.skip("needs apt")
    return Host(tmp_path, monkeypatch)


def test_of_the_orphans_only_rocms_unneeded_libraries_go(host):
    host.has(CORE._replace(requires="libhsakmt1, libnuma1, librocblas0"))
    host.has(SOLVER._replace(requires="librocblas0"))
    for name, maker in (("libhsakmt1", DEBIAN), ("librocblas0", DEBIAN), ("libnuma1", "")):
        host.has(Package(name, "1-1", maker=maker), by_hand=False)
    changes = host.apt().resolve({}, [CORE])
    assert [package.name for package in changes.remove] == ["rocm-core", "libhsakmt1"]


def test_rocm_stays_while_another_package_needs_it(host):
    host.has(CORE)
    host.has(SOLVER)
    with pytest.raises(GpuError, match="This would remove site-solver"):
        host.apt().resolve({}, [CORE])


def test_a_package_on_hold_stays(host):
    host.has(CORE, "hold ok installed")
    with pytest.raises(GpuError, match="apt-mark unhold rocm-core"):
        host.apt().resolve({}, [CORE])


def test_only_amds_half_configured_packages_are_purged_for_a_reinstall(host):
    for package in (CORE, TOOL):
        host.has(package, "install ok half-configured")
    host.apt().install([CORE, TOOL], {CORE.name, TOOL.name})
    assert "--purge rocm-core:all\n" in host.said


def test_no_install_removes_what_is_in_its_way(host, monkeypatch):
    monkeypatch.setattr(installer, "package_manager", lambda: "apt")
    host.has(Package("rival", "1-1"), Conflicts="tool")
    with pytest.raises(GpuError, match="remove is disabled"):
        host.apt().install([TOOL], {TOOL.name})
    with pytest.raises(GpuError, match="remove is disabled"):
        installer.install([TOOL.name])


def test_a_removed_package_takes_no_other_along(host, monkeypatch):
    host.has(Package("plugin", "1-1", requires="library"))
    host.has(Package("library", "1-1"), by_hand=False)
    for manager in ("apt", "dnf"):
        monkeypatch.setattr(installer, "package_manager", lambda manager=manager: manager)
        installer.remove(["plugin"])
    assert "Purg plugin" in host.said
    assert "Purg library" not in host.said
    assert "remove --noautoremove plugin\n" in host.said


def test_dnf_erases_only_amds_packages_for_a_reinstall(host, monkeypatch):
    monkeypatch.setattr(dnf, "dnf", MagicMock(), raising=False)  # its library, which only EL has
    monkeypatch.setattr(dnf, "installed_packages", lambda _manager: [CORE, TOOL])
    manager = dnf.Dnf(str(host.root), target("rocky 9.6", state="absent"))
    manager.install([CORE, TOOL], {CORE.name, TOOL.name})
    erase, reinstall, install = host.said.splitlines()
    assert erase == f"rpm --erase --nodeps rocm-core-{CORE.version}.all"
    assert reinstall.endswith(" reinstall tool-1-1.all")
    assert "--setopt=clean_requirements_on_remove=0" in install


def test_plain_packages_do_not_make_way_while_another_needs_them():
    both = target(version="6.4.3", keep_versions=["6.2.4"])
    side_by_side.refuse_dependants(both, [CORE, TOOL])
    with pytest.raises(GpuError, match="needed by site-solver"):
        side_by_side.refuse_dependants(both, [CORE, SOLVER])


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    """With a solver that removes what it is told to, and `also`."""
    monkeypatch.setattr(rehearsal, "_STAGE", str(tmp_path))
    monkeypatch.setattr(rehearsal, "fetch_keys", lambda *_arguments, **_mode: [])
    monkeypatch.setattr(rehearsal, "_LOCK", f"{tmp_path}.lock")

    def rehearse(pin, installed, offered=(), also=()):
        solver = SimpleNamespace(
            fetch=lambda _url: b"",
            open=lambda _target: None,
            chosen_by_hand=set,
            offered=lambda: offered,
            versions=lambda _name: [],
            resolve=lambda _request, without: Changes([], [*without, *also], 0),
        )
        monkeypatch.setattr(rehearsal, "new_manager", lambda _target: solver)
        monkeypatch.setattr(rehearsal, "read_packages", lambda _target: installed)
        return rehearsal.rehearse(pin, check_mode=True).changes.remove

    return rehearse


def test_a_rehearsal_refuses_a_solver_that_removes_more(rehearse):
    assert rehearse(target(state="absent"), [CORE, TOOL]) == [CORE]
    with pytest.raises(GpuError, match="This would remove tool"):
        rehearse(target(state="absent"), [CORE, TOOL], also=[TOOL])


def test_nothing_goes_under_a_running_job(rehearse, monkeypatch):
    rehearse(target(state="absent"), [CORE])
    monkeypatch.setattr(guard, "kfd_holders", lambda: ["python (7)"])
    with pytest.raises(GpuError, match="Drain the host"):
        transaction.move(target(state="absent"), check_mode=True)


def test_a_job_refuses_the_change_before_anything_is_fetched_or_installed(monkeypatch):
    removal = Change("remove", "rocm-core", disruptive=True)
    plan = RocmPlan(changes=[removal], target=target(state="absent"))
    monkeypatch.setattr(converge, "plan_rocm", lambda *_host: plan)
    monkeypatch.setattr(guard, "kfd_holders", lambda: ["python (7)"])
    monkeypatch.setattr("os.geteuid", lambda: 0)
    with pytest.raises(GpuError, match="Drain the host"):
        converge.converge({}, [], "/", check_mode=True)


def test_a_release_that_lost_its_files_does_not_take_a_kept_one_along(rehearse, monkeypatch):
    monkeypatch.setattr(links, "holds_release", lambda member: "6.2.4" in member.prefix)
    kept = CORE._replace(name="rocm-core6.2.4")
    gutted = Package("rocm-core6.4.3", "6.4.3.60403-1", maker=AMD)
    both = target(version="6.4.3", keep_versions=["6.2.4"])
    assert rehearse(both, [kept, gutted], offered=[kept, gutted]) == [gutted]


def test_a_sound_package_is_not_purged_for_a_reinstall(host):
    host.has(CORE)
    host.apt().install([CORE], {CORE.name})
    assert "--purge" not in host.said


def test_apt_takes_back_a_failed_driver_and_nothing_else(host, monkeypatch):
    monkeypatch.setattr(apt, "_EARLIER_DRIVER", str(host.root / "earlier"))
    for package in (CORE, TOOL, NEW_DRIVER):
        host.has(package)
    host.apt().revert_driver([NEW_DRIVER])
    assert host.said.endswith(" --purge amdgpu-dkms:all\n")


def test_dnf_takes_back_a_failed_driver_and_leaves_the_working_one(host, monkeypatch):
    installed = [CORE, NEW_DRIVER._replace(version="6.8.5-1"), NEW_DRIVER]
    monkeypatch.setattr(dnf, "dnf", MagicMock(), raising=False)
    monkeypatch.setattr(dnf, "installed_packages", lambda _manager: installed)
    manager = dnf.Dnf(str(host.root), target("rocky 9.6", state="absent"))
    manager.beside = True
    manager.revert_driver([NEW_DRIVER])
    assert host.said == f"rpm --erase --nodeps amdgpu-dkms-{NEW_DRIVER.version}.all\n"
