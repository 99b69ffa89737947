"""Finds what in state still has a cluster's address or CA from before a credential rotation."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from steady_gke.data import Json, dig
from steady_gke.reconcile.core import observe

KUBERNETES_PROVIDER = "pulumi:providers:kubernetes"
CA = "masterAuth.clusterCaCertificate"
DNS_ENDPOINT = "controlPlaneEndpointsConfig.dnsEndpointConfig.endpoint"
_PEM_IN_BASE64 = "LS0tLS1CRUdJ"
ROTATED_FIELDS = (
    CA,
    "privateClusterConfig.privateEndpoint",
    "privateClusterConfig.publicEndpoint",
    "controlPlaneEndpointsConfig.ipEndpointsConfig.privateEndpoint",
    "controlPlaneEndpointsConfig.ipEndpointsConfig.publicEndpoint",
)
Renewals = Mapping[str, str]
"""Each address or CA that a rotation has changed, with its successor."""


def renewals(access: Mapping[str, Any], live: Json | None) -> dict[str, str]:
    """Compares the outputs of an Access with the live cluster. Another cluster of the same name renews nothing."""

    def changed(*fields: str) -> dict[str, str]:
        pairs = ((dig(access, f"addresses.{field}"), dig(live, field)) for field in fields)
        return {old: new for old, new in pairs if old and new and old != new}

    gke_id = str(access.get("cluster_id")).partition("#")[2]
    # Only a Cluster's own Access has GKE's id. The DNS endpoint is also unique to a cluster, and is never rotated.
    if live is None or (observe.is_successor(live, gke_id) if gke_id else changed(DNS_ENDPOINT)):
        return {}
    # `endpoint` alone changes when the public endpoint is turned on or off.
    return changed("endpoint", *ROTATED_FIELDS) if changed(*ROTATED_FIELDS) else {}


def with_former(access: Mapping[str, Any], renewed: Renewals) -> dict[str, str]:
    """Returns `renewed` and the earlier renewals that the Access has recorded, each with its latest successor.

    An address can come back, so a recorded one counts only while the cluster has its successor and not itself.
    """
    stored = (dig(access, f"addresses.{field}") for field in ("endpoint", *ROTATED_FIELDS))
    present = {renewed.get(each, each) for each in stored}
    earlier = ((old, renewed.get(new, new)) for old, new in access.get("renewals") or ())
    return {old: new for old, new in earlier if new in present and old not in present} | dict(renewed)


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


def has_ca_of(provider: Json, access: Mapping[str, Any]) -> bool | None:
    """Returns whether the kubeconfig has a present or former CA of this Access, or None if it has no CA at all."""
    kubeconfig = str(dig(provider, "inputs.kubeconfig"))
    if _PEM_IN_BASE64 not in kubeconfig:
        return None
    known = [dig(access, f"addresses.{CA}"), *(old for old, _ in access.get("renewals") or ())]
    return any(each and each.startswith(_PEM_IN_BASE64) and each in kubeconfig for each in known)
