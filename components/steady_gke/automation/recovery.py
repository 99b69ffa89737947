"""Recovers from a killed run: releases its lock, and resolves each pending operation in state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from steady_gke.automation.errors import Locked, StackError
from steady_gke.automation.handlers import gcp
from steady_gke.automation.handlers.registry import handler_of
from steady_gke.automation.pulumi_cli.locks import Lock, Locks, are_same, locks_of
from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.pulumi_cli.workspace import Workspace
from steady_gke.automation.reading import Clients, map_concurrently, read_only_run
from steady_gke.automation.renewal import Renewal, renewal
from steady_gke.clients.google import Google
from steady_gke.data import Json
from steady_gke.errors import Diagnosis, Kind
from steady_gke.stored.kinds import Role

_Action = Literal["imported", "forgotten", "refreshed", "cleared", "left", "deduplicated", "renewed"]


@dataclass(frozen=True)
class Repair:
    """What was done about one pending operation, or an entry that state has twice or from before a rotation."""

    action: _Action
    """`left`: it needs you, as when it may exist and nothing proves that it is this stack's."""
    urn: str
    subject: str
    reason: str

    def __str__(self) -> str:
        return f"{self.action} {self.subject}: {self.reason}"


@dataclass(frozen=True)
class Recovery:
    stack: str
    released: tuple[Lock, ...] | None
    """The released locks. None if the backend does not list its locks; any lock is released all the same."""
    repairs: tuple[Repair, ...]


def recover(workspace: Workspace, state: State, on_locks: Callable[[Locks], object] | None = None) -> Recovery:
    """Releases only the locks that it has judged, and replaces only the state that it has judged.

    `pulumi cancel` releases every lock, so they are read again just before. `pulumi stack import` takes the lock
    itself, and so fails if a run has started since.
    """
    locks = locks_of(workspace)
    if held := [lock for lock in locks or () if lock.alive]:
        raise _still_running(workspace, str(held[0]))
    if on_locks:
        on_locks(locks)
    # Read before any write, so that a failure here leaves the lock and the pending operations in place.
    repairs = judge(state, workspace.clients(state)) if state.pending else []
    copies, rotated = _copies(state), renewal(state, workspace.clients(state))
    if locks != ():
        _refuse_other_state(workspace, state)
        if not are_same(locks, now := locks_of(workspace)):
            raise _still_running(workspace, "; ".join(["its lock changed just now", *map(str, now or ())]))
        _release_lock(workspace)
    if repairs or copies or rotated.renewed:
        _refuse_other_state(workspace, state)
        workspace.replace_state(repaired(rotated.state, repairs))
    if targets := [f"--target={each.urn}" for each in repairs if each.action in ("imported", "refreshed")]:
        workspace.run("refresh", "--yes", "--skip-preview", *targets)
    repairs += [Repair("deduplicated", each.urn, each.name, "state listed it twice") for each in copies]
    return Recovery(workspace.stack, locks, (*repairs, *_after_rotation(rotated)))


def _after_rotation(rotated: Renewal) -> list[Repair]:
    advice = (
        "its cluster has a new address or CA, and state does not show that its kubeconfig would follow. Give it a "
        "`cluster_identifier`, run `pulumi up` without `--refresh`, and recover again"
    )
    renewed = [
        Repair("renewed", each.urn, f"{each.kind or 'Kubernetes provider'} {each.name}", "its cluster was rotated")
        for each in rotated.renewed
    ]
    return renewed + [
        Repair("left", each.urn, f"Kubernetes provider {each.name}", advice) for each in rotated.in_the_way
    ]


def _copies(state: State) -> list[Resource]:
    """Returns the entries that repeat an earlier one. Pulumi saves those if `--target` splits a rename."""
    first: dict[tuple[str, str], Resource] = {}
    current = (each for each in state.resources if not each.raw.get("delete"))
    return [each for each in current if first.setdefault((each.urn, each.id), each) is not each]


def _refuse_other_state(workspace: Workspace, judged: State) -> None:
    if workspace.export().deployment != judged.deployment:
        raise _still_running(workspace, "its state changed just now")


