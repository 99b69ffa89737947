"""What is true of Google before the first request: networks, accounts, limits, and how long things take."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, ValidationError, field_validator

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
    "POD_READY": 10,
    "COMPUTE": 5,
    "HUB": 10,
    "IAM_PROPAGATION": 120,
    "MESH_NOTICE": 11,  # until a mesh or a revision first reports anything
    "MESH_CRD": 120,
    "MESH_PROVISION": 300,
    "MESH_DEPROVISION": 180,
}
"""Simulated seconds. A world overrides them by name, or all at once with `*`."""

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

_Cidr = Annotated[str, Field(pattern=r"^\d{1,3}(\.\d{1,3}){3}/\d{1,2}$")]
_Version = Annotated[str, Field(pattern=r"^1\.\d+\.\d+-gke\.\d+$")]


class Subnetwork(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    project: str = "acme-demo"
    region: str = "europe-west4"
    network: str = "shop-net"
    name: str
    cidr: _Cidr
    ranges: dict[str, _Cidr] = {}
    private_google_access: bool = True


class World(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    subnetworks: tuple[Subnetwork, ...] = (
        Subnetwork(name="shop-nodes", cidr="10.0.0.0/20", ranges={"pods": "10.4.0.0/14", "services": "10.8.0.0/20"}),
    )
    service_accounts: tuple[str, ...] = ()
    default_compute_account: bool = True
    projects: tuple[str, ...] | None = None
    """None: every project exists."""
    groups: tuple[str, ...] | None = None
    """None: every group exists."""
    disabled_services: tuple[str, ...] = ("mesh.googleapis.com",)
    """`API`, or `PROJECT/API`."""
    denied_permissions: tuple[str, ...] = ()
    quotas: dict[str, float] = {}
    """Limits by metric, the same in every region."""
    zones: dict[str, str] = {}
    """More regions, each with the letters of its zones."""
    unavailable: dict[str, tuple[str, ...]] = {}
    """The machine and accelerator types that a zone lacks."""
    versions: Annotated[tuple[_Version, ...], Field(min_length=1)] = (
        "1.35.1-gke.1000",
        "1.34.4-gke.1200",
        "1.34.2-gke.1100",
        "1.33.8-gke.1300",
        "1.32.9-gke.1200",
        "1.32.2-gke.1100",
        "1.31.12-gke.1100",
        "1.31.6-gke.1000",
    )
    default_version: _Version = "1.34.2-gke.1100"
    durations: dict[str, NonNegativeFloat] = {}
    live: dict[str, Any] = {}
    """Resources that exist already: `clusters`, `compute`, `accounts`, `policies` and `identity_pools`."""

    @field_validator("durations")
    @classmethod
    def _known_durations(cls, durations: dict[str, float]) -> dict[str, float]:
        if unknown := durations.keys() - DURATIONS.keys() - {"*"}:
            raise ValueError(f"{', '.join(sorted(unknown))} is not one of *, {', '.join(DURATIONS)}")
        return durations

    def duration(self, name: str) -> float:
        return self.durations.get(name, self.durations.get("*", DURATIONS[name]))

    def zones_in(self, region: str) -> list[str]:
        return [f"{region}-{letter}" for letter in self.zones.get(region, ZONES.get(region, ""))]

    def regions(self) -> list[str]:
        return sorted({*ZONES, *self.zones})


def read_world(source: Mapping[str, Any] | None) -> World:
    try:
        return World.model_validate(source or {})
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise ValueError(f"The sandbox's world is not valid. {'; '.join(problems)}") from None
