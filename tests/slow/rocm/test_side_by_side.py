"""Several releases on one host."""

from contextlib import contextmanager

from rig.mirror import URL

PACKAGES = ["rocm-hip-runtime", "rocm-opencl"]
# The folder of the runtime that the linker gives to a program.
LINKED = (
    "dirname $(realpath $(LD_PRELOAD=libhsa-runtime64.so.1 LD_TRACE_LOADED_OBJECTS=1 /bin/true"
    " | awk '/libhsa/ {print $3}'))"
)
WHAT_A_JOB_SEES = f"/opt/rocm/bin/rocminfo; clinfo; {LINKED}"


def keep(host, active, kept, **options):
    return host.release(active, keep_versions=kept, **{"packages": PACKAGES, **options})


def seen(release):
    return {f"ROCm {release}", f"/opt/rocm-{release}/lib"}


def lines(text):
    return set(text.splitlines())


def with_modules(host, *modules):
    loads = "".join(f"module load {module}; " for module in modules)
    return host.sh("bash -l", input=f"{loads}rocminfo; {LINKED}; echo $ROCM_PATH").splitlines()


def downloads(host):
    return [path for path in host.requests() if path.endswith((".deb", ".rpm"))]


def assert_manager_is_clean(host):
    assert "W:" not in host.refresh()
    assert host.sh("dpkg --audit") == ""
    host.manage("check", "check")


@contextmanager
def job(host):
    """It holds the GPU, and notes all along which release it would get."""
    host.sh("cat > /run/job", input=f"while :; do {WHAT_A_JOB_SEES}; sleep 0.2; done > /run/seen")
    host.sh("touch /dev/kfd; systemd-run -q --unit job -p StandardInput=file:/dev/kfd sh /run/job")
    try:
        yield
    finally:
        host.sh("systemctl stop job; rm /dev/kfd")


def test_from_plain_packages_to_three_releases_and_back(bare):
    bare.release("6.4.3", packages=[*PACKAGES, "rocblas"])
    before = bare.snapshot()
    assert "rocm-core6.4.3 6.4.3.60403-128" in " ".join(
        keep(bare, "6.4.3", ["6.2.4"], check=True)["installed"]
    )
    failed = keep(bare, "6.4.3", ["6.2.4"], mirror=f"{URL}/no-hip", fails=True)
    assert "Cannot read a package" in failed["msg"]
    assert keep(bare, "6.4.3", ["6.2.4"], download_only=True)["changed"]
    assert bare.snapshot() == before
    assert_manager_is_clean(bare)

    bare.requests()
    assert keep(bare, "6.4.3", ["6.2.4"])["plan"]["state"]["versions"] == ["6.2.4", "6.4.3"]
    assert downloads(bare) == []
    names = {name for name in bare.amd_packages() if "amdgpu" not in name}
    assert {"rocblas6.2.4", "rocblas6.4.3"} <= names
    assert all(name.endswith(("6.2.4", "6.4.3")) for name in names)

    every = ["6.2.4", "6.4.3", "7.2.2"]
    with job(bare):
        adding = keep(bare, "6.4.3", every, module="rocm_info")["changes"]
        assert adding
        assert not any(change["disruptive"] for change in adding)
        added = keep(bare, "6.4.3", every)["plan"]
        assert "/dev/kfd is in use" in keep(bare, "6.2.4", every, fails=True)["msg"]
        assert "/dev/kfd is in use" in keep(bare, "6.4.3", ["7.2.2"], fails=True)["msg"]
    assert lines(bare.sh("cat /run/seen")) == seen("6.4.3")
    assert added["state"]["versions"] == every
    assert [finding for finding in added["findings"] if finding["level"] != "notice"] == []
    for release in every:
        prefix = f"/opt/rocm-{release}"
        loaded = with_modules(bare, f"rocm/{release}")
        assert loaded == [f"ROCm {release}", f"{prefix}/lib", prefix]
    assert with_modules(bare, "rocm")[0] == "ROCm 6.4.3"
    assert not bare.release("6.4.3", packages=PACKAGES)["changed"]

    packages = bare.packages()
    bare.requests()
    keep(bare, "6.2.4", every)
    assert bare.requests() == []
    assert bare.packages() == packages
    assert lines(bare.sh(WHAT_A_JOB_SEES)) == seen("6.2.4")
    assert "/opt/rocm-" not in bare.sh("ldconfig -p")
    assert with_modules(bare, "rocm")[0] == "ROCm 6.2.4"

    keep(bare, "6.2.4", ["6.4.3"])
    assert downloads(bare) == []
    assert bare.packages() == {n: v for n, v in packages.items() if not n.endswith("7.2.2")}
    assert "7.2.2" not in bare.sh("bash -lc 'module avail' 2>&1")
    assert_manager_is_clean(bare)

    keep(bare, "6.4.3", [])
    bare.assert_at("6.4.3")
    assert lines(bare.sh(WHAT_A_JOB_SEES)) == seen("6.4.3")
    assert bare.sh("find /etc /usr/local -name '*gpufleet-rocm-mod*' -o -name '00-gpufleet*'") == ""
    assert bare.sh("find /usr/local/share -name 'gpufleet-rocm'") == ""
    assert_manager_is_clean(bare)


