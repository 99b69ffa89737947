"""/sandbox/v1/: the model's own controls, for a caller in another process."""

import dataclasses
from typing import TYPE_CHECKING

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.messages import Json, Request, Response
from steady_gke.sandbox.cloud.routing import parse_body

if TYPE_CHECKING:
    from steady_gke.sandbox.cloud.cloud import Cloud


def handle(cloud: "Cloud", request: Request, path: str) -> Response:
    try:
        body = parse_body(request) or {}
        if not isinstance(body, dict):
            raise errors.invalid("The body must be a JSON object.")
        return Response(200, _run(cloud, request.method, path, body))
    except (ValueError, TypeError) as error:
        return Response(400, errors.invalid(str(error)).body("sandbox"))
    except errors.Refusal as refusal:
        return Response(refusal.code, refusal.body("sandbox"))


def _run(cloud: "Cloud", method: str, path: str, body: Json) -> Json:
    match method, *path.split("/"):
        case "GET", "log":
            return {"requests": [dataclasses.asdict(entry) for entry in cloud.log]}
        case "GET", "inventory":
            return cloud.inventory()
        case "GET", "clusters":
            return cloud.clusters()
        case "GET", "operations":
            return {"operations": cloud.operations()}
        case "GET", "faults":
            return {"faults": [dataclasses.asdict(fault) for fault in cloud.faults]}
        case "GET", "hold":
            return {"holding": cloud.holding}
        case "POST", "tokens":
            return {"token": cloud.issue_token(**body)}
        case "POST", "faults":
            cloud.add_fault(str(body.get("fault", "")))
        case "DELETE", "faults":
            cloud.clear_faults()
        case "DELETE", "faults", name:
            cloud.remove_fault(name)
        case "POST", "release":
            cloud.release()
        case "POST", "controls", name:
            cloud.control(name, **body)
        case _:
            raise errors.not_found(f"The sandbox has no control {method} {path}.")
    return {}
