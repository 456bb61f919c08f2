"""The steps of the roles and playbooks outside the profile, each with what it is given."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._acceptance.proof import prove
from .._base.errors import GpuError
from .._base.plan import Plan
from .._evidence.archive import collect
from .._hardware.count import counted_gpus
from .._hardware.facts import ARGUMENT_SPEC as DETECTION
from .._hardware.facts import detect
from .._rocm.packages.installed import DRIVER_PACKAGES, is_rocms
from .._slurm import daemons, openfoam
from .._slurm.cloud.planner import check_settings, plan_cloud
from .._slurm.controller import survey_cluster
from .._slurm.planner import Member, plan_files, plan_gres, plan_member, plan_packages
from .._slurm.readiness import wait_until_joined
from .._spack import planner as spack
from .._storage.planner import check_served, plan_storage
from .._system import installer
from .._system.converge import converge
from .._system.deployment import Deployment
from .._system.files import ManagedFile
from .._system.platform import supported_platform
from . import burn_in
from .gate import Gate

Given = dict[str, Any]
Work = Callable[[Given, bool], Mapping[str, Any]]  # The flag is check mode.

_JOINING_SECONDS = 60


class Step(NamedTuple):
    work: Work
    spec: Mapping[str, Any]


def take_step(name: str, given: Mapping[str, Any], *, check: bool) -> Mapping[str, Any]:
    checked = ArgumentSpecValidator(STEPS[name].spec).validate(given)
    if checked.error_messages:
        raise GpuError(f"Correct the variables: {'; '.join(checked.error_messages)}")
    return STEPS[name].work(checked.validated_parameters, check)


def _spec(**types: str) -> dict[str, Any]:
    return {name: {"type": kind} for name, kind in types.items()}


def _showing(make_plan: Callable[[Given], Plan]) -> Work:
    return lambda given, _check: {"plan": make_plan(given).accepted().as_dict()}


def _applying(make_plan: Callable[[Given], Plan]) -> Work:
    return lambda given, check: converge(partial(make_plan, given), check=check)


def _member(given: Given) -> Member:
    return Member(**given["member"])


def _configure(given: Given) -> Plan:
    plan = plan_files(_member(given), given["slurm_conf"], given["gres_lines"])
    plan.changes += daemons.plan_key(b"").changes if _member(given).controller else []
    return plan


def _serve(make_plan: Callable[[Member], Plan], *, joins: bool) -> Work:
    def work(given: Given, check: bool) -> Mapping[str, Any]:
        member = _member(given)
        key = partial(daemons.plan_key, base64.b64decode(given["secret"] or ""))
        has_new_key = converge(key, check=check)["changed"]
        result = converge(partial(make_plan, member), check=check)
        node = member.name if joins and member.gpu else None
        warning = None if check else wait_until_joined(node, _JOINING_SECONDS)
        return {**result, "changed": result["changed"] or has_new_key, "warning": warning}

    return work


def _plan_cloud(given: Given) -> Plan:
    options = {**given["settings"], "detection": given["detection"]}
    return (check_settings if given["settings_only"] else plan_cloud)(options)


def _share(given: Given, check: bool) -> Mapping[str, Any]:
    result = converge(partial(plan_storage, given), check=check)
    if given["part"] == "mount" and not check:
        check_served(given)
    return result


def _survey_spack(given: Given, _check: bool) -> Mapping[str, Any]:
    planned = spack.plan(given)
    if given["verify"]:
        spack.verify(planned)
    return planned


def _survey_for_mirror(given: Given, _check: bool) -> Mapping[str, Any]:
    if (gpu := detect(**given))["vendor"] != "amd":
        return {"platform": None}
    packages = filter(is_rocms, installer.host_packages())
    return {
        "platform": list(supported_platform()),
        "gfx_targets": sorted({each["gfx_target"] or "all" for each in counted_gpus(gpu)}),
        "installed": [list(package) for package in packages if package.name not in DRIVER_PACKAGES],
    }


def _collect_evidence(given: Given, _check: bool) -> Mapping[str, Any]:
    gate = Gate(**given["gate"])
    with suppress(GpuError):  # Damaged settings must not cost the evidence.
        gate = gate.completed()
    return {"archive": base64.b64encode(collect(given["name"], *gate)).decode()}


def _plan_deployment(given: Given) -> Plan:
    return Plan(
        changes=Deployment(files=[ManagedFile(**file) for file in given["files"]]).changes()
    )


_MAPPING = {"type": "dict", "default": {}}
_NAMES = {"type": "list", "elements": "str", "default": []}
_RECORDS = {"type": "list", "elements": "dict", "default": []}
_MEMBER = {
    "member": {
        "type": "dict",
        "options": {
            **_spec(name="str", controller="bool", gpu="dict", cgroups="bool"),
            **_spec(accounting="raw", definition="str"),
            **dict.fromkeys(("cgroup_settings", "node_settings"), _MAPPING),
        },
    },
    **_spec(secret="str"),
}
_PARTITION = {
    **_spec(cloud="dict"),
    "name": {"type": "str", "required": True},
    "nodes": {"type": "list", "elements": "str"},
    "default": {"type": "bool", "default": False},
    "settings": _MAPPING,
}
_STORAGE = {
    **_spec(name="str", networks="raw", part="str", addresses="dict", members="list"),
    **_spec(is_limited="bool"),
    "shares": _RECORDS,
}
_BURN_IN = {
    **_spec(proof="dict", gate="dict", kernels="str", seconds="int", run="str", is_repair="bool"),
    **dict.fromkeys(("daemons", "only"), _NAMES),
}

STEPS = {
    "packages": Step(
        _applying(lambda g: Plan(changes=installer.installing(g["names"]))), {"names": _NAMES}
    ),
    "files": Step(_applying(_plan_deployment), {"files": _RECORDS}),
    "acceptance": Step(
        prove, _spec(gpu="dict", kernel="str", user="raw", timeout="raw", expected_gpus="raw")
    ),
    "burn_in_survey": Step(lambda given, _check: burn_in.survey(given), _BURN_IN),
    "burn_in": Step(lambda given, _check: burn_in.run(given), _BURN_IN),
    "evidence": Step(_collect_evidence, _spec(name="str", gate="dict")),
    "mirror_survey": Step(_survey_for_mirror, DETECTION),
    "storage_survey": Step(_showing(plan_storage), _STORAGE),
    "storage": Step(_share, _STORAGE),
    "slurm_gres": Step(
        _applying(lambda given: plan_gres(given["gpu"], None, given["path"])),
        _spec(gpu="dict", path="path"),
    ),
    "slurm_survey": Step(_showing(lambda given: plan_member(_member(given))), _MEMBER),
    "slurm_cluster": Step(
        _showing(survey_cluster),
        {
            **_spec(controller="str", accounting="raw", cgroups="bool"),
            "members": _RECORDS,
            "partitions": {**_RECORDS, "options": _PARTITION},
            "settings": _MAPPING,
        },
    ),
    "slurm_packages": Step(_applying(lambda given: plan_packages(_member(given))), _MEMBER),
    "slurm_files": Step(
        _applying(_configure), {**_MEMBER, **_spec(slurm_conf="str", gres_lines="str")}
    ),
    "slurm_controller": Step(_serve(daemons.plan_controller, joins=False), _MEMBER),
    "slurm_daemons": Step(_serve(daemons.plan_daemons, joins=True), _MEMBER),
    "slurm_cloud": Step(
        _applying(_plan_cloud),
        {
            **_spec(settings="dict", settings_only="bool"),
            "detection": {**_MAPPING, "options": DETECTION},
        },
    ),
    "spack": Step(
        _survey_spack,
        {
            **_spec(builder="bool", settings_only="bool", verify="bool", prefix="str"),
            **_spec(version="str", source="dict", packages_version="str", packages_source="dict"),
            **_spec(accept_aocc_eula="bool", aocc_version="str", rocm_externals="bool"),
            **dict.fromkeys(("mirrors", "config", "environments", "programs"), _MAPPING),
            "gfx_targets": _NAMES,
            "gpus": _RECORDS,
        },
    ),
    "openfoam_packages": Step(_applying(lambda _given: openfoam.plan_packages()), {}),
    "openfoam": Step(
        lambda given, check: {"changed": True, "msg": openfoam.submit(given, check=check)},
        {
            **_spec(user="str", script="str", case="str", spack_environment="str"),
            **_spec(ranks="int", iterations="int"),
            "sbatch_options": _NAMES,
        },
    ),
}
