"""Checks that the `sandbox` extra is installed."""

import importlib.util

from steady_gke.sandbox.problems import SandboxError

_MODULES = ("googleapiclient", "jwt", "pydantic", "rattler", "trustme")


def require() -> None:
    if absent := [name for name in _MODULES if not importlib.util.find_spec(name)]:
        fix = "Install its extra: pip install 'steady-gke[sandbox]'"
        raise SandboxError(f"The sandbox lacks {', '.join(absent)}. {fix}")
