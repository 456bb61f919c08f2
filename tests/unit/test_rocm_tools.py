"""Whether ROCm's tools start, with scripts in their place."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import Target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages import integrity
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.machines import write


def start(prefix, tool, script):
    write(prefix / "bin" / tool, f"#!/bin/sh\nulimit -c 0\ntouch {prefix}/ran\n{script}")
    (prefix / "bin" / tool).chmod(0o755)
    target = Target(parse_settings({}), Platform("debian", "12"), prefix=str(prefix))
    integrity.check_tools_start(target)


@pytest.mark.parametrize(
    ("tool", "script", "cause"),
    [
        ("rocminfo", "kill -SEGV $$", "was killed .Segmentation fault"),
        ("rocm-smi", "kill -TERM $$", "was killed .Terminated"),
        ("amd-smi", "sh -c 'kill -ABRT $$'; exit $?", "was killed .Aborted"),
        ("rocminfo", "exit 127", "does not start"),
    ],
)
def test_a_tool_that_dies_fails_the_host(tmp_path, tool, script, cause):
    with pytest.raises(GpuError, match=f"{tmp_path}/bin/{tool} {cause}"):
        start(tmp_path, tool, script)


def test_a_tool_that_hangs_fails_the_host(tmp_path, monkeypatch):
    monkeypatch.setattr(integrity, "_START_SECONDS", 0.2)
    with pytest.raises(GpuError, match="rocminfo did not end within"):
        start(tmp_path, "rocminfo", "sleep 60")


@pytest.mark.parametrize("status", [1, 8, 255])
def test_a_tool_that_finds_no_driver_has_started(tmp_path, status):
    start(tmp_path, "rocminfo", f"echo 'ROCk module is NOT loaded'; exit {status}")
    assert (tmp_path / "ran").exists()
