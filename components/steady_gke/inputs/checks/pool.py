"""Checks of one pool: by itself, and against its cluster."""

from collections.abc import Iterator
from functools import partial

from steady_gke.inputs.checks import fallbacks, hardware
from steady_gke.inputs.checks.common import all_pools, cluster_region, in_order, one_batch_size, overrides_of
from steady_gke.inputs.checks.dependencies import POOL_CHECKS
from steady_gke.inputs.checks.per_pool import long_tags, node_totals
from steady_gke.inputs.derive import region_of
from steady_gke.inputs.parsing.schema import fields_of
from steady_gke.inputs.parsing.validation import Finding, View, run
from steady_gke.inputs.per_pool import lone_node_values, node_values
from steady_gke.inputs.topics.nodes import LINUX_ONLY, PER_POOL
from steady_gke.inputs.topics.pool import PoolKubeletArgs


def _named(pool: View) -> Iterator[Finding]:
    if not pool["name"]:
        yield pool.error("name", "is required.")
    elif pool["name_suffix"] and len(f"{pool['name']}-{pool['name_suffix']}") > 39:
        yield pool.error("name_suffix", "makes the pool's name longer than 39 characters.")


def _version(pool: View) -> Iterator[Finding]:
    if pool.gave("version") and pool["version"] and pool["auto_upgrade"]:
        yield pool.trap(
            "version",
            "has no effect while auto_upgrade is on. Remove it: upgrade_nodes: true takes the nodes to the control "
            "plane's version. To hold a pool back, turn auto_upgrade off, which GKE may refuse on a release channel.",
        )


def _renamed(pool: View) -> Iterator[Finding]:
    if pool["renamed_from"] and pool["renamed_from"] == pool["name"]:
        yield pool.error("renamed_from", "is the pool's present name. Give the former one, or remove it.")


def _limits(pool: View) -> Iterator[Finding]:
    if not pool["autoscaling"]:
        return
    if pool["total_min_count"] is None and pool["total_max_count"] is None:
        yield from in_order(pool, "min_count", "max_count")
        return
    yield from in_order(pool, "total_min_count", "total_max_count")
    if pool["total_max_count"] is None:
        yield pool.trap("total_min_count", "needs total_max_count beside it.")
    for key in ("min_count", "max_count"):
        if pool.gave(key) and pool[f"total_{key}"] is None and pool[key]:
            yield pool.trap(key, "cannot be mixed with a total_* limit. Use the pair for each zone, or the total pair.")
    if pool.gave("max_count") and pool["total_max_count"] is not None:
        yield pool.warning("max_count", "has no effect beside total_max_count. Remove it.")


def _upgrades(pool: View) -> Iterator[Finding]:
    yield from one_batch_size(pool)
    if pool["strategy"] == "SURGE" and not pool["max_surge"] and not pool["max_unavailable"]:
        yield pool.error("max_surge", "and max_unavailable cannot both be 0, or no node could be upgraded.")


def _provisioning(pool: View) -> Iterator[Finding]:
    if pool["service_account"] == "create":
        yield pool.error(
            "service_account", "cannot be create in a pool. Remove it to use the cluster's service account."
        )
    if pool["spot"] and pool["preemptible"]:
        yield pool.error("preemptible", "cannot be true beside spot. Keep one.")
    reservation = pool["consume_reservation_type"]
    if pool["queued_provisioning"]:
        if reservation not in (None, "NO_RESERVATION"):
            yield pool.trap("consume_reservation_type", "has no effect with queued_provisioning, which uses none.")
    elif reservation == "SPECIFIC_RESERVATION":
        for key in ("reservation_affinity_key", "reservation_affinity_values"):
            if not pool[key]:
                yield pool.error(key, "is required with SPECIFIC_RESERVATION.")


def _disks(pool: View) -> Iterator[Finding]:
    kinds = [key for key in hardware.LOCAL_SSDS if pool[key]]
    if len(kinds) > 1:
        yield pool.error(kinds[1], f"cannot be set beside {kinds[0]}: a pool uses its local SSDs in one way.")
    for key in ("provisioned_iops", "provisioned_throughput", "storage_pools", "enable_confidential_storage"):
        if pool[key] and not pool["disk_type"].startswith("hyperdisk"):
            yield pool.error(key, "needs a Hyperdisk. Set disk_type: hyperdisk-balanced.")


def _kubelet(pool: View) -> Iterator[Finding]:
    if 0 < (pool["pod_pids_limit"] or 0) < 1024:
        yield pool.error("pod_pids_limit", "must be 1024 or more.")
    yield from in_order(pool, "image_gc_low_threshold_percent", "image_gc_high_threshold_percent")


def _overrides(pool: View) -> Iterator[Finding]:
    yield from overrides_of(pool, "config.labels", {"name": "name", "nodeCount": "node_count"})
    if not isinstance(pool["overrides"].get("config", {}), dict):
        yield pool.error("overrides.config", "needs a map of keys and values.")


