"""Rotations of a control plane's address and CA."""

import base64
import dataclasses

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.container import operations, reading
from steady_gke.sandbox.cloud.control_planes import Credentials
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call
from steady_gke.sandbox.cloud.state import Cluster, Operation, Pool

_CA_LIFETIME = 30 * 365 * 86400


def serve(model: Model, cluster: Cluster) -> None:
    """Opens the endpoints of each of the cluster's credentials, closes any others, and chooses which GKE reports."""
    served = model.served[cluster.path] = model.planes.open(cluster.path, cluster.credentials)
    both = base64.b64encode(b"".join(base64.b64decode(each.ca) for each in served)).decode()
    reported = {"both": dataclasses.replace(served[-1], ca=both), "new": served[-1], "old": served[0]}
    model.endpoints[cluster.path] = reported[model.world.mid_rotation]


def requires_recreation(cluster: Cluster, pool: Pool) -> bool:
    """Returns whether the pool has a node from before the rotation that is under way."""
    return any(node.name in cluster.credentials[-1].earlier_nodes for node in pool.nodes)


def start(model: Model, cluster: Cluster) -> None:
    if len(cluster.credentials) > 1:
        # Google's words for this are not known.
        raise errors.failed_precondition(f"A rotation of cluster {cluster.name} is already in progress.")
    nodes = tuple(node.name for pool in cluster.pools.values() for node in pool.nodes)
    cluster.credentials.append(Credentials(cluster.credentials[0].serial + 1, model.now + _CA_LIFETIME, nodes))
    serve(model, cluster)


def recreate_pools(model: Model, cluster: Cluster, seconds: float) -> None:
    """Schedules GKE's own upgrade of each pool to its own version, one pool after the other."""
    pools = [pool for pool in cluster.pools.values() if requires_recreation(cluster, pool)]
    for turn, pool in enumerate(pools):
        operation = operations.start_own(model, cluster, "UPGRADE_NODES", (turn + 1) * seconds, pool.name)
        operation.start, operation.rolled_nodes = model.now + turn * seconds, len(pool.nodes)


def complete(model: Model, cluster: Cluster) -> None:
    if len(cluster.credentials) == 1:
        # Nor are they for this.
        raise errors.failed_precondition(f"No rotation of cluster {cluster.name} is in progress.")
    for pool in cluster.pools.values():
        if requires_recreation(cluster, pool):
            raise errors.failed_precondition(f'Node pool "{pool.name}" requires recreation.')
    del cluster.credentials[0]
    serve(model, cluster)


def _interruption(model: Model, cluster: Cluster) -> Operation:
    operation = operations.start(model, cluster, "UPDATE_CLUSTER")
    operation.blocks_api = cluster.zonal
    return operation


def start_or_complete(model: Model, call: Call) -> Json:
    """Handles :startIpRotation and :completeIpRotation. The CA changes with or without `rotateCredentials`."""
    cluster = reading.named_cluster(model, call)
    operations.require_idle(model, cluster)
    (start if call.path.endswith(":startIpRotation") else complete)(model, cluster)
    return operations.render(model, _interruption(model, cluster), call.version)
