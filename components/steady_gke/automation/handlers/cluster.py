"""The handlers of a cluster's control plane."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from steady_gke.automation.handlers.base import Handler, StatusContext
from steady_gke.automation.handlers.live_cluster import deletes_under_way, skipped_checks
from steady_gke.automation.handlers.results import Difference, Part, observed_drift
from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.reading import ReadOnlyHost, read_only_run
from steady_gke.data import BOOTSTRAP_LABEL, ClusterRef, Json
from steady_gke.inputs.parsing.formats import MARKS
from steady_gke.reconcile.core import marks, observe
from steady_gke.reconcile.core.operations import Operations, errors_of
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.specs import Policy
from steady_gke.reconcile.core.wait import DONE, Run, Verdict
from steady_gke.reconcile.gke.bootstrap import bootstrap_pool
from steady_gke.reconcile.gke.drift import cluster_drift, observe_cluster
from steady_gke.rules import Call
from steady_gke.stored.decode import cluster_spec, policy_of
from steady_gke.stored.properties import ControlPlaneProps


def _status(context: StatusContext, claim: Resource) -> Part:
    name, live, policy = "control plane", context.live_cluster(), policy_of(claim.inputs)
    cluster, recorded = live.cluster, claim.id in context.cloud_objects
    if cluster is None:
        return live.absent_part(name, None, recorded=recorded, at_work=context.at_work)
    # An adopted cluster gets its mark last, from `Ready`.
    is_marked = not policy.adopt or any(each.inputs.get("mark") == claim.id for each in context.state.of_kind("Ready"))
    if is_marked and not live.carries(claim.id):
        next_step = "`steady-gke drift` tells more. Unless it is this stack's, `up` and `destroy` leave it alone."
        return Part(name, "failed", "it does not carry this stack's mark", next_step=next_step)
    part, first = live.reported_part(name, cluster, None), bootstrap_pool(cluster.get("nodePools", []))
    if part.state != "ready" and not recorded and first and first.get("initialNodeCount"):
        part = live.with_machines(part, first, policy)
    if part.state == "ready":
        host = ReadOnlyHost()
        run = read_only_run(context.google, "it", host)
        run.read(lambda: Probe(run, policy, live.run_state).readyz(cluster))
        part = replace(part, detail=f"RUNNING at {cluster.get('currentMasterVersion')}", evidence=skipped_checks(host))
        if resource := context.settled(claim):
            props = resource.outputs_as(ControlPlaneProps)
            part = part.with_drift(cluster_drift(cluster_spec(props, olds=props), cluster))
    return replace(part, leftovers=() if recorded or context.at_work else (live.ref.path,))


def _drift(run: Run, _: State, resource: Resource) -> list[Difference]:
    props = resource.outputs_as(ControlPlaneProps)
    spec = cluster_spec(props, olds=props)
    observation = observe_cluster(run.google, spec)
    return observed_drift(f"Cluster {spec.ref.name}", observation, secret=resource.holds_secret("body"))


def _is_deleting(run: Run, _: State, resource: Resource) -> bool:
    google, ref = run.google, resource.cluster
    return None in run.read(lambda: deletes_under_way(google, ref, observe.cluster(google, ref)))


def _release(run: Run, state: State, claim: Resource) -> None:
    unmark(run, claim.cluster, {each.id for each in state.claims_on(claim.cluster)})


def unmark(run: Run, ref: ClusterRef, claims: Collection[str]) -> None:
    """Removes the ownership labels of these claims from a cluster and its pools. Other claims' labels stay."""
    operations = Operations(run, ref, Policy())

    def step() -> Verdict:
        if pending := operations.follow():
            return pending
        if failed := operations.take_failure():
            raise run.fail(f"{run.subject} keeps a mark: {errors_of(failed)[0]}")
        live = observe.cluster(run.google, ref)
        call = next(_unmark_calls(run, ref, live, claims), None) if live else None
        return operations.apply(call) if call else DONE

    run.until(step)


def _unmark_calls(run: Run, ref: ClusterRef, live: Json, claims: Collection[str]) -> Iterator[Call]:
    def is_ours(mark: str | None) -> bool:
        return any(marks.owns(claim, mark) for claim in claims)

    def without_ours(labels: Json) -> Json:
        return {key: value for key, value in labels.items() if key not in MARKS}

    owned = is_ours(marks.of_cluster(live))
    for pool in observe.pools(run.google, ref, live):
        labels = marks.node_labels(pool)
        if is_ours(marks.of_pool(pool)) or (owned and BOOTSTRAP_LABEL in labels and not marks.of_pool(pool)):
            yield marks.relabel_pool(pool, without_ours(labels))
    if owned:
        call = marks.set_on_cluster(live, "")
        yield replace(call, body={**call.body, "resourceLabels": without_ours(live["resourceLabels"])})


HANDLERS = {
    "ClusterClaim": Handler(status=_status, release=_release),
    "ControlPlane": Handler(drift=_drift, is_deleting=_is_deleting),
}
