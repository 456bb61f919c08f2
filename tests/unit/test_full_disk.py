"""A full disk is reported with its path, wherever it strikes. The disk is a small tmpfs."""

import errno
import hashlib
import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Plan
from ansible_collections.gpufleet.node.plugins.module_utils._rocm import rehearsal
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.repositories import Key
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import Target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages.apt import Apt
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources import downloads, keys
from ansible_collections.gpufleet.node.plugins.module_utils._system import commands
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from ansible_collections.gpufleet.node.plugins.module_utils._system.program import Program
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.files import File
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.origin import Origin
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.signatures import Signer
from rig.shell import PROJECT, run

PAGE = os.sysconf("SC_PAGE_SIZE")
TARGET = Target(parse_settings({}), Platform("debian", "12"))
MODULE = """
import os, pathlib
from ansible_collections.gpufleet.node.plugins.module_utils._system.runner import run_module
run_module({}, lambda _module: pathlib.Path(os.environ["TMPDIR"], "file").write_text("text"))
"""


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """It holds the temporary files too."""
    (folder := tmp_path / "disk").mkdir()
    if commands.attempt("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", str(folder)).rc:
        pytest.skip("only root can mount a tmpfs")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    run("umount", "--lazy", folder)


def fill(disk, pages_left=0):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(2 << 20))
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - pages_left * PAGE)


def full(disk):
    return pytest.raises(GpuError, match=f"No space left for [^ ]*{disk}")


@pytest.mark.parametrize("pages_left", [0, 1])
def test_the_check_of_a_key(disk, signing_keys, pages_left):
    key = Key("radeon", "file:///key", (signing_keys.fingerprints["ours"],))
    fill(disk, pages_left)
    with full(disk):
        keys.keyring(key, signing_keys.texts["ours"].encode(), [])


@pytest.mark.parametrize("pages_left", [0, 2, 3])
def test_the_check_of_a_signature(disk, signing_keys, pages_left):
    signer = Signer(signing_keys.fingerprints["ours"], signing_keys.texts["ours"])
    document = run(*signing_keys.signing_as("ours"), "--clearsign", input="text").encode()
    fill(disk, pages_left)
    with full(disk):
        signer.signed_text("file:///InRelease", document)


@pytest.mark.parametrize("pages_left", [0, 1])
def test_the_check_of_rpms(disk, signing_keys, pages_left):
    fill(disk, pages_left)
    with full(disk):
        Signer("", signing_keys.texts["ours"]).check_rpms({"a.rpm": disk / "a.rpm"})


def test_a_download_into_the_copy(disk, tmp_path):
    (tmp_path / "a.deb").write_bytes(content := bytes(2 << 20))
    file = File("file:///a.deb", len(content), "sha256", hashlib.sha256(content).hexdigest())
    with full(disk):
        Origin(f"file://{tmp_path}", None, 5, 0).download(file, disk / "a.deb")


def test_the_scratch_folder_of_a_rehearsal(disk, tmp_path, monkeypatch):
    monkeypatch.setattr(rehearsal, "_STAGE", str(disk / "stage"))
    monkeypatch.setattr(rehearsal, "_LOCK", str(tmp_path / "lock"))
    fill(disk)
    with full(disk), rehearsal.exclusive(TARGET):
        Apt(str(disk / "stage"), TARGET)


def test_a_download_by_apt_is_not_blamed_on_the_network(disk, tmp_path):
    (tmp_path / "large").write_bytes(bytes(2 << 20))
    with full(disk) as refusal:
        Apt(str(disk / "stage"), TARGET).fetch(f"file://{tmp_path}/large")
    assert not isinstance(refusal.value, downloads.TransientError)


def test_a_download_by_dnf_which_does_not_say_why(disk, monkeypatch):
    monkeypatch.setattr(downloads, "FOLDER", str(disk / "downloads"))
    fill(disk)
    with full(disk):
        raise downloads.unreachable("a package", "Curl error (23): Failed writing received data")


@pytest.mark.parametrize("pages_left", [0, 1], ids=["sources", "bytecode"])
def test_a_programs_library(disk, pages_left):
    program = Program("", str(disk / "lib"), "", "_host.node", sys.executable)
    fill(disk, pages_left)
    with full(disk):
        program.install_library()


def test_any_tool(disk):
    with full(disk):
        commands.run("sh", "-c", f"head --bytes=2M /dev/zero > {disk}/file")


def test_any_planner(disk):
    plan = Plan()
    fill(disk)
    with plan.refusing():
        (disk / "file").write_text("text")
    assert f"No space left for {disk}" in plan.refusals[0]


def test_any_module(disk):
    fill(disk)
    result = subprocess.run(
        [sys.executable, "-c", MODULE],
        input='{"ANSIBLE_MODULE_ARGS": {}}',
        env={**os.environ, "PYTHONPATH": str(PROJECT / ".collections")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert f"No space left for {disk}" in result.stdout


def test_a_quota_and_a_copy_name_the_file_that_was_written():
    plan = Plan()
    with plan.refusing():
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT), "/from", None, "/to")
    assert plan.refusals[0].startswith("No space left for /to.")
