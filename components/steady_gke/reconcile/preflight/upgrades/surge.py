"""Checks that the quotas and ranges have room for an upgrade's extra nodes, as if those were a new pool."""

from collections.abc import Iterator
from dataclasses import replace

from steady_gke.clients.google import Google
from steady_gke.data import Json, dig, has_unknown
from steady_gke.reconcile.preflight import capacity, network, quota
from steady_gke.reconcile.preflight.checks import Check, Facts, Finding, Level, Read, readable
from steady_gke.reconcile.preflight.demand import Pool, changed, known, number
from steady_gke.reconcile.preflight.machines import new_shape
from steady_gke.reconcile.preflight.upgrades.upgrade import Upgrade

_SUBJECT = "the room for surge nodes"
_ADDRESS_FIELDS = ("networkConfig.podRange", "networkConfig.enablePrivateNodes", "maxPodsConstraint.maxPodsPerNode")


def has_room(google: Google, upgrade: Upgrade, facts: Facts) -> Iterator[Check]:
    if not upgrade.pools:
        return

    def groups(pool: Pool) -> list[Read]:
        return capacity.instance_groups(pool.live or {})

    def nodes(pool: Pool) -> int:
        return sum(number(facts.optional(read), "targetSize") for read in groups(pool))

    pools = [pool for pool, _ in upgrade.pools]
    facts.gather(google, (read for pool in (*pools, *(upgrade.edited or ())) for read in groups(pool)))
    is_certain = upgrade.edited is not None and not any(_may_free_room(each, nodes(each)) for each in upgrade.edited)
    for pool in pools:
        yield readable(_SUBJECT, pool.input("max_surge"), groups(pool))
        if nodes(pool) and not has_unknown([pool.body.get("upgradeSettings"), pool.zones]):
            yield from _for_pool(upgrade, pool, nodes(pool), is_certain=is_certain)


def _may_free_room(pool: Pool, nodes: int) -> bool:
    """Whether this run shrinks the pool, or changes what each of its nodes takes."""
    is_sized = pool.autoscaled or "nodeCount" in pool.body
    shrinks = pool.size is None or (is_sized and pool.size.most < nodes)
    return shrinks or new_shape(pool) or changed(pool.body, pool.live, *_ADDRESS_FIELDS)


def _for_pool(upgrade: Upgrade, pool: Pool, nodes: int, *, is_certain: bool) -> Iterator[Check]:
    # The pool's settings are updated before its nodes.
    settings = {**dig(pool.live, "upgradeSettings", {}), **dig(pool.body, "upgradeSettings", {})}
    level, strategy = Level.WARNING, settings.get("strategy", "SURGE")
    if strategy == "BLUE_GREEN":
        key, extra, outcome = "strategy", nodes, "may fail, as it has no room for a second set of nodes"
    elif strategy != "SURGE" or not number(settings, "maxSurge"):
        return
    elif number(settings, "maxUnavailable"):
        key, extra, outcome = "max_surge", 1, "has no room for a surge node, so it will take nodes out of service"
    else:
        # With room for fewer nodes than `maxSurge`, GKE only takes longer.
        key, extra, outcome = "max_surge", 1, "needs room for one surge node, or a `max_unavailable` above 0"
        if is_certain and dig(pool.live, "status") == "RUNNING":
            level = Level.ABSENT

    def reworded(check: Check, *levels: Level) -> Check:
        def judge(facts: Facts) -> Iterator[Finding]:
            for found in check.judge(facts):
                if found.level in levels:
                    message = f"The upgrade of {pool.name} {outcome}. {found.message}"
                    yield Finding(level if found.level is Level.ERROR else found.level, pool.input(key), message)

        return replace(check, subject=_SUBJECT, input=pool.input(key), judge=judge)

    added = [Pool(_extra_nodes(pool, extra), pool.cluster)]
    for check in quota.quota_allows(upgrade.ref, added, (), new_cluster=False):
        yield reworded(check, Level.ERROR, Level.WARNING)
    subnet = network.subnet_read(upgrade.ref, pool.cluster)
    running = [Pool(body, pool.cluster) for body in known(upgrade.live.get("nodePools"))]
    for check in capacity.ranges_hold(subnet, added, running):
        yield readable(_SUBJECT, pool.input(key), check.reads)
        yield reworded(check, Level.ERROR)  # Its warning is about the autoscalers' maximums.


def _extra_nodes(pool: Pool, count: int) -> Json:
    """A pool of so many nodes like the live ones."""
    place = {"enablePrivateNodes": pool.private, "subnetwork": dig(pool.body, "networkConfig.subnetwork")}
    own_range = dig(pool.live, "networkConfig.podRange")
    if own_range != dig(pool.cluster, "ipAllocationPolicy.clusterSecondaryRangeName"):
        place["podRange"] = own_range
    place["podCidrOverprovisionConfig"] = dig(pool.live, "networkConfig.podCidrOverprovisionConfig")
    return {
        "name": "the upgrade",
        "config": dig(pool.live, "config"),
        "locations": pool.zones[:1],
        "nodeCount": count,
        "maxPodsConstraint": {"maxPodsPerNode": pool.max_pods},
        "networkConfig": place,
    }
