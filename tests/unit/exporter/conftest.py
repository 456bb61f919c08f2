import os
from contextlib import suppress

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._exporter import metrics
from ansible_collections.gpufleet.node.plugins.module_utils._exporter.collector import Collector
from ansible_collections.gpufleet.node.plugins.module_utils._exporter.readers import Readers
from rig import exporter


@pytest.fixture
def scrape():
    def scrape(root, readers=None):
        samples, _errors = Collector(str(root), readers or Readers(30)).collect()
        return exporter.parse(metrics.render(samples).decode())

    return scrape


@pytest.fixture
def wedge():
    """Make a file's readers block in the kernel, until the returned function puts it back."""
    releases = []

    def wedge(path):
        content = path.read_bytes() if path.exists() else b""
        path.unlink(missing_ok=True)
        os.mkfifo(path)

        def release():
            with suppress(OSError):  # Nobody is waiting.
                os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
            path.unlink()
            path.write_bytes(content)

        releases.append(release)
        return release

    yield wedge
    for release in releases:
        release()
