"""Judges a soak from a stack's status, read again and again. It has no clock and reads nothing itself."""

from collections.abc import Iterator
from dataclasses import replace

from steady_gke.automation.errors import StackError, Unhealthy
from steady_gke.automation.handlers.results import Part
from steady_gke.automation.status import Status
from steady_gke.durations import span
from steady_gke.errors import Diagnosis, Kind

_BROKEN = ("failed", "missing")
_BROKEN_READS = 2
# A node that the autoscaler adds, or a read that fails, looks like trouble for a while.
_LEAST_BAD_READS = 3
_LEAST_PATIENCE = 60.0
_LONGEST_TROUBLE = 600.0


def pause(duration: float) -> float:
    """The seconds between two reads in a soak of this length."""
    return min(max(duration / 10, 2.0), 30.0)


class Soak:
    """One stack's soak. Only the time between two healthy reads counts toward its duration."""

    def __init__(self, stack: str, duration: float) -> None:
        self._stack = stack
        self._duration = duration
        self._healthy = self._lost = 0.0
        self._read_at: float | None = None
        self._trouble: list[Part] = []
        self._trouble_since = 0.0
        self._bad_reads = self._bad_in_a_row = self._broken_in_a_row = 0
        self._clusters: set[str] = set()
        self._read_in_full: set[str] = set()
        self._warned: set[str] = set()

    @property
    def passed(self) -> bool:
        return self._read_at is not None and not self._trouble and self._healthy >= self._duration

    @property
    def progress(self) -> str:
        counted = f"healthy for {span(min(self._healthy, self._duration))} of {span(self._duration)}"
        return f"{counted}; now {_line(self._trouble[0])}" if self._trouble else counted

    def observe(self, now: float, read: Status | StackError) -> list[str]:
        """Takes in one read, and returns the warnings that are new. Raises `Unhealthy` if the soak has failed."""
        parts = list(self._parts(read))
        trouble = [part for part in parts if part.state != "ready"]
        elapsed = 0.0 if self._read_at is None else now - self._read_at
        if trouble or self._trouble:
            self._lost += elapsed
        else:
            self._healthy += elapsed
        if not self._trouble:
            self._trouble_since = now
        self._read_at, self._trouble = now, trouble
        self._bad_reads += bool(trouble)
        self._bad_in_a_row = self._bad_in_a_row + 1 if trouble else 0
        self._broken_in_a_row = self._broken_in_a_row + 1 if any(part.state in _BROKEN for part in trouble) else 0
        if trouble and self._has_failed(now):
            raise self._failure()
        warnings = [f"The soak is on hold: {_line(trouble[0])}"] if self._bad_in_a_row == 1 else []
        gaps = [f"The soak of {part.name} {line}" for part in parts if part.state == "ready" for line in _skipped(part)]
        gaps += [] if parts else ["The stack has no cluster, so its soak only waits."]
        warnings += [gap for gap in gaps if gap not in self._warned]
        self._warned.update(gaps)
        return warnings

    def _has_failed(self, now: float) -> bool:
        lasts = self._bad_in_a_row >= _LEAST_BAD_READS and now - self._trouble_since >= _LONGEST_TROUBLE
        adds_up = self._bad_reads >= _LEAST_BAD_READS and self._lost >= max(self._duration, _LEAST_PATIENCE)
        return self._broken_in_a_row >= _BROKEN_READS or lasts or adds_up

    def _parts(self, read: Status | StackError) -> Iterator[Part]:
        if isinstance(read, StackError):
            said, seen = read.google_said, read.evidence
            yield Part("its status", "unknown", read.summary, google_said=said, evidence=seen, next_step=read.next_step)
            return
        clusters = {f"cluster {each.name} in {each.project}/{each.location}": each for each in read.clusters}
        self._clusters.update(clusters)
        for gone in sorted(self._clusters - clusters.keys()):
            yield Part(gone, "missing", "it has left the stack")
        for title, cluster in clusters.items():
            for part in cluster.parts:
                yield self._unless_newly_skipped(replace(part, name=f"{part.name} of {title}"))
            if cluster.unfinished:
                yield Part(title, "waiting", "another run has changed it, and has not finished")

    def _unless_newly_skipped(self, part: Part) -> Part:
        """`status` takes a private endpoint that is silent for one without a route. Not so if it has responded."""
        if part.state != "ready":
            return part
        if not (skipped := _skipped(part)):
            self._read_in_full.add(part.name)
        elif part.name in self._read_in_full:
            return replace(part, state="unknown", detail=skipped[0])
        return part

    def _failure(self) -> Unhealthy:
        worst, *others = sorted(self._trouble, key=lambda part: (part.state not in _BROKEN, part.state == "unknown"))
        verdict = "could not be read in" if worst.state == "unknown" else "turned unhealthy in"
        return Unhealthy(
            Diagnosis(
                Kind.NOT_READY,
                f"{self._stack} {verdict} its soak: {_line(worst)}",
                awaited=f"{span(self._duration)} of health, and saw {span(self._healthy)}",
                google_said=worst.google_said,
                evidence=(*filter(None, [worst.operation]), *worst.evidence, *map(_line, others)),
                cause=worst.cause,
                next_step=worst.next_step
                or f"Run again once `steady-gke status --stack {self._stack}` shows it ready.",
                rerun_helps=worst.state not in _BROKEN,
            )
        )


def _line(part: Part) -> str:
    return f"{part.name}: {part.detail}"


def _skipped(part: Part) -> list[str]:
    return [line for line in part.evidence if line.startswith("skipped ")]
