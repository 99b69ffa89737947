"""Tables of the inputs that take effect only together with another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from steady_gke.inputs.args import ClusterArgs
from steady_gke.inputs.checks.retired import retired_values
from steady_gke.inputs.derive import auto_provisions, names_components
from steady_gke.inputs.parsing.schema import fields_of
from steady_gke.inputs.parsing.validation import Check, Finding, Severity, View, run
from steady_gke.inputs.topics.autoscaling import BlueGreenArgs, ClusterAutoscalingArgs
from steady_gke.inputs.topics.network import FIREWALL_SWITCHES
from steady_gke.inputs.topics.pool import PoolArgs
from steady_gke.inputs.variants import AUTOPILOT


@dataclass(frozen=True)
class Needs:
    """Says that the inputs `names` need `what`.

    The severity is "error" if GKE refuses the combination, "trap" if something that matters is dropped, and "warning"
    if the input merely has no effect.
    """

    severity: Severity
    names: str | tuple[str, ...]
    what: str
    holds: Callable[[View], object] | None = None
    """Whether the need is met. If left out, `what` is an input that must be on."""

    def checks(self, args: type) -> list[Check]:
        names = (self.names,) if isinstance(self.names, str) else self.names
        return [self._check(name, fields_of(args)[name].default()) for name in names]

    def _check(self, name: str, default: object) -> Check:
        def check(v: View) -> Iterator[Finding]:
            if not v.gave(name) or v[name] == default or not (v[name] or default is True):
                return
            if not (self.holds(v) if self.holds else v[self.what]):
                verb = "needs" if self.severity == "error" else "has no effect without"
                yield v.finding(name, f"{verb} {self.what}. Set that, or remove {name}.", self.severity)

        return check


def _dataplane_v2(v: View) -> bool:
    return bool(v["datapath_provider"] == "ADVANCED_DATAPATH")


def _cloud_dns(v: View) -> bool:
    return bool(v["cluster_dns_provider"] == "CLOUD_DNS")


def _gke_creates_pools(v: View) -> bool:
    return v["module"] in AUTOPILOT or auto_provisions(v["cluster_autoscaling"])


def _specific_reservation(v: View) -> bool:
    return bool(v["consume_reservation_type"] == "SPECIFIC_RESERVATION" and not v["queued_provisioning"])


_CLUSTER = (
    Needs(
        "error",
        (
            "enable_fqdn_network_policy",
            "enable_cilium_clusterwide_network_policy",
            "enable_multi_networking",
            "stack_type",
        ),
        "datapath_provider: ADVANCED_DATAPATH",
        _dataplane_v2,
    ),
    Needs(
        "error",
        "in_transit_encryption_config",
        "datapath_provider: ADVANCED_DATAPATH",
        lambda v: not v["in_transit_encryption_config"].endswith("TRANSPARENT") or _dataplane_v2(v),
    ),
    Needs("error", "config_connector", "identity_namespace"),
    Needs("error", "fleet_project_grant_service_agent", "fleet_project"),
    Needs("trap", ("enable_mesh_certificates", "workload_identity_after_create"), "identity_namespace"),
    Needs(
        "trap",
        (
            "enable_private_endpoint",
            "deploy_using_private_endpoint",
            "master_ipv4_cidr_block",
            "private_endpoint_subnetwork",
        ),
        "enable_private_nodes",
    ),
    Needs("trap", "maintenance_recurrence", "maintenance_end_time"),
    Needs("trap", "maintenance_end_time", "maintenance_recurrence"),
    Needs(
        "trap",
        ("network_tags", "resource_manager_tags"),
        "cluster_autoscaling.enabled (your own pools take the node_pools_* maps)",
        _gke_creates_pools,
    ),
    Needs(
        "trap",
        "additive_vpc_scope_dns_domain",
        "cluster_dns_provider: CLOUD_DNS",
        _cloud_dns,
    ),
    Needs(
        "trap",
        ("monitoring_enable_observability_metrics", "monitoring_enable_observability_relay"),
        "monitoring_enabled_components or monitoring_enable_managed_prometheus",
        names_components,
    ),
    Needs("warning", "cluster_dns_domain", "cluster_dns_provider: CLOUD_DNS", _cloud_dns),
    Needs("warning", "monitoring_auto_monitoring_config_scope", "monitoring_enable_managed_prometheus"),
    Needs("warning", "enable_network_egress_export", "resource_usage_export_dataset_id"),
    Needs("warning", "notification_filter_event_type", "notification_config_topic"),
    Needs("warning", "enable_legacy_lustre_port", "lustre_csi_driver"),
    Needs("warning", "cloudrun_load_balancer_type", "cloudrun"),
    Needs("warning", ("non_masquerade_cidrs", "ip_masq_resync_interval", "ip_masq_link_local"), "configure_ip_masq"),
    Needs("warning", "registry_project_ids", "grant_registry_access"),
    Needs(
        "warning",
        (
            "grant_registry_access",
            "service_account_name",
            "monitoring_metric_writer_role",
            "service_account_roles",
            "service_account_display_name",
            "service_account_description",
        ),
        "create_service_account",
    ),
    Needs(
        "warning", ("shadow_firewall_rules_priority", "shadow_firewall_rules_log_config"), "add_shadow_firewall_rules"
    ),
    Needs(
        "warning",
        "firewall_descriptions",
        " or ".join(FIREWALL_SWITCHES),
        lambda v: any(v[name] for name in FIREWALL_SWITCHES),
    ),
    Needs(
        "warning",
        ("firewall_inbound_ports", "firewall_priority"),
        "add_cluster_firewall_rules or add_master_webhook_firewall_rules",
        lambda v: v["add_cluster_firewall_rules"] or v["add_master_webhook_firewall_rules"],
    ),
)
_AUTOSCALING = (
    Needs(
        "warning",
        (
            *("disk_size", "disk_type", "image_type", "enable_secure_boot", "enable_integrity_monitoring"),
            *("strategy", "max_surge", "max_unavailable"),
        ),
        "enabled: true",
        lambda v: auto_provisions(v.settings),
    ),
    Needs("warning", ("max_surge", "max_unavailable"), "strategy: SURGE", lambda v: v["strategy"] != "BLUE_GREEN"),
    Needs("warning", tuple(fields_of(BlueGreenArgs)), "strategy: BLUE_GREEN", lambda v: v["strategy"] == "BLUE_GREEN"),
)
_POOL = (
    Needs("error", "accelerator_count", "accelerator_type"),
    Needs("error", "enable_fast_socket", "enable_gvnic"),
    Needs(
        "error",
        "total_egress_bandwidth_tier",
        "enable_gvnic",
        lambda v: v["total_egress_bandwidth_tier"] != "TIER_1" or v["enable_gvnic"],
    ),
    Needs("error", "queued_provisioning", "autoscaling"),
    Needs("trap", "accelerator_type", "accelerator_count"),
    Needs("trap", "node_count", "autoscaling: false", lambda v: not v["autoscaling"]),
    Needs("trap", ("policy_name", "tpu_topology"), "placement_policy"),
    Needs(
        "trap",
        ("reservation_affinity_key", "reservation_affinity_values"),
        "consume_reservation_type: SPECIFIC_RESERVATION",
        _specific_reservation,
    ),
    Needs("warning", ("gpu_driver_version", "gpu_partition_size", "gpu_sharing_strategy"), "accelerator_count"),
    Needs("warning", "max_shared_clients_per_gpu", "gpu_sharing_strategy"),
    Needs("warning", "secondary_boot_disk_mode", "secondary_boot_disk"),
    Needs(
        "warning",
        ("min_count", "max_count", "total_min_count", "total_max_count", "location_policy", "initial_node_count"),
        "autoscaling",
    ),
    Needs("warning", ("max_surge", "max_unavailable"), "strategy: SURGE", lambda v: v["strategy"] == "SURGE"),
    Needs("warning", tuple(fields_of(BlueGreenArgs)), "strategy: BLUE_GREEN", lambda v: v["strategy"] == "BLUE_GREEN"),
)
_AUTOSCALING_CHECKS = [check for row in _AUTOSCALING for check in row.checks(ClusterAutoscalingArgs)]
CLUSTER_CHECKS: list[Check] = [
    *(check for row in _CLUSTER for check in row.checks(ClusterArgs)),
    lambda v: run(_AUTOSCALING_CHECKS, View(v["cluster_autoscaling"])),
]
POOL_CHECKS = [*(check for row in _POOL for check in row.checks(PoolArgs)), retired_values]
