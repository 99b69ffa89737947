"""Injects the faults that act on requests and responses of any API."""

import copy
import random
import re
from typing import Any

from steady_gke.sandbox.cloud.errors import Refusal
from steady_gke.sandbox.cloud.faults import Fault
from steady_gke.sandbox.cloud.messages import DropConnection, LogEntry, Response
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.state import Feature, Membership, Operation
from steady_gke.sandbox.cloud.values import clone, dig, last_part, put

_MESSAGES = {
    401: "Request had invalid authentication credentials.",
    403: "The caller does not have permission",
    404: "Requested entity was not found.",
    429: "Quota exceeded for quota metric 'Requests' and limit 'Requests per minute'.",
    500: "Internal error encountered.",
    503: "The service is currently unavailable.",
}
_SPARSE_SERVICES = ("container", "compute", "gkehub")
_NEVER_OPTIONAL = frozenset({"name", "status", "done", "error"})
_MAPS = frozenset({"labels", "resourceLabels", "metadata"})


class Injector:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._responses: dict[str, list[tuple[float, Response]]] = {}
        self._fleet_before: tuple[dict[str, Membership], dict[str, Feature]] | None = None

    def before(self, entry: LogEntry) -> None:
        self._fail_or_drop(entry, "before")
        state, ignored = (
            self._model.state,
            entry.write and entry.service == "gkehub" and self._triggered("ignore", entry),
        )
        self._fleet_before = copy.deepcopy((state.memberships, state.features)) if ignored else None

    def after(self, entry: LogEntry, response: Response, started: Operation | None) -> Response:
        """Applies faults to a handled request. It may change `response`, which must share no data with the state."""
        if not self._model.faults.active:
            return response
        if entry.method == "GET" and self._model.faults.is_on("stale"):
            response = self._stale(entry, response)
        if response.status >= 400:
            return response
        if started:
            self._fail_or_slow_operation(entry, started)
            self._ignore_update(entry, started)
        if self._fleet_before:
            self._model.state.memberships, self._model.state.features = self._fleet_before
        if entry.service in _SPARSE_SERVICES:
            self._make_sparse(entry, response.body)
        if entry.write and self._holds(entry):
            return Response(response.status, response.body, held=True)
        self._fail_or_drop(entry, "after")
        return response

    def _triggered(self, name: str, entry: LogEntry, when: str = "") -> Fault | None:
        matching = [
            fault for fault in self._model.faults.named(name) if fault.text("when") == when and _matches(fault, entry)
        ]
        for fault in matching:
            fault.seen += 1
        return next((fault for fault in matching if fault.seen >= fault.number("nth") and fault.consume()), None)

    def _fail_or_drop(self, entry: LogEntry, when: str) -> None:
        if not self._model.faults.active:
            return
        if self._triggered("drop", entry, when) or (when == "after" and self._triggered("dropped-answer", entry)):
            raise DropConnection
        if fault := self._triggered("fail", entry, when):
            code = int(fault.number("status"))
            raise Refusal(code, fault.text("message") or _MESSAGES.get(code, "The request failed."), fault.text("code"))

    def _holds(self, entry: LogEntry) -> bool:
        matching = [fault for fault in self._model.faults.named("hold") if _matches(fault, entry)]
        for fault in matching:
            fault.seen += 1
        return any(fault.seen == fault.number("write") and fault.consume() for fault in matching)

    def _fail_or_slow_operation(self, entry: LogEntry, operation: Operation) -> None:
        if fault := self._triggered("fail-operation", entry):
            operation.error = {"code": 13, "message": fault.text("message")}
            operation.takes_effect = False
        if fault := self._triggered("slow-operation", entry):
            operation.end += fault.number("minutes") * 60

    def _ignore_update(self, entry: LogEntry, operation: Operation) -> None:
        if operation.type.startswith(("CREATE_", "DELETE_")) or not (fault := self._triggered("ignore", entry)):
            return
        if not (field := fault.text("field")):
            operation.changes, operation.size = {}, None
        elif field.partition(".")[0] in operation.changes:
            cluster = self._model.state.clusters[operation.cluster]
            target = cluster.pools[operation.pool] if operation.pool else cluster
            put(operation.changes, field, clone(dig(target.body, field)))

    def _stale(self, entry: LogEntry, response: Response) -> Response:
        """Returns an earlier response if the fault `stale` triggers, or else this one.

        It keeps the last two different responses to each read, each with the time at which it was last true.
        """
        responses = self._responses.setdefault(f"{entry.service} {entry.cluster} {entry.path} {entry.query}", [])
        responses[:] = [each for each in responses if each[1] != response][-1:]
        responses.append((self._model.now, Response(response.status, clone(response.body))))
        time, earlier = responses[0]
        longest = max(fault.number("seconds") for fault in self._model.faults.named("stale"))
        if len(responses) == 2 and self._model.now - time <= longest and self._triggered("stale", entry):
            return Response(earlier.status, clone(earlier.body))
        return response

    def _make_sparse(self, entry: LogEntry, body: Any) -> None:
        for fault in self._model.faults.named("sparse-response"):
            listed = body.get(last_part(entry.path))
            for resource in listed if isinstance(listed, list) else [body]:
                if dig(resource, fault.text("field")) is not None:
                    put(resource, fault.text("field"), None)
            if rate := fault.number("rate"):
                _drop_fields(body, rate, _NEVER_OPTIONAL | set(fault.text("keep").split("+")), self._model.random())


def _matches(fault: Fault, entry: LogEntry) -> bool:
    return (
        fault.text("service") in ("", entry.service)
        and fault.text("method").upper() in ("", entry.method)
        and fault.text("only") != ("reads" if entry.write else "writes")
        and re.search(fault.text("path"), entry.path) is not None
    )


def _drop_fields(value: Any, rate: float, keep: frozenset[str], rng: random.Random) -> None:
    if isinstance(value, list):
        for item in value:
            _drop_fields(item, rate, keep, rng)
    elif isinstance(value, dict):
        # Sorted, so that a seed drops the same fields in whatever order a client sent them.
        for key in sorted(value):
            if key not in keep and rng.random() < rate:
                del value[key]
            elif key not in _MAPS:
                _drop_fields(value[key], rate, keep, rng)
