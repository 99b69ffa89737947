"""What a credential rotation means for the providers and for `recover`, on a fake clock."""

import json

import pytest

from steady_gke.automation.pulumi_cli.state import State
from steady_gke.automation.renewal import renewal
from steady_gke.data import SECRET_SIGNATURE
from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.providers import rotated
from steady_gke.providers.access import AccessProvider
from steady_gke.providers.base import cluster_state
from steady_gke.rules.paths import put
from steady_gke.stored.addresses import DNS_ENDPOINT, KUBERNETES_PROVIDER, renew
from support.operating import Operator

POOLS = {"node_pools": [{"name": "work"}, {"name": "more"}]}
OTHER_CA = "LS0tLS1CRUdJTiBvdGhlcg=="


@pytest.fixture
def user(tmp_path, monkeypatch):
    with Operator(tmp_path) as user:
        monkeypatch.setattr(
            rotated.provider_configs, "export", lambda *_: (user._exported().deployment["resources"], "")
        )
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


def renewed(user, *entries):
    return renewed_in(user, [*(each.raw for each in user._exported().resources), *entries])


def renewed_in(user, resources):
    def client_for(resource):
        if resource.name == "signed-out":
            raise Failure(Diagnosis(Kind.REFUSED, "The credentials have expired."))
        return user.sim.google

    return renewal(State({"deployment": {"resources": resources}}), client_for)


def cluster_auth(user, name="auth"):
    """Returns the Access of a ClusterAuth, which knows its cluster only by name."""
    (own,) = user._exported().of_kind("Access")
    sides = {side: own.raw[side] | {"cluster_id": "shop"} for side in ("inputs", "outputs")}
    return own.raw | sides | {"urn": f"urn:s::p::t::{name}", "parent": "auth"}


def taken_from(entry, *urns):
    return entry | {"propertyDependencies": {"kubeconfig": list(urns)}}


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


@pytest.mark.parametrize(("problem", "said"), [("The export failed.", "The export failed"), ("", "does not list it")])
def test_a_refresh_keeps_the_old_address_if_it_cannot_read_this_stacks_state(user, monkeypatch, problem, said):
    monkeypatch.setattr(rotated.provider_configs, "export", lambda *_: ([], problem))
    before = access_of(user).outputs
    rotate(user)
    assert f"{said}. Run `steady-gke recover`" in user.does("refresh", **POOLS)
    assert access_of(user).outputs == before


@pytest.mark.parametrize("status", [403, 503])
def test_an_unchanged_up_neither_fails_nor_waits_long_if_it_cannot_look_for_a_rotation(user, monkeypatch, status):
    monkeypatch.setattr(
        AccessProvider, "on_check", lambda _, __, news, ___: setattr(cluster_state(news), "has_provider", True)
    )
    user.cloud.add_fault(f"fail:service=container,status={status},times=0")
    user.cloud.log.clear()
    start = user.sim.clock.now()
    user.does("up", **POOLS)
    assert user.cloud.log
    assert user.sim.clock.now() - start < 30


@pytest.mark.parametrize("how", [{}, {"traced": False, "clusterIdentifier": "shop"}])
def test_recover_renews_a_provider_that_is_two_rotations_behind(user, how):
    entry = provider(user, kubeconfig(user), **how)
    rotate(user, "start")
    user.does("refresh", **POOLS)
    rotate(user, "nodes")
    user.wait(600)
    rotate(user, "complete", "all")
    assert renewed(user, entry).state.resources[-1].inputs["kubeconfig"] == kubeconfig(user)


@pytest.mark.parametrize("ca", [None, "ca.pem"])
def test_recover_changes_nothing_if_a_provider_might_not_follow(user, ca):
    entry = provider(user, kubeconfig(user, ca), traced=False)
    rotate(user)
    found = renewed(user, entry)
    assert (found.renewed, [each.name for each in found.in_the_way]) == ([], ["own"])


def test_recover_leaves_the_provider_of_another_cluster_at_the_same_address(user):
    entry = provider(user, kubeconfig(user, OTHER_CA), traced=False)
    rotate(user)
    assert [each.kind for each in renewed(user, entry).renewed] == ["Access"]