def test_the_core_sdk_through_the_playbook(bare):
    bare.run("10.0.0", "--tags=rocm", rocm_keep_versions="7.14.0, 10.1")
    assert bare.sh("cat /opt/rocm/include/*; sh -lc rocminfo") == "// 10.0.0\nROCm 10.0.0\n"
    prefix = "/opt/rocm/core-10.1"
    assert with_modules(bare, "rocm/10.1.0") == ["ROCm 10.1.0", f"{prefix}/lib", prefix]

    packages = bare.packages()
    bare.manage("dist-upgrade", "upgrade")  # 10.0.1 is there to be had
    assert bare.amd_packages().items() <= packages.items()
    bare.requests()
    bare.release("7.14.0", keep_versions=["10.0.0", "10.1.0"])
    assert bare.requests() == []
    assert bare.sh(f"cat /opt/rocm/include/*; {LINKED}") == "// 7.14.0\n/opt/rocm/core-7.14/lib\n"

    packages = bare.amd_packages()
    bare.release("10.0.0", keep_versions=["10.1.0"])
    assert bare.amd_packages() == {n: v for n, v in packages.items() if "7.14" not in n}
    bare.release("10.0.1", keep_versions=["10.1.0"])  # in place, which makes rpm drop its links
    assert bare.sh("cat /opt/rocm/include/*") == "// 10.0.1\n"


def test_what_needs_a_plain_package_is_refused_and_a_damaged_release_is_mended(bare):
    bare.release("6.4.3", packages=["rocminfo"])
    bare.manage("install site-app", "install site-app")
    try:
        before = bare.snapshot()
        refused = keep(bare, "6.4.3", ["6.2.4"], fails=True)
        assert "needed by site-app" in refused["msg"]
        assert bare.snapshot() == before
    finally:
        bare.manage("remove site-app", "remove --noautoremove site-app")

    keep(bare, "7.2.2", ["6.4.3"])
    bare.sh("rm -r /opt/rocm-6.4.3; echo /opt/rocm-6.4.3/lib > /etc/ld.so.conf.d/rocm.conf")
    mended = keep(bare, "7.2.2", ["6.4.3"])
    assert all("6.4.3 " in package for package in mended["installed"])
    assert with_modules(bare, "rocm/6.4.3")[0] == "ROCm 6.4.3"
    assert lines(bare.sh(WHAT_A_JOB_SEES)) == seen("7.2.2")
    [mixed] = (f["message"] for f in mended["plan"]["findings"] if f["kind"] == "mixed_rocm")
    assert mixed.startswith("/etc/ld.so.conf.d/rocm.conf puts /opt/rocm-6.4.3")
    bare.sh("rm /etc/ld.so.conf.d/rocm.conf")
