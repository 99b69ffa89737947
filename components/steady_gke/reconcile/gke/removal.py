"""Removes a logical pool. It is retired if its cluster stays, and just deleted if the cluster goes too."""

import shlex
from collections.abc import Sequence
from functools import partial

from steady_gke.data import Json
from steady_gke.errors import Failure
from steady_gke.reconcile.core import marks, observe
from steady_gke.reconcile.core.causes import Cause
from steady_gke.reconcile.core.conditions import Debounce
from steady_gke.reconcile.core.operations import Operations, errors_of
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.run_state import RunState
from steady_gke.reconcile.core.specs import PoolRemoval, WantedPool
from steady_gke.reconcile.core.wait import DONE, Retry, Run, Verdict
from steady_gke.reconcile.gke import autoscaler, delete, pool_ownership, successors
from steady_gke.reconcile.gke.retirement import Replacement, Retirement, lift_cordons
from steady_gke.reconcile.gke.room import may_take_pods_of
from steady_gke.reconcile.gke.rotation import DisruptionLock
from steady_gke.rules import POOL
from steady_gke.rules.ignored import carrying

# A cluster in ERROR that has refused a delete for this long is not merely busy.
_BROKEN_SECONDS = 30.0


def remove_pool(run: Run, removal: PoolRemoval, run_state: RunState) -> None:
    """Delete the cloud pools of one logical pool, as far as they are this stack's, and wait until they are gone."""
    remover = _PoolRemover(run, removal, run_state)
    with remover.disruption_lock:
        run.until(remover.step)


class Departure:
    """Retires a pool that the inputs no longer have, once the pools that they have are Ready."""

    def __init__(self, run: Run, removal: PoolRemoval, run_state: RunState, operations: Operations) -> None:
        from steady_gke.reconcile.gke.node_watch import NodeWatch  # a preview does not need it

        self._run = run
        self._removal = removal
        self._operations = operations
        self._cluster_state = run_state.of(removal.ref)
        self._probe = Probe(run, removal.policy, self._cluster_state)
        watch = NodeWatch(run, removal.ref, self._probe, operations)
        self._successors = successors.Successors(run, watch, may_appear=removal.moving)
        self._retirement = Retirement(run, removal.ref, self._probe, operations, removal.drain_parallelism)
        self._nowhere_to_go = Debounce()
        self._uncordoned: set[str] = set()

    def step(self, cluster: Json, pools: list[Json], old: Json, otherwise: Sequence[WantedPool] = ()) -> Verdict:
        """`otherwise` are the pools to wait for if this run knows of none in the inputs."""
        wanted = list(self._cluster_state.wanted_pools.values() or otherwise)
        others = [pool for pool in pools if pool is not old and pool["name"] not in self._cluster_state.leaving_pools]
        is_last = not wanted and not successors.can_take_pods(self._run, cluster, others)
        if unconfirmed := self._nowhere_to_go.confirm(is_last):
            return unconfirmed
        if is_last:
            self._run.warn(f"{self._run.subject}: {old['name']} is not drained, because no pool could take its Pods.")
            return self._operations.delete(self._removal.ref.pool_path(old["name"]), f"deleting {old['name']}")

        def successors_ready() -> Verdict:
            return self._retirement.with_room(self._ready(cluster, pools, old, wanted), cluster, old, others)

        return self._retirement.step(cluster, old, successors_ready, self._replacement(cluster, pools))

    def release_hold(self, cluster: Json, pools: list[Json]) -> Verdict | None:
        """Restore the limits of the pool that was renamed from this one."""
        new = self._replacement(cluster, pools)
        call = autoscaler.set_limits(new.body, new.live, cluster) if new else None
        return self._operations.apply(call) if call else None

    def _replacement(self, cluster: Json, pools: list[Json]) -> Replacement | None:
        for wanted in list(self._cluster_state.wanted_pools.values()):
            if wanted.renamed_from == self._removal.name and (live := successors.cloud_pool_of(wanted, pools)):
                return Replacement(carrying(POOL.rules, wanted.body_of(live), live, cluster), live)
        return None

    def _ready(self, cluster: Json, pools: list[Json], old: Json, wanted: list[WantedPool]) -> Verdict:
        may_get_pods = partial(may_take_pods_of, self._run, self._probe, cluster, old)
        verdict = self._successors.ready(cluster, pools, wanted, may_get_pods)
        # In a move, other pools may be rotating, and their cordons are meant.
        if verdict.done and self._cluster_state.has_responded and not self._removal.moving:
            for pool in filter(None, (successors.cloud_pool_of(each, pools) for each in wanted)):
                if pool["name"] not in self._uncordoned:
                    lift_cordons(self._run, self._probe, cluster, pool)
                    self._uncordoned.add(pool["name"])
        return verdict


