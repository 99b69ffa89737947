"""The status of one stack, as text."""

from collections.abc import Iterator
from datetime import UTC, datetime

import click

from steady_gke.automation import Lifecycle, Part, PoolVersions, Status

_COLOURS = {"ready": "green", "waiting": "yellow", "unknown": "yellow"}


def lines(status: Status) -> Iterator[str]:
    yield f"Stack {status.stack}: {'; '.join(map(str, status.locks or ())) or status.activity}"
    for cluster in status.clusters:
        place = f" ({cluster.project}, {cluster.location})" if cluster.project else ""
        yield f"\nCluster {cluster.name}{place}: {_state(cluster.state)}"
        for part in cluster.parts:
            yield from _part_lines(part)
        if cluster.lifecycle:
            yield from _lifecycle_lines(cluster.lifecycle)
    if not status.clusters:
        yield "It has no clusters."
    if status.next_step:
        yield f"\nNext: {status.next_step}"


def colour_of(state: str) -> str:
    return _COLOURS.get(state, "red")


def has_passed(date: str) -> bool:
    return bool(date) and date < datetime.now(UTC).date().isoformat()


def _part_lines(part: Part) -> Iterator[str]:
    yield f"  {part.name}: {_state(part.state)}, {part.detail}{_versions(part.versions) if part.versions else ''}"
    labelled = {
        "Since": [part.since],
        "Operation": [part.operation],
        "Google said": part.google_said,
        "Seen": part.evidence,
        "Left over": part.leftovers,
        "Likely cause": [part.cause],
        "Next": [part.next_step],
    }
    for label, values in labelled.items():
        yield from (f"    {label}: {' '.join(value.split())}" for value in values if value)


def _versions(pool: PoolVersions) -> str:
    if not pool.nodes:
        why = "its nodes were not read" if pool.nodes is None else "it has no nodes"
        return f"; the pool's version is {pool.version}, and {why}" if pool.version else ""
    if len(pool.nodes) == 1:
        return f"; nodes at {next(iter(pool.nodes))}"
    return f"; nodes: {', '.join(f'{count} at {version}' for version, count in pool.nodes.items())}"


def _lifecycle_lines(lifecycle: Lifecycle) -> Iterator[str]:
    """Only what needs attention. `--all` and `--json` have every date."""
    if lifecycle.emulated_version:
        yield f"  The control plane emulates {lifecycle.emulated_version}."
    if has_passed(lifecycle.end_of_support):
        yield f"  Support for this version ended on {lifecycle.end_of_support}."


def _state(state: str) -> str:
    return click.style(state, fg=colour_of(state))
