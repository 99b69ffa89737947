"""A Pulumi project's files, read without the engine."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from steady_gke.automation.errors import invalid
from steady_gke.data import Json
from steady_gke.inputs.config.stack_file import ENDINGS, find_project_file


def short_name(stack: str) -> str:
    """A stack's name without its organization and project."""
    return stack.rpartition("/")[2]


def pulumi_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("PULUMI_HOME") or Path.home() / ".pulumi")


def _has_deployment_settings(file: Path) -> bool:
    """Pulumi Deployments keeps them in `Pulumi.<stack>.deploy.yaml`, which could also be the name of a stack's file."""
    try:
        return file.stem.endswith(".deploy") and bool(re.search("(?m)^settings:", file.read_text("utf-8-sig")))
    except (OSError, ValueError):
        return False


@dataclass(frozen=True)
class Project:
    file: Path
    settings: Json

    @classmethod
    def find(cls, start: Path | str | None = None) -> "Project":
        """The nearest project from `start` upwards, as Pulumi finds it."""
        folder = Path(start or ".").resolve()
        if not folder.is_dir():
            raise invalid(str(folder), "is not a folder.")
        file = find_project_file(folder)
        if file is None:
            raise invalid(str(folder), "is not in a Pulumi project. Run this in the folder that holds Pulumi.yaml.")
        try:
            settings = yaml.safe_load(file.read_bytes())
        except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
            raise invalid(str(file), f"cannot be read: {error}") from None
        if not isinstance(settings, dict) or not isinstance(settings.get("name"), str):
            raise invalid(str(file), "must give the project's `name`.")
        return cls(file, settings)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def name(self) -> str:
        return str(self.settings["name"])

    def stack_files(self) -> dict[str, Path]:
        folder = self.folder / str(self.settings.get("stackConfigDir") or "")
        files = sorted(file for ending in ENDINGS for file in folder.glob(f"Pulumi.*{ending}"))
        return {file.stem.removeprefix("Pulumi."): file for file in files if not _has_deployment_settings(file)}

    def stack_file(self, stack: str) -> Path:
        files, name = self.stack_files(), short_name(stack)
        if name not in files:
            raise invalid("stack", f"{self.folder} has no Pulumi.{name}.yaml. It has: {', '.join(files) or 'none'}.")
        return files[name]

    def selected_stack(self, env: Mapping[str, str]) -> str | None:
        """The stack that `pulumi stack select` chose, or None if the CLI's workspace file does not tell."""
        digest = hashlib.sha1(bytes(self.file), usedforsecurity=False).hexdigest()
        try:
            workspace = json.loads((pulumi_home(env) / f"workspaces/{self.name}-{digest}-workspace.json").read_bytes())
        except (OSError, ValueError):
            workspace = {}
        # A current CLI records one stack for each backend.
        by_backend, backend = workspace.get("stacks") or {}, env.get("PULUMI_BACKEND_URL")
        matching = [name for url, name in by_backend.items() if backend in (None, url)]
        name = env.get("PULUMI_STACK") or (matching[0] if len(matching) == 1 else workspace.get("stack"))
        return short_name(name) if name else None
