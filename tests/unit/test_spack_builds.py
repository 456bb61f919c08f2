"""What is left to build, judged from what the stand-in for Spack leaves behind."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.facts import detect
from ansible_collections.gpufleet.node.plugins.module_utils._spack import (
    config,
    locks,
    programs,
    releases,
    rocm,
)
from ansible_collections.gpufleet.node.plugins.module_utils._spack.planner import environments_left
from rig import machines
from rig.shell import PROJECT

GIT = {"git": "file:///srv/spack"}
NOTHING = {"unbuilt": [], "outdated": [], "broken": []}


def script(path, body):
    machines.write(path, body)
    path.chmod(0o755)


class Site:
    """A prefix with one environment, `cfd`."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.lock = prefix / "environments/cfd/spack.lock"
        self.spack = releases.spack(str(prefix), "1.2.2", GIT)
        source = (PROJECT / "tests/rig/spack_stand_in.py").read_text()
        script(Path(self.spack.path, "bin/spack"), f"#!{sys.executable} -IS\n{source}")

    def files(self, specs=("openfoam@2506",), own=None, slurm=None, **overrides):
        prefix, body = str(self.prefix), {"specs": list(specs), **(own or {})}
        return config.manifests(prefix, {"cfd": body}, aocc_accepted=False), config.site_files(
            prefix=prefix,
            spack=self.spack,
            recipes=releases.recipes(prefix, "2026.06.0", GIT),
            slurm=slurm,
            mirrors={},
            overrides=overrides,
        )

    def build(self, **variables):
        """With a plain `spack install`, which keeps what is locked."""
        manifests, site = self.files(**variables)
        for file in (*site, *manifests.values()):
            machines.write(Path(file.path), file.content.encode())
        subprocess.run([f"{self.spack.path}/bin/spack", "--env", "cfd", "install"], check=True)

    def left(self, commands=None, **variables):
        manifests, site = self.files(**variables)
        written = config.written_site(str(self.prefix), self.spack)
        commands = programs.check_commands(commands or {})
        return environments_left(self.spack, manifests, commands, written, site)

    def reason(self, **variables):
        manifests, site = self.files(**variables)
        wanted = {Path(file.path).stem: config.parse(file.content) for file in site}
        written = config.written_site(str(self.prefix), self.spack)
        return locks.why_outdated(manifests["cfd"], written, wanted)

    def fault(self, **variables):
        left = self.left(**variables)
        assert left["unbuilt"] == ["cfd"]
        return left["broken"][0]["fault"]

    def find(self, name):
        return next(self.prefix.glob(f"opt/*/**/bin/{name}"))

    def amend_lock(self, **fields):
        lock = json.loads(self.lock.read_text())
        next(iter(lock["concrete_specs"].values())).update(fields)
        self.lock.write_text(json.dumps(lock))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "sw")


def install_rocm(root, *files, folder="opt/rocm-6.4.3"):
    for file in ("include/hip/hip_runtime.h", "llvm/bin/amdclang", *files):
        machines.write(root / folder / file, "")
    machines.write(root / folder / ".info/version", "6.4.3-128")
    link = root / ("opt/rocm/core" if "core" in folder else "opt/rocm")
    link.symlink_to(Path(folder).name)
    return rocm.find(str(root))


def test_an_environment_is_built_when_a_current_lock_has_only_installed_roots(site):
    assert site.left()["unbuilt"] == ["cfd"]
    site.build()
    assert site.left() == NOTHING
    assert site.left(specs=["xz"]) == {**NOTHING, "unbuilt": ["cfd"]}

    os.utime(site.lock, (0, 0))
    assert site.left()["unbuilt"] == ["cfd"]

    site.lock.touch()
    shutil.rmtree(site.prefix / "opt")
    assert site.left() == {**NOTHING, "unbuilt": ["cfd"]}


def test_the_distributions_solver_does_not_pass_for_a_missing_one(site, tmp_path, monkeypatch):
    script(tmp_path / "usr/bin/simpleFoam", "#!/bin/sh")
    monkeypatch.setenv("PATH", f"{tmp_path}/usr/bin:{os.environ['PATH']}")
    (site.prefix / "out-of-memory").touch()
    site.build()

    assert "openfoam has no program simpleFoam" in site.fault()
    assert site.left(commands={"openfoam": []}) == NOTHING


