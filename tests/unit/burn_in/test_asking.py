"""Questions to many GPUs at once, from a zip file, which is how Ansible sends a module."""

import shutil
import sys

from rig.shell import PROJECT, run

ASK_AT_ONCE = """
import linecache, sys, types
from concurrent.futures import ThreadPoolExecutor
sys.path.insert(0, sys.argv[1])
from module_utils._acceptance.asking import Asker
from module_utils._burn_in import workload

echo = types.SimpleNamespace(run=lambda _title, argv, **_options: argv[-3])
sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(8) as pool:
    for _host in range(300):
        linecache.clearcache()
        for sent in pool.map(lambda _gpu: Asker(echo, "", 1).ask("", workload.load), range(8)):
            assert "def load(" in sent[workload.__name__]
"""


def test_every_gpu_gets_the_whole_source(tmp_path):
    sent = shutil.make_archive(tmp_path / "sent", "zip", PROJECT / "plugins", "module_utils")

    assert run(sys.executable, "-c", ASK_AT_ONCE, sent) == ""
