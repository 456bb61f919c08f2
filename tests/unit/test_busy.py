"""Who holds /dev/kfd, on the real /proc."""

import os

from ansible_collections.gpufleet.node.plugins.module_utils._system.busy import kfd_holders


def test_a_file_that_is_closed_while_it_is_looked_at_is_no_error(tmp_path, monkeypatch):
    readlink, reads = os.readlink, []
    with open(tmp_path / "kfd", "w") as held:
        link = f"/proc/{os.getpid()}/fd/{held.fileno()}"

        def close_at_the_second_read(path):
            reads.append(path)
            if reads.count(link) == 2:
                held.close()
            return readlink(path)

        monkeypatch.setattr(os, "readlink", close_at_the_second_read)
        assert os.getpid() not in [holder.pid for holder in kfd_holders()]
        assert held.closed
