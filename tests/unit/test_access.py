"""The plan for device access, on a host that is a folder. The slow suites apply it."""

import grp
import os
import pwd

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._access import (
    planner,
    plugin,
    udev,
)
from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import guard
from ansible_collections.gpufleet.node.plugins.module_utils._system import installer
from ansible_collections.gpufleet.node.plugins.module_utils._system.converge import converge
from ansible_collections.gpufleet.node.plugins.module_utils._system.packages import Package
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.machines import write

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="the files must be root's")
PLUGIN = "amd-k8s-device-plugin"
OPEN_KFD = 'KERNEL=="kfd", MODE="0666"'


class Host:
    def __init__(self, root, patch):
        self.root, self.udevd, self.packages, self.offered = root, True, [], False
        self.nodes = [root / "kfd", root / "renderD128"]
        for node in self.nodes:
            node.touch()
        self.chmod(0o660)
        patch(udev, "RULES", {f"{root}{path}": rule for path, rule in udev.RULES.items()})
        patch(udev, "_RULE_FOLDERS", [f"{root}{folder}" for folder in udev._RULE_FOLDERS])
        patch(udev, "device_nodes", lambda: {str(node): node.stat() for node in self.nodes})
        patch(udev, "is_running", lambda: self.udevd)
        patch(installer, "host_packages", lambda: self.packages)
        patch(planner, "supported_platform", lambda: Platform("debian", "12"))
        patch(plugin, "is_offered", lambda _package, _manager: self.offered)

    def chmod(self, mode):
        for node in self.nodes:
            node.chmod(mode)

    def open_as_puppet_does(self):
        for path, rule in udev.RULES.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w") as file:
                file.write(rule)
            os.chmod(path, 0o544)
        self.chmod(0o666)

    def plan(self, **options):
        """The changes, disruptive ones with a `!`, and the findings, without folder names."""
        self.last = planner.plan_access(options)
        changes = [f"{change}{'!' * change.disruptive}" for change in self.last.changes]
        return [
            [text.replace(f"{self.root}/", "").replace("etc/udev/rules.d/", "") for text in texts]
            for texts in (changes, [finding.message for finding in self.last.findings])
        ]


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host(tmp_path, monkeypatch.setattr)


@pytest.mark.parametrize("nothing", [None, "", "none"])
def test_with_nothing_asked_there_is_only_state(host, nothing):
    host.open_as_puppet_does()
    host.packages = [Package(PLUGIN, "1")]
    assert host.plan(
        is_kubernetes_node=nothing, users=nothing, rules_mode=nothing, cdi=nothing
    ) == [[], []]
    assert host.last.state == {"device_access": "everyone", "cdi": None}
    assert not host.last.has_work


@pytest.mark.parametrize(
    ("nodes", "access"),
    [
        ([], None),
        ([(0o666, 0), (0o666, 44)], "everyone"),
        ([(0o666, 44), (0o660, 44)], "group"),
        ([(0o660, 44), (0o660, 0)], "root"),
        ([(0o660, 44), (0o640, 44)], "root"),
    ],
)
def test_access_is_that_of_the_tightest_node(nodes, access):
    found = [os.stat_result((mode, 0, 0, 1, 0, gid, 0, 0, 0, 0)) for mode, gid in nodes]
    assert udev.device_access(found) == access


def test_all_refusals_come_together(host):
    _changes, refusals = host.plan(
        is_kubernetes_node="flase",
        rules_mode="0777",
        device_plugin_package="--purge",
        users=["nobodi", "root", "somebodi"],
    )
    causes = ["'flase'", "'0777'", "'--purge'", "'nobodi'", "'somebodi'"]
    assert [cause in refusal for cause, refusal in zip(causes, refusals)] == [True] * 5
    assert refusals == host.last.refusals


def test_a_new_kubernetes_node(host):
    host.offered = True
    rules = ["write 70-kfd.rules", "write 70-render.rules"]
    changes = [*rules, "open kfd", "open renderD128", f"install {PLUGIN}"]
    assert host.plan(is_kubernetes_node="yes", users=["ignored"]) == [changes, []]


@as_root
@pytest.mark.parametrize(("mode", "writes"), [(None, 0), (544, 0), (0o544, 0), (" 644", 2)])
def test_puppets_rules_differ_only_by_the_mode_asked_for(host, mode, writes):
    host.open_as_puppet_does()
    host.packages = [Package(PLUGIN, "1")]
    changes, findings = host.plan(is_kubernetes_node=True, rules_mode=mode)
    assert (len(changes), findings) == (writes, [])


@as_root
@pytest.mark.parametrize(
    ("new", "offered", "has_cluster", "fetches"),
    [
        (True, False, True, True),
        (False, False, False, False),
        (False, None, False, True),
        (False, None, True, True),
    ],
)
def test_when_the_package_index_is_worth_fetching(host, new, offered, has_cluster, fetches):
    if not new:
        host.open_as_puppet_does()
    host.offered = offered
    _changes, notices = host.plan(
        is_kubernetes_node=True, gpu_kubernetes_kubeconfig="config" * has_cluster
    )
    assert bool(host.last.fetch) == fetches
    assert [f"index lacks {PLUGIN}" in notice for notice in notices] == [True] * (not has_cluster)


def test_false_takes_away_rules_access_and_package(host):
    host.open_as_puppet_does()
    host.packages = [Package(PLUGIN, "1", requires=PLUGIN), Package("bash", "5")]
    rules = ["remove 70-kfd.rules", "remove 70-render.rules"]
    changes = [f"remove {PLUGIN}!", *rules, "close kfd!", "close renderD128!"]
    assert host.plan(is_kubernetes_node=False) == [changes, []]
    assert host.plan(is_kubernetes_node=False, device_plugin_package="") == [changes[1:], []]


