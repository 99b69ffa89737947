"""The Terraform module's inputs: their names, types, defaults and rules. Everything here is pure."""

from steady_gke.inputs.args import ClusterArgs, NodePoolArgs
from steady_gke.inputs.cluster import read_cluster, read_node_pool
from steady_gke.inputs.reader import Settings
from steady_gke.inputs.stack_config import read_clusters, read_stack
from steady_gke.inputs.tfvars import load_tfvars
from steady_gke.inputs.topics.pool import PoolArgs

__all__ = [
    "ClusterArgs",
    "NodePoolArgs",
    "PoolArgs",
    "Settings",
    "load_tfvars",
    "read_cluster",
    "read_clusters",
    "read_node_pool",
    "read_stack",
]
