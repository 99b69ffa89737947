"""Builds API clients from a connection, which is what state stores of the `gcp:` config or of a `gcp.Provider`."""

import os
import threading
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any

from steady_gke.clients import secrets, settings
from steady_gke.clients.credentials import SignIn
from steady_gke.clients.google import Billing, Google
from steady_gke.clients.provider_config import ProviderConfigs, secret_of
from steady_gke.clients.secrets import remember_config
from steady_gke.clients.tokens import Tokens
from steady_gke.clients.transport import new_session, system_trust
from steady_gke.data import Json
from steady_gke.errors import InvalidInput, Problem

__all__ = ["connect", "connection_from_config", "full_stack_name", "provider_configs", "remember_config"]

provider_configs = ProviderConfigs()
"""For a process that serves one run. Any other passes `provider_config` to `connect`."""

_clients: dict[tuple[Path, Hashable], Google] = {}
_lock = threading.Lock()


def full_stack_name(organization: str, project: str, stack: str) -> str:
    """The stack's name for `pulumi --stack`.

    On Pulumi Cloud it is fully qualified, because a short name refers to the machine's default organization.
    """
    # Other backends have this one organization, and in their old layout they take short names only.
    return stack if organization in ("", "organization") else f"{organization}/{project}/{stack}"


def connection_from_config(get: Callable[[str], str | None], stack: str) -> Json:
    """The connection for the `gcp:` config. It is part of the stored format.

    It holds no secret, no path and nothing from the environment, so it is the same on every machine.
    """
    connection = settings.read_keys(get)
    for key in settings.CREDENTIAL_KEYS:
        if (get(key) or "").strip():
            return connection | {"credentialKey": key, "stack": stack}
    return connection


def connect(
    connection: Mapping[str, Any],
    *,
    folder: Path | None = None,
    environ: Mapping[str, str] | None = None,
    provider_config: Mapping[str, str] | None = None,
) -> Google:
    """The shared client for a connection, with the current secrets and environment variables.

    It signs in at its first call. `folder` is the Pulumi project's. If the connection names an explicit provider, that
    provider's present config counts, and not the connection's copy of it.
    """
    variables = os.environ if environ is None else environ
    project_folder = (folder or Path()).absolute()
    key, stack = connection.get("credentialKey"), connection.get("stack", "")
    if key not in (None, *settings.CREDENTIAL_KEYS) or not isinstance(stack, str):
        raise InvalidInput([Problem("connection", "must name a stack and one of pulumi-gcp's credential keys.")])
    own_secret = None
    if "provider" in connection:
        if not (stack and isinstance(connection["provider"], str) and isinstance(connection.get("withheld"), list)):
            raise InvalidInput([Problem("connection", "must name a stack, a provider and the keys that it withholds.")])
        if provider_config is None:
            provider_config = provider_configs.of(connection, project_folder, variables)
        connection, own_secret = provider_config, secret_of(connection["provider"], provider_config)
    resolved = settings.resolve(connection, variables)
    identity = (project_folder, (resolved, own_secret, key, stack, *map(variables.get, secrets.VARIABLES)))
    with _lock:
        if identity not in _clients:
            # Each call on a `Stack` of Python data has a temporary project folder.
            for gone in [each for each in _clients if not os.path.isdir(each[0])]:
                del _clients[gone]
            frozen = dict(variables)
            sign_in = SignIn(
                resolved,
                lambda: own_secret or secrets.find_secret(key, stack, project_folder, frozen),
                project_folder,
                new_session(system_trust),
            )
            _clients[identity] = Google(
                Tokens(sign_in),
                dict(resolved.endpoints),
                billing=Billing(resolved.user_project_override, resolved.billing_project, resolved.quota_project),
                request_reason=resolved.request_reason,
            )
        return _clients[identity]
