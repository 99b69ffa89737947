"""Verdicts on a cluster's own state."""

from steady_gke.data import Json, dig
from steady_gke.reconcile import observe
from steady_gke.reconcile.causes import Cause
from steady_gke.reconcile.rules import Table
from steady_gke.reconcile.waiting import DONE, Run, Verdict, waiting

GONE = Cause(
    "It was deleted outside this stack or by a run that did not finish, or the project, location or name is wrong.",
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


def edits_reported(table: Table, before: Json, wanted: Json, live: Json) -> Verdict | None:
    """A gap in an answer is no difference, but neither is it proof that an edit there has been made."""
    gaps = [path for path in table.always_reported if dig(live, path) is None]
    edited = [path for path in gaps if before and dig(before, path) != dig(wanted, path)]
    return waiting(f"waiting for an answer from GKE that has {edited[0]}") if edited else None
