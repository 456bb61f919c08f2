"""Moving the pin, with real apt, dnf and gpg against the stand-in for AMD's server."""

import pytest

from rig.mirror import MOUNT, URL


def test_check_mode_on_a_bare_host_shows_the_plan_and_changes_nothing(host):
    before = host.snapshot()
    run = host.run("6.2.4", "--check", "--diff")
    assert "rocm-hip-runtime" in run.text.split("Show the fleet")[1]
    assert run.changed
    assert host.snapshot() == before


MOVES = {
    "install": "6.2.4",
    "upgrade, with a renamed package": "6.4.3",
    "upgrade to the graphics repository": "7.2.2",
    "downgrade": "6.2.4",
    "classic to Core SDK": "7.14.0",
    "Core SDK upgrade": "10.0.1",
    "Core SDK patch downgrade": "10.0.0",
    "Core SDK to classic": "6.4.3",
}


@pytest.mark.parametrize("release", MOVES.values(), ids=list(MOVES))
def test_each_move_leaves_only_the_pin_and_a_rerun_changes_nothing(host, release):
    assert host.release(release)["changed"]
    host.assert_at(release)
    host.sh("systemctl stop mirror")  # a host that is right does not ask
    try:
        assert not host.release(release)["changed"]
    finally:
        host.serve()


@pytest.mark.parametrize("release", ["6.4.3", "10.0.0"])
def test_a_system_upgrade_leaves_rocm_where_it_is(host, release):
    host.release(release)
    before = host.amd_packages()
    host.refresh()
    host.manage("dist-upgrade", "upgrade")
    assert host.amd_packages() == before
    host.assert_at(release)


def test_the_core_sdk_brings_only_the_detected_targets(host):
    host.release("10.0.0")
    assert {name for name in host.amd_packages() if "core" in name} == {"amdrocm-core10.0-gfx90a"}


def test_absent_removes_packages_sources_keys_and_links(host):
    for release in ("10.0.0", "6.2.4"):
        host.release(release)
        host.run(None, rocm_state="absent")
        assert host.amd_packages() == {}
        assert (
            host.sh("find /opt /etc /var/cache/gpu* -name '*rocm*' -o -name 'gpufleet*' || true")
            == ""
        )
        assert "gpg-pubkey" not in host.packages()
    assert host.run(None, rocm_state="absent").changed == 0
    host.refresh()


def test_the_distributions_rocminfo_is_replaced_and_nothing_else_moves(host_with_debian):
    host = host_with_debian
    host.release(None, state="absent")
    host.manage("install --no-install-recommends rocminfo site-app", "install rocminfo site-app")
    others = host.packages()
    assert others.pop("rocminfo")[0] in "56"

    host.release("6.2.4")
    host.assert_at("6.2.4")
    assert host.packages()["rocminfo"].startswith("1.0.0.60204")
    assert others.items() <= host.packages().items()

    assert "rocminfo" not in host.manage("--simulate dist-upgrade", "upgrade")

    host.release("6.4.3")
    assert others.items() <= host.packages().items()
    host.manage("remove site-app", "remove --noautoremove site-app")


def test_packages_that_were_added_by_hand_move_with_the_pin(host):
    host.release("6.2.4")
    host.manage("install rocblas", "install rocblas")
    host.release("6.4.3")
    assert ".60403-" in host.packages()["rocblas"]


def test_dependencies_stay_marked_as_such(host):
    host.release("6.2.4")
    by_hand = host.sh(
        "apt-mark showmanual" if host.manager == "apt" else "dnf history userinstalled"
    )
    assert "rocm-hip-runtime" in by_hand
    assert "hsa-rocr" not in by_hand


TAMPERING = {
    "another release's package": (
        f"dpkg --force-depends -i {MOUNT}/rocm/apt/6.4.3/pool/main/rocm-smi-lib_*",
        f"rpm -U --nodeps {MOUNT}/rocm/el9/6.4.3/main/*/rocm-smi-lib-7*",
    ),
    "a removed package": ("dpkg -r amd-smi-lib", "rpm -e amd-smi-lib"),
    "a removed dependency": ("dpkg -r --force-depends hsa-rocr", "rpm -e --nodeps hsa-rocr"),
    "a moved link": ("ln -sfn /srv /opt/rocm",) * 2,
    "a moved folder": ("rm -rf /srv/moved; mv /opt/rocm-6.2.4 /srv/moved",) * 2,
    "an edited source": (
        "sed -i s/6.2.4/6.4.3/ /etc/apt/sources.list.d/gpufleet*",
        "sed -i s/6.2.4/6.4.3/ /etc/yum.repos.d/gpufleet*",
    ),
    "a swapped key": (
        f"cp {MOUNT}/keys/stranger /etc/apt/keyrings/gpufleet-radeon.asc",
        f"cp {MOUNT}/keys/stranger /etc/pki/rpm-gpg/gpufleet-radeon.asc",
    ),
    "a lost linker path": ("rm /etc/ld.so.conf.d/gpufleet*; ldconfig",) * 2,
}


@pytest.mark.parametrize("change", TAMPERING)
def test_check_mode_shows_a_change_by_hand_and_a_run_repairs_it(host, change):
    host.release("6.2.4")
    right = host.snapshot()
    host.sh(TAMPERING[change][host.manager == "dnf"])
    wrong = host.snapshot()

    assert host.release("6.2.4", check=True)["changed"]
    assert host.snapshot() == wrong
    host.release("6.2.4")
    assert host.snapshot() == right
    host.assert_at("6.2.4")


