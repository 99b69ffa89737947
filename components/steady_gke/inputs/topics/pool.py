"""The keys of one node pool."""

from collections.abc import Sequence
from typing import Annotated, Literal, Required, TypedDict

from steady_gke.inputs.parsing.formats import (
    COMMAS,
    JSON_TEXT,
    Count,
    Duration,
    ImageType,
    KmsKey,
    LowerCase,
    NodeAccount,
    Percent,
    RangeName,
    Seconds,
    Timeout,
    TimeoutsArgs,
    Version,
    Word,
    Zone,
    between,
    name_of,
    pattern,
)
from steady_gke.inputs.parsing.schema import In, Spec
from steady_gke.inputs.topics.autoscaling import BlueGreenArgs
from steady_gke.inputs.topics.basics import Overrides
from steady_gke.inputs.topics.network import BandwidthTier, PodsPerNode
from steady_gke.inputs.topics.observability import LoggingVariant
from steady_gke.inputs.topics.security import NodeMetadata
from steady_gke.inputs.variants import BETA


class PoolBasicsArgs(TypedDict, total=False):
    """Name and overrides"""

    name: Annotated[str, name_of("a pool name", 39)]
    """The pool's name. Every entry of `node_pools` needs one; a `NodePool` defaults to its component's name."""
    name_suffix: Annotated[
        Annotated[str, pattern("1 to 8 lower-case letters and digits", r"[a-z0-9]{1,8}", "3f9a")] | None,
        Spec(in_module=False),
    ]
    """A suffix for the pool's name in GKE, after a hyphen. It keeps the name that an update variant gave a pool."""
    renamed_from: Annotated[Annotated[str, name_of("a pool name", 39)] | None, Spec(in_module=False)]
    """The pool's former `name`. The rename is then a rotation: the new pool starts at the old one's live size."""
    overrides: Annotated[Overrides, Spec(in_module=False)]
    """Fields of the API's `NodePool` that no key covers. They are merged over the request last."""
    ignore_changes: Annotated[str | Sequence[str], COMMAS, Spec(in_module=False)]
    """Keys that are set at the create, and afterwards belong to whoever edits them in the cloud. A rotation carries
    their live values. `labels`, `taints`, `tags` and so on stand for this pool's part of the `node_pools_*` maps."""


class PoolSizeArgs(TypedDict, total=False):
    """Zones and size"""

    node_locations: Annotated[In[str | Sequence[In[Zone]]], COMMAS]
    """The pool's zones. If empty, the cluster's."""
    autoscaling: Annotated[In[bool], Spec(True)]
    """Lets the autoscaler size the pool."""
    min_count: Annotated[In[Count], Spec(1)]
    """The minimum number of nodes in each zone. It defaults to 0 with flex-start, queued provisioning or a multi-host
    TPU slice, unless you set `initial_node_count`."""
    max_count: Annotated[In[Count], Spec(100)]
    """The maximum number of nodes in each zone. For a multi-host TPU slice, it defaults to the slice's size."""
    total_min_count: In[Count | None]
    """The minimum number of nodes in all zones together, in place of the limits for each zone."""
    total_max_count: In[Count | None]
    """The maximum number of nodes in all zones together, in place of the limits for each zone."""
    location_policy: In[Literal["BALANCED", "ANY"] | None]
    """Whether the autoscaler keeps zones even, or takes capacity wherever there is some."""
    initial_node_count: In[Count | None]
    """Nodes in each zone when an autoscaled pool is created. It defaults to `min_count`; a later edit does nothing."""
    node_count: Annotated[In[Count], Spec(1)]
    """Nodes in each zone, without autoscaling. If it is left out, a pool that exists keeps its live size."""


