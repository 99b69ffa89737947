"""Rules for the fields whose update recreates a pool's nodes. One call carries them all, so the nodes roll once."""

from dataclasses import replace

from steady_gke import versions
from steady_gke.data import Json, dig
from steady_gke.rules import added_by_gke, compare, entries
from steady_gke.rules.changes import Effect
from steady_gke.rules.paths import put
from steady_gke.rules.pool.cluster_defaults import IMAGE_STREAMING, PRIVATE_NODES, READONLY_PORT
from steady_gke.rules.pool.provisioning import disk_for_machine
from steady_gke.rules.rule import KEEP, DiffContext, Rule, chosen, costing, flag, switch, unchanged, value
from steady_gke.rules.updates import Part, Request, Update, part, update_pool

AUTO_UPGRADE = ("auto_upgrade", "release_channel", "regional")
_OLD_METADATA_MODES = {"GKE_METADATA_SERVER": "GKE_METADATA", "EXPOSE": "GCE_METADATA"}
_DISK_COPIES = {"diskType": "config.diskType", "sizeGb": "config.diskSizeGb"}


def _default_metadata_mode(context: DiffContext) -> object:
    if context.cluster is None:
        return KEEP
    return "GKE_METADATA" if dig(context.cluster, "workloadIdentityConfig.workloadPool") else "GCE_METADATA"


def without_gkes_entries(context: DiffContext) -> Json:
    return added_by_gke.removed_from(context.target, context.cluster, context.wanted)


def _default_confidentiality(context: DiffContext) -> object:
    """The pools of a confidential cluster are confidential, but do not report it."""
    return KEEP if context.cluster is None or dig(context.cluster, "confidentialNodes.enabled") else False


def _streaming_of_cluster(context: DiffContext) -> object:
    """A written `true` is sent even so: a refresh, which does not read the cluster, would otherwise see drift."""
    return KEEP if dig(context.wanted, IMAGE_STREAMING.in_pool) else IMAGE_STREAMING.value(context)


def _roll(body: Json, context: DiffContext) -> list[Request]:
    if "nodeVersion" in body:
        body["nodeVersion"] = versions.for_pool(body["nodeVersion"], dig(context.cluster, "currentMasterVersion"))
    if "bootDisk" in body:
        for field, path in _DISK_COPIES.items():
            if (copied := dig(context.target, path)) is not None:
                body = put(body, f"bootDisk.{field}", str(copied))
    return update_pool(body, context)


def _config(name: str, *rules: Rule) -> Part:
    """A field that has the same name in the request as in the pool's `config`."""
    return part(name, f"config.{name}", *rules)


def _rolling(*parts: Part) -> tuple[Part, ...]:
    return tuple(replace(each, rules=costing(Effect.ROLLS_NODES, *each.rules)) for each in parts)


_KUBELET = part(
    "kubeletConfig",
    "config.kubeletConfig",
    value("cpuManagerPolicy", "cpu_manager_policy", absent="none"),
    value("cpuCfsQuota", "cpu_cfs_quota", absent=True),
    value("cpuCfsQuotaPeriod", "cpu_cfs_quota_period", absent="100ms", same=compare.duration),
    value("podPidsLimit", "pod_pids_limit"),
    flag(
        "insecureKubeletReadonlyPortEnabled",
        "insecure_kubelet_readonly_port_enabled",
        reset=READONLY_PORT.value,
    ),
    value("containerLogMaxSize", "container_log_max_size", absent="10Mi"),
    value("containerLogMaxFiles", "container_log_max_files", absent=5),
    value("imageGcLowThresholdPercent", "image_gc_low_threshold_percent", absent=80),
    value("imageGcHighThresholdPercent", "image_gc_high_threshold_percent", absent=85),
    value("imageMinimumGcAge", "image_minimum_gc_age", absent="2m0s", same=compare.duration),
    value("imageMaximumGcAge", "image_maximum_gc_age", absent="0s", same=compare.duration),
    value("allowedUnsafeSysctls", "allowed_unsafe_sysctls"),
    value("maxParallelImagePulls", reset=KEEP),
    flag("singleProcessOomKill"),
    *map(value, ("evictionSoft", "evictionSoftGracePeriod", "evictionMinimumReclaim")),
    *map(value, ("evictionMaxPodGracePeriodSeconds", "memoryManager", "topologyManager")),
    omit=(
        "reservedResourcesConfig.effectiveCpuReservedMillicore",
        "reservedResourcesConfig.effectiveMemoryReservedMib",
    ),
)

