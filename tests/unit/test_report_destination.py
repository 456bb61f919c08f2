"""Where gpu_report_json may lead, and what becomes of what was there."""

import os
import stat

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.plugin_utils._report.destination import writer

TEXT = '{"drift": false}\n'


@pytest.mark.parametrize("exists", [True, False])
def test_a_symlink_stays_and_its_target_is_written(tmp_path, exists):
    link, target = tmp_path / "latest.json", tmp_path / "fleet.json"
    link.symlink_to(target.name)
    if exists:
        target.write_text("old")
    writer(str(link))(TEXT)
    assert (link.is_symlink(), target.read_text()) == (True, TEXT)


def test_a_file_is_replaced_at_once_and_keeps_its_mode_and_owner(tmp_path):
    path = tmp_path / "fleet.json"
    path.write_text("old")
    path.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(path, 12, 34)
    before = path.stat()
    with path.open() as reader:
        writer(str(path))(TEXT)
        assert (reader.read(), path.read_text()) == ("old", TEXT)
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100600, before.st_uid, before.st_gid)


def test_another_users_file_is_written_in_place_as_only_that_keeps_its_owner(tmp_path, monkeypatch):
    path = tmp_path / "fleet.json"
    path.write_text("old" * 99)
    before = path.stat()
    monkeypatch.setattr(os, "geteuid", lambda: before.st_uid + 1)
    writer(str(path))(TEXT)
    assert (path.read_text(), path.stat().st_ino) == (TEXT, before.st_ino)


def test_a_pipe_is_written_to_and_without_a_reader_is_not_waited_for(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    write = writer(str(path))
    with pytest.raises(GpuError, match="Start its reader first"):
        write(TEXT)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(TEXT)
        assert reader.read() == TEXT
    assert stat.S_ISFIFO(path.stat().st_mode)


def test_a_device_is_written_to():
    reader, terminal = os.openpty()
    writer(os.ttyname(terminal))(TEXT)
    assert os.read(reader, 99).decode().strip() == TEXT.strip()
    os.close(reader)
    os.close(terminal)


def test_a_descriptor_is_written_to_only_if_the_shell_has_opened_it(tmp_path):
    with (tmp_path / "log").open("a") as log:
        print("earlier", file=log, flush=True)
        with pytest.raises(GpuError, match="gpu_report_json leads to /dev/fd/"):
            writer(f"/dev/fd/{log.fileno()}")
        os.set_inheritable(log.fileno(), True)
        writer(f"/dev/fd/{log.fileno()}")(TEXT)
    assert (tmp_path / "log").read_text() == f"earlier\n{TEXT}"


@pytest.mark.parametrize("target", ["link", ".", "nowhere/fleet.json", "/proc/fleet.json"])
def test_a_place_that_cannot_be_written_is_refused_beforehand(tmp_path, target):
    (tmp_path / "link").symlink_to(target)
    with pytest.raises(GpuError, match="gpu_report_json leads to"):
        writer(str(tmp_path / "link"))
    assert os.listdir(tmp_path) == ["link"]
