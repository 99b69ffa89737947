"""The world: Google's state before the first request, such as networks, service accounts, limits and durations."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from steady_gke.sandbox.cloud.checking import Api, Checked, Cidr, ClusterPath, Email, Name, Version, like, unknown
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.world_security import Agent, Constraint, Key, KeyPath, Network, OrganizationPolicy

DURATIONS = {
    "CREATE_CLUSTER": 354,
    "DELETE_CLUSTER": 309,
    "UPDATE_CLUSTER": 45,
    "UPGRADE_MASTER": 420,
    "CREATE_NODE_POOL": 60,
    "DELETE_NODE_POOL": 60,
    "UPGRADE_NODES": 240,
    "SET_NODE_POOL_SIZE": 45,
    "SET_NODE_POOL_MANAGEMENT": 5,
    "UPDATE_NODE_POOL": 20,  # an UPGRADE_NODES that recreates no node
    "NODE_READY": 10,  # from an operation's end until its new nodes are Ready
    "INSTANCE_ERROR": 90,  # until an instance group reports that it cannot create an instance
    "STOCKOUT": 2100,  # until GKE gives up on instances for which a zone has no capacity
    "POD_READY": 10,
    "SCALE_UP": 180,  # from the cluster autoscaler's request until the node registers
    "COMPUTE": 5,
    "HUB": 10,
    "IAM_PROPAGATION": 120,
    "MESH_NOTICE": 11,  # until a mesh or a revision first reports anything
    "MESH_CRD": 120,
    "MESH_PROVISION": 300,
    "MESH_DEPROVISION": 180,
}
"""How long each step takes, in simulated seconds. A world overrides them by name, or all at once with `*`."""

ZONES = {
    "asia-east1": "abc",
    "asia-northeast1": "abc",
    "asia-southeast1": "abc",
    "australia-southeast1": "abc",
    "europe-north1": "abc",
    "europe-west1": "bcd",
    "europe-west2": "abc",
    "europe-west3": "abc",
    "europe-west4": "abc",
    "us-central1": "abcf",
    "us-east1": "bcd",
    "us-east4": "abc",
    "us-west1": "abc",
}

_Region = Annotated[str, like("[a-z]+-[a-z]+[0-9]+", "a region such as us-west2")]
_Zone = Annotated[str, like("[a-z]+-[a-z]+[0-9]+-[a-z]", "a zone such as us-west2-a")]
_Letters = Annotated[str, like("[a-z]+", "the zones' letters, such as abc")]
_Metric = Annotated[str, like("[A-Z0-9_]+", "a metric such as CPUS")]
_Permission = Annotated[str, like(r"\w+(\.\w+){2,}", "a permission such as container.clusters.create")]
_ComputePath = Annotated[
    str,
    like(
        "projects/[^/]+/(global/(networks|firewalls|routes)|regions/[^/]+/(subnetworks|routers))/[^/]+",
        "the path of a network, subnetwork, firewall rule, route or router, from projects/ on",
    ),
]
_PolicyOwner = Annotated[str, like("projects/[^/]+(/serviceAccounts/[^/]+)?", "projects/P, or an account's path in it")]
_DEFAULT_VERSION = "1.34.2-gke.1100"


class Subnetwork(Checked):
    project: Name = "acme-demo"
    region: _Region = "europe-west4"
    network: Name = "shop-net"
    name: Name
    cidr: Cidr
    ranges: dict[Name, Cidr] = Field(default={})
    private_google_access: bool = True
    nat: bool = False
    shared_with: tuple[Name, ...] = ()
    """The service projects whose agents have their roles on it and on its project."""


class Live(Checked):
    """Resources that exist already, each as Google's API would return it."""

    clusters: dict[ClusterPath, Json] = Field(default={})
    """Clusters by path. A pool may have `_size`, its nodes per zone."""
    compute: dict[_ComputePath, Json] = Field(default={})
    accounts: dict[Email, Json] = Field(default={})
    policies: dict[_PolicyOwner, Json] = Field(default={})
    identity_pools: tuple[str, ...] = ()


class World(Checked):
    subnetworks: tuple[Subnetwork, ...] = (
        # Clear of 10.0.0.0/28, which the safer variants take for the control plane.
        Subnetwork(name="shop-nodes", cidr="10.0.16.0/20", ranges={"pods": "10.4.0.0/14", "services": "10.8.0.0/20"}),
    )
    networks: dict[Name, Network] = Field(default={})
    kms_keys: dict[KeyPath, Key] | None = None
    """The keys that exist. None means all, enabled and granted."""
    organization_policies: dict[Constraint, OrganizationPolicy] = Field(default={})
    agents_without_roles: tuple[Agent, ...] = ()
    service_accounts: tuple[Email, ...] = ()
    default_compute_account: bool = True
    projects: tuple[Name, ...] | None = None
    """The projects that exist. None means all."""
    groups: tuple[Email, ...] | None = None
    """The Google groups that exist. None means all."""
    disabled_services: tuple[Api, ...] = ("mesh.googleapis.com",)
    """The disabled APIs, each as `API` or `PROJECT/API`."""
    denied_permissions: tuple[_Permission, ...] = ()
    quotas: dict[_Metric, NonNegativeFloat] = Field(default={})
    """Limits by metric, the same in every region."""
    zones: dict[_Region, _Letters] = Field(default={})
    """More regions, each with the letters of its zones."""
    unavailable: dict[_Zone, tuple[str, ...]] = Field(default={})
    """The machine and accelerator types that a zone lacks."""
    versions: Annotated[tuple[Version, ...], Field(min_length=1)] = (
        "1.35.1-gke.1000",
        "1.34.4-gke.1200",
        "1.34.2-gke.1100",
        "1.33.8-gke.1300",
        "1.32.9-gke.1200",
        "1.32.2-gke.1100",
        "1.31.12-gke.1100",
        "1.31.6-gke.1000",
    )
    default_version: Version = _DEFAULT_VERSION
    """GKE's default version. If `versions` lacks the usual one, it is the newest."""
    durations: dict[str, Annotated[float, Field(ge=0, le=10**9)]] = Field(default={})
    cluster_autoscaler: bool = False
    """Whether the cluster autoscaler resizes the pools that have autoscaling on."""
    links_posture: bool = False
    """Whether GKE keeps `securityPostureConfig` and its deprecated form, `protectConfig`, in step."""
    drops_retired_values: bool = False
    """Whether GKE accepts a cluster setting that it has retired, and ignores it."""
    mid_rotation: Literal["both", "new", "old"] = "both"
    """The CA that GKE reports during a credential rotation. With `old`, it also reports the old address."""
    live: Live = Live()

    @field_validator("durations")
    @classmethod
    def _known_durations(cls, durations: dict[str, float]) -> dict[str, float]:
        for name in durations.keys() - DURATIONS.keys() - {"*"}:
            raise unknown("duration", name, ["*", *DURATIONS])
        return durations

    @model_validator(mode="after")
    def _default_is_offered(self) -> Self:
        if self.default_version not in (_DEFAULT_VERSION, *self.versions):
            raise ValueError(f"default_version: Add {self.default_version} to `versions`, or choose one of them.")
        return self

    def duration(self, name: str) -> float:
        return self.durations.get(name, self.durations.get("*", DURATIONS[name]))

    def zones_in(self, region: str) -> list[str]:
        return [f"{region}-{letter}" for letter in self.zones.get(region, ZONES.get(region, ""))]

    def regions(self) -> list[str]:
        return sorted({*ZONES, *self.zones})


def read_world(source: object) -> World:
    return World.read({} if source is None else source, "The world")
