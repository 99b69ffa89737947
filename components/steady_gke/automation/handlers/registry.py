"""The handler of each kind of resource."""

from steady_gke.automation.handlers import access, cluster, fleet, gcp, identity, in_cluster, pool
from steady_gke.automation.handlers.base import Handler
from steady_gke.automation.pulumi_cli.state import Resource

HANDLERS: dict[str, Handler] = {
    **cluster.HANDLERS,
    **access.HANDLERS,
    **pool.HANDLERS,
    **identity.HANDLERS,
    **fleet.HANDLERS,
    **in_cluster.HANDLERS,
    **gcp.HANDLERS,
}
"""By the name in `stored.kinds`, or by the type token for another provider's resource."""


def handler_of(resource: Resource) -> Handler:
    """Returns the resource's handler, or one that does nothing."""
    return HANDLERS.get(resource.kind or resource.type, Handler())
