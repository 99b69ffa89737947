"""A client for one cluster's Kubernetes API. Its endpoint and CA come from GKE, never from a kubeconfig."""

import base64
import ssl
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from steady_gke.clients.errors import KUBERNETES, ApiError, Unreachable
from steady_gke.clients.tokens import Token, Tokens, rejected
from steady_gke.clients.transport import (
    HttpResponse,
    Limits,
    Params,
    Transport,
    cluster_trust,
    new_session,
    system_trust,
)
from steady_gke.data import Json, dig, segment

if TYPE_CHECKING:
    from requests import Session

Endpoint = Literal["auto", "ip", "private", "dns"]

# An unreachable endpoint usually drops packets, so only the connect timeout detects it.
LIMITS = Limits(connect=5, read=30)
_PAGE_SIZE = 500
_IP = "controlPlaneEndpointsConfig.ipEndpointsConfig"
_DNS = "controlPlaneEndpointsConfig.dnsEndpointConfig"


@dataclass(frozen=True)
class Route:
    server: str
    """A URL, such as https://203.0.113.7."""
    ca: str | None = field(default=None, repr=False)
    """Base64 of the cluster's CA certificate. None means the system's trust store."""
    proxy: str | None = field(default=None, repr=False)
    restricted: bool = False
    """Whether the endpoint is private or behind authorized networks, and so may be unreachable from here."""


def service_account_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{segment(namespace)}/serviceaccounts/{segment(name)}"


def route_to(cluster: Json, endpoint: str = "auto", proxy: str | None = None) -> Route | None:
    """The route to the chosen endpoint of a cluster, or None while it has no such endpoint or no CA."""
    ip_on = dig(cluster, f"{_IP}.enabled", True)
    dns_open = bool(dig(cluster, f"{_DNS}.allowExternalTraffic"))
    dns_name = dig(cluster, f"{_DNS}.endpoint")
    ip_restricted = bool(
        dig(cluster, "privateClusterConfig.enablePrivateEndpoint")
        or not dig(cluster, f"{_IP}.enablePublicEndpoint", True)
        or dig(cluster, "masterAuthorizedNetworksConfig.enabled")
        or dig(cluster, f"{_IP}.authorizedNetworksConfig.enabled")
    )
    if endpoint == "auto":
        endpoint = "dns" if not ip_on or (ip_restricted and dns_open and dns_name and not proxy) else "ip"
    if endpoint == "dns":
        return Route(f"https://{dns_name}", None, proxy or None, not dns_open) if dns_name else None
    if endpoint == "private":
        host = dig(cluster, f"{_IP}.privateEndpoint") or dig(cluster, "privateClusterConfig.privateEndpoint")
    else:
        host = cluster.get("endpoint")
    ca = dig(cluster, "masterAuth.clusterCaCertificate")
    if not (ip_on and host and ca):
        return None
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    return Route(f"https://{host}", ca, proxy or None, endpoint == "private" or ip_restricted)


class Kubernetes:
    """A thread-safe client. Each call is one attempt, with a timeout."""

    def __init__(
        self, route: Route, tokens: Tokens, *, session: "Session | None" = None, limits: Limits = LIMITS
    ) -> None:
        self.route = route
        self._tokens = tokens
        # A control plane that is starting, or rotating its CA, may show another certificate for a while.
        self._transport = Transport(
            session or new_session(self._trust), limits, proxy=route.proxy, trust_may_change=True
        )

    def call(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        *,
        params: Params | None = None,
        content_type: str | None = None,
    ) -> Json:
        """Sends one request. A PATCH is a JSON merge patch unless `content_type` says otherwise."""
        if method == "PATCH":
            content_type = content_type or "application/merge-patch+json"
        return self._send(method, path, body, params, content_type).json()

    def get(self, path: str, params: Params | None = None) -> Json:
        return self.call("GET", path, params=params)

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def items(self, path: str, params: Params | None = None) -> list[Json]:
        found: list[Json] = []
        followed: set[str] = set()
        cursor = None
        while True:
            try:
                page = self.get(path, {"limit": _PAGE_SIZE, **(params or {}), "continue": cursor})
            except ApiError as error:
                error.transient |= error.code == 410  # The cursor expired; a new list will work.
                raise
            found += page.get("items") or ()
            cursor = dig(page, "metadata.continue")
            if not cursor:
                return found
            if cursor in followed:
                raise Unreachable(self.route.server, "the pages of a list go round in a circle")
            followed.add(cursor)

    def text(self, path: str) -> str:
        response = self._send("GET", path)
        response.check()
        return response.text

    def readyz(self) -> None:
        self._send("GET", "/readyz").check()

    def _send(
        self, method: str, path: str, body: object = None, params: Params | None = None, content_type: str | None = None
    ) -> HttpResponse:
        url = f"{self.route.server.rstrip('/')}/{path.lstrip('/')}"
        headers = {"Content-Type": content_type} if content_type else {}

        def send(token: Token) -> HttpResponse:
            bearer = {"Authorization": f"Bearer {token.value}"}
            return self._transport.send(KUBERNETES, method, url, body, params, headers | bearer)

        response, token = self._tokens.authorized(send)
        if response.code == 401:
            error = ApiError(401, "Unauthorized", "The cluster rejected the access token.", "Unauthorized", KUBERNETES)
            if token.fixed:
                raise rejected(token, error)
            error.transient = True  # Google has just issued this token, so the cluster's authenticator is at fault.
            raise error
        return response

    def _trust(self) -> ssl.SSLContext:
        if self.route.ca is None:
            return system_trust()
        try:
            return cluster_trust(base64.b64decode(self.route.ca).decode("ascii"))
        except (ValueError, ssl.SSLError):
            raise Unreachable(self.route.server, "the cluster's CA certificate is damaged", transient=False) from None
