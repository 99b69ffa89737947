"""The handler of a cluster's address and CA."""

from steady_gke.automation.handlers.base import Handler, StatusContext
from steady_gke.automation.handlers.results import Part
from steady_gke.automation.pulumi_cli.state import Resource
from steady_gke.errors import Failure
from steady_gke.stored import addresses


def _status(context: StatusContext, access: Resource) -> Part | None:
    if access.component != "Cluster" or "subnets" in access.inputs:
        return None
    try:
        live = context.live_cluster().cluster
    except Failure:
        return None  # The control plane's part says why.
    if not addresses.renewals(access.outputs, live):
        return None
    return Part("credentials", "ready", "rotated; `steady-gke recover` stores the new address and CA")


HANDLERS = {"Access": Handler(status=_status)}
