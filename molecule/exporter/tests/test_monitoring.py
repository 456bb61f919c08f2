import json
import math
import time
from urllib.parse import urlencode

import pytest

from rig import exporter
from rig.exporter_tables import BUSY, table
from rig.hosts import SYSROOT, Container
from rig.shell import PROJECT

JOB = "prometheus_amd_rocm_stats.service"
SERVER = "prometheus_amd_rocm_stats_http.service"
FETCH = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode(), end='')"


class Monitored:
    def __init__(self, host):
        self.container = Container(host.ansible.get_variables()["rig_container"])
        self.sh = self.container.sh
        self.textfile = host.backend.get_hostname() == "textfile"

    def fetch(self, url):
        return self.sh(f"python3 -c \"{FETCH}\" '{url}'")

    def query(self, expression):
        answer = self.fetch(
            f"http://127.0.0.1:9090/api/v1/query?{urlencode({'query': expression})}"
        )
        return [float(series["value"][1]) for series in json.loads(answer)["data"]["result"]]

    def wait_for(self, expression):
        # The timer can be a minute away.
        deadline = time.monotonic() + 120
        while not self.query(expression):
            assert time.monotonic() < deadline, f"Prometheus never saw {expression}"
            time.sleep(1)

    def change(self, files, *, hurry=True):
        def build(root):
            exporter.every_sensor(root).write("0000:05:00.0", files)

        self.container.upload(build, SYSROOT)
        if self.textfile and hurry:
            self.sh(f"systemctl start {JOB}")


@pytest.fixture(scope="module")
def node(host):
    return Monitored(host)


def test_a_changed_sensor_reaches_prometheus_unaided(node):
    node.change({"gpu_busy_percent": 11})
    node.wait_for('amd_rocm_gpu_usage_percent{card="card0"} == 11')

    node.change({"gpu_busy_percent": 77}, hurry=False)
    node.wait_for('amd_rocm_gpu_usage_percent{card="card0"} == 77')
    assert node.query("amd_rocm_exporter_errors") == [0]


def test_every_dashboard_query_returns_data(node):
    for ticks in (100_000, 110_000):
        node.change({"gpu_metrics": table(8, {**BUSY, "ticks": [ticks]})})
        node.wait_for(f"amd_rocm_gpu_ticks_total == {ticks}")
    dashboard = json.loads((PROJECT / "examples/monitoring/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]

    assert queries
    for query in queries:
        values = node.query(query.replace("$instance", ".+").replace("$__rate_interval", "4m"))
        assert values, query
        assert all(map(math.isfinite, values)), query


def test_an_uncorrectable_error_raises_the_shipped_alert(node):
    node.change({"ras/aca_umc": "ue: 1\nce: 0\nde: 0"})
    node.wait_for('ALERTS{alertname="AmdGpuUncorrectableErrors", card="card0", block="umc"}')

    assert node.query('ALERTS{alertstate="firing"}') == [1]


def test_promtool_accepts_the_metrics_and_the_rules(node):
    node.change({})
    if node.textfile:
        page = node.sh("cat /var/lib/prometheus/node-exporter/rocm.prom")
    else:
        page = node.fetch("http://127.0.0.1:9401/metrics")

    assert "amd_rocm_gpu_fan_usage_percent" in page
    assert node.sh("promtool check metrics 2>&1", input=page) == ""
    assert "SUCCESS" in node.sh("promtool test rules /etc/prometheus/alerts_test.yml")


def test_the_unit_is_sandboxed_and_limited(node):
    unit = JOB if node.textfile else SERVER
    verdict = node.sh(f"systemd-analyze security {unit}").strip().splitlines()[-1]

    assert float(verdict.rpartition(": ")[2].split()[0]) <= 2.5
    assert node.sh(f"systemd-analyze verify {unit} 2>&1") == ""
    assert "infinity" not in node.sh(f"systemctl show -p MemoryMax,TimeoutStartUSec {unit}")
