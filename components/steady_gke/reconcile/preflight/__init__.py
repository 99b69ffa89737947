"""Asks Google, before any write, whether what is about to change can work. It only reads."""

from steady_gke.reconcile.preflight.checks import Report
from steady_gke.reconcile.preflight.plan import check_cluster, check_pool

__all__ = ["Report", "check_cluster", "check_pool"]
