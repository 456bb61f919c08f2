"""The udev rules on a host that Puppet, or someone else, has been to."""

import uuid

import pytest

from rig import mirror
from rig.hosts import Container
from rig.playbook import play

pytestmark = pytest.mark.xdist_group("takeover")
KFD, RENDER = "/etc/udev/rules.d/70-kfd.rules", "/etc/udev/rules.d/70-render.rules"


@pytest.fixture
def host():
    container = Container(f"gpufleet-takeover-{uuid.uuid4().hex[:8]}").start("debian12", "mi210")
    container.sh(f"""
        printf %s 'SUBSYSTEM=="kfd", KERNEL=="kfd", MODE="0666"' > {KFD}
        printf %s 'SUBSYSTEM=="drm", KERNEL=="renderD*", MODE="0666"' > {RENDER}
        chmod 544 {KFD} {RENDER}
        : > /etc/apt/sources.list
    """)
    yield container
    container.remove()


def converge(host, fails=False, **variables):
    return play({"gpu1": {**host.variables(), **variables}}, fails=fails)


def test_taking_over_from_puppet_changes_nothing_and_says_what_is_lacking(host):
    run = converge(host, is_kubernetes_node=True)
    assert run.changed == 0
    assert "i udevd is not running" in run.text
    assert "i No device plugin" in run.text

    converge(host, is_kubernetes_node=True, gpu_access_rules_mode=0o644)
    assert host.sh(f"stat -c %a {KFD} {RENDER}").split() == ["644", "644"]


def test_only_an_explicit_false_removes_rules_and_only_ours(host):
    host.sh(f"echo '# and more' >> {RENDER}")
    assert converge(host, is_kubernetes_node="").changed == 0
    assert "Set it to true or false" in converge(host, fails=True, is_kubernetes_node="flase").text

    assert f"not ours: {RENDER}" in converge(host, is_kubernetes_node="no").text
    assert host.sh("ls /etc/udev/rules.d/*") == f"{RENDER}\n"


def test_an_unknown_user_is_refused_before_any_change(host):
    run = converge(host, fails=True, is_kubernetes_node=False, gpu_access_users=["root", "nobodi"])
    assert "'nobodi', who has no account" in run.text
    assert run.changed == 0


def test_on_el_the_plugin_comes_from_a_new_repository_and_goes_again():
    host = Container(f"gpufleet-takeover-{uuid.uuid4().hex[:8]}")
    try:
        host.start("el9", "mi210", mirror.ensure("apt", "dnf").podman_args)
        mirror.add_site_repository(host)
        converge(host, is_kubernetes_node=True)
        assert "amd-k8s-device-plugin" in host.sh("rpm --query --all")

        host.sh("""touch /dev/kfd; chmod 666 /dev/kfd
            echo 'KERNEL=="kfd", MODE="0666"' > /usr/lib/udev/rules.d/99-site.rules""")
        run = converge(host, is_kubernetes_node=False)
        assert "amd-k8s-device-plugin" not in host.sh("rpm --query --all")
        assert "/usr/lib/udev/rules.d/99-site.rules opens them: /dev/kfd" in run.text
    finally:
        host.remove()
