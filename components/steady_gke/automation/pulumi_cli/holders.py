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
_FIRST_PID_NAMESPACE = "pid:[4026531836]"


def is_alive(hostname: str, pid: int, since: str) -> bool | None:
    """Returns None if that cannot be told. A container can have this machine's name, and its own process ids."""
    if hostname != socket.gethostname():
        return None
    locked_at = _seconds(since)
    answers = {_could_hold(each, locked_at) for each in (pid, *_known_in_a_container_as(pid))}
    if True in answers:
        return True
    return None if None in answers or _in_a_container_newer_than(locked_at) else False


def _seconds(timestamp: str) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except ValueError:
        return float("inf")


def _could_hold(pid: int, locked_at: float) -> bool | None:
    """Returns whether the process is a running Pulumi. Process ids are reused, and a zombie keeps its id."""
    try:
        process = psutil.Process(pid)
        names = [process.name(), *process.cmdline()[:1]]
        if not any("pulumi" in name for name in names) or process.status() == psutil.STATUS_ZOMBIE:
            return False
        return True if process.create_time() <= locked_at + _CLOCK_SLACK_SECONDS else None
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return None


def _known_in_a_container_as(pid: int) -> list[int]:
    """Returns our ids of the processes that have the id `pid` in a PID namespace below ours. Only Linux has those."""
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if match := re.search(rb"^NSpid:\t(\d+)(?:\t\d+)*\t%d$" % pid, status.read_bytes(), re.MULTILINE):
                found.append(int(match[1]))
    return found


def _in_a_container_newer_than(locked_at: float) -> bool:
    """Returns whether the lock is older than our PID namespace, so that its holder was never one that we can see."""
    try:
        return os.readlink("/proc/self/ns/pid") != _FIRST_PID_NAMESPACE and psutil.Process(1).create_time() > locked_at
    except (OSError, psutil.Error):
        return False
