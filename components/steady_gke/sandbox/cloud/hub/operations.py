"""The fleet API's long-running operations."""

import functools
import re
from collections.abc import Callable

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call
from steady_gke.sandbox.cloud.values import camel_case, clone, timestamp

_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_VERBS = {"POST": "create", "PATCH": "update", "DELETE": "delete"}
_TYPES = "type.googleapis.com/google.cloud.gkehub.v1."


def missing(path: str) -> errors.Refusal:
    return errors.not_found(f"Resource '{path}' was not found")


def long_running(write: Callable[[Model, Call], Json]) -> Callable[[Model, Call], Json]:
    """Wraps a handler that returns the resource. A repeated requestId gets the first operation again."""

    @functools.wraps(write)
    def handler(model: Model, call: Call) -> Json:
        request_id = call.request.param("requestId")
        if request_id and not _UUID.fullmatch(request_id):
            raise errors.invalid("The request ID must be a valid UUID.")
        if request_id in model.state.hub_requests:
            return model.job(model.state.hub_requests[request_id])
        resource = write(model, call)
        name = f"projects/{call['project']}/locations/{call['location']}/operations/{model.operation_name()}"
        if request_id:
            model.state.hub_requests[request_id] = name
        verb = _VERBS[call.request.method]
        metadata = {"@type": f"{_TYPES}OperationMetadata", "verb": verb, "target": resource["name"]}
        kind = "Feature" if "/features/" in resource["name"] else "Membership"
        response = {"@type": _TYPES + kind, **clone(resource)}
        if verb == "delete":
            response = {"@type": "type.googleapis.com/google.protobuf.Empty"}
        body = {"name": name, "metadata": {**metadata, "createTime": timestamp(model.now)}, "done": False}
        return model.start_job(name, body, model.after("HUB"), {"done": True, "response": response})

    return handler


def get(model: Model, call: Call) -> Json:
    return model.job(call.resource)


def masked_fields(call: Call, allowed: tuple[str, ...]) -> list[str]:
    mask = camel_case(call.request.param("updateMask")).split(",")
    if not set(mask) <= set(allowed):
        raise errors.invalid(f"The update mask must name some of: {', '.join(allowed)}.")
    return mask
