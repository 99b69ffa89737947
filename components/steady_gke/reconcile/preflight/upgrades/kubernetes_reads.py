"""Preflight's reads of a cluster's Kubernetes API. Each is one attempt."""

from collections.abc import Callable
from dataclasses import dataclass

from steady_gke.clients.errors import KUBERNETES, Unreachable
from steady_gke.clients.google import Google
from steady_gke.clients.kubernetes import Kubernetes, route_to
from steady_gke.data import Json, has_unknown
from steady_gke.reconcile.core.specs import Policy
from steady_gke.reconcile.preflight.checks import NotRead, Read


@dataclass(frozen=True)
class KubernetesReads:
    google: Google
    cluster: Json
    policy: Policy

    def items(self, path: str, permission: str) -> Read:
        return self._read(path, permission, lambda api: {"items": api.items(path)})

    def text(self, path: str, permission: str) -> Read:
        return self._read(path, permission, lambda api: {"text": api.text(path)})

    def _read(self, path: str, permission: str, ask: Callable[[Kubernetes], Json]) -> Read:
        policy = self.policy

        def send() -> Json:
            if policy.readiness in ("google", "none"):
                raise NotRead(f"readiness is {policy.readiness}")
            if has_unknown([policy.endpoint, policy.proxy]):
                raise NotRead("the way to the Kubernetes API is not known yet")
            if (route := route_to(self.cluster, policy.endpoint, policy.proxy)) is None:
                raise NotRead(f"the cluster has no endpoint for kubernetes_endpoint: {policy.endpoint}")
            try:
                return ask(self.google.kubernetes(route))
            except Unreachable:
                raise NotRead(f"{route.server} does not respond from here") from None

        return Read(KUBERNETES, path, permission=permission, send=send)
