"""What an update does to a live cluster or pool: the rules' plan, with marks, rotations and replacements.

These functions send no request. A pool's size and operations come from functions that the caller passes.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from steady_gke.data import MARK_LABEL, Json, dig, has_unknown
from steady_gke.reconcile.core import marks, observe
from steady_gke.reconcile.core.operations import errors_of, pool_of
from steady_gke.reconcile.core.specs import ClusterSpec, PoolSpec
from steady_gke.reconcile.gke import (
    autoscaler,
    choices,
    ignored,
    lost_settings,
    pool_ownership,
    recreate_policy,
    rotation,
)
from steady_gke.reconcile.gke.create_requests import takeover_size, zone_count
from steady_gke.reconcile.gke.earlier_size import nodes_to_follow
from steady_gke.reconcile.gke.nodes import BROKEN
from steady_gke.rules import CLUSTER, POOL, Call, Change, Effect, Plan, Risk, plan
from steady_gke.rules.ignored import ignored_paths
from steady_gke.rules.pool import caveats

SizeOf = Callable[[Json], observe.Size | None]
History = Callable[[], list[Json]]

_BY_HAND = frozenset({Risk.REVERTS_HAND_EDIT})
_DECIDE_FIRST_SIZE = ("nodeCount", "autoscaling", "locations", "config.flexStart", "queuedProvisioning")
_MISSING = Change("exists", False, True, Effect.IN_PLACE, (), _BY_HAND)


def of_cluster(spec: ClusterSpec, live: Json) -> Plan:
    """A replacement needs both an edited input and a live cluster that does not show the new value."""
    label = marks.of_cluster(live)
    mark = () if marks.owns(spec.mark, label) else (_mark("resourceLabels", label, spec.mark),)
    if mark and (label or spec.adopting or spec.recorded is None):
        # Only an adoption writes to this cluster, and it changes nothing else.
        return Plan((*of_adoption(spec.mark, live), *replacing_edits(spec, live)))
    found = plan(CLUSTER, ignored.cluster_body(spec, live), spec.recorded_body, spec.fields_to_reset, live)
    found = replace(
        found,
        changes=(*mark, *replacing_edits(spec, live), *found.changes),
        warnings=(*found.warnings, *caveats.of_cluster(found.changes, live)),
    )
    return found if spec.recorded is not None or recreate_policy.has_real_pools(live) else _as_part_of_create(found)


def of_adoption(mark: str, live: Json) -> list[Change]:
    """The change that completes a cluster's adoption, if it is still to be made."""
    change = _mark("resourceLabels", marks.of_cluster(live), mark)
    return [] if marks.owns_cluster(mark, live) else [replace(change, risks=frozenset())]


def replacing_edits(spec: ClusterSpec, live: Json | None) -> list[Change]:
    """The edits that replace the cluster."""
    if not spec.recorded_body or spec.recorded_body == spec.body:
        return []
    return [edit.with_risks() for edit in CLUSTER.edits(spec.recorded_body, spec.body, live) if edit.effect.replaces]


def of_pool(spec: PoolSpec, cluster: Json, pools: list[Json], size_of: SizeOf, history: History) -> Plan:
    """The plan of a logical pool. `pools` are the cluster's, less those that Google is deleting."""
    owned = pool_ownership.owned(spec, pools)
    unmarked = next((pool for pool in pools if spec.is_same_pool(pool) and pool not in owned), None)
    mark = (_mark("config.labels", marks.of_pool(unmarked), spec.mark),) if unmarked else ()
    if unmarked and marks.of_pool(unmarked):
        return Plan(mark)
    owned += [unmarked] if unmarked else []
    if not owned:
        return Plan((_MISSING,) if spec.recorded else ())
    spec = rotation.without_stale_record(replace(spec, body=ignored.pool_body(spec, cluster, owned)), owned, history)
    spec, kept = choices.to_keep(spec, owned, cluster, history)
    # A new pool gets the edits that could be made in place too, so they are compared with the pool that it replaces.
    pool = kept or max(owned, key=spec.is_recorded)
    found = of_cloud_pool(spec, cluster, pool, size_of)
    rotating = of_rotation(spec, cluster, owned, kept, size_of)
    return replace(
        found,
        changes=(*mark, *rotating.changes, *found.changes),
        calls=found.calls if kept else (),
        warnings=(*rotating.warnings, *(caveats.of_pool(found.changes, spec.body, kept, cluster) if kept else ())),
    )


