"""Reconciles the control plane. Create, resume and update are one routine: observe, plan, call, wait."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from steady_gke.clients.errors import ApiError, ClientError
from steady_gke.data import Json, dig
from steady_gke.errors import Kind
from steady_gke.reconcile.core import marks, observe, ownership
from steady_gke.reconcile.core.causes import Cause, missing_group
from steady_gke.reconcile.core.conditions import GONE, Debounce, cluster_running, edits_reported
from steady_gke.reconcile.core.operations import Operations, create_operation, errors_of, pool_of
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.recognition import explain
from steady_gke.reconcile.core.run_state import RunState
from steady_gke.reconcile.core.specs import ClusterSpec, UpgradablePool
from steady_gke.reconcile.core.wait import AGAIN, DONE, SETTLE_SECONDS, Run, Verdict, waiting
from steady_gke.reconcile.gke import create_requests, hops, node_upgrade, plan, pool_step, recreate_policy
from steady_gke.reconcile.gke.bootstrap import bootstrap_pool
from steady_gke.reconcile.gke.node_watch import NodeWatch
from steady_gke.reconcile.gke.ready import serves_while_reconciling
from steady_gke.reconcile.gke.successors import is_empty
from steady_gke.reconcile.preflight.plan import check_cluster
from steady_gke.reconcile.preflight.run import enforce, refuse_removed_apis
from steady_gke.rules import CLUSTER, POOL, Call, Change, Plan
from steady_gke.rules.retired import is_retired

# A missing security group looks like a transient 500. One that lasts this long is blamed on the group.
_SUSPECT_GROUP_SECONDS = 20.0
_GROUP = "authenticatorGroupsConfig.securityGroup"


def converge_cluster(run: Run, spec: ClusterSpec, run_state: RunState) -> Json:
    """Reconcile the control plane with `spec` and wait until it works. Returns the live cluster.

    An update that GKE ignores does not fail it, so that the pools go ahead. That is left in `not_applied` for Ready.
    """
    reconciler = _ClusterReconciler(run, spec, run_state)
    run.until(reconciler.step)
    return reconciler.live


class _ClusterReconciler:
    def __init__(self, run: Run, spec: ClusterSpec, run_state: RunState) -> None:
        self._run = run
        self._spec = spec
        self._cluster_state = run_state.of(spec.ref)
        self._operations = Operations(run, spec.ref, spec.policy)
        self._probe = Probe(run, spec.policy, self._cluster_state)
        self._watch = NodeWatch(run, spec.ref, self._probe, self._operations)
        self._is_new = spec.recorded is None
        self._sent_create = False
        self._create_failed = False
        self._changed = False
        self._retired_sent: set[str] = set()
        self._outdated = Debounce()
        self._last_hop: Json | None = None
        self._upgraded: set[tuple[str, str]] = set()
        self._awaited_hops: set[str] = set()
        self._first_500: float | None = None
        self.live: Json = {}

    def step(self) -> Verdict:
        if pending := self._operations.follow():
            return self._watch.during(pending, self._first_pool_with_nodes())
        self._note_failure()
        live = observe.cluster(self._run.google, self._spec.ref, self._spec.mark)
        if live is None:
            return self._create()
        self.live = live
        if not marks.owns_cluster(self._spec.mark, live):
            return self._restore_mark_or_adopt()
        if pending := self._operations.attach(lambda operation: pool_of(operation) is None) or self._await_writable():
            return pending
        planned = plan.of_cluster(self._spec, live)
        return (
            self._recreate_if_outdated(planned)
            or self._remove_bootstrap_pool()
            or self._update(planned)
            or (self._operations.recheck_once() if self._spec.edited else None)
            or self._finish()
        )

    def _note_failure(self) -> None:
        failed = self._operations.take_failure()
        if failed is None:
            return
        if failed.get("operationType", "CREATE_CLUSTER") != "CREATE_CLUSTER" or not self._sent_create:
            raise self._run.fail(f"{self._run.subject} could not be changed: {errors_of(failed)[0]}")
        # Whether the run fails depends on the status in which the operation left the cluster.
        self._create_failed = True

    def _create(self) -> Verdict:
        spec = self._spec
        if not self._is_new:
            raise self._run.fail(f"{self._run.subject} no longer exists.", cause=GONE)
        if self._create_failed:
            raise self._run.fail(f"{self._run.subject} could not be created.")
        if spec.policy.preflight and None not in self._cluster_state.preflighted:
            report = check_cluster(
                self._run.google, spec.ref, spec.body, None, pending_accounts=spec.policy.new_accounts
            )
            enforce(self._run, report)
            self._cluster_state.preflighted.add(None)
        self._sent_create = True
        request = create_requests.cluster_request(spec)
        return self._detect_missing_group(
            lambda: self._operations.create(f"{spec.ref.parent}/clusters", request, "creating")
        )

    def _restore_mark_or_adopt(self) -> Verdict:
        spec, live = self._spec, self.live
        was_ours = spec.recorded and spec.recorded == observe.identity(live) and not spec.adopting
        if marks.of_cluster(live) is None and was_ours:
            # `gcloud container clusters update --update-labels` drops every label that it is not given.
            return self._operations.apply(marks.set_on_cluster(live, spec.mark))
        if spec.policy.adopt:
            # The mark is written last, by `ready`: until then a destroy deletes nothing that was adopted.
            ownership.refuse_differences(self._run.subject, ownership.cluster_differences(spec.body, live))
            return DONE
        raise ownership.name_taken(self._run.subject, spec.ref.path, marks.of_cluster(live))

    def _await_writable(self) -> Verdict | None:
        """Wait while the cluster is being created or deleted. One in ERROR is recreated, or fails the run."""
        status = self.live.get("status", "PROVISIONING")
        if status in ("PROVISIONING", "STOPPING"):
            return waiting(f"the cluster is {status}")
        create = create_operation(self._operations.history(), self.live) if self._is_new else None
        self._run.quote(*errors_of(create or {}), *observe.status_messages(self.live))
        if status != "ERROR":
            return None
        if self._sent_create:
            messages = errors_of(create or {}) or observe.status_messages(self.live) or ["GKE gave no reason."]
            raise self._run.fail(f"{self._run.subject} could not be created: {messages[0]}")
        reason_to_keep = recreate_policy.reason_to_keep_failed_cluster(
            self.live, create, recorded=not self._is_new, recreate_failed=self._spec.policy.recreate_failed
        )
        if reason_to_keep:
            known = explain(observe.status_messages(self.live))
            evidence = [f"not recreated, because {reason_to_keep}", *([known.text] if known else [])]
            raise self._run.fail(f"{self._run.subject} is in ERROR.", evidence=evidence, cause=recreate_policy.KEPT)
        return self._delete_to_recreate("its create had failed")

    def _recreate_if_outdated(self, planned: Plan) -> Verdict | None:
        """Handle differences in immutable fields. Only a cluster that a failed run left may be recreated for them."""
        immutable = [str(change) for change in planned.immutable]
        if (unconfirmed := self._outdated.confirm(bool(immutable))) or not immutable:
            return unconfirmed
        if not (self._is_new and self._spec.edited) or self._sent_create:
            self._run.warn(
                f"{self._run.subject} differs where GKE cannot change it, and is kept: {'; '.join(immutable)}"
            )
            return None
        reason_to_keep = recreate_policy.reason_to_keep_outdated_cluster(
            self.live, recorded=False, recreate_failed=self._spec.policy.recreate_failed
        )
        if reason_to_keep:
            summary = f"{self._run.subject} was created from other inputs, and GKE cannot change these."
            raise self._run.fail(
                summary, evidence=[*immutable, f"not recreated, because {reason_to_keep}"], cause=_OUTDATED
            )
        return self._delete_to_recreate("it never became ready and was created from other inputs")

    def _delete_to_recreate(self, reason: str) -> Verdict:
        self._run.warn_quoting(f"{self._run.subject} is deleted and recreated, because {reason}.")
        self._run.forget_quotes()
        return self._operations.delete(self._spec.ref.path, "deleting what the failed run left")

    def _bootstrap_pool(self) -> Json | None:
        return bootstrap_pool(self.live.get("nodePools", []))

    def _first_pool_with_nodes(self) -> str | None:
        first = self._spec.body.get("nodePools", [{}])[0]
        return first.get("name") if first.get("initialNodeCount") else None

    def _remove_bootstrap_pool(self) -> Verdict | None:
        """Delete the bootstrap pool if it can hold no workload. Otherwise `Ready` retires it, after the other pools."""
        pool = self._bootstrap_pool()
        self._cluster_state.remove_bootstrap_pool = self._spec.remove_bootstrap_pool
        if pool is None or not self._spec.remove_bootstrap_pool:
            return None
        if pool.get("status") == "STOPPING":
            return waiting("removing the bootstrap pool")
        never_served = self._is_new and not marks.is_adopted(marks.of_cluster(self.live))
        if not (never_served or is_empty(self._run, pool)):
            return None
        return self._operations.delete(self._spec.ref.pool_path(pool["name"]), "removing the bootstrap pool")

    def _update(self, planned: Plan) -> Verdict | None:
        calls = [call for call in planned.calls if not {each.path for each in call.changes} <= self._retired_sent]
        work = replace(planned, calls=(*calls, *self._bootstrap_calls()))
        call = self._operations.next_call(work)
        if call is None:
            self._cluster_state.not_applied = self._operations.not_applied(work) if work.calls else None
            return edits_reported(CLUSTER, self._spec.recorded_body, self._spec.body, self.live)
        steps = self._route(planned)
        if not self._sent_create:
            self._run.announce([each for each in hops.with_route(planned, steps).changes if not each.effect.replaces])
        if any(change.path == hops.FLOOR for change in call.changes) and (pending := self._before_hop(call, steps)):
            return pending
        # The change may close the endpoint to this machine.
        self._changed, self._cluster_state.has_responded = True, False
        if any(change.path.startswith("authenticatorGroupsConfig") for change in call.changes):
            return self._detect_missing_group(lambda: self._operations.apply_next(call))
        verdict = self._operations.apply_next(call)
        if self._operations.accepted:
            self._retired_sent |= {each.path for each in call.changes if is_retired(each.path, each.after)}
        return verdict

    def _route(self, planned: Plan) -> list[hops.Step]:
        nodes_of, history = node_upgrade.nodes_through(self._probe), partial(self._operations.history, fresh=True)
        return hops.route(self._run.google, self._spec, self.live, planned, nodes_of, history)

    def _before_hop(self, call: Call, steps: list[hops.Step]) -> Verdict | None:
        """Wait for the hop before, and upgrade the pools that this one would leave behind. Each gets a full timeout."""
        if self._last_hop not in (None, call.body):
            if not (ready := self._await_ready()).done:
                return ready
            self._run.restart_clock()
        self._last_hop = call.body
        refuse_removed_apis(self._run, self._spec.ref, self._spec.policy, self.live, self._spec.body[hops.FLOOR])
        return (self._upgrade_pool(steps[0]) or self._await_pools(steps[0].change)) if steps else None

    def _await_pools(self, hop: Change) -> Verdict | None:
        """Once for each hop, or one that GKE keeps refusing would restart the clock for ever."""
        if hop.after in self._awaited_hops:
            return None
        pools = hops.awaited_before(hop, self._spec, self.live, partial(self._operations.history, fresh=True))
        for pool, owner in pools:
            pool_step.await_pool(self._run_of(owner), self._spec, self._cluster_state, pool, hop)
            self._run.restart_clock()
        self._awaited_hops.add(hop.after)
        return AGAIN if pools else None

    def _run_of(self, pool: UpgradablePool) -> Run:
        return self._run.part(f"Pool {pool.name} of cluster {self._spec.ref.name}", pool.timeout)

    def _upgrade_pool(self, step: hops.Step) -> Verdict | None:
        if step.pool is None:
            return None
        name, version = step.pool["name"], step.change.after
        if (name, version) in self._upgraded:
            return waiting(f"waiting for GKE to report {name} at {version}", patience=SETTLE_SECONDS)
        run = self._run_of(step.owner)
        pool_step.upgrade_pool(
            run, self._spec, self._cluster_state, step.pool, step.owner.settings | {"version": version}
        )
        self._upgraded.add((name, version))
        self._run.restart_clock()
        return AGAIN

    def _finish(self) -> Verdict:
        """Wait until the control plane is ready, and then take the bootstrap pool to its version."""
        ready = self._await_ready()
        if not ready.done or not (steps := self._route(Plan())):
            return ready
        self._run.announce([step.change for step in steps])
        return self._upgrade_pool(steps[0]) or ready

    def _bootstrap_calls(self) -> list[Call]:
        """The calls that move a kept bootstrap pool to workload identity, if that is enabled after the create."""
        pool, first = self._bootstrap_pool(), self._spec.body.get("nodePools", [{}])[0]
        mode = dig(first, "config.workloadMetadataConfig")
        if not (pool and mode and self._is_new and self._spec.policy.identity_after_create):
            return []
        return POOL.calls({"config": {"workloadMetadataConfig": mode}}, frozenset(), pool, self.live)

    def _await_ready(self) -> Verdict:
        # With nothing changed here, a failing check must not hold up the pools: `ready` checks after them.
        if self._spec.policy.readiness == "none" or not (self._is_new or self._changed):
            return self._done()
        if not self._is_new and serves_while_reconciling(self.live, self._probe, self._operations):
            return DONE
        running = cluster_running(self._run, self.live, tolerate_degraded=not self._is_new)
        if not running.done:
            return running
        self._probe.readyz(self.live)
        pool = self._bootstrap_pool() if self._is_new else None
        if pool and self._first_pool_with_nodes():
            return self._watch.await_nodes(self.live, pool, least=1, reported_unhealthy=self._create_failed)
        return self._done()

    def _done(self) -> Verdict:
        create = create_operation(self._operations.history(), self.live) if self._is_new else None
        if self._create_failed or errors_of(create or {}):
            text = f"its create operation reported an error, but it is {self.live['status']}. Going on."
            self._run.warn_quoting(f"{self._run.subject}: {text}")
        return DONE

    def _detect_missing_group(self, send: Callable[[], Verdict]) -> Verdict:
        """Call `send`, and fail early if lasting 500s point to a missing security group."""
        group = dig(self._spec.body, _GROUP)
        try:
            return send()
        except ApiError as error:
            if not group or error.code != 500:
                raise
            if self._first_500 is None:
                self._first_500 = self._run.host.now()
            if self._run.host.now() - self._first_500 < _SUSPECT_GROUP_SECONDS or self._group_exists(group):
                raise
            self._run.quote(str(error))
            summary = f"{self._run.subject}: GKE keeps responding with 500, as it does if group {group} is missing."
            raise self._run.fail(summary, kind=Kind.REFUSED, cause=missing_group(group)) from None

    def _group_exists(self, group: str) -> bool:
        try:
            return bool(self._run.google.get("cloudidentity", "groups:lookup", {"groupKey.id": group}))
        except ClientError:
            return False


_OUTDATED = Cause(
    "The inputs were edited after a run that did not finish.",
    ("recreate_failed",),
    "Put the inputs back and run `pulumi up`; or set `recreate_failed: true` to delete and recreate it.",
)
