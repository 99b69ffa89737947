"""What a change to a cluster or a pool leaves undone, or does otherwise than its inputs suggest."""

from collections.abc import Iterator, Sequence

from steady_gke import hardware
from steady_gke.data import MARK_LABEL, Json, dig
from steady_gke.rules.changes import Change, Effect
from steady_gke.rules.pool import provisioning
from steady_gke.rules.pool.cluster_defaults import PRIVATE_NODES

_NETWORK_TIER = "networkTierConfig.networkTier"
# Google's table of changes gives the pool's own strategy only for these.
_BY_OWN_STRATEGY = ("version", "config.imageType", "config.storagePools", "locations")
# Those that outlive a Pod, unlike ephemeral storage.
_LOCAL_SSDS = ("config.localSsdCount", "config.localNvmeSsdBlockConfig")


def of_cluster(changes: Sequence[Change], cluster: Json) -> Iterator[str]:
    pools = cluster.get("nodePools", ()) if not dig(cluster, "autopilot.enabled") else ()
    for change in changes:
        if change.path == PRIVATE_NODES.in_cluster and change.after is True:
            yield from _of_going_private(pools)
        if change.path == "locations" and (moved := _with_other_zones(pools, change)):
            yield (
                f"GKE gives the cluster's new zones to every pool, also to those with zones of their own: "
                f"{', '.join(moved)}. This run then restores only the `node_locations` that `node_pools` and "
                "`windows_node_pools` set and do not ignore."
            )
        if change.path.endswith(_NETWORK_TIER) and pools:
            yield "A pool keeps the network tier that it was created with. To move one, change its `rotation`."


def _of_going_private(pools: Sequence[Json]) -> Iterator[str]:
    public = {each["name"]: dig(each, "config.labels", {}) for each in pools if not dig(each, PRIVATE_NODES.in_pool)}
    if marked := [name for name, labels in public.items() if MARK_LABEL in labels]:
        yield (
            "These pools lose their external addresses, unless they set enable_private_nodes or are NodePools of their "
            f"own: {', '.join(marked)}. They then reach the internet only through Cloud NAT or a proxy."
        )
    if others := [name for name in public if name not in marked]:
        yield f"These pools are not among the inputs' pools, and keep their external addresses: {', '.join(others)}."


def _with_other_zones(pools: Sequence[Json], zones: Change) -> list[str]:
    of_cluster = [set(each) for each in (zones.before, zones.after) if isinstance(each, list)]
    return [pool["name"] for pool in pools if pool.get("locations") and set(pool["locations"]) not in of_cluster]


def of_pool(changes: Sequence[Change], wanted: Json, pool: Json, cluster: Json) -> Iterator[str]:
    changed = {change.path for change in changes}
    surging = [
        change.inputs[0]
        for change in changes
        if change.effect is Effect.ROLLS_NODES and change.inputs and change.field not in _BY_OWN_STRATEGY
    ]
    if surging and (dig(wanted, "upgradeSettings.strategy") or dig(pool, "upgradeSettings.strategy")) == "BLUE_GREEN":
        yield f"GKE may apply {surging[0]} with a surge upgrade, although the pool's strategy is BLUE_GREEN."
    if "version" in changed and any(dig(pool, path) for path in _LOCAL_SSDS):
        yield "An upgrade recreates its nodes, so the data on their local SSDs is lost."
    machine, disk = provisioning.machine_type(pool), provisioning.disk_type(pool)
    if hardware.cannot_boot(machine, disk) and changed.isdisjoint(("config.machineType", "config.diskType")):
        default = hardware.boot_disks(machine)[0]
        yield f"Its disk type is {disk}, which {machine} cannot boot from. Write disk_type: {default}."
    is_left_public = dig(pool, PRIVATE_NODES.in_pool) is False and dig(wanted, PRIVATE_NODES.in_pool) is None
    if is_left_public and dig(cluster, PRIVATE_NODES.in_cluster) is True and PRIVATE_NODES.in_pool not in changed:
        yield "Its nodes have external addresses, although the cluster is private. Set the pool's enable_private_nodes."
