"""The routes of the fleet API."""

from steady_gke.sandbox.cloud.hub import features, memberships, operations
from steady_gke.sandbox.cloud.routing import Route

_LOCATION = "projects/{project}/locations/{location}"

ROUTES = (
    Route("GET", _LOCATION + "/operations/{name}", operations.get, "gkehub.operations.get"),
    *(
        route
        for kind, module in (("features", features), ("memberships", memberships))
        for route in (
            Route("GET", f"{_LOCATION}/{kind}", module.list_all, f"gkehub.{kind}.list"),
            Route("POST", f"{_LOCATION}/{kind}", module.create, f"gkehub.{kind}.create"),
            Route("GET", f"{_LOCATION}/{kind}/{{name}}", module.get, f"gkehub.{kind}.get"),
            Route("PATCH", f"{_LOCATION}/{kind}/{{name}}", module.patch, f"gkehub.{kind}.update"),
            Route("DELETE", f"{_LOCATION}/{kind}/{{name}}", module.delete, f"gkehub.{kind}.delete"),
        )
    ),
)
