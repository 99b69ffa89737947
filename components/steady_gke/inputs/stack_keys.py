"""The keys of the stack config that are steady-gke's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from steady_gke.data import Json
from steady_gke.errors import InvalidInput, Problem
from steady_gke.inputs.reader import is_blank
from steady_gke.inputs.stack_config import read_stack

NAMESPACE = "steady-gke"
KEYS = ("clusters", "defaults")


def read_config(config: Mapping[str, Any], base_dir: Path) -> dict[str, Json]:
    """Each cluster's raw inputs, from a config whose keys have no namespace."""
    strays = [key for key in config if key not in KEYS]
    if strays:
        message = f"is not a key of steady-gke. Its keys are {NAMESPACE}:clusters and {NAMESPACE}:defaults."
        raise InvalidInput(Problem(f"{NAMESPACE}:{key}", message) for key in strays)
    if is_blank(config.get("clusters")):
        # Taking a missing or blank key for "no clusters" would delete them all.
        message = "is not set. List the clusters under it; to have none, write `{}`."
        raise InvalidInput([Problem(f"{NAMESPACE}:clusters", message)])
    return read_stack(config.get("defaults"), config["clusters"], base_dir)
