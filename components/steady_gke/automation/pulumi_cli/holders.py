"""Tells whether the process that took a lock is still running."""

import os
import re
import socket
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psutil

# A process's start is computed from the time of boot, which moves when the clock is set.
_CLOCK_SLACK_SECONDS = 60


def is_alive(hostname: str, pid: int, since: str) -> bool | None:
    """Returns None if that cannot be told. A container can have this machine's name, and its own process ids."""
    if hostname != socket.gethostname():
        return None
    locked_at = _seconds(since)
    answers = {_could_hold(each, locked_at) for each in (pid, *_known_in_a_container_as(pid))}
    if True in answers:
        return True
    return None if None in answers or _started_at() > locked_at else False


def _seconds(timestamp: str) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except ValueError:
        return float("inf")


def _could_hold(pid: int, locked_at: float) -> bool | None:
    """Returns whether the process is a running Pulumi. Process ids are reused, and a zombie keeps its id."""
    try:
        process = psutil.Process(pid)
        # macOS tells the name of another user's process, but not its arguments.
        is_pulumi = "pulumi" in process.name() or "pulumi" in "".join(process.cmdline()[:1])
        if not is_pulumi or process.status() == psutil.STATUS_ZOMBIE:
            return False
        return True if process.create_time() <= locked_at + _CLOCK_SLACK_SECONDS else None
    except psutil.NoSuchProcess:
        return None if _is_hidden(pid) else False
    except psutil.AccessDenied:
        return None


def _is_hidden(pid: int) -> bool:
    """Returns whether another user has the process. The option `hidepid` leaves those out of /proc."""
    try:
        if psutil.POSIX:
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _known_in_a_container_as(pid: int) -> list[int]:
    """Returns our ids of the processes that have the id `pid` in a PID namespace below ours. Only Linux has those."""
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if match := re.search(rb"^NSpid:\t(\d+)(?:\t\d+)*\t%d$" % pid, status.read_bytes(), re.MULTILINE):
                found.append(int(match[1]))
    return found


def _started_at() -> float:
    """Returns when this machine or container started. An older lock may be that of another one with the same name."""
    try:
        return float(psutil.Process(1).create_time())
    except psutil.Error:
        return float(psutil.boot_time())
