"""clusters.update and the cluster's own setters.

Google does not document whether a sub-object of an update is merged or replaces what is there. The model goes by
what its own clients rely on. Where gcloud or Terraform sends one child alone and expects the others to stay (an
add-on, managed Prometheus, one endpoint switch, one posture mode), the children that are sent replace their
namesakes. Everything else is sent whole by those clients, and is replaced whole. Cluster autoscaling is too, except
that Autopilot keeps its own settings.
"""

from collections.abc import Callable
from typing import Any

from steady_gke.sandbox.cloud import discovery, errors
from steady_gke.sandbox.cloud.container import (
    access,
    cluster_limits,
    cluster_settings,
    constraints,
    deprecated,
    operations,
    pool_updates,
    pools,
    ranges,
    reading,
    versions,
)
from steady_gke.sandbox.cloud.hub import memberships
from steady_gke.sandbox.cloud.iam import accounts
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call
from steady_gke.sandbox.cloud.state import Cluster
from steady_gke.sandbox.cloud.values import clone, dig, put

_NODE_DEFAULTS = "nodePoolDefaults.nodeConfigDefaults"
# Unless a table below says otherwise, `desiredX` replaces `x` in the first of these messages that has such a field.
_MESSAGES = {
    "Cluster": "",
    "NetworkConfig": "networkConfig.",
    "IPAllocationPolicy": "ipAllocationPolicy.",
    "NodeConfigDefaults": f"{_NODE_DEFAULTS}.",
}


def _desired(names: str) -> dict[str, str]:
    return {f"desired{name[0].upper()}{name[1:]}": name for name in names.split()}


def _same_name(field: str) -> str | None:
    """The path of the cluster's field `x` for the update field `desiredX`, by Google's discovery document."""
    if not field.startswith("desired"):
        return None
    name = field.removeprefix("desired")
    name = name[0].lower() + name[1:]
    api = discovery.document("container", "v1beta1")
    return next((prefix + name for message, prefix in _MESSAGES.items() if api.has_field(message, name)), None)


_REPLACES = {
    "desiredAutopilotWorkloadPolicyConfig": "autopilot.workloadPolicyConfig",
    "desiredMasterAuthorizedNetworksConfig": access.NETWORKS,
    "desiredNodePoolAutoConfigKubeletConfig": "nodePoolAutoConfig.nodeKubeletConfig",
    "desiredNodePoolAutoConfigLinuxNodeConfig": "nodePoolAutoConfig.linuxNodeConfig",
    "desiredNodePoolAutoConfigNetworkTags": "nodePoolAutoConfig.networkTags",
    "desiredNodePoolAutoConfigResourceManagerTags": "nodePoolAutoConfig.resourceManagerTags",
    "desiredNodePoolLoggingConfig": f"{_NODE_DEFAULTS}.loggingConfig",
    "desiredPrivilegedAdmissionConfig": "autopilot.privilegedAdmissionConfig",
    "gkeAutoUpgradeConfig": "gkeAutoUpgradeConfig",
}
_MERGES = _desired(
    "addonsConfig monitoringConfig protectConfig rbacBindingConfig securityPostureConfig userManagedKeysConfig"
)
_UNWRAPS = {
    "desiredAdditionalIpRangesConfig": ("additionalIpRangesConfigs", ranges.ADDED_SUBNETS),
    "desiredEnterpriseConfig": ("desiredTier", "enterpriseConfig.desiredTier"),
    "desiredIntraNodeVisibilityConfig": ("enabled", "networkConfig.enableIntraNodeVisibility"),
    "desiredL4ilbSubsettingConfig": ("enabled", "networkConfig.enableL4ilbSubsetting"),
}
_POOL_FIELDS = {
    "desiredNodePoolAutoscaling": "autoscaling",
    "desiredImageType": "imageType",
    "desiredNodeVersion": "nodeVersion",
}
_TOGETHER = (
    {"desiredLoggingService", "desiredMonitoringService"},
    {"desiredLoggingConfig", "desiredMonitoringConfig"},
    {"additionalPodRangesConfig", "removedAdditionalPodRangesConfig"},
    {"desiredNodeVersion", "desiredImageType"},
)


def _merge(body: Json, path: str, value: Json) -> None:
    put(body, path, {**dig(body, path, {}), **value})


def _set_endpoints(body: Json, value: Json) -> None:
    for child, settings in value.items():
        _merge(body, f"controlPlaneEndpointsConfig.{child}", settings)


def _set_autoscaling(body: Json, value: Json) -> None:
    if not dig(body, "autopilot.enabled"):
        body["autoscaling"] = value
    elif "autoprovisioningNodePoolDefaults" in value:
        raise errors.invalid("Overriding Autopilot autoscaling settings is not allowed.")
    else:
        _merge(body, "autoscaling", value)


