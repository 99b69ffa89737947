"""The export `clusters` in a preview."""

import asyncio

import pulumi
import pytest
from pulumi.runtime.stack import wait_for_rpcs

from steady_gke import stack
from steady_gke.desired import outputs
from steady_gke.resources import sdk_waits
from support.declaring import declare
from support.project import BASE

CONFIG = {"defaults": BASE, "clusters": {"shop": {}}}


@pytest.fixture(autouse=True)
def _no_export(monkeypatch):
    """The SDK would look for a Stack resource."""
    monkeypatch.setattr(pulumi, "export", lambda name, value: None)


def test_the_sdk_does_not_rescan_the_outputs_while_it_waits(tmp_path, monkeypatch):
    async def program():
        stack.declare(CONFIG, tmp_path)
        await wait_for_rpcs()  # at once, as the language host does

    scanned, wait = [], asyncio.wait
    monkeypatch.setattr(asyncio, "wait", lambda tasks, **how: scanned.append(len(tasks)) or wait(tasks, **how))
    declare(program)
    few = sum(scanned)
    scanned.clear()
    monkeypatch.setattr(sdk_waits, "wait_as_for_an_rpc", lambda future: None)
    declare(program)
    assert few * 10 < sum(scanned)


def test_a_secret_output_stays_secret_and_no_other_becomes_one():
    async def program():
        values = {"name": pulumi.Output.from_input("shop"), "endpoint": pulumi.Output.secret("10.0.0.2")}
        export = stack._known_or_not_at_all({"shop": values})
        shop = (await export.future())["shop"]
        return await export.is_secret(), shop["name"], await shop["endpoint"].is_secret()

    assert declare(program).result == (False, "shop", True)


def test_an_output_that_fails_still_fails_the_program(tmp_path, monkeypatch):
    names = outputs.output_names
    monkeypatch.setattr(outputs, "output_names", lambda settings: [*names(settings), "never_built"])
    with pytest.raises(KeyError, match="never_built"):
        declare(lambda: stack.declare(CONFIG, tmp_path))
