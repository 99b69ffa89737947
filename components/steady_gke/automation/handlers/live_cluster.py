"""What the handlers of a control plane and of its node pools both read from GKE."""

from dataclasses import replace
from functools import partial

from steady_gke.automation.handlers.lifecycle import Lifecycle, PoolVersions, lifecycle_of, versions_of_pools
from steady_gke.automation.handlers.results import Part, PartState
from steady_gke.automation.reading import ReadOnlyHost, TimeLimit, read_only_run
from steady_gke.clients.google import Google
from steady_gke.data import ClusterRef, Json
from steady_gke.errors import Failure
from steady_gke.reconcile.core import marks, observe, operations
from steady_gke.reconcile.core.conditions import GONE
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.recognition import explain
from steady_gke.reconcile.core.run_state import ClusterRunState
from steady_gke.reconcile.core.specs import Policy
from steady_gke.reconcile.gke.node_watch import Examination, failed_scale_up

_BROKEN = ("ERROR", "DEGRADED", "RUNNING_WITH_ERROR")
# No part's state depends on the end of support, so it is retried and awaited only briefly.
_UPGRADE_INFO_RETRY_SECONDS = 2
_UPGRADE_INFO_SECONDS = 10


class LiveCluster:
    """A snapshot of a cluster and its operations. In each method, `pool` is None for the control plane."""

    def __init__(self, google: Google, ref: ClusterRef) -> None:
        self.ref = ref
        self.run_state = ClusterRunState()
        run = self._run = read_only_run(google, f"Cluster {ref.name}")
        self.cluster = run.read(lambda: observe.cluster(google, ref))
        self._operations = run.read(lambda: operations.list_operations(google, ref))
        self._pool_versions: tuple[PoolVersions, ...] | None = None

    def lifecycle(self) -> Lifecycle | None:
        """Returns the versions and dates as GKE reports them, without asking the Kubernetes API."""
        if self.cluster is None:
            return None
        run = read_only_run(self._run.google, "it", seconds=_UPGRADE_INFO_RETRY_SECONDS)
        fetch = partial(run.google.get, "container", f"{self.ref.path}:fetchClusterUpgradeInfo")
        try:
            info = TimeLimit(_UPGRADE_INFO_SECONDS).read(lambda: run.read(fetch))
        except Failure as failure:
            return replace(lifecycle_of(self.cluster, {}), unread=(f"end of support: {failure.diagnosis.summary}",))
        return lifecycle_of(self.cluster, info)

    def pool_versions(self, policy: Policy) -> tuple[PoolVersions, ...]:
        """Returns the versions of every pool. The first call lists the cluster's nodes, if it can."""
        if self._pool_versions is None:
            probe, cluster = Probe(self._run, policy, self.run_state), self.cluster or {}
            try:
                nodes = probe.peek(cluster, lambda api: api.items("/api/v1/nodes"))
            except Failure:  # A cluster that is starting may reject a token that Google has just accepted.
                nodes = None
            self._pool_versions = versions_of_pools(cluster, nodes)
        return self._pool_versions

    def carries(self, mark: str) -> bool:
        """Returns whether the cluster has this mark. One response without it proves nothing."""
        if self.cluster and marks.owns(mark, marks.of_cluster(self.cluster)):
            return True
        again = self._run.read(lambda: observe.cluster(self._run.google, self.ref, mark))
        return again is not None and marks.owns(mark, marks.of_cluster(again))

    def absent_part(self, name: str, pool: str | None, *, recorded: bool, at_work: bool) -> Part:
        """Returns the status of a control plane or a pool that GKE does not have."""
        if recorded and not at_work:
            return Part(name, "missing", "state lists it, and Google does not have it").blaming(GONE)
        part = Part(name, "waiting" if at_work else "missing", "it does not exist")
        latest = self._latest_operation(pool)
        return self.with_operation(part, pool) if latest and operations.errors_of(latest) else part

    def reported_part(self, name: str, live: Json, pool: str | None) -> Part:
        """Returns the status as GKE reports it, without asking the Kubernetes API."""
        status, latest = live.get("status", "not reporting a status"), self._latest_operation(pool)
        running = latest is not None and operations.is_running(latest)
        if status == "RUNNING" and not running:
            return Part(name, "ready", status)
        state: PartState = "failed" if status in _BROKEN and not running else "waiting"
        part = Part(name, state, f"it is {status}", google_said=tuple(observe.status_messages(live)))
        return self.with_operation(part, pool)

    def with_operation(self, part: Part, pool: str | None) -> Part:
        """Adds the latest operation, its errors and their likely cause."""
        latest = self._latest_operation(pool)
        if latest is not None:
            messages = tuple(dict.fromkeys((*operations.errors_of(latest), *part.google_said)))
            operation = f"{operations.describe(latest)} ({latest.get('status', 'RUNNING')})"
            part = replace(part, since=latest.get("startTime", ""), operation=operation, google_said=messages)
        return part.blaming(explain(part.google_said))

    def with_machines(self, part: Part, pool: Json, policy: Policy) -> Part:
        """Adds what the pool's machines show: why its nodes are not Ready, or else why it cannot get more."""
        probe, cluster = Probe(self._run, policy, self.run_state), self.cluster or {}
        if part.state == "ready":
            finding = failed_scale_up(probe, cluster, pool)
            detail = f"{part.detail}, but it cannot scale up" if finding.evidence else part.detail
            return replace(part, detail=detail).with_finding(finding)
        if pool.get("status") == "STOPPING":
            return part
        return part.with_finding(Examination(self._run.google, self.ref, probe).of_pool(cluster, pool))

    def _latest_operation(self, pool: str | None) -> Json | None:
        own = [each for each in self._operations if operations.pool_of(each) == pool]
        return next(reversed(list(filter(operations.is_running, own)) or own), None)


def skipped_checks(host: ReadOnlyHost) -> tuple[str, ...]:
    """Returns the warnings of a run whose subject is "it", without that prefix."""
    return tuple(warning.removeprefix("it: ") for warning in host.warnings)


def deletes_under_way(google: Google, ref: ClusterRef, cluster: Json | None) -> set[str | None]:
    """Returns the names of the pools that GKE is deleting, and None if the whole cluster is deleted or going."""
    if cluster is None or cluster.get("status") == "STOPPING":
        return {None}
    running = filter(operations.is_running, operations.list_operations(google, ref))
    return {operations.pool_of(each) for each in running if each.get("operationType", "").startswith("DELETE")}
