"""The routes of GKE, the same in v1beta1 and v1."""

from steady_gke.sandbox.cloud.container import (
    cluster_updates,
    clusters,
    credentials,
    operations,
    pool_updates,
    pools,
    ranges,
    reading,
    upgrade_info,
)
from steady_gke.sandbox.cloud.routing import Route

_LOCATION = "projects/{project}/locations/{location}"
_OPERATION = _LOCATION + "/operations/{operation}"
_CLUSTER = _LOCATION + "/clusters/{cluster}"
_POOL = _CLUSTER + "/nodePools/{pool}"
_GET, _LIST, _CREATE, _UPDATE, _DELETE = (
    f"container.clusters.{verb}" for verb in ("get", "list", "create", "update", "delete")
)

ROUTES = (
    Route("GET", _OPERATION, operations.get, "container.operations.get"),
    Route("GET", _LOCATION + "/operations", operations.list_all, "container.operations.list"),
    Route("POST", _OPERATION + ":cancel", operations.cancel, _UPDATE),
    Route("GET", _CLUSTER, reading.get_cluster, _GET),
    Route("GET", _CLUSTER + ":fetchClusterUpgradeInfo", upgrade_info.fetch, _GET),
    Route("GET", _LOCATION + "/clusters", reading.list_clusters, _LIST),
    Route("POST", _LOCATION + "/clusters", clusters.create, _CREATE),
    Route("DELETE", _CLUSTER, clusters.delete, _DELETE),
    Route("PUT", _CLUSTER, cluster_updates.update, _UPDATE),
    Route("POST", _CLUSTER + ":setResourceLabels", cluster_updates.set_labels, _UPDATE),
    Route("POST", _CLUSTER + ":setMaintenancePolicy", cluster_updates.set_maintenance_policy, _UPDATE),
    Route("POST", _CLUSTER + ":setNetworkPolicy", cluster_updates.set_network_policy, _UPDATE),
    Route("POST", _CLUSTER + ":setLegacyAbac", cluster_updates.set_legacy_abac, _UPDATE),
    Route("POST", _CLUSTER + ":startIpRotation", credentials.start_or_complete, _UPDATE),
    Route("POST", _CLUSTER + ":completeIpRotation", credentials.start_or_complete, _UPDATE),
    Route("GET", _POOL, reading.get_pool, _GET),
    Route("GET", _CLUSTER + "/nodePools", reading.list_pools, _GET),
    Route("POST", _CLUSTER + "/nodePools", pools.create, _UPDATE),
    Route("DELETE", _POOL, pools.delete, _UPDATE),
    Route("PUT", _POOL, pool_updates.update, _UPDATE),
    Route("POST", _POOL + ":setSize", pool_updates.set_size, _UPDATE),
    Route("POST", _POOL + ":setManagement", pool_updates.set_one, _UPDATE),
    Route("POST", _POOL + ":setAutoscaling", pool_updates.set_one, _UPDATE),
    Route("POST", _POOL + ":completeUpgrade", pool_updates.complete_upgrade, _UPDATE),
    Route("GET", _LOCATION + "/serverConfig", reading.get_server_config, _LIST),
    Route("GET", "projects/{project}/aggregated/usableSubnetworks", ranges.list_usable, _CREATE),
)
