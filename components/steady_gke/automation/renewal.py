"""Puts a rotated cluster's new address and CA into state, so that Pulumi sees no change of cluster."""

from collections import defaultdict
from dataclasses import dataclass

from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.reading import Clients, map_concurrently, read_only_run
from steady_gke.data import Json
from steady_gke.errors import Failure
from steady_gke.reconcile.core import observe
from steady_gke.stored import addresses

_PROPERTIES = {"Access": ("addresses", "route"), addresses.KUBERNETES_PROVIDER: ("kubeconfig",)}


@dataclass(frozen=True)
class Renewal:
    state: State
    """With the new addresses and CAs. Its resources are in the same order."""
    renewed: list[Resource]
    in_the_way: list[Resource]
    """Providers that the next run might replace, whichever address state had. Their clusters are left as they are."""


def renewal(state: State, clients: Clients) -> Renewal:
    """It only reads. A cluster that cannot be read counts as unchanged, so that it stops no other repair."""

    def read(access: Resource) -> dict[str, str]:
        try:
            run = read_only_run(clients(access), access.name)
            live = run.read(lambda: observe.cluster(run.google, access.cluster))
        except Failure:
            return {}
        return addresses.with_former(access.outputs, addresses.renewals(access.outputs, live))

    entries = [each.raw for each in state.resources]
    untraced = [each for each in addresses.replaceable(entries) if not addresses.follows_access(each, entries)]
    accesses = state.of_kind("Access")
    renewals: dict[Resource, dict[str, str]] = defaultdict(dict)
    in_the_way: list[Resource] = []
    for access, found in zip(accesses, map_concurrently(read, accesses), strict=True):
        providers = _outdated_providers(state, access, found)
        blocking = [each for each in providers if each.raw in untraced]
        in_the_way += blocking
        for each in () if blocking else (access, *providers):
            renewals[each] |= found
    after = [_renewed(each, renewals[each]) for each in state.resources]
    return Renewal(
        State({**state.document, "deployment": state.deployment | {"resources": after}}),
        [each for each, entry in zip(state.resources, after, strict=True) if entry != each.raw],
        list(dict.fromkeys(in_the_way)),
    )


def _outdated_providers(state: State, access: Resource, renewals: addresses.Renewals) -> list[Resource]:
    providers = (each for each in state.resources if each.type == addresses.KUBERNETES_PROVIDER)
    of_cluster = (each for each in providers if addresses.is_for_cluster(each.raw, access.outputs))
    return [each for each in of_cluster if addresses.is_outdated(each.raw, renewals)]


def _renewed(resource: Resource, renewals: addresses.Renewals) -> Json:
    keys = _PROPERTIES.get(resource.kind or resource.type, ())
    return resource.raw | {
        side: {key: addresses.renew(value, renewals) if key in keys else value for key, value in values.items()}
        for side in ("inputs", "outputs")
        if (values := resource.raw.get(side))
    }
