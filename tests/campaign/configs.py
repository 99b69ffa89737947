"""The configs that a schedule draws from, and how to tell from a live cluster whether it has one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from steady_gke.data import dig
from support.driving import ACCOUNT, BASE

IDENTITY = "orders-api"
_WORK = {"name": "work", "min_count": 1, "max_count": 3}
_FIXED = {"name": "fixed", "autoscaling": False, "node_count": 1}
_ZONAL = {"regional": False, "zones": ["europe-west4-a"]}
_FALLBACKS = [{"node_locations": "europe-west4-b"}, {"node_locations": "europe-west4-c", "disk_size_gb": 50}]

BASES = {
    "regional": {"node_pools": [_WORK]},
    "two-pools": {**_ZONAL, "node_pools": [_WORK, _FIXED], "remove_default_node_pool": True},
    "recreating": {**_ZONAL, "node_pools": [{**_WORK, "replacement": "recreate"}]},
    "private": {**_ZONAL, "module": "private-cluster", "readiness": "google", "node_pools": [_WORK]},
    "own-account": {**_ZONAL, "create_service_account": True, "service_account": "", "node_pools": [_WORK]},
    "falling-back": {**_ZONAL, "node_pools": [{**_WORK, "fallbacks": _FALLBACKS}]},
    "autopilot": {"module": "beta-autopilot-public-cluster"},
}
WORLD = {"service_accounts": [ACCOUNT], "disabled_services": []}


@dataclass(frozen=True)
class Edit:
    cluster: dict | None = None
    pool: dict | None = None
    """Keys for the pool `work`."""
    shows: Callable[[dict], object] | None = None
    """Whether the live cluster, or for a pool's edit the live pool, has it. It must not once it is reverted."""
    on_autopilot: bool = False
    replaces: str = ""
    """What this edit, or its revert, asks to have deleted: `cluster`, or `pool` for the pool `work`."""


EDITS = {
    "label": Edit({"cluster_resource_labels": {"team": "a"}}, None, lambda c: dig(c, "resourceLabels.team"), True),
    "add-on": Edit({"http_load_balancing": False}, None, lambda c: dig(c, "addonsConfig.httpLoadBalancing.disabled")),
    "node-label": Edit({"node_pools_labels": {"work": {"tier": "web"}}}, {}, lambda p: dig(p, "config.labels.tier")),
    "limits": Edit(None, {"max_count": 5}, lambda p: dig(p, "autoscaling.maxNodeCount") == 5),
    "roll": Edit(None, {"machine_type": "e2-standard-2"}, lambda p: dig(p, "config.machineType") == "e2-standard-2"),
    "rotate": Edit(None, {"spot": True}, lambda p: dig(p, "config.spot"), replaces="pool"),
    # It adds fallbacks, or it moves one and replaces the other.
    "fallbacks": Edit(None, {"fallbacks": [_FALLBACKS[1], {"disk_size_gb": 60}]}),
    "add-pool": Edit(),
    "remove-pool": Edit(),
    "replace": Edit({"description": "second"}, None, lambda c: c.get("description"), True, "cluster"),
    "mesh": Edit({"asm": {}}, on_autopilot=True),
    "identity": Edit({"workload_identities": [{"name": IDENTITY}]}, on_autopilot=True),
    "rename": Edit({"name": "outlet"}, on_autopilot=True, replaces="cluster"),
}


@dataclass(frozen=True)
class Config:
    base: str
    edits: frozenset[str] = frozenset()
    recreate_failed: bool = False
    version: str = ""
    """If set, it is `kubernetes_version`, and the pools follow it."""

    def __str__(self):
        return " + ".join(
            [self.base, *sorted(self.edits), *["recreate_failed"] * self.recreate_failed, *filter(None, [self.version])]
        )

    @property
    def name(self):
        return "outlet" if "rename" in self.edits else "shop"

    @property
    def possible_edits(self):
        fitting = [name for name, edit in EDITS.items() if edit.on_autopilot or "node_pools" in BASES[self.base]]
        if BASES[self.base].get("readiness") == "google":
            fitting.remove("identity")
        # A mesh cannot come up without nodes.
        return [name for name in fitting if not {"mesh", "remove-pool"} <= {name, *self.edits}]

    @property
    def pools(self):
        listed = [dict(pool) for pool in BASES[self.base].get("node_pools", ())]
        for name in sorted(self.edits) if listed else ():
            listed[0] |= EDITS[name].pool or {}
        listed += [{**_WORK, "name": "batch"}] * ("add-pool" in self.edits)
        return {pool["name"]: pool for pool in listed["remove-pool" in self.edits :]}

    def toggled(self, edit):
        return replace(self, edits=self.edits ^ {edit})

    def shape(self, pool=None):
        """Two configs can share a cluster, or a pool, exactly if they give it the same shape."""
        if pool and pool not in self.pools:
            return None
        kinds = ("cluster", "pool") if pool == "work" else ("cluster",)
        return frozenset(name for name in self.edits if EDITS[name].replaces in kinds)

    def inputs(self):
        inputs = {key: value for key, value in BASE.items() if key != "node_pools"} | BASES[self.base]
        for name in sorted(self.edits):
            inputs |= EDITS[name].cluster or {}
        if "node_pools" in inputs:
            inputs["node_pools"] = list(self.pools.values())
        if self.version:
            inputs |= {"kubernetes_version": self.version, "upgrade_nodes": True}
        if "work" not in self.pools:
            inputs.pop("node_pools_labels", None)
        return inputs | {"deletion_protection": False, "recreate_failed": self.recreate_failed or None}

    def unmet(self, live, *, pool=False):
        """The edits that the live cluster, or the live pool `work`, has and should not, or lacks and should."""
        telling = {name: edit for name, edit in EDITS.items() if edit.shows and (edit.pool is not None) == pool}
        unmet = [name for name, edit in telling.items() if bool(edit.shows(live)) != (name in self.edits)]
        return unmet + ["upgrade"] * (live["version" if pool else "currentMasterVersion"] < self.version)
