"""Runs the Pulumi CLI on one stack of a project."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from steady_gke.automation.arguments import check, check_stack_name, plain_copy
from steady_gke.automation.errors import (
    Disruptive,
    EngineError,
    Interrupted,
    Protected,
    StackError,
    from_engine,
    invalid,
)
from steady_gke.automation.events import Event, Message, OnEvent, Result, Step, read_event
from steady_gke.automation.pulumi_cli import config_secrets
from steady_gke.automation.pulumi_cli.project import Project
from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.reading import Clients
from steady_gke.automation.step_changes import changes_of_run
from steady_gke.clients.connection import connect
from steady_gke.clients.google import Google
from steady_gke.clients.provider_config import PROVIDER_TYPE, config_in, or_stored
from steady_gke.data import Json, dig
from steady_gke.errors import Diagnosis, Kind
from steady_gke.plans import channel
from steady_gke.plans.change import NOT_SHOWN, PlannedChange
from steady_gke.stored.kinds import kind_of

_POLL_SECONDS = 0.2
# How long to wait before sending SIGINT. A terminal's Ctrl-C reaches the CLI too, and a second one kills its providers.
_SIGNAL_SECONDS = 3.0
# The error of a `file://` backend while it writes state, or after a kill in that moment.
_EMPTY_ATTRS_ERROR = "failed to load checkpoint: EOF"
# Each resource names its project, so pulumi-gcp's warning that the stack has none does not apply.
_QUIET = {"PULUMI_SKIP_UPDATE_CHECK": "true", "PULUMI_GCP_DISABLE_GLOBAL_PROJECT_WARNING": "true"}


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Returns the environment variables to run Pulumi with: the current ones, `extra`, and what steady-gke needs.

    Dynamic providers must be told which Python to use, and the Kubernetes plugin looks for `steady-gke` on the PATH.
    """
    check(env=extra)
    env = {"PULUMI_PYTHON_CMD": sys.executable, **_QUIET, **os.environ}
    env |= plain_copy(extra or {}, "env")
    return env | {"PATH": os.pathsep.join([env.get("PATH", os.defpath), sysconfig.get_path("scripts")])}


