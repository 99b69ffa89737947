"""The plans of a standalone pool: from its inputs alone, and with what it inherits from its Cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pulumi

from steady_gke import desired, inputs
from steady_gke.data import Json
from steady_gke.desired.pools import inheriting_pool_plan, upgrade_to
from steady_gke.errors import InvalidInput
from steady_gke.inputs.topics.nodes import PER_POOL
from steady_gke.resources import properties
from steady_gke.resources.deferred import unknown
from steady_gke.resources.plan import Planned
from steady_gke.rules import POOL
from steady_gke.rules.ignored import ignored_paths
from steady_gke.stored import properties as stored

_FLOOR = "initialClusterVersion"


@dataclass(frozen=True)
class LonePool:
    settings: inputs.Settings
    plan: desired.PoolPlan
    read_under: Callable[..., inputs.Settings]
    """Reads the same arguments again, given a `cluster`."""
    inherited_account: str = ""

    @classmethod
    def read(cls, raw: Json, path: str) -> "LonePool":
        read = partial(inputs.read_node_pool, raw, path=path)
        settings = read()
        return cls(settings, desired.pool_plan(settings), read)

    @property
    def cluster_ref(self) -> Json:
        parts = {"project": "project_id", "location": "location", "name": "cluster_name"}
        pending = {part: name in self.settings.unknown for part, name in parts.items()}
        return properties.cluster_ref(self.plan.ref, pending)

    @property
    def bodies(self) -> tuple[None, dict[str, Json], dict[str, list[Json]]]:
        return None, {self.plan.name: properties.pool_body(self.plan)}, properties.fallback_bodies([self.plan])

    def policy(self, before: "LonePool") -> stored.StoredPolicy:
        """Returns the property `policy`. A service account that is an Output in `before` may be new in this run."""
        s = self.settings
        own = s["service_account"] if "service_account" in before.settings.unknown else ""
        return properties.policy(s, s["kubernetes_endpoint"], new_accounts=[own, self.inherited_account])

    def upgrade_to(self, cluster: Planned | None) -> str | None:
        """A pool follows its Cluster's `upgrade_nodes` even if it inherits nothing, because that rotates nothing."""
        return upgrade_to(self.settings, cluster.settings if cluster else None)

    def under(self, cluster: Planned) -> "LonePool":
        """Returns the pool with what it inherits. Raises InvalidInput if that does not suit its own inputs."""
        settings, account = self.read_under(cluster=cluster.settings), cluster.plan.service_account
        plan = inheriting_pool_plan(settings, cluster.settings, account, cluster.plan.unknown)
        is_inherited = not settings["service_account"] and "service_account" not in plan.unknown
        return LonePool(settings, plan, self.read_under, account if is_inherited else "")

    def if_valid_under(self, cluster: Planned | None) -> "LonePool":
        try:
            return self.under(cluster) if cluster else self
        except InvalidInput:
            return self

    def offer(self, cluster: Planned | None, is_known: bool) -> Json | None:
        """Returns what its Preflight needs to decide whether it inherits, and to check it.

        `floor` is the Cluster's `kubernetes_version`, which the control plane reaches before the pool is written.
        """
        if not (cluster and is_known):
            return None
        pool = self.if_valid_under(cluster)
        floor = None if _FLOOR in ignored_paths(cluster.body) else cluster.body.get(_FLOOR)
        return {"pools": pool.bodies[1], "fallbacks": pool.bodies[2], "policy": pool.policy(pool), "floor": floor}

    def chosen(self, cluster: Planned | None, is_known: bool, inherits: bool) -> "pulumi.Input[LonePool]":
        """A pool that inherits is never planned from its inputs alone. `is_known` is whether `cluster` is certain."""
        if not inherits:
            return self
        if cluster is None and not is_known:
            return unknown()
        if cluster is None:
            raise pulumi.RunError(
                f"Pool {self.plan.name} inherits from its Cluster, which this program does not declare before it. "
                "Without that, the pool would lose its service account and the other inherited settings.\n"
                "Pass the Cluster as `cluster`. If it has left the program, give the pool those settings as its own "
                "inputs and set `inherit: false`. `pulumi preview` then lists whatever still differs."
            )
        try:
            return self.under(cluster)
        except InvalidInput as failure:
            advice = "The pool inherits from its Cluster. Set that input on the pool, or set `inherit: false`."
            raise pulumi.RunError(f"{failure.diagnosis.kind.value}: {failure.diagnosis}\n{advice}") from None

    def warning(self, cluster: Planned | None, is_known: bool, inherits: bool) -> str:
        """Returns what to say of a pool that exists, and lacks what a new one would inherit."""
        if inherits or not is_known or self.settings["inherit"] is not None:
            return ""
        own, other = (properties.pool_body(each.plan) for each in (self, self.if_valid_under(cluster)))
        changes = POOL.edits(own, other) if own != other else []
        keys = sorted({PER_POOL.get(change.inputs[0], change.inputs[0]) for change in changes if change.inputs})
        if not keys:
            return ""
        return (
            f"Pool {self.plan.name} was created without its Cluster's {', '.join(keys)}, and stays as it is. To take "
            "those, which may rotate the pool, set `inherit: true`. To end this warning, set `inherit: false`."
        )