def test_the_next_run_finishes_one_that_was_killed(host):
    host.release("6.2.4")
    # rocm-core's script runs in the middle of the install. This kills every process above it,
    # up to the daemon that started the module.
    host.sh(r"""
        cat > /usr/sbin/update-alternatives <<'END'
#!/bin/sh
case "$*" in --install*6.4.3*) ;; *) exec /usr/bin/update-alternatives "$@" ;; esac
rm "$0"
pid=$PPID
until grep -qP '^PPid:\t1$' /proc/$pid/status; do
    doomed="$pid $doomed"
    pid=$(awk '/^PPid/ { print $2 }' /proc/$pid/status)
done
kill -9 $doomed
END
        chmod +x /usr/sbin/update-alternatives
    """)
    host.run("6.4.3", fails=True)
    host.sh("test ! -e /usr/sbin/update-alternatives")

    host.release("6.4.3")
    host.assert_at("6.4.3")
    assert not host.release("6.4.3")["changed"]
    host.manage("check", "check")


def test_a_file_mirror_works(host):
    host.release("6.4.3")
    host.release("6.2.4", mirror=f"file://{MOUNT}/")
    host.assert_at("6.2.4")
    host.refresh()


def test_the_package_managers_proxy_is_used_for_the_key_too(host):
    host.release("6.2.4")
    setting, path = {
        "apt": (f'Acquire::http::Proxy::localhost "{URL}";', "/etc/apt/apt.conf.d/proxy"),
        "dnf": (f"proxy={URL}", "/etc/dnf/dnf.conf"),
    }[host.manager]
    host.sh(f"echo '{setting}' >> {path}")
    try:
        host.release("6.4.3", mirror="http://localhost:9")  # nothing listens there
    finally:
        host.sh(f"sed -i '$d' {path}")
    host.assert_at("6.4.3")


def test_credentials_reach_no_output_log_or_readable_file(host):
    host.release("6.4.3")
    private = URL.replace("//", "//ops:s3cr%3At%2F%40%23@") + "/private"
    runs = [
        host.run("6.2.4", "--diff", "-vvv", rocm_mirror=private),
        host.run("6.3.0", "--diff", "-vvv", rocm_mirror=private, fails=True),
    ]
    host.assert_at("6.2.4")
    host.refresh()
    readable = "find /etc /var/log /var/lib/apt -type f -perm -o=r | xargs grep -l s3cr || true"
    assert host.sh(readable) == ""
    runs.append(host.run("6.2.4", "--diff", "-vvv"))
    assert all("s3cr" not in run.output for run in runs)
    assert "s3cr" not in host.sh("journalctl; grep -rs s3cr /etc || true")


def test_the_distributions_own_rocm_can_take_over_and_be_removed(host_with_debian):
    host = host_with_debian
    release = {"apt": "5.2.3", "dnf": "6.1.2"}[host.manager]
    host.release("6.2.4")
    host.run(release, rocm_source="distro")
    assert host.amd_packages() == {}
    assert host.packages()["rocminfo"].startswith(release)
    assert host.sh("find /opt -mindepth 1 || true") == ""
    assert not host.release(release)["changed"]  # It keeps its source.
    assert f"have ROCm {release}" in host.release("6.4.3", source="distro", fails=True)["msg"]

    if host.manager == "dnf":
        later = f"[later]\nname=later\nbaseurl=file://{MOUNT}/site/dnf-later\ngpgcheck=0\n"
        host.sh("cat > /etc/yum.repos.d/later.repo", input=later)
        host.manage(None, "upgrade rocminfo rocm-runtime")
        assert host.packages()["rocminfo"].startswith("6.1.2")
        host.release("6.3.1", source="distro")  # our own hold does not stand in our way
        assert host.packages()["rocm-runtime"].startswith("6.3.1")
        host.sh("rm /etc/yum.repos.d/later.repo")
        host.release(release, source="distro")

    host.sh("rm /usr/bin/rocminfo")
    host.release(release, source="distro", verify_files=True)
    host.sh("test -x /usr/bin/rocminfo")

    host.release(None, source="distro", state="absent", packages=["rocm-smi", "sudo", "python3"])
    assert "python3" in host.packages()  # named, but not ROCm's to remove
    assert not {"rocminfo", "rocm-smi", "libhsa-runtime64-1", "rocm-runtime"} & set(host.packages())
    assert host.sh("cat /etc/dnf/plugins/versionlock.list 2> /dev/null || true") == ""


def test_add_ons_and_other_peoples_builds_are_never_removed(bare):
    bare.release("6.2.4")
    bare.manage("install amdrocm7-rvs site-solver", "install amdrocm7-rvs site-solver")
    assert bare.info()["versions"] == ["6.2.4"]
    assert "refusal" not in [finding["level"] for finding in bare.info("10.0.0")["findings"]]
    bare.release("6.4.3")
    assert "site-solver" in bare.release(None, state="absent", fails=True)["msg"]
    bare.manage("remove site-solver", "remove --noautoremove site-solver")
    bare.release(None, state="absent")
    assert "amdrocm7-rvs" in bare.packages()
    bare.manage("remove amdrocm7-rvs", "remove amdrocm7-rvs")
