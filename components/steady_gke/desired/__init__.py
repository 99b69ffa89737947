"""Pure builders: from checked inputs to plain JSON in the shape of Google's APIs."""

from steady_gke.desired import firewalls, outputs
from steady_gke.desired.account import Grant, NodeAccount
from steady_gke.desired.cluster import ClusterPlan, cluster_plan
from steady_gke.desired.pools import PoolPlan, pool_plan

__all__ = ["ClusterPlan", "Grant", "NodeAccount", "PoolPlan", "cluster_plan", "firewalls", "outputs", "pool_plan"]
