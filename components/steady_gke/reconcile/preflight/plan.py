"""Chooses the checks for what is about to change."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from steady_gke.clients.google import Google
from steady_gke.data import UNKNOWN, ClusterRef, Json, dig, has_unknown
from steady_gke.reconcile.preflight import (
    agents,
    capacity,
    egress,
    google_apis,
    keys,
    machines,
    network,
    organization,
    overlaps,
    prerequisites,
    quota,
    versions,
)
from steady_gke.reconcile.preflight.checks import Check, Facts, Report, only_warning, readable, run
from steady_gke.reconcile.preflight.demand import Pool, auto_provisioned, changed, known, last_segment, number

_GKE_API = "container.googleapis.com"
_ADDITIONAL_POD_RANGES = "ipAllocationPolicy.additionalPodRangesConfig.podRangeNames"
_ADDITIONAL_SUBNETS = "ipAllocationPolicy.additionalIpRangesConfigs"
_AUTOPROVISIONED_ACCOUNT = "autoscaling.autoprovisioningNodePoolDefaults.serviceAccount"
_GROUP = "authenticatorGroupsConfig.securityGroup"
_PRIVATE_NODES = "networkConfig.defaultEnablePrivateNodes"
# A change of these gives a live pool's nodes another place in the network, another key or another verdict of a policy.
_EXPOSING = (
    *("config.tags", "config.serviceAccount", "config.bootDiskKmsKey", "networkConfig.enablePrivateNodes"),
    "config.shieldedInstanceConfig.enableSecureBoot",
)


def check_cluster(
    google: Google,
    ref: ClusterRef,
    wanted: Json,
    live: Json | None,
    *,
    pools: Sequence[Json] = (),
    fallbacks: Mapping[str, Sequence[Json]] | None = None,
    pending_accounts: Collection[str] = (),
    facts: Facts | None = None,
) -> Report:
    """Check a cluster's create or update. `pools` are those of a cluster that is about to be created.

    `fallbacks` holds theirs, by the name in the pool's body.
    """
    if has_unknown([ref.project, ref.location]) or not known([wanted]):
        return Report()
    facts = facts or Facts()
    checks = [*_cluster_checks(ref, wanted, live, pending_accounts), *versions.for_cluster(ref, wanted, live)]
    if live is None:
        cluster = _with_locations(ref, wanted)
        own = [Pool(body, cluster, input_prefix(body)) for body in known(pools)]
        bootstrap = [Pool(body, cluster, f"node_pools[{body.get('name')}].") for body in known(wanted.get("nodePools"))]
        for pool in bootstrap:
            account = dig(pool.body, "config.serviceAccount")
            checks += prerequisites.account_usable(account, pending_accounts, "service_account")
        checks += _node_checks(ref, cluster, own + bootstrap, new_cluster=True)
        bootstrap = [pool for pool in bootstrap if pool.size and pool.size.start]
        spares = [
            (pool, Pool(body, cluster, f"{pool.prefix}fallbacks[{index}]."))
            for pool in own
            for index, body in enumerate(known((fallbacks or {}).get(pool.name)))
        ]
        placed = all(pool.zones for pool in (*own, *bootstrap, *(spare for _, spare in spares)))
        region_zones = () if placed else _region_zones(google, ref, facts)
        checks += (check for pair in spares for check in _spare_checks(ref, *pair, (), region_zones))
        # The bootstrap pool may be gone before the others start, so each group has to fit alone.
        for group in (own, bootstrap):
            checks += _pool_checks(ref, cluster, group, (), region_zones, pending_accounts)
            checks += quota.quota_allows(ref, group, region_zones, new_cluster=True)
        checks += (check for pool in own for check in versions.for_pool(ref, pool, wanted, None))
    elif changed(wanted, live, "locations") and not dig(live, "autopilot.enabled"):
        # GKE moves every pool into the cluster's new zones.
        for body in known(live.get("nodePools")):
            moved = Pool({**body, "locations": wanted["locations"]}, live, input_prefix(body), live=body)
            checks += machines.offered(ref, moved, ())
    return run(google, checks, facts)


def check_pool(
    google: Google,
    ref: ClusterRef,
    wanted_pool: Json,
    live_pool: Json | None,
    live_cluster: Json,
    *,
    wanted_cluster: Json | None = None,
    choices: Sequence[Json] = (),
    in_use: int = 0,
    pending_accounts: Collection[str] = (),
    facts: Facts | None = None,
) -> Report:
    """Check a pool's create or update.

    Pass `wanted_cluster` at preview: the same run may first upgrade the control plane, or add a range or zone.
    `choices` are its first choice and its fallbacks, and `wanted_pool` is the one at the position `in_use`.
    """
    if has_unknown([ref.project, ref.location]) or not (known([wanted_pool]) and known([wanted_cluster or {}])):
        return Report()
    cluster = as_planned(ref, live_cluster, wanted_cluster)
    facts = facts or Facts()
    checks = []
    if live_pool is not None and "nodeCount" not in live_pool:
        groups = capacity.instance_groups(live_pool)
        facts.gather(google, groups)
        checks.append(readable("the pool's size", "node_count", groups))
        sizes = [number(group, "targetSize") for group in map(facts.optional, groups) if group]
        # A size that cannot be read is taken to stay as it is, so that it blocks nothing.
        live_pool = {**live_pool, "nodeCount": sum(sizes) // len(sizes) if sizes else wanted_pool.get("nodeCount", 0)}
    pool = Pool(wanted_pool, cluster, _choice_prefix(in_use), live_pool)
    own_name = dig(live_pool, "name", pool.name)
    neighbours = [Pool(body, cluster) for body in known(cluster.get("nodePools")) if body.get("name") != own_name]
    checks += [
        *_pool_checks(ref, cluster, [pool], neighbours, (), pending_accounts),
        *quota.quota_allows(ref, [pool], (), new_cluster=False),
        *versions.for_pool(ref, pool, wanted_cluster or {}, live_cluster),
    ]
    if live_pool is None or any(_differs(wanted_pool, live_pool, path) for path in _EXPOSING):
        checks += _node_checks(ref, cluster, [pool], new_cluster=False)
    for index, body in enumerate(known(choices)):
        if index != in_use:
            checks += _spare_checks(ref, pool, Pool(body, cluster, _choice_prefix(index)), neighbours, ())
    return run(google, checks, facts)


def as_planned(ref: ClusterRef, live_cluster: Json, wanted_cluster: Json | None) -> Json:
    """The live cluster, with the ranges, zones and private nodes that it has after this run."""
    cluster = _with_locations(ref, live_cluster)
    if wanted_cluster:
        policy = wanted_cluster.get("ipAllocationPolicy") or {}
        if isinstance(policy, dict):
            policy = {**(cluster.get("ipAllocationPolicy") or {}), **policy}
        zones = wanted_cluster.get("locations") or cluster.get("locations")
        cluster = {**cluster, "ipAllocationPolicy": policy, "locations": zones}
        if (private := dig(wanted_cluster, _PRIVATE_NODES)) is not None:
            cluster["networkConfig"] = {**(cluster.get("networkConfig") or {}), "defaultEnablePrivateNodes": private}
    return cluster


def _choice_prefix(index: int) -> str:
    return f"fallbacks[{index - 1}]." if index else ""


def _spare_checks(
    ref: ClusterRef, pool: Pool, spare: Pool, neighbours: Sequence[Pool], region_zones: Sequence[str]
) -> Iterator[Check]:
    """The checks of a choice that the pool does not use, which a stockout may never call for.

    A new pool's fallback that names no real machine is an error, as it can never work. The rest may change by then.
    """
    doubts: list[Check] = []
    offered = machines.offered(ref, spare, region_zones)
    if pool.live is None:
        yield from offered
    else:
        doubts += offered
    if machines.new_shape(pool):
        doubts += quota.quota_allows(ref, [spare], region_zones, new_cluster=False)
        if (spare.size, spare.max_pods) != (pool.size, pool.max_pods):
            doubts += capacity.ranges_hold(network.subnet_read(ref, pool.cluster), [spare], neighbours)
        if any(dig(spare.body, path) != dig(pool.body, path) for path in _EXPOSING):
            doubts += [*keys.for_boot_disks(ref, [spare]), *organization.allows_machines(ref, [spare])]
    name = spare.prefix.removesuffix(".") or "the first choice"
    yield from (only_warning(check, f"That matters only if {name} is tried.") for check in doubts)


def _differs(wanted: Json, live: Json, path: str) -> bool:
    """As `changed`, but a value that a preview does not know counts as it was."""
    return changed(wanted, live, path) and not has_unknown(dig(wanted, path))


def _node_checks(ref: ClusterRef, cluster: Json, pools: Sequence[Pool], *, new_cluster: bool) -> Iterator[Check]:
    """The checks of whether machines can be created for these pools, and can join the cluster."""
    own_pools = [auto_provisioned(cluster)] if new_cluster else []
    with_nodes = [pool for pool in pools if pool.size is None or pool.size.most]
    with_nodes += own_pools if dig(cluster, "autopilot.enabled") is True else ()
    yield from google_apis.reachable(ref, cluster, with_nodes)
    yield from egress.allowed(ref, cluster, with_nodes)
    yield from keys.for_boot_disks(ref, with_nodes + own_pools)
    yield from organization.allows_requests(ref, pools, cluster if new_cluster else None)
    yield from organization.allows_machines(ref, with_nodes)


def _cluster_checks(ref: ClusterRef, wanted: Json, live: Json | None, pending: Collection[str]) -> Iterator[Check]:
    subnet = network.subnet_read(ref, wanted if wanted.get("subnetwork") else live or {})
    ranges = {
        name: "additional_ip_range_pods"
        for name in _names(wanted, _ADDITIONAL_POD_RANGES)
        if name not in _names(live, _ADDITIONAL_POD_RANGES)
    }
    if live is None:
        yield from prerequisites.apis_on(ref.project, (_GKE_API, "compute.googleapis.com"), "project_id")
        yield from agents.have_roles(ref, wanted)
        yield from overlaps.ranges_are_free(ref, wanted)
        if pending:
            yield from prerequisites.grants_possible(ref.project)
        if (host := network.network_project(ref, wanted)) != ref.project:
            yield from prerequisites.apis_on(host, (_GKE_API,), "network_project_id")
        if not dig(wanted, "ipAllocationPolicy.createSubnetwork"):
            inputs = {"clusterSecondaryRangeName": "ip_range_pods", "servicesSecondaryRangeName": "ip_range_services"}
            own = {name: key for field, key in inputs.items() if (name := dig(wanted, f"ipAllocationPolicy.{field}"))}
            yield from network.subnet_has(subnet, own | ranges, network=wanted.get("network") or "")
    elif ranges:
        yield from network.subnet_has(subnet, ranges)

    def ranges_by_subnet(cluster: Json | None) -> dict[str, list[str]]:
        configs = known(dig(cluster, _ADDITIONAL_SUBNETS))
        return {item["subnetwork"]: _names(item, "podIpv4RangeNames") for item in configs if item.get("subnetwork")}

    in_use = {last_segment(name): names for name, names in ranges_by_subnet(live).items()}
    for name, names in ranges_by_subnet(wanted).items():
        if new := [item for item in names if item not in in_use.get(last_segment(name), ())]:
            key = "additional_ip_ranges_config"
            yield from network.subnet_has(network.subnet_read(ref, wanted, name), dict.fromkeys(new, key), key)

    # GKE reports the fleet's project by number, so only joining a fleet counts as a change.
    if (fleet := dig(wanted, "fleet.project")) and not dig(live, "fleet.project"):
        yield from prerequisites.apis_on(last_segment(fleet), ("gkehub.googleapis.com",), "fleet_project")
    yield from keys.for_control_plane(ref, wanted, live)
    if changed(wanted, live, _GROUP):
        yield from prerequisites.group_exists(dig(wanted, _GROUP))
    if changed(wanted, live, _AUTOPROVISIONED_ACCOUNT):
        yield from prerequisites.account_usable(dig(wanted, _AUTOPROVISIONED_ACCOUNT), pending, "service_account")


def _pool_checks(
    ref: ClusterRef,
    cluster: Json,
    pools: Sequence[Pool],
    neighbours: Sequence[Pool],
    region_zones: Sequence[str],
    pending: Collection[str],
) -> Iterator[Check]:
    subnet = None if dig(cluster, "ipAllocationPolicy.createSubnetwork") else network.subnet_read(ref, cluster)
    sizes = list(capacity.ranges_hold(subnet, pools, neighbours))
    ranges = {}
    for pool in pools:
        config = pool.body.get("networkConfig")
        in_own_subnet = not (
            dig(config, "createPodRange") or dig(config, "subnetwork") or dig(cluster, _ADDITIONAL_SUBNETS)
        )
        if in_own_subnet and dig(config, "podRange") and changed(pool.body, pool.live, "networkConfig.podRange"):
            ranges[dig(config, "podRange")] = pool.input("pod_range")
        if changed(pool.body, pool.live, "config.serviceAccount"):
            yield from prerequisites.account_usable(dig(pool.body, "config.serviceAccount"), pending, "service_account")
        yield from machines.offered(ref, pool, region_zones)
    if ranges or sizes:
        yield from network.subnet_has(subnet, ranges)
    yield from sizes


def _region_zones(google: Google, ref: ClusterRef, facts: Facts) -> list[str]:
    read = quota.region_read(ref)
    facts.gather(google, [read])
    return [last_segment(url) for url in facts.optional(read).get("zones") or ()]


def _with_locations(ref: ClusterRef, cluster: Json) -> Json:
    """The cluster with `locations` filled in: a zonal cluster's nodes are in its own zone unless it names others."""
    return (
        cluster if cluster.get("locations") or ref.location == ref.region else {**cluster, "locations": [ref.location]}
    )


def input_prefix(pool: Json) -> str:
    windows = str(dig(pool, "config.imageType", "")).upper().startswith("WINDOWS")
    return f"{'windows_' if windows else ''}node_pools[{pool.get('name')}]."


def _names(value: Json | None, path: str) -> list[str]:
    names = dig(value, path)
    return [name for name in names if name != UNKNOWN] if isinstance(names, list) else []
