"""The inputs for a cluster's name, location and lifecycle."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Required, TypedDict

from steady_gke.inputs.parsing.formats import (
    COMMAS,
    ClusterName,
    Email,
    Endpoint,
    MinorVersion,
    ProjectId,
    ProxyUrl,
    Readiness,
    Region,
    ResourceLabels,
    TimeoutsArgs,
    Verbatim,
    Zone,
    pattern,
)
from steady_gke.inputs.parsing.schema import In, Spec
from steady_gke.inputs.topics.attached import IdentityArgs, MembershipArgs, MeshArgs
from steady_gke.inputs.variants import Variant

Overrides = Mapping[
    Annotated[str, pattern("a field as Google's API spells it, in camelCase", r"[a-z][A-Za-z0-9]*")], In[Any]
]


class GcpProviderArgs(TypedDict, total=False):
    """A cluster's `gcp_provider`."""

    impersonate_service_account: Email | None
    """The service account to act as. It replaces the stack's, with its delegates."""
    impersonate_service_account_delegates: Sequence[Email]
    """The chain of service accounts that leads to it."""
    billing_project: ProjectId | None
    """The project whose quota the calls use. It implies `gcp:userProjectOverride`."""


class BasicsArgs(TypedDict, total=False):
    """Name and location"""

    module: Annotated[Variant, Spec("root", in_module=False)]
    """The variant of the Terraform module whose inputs and defaults apply: `root`, or a submodule's name."""
    name: ClusterName
    """The cluster's name. It defaults to the cluster's key in the stack config, or to the component's name."""
    renamed_from: Annotated[str | None, Spec(in_module=False)]
    """The cluster's former key in the stack config, or its component's former name, so that a rename replaces nothing.
    Set `name` to the cluster's present name too."""
    project_id: Required[In[ProjectId]]
    """The project that holds the cluster."""
    gcp_provider: Annotated[GcpProviderArgs | None, Spec(in_module=False)]
    """Who the calls for this cluster are made as, where that differs from the stack's `gcp:` config."""
    description: In[Verbatim]
    """Free text about the cluster."""
    regional: Annotated[In[bool], Spec(True)]
    """Whether the control plane spans `region`. If not, it lives in the first of `zones`."""
    region: In[Region | None]
    """The region. A regional cluster needs it; a zonal one takes it from its zone."""
    zones: In[Sequence[In[Zone]]]
    """The zones for nodes. A zonal cluster needs at least one. Without any, GKE picks three of the region's."""
    cluster_resource_labels: In[ResourceLabels]
    """Google Cloud labels on the cluster."""
    deletion_protection: Annotated[bool, Spec(True)]
    """Refuses to destroy or replace the cluster. Set it to false and run `up` before you do either."""
    timeouts: TimeoutsArgs
    """The deadline of each wait, for the cluster and for each pool. Changing it touches nothing in the cloud."""
    overrides: Annotated[Overrides, Spec(in_module=False)]
    """Fields of the API's `Cluster` that no input covers. They are merged over the request last."""
    ignore_changes: Annotated[str | Sequence[str], COMMAS, Spec(in_module=False)]
    """Inputs that are set at the create, and afterwards belong to whoever edits them in the cloud. One that pools take
    from the cluster, such as `node_pools_labels`, is ignored in those pools too."""
    workload_identities: Annotated[Sequence[IdentityArgs], Spec(in_module=False)]
    """Workload identities to set up on the cluster, each with the inputs of `WorkloadIdentity`."""
    imports: Annotated[Sequence[str], Spec(in_module=False)]
    """Existing service accounts (by email) and firewall rules (by name) to import instead of creating them. While one
    is listed here it is never deleted, and neither are a service account's grants."""
    fleet_membership: Annotated[MembershipArgs | None, Spec(in_module=False)]
    """A membership to create through the fleet's API, with the inputs of `FleetMembership`. `fleet_project` is the
    simpler way to join a fleet."""
    asm: Annotated[MeshArgs | None, Spec(in_module=False)]
    """The managed service mesh, with the inputs of `Asm`. `{}` asks for automatic management."""


class LifecycleArgs(TypedDict, total=False):
    """Waiting and recovery"""

    readiness: Annotated[Readiness, Spec("auto", in_module=False)]
    """What counts as ready. `kubernetes` asks the Kubernetes API, and `google` only Google's APIs. `auto` tries the
    first and falls back, with a warning, when a private or restricted endpoint does not respond. `none` waits for
    operations only."""
    adopt: Annotated[bool, Spec(in_module=False)]
    """Adopts an existing cluster or pool of this name, provided that it matches the inputs."""
    recreate_failed: Annotated[bool | None, Spec(in_module=False)]
    """Whether a rerun deletes and recreates a cluster or pool that is in `ERROR`. If unset, it does so only when there
    is proof that it never worked."""
    preflight: Annotated[bool, Spec(True, in_module=False)]
    """Checks the inputs against the project before the first write."""
    accept_upgrade_risks: Annotated[MinorVersion | None, Spec(in_module=False)]
    """A minor version, such as `"1.32"`. For an upgrade up to it, [the checks](upgrades.md#checks-before-an-upgrade)
    only warn."""
    kubernetes_endpoint: Annotated[Endpoint, Spec("auto", in_module=False)]
    """Which endpoint of the control plane steady-gke talks to. `auto` follows from the other inputs."""
    kubernetes_proxy_url: Annotated[In[ProxyUrl | None], Spec(in_module=False)]
    """A proxy through which to reach the Kubernetes API."""
