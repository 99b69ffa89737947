"""Creating and deleting clusters."""

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.container import (
    access,
    cluster_limits,
    cluster_settings,
    constraints,
    credentials,
    deprecated,
    instance_errors,
    machines,
    operations,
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
from steady_gke.sandbox.cloud.values import dig, fill, put, whole_seconds

_OUTPUT_ONLY = (
    "conditions",
    "currentNodeCount",
    "endpoint",
    "instanceGroupUrls",
    "statusMessage",
    "fleet.membership",
    "fleet.preRegistered",
    "ipAllocationPolicy.additionalPodRangesConfig",
    "nodePoolAutoConfig.linuxNodeConfig",
    ranges.ADDED_SUBNETS,
)


def _first_pools(cluster: Cluster) -> list[Json]:
    body = cluster.body
    listed: list[Json] = body.pop("nodePools", [])
    config = body.pop("nodeConfig", None)
    if cluster.autopilot:
        if listed:
            raise errors.invalid("Autopilot node pools cannot be accessed or modified.")
        return []
    if listed and (config is not None or "initialNodeCount" in body):
        raise errors.invalid(
            "It's invalid to specify both cluster.node_pools and cluster.initial_node_count or node_config."
        )
    if not listed and "initialNodeCount" not in body:
        raise errors.invalid("Cluster.initial_node_count must be greater than zero.")
    if len({pool.get("name") for pool in listed}) < len(listed):
        raise errors.invalid("Node pool names must be unique.")
    return listed or [{"name": "default-pool", "initialNodeCount": body["initialNodeCount"], "config": config or {}}]


def _check_observability(body: Json) -> None:
    named = any(f"{kind}Service" in body for kind in cluster_settings.COMPONENTS)
    if named and any(dig(body, f"{kind}Config.componentConfig") for kind in cluster_settings.COMPONENTS):
        raise errors.invalid(
            "Cannot specify logging_config or monitoring_config together with logging_service or monitoring_service."
        )


def _build(model: Model, project: str, location: str, body: Json) -> Cluster:
    if len(body.get("name", "")) > 40 or not pools.NAME.fullmatch(body.get("name", "")):
        raise errors.invalid(f"Cluster.name must be at most 40 characters, and match {pools.NAME.pattern}.")
    cluster = Cluster(project, location, body)
    for path in _OUTPUT_ONLY:
        put(body, path, None)
    first_pools = _first_pools(cluster)
    _check_observability(body)
    cluster_limits.check_new(cluster)
    asked = body.get("initialClusterVersion", "")
    body.setdefault("releaseChannel", {"channel": versions.channel_for(model.world, asked)})
    version = versions.for_master(model.world, body["releaseChannel"].get("channel", ""), asked)
    body.update(id=model.draw(64), etag=model.draw(32), createTime=whole_seconds(model.now).replace("Z", "+00:00"))
    body.update(location=location, zone=location, status="PROVISIONING")
    body.update(initialClusterVersion=version, currentMasterVersion=version)
    body.setdefault("locations", [location] if cluster.zonal else model.world.zones_in(location)[:3])
    # GKE enables this driver whatever the request says, which is why Terraform disables it afterwards.
    put(body, "addonsConfig.gcePersistentDiskCsiDriverConfig", {"enabled": True})
    ranges.attach(model, cluster)
    access.move_deprecated_fields(body)
    fill(body, cluster_settings.AUTOPILOT_DEFAULTS if cluster.autopilot else {})
    deprecated.apply(model.world, {}, body)
    cluster_settings.complete(cluster, body)
    deprecated.apply(model.world, body, body)  # GKE's default posture has a deprecated form too
    cluster_settings.check(model, cluster, body)
    constraints.check_cluster(model, cluster)
    cluster.pools = {pool.name: pool for pool in (pools.build(model, cluster, each) for each in first_pools)}
    if dig(body, "autoscaling.enableNodeAutoprovisioning"):
        accounts.require_usable(
            model, project, body["autoscaling"]["autoprovisioningNodePoolDefaults"]["serviceAccount"]
        )
    cluster_settings.check_group(model, body.get("authenticatorGroupsConfig", {}))
    memberships.check_fleet(model, body.get("fleet", {}))
    cluster.born_with_identity = bool(cluster.workload_pool)
    return cluster


def add(model: Model, cluster: Cluster) -> None:
    credentials.serve(model, cluster)
    model.state.clusters[cluster.path] = cluster


def create(model: Model, call: Call) -> Json:
    project, location, body = call["project"], call["location"], call.body.get("cluster", {})
    if not model.is_location(location):
        raise errors.invalid(f'Location "{location}" does not exist.')
    if f"projects/{project}/locations/{location}/clusters/{body.get('name')}" in model.state.clusters:
        raise errors.already_exists(
            f"Already exists: {operations.location_path(project, location)}/clusters/{body['name']}."
        )
    cluster = _build(model, project, location, body)
    machines.require_quota(model, cluster, [(pool, len(pool.nodes)) for pool in cluster.pools.values()])
    add(model, cluster)
    operation = operations.start(model, cluster, "CREATE_CLUSTER")
    instance_errors.decide_create(model, cluster, list(cluster.pools.values()), operation)
    return operations.render(model, operation, call.version)


def delete(model: Model, call: Call) -> Json:
    cluster = reading.named_cluster(model, call)
    return pools.start_delete(model, call, cluster, cluster)


def sync_identity_and_fleet(model: Model, cluster: Cluster) -> None:
    """Updates the workload identity pool and the fleet membership of a created or changed cluster."""
    if cluster.workload_pool and cluster.workload_pool not in model.state.identity_pools:
        model.state.identity_pools.append(cluster.workload_pool)
    memberships.follow_cluster(model, cluster)


def remove(model: Model, cluster: Cluster) -> None:
    state = model.state
    for operation in [state.operations[name] for name in state.unfinished]:
        if operation.cluster == cluster.path:
            state.unfinished.remove(operation.name)
            operation.start, operation.end = min(operation.start, model.now), model.now
    del state.clusters[cluster.path], model.endpoints[cluster.path], model.served[cluster.path]
    memberships.forget_cluster(model, cluster)
    model.planes.close(cluster.path)
