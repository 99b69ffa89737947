"""Reconciles a node pool. Each step starts from what is live, so a rerun or a revert needs no saved progress."""

from dataclasses import replace
from functools import partial

from steady_gke.data import NAME_LABEL, Json
from steady_gke.durations import span
from steady_gke.reconcile.core import marks, observe, ownership
from steady_gke.reconcile.core.causes import CONTROL_PLANE_UNHEALTHY, UNHEALTHY_NODES
from steady_gke.reconcile.core.conditions import GONE, Debounce, edits_reported, refuse_broken
from steady_gke.reconcile.core.operations import Operations, create_operation, errors_of, pool_of
from steady_gke.reconcile.core.ownership import ANY_MARK, Owner
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.recognition import explain
from steady_gke.reconcile.core.run_state import RunState
from steady_gke.reconcile.core.specs import PoolSpec
from steady_gke.reconcile.core.wait import DONE, Run, Verdict, waiting
from steady_gke.reconcile.gke import (
    choices,
    create_requests,
    ignored,
    node_upgrade,
    plan,
    pool_ownership,
    recreate_policy,
    rotation,
)
from steady_gke.reconcile.gke.candidates import Candidates
from steady_gke.reconcile.gke.earlier_size import at_earlier_size, note_size
from steady_gke.reconcile.gke.in_place import InPlaceUpdate
from steady_gke.reconcile.gke.node_watch import NodeWatch
from steady_gke.reconcile.gke.nodes import BROKEN
from steady_gke.reconcile.gke.retirement import Replacement, Retirement, lift_cordons
from steady_gke.reconcile.preflight.plan import check_pool
from steady_gke.reconcile.preflight.run import enforce
from steady_gke.rules import POOL, Effect

# GKE has created the machines, and gave up on a health check that they may yet pass.
_MAY_HEAL = (UNHEALTHY_NODES.name, CONTROL_PLANE_UNHEALTHY.name)


def converge_pool(run: Run, spec: PoolSpec, run_state: RunState) -> Json:
    """Reconcile one cloud pool with `spec`, wait for its nodes, and retire any other that it owns.

    Returns it. If it is one of `fallbacks`, the pseudo-field `fallback` has that entry's position.
    """
    reconciler = _PoolReconciler(run, spec, run_state)
    with reconciler.disruption_lock:
        run.until(reconciler.step)
    return reconciler.live


