"""The user's check of one stack: a command or a function."""

import os
import re
import shlex
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from steady_gke.automation.errors import CheckFailed
from steady_gke.automation.proof import command
from steady_gke.automation.proof.kubeconfig import Kubeconfig
from steady_gke.automation.proof.live_stack import LiveStack
from steady_gke.automation.stack import Stack
from steady_gke.clients.errors import redact
from steady_gke.durations import span
from steady_gke.errors import Diagnosis, Kind

Function = Callable[[str, Path], object]
Argument = str | os.PathLike[str]
Given = Argument | Sequence[Argument] | Function

_LINES_SHOWN = 20
_LONGEST_LINE = 500
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0e-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class _Ending:
    failure: str | None
    """How it failed, "" if it passed, and None if it was cut short."""
    output: str = ""


class Check:
    def __init__(self, given: Given, timeout: float) -> None:
        self._timeout = timeout
        self._action: str | list[str] | Function
        if isinstance(given, str):
            self._action = given.removeprefix("\ufeff").replace("\r\n", "\n")
        elif isinstance(given, os.PathLike):
            self._action = [os.path.abspath(given)]
        elif isinstance(given, Sequence):
            program, *arguments = given
            self._action = [program if isinstance(program, str) else os.path.abspath(program), *map(str, arguments)]
        else:
            self._action = given

    def refuse_unrunnable(self, stacks: Iterable[Stack]) -> None:
        if not callable(self._action):
            for env in {env["PATH"]: env for env in map(Stack._environment, stacks)}.values():
                command.refuse_unrunnable(self._action, env)

    def passes(self, stack: Stack, stop: threading.Event, warn: Callable[[str], None]) -> bool:
        """Returns False if `stop` cut it short. Raises `CheckFailed` if it failed or ran out of time."""
        with (
            LiveStack(stack) as live,
            tempfile.TemporaryDirectory(prefix="steady-gke-", ignore_cleanup_errors=True) as folder,
        ):
            kubeconfig = Kubeconfig(Path(folder).absolute(), live.entrances())
            if stop.is_set():
                return False
            if not kubeconfig.contexts:
                warn("The stack has no cluster, so its check gets an empty kubeconfig.")
            deadline = time.monotonic() + self._timeout

            def goes_on() -> bool:
                kubeconfig.renew()
                return not stop.is_set() and time.monotonic() < deadline

            if callable(self._action):
                ending = _call(self._action, stack.name, kubeconfig.path, goes_on)
            else:
                ending = _run(self._action, _variables(stack, kubeconfig), kubeconfig.path.parent, goes_on)
        if ending.failure == "":
            return True
        if ending.failure is None and stop.is_set():
            return False
        raise self._failure(stack.name, ending, kubeconfig.tokens)

    def _failure(self, stack: str, ending: _Ending, tokens: Iterable[str]) -> CheckFailed:
        output = redact(_TERMINAL_CODES.sub("", ending.output), tokens)
        lines = [line[:_LONGEST_LINE] for line in output.splitlines() if line.strip()][-_LINES_SHOWN:]
        timed_out = ending.failure is None
        fix = "Raise the check's timeout, or fix what it waits for" if timed_out else "Fix what the check found"
        return CheckFailed(
            Diagnosis(
                Kind.NOT_READY,
                f"The check of {stack} {ending.failure or f'did not end in {span(self._timeout)}'}.",
                evidence=tuple(lines),
                inputs=("check_timeout" if timed_out else "check",),
                next_step=f"{fix}, and run again. The stack keeps its changes.",
                rerun_helps=True,
            )
        )


def _variables(stack: Stack, kubeconfig: Kubeconfig) -> dict[str, str]:
    env = stack._environment()
    if not kubeconfig.contexts:
        # With an empty kubeconfig, kubectl in a pod would use that pod's cluster.
        env.pop("KUBERNETES_SERVICE_HOST", None)
    return env | {
        "STEADY_GKE_STACK": stack.name,
        "STEADY_GKE_CONTEXTS": " ".join(kubeconfig.contexts),
        "KUBECONFIG": str(kubeconfig.path),
    }


def _run(action: str | list[str], env: Mapping[str, str], scratch: Path, goes_on: Callable[[], bool]) -> _Ending:
    argv = [command.SHELL, "-c", "--", action] if isinstance(action, str) else action
    try:
        code, output = command.run(argv, env, scratch, goes_on)
    except OSError as error:
        return _Ending("could not be run", f"{shlex.quote(argv[0])}: {error.strerror}")
    if code is None:
        return _Ending(None, output)
    return _Ending(f"exited with {code}" if code > 0 else f"was killed by signal {-code}" if code else "", output)


def _call(function: Function, stack: str, kubeconfig: Path, goes_on: Callable[[], bool]) -> _Ending:
    """Calls it in a thread of its own, which is left behind if it is cut short: Python cannot end one."""
    endings: list[_Ending] = []

    def call() -> None:
        try:
            returned = function(stack, kubeconfig)
        except BaseException as error:
            endings.append(_Ending(f"raised {type(error).__name__}", "".join(traceback.format_exception_only(error))))
        else:
            # An exit code, a CompletedProcess or a coroutine is truthy whether or not all is well.
            passed = returned is None or returned is True
            shown = "False" if returned is False else f"a value of the type {type(returned).__name__}, not True or None"
            endings.append(_Ending("" if passed else f"returned {shown}"))

    thread = threading.Thread(target=call, name=f"check of {stack}", daemon=True)
    thread.start()
    while thread.is_alive() and goes_on():
        thread.join(command.POLL_SECONDS)
    return endings[0] if endings else _Ending(None)
