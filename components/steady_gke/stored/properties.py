"""The properties of each dynamic resource, under the names that state stores.

`XInputs` is what a component passes. `XProps` is what a provider reads: those, the common inputs, and the outputs.
Pulumi drops a property that is None, so read an optional one with `get`.
"""

from collections.abc import Sequence
from typing import Any, NotRequired, TypeAlias, TypedDict, TypeVar

from steady_gke.data import Json

T = TypeVar("T")
Prop: TypeAlias = T | Any
"""A provider reads a T. A component may pass an Output of it, and a preview may hand over UNKNOWN."""


class StoredClusterRef(TypedDict):
    project: str
    location: str
    name: str


class StoredPolicy(TypedDict, total=False):
    """See `reconcile.core.specs.Policy`. Each resource stores only the keys that concern it."""

    readiness: str
    endpoint: str
    proxy: str | None
    needs_api: bool
    adopt: bool
    recreate_failed: bool | None
    preflight: bool
    accepted_upgrade: str
    identity_after_create: bool
    new_accounts: list[str]
    upgrade_nodes: bool


class CommonProps(TypedDict):
    """The inputs that every resource has."""

    row: str
    """Its URN, which names its row in Pulumi's display."""
    connection: Json
    """The stack's `gcp:` config or the explicit provider's, without secrets."""
    cluster: StoredClusterRef
    timeouts: dict[str, int]
    """Seconds for `create`, `update` and `delete`."""


class HasPolicy(TypedDict):
    policy: Prop[StoredPolicy]


class InCluster(TypedDict):
    cluster_id: Prop[str]
    """Unknown to the engine when the cluster is replaced, which is how the replacement reaches this resource."""


class InClusterProps(CommonProps, InCluster):
    pass


# Clusters and node pools


class PreflightInputs(TypedDict):
    digests: Prop[dict[str, str]]
    """Of the control plane's body and of each pool's, to tell which of them an edit changes."""


class PreflightProps(CommonProps, PreflightInputs):
    pass


class ClaimInputs(HasPolicy):
    digest: Prop[str]
    """Of the wanted API object."""
    manages: Prop[list[str]]
    """The paths of the rules that the inputs set."""


class ClaimProps(CommonProps, ClaimInputs):
    revision: int
    """Counts the edits."""
    released: dict[str, int]
    """The paths that the inputs no longer set, each with the revision that dropped it."""


class ConvergingInputs(HasPolicy):
    mark: Prop[str]
    """The claim's id. `revision` and `released` are the claim's too."""
    revision: Prop[int]
    released: Prop[dict[str, int]]
    body: Prop[Json]
    """The wanted API object."""


class ConvergingProps(CommonProps, ConvergingInputs):
    converged: str
    """A new random value whenever the cloud was read and made to match."""
    drift: list[str]
    """What the last refresh found."""


class StoredNodeAccount(TypedDict):
    email: Prop[str]
    urn: Prop[str]


class ClusterClaimInputs(ClaimInputs):
    node_account: NotRequired[StoredNodeAccount]
    """Only in stored format 1, where the service account has no claim of its own."""


class ClusterClaimProps(ClaimProps, ClusterClaimInputs):
    pass


class ControlPlaneInputs(ConvergingInputs):
    remove_bootstrap_pool: bool
    deletion_protection: bool


class ControlPlaneProps(ConvergingProps, ControlPlaneInputs):
    gke_id: str
    """Tells this cluster from an earlier or later one of its name."""
    adopting: bool
    """The cluster is being adopted, and has not yet been seen with our mark."""
    edited_defaults: NotRequired[dict[str, str]]
    """For each pool field whose default in the cluster has been edited, a random value that names the last edit."""
    not_reset: NotRequired[list[str]]
    """The fields that the last update was to reset, if GKE ignored a part of it."""


class AccessInputs(InCluster):
    endpoint: Prop[str]
    proxy: NotRequired[Prop[str | None]]
    switches: NotRequired[Prop[Json]]
    """The inputs that change the addresses."""
    subnets: NotRequired[Prop[list[str]]]
    """Compute Engine paths to look up."""


class AccessProps(InClusterProps, AccessInputs):
    addresses: Json
    """The fields of the live cluster that hold its endpoints and its CA."""
    route: Json
    """`server`, `ca` and `proxy`; empty if the cluster lacks the chosen endpoint."""
    ranges: Json
    """The IP ranges of `subnets`, by path."""
    renewals: NotRequired[list[list[str]]]
    """Each address or CA from before a rotation, and its successor. A Kubernetes provider may still have the first."""


class StoredPoolName(TypedDict):
    name: str
    cloud_name: str
    """With `name_suffix`, and without the suffix of a rotation."""


class OfPool(InCluster):
    pool: StoredPoolName
    cluster_mark: Prop[str | None]
    """The mark of the stack's Cluster that the pool is in. Format 1 has it only for the Pools of `node_pools`."""
    cluster_in_stack: Prop[bool | None]
    """For a NodePool of its own: whether a Cluster of the same stack is its cluster."""


class StoredFormerCluster(TypedDict):
    cluster: StoredClusterRef
    in_stack: NotRequired[bool | None]
    mark: NotRequired[str | None]


class PoolClaimInputs(ClaimInputs, OfPool):
    pass


class PoolClaimProps(ClaimProps, PoolClaimInputs):
    former_clusters: NotRequired[list[StoredFormerCluster]]
    """The other clusters that the inputs have named. A pool with this claim's mark may be left in each."""
    followed_defaults: NotRequired[dict[str, str]]
    """The ControlPlane's `edited_defaults` that are already in `released`, or that came before the pool."""