def test_a_package_that_another_needs_is_not_removed(host):
    host.packages = [Package(PLUGIN, "1"), Package("site-node", "1", requires=f"a, {PLUGIN} (> 1)")]
    assert host.plan(is_kubernetes_node=False)[0] == []
    assert "site-node would go with" in host.last.refusals[0]


def test_without_udevd_a_node_cannot_be_closed(host):
    host.open_as_puppet_does()
    host.udevd, host.packages = False, [Package("bash", "5")]
    rules = ["remove 70-kfd.rules", "remove 70-render.rules"]
    notice = "Still open to every user, as udevd is not running: kfd, renderD128."
    assert host.plan(is_kubernetes_node=False) == [rules, [notice]]


def test_someone_elses_rule_is_a_notice_that_names_it(host):
    host.chmod(0o666)
    write(
        host.root / "etc/udev/rules.d/99-site.rules",
        f'{OPEN_KFD}\nKERNEL=="renderD*", {OPEN_KFD[15:]}',
    )
    notice = "Still open to every user, as the udev rule 99-site.rules opens them: kfd, renderD128."
    assert host.plan(is_kubernetes_node=False) == [[], [notice]]
    assert host.last.findings[0].level == "notice"


@pytest.mark.parametrize(
    ("files", "opener"),
    [
        ({"lib/50": 'SUBSYSTEM=="kfd", GROUP="render", MODE="0666"'}, "lib/50"),
        ({"etc/50": 'KERNEL=="tty|kf[d]", \\\n  MODE="666"'}, "etc/50"),
        ({"etc/50": 'ENV{DEVNAME}=="/dev/kfd", MODE="0666"'}, "etc/50"),
        ({"etc/50": 'DRIVERS=="amdgpu", MODE="0666"'}, None),
        ({"etc/50": f"# {OPEN_KFD}"}, None),
        ({"etc/50": 'ATTRS{idVendor}=="1234", MODE="0666"'}, None),
        ({"etc/50": 'KERNEL=="kfd", SUBSYSTEM=="drm", MODE="0666"'}, None),
        ({"etc/50": 'KERNEL!="kfd", MODE="0666"'}, None),
        ({"lib/50": OPEN_KFD, "etc/50": ""}, None),
        ({"etc/50": OPEN_KFD, "lib/60": 'KERNEL=="kfd", MODE="0660"'}, None),
        ({"etc/50": 'KERNEL=="kfd", MODE:="0666"', "etc/60": 'KERNEL=="kfd", MODE="0"'}, "etc/50"),
    ],
)
def test_the_rule_that_has_the_last_word(host, files, opener):
    def path(name):
        return host.root / f"{name.replace('/', '/udev/rules.d/')}.rules"

    for name, text in files.items():
        write(path(name), text)
    assert udev.opening_rule("/dev/kfd", ()) == (opener and str(path(opener)))


@pytest.mark.parametrize(("driver", "opens"), [("amdgpu", True), ("i915", False)])
def test_a_rule_can_name_a_render_node_by_its_driver(host, driver, opens):
    write(host.root / "etc/udev/rules.d/50.rules", f'DRIVERS=="{driver}", MODE="0666"')
    assert bool(udev.opening_rule("/dev/dri/renderD128", ())) == opens


@pytest.mark.parametrize("users", ["ann, bob", "ann,bob,", ["ann", " bob", "ann"], ["ann, bob"]])
def test_users_as_people_type_them(host, monkeypatch, users):
    groups = [grp.struct_group((name, "x", gid, [])) for gid, name in ((44, "video"), (7, "gpu"))]
    accounts = {name: pwd.struct_passwd((name, "x", 1, 1, "", "", "")) for name in ("ann", "bob")}
    node = os.stat_result((0o660, 0, 0, 1, 0, 7, 0, 0, 0, 0))
    monkeypatch.setattr(udev, "device_nodes", lambda: {"/dev/kfd": node})
    monkeypatch.setattr(grp, "getgrall", lambda: groups)
    monkeypatch.setattr(pwd, "getpwnam", accounts.__getitem__)
    monkeypatch.setattr(os, "getgrouplist", lambda user, _gid: {"ann": [44], "bob": [7, 44]}[user])
    changes = [
        "create the group render",
        "add ann to render",
        "add ann to gpu",
        "add bob to render",
    ]
    assert host.plan(users=users) == [changes, []]


@as_root
@pytest.mark.parametrize(
    ("wanted", "mode", "message"),
    [
        (True, 0o660, "kfd, .*renderD128 did not get mode 0666"),
        (False, 0o666, "to do: close .*kfd"),
    ],
)
def test_a_change_without_effect_fails(host, monkeypatch, wanted, mode, message):
    host.chmod(mode)
    monkeypatch.setattr(udev, "replay", lambda: None)
    options = {"is_kubernetes_node": wanted, "device_plugin_package": ""}
    with pytest.raises(GpuError, match=message):
        converge(lambda: planner.plan_access(options), check=False, guard=guard.refuse_if_busy)


def test_no_device_is_closed_under_a_job(host, monkeypatch):
    host.open_as_puppet_does()
    monkeypatch.setattr(guard, "kfd_holders", lambda: ["python (pid 7)"])
    options = {"is_kubernetes_node": False}

    with pytest.raises(GpuError, match="in use by python"):
        converge(lambda: planner.plan_access(options), check=False, guard=guard.refuse_if_busy)
    assert all(map(os.path.exists, udev.RULES))
