"""nodePools.update and a pool's own setters. A field that is sent replaces the whole of what is there."""

from typing import Any

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.container import (
    credentials,
    instance_errors,
    machines,
    managed_keys,
    operations,
    pool_settings,
    pools,
    reading,
    versions,
)
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call
from steady_gke.sandbox.cloud.state import Cluster, Operation, Pool
from steady_gke.sandbox.cloud.values import clone, dig, put

_ADDRESSING = ("name", "projectId", "zone", "clusterId", "nodePoolId", "etag")
_ON_POOL = (
    "autoscaling",
    "locations",
    "maintenancePolicy",
    "management",
    "nodeDrainConfig",
    "queuedProvisioning",
    "upgradeSettings",
)
_WRAPPED = {"labels": "labels", "resourceLabels": "labels", "tags": "tags", "taints": "taints"}
_NOT_MODELLED = ("image", "imageProject", "nodeConfigUpdateMode", "nodes")
_KEEPS_NODES = {"consolidationDelay", "labels", "resourceManagerTags", "tags", "taintConfig", "taints"}
"""A change to any other part of `config` recreates the nodes."""


def require_current(etag: str | None, body: Json) -> None:
    if etag not in (None, body["etag"]):
        raise errors.Refusal(409, "The etag is not the current one: the resource has changed since it was read.")


def _apply(model: Model, cluster: Cluster, body: Json, field: str, value: Any) -> None:
    config = body["config"]
    if field in _NOT_MODELLED:
        raise errors.Refusal(501, f"The sandbox does not model the update field {field}.", "UNIMPLEMENTED")
    if field in _ON_POOL:
        body[field] = value
    elif field in _WRAPPED:
        put(config, field, value.get(_WRAPPED[field]))
    elif field == "nodeVersion":
        body["version"] = versions.for_nodes(model.world, cluster.body, value)
    elif field == "nodeNetworkConfig":
        body["networkConfig"] |= {
            key: value[key] for key in ("enablePrivateNodes", "networkPerformanceConfig") if key in value
        }
    elif field == "bootDisk":
        config["bootDisk"] = value
        config["diskType"] = value.get("diskType", config["diskType"])
        config["diskSizeGb"] = int(value.get("sizeGb", config["diskSizeGb"]))
    else:
        config[field] = int(value) if field == "diskSizeGb" else value


def _recreates_nodes(before: Json, after: Json) -> bool:
    changed = operations.changed_fields(before["config"], after["config"]).keys() - _KEEPS_NODES
    return bool(changed) or any(before[key] != after[key] for key in ("version", "networkConfig"))


def _soak(model: Model, cluster: Cluster, pool: Pool) -> float:
    if slow := model.faults.trigger("slow-soak", cluster.name, pool.name):
        return slow.number("minutes") * 60
    settings = pool.body["upgradeSettings"]
    return (
        float(settings["blueGreenSettings"]["nodePoolSoakDuration"][:-1]) if settings["strategy"] == "BLUE_GREEN" else 0
    )


def _start(model: Model, cluster: Cluster, pool: Pool, request: Json, after: Json) -> Operation:
    if "management" in request:
        return operations.start(model, cluster, "SET_NODE_POOL_MANAGEMENT", pool.name)
    if "autoscaling" in request:
        return operations.start(model, cluster, "UPDATE_CLUSTER", pool.name)
    resumes = "nodeVersion" in request and any(pool.version_of(node) != after["version"] for node in pool.nodes)
    renews = "nodeVersion" in request and credentials.requires_recreation(cluster, pool)
    if not (resumes or renews) and not _recreates_nodes(pool.body, after):
        return operations.start(
            model, cluster, "UPGRADE_NODES", pool.name, seconds=model.world.duration("UPDATE_NODE_POOL")
        )
    operation = operations.start(model, cluster, "UPGRADE_NODES", pool.name)
    operation.rolled_nodes, operation.soak = len(pool.nodes), _soak(model, cluster, pool)
    operation.end += operation.soak
    instance_errors.decide_upgrade(model, cluster, pool, operation, after["config"])
    return operation


def _target(model: Model, call: Call, name: str, *, overlaps: bool = False) -> tuple[Cluster, Pool]:
    cluster = reading.named_cluster(model, call)
    pool = reading.named_pool(cluster, name)
    if not overlaps or pool.body["status"] != "RUNNING":
        operations.require_idle(model, cluster, name)
    pools.require_working(cluster)
    return cluster, pool


def change(model: Model, call: Call, name: str, request: Json) -> Json:
    cluster, pool = _target(model, call, name, overlaps="management" in request)
    managed_keys.refuse(dig(request, "labels.labels", {}), dig(request, "taints.taints", ()))
    after = clone(pool.body)
    for field, value in request.items():
        _apply(model, cluster, after, field, value)
    pool_settings.normalize(cluster, after)
    managed_keys.keep(cluster, pool.body, after)
    pool_settings.check(model, cluster, after)
    operation = _start(model, cluster, pool, request, after)
    operation.changes = operations.changed_fields(pool.body, after)
    return operations.render(model, operation, call.version)


def update(model: Model, call: Call) -> Json:
    require_current(call.body.get("etag"), reading.named_pool(reading.named_cluster(model, call), call["pool"]).body)
    if not (request := {field: value for field, value in call.body.items() if field not in _ADDRESSING}):
        raise errors.invalid("Must specify a field to update.")
    return change(model, call, call["pool"], request)


def set_one(model: Model, call: Call) -> Json:
    """Handles :setManagement and :setAutoscaling."""
    field = call.path.rpartition(":set")[2].lower()
    if field not in call.body:
        raise errors.invalid(f"Must specify {field}.")
    return change(model, call, call["pool"], {field: call.body[field]})


def set_size(model: Model, call: Call) -> Json:
    cluster, pool = _target(model, call, call["pool"])
    size = call.body.get("nodeCount", 0)
    machines.check_count(size)
    more = size * len(pool.body["locations"]) - len(pool.nodes)
    machines.require_quota(model, cluster, [(pool, more)])
    operation = operations.start(model, cluster, "SET_NODE_POOL_SIZE", pool.name)
    operation.size, operation.changes = size, {"initialNodeCount": size or None}
    instance_errors.decide_resize(model, cluster, pool, operation, size)
    return operations.render(model, operation, call.version)


def complete_upgrade(model: Model, call: Call) -> Json:
    """Ends a blue-green upgrade's soak early."""
    running = operations.running(model, reading.named_cluster(model, call))
    soaking = [each for each in running if each.pool == call["pool"] and model.now >= each.end - each.soak]
    if not soaking:
        raise errors.failed_precondition(f'Node pool "{call["pool"]}" is not soaking.')
    soaking[0].end = model.now
    return {}
