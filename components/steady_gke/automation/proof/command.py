"""Runs a check's command so that none of its processes outlives it, or us."""

import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from steady_gke.automation.errors import invalid

SHELL = "/bin/sh"
POLL_SECONDS = 0.2
_GRACE_SECONDS = 5.0
_BYTES_KEPT = 1 << 16
_PLAIN_WORD = re.compile(r"[\w./@+][\w./@+ -]*")
# Its input is a pipe that only we hold, so the `read` returns when we close that, or are killed.
_CLEAN_UP = 'read -r _; kill -s KILL -- "-$1"; rm -rf -- "$2"'


def refuse_unrunnable(command: str | Sequence[str], env: Mapping[str, str]) -> None:
    """Raises `InvalidInput` for a shell's syntax error, or if the first word is no program. It runs none of it."""

    def shell(*arguments: str) -> subprocess.CompletedProcess[str]:
        argv = [SHELL, *arguments]
        return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")

    if isinstance(command, str):
        if (parsed := shell("-n", "-c", "--", command)).returncode:
            raise invalid("check", f"is not a command for {SHELL}: {parsed.stderr.strip()}")
        program = _first_word(command)
        if not program or ("/" not in program and not shell("-c", 'command -v "$1"', "sh", program).returncode):
            return
    else:
        program = command[0]
    if shutil.which(program, path=env["PATH"]):
        return
    if "/" not in program:
        fix = f"Write ./{program} for the file in this folder." if os.path.isfile(program) else "Install it."
        raise invalid("check", f"{program} is not on the PATH. {fix}")
    if os.path.isfile(program):
        raise invalid("check", f"{program} is not executable. Run `chmod +x` on it.")
    raise invalid("check", f"{program} is not a file. A relative path starts at {Path.cwd()}.")


def _first_word(command: str) -> str:
    """Returns the program that a shell would start first, or "" if only running the shell can tell."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        first, second = words.get_token() or "", words.get_token() or ""
    except ValueError:
        return ""
    is_function_or_descriptor = second.startswith("(") or first.isdigit()
    return first if _PLAIN_WORD.fullmatch(first) and not is_function_or_descriptor else ""


def run(
    argv: Sequence[str], env: Mapping[str, str], scratch: Path, goes_on: Callable[[], bool]
) -> tuple[int | None, str]:
    """Returns the exit code, or None if `goes_on` ended the command, and the end of its output.

    `scratch` is removed afterwards, even if this process is killed.
    """
    with subprocess.Popen(
        argv,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        output = _Output(process)
        try:
            with subprocess.Popen(
                [SHELL, "-c", _CLEAN_UP, "sh", str(process.pid), scratch],
                env={"PATH": os.defpath},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            ):
                while (code := process.poll()) is None and goes_on():
                    output.read(POLL_SECONDS)
                _ask_to_end(process, output)
        finally:
            process.kill()
        output.read(0)
    return code, output.text()


class _Output:
    """The last bytes that a process has printed."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        self._descriptor = process.stdout.fileno()
        self._kept = b""
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)

    def read(self, seconds: float) -> None:
        if not self._poll.poll(seconds * 1000):
            return
        if chunk := os.read(self._descriptor, 1 << 20):
            self._kept = (self._kept + chunk)[-_BYTES_KEPT:]
        else:
            self._poll.unregister(self._descriptor)

    def text(self) -> str:
        text = self._kept.decode("utf-8", "replace")
        # A line that was cut may start in the middle of a secret, which could then not be recognized.
        return text.partition("\n")[2] if len(self._kept) == _BYTES_KEPT else text


def _ask_to_end(process: subprocess.Popen[bytes], output: _Output) -> None:
    """Sends SIGTERM to the process group, and gives it a few seconds to empty."""
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            output.read(POLL_SECONDS / 4)
            process.poll()
            os.killpg(process.pid, 0)
