"""Builds the plans for a cluster's pools, for a standalone pool, and for the bootstrap pool."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from steady_gke import hardware
from steady_gke.data import UNKNOWN, ClusterRef, Json, dig
from steady_gke.desired.fields import cluster_ref, nest, overridden, timeouts, under, unique
from steady_gke.desired.node_config import metadata_mode, node_config, shared_with_bootstrap
from steady_gke.desired.pool_body import pool_fields
from steady_gke.durations import seconds
from steady_gke.inputs import PoolArgs, Settings
from steady_gke.inputs.derive import BOOTSTRAP_POOL, POOL_LISTS, cloud_name_of
from steady_gke.inputs.fallbacks import Fallback
from steady_gke.inputs.ignore_changes import pool_paths
from steady_gke.inputs.parsing.validation import read_args
from steady_gke.inputs.per_pool import built_in_tags, lone_node_values, node_values
from steady_gke.inputs.topics.nodes import PER_POOL
from steady_gke.inputs.variants import PRIVATE
from steady_gke.rules.ignored import ignoring

_CONFIDENTIAL = {"machine_type": "n2d-standard-2"}
_FEED_EVERY_POOL = frozenset(
    {*PER_POOL, "project_id", "region", "regional", "zones"}
    | {"enable_default_node_pools_metadata", "disable_legacy_metadata_endpoints"}
)


@dataclass(frozen=True)
class PoolPlan:
    ref: ClusterRef
    name: str
    cloud_name: str
    """The pool's first name in GKE. A rotation gives its successor another suffix."""
    body: Json
    windows: bool
    timeouts: dict[str, int]
    replacement: Literal["rotate", "recreate"]
    rotation: str
    unknown: frozenset[str]
    """The inputs and pool keys behind this pool that are not known yet."""
    renamed_from: str | None = None
    max_drain_parallelism: int | None = None
    """None if the inputs leave it out."""
    keeps_size: bool | None = None
    """Without autoscaling: whether the inputs leave `node_count` out, so that it is only the size of a first pool."""
    cluster_pools: Mapping[str, str] = field(default_factory=dict)
    """The cloud name of each pool of its Cluster, by name. It is empty for a standalone pool."""
    remove_bootstrap_pool: bool = False
    fallbacks: tuple["PoolPlan", ...] = ()
    """The pool as each entry of `fallbacks` would have it."""
    fallback_after: int | None = None
    """In seconds. None without `fallbacks`."""
    fallback_key: str = ""
    """For one of those: a hash of what the entry says, which stays the same when the list is reordered."""
    upgrade_to: str | None = None
    """For one of a Cluster's own pools: see the function of this name."""


def upgrade_to(pool: Settings, cluster: Settings | None) -> str | None:
    """None unless the pool follows its control plane. Then the version that is asked of that, or `latest`."""
    follows = pool["upgrade_nodes"]
    if follows is None:
        has_own_version = "version" in pool.given and pool["version"] not in (None, "latest")
        follows = cluster is not None and cluster["upgrade_nodes"] and not has_own_version
    if not follows or "version" in pool["ignore_changes"]:
        return None
    if cluster is None:
        return "latest"
    return UNKNOWN if "kubernetes_version" in cluster.unknown else cluster["kubernetes_version"] or "latest"


def pool_plan(settings: Settings) -> PoolPlan:
    """The plan for a standalone pool, from the settings that `read_node_pool` returns."""
    return _with_fallbacks(_lone_pool, settings)


def _lone_pool(settings: Settings) -> PoolPlan:
    per_pool_names = {name for name, key in PER_POOL.items() if key in settings.unknown}
    if settings.unknown & {"cluster_name", "built_ins"}:
        per_pool_names |= {"node_pools_labels", "node_pools_metadata", "node_pools_tags"}
    return _plan(
        ClusterRef(settings["project_id"], settings["location"], settings["cluster_name"]),
        settings,
        lone_node_values(settings),
        cloud_name=cloud_name_of(settings),
        service_account=settings["service_account"] or "",
        windows=settings["windows"],
        private_cluster=None,
        unknown=settings.unknown | per_pool_names,
        ignored=pool_paths(settings),
    )


def inheriting_pool_plan(
    settings: Settings, cluster: Settings, service_account: str, unknown: frozenset[str]
) -> PoolPlan:
    """The plan for a standalone pool that inherits from `cluster`. The last two arguments are of the cluster's plan."""

    def plan_of(pool: Settings) -> PoolPlan:
        plan = _inheriting(pool, cluster, service_account, unknown, windows=pool["windows"], is_lone=True)
        return replace(plan, unknown=plan.unknown | _lone_pool(pool).unknown)

    return _with_fallbacks(plan_of, settings)


def _inheriting(
    pool: Settings, cluster: Settings, service_account: str, unknown: frozenset[str], *, windows: bool, is_lone: bool
) -> PoolPlan:
    inherited = {key for key in ("service_account", "enable_private_nodes") if pool[key] is None}
    return _plan(
        cluster_ref(cluster),
        pool,
        node_values(cluster, pool["name"], pool if is_lone else None),
        cloud_name=cloud_name_of(pool, None if is_lone else cluster),
        service_account=pool["service_account"] or service_account,
        windows=windows,
        private_cluster=cluster["enable_private_nodes"] if cluster["module"] in PRIVATE else None,
        unknown=pool.unknown | (unknown & (_FEED_EVERY_POOL | inherited)),
        ignored=pool_paths(pool, cluster),
    )


