"""AMD's driver under real DKMS and a real compiler, on apt and on dnf.

A container runs on this machine's kernel, so Debian's headers stand in for that kernel's and the
module is never loaded. test_real_kernel.py loads it. The tests run in order on one host.
"""

import pytest

from rig import mirror
from rig.amd_packages import BLACKLIST
from rig.other_packages import KERNEL

DKMS = {"driver": "dkms", "packages": ["rocm-smi-lib"]}


@pytest.fixture(
    scope="module",
    params=[pytest.param(m, marks=pytest.mark.xdist_group(f"dkms-{m}")) for m in ("apt", "dnf")],
)
def builder(request, new_host):
    host = new_host("el9_dkms")
    host.sh(f"mkdir /lib/modules/{KERNEL}; ln -s /usr/src/*-amd64 /lib/modules/{KERNEL}/build")
    if request.param == "apt":
        host.manager = "apt"
        host.sh("rm -r /etc/yum.repos.d; cp /usr/lib/os-release /etc; : > /etc/apt/sources.list")
        mirror.add_site_repository(host)
    return host


def module_version(host):
    return host.sh("modinfo --field version amdgpu 2> /dev/null || true").strip()


def driver_state(host):
    files = "/lib/firmware/updates/amdgpu/* /usr/src/amdgpu-*/* /etc/modprobe.d/*"
    contents = host.sh(f"dkms status; cat {files} 2> /dev/null || true")
    return host.amd_packages(), host.packages().get("amdgpu-dkms"), module_version(host), contents


def assert_fails_without_a_trace(host, outcome):
    before = driver_state(host)
    message = host.release("7.2.2", fails=True, **DKMS)["msg"]
    assert outcome in message
    assert "#error this kernel is too new" in message
    after = driver_state(host)
    assert {name: version for name, version in after[0].items() if name in before[0]} == before[0]
    assert after[1:] == before[1:]
    host.refresh()
    host.manage("check", "check")
    assert host.sh("dpkg --audit") == ""


def test_a_failed_first_build_leaves_no_driver_and_no_blacklist(builder):
    assert_fails_without_a_trace(builder, "the next boot uses the kernel's own")


def test_the_driver_follows_the_pin_down_and_up(builder):
    for release, module in (("6.4.3", "6.12.12"), ("6.2.4", "6.8.5"), ("6.4.3", "6.12.12")):
        builder.release(release, **DKMS)
        assert module_version(builder) == module
        assert len(builder.sh("dkms status").splitlines()) == 1
        assert builder.sh("cat /lib/firmware/updates/amdgpu/*") == release
        builder.manage("check", "check")
    assert not builder.release("6.4.3", **DKMS)["changed"]


def test_a_failed_upgrade_brings_the_earlier_driver_back_and_keeps_the_sites_blacklist(builder):
    builder.sh(f"printf '# loaded late\\nblacklist amdgpu\\n' > {BLACKLIST}")
    assert_fails_without_a_trace(builder, "The earlier driver")
    assert builder.release("6.4.3", **DKMS)["installed"] == []
    builder.sh(f"rm {BLACKLIST}")


def test_the_kernel_setting_leaves_a_dkms_driver_where_it_is(builder):
    before = builder.packages()["amdgpu-dkms"]
    builder.release("6.2.4", packages=["rocm-smi-lib"])
    builder.manage("dist-upgrade", "upgrade")
    assert builder.packages()["amdgpu-dkms"] == before
    builder.release("6.4.3", **DKMS)


def test_side_by_side_the_driver_is_the_newest_releases_and_is_judged(builder):
    builder.release("6.2.4", keep_versions=["6.4.3"], **DKMS)
    assert module_version(builder) == "6.12.12"
    builder.requests()
    builder.release("6.4.3", keep_versions=["6.2.4"], **DKMS)
    assert builder.requests() == []
    findings = builder.info("6.4.3", keep_versions=["6.0.2", "7.2.2"])["findings"]
    [unserved] = (f["message"] for f in findings if f["kind"] == "driver_range")
    assert "driver 6.4 serves ROCm 6.1 to 7.2, not 6.0.2" in unserved
    builder.release("6.4.3", keep_versions=[], **DKMS)


def test_a_module_that_is_missing_for_this_kernel_is_built(builder):
    builder.sh(f"dkms remove $(dkms status | cut -d, -f1) -k {KERNEL}")
    assert builder.release("6.4.3", **DKMS)["installed"] == []
    assert module_version(builder) == "6.12.12"


@pytest.mark.xdist_group("dkms-apt")
@pytest.mark.parametrize("builder", ["apt"], indirect=True)
def test_a_build_that_failed_by_hand_is_named_or_mended(builder):
    builder.sh(f"dpkg --install {mirror.MOUNT}/amdgpu/30.30.2/ubuntu/pool/main/* || true")
    builder.sh(f"test -e {BLACKLIST}")
    assert "half installed" in builder.release("6.2.4", fails=True)["msg"]
    builder.release("6.4.3", **DKMS)
    assert module_version(builder) == "6.12.12"
    assert builder.sh(f"dpkg --audit; test ! -e {BLACKLIST}") == ""