class StoredFallback(TypedDict):
    key: Prop[str]
    """A hash of the entry. A pool that is created from it has that as a label."""
    body: Prop[Json]
    keeps_size: NotRequired[Prop[bool | None]]


class PoolInputs(ConvergingInputs, OfPool):
    rotation: Prop[str]
    replacement: str
    renamed_from: str | None
    max_drain_parallelism: int | None
    """None for the default."""
    cluster_protected: Prop[bool | None]
    """For a NodePool of its own: whether its Cluster has `deletion_protection`, or the option `protect`."""
    keeps_size: Prop[bool | None]
    """Without autoscaling: whether the `nodeCount` in `body` is a default, which the live size overrules."""
    former_clusters: Prop[list[StoredFormerCluster] | None]
    """The claim's."""
    fallbacks: Prop[list[StoredFallback] | None]
    fallback_after: int | None
    """In seconds. Both are None for a pool without fallbacks."""
    upgrade_to: Prop[str | None]
    """With `upgrade_nodes`: its Cluster's `kubernetes_version`, or `latest`. So a raise is an edit of the pool too."""


class PoolProps(ConvergingProps, PoolInputs):
    live: Json
    """The live pool's `name`, `version` and `instanceGroupUrls`. On a fallback, `fallback` is its position."""


class ReadyInputs(InCluster, HasPolicy):
    mark: Prop[str]
    after: Sequence[Prop[str]]
    """The wait is repeated when one of these changes."""


class ReadyProps(InClusterProps, ReadyInputs):
    live: Json
    """The fields of the live cluster that the outputs need, as of the last wait."""
    pools: NotRequired[dict[str, str]]
    """The cloud name of each of the Cluster's pools, by name, so that a preview can tell which are removed."""
    left_marks: NotRequired[list[str]]
    """The marks of the pools that the cluster's adoption left out. They are not this stack's to delete."""


# Service accounts, grants and firewall rules


class WitnessedResource(TypedDict):
    type: str
    """A type token of pulumi-gcp."""
    inputs: Json
    """The inputs that name it."""


class WitnessInputs(TypedDict):
    things: list[WitnessedResource]


class WitnessProps(CommonProps, WitnessInputs):
    before: dict[str, str]
    """By id, the serial of what existed before the create; "" for nothing."""


class NewAccountInputs(TypedDict):
    project: Prop[str]
    email: Prop[str]
    unique_id: Prop[str]
    """Changes when a service account is recreated under the same name."""


class NewAccountProps(CommonProps, NewAccountInputs):
    pass


# What is attached to a cluster


class StoredRequirements(TypedDict, total=False):
    mesh: bool
    ignore_pools: list[str]


class PrerequisitesInputs(InCluster, HasPolicy):
    requires: StoredRequirements | None


class PrerequisitesProps(InClusterProps, PrerequisitesInputs):
    pass


class LookupInputs(TypedDict):
    service: str
    path: Prop[str]
    input: str
    """The input to name if nothing is at `path`."""


class LookupProps(CommonProps, LookupInputs):
    found: Json


class StoredNeed(TypedDict):
    """A Kubernetes object that must exist first."""

    path: str
    input: str
    advice: str
    """Empty if Google creates it, and it is worth waiting for."""


class ObjectClaimInputs(InCluster, HasPolicy):
    cluster_mark: Prop[str | None]
    path: Prop[str]
    owned: bool
    """Whether the whole object is ours, or only `fields`."""
    fields: list[list[str]]
    """Each is `data`, `labels` or `annotations`, and a key in it."""
    need: Prop[StoredNeed | None]


class ObjectClaimProps(CommonProps, ObjectClaimInputs):
    mark: str
    adopted: bool
    displaced: Json
    """The values that `fields` had before, by "part/key". A delete restores them."""


class StoredIdentity(TypedDict):
    namespace: str
    name: str
    email: str | None
    verify: bool
    ignore_pools: list[str]


class IdentityReadyInputs(InCluster, HasPolicy):
    identity: Prop[StoredIdentity]
    after: Sequence[Prop[str]]
    makes: Prop[dict[str, str]]
    """The service accounts that this stack would delete, by their `use_existing_*` input."""
    borrows: Prop[dict[str, str]]
    """The same for those that the identity only uses."""


class IdentityReadyProps(InClusterProps, IdentityReadyInputs):
    pass


class InFleet(InCluster, HasPolicy):
    fleet: Prop[str]
    """The fleet's project."""


class InFleetProps(InClusterProps, InFleet):
    pass


class Marked(TypedDict):
    mark: Prop[str]
    cluster_mark: Prop[str | None]


class StoredMembershipName(TypedDict):
    location: str
    name: str


class StoredManner(TypedDict):
    register: bool
    """Whether to register a cluster that has no membership."""
    reuse: bool
    """Whether a membership that exists will do."""


class MembershipClaimInputs(InFleet):
    membership: Prop[StoredMembershipName]
    manner: Prop[StoredManner]


class MembershipClaimProps(InFleetProps, MembershipClaimInputs):
    pass


class MembershipInputs(MembershipClaimInputs, Marked):
    pass


class MembershipProps(MembershipClaimProps, MembershipInputs):
    path: str
    """The membership's path, or `none`."""


class MeshClaimInputs(InFleet):
    membership_id: Prop[str]
    management: str | None
    make_feature: bool


class MeshClaimProps(InFleetProps, MeshClaimInputs):
    pass


class MeshInputs(MeshClaimInputs, Marked):
    channel: str | None


class MeshProps(MeshClaimProps, MeshInputs):
    revision: str
    """The name of the control plane revision."""


class RevisionReadyInputs(InCluster, HasPolicy):
    path: Prop[str]
    after: list[Any]


class RevisionReadyProps(InClusterProps, RevisionReadyInputs):
    pass
