"""The checks before a run's first write: taken names, adoptions that differ, and preflight."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from steady_gke import versions
from steady_gke.clients.errors import ApiError
from steady_gke.data import ClusterRef, Json, dig, has_unknown
from steady_gke.errors import InvalidInput
from steady_gke.reconcile.core import observe, ownership
from steady_gke.reconcile.core.run_state import RunState
from steady_gke.reconcile.core.specs import Policy
from steady_gke.reconcile.core.wait import LAG_SECONDS, Retry, Run
from steady_gke.reconcile.preflight.checks import Facts, Report
from steady_gke.rules import CLUSTER, POOL, Effect, Plan
from steady_gke.rules.ignored import carrying
from steady_gke.rules.pool.choices import matching


@dataclass(frozen=True)
class Intent:
    """What a component is about to ask for."""

    ref: ClusterRef
    policy: Policy
    cluster: Json | None = None
    """None for a pool whose cluster is someone else's."""
    pools: Mapping[str, Json] = field(default_factory=dict)
    """By plain name; a body's own `name` is the cloud's."""
    changed: frozenset[str | None] = frozenset()
    """The pools, and as None the control plane, that are new or edited."""
    may_appear: bool = False
    """This is a preview, and the program may itself create the subnet, the service account or the group."""
    may_lag: bool = False
    """This is the update after such a preview, so Google may still deny what the program has just created."""
    fallbacks: Mapping[str, Sequence[Json]] = field(default_factory=dict)
    """The bodies of the fallbacks, for each pool that has some."""
    replaces_cluster: bool | None = None
    """Whether this run replaces the cluster. Only the ControlPlane's `diff`, which comes later, can tell."""

    following: Collection[str] = ()
    """The pools that `upgrade_nodes` takes to the control plane's version."""
    cluster_floor: str | None = None
    """For a standalone pool in a Cluster of the program: that Cluster's `kubernetes_version`."""
    is_adopting: bool = False
    """The component is new and has `adopt`, so this run upgrades nothing that exists."""

    def body_for(self, name: str, pool: Json, cluster: Json) -> Json:
        """The body of the choice that this live pool is like, or else of the first."""
        bodies = [self.pools[name], *self.fallbacks.get(name, ())]
        return bodies[matching(bodies, pool, cluster) or 0]


def enforce(run: Run, *reports: Report) -> None:
    """Show the reports' warnings, and raise InvalidInput if they have errors."""
    for warning in (warning for report in reports for warning in report.warnings):
        run.warn(f"{run.subject}: {warning}")
    errors = dict.fromkeys(error for report in reports for error in report.errors)
    if errors:
        raise InvalidInput(errors)


def is_project_pending(run: Run, intent: Intent, run_state: RunState) -> bool:
    """Whether a preview must skip a new component's checks: GKE refuses reads until the project has its API."""

    def refusal() -> ApiError | None:
        try:
            run.google.find("container", intent.ref.path)
        except ApiError as error:
            if error.code != 403 or error.transient:
                raise
            return error
        return None

    if intent.may_appear and (error := run.read(refusal)):
        run.warn(f"{run.subject}: skipped the checks against Google. Ignore this if this run sees to it: {error}")
        run_state.of(intent.ref).project_pending = True
    return run_state.of(intent.ref).project_pending


def _may_still_lag(run: Run, intent: Intent) -> bool:
    return intent.may_lag and run.elapsed < LAG_SECONDS


def _read_cluster(run: Run, intent: Intent) -> Json | None:
    try:
        return observe.cluster(run.google, intent.ref)
    except ApiError as error:
        if error.service_disabled and _may_still_lag(run, intent):
            raise Retry(f"waiting for the API to be switched on ({error})") from None
        raise


def check_names(run: Run, intent: Intent) -> None:
    """Fail unless a new component's names are free, or what holds them can be adopted unchanged."""
    live = run.read(lambda: _read_cluster(run, intent))
    if live is None:
        return
    if intent.cluster is not None and not intent.policy.adopt:
        ownership.refuse_taken_cluster(intent.ref, live)
    pools = run.read(lambda: observe.pools(run.google, intent.ref, live))
    named = {name: observe.pool_named(pools, body["name"]) for name, body in intent.pools.items()}
    same_name = [(intent.body_for(name, pool, live), pool) for name, pool in named.items() if pool]
    if not intent.policy.adopt:
        ownership.refuse_taken_pool(intent.ref, same_name[0][1] if same_name else None)
    elif not has_unknown([intent.cluster, intent.pools, intent.fallbacks]):
        differences = ownership.cluster_differences(intent.cluster, live) if intent.cluster else []
        differences += run.read(
            lambda: [d for pair in same_name for d in ownership.pool_differences(run.google, *pair, live)]
        )
        ownership.refuse_differences(run.subject, differences)