def cluster_pools(cluster: Settings, service_account: str, unknown: frozenset[str]) -> dict[str, PoolPlan]:
    def plan_of(pool: Settings, windows: bool) -> PoolPlan:
        plan = _inheriting(pool, cluster, service_account, unknown, windows=windows, is_lone=False)
        return replace(plan, upgrade_to=upgrade_to(pool, cluster))

    plans = {
        pool["name"]: _with_fallbacks(partial(plan_of, windows=name == "windows_node_pools"), pool)
        for name in POOL_LISTS
        for pool in cluster[name]
    }
    names = {name: plan.cloud_name for name, plan in plans.items()}
    return {
        name: replace(plan, cluster_pools=names, remove_bootstrap_pool=cluster["remove_default_node_pool"])
        for name, plan in plans.items()
    }


def _with_fallbacks(plan_of: Callable[[Settings], PoolPlan], pool: Settings) -> PoolPlan:
    fallbacks = tuple(replace(plan_of(each), fallback_key=_key_of(each)) for each in pool["fallbacks"])
    after = round(seconds(pool["fallback_after"])) if fallbacks else None
    return replace(plan_of(pool), fallbacks=fallbacks, fallback_after=after)


def _key_of(fallback: Fallback) -> str:
    """Live pools carry it as a label, so it is part of the stored format."""
    if fallback.own & fallback.unknown:
        return UNKNOWN
    written = json.dumps({key: fallback[key] for key in fallback.own}, sort_keys=True)
    return hashlib.sha256(written.encode()).hexdigest()[:12]


def _plan(
    ref: ClusterRef,
    pool: Settings,
    nodes: Mapping[str, Any],
    *,
    cloud_name: str,
    service_account: str,
    windows: bool,
    private_cluster: bool | None,
    unknown: frozenset[str],
    ignored: set[str],
) -> PoolPlan:
    body = nest(
        {"name": cloud_name, "config": node_config(pool, nodes, service_account, windows=windows)},
        pool_fields(pool, private_cluster=private_cluster),
    )
    return PoolPlan(
        ref=ref,
        name=pool["name"],
        cloud_name=cloud_name,
        body=ignoring(overridden(body, pool["overrides"]), ignored),
        windows=windows,
        timeouts=timeouts(pool),
        replacement=pool["replacement"],
        rotation=pool["rotation"],
        unknown=unknown,
        renamed_from=pool["renamed_from"],
        max_drain_parallelism=pool["max_drain_parallelism"] if "max_drain_parallelism" in pool.given else None,
        keeps_size=None if pool["autoscaling"] else "node_count" not in pool.given or "nodeCount" in ignored,
    )


def creation_order(pools: Mapping[str, PoolPlan], *, bootstrap_stays: bool) -> dict[str, list[str]]:
    """Maps each pool to the pools that must be created before it.

    GKE accepts Windows and gVisor pools only once an ordinary one exists. It taints a new GPU pool only if the cluster
    already has a pool without GPUs, and never adds the taint later.
    """

    def rank(pool: PoolPlan) -> int:
        if pool.windows or dig(pool.body, "config.sandboxConfig"):
            return 2
        return int(not bootstrap_stays and any(_has_gpus(each.body) for each in (pool, *pool.fallbacks)))

    lowest = min(map(rank, pools.values()), default=0)
    first = [name for name, pool in pools.items() if rank(pool) == lowest]
    return {name: [] for name in first} | {name: first for name in pools if name not in first}


def _has_gpus(body: Json) -> bool:
    return hardware.has_gpus(str(dig(body, "config.machineType", ""))) or bool(dig(body, "config.accelerators"))


def bootstrap_pool(cluster: Settings, service_account: str) -> Json:
    """The pool that a Standard cluster is created with. It copies the first of `node_pools`."""
    first = next(iter(cluster["node_pools"]), None) or read_args(
        PoolArgs, _CONFIDENTIAL if cluster["enable_confidential_nodes"] else {}
    )
    tags = cluster["node_pools_tags"]
    config = {
        **shared_with_bootstrap(first, first["service_account"] or service_account),
        **metadata_mode(cluster),
        "diskType": first["disk_type"] if "disk_type" in first.given else None,
        "metadata": cluster["node_pools_metadata"].get("all") or None,
        "tags": unique([*built_in_tags(cluster, BOOTSTRAP_POOL), *tags.get("all", []), *tags.get(first["name"], [])]),
    }
    if "boot_disk_kms_key" not in first.given:
        config["bootDiskKmsKey"] = cluster["boot_disk_kms_key"]
    if first["insecure_kubelet_readonly_port_enabled"] is None:
        config["kubeletConfig.insecureKubeletReadonlyPortEnabled"] = cluster["insecure_kubelet_readonly_port_enabled"]
    return nest(
        {
            "name": BOOTSTRAP_POOL,
            "initialNodeCount": cluster["initial_node_count"],
            "locations": unique(cluster["zones"]) or None,
            "management.autoRepair": cluster["cluster_autoscaling"]["auto_repair"],
            "management.autoUpgrade": cluster["cluster_autoscaling"]["auto_upgrade"],
        },
        under("config", config),
    )
