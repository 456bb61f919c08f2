"""A mirror that fails, and a key that is extended."""

import pytest

from rig.mirror import MOUNT, URL

KEYS = "/etc/apt/keyrings/gpufleet-* /etc/pki/rpm-gpg/gpufleet-*"


def is_package(path):
    return path.endswith((".deb", ".rpm"))


def name_of(path):
    return path.rpartition("/")[2].replace("%3a", ":")


def notices(result):
    return " ".join(finding["message"] for finding in result["plan"]["findings"])


def copy_with_key(host, name):
    host.sh(f"""
        mkdir -p /srv/copy/rocm; ln -sf {MOUNT}/amdgpu /srv/copy
        ln -sf {MOUNT}/rocm/apt {MOUNT}/rocm/el9 /srv/copy/rocm
        cp {MOUNT}/keys/{name} /srv/copy/rocm/rocm.gpg.key
    """)
    return "file:///srv/copy"


def let_a_day_pass(host):
    host.sh(f"touch --no-create --date='25 hours ago' {KEYS}")


def test_a_flaky_mirror_is_tried_again(host):
    host.release("6.2.4")
    host.release("6.4.3", mirror=f"{URL}/flaky", retries=3)
    host.assert_at("6.4.3")


@pytest.mark.xdist_group("debian12")
def test_so_is_the_hosts_own_repository_and_it_is_named_if_it_stays_down(new_host):
    host = new_host("debian12_rocm")
    host.use_debian(False)
    wanted = {"packages": ["rocm-core"], "prerequisites": ["amd-k8s-device-plugin"]}

    def move_site(url):
        host.sh(f"sed -Ei 's|\\S+/site/|{url}/site/|' /etc/apt/sources.list.d/site.list")

    move_site("http://127.0.0.1:9")
    said = host.release("6.4.3", fails=True, **wanted)["msg"]
    assert "Failed to fetch http://127.0.0.1:9/site" in said

    move_site(f"{URL}/busy")
    host.release("6.4.3", retries=1, **wanted)
    assert "amd-k8s-device-plugin" in host.packages()


def test_a_rerun_fetches_only_what_is_missing_and_says_how_much(host):
    host.release("6.2.4")
    whole = host.release("6.4.3", check=True)
    assert whole["download"].endswith(f"kB to fetch, for {len(whole['installed'])} packages.")
    host.requests()
    host.release("6.4.3", mirror=f"{URL}/no-hip", fails=True)
    asked = set(map(name_of, filter(is_package, host.requests())))
    assert 0 < host.release("6.4.3", check=True)["download_bytes"] < whole["download_bytes"]

    host.release("6.4.3")
    again = set(map(name_of, filter(is_package, host.requests())))
    assert any(name.startswith("hip-runtime-amd") for name in again)
    assert asked - again
    assert host.sh("find /var/cache -name 'gpufleet-rocm*' -maxdepth 1") == ""


def test_an_expiring_key_is_asked_for_once_a_day_until_it_is_extended(bare):
    def run_with_key(name):
        return bare.release("6.2.4", mirror=copy_with_key(bare, name))

    assert "signing key expires on" in notices(run_with_key("expiring"))
    assert not run_with_key("good")["changed"]  # it was fetched today
    let_a_day_pass(bare)
    assert "was not refreshed" in notices(run_with_key("stranger"))
    assert not run_with_key("good")["changed"]  # a request that failed counts too
    let_a_day_pass(bare)
    run_with_key("expired")
    assert "key expires on" in notices(run_with_key("expired"))  # not set back by a stale copy

    let_a_day_pass(bare)
    extended = bare.run("6.2.4", rocm_mirror=copy_with_key(bare, "good"))
    assert extended.changed == 1
    assert "expires on" not in extended.text.split("Show the fleet")[1]


def test_a_host_that_has_lost_its_mirror_gets_a_notice(bare):
    bare.release("6.2.4", mirror=f"{URL}/key-expiring")
    bare.sh("sed -i s/key-expiring/silent/ $(find /etc -name 'gpufleet-rocm.[sr][oe]*')")
    let_a_day_pass(bare)
    bare.requests()
    # With the usual patience this would outlast the test.
    first, second = (bare.release("6.2.4", mirror=f"{URL}/silent", timeout=3600) for _ in "12")
    assert "was not refreshed" in notices(first)
    assert not first["changed"]
    assert "was not refreshed" not in notices(second)


@pytest.mark.xdist_group("debian13")
def test_on_debian_13_what_was_signed_before_an_extension_still_verifies(new_host):
    host = new_host("debian13")

    def run_with_key(name, **options):
        return host.release(61, mirror=copy_with_key(host, name), packages=["rocm-core"], **options)

    assert "before the key was last extended" in run_with_key("good", fails=True)["msg"]
    host.use_debian(False)
    run_with_key("expiring")
    let_a_day_pass(host)
    assert run_with_key("good")["changed"]
    host.sh("rm /var/lib/apt/lists/*_*")
    host.refresh()
