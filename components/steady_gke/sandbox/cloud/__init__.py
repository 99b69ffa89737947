"""Google's APIs as a pure in-memory model: no sockets, no threads and no time but the clock that it is given."""

from steady_gke.sandbox.cloud.cloud import Cloud
from steady_gke.sandbox.cloud.control_planes import ControlPlanes, Credentials, Endpoints, View, token_issuer
from steady_gke.sandbox.cloud.faults import FAULTS
from steady_gke.sandbox.cloud.messages import DropConnection, LogEntry, Request, Response

__all__ = [
    "FAULTS",
    "Cloud",
    "ControlPlanes",
    "Credentials",
    "DropConnection",
    "Endpoints",
    "LogEntry",
    "Request",
    "Response",
    "View",
    "token_issuer",
]
