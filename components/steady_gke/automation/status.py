"""Reports what is ready, what is awaited and what to do next, without running the engine."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from operator import or_
from typing import Literal, get_args

from steady_gke.automation import drift
from steady_gke.automation.handlers.base import Handler, StatusContext
from steady_gke.automation.handlers.lifecycle import Lifecycle
from steady_gke.automation.handlers.live_cluster import LiveCluster
from steady_gke.automation.handlers.registry import handler_of
from steady_gke.automation.handlers.results import Part, PartState
from steady_gke.automation.pulumi_cli.locks import Lock, locks_of
from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.pulumi_cli.status_state import export_for_status
from steady_gke.automation.pulumi_cli.workspace import Workspace
from steady_gke.automation.reading import Clients, TimeLimit, in_background, map_concurrently
from steady_gke.clients.google import Google
from steady_gke.data import ClusterRef
from steady_gke.errors import Failure, Kind
from steady_gke.secrecy import Secrets
from steady_gke.secrecy.messages import hide
from steady_gke.stored.decode import policy_of
from steady_gke.stored.kinds import KINDS, Role
from steady_gke.stored.properties import ClaimProps, ConvergingProps, Marked

Activity = Literal["idle", "running", "killed", "running or killed"]

_NEXT_STEPS = {
    "running": "A run is at work. Let it end.",
    "killed": "A run was killed. Run `steady-gke recover`, and then `pulumi up` or `pulumi destroy`.",
    "running or killed": "If the run is still at work, let it end. If it was killed, run `steady-gke recover`.",
}
_UNFINISHED = "The last run did not finish. `pulumi up` continues, and `pulumi destroy` removes what was created."
_COMPLETED_BY = {kind.completes: kind.name for kind in KINDS.values() if kind.completes}


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    project: str
    location: str
    parts: tuple[Part, ...]
    unfinished: bool
    """Whether the last `up` stopped before it had finished this cluster."""
    lifecycle: Lifecycle | None = None
    """None if GKE does not show the cluster, or the stack has neither its control plane nor a pool."""

    @property
    def state(self) -> PartState:
        states: list[PartState] = [*(part.state for part in self.parts), "waiting" if self.unfinished else "ready"]
        return min(states, key=get_args(PartState).index)


@dataclass(frozen=True)
class Status:
    stack: str
    activity: Activity
    locks: tuple[Lock, ...] | None
    """None if the backend does not list its locks, or `status_all` had no reason to ask it."""
    clusters: tuple[ClusterStatus, ...]

    @property
    def ready(self) -> bool:
        """Whether the stack has clusters, and all of them are ready."""
        return bool(self.clusters) and all(cluster.state == "ready" for cluster in self.clusters)

    @property
    def next_step(self) -> str:
        return _NEXT_STEPS.get(self.activity, _UNFINISHED if any(each.unfinished for each in self.clusters) else "")


def of_stack(workspace: Workspace, state: State, *, among_many: bool = False) -> Status:
    """With `among_many`, it starts the CLI for the locks only if state shows a run that has not finished."""
    locks = locks_of(workspace, ask=not among_many or bool(state.pending) or any(map(_is_unfinished, _groups(state))))
    if locks == () and state.pending:
        # The run may have ended since state was read, and would then pass for a killed one.
        state = export_for_status(workspace) if among_many else workspace.export()
        locks = locks_of(workspace)
    activity = _activity(locks, state)
    at_work = activity.startswith("running")
    clusters = of_clusters(state, workspace.clients(state), at_work=at_work, timeout=workspace.timeout)
    return Status(workspace.stack, activity, locks, clusters)


def _activity(locks: tuple[Lock, ...] | None, state: State) -> Activity:
    alive = {lock.alive for lock in locks or ()}
    if True in alive:
        return "running"
    if None in alive or (locks is None and state.pending):
        return "running or killed"
    return "killed" if locks or state.pending else "idle"


def of_clusters(
    state: State, clients: Clients, *, at_work: bool, timeout: float | None = None
) -> tuple[ClusterStatus, ...]:
    """`timeout` limits the seconds for each part. The parts that follow a slower one in its cluster are not read."""
    groups = _groups(state)
    started = map_concurrently(partial(_of_cluster, clients, state, at_work, timeout), groups)
    # If preflight refused a cluster, state has only its component, without a project or a location.
    parents = {each.raw["parent"] for group in groups for each in group}
    not_started = [each for each in state.components("Cluster") if each.urn not in parents]
    nothing = Part("control plane", "waiting" if at_work else "missing", "nothing of it has been created")
    return (*started, *(ClusterStatus(each.name, "", "", (nothing,), unfinished=True) for each in not_started))


def _groups(state: State) -> list[list[Resource]]:
    """Returns the resources of each cluster."""
    groups: dict[ClusterRef, list[Resource]] = defaultdict(list)
    for resource in state.resources:
        if resource.kind and resource.is_present:
            groups[resource.cluster].append(resource)
    return list(groups.values())


def _cloud_objects(resources: list[Resource]) -> dict[str, Resource]:
    return {each.inputs_as(Marked)["mark"]: each for each in resources if each.role is Role.CLOUD_OBJECT}


def _of_cluster(
    clients: Clients, state: State, at_work: bool, timeout: float | None, resources: list[Resource]
) -> ClusterStatus:
    ref, limit = resources[0].cluster, TimeLimit(timeout)
    cloud_objects = _cloud_objects(resources)
    drift_of = partial(drift.of_resources, state=state, clients=clients)

    @cache
    def context(google: Google) -> StatusContext:
        # A future keeps a failure too, so that each part does not wait for it again.
        reading = cache(lambda: in_background(lambda: LiveCluster(google, ref)))
        return StatusContext(google, state, at_work, cloud_objects, lambda: reading().result(), drift_of)

    claim = next((each for each in resources if each.kind in ("ClusterClaim", "PoolClaim")), None)
    lifecycle = None
    # What GKE alone tells comes first, so that a Kubernetes API that hangs does not hide it. The parts report failures.
    with suppress(Failure):
        if claim:
            live = context(clients(claim)).live_cluster
            lifecycle = limit.read(lambda: live().lifecycle())
    parts = tuple(
        part.without(_secrets_of(each, cloud_objects))
        for each in resources
        if (part := _part_of(context(clients(each)), each, limit))
    )
    if claim and lifecycle:
        with suppress(Failure):
            lifecycle = replace(lifecycle, pools=limit.read(lambda: live().pool_versions(policy_of(claim.inputs))))
        secrets = reduce(or_, (each.secrets for each in resources))
        lifecycle = lifecycle.hiding(lambda text: hide(text, secrets))
    return ClusterStatus(ref.name, ref.project, ref.location, parts, _is_unfinished(resources), lifecycle)


def _part_of(context: StatusContext, resource: Resource, limit: TimeLimit) -> Part | None:
    """Returns the resource's status, which is `unknown` if it cannot be read."""
    read = handler_of(resource).status
    if read is Handler().status:
        return None
    try:
        return limit.read(partial(read, context, resource))
    except Failure as failure:
        diagnosis = failure.diagnosis
        if diagnosis.kind is Kind.CREDENTIALS:
            raise
        return Part(
            resource.name, "unknown", diagnosis.summary, google_said=diagnosis.google_said, cause=diagnosis.cause
        )


def _secrets_of(resource: Resource, cloud_objects: dict[str, Resource]) -> Secrets:
    """Returns the resource's secrets. A claim reports for its cloud object, which knows the fields that hold them."""
    return resource.secrets | cloud_objects.get(resource.id, resource).secrets


def _is_unfinished(resources: list[Resource]) -> bool:
    return _has_incomplete_component(resources) or _has_unapplied_edit(resources, _cloud_objects(resources))


def _has_incomplete_component(resources: list[Resource]) -> bool:
    started = {each.raw["parent"] for each in resources if each.component in _COMPLETED_BY}
    complete = {each.raw["parent"] for each in resources if _COMPLETED_BY.get(each.component) == each.kind}
    return started != complete


def _has_unapplied_edit(resources: list[Resource], cloud_objects: dict[str, Resource]) -> bool:
    """Returns whether a claim's revision, which rises before the work starts, is not its cloud object's."""
    claimed = {each.id: each.outputs_as(ClaimProps).get("revision") for each in resources if each.role is Role.CLAIM}
    return any(
        claimed.get(mark) != each.outputs_as(ConvergingProps)["revision"]
        for mark, each in cloud_objects.items()
        if "revision" in each.inputs  # A Mesh has only an output of that name, which means something else.
    )
