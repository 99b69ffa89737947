"""What is ready, what is awaited and what to do next, from state and Google alone."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from steady_gke.automation.locks import Lock, locks_of
from steady_gke.automation.parts import LiveCluster, Part, PartState
from steady_gke.automation.reading import side_by_side
from steady_gke.automation.state import Resource, State
from steady_gke.automation.workspace import Workspace
from steady_gke.clients.google import Google
from steady_gke.data import ClusterRef
from steady_gke.errors import Failure, Kind

Activity = Literal["idle", "running", "killed", "running or killed"]

_NEXT_STEPS = {
    "running": "A run is at work. Let it end.",
    "killed": "A run was killed. Run `steady-gke recover`, and then `pulumi up` or `pulumi destroy`.",
    "running or killed": "If the run is still at work, let it end. If it was killed, run `steady-gke recover`.",
}
_UNFINISHED = "The last run did not finish. `pulumi up` continues, and `pulumi destroy` removes what was made."


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    project: str
    location: str
    parts: tuple[Part, ...]
    unfinished: bool
    """Whether the last `up` has not seen all of it through."""

    @property
    def state(self) -> PartState:
        states = [part.state for part in self.parts]
        return min([*states, "waiting" if self.unfinished else "ready"], key=get_args(PartState).index)


@dataclass(frozen=True)
class Status:
    stack: str
    activity: Activity
    locks: tuple[Lock, ...] | None
    """None if the backend does not show its locks."""
    clusters: tuple[ClusterStatus, ...]

    @property
    def ready(self) -> bool:
        return all(cluster.state == "ready" for cluster in self.clusters)

    @property
    def next_step(self) -> str:
        return _NEXT_STEPS.get(self.activity, _UNFINISHED if any(each.unfinished for each in self.clusters) else "")


def of_stack(workspace: Workspace, state: State) -> Status:
    locks = locks_of(workspace)
    activity = _activity(locks, state)
    clusters = of_clusters(state, workspace.google(state), at_work=activity.startswith("running"))
    return Status(workspace.stack, activity, locks, clusters)


def _activity(locks: tuple[Lock, ...] | None, state: State) -> Activity:
    lives = {lock.alive for lock in locks or ()}
    if True in lives:
        return "running"
    if None in lives or (locks is None and state.pending):
        return "running or killed"
    return "killed" if locks or state.pending else "idle"


def of_clusters(state: State, google: Google, *, at_work: bool) -> tuple[ClusterStatus, ...]:
    groups: dict[ClusterRef, list[Resource]] = defaultdict(list)
    for resource in state.resources:
        if resource.kind and resource.is_standing:
            groups[resource.cluster].append(resource)
    return tuple(side_by_side(partial(_of_cluster, google, at_work), groups.values()))


def _of_cluster(google: Google, at_work: bool, resources: list[Resource]) -> ClusterStatus:
    ref = resources[0].cluster
    by_mark = {each.inputs["mark"]: each for each in resources if each.kind in ("ControlPlane", "Pool")}
    claims = [each for each in resources if each.kind in ("ClusterClaim", "PoolClaim")]

    def parts() -> list[Part]:
        live = LiveCluster(google, resources[0])
        return [part for claim in claims for part in _or_unknown(claim.name, partial(of_claim, live, claim))]

    def of_claim(live: LiveCluster, claim: Resource) -> list[Part]:
        look = live.pool if claim.kind == "PoolClaim" else live.control_plane
        return [look(claim, by_mark.get(claim.id), at_work)]

    found = _or_unknown("cluster", parts)
    return ClusterStatus(ref.name, ref.project, ref.location, tuple(found), _is_unfinished(resources, claims, by_mark))


def _is_unfinished(resources: list[Resource], claims: list[Resource], by_mark: dict[str, Resource]) -> bool:
    """A claim counts its revision before the work starts, and `Ready` comes after all else."""
    applied = {mark: each.outputs["revision"] for mark, each in by_mark.items()}
    guarded = {each.inputs.get("mark") for each in resources if each.kind == "Ready"}
    return not claims or any(
        applied.get(claim.id) != claim.outputs["revision"] or (claim.kind == "ClusterClaim" and claim.id not in guarded)
        for claim in claims
    )


def _or_unknown(name: str, look: Callable[[], list[Part]]) -> list[Part]:
    try:
        return look()
    except Failure as failure:
        said = failure.diagnosis
        if said.kind is Kind.CREDENTIALS:
            raise
        return [Part(name, "unknown", said.summary, google_said=said.google_said, cause=said.cause)]
