"""The steps from a cluster's live versions to the wanted one: the control plane's hops, and the pools between them.

A pool is upgraded here only if the next hop would leave it too far behind. Its own resource takes it the rest of the
way. The bootstrap pool has no resource, so its last upgrade is a step too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from steady_gke import versions
from steady_gke.clients.google import Google
from steady_gke.data import Json, dig
from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.reconcile.core import marks, observe
from steady_gke.reconcile.core.specs import ClusterSpec, UpgradablePool
from steady_gke.reconcile.gke import node_upgrade, pool_ownership
from steady_gke.reconcile.gke.bootstrap import BOOTSTRAP_POOL, bootstrap_pool
from steady_gke.reconcile.gke.node_upgrade import History, NodesOf
from steady_gke.rules import Change, Effect, Plan, Risk

FLOOR = "initialClusterVersion"
_BOOTSTRAP = UpgradablePool(BOOTSTRAP_POOL, BOOTSTRAP_POOL, follows=True)


@dataclass(frozen=True)
class Step:
    change: Change
    pool: Json | None = None
    """The live pool that it upgrades. None for a hop of the control plane."""
    owner: UpgradablePool = _BOOTSTRAP


def route(
    google: Google, spec: ClusterSpec, live: Json, found: Plan, nodes_of: NodesOf, history: History
) -> list[Step]:
    """The steps that are left, in order. Fails if GKE would refuse one of the hops."""
    history = cache(history)
    upgrade = next((change for change in found.changes if change.path == FLOOR), None)
    if upgrade and len(versions.hops(upgrade.before, upgrade.after)) > 1:
        _require_offered(google, spec, live, upgrade.after)
    steps = list(_hops(spec, live, upgrade, nodes_of, history)) if upgrade else []
    return [*steps, *_of_bootstrap_pool(spec, live, steps, nodes_of, history)]


def with_route(found: Plan, steps: Sequence[Step]) -> Plan:
    """The plan with each step in place of the one change of version."""
    others = [change for change in found.changes if change.path != FLOOR]
    hops = [step.change for step in steps if step.pool is None]
    found = replace(found, changes=(*others, *(step.change for step in steps))) if steps else found
    if minors := [versions.minor(hop.after) for hop in hops if versions.is_later_minor(hop.after, hop.before)]:
        way = ", then to ".join(minors)
        return found.with_warning(f"The control plane goes to {way}. A minor upgrade cannot be undone.")
    return found


def awaited_before(hop: Change, spec: ClusterSpec, live: Json, history: History) -> list[tuple[Json, UpgradablePool]]:
    """The pools whose nodes must be Ready before this hop, each with its owner.

    A pool whose create or last upgrade has failed is left out, because its own resource repairs it after the hops.
    """
    if not versions.is_later_minor(hop.after, hop.before):
        return []
    history = cache(history)
    return [
        (pool, owner)
        for pool in live.get("nodePools", ())
        if pool.get("name") and pool.get("status") != "STOPPING"
        if not (spec.remove_bootstrap_pool and bootstrap_pool([pool]))
        if (owner := _owner(spec, live, pool)) and owner.follows and node_upgrade.was_upgraded(pool, history)
    ]


def _require_offered(google: Google, spec: ClusterSpec, live: Json, floor: str) -> None:
    """GKE would refuse a mistyped version only after the hops before it. So this holds without `preflight` too."""
    from steady_gke.reconcile.preflight.versions import doubts_about_cluster  # only several hops need it

    if doubts := doubts_about_cluster(google, spec.ref, spec.body, live):
        raise Failure(
            Diagnosis(
                Kind.INVALID_INPUT,
                f"Cluster {spec.ref.name} is not upgraded. It may not get as far as {floor}, and the minor upgrades on "
                "the way cannot be undone.",
                evidence=tuple(doubts),
                inputs=("kubernetes_version",),
                next_step="Ask for a version that is offered, or raise it by one minor version in each run.",
            )
        )


def _hops(spec: ClusterSpec, live: Json, upgrade: Change, nodes_of: NodesOf, history: History) -> Iterator[Step]:
    plane, floor = upgrade.before, upgrade.after
    hops, is_minor = versions.hops(plane, floor), versions.is_later_minor(floor, plane)
    if is_minor and versions.emulated(live):
        raise _soaking(spec, live, floor)
    # On Autopilot GKE sees to the nodes before a single hop, and nothing here can upgrade them between two.
    is_left_to_gke = dig(live, "autopilot.enabled") and len(hops) == 1
    listed = () if is_left_to_gke else live.get("nodePools", ())
    pools = {pool["name"]: pool for pool in listed if pool.get("name") and pool.get("status") != "STOPPING"}
    at = {}
    for name, pool in pools.items():
        is_read = is_minor and (len(hops) > 1 or _owner(spec, live, pool))
        left = node_upgrade.unfinished(pool, nodes_of(live, pool), history).changes if is_read else ()
        at[name] = left[0].before if left else pool.get("version")
    for hop in hops:
        for name, pool in pools.items():
            owner = _owner(spec, live, pool)
            # Nodes that cannot be read after a failed upgrade may be at any version.
            is_in_doubt = owner and at[name] and versions.parse(at[name]) is None
            if not (is_in_doubt or versions.is_too_old(at[name], hop)):
                continue
            newest = versions.emulated(live) or plane
            target = newest if not owner or versions.meets(owner.up_to, newest) else owner.up_to
            # A pool may be past its minimum version, with an upgrade to resume.
            target = pool.get("version", target) if versions.meets(pool.get("version"), target) else target
            if not owner or versions.is_too_old(target, hop):
                raise _left_behind(spec, live, name, at[name], hop)
            # Before the first hop, the upgrade is tried: it may repair the pool, and a failure leaves no hop behind.
            if pool.get("status") == "ERROR" and hop != hops[0]:
                raise _in_error(spec, live, pool, hop)
            path = f"{FLOOR}[pool {name}, before {versions.minor(hop)}]"
            yield Step(_of_nodes(path, at[name], target, "kubernetes_version"), pool, owner)
            at[name] = target
        yield Step(replace(upgrade, path=FLOOR if hop == floor else f"{FLOOR}[hop to {hop}]", before=plane, after=hop))
        plane = hop


def _of_bootstrap_pool(
    spec: ClusterSpec, live: Json, earlier: Sequence[Step], nodes_of: NodesOf, history: History
) -> Iterator[Step]:
    pool = bootstrap_pool(live.get("nodePools", []))
    if not pool or spec.remove_bootstrap_pool or pool.get("status") == "STOPPING" or not _owner(spec, live, pool):
        return
    target = versions.newest_for_nodes(node_upgrade.after_upgrade(live, [step.change for step in earlier]))
    before = next((step.change.after for step in reversed(earlier) if step.pool is pool), pool.get("version"))
    if versions.meets(before, target):
        if not (left := node_upgrade.unfinished(pool, nodes_of(live, pool), history).changes):
            return
        before, target = left[0].before, left[0].after
    yield Step(_of_nodes(f"nodePools[{BOOTSTRAP_POOL}]", before, target, "upgrade_nodes"), pool)


def _of_nodes(path: str, before: object, after: object, name: str) -> Change:
    return Change(path, before, after, Effect.ROLLS_NODES, (name,)).with_risks(Risk.UPGRADE)


def _owner(spec: ClusterSpec, live: Json, pool: Json) -> UpgradablePool | None:
    """The pool of the program that this cloud pool is, if that may be upgraded."""
    if not marks.owns_cluster(spec.mark, live):
        return None
    if bootstrap_pool([pool]):
        return _BOOTSTRAP if spec.policy.upgrade_nodes else None
    # The pools' claims come after the ControlPlane, so their marks are not known yet.
    if not marks.was_made_in(spec.mark, marks.of_pool(pool)):
        return None
    for each in spec.upgradable:
        if pool_ownership.proven(pool_ownership.named_for([pool], each.name, each.cloud_name), each.cloud_name):
            return each
    return None


def _left_behind(spec: ClusterSpec, live: Json, pool: str, version: str, hop: str) -> Failure:
    first = f"Ask for a `kubernetes_version` below {versions.minor(hop)} for now"
    if dig(live, "autopilot.enabled"):
        remedy = f"{first}, or run again once GKE has upgraded the nodes."
    else:
        remedy = (
            f"{first}, and go on once the pool has followed. `upgrade_nodes: true` takes this stack's pools along, "
            f"unless they set or ignore `version`. For any other, run `gcloud container clusters upgrade "
            f"{spec.ref.name} --node-pool {pool} --location {spec.ref.location} --project {spec.ref.project}`."
        )
    return Failure(
        Diagnosis(
            Kind.INVALID_INPUT,
            f"Cluster {spec.ref.name} is not upgraded, because this run may not take its pool {pool} along. "
            f"{versions.skew_problem(versions.minor(hop), version)}",
            inputs=("kubernetes_version", "upgrade_nodes"),
            next_step=remedy,
        )
    )


def _in_error(spec: ClusterSpec, live: Json, pool: Json, hop: str) -> Failure:
    return Failure(
        Diagnosis(
            Kind.NOT_READY,
            f"Cluster {spec.ref.name} stays at {live['currentMasterVersion']}, because its pool {pool['name']} is in "
            f"ERROR. That pool needs an upgrade before {versions.minor(hop)}, and the minor upgrades until then cannot "
            "be undone.",
            evidence=tuple(observe.status_messages(pool)),
            inputs=("kubernetes_version",),
            next_step="Repair the pool, and run again. Or ask for a `kubernetes_version` below "
            f"{versions.minor(hop)} for now, and go on once the pool has followed.",
        )
    )


def _soaking(spec: ClusterSpec, live: Json, floor: str) -> Failure:
    return Failure(
        Diagnosis(
            Kind.NOT_READY,
            f"Cluster {spec.ref.name} cannot go to {floor} yet: its control plane is at "
            f"{live['currentMasterVersion']}, and still emulates {versions.emulated(live)}.",
            cause="Its last minor upgrade is in the soak during which it can be rolled back.",
            inputs=("kubernetes_version",),
            next_step="Run again after the soak. To end it now, and give up the rollback, run `gcloud container "
            f"clusters complete-control-plane-upgrade {spec.ref.name} --location {spec.ref.location} "
            f"--project {spec.ref.project}`.",
            rerun_helps=True,
        )
    )
