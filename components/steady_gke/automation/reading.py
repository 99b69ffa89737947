"""Reading Google from outside the engine."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from steady_gke.clients.google import Google
from steady_gke.reconcile.waiting import Run

T = TypeVar("T")
U = TypeVar("U")

_READ_SECONDS = 30
_AT_ONCE = 8


class Onlooker:
    """A host that keeps the warnings, and lets no write through."""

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
        pass

    def warn(self, text: str) -> None:
        self.warnings.append(text)


def reading(google: Google, subject: str, host: Onlooker | None = None) -> Run:
    """Goes on through passing errors for a short while."""
    return Run(google, host or Onlooker(), subject, _READ_SECONDS, goal="readable")


def side_by_side(look: Callable[[T], U], items: Iterable[T]) -> list[U]:
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return list(threads.map(look, items))