class PoolUpgradeArgs(BlueGreenArgs, total=False):
    """Upgrades and replacement"""

    version: In[Version | None]
    """The minimum node version, without auto-upgrade. It defaults to the cluster's `kubernetes_version`."""
    upgrade_nodes: Annotated[bool | None, Spec(in_module=False)]
    """Takes the pool to the control plane's version. It defaults to its `Cluster`'s, unless the pool sets `version`."""
    auto_upgrade: In[bool | None]
    """Lets GKE upgrade the nodes. On by default, except in a zonal cluster whose channel is `UNSPECIFIED`."""
    auto_repair: Annotated[In[bool], Spec(True)]
    """Lets GKE replace unhealthy nodes. If left out, it is off in a new flex-start or queued-provisioning pool."""
    strategy: Annotated[In[Literal["SURGE", "BLUE_GREEN", "SHORT_LIVED"] | None], Spec("SURGE")]
    """How nodes are upgraded. Null and `SHORT_LIVED` leave it to GKE, as do flex-start and queued provisioning."""
    max_surge: Annotated[In[Count], Spec(1)]
    """Surge: extra nodes during an upgrade."""
    max_unavailable: In[Count]
    """Surge: nodes that may be down during an upgrade."""
    respect_pdb_during_node_pool_deletion: In[bool | None]
    """Makes GKE honour PodDisruptionBudgets when it deletes the pool."""
    replacement: Annotated[Literal["rotate", "recreate"], Spec("rotate", in_module=False)]
    """What a change to an immutable field does. `rotate` creates a new pool, drains the old one and deletes it.
    `recreate` deletes first and keeps the name."""
    rotation: Annotated[In[str], Spec(in_module=False)]
    """Any text. A new value replaces the pool although nothing else has changed."""
    max_drain_parallelism: Annotated[int, between(1, 1000), Spec(10, in_module=False)]
    """How many nodes are drained at once when the pool is rotated or removed. PodDisruptionBudgets still apply."""
    timeouts: Annotated[TimeoutsArgs, Spec(in_module=False)]
    """This pool's deadlines. Those that are left out are the cluster's."""


class NodeAffinityArgs(TypedDict, total=False):
    key: Required[In[Word]]
    """An affinity label of sole-tenant nodes."""
    operator: Required[In[Literal["IN", "NOT_IN"]]]
    """Whether the label must, or must not, have one of the values."""
    values: In[Sequence[In[str]]]
    """The label's values."""


class PoolMachineArgs(TypedDict, total=False):
    """Machines"""

    machine_type: Annotated[In[LowerCase], Spec("e2-medium")]
    """The machine type."""
    image_type: Annotated[In[ImageType], Spec("COS_CONTAINERD")]
    """The node image. A Windows pool defaults to `WINDOWS_LTSC_CONTAINERD`."""
    windows_node_config_os_version: In[
        Literal["OS_VERSION_LTSC2022", "OS_VERSION_LTSC2019", "OS_VERSION_UNSPECIFIED"] | None
    ]
    """The Windows Server release."""
    min_cpu_platform: In[str]
    """The oldest CPU platform to accept, such as `Intel Ice Lake`."""
    spot: In[bool]
    """Uses Spot VMs."""
    preemptible: In[bool]
    """Uses preemptible VMs, which last a day at most."""
    flex_start: In[bool | None]
    """Uses flex-start VMs, which wait for capacity. The pool needs autoscaling, and starts without nodes."""
    queued_provisioning: In[bool]
    """Gets nodes all at once, through provisioning requests. It uses no reservation."""
    max_run_duration: In[Seconds | None]
    """How long a node may live."""
    consume_reservation_type: In[
        Literal["NO_RESERVATION", "ANY_RESERVATION", "SPECIFIC_RESERVATION", "ANY_RESERVATION_THEN_FAIL", "UNSPECIFIED"]
        | None
    ]
    """Which reservations the nodes use."""
    reservation_affinity_key: In[Word | None]
    """The label that picks a specific reservation: `compute.googleapis.com/reservation-name`."""
    reservation_affinity_values: Annotated[In[str | Sequence[In[Word]] | None], COMMAS]
    """The names of those reservations."""
    node_affinity: Annotated[In[str | NodeAffinityArgs | None], JSON_TEXT]
    """Which sole-tenant nodes to run on."""
    placement_policy: In[Literal["COMPACT", "TYPE_UNSPECIFIED"] | None]
    """`COMPACT` keeps the nodes close together."""
    policy_name: In[Word | None]
    """Your own resource policy for that placement."""
    tpu_topology: In[LowerCase | None]
    """The shape of a TPU slice, such as `2x4`. It needs `placement_policy`."""
    threads_per_core: Annotated[In[int], between(0, 2)]
    """1 turns simultaneous multithreading off. 0 leaves it to the machine type."""
    enable_nested_virtualization: In[bool | None]
    """Lets nodes run VMs."""
    performance_monitoring_unit: In[Literal["STANDARD", "ARCHITECTURAL", "ENHANCED"] | None]
    """Which of the CPU's performance counters nodes see."""
    accelerator_count: In[Count]
    """GPUs on each node."""
    accelerator_type: In[LowerCase]
    """The kind of GPU, such as `nvidia-l4`."""
    gpu_driver_version: In[Literal["DEFAULT", "LATEST", "INSTALLATION_DISABLED", "GPU_DRIVER_VERSION_UNSPECIFIED"]]
    """Which driver GKE installs."""
    gpu_partition_size: In[LowerCase | None]
    """Splits each GPU into instances of this size, such as `1g.5gb`."""
    gpu_sharing_strategy: In[Literal["TIME_SHARING", "MPS"]]
    """How containers share a GPU."""
    max_shared_clients_per_gpu: Annotated[In[Count], Spec(2)]
    """How many containers may share one GPU."""


