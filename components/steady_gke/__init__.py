"""GKE through Pulumi: waits for what is really true, says why when it is not, and picks up where it stopped."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steady_gke.cluster import Cluster
    from steady_gke.inputs import ClusterArgs, NodePoolArgs, PoolArgs
    from steady_gke.node_pool import NodePool

__all__ = ["Cluster", "ClusterArgs", "NodePool", "NodePoolArgs", "PoolArgs"]

# Loaded on first use: the provider process and `steady-gke token` import this package, and need none of them.
_HOMES = {"Cluster": "cluster", "NodePool": "node_pool"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'inputs')}"), name)