def test_another_cluster_of_the_same_name_is_no_rotation(user):
    entry = provider(user, kubeconfig(user))
    rotate(user)
    user.edits_by_hand({"id": "0123"})
    assert renewed(user, entry).renewed == []


def test_a_cluster_auth_does_not_take_a_recreated_cluster_for_a_rotated_one(user):
    auth = cluster_auth(user)
    entry = taken_from(provider(user, kubeconfig(user)), auth["urn"])
    # In this process, the sandbox would give a recreated cluster the same addresses.
    auth["outputs"] = put(auth["outputs"], f"addresses.{DNS_ENDPOINT}", "gke-earlier.gke.localhost")
    rotate(user)
    assert renewed_in(user, [auth, entry]).renewed == []


@pytest.mark.parametrize("is_first", [False, True])
def test_recover_renews_a_provider_only_together_with_the_access_that_it_follows(user, is_first):
    auth, others = cluster_auth(user, "signed-out"), [each.raw for each in user._exported().resources]
    entry = taken_from(provider(user, kubeconfig(user)), auth["urn"])
    rotate(user)
    found = renewed_in(user, [auth, *others, entry] if is_first else [*others, auth, entry])
    assert {each.urn for each in found.renewed} == {access_of(user).goal.urn, auth["urn"], entry["urn"]}


def test_recover_changes_nothing_for_a_cluster_that_is_gone_or_cannot_be_read(user):
    auth, entry = cluster_auth(user, "signed-out"), provider(user, kubeconfig(user))
    resources = [each.raw for each in user._exported().resources]
    rotate(user)
    assert renewed_in(user, [auth, entry]).state.deployment["resources"] == [auth, entry]
    user.does("destroy", **POOLS)
    assert renewed_in(user, [*resources, entry]).renewed == []


@pytest.mark.parametrize("source", ["another cluster", "a resource of the program"])
def test_a_kubeconfig_that_only_waits_for_an_access_is_not_taken_to_follow_it(user, source):
    other = cluster_auth(user, "other")
    if source == "another cluster":
        other["inputs"]["cluster"] = other["inputs"]["cluster"] | {"name": "other"}
    else:
        other = {"urn": other["urn"], "type": "command:local:Command"}
        other["propertyDependencies"] = {"triggers": [access_of(user).goal.urn]}
    entry = taken_from(provider(user, kubeconfig(user)), other["urn"])
    rotate(user)
    found = renewed(user, other, entry)
    assert (found.renewed, [each.name for each in found.in_the_way]) == ([], ["own"])


@pytest.mark.parametrize("traced", [False, True])
def test_an_address_without_the_ca_is_renewed_only_if_it_comes_from_the_cluster(user, traced):
    entry = provider(user, kubeconfig(user, "ca.pem"), traced=traced, clusterIdentifier="some")
    rotate(user)
    assert ("own" in [each.name for each in renewed(user, entry).renewed]) == traced


def test_recover_renews_a_provider_that_takes_only_the_address_from_the_cluster(user):
    entry = provider(user, kubeconfig(user, OTHER_CA))
    rotate(user)
    assert renewed(user, entry).state.resources[-1].inputs["kubeconfig"] == kubeconfig(user, OTHER_CA)


def test_a_kubeconfig_from_a_component_in_another_language_follows_it(user):
    entry = taken_from(provider(user, kubeconfig(user)), "cluster")
    rotate(user)
    assert renewed(user, entry).state.resources[-1].inputs["kubeconfig"] == kubeconfig(user)


def test_recover_keeps_an_address_that_the_cluster_has_got_back(user):
    entry, address = provider(user, kubeconfig(user)), user.cloud.cluster("shop")["endpoint"]
    access_of(user).outputs["renewals"] = [[address, "10.0.0.3"]]
    assert renewed(user, entry).renewed == []


def test_only_whole_addresses_are_renewed():
    text = "https://10.0.0.2 https://10.0.0.25 https://110.0.0.2 https://10.0.0.2:443"
    wanted = "https://10.0.0.3 https://10.0.0.25 https://110.0.0.2 https://10.0.0.3:443"
    assert renew(text, {"10.0.0.2": "10.0.0.3", "10.0.0.3": "10.0.0.4"}) == wanted
