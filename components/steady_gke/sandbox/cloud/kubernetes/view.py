"""Derives a cluster's `View`: its nodes, its reachable endpoints and the objects that GKE manages."""

import functools

from steady_gke.sandbox.cloud.compute import catalog
from steady_gke.sandbox.cloud.container import access, join_failures, machines, operations
from steady_gke.sandbox.cloud.control_planes import View
from steady_gke.sandbox.cloud.hub import mesh
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.state import Cluster, Node, Pool
from steady_gke.sandbox.cloud.values import dig, present, region_of, whole_seconds

_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}
_READY = {"status": "True", "reason": "KubeletReady", "message": "kubelet is posting ready status"}
_NOT_READY = {
    "status": "False",
    "reason": "KubeletNotReady",
    "message": "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "
    "message:Network plugin returns error: cni plugin not initialized",
}


def reachable(model: Model, cluster: Cluster) -> frozenset[str]:
    down = cluster.body["status"] in ("PROVISIONING", "ERROR", "STOPPING")
    if down or any(operation.blocks_api for operation in operations.running(model, cluster)):
        return frozenset()
    endpoints = access.enabled_endpoints(cluster)
    if outside := model.faults.find("unreachable-endpoint", cluster.name):
        endpoints -= {"private", "public"} if dig(cluster.body, f"{access.NETWORKS}.enabled") else {"private"}
        if outside.text("which") == "all":
            endpoints.clear()
    return frozenset(endpoints)


@functools.cache
def allocatable_cpu(machine_type: str) -> int:
    """Returns the millicores that are left for Pods, once GKE has reserved its share of each core."""
    if machine_type in ("e2-micro", "e2-small", "e2-medium"):
        return 940
    cores = catalog.cpus_of(machine_type) or 1
    return int(cores * 1000 - sum((60, 10, 5, 5)[:cores]) - 2.5 * max(cores - 4, 0))


def node_of(model: Model, cluster: Cluster, pool: Pool, node: Node) -> Json:
    config = pool.body["config"]
    labels = {
        **config.get("labels", {}),
        "cloud.google.com/gke-nodepool": pool.name,
        "kubernetes.io/hostname": node.name,
        "kubernetes.io/os": "windows" if config["imageType"].startswith("WINDOWS") else "linux",
        "node.kubernetes.io/instance-type": config["machineType"],
        "topology.kubernetes.io/region": region_of(node.zone),
        "topology.kubernetes.io/zone": node.zone,
    }
    if config.get("spot"):
        labels["cloud.google.com/gke-spot"] = "true"
    if dig(config, "workloadMetadataConfig.mode") == "GKE_METADATA":
        labels["iam.gke.io/gke-metadata-server-enabled"] = "true"
    taints = [{**taint, "effect": _EFFECTS[taint["effect"]]} for taint in config.get("taints", ())]
    ready = machines.is_ready(model, node)
    since = whole_seconds(node.ready_at if ready else node.created)
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": labels},
        "spec": present(providerID=f"gce://{cluster.project}/{node.zone}/{node.name}", taints=taints),
        "status": {
            "allocatable": {"cpu": f"{allocatable_cpu(config['machineType'])}m"},
            "conditions": [{"type": "Ready", **(_READY if ready else _NOT_READY), "lastTransitionTime": since}],
            "nodeInfo": {"kubeletVersion": f"v{pool.version_of(node)}"},
        },
    }


def registered(model: Model, cluster: Cluster) -> list[tuple[Pool, Node]]:
    return [
        (pool, node)
        for pool in cluster.pools.values()
        for node in pool.nodes
        if join_failures.has_registered(model, pool, node)
    ]


def nodes_of(model: Model, cluster: Cluster, name: str = "") -> list[Json]:
    """Returns the Node objects, or only the one with this name."""
    return [node_of(model, cluster, pool, node) for pool, node in registered(model, cluster) if name in ("", node.name)]


def view_of(model: Model, cluster: Cluster) -> View:
    return View(
        endpoints=model.endpoints[cluster.path],
        reachable=reachable(model, cluster),
        nodes=tuple(nodes_of(model, cluster)),
        kube_dns=model.now >= cluster.kube_dns_at,
        mesh_crd=model.now >= cluster.mesh_crd_at,
        revisions=mesh.managed_revisions(model, cluster),
    )
