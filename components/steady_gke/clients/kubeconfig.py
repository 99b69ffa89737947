"""Builds kubeconfigs. Those that reach state use an exec credential plugin, so they hold no token or local path."""

import json
import shutil
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from steady_gke.clients.kubernetes import Route
from steady_gke.clients.provider_config import self_contained
from steady_gke.clients.tokens import EXEC_API_VERSION, credentials_failure
from steady_gke.data import ClusterRef, Json

_COMMAND = "steady-gke"


def exported_kubeconfig(ref: ClusterRef, route: Route) -> str:
    """The kubeconfig for kubectl. It signs in with gcloud's credentials."""
    return _kubeconfig(
        ref,
        route,
        {
            "command": "gke-gcloud-auth-plugin",
            "installHint": "Install it with `gcloud components install gke-gcloud-auth-plugin`.",
            "provideClusterInfo": True,
        },
    )


def provider_kubeconfig(ref: ClusterRef, route: Route, connection: Mapping[str, Any], command: str = _COMMAND) -> str:
    """The kubeconfig for pulumi-kubernetes. It signs in with the same credentials as the rest of its component."""
    connection = self_contained(connection)
    settings = json.dumps(connection, sort_keys=True, separators=(",", ":"))
    return _kubeconfig(
        ref,
        route,
        {
            "command": command,
            "args": ["token", f"--connection={settings}"] if connection else ["token"],
            "installHint": "Install steady-gke in the project's virtualenv, or put it on the PATH.",
            "interactiveMode": "Never",
        },
    )


def token_command(folder: Path | None = None) -> str:
    """The command with which a plugin in the project's folder runs `steady-gke`.

    It may be a relative path, because Pulumi puts no virtualenv on a plugin's PATH.
    """
    project = (folder or Path()).absolute()
    own = Path(sysconfig.get_path("scripts"))
    for scripts in (own, project / ".venv" / own.name, project / "venv" / own.name):
        if scripts.is_relative_to(project) and shutil.which(_COMMAND, path=scripts):
            return f"./{(scripts.relative_to(project) / _COMMAND).as_posix()}"
    if shutil.which(_COMMAND):
        return _COMMAND
    raise credentials_failure(
        "The Kubernetes provider signs in by running `steady-gke token`, and that command cannot be found.",
        "Install steady-gke in a virtualenv inside the project's folder, or add the folder that holds the command "
        "to the PATH that Pulumi runs with.",
    )


def context_name(ref: ClusterRef) -> str:
    """The name that gcloud gives the cluster's context."""
    return f"gke_{ref.project}_{ref.location}_{ref.name}"


def _kubeconfig(ref: ClusterRef, route: Route, credential: Json) -> str:
    return merged_kubeconfig([(ref, route, {"exec": {"apiVersion": EXEC_API_VERSION, **credential}})])


def merged_kubeconfig(entries: Iterable[tuple[ClusterRef, Route, Json]]) -> str:
    """A kubeconfig with a context for each cluster, its route and its user. The first is the current one."""
    config: Json = {"apiVersion": "v1", "kind": "Config", "current-context": ""}
    config |= {"clusters": [], "contexts": [], "users": []}
    for ref, route, user in entries:
        name = context_name(ref)
        cluster = {"server": route.server, "certificate-authority-data": route.ca, "proxy-url": route.proxy}
        config["current-context"] = config["current-context"] or name
        config["clusters"].append({"name": name, "cluster": {key: value for key, value in cluster.items() if value}})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        config["users"].append({"name": name, "user": user})
    return yaml.dump(config, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False, width=1 << 20)
