"""Whatever goes wrong, the working ROCm, the sources and the keyring stay as they were."""

import pytest

from rig.mirror import URL
from rig.playbook import play

FAULTS = {
    "wrong key": ({"rocm_mirror": f"{URL}/key-stranger"}, "is trusted"),
    "extra primary key": ({"rocm_mirror": f"{URL}/key-extra"}, "is trusted"),
    "not AMD's key": ({"rocm_key_fingerprint": None}, "only CA8BB4727A47B4D09B4EE896"),
    "signed by a stranger": ({"rocm_mirror": f"{URL}/stranger"}, "not signed by the trusted key"),
    "no such repository": ({"rocm_version": "6.3.0"}, "It is not there"),
    "no package files": ({"rocm_mirror": f"{URL}/no-files"}, "Cannot read a package"),
    "mirror down": ({"rocm_mirror": "http://127.0.0.1:9"}, "Check the network"),
    "mirror hangs": ({"rocm_mirror": f"{URL}/hang", "rocm_timeout": 2}, "Check the network"),
    "no password": ({"rocm_mirror": f"{URL}/private"}, "Access was denied"),
    "unsatisfiable": ({"rocm_packages": ["rocdecode"]}, "mesa-amdgpu-va-drivers"),
    "no such package": ({"rocm_packages": ["rocm-hip-runtim"]}, "rocm-hip-runtim"),
    "no such target": ({"rocm_version": "10.0", "rocm_gfx_targets": ["gfx950"]}, "has no amdrocm"),
    "GPU not supported": ({"rocm_gfx_targets": ["gfx906"]}, "Releases 5.4.0 to 6.3.4 do"),
}


@pytest.fixture(scope="module")
def working(host):
    host.release("6.2.4")
    return host


def assert_refused(host, cause, **variables):
    before = host.snapshot()
    options = {name.removeprefix("rocm_"): value for name, value in variables.items()}
    version = options.pop("version", "6.4.3")
    assert cause in host.release(version, fails=True, **options)["msg"]
    assert host.snapshot() == before
    assert not host.release("6.2.4")["changed"]
    host.assert_at("6.2.4")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_with_its_cause_and_changes_nothing(working, fault):
    variables, cause = FAULTS[fault]
    assert_refused(working, cause, **variables)
    working.refresh()


def test_too_little_disk_is_refused(working):
    working.sh("mkdir /srv/opt; cp -a /opt/. /srv/opt; mount -t tmpfs -o size=2m none /opt")
    try:
        working.sh("cp -a /srv/opt/. /opt; cat /dev/zero > /opt/filler || true")
        assert_refused(working, "Too little disk: /opt")
    finally:
        working.sh("umount /opt")


def test_a_package_that_needs_the_old_release_is_not_removed(working):
    working.manage("install site-profiler", "install site-profiler")
    try:
        assert_refused(working, "site-profiler")
    finally:
        working.manage("remove site-profiler", "remove --noautoremove site-profiler")


def test_a_locked_package_manager_is_waited_for_but_not_for_ever(working):
    lock = {"apt": "/var/lib/dpkg/lock-frontend", "dnf": "/var/lib/rpm/.rpm.lock"}[working.manager]
    hold = f"import fcntl, time; fcntl.lockf(f := open('{lock}', 'w'), 2); time.sleep(600)"
    working.sh(f'systemd-run --quiet --unit holder python3 -c "{hold}"')
    assert_refused(working, f"held {lock}", rocm_lock_timeout=1)

    # The role makes its scratch folder, then waits. Only that releases the lock.
    release = "until [ -d /var/cache/gpufleet-rocm ]; do sleep 1; done; sleep 2"
    working.sh(f"systemd-run --quiet sh -c '{release}; systemctl stop holder'")
    working.release("6.4.3")
    working.assert_at("6.4.3")
    working.release("6.2.4")


def test_a_gpu_in_use_is_refused_by_name_unless_allowed(working):
    working.sh("touch /dev/kfd; systemd-run -q --unit job -p StandardInput=file:/dev/kfd sleep 600")
    try:
        assert_refused(working, "/dev/kfd is in use by sleep (pid")
        [busy] = (f["message"] for f in working.info("6.4.3")["findings"] if f["kind"] == "busy")
        assert "sleep (pid" in busy
        before = working.snapshot()
        assert working.release("6.4.3", download_only=True)["changed"]
        assert working.snapshot() == before
        assert any(path.endswith((".deb", ".rpm")) for path in working.requests())
        working.release("6.4.3", allow_busy_gpu=True)
        assert [path for path in working.requests() if path.endswith((".deb", ".rpm"))] == []
        working.assert_at("6.4.3")
    finally:
        working.sh("systemctl stop job; rm /dev/kfd")
    working.release("6.2.4")


def test_a_folder_in_place_of_the_link_is_left_alone(working):
    working.sh("rm /opt/rocm; mkdir /opt/rocm; touch /opt/rocm/mine")
    try:
        assert "holds files of its own" in working.run("6.2.4", fails=True).text
    finally:
        working.sh("rm /opt/rocm/mine")
    working.release("6.2.4")
    working.assert_at("6.2.4")


def test_what_lies_beside_the_core_sdk_keeps_a_classic_release_out(working):
    working.release("10.0.0")
    working.sh("mkdir /opt/rocm/extras-10")
    assert "holds files of its own" in working.release("6.2.4", fails=True)["msg"]
    working.sh("rmdir /opt/rocm/extras-10")
    working.assert_at("10.0.0")
    working.release("6.2.4")


def test_a_package_that_the_administrator_holds_back_is_not_moved(working):
    hold, release, cause = {
        "apt": ("apt-mark hold rocminfo", "apt-mark unhold rocminfo", "apt-mark unhold rocminfo"),
        "dnf": (
            "echo 'excludepkgs=rocminfo-*60403*' >> /etc/dnf/dnf.conf",
            "sed -i '$d' /etc/dnf/dnf.conf",
            "rocminfo",
        ),
    }[working.manager]
    working.sh(hold)
    try:
        assert_refused(working, cause)
    finally:
        working.sh(release)


@pytest.mark.xdist_group("debian12")
def test_a_failed_batch_stops_the_rest(new_host):
    hosts = {name: new_host("el9") for name in ("a", "b", "c")}
    inventory = {
        name: {**host.variables, "rocm_version": "6.2.4", "gpu_serial": 1}
        for name, host in hosts.items()
    }
    inventory["b"]["rocm_mirror"] = f"{URL}/key-stranger"
    run = play(inventory, "--tags=rocm", fails=True)

    hosts["a"].assert_at("6.2.4")
    assert hosts["b"].amd_packages() == hosts["c"].amd_packages() == {}
    assert "c amd 2 AMD Instinct MI210 - not run" in run.text
    assert "is trusted" in run.text
