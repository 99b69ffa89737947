"""One Pulumi stack, driven from Python."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from steady_gke.automation import drift, gate, recovery, status
from steady_gke.automation.arguments import (
    check,
    check_function,
    check_gcp_keys,
    check_on_event,
    check_project_name,
    check_stack_name,
    plain_copy,
)
from steady_gke.automation.errors import Protected, invalid, typed_errors
from steady_gke.automation.events import OnEvent, Result
from steady_gke.automation.pulumi_cli.locks import Locks
from steady_gke.automation.pulumi_cli.state import State
from steady_gke.automation.pulumi_cli.status_state import export_for_status
from steady_gke.automation.pulumi_cli.workspace import Workspace, environment
from steady_gke.automation.sources import FromData, InFolder, Validation, backend_url
from steady_gke.automation.status import Status
from steady_gke.data import Json
from steady_gke.errors import Diagnosis, Kind
from steady_gke.inputs.config.stack_keys import NAMESPACE

# Pulumi's default is four for each core, but these steps only wait.
_PARALLEL = "--parallel=1024"
_UNATTENDED = ("--yes", "--skip-preview", _PARALLEL)


class Stack:
    """A stack whose config is Python data: `{"defaults": {...}, "clusters": {...}}`, as in a stack file.

    It keeps a copy of the config and no state, so any number of calls and threads may use it. Every failure is a
    `StackError`. `gcp` has the `gcp:` config keys, `env` adds to the environment, and `base_dir` is where the paths
    in the config start. Without `backend`, Pulumi uses the one that you are logged in to.
    """

    def __init__(
        self,
        name: str,
        config: Mapping[str, Any],
        *,
        project: str = "steady-gke",
        backend: str | Path | None = None,
        secrets_provider: str | None = None,
        gcp: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        base_dir: Path | str = ".",
    ) -> None:
        self.name = check_stack_name(name)
        check_project_name(project)
        check(config=config, backend=backend, secrets_provider=secrets_provider, gcp=gcp, env=env, base_dir=base_dir)
        variables = {**(env or {}), **({"PULUMI_BACKEND_URL": backend_url(backend)} if backend else {})}
        ours, keys = _short_keys(config, NAMESPACE, "config"), _short_keys(gcp or {}, "gcp", "gcp")
        check_gcp_keys(keys)
        self._source: FromData | InFolder = FromData(
            name, ours, project, Path(base_dir).absolute(), keys, variables, secrets_provider
        )

    @classmethod
    def in_folder(
        cls, folder: Path | str | None = None, name: str | None = None, *, env: Mapping[str, str] | None = None
    ) -> "Stack":
        """Returns a stack of a Pulumi project: by default the selected one, of the project in the current folder."""
        workspace = Workspace.find(folder, name, env)
        stack = cls.__new__(cls)
        stack.name, stack._source = workspace.stack, InFolder(workspace)
        return stack

    def __repr__(self) -> str:
        return f"Stack({self.name!r})"

    def validate(self) -> Validation | None:
        """Checks the config without the engine or credentials. None if a program of the user's holds the inputs."""
        with typed_errors():
            return self._source.check()

    def preview(self, *, on_event: OnEvent | None = None, stop: threading.Event | None = None) -> Result:
        """Returns what `up` would do. A stack that does not exist yet is created, empty."""
        _check_run(on_event, stop)
        with self._open(to_run_program=True) as (workspace, _):
            return Result.of(self.name, workspace.run("preview", _PARALLEL, on_event=on_event, stop=stop))

    def up(
        self,
        *,
        allow_disruptive: bool = False,
        fail_on: Collection[str] = (),
        on_event: OnEvent | None = None,
        stop: threading.Event | None = None,
    ) -> Result:
        """Makes the cloud match the config, or continues a run that failed.

        A change that deletes, replaces, rolls or evicts anything raises `Disruptive` unless allowed: nobody reads a
        preview. So does a change that has a risk in `fail_on`.
        """
        risks = gate.refused_risks(fail_on, allow_disruptive=allow_disruptive)
        _check_run(on_event, stop)
        with self._open(to_run_program=True) as (workspace, state):
            # Only a preview refuses to delete what is protected before anything else has been deleted.
            if state.protected or fail_on or (state.resources and not allow_disruptive):
                planned = Result.of(self.name, workspace.run("preview", _PARALLEL, stop=stop))
                if refusal := gate.refusal(planned, fail_on, allow_disruptive=allow_disruptive):
                    raise refusal
            events = workspace.run("up", *_UNATTENDED, on_event=on_event, stop=stop, fail_on=risks)
            result = Result.of(self.name, events)
            return replace(result, clusters=workspace.export().outputs.get("clusters", {}))

    def refresh(self, *, on_event: OnEvent | None = None, stop: threading.Event | None = None) -> Result:
        """Records what is live, so that the next `up` repairs drift."""
        _check_run(on_event, stop)
        with self._open() as (workspace, _):
            return Result.of(self.name, workspace.run("refresh", *_UNATTENDED, on_event=on_event, stop=stop))

    def destroy(self, *, on_event: OnEvent | None = None, stop: threading.Event | None = None) -> Result:
        """Deletes everything, or nothing if anything is protected. The empty stack stays."""
        _check_run(on_event, stop)
        with self._open() as (workspace, state):
            if state.protected:
                raise _protected(self.name, state)
            return Result.of(self.name, workspace.run("destroy", *_UNATTENDED, on_event=on_event, stop=stop))

    def recover(self, *, on_locks: Callable[[Locks], object] | None = None) -> recovery.Recovery:
        """Releases a killed run's lock, and resolves its pending operations.

        It raises `Locked` if it sees that the run is alive, which it cannot on another machine. `on_locks` gets the
        locks before anything is changed, and can raise to keep them.
        """
        check_function("on_locks", on_locks, "locks")
        with self._open() as (workspace, state):
            return recovery.recover(workspace, state, on_locks)

    def status(self) -> status.Status:
        """Returns what is ready and what is awaited. Read-only, and takes no lock."""
        with self._open() as (workspace, state):
            return status.of_stack(workspace, state)

    def drift(self) -> drift.Drift:
        """Returns where the cloud differs from what the last `up` applied. Read-only, and takes no lock."""
        with self._open() as (workspace, state):
            return drift.of_stack(self.name, state, workspace.clients(state))

    def outputs(self) -> dict[str, Json]:
        """Returns each cluster's outputs by its key. Secrets are in the clear."""
        with self._open() as (_, state):
            return dict(state.outputs.get("clusters", {}))

    def _status_among_many(self, timeout: float) -> Status:
        def export(workspace: Workspace) -> State:
            return export_for_status(replace(workspace, timeout=timeout))

        with typed_errors(), self._source.open(to_run_program=False, export=export) as (workspace, state):
            return status.of_stack(replace(workspace, timeout=timeout), state, among_many=True)

    def _environment(self) -> dict[str, str]:
        source = self._source
        return dict(source.workspace.env) if isinstance(source, InFolder) else environment(source.env)

    @contextmanager
    def _open(self, *, to_run_program: bool = False) -> Iterator[tuple[Workspace, State]]:
        with typed_errors():
            if to_run_program:
                self._source.check()
            with self._source.open(to_run_program=to_run_program) as opened:
                yield opened


def _short_keys(values: Mapping[str, Any], namespace: str, argument: str) -> Json:
    """Returns a copy without the `namespace:` prefix, which a key may have as in a stack file."""
    short = {key.removeprefix(f"{namespace}:"): value for key, value in plain_copy(values, argument).items()}
    if len(short) < len(values):
        raise invalid(argument, f"has a key both with and without `{namespace}:`. Keep one.")
    return short


def _check_run(on_event: object, stop: object) -> None:
    check(stop=stop)
    check_on_event(on_event, "event")


def _protected(stack: str, state: State) -> Protected:
    names = dict.fromkeys(f"cluster {each.cluster.name}" if each.kind else each.name for each in state.protected)
    return Protected(
        Diagnosis(
            Kind.PROTECTED,
            f"Nothing of {stack} was deleted, because it holds what is protected: {', '.join(names)}.",
            inputs=("deletion_protection",),
            next_step="Run `up` with `deletion_protection: false`, and then destroy.",
        )
    )
