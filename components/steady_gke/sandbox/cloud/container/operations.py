"""GKE's operations: which may run at the same time, and how the API reports them."""

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model, project_number
from steady_gke.sandbox.cloud.routing import Call
from steady_gke.sandbox.cloud.state import Cluster, Operation
from steady_gke.sandbox.cloud.values import present, timestamp

BEING_CHANGED = "Cluster is currently being created, deleted, updated or repaired and cannot be updated."
_OVERLAP_FREELY = ("SET_NODE_POOL_MANAGEMENT", "AUTO_REPAIR_NODES")
_ACTIONS = {"UPGRADE_MASTER": "upgrading", "DELETE_NODE_POOL": "deleting a node pool for"}
_CANONICAL_CODES = {1: "CANCELLED", 4: "DEADLINE_EXCEEDED", 8: "RESOURCE_EXHAUSTED", 13: "INTERNAL", 14: "UNAVAILABLE"}
_CREATE_STAGES = {"CLUSTER_CONFIGURING": 8, "CLUSTER_DEPLOYING": 12, "CLUSTER_HEALTHCHECKING": 2}
_RETENTION = 12 * 86400


def location_path(project: str, location: str) -> str:
    """Returns a location's path as GKE reports it: with `zones/` for a zone, whatever the request used."""
    return f"projects/{project}/{'zones' if location.count('-') == 2 else 'locations'}/{location}"


def running(model: Model, cluster: Cluster) -> list[Operation]:
    """Returns the cluster's running operations that block others."""
    path, unfinished = cluster.path, map(model.state.operations.__getitem__, model.state.unfinished)
    return [op for op in unfinished if op.cluster == path and op.start <= model.now and op.type not in _OVERLAP_FREELY]


def require_idle(model: Model, cluster: Cluster, pool: str = "") -> None:
    """Refuses an operation that conflicts with a running one.

    GKE allows one operation on the cluster as a whole, or one on each pool.
    """
    others = running(model, cluster)
    limit = model.faults.find("too-many-operations", cluster.name)
    if limit and len(others) >= limit.number("limit"):
        raise errors.Refusal(
            429,
            f'Too many operations: cluster "{cluster.name}" hits the concurrent operations quota '
            f"{limit.number('limit'):.0f}, please try again later.",
        )
    alone = not pool or model.faults.find("busy-cluster", cluster.name)
    if (other := next((op for op in others if alone or op.pool in ("", pool)), None)) is None:
        return
    if other.type in _ACTIONS:
        raise errors.failed_precondition(
            f"Operation {other.name} is currently {_ACTIONS[other.type]} cluster {cluster.name}. "
            "Please wait and try again once it is done."
        )
    # Google has been seen to send this both with its reason and without.
    detail = {"reason": "CLUSTER_ALREADY_HAS_OPERATION", "domain": "container.googleapis.com"}
    raise errors.failed_precondition(
        f"Cluster is running incompatible operation {other.name}.", None if other.by_google else detail
    )


def start(model: Model, cluster: Cluster, kind: str, pool: str = "", *, seconds: float | None = None) -> Operation:
    end = model.after(kind) if seconds is None else model.now + seconds
    operation = Operation(model.operation_name(), kind, cluster.path, pool, model.now, end)
    operation.blocks_api = kind == "UPGRADE_MASTER" and cluster.zonal
    model.state.operations[operation.name] = operation
    model.state.unfinished.append(operation.name)
    return operation


def start_own(model: Model, cluster: Cluster, kind: str, seconds: float, pool: str = "") -> Operation:
    operation = start(model, cluster, kind, pool, seconds=seconds)
    operation.by_google = True
    return operation


def changed_fields(before: Json, after: Json) -> Json:
    return {key: after.get(key) for key in sorted({*before, *after}) if before.get(key) != after.get(key)}


def conditions(operation: Operation) -> list[Json]:
    if operation.error is None:
        return []
    canonical = _CANONICAL_CODES[operation.error["code"]]
    return [present(code=operation.condition, canonicalCode=canonical, message=operation.error["message"])]


