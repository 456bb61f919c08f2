"""ansible-test sanity, on the oldest and the newest ansible-core."""

import os
import re
import shutil

import pytest

from rig import cores
from rig.shell import CACHE, PROJECT, run

GET_PIP = """
import subprocess, sys
packages = [word for word in sys.argv[1:] if "==" in word]
subprocess.run(["{pip}", "--python", sys.executable, "install", *packages], check=True)
"""


@pytest.mark.parametrize("core", ["2.16", "newest"])
def test_ansible_test_sanity(core, tmp_path):
    programs, copy = cores.ensure(core), tmp_path / "ansible_collections/gpufleet/node"
    run("ansible-galaxy", "collection", "install", "--force", "-p", tmp_path, PROJECT, input="")
    series = re.search(r"\d+\.\d+", run(programs / "ansible-test", "--version"))[0]
    (copy / "tests/sanity").mkdir(parents=True)
    shutil.copy(PROJECT / "tests/config.yml", copy / "tests")
    # A release that has no list yet takes the last.
    lists = sorted(PROJECT.glob("tests/sanity/ignore-*.txt"))
    own = next((each for each in lists if series in each.name), lists[-1])
    shutil.copy(own, copy / f"tests/sanity/ignore-{series}.txt")
    # ansible-test would fetch pip from Ansible's own server. Its cache is the way to supply it.
    home = CACHE / f"ansible-test-{series}"
    cache = home / ".ansible/test/cache"
    cache.mkdir(parents=True, exist_ok=True)
    [bootstrap] = programs.parent.glob("lib/*/site-packages/ansible_test/_internal/python_req*.py")
    for pip in re.findall(r"pip='([\d.]+)'", bootstrap.read_text()):
        (cache / f"get_pip_{pip.replace('.', '_')}.py").write_text(
            GET_PIP.format(pip=programs / "pip")
        )
    # It also pins a commit of dill on GitHub. The released dill does for pylint.
    pylint = bootstrap.parents[1] / "_data/requirements/sanity.pylint.txt"
    pylint.write_text(re.sub(r" @ https:\S+", "", pylint.read_text()))
    command = (programs / "ansible-test", "sanity", "--lint", "--python", cores.CORES[core][1])
    assert run(*command, cwd=copy, env={**os.environ, "HOME": str(home)}, input="") == ""