class _PoolRemover:
    def __init__(self, run: Run, removal: PoolRemoval, run_state: RunState) -> None:
        self._run = run
        self._removal = removal
        self._cluster_state = run_state.of(removal.ref)
        self._operations = Operations(run, removal.ref, removal.policy)
        self._departure = Departure(run, removal, run_state, self._operations)
        self.disruption_lock = DisruptionLock(run, removal.name, self._cluster_state, self._operations)
        self._foreign = Debounce()

    def step(self) -> Verdict:
        run, removal = self._run, self._removal
        if pending := self._operations.follow():
            return pending
        if failed := self._operations.take_failure():
            raise run.fail(f"{run.subject} could not be prepared for its delete: {errors_of(failed)[0]}")
        cluster = observe.cluster(run.google, removal.ref, removal.cluster_mark)
        if cluster is None:
            return DONE
        pools = observe.pools(run.google, removal.ref, cluster, removal.mark)
        is_ours = self._is_ours(cluster)
        doomed = self._marked(pools)
        if unconfirmed := self._foreign.confirm(bool(doomed) and not is_ours):
            return unconfirmed
        if not is_ours:
            doomed = self._in_foreign_cluster(cluster, doomed)
        if doomed:
            self._cluster_state.leaving_pools.update(pool["name"] for pool in doomed if removal.drains)
            return self._remove(cluster, pools, doomed[0])
        return (self._departure.release_hold(cluster, pools) if removal.drains and is_ours else None) or DONE

    def _is_ours(self, cluster: Json) -> bool:
        """Whether the cluster is this stack's, as far as the pool depends on that."""
        removal = self._removal
        if removal.cluster_mark is None:
            return not removal.cluster_in_stack or marks.of_cluster(cluster) is not None
        if observe.is_successor(cluster, removal.gke_id):
            return False
        # The second is that of a Cluster which has adopted it within this stack.
        return any(
            marks.owns_cluster(mark, cluster) for mark in (removal.cluster_mark, self._cluster_state.mark) if mark
        )

    def _marked(self, pools: list[Json]) -> list[Json]:
        """The cloud pools that their own marks and names allow us to delete. Warns of those that stay."""
        run, removal = self._run, self._removal
        if any(
            pool["name"] == removal.recorded and not marks.owns(removal.mark, marks.of_pool(pool)) for pool in pools
        ):
            run.warn(f"{run.subject} is left as it is: {removal.recorded} no longer carries this component's mark.")
        marked = observe.marked(pools, removal.mark)
        named = pool_ownership.named_for(marked, removal.name, removal.cloud_name, removal.recorded)
        named = pool_ownership.proven(named, removal.cloud_name, removal.recorded)
        left_out = self._cluster_state.left_marks if removal.drains and removal.gke_id else ()
        doomed = []
        for pool in marked:
            label = marks.of_pool(pool)
            if pool not in named:
                run.warn(f"{run.subject}: {pool['name']} is left as it is. It has this pool's mark, but not its name.")
            elif label not in left_out and marks.may_delete(removal.mark, label, adopted_too=bool(removal.recorded)):
                doomed.append(pool)
            else:
                run.warn(f"{run.subject} is left as it is: it was there before this stack.")
        return doomed

    def _in_foreign_cluster(self, cluster: Json, doomed: list[Json]) -> list[Json]:
        """Those of `doomed` that go although the cluster lacks our mark: what an unfinished adoption has created."""
        run, removal, label = self._run, self._removal, marks.of_cluster(cluster)
        created = [pool for pool in doomed if not marks.is_adopted(marks.of_pool(pool))]
        adopting = removal.policy.adopt and not (removal.drains or self._cluster_state.handed_over)
        if adopting and not (marks.is_adopted(label) or observe.is_successor(cluster, removal.gke_id)):
            if len(created) < len(doomed):
                run.warn(f"{run.subject} is left as it is: it was there before this stack.")
            return created
        if label is None and (created or (doomed and removal.drains)):
            raise pool_ownership.cluster_not_ours(run.subject, cluster)
        if doomed:
            run.warn(f"{run.subject} is left as it is: its cluster is not this stack's.")
        return []

    def _remove(self, cluster: Json, pools: list[Json], pool: Json) -> Verdict:
        run, name = self._run, pool["name"]
        run.quote(*observe.status_messages(pool))
        try:
            if self._removal.drains and self._may_hold_pods(pool):
                return (
                    delete.await_settled(self._operations, pool, name)
                    or self.disruption_lock.acquire()
                    or self._departure.step(cluster, pools, pool)
                )
            return delete.delete(self._operations, self._removal.ref.pool_path(name), pool, name)
        except Retry as refusal:
            if cluster.get("status") != "ERROR" or run.elapsed < _BROKEN_SECONDS:
                raise
            raise self._in_broken_cluster(str(refusal)) from None

    def _may_hold_pods(self, pool: Json) -> bool:
        size = observe.size(self._run.google, pool) if pool.get("status") == "ERROR" else None
        return size is None or bool(size.running)

    def _in_broken_cluster(self, refusal: str) -> Failure:
        """The failure for a pool whose cluster is in ERROR. It stays in state: the cluster may not be deleted next."""
        run, ref = self._run, self._removal.ref
        arguments = [ref.name, f"--location={ref.location}", f"--project={ref.project}"]
        cause = Cause(
            "GKE may take no call for a cluster in ERROR but its delete.",
            next_step=f"If the whole cluster is to go, run `gcloud container clusters delete {shlex.join(arguments)}`, "
            "and then this command again. If not, ask Google's support to repair it.",
        )
        summary = f"{run.subject} cannot be deleted while its cluster is in ERROR."
        return run.fail(summary, evidence=[refusal], cause=cause)
