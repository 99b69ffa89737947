"""`steady-gke recover`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steady_gke.cli.common import Exit, folder_option, json_option, print_json, reporting, stack_option

if TYPE_CHECKING:
    from steady_gke.automation.pulumi_cli.locks import Locks

_CANNOT_SEE = (
    "steady-gke cannot see whether the run has ended, as it may be on another machine. It releases the lock either "
    "way, so make sure yourself."
)


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask. Needed without a terminal.")
@stack_option
@folder_option
@json_option
def command(yes: bool, stack: str | None, folder: Path | None, as_json: bool) -> None:
    """After a kill, make `pulumi up` and `pulumi destroy` work again.

    Shows who holds the lock, releases it, clears the pending operations, and imports the service accounts, grants,
    firewall rules and APIs that the killed run created. It changes nothing in the cloud, and imports nothing that was
    there before. It cannot see whether a run on another machine has ended.

    Exits with 0 when it is done, 1 if you decline, and 4 if it sees that a run is still in progress.
    """
    from steady_gke.automation import Stack
    from steady_gke.automation.errors import invalid

    with reporting(as_json):
        chosen = Stack.in_folder(folder, stack)
        if not yes and not sys.stdin.isatty():
            raise invalid("--yes", f"is needed without a terminal. Pass it if no run is at work on {chosen.name}.")
        done = chosen.recover(on_locks=partial(_show_and_ask, chosen.name, yes))
    if as_json:
        print_json(done)
    elif done.released == () and not done.repairs:
        click.echo(f"Nothing to recover: {done.stack} is not locked, and no step was under way.")
    else:
        locks = ["any lock"] if done.released is None else [f"the lock of {lock.holder}" for lock in done.released]
        for line in (*(f"released {lock}" for lock in locks), *done.repairs):
            click.echo(f"  {line}")
        click.echo(f"Recovered {done.stack}. `pulumi up` continues, and `pulumi destroy` removes what was created.")


def _show_and_ask(stack: str, yes: bool, locks: "Locks") -> None:
    if locks is None:
        click.echo(f"The backend does not tell whether {stack} is locked.", err=True)
    for lock in locks or ():
        click.echo(f"{stack} is {lock}.", err=True)
    if locks is None or any(lock.alive is None for lock in locks):
        click.echo(_CANNOT_SEE, err=True)
    question = f"Releasing the lock of a run that is still at work can damage state. Recover {stack}?"
    if not yes and not click.confirm(question, err=True):
        click.echo("Nothing was changed.", err=True)
        sys.exit(Exit.FAILED)
