"""The dynamic resources of a cluster and its pools."""

import asyncio
from collections.abc import Iterable

import pulumi

from steady_gke.data import Json
from steady_gke.resources.context import Child, ComponentContext
from steady_gke.resources.naming import Naming
from steady_gke.stored import properties as stored


class Preflight(Child[stored.PreflightInputs], module="steady-gke", name="Preflight"):
    provider_class = "preflight:PreflightProvider"
    digests: pulumi.Output[Json]


class NewAccount(Child[stored.NewAccountInputs], module="steady-gke", name="NewAccount"):
    provider_class = "new_account:NewAccountProvider"
    email: pulumi.Output[str]


class ClusterClaim(Child[stored.ClusterClaimInputs], module="steady-gke", name="ClusterClaim"):
    provider_class = "claims:ClusterClaimProvider"
    revision: pulumi.Output[int]
    released: pulumi.Output[Json]


class ControlPlane(Child[stored.ControlPlaneInputs], module="steady-gke", name="ControlPlane"):
    provider_class = "control_plane:ControlPlaneProvider"
    converged: pulumi.Output[str]


class Access(Child[stored.AccessInputs], module="steady-gke", name="Access"):
    provider_class = "access:AccessProvider"
    cluster: pulumi.Output[Json]
    addresses: pulumi.Output[Json]
    route: pulumi.Output[Json]
    ranges: pulumi.Output[Json]
    has_provider = False

    def __init__(self, context: ComponentContext, name: str, inputs: stored.AccessInputs) -> None:
        async def has_provider() -> bool:
            # By now the program has gone on, and declared what uses the cluster.
            await pulumi.Output.from_input(inputs["cluster_id"]).is_known()
            return self.has_provider

        super().__init__(context, name, inputs, this_run={"has_provider": asyncio.ensure_future(has_provider())})


class PoolClaim(Child[stored.PoolClaimInputs], module="steady-gke", name="PoolClaim"):
    provider_class = "claims:PoolClaimProvider"
    former_clusters: pulumi.Output[list[Json] | None]
    revision: pulumi.Output[int]
    released: pulumi.Output[Json]


class Pool(Child[stored.PoolInputs], module="steady-gke", name="Pool"):
    provider_class = "pool:PoolProvider"
    converged: pulumi.Output[str]
    live: pulumi.Output[Json]


class Ready(Child[stored.ReadyInputs], module="steady-gke", name="Ready"):
    provider_class = "ready:ReadyProvider"
    live: pulumi.Output[Json]


class Witness(Child[stored.WitnessInputs], module="steady-gke", name="Witness"):
    provider_class = "witness:WitnessProvider"
    before: pulumi.Output[Json]


def witness(
    context: ComponentContext, naming: Naming, resources: Iterable[tuple[str, Json]], *after: pulumi.Resource
) -> Witness:
    """Declares a record of which pulumi-gcp `resources` already exist. Each is a type and the inputs that name it."""
    listed = [stored.WitnessedResource(type=type_, inputs=inputs) for type_, inputs in resources]
    opts = context.options(*after, aliases=naming.aliases)
    return Witness(context.in_unit(None), naming.name, {"things": listed}, opts=opts)
