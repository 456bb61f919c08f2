import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._hardware import watchdog
from ansible_collections.gpufleet.node.plugins.module_utils._health import settings, store
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check, remember
from rig import health


class Watched:
    """Three MI300X in one hive and two RDMA ports, under a check that has taken its baseline."""

    def __init__(self, root, gpus):
        self.root, self.machine = str(root), health.mi300x(root, gpus)
        self.kernel, self.write = health.Kernel(root), self.machine.write
        self.ports = [health.add_nic(self.machine, number) for number in range(2)]

    def timer(self, *ignore):
        """Every other caller must come to the same verdict."""
        read = check(self.root, 0, ignore)
        verdict = remember(self.root, 0, ignore)
        assert (read.healthy, read.summary) == (verdict.healthy, verdict.summary)
        return verdict

    def found(self, *ignore):
        return [(fault.kind, fault.address) for fault in self.timer(*ignore).findings]


@pytest.fixture
def host(request, tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "PATH", str(tmp_path / "gpu-health.json"))
    monkeypatch.setattr(store, "FOLDER", str(tmp_path / "memory"))
    monkeypatch.setattr(store, "UNSAVED", str(tmp_path / "unsaved"))
    watched = Watched(tmp_path / "host", getattr(request, "param", 3))
    (tmp_path / "gpu-health.json").write_text(settings.Settings(watched.root).as_text())
    assert remember(watched.root, 0, ()).healthy
    return watched


@pytest.fixture
def machine(tmp_path):
    return health.mi300x(tmp_path)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(watchdog, "PATIENCE", 0.5)
