"""Controls: out-of-band changes to a cloud, like those of Google's automation or a colleague in the console."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, create_model

from steady_gke.sandbox.cloud import discovery, errors, projects, seeding
from steady_gke.sandbox.cloud.checking import Api, Checked, ClusterPath, Email, Name, Version, like, unknown
from steady_gke.sandbox.cloud.container import by_hand, clusters, completion, credentials, machines, operations
from steady_gke.sandbox.cloud.hub import memberships
from steady_gke.sandbox.cloud.iam import accounts
from steady_gke.sandbox.cloud.kubernetes import workloads
from steady_gke.sandbox.cloud.kubernetes.store import Store
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.state import Cluster, DeprecatedCall, Pool
from steady_gke.sandbox.cloud.values import NEVER, present, put
from steady_gke.sandbox.cloud.world import Subnetwork, read_world

_Count = Annotated[int, Field(ge=0, le=machines.MAX_PER_ZONE)]
_Percentage = Annotated[str, like("(100|[0-9]{1,2})%", "a percentage such as 25%")]
_Minutes = Annotated[float, Field(ge=0, le=10**9)]
_ONLY_AT_THE_START = {"subnetworks": "add-subnetwork", "service_accounts": "add-account", "live": "add-cluster"}


def find_cluster(model: Model, name_or_path: str) -> Cluster | None:
    found = [each for path, each in model.state.clusters.items() if name_or_path in (path, each.name)]
    if len(found) > 1:
        raise ValueError(f"Several clusters are named {name_or_path}. Give its whole path.")
    return found[0] if found else None


def _cluster(model: Model, name: str) -> Cluster:
    if (cluster := find_cluster(model, name)) is None:
        raise unknown("cluster", name, [each.name for each in model.state.clusters.values()])
    return cluster


def _pool(model: Model, cluster: str, name: str) -> Pool:
    if (pool := _cluster(model, cluster).pools.get(name)) is None:
        raise unknown("pool", name, _cluster(model, cluster).pools)
    return pool


def edit(model: Model, cluster: str, patch: Json, pool: str = "") -> None:
    """Applies a JSON merge patch to a cluster or a pool, at once and whether or not GKE would allow it."""
    by_hand.edit(model, _cluster(model, cluster), _pool(model, cluster, pool) if pool else None, patch)


def auto_upgrade(model: Model, cluster: str, version: Version, pools: bool = True, soak: bool = False) -> None:
    """Upgrades the control plane to a version, and the pools too unless `pools` is false.

    With `soak` it emulates its former minor version until the next use of this control, and the pools stay.
    """
    owner = _cluster(model, cluster)
    owner.body.pop("currentEmulatedVersion", None)
    if soak:
        owner.body["currentEmulatedVersion"] = ".".join(owner.body["currentMasterVersion"].split(".")[:2])
    owner.body["currentMasterVersion"] = version
    for pool in owner.pools.values() if pools and not soak else ():
        pool.body["version"] = version
    operations.start_own(model, owner, "UPGRADE_MASTER", 0)


def rotate_credentials(
    model: Model, cluster: str, step: Literal["all", "start", "nodes", "complete"] = "all", minutes: _Minutes = 4
) -> None:
    """Rotates the control plane's address and CA: `all` at once, or one step. `nodes` takes `minutes` for each pool."""
    owner = _cluster(model, cluster)
    if step in ("all", "start"):
        credentials.start(model, owner)
    if step in ("all", "nodes"):
        credentials.recreate_pools(model, owner, minutes * 60 if step == "nodes" else 0)
        completion.finish_due(model, model.now)
    if step in ("all", "complete"):
        credentials.complete(model, owner)


def set_ca_expiry(model: Model, cluster: str, days: Annotated[float, Field(ge=-365, le=36500)]) -> None:
    """Makes the cluster's CA expire `days` from now. During a rotation, that is the old one."""
    owner = _cluster(model, cluster)
    owner.credentials[0] = dataclasses.replace(owner.credentials[0], expires=model.now + days * 86400)
    credentials.serve(model, owner)


