"""Tells a ControlPlane which of the program's pools it may upgrade between two hops."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

import pulumi

from steady_gke.data import UNKNOWN, Json, has_unknown
from steady_gke.desired import PoolPlan
from steady_gke.resources import properties
from steady_gke.resources.deferred import Arguments, combine
from steady_gke.resources.plan import Planned
from steady_gke.rules.ignored import ignored_paths, ignoring

_HOW_TO_UPGRADE = ("upgradeSettings", "nodeDrainConfig")


def entries(pool: PoolPlan, upgrade_to: str | None) -> list[Json]:
    """Returns one entry if the pool follows the control plane or has a minimum version, and otherwise none."""
    if not upgrade_to and ("version" not in pool.body or "version" in ignored_paths(pool.body)):
        return []
    body = properties.pool_body(pool)
    up_to = "latest" if upgrade_to else body["version"]
    settings = {key: body[key] for key in _HOW_TO_UPGRADE if key in body and not has_unknown(body[key])}
    settings = ignoring(settings, (path for path in ignored_paths(body) if path.startswith(_HOW_TO_UPGRADE)))
    entry = {"name": pool.name, "cloud_name": pool.cloud_name, "up_to": up_to, "timeout": pool.timeouts["update"]}
    return [] if up_to in (None, UNKNOWN) else [entry | {"settings": settings, "follows": bool(upgrade_to)}]


def of_cluster(args: Arguments[Planned], lone_pools: Sequence[Json]) -> pulumi.Output[str]:
    """Returns the entries as text. The program's NodePools add theirs to `lone_pools` as it declares them."""

    async def once_declared() -> str:
        return json.dumps(lone_pools)

    def joined(planned: Planned, lone: str) -> str:
        own = [entry for pool in planned.plan.pools.values() for entry in entries(pool, pool.upgrade_to)]
        return json.dumps([*own, *json.loads(lone)])

    declared: pulumi.Output[Any] = pulumi.Output.from_input(asyncio.ensure_future(once_declared()))
    return combine(joined, args.later, declared)