_LINUX = _config(
    "linuxNodeConfig",
    value("sysctls", ("node_pools_linux_node_configs_sysctls", "sysctls"), entries=entries.SYSCTLS),
    value("cgroupMode", ("node_pools_cgroup_mode", "cgroup_mode")),
    value("hugepages.hugepageSize2m", ("node_pools_hugepage_size_2m", "hugepage_size_2m")),
    value("hugepages.hugepageSize1g", ("node_pools_hugepage_size_1g", "hugepage_size_1g")),
    value("transparentHugepageEnabled", ("node_pools_transparent_hugepage_enabled", "transparent_hugepage_enabled")),
    value("transparentHugepageDefrag", ("node_pools_transparent_hugepage_defrag", "transparent_hugepage_defrag")),
    value("nodeKernelModuleLoading.policy"),
)

_METADATA_SERVER = part(
    "workloadMetadataConfig.mode",
    "config.workloadMetadataConfig.mode",
    value(
        "",
        ("node_metadata", "identity_namespace"),
        absent="GCE_METADATA",
        reset=_default_metadata_mode,
        aliases={"config.workloadMetadataConfig.nodeMetadata": _OLD_METADATA_MODES.get},
    ),
)
(METADATA_MODE,) = _METADATA_SERVER.rules

NODES = Update(
    "rolling the nodes",
    _rolling(
        part(
            "nodeVersion",
            "version",
            chosen(
                "",
                ("version", "kubernetes_version", "upgrade_nodes", *AUTO_UPGRADE),
                same=lambda floor, current: versions.meets(current, floor),
            ),
        ),
        _config("imageType", chosen("", "image_type", same=compare.any_case, reset="COS_CONTAINERD")),
        _config("machineType", chosen("", "machine_type", same=compare.resource_name, reset="e2-medium")),
        _config(
            "diskType",
            chosen(
                "",
                ("disk_type", "machine_type"),
                implied=disk_for_machine,
                aliases={"config.bootDisk.diskType": unchanged},
            ),
        ),
        part(
            "diskSizeGb",
            "config.diskSizeGb",
            chosen("", "disk_size_gb", reset=100, aliases={"config.bootDisk.sizeGb": int}),
            convert=str,
        ),
        _config(
            "bootDisk",
            value("provisionedIops", "provisioned_iops", reset=KEEP),
            value("provisionedThroughput", "provisioned_throughput", reset=KEEP),
        ),
        # GKE cannot tell an empty list from no list, so only a new pool leaves its storage pools.
        _config(
            "storagePools",
            value(
                "",
                "storage_pools",
                absent=[],
                same=compare.in_any_order(compare.resource_name),
                off_effect=Effect.ROTATES_POOL,
            ),
        ),
        part(
            "resourceLabels.labels",
            "config.resourceLabels",
            value("", ("node_pools_resource_labels", "resource_labels"), entries=entries.LABELS),
        ),
        _METADATA_SERVER,
        _KUBELET,
        _LINUX,
        _config("windowsNodeConfig", value("osVersion", "windows_node_config_os_version", reset=KEEP)),
        _config(
            "gcfsConfig", switch("enabled", "enable_gcfs", reset=IMAGE_STREAMING.value, follows=_streaming_of_cluster)
        ),
        _config("gvnic", switch("enabled", "enable_gvnic")),
        _config("fastSocket", switch("enabled", "enable_fast_socket")),
        _config("loggingConfig", value("variantConfig.variant", "logging_variant", absent="DEFAULT")),
        _config(
            "confidentialNodes",
            switch("enabled", "enable_confidential_nodes", reset=_default_confidentiality),
            value("confidentialInstanceType", reset=KEEP),
        ),
        _config("containerdConfig", value("")),
        part(
            "nodeNetworkConfig.enablePrivateNodes",
            "networkConfig.enablePrivateNodes",
            flag("", "enable_private_nodes", reset=PRIVATE_NODES.value),
        ),
        part(
            "nodeNetworkConfig.networkPerformanceConfig",
            "networkConfig.networkPerformanceConfig",
            value("totalEgressBandwidthTier", "total_egress_bandwidth_tier", absent="TIER_UNSPECIFIED"),
        ),
    ),
    _roll,
    sendable=without_gkes_entries,
)
