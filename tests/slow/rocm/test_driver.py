"""AMD's driver under real DKMS and a real compiler, on apt and on dnf.

A container runs on this machine's kernel, so Debian's headers stand in for that kernel's and the
module is never loaded. test_real_kernel.py loads it. The tests run in order on one host.
"""

import re

import pytest

from rig import mirror
from rig.amd_packages import BLACKLIST
from rig.other_packages import EL_KERNELS, KERNEL, NEWER_KERNEL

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


def module_version(host, kernel=KERNEL):
    return host.sh(f"modinfo -k {kernel} --field version amdgpu 2> /dev/null || true").strip()


def driver_state(host):
    files = "/lib/firmware/updates/amdgpu/* /usr/src/amdgpu-*/* /etc/modprobe.d/*"
    contents = host.sh(f"dkms status; cat {files} 2> /dev/null || true")
    return host.amd_packages(), host.packages().get("amdgpu-dkms"), module_version(host), contents


def assert_fails_without_a_trace(host, outcome, release="7.2.2"):
    before = driver_state(host)
    message = host.release(release, fails=True, **DKMS)["msg"]
    assert outcome in message
    assert "#error this kernel is too new" in message
    after = driver_state(host)
    assert {name: version for name, version in after[0].items() if name in before[0]} == before[0]
    assert after[1:] == before[1:]
    host.refresh()
    host.manage("check", "check")
    assert host.sh("dpkg --audit") == ""


def on(manager):
    case = pytest.param(manager, marks=pytest.mark.xdist_group(f"dkms-{manager}"))
    return pytest.mark.parametrize("builder", [case], indirect=True)


@on("dnf")
def test_el_gets_the_running_kernels_headers_and_no_part_of_another_kernel(builder):
    past, current, newest = EL_KERNELS

    def rehearse(kernel):
        """This machine's kernel has no name that an RPM could have."""
        name = f'os.uname_result(("Linux", "gpu1", "{kernel}.x86_64", "", "x86_64"))'
        options = {"prelude": f"import os; os.uname = lambda: {name}", "download_only": True}
        return builder.release("6.4.3", fails=kernel == past, check=True, **options, **DKMS)

    def install_with_headers(kernel):
        builder.sh(f"""
            rpm --install --force {mirror.MOUNT}/site/dnf/x86_64/kernel-core-{kernel}.x86_64.rpm
            mkdir -p /lib/modules/{kernel}.x86_64/build
        """)

    assert re.search(f"has kernel-devel-{past}.* vault", rehearse(past)["msg"])
    install_with_headers(past)
    assert re.search(f"would install kernel-core {newest}.* vault", rehearse(past)["msg"])

    install_with_headers(current)
    install_with_headers(newest)
    for_kernel = [name for name in rehearse(current)["installed"] if "kernel" in name]
    assert for_kernel == [f"kernel-devel {current}", f"kernel-devel-matched {current}"]
    builder.sh("rpm --erase --allmatches kernel-core; rm -r /lib/modules/5.14*")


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


@on("apt")
def test_a_build_that_failed_by_hand_is_named_or_mended(builder):
    builder.sh(f"dpkg --install {mirror.MOUNT}/amdgpu/30.30.2/ubuntu/pool/main/* || true")
    builder.sh(f"test -e {BLACKLIST}")
    assert "half installed" in builder.release("6.2.4", fails=True)["msg"]
    builder.release("6.4.3", **DKMS)
    assert module_version(builder) == "6.12.12"
    assert builder.sh(f"dpkg --audit; test ! -e {BLACKLIST}") == ""


def install_newer_kernel(host, series):
    """Its headers are the others', under the number of a later Linux."""
    code, headers = (series[0] << 16) + (series[1] << 8), "/usr/src/newer"
    host.sh(f"""
        [ -d {headers} ] || cp -a /usr/src/linux-headers-*-amd64 {headers}
        sed -i -E 's/(LINUX_VERSION_CODE) .*/\\1 {code}/' \\
            {headers}/include/generated/uapi/linux/version.h
        mkdir -p /lib/modules/{NEWER_KERNEL}; ln -sfn {headers} /lib/modules/{NEWER_KERNEL}/build
        cp {headers}/.config /boot/config-{NEWER_KERNEL}
    """)


def messages(plan, kind):
    return " ".join(finding["message"] for finding in plan["findings"] if finding["kind"] == kind)


def test_a_driver_that_fails_only_for_a_newer_kernel_stays_and_that_kernel_is_named(builder):
    install_newer_kernel(builder, (6, 14))

    plan = builder.release("6.2.4", **DKMS)["plan"]

    assert module_version(builder) == "6.8.5"
    assert re.search(f"not build for kernel {NEWER_KERNEL}(?s:.*)#error", messages(plan, "notice"))
    assert f"not built for kernel {NEWER_KERNEL}" in messages(plan, "next_kernel")
    assert plan["changes"] == []
    assert builder.sh(f"dpkg --audit; test ! -e {BLACKLIST}") == ""


@on("apt")
def test_the_earlier_driver_comes_back_although_it_fails_for_a_newer_kernel(builder):
    assert_fails_without_a_trace(builder, f"for kernel {KERNEL}. The earlier driver")


def test_a_newer_kernel_gets_the_driver_and_does_not_lose_it_to_another(builder):
    assert messages(builder.release("6.4.3", **DKMS)["plan"], "next_kernel") == ""
    assert module_version(builder, NEWER_KERNEL) == "6.12.12"

    said = f"for kernel {NEWER_KERNEL}, which is installed and not running. The earlier driver"
    assert_fails_without_a_trace(builder, said, "6.2.4")
    assert module_version(builder, NEWER_KERNEL) == "6.12.12"


@on("apt")
def test_a_cloud_kernel_gets_its_modules_and_headers_and_so_do_later_ones(builder):
    """The headers have the driver built for the newer kernel, which fails."""
    builder.sh(f"dkms remove $(dkms status -k {KERNEL} | cut -d, -f1) -k {NEWER_KERNEL}")
    install_newer_kernel(builder, (7, 0))
    builder.sh(
        """rm /etc/os-release; printf 'ID=ubuntu\\nVERSION_ID="22.04"\\n' > /etc/os-release"""
    )
    builder.refresh()
    builder.manage("install linux-image-aws", None)
    assert "install linux-headers-aws" in messages(builder.info("6.4.3", **DKMS), "notice")

    assert builder.release("6.4.3", **DKMS)["installed"] == [
        "linux-headers-aws 1-1",
        f"linux-modules-extra-{KERNEL} 1-1",
        "linux-modules-extra-aws 1-1",
    ]
    assert (builder.sh("dpkg --audit"), module_version(builder)) == ("", "6.12.12")
