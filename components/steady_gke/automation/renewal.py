"""Puts a rotated cluster's new address and CA into state, so that Pulumi sees no change of cluster."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.reading import Clients, map_concurrently, read_only_run
from steady_gke.data import ClusterRef, Json, dig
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
    by_cluster: dict[ClusterRef, list[Resource]] = defaultdict(list)
    for access in state.of_kind("Access"):
        by_cluster[access.cluster].append(access)
    groups = list(by_cluster.values())
    renewals: dict[Resource, dict[str, str]] = defaultdict(dict)
    in_the_way: list[Resource] = []
    for accesses, live in zip(groups, map_concurrently(partial(_read, clients), groups), strict=True):
        outdated, blocking = _outdated(state, accesses, live) if live else ([], [])
        in_the_way += blocking
        # All or nothing: the next run replaces a provider that differs from the Access that it follows.
        for each, found in () if blocking else outdated:
            renewals[each] |= found
    after = [_renewed(each, renewals[each]) for each in state.resources]
    return Renewal(
        State({**state.document, "deployment": state.deployment | {"resources": after}}),
        [each for each, entry in zip(state.resources, after, strict=True) if entry != each.raw],
        list(dict.fromkeys(in_the_way)),
    )


def _read(clients: Clients, accesses: Sequence[Resource]) -> Json | None:
    """Reads their cluster, as the first of their identities that can."""
    tried = []
    for access in accesses:
        with suppress(Failure):
            if (google := clients(access)) not in tried:
                tried.append(google)
                return read_only_run(google, access.name).read(partial(observe.cluster, google, access.cluster))
    return None


def _outdated(
    state: State, accesses: Sequence[Resource], live: Json
) -> tuple[list[tuple[Resource, dict[str, str]]], list[Resource]]:
    """Returns the entries to renew for one cluster, each with its renewals, and the providers that are in the way."""
    # In another language, an output depends on the component.
    sources = {urn for each in accesses for urn in (each.urn, each.raw.get("parent"))}
    providers = [each for each in state.resources if each.type == addresses.KUBERNETES_PROVIDER]
    outdated, blocking = [], []
    for access in accesses:
        found = addresses.with_former(access.outputs, addresses.renewals(access.outputs, live))
        outdated.append((access, found))
        for provider in (each for each in providers if addresses.is_outdated(each.raw, found)):
            follows = not sources.isdisjoint(dig(provider.raw, "propertyDependencies.kubeconfig") or ())
            # The address alone proves nothing: clusters in different networks can have the same private one.
            has_its_ca = addresses.has_ca_of(provider.raw, access.outputs)
            if not follows and has_its_ca is not False and addresses.replaceable([provider.raw]):
                blocking.append(provider)
            elif follows or has_its_ca:
                outdated.append((provider, found))
    return outdated, blocking


def _renewed(resource: Resource, renewals: addresses.Renewals) -> Json:
    keys = _PROPERTIES.get(resource.kind or resource.type, ())
    return resource.raw | {
        side: {key: addresses.renew(value, renewals) if key in keys else value for key, value in values.items()}
        for side in ("inputs", "outputs")
        if (values := resource.raw.get(side))
    }
