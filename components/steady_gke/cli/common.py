"""What the commands share. It imports little, because `--help` loads every command."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import click

from steady_gke.errors import Diagnosis, Failure, Kind


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    INVALID = 2
    FOUND = 3
    LOCKED = 4
    INTERRUPTED = 130


_EXITS = {Kind.INVALID_INPUT: Exit.INVALID, Kind.LOCKED: Exit.LOCKED, Kind.INTERRUPTED: Exit.INTERRUPTED}
_CTRL_C = Diagnosis(Kind.INTERRUPTED, "The command was stopped with Ctrl-C.", rerun_helps=True)

stack_option = click.option("--stack", "-s", metavar="NAME", help="The stack.  [default: the selected one]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, also for an error.")
folder_option = click.option(
    "--cwd",
    "-C",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The Pulumi project's folder.  [default: the current one]",
)


def exit_code(failure: Failure) -> Exit:
    return _EXITS.get(failure.diagnosis.kind, Exit.FAILED)


def print_json(value: object) -> None:
    from steady_gke.automation import to_json

    click.echo(json.dumps(to_json(value), indent=2))


@contextmanager
def reporting(as_json: bool) -> Iterator[None]:
    """Turns a failure into its diagnosis and an exit code."""
    from steady_gke.automation.errors import as_stack_error

    try:
        yield
    except (Failure, KeyboardInterrupt) as ending:
        error = as_stack_error(ending if isinstance(ending, Failure) else Failure(_CTRL_C))
        if as_json:
            print_json({"error": error})
        else:
            click.echo(str(error), err=True)
        sys.exit(exit_code(error))
