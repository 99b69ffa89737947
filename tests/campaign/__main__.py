"""`make campaign`: plays seeded schedules, prints the story of each that fails, and sums up."""

import contextlib
import functools
import gc
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from campaign.cli_runner import CliRunner
from campaign.configs import WORLD
from campaign.fake_runner import play_on_fake_clock
from campaign.play import play
from campaign.schedules import draw
from support.project import Project, thrifty_environment

_STORIES_SHOWN = 5


def _play_under_cli(environ, seed):
    with tempfile.TemporaryDirectory() as root, Project(Path(root), environ, world=WORLD) as project:
        return play(draw(seed, short=True), CliRunner(project))


def _play_faked(seed):
    return play_on_fake_clock(draw(seed))


@click.command()
@click.option("--cli", is_flag=True, help="Under the real Pulumi CLI, with short schedules.")
@click.option("--count", type=click.IntRange(1), help="How many schedules.  [default: 10000; with --cli, 100]")
@click.option("--first", default=0, help="The first seed.")
@click.option("--seed", type=int, help="Replay this one schedule, and tell its story.")
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes.")
def main(cli, count, first, seed, workers):
    if seed is not None and (count or first):
        raise click.UsageError("--seed replays one schedule. For several, give --first and --count.")
    seeds = [seed] if seed is not None else range(first, first + (count or (100 if cli else 10_000)))
    # Most of what lives is imported code, which the collector would go through again and again.
    gc.freeze()
    gc.set_threshold(50_000)
    counts, failed, started = Counter(), {}, time.monotonic()
    with contextlib.ExitStack() as stack:
        one = _play_faked
        if cli:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            one = functools.partial(_play_under_cli, thrifty_environment(folder))
        pool = stack.enter_context(multiprocessing.Pool(workers)) if workers > 1 else None
        reports = pool.imap_unordered(one, seeds, 1 if cli else 50) if pool else map(one, seeds)
        for done, report in enumerate(reports, 1):
            counts += report.counts
            if report.invariant:
                failed.setdefault(report.invariant, []).append(report.seed)
            if seed is not None or (report.invariant and sum(map(len, failed.values())) <= _STORIES_SHOWN):
                replay = f"make campaign ARGS='{'--cli ' * cli}--seed {report.seed}'"
                click.echo(f"\nSeed {report.seed} ({replay})\n{report.story}\n")
            if done % (5 if cli else 1000) == 0:
                click.echo(f"{done} of {len(seeds)} played, {sum(map(len, failed.values()))} failed", err=True)
        if pool:
            pool.close()
            pool.join()
    for name, number in sorted(counts.items()):
        click.echo(f"{number:8} {name}")
    for invariant, its_seeds in sorted(failed.items()):
        click.echo(f"{len(its_seeds):8} VIOLATED {invariant}: seeds {' '.join(map(str, sorted(its_seeds)[:30]))}")
    took = f"{time.monotonic() - started:.0f} s, {sum(os.times()[:4]):.0f} CPU s"
    click.echo(f"{len(seeds)} schedules, {sum(map(len, failed.values()))} failed ({took})")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
