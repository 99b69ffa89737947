"""Runs `up` on many stacks, in waves.

No progress is stored. In a rerun, `up` changes only what is left, and every wave is soaked and checked again.
"""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Literal, TypeVar

from steady_gke.automation import arguments, gate
from steady_gke.automation.errors import Interrupted, StackError, invalid
from steady_gke.automation.events import Disruption, Event, Message, Progress, Result
from steady_gke.automation.proof.check import Check, Given
from steady_gke.automation.proof.live_stack import LiveStack
from steady_gke.automation.proof.soak import Soak, pause
from steady_gke.automation.stack import Stack
from steady_gke.errors import Diagnosis, Kind

T = TypeVar("T")
StackState = Literal["not started", "running", "unproven", "soaking", "checking", "done", "failed"]

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Outcome:
    """The state of one stack in a rollout."""

    stack: str
    wave: int
    state: StackState = "not started"
    """`unproven` if its `up` has succeeded, and its soak or check has yet to pass and is not under way."""
    result: Result | None = None
    error: StackError | None = None


@dataclass(frozen=True)
class Rollout:
    outcomes: tuple[Outcome, ...]

    @property
    def ok(self) -> bool:
        return all(each.state == "done" for each in self.outcomes)

    @property
    def errors(self) -> dict[str, StackError]:
        return {each.stack: each.error for each in self.outcomes if each.error}

    @property
    def disruptions(self) -> dict[str, tuple[Disruption, ...]]:
        """The disruptions that were previewed, applied or refused, by stack."""
        found = {each.stack: getattr(each.result or each.error, "disruptions", ()) for each in self.outcomes}
        return {stack: disruptions for stack, disruptions in found.items() if disruptions}

    def raise_on_failure(self) -> None:
        for stack, error in self.errors.items():
            error.add_note(f"The rollout failed at {stack}.")
            raise error
        if not self.ok:
            raise Interrupted(Diagnosis(Kind.INTERRUPTED, "The rollout was stopped.", rerun_helps=True))


def in_waves(stacks: Iterable[T], *sizes: int) -> list[list[T]]:
    """Splits stacks into waves of these sizes. The last size repeats; without any there is one wave."""
    arguments.check(sizes=sizes)
    if not _is_list_like(stacks):
        raise invalid("stacks", "needs a list of stacks.")
    rest, waves = list(stacks), list[list[T]]()
    while rest:
        size = sizes[min(len(waves), len(sizes) - 1)] if sizes else len(rest)
        waves.append(rest[:size])
        del rest[:size]
    return waves


def rollout(
    waves: Iterable[Iterable[Stack]],
    *,
    concurrency: int = 4,
    preview: bool = False,
    allow_disruptive: bool = False,
    fail_on: Collection[str] = (),
    soak: str | timedelta | None = None,
    check: Given | None = None,
    check_timeout: str | timedelta = "30m",
    on_event: Callable[[str, Event | Outcome], object] | None = None,
    stop: threading.Event | None = None,
) -> Rollout:
    """Runs `up` on each stack, at most `concurrency` at a time, and a wave only once the one before is done.

    Every config is checked first. After a failure no stack starts, and those that run go on to their end. With
    `preview`, nothing changes and every stack is previewed. A stack with a change that has a risk in `fail_on` fails,
    also in a preview. `on_event` is never called by two threads at once.

    A wave, also the last, is done only when its clusters have been healthy for `soak`, and `check` has then passed
    for each stack. That is a shell command, a list of arguments, or a function of the stack's name and the path of a
    kubeconfig. A preview does neither.
    """
    arguments.check(concurrency=concurrency, preview=preview, allow_disruptive=allow_disruptive, check=check, stop=stop)
    gate.refused_risks(fail_on)
    arguments.check_on_event(on_event, "stack", "event")
    planned = _read_waves(waves)
    seconds = None if soak is None else arguments.seconds_of("soak", soak)
    progress = _RolloutRun(planned, concurrency, on_event, stop or threading.Event(), halt_on_failure=not preview)
    users_check = _read_check(check, check_timeout, progress.stacks)
    progress.validate()
    if preview:
        progress.run(progress.stacks, Stack.preview, fail_on=fail_on)
    else:
        up = partial(Stack.up, allow_disruptive=allow_disruptive, fail_on=fail_on)
        for wave in planned:
            progress.run(wave, up, then="done" if seconds is None and check is None else "unproven")
            if seconds is not None:
                progress.soak(wave, seconds, then="done" if check is None else "unproven")
            if users_check:
                progress.check(wave, users_check)
    return Rollout(tuple(progress.outcomes.values()))


def _read_check(given: Given | None, timeout: object, stacks: list[Stack]) -> Check | None:
    if not (seconds := arguments.seconds_of("check_timeout", timeout)):
        raise invalid("check_timeout", "needs a duration above zero, such as 30m.")
    if given is None:
        return None
    if callable(given):
        arguments.check_function("check", given, "stack", "kubeconfig")
    check = Check(given, seconds)
    check.refuse_unrunnable(stacks)
    return check


