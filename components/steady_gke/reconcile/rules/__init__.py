"""The pure planner: what differs between a wanted and a live object, and which calls close the gap."""

from steady_gke.reconcile.rules import versions
from steady_gke.reconcile.rules.access import widens_access
from steady_gke.reconcile.rules.changes import Call, Change, Effect
from steady_gke.reconcile.rules.cluster import CLUSTER
from steady_gke.reconcile.rules.pool import POOL
from steady_gke.reconcile.rules.rule import Rule
from steady_gke.reconcile.rules.table import Table

__all__ = ["CLUSTER", "POOL", "Call", "Change", "Effect", "Rule", "Table", "versions", "widens_access"]
