import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


NOT_REPLAYED = "The captured machines were NOT tested. Set GPUFLEET_MACHINES to their folder."


def pytest_terminal_summary(terminalreporter):
    # From the reports, which also come from xdist's workers.
    if any(NOT_REPLAYED in str(each.longrepr) for each in terminalreporter.getreports("skipped")):
        terminalreporter.write_sep("!", NOT_REPLAYED, yellow=True)


def pytest_generate_tests(metafunc):
    if "captured_machine" in metafunc.fixturenames:
        folder = os.environ.get("GPUFLEET_MACHINES") or "none"
        if folder == "none":
            return
        captures = sorted(Path(folder).glob("*.json"))
        assert captures, f"GPUFLEET_MACHINES={folder} holds no captures"
        names = [capture.stem for capture in captures]
        metafunc.parametrize("captured_machine", captures, ids=names, indirect=True)


@pytest.fixture
def captured_machine(request, tmp_path):
    """The root and the expected answers of each capture in the folder GPUFLEET_MACHINES."""
    if not hasattr(request, "param"):
        if os.environ.get("CI") == "true" and not os.environ.get("GPUFLEET_MACHINES"):
            pytest.fail(f"{NOT_REPLAYED} Or set it to none, to go without.", pytrace=False)
        pytest.skip(NOT_REPLAYED)
    capture, root = request.param, tmp_path / "machine"
    subprocess.run([sys.executable, capture.parent / "unpack.py", capture, root], check=True)
    return root, json.loads(capture.read_text())["expect"]
