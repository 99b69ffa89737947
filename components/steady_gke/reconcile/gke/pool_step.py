"""Carries out a step of `hops` that upgrades a pool. The ControlPlane does that, ahead of the pool's own resource."""

from steady_gke.data import Json
from steady_gke.reconcile.core import marks, observe
from steady_gke.reconcile.core.conditions import existing_cluster
from steady_gke.reconcile.core.operations import Operations, errors_of
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.run_state import ClusterRunState
from steady_gke.reconcile.core.specs import ClusterSpec
from steady_gke.reconcile.core.wait import DONE, Run, Verdict
from steady_gke.reconcile.gke.node_upgrade import await_version, nodes_through, unfinished
from steady_gke.reconcile.gke.node_watch import NodeWatch
from steady_gke.reconcile.gke.pool_ownership import cluster_not_ours
from steady_gke.rules import POOL

_UPGRADES = ("UPGRADE_MASTER", "UPGRADE_NODES")


def upgrade_pool(run: Run, spec: ClusterSpec, cluster_state: ClusterRunState, seen: Json, wanted: Json) -> None:
    """Give a pool the `wanted` upgrade settings and version, and nothing else. Stops if its mark is not as `seen`."""
    operations, probe = Operations(run, spec.ref, spec.policy), Probe(run, spec.policy, cluster_state)
    watch = NodeWatch(run, spec.ref, probe, operations)
    has_upgraded = False

    def step() -> Verdict:
        nonlocal has_upgraded
        if pending := operations.follow():
            return pending
        if failed := operations.take_failure():
            raise run.fail(f"{run.subject} could not be upgraded: {errors_of(failed)[0]}")
        cluster = existing_cluster(run, spec.ref, spec.mark)
        if not marks.owns_cluster(spec.mark, cluster):
            raise cluster_not_ours(run.subject, cluster)
        pool = next((each for each in observe.pools(run.google, spec.ref, cluster) if each["name"] == seen["name"]), {})
        if not pool or marks.of_pool(pool) != marks.of_pool(seen):
            return DONE
        if pool.get("status") == "ERROR":
            run.quote(*observe.status_messages(pool))
        if running := operations.attach(lambda each: each.get("operationType") in _UPGRADES):
            return running
        calls = POOL.calls(wanted, frozenset(), pool, cluster)
        if not (calls or has_upgraded):
            calls = list(unfinished(pool, nodes_through(probe)(cluster, pool), operations.history).calls)
        if calls:
            verdict = operations.apply(calls[0])
            has_upgraded |= operations.accepted and "nodeVersion" in calls[0].body
            return verdict
        if spec.policy.readiness == "none":
            return DONE
        ready = watch.await_nodes(cluster, pool, least=0, reported_unhealthy=False)
        return await_version(probe, cluster, pool, operations.history) if ready.done else ready

    run.until(lambda: watch.during(step()))