class PoolDiskArgs(TypedDict, total=False):
    """Disks"""

    disk_size_gb: Annotated[In[int], between(10, 65536), Spec(100)]
    """The boot disk's size."""
    disk_type: Annotated[In[LowerCase], Spec("pd-standard")]
    """The boot disk's type. On a machine that cannot boot from the default, GKE chooses one that it can."""
    provisioned_iops: In[Count | None]
    """IOPS of a Hyperdisk boot disk."""
    provisioned_throughput: In[Count | None]
    """MiB per second of a Hyperdisk boot disk."""
    storage_pools: Annotated[In[str | Sequence[In[Word]] | None], COMMAS]
    """The storage pools that hold the boot disks."""
    boot_disk_kms_key: Annotated[In[KmsKey | None], Spec("")]
    """The boot disks' key. If left out, the cluster's; null or empty text means none."""
    enable_confidential_storage: In[bool]
    """Puts a Hyperdisk boot disk in confidential mode."""
    local_ssd_count: In[Count]
    """Local SSDs on SCSI, mounted as they are."""
    local_nvme_ssd_count: In[Count]
    """Local SSDs on NVMe, as raw block devices."""
    local_ssd_ephemeral_storage_count: In[Count]
    """Local SSDs that back ephemeral storage."""
    local_ssd_ephemeral_count: Annotated[In[Count], Spec(only=BETA)]
    """The beta API's older form of `local_ssd_ephemeral_storage_count`."""
    ephemeral_storage_local_ssd_data_cache_count: In[Count]
    """Local SSDs that cache persistent disks."""
    local_ssd_encryption_mode: In[Literal["STANDARD_ENCRYPTION", "EPHEMERAL_KEY_ENCRYPTION"] | None]
    """Which key encrypts local SSDs."""
    secondary_boot_disk: In[Word]
    """A disk image with preloaded data."""
    secondary_boot_disk_mode: Annotated[
        In[Literal["CONTAINER_IMAGE_CACHE", "MODE_UNSPECIFIED"] | None], Spec("CONTAINER_IMAGE_CACHE")
    ]
    """Whether that image holds container images."""
    enable_gcfs: In[bool | None]
    """Streams container images. If unset, the pool follows the cluster."""