def preflight(run: Run, intent: Intent, run_state: RunState) -> None:
    """Check what has changed. If it matters whether the cluster is replaced, that waits until the intent says so."""
    if not (intent.policy.preflight and intent.changed):
        return
    reports = run.read(lambda: _reports_after_propagation(run, intent, run_state))
    if reports is None:
        return
    enforce(run, *(report.at_preview() if intent.may_appear else report for report in reports))
    run_state.of(intent.ref).preflighted.update(intent.changed)


def check_planned_upgrade(
    run: Run, ref: ClusterRef, policy: Policy, run_state: RunState, plan: Plan, pool: Json | None
) -> None:
    """Check an upgrade in the plan of the control plane, or of this wanted pool, unless `preflight` has.

    That sees only edits, so not a rerun, nor a pool that follows an upgrade by GKE.
    """
    path, checked = "version" if pool else "initialClusterVersion", run_state.of(ref).upgrades_checked
    target = next((change.after for change in plan.changes if change.path == path), None)
    is_due = versions.parse(target) and not any(change.effect.replaces for change in plan.changes)
    if not (policy.preflight and is_due) or dig(pool, "name") in checked:
        return
    from steady_gke.reconcile.preflight.upgrades import Upgrade, check_upgrade, due  # only an upgrade needs them

    if live := run.read(lambda: observe.cluster(run.google, ref)):
        upgrade = due.of_pool(ref, live, pool, str(target)) if pool else Upgrade(ref, live, target)
        enforce(run, check_upgrade(run, upgrade, policy, checked))


def refuse_removed_apis(run: Run, ref: ClusterRef, policy: Policy, live: Json, floor: str) -> None:
    """Fail before a hop if there is proof that the way to `floor` removes an API in use. It repeats no warning.

    The earlier checks excuse an upgrade that is under way, which may have been only a patch, and skip a create.
    """
    if policy.preflight:
        from steady_gke.reconcile.preflight.upgrades import Upgrade, check_removals  # only an upgrade needs them

        enforce(run, Report(check_removals(run, Upgrade(ref, live, floor), policy).errors))


def _reports_after_propagation(run: Run, intent: Intent, run_state: RunState) -> list[Report] | None:
    reports = _reports(run, intent, run_state)
    errors = [error for report in reports or () for error in report.errors]
    if errors and all(error.path == "service_account" for error in errors) and _may_still_lag(run, intent):
        raise Retry("waiting for Google to see the node service account")
    return reports


def _reports(run: Run, intent: Intent, run_state: RunState) -> list[Report] | None:
    from steady_gke.reconcile.preflight.plan import check_cluster, check_pool  # only an edit needs them

    google, ref, wanted, accounts = run.google, intent.ref, intent.cluster, intent.policy.new_accounts
    live = observe.cluster(google, ref)
    if wanted is not None and live is not None and _may_be_replaced(wanted, live, intent):
        return None
    if wanted is not None and (live is None or intent.replaces_cluster):
        pools = list(intent.pools.values())
        fallbacks = {dig(intent.pools[name], "name"): bodies for name, bodies in intent.fallbacks.items()}
        return [check_cluster(google, ref, wanted, None, pools=pools, fallbacks=fallbacks, pending_accounts=accounts)]
    if live is None:
        return []
    reports, facts = [], Facts()
    if wanted is not None and None in intent.changed:
        reports.append(
            check_cluster(
                google, ref, carrying(CLUSTER.rules, wanted, live), live, pending_accounts=accounts, facts=facts
            )
        )
    for name, body in intent.pools.items():
        if name in intent.changed:
            pool = observe.pool_named(live.get("nodePools", []), body["name"])
            choices = [body, *intent.fallbacks.get(name, ())]
            used = intent.body_for(name, pool, live) if pool else body
            carried = carrying(POOL.rules, used, pool, live) if pool else body
            reports.append(
                check_pool(
                    google,
                    ref,
                    carried,
                    pool,
                    live,
                    pending_accounts=accounts,
                    wanted_cluster=wanted or {"initialClusterVersion": intent.cluster_floor},
                    facts=facts,
                    choices=choices,
                    in_use=choices.index(used),
                )
            )
    return reports if intent.is_adopting else [*reports, _upgrade_report(run, intent, live, run_state)]


def _upgrade_report(run: Run, intent: Intent, live: Json, run_state: RunState) -> Report:
    from steady_gke.reconcile.preflight.upgrades import check_upgrade, due  # only an edit needs them

    names = {*intent.changed, *(intent.following if None in intent.changed else ())}
    pools = {name: body for name, body in intent.pools.items() if name in names}
    upgrade = due.of_inputs(intent.ref, live, intent.cluster, pools, intent.following)
    return check_upgrade(run, upgrade, intent.policy, run_state.of(intent.ref).upgrades_checked)


def _may_be_replaced(wanted: Json, live: Json, intent: Intent) -> bool:
    """A difference in an immutable field is either an edit, which replaces the cluster, or drift, which does not."""
    if intent.replaces_cluster is not None or None not in intent.changed or has_unknown(wanted):
        return False
    return any(change.effect is Effect.REPLACES_CLUSTER for change in CLUSTER.differences(wanted, frozenset(), live))
