"""From a host's plan to what its roll is asked for, and to the task file that comes next."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._base.plan import Impact
from ...module_utils._maintenance.marks import Standing
from ...module_utils._maintenance.record import ACCEPTANCE, MAINTAIN, REPAIR, Phase, Record
from .._inventory.host import Host
from .._inventory.maintenance import ROLE, Settings
from .._inventory.placement import Placement
from .identity import this_run
from .machine import Goal, Request
from .remote import View


def view_of(host: Host) -> View | None:
    raw = host.state.get(ROLE, {}).get("view")
    return View.parse(raw) if raw else None


def slurm_standing(host: Host) -> Standing | None:
    raw = host.state.get(ROLE, {}).get("slurm", {}).get("standing")
    return Standing.parse(raw) if raw else None


def disturbing_roles(host: Host) -> list[str]:
    return [role for role, changes in host.changes.items() if any(c.disruptive for c in changes)]


def loses_rocm(host: Host) -> bool:
    is_removed = host.maintenance is not None and host.maintenance.rocm_state == "absent"
    return is_removed and "rocm" in disturbing_roles(host)


def may_drain(host: Host) -> bool:
    """A Slurm node that loses its ROCm must not stay in service, even without gpu_drain."""
    if not (settings := host.maintenance) or host.scope != "site":
        return False
    return bool(settings.drain or host.job or (loses_rocm(host) and slurm_standing(host)))


def is_taken_out(host: Host) -> bool:
    """Whether it will be emptied for its change, as far as the host alone can tell."""
    view, standing = view_of(host), slurm_standing(host)
    was_left = bool(view and view.record) or bool(standing and standing.marks.roll)
    return may_drain(host) or (host.scope == "site" and was_left)


def drains(host: Host, node: Placement) -> bool:
    return bool(host.pending and host.impact) and (may_drain(host) or node.is_out)


def verifiable(host: Host) -> frozenset[str]:
    """The roles whose debts an empty plan would pay. An unmanaged ROCm's plan is always empty."""
    is_unmanaged = host.maintenance is not None and host.maintenance.rocm_state == "unmanaged"
    return frozenset(host.checked) - ({"rocm"} if is_unmanaged else set())


def can_advance(host: Host, node: Placement) -> bool:
    return node.is_unfinished and not (node.owed and verifiable(host).isdisjoint(node.owed))


def is_stuck(host: Host) -> bool:
    """Whether a run has left it held, and a proof is all that it needs."""
    record = (view := view_of(host)) and view.record
    if not record or record.is_held_by(this_run().run):
        return False
    is_held = record.phase is Phase.HELD or REPAIR in record.owed
    return is_held and verifiable(host).issuperset(record.owed_roles)


def suspects(host: Host) -> list[str]:
    """What a node without a record may owe."""
    asked = host.maintenance.vital_roles if host.maintenance else []
    half_done = ["rocm"] * host.state.get(ROLE, {}).get("has_unfinished_rocm", False)
    return [*half_done, *asked] or ["rocm"]


def burn_in(host: Host) -> int:
    """The seconds of it that this run asks of the node."""
    settings = host.maintenance
    return settings.burn_in if settings and (settings.acceptance or host.job == REPAIR) else 0


def claim(host: Host, settings: Settings, node: Placement, role: str | None = None) -> Record:
    roles = [*(disturbing_roles(host) if host.pending else ()), *filter(None, [role])]
    owed = tuple(dict.fromkeys((*roles, *[ACCEPTANCE] * settings.acceptance)))
    stays = node.scheduler == "kubernetes" and settings.membership != "off"
    return Record(
        this_run(),
        node.scheduler,
        node.name,
        gpus=host.cards,
        expected_gpus=settings.gate.expected_gpus,
        asked=owed,
        owed=owed,
        acceptance_user=settings.acceptance_user,
        burn_in=burn_in(host),
        services=tuple(settings.services),
        note=settings.note,
        leaves=settings.rocm_state == "absent" and "rocm" in host.checked and not stays,
    )


def request(
    host: Host, settings: Settings, node: Placement, goal: Goal, role: str | None = None
) -> Request:
    return Request(
        goal,
        claim(host, settings, node, role),
        Impact(host.impact if host.pending or host.outcome == "waiting" else 0),
        may_drain=may_drain(host),
        has_held=node.holds,
        checks_rocm="rocm" in host.checked,
        verified=verifiable(host),
        cause=host.problems[0].splitlines()[0] if host.problems else "",
        has_timed_out=host.outcome == "waiting",
        is_called_off=host.outcome == "not_run",
    )


def begin(host: Host, node: Placement, *, check: bool) -> None:
    """`node` is as the preflight found it, which may be long ago."""
    if host.problems:
        return
    view = view_of(host)
    # A person has put the held node back in service, and only its record is left.
    if host.job == REPAIR and not (node.is_out or host.state["gpu_health"].get("findings")):
        host.pending, host.changes = [], {}
    if MAINTAIN in host.pending:
        _settle_debt(host, node)
    if host.problems:
        return
    host.node, host.is_drained_for_change = node, drains(host, node)
    is_unfinished = node.is_unfinished or bool(view and view.record)
    if (host.is_drained_for_change or is_unfinished) and not check:
        host.next_step = "drain"


def _settle_debt(host: Host, node: Placement) -> None:
    """Of an earlier maintain. A node that a person has put back in service owes nothing."""
    state = host.state[MAINTAIN]
    if not node.is_out and state["only_owes"]:
        host.pending, host.changes = [], {}
    elif node.is_out and state["owed_tasks"] not in (None, state["wish"]["tasks"]):
        host.stop(
            "refused",
            f"The tasks in {state['owed_tasks']} have not passed here. Run again with that file as "
            "gpu_maintenance_tasks, or put the node back in service yourself.",
        )


def go_on(before: Host, after: Host, *, repartitioned: bool, check: bool) -> None:
    """After the change was verified, or has failed."""
    after.node, after.is_drained_for_change = before.node, before.is_drained_for_change
    after.maintenance, after.next_step = before.maintenance, ""
    if check or before.scope != "site":
        return
    view, node = view_of(after), after.node
    # A change that the plan did not foresee takes the node in the middle of a role.
    if node and view and view.record and view.record.is_held_by(this_run().run):
        node = after.node = replace(node, holds=True, has_held=True)
    holds = node is not None and node.holds
    if after.problems:
        after.next_step = "hold" if holds else ""
    elif holds or (repartitioned and disturbing_roles(before)):
        after.next_step = "return"
