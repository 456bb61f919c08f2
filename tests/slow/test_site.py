"""site.yml over a fleet. All inventory names lead to one container, and each adds a user."""

import uuid

import pytest

from rig.hosts import Container
from rig.playbook import play, write_play

pytestmark = pytest.mark.xdist_group("site")


@pytest.fixture(scope="module")
def container():
    started = Container(f"gpufleet-site-{uuid.uuid4().hex[:8]}").start("debian12", "mi210")
    started.sh("""
        useradd --create-home --password '*' sre; cp -r /root/.ssh /home/sre; chown -R sre /home/sre
        for name in a b c d; do useradd $name; done
        groupadd --force render
    """)
    yield started
    started.remove()


@pytest.fixture
def fleet(container):
    container.sh("gpasswd --members '' render; gpasswd --members '' video")
    reach = container.variables()
    return {name: {**reach, "gpu_access_users": name} for name in "abcd"}


def changed_hosts(container):
    return sorted(container.sh("getent group video | cut -d: -f4 | tr , ' '").split())


def test_all_refusals_come_before_the_first_change_and_hide_no_other_host(container, fleet):
    fleet["a"].update(rocm_version="6.4.3", rocm_source="amdd", rocm_exporter_mode="htp")
    fleet["b"].update(gpu_kubernetes_kubeconfig="/nowhere", is_kubernetes_node=False)
    fleet["c"].update(gpu_access_users="c, nobodi")
    run = play(fleet, fails=True)

    before_any_change = run.text.partition("PLAY [Change")[0]
    for cause in ("rocm_source", "rocm_exporter_mode is 'htp'", "/nowhere", "'nobodi'"):
        assert cause in before_any_change
        assert cause in run.summary
    assert "Hosts: 3 refused, 1 changed" in run.summary
    assert changed_hosts(container) == ["d"]


def test_check_mode_is_a_plan_for_the_fleet(container, fleet):
    container.sh("gpasswd --add b render; gpasswd --add b video")
    fleet["c"]["rocm_version"] = "none"
    run = play(fleet, "--check")

    assert "would change ~ gpu_access: add a to render, a to video" in run.summary
    assert "Hosts: 3 would change, 1 ok" in run.summary
    assert "rocm_exporter" not in run.summary
    assert changed_hosts(container) == ["b"]


def test_only_the_hosts_in_the_run_size_the_batches(container, fleet):
    for name, size in zip("abcd", ("not even a size", "100%", 1, None)):
        fleet[name]["gpu_serial"] = size
    assert "gpu_serial is 'not even a size'" in play(fleet, "--limit=a,b", fails=True).summary
    assert changed_hosts(container) == []

    assert play(fleet, "--limit=b,c,d").output.count("PLAY [Change") == 3
    assert changed_hosts(container) == ["b", "c", "d"]


@pytest.mark.parametrize("lost_after", ["__gpu_preflight", "__rocm_rehearsal"])
def test_a_whole_batch_that_is_lost_stops_the_rest_and_is_summed_up(container, fleet, lost_after):
    port = fleet["a"]["ansible_port"]
    fleet["a"]["ansible_port"] = f"{{{{ 9 if {lost_after} is defined else {port} }}}}"
    run = play(fleet, "-e", "gpu_serial=1", "--limit=a,b", fails=True)

    assert "Hosts: 1 unreachable, 1 not run" in run.summary
    assert (run.count("unreachable"), run.count("failed")) == (1, 1)
    assert changed_hosts(container) == []


def test_a_failed_change_is_in_the_table_and_stops_the_rest(container, fleet):
    container.sh("mkdir /etc/group.lock")
    try:
        run = play(fleet, "-e", "gpu_serial=1", "--limit=a,b", fails=True)
    finally:
        container.sh("rmdir /etc/group.lock")
    assert "cannot lock /etc/group" in run.summary
    assert "Hosts: 1 failed, 1 not run" in run.summary


def test_too_few_gpus_fail_the_run_and_the_changes_are_still_made(container, fleet):
    fleet["a"]["gpu_expected_gpus"] = 4
    fleet["b"]["gpu_expected_gpus"] = "2"
    run = play(fleet, "--limit=a,b", "--forks=1", fails=True)  # They share one /etc/group.
    assert "2 GPUs found, 4 expected" in run.summary
    assert "Hosts: 1 failed, 1 changed" in run.summary
    assert changed_hosts(container) == ["a", "b"]


def test_a_host_that_lost_every_gpu_is_missed_until_it_is_cleared(container):
    switches = ("is_kubernetes_node", "gpu_access_cdi", "gpu_health_enabled")
    host = {**container.variables(), **dict.fromkeys(switches, True)}
    play({"a": host})
    container.replay("cpu")
    try:
        run = play({"a": host, "b": {**host, "gpu_vendor": "cpu"}}, fails=True)
        assert "Hosts: 1 failed, 1 ok" in run.summary
        strict = {**host, "gpu_report_strict": True}
        report = play({"a": strict}, playbook="gpufleet.node.report", fails=True)
        assert "It was set up for AMD GPUs, and has none" in report.text

        play({"a": host}, "--limit=a", playbook="gpufleet.node.uninstall")
        assert "Hosts: 1 ok" in play({"a": host}).summary
    finally:
        container.replay("mi210")


def test_only_an_amd_host_needs_sudo(container, fleet):
    no_sudo = {"ansible_user": "sre"}
    hosts = {"a": {**fleet["a"], **no_sudo}, "b": {**fleet["b"], **no_sudo, "gpu_vendor": "cpu"}}
    run = play(hosts, fails=True)
    assert "sudo" in run.summary
    assert "Hosts: 1 failed, 1 ok" in run.summary


def test_the_profile_takes_role_parameters_under_serial(container, fleet, tmp_path):
    role = {"role": "gpufleet.node.amd_gpu", "gpu_access_users": "{{ inventory_hostname }}, d"}
    playbook = write_play(tmp_path, {"serial": 1, "roles": [role]})
    run = play(fleet, "--limit=a,b", playbook=playbook)
    assert changed_hosts(container) == ["a", "b", "d"]
    assert "b: Must log in again" in run.text


def test_a_forgotten_become_is_named(fleet, tmp_path):
    playbook = write_play(tmp_path, {"roles": ["gpufleet.node.gpu_access"]})
    run = play({"a": {**fleet["a"], "ansible_user": "sre"}}, playbook=playbook, fails=True)
    assert "Set become: true" in run.text
