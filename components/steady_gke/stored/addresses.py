"""Finds what in state still has a cluster's address or CA from before a credential rotation."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from steady_gke.data import Json, dig
from steady_gke.reconcile.core import observe
from steady_gke.stored.kinds import COMPONENT_PREFIX, kind_of

KUBERNETES_PROVIDER = "pulumi:providers:kubernetes"
_CA = "masterAuth.clusterCaCertificate"
_PEM_IN_BASE64 = "LS0tLS1CRUdJ"
ROTATED_FIELDS = (
    _CA,
    "privateClusterConfig.privateEndpoint",
    "privateClusterConfig.publicEndpoint",
    "controlPlaneEndpointsConfig.ipEndpointsConfig.privateEndpoint",
    "controlPlaneEndpointsConfig.ipEndpointsConfig.publicEndpoint",
)
Renewals = Mapping[str, str]
"""Each address or CA that a rotation has changed, with its successor."""


def renewals(access: Mapping[str, Any], live: Json | None) -> dict[str, str]:
    """Compares the outputs of an Access with the live cluster. Another cluster of the same name renews nothing."""
    if live is None or observe.is_successor(live, str(access.get("cluster_id")).partition("#")[2]):
        return {}

    def changed(*fields: str) -> dict[str, str]:
        pairs = ((dig(access, f"addresses.{field}"), dig(live, field)) for field in fields)
        return {old: new for old, new in pairs if old and new and old != new}

    # `endpoint` alone changes when the public endpoint is turned on or off.
    return changed("endpoint", *ROTATED_FIELDS) if changed(*ROTATED_FIELDS) else {}


def with_former(access: Mapping[str, Any], renewed: Renewals) -> dict[str, str]:
    """Returns `renewed` and the earlier renewals that the Access has recorded, each with its latest successor."""
    earlier = {old: renewed.get(new, new) for old, new in access.get("renewals") or ()}
    return {old: new for old, new in (earlier | dict(renewed)).items() if old != new and old not in renewed.values()}


def renew(value: Any, renewed: Renewals) -> Any:
    """Returns the value with the successor in place of each address and CA in its texts."""
    if isinstance(value, Mapping):
        return {key: renew(item, renewed) for key, item in value.items()}
    if not (isinstance(value, str) and renewed):
        return value
    whole = rf"(?<![\w.])(?:{'|'.join(map(re.escape, renewed))})(?![\w.+=])"
    return re.sub(whole, lambda found: renewed[found[0]], value)


def replaceable(resources: Sequence[Json]) -> list[Json]:
    """Returns the Kubernetes providers that take a new address or CA for another cluster, and replace every object."""
    providers = (each for each in resources if each["type"] == KUBERNETES_PROVIDER)
    return [each for each in providers if "clusterIdentifier" not in (each.get("inputs") or {})]


def is_outdated(provider: Json, renewed: Renewals) -> bool:
    kubeconfig = dig(provider, "inputs.kubeconfig")
    return bool(renew(kubeconfig, renewed) != kubeconfig)


def is_for_cluster(provider: Json, access: Mapping[str, Any]) -> bool:
    """Tells by the CA, because clusters in different networks can have the same private address."""
    kubeconfig = str(dig(provider, "inputs.kubeconfig"))
    known = [dig(access, f"addresses.{_CA}"), *(old for old, _ in access.get("renewals") or ())]
    has_its_ca = any(each and each.startswith(_PEM_IN_BASE64) and each in kubeconfig for each in known)
    return has_its_ca or _PEM_IN_BASE64 not in kubeconfig


def follows_access(provider: Json, resources: Sequence[Json]) -> bool:
    """Returns whether state shows that the provider's kubeconfig is computed from an Access, and changes with it."""
    derived: set[str] = set()
    # State lists each resource after those that it depends on.
    for each in resources:
        is_source = kind_of(each["type"]) == "Access" or each["type"].startswith(COMPONENT_PREFIX)
        if is_source or any(derived.intersection(on or ()) for on in (each.get("propertyDependencies") or {}).values()):
            derived.add(each["urn"])
    return not derived.isdisjoint(dig(provider, "propertyDependencies.kubeconfig") or ())
