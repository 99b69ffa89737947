"""GKE through Pulumi: waits for what is really true, says why when it is not, and picks up where it stopped."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steady_gke.asm import Asm
    from steady_gke.auth import ClusterAuth
    from steady_gke.cluster import Cluster
    from steady_gke.fleet_membership import FleetMembership
    from steady_gke.inputs import (
        AsmArgs,
        ClusterArgs,
        ClusterAuthArgs,
        FleetMembershipArgs,
        NodePoolArgs,
        PoolArgs,
        WorkloadIdentityArgs,
    )
    from steady_gke.node_pool import NodePool
    from steady_gke.workload_identity import WorkloadIdentity

__all__ = [
    "Asm",
    "AsmArgs",
    "Cluster",
    "ClusterArgs",
    "ClusterAuth",
    "ClusterAuthArgs",
    "FleetMembership",
    "FleetMembershipArgs",
    "NodePool",
    "NodePoolArgs",
    "PoolArgs",
    "WorkloadIdentity",
    "WorkloadIdentityArgs",
]

# Loaded on first use: the provider process and `steady-gke token` import this package, and need none of them.
_HOMES = {
    "Asm": "asm",
    "ClusterAuth": "auth",
    "FleetMembership": "fleet_membership",
    "WorkloadIdentity": "workload_identity",
    "Cluster": "cluster",
    "NodePool": "node_pool",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'inputs')}"), name)
