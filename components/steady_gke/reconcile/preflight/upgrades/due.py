"""Works out the upgrade that a run makes: from the edited inputs, or from a resource's plan."""

from collections.abc import Collection, Mapping

from steady_gke import versions
from steady_gke.data import ClusterRef, Json, dig
from steady_gke.reconcile.core import observe
from steady_gke.reconcile.preflight.demand import Pool, known
from steady_gke.reconcile.preflight.plan import as_planned, input_prefix
from steady_gke.reconcile.preflight.upgrades.upgrade import Upgrade
from steady_gke.rules import CLUSTER, POOL
from steady_gke.rules.ignored import carrying


def of_inputs(
    ref: ClusterRef, live: Json, cluster: Json | None, pools: Mapping[str, Json], following: Collection[str]
) -> Upgrade:
    """The upgrade that takes `live` to the wanted cluster, if there is one, and to these wanted pools."""
    cluster = carrying(CLUSTER.rules, cluster, live) if cluster and known([cluster]) else None
    floor = dig(cluster, "initialClusterVersion")
    control_plane = None if versions.meets(live.get("currentMasterVersion"), floor) else floor
    for_nodes = control_plane or versions.newest_for_nodes(live)
    planned, edited, behind = as_planned(ref, live, cluster), [], []
    for name, body in pools.items():
        if known([body]) and (found := observe.pool_named(live.get("nodePools", []), body["name"])):
            pool = Pool(carrying(POOL.rules, body, found, live), planned, input_prefix(body) if cluster else "", found)
            edited.append(pool)
            target = for_nodes if name in following else pool.body.get("version")
            if not versions.meets(found.get("version"), target):
                behind.append((pool, str(target)))
    return Upgrade(ref, live, control_plane, behind, edited)


def of_pool(ref: ClusterRef, live: Json, body: Json, version: str) -> Upgrade:
    """The upgrade of one pool, which may have begun already."""
    found = observe.pool_named(live.get("nodePools", []), body["name"])
    return Upgrade(ref, live, pools=[(Pool(body, as_planned(ref, live, None), live=found), version)] if found else ())