def _is_list_like(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _read_waves(waves: Iterable[Iterable[Stack]]) -> list[list[Stack]]:
    def listed(value: Iterable[T]) -> list[T]:
        if not _is_list_like(value):
            raise invalid("waves", "needs lists of stacks: [[a, b]] runs them side by side, and [[a], [b]] in turn.")
        return list(value)

    planned = [listed(wave) for wave in listed(waves)]
    stacks = [stack for wave in planned for stack in wave]
    if others := [each for each in stacks if not isinstance(each, Stack)]:
        kind = f"{type(others[0]).__module__}.{type(others[0]).__name__}".removeprefix("builtins.")
        raise invalid("waves", f"hold a {kind}. Make each stack with steady-gke's Stack(...) or Stack.in_folder(...).")
    arguments.check_distinct("waves", (stack.name for stack in stacks))
    return planned


class _RolloutRun:
    def __init__(
        self,
        waves: list[list[Stack]],
        concurrency: int,
        on_event: Callable[[str, Event | Outcome], object] | None,
        stop: threading.Event,
        *,
        halt_on_failure: bool,
    ) -> None:
        self.stacks = [stack for wave in waves for stack in wave]
        self._concurrency = concurrency
        self._on_event = on_event
        self._stop = stop
        self._halt_on_failure = halt_on_failure
        self._lock = threading.Lock()
        self._halted = False
        self.outcomes = {stack.name: Outcome(stack.name, n) for n, wave in enumerate(waves, 1) for stack in wave}

    def validate(self) -> None:
        for stack in self.stacks:
            try:
                stack.validate()
            except StackError as error:
                self._fail(stack, error)

    def run(
        self,
        wave: list[Stack],
        action: Callable[..., Result],
        *,
        fail_on: Collection[str] = (),
        then: StackState = "done",
    ) -> None:
        """`fail_on` is checked against each result, which a failed outcome then keeps."""

        def run_one(stack: Stack) -> None:
            self._enter(stack, "running")
            result = action(stack, on_event=partial(self._emit, stack.name), stop=self._stop)
            error = gate.refusal(result, fail_on)
            self._record(
                replace(self.outcomes[stack.name], state="failed" if error else then, result=result, error=error)
            )

        self._for_each(wave, run_one)

    def soak(self, wave: list[Stack], seconds: float, *, then: StackState) -> None:
        """Watches the whole wave until all of it has passed, so that an early stack is not left unwatched."""
        if self._is_over:
            return
        soaks = {stack: Soak(stack.name, seconds) for stack in wave}
        with ExitStack() as opened:
            live = {stack: opened.enter_context(LiveStack(stack)) for stack in wave}

            def read(stack: Stack) -> None:
                status = live[stack].status()
                if not self._stop.is_set():
                    for warning in soaks[stack].observe(time.monotonic(), status):
                        self._warn(stack, warning)
                    self._emit(stack.name, Progress("", soaks[stack].progress))

            for stack in wave:
                self._enter(stack, "soaking")
            while not self._is_over:
                self._for_each(wave, read)
                if all(soak.passed for soak in soaks.values()):
                    break
                self._sleep(pause(seconds))
        state = "unproven" if self._is_over else then
        for stack in wave:
            if not self.outcomes[stack.name].error:
                self._enter(stack, state)

    def check(self, wave: list[Stack], check: Check) -> None:
        def check_one(stack: Stack) -> None:
            self._enter(stack, "checking")
            self._enter(stack, "done" if check.passes(stack, self._stop, partial(self._warn, stack)) else "unproven")

        self._for_each(wave, check_one)

    @property
    def _is_over(self) -> bool:
        return self._halted or self._stop.is_set()

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not self._is_over and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)

    def _for_each(self, wave: list[Stack], work: Callable[[Stack], None]) -> None:
        with ThreadPoolExecutor(self._concurrency) as threads:
            try:
                list(threads.map(partial(self._unless_over, work), wave))
            except BaseException:
                self._stop.set()
                raise

    def _unless_over(self, work: Callable[[Stack], None], stack: Stack) -> None:
        if self._is_over or self.outcomes[stack.name].error:
            return
        try:
            work(stack)
        except StackError as failure:
            self._fail(stack, failure)
        except BaseException:
            self._halted = True
            raise

    def _enter(self, stack: Stack, state: StackState) -> None:
        self._record(replace(self.outcomes[stack.name], state=state))

    def _warn(self, stack: Stack, text: str) -> None:
        self._emit(stack.name, Message("warning", "", text))

    def _fail(self, stack: Stack, error: StackError) -> None:
        self._halted |= self._halt_on_failure
        self._record(replace(self.outcomes[stack.name], state="failed", error=error))

    def _record(self, outcome: Outcome) -> None:
        self.outcomes[outcome.stack] = outcome
        self._emit(outcome.stack, outcome)

    def _emit(self, stack: str, event: Event | Outcome) -> None:
        with self._lock:
            if self._on_event:
                self._on_event(stack, event)
