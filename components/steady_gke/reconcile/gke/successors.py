"""The pools that take the Pods of a removed pool: which they are, and whether they are Ready."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from steady_gke.data import Json, dig
from steady_gke.errors import Kind
from steady_gke.reconcile.core import marks, observe
from steady_gke.reconcile.core.causes import Cause
from steady_gke.reconcile.core.conditions import Debounce
from steady_gke.reconcile.core.specs import WantedPool
from steady_gke.reconcile.core.wait import DONE, PATIENCE_SECONDS, Run, Verdict, waiting
from steady_gke.reconcile.gke.nodes import BROKEN
from steady_gke.reconcile.gke.pool_ownership import is_copy, named_for

if TYPE_CHECKING:
    from steady_gke.reconcile.gke.node_watch import NodeWatch

_MISSING = Cause(
    "A pool is removed only once the pools in the inputs are Ready. This run has not created that one.",
    ("node_pools",),
    "Fix any failure above, and run `pulumi up` without `--target`. If that pool was deleted outside this stack, "
    "`pulumi up --refresh` recreates it.",
)
_NO_SPOT_VMS = Cause(
    "Compute Engine has preempted VMs of that pool, or has none to spare. The evicted Pods may need them.",
    next_step="Run this command again when the VMs are back. Or move the Pods yourself, with `kubectl drain`: a pool "
    "without Pods does not wait for Spot VMs.",
    rerun_helps=True,
)


def cloud_pool_of(wanted: WantedPool, pools: list[Json]) -> Json | None:
    """The cloud pool that serves as `wanted`, if there is one."""
    staying = [pool for pool in pools if pool.get("status") != "STOPPING" and not is_copy(pool)]
    marked = observe.marked(staying, wanted.mark) if wanted.mark else [pool for pool in staying if marks.of_pool(pool)]
    found = named_for(marked, wanted.name, wanted.cloud_name) or (marked if wanted.mark else [])
    return min(found, key=lambda pool: pool.get("status") != "RUNNING", default=None)


def unwanted_marks(pools: list[Json], wanted: Iterable[WantedPool]) -> set[str]:
    """The marks of the adopted pools that serve as none of `wanted`."""
    serving = [cloud_pool_of(each, pools) for each in wanted]
    labels = {marks.of_pool(pool) for pool in pools} - {marks.of_pool(pool) for pool in serving if pool}
    return {label for label in labels if label and marks.is_adopted(label)}


def can_take_pods(run: Run, cluster: Json, pools: Iterable[Json]) -> bool:
    """Whether one of these pools has nodes or may get some, or the cluster creates pools by itself."""

    def may_have_nodes(pool: Json) -> bool:
        return bool(dig(pool, "autoscaling.enabled")) or not is_empty(run, pool)

    usable = (pool for pool in pools if pool.get("status") != "STOPPING")
    return bool(dig(cluster, "autoscaling.enableNodeAutoprovisioning")) or any(map(may_have_nodes, usable))


def is_empty(run: Run, pool: Json) -> bool:
    """Whether the pool is known to have no nodes."""
    size = observe.size(run.google, pool)
    return size is not None and not size.target and not size.running


class Successors:
    """Judges from the cloud, because `--target` and `--continue-on-error` delete although a create did not happen."""

    def __init__(self, run: Run, watch: "NodeWatch", *, may_appear: bool = False) -> None:
        """`may_appear` says that the run is still creating pools, so that a missing one is worth waiting for."""
        self._run = run
        self._watch = watch
        self._may_appear = may_appear
        self._missing = Debounce()

    def ready(
        self, cluster: Json, pools: list[Json], wanted: Iterable[WantedPool], may_get_pods: Callable[[Json], bool]
    ) -> Verdict:
        """Spot VMs may be missing for days, so they are awaited briefly, and only in a pool that `may_get_pods`."""
        found = {each.name: cloud_pool_of(each, pools) for each in wanted}
        missing = [name for name, pool in found.items() if pool is None]
        if unconfirmed := self._missing.confirm(bool(missing)):
            return unconfirmed
        if missing and self._may_appear:
            return waiting(f"waiting for pool {missing[0]} to be created", cause=_MISSING)
        if missing:
            summary = f"{self._run.subject} is kept, because pool {missing[0]} does not exist."
            raise self._run.fail(summary, kind=Kind.PROTECTED, cause=_MISSING)
        for pool in filter(None, found.values()):
            if self._lacks_spot_vms(pool):
                if may_get_pods(pool):
                    text = f"waiting for the missing Spot VMs of pool {pool['name']}"
                    return waiting(text, cause=_NO_SPOT_VMS, patience=PATIENCE_SECONDS)
            elif not (verdict := self._nodes_ready(cluster, pool)).done:
                return replace(verdict, text=f"waiting for pool {pool['name']}: {verdict.text}")
        return DONE

    def _lacks_spot_vms(self, pool: Json) -> bool:
        is_spot = dig(pool, "config.spot") or dig(pool, "config.preemptible")
        size = observe.size(self._run.google, pool) if is_spot and pool.get("status") == "RUNNING" else None
        return size is not None and size.running < size.target

    def _nodes_ready(self, cluster: Json, pool: Json) -> Verdict:
        status = pool.get("status", "not reporting a status")
        if status not in ("RUNNING", "RECONCILING", *BROKEN):
            return waiting(f"it is {status}")
        return self._watch.await_nodes(cluster, pool, least=0, reported_unhealthy=status in BROKEN)
