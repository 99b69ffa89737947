"""The managed instance groups behind node pools: one for each pool and zone."""

from collections.abc import Iterator

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call, page
from steady_gke.sandbox.cloud.state import Pool
from steady_gke.sandbox.cloud.values import COMPUTE_URL, last_part


def group_url(project: str, pool: Pool, zone: str) -> str:
    return f"{COMPUTE_URL}projects/{project}/zones/{zone}/instanceGroupManagers/{pool.group_in(zone)}-grp"


def _pools(model: Model, call: Call) -> Iterator[Pool]:
    for cluster in model.state.clusters.values():
        if cluster.project == call["project"] and not cluster.autopilot:
            yield from (pool for pool in cluster.pools.values() if call["zone"] in pool.body["locations"])


def _named(model: Model, call: Call) -> Pool:
    for pool in _pools(model, call):
        if f"{pool.group_in(call['zone'])}-grp" == call["name"]:
            return pool
    raise errors.missing(call.path)


def _render(model: Model, call: Call, pool: Pool) -> Json:
    url = group_url(call["project"], pool, call["zone"])
    target = pool.size_in(call["zone"])
    running = sum(node.zone == call["zone"] and node.created <= model.now for node in pool.nodes)
    return {
        "kind": "compute#instanceGroupManager",
        "name": last_part(url),
        "selfLink": url,
        "zone": url.rsplit("/", 2)[0],
        "instanceGroup": url.replace("/instanceGroupManagers/", "/instanceGroups/"),
        "baseInstanceName": pool.group_in(call["zone"]),
        "targetSize": target,
        "currentActions": {"none": running, "creating": target - running, "deleting": 0, "recreating": 0},
        "status": {"isStable": running == target},
    }


def get(model: Model, call: Call) -> Json:
    return _render(model, call, _named(model, call))


def list_all(model: Model, call: Call) -> Json:
    return page(call, "items", [_render(model, call, pool) for pool in _pools(model, call)], 500)


def list_instances(model: Model, call: Call) -> Json:
    pool = _named(model, call)
    failures = [{"message": each["message"]} for each in pool.body.get("conditions", ())]
    running = {"currentAction": "NONE", "instanceStatus": "RUNNING"}
    creating = {"currentAction": "CREATING", **({"lastAttempt": {"errors": {"errors": failures}}} if failures else {})}
    instances = [
        {
            "name": node.name,
            "instance": f"{COMPUTE_URL}projects/{call['project']}/zones/{node.zone}/instances/{node.name}",
            **(running if node.created <= model.now else creating),
        }
        for node in pool.nodes
        if node.zone == call["zone"]
    ]
    return page(call, "managedInstances", instances, 500)
