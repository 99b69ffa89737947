"""A pool's Compute Engine instances, and the quota that they need."""

from collections import Counter
from collections.abc import Mapping, Sequence

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.compute import catalog
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.state import Cluster, Node, Pool
from steady_gke.sandbox.cloud.values import NEVER, region_of

MAX_PER_ZONE = 1000


def check_count(count: int) -> None:
    if not 0 <= count <= MAX_PER_ZONE:
        raise errors.invalid(f"The node count must be from 0 to {MAX_PER_ZONE} in each zone.")


def new_node(model: Model, pool: Pool, zone: str) -> Node:
    return Node(f"{pool.group_in(zone)}-{model.draw(6)}", zone, NEVER)


def resize(model: Model, pool: Pool, sizes: Mapping[str, int]) -> None:
    """Sets the number of nodes in each zone. New ones wait for `boot`."""
    kept = {zone: [node for node in pool.nodes if node.zone == zone][:size] for zone, size in sizes.items()}
    removed = {node.name for node in pool.nodes} - {node.name for nodes in kept.values() for node in nodes}
    for failing in pool.failing:
        if failing.name in removed:
            failing.until = min(failing.until, model.now)
    pool.nodes = [
        node
        for zone, nodes in kept.items()
        for node in nodes + [new_node(model, pool, zone) for _ in range(sizes[zone] - len(nodes))]
    ]


def boot(model: Model, pool: Pool, nodes: Sequence[Node], at: float) -> None:
    """Starts those of the pool's `nodes` that do not exist yet, and that Compute Engine can create by then."""
    failing = {each.name for each in pool.failing if each.until > max(at, model.now)}
    for node in nodes:
        if node.created == NEVER and node.name not in failing:
            node.created, node.ready_at = at, at + model.world.duration("NODE_READY")


def is_ready(model: Model, node: Node) -> bool:
    return model.now >= max(node.ready_at, node.sick_until)


def _over_quota(resource: str, needed: float, short: float, project: str) -> str:
    return (
        f"Insufficient {'project' if resource == 'CPUS_ALL_REGIONS' else 'regional'} quota to satisfy request: "
        f"resource \"{resource}\": request requires '{needed:.1f}' and is short '{short:.1f}'. View and manage quotas "
        f"at https://console.cloud.google.com/iam-admin/quotas?usage=USED&project={project}."
    )


def require_quota(model: Model, cluster: Cluster, additions: Sequence[tuple[Pool, int]]) -> None:
    needed: Counter[str] = Counter()
    for pool, count in additions:
        if count <= 0:
            continue
        needed += catalog.quota_usage(pool.body, count)
        for fault in model.faults.named("quota"):
            if fault.text("when") == "request" and fault.covers(cluster.name, pool.name) and fault.consume():
                resource = fault.text("resource")
                raise errors.Refusal(403, _over_quota(resource, needed[resource] or 1, 1, cluster.project))
    if lacking := short_quota(model, cluster, needed):
        metric, short = lacking
        raise errors.Refusal(403, _over_quota(metric, needed[metric], short, cluster.project))


def short_quota(model: Model, cluster: Cluster, needed: Counter[str]) -> tuple[str, float] | None:
    """Returns the first quota that has less left than is needed, and by how much."""
    for region in (region_of(cluster.location), None) if needed and model.world.quotas else ():
        for quota in catalog.quotas(model, cluster.project, region):
            metric = quota["metric"]
            if needed[metric] and (short := needed[metric] + quota["usage"] - quota["limit"]) > 0:
                return metric, short
    return None
