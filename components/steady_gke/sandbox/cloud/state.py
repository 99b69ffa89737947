"""The cloud's state, as plain data that can be dumped to JSON."""

from dataclasses import dataclass, field

from steady_gke.sandbox.cloud.control_planes import Credentials
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.values import NEVER, dig, digest


@dataclass
class Node:
    name: str
    zone: str
    created: float
    """When the instance starts running. NEVER if Compute Engine could not create it."""
    ready_at: float = NEVER
    sick_until: float = 0
    unneeded_since: float = NEVER
    """Since when the cluster autoscaler has found that it could remove the node."""
    version: str = ""
    """Its version, where an upgrade that did not finish has left it with another than the pool's."""


@dataclass
class FailingInstance:
    """An instance that its group keeps trying to create, with the error of each attempt from `since` to `until`."""

    name: str
    zone: str
    code: str
    message: str
    since: float
    fault: str = ""
    """The fault whose end lets it be created."""
    until: float = NEVER
    backoff_until: float = 0
    """If the cluster autoscaler asked for it, when that next tries the instance's group."""


@dataclass
class Pool:
    body: Json
    """The API's NodePool, without the fields that are derived on each read."""
    group: str
    """The prefix of its instance groups' names, whose last eight characters differ from zone to zone."""
    recorded_groups: dict[str, str] = field(default_factory=dict)
    """Its instance groups by zone, for a pool that was there from the start."""
    nodes: list[Node] = field(default_factory=list)
    bad_delete: str = ""
    """`refused` or `failed`: what happens to the next delete."""
    failing: list[FailingInstance] = field(default_factory=list)
    join_failure: str = ""
    """The fault from which its nodes are sick."""

    @property
    def name(self) -> str:
        return str(self.body["name"])

    def version_of(self, node: Node) -> str:
        return node.version or str(self.body["version"])

    def group_in(self, zone: str) -> str:
        return self.recorded_groups.get(zone) or f"{self.group[:-8]}{digest(self.group + zone)}"

    def size_in(self, zone: str) -> int:
        return sum(node.zone == zone for node in self.nodes)

    @property
    def size(self) -> int:
        """The number of nodes in its largest zone."""
        return max(map(self.size_in, self.body["locations"]), default=0)


@dataclass
class Provisioning:
    """A mesh control plane that is being provisioned or removed."""

    since: float
    stalled_until: float = 0


@dataclass
class DeprecatedCall:
    """A client's call to a deprecated Kubernetes API."""

    api: str
    """As `group/version/resource`."""
    removed_in: str
    user_agent: str
    at: float
    dismissed: bool
    """Whether someone has dismissed the insight about it."""


@dataclass
class Cluster:
    project: str
    location: str
    body: Json
    """The API's Cluster, without its pools and the fields that are derived on each read."""
    pools: dict[str, Pool] = field(default_factory=dict)
    credentials: list[Credentials] = field(default_factory=lambda: [Credentials()])
    """Those that serve: during a rotation, the old and the new."""
    born_with_identity: bool = False
    bad_delete: str = ""
    kube_dns_at: float = NEVER
    mesh_crd_at: float = NEVER
    scaled_up_at: float = 0
    """When the cluster autoscaler last added a node."""
    revisions: dict[str, Provisioning] = field(default_factory=dict)
    """User-created ControlPlaneRevisions, by uid."""
    objects: dict[str, Json] = field(default_factory=dict)
    """The light Kubernetes API's objects, by `plural/namespace/name`."""
    field_owners: dict[str, dict[str, list[list[str]]]] = field(default_factory=dict)
    """For each of those objects, the paths that each field manager has applied."""
    deprecated_calls: list[DeprecatedCall] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def path(self) -> str:
        return f"projects/{self.project}/locations/{self.location}/clusters/{self.name}"

    @property
    def zonal(self) -> bool:
        return self.location.count("-") == 2

    @property
    def autopilot(self) -> bool:
        return bool(dig(self.body, "autopilot.enabled"))

    @property
    def workload_pool(self) -> str:
        return str(dig(self.body, "workloadIdentityConfig.workloadPool", ""))


@dataclass
class Operation:
    """An operation of the GKE API."""

    name: str
    type: str
    cluster: str
    pool: str
    start: float
    end: float
    by_google: bool = False
    error: Json | None = None
    condition: str = ""
    """The deprecated code that goes with the error, where there is one."""
    takes_effect: bool = True
    """Whether its changes apply. An operation can end with an error and yet have done its work."""
    changes: Json = field(default_factory=dict)
    """The target's top-level fields as they will be. None removes one."""
    size: int | None = None
    rolled_nodes: int | None = None
    rolled_before_failure: int = 0
    """How many nodes an upgrade has recreated if it does not take effect."""
    reports_target: bool = False
    """Whether the pool reports the new version even then."""
    soak: float = 0
    blocks_api: bool = False


@dataclass
class Job:
    """A long-running operation of any API but GKE's. It takes effect at once, and reports done at `end`."""

    body: Json
    end: float
    result: Json


@dataclass
class Account:
    body: Json
    lags_until: float = 0


@dataclass
class Policy:
    bindings: list[Json] = field(default_factory=list)
    audit_configs: list[Json] = field(default_factory=list)
    revision: int = 0
    works_at: dict[str, float] = field(default_factory=dict)
    """When each `role member` grant has propagated."""


@dataclass
class Token:
    principal: str
    issued: float
    expires: float


@dataclass
class Membership:
    body: Json
    cluster: str
    ready_at: float
    gone_at: float = NEVER


@dataclass
class Feature:
    body: Json
    ready_at: float
    meshes: dict[str, Provisioning] = field(default_factory=dict)
    """Each mesh's provisioning since its management last changed, by membership key."""


@dataclass
class State:
    seed: int = 0
    draws: int = 0
    project_ids: dict[str, str] = field(default_factory=dict)
    """Project ids by project number."""
    services: dict[str, bool] = field(default_factory=dict)
    """Whether each `PROJECT/API` is enabled, for those changed since the start."""
    groups: list[str] = field(default_factory=list)
    tokens: dict[str, Token] = field(default_factory=dict)
    """Access tokens by their hash."""
    clusters: dict[str, Cluster] = field(default_factory=dict)
    operations: dict[str, Operation] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)
    jobs: dict[str, Job] = field(default_factory=dict)
    compute: dict[str, Json] = field(default_factory=dict)
    kms: dict[str, Json] = field(default_factory=dict)
    """By path, the key rings and keys that callers have created. Neither is ever deleted."""
    accounts: dict[str, Account] = field(default_factory=dict)
    accounts_created: dict[str, list[float]] = field(default_factory=dict)
    """By project, when its latest service accounts were created."""
    policies: dict[str, Policy] = field(default_factory=dict)
    """IAM policies by `projects/ID`, by the path of a key or key ring, or by a service account's email."""
    identity_pools: list[str] = field(default_factory=list)
    memberships: dict[str, Membership] = field(default_factory=dict)
    features: dict[str, Feature] = field(default_factory=dict)
    hub_requests: dict[str, str] = field(default_factory=dict)
    """The operation that each requestId started."""