def _metrics(operation: Operation, now: float) -> dict[str, int]:
    working = operation.end - operation.start - operation.soak
    share = min((now - operation.start) / working, 1) if working > 0 else 1
    if operation.rolled_nodes is not None:
        done = int(operation.rolled_nodes * share) if operation.takes_effect else operation.rolled_before_failure
        counts = {"NODES_TOTAL": operation.rolled_nodes, "NODES_FAILED": 0, "NODES_COMPLETE": done, "NODES_DONE": done}
        return {**counts, "NODE_PDB_DELAY_SECONDS": 0}
    metrics: dict[str, int] = {}
    if operation.type == "CREATE_CLUSTER":
        steps = int(share * (sum(_CREATE_STAGES.values()) - 1))  # health checking ends at 1 of 2
        for stage, total in _CREATE_STAGES.items():
            if steps >= 0:
                metrics |= {stage: min(steps, total), f"{stage}_TOTAL": total}
            steps -= total
    return metrics


def render(model: Model, operation: Operation, version: str) -> Json:
    _, project, _, location, _, name = operation.cluster.split("/")
    parent = f"https://container.googleapis.com/{version}/{location_path(project_number(project), location)}"
    body: Json = {
        "name": operation.name,
        "zone": location,
        "operationType": operation.type,
        "status": "PENDING" if operation.pool and model.now < operation.start + 1 else "RUNNING",
        "selfLink": f"{parent}/operations/{operation.name}",
        "targetLink": f"{parent}/clusters/{name}" + (f"/nodePools/{operation.pool}" if operation.pool else ""),
        "startTime": timestamp(operation.start),
    }
    if "/locations/" in parent:
        body["location"] = location
    if metrics := _metrics(operation, model.now):
        body["progress"] = {"metrics": [{"name": key, "intValue": str(value)} for key, value in metrics.items()]}
    if model.now >= operation.end:
        body.update(status="DONE", endTime=timestamp(operation.end))
        if operation.error:
            body.update(error=operation.error, statusMessage=operation.error["message"])
            body["nodepoolConditions" if operation.pool else "clusterConditions"] = conditions(operation)
    elif model.now >= operation.end - operation.soak:
        body["detail"] = "Soaking the node pool before the blue pool is deleted."
    elif operation.type == "CREATE_CLUSTER":
        body["detail"] = f"Cluster is being {('configured', 'deployed', 'health-checked')[len(metrics) // 2 - 1]}..."
    return body


def scope(model: Model, call: Call) -> str:
    """Returns the path prefix of the clusters in a call's location. `-` means every location."""
    if call["location"] == "-":
        return f"projects/{call['project']}/"
    if not model.is_location(call["location"]):
        raise errors.invalid(f'Location "{call["location"]}" does not exist.')
    return f"projects/{call['project']}/locations/{call['location']}/"


def _is_visible(model: Model, operation: Operation, within: str) -> bool:
    return operation.cluster.startswith(within) and operation.start <= model.now < operation.end + _RETENTION


def named(model: Model, call: Call) -> Operation:
    operation = model.state.operations.get(call["operation"])
    if operation is None or not _is_visible(model, operation, scope(model, call)):
        raise errors.not_found(
            f"Not found: {location_path(call['project'], call['location'])}/operations/{call['operation']}."
        )
    return operation


def get(model: Model, call: Call) -> Json:
    return render(model, named(model, call), call.version)


def list_all(model: Model, call: Call) -> Json:
    within = scope(model, call)
    visible = (each for each in model.state.operations.values() if _is_visible(model, each, within))
    return present(operations=[render(model, operation, call.version) for operation in visible])


def cancel(model: Model, call: Call) -> Json:
    operation = named(model, call)
    if operation.type != "UPGRADE_NODES" or operation.end <= model.now:
        raise errors.failed_precondition(f"Operation {operation.name} cannot be cancelled.")
    operation.end, operation.takes_effect = model.now, False
    operation.error = {"code": 1, "message": f"Operation was aborted: {operation.name}."}
    return {}