def autoscale(model: Model, cluster: str, pool: str, nodes: _Count) -> None:
    """Sets the nodes per zone. GKE then reports that as the initial count."""
    target = _pool(model, cluster, pool)
    machines.resize(model, target, dict.fromkeys(target.body["locations"], nodes))
    machines.boot(model, target, target.nodes, model.now - model.world.duration("NODE_READY"))
    put(target.body, "initialNodeCount", target.size or None)


def set_node_health(model: Model, cluster: str, pool: str, ready: bool, count: NonNegativeInt | None = None) -> None:
    """Makes a pool's nodes, or its first `count`, Ready or not."""
    for node in _pool(model, cluster, pool).nodes[:count]:
        node.ready_at, node.sick_until = model.now if ready else NEVER, 0


def preempt(model: Model, cluster: str, pool: str, count: NonNegativeInt = 1, minutes: _Minutes = 600) -> None:
    """Takes machines from a pool, and has no others for `minutes`. Its instance groups keep their target size."""
    for node in _pool(model, cluster, pool).nodes[:count]:
        node.created = model.now + minutes * 60
        node.ready_at = node.created + model.world.duration("NODE_READY")


def start_operation(
    model: Model, cluster: str, type: str = "UPGRADE_MASTER", minutes: _Minutes = 5, pool: str = ""
) -> None:
    """Starts one of GKE's own operations, which changes nothing."""
    if type.startswith(("CREATE_", "DELETE_")):
        raise ValueError(f"{type} would change something. Use a request, or the control delete.")
    discovery.read_as("container", "Operation", {"operationType": type})
    operations.start_own(model, _cluster(model, cluster), type, minutes * 60, pool and _pool(model, cluster, pool).name)


def forget_operations(model: Model) -> None:
    """Drops the finished operations, as GKE does after twelve days."""
    model.state.operations = {name: model.state.operations[name] for name in model.state.unfinished}


def delete(model: Model, cluster: str = "", pool: str = "", name: str = "") -> None:
    """Removes a cluster or a pool; or by `name` a service account, membership, feature or Compute resource."""
    state = model.state
    if pool:
        del _cluster(model, cluster).pools[_pool(model, cluster, pool).name]
    elif cluster:
        clusters.remove(model, _cluster(model, cluster))
    elif name in state.accounts:
        accounts.remove(model, name)
    elif name in state.memberships:
        memberships.remove(model, name)
    elif not (state.compute.pop(name, None) or state.features.pop(name, None)):
        raise ValueError(f"There is nothing named {name!r}. Give a `cluster`, or a `name` that the inventory lists.")


def add_cluster(model: Model, path: ClusterPath, body: Json) -> None:
    """Adds a running cluster, given as a GET would return it."""
    if path in model.state.clusters:
        raise ValueError(f"{path} exists.")
    by_hand.add_cluster(model, path, body)


def add_group(model: Model, email: Email) -> None:
    """Adds a security group, which then exists even under the fault missing-group."""
    model.state.groups.append(email)


def add_account(model: Model, email: Email) -> None:
    """Adds a service account."""
    accounts.add(model, email, {})


def add_subnetwork(model: Model, /, **fields: Any) -> None:
    """Adds or replaces a subnetwork, given as in a world."""
    seeding.add_subnetwork(model, Subnetwork.read(fields, "The subnetwork"))


def set_service(model: Model, project: Name, service: Api, enabled: bool) -> None:
    """Enables or disables an API."""
    projects.switch_service(model, project, service, enabled)


def change_world(model: Model, /, **fields: Any) -> None:
    """Replaces parts of the world: versions, quotas, denied_permissions, durations and the like."""
    for key in fields.keys() & _ONLY_AT_THE_START.keys():
        raise ValueError(f"{key} is read only when a cloud is made. Use the control {_ONLY_AT_THE_START[key]}.")
    model.world = read_world({**dict(model.world), **fields})


