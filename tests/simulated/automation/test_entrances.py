"""Which clusters a check's kubeconfig leads to."""

import json
from types import SimpleNamespace

import pytest

from steady_gke.automation import Stack, StackError
from steady_gke.automation.proof.live_stack import LiveStack
from steady_gke.automation.pulumi_cli.state import State
from steady_gke.data import MARK_LABEL
from support.operating import Operator


@pytest.fixture
def user(tmp_path):
    with Operator(tmp_path) as opened:
        opened.does("up", node_pools=[{"name": "work"}])
        yield opened


def entered(user, state):
    live, workspace = LiveStack(Stack("dev", {})), SimpleNamespace(clients=lambda _: lambda _: user.sim.google)
    live._read_state = lambda: (workspace, state)
    return [each.cluster.name for each in live.entrances()]


@pytest.mark.parametrize("adopted", [False, True])
def test_a_cluster_that_has_another_stacks_mark_is_neither_checked_nor_ready(user, adopted):
    if adopted:
        user.forget_state()
        user.does("up", node_pools=[{"name": "work"}], adopt=True)
    assert user.status()["control plane"].state == "ready"
    assert entered(user, user._exported()) == ["shop"]
    user.edits_by_hand({"resourceLabels": {MARK_LABEL: "0123456789abcdef"}})
    with pytest.raises(StackError, match="does not carry this stack's mark"):
        entered(user, user._exported())
    assert user.status()["control plane"].state == "failed"


def test_the_stacks_own_cluster_comes_before_one_that_it_only_has_a_pool_in(user):
    own = user._exported()
    live = user.sim.google.get("container", own.of_kind("PoolClaim")[0].cluster.path)
    other = {"name": "common", "initialNodeCount": 1, "network": live["network"], "subnetwork": live["subnetwork"]}
    user.sim.google.call(
        "container", "POST", f"{own.of_kind('PoolClaim')[0].cluster.parent}/clusters", {"cluster": other}
    )
    user.sim.clock.sleep(3600)
    pool = own.of_kind("PoolClaim")[0].raw
    guest = json.loads(json.dumps(pool).replace("shop", "common"))
    state = State({"deployment": {"resources": [guest, *(each.raw for each in own.resources)]}})
    assert entered(user, state) == ["shop", "common"]


def test_a_backend_that_does_not_respond_makes_a_read_fail_and_not_hang(tmp_path, monkeypatch):
    (tmp_path / "pulumi").write_text("#!/bin/sh\nexec /bin/sleep 5\n")
    (tmp_path / "pulumi").chmod(0o755)
    monkeypatch.setattr("steady_gke.automation.proof.live_stack._EXPORT_SECONDS", 0.1)
    with LiveStack(Stack("dev", {}, env={"PATH": tmp_path})) as live:
        assert "`pulumi stack export` did not end" in live.status().summary
