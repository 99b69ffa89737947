"""What a credential rotation means for the providers and for `recover`, on a fake clock."""

import json

import pytest

from steady_gke.automation.pulumi_cli.state import State
from steady_gke.automation.renewal import renewal
from steady_gke.data import SECRET_SIGNATURE
from steady_gke.providers import rotated
from steady_gke.stored.addresses import KUBERNETES_PROVIDER, renew
from support.operating import Operator

POOLS = {"node_pools": [{"name": "work"}, {"name": "more"}]}
OTHER_CA = "LS0tLS1CRUdJTiBvdGhlcg=="


@pytest.fixture
def user(tmp_path, monkeypatch):
    monkeypatch.setattr(rotated.provider_configs, "export", lambda *_: ([], ""))
    with Operator(tmp_path) as user:
        user.does("up", **POOLS)
        yield user


def rotate(user, *steps):
    for step in steps or ["all"]:
        user.cloud.control("rotate-credentials", cluster="shop", step=step)
    user.cloud.log.clear()


def access_of(user):
    return next(each for urn, each in user.state.items() if ":Access::" in urn)


def kubeconfig(user, ca=None):
    live = user.cloud.cluster("shop")
    return f"server: https://{live['endpoint']}\nca: {ca or live['masterAuth']['clusterCaCertificate']}\n"


def provider(user, text, *, traced=True, **inputs):
    secret = {**SECRET_SIGNATURE, "plaintext": json.dumps(text)}
    sources = {"kubeconfig": [access_of(user).goal.urn] if traced else []}
    inputs = {"kubeconfig": secret, **inputs}
    return {"urn": "urn:s::p::t::own", "type": KUBERNETES_PROVIDER, "inputs": inputs, "propertyDependencies": sources}


def renewed(user, entry):
    resources = [*(each.raw for each in user._exported().resources), entry]
    return renewal(State({"deployment": {"resources": resources}}), lambda _: user.sim.google)


@pytest.mark.parametrize("reported", ["both", "new", "old"])
def test_no_step_of_a_rotation_is_drift_or_a_change(user, reported):
    user.cloud.control("change-world", mid_rotation=reported)
    ids = {urn: each.id for urn, each in user.state.items()}
    for step in ("start", "nodes", "complete"):
        rotate(user, step)
        assert (user.drift(), user.plan(**POOLS)) == ((), {})
        user.does("up --refresh", **POOLS)
        assert (user.sim.writes(attempts=True), {urn: each.id for urn, each in user.state.items()}) == ([], ids)
        assert access_of(user).outputs["route"]["server"] == f"https://{user.cloud.cluster('shop')['endpoint']}"
        user.wait(600)
    assert {part.state for part in user.status().values()} == {"ready"}


def test_an_edit_waits_for_the_recreation_of_its_pool(user):
    rotate(user, "start", "nodes")
    user.does("up", **POOLS, node_pools_labels={"all": {"tier": "web"}})
    assert [pool["config"]["labels"]["tier"] for pool in user.pools.values()] == ["web", "web"]
    first = next(each for each in user.cloud.operations() if each["rolled_nodes"])
    *_, recreation, edit = (each for each in user.cloud.operations() if each["pool"] == first["pool"])
    assert (recreation, edit["rolled_nodes"], edit["start"] >= first["end"]) == (first, None, True)


def test_a_refresh_keeps_the_old_address_if_state_cannot_be_read(user, monkeypatch):
    monkeypatch.setattr(rotated.provider_configs, "export", lambda *_: ([], "The export failed."))
    before = access_of(user).outputs
    rotate(user)
    assert "The export failed. Run `steady-gke recover`" in user.does("refresh", **POOLS)
    assert access_of(user).outputs == before


@pytest.mark.parametrize("how", [{}, {"traced": False, "clusterIdentifier": "shop"}])
def test_recover_renews_a_provider_that_is_two_rotations_behind(user, how):
    entry = provider(user, kubeconfig(user), **how)
    rotate(user, "start")
    user.does("refresh", **POOLS)
    rotate(user, "nodes")
    user.wait(600)
    rotate(user, "complete", "all")
    assert renewed(user, entry).state.resources[-1].inputs["kubeconfig"] == kubeconfig(user)


def test_recover_changes_nothing_if_a_provider_might_not_follow(user):
    entry = provider(user, kubeconfig(user), traced=False)
    rotate(user)
    found = renewed(user, entry)
    assert (found.renewed, [each.name for each in found.in_the_way]) == ([], ["own"])


def test_recover_leaves_the_provider_of_another_cluster_at_the_same_address(user):
    entry = provider(user, kubeconfig(user, OTHER_CA))
    rotate(user)
    assert [each.kind for each in renewed(user, entry).renewed] == ["Access"]


def test_another_cluster_of_the_same_name_is_no_rotation(user):
    entry = provider(user, kubeconfig(user))
    rotate(user)
    user.edits_by_hand({"id": "0123"})
    assert renewed(user, entry).renewed == []


def test_only_whole_addresses_are_renewed():
    text = "https://10.0.0.2 https://10.0.0.25 https://110.0.0.2 https://10.0.0.2:443"
    wanted = "https://10.0.0.3 https://10.0.0.25 https://110.0.0.2 https://10.0.0.3:443"
    assert renew(text, {"10.0.0.2": "10.0.0.3", "10.0.0.3": "10.0.0.4"}) == wanted
