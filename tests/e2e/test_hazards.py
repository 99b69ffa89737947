"""The ways in which a provider that adopts on create can be made to delete a live cluster."""

import json

import pytest

from support.outcomes import (
    all_writes,
    assert_nothing_left,
    assert_state_is_true,
    gke_writes,
    listed,
    pools,
    program,
    steps,
    urn,
)
from support.project import old_cli

SHOP = {"node_pools": [{"name": "a"}, {"name": "b"}]}
IMMUTABLE = {"default_max_pods_per_node": 64}


@pytest.fixture(scope="module")
def frozen(snapshot_of):
    return snapshot_of(lambda project: (project.configure({"shop": SHOP}), project.up()))


@pytest.fixture
def running(frozen, make_project):
    project = make_project(frozen)
    project.first_id = project.cloud.cluster("shop")["id"]
    project.cloud.log.clear()
    return project


def assert_untouched(project):
    assert not [write for write in all_writes(project) if write.startswith("DELETE")]
    assert project.cloud.cluster("shop")["id"] == project.first_id
    assert {"a", "b"} <= set(pools(project))


def assert_made_anew(project):
    assert project.cloud.cluster("shop")["id"] != project.first_id
    assert set(pools(project)) == {"a", "b"}
    assert len(listed(project, "Pool")) == 2
    assert_state_is_true(project)


class TestReplacement:
    def test_replace_on_the_control_plane_really_makes_it_and_its_pools_anew(self, running):
        running.up("--replace", urn(running, "ControlPlane", "shop/shop"))
        assert_made_anew(running)

    def test_replace_on_a_pool_makes_only_that_pool_anew(self, running):
        running.up("--replace", urn(running, "Pool", "shop/shop/a"))
        assert gke_writes(running) == ["DELETE /shop/nodePools/a", "POST /shop/nodePools"]

    def test_replace_on_a_claim_is_refused(self, running):
        assert "Name taken" in running.up("--replace", urn(running, "ClusterClaim", "shop/shop"), ok=False)
        assert_untouched(running)

    def test_a_replacing_edit_is_previewed_with_its_input_and_takes_the_pools_along(self, running):
        running.configure({"shop": SHOP | IMMUTABLE})
        result = running.up("--refresh", preview=True)
        assert "Cluster shop will change (replaces the cluster): defaultMaxPodsConstraint" in result
        assert "[inputs: default_max_pods_per_node]" in result
        assert_made_anew(running)

    def test_a_replacement_that_preflight_rejects_deletes_nothing(self, running):
        running.configure({"shop": SHOP | {"subnetwork": "shop-nodse"}})
        assert "shop-nodse" in running.up(ok=False)
        assert_untouched(running)

    def test_a_replacement_that_fails_in_its_create_says_how_to_go_on(self, running):
        running.configure({"shop": SHOP | IMMUTABLE})
        running.cloud.add_fault("stockout:delete=works")
        assert "--disable-integrity-checking" in running.up(ok=False)
        running.up(*["--disable-integrity-checking"] * old_cli())
        assert_made_anew(running)

    def test_an_edit_after_a_failed_create_remakes_what_was_never_ready(self, project):
        project.configure({"shop": {"timeouts": {"create": "4s"}}})
        project.cloud.add_fault("unreachable-endpoint:which=all")
        project.up(ok=False)
        project.cloud.clear_faults()
        project.configure({"shop": IMMUTABLE})
        project.up()
        assert project.cloud.cluster("shop")["defaultMaxPodsConstraint"] == {"maxPodsPerNode": "64"}


def test_a_new_name_that_fails_keeps_the_old_cluster_through_target_and_revert(running):
    before = set(running.cloud.inventory()["grants"])
    running.configure({"shop": SHOP | {"name": "shop2"}})
    running.cloud.add_fault("stockout:delete=works")
    running.up("--continue-on-error", ok=False)
    running.up("--target", urn(running, "ClusterClaim", "shop/shop2"), ok=None)
    assert_untouched(running)
    assert before <= set(running.cloud.inventory()["grants"])
    running.configure({"shop": SHOP})
    running.up()
    assert gke_writes(running) == ["POST clusters", "DELETE /shop2"]
    assert_state_is_true(running)


_OWN_ACCOUNT = """
from pulumi_gcp import serviceaccount
needed = serviceaccount.Account("needed", account_id="needed", project=BASE["project_id"])
"""


