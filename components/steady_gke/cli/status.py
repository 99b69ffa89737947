"""`steady-gke status`."""

import sys
from pathlib import Path

import click
from click.core import ParameterSource

from steady_gke.cli.common import Exit, folder_option, json_option, print_json, reporting, stack_option
from steady_gke.cli.stacks import all_option


@click.command()
@stack_option
@all_option
@click.option("--check", is_flag=True, help="Exit with 3 unless everything is ready.")
@click.option(
    "--concurrency", type=click.IntRange(min=1), default=16, show_default=True, help="With --all: stacks at a time."
)
@click.option(
    "--timeout",
    metavar="DURATION",
    default="30s",
    show_default=True,
    help="With --all: how long to wait for a stack's state, and for each part of a cluster.",
)
@folder_option
@json_option
def command(
    stack: str | None, every: bool, check: bool, concurrency: int, timeout: str, folder: Path | None, as_json: bool
) -> None:
    """Show what is ready, what is awaited, and what to do next.

    Read-only, and works while another run holds the lock. Exits with 0 whatever it finds, unless you pass --check.

    With --all, it prints one table of every stack's clusters, and exits with 1 if any could not be read.
    """
    from steady_gke.automation import Overview, Stack, status_all

    with reporting(as_json):
        _check_options(stack, every)
        found = (
            status_all(folder or ".", concurrency=concurrency, timeout=timeout)
            if every
            else Stack.in_folder(folder, stack).status()
        )
    if as_json:
        print_json(found)
    elif isinstance(found, Overview):
        from steady_gke.cli import status_table

        click.echo("\n".join(status_table.lines(found)))
    else:
        from steady_gke.cli import status_text

        click.echo("\n".join(status_text.lines(found)))
    if isinstance(found, Overview) and not found.complete:
        sys.exit(Exit.FAILED)
    sys.exit(Exit.FOUND if check and not found.ready else Exit.OK)


def _check_options(stack: str | None, every: bool) -> None:
    from steady_gke.automation.errors import invalid

    if every and stack is not None:
        raise invalid("--all", "reads every stack. Leave out either it or --stack.")
    for name in () if every else ("concurrency", "timeout"):
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise invalid(f"--{name}", "applies only with --all.")
