"""What the components of one Pulumi program share."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pulumi
from pulumi.runtime import settings

from steady_gke.clients.provider_config import ProviderConfigs
from steady_gke.data import Json
from steady_gke.resources.account_batches import AccountBatches
from steady_gke.resources.work_graph import WorkGraph
from steady_gke.stored.gcp_claims import StoredUser

if TYPE_CHECKING:
    from steady_gke.resources.deferred import Arguments
    from steady_gke.resources.gcp_provider import Caller
    from steady_gke.resources.plan import Planned


@dataclass(frozen=True)
class DeclaredCluster:
    """What a standalone component learns from the Cluster that it is in."""

    plain_ref: Json
    """Its project, location and name, with UNKNOWN for a part that is an Output."""
    ref: pulumi.Output[Json]
    mark: pulumi.Output[str]
    """It resolves once the control plane is recorded, which is when the providers know whether it is being adopted."""
    protected: bool
    args: "Arguments[Planned]"
    upgradable: list[Json]
    """The entries of the NodePools in it that its ControlPlane may upgrade. Each adds its own."""


@dataclass
class Program:
    """It is complete only once the program has declared everything, so read it inside an `apply`."""

    work_graph: WorkGraph = field(default_factory=WorkGraph)
    account_batches: AccountBatches = field(default_factory=AccountBatches)
    clusters: list[Json] = field(default_factory=list)
    """The project, location and name of each Cluster, with UNKNOWN for a part that is an Output."""
    declared_clusters: list[DeclaredCluster] = field(default_factory=list)
    components: set[tuple[str, str]] = field(default_factory=set)
    """The type and name of each component that the user has declared."""
    long_names: dict[tuple[str, str], str] = field(default_factory=dict)
    """By a child's type and short name, the name under which the program's `transforms` see it."""
    shared: dict[str, tuple[Any, object]] = field(default_factory=dict)
    """The pulumi-gcp resources that several components may ask for, by their name in the cloud.

    Each is paired with the ClusterHandle of the component that declared it.
    """
    users: dict[str, list[tuple[StoredUser, object]]] = field(default_factory=dict)
    """By the name in the cloud of a service account or a grant: the identities that use it, paired likewise."""
    account_waits: dict[str, tuple[pulumi.Resource, object]] = field(default_factory=dict)
    """By the email of a service account that an identity creates: what to wait for, paired likewise."""
    created_node_accounts: set[str] = field(default_factory=set)
    used_node_accounts: dict[str, str] = field(default_factory=dict)
    """By email, the name of a cluster whose nodes run as that service account."""
    callers: dict[pulumi.ProviderResource, "Caller"] = field(default_factory=dict)
    provider_configs: ProviderConfigs = field(default_factory=ProviderConfigs)
    skipped: list[str] = field(default_factory=list)
    """The URNs of our resources that `--continue-on-error` has gone past."""


# By root resource, because the Automation API runs many programs in one process.
_programs: WeakKeyDictionary[pulumi.Resource, Program] = WeakKeyDictionary()


def program() -> Program:
    root = settings.get_root_resource()
    return Program() if root is None else _programs.setdefault(root, Program())
