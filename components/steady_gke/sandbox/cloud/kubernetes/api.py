"""A light Kubernetes API. It keeps any object, checks no schema, and merges patches without regard to list keys."""

import re
from typing import Any

from steady_gke.sandbox.cloud import deprecations, errors
from steady_gke.sandbox.cloud.container import versions
from steady_gke.sandbox.cloud.iam import federation, tokens
from steady_gke.sandbox.cloud.kubernetes import apply, pods, scheduler, selectors, view
from steady_gke.sandbox.cloud.kubernetes.store import REVISIONS, Store
from steady_gke.sandbox.cloud.messages import DropConnection, Json, LogEntry, Request, Response
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.values import dig, merge_patch, present, whole_seconds

_PATH = re.compile(
    r"/(?:api|apis/[^/]+)/v\w+(?:/namespaces/(?P<namespace>[^/]+)(?=/))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<part>[^/]+))?"
)
_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}
_PERMISSION_NAMES = {
    "configmaps": "configMaps",
    "serviceaccounts": "serviceAccounts",
    pods.BUDGETS: "podDisruptionBudgets",
    "mutatingwebhookconfigurations": "mutatingWebhookConfigurations",
    "validatingwebhookconfigurations": "validatingWebhookConfigurations",
}
_SUCCESS = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success"}


def is_write(request: Request) -> bool:
    return request.method != "GET" and not request.path.endswith("/token") and "dryRun" not in request.query


def serve(model: Model, request: Request, entry: LogEntry, endpoint: str) -> Response:
    cluster = model.state.clusters.get(entry.cluster)
    open_endpoints = view.reachable(model, cluster) if cluster else frozenset()
    if cluster is None or not (endpoint in open_endpoints if endpoint else open_endpoints):
        raise DropConnection
    if (principal := tokens.principal_of(model, request.bearer)) is None:
        raise errors.Refusal(401, "Unauthorized")
    entry.principal = principal
    if request.path in ("/readyz", "/livez", "/healthz"):
        return Response(200, "ok")
    if request.path == "/metrics":
        return Response(200, deprecations.metrics(model, cluster))
    if request.path.rstrip("/") == "/version":
        version = cluster.body["currentMasterVersion"]
        return Response(200, {"major": "1", "minor": str(versions.minor(version)), "gitVersion": f"v{version}"})
    store, parts = Store(model, cluster), _PATH.fullmatch(request.path)
    if parts is None or request.method not in _VERBS or (parts["plural"] == REVISIONS and not store.has_mesh_kind):
        raise errors.not_found("the server could not find the requested resource")
    namespace, plural, name, part = (value or "" for value in parts.groups())
    _authorize(model, principal, request.method, plural, name, part)
    pods.run_controllers(store)
    before, commit = (dict(cluster.objects), dict(cluster.field_owners)), False
    try:
        response = _dispatch(store, request, entry.body, namespace, plural, name, part)
        commit = "dryRun" not in request.query
    finally:
        if not commit:
            cluster.objects, cluster.field_owners = before
    return response


def _authorize(model: Model, principal: str, method: str, plural: str, name: str, part: str) -> None:
    verb = {"token": "createToken", "eviction": "evict"}.get(part) or (
        _VERBS[method] if name or method != "GET" else "list"
    )
    permission = f"container.{_PERMISSION_NAMES.get(plural, plural)}.{verb}"
    if permission in model.world.denied_permissions:
        user = principal.partition(":")[2]
        raise errors.Refusal(
            403, f'{plural} is forbidden: User "{user}" requires one of ["{permission}"] permission(s).'
        )


