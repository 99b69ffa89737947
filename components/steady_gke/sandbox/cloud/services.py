"""Which routes each of Google's services has, and the steps that a request to any of them goes through."""

import re
from collections.abc import Sequence

from steady_gke.sandbox.cloud import deprecations, discovery, errors, kms, organization, projects, routing
from steady_gke.sandbox.cloud.compute import routes as compute
from steady_gke.sandbox.cloud.container import routes as container
from steady_gke.sandbox.cloud.hub import routes as hub
from steady_gke.sandbox.cloud.iam import routes as iam
from steady_gke.sandbox.cloud.iam import tokens
from steady_gke.sandbox.cloud.messages import LogEntry, Request, Response
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call, Route

ROUTES: dict[str, Sequence[Route]] = {
    "container": container.ROUTES,
    "compute": compute.ROUTES,
    "gkehub": hub.ROUTES,
    "iam": iam.ACCOUNTS,
    "iamcredentials": iam.CREDENTIALS,
    "sts": iam.STS,
    "oauth2": iam.OAUTH,
    "resourcemanager": projects.RESOURCE_MANAGER,
    "serviceusage": projects.SERVICE_USAGE,
    "cloudidentity": projects.CLOUD_IDENTITY,
    "cloudkms": kms.ROUTES,
    "orgpolicy": organization.ROUTES,
    "recommender": deprecations.ROUTES,
}
TAKE_CREDENTIALS = ("sts", "oauth2")
"""Services whose request bodies hold credentials, so they need no bearer token and are never logged."""

Found = tuple[Route, dict[str, str]] | None
_ZONAL_LINK = re.compile(r"^(projects/[^/]+)/zones/")


def parts(request: Request) -> list[str]:
    """Returns the service, the version and the rest of the path."""
    return [*request.path.lstrip("/").split("/", 2), "", ""][:3]


def find(request: Request) -> Found:
    service, version, path = parts(request)
    if version not in discovery.VERSIONS.get(service, ("v4",)):
        return None
    if service == "container":
        path = _ZONAL_LINK.sub(r"\1/locations/", path)
    return routing.find_route(ROUTES.get(service, ()), request.method, path)


def serve(model: Model, request: Request, entry: LogEntry, version: str, found: Found) -> Response:
    if found is None:
        raise errors.not_found(f"The sandbox does not serve {request.method} {request.path}.")
    service, (route, args) = entry.service, found
    if service in TAKE_CREDENTIALS:
        body = routing.parse_body(request)
    else:
        body = entry.body
        entry.principal = tokens.require_caller(model, request)
        routing.authorize(model, service, route, request, args)
    message = routing.decode(service, version, route, request, body)
    result = route.handler(model, Call(request, version, entry.path, args, message, entry.principal))
    return Response(200, routing.encode(service, version, route, result))