def _set_service(kind: str) -> Callable[[Json, str], None]:
    def apply(body: Json, service: str) -> None:
        if service not in ("none", f"{kind}.googleapis.com/kubernetes"):
            raise errors.invalid(f'The {kind} service "{service}" is not supported.')
        if service != body[f"{kind}Service"]:
            body[f"{kind}Service"] = service
            put(body, f"{kind}Config.componentConfig", None)

    return apply


def _edit_set(body: Json, path: str, added: list[str], removed: list[str]) -> None:
    members = dig(body, path, [])
    if absent := set(removed) - set(members):
        raise errors.invalid(f'"{min(absent)}" cannot be removed, because the cluster does not have it.')
    put(body, path, sorted({*members, *added} - set(removed)) or None)


_OTHERS: dict[str, Callable[[Json, Any], None]] = {
    "desiredClusterAutoscaling": _set_autoscaling,
    "desiredControlPlaneEndpointsConfig": _set_endpoints,
    "desiredEnablePrivateEndpoint": lambda body, on: put(body, f"{access.IP}.enablePublicEndpoint", not on),
    "desiredPrivateClusterConfig": lambda body, value: put(
        body, f"{access.IP}.globalAccess", dig(value, "masterGlobalAccessConfig.enabled", False)
    ),
    "desiredLoggingService": _set_service("logging"),
    "desiredMonitoringService": _set_service("monitoring"),
    "desiredK8sBetaApis": lambda body, value: _edit_set(
        body, "enableK8sBetaApis.enabledApis", value.get("enabledApis", []), []
    ),
    "additionalPodRangesConfig": lambda body, value: _edit_set(
        body, ranges.ADDED_RANGES, value.get("podRangeNames", []), []
    ),
    "removedAdditionalPodRangesConfig": lambda body, value: _edit_set(
        body, ranges.ADDED_RANGES, [], value.get("podRangeNames", [])
    ),
}


def _apply(body: Json, field: str, value: Any) -> None:
    if field in _REPLACES:
        put(body, _REPLACES[field], value)
    elif field in _MERGES:
        _merge(body, _MERGES[field], value)
    elif field in _UNWRAPS:
        key, path = _UNWRAPS[field]
        put(body, path, value.get(key))
    elif field in _OTHERS:
        _OTHERS[field](body, value)
    elif same := _same_name(field):
        put(body, same, value)
    else:
        raise errors.Refusal(501, f"The sandbox does not model the update field {field}.", "UNIMPLEMENTED")


def _check_order(cluster: Cluster, after: Json) -> None:
    """Refuses a change that needs another one first."""
    before = cluster.body
    if dig(after, "networkPolicy.enabled") and dig(after, "addonsConfig.networkPolicyConfig.disabled"):
        if not dig(before, "networkPolicy.enabled"):
            raise errors.invalid("The network policy addon must be enabled before updating the nodes.")
        if not dig(before, "addonsConfig.networkPolicyConfig.disabled"):
            raise errors.invalid("The network policy addon cannot be disabled while it is enforced on the nodes.")
    for pool in cluster.pools.values():
        uses_identity = dig(pool.body, "config.workloadMetadataConfig.mode") == "GKE_METADATA"
        if uses_identity and not dig(after, "workloadIdentityConfig.workloadPool"):
            raise errors.invalid(
                f'Workload Identity cannot be disabled while node pool "{pool.name}" uses GKE_METADATA.'
            )
        pod_range = dig(pool.body, "networkConfig.podRange")
        if pod_range in dig(before, ranges.ADDED_RANGES, ()) and pod_range not in dig(after, ranges.ADDED_RANGES, ()):
            raise errors.invalid(f'Pod range "{pod_range}" is in use by node pool "{pool.name}".')
    old_zones, new_zones = set(before["locations"]), set(after["locations"])
    if old_zones - new_zones and new_zones - old_zones:
        raise errors.invalid("Cannot add and remove locations in the same request.")
    if len({dig(each, "fleet.project") for each in (before, after)} - {None}) > 1:
        raise errors.invalid("Changing existing fleet host project is not supported. Unregister the cluster first.")


def _check_references(model: Model, cluster: Cluster, after: Json, changed: Json) -> None:
    """Refuses a change that names a resource that does not exist."""
    if "ipAllocationPolicy" in changed:
        for name in dig(after, ranges.ADDED_RANGES, ()):
            ranges.range_in(model, after["networkConfig"]["subnetwork"], name)
        for added in dig(after, ranges.ADDED_SUBNETS, ()):
            added["subnetwork"] = ranges.subnet_path(cluster, added.get("subnetwork", ""))
            for name in added.get("podIpv4RangeNames", ()):
                ranges.range_in(model, added["subnetwork"], name)
    if "releaseChannel" in changed and (channel := after["releaseChannel"].get("channel")):
        current = after["currentMasterVersion"]
        if versions.minor(current) not in map(versions.minor, versions.offered(model.world, channel)):
            raise errors.invalid(f'Master version "{current}" is not available in channel {channel}.')
    if "autoscaling" in changed and after["autoscaling"].get("enableNodeAutoprovisioning"):
        account = after["autoscaling"]["autoprovisioningNodePoolDefaults"]["serviceAccount"]
        accounts.require_usable(model, cluster.project, account)
    constraints.check_database_key(model, cluster, changed.get("databaseEncryption") or {})
    cluster_settings.check_group(model, changed.get("authenticatorGroupsConfig") or {})
    memberships.check_fleet(model, changed.get("fleet") or {})


