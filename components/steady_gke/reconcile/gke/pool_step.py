"""Upgrades a pool, or waits for its nodes, before a hop. The ControlPlane does that, ahead of the pool's resource."""

from dataclasses import replace

from steady_gke import versions
from steady_gke.data import Json
from steady_gke.errors import Failure, Kind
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
from steady_gke.rules import POOL, Change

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
        cluster, pool = _read(run, spec, seen)
        if not pool:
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


def await_pool(run: Run, spec: ClusterSpec, cluster_state: ClusterRunState, seen: Json, hop: Change) -> None:
    """Wait for an upgraded pool's nodes as `upgrade_pool` does, so that a rerun asks what the failed run asked."""
    if spec.policy.readiness == "none":
        return
    target, accepted = versions.minor(hop.after), spec.policy.accepted_upgrade
    if versions.parse(accepted) is not None and versions.meets(accepted, target):
        run.warn(f"{run.subject}: `accept_upgrade_risks` skips the wait for its nodes before {target}.")
        return
    watch = NodeWatch(run, spec.ref, Probe(run, spec.policy, cluster_state), Operations(run, spec.ref, spec.policy))

    def step() -> Verdict:
        cluster, pool = _read(run, spec, seen)
        return watch.await_nodes(cluster, pool, least=0, reported_unhealthy=False) if pool else DONE

    try:
        run.until(step)
    except Failure as failure:
        if failure.diagnosis.kind is not Kind.NOT_READY:
            raise
        raise _held(failure, versions.minor(hop.before), target) from None


def _read(run: Run, spec: ClusterSpec, seen: Json) -> tuple[Json, Json]:
    """The live cluster and pool. The pool is empty if it is gone, or if its mark is not as `seen`."""
    cluster = existing_cluster(run, spec.ref, spec.mark)
    if not marks.owns_cluster(spec.mark, cluster):
        raise cluster_not_ours(run.subject, cluster)
    pool = next((each for each in observe.pools(run.google, spec.ref, cluster) if each["name"] == seen["name"]), {})
    return cluster, pool if marks.of_pool(pool) == marks.of_pool(seen) else {}


def _held(failure: Failure, present: str, target: str) -> Failure:
    found = failure.diagnosis
    return Failure(
        replace(
            found,
            summary=f"{found.summary} The control plane stays at {present}, because a minor upgrade cannot be undone.",
            inputs=(*found.inputs, "kubernetes_version", "accept_upgrade_risks"),
            next_step=f"{found.next_step} An edit of the pool comes after the control plane's upgrade: to apply it "
            f'first, set `kubernetes_version: "{present}"` for one run. To upgrade anyway, set '
            f'`accept_upgrade_risks: "{target}"`.',
        )
    )
