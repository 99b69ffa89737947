"""Deleting what carries our mark, and nothing else."""

from steady_gke.data import ClusterRef, Json
from steady_gke.reconcile import marks, observe
from steady_gke.reconcile.board import Board
from steady_gke.reconcile.operations import Operations, pool_of
from steady_gke.reconcile.specs import Policy
from steady_gke.reconcile.waiting import DONE, Run, Verdict, waiting


def remove_cluster(run: Run, ref: ClusterRef, mark: str, *, adopted_too: bool) -> Json | None:
    """Returns once reads say that it is gone; or returns the cluster, if it is not ours to delete."""
    operations = Operations(run, ref, Policy())
    kept: Json | None = None

    def step() -> Verdict:
        nonlocal kept
        if pending := operations.follow():
            return pending
        operations.take_failure()
        live = observe.cluster(run.google, ref, mark)
        if live is None:
            return DONE
        if not marks.may_delete(mark, marks.of_cluster(live), adopted_too=adopted_too):
            run.warn(f"{run.subject} is left as it is: this component did not make it, or no longer owns it.")
            kept = live
            return DONE
        run.quote(*observe.complaints(live))
        return _delete(operations, ref.path, live, None)

    run.until(step)
    return kept


def remove_pools(
    run: Run,
    ref: ClusterRef,
    mark: str,
    board: Board,
    *,
    adopted_too: bool,
    cluster_mark: str | None = None,
    recorded: str = "",
) -> None:
    """`recorded` is the name that state lists.

    `cluster_mark` is that of the pool's Cluster: an adoption counts only once the cluster carries it.
    """
    operations = Operations(run, ref, Policy())

    def step() -> Verdict:
        if pending := operations.follow():
            return pending
        operations.take_failure()
        cluster = observe.cluster(run.google, ref, cluster_mark)
        if cluster is None:
            return DONE
        in_own_cluster = cluster_mark is not None and marks.owns_cluster(cluster_mark, cluster)
        adoption_counts = adopted_too and (cluster_mark is None or in_own_cluster)
        pools = observe.pools(run.google, ref, cluster, mark)
        if any(pool["name"] == recorded and not marks.owns(mark, marks.of_pool(pool)) for pool in pools):
            run.warn(f"{run.subject} is left as it is: {recorded} no longer carries this component's mark.")
        for pool in observe.marked(pools, mark):
            if not marks.may_delete(mark, marks.of_pool(pool), adopted_too=adoption_counts):
                run.warn(f"{run.subject} is left as it is: it was there before this stack.")
                continue
            run.quote(*observe.complaints(pool))
            if cluster.get("status") == "ERROR" and in_own_cluster and not board.of(ref).declared:
                # GKE may refuse every call to such a cluster but its delete, which comes next.
                run.warn(f"{run.subject} is left to go with its cluster, which is in ERROR.")
                return DONE
            return _delete(operations, ref.pool_path(pool["name"]), pool, pool["name"])
        return DONE

    run.until(step)


def _delete(operations: Operations, path: str, live: Json, pool: str | None) -> Verdict:
    status = live.get("status")
    if status in ("PROVISIONING", "STOPPING"):
        running = operations.attach(lambda operation: pool_of(operation) == pool)
        if running or status == "STOPPING":
            return running or waiting("it is STOPPING")
    return operations.delete(path, "deleting")