def _draft(model: Model, call: Call) -> tuple[Cluster, Json]:
    cluster = reading.named_cluster(model, call)
    operations.require_idle(model, cluster)
    if not call.path.endswith(":setResourceLabels"):
        pools.require_working(cluster)
    return cluster, clone(cluster.body)


def _start(model: Model, call: Call, cluster: Cluster, after: Json, kind: str = "UPDATE_CLUSTER") -> Json:
    deprecated.apply(model.world, cluster.body, after)
    cluster_settings.normalize(cluster, after)
    cluster_settings.check(model, cluster, after)
    cluster_limits.check(cluster, after)
    _check_order(cluster, after)
    changes = operations.changed_fields(cluster.body, after)
    _check_references(model, cluster, after, changes)
    operation = operations.start(model, cluster, kind)
    operation.changes = changes
    if cluster_limits.recreates_nodes(cluster, after):
        # Only counted: for most of these, GKE waits for a maintenance window.
        operation.rolled_nodes = sum(len(pool.nodes) for pool in cluster.pools.values())
    return operations.render(model, operation, call.version)


def _update_pool(model: Model, call: Call, name: str, fields: Json) -> Json:
    cluster = reading.named_cluster(model, call)
    if not name and len(reading.pools_of(cluster)) != 1:
        raise errors.invalid("Node_pool_id must be specified when the cluster does not have exactly one node pool.")
    request = {_POOL_FIELDS[field]: value for field, value in fields.items()}
    return pool_updates.change(model, call, name or next(iter(cluster.pools)), request)


def update(model: Model, call: Call) -> Json:
    fields = call.body.get("update", {})
    etag, pool = fields.pop("etag", None), fields.pop("desiredNodePoolId", "")
    pool_updates.require_current(etag, reading.named_cluster(model, call).body)
    if not fields:
        raise errors.invalid("Must specify a field to update.")
    if len(fields) > 1 and fields.keys() not in _TOGETHER:
        raise errors.invalid(f"Only one update can be applied to a cluster with each request: {', '.join(fields)}.")
    if fields.keys() <= _POOL_FIELDS.keys():
        return _update_pool(model, call, pool, fields)
    cluster, after = _draft(model, call)
    if alias := fields.get("desiredMasterVersion"):
        target = versions.for_master(model.world, dig(after, "releaseChannel.channel", ""), alias)
        nodes = [each.body["version"] for each in cluster.pools.values()]
        nodes += [each.version_of(node) for each in cluster.pools.values() for node in each.nodes]
        versions.check_master_move(after, target, nodes)
        return _start(model, call, cluster, {**after, "currentMasterVersion": target}, "UPGRADE_MASTER")
    for field, value in fields.items():
        _apply(after, field, value)
    return _start(model, call, cluster, after)


def set_labels(model: Model, call: Call) -> Json:
    cluster, after = _draft(model, call)
    if call.body.get("labelFingerprint") != after["labelFingerprint"]:
        raise errors.failed_precondition("Labels could not be set due to fingerprint mismatch.")
    put(after, "resourceLabels", call.body.get("resourceLabels"))
    return _start(model, call, cluster, after)


def set_maintenance_policy(model: Model, call: Call) -> Json:
    cluster, after = _draft(model, call)
    policy = call.body.get("maintenancePolicy", {})
    if policy.get("resourceVersion", cluster_settings.NO_MAINTENANCE) != after["maintenancePolicy"]["resourceVersion"]:
        raise errors.failed_precondition("The maintenance policy's resourceVersion is not the current one.")
    return _start(model, call, cluster, {**after, "maintenancePolicy": policy})


def set_network_policy(model: Model, call: Call) -> Json:
    cluster, after = _draft(model, call)
    if "networkPolicy" not in call.body:
        raise errors.invalid("Must specify a network policy.")
    return _start(model, call, cluster, {**after, "networkPolicy": call.body["networkPolicy"]})


def set_legacy_abac(model: Model, call: Call) -> Json:
    cluster, after = _draft(model, call)
    put(after, "legacyAbac.enabled", call.body.get("enabled"))
    return _start(model, call, cluster, after)
