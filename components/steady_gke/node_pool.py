"""The NodePool component."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pulumi

from steady_gke import desired
from steady_gke.data import UNKNOWN, Json, has_unknown
from steady_gke.desired.outputs import fallback_of
from steady_gke.inputs import NodePoolArgs
from steady_gke.resources import final_options, properties, upgradable
from steady_gke.resources.context import ComponentContext
from steady_gke.resources.declaration import Declaration
from steady_gke.resources.deferred import Arguments, combine
from steady_gke.resources.dynamic import Pool, PoolClaim, Preflight
from steady_gke.resources.former_names import former_names
from steady_gke.resources.lone_pool import LonePool
from steady_gke.resources.placement import Placement, find_declared, placement_of, with_names, with_provider
from steady_gke.resources.plan import Planned
from steady_gke.resources.program import DeclaredCluster, program
from steady_gke.resources.traced import followed
from steady_gke.rules import POOL
from steady_gke.stored import properties as stored
from steady_gke.stored.cluster_ref import is_among
from steady_gke.stored.digests import claim_inputs

_TYPE = "steady-gke:index:NodePool"


@dataclass(frozen=True)
class PoolSetting:
    """What a pool needs to know of its cluster."""

    policy: pulumi.Output[stored.StoredPolicy]
    cluster_id: pulumi.Input[str]
    """Unknown to the engine when the cluster is replaced, which is how the replacement reaches the pool."""
    after: Sequence[pulumi.Resource]
    cluster_mark: pulumi.Input[str] | None = None
    cluster_zones: pulumi.Input[Any] = None
    """GKE moves every pool when these change."""
    stack_clusters: pulumi.Output[list[Json]] | None = None
    """For a NodePool of its own: the clusters of the program's Cluster components."""
    cluster_protected: pulumi.Input[bool | None] = None
    upgrade_to: pulumi.Output[str | None] | None = None
    """For a NodePool of its own. One of a Cluster's has it in its plan."""


async def _stack_clusters() -> Any:
    """Returns the program's clusters. It runs once the program has declared everything."""
    return program().clusters


async def _own_cluster(earlier: Sequence[DeclaredCluster], cluster: Json) -> Json:
    """Returns `mark` and `protected` of the Cluster that `cluster` is."""
    found, is_known = await find_declared(earlier, cluster)
    if found is None:
        return dict.fromkeys(("mark", "protected"), None if is_known else UNKNOWN)
    return {"mark": await found.mark.future() or UNKNOWN, "protected": found.protected or None}


def _inputs_of_cluster(
    placement: Placement | None, earlier: Sequence[DeclaredCluster], ref: pulumi.Output[Json]
) -> tuple[pulumi.Output[Planned | None], pulumi.Output[bool]]:
    """Returns those of the program's Cluster that the pool is in, and whether it is known which one that is.

    While it is not, they are those of the only Cluster that it could be.
    """

    async def search() -> tuple[DeclaredCluster | None, bool]:
        if placement:
            return placement.declared, True
        if not (cluster := await ref.future()):
            return None, False
        found, is_known = await find_declared(earlier, cluster)
        possible = [each for each in earlier if is_among(cluster, [each.plain_ref])]
        return possible[0] if not is_known and len(possible) == 1 else found, is_known

    result = asyncio.ensure_future(search())

    async def inputs() -> pulumi.Output[Planned] | None:
        found, _ = await result
        return found.args.later if found else None

    async def is_known() -> bool:
        return (await result)[1]

    return followed(inputs()), pulumi.Output.from_input(asyncio.ensure_future(is_known()))


def _tell_cluster(placement: Placement | None, earlier: Sequence[DeclaredCluster], pool: LonePool) -> None:
    """Lets the pool's Cluster upgrade it between hops. Only plain values count: an Output may wait for that Cluster."""
    named = (each for each in earlier if each.plain_ref == pool.cluster_ref and not has_unknown(each.plain_ref))
    if found := placement.declared if placement else next(named, None):
        found.upgradable.extend(upgradable.entries(pool.plan, pool.upgrade_to(found.args.now)))


async def _inherits(preflight: Preflight) -> bool:
    """A Preflight from before there was inheritance lacks the output, which a preview takes for an unknown one."""
    return await vars(preflight)["inherits"].future() is True


