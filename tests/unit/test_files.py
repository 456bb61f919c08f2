"""The one writer of files."""

import os
import stat

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._system import files


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_modes_do_not_follow_the_umask(tmp_path, umask):
    path, before = tmp_path / "a/b/c", os.umask(umask)
    try:
        files.write_file(files.ManagedFile(str(path), "ü\r\n", "0544"))
    finally:
        os.umask(before)
    assert [mode(each) for each in (path, path.parent, path.parent.parent)] == [0o544, 0o755, 0o755]
    assert files.read_file(str(path)) == "ü\r\n"
    assert os.listdir(path.parent) == ["c"]


def test_a_reader_of_the_old_file_never_sees_the_secret(tmp_path):
    path = tmp_path / "auth.conf"
    path.write_text("public")
    with path.open() as reader:
        files.write_file(files.ManagedFile(str(path), "secret", "0600"))
        assert reader.read() == "public"
    assert (path.read_text(), mode(path)) == ("secret", 0o600)


def test_a_failure_names_the_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(GpuError, match=r"Cannot write .*/taken: Is a directory"):
        files.write_file(files.ManagedFile(str(tmp_path / "taken"), "text"))
    assert os.listdir(tmp_path) == ["taken"]
