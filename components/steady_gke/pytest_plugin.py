"""Gives pytest the fixture `steady_gke_sandbox`, for rehearsing your own Pulumi programs."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from steady_gke.sandbox.machine import Sandbox


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "sandbox(speed, faults, world, kubernetes): options of the steady-gke sandbox")


@pytest.fixture
def steady_gke_sandbox(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator["Sandbox"]:
    """A running sandbox, with `os.environ` pointed at it. `@pytest.mark.sandbox(...)` sets its options."""
    from steady_gke.sandbox import extra

    if problem := extra.missing():
        pytest.fail(problem, pytrace=False)
    from steady_gke.sandbox.machine import Sandbox

    marker = request.node.get_closest_marker("sandbox")
    with Sandbox(**{"speed": 1000, "kubernetes": "light", **(marker.kwargs if marker else {})}) as sandbox:
        for name in os.environ.keys() - sandbox.env.keys():
            monkeypatch.delenv(name)
        for name, value in sandbox.env.items():
            if os.environ.get(name) != value:
                monkeypatch.setenv(name, value)
        yield sandbox
