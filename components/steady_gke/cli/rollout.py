"""`steady-gke rollout`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steady_gke.cli import stacks
from steady_gke.cli.common import Exit, exit_code, folder_option, json_option, print_json, reporting

if TYPE_CHECKING:
    from steady_gke.automation import Rollout


@click.command()
@stacks.names_argument
@stacks.more_option
@stacks.all_option
@click.option("--wave", "waves", multiple=True, metavar="STACK,...", help="One wave. Repeat it, in order.")
@click.option(
    "--wave-size",
    "sizes",
    multiple=True,
    type=click.IntRange(min=1),
    metavar="N",
    help="Split the other stacks into waves of N, after any --wave. Repeat it to let them grow.  [default: one wave]",
)
@stacks.concurrency_option
@click.option("--preview", is_flag=True, help="Change nothing: preview every stack, and list what is disruptive.")
@click.option("--allow-disruptive", is_flag=True, help="Let changes delete, replace, roll or evict what exists.")
@stacks.fail_on_option
@click.option(
    "--soak", metavar="DURATION", help="After each wave, its clusters must be healthy this long, such as 30m."
)
@click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="COMMAND",
    help="After each wave and its soak, this shell command must succeed for each stack. "
    "It gets STEADY_GKE_STACK, STEADY_GKE_CONTEXTS and KUBECONFIG.",
)
@click.option("--check-timeout", default="30m", show_default=True, metavar="DURATION", help="For each stack's check.")
@folder_option
@json_option
def command(
    names: tuple[str, ...],
    more: tuple[str, ...],
    every: bool,
    waves: tuple[str, ...],
    sizes: tuple[int, ...],
    concurrency: int,
    preview: bool,
    allow_disruptive: bool,
    fail_on: tuple[str, ...],
    soak: str | None,
    checks: tuple[str, ...],
    check_timeout: str,
    folder: Path | None,
    as_json: bool,
) -> None:
    """Run `up` on many stacks, in waves, and halt at a failure.

    Without names, it runs the selected stack. Run the same command again to continue after a failure.

    \b
    steady-gke rollout --wave canary --all --wave-size 5
    steady-gke rollout --wave canary --all --soak 30m --check ./smoke-test.sh
    steady-gke rollout --all --preview --json

    Exits with 0 if every stack is done, 3 for a change that is not allowed, 4 for a locked stack, 2 for an
    invalid config, and 1 for any other failure, such as a failed soak or check.
    """
    from steady_gke.automation import rollout
    from steady_gke.automation.errors import invalid
    from steady_gke.cli.rollout_table import RolloutTable

    with reporting(as_json):
        # Click would keep the last one, and drop the others without a word.
        if len(checks) > 1:
            raise invalid("--check", "is given more than once. Join the commands with &&.")
        planned = stacks.chosen_stacks(folder, [*names, *more], every, waves, sizes)
        with RolloutTable([[stack.name for stack in wave] for wave in planned]) as table:
            done = rollout(
                planned,
                concurrency=concurrency,
                preview=preview,
                allow_disruptive=allow_disruptive,
                fail_on=fail_on,
                soak=soak,
                check=checks[0] if checks else None,
                check_timeout=check_timeout,
                on_event=table.on_event,
            )
    if as_json:
        print_json(done)
    else:
        _show(done, preview, proves=soak is not None or bool(checks))
    sys.exit(_exit_code(done, allow_disruptive))


def _show(done: "Rollout", preview: bool, *, proves: bool) -> None:
    for each in done.outcomes:
        if each.error:
            click.echo(f"\n{each.stack}: {each.error}")
        for disruption in each.result.disruptions if each.result else ():
            click.echo(f"{each.stack}: {disruption}")
    count = sum(each.result is not None if preview else each.state == "done" for each in done.outcomes)
    summary = f"{count} of {len(done.outcomes)} stacks {'previewed' if preview else 'done'}."
    if preview and proves:
        summary += " A preview runs no soak and no check."
    if unproven := [each.stack for each in done.outcomes if each.state == "unproven"]:
        summary += f" Applied, but not proven: {', '.join(unproven)}."
    rerun = "continues, and proves each wave again" if proves else "continues from here"
    click.echo(summary if done.ok or preview else f"\nHalted: {summary} The same command {rerun}.")


def _exit_code(done: "Rollout", allow_disruptive: bool) -> Exit:
    from steady_gke.automation import Disruptive

    if failures := [error for error in done.errors.values() if not isinstance(error, Disruptive)]:
        return exit_code(failures[0])
    return Exit.FOUND if done.errors or (done.disruptions and not allow_disruptive) else Exit.OK