def of_cloud_pool(spec: PoolSpec, cluster: Json, pool: Json, size_of: SizeOf, assumed_count: int | None = None) -> Plan:
    """The changes that GKE can make to one cloud pool. If its size cannot be read, it is `assumed_count`."""
    size = size_of(pool) if "nodeCount" in spec.body else None
    assumed = (spec.recorded_body or spec.body).get("nodeCount") if assumed_count is None else assumed_count
    sized = {"nodeCount": assumed or 0} | observe.with_size(pool, size, spec.body)
    fields_to_reset = spec.fields_to_reset | autoscaler.fields_to_reset(spec.body)
    applied = spec.recorded_body if spec.is_recorded(pool) else {}
    found = plan(POOL, spec.body, applied, fields_to_reset, sized, cluster, size.per_zone if size else None)
    return found if _may_serve(spec, [pool]) else _as_part_of_create(found)


def of_failed_upgrade(spec: PoolSpec, pool: Json, history: History) -> Plan:
    """The call that resumes a failed node upgrade, if there is one.

    No difference shows it, because GKE reports the new settings as soon as an upgrade starts.
    """
    if pool.get("status") not in BROKEN or "version" not in pool:
        return Plan()
    kinds = ("UPGRADE_NODES", "CREATE_NODE_POOL")
    own = [each for each in history() if pool_of(each) == pool["name"] and each.get("operationType") in kinds]
    if not (own and own[-1]["operationType"] == "UPGRADE_NODES" and errors_of(own[-1])):
        return Plan()
    change = Change("node upgrade", "failed", "resumed", Effect.ROLLS_NODES, ()).with_risks()
    call = Call("PUT", f"/nodePools/{pool['name']}", {"nodeVersion": pool["version"]}, change.effect, (change,))
    found = Plan((change,), (call,))
    return found if _may_serve(spec, [pool]) else _as_part_of_create(found)


def of_rotation(spec: PoolSpec, cluster: Json, owned: list[Json], kept: Json | None, size_of: SizeOf) -> Plan:
    """Why a new pool is needed if none is `kept`; and otherwise, which of the `owned` pools are retired."""
    if kept is not None:
        # One change for all of them, because a plan has one for each field.
        leftovers = ", ".join(sorted(pool["name"] for pool in owned if pool is not kept))
        change = Change("cloud pool", leftovers, kept["name"], Effect.ROTATES_POOL, ()).with_risks()
        found = Plan((change,) if leftovers else ())
    else:
        old = max(owned, key=spec.is_recorded)
        # The new pool is the first choice, though it may be an edit of the fallback in use that asks for one.
        specs = (choices.of_pool(spec, old, cluster, owned), spec) if spec.choices else (spec,)
        reasons = {each.path: each for one in specs for each in rotation.immutable_diffs(one, old, cluster)}.values()
        outage = (Risk.DELETES, Risk.SHRINKS) if spec.replacement == "recreate" else ()
        warnings = (_recreate_warning(spec.body),) if outage else ()
        lost = lost_settings.warnings(spec, old, cluster)
        bodies = [choices.as_choice(spec, at, cluster, owned).body for at in range(1, len(spec.choices))]
        fewer = list(_fewer_nodes([spec.body, *bodies], cluster, old, size_of(old)))
        risks = (*outage, Risk.SHRINKS) if fewer else outage
        found = Plan(tuple(change.with_risks(*risks) for change in reasons), warnings=(*warnings, *fewer, *lost))
    return found if _may_serve(spec, owned) else _as_part_of_create(found)


def _recreate_warning(body: Json) -> str:
    text = "It is deleted before it is recreated (replacement: recreate)."
    if paths := ignored_paths(body):
        text += f" A run that ends in between loses the live values of {', '.join(paths)}, so note them first."
    return text


def _fewer_nodes(bodies: list[Json], cluster: Json, old: Json, size: observe.Size | None) -> Iterator[str]:
    """A warning for each choice on which the new pool would start with fewer nodes than `old` has."""
    nodes = nodes_to_follow(old, size) if size else 0
    for choice, body in enumerate(bodies):
        if has_unknown([*(dig(body, path) for path in _DECIDE_FIRST_SIZE), cluster.get("locations")]):
            continue
        per_zone = body["nodeCount"] if "nodeCount" in body else takeover_size(body, cluster, nodes)
        if (start := per_zone * zone_count(body, cluster)) < nodes:
            subject = f"On {choices.title(choice)}, the new pool" if choice else "The new pool"
            yield f"{subject} starts with {start} node(s), and {old['name']} has {nodes}."


def _may_serve(spec: PoolSpec, pools: Iterable[Json]) -> bool:
    """False while a rerun only finishes the pool's first create, or mends one that has never worked."""
    return bool(spec.recorded) or any(
        marks.is_adopted(marks.of_pool(pool)) or (spec.edited and pool.get("status") not in BROKEN) for pool in pools
    )


def _as_part_of_create(found: Plan) -> Plan:
    return replace(found, changes=tuple(replace(change, risks=frozenset()) for change in found.changes), warnings=())


def _mark(labels: str, label: str | None, mark: str) -> Change:
    return Change(f"{labels}[{MARK_LABEL}]", label, mark, Effect.IN_PLACE, ("adopt",), _BY_HAND)
