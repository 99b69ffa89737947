"""The version that a pool follows, and whether its nodes have reached it.

GKE may report a pool's new version as soon as an upgrade starts, and keeps it after a failure.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from steady_gke import durations, versions
from steady_gke.data import UNKNOWN, Json, dig
from steady_gke.reconcile.core.causes import Cause
from steady_gke.reconcile.core.operations import errors_of, pool_of
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.specs import PoolSpec
from steady_gke.reconcile.core.wait import DONE, PATIENCE_SECONDS, SETTLE_SECONDS, Verdict, waiting
from steady_gke.reconcile.gke.nodes import list_nodes
from steady_gke.rules import Call, Change, Effect, Plan, Risk
from steady_gke.rules.ignored import ignored_paths, ignoring
from steady_gke.rules.updates import pool_path

History = Callable[[], list[Json]]
NodesOf = Callable[[Json, Json], list[Json] | None]
"""From a cluster and one of its pools to that pool's nodes. None if they cannot be read."""

_NODES_LISTED = 20
_DEFAULT_SOAK = "3600s"
_LEFT_BEHIND = Cause(
    "GKE reports that the pool's upgrade has succeeded, but has not recreated these nodes.",
    ("upgrade_nodes",),
    "Upgrade the pool to the version that it has (`gcloud container clusters upgrade --node-pool`), and run again.",
)


def nodes_through(probe: Probe) -> NodesOf:
    return lambda cluster, pool: probe.peek(cluster, lambda api: list_nodes(api, pool["name"]))


def await_target(cluster: Json) -> Verdict | None:
    """Wait while the response omits the version to follow. A pool would pass for upgraded without it."""
    if versions.newest_for_nodes(cluster):
        return None
    return waiting("waiting for a response from GKE that has currentMasterVersion", patience=SETTLE_SECONDS)


def following(spec: PoolSpec, cluster: Json) -> PoolSpec:
    """With `upgrade_nodes`, the pool as if its inputs asked for the newest version that `cluster` allows."""
    version = versions.newest_for_nodes(cluster)
    if not (spec.upgrade_nodes and version):
        return spec

    def at(body: Json, version: str) -> Json:
        return ignoring(body, set(ignored_paths(body)) - {"version"}) | {"version": version}

    applied = spec.recorded_body
    return replace(
        spec,
        body=at(spec.body, version),
        choices=tuple(replace(each, body=at(each.body, version)) for each in spec.choices),
        recorded_body=at(applied, spec.recorded.get("version", version)) if applied else applied,
    )


def after_upgrade(cluster: Json, planned: Sequence[Change]) -> Json:
    """The cluster at the version to which this run takes it."""
    floor = next((change.after for change in planned if change.path == "initialClusterVersion"), None)
    is_ahead = floor == UNKNOWN or not versions.meets(cluster.get("currentMasterVersion"), floor)
    return cluster | {"currentMasterVersion": floor} if is_ahead else cluster


def with_soak_warning(found: Plan, wanted: Json, timeout: float) -> Plan:
    """A pool's plan, with a warning if it has a blue-green upgrade that cannot end within the timeout."""
    soak = durations.parse(dig(wanted, "upgradeSettings.blueGreenSettings.nodePoolSoakDuration") or _DEFAULT_SOAK) or 0
    is_upgraded = any(change.path == "version" for change in found.changes)
    if not is_upgraded or dig(wanted, "upgradeSettings.strategy") != "BLUE_GREEN" or soak < timeout:
        return found
    return found.with_warning(
        f"Its blue-green soak of {durations.span(soak)} is no shorter than `timeouts.update`, which is "
        f"{durations.span(timeout)}. Raise that, or the run fails while the upgrade goes on, and needs a rerun."
    )


def version_of(node: Json) -> str:
    return str(dig(node, "status.nodeInfo.kubeletVersion", "")).removeprefix("v")


def _failures(pool: Json, history: History) -> list[bool]:
    """For each of the pool's upgrades, oldest first, whether it has failed."""
    own = [each for each in history() if pool_of(each) == pool["name"]]
    created = max((at for at, each in enumerate(own) if each.get("operationType") == "CREATE_NODE_POOL"), default=0)
    return [bool(errors_of(each)) for each in own[created:] if each.get("operationType") == "UPGRADE_NODES"]


def was_upgraded(pool: Json, history: History) -> bool:
    """Whether GKE lists an upgrade of the pool, and the last one has not failed."""
    return _failures(pool, history)[-1:] == [False]


def old_nodes(pool: Json, nodes: Sequence[Json], history: History) -> list[Json]:
    """The nodes that are behind their pool's `version`.

    A kubelet may name another GKE build than its pool, so the build counts only if the last upgrade has failed.
    """
    version = pool.get("version", "")
    behind = [node for node in nodes if not versions.meets(version_of(node), version)]
    if not behind or _failures(pool, history)[-1:] == [True]:
        return behind
    return [node for node in behind if not versions.meets(version_of(node), version.partition("-")[0])]


def unfinished(pool: Json, nodes: Sequence[Json] | None, history: History) -> Plan:
    """What is left of an upgrade to the version that the pool reports. Without `nodes`, its last operation tells.

    There is no call while that upgrade runs, nor if none has failed.
    """
    old = old_nodes(pool, nodes or (), history)
    if "version" not in pool or not (_failures(pool, history)[-1:] == [True] if nodes is None else old):
        return Plan()
    before = min(map(version_of, old), key=lambda each: versions.parse(each) or (), default="unfinished")
    change = Change("version", before, pool["version"], Effect.ROLLS_NODES, ("version", "upgrade_nodes")).with_risks(
        Risk.UPGRADE
    )
    failures = _failures(pool, history)
    if pool.get("status") == "RECONCILING" or (failures and not any(failures)):
        return Plan((change,))
    body = {"nodeVersion": pool["version"]}
    return Plan((change,), (Call("PUT", pool_path(pool), body, change.effect, (change,), "resuming the upgrade"),))


def await_version(probe: Probe, cluster: Json, pool: Json, history: History) -> Verdict:
    """Done when no node is behind the pool's `version`."""
    nodes = probe.ask(cluster, "reading the nodes' versions", lambda api: list_nodes(api, pool["name"]))
    if not (old := old_nodes(pool, nodes or (), history)):
        return DONE
    evidence = [f"node {dig(node, 'metadata.name', '?')} is at {version_of(node)}" for node in old[:_NODES_LISTED]]
    text = f"waiting for {len(old)} node(s) to reach {pool['version']}"
    patience = None if pool.get("status") == "RECONCILING" else PATIENCE_SECONDS
    return waiting(text, evidence=evidence, cause=_LEFT_BEHIND, patience=patience)
