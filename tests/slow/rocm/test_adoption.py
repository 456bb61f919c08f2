"""Hosts that have ROCm from somewhere else."""

import os

import pytest

from rig import existing
from rig.mirror import MOUNT, URL
from rig.playbook import play
from rig.shell import PROJECT, run

on_apt = pytest.mark.parametrize(
    "shared_host",
    [pytest.param("debian12", marks=pytest.mark.xdist_group("debian12"))],
    indirect=True,
)


def messages(result):
    return " ".join(finding["message"] for finding in result["findings"])


def files_of_rocm(host):
    """A file that is installed again has a new inode or a new time."""
    return host.sh("find /opt/rocm-* -type f -printf '%p %i %C@\\n' | sort")


def assert_adopted_in_place(host, release, **options):
    packages, files = host.packages(), files_of_rocm(host)
    assert host.release(release, adopt=True, **options)["removed"] == []
    assert packages.items() <= host.packages().items()
    assert set(files.splitlines()) <= set(files_of_rocm(host).splitlines())
    assert "W:" not in host.refresh()
    assert not host.release(release, **options)["changed"]


def test_without_the_variable_the_refusal_names_it(bare):
    existing.by_amds_steps(bare, "6.2.4")
    before = bare.snapshot()
    text = bare.run("6.4.3", fails=True).text
    assert "Set rocm_adopt: true" in text
    assert {"apt": "sources.list.d/rocm.list", "dnf": "rocm.repo"}[bare.manager] in text
    assert bare.release("6.4.3", check=True, adopt=True)["changed"]
    assert bare.snapshot() == before
    bare.refresh()


def test_a_host_at_the_pin_keeps_its_packages_and_can_be_handed_back(bare):
    existing.by_amds_steps(bare, "6.4.3", "rocm", URL)
    theirs = "find /etc/apt /etc/yum.repos.d -type f 2> /dev/null | sort | xargs sha256sum"
    before = bare.sh(theirs)
    assert_adopted_in_place(bare, "6.4.3")
    assert bare.sh("ls /etc/apt/keyrings/rocm.gpg 2> /dev/null || true") == ""

    bare.run(None, rocm_state="unmanaged")
    assert bare.sh(theirs) == before
    bare.refresh()
    bare.assert_at("6.4.3")
    assert not bare.release(None, state="unmanaged")["changed"]


def test_the_full_stack_survives_every_move(bare):
    existing.by_amds_steps(bare, "6.2.4", "rocm")
    for release, meta in (
        ("7.2.2", "rocm"),
        ("10.0.0", "amdrocm-core-sdk10.0-gfx90a"),
        ("6.4.3", "rocm"),
    ):
        bare.release(release, adopt=True)
        bare.assert_at(release)
        assert meta in bare.packages()


def test_a_multi_version_host_keeps_its_kind_and_its_packages(bare):
    existing.by_amds_steps(bare, "6.4.3", "rocm6.4.3")
    assert_adopted_in_place(bare, "6.4.3")
    existing.by_amds_steps(bare, "6.2.4", "rocblas6.2.4")
    assert bare.info()["versions"] == ["6.2.4", "6.4.3"]

    bare.release("7.2.2", adopt=True)
    bare.assert_at("7.2.2")
    names = {name for name in bare.amd_packages() if "amdgpu" not in name}
    assert {"rocm7.2.2", "rocblas7.2.2"} <= names
    assert all(name.endswith("7.2.2") for name in names)
    assert not bare.release("7.2.2")["changed"]


def test_other_sources_for_the_very_same_place_can_stay(bare):
    existing.by_amds_steps(bare, "6.2.4", url=URL)
    kept = bare.release("6.2.4", allow_other_sources=True)
    assert "Other ROCm package sources are enabled" in messages(kept["plan"])
    bare.refresh()
    assert not bare.release("6.2.4", allow_other_sources=True)["changed"]
    bare.release("6.2.4", adopt=True, allow_other_sources=True)
    bare.refresh()
    bare.assert_at("6.2.4")


def test_a_failed_adoption_leaves_the_old_sources_working(bare):
    existing.by_amds_steps(bare, "6.2.4")
    before = bare.snapshot()
    bare.release("6.4.3", adopt=True, mirror=f"{URL}/no-files", fails=True)
    assert bare.snapshot() == before
    bare.refresh()


def test_the_distributions_tools_give_way(bare, host_with_debian):
    bare.manage("install --no-install-recommends rocm-smi", "install rocm-smi")
    assert "rocm-smi, which comes first on PATH" in messages(bare.info("6.4.3"))
    bare.release("6.4.3", adopt=True, packages=["rocminfo"])
    assert bare.sh("sh -lc rocm-smi") == "ROCm 6.4.3\n"


@on_apt
def test_amdgpu_installs_leftovers_go_even_where_they_have_broken_apt(bare):
    existing.by_amdgpu_install(bare, "6.2.4", "rocm-hip-runtime")
    gone = f"deb {URL}/amdgpu/7.1/ubuntu jammy main\n"
    existing.write(bare, {"/etc/apt/sources.list": gone})
    try:
        bare.release("6.4.3", adopt=True)
        assert "W:" not in bare.refresh()
        assert "*rocm*.gpg" in bare.sh("echo /etc/apt/trusted.gpg.d/*rocm*.gpg")
        assert " 600 " not in bare.sh("apt-cache policy")
    finally:
        bare.sh("sed -i '$d' /etc/apt/sources.list")


@on_apt
def test_puppets_component_goes_and_its_repository_stays(bare):
    existing.by_puppet(bare, "rocm")
    said = messages(bare.info(61))
    assert "apt_pin_amd_rocm61.pref" in said
    assert "prometheus_amd_rocm_stats.timer" in said
    assert_adopted_in_place(bare, 61)
    policy = bare.sh("apt-cache policy")
    assert f"{MOUNT}/wikimedia stable/main" in policy
    assert "thirdparty" not in policy


@pytest.mark.parametrize(
    "image",
    [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("debian12", "el9")],
)
def test_the_main_job_takes_over_from_amds_steps(image, new_host, tmp_path):
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "ANSIBLE_PIPELINING": "true"}
    install = ("ansible-galaxy", "collection", "install", "--offline", f"git+file://{PROJECT}")
    run(*install, cwd=tmp_path, env={**os.environ, **env}, input="")
    host = new_host(image)
    existing.by_amds_steps(host, "6.2.4", url=URL)
    variables = {"rocm_version": "6.4.3", "rocm_adopt": True, "is_kubernetes_node": True}

    def site():
        fleet = {"gpu1": {**host.variables, **variables}}
        return play(fleet, playbook="gpufleet.node.site", cwd=tmp_path, env=env)

    output = site().output
    assert output.index("kB to fetch, for") < output.index("Show the fleet")
    host.assert_at("6.4.3")
    assert ".60403-" in host.packages()["rocblas"]
    assert "0666" in host.sh("cat /etc/udev/rules.d/70-kfd.rules")
    assert 'version="6.4.3"' in host.sh("cat /var/lib/prometheus/*/rocm.prom")
    assert site().changed == 0
    host.refresh()