def test_a_program_must_start(site):
    site.build()
    script(site.find("simpleFoam"), "#!/bin/sh\necho libOpenFOAM.so: cannot open >&2; exit 127")

    assert "status 127: libOpenFOAM.so: cannot open" in site.fault()


def test_any_package_must_keep_its_programs_and_pass_the_users_commands(site):
    site.build(specs=["zlib"])
    script(site.find("clang"), '#!/bin/sh\n[ "$1" = "a; b" ]')
    assert site.left(specs=["zlib"], commands={"zlib": "clang 'a; b'"}) == NOTHING
    assert "status 1" in site.fault(specs=["zlib"], commands={"zlib": ["clang a"]})

    folder = site.find("mpicc").parents[1]
    site.find("mpicc").unlink()
    assert site.fault(specs=["zlib"]) == f"zlib has lost {folder}/bin/mpicc"

    shutil.rmtree(folder)
    assert "has lost its folder" in site.fault(specs=["zlib"])


def test_what_steers_the_solver_outdates_the_lock(site):
    site.build()
    for change in (
        {"packages": {"all": {"require": ["target=x86_64_v3"]}}},
        {"packages": {"all": {"target": ["x86_64_v3"]}}},
        {"packages": {"cxx": {"prefer": ["aocc"]}}},
        {"packages": {"openfoam": {"require": "%gcc@14"}}},
        {"concretizer": {"targets": {"granularity": "generic"}}},
    ):
        assert "have changed" in site.reason(**change)
        assert "have changed" in site.reason(own=change)


def test_nothing_else_does(site, tmp_path):
    site.build(slurm=config.Slurm("24.11.5", "/usr"))
    site.amend_lock(name="hip", parameters={"amdgpu_target": ["gfx90a"]})

    for change in (
        {"packages": rocm.register(install_rocm(tmp_path), ["gfx942"], {})},
        {"packages": {"gromacs": {"require": "+mpi"}, "all": {"permissions": {"read": "world"}}}},
        {"config": {"build_jobs": 4}, "concretizer": {"timeout": 60}},
        {"specs": ["openfoam@2506", "xz"]},
    ):
        assert site.reason(**change) is None
    site.amend_lock(name="slurm")
    assert site.reason(slurm=config.Slurm("24.11.6", "/usr")) is None


def test_a_configuration_that_spack_refuses_stays_repairable(site):
    site.build()
    for file in site.files(packages={"all": "%gcc"})[1]:
        Path(file.path).write_text(file.content)

    assert site.reason() is None


def test_a_new_release_is_compared_with_the_last(site):
    generic = {"all": {"target": ["x86_64_v3"]}}
    site.build(packages=generic)
    site.spack = releases.spack(str(site.prefix), "1.3.0", GIT)

    assert site.reason(packages=generic) is None
    assert site.reason() == "the settings for all have changed"


@pytest.mark.parametrize(
    ("packages", "reason"),
    [
        ({"all": {"require": ["target=x86_64_v3"]}}, "target=zen3, but target=x86_64_v3"),
        ({"all": {"require": ["%aocc@5"]}}, "%gcc, but %aocc@5"),
        ({"cxx": {"require": ["aocc"]}}, "%gcc, but aocc"),
        ({"all": {"require": ["target=zen3 %gcc target=x86_64", "target=x86_64:"]}}, None),
        ({"all": {"require": ["target=zen2"]}, "openfoam": {"require": ["@2506"]}}, None),
    ],
)
def test_a_lock_that_spack_kept_against_a_requirement_is_found_out(site, packages, reason):
    site.build()
    site.build(packages=packages)

    assert site.reason(packages=packages) == (
        reason and f"openfoam is locked to {reason} is required"
    )


def test_other_gfx_targets_or_a_removed_rocm_outdate_only_what_uses_them(site):
    old, new = ({"all": {"variants": f"amdgpu_target={gfx}"}} for gfx in ("gfx90a", "gfx942"))
    site.build(packages=old)
    assert site.reason(packages=new) is None

    site.amend_lock(parameters={"amdgpu_target": ["gfx90a"]})
    assert site.reason(packages=new) == "the settings for amdgpu_target have changed"

    site.amend_lock(name="hip", external={"path": "/opt/rocm-0.0.1", "module": None})
    assert site.reason(packages=old) == "it is locked to /opt/rocm-0.0.1, which is gone"


