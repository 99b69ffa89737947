"""How Compute Engine fails to create a pool's instances, and what that does to GKE's operation."""

from collections.abc import Iterable, Sequence

from steady_gke.sandbox.cloud.compute import catalog
from steady_gke.sandbox.cloud.container import constraints, hardware, join_failures, machines, ranges
from steady_gke.sandbox.cloud.faults import Fault
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model, project_number
from steady_gke.sandbox.cloud.state import Cluster, FailingInstance, Node, Operation, Pool
from steady_gke.sandbox.cloud.values import NEVER, dig

Error = tuple[str, str]
"""Compute Engine's code, and its words after "creation failed:"."""

_REFUSALS: dict[str, Error] = {
    "policy": ("CONDITION_NOT_MET", "Constraint constraints/compute.requireShieldedVm violated for project {number}."),
    "permission": ("PERMISSIONS_ERROR", "Required 'compute.instances.create' permission for 'projects/{number}'"),
    "reservation": ("CONDITION_NOT_MET", "Specified reservation {pool} does not exist."),
    "full_reservation": (
        "CONDITION_NOT_MET",
        "Specified reservation {pool} does not have available resources for the request.",
    ),
    "internal": ("INTERNAL_ERROR", "Internal error. Please try again or contact Google Support."),
}
_NOTICE = 10
_BACKOFF = 300
_GKE_CODES = {"QUOTA_EXCEEDED": "GCE_QUOTA_EXCEEDED"}


def _record(model: Model, pool: Pool, nodes: Iterable[Node], error: Error, within: float, fault: str = "") -> None:
    """Makes these instances fail. The first error shows before GKE gives up, which it does `within` seconds."""
    since = model.now + min(model.world.duration("INSTANCE_ERROR"), within / 2)
    code, words = error
    pool.failing += [
        FailingInstance(node.name, node.zone, code, f"Instance '{node.name}' creation failed: {words}", since, fault)
        for node in nodes
    ]


def _fail(model: Model, operation: Operation, pool: Pool, nodes: Sequence[Node], error: Error, fault: str = "") -> None:
    seconds, code = operation.end - operation.start, _GKE_CODES.get(error[0], error[0])
    _record(model, pool, nodes, error, seconds, fault)
    message = (
        f"Not all instances running in IGM after {seconds:.0f}s. Expected {len(nodes)}, running 0, "
        f"transitioning {len(nodes)}. Current errors: [{code}]: {pool.failing[-1].message}"
    )
    operation.error, operation.takes_effect = {"code": 8, "message": message}, False
    operation.condition = _GKE_CODES.get(error[0], "")


def _no_addresses(pool: Pool) -> Error:
    return "IP_SPACE_EXHAUSTED", f"IP space of '{pool.body['networkConfig']['subnetwork']}' is exhausted."


def _no_capacity(cluster: Cluster, zone: str) -> Error:
    return "ZONE_RESOURCE_POOL_EXHAUSTED", (
        f"The zone 'projects/{cluster.project}/zones/{zone}' does not have enough resources available to fulfill the "
        "request.  Try a different zone, or try again later."
    )


def _wants(fault: Fault, config: Json) -> bool:
    """Whether a node with this config is of the kind that the stockout is about."""
    spot = str(bool(config.get("spot") or config.get("preemptible"))).lower()
    accelerators = [each.get("acceleratorType") for each in config.get("accelerators", ())]
    return (
        config["machineType"].startswith(fault.text("machine_type"))
        and fault.text("spot") in ("", "any", spot)
        and fault.text("accelerator") in ("", *accelerators)
    )


def _stockout(
    model: Model, cluster: Cluster, pool: str, config: Json, zones: Iterable[str], on: tuple[str, ...]
) -> tuple[Fault, str] | None:
    """Returns the stockout that applies and its zone, and counts an occurrence."""
    for fault in model.faults.named("stockout"):
        zone = fault.text("zone") or min(zones)
        applies = fault.text("on") in on and zone in zones and _wants(fault, config)
        if applies and fault.covers(cluster.name, pool) and fault.consume():
            return fault, zone
    return None


