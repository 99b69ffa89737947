"""Whether the `sandbox` extra is installed."""

import importlib.util

_MODULES = ("cryptography", "googleapiclient", "jwt", "pydantic", "rattler", "trustme")


def missing() -> str | None:
    """What to tell the user, if it is not."""
    if absent := [name for name in _MODULES if not importlib.util.find_spec(name)]:
        return f"The sandbox lacks {', '.join(absent)}. Install its extra: pip install 'steady-gke[sandbox]'"
    return None
