"""Gives pytest the fixture `steady_gke_sandbox`, for rehearsing your own Pulumi programs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from steady_gke import sandbox

_OPTIONS = ("speed", "faults", "world", "kubernetes")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"sandbox({', '.join(_OPTIONS)}): options of the steady-gke sandbox")


@pytest.fixture
def steady_gke_sandbox(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator["sandbox.Sandbox"]:
    """A running sandbox, with `os.environ` pointed at it. `@pytest.mark.sandbox(...)` sets its options."""
    with ExitStack() as running:
        try:
            box = running.enter_context(sandbox.Sandbox(**_options(request)))
        except sandbox.SandboxError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        for name in os.environ.keys() - box.env.keys():
            monkeypatch.delenv(name)
        for name, value in box.env.items():
            if os.environ.get(name) != value:
                monkeypatch.setenv(name, value)
        yield box


def _options(request: pytest.FixtureRequest) -> dict[str, Any]:
    """The marks of the test, its class and its module. For each option, the nearest wins."""
    chosen: dict[str, Any] = {}
    for mark in request.node.iter_markers("sandbox"):
        if mark.args or mark.kwargs.keys() - _OPTIONS:
            given = ", ".join(map(repr, [*mark.args, *mark.kwargs]))
            raise sandbox.SandboxError(f"The mark `sandbox` takes the keywords {', '.join(_OPTIONS)}. It got {given}.")
        chosen = {**mark.kwargs, **chosen}
    return {"speed": 1000, "kubernetes": "light", **chosen}
