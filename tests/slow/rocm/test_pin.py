"""Moving the pin, with real apt, dnf and gpg against the stand-in for AMD's server."""

import pytest

from rig.mirror import MOUNT, URL


def test_check_mode_on_a_bare_host_shows_the_plan_and_changes_nothing(host):
    before = host.snapshot()
    run = host.run("6.2.4", "--check", "--diff")
    assert "install rocm-hip-runtime" in run.output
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
    assert host.run(release).changed
    host.assert_at(release)
    host.sh("systemctl stop mirror")  # a host that is right does not ask
    try:
        assert host.run(release).changed == 0
    finally:
        host.serve()


@pytest.mark.parametrize("release", ["6.4.3", "10.0.0"])
def test_a_system_upgrade_leaves_rocm_where_it_is(host, release):
    host.run(release)
    before = host.amd_packages()
    host.refresh()
    host.manage("dist-upgrade", "upgrade")
    assert host.amd_packages() == before
    host.assert_at(release)


def test_the_core_sdk_brings_only_the_detected_targets(host):
    host.run("10.0.0")
    assert {name for name in host.amd_packages() if "core" in name} == {"amdrocm-core10.0-gfx90a"}


def test_absent_removes_packages_sources_keys_and_links(host):
    for release in ("10.0.0", "6.2.4"):
        host.run(release)
        host.run(None, rocm_state="absent")
        assert host.amd_packages() == {}
        assert host.sh("find /opt /etc -name '*rocm*' -o -name 'gpufleet*' || true") == ""
        assert "gpg-pubkey" not in host.packages()
    assert host.run(None, rocm_state="absent").changed == 0
    host.refresh()


def test_the_distributions_rocminfo_is_replaced_and_nothing_else_moves(host_with_debian):
    host = host_with_debian
    host.run(None, rocm_state="absent")
    host.manage("install --no-install-recommends rocminfo site-app", "install rocminfo site-app")
    others = host.packages()
    assert others.pop("rocminfo")[0] in "56"

    host.run("6.2.4")
    host.assert_at("6.2.4")
    assert host.packages()["rocminfo"].startswith("1.0.0.60204")
    assert others.items() <= host.packages().items()

    assert "rocminfo" not in host.manage("--simulate dist-upgrade", "upgrade")

    host.run("6.4.3")
    assert others.items() <= host.packages().items()
    host.manage("remove site-app", "remove --noautoremove site-app")


def test_packages_that_were_added_by_hand_move_with_the_pin(host):
    host.run("6.2.4")
    host.manage("install rocblas", "install rocblas")
    host.run("6.4.3")
    assert ".60403-" in host.packages()["rocblas"]


def test_dependencies_stay_marked_as_such(host):
    host.run("6.2.4")
    by_hand = host.sh(
        "apt-mark showmanual" if host.manager == "apt" else "dnf history userinstalled"
    )
    assert "rocm-hip-runtime" in by_hand
    assert "hsa-rocr" not in by_hand


TAMPERING = {
    "another release's package": (
        f"dpkg --force-depends -i {MOUNT}/rocm/apt/6.4.3/pool/rocm-smi-lib_*",
        f"rpm -U --nodeps {MOUNT}/rocm/el9/6.4.3/main/*/rocm-smi-lib-*",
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
    host.run("6.2.4")
    right = host.snapshot()
    host.sh(TAMPERING[change][host.manager == "dnf"])
    wrong = host.snapshot()

    assert host.run("6.2.4", "--check", "--diff").changed
    assert host.snapshot() == wrong
    host.run("6.2.4")
    assert host.snapshot() == right
    host.assert_at("6.2.4")


def test_the_next_run_finishes_one_that_was_killed(host):
    host.run("6.2.4")
    # rocm-core's script runs in the middle of the install. This kills every process above it.
    host.sh(r"""
        cat > /usr/sbin/update-alternatives <<'END'
#!/bin/sh
case "$*" in --install*6.4.3*) ;; *) exec /usr/bin/update-alternatives "$@" ;; esac
rm "$0"
pid=$PPID
while [ "$(cat /proc/$pid/comm)" != sshd ]; do
    doomed="$pid $doomed"
    pid=$(awk '/^PPid/ { print $2 }' /proc/$pid/status)
done
kill -9 $doomed
END
        chmod +x /usr/sbin/update-alternatives
    """)
    host.run("6.4.3", fails=True)
    host.sh("test ! -e /usr/sbin/update-alternatives")

    host.run("6.4.3")
    host.assert_at("6.4.3")
    assert host.run("6.4.3").changed == 0
    host.manage("check", "check")


def test_a_file_mirror_works(host):
    host.run("6.4.3")
    host.run("6.2.4", rocm_mirror=f"file://{MOUNT}/")
    host.assert_at("6.2.4")
    host.refresh()


def test_the_package_managers_proxy_is_used_for_the_key_too(host):
    host.run("6.2.4")
    setting, path = {
        "apt": (f'Acquire::http::Proxy::localhost "{URL}";', "/etc/apt/apt.conf.d/proxy"),
        "dnf": (f"proxy={URL}", "/etc/dnf/dnf.conf"),
    }[host.manager]
    host.sh(f"echo '{setting}' >> {path}")
    try:
        host.run("6.4.3", rocm_mirror="http://localhost:9")  # nothing listens there
    finally:
        host.sh(f"sed -i '$d' {path}")
    host.assert_at("6.4.3")


def test_credentials_reach_no_output_log_or_readable_file(host):
    host.run("6.4.3")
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


def test_an_expiring_key_is_reported_and_refreshed_once_it_is_extended(host):
    host.run(None, rocm_state="absent")
    host.sh(f"mkdir -p /srv/copy/rocm; ln -s {MOUNT}/amdgpu /srv/copy")
    host.sh(f"ln -s {MOUNT}/rocm/apt {MOUNT}/rocm/el9 /srv/copy/rocm")

    def run_with_key(name):
        host.sh(f"cp {MOUNT}/keys/{name} /srv/copy/rocm/rocm.gpg.key")
        return host.run("6.2.4", rocm_mirror="file:///srv/copy")

    assert "signing key expires on" in run_with_key("expiring").text
    assert run_with_key("expired").changed == 0  # a stale copy does not set ours back
    assert "was not refreshed" in run_with_key("stranger").text
    extended = run_with_key("good")
    assert extended.changed == 1
    assert "expires on" not in extended.text


def test_the_distributions_own_rocm_can_take_over_and_be_removed(host_with_debian):
    host = host_with_debian
    release = {"apt": "5.2.3", "dnf": "6.1.2"}[host.manager]
    host.run("6.2.4")
    host.run(release, rocm_source="distro")
    assert host.amd_packages() == {}
    assert host.packages()["rocminfo"].startswith(release)
    assert host.sh("find /opt -mindepth 1 || true") == ""
    assert host.run(release, rocm_source="distro").changed == 0
    assert f"have ROCm {release}" in host.run("6.4.3", rocm_source="distro", fails=True).text

    host.run(None, rocm_source="distro", rocm_state="absent")
    assert not {"rocminfo", "rocm-smi", "libhsa-runtime64-1", "rocm-runtime"} & set(host.packages())
