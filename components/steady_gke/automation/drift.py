"""Where the cloud differs from what the last `up` applied, from state and Google alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from steady_gke.automation.reading import reading, side_by_side
from steady_gke.automation.state import Resource, State
from steady_gke.clients.google import Google
from steady_gke.errors import Failure, Kind
from steady_gke.providers.control_plane import cluster_spec
from steady_gke.providers.pool import pool_spec
from steady_gke.reconcile.belongings import BELONGINGS
from steady_gke.reconcile.drift import Sighting, look_at_cluster, look_at_pool

_HIDDEN = "[secret]"


@dataclass(frozen=True)
class Difference:
    subject: str
    field: str
    """A field of Google's object, or `exists`."""
    wanted: Any
    live: Any
    inputs: tuple[str, ...] = ()
    urn: str = ""


@dataclass(frozen=True)
class Drift:
    stack: str
    differences: tuple[Difference, ...]
    unread: tuple[str, ...]
    """What could not be compared, and why."""

    @property
    def drifted(self) -> bool:
        return bool(self.differences)


def of_stack(name: str, state: State, google: Google) -> Drift:
    def look(resource: Resource) -> list[Difference] | str:
        compare = _COMPARISONS.get(resource.kind or resource.type)
        try:
            found = reading(google, resource.name).read(partial(compare, google, resource)) if compare else []
        except Failure as failure:
            if failure.diagnosis.kind is Kind.CREDENTIALS:
                raise
            return failure.diagnosis.summary
        return [replace(each, urn=resource.urn) for each in found]

    results = side_by_side(look, [each for each in state.resources if each.is_standing])
    differences = [each for result in results if isinstance(result, list) for each in result]
    return Drift(name, tuple(differences), tuple(result for result in results if isinstance(result, str)))


def _gone(subject: str) -> list[Difference]:
    return [Difference(subject, "exists", True, False)]


def _sighted(subject: str, resource: Resource, sighting: Sighting | None) -> list[Difference]:
    if sighting is None:
        return _gone(subject)
    found = [Difference(subject, each.path, each.after, each.before, each.inputs) for each in sighting.drift]
    return list(map(_hide, found)) if resource.holds_secret("body") else found


def _hide(difference: Difference) -> Difference:
    return replace(difference, wanted=_HIDDEN, live=_HIDDEN)


def _control_plane(google: Google, resource: Resource) -> list[Difference]:
    spec = cluster_spec(resource.outputs, recorded=resource.outputs["gke_id"])
    return _sighted(f"Cluster {spec.ref.name}", resource, look_at_cluster(google, spec))


def _pool(google: Google, resource: Resource) -> list[Difference]:
    spec = pool_spec(resource.outputs, olds=resource.outputs)
    return _sighted(f"Pool {spec.name} of cluster {spec.ref.name}", resource, look_at_pool(google, spec))


def _belonging(google: Google, resource: Resource) -> list[Difference]:
    kind, inputs = BELONGINGS[resource.type], resource.inputs
    if not (resource.is_ours and kind.is_named_by(inputs)):
        return []
    subject, live = f"{kind.noun} {kind.id(inputs)}", kind.find(google, inputs)
    if live is None:
        return _gone(subject)
    found = [Difference(subject, *each) for each in kind.differences(inputs, live)]
    return [_hide(each) if resource.holds_secret(each.field) else each for each in found]


_COMPARISONS: dict[str, Callable[[Google, Resource], list[Difference]]] = {
    "ControlPlane": _control_plane,
    "Pool": _pool,
    **dict.fromkeys(BELONGINGS, _belonging),
}
