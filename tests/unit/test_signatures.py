"""Indexes and rpms must be signed by the pinned key. gpg and rpm are real."""

import os
import re
import shutil
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.repositories import Key
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import (
    Target,
    make_target,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages import dnf
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources import downloads, files
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from ansible_collections.gpufleet.node.plugins.plugin_utils._mirror.signatures import Signer
from rig.machines import write
from rig.shell import run

SPEC = (
    "Name: a\nVersion: 1\nRelease: 1\nSummary: a\nLicense: MIT\nBuildArch: noarch\n"
    "%description\n%files"
)
URL = "file:///index"


def pinned(*system):
    return make_target(parse_settings({"version": "6.4.3"}), Platform(*system), ["gfx942"])


@pytest.fixture
def signer(signing_keys):
    return Signer(signing_keys.fingerprints["ours"], signing_keys.texts["ours"])


@pytest.fixture(scope="module")
def rpms(signing_keys, tmp_path_factory):
    """One package, by who has signed it."""
    top = tmp_path_factory.mktemp("rpms")
    write(top / "a.spec", SPEC)
    run("rpmbuild", "-bb", f"--define=_topdir {top}", f"--define=_dbpath {top}", top / "a.spec")
    found = {"nobody": next(top.rglob("*.rpm"))}
    for name in ("ours", "stranger"):
        found[name] = shutil.copy(found["nobody"], top / f"{name}.rpm")
        macros = (f"__gpg {shutil.which('gpg')}", f"_gpg_name {signing_keys.fingerprints[name]}")
        env = {**os.environ, "GNUPGHOME": str(signing_keys.home)}
        run("rpmsign", *(f"--define={each}" for each in macros), "--addsign", found[name], env=env)
    return found


def test_only_what_the_signature_covers_is_read(signer, signing_keys):
    document = run(*signing_keys.signing_as("ours"), "--clearsign", input="Suite: stable\n")
    assert signer.signed_text(URL, f"Before: 1\n{document}After: 1\n".encode()) == "Suite: stable\n"


@pytest.mark.parametrize(
    ("name", "action", "suite"),
    [
        ("stranger", "--clearsign", "stable"),
        ("ours", "--clearsign", "other"),
        ("ours", "--store", ""),
    ],
    ids=["by another key", "changed", "not signed at all"],
)
def test_an_index_without_our_signature_is_refused(signer, signing_keys, name, action, suite):
    document = run(*signing_keys.signing_as(name), "--armor", action, input="Suite: stable\n")
    with pytest.raises(GpuError, match="is not signed by the key"):
        signer.signed_text(URL, document.replace("stable", suite).encode())


def test_a_detached_signature_holds_for_its_own_document_alone(signer, signing_keys):
    signature = run(*signing_keys.signing_as("ours"), "--armor", "--detach-sign", input="index")
    signer.check_detached(URL, b"index", signature.encode())
    with pytest.raises(GpuError, match="is not signed by the key"):
        signer.check_detached(URL, b"other", signature.encode())


@pytest.mark.parametrize("name", ["nobody", "stranger"])
def test_the_copy_takes_no_rpm_without_our_signature(signer, rpms, name):
    with pytest.raises(GpuError, match=r"^bad\.rpm is not signed"):
        signer.check_rpms({"good.rpm": rpms["ours"], "bad.rpm": rpms[name]})


@pytest.mark.parametrize("name", ["nobody", "stranger"])
def test_a_host_takes_no_rpm_without_our_signature(signer, rpms, tmp_path, monkeypatch, name):
    monkeypatch.setattr(dnf, "dnf", MagicMock(), raising=False)  # its library, which only EL has
    monkeypatch.setattr(downloads, "FOLDER", str(tmp_path / "downloads"))
    manager = dnf.Dnf(str(tmp_path), Target(parse_settings({}), Platform("rocky", "9.6")))
    key = Key("radeon", URL, (signer.fingerprint,))
    write(tmp_path / files.key_path("dnf", key.name).lstrip("/"), signer.keyring)
    manager._check_signatures(key, [SimpleNamespace(localPkg=lambda: str(rpms["ours"]))])
    with pytest.raises(GpuError, match="is not signed by"):
        manager._check_signatures(key, [SimpleNamespace(localPkg=lambda: str(rpms[name]))])


def test_each_download_from_our_repositories_is_checked(signer, rpms, tmp_path, monkeypatch):
    monkeypatch.setattr(dnf, "dnf", MagicMock(), raising=False)
    monkeypatch.setattr(downloads, "FOLDER", str(tmp_path / "downloads"))
    target = pinned("rocky", "9.6")
    manager = dnf.Dnf(str(tmp_path), target)
    for repository in target.repositories:
        write(tmp_path / files.key_path("dnf", repository.key.name).lstrip("/"), signer.keyring)
    for repository in target.repositories:
        manager.base.transaction.install_set = [
            SimpleNamespace(
                name="a",
                reponame=f"gpufleet-{repository.name}",
                localPkg=lambda: str(rpms["stranger"]),
            )
        ]
        with pytest.raises(GpuError, match="is not signed by"):
            manager.download(None)


@pytest.mark.parametrize(
    ("system", "start", "demands"),
    [
        (("debian", "12"), "Types: deb", ["Signed-By: {key}"]),
        (("rocky", "9.6"), "[gpufleet-", ["gpgcheck=1", "gpgkey=file://{key}"]),
    ],
)
def test_every_source_demands_the_pinned_key(system, start, demands):
    target = pinned(*system)
    text = "".join(file.content for file in files.source_files(target))
    key = files.key_path(target.platform.manager, target.keys[0].name)

    sources = text.split(start)[1:]

    assert len(sources) == len(target.repositories) > 0
    for source in sources:
        said = re.findall(r"(?im)^(?:signed-by|trusted|allow-|gpg).*", source)
        assert said == [demand.format(key=key) for demand in demands]
