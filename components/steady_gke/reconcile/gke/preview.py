"""Reads what is live, and says what an update would do to it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from steady_gke import versions
from steady_gke.clients.google import Google
from steady_gke.data import UNKNOWN, ClusterRef, Json, has_unknown
from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.reconcile.core import marks, observe
from steady_gke.reconcile.core.operations import create_operation, list_operations
from steady_gke.reconcile.core.specs import ClusterSpec, PoolSpec, WantedPool
from steady_gke.reconcile.gke import (
    choices,
    create_requests,
    hops,
    node_upgrade,
    plan,
    pool_ownership,
    recreate_policy,
    rotation,
    successors,
)
from steady_gke.reconcile.gke.bootstrap import bootstrap_pool
from steady_gke.reconcile.gke.node_upgrade import NodesOf
from steady_gke.reconcile.gke.nodes import is_ready
from steady_gke.rules import Change, Effect, Plan, Risk, Table
from steady_gke.rules.pool import cluster_defaults


class LivePool:
    """What GKE has of one logical pool. Its sizes and operations are read once, and only if the plan needs them."""

    def __init__(self, google: Google, spec: PoolSpec, cluster: Json) -> None:
        self._google, self._spec, self._cluster = google, spec, cluster
        self._sizes: dict[str, observe.Size | None] = {}
        self.history = cache(partial(list_operations, google, spec.ref))
        pools = observe.pools(google, spec.ref, cluster, spec.mark)
        self.pools = [pool for pool in pools if pool.get("status") != "STOPPING"]

    def size_of(self, pool: Json) -> observe.Size | None:
        if pool["name"] not in self._sizes:
            self._sizes[pool["name"]] = observe.size(self._google, pool)
        return self._sizes[pool["name"]]

    def plan(self) -> Plan:
        return plan.of_pool(self._spec, self._cluster, self.pools, self.size_of, self.history)


def refuse_unsupported_edits(table: Table, subject: str, old: Json, new: Json) -> None:
    """Fail if an override has changed a field for which the table has no update call."""
    if paths := table.unruled_edits(old, new):
        raise Failure(
            Diagnosis(
                Kind.INVALID_INPUT,
                f"{subject}: steady-gke knows no call that changes {', '.join(paths)}.",
                inputs=("overrides",),
                next_step="Put the override back as it was when this was created. A pool takes new overrides if you "
                "change its `rotation` with them.",
            )
        )


def _refuse_impossible_changes(spec: ClusterSpec, found: Plan) -> None:
    if found.refused and not any(change.effect.replaces for change in found.changes):
        raise Failure(
            Diagnosis(
                Kind.INVALID_INPUT,
                f"Cluster {spec.ref.name} cannot be changed in this way. "
                + " ".join(f"{why} ({change.transition})." for change, why in found.refused),
                inputs=tuple(dict.fromkeys(name for change, _ in found.refused for name in change.inputs)),
                next_step="Put the inputs back. Only a new cluster can have the new value: add one under another name, "
                "or change `name`, which replaces this one.",
            )
        )


def of_cluster(google: Google, spec: ClusterSpec, nodes_of: NodesOf) -> Plan:
    """The plan, with each step of an upgrade. Fails if GKE would refuse one of the changes."""
    live = observe.cluster(google, spec.ref, spec.mark)
    if live is None:
        return Plan(tuple(plan.replacing_edits(spec, None)))
    found = plan.of_cluster(spec, live)
    removal = bootstrap_removal(live) if spec.remove_bootstrap_pool and spec.recorded is not None else ()
    steps = []
    if _is_recreated(google, spec, live, found):
        found = found.with_warning("It is deleted and recreated, because it never became ready.")
    else:
        _refuse_impossible_changes(spec, found)
        if not any(change.effect.replaces for change in found.changes):
            steps = hops.route(google, spec, live, found, nodes_of, partial(list_operations, google, spec.ref))
    return hops.with_route(replace(found, changes=(*found.changes, *removal)), steps)


def bootstrap_pool_lags(google: Google, spec: ClusterSpec, nodes_of: NodesOf) -> bool:
    live = observe.cluster(google, spec.ref, spec.mark)
    return bool(live and hops.route(google, spec, live, Plan(), nodes_of, partial(list_operations, google, spec.ref)))


def pool_lags(google: Google, spec: PoolSpec, planned: Sequence[Change], nodes_of: NodesOf) -> tuple[bool, Plan]:
    """Whether a pool that follows the control plane has an upgrade to start, resume or wait for; and any warning."""
    cluster = observe.cluster(google, spec.ref)
    if cluster is None:
        return False, Plan()
    live, target = (
        LivePool(google, spec, cluster),
        versions.newest_for_nodes(node_upgrade.after_upgrade(cluster, planned)),
    )

    def lags(pool: Json) -> bool:
        if target == UNKNOWN or not versions.meets(pool.get("version"), target):
            return True
        nodes = nodes_of(cluster, pool)
        is_at_work = pool.get("status") == "RECONCILING" or not all(map(is_ready, nodes or ()))
        is_unconfirmed = pool.get("version") != spec.recorded.get("version") and is_at_work
        return is_unconfirmed or bool(node_upgrade.unfinished(pool, nodes, live.history).changes)

    held = f"It stays at {target}, which the control plane emulates until its soak ends. The next run then upgrades it."
    warnings = (held,) if versions.emulated(cluster) else ()
    return any(map(lags, pool_ownership.owned(spec, live.pools))), Plan(warnings=warnings)


def _is_recreated(google: Google, spec: ClusterSpec, live: Json, found: Plan) -> bool:
    """Whether the rerun of a create starts over."""
    if spec.recorded is not None or not marks.owns_cluster(spec.mark, live):
        return False
    allowed = spec.policy.recreate_failed
    if live.get("status") == "ERROR":
        create = create_operation(list_operations(google, spec.ref), live)
        return not recreate_policy.reason_to_keep_failed_cluster(live, create, recorded=False, recreate_failed=allowed)
    is_kept = recreate_policy.reason_to_keep_outdated_cluster(live, recorded=False, recreate_failed=allowed)
    return bool(spec.edited and found.immutable and not is_kept)


def of_pool(
    google: Google,
    spec: PoolSpec,
    zones: list[str] | None = None,
    planned: Sequence[Change] = (),
    nodes_of: NodesOf = lambda *_: None,
) -> Plan:
    """Fails if the plan would rotate a protected pool.

    `zones` are where this run first moves all of the pools, and `planned` are its changes to the cluster.
    """
    cluster = observe.cluster(google, spec.ref)
    if cluster is None:
        return Plan()
    cluster = cluster_defaults.after(cluster, planned)
    spec = node_upgrade.following(spec, node_upgrade.after_upgrade(cluster, planned))
    if zones:
        pools = [pool | {"locations": zones} for pool in cluster.get("nodePools", ())]
        cluster = cluster | {"locations": zones, "nodePools": pools}
    live = LivePool(google, spec, cluster)
    found, owned = live.plan(), pool_ownership.owned(spec, live.pools)
    if not owned:
        return found
    spec = rotation.without_stale_record(spec, owned, live.history)
    for pool in (each for each in owned if each.get("status") == "ERROR"):
        if not recreate_policy.reason_to_keep_failed_pool(google, spec, cluster, pool, live.history()):
            found = found.with_warning(f"{pool['name']} is deleted, because its create had failed.")
    spec, kept = choices.to_keep(spec, owned, cluster, live.history)
    if spec.choice and kept and spec.is_recorded(kept):
        found = found.with_warning(choices.in_use(spec.choice))
    if not has_unknown(spec.body):
        rotation.refuse_if_protected(f"Pool {spec.name} of cluster {spec.ref.name}", spec, owned, kept, cluster)
    if kept is None or any(change.effect >= Effect.ROLLS_NODES for change in found.changes):
        return found
    left = plan.of_failed_upgrade(spec, kept, live.history).changes
    if spec.upgrade_nodes:
        left = node_upgrade.unfinished(kept, nodes_of(cluster, kept), live.history).changes or left
    return replace(found, changes=(*found.changes, *left))


def of_former_cluster(google: Google, spec: PoolSpec, former: ClusterRef) -> list[Change]:
    """The move that retires what the pool has left in a cluster that its inputs used to name."""
    cluster = observe.cluster(google, former)
    is_there = cluster and pool_ownership.owned(spec, observe.pools(google, former, cluster, spec.mark))
    return [move(former, spec.ref)] if is_there else []


def move(old: ClusterRef, new: ClusterRef) -> Change:
    after = UNKNOWN if UNKNOWN in new.path else new.path
    return Change("cluster", old.path, after, Effect.ROTATES_POOL, ("cluster_name",)).with_risks()


def bootstrap_removal(cluster: Json) -> list[Change]:
    """The change that `remove_default_node_pool` makes, if the cluster still has that pool."""
    pool = bootstrap_pool(cluster.get("nodePools", []))
    change = Change("bootstrap pool", "kept", "deleted", Effect.ROLLS_NODES, ("remove_default_node_pool",))
    return [change.with_risks(Risk.DELETES, Risk.SHRINKS)] if pool and pool.get("status") != "STOPPING" else []


def removal_warnings(
    google: Google, ref: ClusterRef, removed: Sequence[WantedPool], wanted: Sequence[WantedPool]
) -> list[str]:
    """A sentence for each removed pool, which says what the cluster loses with it."""
    cluster = observe.cluster(google, ref)
    pools = observe.pools(google, ref, cluster) if cluster else []
    added = [each for each in wanted if not (each.renamed_from or successors.cloud_pool_of(each, pools))]
    warnings = []
    for old in removed:
        if (live := successors.cloud_pool_of(old, pools)) is None:
            continue
        subject, size = f"Pool {old.name} of cluster {ref.name}", observe.size(google, live)
        nodes = f"its {size.target} node(s)" if size else "its nodes"
        if new := next((each for each in wanted if each.renamed_from == old.name), None):
            warnings.append(f"{subject} is renamed: {new.name} takes over from {nodes}, which are drained and deleted.")
            continue
        text = f"{subject} is removed, and the cluster loses the capacity of {nodes}."
        if added:
            starts = ", ".join(_starting_size(each, cluster or {}) for each in added)
            text += (
                f" New: {starts}. If this is a rename, give the new pool `renamed_from: {old.name}`, so that it starts "
                "at the old one's size."
            )
        warnings.append(text)
    return warnings


def _starting_size(pool: WantedPool, cluster: Json) -> str:
    per_zone = pool.body.get("initialNodeCount")
    if not isinstance(per_zone, int) or has_unknown(pool.body.get("locations")):
        return pool.name
    return f"{pool.name} with {per_zone * create_requests.zone_count(pool.body, cluster)} node(s)"