class NodePool(pulumi.ComponentResource):
    """A node pool in an existing cluster. It is ready when its nodes are.

    If that cluster is a Cluster of this program, a new pool inherits from it as the Cluster's own pools do.
    A change that GKE cannot make in place rotates it: a new pool is Ready before the old one is drained.
    """

    name: pulumi.Output[str]
    """Its name in the cloud, which gains a suffix in a rotation."""
    version: pulumi.Output[str]
    """Its nodes' Kubernetes version."""
    instance_group_urls: pulumi.Output[list[str]]
    """Its instance group managers."""
    fallback: pulumi.Output[int | None]
    """The position in `fallbacks` of the entry that it runs on, from 0. None on its first choice."""

    def __init__(self, resource_name: str, args: NodePoolArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        placement, raw = placement_of(args, resource_name), with_names(args, NodePoolArgs, resource_name)
        read, opts = partial(LonePool.read, path=resource_name), with_provider(opts, placement)
        declaration = Declaration(self, _TYPE, resource_name, {"name": resource_name, **raw}, opts, NodePoolArgs, read)
        arguments, opts = Arguments(declaration.args, read), declaration.opts
        declaration.register()
        arguments.get(lambda pool: properties.announce_warnings(pool.settings, self))
        now, earlier = arguments.now.plan, list(program().declared_clusters)
        ref, unit = arguments.get(lambda pool: pool.cluster_ref), program().work_graph.add()
        context = ComponentContext.of(self, resource_name, opts, ref, now.timeouts, unit)
        name = f"{resource_name}/{now.name}"
        cluster, is_known = _inputs_of_cluster(placement, earlier, ref)
        former = [] if "name" in raw or now.renamed_from else former_names(resource_name, opts)
        preflight = properties.preflight(
            context,
            name,
            arguments.get(lambda pool: pool.bodies),
            arguments.get(lambda pool: pool.policy(arguments.now)),
            has_outputs=arguments.has_outputs,
            former_names=[f"{each}/{each}" for each in former],
            unnamed=former,
            inheritance={
                "asked": arguments.now.settings["inherit"],
                "offer": combine(LonePool.offer, arguments.later, cluster, is_known),
            },
        )
        inherits: pulumi.Output[bool] = pulumi.Output.from_input(asyncio.ensure_future(_inherits(preflight)))
        deciding = arguments.later, cluster, is_known, inherits
        combine(LonePool.warning, *deciding).apply(lambda text: pulumi.log.warn(text, self) if text else None)
        pool = combine(LonePool.chosen, *deciding)
        plan, chosen = pool.apply(lambda each: each.plan), pool.apply(lambda each: each.policy(arguments.now))
        clusters: pulumi.Output[Any] = pulumi.Output.from_input(asyncio.ensure_future(_stack_clusters()))
        own = combine(partial(_own_cluster, earlier), ref)
        follows = combine(LonePool.upgrade_to, arguments.later, cluster)
        setting = PoolSetting(
            chosen, raw["cluster_name"], [preflight], own["mark"], None, clusters, own["protected"], follows
        )
        _tell_cluster(placement, earlier, arguments.now)
        self._declare(context, name, now, plan, setting, declaration.with_secret_outputs)

    def _declare(
        self,
        context: ComponentContext,
        name: str,
        now: desired.PoolPlan,
        plan: pulumi.Output[desired.PoolPlan],
        setting: PoolSetting,
        publish: Callable[[Json], Json] = dict,
    ) -> None:
        body, rotation = plan.apply(properties.pool_body), plan.apply(properties.pool_rotation)
        fallbacks = [plan.apply(properties.pool_fallbacks)] if now.fallbacks else []
        claimed = combine(partial(claim_inputs, POOL), body, rotation, setting.cluster_zones, *fallbacks)
        clusters, final = setting.stack_clusters, final_options.once_registered(self)
        shared: stored.OfPool = {
            "pool": {"name": now.name, "cloud_name": now.cloud_name},
            "cluster_id": setting.cluster_id,
            "cluster_mark": setting.cluster_mark,
            "cluster_in_stack": None if clusters is None else combine(is_among, context.cluster_ref, clusters),
        }
        this_run: Json = (
            # As text, because the SDK awaits every leaf of a property, and each pool lists all the others.
            {"cluster_pools": json.dumps(now.cluster_pools), "remove_bootstrap_pool": now.remove_bootstrap_pool}
            if clusters is None
            else {"clusters": clusters, "retain": final.apply(lambda options: options.retain)}
        )
        claim = PoolClaim(
            context,
            name,
            {**shared, "policy": setting.policy, "digest": claimed["digest"], "manages": claimed["manages"]},
            this_run=this_run,
            opts=context.options(*setting.after),
        )
        protect = final.apply(lambda options: bool(options.protect or self._protect))
        self.resource = Pool(
            context,
            name,
            {
                **shared,
                "policy": setting.policy,
                "mark": claim.id,
                "revision": claim.revision,
                "released": claim.released,
                "body": body,
                "rotation": rotation,
                "replacement": now.replacement,
                "renamed_from": now.renamed_from,
                "max_drain_parallelism": now.max_drain_parallelism,
                "cluster_protected": setting.cluster_protected,
                "keeps_size": plan.apply(lambda pool: pool.keeps_size),
                "former_clusters": None if clusters is None else claim.former_clusters,
                "fallbacks": next(iter(fallbacks), None),
                "fallback_after": now.fallback_after,
                "upgrade_to": now.upgrade_to and plan.apply(lambda pool: pool.upgrade_to)
                if setting.upgrade_to is None
                else setting.upgrade_to,
            },
            last=True,
            this_run={**this_run, "secret": plan.is_secret(), "protect": protect},
            opts=context.options(claim, *setting.after),
        )
        live = self.resource.live.apply(lambda pool: pool or {})
        outputs = {
            "name": live.apply(lambda pool: pool.get("name", "")),
            "version": live.apply(lambda pool: pool.get("version", "")),
            "instance_group_urls": live.apply(lambda pool: pool.get("instanceGroupUrls", [])),
            "fallback": live.apply(fallback_of),
        }
        vars(self).update(publish(outputs))
        self.register_outputs({"name": self.name})


class ClusterPool(NodePool):
    """One of a Cluster's `node_pools`. Its inputs were checked with the cluster's."""

    def __init__(
        self,
        cluster: ComponentContext,
        name: str,
        now: desired.PoolPlan,
        plan: pulumi.Output[desired.PoolPlan],
        setting: PoolSetting,
        unit: int,
    ) -> None:
        opts = pulumi.ResourceOptions(parent=cluster.parent)
        pulumi.ComponentResource.__init__(self, _TYPE, name, None, opts)
        self._declare(cluster.under(self, name, now.timeouts, unit), name, now, plan, setting)
        self.unit = unit
