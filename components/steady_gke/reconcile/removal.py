"""Deleting what carries our mark, and nothing else."""

import json

from steady_gke.data import ClusterRef, Json, dig
from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.reconcile import marks, observe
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
        label = marks.of_cluster(live)
        if not marks.owns(mark, label) or (marks.is_adopted(label) and not adopted_too):
            run.warn(f"{run.subject} is left as it is: this component did not make it, or no longer owns it.")
            kept = live
            return DONE
        run.quote(*observe.complaints(live))
        return _delete(operations, ref.path, live, None)

    run.until(step)
    return kept


def remove_pools(
    run: Run, ref: ClusterRef, mark: str, *, adopted_too: bool, cluster_mark: str | None = None, recorded: str = ""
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
        adoption_counts = adopted_too and (cluster_mark is None or marks.owns(cluster_mark, marks.of_cluster(cluster)))
        pools = observe.pools(run.google, ref, cluster, mark)
        if any(pool["name"] == recorded and not marks.owns(mark, marks.of_pool(pool)) for pool in pools):
            run.warn(f"{run.subject} is left as it is: {recorded} no longer carries this component's mark.")
        for pool in observe.marked(pools, mark):
            if marks.is_adopted(marks.of_pool(pool)) and not adoption_counts:
                run.warn(f"{run.subject} is left as it is: it was there before this stack.")
                continue
            run.quote(*observe.complaints(pool))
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


def refuse_to_drop_account(run: Run, ref: ClusterRef, account: str, *, still_named: bool) -> None:
    """The inputs no longer make this node account. Only pools with a mark are rotated off it before it is deleted."""

    def left_on_it() -> list[str]:
        cluster = observe.cluster(run.google, ref)
        pools = observe.pools(run.google, ref, cluster) if cluster else []
        stay = [pool for pool in pools if dig(pool, "config.serviceAccount") == account and not marks.of_pool(pool)]
        sizes = {pool["name"]: observe.size(run.google, pool) for pool in stay}
        return [f"pool {name} runs as it, and stays" for name, size in sizes.items() if size is None or size.target]

    if users := ["the inputs still name it"] if still_named else run.read(left_on_it):
        raise Failure(
            Diagnosis(
                Kind.PROTECTED,
                f"{run.subject}: this edit would delete the node account {account}, which is still in use.",
                evidence=tuple(users),
                inputs=("create_service_account", "service_account", "service_account_name"),
                next_step="To keep the account and its roles, put these inputs back, list its email in `imports` and "
                "run `pulumi up`. Then make the edit, and take it out of `imports` again.",
            )
        )


def _letting_go(urn: str) -> str:
    return f"Let go of what is left without deleting it: pulumi state delete --target-dependents '{urn}'"


def still_borrowed(account: str, account_urn: str) -> Failure:
    """The account's URN, because after a change of `name` the component holds the new cluster."""
    return Failure(
        Diagnosis(
            Kind.PROTECTED,
            f"The node account {account} must not go with its cluster: another cluster of this stack runs as it.",
            inputs=("service_account",),
            next_step=_letting_go(account_urn),
        )
    )


def refuse_to_strand(cluster: Json, account: str, account_urn: str) -> None:
    """A cluster that we leave standing must keep its node account, which Pulumi would delete next."""
    if f'"{account}"' in json.dumps(cluster):
        raise Failure(
            Diagnosis(
                Kind.PROTECTED,
                f"Cluster {cluster.get('name')} stays, so its node account {account} must not be deleted.",
                cause="Another component or stack has adopted the cluster, or its mark was taken off.",
                next_step=_letting_go(account_urn),
            )
        )
