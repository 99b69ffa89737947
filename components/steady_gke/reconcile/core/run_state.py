"""State that the reconcilers of one run share. They are threads of one provider process."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from steady_gke.data import ClusterRef, Json
from steady_gke.errors import Failure
from steady_gke.reconcile.core.node_accounts import NodeAccounts
from steady_gke.reconcile.core.ownership import Owner
from steady_gke.reconcile.core.specs import PoolSpec, UpgradablePool, WantedPool
from steady_gke.rules import Change


@dataclass
class ClusterRunState:
    has_responded: bool = False
    """Its Kubernetes API has responded in this run, so no response means an outage and not a closed network."""
    unreachable: bool = False
    declared: bool = False
    """This run's program holds the cluster. In a destroy it does not."""
    mark: str | None = None
    """The mark that the program's Cluster gives it, once the ControlPlane has been checked."""
    owner: Owner | None = None
    """What state knows of it, once the ControlPlane has been compared with its inputs or has converged."""
    replaced: bool = False
    """The engine replaces its ControlPlane in this run."""
    doubted_id: str | None = None
    """Its id in GKE at the moment when the engine began to replace something that a `cluster_name` is computed from."""
    has_provider: bool = False
    """The program has one of our Kubernetes providers for it."""
    contents_edited: bool = False
    """The inputs for what its Cluster holds differ from those of the last run."""
    former_owner: Owner | None = None
    """Its owner according to the last of its contents that was deleted. The claims of an earlier release store none."""
    after_delete: list[Callable[[], None]] = field(default_factory=list)
    """Deletes that wait for this cluster, or a pool of it, to go. Their claims run them."""
    project_pending: bool = False
    """This is a preview, and the program may yet create the cluster's project or enable its API."""
    disrupting_pool: str | None = None
    """The pool that holds the lock on disrupting nodes."""
    failed_pool: str | None = None
    """A pool that failed while it held the lock. No other pool gets the lock after that."""
    preflighted: set[str | None] = field(default_factory=set)
    """The pools, and as None the control plane, that have passed preflight in this run."""
    upgrades_checked: set[str | None] = field(default_factory=set)
    """The pools by cloud name, and as None the control plane, whose upgrade this run has checked."""
    assumed_to_exist: dict[str, Callable[[Json], bool]] = field(default_factory=dict)
    """Resources assumed to exist because state lists them, by subject. Each value checks that on the live cluster."""
    wanted_pools: dict[str, WantedPool] = field(default_factory=dict)
    """The program's pools in this cluster, by cloud name."""
    cluster_pools: dict[str, str] | None = None
    """The cloud name of each pool of the program's Cluster, by name. None until a pool or Ready has been checked."""
    unchanged_pools: dict[str, tuple[PoolSpec, str]] = field(default_factory=dict)
    """The pools that this run does not reconcile, each with its URN, by their output `converged`."""
    claimed: dict[str, Json] = field(default_factory=dict)
    """By subject, the outputs that a claim has after this run. A preview does not get them from the engine."""
    new_zones: list[str] | None = None
    """Where this run moves the cluster, and GKE with it every pool."""
    planned: tuple[Change, ...] = ()
    """The changes that this run makes to the cluster. A pool's preview needs the defaults among them."""
    nodes_unreadable: bool = False
    """A diff has failed to list its nodes."""
    upgradable: tuple[UpgradablePool, ...] = ()
    edited_defaults: dict[str, str] = field(default_factory=dict)
    """The ControlPlane's output of that name after this run, less the edits that GKE has ignored."""
    protected_pools: set[str] = field(default_factory=set)
    """The names of the pools that have Pulumi's option `protect`."""
    leaving_pools: set[str] = field(default_factory=set)
    """The cloud pools that this run removes."""
    earlier_clusters: set[ClusterRef] = field(default_factory=set)
    """The clusters that it, or a NodePool in it, takes over from."""
    earlier_sizes: dict[str, int] = field(default_factory=dict)
    """By name, the nodes of each pool that this run deletes before it creates it again."""
    left_marks: set[str] = field(default_factory=set)
    """The marks of the pools that an unfinished adoption marked, and that the adoption which finished left out."""
    cluster_marks: dict[str, str] = field(default_factory=dict)
    """By the mark of a deleted Pool, that of its Cluster, for a claim that does not store it."""
    remove_bootstrap_pool: bool = False
    is_planned: bool = False
    """The ControlPlane has announced its changes, which include those that Ready makes."""
    handed_over: bool = False
    """Ready's delete has found another owner's mark on the cluster."""
    not_applied: Failure | None = None
    """GKE has ignored an update of the control plane. The pools go ahead, and Ready then raises this."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def lock_disruption(self, pool: str) -> bool:
        """Take the lock if it is free. Returns whether `pool` holds it."""
        with self._lock:
            if self.disrupting_pool is None and self.failed_pool is None:
                self.disrupting_pool = pool
            return self.disrupting_pool == pool

    def unlock_disruption(self, pool: str, *, failed: bool) -> None:
        with self._lock:
            if self.disrupting_pool == pool:
                self.disrupting_pool, self.failed_pool = None, pool if failed else None


class RunState:
    def __init__(self) -> None:
        self._cluster_state: dict[ClusterRef, ClusterRunState] = {}
        self.node_accounts = NodeAccounts()
        self.lagging: set[str] = set()
        """The URNs of the resources that have nodes to upgrade, though their inputs may be unchanged."""
        self.unnamed_clusters: dict[str, str] = {}
        """The name of each cluster whose `name` may be missing by a slip, by its component's names."""

    def of(self, ref: ClusterRef) -> ClusterRunState:
        return self._cluster_state.setdefault(ref, ClusterRunState())