def _dispatch(store: Store, request: Request, body: Any, namespace: str, plural: str, name: str, part: str) -> Response:
    if request.method in ("POST", "PUT", "PATCH") and not isinstance(body, dict):
        raise errors.Refusal(415, "The sandbox's light Kubernetes API takes only JSON objects.")
    if not name and request.method == "GET":
        return Response(200, _list(store, request, namespace, plural))
    if not name and request.method == "POST":
        return Response(201, _create(store, namespace, plural, body))
    current = store.get(plural, namespace, name)
    if name and request.method == "PATCH" and "apply-patch" in request.header("content-type"):
        target = current or _create(store, namespace, plural, {"metadata": {"name": name}})
        return Response(200 if current else 201, apply.apply(store, request, plural, target, body))
    if current is None:
        raise errors.Refusal(404, f'{plural} "{name}" not found', detail={"name": name, "kind": plural})
    version = dig(current, "metadata.resourceVersion")
    if dig(body, "metadata.resourceVersion", version) != version:
        raise errors.Refusal(409, f'Operation cannot be fulfilled on {plural} "{name}": the object has been modified')
    match request.method, plural, part:
        case "GET", _, "" | "status":
            return Response(200, current)
        case "PATCH", _, "" | "status":
            return Response(200, apply.updated(store, plural, current, store.patch(plural, current, body)))
        case "PUT", _, "" | "status":
            kept = {key: value for key, value in current["metadata"].items() if key not in ("labels", "annotations")}
            written = store.write(plural, merge_patch(body, {"metadata": kept}))
            return Response(200, apply.updated(store, plural, current, written))
        case "DELETE", "pods", "":
            pods.remove(store, current)
        case "DELETE", _, "":
            store.delete(plural, current)
        case "POST", "pods", "eviction":
            pods.evict(store, current)
        case "POST", "serviceaccounts", "token":
            return Response(201, _token(store, current, body))
        case _:
            raise errors.Refusal(405, "the server does not allow this method on the requested resource")
    return Response(201 if request.method == "POST" else 200, _SUCCESS)


def _list(store: Store, request: Request, namespace: str, plural: str) -> Json:
    labels = {"matchExpressions": selectors.parse(request.param("labelSelector"))}
    fields = selectors.parse(request.param("fieldSelector"))
    items = [
        item
        for item in store.items(plural, namespace)
        if store.key(plural, item) > request.param("continue")
        and selectors.selects(labels, item)
        and selectors.selects_fields(fields, item)
    ]
    limit = int(request.param("limit")) if request.param("limit").isdecimal() else 0
    cursor = store.key(plural, items[limit - 1]) if 0 < limit < len(items) else ""
    return {
        "kind": "List",
        "apiVersion": "v1",
        "metadata": present(**{"continue": cursor}),
        "items": items[: limit or None],
    }


def _create(store: Store, namespace: str, plural: str, body: Json) -> Json:
    if not (name := dig(body, "metadata.name")):
        raise errors.Refusal(422, "metadata.name: Required value", reason="Invalid")
    if namespace and store.get("namespaces", "", namespace) is None:
        raise errors.Refusal(
            404, f'namespaces "{namespace}" not found', detail={"name": namespace, "kind": "namespaces"}
        )
    if plural == "pods":
        scheduler.cpu_request(body)  # Refuses a malformed quantity.
    if store.get(plural, namespace, name):
        raise errors.Refusal(409, f'{plural} "{name}" already exists', reason="AlreadyExists")
    return store.write(plural, merge_patch(body, {"metadata": {"namespace": namespace or None}}))


def _token(store: Store, account: Json, body: Json) -> Json:
    lifetime, now = dig(body, "spec.expirationSeconds", 3600), int(store.model.now)
    if lifetime < 600:
        raise errors.Refusal(
            422, "spec.expirationSeconds: may not specify a duration less than 10 minutes", reason="Invalid"
        )
    subject = "system:serviceaccount:{namespace}:{name}".format_map(account["metadata"])
    claims = {"sub": subject, "aud": dig(body, "spec.audiences", ["kubernetes"]), "iat": now, "exp": now + lifetime}
    status = {"token": federation.sign(store.cluster, claims), "expirationTimestamp": whole_seconds(now + lifetime)}
    return {**body, "status": status}