class _PoolReconciler:
    def __init__(self, run: Run, spec: PoolSpec, run_state: RunState) -> None:
        self._run = run
        self._spec = self._as_written = spec
        self._cluster_state = run_state.of(spec.ref)
        self._operations = Operations(run, spec.ref, spec.policy)
        self._probe = Probe(run, spec.policy, self._cluster_state)
        self._retirement = Retirement(run, spec.ref, self._probe, self._operations, spec.drain_parallelism)
        self.disruption_lock = rotation.DisruptionLock(run, spec.name, self._cluster_state, self._operations)
        falls_back = f"After {span(spec.fallback_after)}, a create goes on to its fallbacks." if spec.choices else ""
        self._watch = NodeWatch(run, spec.ref, self._probe, self._operations, falls_back)
        self._in_place = InPlaceUpdate(run, self._probe)
        self._candidates = Candidates(run, self._operations, self._probe)
        self._created: str | None = None
        self._create_failed = False
        self._needs_replacing = Debounce()
        self._repeated_upgrade = False
        self._assumed_count: int | None = None
        self._cluster: Json = {}
        self.live: Json = {}

    def step(self) -> Verdict:
        return self._watch.during(self._step())

    def _step(self) -> Verdict:
        if pending := self._operations.follow():
            return pending
        self._note_failure()
        run, spec = self._run, self._spec
        cluster = observe.cluster(run.google, spec.ref, spec.cluster_mark)
        if cluster is None:
            raise run.fail(f"{run.subject} has no cluster: {spec.ref.path} does not exist.", cause=GONE)
        if unconfirmed := self._require_cluster_mark(cluster):
            return unconfirmed
        if spec.upgrade_nodes and (unreported := node_upgrade.await_target(cluster)):
            return unreported
        self._cluster = cluster
        self._as_written = node_upgrade.following(self._as_written, cluster)
        spec = self._spec = node_upgrade.following(spec, cluster)
        pools = observe.pools(run.google, spec.ref, cluster, spec.mark)
        candidates = pool_ownership.candidates(spec, pools)
        owned = pool_ownership.owned(spec, pools)
        recorded = next((pool for pool in pools if spec.is_same_pool(pool) and pool not in owned), None)
        if unmarked := recorded or (None if owned else observe.pool_named(candidates, spec.cloud_name)):
            return self._restore_mark_or_adopt(unmarked)
        if spec.choices and (pending := self._judge_candidates(owned)):
            return pending
        spec, owned = self._spec, [pool for pool in owned if pool not in self._candidates.others]
        renamed = [] if owned else pool_ownership.renamed(spec, pools)
        if owned or renamed:
            spec = self._spec = replace(spec, body=ignored.pool_body(self._as_written, cluster, owned or renamed))
        if not owned:
            return self._create(spec.cloud_name, renamed)
        spec = self._spec = rotation.without_stale_record(spec, owned, self._operations.history)
        if pending := self._await_idle(owned) or self._delete_failed_pool(owned):
            return pending
        spec, kept = self._to_keep(owned)
        self._spec = spec
        if unconfirmed := self._needs_replacing.confirm(kept is None):
            return unconfirmed
        rotation.refuse_if_protected(run.subject, spec, owned, kept, cluster)
        if not self._created:
            earlier = [pool for pool in self._candidates.others if kept and pool["name"] not in self._candidates.own]
            rotating = plan.of_rotation(spec, cluster, [*owned, *earlier], kept, partial(observe.size, run.google))
            run.announce(rotating.changes)
            for sentence in rotating.warnings:
                run.warn(f"{run.subject}: {sentence}")
        if kept is None:
            return self.disruption_lock.acquire() or self._replace(owned, pools)
        self.live = kept | ({"fallback": spec.choice - 1} if spec.choice else {})
        old = [pool for pool in owned if pool is not kept] or self._candidates.to_drain()
        verdict = (
            self._update(kept, old)
            or (self._operations.recheck_once() if spec.edited else None)
            or self._finish(kept, old)
        )
        return self._candidates.delete_others(spec) if verdict.done else verdict

    def _judge_candidates(self, owned: list[Json]) -> Verdict | None:
        """From here on, the step knows of one candidate at most, as if the pool had no fallbacks."""
        candidates, last = self._candidates, self._created
        self._spec = rotation.without_stale_record(self._spec, owned, self._operations.history)
        pending = candidates.judge(self._spec, self._cluster, owned, self._delete_failed_pool)
        if leader := candidates.leader:
            self._created = leader["name"] if leader["name"] in candidates.own else None
            self._create_failed = bool(self._created) and candidates.has_failed(leader)
            self._assumed_count = self._assumed_count if self._created == last else None
        elif candidates.others:
            self._create_failed = False
        return pending

    def _to_keep(self, owned: list[Json]) -> tuple[PoolSpec, Json | None]:
        spec, cluster = self._spec, self._cluster
        created = next((pool for pool in owned if pool["name"] == self._created), None)
        if created is None:
            return choices.to_keep(spec, owned, cluster, self._operations.history)
        # The pool that this run has created is kept whatever GKE reports: recreating it would loop.
        spec = choices.as_choice(spec, self._candidates.own.get(created["name"], choices.FIRST), cluster, owned)
        if differences := rotation.immutable_diffs(spec, created, cluster):
            self._run.warn(
                f"{self._run.subject}: GKE reports other values than were asked for: {differences[0].transition}"
            )
        return spec, created

    def _require_cluster_mark(self, cluster: Json) -> Verdict | None:
        """Fail if the pool's Cluster is not this stack's. One that is being adopted gets its mark after its pools."""
        spec = self._spec
        if spec.cluster_mark is None:
            return None
        # A run with `--target` may not have seen the ControlPlane.
        owner = self._cluster_state.owner or Owner(spec.cluster_mark, "", ANY_MARK if spec.policy.adopt else None)
        if owner.holds(cluster):
            return None
        ownership.require_owner(self._run, spec.ref, owner, f"Nothing is written to cluster {spec.ref.name}")
        return waiting("reading the cluster's mark again")

    def _note_failure(self) -> None:
        failed = self._operations.take_failure()
        if failed is None:
            return
        if failed.get("operationType", "CREATE_NODE_POOL") != "CREATE_NODE_POOL" or not self._created:
            raise self._run.fail(f"{self._run.subject} could not be changed: {errors_of(failed)[0]}")
        self._create_failed = True

    def _restore_mark_or_adopt(self, pool: Json) -> Verdict:
        spec, label = choices.of_pool(self._spec, pool, self._cluster, []), marks.of_pool(pool)
        if label is None and spec.is_same_pool(pool):
            # `gcloud container node-pools update --node-labels` drops every label that it is not given.
            return self._operations.apply(marks.set_on_pool(pool, spec.mark, spec.labels_for(pool["name"])))
        if not spec.policy.adopt:
            raise ownership.name_taken(self._run.subject, spec.ref.pool_path(pool["name"]), label)
        differences = ownership.pool_differences(self._run.google, spec.body, pool, self._cluster)
        ownership.refuse_differences(self._run.subject, differences)
        labels = spec.labels_for(pool["name"]) | ({NAME_LABEL: pool["name"]} if pool_ownership.is_copy(pool) else {})
        return self._operations.apply(marks.set_on_pool(pool, marks.adopted(spec.mark), labels))

    def _create(self, name: str, replaces: list[Json], *, hold: bool = False) -> Verdict:
        """Create a pool at the size of those that it `replaces`. With `hold`, that is also its minimum."""
        send = partial(self._send_create, replaces=replaces, hold=hold)
        if self._spec.choices:
            return self._candidates.create(self._spec, self._cluster, replaces, send)
        return send(self._spec, name)

    def _send_create(self, spec: PoolSpec, name: str, *, replaces: list[Json], hold: bool) -> Verdict:
        run = self._run
        if self._create_failed:
            raise run.fail(f"{run.subject} could not be created.")
        refuse_broken(run, self._cluster)
        if not replaces:
            spec = replace(spec, body=at_earlier_size(run.google, self._cluster_state, spec, self._cluster))
        if spec.policy.preflight and spec.name not in self._cluster_state.preflighted:
            accounts = spec.policy.new_accounts
            enforce(run, check_pool(run.google, spec.ref, spec.body, None, self._cluster, pending_accounts=accounts))
            self._cluster_state.preflighted.add(spec.name)
        nodes = self._retirement.nodes_to_take_over(self._cluster, spec.body, replaces)
        per_zone = create_requests.takeover_size(spec.body, self._cluster, nodes)
        if hold:
            spec = replace(spec, body=self._retirement.held(self._cluster, spec.body, replaces[:1]))
        request = create_requests.pool_request(spec, name, self._cluster, replaces, per_zone)
        self._created, self._assumed_count = name, spec.body.get("nodeCount")
        return self._operations.create(f"{spec.ref.path}/nodePools", request, f"creating {name}")

    def _await_idle(self, owned: list[Json]) -> Verdict | None:
        """Wait while one of these pools has a running operation, or is being created or deleted."""
        names = {pool["name"] for pool in owned}
        # A repair overlaps other operations, and must not hold up an emergency resize.
        running = self._operations.attach(
            lambda each: pool_of(each) in names and each.get("operationType") != "AUTO_REPAIR_NODES"
        )
        unsettled = [pool for pool in owned if pool.get("status", "PROVISIONING") in ("PROVISIONING", "STOPPING")]
        if running or not unsettled:
            return running
        pending = waiting(f"{unsettled[0]['name']} is {unsettled[0].get('status', 'not reporting a status')}")
        return self._watch.of_pool(pending, self._cluster, unsettled[0])

    def _errors_of_create(self, pool: Json) -> list[str]:
        return errors_of(create_operation(self._operations.history(), self._cluster, pool["name"]) or {})

    def _reason_to_keep(self, pool: Json) -> str:
        history = self._operations.history()
        return recreate_policy.reason_to_keep_failed_pool(self._run.google, self._spec, self._cluster, pool, history)

    def _delete_failed_pool(self, owned: list[Json]) -> Verdict | None:
        for pool in owned:
            if pool.get("status") == "ERROR" and pool["name"] != self._created and not self._reason_to_keep(pool):
                self._run.warn_quoting(
                    f"{self._run.subject}: {pool['name']} is deleted, because its create had failed.",
                    self._errors_of_create(pool) or observe.status_messages(pool),
                )
                return self._operations.delete(self._spec.ref.pool_path(pool["name"]), "deleting the failed pool")
        return None

    def _replace(self, owned: list[Json], pools: list[Json]) -> Verdict:
        spec = self._spec
        if spec.replacement == "recreate":
            note_size(self._run.google, self._cluster_state, spec.name, owned[0])
            return self._operations.delete(spec.ref.pool_path(owned[0]["name"]), f"deleting {owned[0]['name']}")
        return self._create(
            self._created or create_requests.rotated_name(spec, {pool["name"] for pool in pools}), owned, hold=True
        )

    def _update(self, pool: Json, old: list[Json]) -> Verdict | None:
        spec = self._spec
        body = self._retirement.held(self._cluster, spec.body, old[:1])
        size_of = partial(observe.size, self._run.google)
        planned = plan.of_cloud_pool(replace(spec, body=body), self._cluster, pool, size_of, self._assumed_count)
        if not (planned.calls or self._repeated_upgrade):
            planned = plan.of_failed_upgrade(spec, pool, self._operations.history)
            if planned.calls:
                own = [each for each in self._operations.history() if pool_of(each) == pool["name"]]
                errors = next(filter(None, map(errors_of, reversed(own))))
                self._run.warn_quoting(f"{self._run.subject}: its last upgrade failed, and is resumed.", errors)
        if spec.upgrade_nodes and not (planned.calls or self._repeated_upgrade):
            nodes = node_upgrade.nodes_through(self._probe)(self._cluster, pool)
            planned = node_upgrade.unfinished(pool, nodes, self._operations.history)
        if not planned.calls:
            return edits_reported(POOL, spec.recorded_body, spec.body, {"nodeCount": 0} | pool)
        call = self._operations.next_call(planned)
        if call is None:
            raise self._operations.not_applied(planned)
        # A pool that this run has just created holds no workload yet.
        if pool["name"] != self._created:
            self._run.announce(planned.changes)
            if call.effect >= Effect.ROLLS_NODES and (queued := self.disruption_lock.acquire()):
                return queued
            if spec.upgrade_nodes and (running := self._await_control_plane()):
                return running
        self._in_place.before(call, self._cluster, pool)
        verdict = self._operations.apply_next(call)
        if self._operations.accepted:
            self._repeated_upgrade |= call.effect >= Effect.ROLLS_NODES
            self._assumed_count = call.body.get("nodeCount", self._assumed_count)
        return verdict

    def _await_control_plane(self) -> Verdict | None:
        """Wait for an upgrade by GKE, or the nodes would go to the old version first."""
        return self._operations.attach(lambda each: each.get("operationType") == "UPGRADE_MASTER")

    def _finish(self, pool: Json, old: list[Json]) -> Verdict:
        """Wait until `pool` is ready, and then retire the `old` pools that it replaces."""
        if self._spec.policy.readiness == "none" and not old and not self._create_failed:
            self._run.warn(f"{self._run.subject}: skipped every readiness check, because readiness is none.")
            return DONE
        if not old:
            ready = self._in_place.verdict(self._spec, self._cluster, pool) or self._await_ready(pool)
            if ready.done and self._spec.upgrade_nodes:
                ready = node_upgrade.await_version(self._probe, self._cluster, pool, self._operations.history)
            if ready.done and self._cluster_state.has_responded:
                self._uncordon(pool)
            return ready

        def successor_ready() -> Verdict:
            self._uncordon(pool)
            leaving = [*old, *self._candidates.others]
            staying = [pool, *(each for each in self._cluster.get("nodePools", ()) if each not in leaving)]
            ready = self._retirement.with_room(self._await_ready(pool), self._cluster, old[0], staying)
            if ready.done:
                self._candidates.settle()
            return ready

        return self.disruption_lock.acquire() or self._retirement.step(
            self._cluster, old[0], successor_ready, Replacement(self._spec.body, pool)
        )

    def _uncordon(self, pool: Json) -> None:
        """Lift our cordons from a pool that an earlier run created, and may have begun to drain.

        That holds even if the pool that was to replace it is gone, and so for any of this run's candidates.
        """
        if pool["name"] != self._created or len(self._candidates.own) > 1:
            lift_cordons(self._run, self._probe, self._cluster, pool)

    def _await_ready(self, pool: Json) -> Verdict:
        run, status = self._run, pool.get("status")
        if status not in ("RUNNING", *BROKEN):
            return self._watch.of_pool(waiting(f"{pool['name']} is {status}"), self._cluster, pool)
        is_new = not self._spec.is_recorded(pool)
        create_errors = self._errors_of_create(pool) if is_new else []
        messages = [*create_errors, *observe.status_messages(pool)]
        run.quote(*messages)
        reported_unhealthy = status in BROKEN or self._create_failed
        least = 1 if self._spec.body.get("nodeCount", self._spec.body.get("initialNodeCount") if is_new else 0) else 0
        cause = recreate_policy.KEPT if status == "ERROR" and pool["name"] != self._created else None
        verdict = self._watch.await_nodes(
            self._cluster, pool, least=least, reported_unhealthy=reported_unhealthy, cause_if_unreachable=cause
        )
        if verdict.done and create_errors and not reported_unhealthy:
            run.warn_quoting(f"{run.subject}: its create operation reported an error, but {verdict.text}. Going on.")
        known = explain(messages)
        if verdict.done or status not in BROKEN or (known and known.name in _MAY_HEAL):
            return verdict
        reason = messages[0] if messages else "GKE gives no reason."
        if pool["name"] == self._created:
            raise run.fail(f"{run.subject} could not be created: {reason}", evidence=[verdict.text])
        evidence = [verdict.text, f"not recreated, because {self._reason_to_keep(pool) or f'it is {status}'}"]
        evidence += [known.text] if known else []
        raise run.fail(f"{run.subject} is in {status}: {reason}", evidence=evidence, cause=recreate_policy.KEPT)