def _run_out(
    model: Model, cluster: Cluster, operation: Operation, wanted: Sequence[tuple[Pool, Node]], found: tuple[Fault, str]
) -> None:
    fault, zone = found
    message = (
        "Try a different location, or try again later: "
        f"Google Compute Engine does not have enough resources available to fulfill request: {zone}."
    )
    operation.error, operation.condition = {"code": 14, "message": message}, "GCE_STOCKOUT"
    operation.takes_effect = False
    if not wanted:
        return  # The control plane's machines are in Google's own project.
    usual_end, operation.end = operation.end, model.after("STOCKOUT")
    for pool, node in wanted:
        if node.zone == zone:
            _record(model, pool, [node], _no_capacity(cluster, zone), operation.end - model.now, fault.name)
        elif fault.text("other_zones") == "running":
            machines.boot(model, pool, [node], usual_end)
    _end_at_heal(model, cluster, [pool for pool, _ in wanted], fault)


def _refuse(model: Model, cluster: Cluster, operation: Operation, pool: Pool, nodes: Sequence[Node]) -> bool:
    """Applies the fault instance-error, and returns whether it occurred."""
    if not (fault := model.faults.trigger("instance-error", cluster.name, pool.name)):
        return False
    code, words = _REFUSALS[fault.text("kind")]
    operation.end = model.now + fault.number("minutes") * 60
    error = code, words.format(number=project_number(cluster.project), pool=pool.name)
    _fail(model, operation, pool, nodes, error, fault.name)
    _end_at_heal(model, cluster, [pool], fault)
    return True


def _end_at_heal(model: Model, cluster: Cluster, pools: Iterable[Pool], fault: Fault) -> None:
    if fault.settings.get("heal", NEVER) != NEVER:
        for pool in pools:
            _end(model, cluster, pool, fault.name, model.now + fault.number("heal") * 60)


def _end(model: Model, cluster: Cluster, pool: Pool, fault: str, at: float) -> None:
    """From `at` on, this fault no longer stops the pool's instances. A create that GKE has given up stays failed."""
    failing = [each for each in pool.failing if each.fault == fault and each.until > at]
    done = at + model.world.duration("CREATE_NODE_POOL")
    unfinished = map(model.state.operations.__getitem__, model.state.unfinished)
    failed = [each for each in unfinished if each.cluster == cluster.path and each.pool in ("", pool.name)]
    saved = [each for each in failed if each.error and done <= each.end]
    if not failing or not (saved or pool.body["status"] == "RUNNING"):
        return
    for each in failing:
        each.until = at
    for operation in saved:
        operation.error, operation.condition, operation.takes_effect, operation.end = None, "", True, done
        (pool if operation.pool else cluster).bad_delete = ""
    machines.boot(model, pool, pool.nodes, done)


def end_removed(model: Model) -> None:
    """Lets the instances be created whose fault is no longer on."""
    for cluster in model.state.clusters.values():
        for pool in cluster.pools.values():
            for fault in sorted({each.fault for each in pool.failing if each.fault}):
                if not model.faults.is_on(fault):
                    _end(model, cluster, pool, fault, model.now)


def _fail_new(model: Model, cluster: Cluster, operation: Operation, pool: Pool) -> bool:
    error = hardware.boot_failure(pool.body["config"]) or constraints.instance_error(model, cluster, pool)
    if not error and (
        ranges.exhausted(model, cluster, pool) or model.faults.trigger("exhausted-ranges", cluster.name, pool.name)
    ):
        error = _no_addresses(pool)
    if not error and (quota := model.faults.trigger("quota", cluster.name, pool.name)):
        error = "QUOTA_EXCEEDED", f"Quota '{quota.text('resource')}' exceeded."
    if error:
        _fail(model, operation, pool, pool.nodes, error)
    return bool(error) or _refuse(model, cluster, operation, pool, pool.nodes)