def _still_running(workspace: Workspace, evidence: str) -> Locked:
    return Locked(
        Diagnosis(
            Kind.LOCKED,
            f"A run is still at work on {workspace.stack}, so there is nothing to recover.",
            evidence=(evidence,),
            next_step="Let it end, or stop it with Ctrl-C. `steady-gke status` shows what it waits for.",
            rerun_helps=True,
        )
    )


def _release_lock(workspace: Workspace) -> None:
    try:
        workspace.pulumi("cancel", "--yes")
    except StackError as error:
        # Pulumi Cloud refuses to cancel when no update is running.
        if not any(words in str(error) for words in ("never been updated", "already completed", "[409]")):
            raise


def judge(state: State, clients: Clients) -> list[Repair]:
    """Returns one repair for each pending operation, in their order. It only reads."""
    return map_concurrently(partial(_repair, state, clients), state.pending)


def _repair(state: State, clients: Clients, step: Resource) -> Repair:
    subject = gcp.subject_of(step) if gcp.can_find(step) else f"{step.kind or step.type} {step.name}"
    action, reason = _decide(state, clients(step), step)
    return Repair(action, step.urn, subject, reason)


def _decide(state: State, google: Google, step: Resource) -> tuple[_Action, str]:
    if step.operation == "creating":
        return _decide_create(state, google, step)
    if step.operation == "deleting":
        # Google finishes a delete without us. A claim stays in state, so `up` waits for that and then recreates.
        gone = handler_of(step).is_deleting(read_only_run(google, step.name), state, step)
        if gone is not None:
            return ("forgotten", "it is deleted") if gone else ("cleared", "its delete never took effect")
    if not any(each.urn == step.urn for each in state.resources) or not step.raw.get("custom"):
        return "cleared", "it changed nothing"
    if step.kind and (step.operation == "updating" or step.role is Role.CLAIM):
        return "cleared", "the next run looks first, and goes on from what it finds"
    return "refreshed", f"it was {step.operation}"


def _decide_create(state: State, google: Google, step: Resource) -> tuple[_Action, str]:
    if gcp.can_find(step):
        return gcp.repair_create(google, state, step)
    if step.kind:
        return "cleared", "the next run finds whatever it created by its claim's mark"
    if step.type.startswith("pulumi:") or not step.raw.get("custom"):
        return "cleared", "it creates nothing in the cloud"
    if step.is_ours:
        return "cleared", "the next `up` applies it again"
    return "left", "steady-gke cannot look for this type. If it exists, `pulumi import` it or delete it"


def repaired(state: State, repairs: list[Repair]) -> Json:
    """Returns the state's document after these repairs, one for each of its pending operations."""
    copies = _copies(state)
    resources = [each.raw for each in state.resources if each not in copies]
    for step, repair in zip(state.pending, repairs, strict=True):
        if repair.action == "imported":
            # After a delete-before-replace, take the old entry's place: its dependents are listed after it.
            at = next((at for at, each in enumerate(resources) if each["urn"] == step.urn), len(resources))
            resources[at : at + 1] = [gcp.imported_entry(step)]
        elif repair.action == "forgotten":
            gone = {(each.urn, each.raw.get("id")) for each in (step, *gcp.confirmed_by(state, step))}
            resources = [each for each in resources if (each["urn"], each.get("id")) not in gone]
    urns = {each["urn"] for each in resources}
    deployment = {key: value for key, value in state.deployment.items() if key != "pending_operations"}
    return {
        **state.document,
        "deployment": deployment | {"resources": [_without_dangling_links(each, urns) for each in resources]},
    }


def _without_dangling_links(resource: Json, urns: set[str]) -> Json:
    kept = {key: value for key, value in resource.items() if key != "deletedWith" or value in urns}
    kept["dependencies"] = [urn for urn in resource.get("dependencies") or () if urn in urns]
    by_input = (resource.get("propertyDependencies") or {}).items()
    return kept | {"propertyDependencies": {key: [urn for urn in on or () if urn in urns] for key, on in by_input}}