@pytest.mark.parametrize("folder", ["opt/rocm-6.4.3", "opt/rocm/core-6.4"])
def test_what_is_installed_of_rocm_is_external(tmp_path, folder):
    found = install_rocm(tmp_path, "include/rocblas/rocblas.h", "lib/librccl.so.1", folder=folder)
    prefix = str(tmp_path / folder)

    packages = rocm.register(found, ["gfx90a", "gfx942"], {"all": {"variants": ["+mpi"]}})

    assert set(packages) == {"all", "hip", "llvm-amdgpu", "rocblas"}
    assert packages["all"] == {"variants": "+mpi amdgpu_target=gfx90a,gfx942"}
    assert packages["rocblas"] == {
        "externals": [{"spec": "rocblas@6.4.3 amdgpu_target=gfx90a,gfx942", "prefix": prefix}],
        "buildable": False,
    }
    assert packages["llvm-amdgpu"]["externals"] == [
        {
            "spec": "llvm-amdgpu@6.4.3",
            "prefix": f"{prefix}/llvm",
            "extra_attributes": {"compilers": {"c": f"{prefix}/llvm/bin/amdclang"}},
        }
    ]


def test_all_that_recipes_ask_for_by_gfx_target_has_one(tmp_path):
    """As migraphx, rocm-examples and aluminum do in spack-packages v2026.06.0."""
    headers = (f"include/{name}/a.h" for name in ("miopen", "rocprofiler-sdk", "roctracer"))
    found = install_rocm(tmp_path, *headers)

    def specs(targets):
        packages = rocm.register(found, targets, {})
        return {packages[name]["externals"][0]["spec"] for name in found.packages}

    assert specs(["gfx942"]) >= {
        "miopen-hip@6.4.3 amdgpu_target=gfx942",
        "rocprofiler-sdk@6.4.3 amdgpu_target=gfx942",
        "roctracer-dev@6.4.3 +rocm amdgpu_target=gfx942",
        "roctracer-dev-api@6.4.3",
    }
    assert "roctracer-dev@6.4.3" in specs([])  # +rocm without a target is a conflict


def test_a_runtime_alone_is_not_registered(tmp_path):
    assert rocm.find(str(tmp_path)) is None
    shutil.rmtree(f"{install_rocm(tmp_path).prefix}/include")
    assert rocm.find(str(tmp_path)) is None


def test_the_users_own_targets_and_externals_win(tmp_path):
    own = {"all": {"variants": "amdgpu_target=gfx1100"}, "hip": {"buildable": True}}
    packages = rocm.register(install_rocm(tmp_path), ["gfx90a"], own)

    assert (packages["all"], packages["hip"]["buildable"]) == (own["all"], True)
    assert not rocm.is_registered(own)
    assert rocm.is_registered({"hip": {"externals": []}})


def test_a_run_that_sees_fewer_gpus_keeps_the_other_targets(tmp_path):
    machines.mi210(tmp_path / "amd")
    machines.h100(tmp_path / "nvidia")
    gpus = [detect(str(tmp_path / name), None, None) for name in ("amd", "nvidia")]
    written = {"all": {"variants": "+mpi amdgpu_target=gfx942"}}

    assert rocm.detected_targets(gpus, written) == ["gfx90a", "gfx942"]


def test_targets_are_taken_as_people_type_them():
    assert rocm.check_targets([" GFX942", "gfx90a:xnack-", ""]) == ["gfx90a:xnack-", "gfx942"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rocm.check_targets(["MI300X"]), "names like gfx942"),
        (lambda: programs.check_commands({"pigz": True}), "a list of commands"),
        (lambda: programs.check_commands({"pigz": ["pigz 'a"]}), "No closing quotation"),
        (lambda: config.check_sections("spack_config", {"packages": ["zlib"]}), "by name"),
        (lambda: config.check_sections("spack_config", {"packages": {"all": "%gcc"}}), "by name"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(GpuError, match=message):
        call()
