"""Reads the part of a stack's state that `status` needs, and decrypts it only if that part has a secret.

Decrypting doubles the cost of an export with a passphrase, and is a call to the key service otherwise. Every stack has
secrets in its outputs, but most have none in the resources that `status` reads.
"""

import json
from dataclasses import replace

from steady_gke.automation.pulumi_cli.state import Resource, State
from steady_gke.automation.pulumi_cli.workspace import Workspace
from steady_gke.clients.provider_config import explicit_provider_of
from steady_gke.clients.secrets import VARIABLES
from steady_gke.data import SECRET_SIGNATURE, Json

# The CLI spends a quarter of so short a command on collecting garbage.
_LESS_COLLECTING = {"GOGC": "400"}


def export_for_status(workspace: Workspace) -> State:
    workspace = replace(workspace, env={**_LESS_COLLECTING, **workspace.env})
    state = needed_part(workspace.export(show_secrets=False))
    if has_secrets(state) or _may_sign_in_as_another(workspace, state):
        return needed_part(workspace.export())
    return state


def _may_sign_in_as_another(workspace: Workspace, state: State) -> bool:
    """The environment's credentials stand in for a config's that cannot be decrypted, so such a stack must fail."""
    in_config = any("credentialKey" in state.connection_of(each) for each in state.resources if each.kind)
    return in_config and any(map(workspace.env.get, VARIABLES))


def needed_part(state: State) -> State:
    """Returns the state with the properties of our own resources and of explicit gcp providers, and no others."""
    resources = [_entry(each) for each in state.resources]
    pending = [{"type": each.operation, "resource": _entry(each)} for each in state.pending]
    return State({"deployment": {**state.deployment, "resources": resources, "pending_operations": pending}})


def has_secrets(state: State) -> bool:
    text = json.dumps([each.raw for each in (*state.resources, *state.pending)])
    return any(signature in text for signature in SECRET_SIGNATURE.values())


def _entry(resource: Resource) -> Json:
    is_child = resource.is_ours and resource.raw.get("custom") and not resource.type.startswith("pulumi:providers:")
    is_explicit_provider = any(explicit_provider_of({"provider": f"{resource.urn}::id"}))
    if resource.kind or is_child or is_explicit_provider:
        return resource.raw
    return {key: value for key, value in resource.raw.items() if key not in ("inputs", "outputs", "id")}