class PoolAccessArgs(TypedDict, total=False):
    """Network and security"""

    pod_range: In[RangeName | None]
    """The secondary range for this pool's Pods."""
    max_pods_per_node: In[PodsPerNode | None]
    """The maximum number of Pods on a node. If unset, the cluster's default."""
    enable_private_nodes: In[bool | None]
    """Gives nodes internal addresses only. If unset, the pool follows the cluster."""
    enable_gvnic: In[bool]
    """Uses Google's virtual network interface."""
    enable_fast_socket: In[bool | None]
    """NCCL Fast Socket. It needs `enable_gvnic`."""
    total_egress_bandwidth_tier: In[BandwidthTier | None]
    """The nodes' bandwidth tier."""
    service_account: In[NodeAccount | None]
    """The nodes' service account. If unset, the cluster's; `default` is the Compute Engine default one."""
    node_metadata: In[NodeMetadata | None]
    """Which metadata server Pods see. If unset, the cluster's choice."""
    enable_secure_boot: In[bool]
    """Secure Boot: nodes boot only signed software."""
    enable_integrity_monitoring: Annotated[In[bool], Spec(True)]
    """Integrity monitoring: compares each boot with a baseline."""
    enable_confidential_nodes: In[bool | None]
    """Runs the nodes as Confidential VMs."""
    sandbox_enabled: Annotated[In[bool | None], Spec(only=BETA)]
    """Turns gVisor on. If unset, the cluster's choice."""
    logging_variant: Annotated[In[LoggingVariant], Spec("DEFAULT")]
    """The logging agent. If left out, the cluster's, where that is set."""


class PoolKubeletArgs(TypedDict, total=False):
    """Kubelet"""

    cpu_manager_policy: In[Literal["static", "none"] | None]
    """`static` gives guaranteed Pods cores of their own. If unset, GKE chooses."""
    cpu_cfs_quota: In[bool | None]
    """Enforces CPU limits."""
    cpu_cfs_quota_period: In[Duration | None]
    """The period over which CPU limits are enforced."""
    pod_pids_limit: In[Annotated[int, between(0, 4194304)] | None]
    """The maximum number of processes in a Pod: 1024 or more, or 0 for GKE's choice."""
    container_log_max_size: In[Annotated[str, pattern("a size", r"\d{1,10}([KMG]i)?", "50Mi")] | None]
    """The size at which a container's log is rotated."""
    container_log_max_files: In[Annotated[int, between(2, 10)] | None]
    """How many log files a container keeps."""
    image_gc_low_threshold_percent: In[Percent | None]
    """The disk usage at which image garbage collection stops."""
    image_gc_high_threshold_percent: In[Percent | None]
    """The disk usage at which image garbage collection starts."""
    image_minimum_gc_age: In[Duration | None]
    """The minimum time that an unused image is kept."""
    image_maximum_gc_age: In[Duration | None]
    """The maximum time that an unused image is kept."""
    allowed_unsafe_sysctls: Annotated[In[str | Sequence[In[Word]] | None], COMMAS]
    """Unsafe sysctls that Pods may set, such as `net.*`."""
    insecure_kubelet_readonly_port_enabled: In[bool | None]
    """Opens the kubelet's unauthenticated port 10255."""


class FallbackArgs(PoolSizeArgs, PoolMachineArgs, PoolDiskArgs, total=False):
    """One entry of `fallbacks`. A key that it leaves out has the pool's value."""


class PoolFallbackArgs(TypedDict, total=False):
    """Fallbacks"""

    fallbacks: Annotated[Sequence[FallbackArgs], Spec(in_module=False)]
    """Alternatives to try, in order, when a create or a rotation lacks capacity. Each has a few of the keys for zones
    and size, machines and disks, and takes the others from the pool."""
    fallback_after: Annotated[Timeout, Spec("3m", in_module=False)]
    """How long a create may lack capacity before the next of `fallbacks` is started beside it."""


class PoolArgs(
    PoolBasicsArgs,
    PoolSizeArgs,
    PoolUpgradeArgs,
    PoolMachineArgs,
    PoolDiskArgs,
    PoolFallbackArgs,
    PoolAccessArgs,
    PoolKubeletArgs,
    total=False,
):
    """One entry of `node_pools` or `windows_node_pools`."""
