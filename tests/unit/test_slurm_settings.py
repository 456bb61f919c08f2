"""From the text of an inventory, through Ansible's loader, to the text for Slurm."""

import re

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import syntax
from ansible_collections.gpufleet.node.plugins.plugin_utils._slurm.settings import as_meant
from rig.playbook import play, write_play


@pytest.fixture
def load(tmp_path):
    def settings(text):
        path = tmp_path / "vars.yml"
        path.write_text(f"é: &limit 2:00:00\nsettings: {text}\n", newline="\r\n")
        loaded = DataLoader().load_from_file(str(path))["settings"]
        return syntax.merge({}, as_meant(loaded), "settings")

    return settings


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("{MaxTime: 12:00:00, DefaultTime: 43200}", "MaxTime=12:00:00 DefaultTime=43200"),
        ("\n  maxtime:\n    100:30:00  # long", "maxtime=100:30:00"),
        ("{MaxTime: *limit}", "MaxTime=2:00:00"),
        ("{<<: {MaxTime: 1:00:00}}", "MaxTime=1:00:00"),
        ("{MaxTime: 1-00:00:00, DefaultTime: '30:00'}", "MaxTime=1-00:00:00 DefaultTime=30:00"),
        ("{GraceTime: 2:00, Weight: 1_000, Port: 07}", "GraceTime=120 Weight=1000 Port=7"),
        ("{Features: [6.10, 010, on, 1_0, x]}", "Features=6.10,010,on,1_0,x"),
        ("{NodeAddr: 2001:0:0:0:0:0:0:1}", "NodeAddr=2001:0:0:0:0:0:0:1"),
        ("{Hidden: off, ExclusiveUser: true}", "Hidden=no ExclusiveUser=yes"),
        ("{PreemptMode: OFF, OverSubscribe: NO}", "PreemptMode=off OverSubscribe=no"),
        ("{AllowGroups: 'a, domain users '}", 'AllowGroups="a,domain users"'),
        ("{Reason: 'fan, again'}", 'Reason="fan, again"'),
    ],
)
def test_a_node_or_a_partition(load, typed, written):
    assert syntax.record(load(typed)) == written


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("{PriorityMaxAge: 48:00:00}", "PriorityMaxAge=48:00:00\n"),
        ("{DebugFlags: [Gres, Steps]}", "DebugFlags=Gres,Steps\n"),
        ("{DebugFlags: 'Gres, Steps'}", "DebugFlags=Gres,Steps\n"),
        ("{SlurmctldHost: [a, b]}", "SlurmctldHost=a\nSlurmctldHost=b\n"),
        ("{RebootProgram: /sbin/shutdown -r now}", 'RebootProgram="/sbin/shutdown -r now"\n'),
        ("{DownNodes: a State=DOWN}", "DownNodes=a State=DOWN\n"),
    ],
)
def test_a_line_of_its_own(load, typed, written):
    assert syntax.lines(load(typed)) == written


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("{MaxTime: 12:00}", '"12:00:00" or "0:12:00"'),
        ("{OverTimeLimit: 1:00:00}", "number of minutes"),
        ("{Weight: 010}", "Write 10 or 8"),
        ("{RebootProgram: [/sbin/shutdown, -r]}", "takes one value"),
        ("{SchedulerParameters: defer SlurmUser=root}", "as a list"),
        ("{Include: /etc/my site.conf}", "end at the space"),
    ],
)
def test_refusals(load, typed, remedy):
    with pytest.raises(GpuError, match=remedy):
        syntax.lines(load(typed))


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"MaxTime": 43200}, 'MaxTime: "12:00:00" or MaxTime: "43200"'),
        ({"DefaultTime": 90}, 'DefaultTime: "0:01:30" or DefaultTime: "90"'),
        ({"OverTimeLimit": 3600}, 'OverTimeLimit: "3600"'),
        ({"Features": ["a", 6.1]}, 'Features: "..."'),
        ({"Features": [True]}, 'Features: "..."'),
        ({"StoragePass": 342391}, 'StoragePass: "..."'),
    ],
)
def test_a_number_of_unknown_spelling_is_refused_where_that_matters(settings, remedy):
    with pytest.raises(GpuError, match=re.escape(remedy)) as refusal:
        as_meant(settings)
    assert "342391" not in str(refusal.value)


def test_any_other_number_of_unknown_spelling_is_taken_as_it_is():
    settings = {"MaxTime": 59, "GraceTime": 120, "Weight": 100, "ExclusiveUser": True, "QOS": 7}
    assert as_meant(settings) == settings


def test_the_spelling_is_found_in_a_vault_and_on_the_command_line(tmp_path):
    secret = VaultSecret(b"password")
    vault = VaultLib([("default", secret)]).encrypt("vault: {MaxTime: 12:00:00, DefaultTime: 720}")
    (tmp_path / "vault.yml").write_bytes(vault)
    (tmp_path / "password").write_bytes(secret.bytes)
    (tmp_path / "vars.json").write_text('{"json_file":{"MaxTime":600}}')
    names = "vault, inline, inline_json, json_file, ini"
    message = f"{{{{ [{names}] | gpufleet.node._slurm_as_meant | map('dict2items') | flatten"
    task = {"debug": {"msg": message + " | map(attribute='value') | join(' ') }}"}}
    run = play(
        "[all]\nlocalhost\n[all:vars]\nini={'MaxTime': 240}\n",
        *("--vault-password-file", tmp_path / "password"),
        *("-e", f"@{tmp_path}/vault.yml", "-e", f"@{tmp_path}/vars.json"),
        *("-e", "{inline: {MaxTime: 2:00:00, DefaultTime: 90}}"),
        *("-e", '{"inline_json": {"MaxTime": 480}}'),
        playbook=write_play(tmp_path, {"tasks": [task]}),
    )
    assert '"12:00:00 720 2:00:00 90 480 600 240"' in run.output
