"""`steady-gke status`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steady_gke.cli.common import Exit, folder_option, json_option, print_json, reporting, stack_option

if TYPE_CHECKING:
    from steady_gke.automation import Part, Status

_COLOURS = {"ready": "green", "waiting": "yellow", "unknown": "yellow"}


@click.command()
@stack_option
@click.option("--check", is_flag=True, help="Exit with 3 unless everything is ready.")
@folder_option
@json_option
def command(stack: str | None, check: bool, folder: Path | None, as_json: bool) -> None:
    """Show what is ready, what is awaited, and what to do next.

    Read-only, and works while another run holds the lock. Exits with 0 whatever it finds, unless you pass --check.
    """
    from steady_gke.automation import Stack

    with reporting(as_json):
        found = Stack.in_folder(folder, stack).status()
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(_lines(found)))
    sys.exit(Exit.FOUND if check and not found.ready else Exit.OK)


def _lines(status: "Status") -> Iterator[str]:
    yield f"Stack {status.stack}: {'; '.join(map(str, status.locks or ())) or status.activity}"
    for cluster in status.clusters:
        place = f" ({cluster.project}, {cluster.location})" if cluster.project else ""
        yield f"\nCluster {cluster.name}{place}: {_state(cluster.state)}"
        for part in cluster.parts:
            yield from _part_lines(part)
    if not status.clusters:
        yield "It has no clusters."
    if status.next_step:
        yield f"\nNext: {status.next_step}"


def _part_lines(part: "Part") -> Iterator[str]:
    yield f"  {part.name}: {_state(part.state)}, {part.detail}"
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


def _state(state: str) -> str:
    return click.style(state, fg=_COLOURS.get(state, "red"))
