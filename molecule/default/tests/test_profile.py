import pytest

RULES = {
    "/etc/udev/rules.d/70-kfd.rules": b'SUBSYSTEM=="kfd", KERNEL=="kfd", MODE="0666"',
    "/etc/udev/rules.d/70-render.rules": b'SUBSYSTEM=="drm", KERNEL=="renderD*", MODE="0666"',
}
ROCM = {"both": "6.1.2-", "compute": "5.2.3-", "mirrored": "1.0.0.60403-"}


@pytest.fixture
def name(host):
    return host.check_output("cat /proc/sys/kernel/hostname")


def test_kubernetes_nodes_get_puppets_rules_byte_for_byte(host, name):
    for path, content in RULES.items():
        rule = host.file(path)
        assert rule.exists == (name in ("both", "kubernetes"))
        if rule.exists:
            assert (rule.content, rule.user, rule.group) == (content, "root", "root")
            assert rule.mode == 0o544


def test_the_device_plugin_is_installed_where_it_is_offered(host, name):
    assert host.package("amd-k8s-device-plugin").is_installed == (name == "kubernetes")


def test_rocm_is_at_the_pin_and_its_tools_run(host, name):
    rocminfo = host.package("rocminfo")
    assert rocminfo.is_installed == (name in ROCM)
    if name in ROCM:
        assert rocminfo.version.startswith(ROCM[name])
        assert "ROCm" in host.check_output("sh -lc 'rocm-smi --help'")


def test_the_exporter_reports_where_rocm_is_pinned(host, name):
    timer = host.service("prometheus_amd_rocm_stats.timer")
    assert timer.is_running == (name in ROCM)
    if name in ROCM:
        metrics = host.check_output("cat /var/lib/prometheus/*/rocm.prom")
        watts = 310.0 if name == "both" else 43.0
        assert f'amd_rocm_gpu_power_consumption_watts{{card="card1"}} {watts}' in metrics


def test_only_the_listed_user_joins_the_device_groups(host, name):
    members = host.check_output("getent group render video | cut -d: -f4").split()
    assert members == (["alice", "alice"] if name == "compute" else [])


def test_hosts_without_an_amd_gpu_or_without_settings_are_untouched(host, name):
    changed = host.check_output("find /etc /opt /usr /var/lib/dpkg -cnewer /run/prepared")
    assert (changed == "") == (name in ("neither", "nvidia"))
