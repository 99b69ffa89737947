"""Builds the properties of the dynamic resources from the plans."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pulumi

from steady_gke.data import UNKNOWN, ClusterRef, Json
from steady_gke.desired import PoolPlan
from steady_gke.inputs import Settings
from steady_gke.inputs.config.blanks import Blanks, keys_in_effect
from steady_gke.resources.context import ComponentContext
from steady_gke.resources.dynamic import Preflight
from steady_gke.resources.provider_change import provider_properties
from steady_gke.rules import CLUSTER, POOL
from steady_gke.stored import properties as stored
from steady_gke.stored.digests import CONTROL_PLANE, digest_of
from steady_gke.stored.ownership import ClusterPreflightInputs, PreflightRecord


def cluster_ref(ref: ClusterRef, unknown: Mapping[str, object]) -> Json:
    """Returns the property `cluster`, with UNKNOWN for each part that `unknown` says is only a placeholder."""
    parts = stored.StoredClusterRef(project=ref.project, location=ref.location, name=ref.name)
    return {part: UNKNOWN if unknown.get(part) else value for part, value in parts.items()}


def policy(settings: Settings, endpoint: str, *, new_accounts: Iterable[str] = ()) -> stored.StoredPolicy:
    found = stored.StoredPolicy(
        readiness=settings["readiness"],
        endpoint=endpoint,
        proxy=UNKNOWN if "kubernetes_proxy_url" in settings.unknown else settings["kubernetes_proxy_url"],
        needs_api=False,
        adopt=settings["adopt"],
        recreate_failed=settings["recreate_failed"],
        preflight=settings["preflight"],
        identity_after_create=settings.get("workload_identity_after_create", False),
        new_accounts=sorted(set(filter(None, new_accounts))),
    )
    if settings["upgrade_nodes"]:
        found["upgrade_nodes"] = True
    if accepted := settings["accept_upgrade_risks"]:
        found["accepted_upgrade"] = accepted
    return found


def pool_body(plan: PoolPlan) -> Json:
    return POOL.mask_unknown(plan.body, plan.unknown)


def pool_fallbacks(plan: PoolPlan) -> list[stored.StoredFallback]:
    return [
        stored.StoredFallback(key=each.fallback_key, body=pool_body(each), keeps_size=each.keeps_size)
        for each in plan.fallbacks
    ]


def fallback_bodies(plans: Iterable[PoolPlan]) -> dict[str, list[Json]]:
    """Returns the wanted API objects of the fallbacks, for each pool that has some."""
    return {plan.name: list(map(pool_body, plan.fallbacks)) for plan in plans if plan.fallbacks}


def pool_rotation(plan: PoolPlan) -> str:
    return UNKNOWN if "rotation" in plan.unknown else plan.rotation


def announce_warnings(settings: Settings, component: pulumi.Resource) -> None:
    for warning in settings.warnings:
        pulumi.log.warn(str(warning), component)


def preflight(
    context: ComponentContext,
    name: str,
    bodies: pulumi.Output[tuple[Json | None, dict[str, Json], dict[str, list[Json]]]],
    policy_: pulumi.Output[stored.StoredPolicy],
    *,
    has_outputs: bool,
    written: tuple[Settings, Blanks] | None = None,
    former_names: Iterable[str] = (),
    unnamed: Sequence[str] = (),
    inheritance: Json | None = None,
    following: Sequence[str] = (),
) -> Preflight:
    """Declares the Preflight. `bodies` are the wanted cluster, if it is this component's, the pools and fallbacks.

    `written` is how a Cluster's inputs were written, and `former_names` are the names that state may have for it.
    `unnamed` are the component's present and former names, if its cluster or pool may have lost its `name` by a slip.
    With `inheritance`, it decides whether a standalone pool inherits, and has the output `inherits`.
    `following` are the pools that follow the control plane's version.
    """

    def digests(cluster: Json | None, pools: dict[str, Json], fallbacks: dict[str, list[Json]]) -> Json:
        others = {pool: [*fallbacks.get(pool, ()), *(["following"] if pool in following else [])] for pool in pools}
        found = {pool: digest_of(POOL, body, *others[pool]) for pool, body in pools.items()}
        return found if cluster is None else found | {CONTROL_PLANE: digest_of(CLUSTER, cluster)}

    this_run: dict[str, Any] = {
        "cluster": bodies.apply(lambda wanted: wanted[0]),
        "pools": bodies.apply(lambda wanted: wanted[1]),
        "fallbacks": bodies.apply(lambda wanted: wanted[2]),
        "policy": policy_,
        "preview": pulumi.runtime.is_dry_run(),
        "has_dependencies": has_outputs or bool(context.after),
        "unnamed": list(unnamed),
        "following": list(following),
    }
    inputs = ClusterPreflightInputs(digests=bodies.apply(lambda wanted: digests(*wanted)))
    if written:
        of_provider, for_this_run = provider_properties(context)
        inputs.update({**_record(*written), **of_provider})  # type: ignore[typeddict-item]
        this_run |= {"blanks": asdict(written[1]), **for_this_run}
    if inheritance:
        inputs["inherits"], this_run["inheritance"] = None, inheritance
    opts = context.options(aliases=[pulumi.Alias(name=former) for former in dict.fromkeys(former_names)])
    return Preflight(context, name, inputs, this_run=this_run, opts=opts)


def _record(settings: Settings, blanks: Blanks) -> PreflightRecord:
    names = sorted(settings.given - blanks.inputs.keys())
    given = {name: bool(settings[name]) or name in settings.unknown for name in names}
    return {
        "deletion_protection": settings["deletion_protection"],
        "given": given | dict.fromkeys(keys_in_effect(settings), True),
        "entry_blank": bool(blanks.entry),
    }
