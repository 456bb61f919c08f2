import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    if "captured_machine" in metafunc.fixturenames:
        folder = os.environ.get("GPUFLEET_MACHINES")
        captures = sorted(Path(folder).glob("*.json")) if folder else []
        assert captures or not folder, f"GPUFLEET_MACHINES={folder} holds no captures"
        names = [capture.stem for capture in captures]
        metafunc.parametrize("captured_machine", captures, ids=names, indirect=True)


@pytest.fixture
def captured_machine(request, tmp_path):
    """The root and the expected answers of each capture in the folder GPUFLEET_MACHINES."""
    capture, root = request.param, tmp_path / "machine"
    subprocess.run([sys.executable, capture.parent / "unpack.py", capture, root], check=True)
    return root, json.loads(capture.read_text())["expect"]
