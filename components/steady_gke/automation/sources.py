"""Where a stack's config comes from: a project's folder, or Python data."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from steady_gke import inputs
from steady_gke.automation.errors import StackError
from steady_gke.automation.pulumi_cli.project import Project, pulumi_home, short_name
from steady_gke.automation.pulumi_cli.state import State
from steady_gke.automation.pulumi_cli.workspace import Workspace, environment
from steady_gke.clients.connection import connection_from_config
from steady_gke.clients.secrets import VARIABLES
from steady_gke.clients.settings import CREDENTIAL_KEYS
from steady_gke.data import UNKNOWN, Json, dig
from steady_gke.inputs.config.stack_keys import KEYS, NAMESPACE, config_in_effect, read_config

_PROGRAM = """\
import json
from pathlib import Path

from steady_gke import stack

stack.declare({"clusters": json.loads(Path("clusters.json").read_text())}, Path.cwd())
"""
_MAY_NAME_A_FILE = (*VARIABLES, "PULUMI_CONFIG_PASSPHRASE_FILE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
Export = Callable[[Workspace], State]


@dataclass(frozen=True)
class Validation:
    """A config without errors."""

    clusters: tuple[str, ...]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, raws: Mapping[str, Json]) -> "Validation":
        read = inputs.read_clusters(raws)
        return cls(tuple(read), tuple(str(warning) for settings in read.values() for warning in settings.warnings))


def check_stack_file(
    project: Project, stack: str, file: Path | None = None, *, needs_clusters: bool = True
) -> Validation:
    """Validates a stack's config file, without the engine or credentials. A secret counts as an unknown value."""
    values = config_in_effect(project.name, project.file, file or project.stack_file(stack))
    connection_from_config(lambda key: _as_text(values.get(f"gcp:{key}")), stack)
    prefix = f"{NAMESPACE}:"
    ours = {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}
    if not (ours or needs_clusters):
        return Validation((), ())
    if UNKNOWN in (ours.get(key) for key in KEYS):
        return Validation((), ("Not checked: a whole key is one secret, which only the engine can read.",))
    return Validation.of(read_config(ours, project.folder))


def _as_text(value: object) -> str | None:
    if value is None or value == UNKNOWN:
        return None
    return str(value) if isinstance(value, str) else json.dumps(value, default=str)


@dataclass(frozen=True)
class InFolder:
    """A stack of a Pulumi project on disk."""

    workspace: Workspace

    def check(self) -> Validation | None:
        """Validates the stack file. Returns None if it lists no clusters, because the program may be the user's."""
        project = Project.find(self.workspace.folder)
        file = project.stack_files().get(short_name(self.workspace.stack))
        if file is None or f"{NAMESPACE}:clusters" not in config_in_effect(project.name, project.file, file):
            return None
        return check_stack_file(project, self.workspace.stack, file)

    @contextmanager
    def open(self, *, to_run_program: bool, export: Export = Workspace.export) -> Iterator[tuple[Workspace, State]]:
        if to_run_program and short_name(self.workspace.stack) in Project.find(self.workspace.folder).stack_files():
            yield self.workspace, self.workspace.export_if_exists() or _create(self.workspace)
        else:
            yield self.workspace, export(self.workspace)


def _create(workspace: Workspace, secrets_provider: str | None = None) -> State:
    provider = [f"--secrets-provider={secrets_provider}"] if secrets_provider else []
    try:
        workspace.pulumi("stack", "init", "--no-select", *provider)
    except StackError as error:
        # Another call got there first.
        if "already exists" not in error.summary:
            raise
        return workspace.export()
    return State({})


@dataclass(frozen=True, repr=False)
class FromData:
    """A stack whose config is Python data. Each call gets a temporary project, so calls share only the backend."""

    stack: str
    config: Json
    project: str
    base_dir: Path
    gcp: Json
    env: Mapping[str, str]
    secrets_provider: str | None

    def check(self) -> Validation:
        connection_from_config(lambda key: _as_text(self.gcp.get(key)), self.stack)
        return Validation.of(read_config(self.config, self.base_dir))

    @contextmanager
    def open(self, *, to_run_program: bool, export: Export = Workspace.export) -> Iterator[tuple[Workspace, State]]:
        with tempfile.TemporaryDirectory(prefix="steady-gke-") as folder:
            workspace = Workspace(Path(folder).resolve(), self.stack, _with_absolute_paths(environment(self.env)))
            (workspace.folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": self.project, "runtime": "python"}))
            if to_run_program:
                (workspace.folder / "__main__.py").write_text(_PROGRAM)
                (workspace.folder / "clusters.json").write_text(json.dumps(read_config(self.config, self.base_dir)))
                state = workspace.export_if_exists() or _create(workspace, self.secrets_provider)
            else:
                state = export(workspace)
            self._write_stack_file(workspace, state)
            yield workspace, state

    def _write_stack_file(self, workspace: Workspace, state: State) -> None:
        file = workspace.folder / f"Pulumi.{short_name(self.stack)}.yaml"
        settings = yaml.safe_load(file.read_text()) if file.exists() else None
        plain = {f"gcp:{key}": _as_text(value) for key, value in self.gcp.items() if key not in CREDENTIAL_KEYS}
        config = {key: value for key, value in plain.items() if value is not None}
        file.write_text(yaml.safe_dump((settings or self._encryption(state)) | {"config": config}))
        for key in CREDENTIAL_KEYS:
            if value := _as_text(self.gcp.get(key)):
                workspace.pulumi(
                    "config", "set", "--secret", f"gcp:{key}", input=_absolute_if_file(value, self.base_dir)
                )

    def _encryption(self, state: State) -> Json:
        """Returns the stack's encryption settings. Without them the CLI would create a new key, from a passphrase."""
        known = dig(state.deployment, "secrets_providers.state", {})
        names = {"salt": "encryptionsalt", "url": "secretsprovider", "encryptedkey": "encryptedkey"}
        if known.keys() & {"salt", "encryptedkey"}:
            return {names[key]: value for key, value in known.items() if key in names}
        return {"secretsprovider": self.secrets_provider} if self.secrets_provider else {}


def _with_absolute_paths(env: dict[str, str]) -> dict[str, str]:
    """Returns `env` with its files and its backend as absolute paths.

    The engine runs in a temporary folder, where a relative backend would be deleted with the state in it.
    """
    files = {name: _absolute_if_file(env[name], Path()) for name in _MAY_NAME_A_FILE if name in env}
    backend = env.get("PULUMI_BACKEND_URL") or _current_backend(env)
    return env | files | ({"PULUMI_BACKEND_URL": backend_url(backend)} if backend.startswith("file://") else {})


def _absolute_if_file(value: str, start: Path) -> str:
    """Returns the absolute path if `value` names a file, and else `value`, which may be the secret itself."""
    path = os.path.join(start, os.path.expanduser(value.strip()))
    return os.path.abspath(path) if os.path.isfile(path) else value


def _current_backend(env: Mapping[str, str]) -> str:
    folder = Path(env.get("PULUMI_CREDENTIALS_PATH") or pulumi_home(env))
    try:
        return str(json.loads((folder / "credentials.json").read_bytes()).get("current", ""))
    except (OSError, ValueError):
        return ""


def backend_url(backend: str | Path) -> str:
    """Returns a backend as a URL. A folder becomes an absolute `file://` one."""
    if isinstance(backend, str) and re.match(r"(?!file:)\w+://", backend):
        return backend
    path, mark, query = str(backend).removeprefix("file://").partition("?")
    return f"file://{Path(path).expanduser().absolute()}{mark}{query}"
