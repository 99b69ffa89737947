"""Child processes that never outlive the sandbox, even when it is killed."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import FrameType

from steady_gke.sandbox.problems import SandboxError

_FORWARDED = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PR_SET_CHILD_SUBREAPER = 36


class CannotRun(SandboxError):
    def __init__(self, program: str, error: OSError) -> None:
        super().__init__(f"Cannot run {program}: {error.strerror}.")
        self.exit_code = 127 if isinstance(error, FileNotFoundError) else 126


class Service:
    """A server in a session of its own, beside a shell that kills it when our end of a pipe closes."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.name = Path(command[0]).name
        self.log = folder / f"{self.name}.log"
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", 'exec 3<&0; (read _ <&3; kill -9 0) & exec "$@"', "sh", *command],
                cwd=folder,
                env={"ETCD_UNSUPPORTED_ARCH": "arm64", "GOGC": "200"},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.communicate()


def run_command(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Runs the user's command to its end, passing signals on. Returns its exit code, as a shell would report it."""
    # A terminal signals its whole foreground group, and Pulumi takes a second Ctrl-C to mean "stop at once".
    # So the command either shares our group and hears the keyboard itself, or has its own and hears only us.
    shares_terminal = os.isatty(0)
    try:
        child = subprocess.Popen(command, env=env, process_group=None if shares_terminal else 0, close_fds=False)
    except OSError as error:
        raise CannotRun(command[0], error) from None
    target = child.pid if shares_terminal else -child.pid

    def forward(number: int, _: FrameType | None) -> None:
        if not (shares_terminal and number in _FROM_THE_KEYBOARD):
            with contextlib.suppress(ProcessLookupError):
                os.kill(target, number)

    previous = {number: signal.signal(number, forward) for number in _FORWARDED}
    guard = subprocess.Popen(
        ["/bin/sh", "-c", f"read _ || kill -9 {target}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    code = child.wait()
    guard.communicate(b"\n")
    for number, handler in previous.items():
        signal.signal(number, handler)
    return code if code >= 0 else 128 - code


@contextlib.contextmanager
def no_orphans() -> Iterator[None]:
    """On Linux, adopts what the block's commands leave running, such as Pulumi's plugins, and kills it at the end."""
    inherited = _children()  # For example the `tee` of a shell's `> >(tee log)`.
    _adopt_orphans(True)
    try:
        yield
    finally:
        while orphans := _children() - inherited:
            for pid in orphans:
                with contextlib.suppress(ProcessLookupError, PermissionError, ChildProcessError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
            inherited |= orphans
        _adopt_orphans(False)


def _adopt_orphans(adopt: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def _children() -> set[int]:
    return {pid for pid, (parent, _) in process_table().items() if parent == os.getpid()}


def process_table() -> dict[int, tuple[int, int]]:
    """The parent and the session of each live process. Empty off Linux."""
    table = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):
            state, parent, _, session = (entry / "stat").read_bytes().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                table[int(entry.name)] = (int(parent), int(session))
    return table
