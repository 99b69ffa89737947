"""The one wait loop. A step reads, may write, and returns a verdict; the loop repeats it until one deadline.

A request is never repeated blindly: after a transient error the whole step runs again, and so reads first.
A wait for something that comes soon or never has a patience, which ends it before the deadline.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar, cast

import tenacity

from steady_gke.clients.errors import ApiError, ClientError
from steady_gke.clients.google import Google
from steady_gke.data import Json
from steady_gke.durations import span
from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.reconcile.core.causes import NODE_ROLES, UNHEALTHY_NODES, Cause, Finding
from steady_gke.reconcile.core.recognition import explain
from steady_gke.reconcile.core.sent import Write
from steady_gke.rules import Change

T = TypeVar("T")

POLL_SECONDS = 1.0
# For how long Google may deny a service account that was just created, or an API that was just enabled.
LAG_SECONDS = 90.0
# For how long a read may lag behind a write that has succeeded.
SETTLE_SECONDS = 120.0
# For how long a write may keep failing in the same way, or Google may lack what it normally has at once.
PATIENCE_SECONDS = 300.0
# However long it has lasted, nothing is given up before it has been seen this often.
_TIMES = 3
# Ids and counts, in which two reports of the same error differ.
_VARIABLE = re.compile(r"[\w-]*\d[\w-]*")
# Doubles from 0.5 s to 20 s. Half of each delay is fixed, and the other half is jitter.
_BACKOFF = tenacity.wait_exponential(0.25, max=10) + tenacity.wait_random_exponential(0.25, max=10)
# An error that lasts this long is shown as a warning, which outlives the progress line.
_LASTING_ERROR_SECONDS = 60.0
_QUOTES_KEPT = 6


class Host(Protocol):
    """The clock, the progress display and the cancellation signal of whoever runs the loop."""

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None:
        """May return early when the run is cancelled."""

    def cancelled(self) -> bool:
        """Whether the user asked to stop."""

    def confirm_alive(self) -> None:
        """Called before each write. Does not return if the process that would record the write has died."""

    def progress(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def announce(self, subject: str, changes: Sequence[Change]) -> None:
        """Called before these changes are made. Raises if the run may not make one of them."""


@dataclass(frozen=True)
class Verdict:
    """The result of one step: done, or what it is waiting for."""

    done: bool
    text: str = ""
    """Where things stand, such as "2 of 3 nodes Ready"."""
    evidence: tuple[str, ...] = ()
    cause: Cause | None = None
    """The cause to report if this is still the verdict at the deadline."""
    pause: float = POLL_SECONDS
    patience: float | None = None
    """The run fails once every step has had this verdict for so many seconds. None waits until the deadline."""


DONE = Verdict(True)
AGAIN = Verdict(False, pause=0.0)


def waiting(
    text: str, *, evidence: Iterable[str] = (), cause: Cause | None = None, patience: float | None = None
) -> Verdict:
    return Verdict(False, text, tuple(evidence), cause, patience=patience)


class Retry(Exception):
    """Raised by a step for a transient failure: the loop backs off and runs the step again.

    With `patience`, the run fails once the same write has failed like this three times, over that many seconds.
    """

    def __init__(self, text: str, cause: Cause | None = None, *, patience: float | None = None) -> None:
        super().__init__(text)
        self.cause = cause
        self.patience = patience


@dataclass
class _Streak:
    since: float
    times: int = 0

    def outlasts(self, patience: float, now: float) -> bool:
        """Count one more occurrence, and return whether it is time to give up."""
        self.times += 1
        return self.times >= _TIMES and now - self.since >= patience


class Run:
    """One provider call: its subject, its single deadline, and the error messages that Google has given so far."""

    def __init__(
        self, google: Google, host: Host, subject: str, timeout: float, timeout_input: str = "", goal: str = "ready"
    ) -> None:
        self.google = google
        self.host = host
        self.subject = subject
        self._timeout = timeout
        self._timeout_input = timeout_input
        self._goal = goal
        self._started = host.now()
        self._last = waiting("starting")
        self._shown = ""
        self._warned: set[str] = set()
        self._quotes: list[str | ClientError] = []
        self._error: ClientError | None = None
        self._finding = Finding()
        self._failing_since = 0.0
        self._last_write: Write | None = None
        self._write_error: ApiError | None = None
        self._failures: dict[Hashable, _Streak] = {}
        self._waits: dict[Hashable, _Streak] = {}
        self._waits_of_step: set[Hashable] = set()

    @property
    def elapsed(self) -> float:
        return self.host.now() - self._started

    def part(self, subject: str, timeout: float | None = None) -> "Run":
        """A run for a part of the work, with a deadline of its own."""
        return Run(self.google, self.host, subject, timeout or self._timeout, self._timeout_input, self._goal)

    def restart_clock(self) -> None:
        """Start the timeout again, so that time spent queueing behind work with its own deadline does not count."""
        self._started = self.host.now()

    def until(self, step: Callable[[], Verdict]) -> None:
        """Repeat `step` until it is done. Raises Failure at the deadline, on a permanent error or on cancellation."""
        # `_sleep` enforces the deadline, because tenacity's `stop_after_delay` reads time.monotonic, not the host.
        with_retries = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Retry), wait=_BACKOFF, after=self._report_retry, sleep=self._sleep
        )
        while not (verdict := with_retries(self._poll, step)).done:
            self._sleep(verdict.pause)

    def read(self, fetch: Callable[[], T]) -> T:
        """Return the result of `fetch`, retrying on transient errors."""
        results: list[T] = []

        def step() -> Verdict:
            results.append(fetch())
            return DONE

        self.until(step)
        return results[-1]

    def write(self, service: str, method: str, path: str, body: Json | None = None, params: Json | None = None) -> Json:
        self.before_write()
        self._last_write, self._finding = Write.of(method, path, body, params), Finding()
        try:
            return self.google.call(service, method, path, body, params=params)
        except ApiError as error:
            self._write_error = error
            raise

    def has_waited(self, what: Hashable, patience: float) -> bool:
        """Whether each step that ended in a verdict has asked about `what`, for `patience` seconds."""
        self._waits_of_step.add(what)
        return self._waits.setdefault(what, _Streak(self.host.now())).outlasts(patience, self.host.now())

    def announce(self, changes: Sequence[Change]) -> None:
        self.host.announce(self.subject, changes)

    def before_write(self) -> None:
        """Raise if the run is cancelled or past its deadline, so that no new write starts."""
        self.host.confirm_alive()
        self._stop_if_cancelled()
        if self.elapsed > self._timeout:
            self._time_out()

    def quote(self, *said: str | ClientError) -> None:
        """Keep Google's reports and error responses for the diagnosis, the latest last."""
        new = {str(each): each for each in said if each}
        self._quotes = [*(old for old in self._quotes if str(old) not in new), *new.values()]
        del self._quotes[:-_QUOTES_KEPT]

    def forget_quotes(self) -> None:
        """Drop the kept messages, once the resource that they describe is being deleted."""
        self._quotes, self._finding = [], Finding()

    def note(self, finding: Finding) -> None:
        """Keep what the awaited machines show for the row and the diagnosis, until the next note or write."""
        self._finding = finding

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.host.warn(text)

    def warn_quoting(self, text: str, errors: Iterable[str] | None = None) -> None:
        """Warn that the run goes on past these errors, which by default are the ones that it has kept."""
        said = _without_repeats(self._quotes if errors is None else errors)
        self.warn(f"{text} Google said: {' | '.join(said)}" if said else text)

    def fail(
        self, summary: str, *, kind: Kind = Kind.NOT_READY, evidence: Iterable[str] = (), cause: Cause | None = None
    ) -> Failure:
        """Build the Failure to raise before the deadline. A `cause` wins over one that Google's messages suggest."""
        suggested = self._explain()
        if suggested is None or suggested.name in (UNHEALTHY_NODES.name, NODE_ROLES.name):
            suggested = self._finding.cause or suggested
        return Failure(self._diagnose(kind, summary, tuple(evidence), cause or suggested or _UNEXPLAINED))

    def give_up(self, verdict: Verdict) -> Failure:
        """Build the Failure for a verdict that has outlasted its patience."""
        summary = f"{self.subject} is not {self._goal}: stopped {verdict.text} after {span(verdict.patience or 0)}."
        return self.fail(summary, evidence=verdict.evidence, cause=verdict.cause)

    def _poll(self, step: Callable[[], Verdict]) -> Verdict:
        """Run `step` until it is done or asks for a pause. Returning resets the backoff.

        AGAIN does not return, because it must not reset the backoff of a write that keeps being refused.
        """
        while not (verdict := self._attempt(step)).done and not verdict.pause:
            self._sleep(0.0)
        return verdict

    def _attempt(self, step: Callable[[], Verdict]) -> Verdict:
        """Run `step` once. A transient error becomes a Retry, and a permanent one a Failure."""
        self._stop_if_cancelled()
        self._waits_of_step = set()
        try:
            verdict = step()
        except Retry as retry:
            self._error = None
            self._stop_if_futile(retry)
            raise
        except ClientError as error:
            self._error = error
            if error.transient:
                again = Retry(f"trying again after {error}", patience=self._patience_with(error))
                self._stop_if_futile(again)
                raise again from None
            raise self.fail(f"{self.subject} is not {self._goal}: {error}", kind=Kind.REFUSED) from None
        self._error = None
        self._report(verdict)
        if verdict.patience is not None and self.has_waited(verdict.text, verdict.patience):
            raise self.give_up(verdict)
        self._waits = {what: streak for what, streak in self._waits.items() if what in self._waits_of_step}
        return verdict

    def _patience_with(self, error: ClientError) -> float | None:
        """Waiting helps with a busy cluster, a rate limit, the network and any read. A write may never be taken."""
        if error is not self._write_error or self._write_error.throttled:
            return None
        return PATIENCE_SECONDS

    def _stop_if_futile(self, retry: Retry) -> None:
        if retry.patience is None:
            return
        now = self.host.now()
        streak = self._failures.setdefault((self._last_write, _VARIABLE.sub("", str(retry))), _Streak(now))
        if streak.outlasts(retry.patience, now):
            summary = f"{self.subject} is not {self._goal}: stopped {retry}"
            evidence = [f"it failed in the same way {streak.times} times in {span(now - streak.since)}"]
            cause = retry.cause or self._explain(retry.__context__) or _KEEPS_FAILING
            raise self.fail(summary, evidence=evidence, cause=cause) from None

    def _sleep(self, seconds: float) -> None:
        """Sleep, but not past the deadline. Raises the timeout if a pause is due and no time is left."""
        remaining = max(0.0, self._timeout - self.elapsed)
        if seconds and not remaining:
            self._time_out()
        self.host.sleep(min(seconds, remaining))

    def _report_retry(self, state: tenacity.RetryCallState) -> None:
        retry = cast(Retry, state.outcome and state.outcome.exception())
        if state.attempt_number == 1:
            self._failing_since = self.host.now()
        elif self.host.now() - self._failing_since >= _LASTING_ERROR_SECONDS:
            self.warn(f"{self.subject}: {retry}")
        self._report(waiting(str(retry), cause=retry.cause))

    def _report(self, verdict: Verdict) -> None:
        if verdict.text:
            self._last = verdict
            if not verdict.done:
                self._show(self._with_headline(verdict.text))

    def _with_headline(self, text: str) -> str:
        """The finding comes first, because a terminal cuts a long row short."""
        return "; ".join(filter(None, (self._finding.headline, text)))

    def _show(self, text: str) -> None:
        # Whole minutes, so that a log without a terminal gets a line a minute and not one a second.
        minutes = self.elapsed // 60
        line = f"{text}, {span(minutes * 60) if minutes else 'under 1m'} of {span(self._timeout)}"
        if line != self._shown:
            self._shown = line
            self.host.progress(line)

    def _stop_if_cancelled(self) -> None:
        if self.host.cancelled():
            raise self.fail(
                f"{self.subject} was left as it is: {self._last.text}.", kind=Kind.INTERRUPTED, cause=_STOPPED
            )

    def _time_out(self) -> None:
        last = self._last
        suggested = self._finding.cause or self._explain(*last.evidence)
        cause = last.cause if last.cause and last.cause.takes_precedence else suggested or last.cause or _SLOW
        if self._timeout_input:
            cause = replace(cause, inputs=(*cause.inputs, self._timeout_input))
        summary = f"{self.subject} is not {self._goal} after {span(self._timeout)}: {self._with_headline(last.text)}."
        raise Failure(self._diagnose(Kind.NOT_READY, summary, last.evidence, cause))

    def _explain(self, *more: object) -> Cause | None:
        return explain(each for each in (*self._quotes, self._error, *more) if isinstance(each, str | ClientError))

    def _diagnose(self, kind: Kind, summary: str, evidence: tuple[str, ...], cause: Cause) -> Diagnosis:
        limit = f"{span(self._timeout)} ({self._timeout_input})" if self._timeout_input else span(self._timeout)
        found = self._finding.cause
        overruled = [found.text] if found and found.name != cause.name else []
        return Diagnosis(
            kind,
            summary,
            awaited=f"it to be {self._goal}, {span(self.elapsed)} of {limit}" if self._timeout_input else "",
            google_said=_without_repeats([*self._quotes, self._error or ""]),
            evidence=tuple(dict.fromkeys((*self._finding.lines, *overruled, *evidence))),
            cause=cause.text,
            inputs=cause.inputs,
            next_step=cause.next_step,
            rerun_helps=cause.rerun_helps,
        )


def _without_repeats(errors: Iterable[str | ClientError]) -> tuple[str, ...]:
    """A condition often repeats an operation's message, with its code in front."""
    said = dict.fromkeys(filter(None, map(str, errors)))
    return tuple(words for words in said if not any(words in other for other in said if other != words))


_SLOW = Cause(
    "Google needs more time. What it has started goes on without us.",
    next_step="Run the same command again: it picks up the wait and repeats no request. Or raise the timeout.",
    rerun_helps=True,
)
_KEEPS_FAILING = Cause(
    "Google has an outage, or cannot carry out this request.",
    next_step="Run the same command again later. If it fails in the same way, give Google's words to its support.",
    rerun_helps=True,
)
_STOPPED = Cause(
    "The run was cancelled. What Google has started goes on without us.",
    next_step="`pulumi up` continues from here, and `pulumi destroy` removes what was created.",
    rerun_helps=True,
)
_UNEXPLAINED = Cause(
    "Not one that steady-gke knows; Google's words are the best lead.",
    next_step="Fix what Google names. Then `pulumi up` continues, and `pulumi destroy` removes what was created.",
)