def decide_create(model: Model, cluster: Cluster, pools: Sequence[Pool], operation: Operation) -> None:
    """Decides, as a create begins, whether and how it will fail.

    A stockout fails a cluster's create even without nodes, and a pool's only if it has some.
    """
    target: Cluster | Pool = pools[0] if operation.pool else cluster
    wanted = [(pool, node) for pool in pools for node in pool.nodes]
    config = dig(pools[0].body, "config") if pools else {"machineType": ""}
    on = "any", "pool" if operation.pool else "cluster"
    if (wanted or not operation.pool) and (
        found := _stockout(model, cluster, operation.pool, config, target.body["locations"], on)
    ):
        target.bad_delete = found[0].text("delete")
        _run_out(model, cluster, operation, wanted, found)
        return
    for pool in (each for each in pools if each.nodes):
        if _fail_new(model, cluster, operation, pool) or join_failures.decide_create(
            model, cluster, pools, pool, operation
        ):
            return


def decide_resize(model: Model, cluster: Cluster, pool: Pool, operation: Operation, size: int) -> None:
    """Decides whether a pool gets the nodes that it grows by. If not, its groups keep the larger target size."""
    zones = [zone for zone in pool.body["locations"] if pool.size_in(zone) < size]
    more = size * len(pool.body["locations"]) - len(pool.nodes)
    if more <= 0:
        return
    if ranges.exhausted(model, cluster, pool, more):
        _fail(model, operation, pool, [_passing_instance(model, pool)], _no_addresses(pool))
        pool.failing[-1].until = operation.end
    elif found := _stockout(model, cluster, pool.name, pool.body["config"], zones, ("running",)):
        machines.resize(model, pool, dict.fromkeys(pool.body["locations"], size))
        added = [(pool, node) for node in pool.nodes if node.created == NEVER]
        _run_out(model, cluster, operation, added, found)


def _no_room_to_surge(model: Model, cluster: Cluster, pool: Pool, config: Json) -> Error | None:
    """An upgrade fails if it may take no node out of service, and cannot add even one."""
    if dig(pool.body, "upgradeSettings.maxUnavailable") or not dig(pool.body, "upgradeSettings.maxSurge"):
        return None
    if short := machines.short_quota(model, cluster, catalog.quota_usage({**pool.body, "config": config}, 1)):
        return "QUOTA_EXCEEDED", f"Quota '{short[0]}' exceeded."
    return _no_addresses(pool) if ranges.exhausted(model, cluster, pool, 1) else None


def decide_upgrade(model: Model, cluster: Cluster, pool: Pool, operation: Operation, config: Json) -> None:
    """Decides whether an upgrade gets its surge nodes, which have `config`."""
    if not pool.nodes:
        return
    before = len(pool.failing)
    if error := hardware.boot_failure(config) or _no_room_to_surge(model, cluster, pool, config):
        _fail(model, operation, pool, [_passing_instance(model, pool)], error)
    elif found := _stockout(model, cluster, pool.name, config, pool.body["locations"], ("running",)):
        _run_out(model, cluster, operation, [(pool, machines.new_node(model, pool, found[1]))], found)
    elif surge := model.faults.trigger("surge-stockout", cluster.name, pool.name):
        zone = surge.text("zone") or min(pool.body["locations"])
        _run_out(model, cluster, operation, [(pool, machines.new_node(model, pool, zone))], (surge, zone))
        operation.rolled_before_failure = min(int(surge.number("after")), len(pool.nodes) - 1)
        operation.reports_target = surge.text("reports") == "new"
    elif model.faults.is_on("instance-error"):
        _refuse(model, cluster, operation, pool, [_passing_instance(model, pool)])
    for each in pool.failing[before:]:
        each.until = min(each.until, operation.end)


def fail_scale_up(model: Model, cluster: Cluster, pool: Pool, node: Node) -> bool:
    """Returns whether the cluster autoscaler's new node meets a stockout. It then deletes it, and backs off."""
    if not _stockout(model, cluster, pool.name, pool.body["config"], [node.zone], ("running",)):
        return False
    _record(model, pool, [node], _no_capacity(cluster, node.zone), NEVER)
    failing = pool.failing[-1]
    failing.until = failing.since + _NOTICE
    failing.backoff_until = failing.until + _BACKOFF
    return True


def _passing_instance(model: Model, pool: Pool) -> Node:
    """Returns an instance that is in the pool's group only while an operation tries to create it."""
    return machines.new_node(model, pool, min(pool.body["locations"]))
