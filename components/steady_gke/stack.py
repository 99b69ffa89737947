"""The Pulumi program: the clusters of the stack config, and their exports."""

import asyncio
import atexit
import gc
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pulumi

from steady_gke import inputs
from steady_gke.data import Json
from steady_gke.errors import Failure
from steady_gke.inputs.config.stack_file import check_spellings, find_project_file
from steady_gke.inputs.config.stack_keys import KEYS, NAMESPACE, config_in_effect, read_config
from steady_gke.inputs.parsing.secret import except_public
from steady_gke.providers.reference import collect_garbage_rarely
from steady_gke.resources import sdk_waits
from steady_gke.resources.deferred import explained, unknown

if TYPE_CHECKING:
    from steady_gke.cluster import Cluster


def declare(config: Mapping[str, Any], base_dir: Path, *, secret: bool = False) -> "dict[str, Cluster]":
    """Declare the clusters of `config`, which has the keys `clusters` and `defaults`, and export their outputs.

    With `secret`, every value in it counts as a secret.
    """
    if secret:
        config = except_public(config, None)
    with explained():
        raws = read_config(config, base_dir)
        inputs.read_clusters(raws)
    if raws:
        sdk_waits.start_provider_host()
    from steady_gke.cluster import Cluster  # only now, so that the host starts meanwhile

    clusters = {key: Cluster(key, cast(inputs.ClusterArgs, raw)) for key, raw in raws.items()}
    outputs = {key: cluster.outputs for key, cluster in clusters.items()}
    pulumi.export("clusters", _known_or_not_at_all(outputs) if pulumi.runtime.is_dry_run() else outputs)
    return clusters


def _known_or_not_at_all(outputs: dict[str, dict[str, pulumi.Output[Any]]]) -> pulumi.Output[Any]:
    """Returns the export as unknown if a part of it is. A preview would list all the other parts as if it changed."""
    # Plain values, because the SDK makes further Outputs for each Output that it exports.
    values: Json = {key: {} for key in outputs}

    async def fill_values() -> bool:
        for key, each in outputs.items():
            for name, output in each.items():
                if not await output.is_known():
                    return False
                values[key][name] = output if await output.is_secret() else await output.future()
        return True

    filled = asyncio.ensure_future(fill_values())
    sdk_waits.wait_as_for_an_rpc(filled)
    all_known: pulumi.Output[bool] = pulumi.Output.from_input(filled)
    return all_known.apply(lambda known: values if known else unknown())


def run() -> "dict[str, Cluster]":
    """Declare what the current stack's config asks for."""
    collect_garbage_rarely()
    atexit.register(gc.freeze)
    prefix, config = f"{NAMESPACE}:", pulumi.Config(NAMESPACE)
    keys = [key.removeprefix(prefix) for key in pulumi.runtime.get_config_env() if key.startswith(prefix)]
    with explained():
        check_spellings(Path.cwd(), pulumi.get_stack())
    values = dict.fromkeys(keys) | {key: config.get_object(key) for key in KEYS}
    if with_secrets := [key for key in KEYS if pulumi.runtime.is_config_secret(prefix + key)]:
        public = _config_on_disk()
        values |= {key: except_public(values[key], public.get(prefix + key)) for key in with_secrets}
    return declare(values, Path.cwd())


def _config_on_disk() -> Json:
    """Returns the config in the stack's usual file. Pulumi says only which keys hold a secret, and not where.

    The run may use another file or an ESC environment, so a value is public only if this file has it in the clear.
    """
    project = find_project_file(Path.cwd())
    if project is None:
        return {}
    try:
        folder = project.parent / str(_settings(project).get("stackConfigDir") or "")
        return config_in_effect(pulumi.get_project(), project, folder / f"Pulumi.{pulumi.get_stack()}{project.suffix}")
    except Failure:
        return {}


def _settings(project: Path) -> Json:
    import yaml  # only a stack with secrets needs it here

    settings: Json = yaml.safe_load(project.read_bytes())
    return settings
