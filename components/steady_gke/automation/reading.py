"""Reads Google Cloud and Kubernetes outside a Pulumi run."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TypeVar

from steady_gke.automation.pulumi_cli.state import Resource
from steady_gke.clients.google import Google
from steady_gke.data import Json
from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.reconcile import in_cluster
from steady_gke.reconcile.core.run_state import RunState
from steady_gke.reconcile.core.wait import Run
from steady_gke.rules import Change
from steady_gke.stored.decode import policy_of

T = TypeVar("T")
U = TypeVar("U")
Clients = Callable[[Resource], Google]
"""Returns the client that has a resource's identity."""

_READ_SECONDS = 30
_THREADS = 8
# Where a read under a TimeLimit notes why it tries again.
_retried: ContextVar[list[str]] = ContextVar("retried")


class ReadOnlyHost:
    """A host for the wait loop that collects warnings and refuses every write."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def cancelled(self) -> bool:
        return False

    def confirm_alive(self) -> None:
        raise AssertionError("a read-only command was about to write")

    def progress(self, text: str) -> None:
        _retried.get([]).append(text.rpartition(", ")[0])  # Without the run's own clock.

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def announce(self, subject: str, changes: Sequence[Change]) -> None:
        pass


def read_only_run(
    google: Google, subject: str, host: ReadOnlyHost | None = None, seconds: float = _READ_SECONDS
) -> Run:
    """Returns a run that retries transient errors for a short while."""
    return Run(google, host or ReadOnlyHost(), subject, seconds, goal="readable")


def read_kubernetes_object(run: Run, resource: Resource, path: str) -> Json | None:
    """Returns the object at `path` in the resource's cluster, through the resource's own endpoint and proxy."""
    spec = in_cluster.ObjectSpec(resource.cluster, path, owned=False, policy=policy_of(resource.inputs))
    return in_cluster.current(run, spec, RunState())


def in_background(function: Callable[[], T]) -> Future[T]:
    """Starts a read. Python waits at exit for an executor's threads, so this one is a daemon: it may hang."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def map_concurrently(function: Callable[[T], U], items: Iterable[T], threads: int = _THREADS) -> list[U]:
    free, futures = threading.Semaphore(threads), []
    for item in items:
        free.acquire()
        futures.append(in_background(partial(function, item)))
        futures[-1].add_done_callback(lambda _: free.release())
    return [each.result() for each in futures]


class TimeLimit:
    """Gives each read so many seconds. Once one has taken longer, the later ones fail at once, and as it did."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._exceeded = ""

    def read(self, function: Callable[[], T]) -> T:
        retried: list[str] = []

        def run() -> T:
            _retried.set(retried)
            return function()

        if not self._exceeded:
            with suppress(TimeoutError):
                return in_background(run).result(self._seconds)
            self._exceeded = f"reading stopped after {self._seconds:g}s: {retried[-1] if retried else 'no response'}"
        raise Failure(Diagnosis(Kind.NOT_READY, self._exceeded))
