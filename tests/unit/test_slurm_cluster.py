"""slurm.conf, from the variables, the nodes' lines and the file in use."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import cluster


def partition(name="main", nodes=("a", "b"), default=False, **settings):
    return {"name": name, "nodes": nodes, "default": default, "settings": settings}


def plan(**changes):
    arguments = {
        "controller_hostname": "head",
        "partitions": [partition()],
        "settings": {},
        "cgroups": True,
        "fresh_lines": {"b": "NodeName=b CPUs=4", "a": "NodeName=a CPUs=2"},
        "current": "",
    }
    return cluster.plan(**{**arguments, **changes})


def lines(**changes):
    return plan(**changes).content.splitlines()


def test_jobs_are_confined_unless_that_is_switched_off():
    assert "TaskPlugin=task/cgroup,task/affinity" in lines()
    assert "cgroup" not in plan(cgroups=False).content


def test_settings_override_in_any_case_repeat_and_drop():
    settings = {
        "returntoservice": 2,
        "SlurmdLogFile": None,
        "NodeSet": ["x Feature=x", "y Feature=y"],
        "DisableRootJobs": True,
        "Include": "/etc/slurm/site.conf",
    }

    assert set(lines(settings=settings)) - set(lines()) == {
        "ReturnToService=2",
        "NodeSet=x Feature=x",
        "NodeSet=y Feature=y",
        "DisableRootJobs=yes",
        "Include /etc/slurm/site.conf",
    }
    assert set(lines()) - set(lines(settings=settings)) == {
        "ReturnToService=1",
        "SlurmdLogFile=/var/log/slurm/slurmd.log",
    }


def test_the_first_partition_is_the_default_and_a_value_stays_one_word():
    partitions = [partition(AllowGroups=["x", "y"], QOS="a State=DOWN"), partition("empty", [])]

    assert lines(partitions=partitions)[-2:] == [
        'PartitionName=main Nodes=a,b Default=yes AllowGroups=x,y QOS="a State=DOWN"',
        'PartitionName=empty Nodes="" Default=no',
    ]


def test_an_absent_node_keeps_its_line():
    current = plan().content

    assert plan(fresh_lines={}, current=current).content == current


def test_a_node_never_reached_is_left_out_and_one_no_longer_listed_is_removed():
    planned = plan(partitions=[partition(nodes=["a", "new"])], current=plan().content)

    assert (planned.unknown_nodes, planned.removed_nodes) == (["new"], ["b"])
    assert list(cluster.records(planned.content, "NodeName")) == ["a"]
    assert "Nodes=a " in planned.content


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fresh_lines": {}}, "without a compute node"),
        ({"partitions": [partition(), partition()]}, "its own name"),
        ({"partitions": [partition(default=True), partition("x", default=True)]}, "only one"),
        ({"partitions": [partition("a b")]}, "cannot use 'a b'"),
        ({"partitions": [partition("default")]}, "cannot use 'default'"),
        ({"partitions": [partition(NODES="ALL")]}, "works out itself"),
        ({"settings": {"nodename": "x"}}, "works out itself"),
        ({"settings": {"A=1\nB": 2}}, "one Slurm setting"),
        ({"settings": {"Prolog": "x\nSlurmUser=root"}}, "one line"),
        ({"settings": {"Prolog": "x\\"}}, "one line"),
        ({"settings": {"Prolog": {"a": 1}}}, "one line"),
        ({"accounting": True, "settings": {"AccountingStorageType": "x"}}, "works out itself"),
        ({"current": "ClusterName=old\n"}, "Keep ClusterName: old"),
        ({"fresh_lines": {n: f"NodeName={n} NodeHostname=same" for n in "ab"}}, "a, b do not each"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(GpuError, match=message):
        plan(**changes)


def test_a_sites_own_slurm_conf_is_left_alone():
    cluster.check_is_ours(plan().content)
    with pytest.raises(GpuError, match="tasks_from: gres"):
        cluster.check_is_ours("ClusterName=theirs\n")


@given(st.text(), st.text())
def test_a_setting_is_refused_or_adds_one_line_at_most(key, value):
    for settings in ({key: "x"}, {"Prolog": value}):
        try:
            written = lines(settings=settings, partitions=[partition(**settings)])
        except GpuError:
            continue
        assert len(written) - len(lines()) in (0, 1)


def test_scheduled_memory_needs_a_default_in_each_partition():
    def lacking(**settings):
        partitions = [partition(), partition("sized", DefMemPerGPU=1000)]
        content = plan(settings=settings, partitions=partitions).content
        return cluster.lacking_default_memory(content)

    assert lacking() == []
    assert lacking(SelectTypeParameters="CR_Core_Memory") == ["main"]
    assert lacking(SelectTypeParameters="CR_Core_Memory", defmempercpu=2000) == []


@pytest.mark.parametrize(
    ("settings", "address"),
    [({}, "head"), ({"slurmctldhost": ["head(10.0.0.1)", "spare"]}, "10.0.0.1")],
)
def test_accounting_counts_gpus_at_the_controllers_address(settings, address):
    assert set(lines(accounting=True, settings=settings)) - set(lines(settings=settings)) == {
        "AccountingStorageType=accounting_storage/slurmdbd",
        f"AccountingStorageHost={address}",
        "AccountingStorageTRES=gres/gpu",
    }
