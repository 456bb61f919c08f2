"""gpufleet.node.mirror as a user runs it, and hosts that install from what it made."""

import base64
import shutil

import pytest

from rig import origin
from rig.playbook import play

PLAYBOOK = "gpufleet.node.mirror"
COPY = "/srv/offline"


def settings(stand_in, server, folder):
    return {
        "rocm_key_fingerprint": stand_in.fingerprint,
        "rocm_mirror_copy_origin": server.url,
        "rocm_mirror_copy_folder": str(folder),
    }


def test_a_host_installs_from_the_copy_once_the_origin_is_off(bare, stand_in, tmp_path):
    bare.release("6.2.4", packages=["rocblas"])  # not in the inventory, so as if added by hand
    with origin.serve(stand_in.folder) as server:
        usual = {**bare.variables, **settings(stand_in, server, tmp_path)}
        hosts = {
            "classic": {**usual, "rocm_version": "6.4.3"},
            "kept": {**usual, "rocm_version": "7.2.2", "rocm_keep_versions": ["6.2.4"]},
            "core": {**usual, "rocm_version": "10.0.0"},
            "unpinned": usual,
        }
        assert play(hosts, playbook=PLAYBOOK).changed == 1
    names = " ".join(path.name for path in tmp_path.rglob("*"))
    assert "amdrocm10.0-gfx90a" in names
    assert [name for name in ("gfx942", "amdrocm10.1", "hip-dev", "dkms") if name in names] == []

    bare.host.upload(lambda root: shutil.copytree(tmp_path, root), COPY)
    bare.requests()
    bare.release("6.4.3", mirror=f"file://{COPY}")
    bare.assert_at("6.4.3")
    assert "rocblas" in bare.packages()
    bare.release("7.2.2", keep_versions=["6.2.4"], mirror=f"file://{COPY}")
    assert {"rocminfo6.2.4", "rocminfo7.2.2"} < set(bare.packages())
    bare.release("10.0.0", keep_versions=[], mirror=f"file://{COPY}")
    bare.assert_at("10.0.0")
    assert bare.requests() == []


@pytest.mark.xdist_group("copy")
def test_stated_platforms_need_no_host_and_the_password_stays_out(stand_in, tmp_path):
    folder = tmp_path / "copy"
    with origin.serve(stand_in.folder) as server:
        server.login = "Basic " + base64.b64encode(b"ops:s3cr:t").decode()
        server.url = server.url.replace("//", "//ops:s3cr%3At@")
        variables = "\n".join(f"{k}={v}" for k, v in settings(stand_in, server, folder).items())
        inventory = f"""
            web
            [gpu]
            gpu[1:2] rocm_version=6.4.3
            [all:vars]
            ansible_connection=ssh
            ansible_ssh_executable=/bin/false
            [gpu:vars]
            {variables}
        """
        stated = f"{inventory}\nrocm_mirror_copy_platforms=Debian 12, rocky-9.7"

        refused = play(inventory, playbook=PLAYBOOK, fails=True)
        assert "gpu1, gpu2: " in refused.text
        assert "set rocm_mirror_copy_platforms" in refused.text
        assert server.requests == []

        checked = play(stated, "--check", "--diff", "-vvv", playbook=PLAYBOOK)
        assert "ROCm 6.4.3 for rocky 9.7: 11 packages" in checked.text
        assert "from debian 12 itself: libnuma1, python3" in checked.text
        assert "rocm/apt/6.4.3/dists/jammy/InRelease" in checked.text
        assert (checked.changed, folder.exists(), server.packages_asked_for()) == (1, False, [])

        made = play(stated, "-vvv", playbook=PLAYBOOK)
        assert "s3cr" not in refused.output + checked.output + made.output
        assert play(stated, playbook=PLAYBOOK).changed == 0
