"""`steady-gke sandbox`."""

import sys
import textwrap
from pathlib import Path

import click

from steady_gke.sandbox import extra
from steady_gke.sandbox.problems import SandboxError


@click.group("sandbox")
def command() -> None:
    """Rehearse against a local stand-in for Google Cloud."""


@command.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the cloud and Pulumi's state in this folder between runs. If a sandbox is running there, join it.",
)
@click.option("--speed", type=float, metavar="N", help="Simulated seconds for each real one.  [default: 60]")
@click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="NAME",
    help="Make Google misbehave during this run. Repeatable; `steady-gke sandbox faults` lists them.",
)
@click.option(
    "--world",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML or JSON file of what a new cloud holds: projects, networks, groups.",
)
@click.option(
    "--kubernetes",
    type=click.Choice(["real", "light"]),
    help="A real kube-apiserver for each cluster, or a small imitation.  [default: real]",
)
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def run(
    directory: Path | None,
    speed: float | None,
    faults: tuple[str, ...],
    world: Path | None,
    kubernetes: str | None,
    arguments: tuple[str, ...],
) -> None:
    """Run COMMAND with its environment pointed at the sandbox, and exit with its code.

    \b
    steady-gke sandbox run --dir .sandbox --fault stockout -- pulumi up
    steady-gke sandbox run --dir .sandbox -- kubectl get nodes
    """
    _require_extra()
    from steady_gke.sandbox import session

    try:
        options = {
            "speed": speed,
            "faults": list(faults) or None,
            "world": world and session.read_world(world),
            "kubernetes": kubernetes,
        }
        given = {name: value for name, value in options.items() if value is not None}
        sys.exit(session.run(arguments, directory, given))
    except SandboxError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)


@command.command("faults")
def list_faults() -> None:
    """List the faults, with their settings and defaults. Set them as in --fault NAME:KEY=VALUE,KEY=VALUE."""
    _require_extra()
    from steady_gke.sandbox.cloud import FAULTS

    for name, kind in FAULTS.items():
        options = ", ".join(f"{key}={_choices(value)}" for key, value in kind.settings.items())
        click.echo(click.style(name, bold=True) + (f"  ({options})" if options else ""))
        click.echo(textwrap.indent(textwrap.fill(kind.description, 96), "    "))


def _choices(setting: str | float | tuple[str, ...]) -> str:
    from steady_gke.sandbox.cloud.values import NEVER

    return "|".join(setting) if isinstance(setting, tuple) else "never" if setting == NEVER else str(setting)


def _require_extra() -> None:
    if problem := extra.missing():
        raise click.ClickException(problem)
