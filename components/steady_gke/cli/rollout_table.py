"""A rollout's progress, on stderr: a live table on a terminal, and a line for each change elsewhere."""

import time
from dataclasses import dataclass
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from steady_gke.automation import Event, Message, Outcome, Progress
from steady_gke.durations import span

# A table that is taller than the terminal is cut off, so it then shows its rows in this order.
_STYLES = {
    "failed": "red",
    "running": "yellow",
    "checking": "cyan",
    "soaking": "cyan",
    "unproven": "cyan",
    "not started": "dim",
    "done": "green",
}


@dataclass
class _Row:
    wave: int
    state: str = "not started"
    text: str = ""
    started: float | None = None
    ended: float | None = None

    @property
    def elapsed(self) -> str:
        return "" if self.started is None else span((self.ended or time.monotonic()) - self.started)


class RolloutTable:
    def __init__(self, waves: list[list[str]]) -> None:
        self._rows = {name: _Row(number) for number, wave in enumerate(waves, 1) for name in wave}
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, get_renderable=self._table, refresh_per_second=2)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def on_event(self, stack: str, event: Event | Outcome) -> None:
        row = self._rows[stack]
        if isinstance(event, Outcome):
            row.state, row.text = event.state, _summary(event)
            if event.state == "running":
                row.started = time.monotonic()
            row.ended = None if event.state in ("running", "soaking", "checking") else time.monotonic()
        elif isinstance(event, Progress):
            row.text = f"{event.name}: {event.text}" if event.name else event.text
        elif isinstance(event, Message) and event.severity == "warning":
            self._console.print(Text(f"{stack}: warning: {event.text}"), soft_wrap=True)
            return
        else:
            return
        if not self._console.is_terminal:
            self._console.print(Text(f"wave {row.wave}  {stack}  {row.state}  {row.text}".rstrip()), soft_wrap=True)

    def _table(self) -> Table:
        table = Table("Wave", "Stack", "State", "Time", "", box=None)
        rows = list(self._rows.items())
        if len(rows) >= self._console.height:
            rows.sort(key=lambda pair: list(_STYLES).index(pair[1].state))
        room = max(20, self._console.width - max(map(len, self._rows)) - 36)
        for name, row in rows:
            text = Text(row.text)
            text.truncate(room, overflow="ellipsis")
            table.add_row(str(row.wave), Text(name), Text(row.state, _STYLES[row.state]), row.elapsed, text)
        return table


def _summary(outcome: Outcome) -> str:
    if outcome.error:
        return outcome.error.summary
    if outcome.result is None:
        return ""
    count = len(outcome.result.changes)
    return f"changes: {count}" if count else "no changes"
