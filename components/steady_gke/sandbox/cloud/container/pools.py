"""Creating and deleting node pools."""

import re

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.compute import reachability
from steady_gke.sandbox.cloud.container import (
    constraints,
    instance_errors,
    machines,
    managed_keys,
    operations,
    pool_settings,
    ranges,
    reading,
    versions,
)
from steady_gke.sandbox.cloud.iam import accounts
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call
from steady_gke.sandbox.cloud.state import Cluster, Pool

NAME = re.compile(r"[a-z]([-a-z0-9]*[a-z0-9])?")
_DERIVED = ("selfLink", "instanceGroupUrls", "conditions", "statusMessage", "updateInfo")


def require_working(cluster: Cluster) -> None:
    if cluster.body["status"] == "ERROR":
        raise errors.failed_precondition(f'Cluster "{cluster.name}" has status ERROR, and can only be deleted.')


def new(model: Model, cluster: Cluster, body: Json, size: int, groups: dict[str, str]) -> Pool:
    for key in _DERIVED:
        body.pop(key, None)
    body["etag"] = model.draw(32)
    pool = Pool(body, f"gke-{cluster.name[:16]}-{body['name'][:16]}-{model.draw()}", groups)
    machines.resize(model, pool, dict.fromkeys(body["locations"], size))
    return pool


def build(model: Model, cluster: Cluster, body: Json) -> Pool:
    """Returns a validated pool with GKE's defaults, not yet part of the cluster."""
    if len(body.get("name", "")) >= 40:
        raise errors.invalid("Node_pool.name must be less than 40 characters.")
    if not NAME.fullmatch(body.get("name", "")):
        raise errors.invalid(f"Node_pool.name must match the regular expression {NAME.pattern}.")
    body["version"] = versions.for_nodes(model.world, cluster.body, body.get("version", ""))
    body["status"] = "PROVISIONING"
    pool_settings.inherit(cluster, body)
    managed_keys.refuse(body["config"].get("labels", {}), body["config"].get("taints", ()))
    pool_settings.normalize(cluster, body)
    managed_keys.add(cluster, body)
    pool_settings.check(model, cluster, body, creating=True)
    machines.check_count(body.get("initialNodeCount", 0))
    ranges.attach_pool(model, cluster, body)
    accounts.require_usable(model, cluster.project, body["config"]["serviceAccount"])
    constraints.check_pool(model, cluster, body)
    reachability.enable_private_access(model, cluster, body)
    return new(model, cluster, body, body.get("initialNodeCount", 0), {})


def create(model: Model, call: Call) -> Json:
    cluster, body = reading.named_cluster(model, call), call.body.get("nodePool", {})
    name = body.get("name", "")
    if name in reading.pools_of(cluster):
        parent = operations.location_path(cluster.project, cluster.location)
        raise errors.already_exists(f"Already exists: {parent}/clusters/{cluster.name}/nodePools/{name}.")
    operations.require_idle(model, cluster, name)
    require_working(cluster)
    pool = build(model, cluster, body)
    machines.require_quota(model, cluster, [(pool, len(pool.nodes))])
    cluster.pools[name] = pool
    operation = operations.start(model, cluster, "CREATE_NODE_POOL", name)
    instance_errors.decide_create(model, cluster, [pool], operation)
    return operations.render(model, operation, call.version)


def start_delete(model: Model, call: Call, cluster: Cluster, target: Cluster | Pool) -> Json:
    pool, kind = (target.name, "DELETE_NODE_POOL") if isinstance(target, Pool) else ("", "DELETE_CLUSTER")
    operations.require_idle(model, cluster, pool)
    outcome, target.bad_delete = target.bad_delete, ""
    if outcome == "refused":
        raise errors.failed_precondition(operations.BEING_CHANGED)
    target.body["status"] = "STOPPING"
    operation = operations.start(model, cluster, kind, pool)
    if outcome == "failed":
        operation.error = {"code": 13, "message": "Failed to delete instance groups: some are not ready."}
        operation.takes_effect = False
    return operations.render(model, operation, call.version)


def delete(model: Model, call: Call) -> Json:
    cluster = reading.named_cluster(model, call)
    return start_delete(model, call, cluster, reading.named_pool(cluster, call["pool"]))
