"""What the modules that take rocm_mirror send back, which Ansible prints whole at -vvv."""

import json
import os
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    SettingsError,
    parse_settings,
)
from rig.shell import PROJECT

REFUSED = [
    "https://mirror.invalid/amd?token=s3cr3t",
    "https://ops:s3cr3t@mirror.invalid/amd#s3cr3t",
    "https://mirror.invalid:8443/amd?token=s3cr3t@s3cr3t.invalid",
    "file://ops:s3cr3t@mirror.invalid/amd",
    "s3cr3t",
]


def answer(module, **arguments):
    return subprocess.run(
        [sys.executable, "-m", f"ansible_collections.gpufleet.node.plugins.modules.{module}"],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": arguments}),
        env={**os.environ, "PYTHONPATH": str(PROJECT / ".collections")},
        capture_output=True,
        text=True,
        check=False,
    ).stdout


@pytest.mark.parametrize(
    ("module", "mirror"),
    [*(("rocm_info", mirror) for mirror in REFUSED), ("rocm_release", REFUSED[0])],
)
def test_a_refused_mirror_is_not_shown(module, mirror):
    said = answer(module, mirror=mirror, devices=[])
    assert "rocm_mirror is not a plain URL" in said
    assert "s3cr3t" not in said


@pytest.mark.parametrize(
    ("module", "given"),
    [("_plan", {"roles": {"rocm": {}}, "node": None}), ("_apply", {"options": {}})],
)
def test_the_roles_do_not_show_it_either(module, given):
    given = {**given, "devices": [], "sysroot": "/"}
    said = answer(module, step="rocm", given=given, secret=REFUSED[0])
    assert "rocm_mirror is not a plain URL" in said
    assert "s3cr3t" not in said


def test_a_mirror_that_is_a_common_word_does_not_garble_its_own_refusal():
    findings = json.loads(answer("rocm_info", mirror="refusal"))["findings"]
    assert "refusal" in [finding["level"] for finding in findings]


def test_an_accepted_mirror_is_not_shown_with_its_password():
    said = answer("rocm_info", mirror="https://ops:s3cr3t@mirror.invalid/amd")
    assert "refusal" not in [finding["level"] for finding in json.loads(said)["findings"]]
    assert "s3cr3t" not in said


def test_an_at_sign_in_a_query_does_not_name_another_host():
    with pytest.raises(SettingsError, match="no query"):
        parse_settings({"mirror": "https://mirror.invalid/amd?token=s3cr3t&user=me@site.invalid"})
    assert parse_settings({"mirror": "https://ops:a/?b=@x.invalid"}).login == ("ops", "a/?b=")
