"""Simulated time."""

import threading
import time
from collections.abc import Callable


class Clock:
    """Runs `speed` times as fast as real time, and stands still while anything pauses it."""

    def __init__(self, start: float, speed: float, real: Callable[[], float] = time.monotonic) -> None:
        self._speed = speed
        self._real = real
        self._lock = threading.Lock()
        self._time = start
        self._read_at = real()
        self._pauses = 0

    def now(self) -> float:
        return self._tick(0)

    def pause(self) -> None:
        self._tick(+1)

    def resume(self) -> None:
        self._tick(-1)

    def _tick(self, pauses: int) -> float:
        with self._lock:
            real = self._real()
            if not self._pauses:
                self._time += (real - self._read_at) * self._speed
            self._read_at = real
            self._pauses += pauses
            return self._time
