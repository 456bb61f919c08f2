"""The drop-ins that keep daemons stopped. The slow tests have the real systemd."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import services
from ansible_collections.gpufleet.node.plugins.module_utils._system import systemd


def test_a_daemon_that_does_not_start_is_not_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(services, "_DROP_IN", f"{tmp_path}/{{unit}}.d/maintenance.conf")
    monkeypatch.setattr(systemd, "show", lambda _unit, _name: "loaded")
    drop_in, starts = tmp_path / "rdc.service.d/maintenance.conf", []

    def systemctl(_program, verb, *_units):
        if verb == "start":
            starts.append("Condition" in drop_in.read_text())
            if len(starts) == 1:
                raise GpuError("Job for rdc.service failed.")

    monkeypatch.setattr(systemd, "run", systemctl)
    services.pause(["rdc.service"])
    assert f"ConditionPathExists=!{drop_in}\n" in drop_in.read_text()

    with pytest.raises(GpuError):
        services.unpause()
    assert services.paused() == ["rdc.service"]
    services.unpause()
    assert (starts, list(tmp_path.iterdir())) == ([False, False], [])
