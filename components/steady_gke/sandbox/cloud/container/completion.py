"""Applies the result of a GKE operation when it ends. No change is visible before then."""

from steady_gke.sandbox.cloud.container import clusters, join_failures, machines, operations
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.state import Cluster, Operation, Pool
from steady_gke.sandbox.cloud.values import clone, put, reorder


def finish_due(model: Model, now: float) -> None:
    """Advances the model's time to `now`, finishing each operation that ends on the way, in order."""
    state = model.state
    while state.unfinished:
        operation = min(map(state.operations.__getitem__, state.unfinished), key=lambda each: each.end)
        if operation.end > now:
            break
        model.now = max(model.now, operation.end)
        state.unfinished.remove(operation.name)
        _finish(model, state.clusters[operation.cluster], operation)
    model.now = now


def _finish(model: Model, cluster: Cluster, operation: Operation) -> None:
    pool = cluster.pools.get(operation.pool)
    if operation.pool and pool is None:
        return
    creates, deletes = operation.type.startswith("CREATE_"), operation.type.startswith("DELETE_")
    affected = [pool] if pool else list(cluster.pools.values())
    cluster.body["etag"] = model.draw(32)
    if not operation.takes_effect:
        if creates or deletes:
            _set_error_status([*affected] if pool else [cluster, *affected], operation)
        elif pool and (operation.rolled_before_failure or operation.reports_target):
            _leave_half_upgraded(pool, operation)
        return
    if deletes and pool is None:
        clusters.remove(model, cluster)
        return
    if deletes:
        del cluster.pools[operation.pool]
    elif creates:
        _set_running(model, cluster, affected, operation)
    elif pool:
        _change_pool(model, cluster, pool, operation)
    else:
        _change_cluster(model, cluster, operation)
    if not operation.by_google:
        _start_own_operations(model, cluster, creates)


def _set_error_status(targets: list[Cluster | Pool], operation: Operation) -> None:
    for target in targets:
        conditions = operations.conditions(operation)
        target.body.update(status="ERROR", conditions=conditions, statusMessage=conditions[0]["message"])


def _leave_half_upgraded(pool: Pool, operation: Operation) -> None:
    """Gives some nodes the new version. At least one that lacks it stays as it is."""
    target = str(operation.changes.get("version", pool.body["version"]))
    versions = [pool.version_of(node) for node in pool.nodes]
    behind = [index for index, version in enumerate(versions) if version != target]
    for index in behind[:-1][: operation.rolled_before_failure]:
        versions[index] = target
    if operation.reports_target:
        pool.body["version"] = target
    for node, version in zip(pool.nodes, versions, strict=True):
        node.version = "" if version == pool.body["version"] else version


def _set_running(model: Model, cluster: Cluster, pools: list[Pool], operation: Operation) -> None:
    for pool in pools:
        pool.body["status"] = "RUNNING"
        machines.boot(model, pool, pool.nodes, model.now)
    if not operation.pool:
        cluster.body["status"] = "RUNNING"
        late = model.faults.find("late-kube-dns", cluster.name)
        cluster.kube_dns_at = model.now + (late.number("seconds") if late else 0)
        clusters.sync_identity_and_fleet(model, cluster)


def _change_pool(model: Model, cluster: Cluster, pool: Pool, operation: Operation) -> None:
    typical, before = pool.size, {zone: pool.size_in(zone) for zone in pool.body["locations"]}
    for key, value in clone(operation.changes).items():
        put(pool.body, key, value)
    pool.body["etag"] = model.draw(32)
    if operation.rolled_nodes is not None:
        machines.resize(model, pool, {})
    sizes = {zone: before.get(zone, typical) for zone in pool.body["locations"]}
    machines.resize(model, pool, sizes if operation.size is None else dict.fromkeys(sizes, operation.size))
    if operation.size is not None and len(pool.nodes) > sum(before.values()):
        join_failures.decide_resize(model, cluster, pool)
    if operation.rolled_nodes is not None:
        # An upgrade waits for each new node, so those are Ready when it succeeds, whatever the pool's status.
        machines.boot(model, pool, pool.nodes, model.now - model.world.duration("NODE_READY"))
    elif pool.body["status"] != "ERROR":
        machines.boot(model, pool, pool.nodes, model.now)


def _change_cluster(model: Model, cluster: Cluster, operation: Operation) -> None:
    for key, value in clone(operation.changes).items():
        put(cluster.body, key, value)
    if zones := operation.changes.get("locations"):
        for pool in cluster.pools.values():
            moved = {"locations": zones}
            reorder(moved, "locations", cluster.body["id"] + pool.name)
            _change_pool(model, cluster, pool, Operation("", "", "", "", model.now, model.now, changes=moved))
    clusters.sync_identity_and_fleet(model, cluster)


def _start_own_operations(model: Model, cluster: Cluster, after_create: bool) -> None:
    if own := model.faults.trigger("own-operations", cluster.name):
        operations.start_own(model, cluster, "UPDATE_CLUSTER", own.number("minutes") * 60)
    if after_create and (flap := model.faults.trigger("flapping-api", cluster.name)):
        resize = operations.start_own(model, cluster, "RESIZE_CLUSTER", flap.number("after") + flap.number("seconds"))
        resize.start, resize.blocks_api = model.now + flap.number("after"), True
