"""Declares a service account, grant or firewall rule together with the claims that alone may delete it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import pulumi

from steady_gke.reconcile.gcp.kinds import ACCOUNT, GCP_RESOURCE_KINDS
from steady_gke.resources.context import After, Child, ComponentContext
from steady_gke.resources.naming import Naming
from steady_gke.resources.program import program
from steady_gke.resources.retention import Retention
from steady_gke.stored.gcp_claims import GcpClaimInputs, GcpConfirmationInputs, GcpReceiptInputs
from steady_gke.stored.kinds import KINDS
from steady_gke.stored.properties import WitnessedResource

T = TypeVar("T")
R = TypeVar("R", bound=pulumi.CustomResource)


class GcpClaim(Child[GcpClaimInputs], module="steady-gke", name="GcpClaim"):
    provider_class = "gcp_claims:GcpClaimProvider"
    always_deletes_first = None


class GcpConfirmation(Child[GcpConfirmationInputs], module="steady-gke", name="GcpConfirmation"):
    provider_class = "gcp_claims:GcpConfirmationProvider"
    always_deletes_first = None


class GcpReceipt(Child[GcpReceiptInputs], module="steady-gke", name="GcpReceipt"):
    provider_class = "gcp_claims:GcpReceiptProvider"
    always_deletes_first = None


@dataclass(frozen=True)
class Claimed(Generic[R]):
    resource: R
    last: pulumi.CustomResource
    """What to depend on. The resource is not deleted before its dependents are."""


def without_dependencies(value: pulumi.Output[T]) -> pulumi.Output[T]:
    """Returns the value as an input that is waited for, but gives the engine no dependency.

    An input that names a resource which cannot be created twice needs that. When a dependency of such an input is
    replaced delete-first, the engine forgets the resource and creates it again. The resource's claim keeps the order.
    """
    return pulumi.Output(set(), value.future(with_unknowns=True), value.is_known(), value.is_secret())  # type: ignore[arg-type]


def declare_claimed(
    context: ComponentContext,
    naming: Naming,
    claim: GcpClaimInputs,
    declare: Callable[[str, pulumi.ResourceOptions], R],
    *after: After,
    import_id: str | None = None,
    takes_existing: bool = False,
    confirm: bool = True,
) -> Claimed[R]:
    """Declares the claim, then the resource through `declare`, and with `confirm` its confirmation and receipt.

    `import_id` is used if the claim says `imported`. `takes_existing` says that the create succeeds on a resource
    that exists, so that being in state does not prove that it is ours.
    """
    type_, plain, retention = claim["resource"]["type"], context.in_unit(None), Retention()
    kind = GCP_RESOURCE_KINDS[type_]

    def own_options(name: str, *needs: After, **more: object) -> pulumi.ResourceOptions:
        # Format 1 has no claims, so no released program expects one under the long name.
        return context.options(*needs, aliases=replace(naming, long_name=None).aliases_of(KINDS[name].token), **more)

    claim = {**claim, "retained": retention.by_transformation}
    first = GcpClaim(plain, naming.name, claim, opts=own_options("GcpClaim", *after))
    options = {**retention.options, "import_": import_id if claim["imported"] else None}

    def declare_after(*turn: After) -> R:
        aliases = naming.aliases_of(type_)
        return declare(naming.name, context.plugin_options(first, *after, *turn, aliases=aliases, **options))

    if type_ == ACCOUNT:
        resource = program().account_batches.declare(claim["resource"]["inputs"]["project"], first, declare_after)
    else:
        resource = declare_after()
    named: WitnessedResource = {"type": type_, "inputs": {key: claim["resource"]["inputs"][key] for key in kind.naming}}
    before = claim["before"] if takes_existing or kind.create_is_repeatable else None
    inputs: GcpConfirmationInputs = {**claim, "resource": named, "before": before, "claim_id": first.id}
    inputs["retained"] = retained = retention.is_asked_for(resource)

    def confirmed() -> GcpConfirmation:
        opts = own_options("GcpConfirmation", resource, protect=resource._protect or None)
        confirmation = GcpConfirmation(plain, naming.name, inputs, opts=opts)
        retention.protect_too(confirmation)
        return confirmation

    if not confirm:
        # The first claim is in state before a transform sees the resource, so only a second one can record its wish.
        retained.apply(lambda _: confirmed() if retention.by_transform else None)
        return Claimed(resource, resource)
    if claim["before"] is not None and not (takes_existing or kind.create_is_repeatable):
        context.created_once.append(naming.cloud_name or naming.name)
    confirmation = confirmed()
    # It must stay in state with the first claim when `pulumi state delete` removes the resource and its dependents.
    receipt: GcpReceiptInputs = {"resource": named, "confirmation_id": without_dependencies(confirmation.id)}
    GcpReceipt(plain, naming.name, receipt, opts=own_options("GcpReceipt", first))
    return Claimed(resource, confirmation)
