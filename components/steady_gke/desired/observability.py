"""Logs, metrics, usage and notifications."""

from steady_gke.data import Json
from steady_gke.desired.fields import switch, under, unique
from steady_gke.inputs import Settings
from steady_gke.inputs.derive import names_components
from steady_gke.inputs.variants import STANDARD


def logs_and_metrics(s: Settings) -> Json:
    fields = {
        "loggingConfig.componentConfig.enableComponents": unique(s["logging_enabled_components"]) or None,
        "monitoringConfig.componentConfig.enableComponents": unique(s["monitoring_enabled_components"]) or None,
    }
    if s["module"] not in STANDARD:
        return fields
    if not names_components(s):
        # GKE refuses the two services beside any of the newer settings.
        return {"loggingService": s["logging_service"], "monitoringService": s["monitoring_service"]}
    prometheus = s["monitoring_enable_managed_prometheus"]
    monitoring = {
        "managedPrometheusConfig.enabled": prometheus,
        "managedPrometheusConfig.autoMonitoringConfig.scope": (
            s["monitoring_auto_monitoring_config_scope"] if prometheus else None
        ),
        "advancedDatapathObservabilityConfig.enableMetrics": s["monitoring_enable_observability_metrics"],
        "advancedDatapathObservabilityConfig.enableRelay": s["monitoring_enable_observability_relay"],
    }
    return {**fields, **under("monitoringConfig", monitoring), "clusterTelemetry.type": s["cluster_telemetry_type"]}


def reports(s: Settings) -> Json:
    dataset, topic = s["resource_usage_export_dataset_id"], s["notification_config_topic"]
    usage = {
        "bigqueryDestination.datasetId": dataset,
        "enableNetworkEgressMetering": s["enable_network_egress_export"],
        "consumptionMeteringConfig.enabled": s["enable_resource_consumption_export"],
    }
    notices = {"topic": topic, "filter.eventType": unique(s["notification_filter_event_type"]) or None}
    return {
        "costManagementConfig.enabled": switch(s, "enable_cost_allocation"),
        "notificationConfig.pubsub.enabled": bool(topic),
        **under("notificationConfig.pubsub", notices, when=topic),
        **under("resourceUsageExportConfig", usage, when=dataset),
    }
