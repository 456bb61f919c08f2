"""Which signing keys a host trusts. The keys and gpg are real."""

import os
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Plan
from ansible_collections.gpufleet.node.plugins.module_utils._rocm import rehearsal
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.plan_sources import key_changes
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources import files, keys
from ansible_collections.gpufleet.node.plugins.module_utils._system import commands
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.shell import run


def pinned_to(fingerprint):
    settings = parse_settings({"version": "6.4.3", "key_fingerprint": fingerprint})
    return make_target(settings, Platform("debian", "12"), ["gfx942"])


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "key_path", lambda _manager, _name: str(tmp_path / "stored.asc"))
    return tmp_path / "stored.asc"


@pytest.fixture
def fetch(signing_keys, stored, tmp_path, monkeypatch):
    """The text that a host would store, when its mirror serves these bytes."""
    monkeypatch.setattr(rehearsal, "_STAGE", str(tmp_path / "stage"))
    monkeypatch.setattr(rehearsal, "other_key_copies", lambda: [str(tmp_path / "amds.asc")])

    def fetch(served, pin="ours", *, has_gpg=True, **mode):
        mirror = SimpleNamespace(fetch=lambda _url: served)
        with monkeypatch.context() as patch:
            if not has_gpg:
                patch.setattr(commands, "_path", lambda: os.devnull)
            target = pinned_to(signing_keys.fingerprints[pin])
            return rehearsal.fetch_keys(mirror, target, **mode)[0].content

    return fetch


@pytest.mark.parametrize("served", ["ours", "stranger"])
def test_without_gpg_no_key_is_stored(fetch, signing_keys, tmp_path, served):
    with pytest.raises(GpuError, match="gpg is missing"):
        fetch(signing_keys.texts[served].encode(), has_gpg=False)
    assert not (tmp_path / "stage").exists()


@pytest.mark.parametrize(
    "served",
    [
        "{stranger}",
        "{both}",
        "{ours}{stranger}",
        "<html>Sign in</html>",
        "",
        "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nmQ\n-----END PGP PUBLIC KEY BLOCK-----\n",
    ],
)
@pytest.mark.parametrize("has_gpg", [True, False])
def test_check_mode_holds_the_key_to_its_fingerprint(fetch, signing_keys, served, has_gpg):
    with pytest.raises(GpuError, match=f"only {signing_keys.fingerprints['ours']} is trusted"):
        fetch(served.format(**signing_keys.texts).encode(), has_gpg=has_gpg, check_mode=True)


@pytest.mark.parametrize("is_armored", [True, False])
def test_check_mode_needs_no_gpg_for_the_right_key(fetch, signing_keys, tmp_path, is_armored):
    served = signing_keys.texts["ours"].encode()
    if not is_armored:
        (tmp_path / "key").write_bytes(served)
        run(*signing_keys.gpg, "--dearmor", tmp_path / "key")
        served = (tmp_path / "key.gpg").read_bytes()
    assert fetch(served, has_gpg=False, check_mode=True) == signing_keys.texts["ours"]


def test_a_key_is_known_without_gpg_so_that_rpm_can_forget_it(signing_keys, monkeypatch):
    monkeypatch.setattr(commands, "_path", lambda: os.devnull)
    found = keys.fingerprints(signing_keys.texts["subkey-expired"].encode())
    assert found == [signing_keys.fingerprints["subkey-expired"]]


@pytest.mark.parametrize(
    ("served", "pin", "cause"),
    [
        ("revoked", "ours", "is revoked"),
        ("expired", "expired", "expired on"),
        ("subkey-expired", "subkey-expired", "expired on"),
    ],
)
def test_the_pinned_key_is_refused_once_it_cannot_sign(fetch, signing_keys, served, pin, cause):
    with pytest.raises(GpuError, match=cause):
        fetch(signing_keys.texts[served].encode(), pin)


def test_a_stale_mirror_does_not_undo_a_revocation(fetch, signing_keys, stored):
    stored.write_text(signing_keys.texts["revoked"])
    with pytest.raises(GpuError, match="is revoked"):
        fetch(signing_keys.texts["ours"].encode())


def test_no_other_key_of_the_hosts_is_stored_with_the_pinned_one(fetch, signing_keys, tmp_path):
    (tmp_path / "amds.asc").write_text(signing_keys.texts["both"])
    assert fetch(signing_keys.texts["ours"].encode()) == signing_keys.texts["ours"]


@pytest.mark.skipif(os.geteuid() != 0, reason="the file must be root's")
@pytest.mark.parametrize(
    ("name", "mode", "actions"),
    [
        ("ours", 0o644, []),
        ("ours", 0o666, ["trust"]),
        ("stranger", 0o644, ["trust"]),
        ("both", 0o644, ["trust"]),
    ],
)
def test_a_stored_key_is_judged_on_every_run(signing_keys, stored, name, mode, actions):
    stored.write_text(signing_keys.texts[name])
    stored.chmod(mode)
    changes = key_changes(Plan(), pinned_to(signing_keys.fingerprints["ours"]))
    assert [change.action for change in changes] == actions


def test_each_repository_may_have_any_one_of_the_listed_keys(signing_keys):
    names = ("ours", "stranger")
    [key] = pinned_to([signing_keys.fingerprints[name] for name in names]).keys
    for name in names:
        stored = keys.keyring(key, signing_keys.texts[name].encode(), [])
        assert keys.trusted(key, stored).fingerprint == signing_keys.fingerprints[name]
    assert keys.trusted(key, signing_keys.texts["both"]) is None
    for name in ("both", "subkey-expired"):
        with pytest.raises(GpuError, match=f"only {' or '.join(key.fingerprints)} is trusted"):
            keys.keyring(key, signing_keys.texts[name].encode(), [])
