"""A stack that stays open for many reads, so that it signs in once and keeps its connections."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

from steady_gke.automation import status
from steady_gke.automation.errors import StackError, typed_errors
from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.pulumi_cli.workspace import Workspace
from steady_gke.automation.reading import map_concurrently, read_only_run
from steady_gke.automation.stack import Stack
from steady_gke.clients.google import Google
from steady_gke.clients.kubernetes import Route, route_to
from steady_gke.data import ClusterRef, dig
from steady_gke.reconcile.core import marks
from steady_gke.reconcile.core.conditions import existing_cluster
from steady_gke.stored.decode import policy_of
from steady_gke.stored.kinds import Role

_EXPORT_SECONDS = 120.0


@dataclass(frozen=True)
class Entrance:
    """Where a cluster's Kubernetes API is now, and the client that has the stack's identity for it."""

    cluster: ClusterRef
    route: Route
    google: Google


class LiveStack:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._opened = ExitStack()
        self._workspace: Workspace | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def status(self) -> status.Status | StackError:
        """Returns the status, or why it could not be read."""
        try:
            with typed_errors():
                return status.of_stack(*self._read_state())
        except StackError as error:
            return error

    def entrances(self) -> list[Entrance]:
        """Returns one for each cluster that the stack has, or has a pool or an object in. Its own come first."""
        with typed_errors():
            workspace, state = self._read_state()
            clients = workspace.clients(state)
            first: dict[ClusterRef, Resource] = {}
            for each in sorted(state.resources, key=_own_claims_first):
                if each.kind and each.is_present and dig(each.inputs, "policy.endpoint"):
                    first.setdefault(each.cluster, each)
            return map_concurrently(lambda each: _entrance(clients(each), each), first.values())

    def _read_state(self) -> tuple[Workspace, State]:
        if self._workspace is not None:
            return self._workspace, _export(self._workspace)
        opened = self._stack._source.open(to_run_program=False, export=_export)
        self._workspace, state = self._opened.enter_context(opened)
        return self._workspace, state


def _export(workspace: Workspace) -> State:
    return replace(workspace, timeout=_EXPORT_SECONDS).export()


def _own_claims_first(resource: Resource) -> tuple[bool, bool]:
    return resource.kind != "ClusterClaim", resource.role is not Role.CLAIM


def _entrance(google: Google, resource: Resource) -> Entrance:
    ref, policy = resource.cluster, policy_of(resource.inputs)
    run = read_only_run(google, f"Cluster {ref.name}")
    mark = resource.id if resource.kind == "ClusterClaim" else None
    cluster = run.read(lambda: existing_cluster(run, ref, mark))
    # An `up` that changes nothing does not notice that another cluster has taken the name.
    if mark and not marks.owns_cluster(mark, cluster):
        raise run.fail(f"Cluster {ref.name} does not carry this stack's mark. `steady-gke drift` tells more.")
    route = route_to(cluster, policy.endpoint, policy.proxy)
    if route is None:
        raise run.fail(f"Cluster {ref.name} has no endpoint for kubernetes_endpoint: {policy.endpoint}.")
    return Entrance(ref, route, google)
