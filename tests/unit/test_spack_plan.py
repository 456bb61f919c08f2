"""Spack's releases, configuration and environments, as far as they need no Spack."""

import hashlib
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._spack import builder, config, releases
from rig.machines import write

GIT = {"git": "file:///srv/spack"}


def site(slurm=None, mirrors=None, **overrides):
    files = config.site_files(
        prefix="/sw",
        spack=releases.spack("/sw", "v1.2.2", GIT),
        recipes=releases.recipes("/sw", "2026.06.0", GIT),
        slurm=slurm,
        mirrors=mirrors or {},
        overrides=overrides,
    )
    return {
        Path(file.path).stem: yaml.safe_load(file.content)[Path(file.path).stem] for file in files
    }


def manifests(*specs, prefix="/sw", accepted=False):
    return config.manifests(str(prefix), {"cfd": {"specs": list(specs)}}, aocc_accepted=accepted)


def test_slurm_is_an_external_that_is_never_built():
    assert site(config.Slurm("22.05.8", "/usr"))["packages"]["slurm"] == {
        "externals": [{"spec": "slurm@22-05-8", "prefix": "/usr"}],
        "buildable": False,
    }


def test_slurm_is_found_by_its_srun(tmp_path, monkeypatch):
    write(tmp_path / "bin/srun", "#!/bin/sh\necho slurm-wlm 24.11.5")
    (tmp_path / "bin/srun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    assert builder.find_slurm() == ("24.11.5", str(tmp_path))


def test_the_users_configuration_is_merged_over_ours():
    sections = site(config={"install_tree": {"padded_length": 64}}, concretizer={"reuse": False})

    assert sections["config"]["install_tree"] == {"root": "/sw/opt", "padded_length": 64}
    assert sections["concretizer"] == {"reuse": False}


@given(st.text(st.characters(max_codepoint=0xD7FF)))
def test_a_mirrors_address_stays_one_value(address):
    assert site(mirrors={"site": address})["mirrors"] == {"site": address}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: releases.check_prefix("sw"), "full path"),
        (lambda: releases.check_prefix("/sw/../etc"), "full path"),
        (lambda: releases.check_prefix("/sw; reboot"), "full path"),
        (lambda: releases.spack("/sw", "develop", GIT), "Pin a release"),
        (lambda: releases.spack("/sw", "0.23.1", GIT), "1.1 or later"),
        (lambda: releases.spack("/sw", "1.2.2", {"archive": "/a"}), "its sha256"),
        (lambda: releases.spack("/sw", "1.2.2", {"git": "--upload-pack=x"}), "a git address"),
        (lambda: releases.spack("/sw", "1.2.2", {"archive": "a", "sha256": "0"}), "full path"),
        (lambda: site(**{"../x": {}}), "has the key"),
        (lambda: config.manifests("/sw", {"a b": {}}, aocc_accepted=False), "has the key"),
        (lambda: config.manifests("/sw", {"a": ["zlib"]}, aocc_accepted=False), "called specs"),
        (lambda: manifests("openfoam-org@8 %aocc"), "conflicts with AOCC"),
        (lambda: manifests("openfoam-org %c,cxx=aocc@5"), "conflicts with AOCC"),
        (lambda: manifests("openmpi %aocc@3.2.0 +pmi"), "belongs to the compiler"),
        (lambda: manifests("openmpi %aocc schedulers=slurm"), "belongs to the compiler"),
        (lambda: manifests("aocc@5 +license-agreed"), "spack_accept_aocc_eula"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(GpuError, match=message):
        call()


@pytest.mark.parametrize(
    "spec",
    [
        "openfoam %aocc ^openmpi +pmi schedulers=slurm %aocc",
        "openfoam-org %gcc ^openmpi %aocc",
        "zlib %aocc +license-agreed",
    ],
)
def test_sound_specs_are_written_as_given(spec):
    assert yaml.safe_load(manifests(spec, accepted=True)["cfd"].content) == {
        "spack": {"specs": [spec]}
    }


def test_an_archive_must_have_its_checksum(tmp_path):
    archive = tmp_path / "spack.tar.gz"
    source = {"archive": str(archive), "sha256": hashlib.sha256(b"whole").hexdigest().upper()}
    release = releases.spack(str(tmp_path), "1.2.2", source)
    with pytest.raises(GpuError, match="Copy the archive"):
        releases.check_can_install(release)
    archive.write_bytes(b"whole")
    releases.check_can_install(release)
    archive.write_bytes(b"who")
    with pytest.raises(GpuError, match="Fetch the archive again"):
        releases.check_can_install(release)
