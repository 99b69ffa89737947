"""The status of many stacks, as one table with notes below it."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from steady_gke.automation import ClusterStatus, Lifecycle, Overview, Status
from steady_gke.automation.handlers.lifecycle import oldest_first
from steady_gke.cli.status_text import colour_of, has_passed

_WIDTH = 120
_UNKNOWN = "?"
_FIELD_ONLY = "*"
_FIELD_ONLY_NOTE = f"{_FIELD_ONLY} The nodes were not read. This is the pool's own version, which they may not run."


def lines(overview: Overview) -> Iterator[str]:
    names = (Column(title, overflow="fold") for title in ("Stack", "Cluster"))
    others = (Column(each, no_wrap=True) for each in ("Health", "Control plane", "Nodes", "Support ends", "CA expires"))
    table, notes = Table(*names, *others, box=None, pad_edge=False, header_style=""), list[str]()
    for stack in overview.stacks:
        if error := overview.errors.get(stack):
            table.add_row(Text(stack), "", _health("unreadable"))
            words = (error.summary.removeprefix("stack: "), *error.google_said, *error.evidence, error.next_step)
            notes.append(f"{stack}: {' '.join(words)}")
            continue
        status = overview.statuses[stack]
        for cluster in status.clusters:
            cells = _cells(cluster.lifecycle) if cluster.lifecycle else ()
            table.add_row(Text(stack), Text(_name(cluster, status)), _health(cluster.state), *cells)
        if not status.clusters:
            table.add_row(Text(stack), "", "no clusters")
        notes += _notes(status)

    # click removes the colours where the output is not a terminal.
    console = Console(width=_WIDTH, height=1, force_terminal=True)
    with console.capture() as captured:
        console.print(table)
    yield from map(str.rstrip, captured.get().splitlines())
    if _FIELD_ONLY in captured.get():
        notes.insert(0, _FIELD_ONLY_NOTE)
    if notes:
        yield ""
    for note in notes:
        yield from textwrap.wrap(" ".join(note.split()), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _name(cluster: ClusterStatus, status: Status) -> str:
    is_ambiguous = sum(each.name == cluster.name for each in status.clusters) > 1
    return f"{cluster.name} ({cluster.project}, {cluster.location})" if is_ambiguous else cluster.name


def _health(state: str) -> Text:
    return Text.assemble((state, colour_of(state)))


def _cells(lifecycle: Lifecycle) -> Iterator[Text]:
    emulated, (expiry, *later) = lifecycle.emulated_version, lifecycle.ca_expiries or ("",)
    yield _stacked(lifecycle.version or _UNKNOWN, emulated and f"emulates {emulated}")
    yield _stacked(*_nodes(lifecycle))
    yield _date(lifecycle.end_of_support, "extended" if lifecycle.extended_support else "")
    yield _date(expiry, *(f"then {each}" for each in later))


def _nodes(lifecycle: Lifecycle) -> list[str]:
    """A pool without nodes is shown too, because it will get them at its version."""
    counts = Counter[str]()
    for pool in lifecycle.pools:
        counts.update(pool.nodes or ({pool.version: 0} if pool.version else {}))
    if any(pool.nodes is None for pool in lifecycle.pools):
        return [version + _FIELD_ONLY for version in oldest_first(counts)]
    return [f"{version} ({count})" for version, count in oldest_first(counts).items()]


def _date(date: str, *more: str) -> Text:
    if not has_passed(date):
        return _stacked(date or _UNKNOWN, *more)
    return Text.assemble((_stacked(date, "has passed", *more).plain, "red"))


def _stacked(*texts: str) -> Text:
    return Text("\n".join(filter(None, texts)))


def _notes(status: Status) -> Iterator[str]:
    for cluster in status.clusters:
        subject = f"{status.stack}, {_name(cluster, status)}"
        if unready := [part for part in cluster.parts if part.state != "ready"]:
            worst = next((part for part in unready if part.state == cluster.state), unready[0])
            more = f" Other parts not ready: {len(unready) - 1}." if unready[1:] else ""
            yield f"{subject}: {worst.name}: {worst.state}, {worst.detail.removesuffix('.')}.{more}"
        advised = (p for p in cluster.parts if p.state == "ready" and (p.next_step or p.name == "credentials"))
        yield from (f"{subject}: {part.name}: {part.detail}. {part.next_step}" for part in advised)
        yield from (f"{subject}: {each}" for each in (cluster.lifecycle.unread if cluster.lifecycle else ()))
    if status.next_step:
        yield f"{status.stack}: {status.next_step}"
