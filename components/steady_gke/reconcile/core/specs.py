"""The desired state that a reconciler is given."""

import hashlib
from dataclasses import dataclass, field

from steady_gke.data import FALLBACK_LABEL, NAME_LABEL, POOL_LABEL, ROTATION_LABEL, ClusterRef, Json, dig

DEFAULT_DRAIN_PARALLELISM = 10


@dataclass(frozen=True)
class Policy:
    """Options for how to reconcile. Changing them changes nothing in the cloud."""

    readiness: str = "auto"
    endpoint: str = "auto"
    proxy: str | None = None
    needs_api: bool = False
    """Something must be written inside the cluster, so its API cannot be skipped."""
    adopt: bool = False
    recreate_failed: bool | None = None
    preflight: bool = True
    accepted_upgrade: str | None = None
    """The minor version up to which the checks before an upgrade only warn."""
    identity_after_create: bool = False
    new_accounts: tuple[str, ...] = ()
    """Service accounts that this stack creates. Google may deny that they exist for a while."""
    upgrade_nodes: bool = False
    """The input of the component itself. A Cluster then upgrades its bootstrap pool."""


@dataclass(frozen=True)
class UpgradablePool:
    """A pool of the program that its cluster may upgrade between two hops."""

    name: str
    cloud_name: str
    up_to: str = "latest"
    timeout: int | None = None
    """Its own `timeouts.update`."""
    settings: Json = field(default_factory=dict)
    """The part of its wanted object that says how its nodes are upgraded."""
    follows: bool = False
    """Whether it follows by `upgrade_nodes`, and does not only have a minimum version."""


@dataclass(frozen=True)
class ClusterSpec:
    ref: ClusterRef
    mark: str
    body: Json
    fields_to_reset: frozenset[str] = frozenset()
    """The fields that earlier inputs managed and these do not."""
    remove_bootstrap_pool: bool = False
    policy: Policy = field(default_factory=Policy)
    recorded: str | None = None
    """GKE's id of the cluster that state lists; None until the cluster has been ready once."""
    edited: bool = True
    """False if the inputs are still the claim's first. What they created then matches them, whatever GKE reports."""
    recorded_body: Json = field(default_factory=dict)
    """The `body` of the last successful reconcile."""
    adopting: bool = False
    """State lists it, but it has not been seen with our mark. So a missing mark is not one to restore."""
    upgradable: tuple[UpgradablePool, ...] = ()


@dataclass(frozen=True)
class Choice:
    """A pool as its own keys would have it, or as one entry of `fallbacks` would."""

    key: str
    """Identifies the entry wherever it is in the list. Empty for the first choice."""
    body: Json


@dataclass(frozen=True)
class PoolSpec:
    """One logical pool. It owns the cloud pools that have its mark and one of its names: more than one only briefly."""

    ref: ClusterRef
    name: str
    cloud_name: str
    mark: str
    body: Json
    fields_to_reset: frozenset[str] = frozenset()
    rotation: str = ""
    replacement: str = "rotate"
    policy: Policy = field(default_factory=Policy)
    recorded: Json = field(default_factory=dict)
    """The name and instance groups of the cloud pool that state lists; empty until it has been ready once."""
    recorded_body: Json = field(default_factory=dict)
    """The `body` of the last successful reconcile."""
    edited: bool = True
    cluster_mark: str | None = None
    """The mark of the stack's Cluster that it is in; None in any other cluster."""
    renamed_from: str = ""
    protected: bool = False
    """Pulumi's option `protect` is set, so the recorded pool must not be deleted."""
    drain_parallelism: int = DEFAULT_DRAIN_PARALLELISM
    recorded_rotation: str = ""
    choices: tuple[Choice, ...] = ()
    """The first choice, and then the fallbacks. Empty for a pool that has none."""
    choice: int = 0
    """Which of them `body` is."""
    fallback_after: float = 0.0
    recorded_keys: tuple[str, ...] = ()
    """Those of the choices of the last successful reconcile."""
    upgrade_nodes: bool = False
    """It follows the control plane's version."""

    @property
    def recorded_choice(self) -> int:
        return int(self.recorded.get("fallback", -1)) + 1

    @property
    def rotation_labels(self) -> dict[str, str]:
        return {ROTATION_LABEL: hashlib.sha256(self.rotation.encode()).hexdigest()[:12]} if self.rotation else {}

    def labels_for(self, name: str) -> dict[str, str]:
        """Our node labels, beside the mark, for the cloud pool with this name."""
        rotated = {POOL_LABEL: self.cloud_name, NAME_LABEL: name} if name != self.cloud_name else {}
        fallback = {FALLBACK_LABEL: self.choices[self.choice].key} if self.choice else {}
        return self.rotation_labels | rotated | fallback

    def is_recorded(self, pool: Json) -> bool:
        return bool(pool["name"] == self.recorded.get("name"))

    def is_same_pool(self, pool: Json) -> bool:
        """Whether this is the pool that state lists, and not a later one of the same name.

        A pool has no id, but the names of its instance groups are random.
        """
        return not set(self.recorded.get("instanceGroupUrls", ())).isdisjoint(pool.get("instanceGroupUrls", ()))


@dataclass(frozen=True)
class PoolRemoval:
    """One logical pool that is to leave a cluster."""

    ref: ClusterRef
    name: str
    cloud_name: str
    mark: str
    policy: Policy = field(default_factory=Policy)
    recorded: str = ""
    """The name of the cloud pool that state lists. A claim has none, and so deletes nothing that was adopted."""
    cluster_mark: str | None = None
    gke_id: str = ""
    """Of that Cluster's cluster."""
    cluster_in_stack: bool = False
    """It is a NodePool of its own, in a Cluster of the same stack."""
    drains: bool = False
    """The cluster goes on serving."""
    moving: bool = False
    """It leaves for another cluster, while the run still creates and updates pools."""
    drain_parallelism: int = DEFAULT_DRAIN_PARALLELISM


@dataclass(frozen=True)
class WantedPool:
    """A pool of this run's program. Only its names are known until its Pool has been checked."""

    name: str
    cloud_name: str
    mark: str | None = None
    body: Json = field(default_factory=dict)
    renamed_from: str = ""
    choices: tuple[Choice, ...] = ()

    def body_of(self, pool: Json) -> Json:
        """The body of the choice that this cloud pool was created from."""
        key = dig(pool, "config.labels", {}).get(FALLBACK_LABEL)
        return next((each.body for each in self.choices if each.key == key), self.body)
