"""Verdicts on a cluster's own state."""

from steady_gke.data import Json
from steady_gke.reconcile import observe
from steady_gke.reconcile.causes import Cause
from steady_gke.reconcile.waiting import DONE, Run, Verdict, waiting

GONE = Cause(
    "It was deleted outside this stack, or the project, location or name is wrong.",
    ("project_id", "name"),
    "`pulumi up --refresh` notices what is gone and makes again what this stack owns.",
)


def cluster_running(run: Run, cluster: Json, *, tolerate_degraded: bool = False) -> Verdict:
    status = cluster.get("status", "not reporting a status")
    if status == "RUNNING":
        return DONE
    complaints = observe.complaints(cluster)
    run.quote(*complaints)
    if status == "DEGRADED" and tolerate_degraded:
        return DONE
    if status in ("DEGRADED", "ERROR"):
        raise run.fail(f"{run.subject} is {status}: {complaints[0] if complaints else 'GKE gives no reason.'}")
    return waiting(f"the cluster is {status}")
