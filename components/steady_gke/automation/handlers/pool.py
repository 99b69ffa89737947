"""The handlers of a node pool."""

from dataclasses import replace

from steady_gke.automation.handlers.base import Handler, StatusContext
from steady_gke.automation.handlers.live_cluster import deletes_under_way, skipped_checks
from steady_gke.automation.handlers.results import Difference, Part, observed_drift
from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.reading import ReadOnlyHost, read_only_run
from steady_gke.data import Json, dig
from steady_gke.reconcile.core import observe
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.wait import Run
from steady_gke.reconcile.gke import choices
from steady_gke.reconcile.gke.drift import observe_pool, pool_drift
from steady_gke.reconcile.gke.nodes import await_nodes
from steady_gke.reconcile.gke.pool_ownership import named_for
from steady_gke.stored.decode import policy_of, pool_spec
from steady_gke.stored.properties import PoolClaimProps, PoolProps


def _status(context: StatusContext, claim: Resource) -> Part:
    live, names = context.live_cluster(), claim.inputs_as(PoolClaimProps)["pool"]
    name, cluster, recorded = f"pool {names['name']}", live.cluster or {}, context.cloud_objects.get(claim.id)
    run = read_only_run(context.google, name)
    pools = run.read(lambda: observe.pools(run.google, live.ref, cluster, claim.id)) if cluster else []
    stored = recorded.outputs_as(PoolProps)["live"] if recorded else {}
    in_state = stored.get("name", "")
    mine = observe.marked(named_for(pools, names["name"], names["cloud_name"], in_state), claim.id)
    if not mine:
        return live.absent_part(name, names["cloud_name"], recorded=recorded is not None, at_work=context.at_work)
    # During a rotation, the new pool is the one that is awaited.
    pool = min(mine, key=lambda each: (each["name"] == in_state, each.get("status") != "RUNNING"))
    part = live.reported_part(name, pool, pool["name"])
    if part.state == "ready":
        part = _with_nodes(context, part, claim, cluster, pool)
    policy = policy_of(claim.inputs)
    part = live.with_machines(part, pool, policy)
    if part.state == "ready" and len(mine) == 1 and (resource := context.settled(claim)):
        props = resource.outputs_as(PoolProps)
        part = part.with_drift(run.read(lambda: pool_drift(run.google, pool_spec(props, olds=props), cluster)))
    if len(mine) > 1:
        names_of = ", ".join(each["name"] for each in mine if each is not pool)
        doing = f"rotating from {in_state} to {pool['name']}" if in_state else f"{pool['name']}, beside {names_of}"
        part = replace(part, state="waiting" if part.state == "ready" else part.state, detail=f"{doing}: {part.detail}")
    elif pool["name"] == in_state and "fallback" in stored:
        part = replace(part, evidence=(*part.evidence, choices.in_use(int(stored["fallback"]) + 1)))
    unrecorded = [live.ref.pool_path(each["name"]) for each in mine if each["name"] != in_state]
    versions = next((each for each in live.pool_versions(policy) if each.pool == pool["name"]), None)
    return replace(part, versions=versions, leftovers=() if context.at_work else tuple(unrecorded))


def _with_nodes(context: StatusContext, part: Part, claim: Resource, cluster: Json, pool: Json) -> Part:
    """Adds the readiness of the nodes to the status of a pool that is RUNNING."""
    live, host = context.live_cluster(), ReadOnlyHost()
    run = read_only_run(context.google, "it", host)
    probe = Probe(run, policy_of(claim.inputs), live.run_state)
    verdict = run.read(lambda: await_nodes(run, probe, cluster, pool, least=0, reported_unhealthy=False))
    part = replace(part, detail=verdict.text, evidence=(*verdict.evidence, *skipped_checks(host)))
    if verdict.done:
        return part
    return live.with_operation(replace(part, state="waiting"), pool["name"]).blaming(verdict.cause)


def _drift(run: Run, _: State, resource: Resource) -> list[Difference]:
    props = resource.outputs_as(PoolProps)
    spec = pool_spec(props, olds=props)
    subject = f"Pool {spec.name} of cluster {spec.ref.name}"
    return observed_drift(
        subject, observe_pool(run.google, spec), secret=any(map(resource.holds_secret, ("body", "fallbacks")))
    )


def _is_deleting(run: Run, state: State, resource: Resource) -> bool:
    google, ref, mark = run.google, resource.cluster, resource.inputs_as(PoolProps)["mark"]
    # The delete of a renamed pool must run again, because it ends by restoring the new pool's limits.
    former_names = {each.inputs.get("renamed_from") for each in state.of_kind("Pool") if each.cluster == ref} - {None}
    is_renamed = dig(resource.inputs, "pool.name") in former_names

    def read() -> bool:
        cluster = observe.cluster(google, ref)
        deleting = deletes_under_way(google, ref, cluster)
        if cluster is None or None in deleting:
            return True
        pools = observe.marked(observe.pools(google, ref, cluster, mark), mark)
        return not is_renamed and all(pool.get("status") == "STOPPING" or pool["name"] in deleting for pool in pools)

    return run.read(read)


HANDLERS = {
    # The cluster's `release` also removes the labels of its pools.
    "PoolClaim": Handler(status=_status),
    "Pool": Handler(drift=_drift, is_deleting=_is_deleting),
}
