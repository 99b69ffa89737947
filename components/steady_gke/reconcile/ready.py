"""The last word on a cluster: it runs, its API answers, and what others need inside it is there."""

from collections.abc import Sequence

from steady_gke.data import ClusterRef, Json
from steady_gke.reconcile import marks, observe
from steady_gke.reconcile.board import Board
from steady_gke.reconcile.checks import GONE, cluster_running
from steady_gke.reconcile.operations import Operations, errors_of
from steady_gke.reconcile.probe import Probe
from steady_gke.reconcile.specs import Policy
from steady_gke.reconcile.waiting import DONE, Run, Verdict, waiting


def await_cluster(
    run: Run, ref: ClusterRef, policy: Policy, board: Board, *, mark: str | None = None, objects: Sequence[str] = ()
) -> Json:
    """Wait until the cluster is usable and holds `objects` (Kubernetes paths). With `mark`, complete an adoption."""
    probe = Probe(run, policy, board.of(ref))
    operations = Operations(run, ref, policy)
    live: Json = {}

    def checks() -> Verdict:
        if policy.readiness == "none":
            run.warn(f"{run.subject}: skipped every readiness check, because readiness is none.")
            return DONE
        running = cluster_running(run, live)
        if not running.done:
            return running
        probe.readyz(live)
        absent = (
            probe.ask(live, "looking inside", lambda api: [p for p in objects if not api.find(p)]) if objects else ()
        )
        return waiting(f"waiting for GKE to create {absent[0]}") if absent else DONE

    def step() -> Verdict:
        nonlocal live
        if pending := operations.follow():
            return pending
        if failed := operations.take_failure():
            raise run.fail(f"{run.subject} could not be marked as adopted: {errors_of(failed)[0]}")
        found = observe.cluster(run.google, ref, mark)
        if found is None:
            raise run.fail(f"Cluster {ref.name} does not exist in {ref.parent}.", cause=GONE)
        live = found
        verdict = checks()
        if verdict.done and mark and policy.adopt and not marks.owns(mark, marks.of_cluster(live)):
            return operations.apply(marks.set_on_cluster(live, marks.adopted(mark)))
        return verdict

    run.until(step)
    return live