def expire_tokens(model: Model) -> None:
    """Expires every access token issued so far."""
    for token in model.state.tokens.values():
        token.expires = model.now


def add_workload(
    model: Model,
    cluster: str,
    name: Name,
    replicas: _Count = 2,
    min_available: _Count | None = None,
    node_selector: dict[str, str] | None = None,
    namespace: Name = "default",
    max_unavailable: _Count | _Percentage | None = None,
    cpu: Annotated[float, Field(ge=0, le=1000)] = 0,
    termination_seconds: Annotated[int, Field(ge=0, le=10**6)] = 0,
    tolerations: list[dict[str, str]] | None = None,
    load_balancer: Literal["Cluster", "Local"] | None = None,
) -> None:
    """Adds a ReplicaSet's Pods to the light Kubernetes API, each of which requests `cpu` cores.

    `min_available` or `max_unavailable` adds a PodDisruptionBudget, and `load_balancer` a Service with that
    externalTrafficPolicy.
    """
    store = Store(model, _cluster(model, cluster))
    limits = {"minAvailable": min_available, "maxUnavailable": max_unavailable}
    limit = {key: value for key, value in limits.items() if value is not None}
    if len(limit) > 1:
        raise ValueError("A PodDisruptionBudget takes min_available or max_unavailable, not both.")
    if limit:
        workloads.add_budget(store, namespace, name, limit)
    if load_balancer:
        workloads.add_load_balancer(store, namespace, name, load_balancer)
    spec = present(
        containers=cpu and [{"name": name, "resources": {"requests": {"cpu": f"{round(cpu * 1000)}m"}}}],
        nodeSelector=node_selector,
        terminationGracePeriodSeconds=termination_seconds,
        tolerations=tolerations,
    )
    workloads.add_pods(store, namespace, name, replicas, spec)


def call_deprecated_api(
    model: Model,
    cluster: str,
    api: Annotated[str, like("[a-z0-9.]*/v[a-z0-9]+/[a-z]+", "an API such as batch/v1beta1/cronjobs")],
    removed_in: Annotated[str, like(r"1\.[0-9]{2}", 'a minor version such as "1.32"')],
    user_agent: str = "kubectl",
    days_ago: Annotated[float, Field(ge=0, le=1000)] = 0,
    dismissed: bool = False,
) -> None:
    """Records a client's call to a deprecated Kubernetes API, for Recommender and the light API's /metrics."""
    call = DeprecatedCall(api, removed_in, user_agent, model.now - days_ago * 86400, dismissed)
    _cluster(model, cluster).deprecated_calls.append(call)


_ALL: tuple[Callable[..., None], ...] = (
    add_account,
    add_cluster,
    add_group,
    add_subnetwork,
    add_workload,
    auto_upgrade,
    autoscale,
    call_deprecated_api,
    change_world,
    delete,
    edit,
    expire_tokens,
    forget_operations,
    set_node_health,
    preempt,
    rotate_credentials,
    set_ca_expiry,
    set_service,
    start_operation,
)
CONTROLS = {control.__name__.replace("_", "-"): control for control in _ALL}


@functools.cache
def _arguments_of(control: Callable[..., None]) -> type[Checked] | None:
    """Returns the model that validates a control's arguments, or None if the control validates them itself."""
    _, *parameters = inspect.signature(control).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    fields: Json = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    return create_model("Arguments", __base__=Checked, **fields)


def run(model: Model, name: str, arguments: Json) -> None:
    if (control := CONTROLS.get(name.replace("_", "-"))) is None:
        raise unknown("control", name, CONTROLS)
    if wanted := _arguments_of(control):
        arguments = dict(wanted.read(arguments, f"The control {name}"))
    try:
        control(model, **arguments)
    except errors.Refusal as refusal:
        raise ValueError(refusal.message) from None