def _cpu_manager(pool: View) -> Iterator[Finding]:
    module_keys = (key for key, shape in fields_of(PoolKubeletArgs).items() if shape.spec.in_module)
    if not pool.gave("cpu_manager_policy") and any(map(pool.gave, module_keys)):
        message = (
            "was set to static by the Terraform module, as with any kubelet key. Write static if the pool has that."
        )
        yield pool.note("cpu_manager_policy", message)


def _in_region(pool: View, region: str | None) -> Iterator[Finding]:
    for zone in pool["node_locations"]:
        if region not in (None, region_of(zone)):
            yield pool.error("node_locations", f"{zone} is not in the cluster's region, {region}.")


def _image(pool: View, *, windows: bool) -> Iterator[Finding]:
    if windows and not pool["image_type"].startswith("WINDOWS"):
        yield pool.trap("image_type", "is a Linux image in a Windows pool. Remove it, or make this a Linux pool.")
    if not windows and pool["image_type"].startswith("WINDOWS"):
        yield pool.trap("image_type", "is a Windows image. Move the pool to windows_node_pools.")
    elif not windows and pool["windows_node_config_os_version"]:
        yield pool.trap("windows_node_config_os_version", "has no effect on a Linux pool. Remove it.")


def _zones(pool: View, cluster: View) -> Iterator[Finding]:
    yield from _in_region(pool, cluster_region(cluster))


def _os(pool: View, cluster: View) -> Iterator[Finding]:
    choices = (choice for each in cluster.settings["windows_node_pools"] for choice in (each, *each["fallbacks"]))
    windows = any(pool.settings is each for each in choices)
    yield from _image(pool, windows=windows)
    if windows and not pool.gave("image_type"):
        yield pool.note(
            "image_type", "was COS_CONTAINERD under the Terraform module. If the pool runs that, move it to node_pools."
        )


def _metadata_server(pool: View, cluster: View) -> Iterator[Finding]:
    if not pool.gave("node_metadata"):
        return
    if pool["node_metadata"] == "GKE_METADATA" and not cluster["identity_namespace"]:
        yield pool.error("node_metadata", "GKE_METADATA needs workload identity, but identity_namespace is null.")
    if cluster["node_metadata"] == "UNSPECIFIED" != pool["node_metadata"]:
        yield pool.note("node_metadata", "was dropped by the Terraform module here. Remove it if the pool lacks it.")


def _machine(pool: View, cluster: View) -> Iterator[Finding]:
    if cluster["enable_confidential_nodes"]:
        yield from hardware.refused_on_e2(pool, "enable_confidential_nodes", "the cluster's enable_confidential_nodes")
        if pool["enable_confidential_nodes"] is False:
            yield pool.trap("enable_confidential_nodes", "cannot be false while it is true for the cluster. Remove it.")
    name = "node_pools_hugepage_size_1g"
    if (
        cluster[name]
        and not pool["image_type"].startswith("WINDOWS")
        and node_values(cluster.settings, pool["name"])[PER_POOL[name]]
    ):
        yield from hardware.refused_on_e2(pool, PER_POOL[name], name)


def _inherited(pool: View, cluster: View) -> Iterator[Finding]:
    if pool.gave("service_account") and not pool["service_account"]:
        yield pool.note(
            "service_account",
            "is empty, which meant the Compute Engine default service account under the Terraform module. "
            "Write default to keep that.",
        )
    for key, kept in (("boot_disk_kms_key", "null"), ("logging_variant", "DEFAULT")):
        if not pool.gave(key) and cluster[key] not in (None, kept):
            yield pool.note(
                key,
                f"follows the cluster's, which it did not under the Terraform module. "
                f"Write {kept} if the pool differs.",
            )


def _standalone_zones(pool: View) -> Iterator[Finding]:
    yield from _in_region(pool, region_of(pool["location"]))


def _standalone_os(pool: View) -> Iterator[Finding]:
    yield from _image(pool, windows=pool["windows"])
    for key in LINUX_ONLY.values() if pool["windows"] else ():
        if pool[key]:
            yield pool.error(key, "has no effect on a Windows pool. Remove it.")


def _standalone_nodes(pool: View) -> Iterator[Finding]:
    nodes = lone_node_values(pool.settings)
    undecided = pool.settings.unknown | pool.settings.broken
    yield from node_totals(pool, nodes, {key: key for key in PER_POOL.values() if key not in undecided})
    if pool["cluster_name"] and pool["name"]:
        yield from long_tags(pool, nodes["tags"], "with built_ins: false")


CHECKS = (
    _named,
    _renamed,
    _limits,
    _upgrades,
    _version,
    _provisioning,
    _disks,
    _kubelet,
    _overrides,
    *POOL_CHECKS,
    *hardware.CHECKS,
)


def lone_pool(pool: View) -> Iterator[Finding]:
    checks = (*CHECKS, _standalone_zones, _standalone_os, _standalone_nodes)
    yield from fallbacks.of_choices(partial(run, checks), pool, None)


def every_pool(cluster: View) -> Iterator[Finding]:
    def checks(choice: View) -> Iterator[Finding]:
        yield from run((*CHECKS, _cpu_manager), choice)
        yield from run((_zones, _os, _machine, _metadata_server, _inherited), choice, cluster)

    for pool in all_pools(cluster):
        yield from fallbacks.of_choices(checks, pool, cluster.settings)