@dataclass(frozen=True)
class Workspace:
    folder: Path
    stack: str
    env: Mapping[str, str] = field(repr=False)
    timeout: float | None = None
    """The seconds after which a short command is killed. Only for a caller that never writes."""

    @classmethod
    def find(
        cls, folder: Path | str | None = None, stack: str | None = None, env: Mapping[str, str] | None = None
    ) -> "Workspace":
        """Returns `stack`, or else the selected stack, of the project that holds `folder` or the current folder."""
        check(folder=folder)
        found = cls(Project.find(folder).folder, "" if stack is None else check_stack_name(stack), environment(env))
        if found.stack:
            return found
        try:
            return replace(found, stack=found.pulumi("stack", "--show-name").strip().splitlines()[-1])
        except EngineError as error:
            if "no stack selected" not in str(error):
                raise
            raise invalid("stack", "none is selected. Pass --stack, or run `pulumi stack select`.") from None

    def pulumi(self, *arguments: str, input: str = "", on_stack: bool = True) -> str:
        """Runs a short Pulumi command, and returns its standard output."""
        command = self._command(*arguments, on_stack=on_stack)
        run = partial(
            subprocess.run, command, cwd=self.folder, env=self.env, input=input, capture_output=True, encoding="utf-8"
        )
        try:
            done = run(timeout=self.timeout)
            if done.returncode and _EMPTY_ATTRS_ERROR in done.stderr:
                self._delete_empty_attrs()
                done = run(timeout=self.timeout)
        except subprocess.TimeoutExpired:
            summary = f"`pulumi {' '.join(arguments[:2])}` did not end in {self.timeout:g}s."
            next_step = "Check the backend. If this is the status of many stacks, you can raise its timeout."
            raise EngineError(Diagnosis(Kind.ENGINE, summary, next_step=next_step, rerun_helps=True)) from None
        if done.returncode:
            raise from_engine([done.stderr])
        return str(done.stdout)

    def backend_url(self) -> str:
        """Returns the backend's URL, which may hold a secret."""
        return self.env.get("PULUMI_BACKEND_URL") or json.loads(self.pulumi("whoami", "--json", on_stack=False))["url"]

    def folder_of(self, url: str) -> Path | None:
        """Returns where a `file://` backend keeps its files, or None for any other backend."""
        if not url.startswith("file://"):
            return None
        return self.folder / Path(unquote(url.removeprefix("file://").partition("?")[0])).expanduser() / ".pulumi"

    def _delete_empty_attrs(self) -> None:
        """Deletes the backend's empty `.attrs` files, which Pulumi can do without.

        State is replaced atomically, but this file with its type and checksum is rewritten in place.
        """
        folder = self.folder_of(self.backend_url())
        for attrs in folder.glob("stacks/**/*.attrs") if folder else ():
            with suppress(OSError):
                if not attrs.stat().st_size:
                    attrs.unlink()

    def export(self, *, show_secrets: bool = True) -> State:
        """Returns the stack's state, without taking its lock."""
        if (state := self.export_if_exists(show_secrets=show_secrets)) is None:
            raise invalid("stack", f"the backend has no stack {self.stack}. `pulumi stack ls` lists those it has.")
        return state

    def export_if_exists(self, *, show_secrets: bool = True) -> State | None:
        try:
            return State(json.loads(self.pulumi("stack", "export", *["--show-secrets"] * show_secrets)))
        except EngineError as error:
            if "no stack named" not in error.summary:
                raise
            return None

    def replace_state(self, document: Json) -> None:
        """Imports `document` as the stack's state. The CLI checks its integrity, and encrypts its secrets again."""
        self.pulumi("stack", "import", input=json.dumps(document))

    def clients(self, state: State) -> Clients:
        providers = [each.raw for each in state.resources if each.type == PROVIDER_TYPE]

        def client_for(resource: Resource) -> Google:
            connection, config = state.connection_of(resource), None
            if "provider" in connection:
                config = or_stored(connection, config_in(providers, connection["provider"]))
            elif "credentialKey" in connection:
                # After a rename or a move, state still names another stack, whose config has other credentials.
                connection = connection | {"stack": self.stack}
            return connect(connection, folder=self.folder, environ=self.env, provider_config=config)

        return client_for

    def run(
        self,
        *arguments: str,
        on_event: OnEvent | None = None,
        stop: threading.Event | None = None,
        fail_on: Set[str] = frozenset(),
    ) -> list[Event | PlannedChange]:
        """Runs the engine to its end, and returns its events and then its changes.

        `stop`, a Ctrl-C or an error in `on_event` cancels it as one Ctrl-C does. Our providers refuse each write that
        has a risk in `fail_on`.
        """
        if stop and stop.is_set():
            raise _interrupted(self.stack)
        with tempfile.TemporaryDirectory(prefix="steady-gke-") as scratch:
            log, output, plan = (Path(scratch, name).absolute() for name in ("events", "output", "changes"))
            log.touch()
            with output.open("wb") as errors, log.open("rb") as lines:
                process = subprocess.Popen(
                    self._command(*arguments, f"--event-log={log}"),
                    cwd=self.folder,
                    env={**self.env, "PULUMI_DEBUG_COMMANDS": "true", **channel.variables(plan, fail_on)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                )
                follower = _EventFollower(process, lines, stop or threading.Event())
                follower.until_exit(on_event)
            reported = self._without_config_secrets(channel.read(plan))
            if process.returncode:
                failure = self._failure(follower.events, output.read_text("utf-8", "replace"), process.returncode)
                raise _with_refused_changes(failure, [each for each in reported or () if each.has_any(fail_on)])
            if reported is None and arguments[0] == "preview":
                _refuse_unreported_updates(follower.events)
            return [*follower.events, *changes_of_run(follower.steps, reported or ())]

    def _without_config_secrets(self, changes: list[PlannedChange] | None) -> list[PlannedChange] | None:
        if not changes:
            return changes
        try:
            texts = config_secrets.secret_texts(self.pulumi("config", "--json", "--show-secrets"))
        except StackError:
            # The run is over, and its outcome must not be lost to this.
            return [replace(change, before=NOT_SHOWN, after=NOT_SHOWN) for change in changes]
        return [config_secrets.without_texts(change, texts) for change in changes]

    def _failure(self, events: list[Event], stderr: str, code: int) -> StackError:
        if code < 0:
            summary = f"Pulumi was killed by signal {-code} while it worked on {self.stack}."
            return Interrupted(Diagnosis(Kind.INTERRUPTED, summary, next_step="Run `steady-gke recover`."))
        errors = [each.text for each in events if isinstance(each, Message) and each.severity == "error"]
        return from_engine([*errors, stderr if not errors or "error: " in stderr else ""])

    def _command(self, *arguments: str, on_stack: bool = True) -> list[str]:
        program = shutil.which("pulumi", path=self.env["PATH"])
        if program is None:
            next_step = "Install the Pulumi CLI, or add its folder to the PATH."
            raise EngineError(Diagnosis(Kind.ENGINE, "The command `pulumi` cannot be found.", next_step=next_step))
        stack = [f"--stack={self.stack}"] if self.stack and on_stack else []
        return [os.path.abspath(program), *arguments, *stack, "--non-interactive", "--color=never"]


def _interrupted(stack: str) -> Interrupted:
    return Interrupted(Diagnosis(Kind.INTERRUPTED, f"The run on {stack} was cancelled.", rerun_helps=True))


def _with_refused_changes(failure: StackError, refused: list[PlannedChange]) -> StackError:
    if not refused or type(failure) is not Protected:
        return failure
    error = Disruptive(*failure.diagnoses)
    error.disruptions, error.changes = Result.of("", refused).disruptions, tuple(refused)
    return error


def _refuse_unreported_updates(events: list[Event]) -> None:
    """An older provider does not know the channel, and its disruptive changes would pass for none."""
    if any(isinstance(e, Step) and e.op == "update" and kind_of(e.type) in ("ControlPlane", "Pool") for e in events):
        summary = "The project's Python has an older steady-gke than this one, so its changes cannot be listed."
        next_step = "Run the steady-gke that is installed in the project's virtualenv, or install this version there."
        raise EngineError(Diagnosis(Kind.ENGINE, summary, next_step=next_step))


class _EventFollower:
    """Follows the event log of a running CLI until it exits. On an error it cancels the CLI, and still waits."""

    def __init__(self, process: subprocess.Popen[bytes], lines: IO[bytes], stop: threading.Event) -> None:
        self._process = process
        self._lines = lines
        self._stop = stop
        self._partial_line = b""
        self._signal_at: float | None = None
        self.events: list[Event] = []
        self.steps: list[Json] = []
        """The engine's description of each step."""

    def until_exit(self, on_event: OnEvent | None) -> None:
        try:
            self._follow(on_event, stopping=False)
        except BaseException:
            self._follow(None, stopping=True)
            raise

    def _follow(self, on_event: OnEvent | None, *, stopping: bool) -> None:
        while True:
            ended = self._process.poll() is not None
            for event in self._read():
                self.events.append(event)
                if on_event:
                    on_event(event)
            if ended:
                return
            if stopping or self._stop.is_set():
                self._cancel()
            time.sleep(_POLL_SECONDS)

    def _read(self) -> Iterator[Event]:
        *whole, self._partial_line = (self._partial_line + self._lines.read()).split(b"\n")
        for raw in map(json.loads, whole):
            if "^C received" in raw.get("stdoutEvent", {}).get("message", ""):
                self._signal_at = float("inf")
            if step := dig(raw, "resourcePreEvent.metadata"):
                self.steps.append(step)
            if event := read_event(raw):
                yield event

    def _cancel(self) -> None:
        if self._signal_at is None:
            self._signal_at = time.monotonic() + _SIGNAL_SECONDS
        elif time.monotonic() > self._signal_at:
            self._signal_at = float("inf")
            self._process.send_signal(signal.SIGINT)
