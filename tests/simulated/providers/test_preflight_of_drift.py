"""Preflight checks a cluster as a new one if an edit replaces it, and never because the live one has drifted."""

import pytest

from support.driving import ACCOUNT
from support.fake_user import User

NEW_CLUSTERS_FAIL = {"gcp.resourceLocations": {"deny_all": True}}
MISSING_RANGE = {"additional_ip_range_pods": ["no-such-range"]}


@pytest.fixture
def user():
    with User(0, world={"service_accounts": [ACCOUNT]}) as user:
        user.does("up", description="ours")
        yield user


def drift(user):
    user.cloud.control("edit", cluster="shop", patch={"description": "theirs"})


def test_an_update_of_a_drifted_cluster_is_not_held_to_the_rules_for_a_new_one(user):
    drift(user)
    user.cloud.control("change_world", organization_policies=NEW_CLUSTERS_FAIL)
    for command in ("preview", "up"):
        user.does(command, description="ours", cluster_resource_labels={"team": "shop"})
    assert user.sim.cluster("shop")["resourceLabels"]["team"] == "shop"


def test_a_drifted_cluster_gets_the_checks_of_an_update_however_often_it_is_tried(user):
    drift(user)
    user.cloud.log.clear()
    for _ in range(2):
        assert "no-such-range" in user.does("up", ok=False, description="ours", **MISSING_RANGE)
    assert not user.sim.writes(attempts=True)


@pytest.mark.parametrize("has_drifted", [False, True])
def test_a_replacement_is_checked_as_a_new_cluster_however_often_it_is_tried(user, has_drifted):
    if has_drifted:
        drift(user)
    user.cloud.control("change_world", organization_policies=NEW_CLUSTERS_FAIL)
    user.cloud.log.clear()
    for _ in range(2):
        assert "gcp.resourceLocations" in user.does("up", ok=False, description="edited")
    assert not user.sim.writes(attempts=True)
