"""Tells a ControlPlane which of the program's pools it may upgrade between two hops."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

import pulumi

from steady_gke.data import UNKNOWN, Json
from steady_gke.desired import PoolPlan
from steady_gke.resources import properties
from steady_gke.resources.deferred import Arguments, combine
from steady_gke.resources.plan import Planned
from steady_gke.rules.ignored import ignored_paths


def entries(pool: PoolPlan, upgrade_to: str | None) -> list[Json]:
    """Returns one entry if the pool follows the control plane or has a minimum version, and otherwise none."""
    up_to = "latest" if upgrade_to else None
    if not up_to and "version" in pool.body and "version" not in ignored_paths(pool.body):
        up_to = properties.pool_body(pool)["version"]
    entry = {"name": pool.name, "cloud_name": pool.cloud_name, "up_to": up_to, "timeout": pool.timeouts["update"]}
    return [] if up_to in (None, UNKNOWN) else [entry]


def of_cluster(args: Arguments[Planned], lone_pools: Sequence[Json]) -> pulumi.Output[str]:
    """Returns the entries as text. The program's NodePools add theirs to `lone_pools` as it declares them."""

    async def once_declared() -> str:
        return json.dumps(lone_pools)

    def joined(planned: Planned, lone: str) -> str:
        own = [entry for pool in planned.plan.pools.values() for entry in entries(pool, pool.upgrade_to)]
        return json.dumps([*own, *json.loads(lone)])

    declared: pulumi.Output[Any] = pulumi.Output.from_input(asyncio.ensure_future(once_declared()))
    return combine(joined, args.later, declared)
