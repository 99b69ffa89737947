"""The export `clusters` in a preview."""

import pulumi
import pytest
from pulumi.runtime import settings

from steady_gke import stack
from steady_gke.desired import outputs
from support.declaring import declare
from support.project import BASE

CONFIG = {"defaults": BASE, "clusters": {"shop": {}}}


@pytest.fixture(autouse=True)
def _no_export(monkeypatch):
    """The SDK would look for a Stack resource."""
    monkeypatch.setattr(pulumi, "export", lambda name, value: None)


def test_the_sdk_does_not_scan_each_output_while_it_waits(tmp_path):
    def tracked():
        (cluster,) = stack.declare(CONFIG, tmp_path).values()
        assert "endpoint" in cluster.outputs
        return [name for name, output in cluster.outputs.items() if output._data in settings.SETTINGS.outputs]

    assert declare(tracked).result == []


def test_an_output_that_fails_still_fails_the_program(tmp_path, monkeypatch):
    names = outputs.output_names
    monkeypatch.setattr(outputs, "output_names", lambda settings: [*names(settings), "never_built"])
    with pytest.raises(KeyError, match="never_built"):
        declare(lambda: stack.declare(CONFIG, tmp_path))