@pytest.mark.parametrize(
    "successor",
    [
        pytest.param(f'Cluster("shop", BASE | {SHOP} | {{"name": "shop2"}})', id="its account"),
        pytest.param(
            _OWN_ACCOUNT + 'Cluster("store", BASE, pulumi.ResourceOptions(depends_on=[needed]))',
            id="what it depends on",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            _OWN_ACCOUNT + 'Cluster("store", BASE | {"description": needed.email})',
            id="the source of an input",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_cluster_outlasts_a_successor_that_is_skipped_for_another_providers_failure(running, successor):
    running.program(program(successor))
    running.cloud.add_fault("fail:service=iam,method=POST,path=/serviceAccounts$,status=403,times=0")
    result = running.up("--continue-on-error", ok=False)
    assert all_writes(running) == ["POST projects/acme-demo/serviceAccounts"]
    assert not [words for words in ("Bug in steady-gke", "Traceback", "panic") if words in result]
    assert_state_is_true(running)


def test_the_independent_work_goes_on_after_a_skip(running):
    if old_cli():
        pytest.skip("an old CLI stops at the first resource that lacks an input")
    later = "pulumi.Output.from_input(needed.urn.future()).apply(lambda _: [])"
    other = f'Cluster("other", BASE, pulumi.ResourceOptions(depends_on={later}))'
    skipped = 'Cluster("store", BASE, pulumi.ResourceOptions(depends_on=[needed]))'
    running.program(program(f"{_OWN_ACCOUNT}{skipped}\n{other}"))
    running.cloud.add_fault("fail:service=iam,method=POST,path=/serviceAccounts$,status=403,times=1")
    assert "store failed or was skipped" in running.up("--continue-on-error", ok=False)
    assert_untouched(running)
    assert "other/other" in listed(running, "Ready")


class TestRename:
    def test_without_an_alias_it_is_refused_even_when_told_to_continue(self, running):
        running.configure({"store": SHOP | {"name": "shop"}})
        assert "renamed_from" in running.up("--continue-on-error", ok=False)
        assert all_writes(running) == []

    def test_with_the_former_name_it_writes_nothing(self, running):
        running.configure({"store": SHOP | {"name": "shop", "renamed_from": "shop"}})
        running.up()
        assert all_writes(running) == []
        assert set(listed(running, "Pool")) == {"store/shop/a", "store/shop/b"}

    @pytest.mark.slow
    def test_a_former_name_that_is_in_use_again_keeps_its_own_pools(self, running):
        store = SHOP | {"name": "shop", "renamed_from": "shop"}
        running.configure({"store": store})
        running.up()
        again = {"regional": False, "zones": ["europe-west4-a"], "node_pools": [{"name": "c"}]}
        running.configure({"store": store, "shop": again})
        running.up()
        running.configure({"store": store | {"node_pools": [*SHOP["node_pools"], {"name": "c"}]}, "shop": again})
        assert [step for step in steps(running)[0] if " Pool " in step] == ["create Pool store/shop/c"]

    def test_with_adopt_it_keeps_the_cluster_its_pools_and_its_account(self, running):
        running.configure({"store": SHOP | {"name": "shop", "adopt": True}})
        running.up()
        assert len(all_writes(running)) == 3
        assert_untouched(running)
        assert_state_is_true(running)
        running.destroy()
        assert_nothing_left(running)

    def test_an_account_is_not_deleted_under_a_cluster_that_another_stack_has_adopted(self, running):
        running.cloud.control("edit", cluster="shop", patch={"resourceLabels": {"steady-gke-owner": "adopted-1"}})
        for pool in ("a", "b"):
            patch = {"config": {"labels": {"steady-gke-owner": "adopted-2"}}}
            running.cloud.control("edit", cluster="shop", pool=pool, patch=patch)
        running.destroy()
        assert all_writes(running) == []


class TestLettingGo:
    def test_retain_on_delete_reaches_the_claims(self, running):
        running.program(program(f"Cluster('shop', BASE | {SHOP}, pulumi.ResourceOptions(retain_on_delete=True))"))
        running.up()
        running.destroy()
        assert all_writes(running) == []
        assert not listed(running, "ClusterClaim")

    def test_a_pool_is_forgotten_through_its_claim_and_destroyed_by_target(self, running):
        running.pulumi("state", "delete", "--yes", "--target-dependents", urn(running, "PoolClaim", "shop/shop/a"))
        claim = urn(running, "PoolClaim", "shop/shop/b")
        running.destroy("--target", claim, ok=False)
        assert all_writes(running) == []
        running.destroy("--target", urn(running, "Pool", "shop/shop/b"))
        assert list(pools(running)) == ["a"]


def test_a_replaced_resource_that_only_feeds_a_label_does_not_take_the_cluster_along(running):
    text = """
import pulumi_gcp as gcp

once = pulumi.ResourceOptions(delete_before_replace=True)
source = gcp.serviceaccount.Account("source", project="acme-demo", account_id=%r, opts=once)
cluster = Cluster("shop", BASE | %r | {"cluster_resource_labels": {"from": source.unique_id}})
NodePool("own", {"project_id": "acme-demo", "location": cluster.location, "cluster_name": cluster.name,
                 "service_account": cluster.service_account})
"""
    running.program(program(text % ("source-one", SHOP)))
    previewed, _ = steps(running)
    assert not [step for step in previewed if "replace" in step or "delete" in step]
    running.up()
    running.cloud.log.clear()
    running.program(program(text % ("source-two", SHOP)))
    running.up()
    assert gke_writes(running) == ["POST /shop:setResourceLabels"]

    running.program(program(text % ("source-two", SHOP | IMMUTABLE)))
    running.up()
    assert set(pools(running)) == {"a", "b", "own"}
    assert_state_is_true(running)


def test_a_targeted_edit_does_not_delete_the_account_of_a_cluster_that_is_not_targeted(running):
    (account,) = running.cloud.inventory()["accounts"]
    outlet = {"outlet": {"service_account": account}}
    running.configure({"shop": SHOP, **outlet})
    running.up()
    running.configure({"shop": SHOP | {"service_account_name": "new-nodes"}, **outlet})
    result = running.up("--target", running.urn("index:Cluster::shop"), "--target-dependents")
    assert account in running.cloud.inventory()["accounts"]
    assert f"gcloud iam service-accounts delete {account}" in result


def test_naming_the_clusters_own_project_for_the_registry_revokes_nothing(running):
    for projects in ([], ["acme-demo", "acme-images"]):
        running.configure({"shop": SHOP | {"grant_registry_access": True, "registry_project_ids": projects}})
        running.cloud.log.clear()
        running.up()
    assert {write.split("/")[-1] for write in all_writes(running)} == {"acme-images:setIamPolicy"}


class TestProtection:
    @pytest.fixture(scope="class")
    @staticmethod
    def frozen(snapshot_of):
        protected = {"shop": SHOP | {"deletion_protection": True}}
        return snapshot_of(lambda project: (project.configure(protected), project.up()))

    def test_destroy_deletes_nothing_with_or_without_a_preview(self, running):
        running.destroy(preview=True, ok=False)
        assert all_writes(running) == []
        running.destroy(ok=False)
        assert_untouched(running)
        assert "tf-gke-shop" in json.dumps(running.cloud.inventory())

    @pytest.mark.parametrize("edit", [IMMUTABLE | {"deletion_protection": False}, {"deletion_protection": True}])
    def test_a_replacement_is_refused_before_any_delete(self, running, edit):
        running.configure({"shop": SHOP | edit})
        forced = ["--replace", urn(running, "ControlPlane", "shop/shop")] if edit["deletion_protection"] else []
        assert "protect" in running.up(*forced, ok=False).text.lower()
        assert_untouched(running)

    def test_one_pool_can_still_be_removed(self, running):
        running.configure({"shop": {"node_pools": [{"name": "b"}], "deletion_protection": True}})
        running.up()
        assert gke_writes(running) == ["PUT /shop", "DELETE /shop/nodePools/a"]

    def test_a_cluster_that_was_deleted_by_hand_comes_back_after_a_refresh(self, running):
        running.cloud.control("delete", cluster="shop")
        running.up("--refresh", preview=True)
        assert_made_anew(running)

    def test_a_cluster_that_never_became_ready_can_be_destroyed(self, project):
        project.configure({"shop": {"deletion_protection": True}})
        project.cloud.add_fault("stockout:delete=works")
        project.up(ok=False)
        project.destroy()
        assert_nothing_left(project)
