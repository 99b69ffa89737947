"""A field that is missing from a response must not hide an edit, orphan a resource or rotate a pool."""

import pytest

from campaign.configs import Config
from campaign.schedules import Event, Step
from steady_gke.reconcile.core.conditions import edits_reported
from steady_gke.rules import POOL
from support.schedules import Gap, story_of, up

WITH_MESH = Config("regional", frozenset({"mesh"}))


def test_an_edit_is_not_taken_as_applied_while_responses_lack_its_section():
    story = story_of(up("regional", "add-on"), up("regional", faults=("sparse-response:field=addonsConfig",)))
    assert "waiting for a response from GKE that has addonsConfig" in story


def test_an_edit_is_not_taken_as_applied_while_responses_lack_the_edited_field():
    before, wanted = ({"config": {"machineType": name, "imageType": "COS"}} for name in ("e2-small", "e2-medium"))
    live = {part: {} for part in POOL.always_reported}
    assert "config.machineType" in edits_reported(POOL, before, wanted, live).text
    assert edits_reported(POOL, before, wanted, live | {"config": {"machineType": "e2-medium"}}) is None


def test_a_revert_of_a_killed_edit_is_not_taken_as_applied_while_responses_lack_its_section():
    killed = up("regional", "add-on", events=(Event("kill-after", 1),))
    story = story_of(up("regional"), killed, up("regional", faults=("sparse-response:field=addonsConfig",)))
    assert "waiting for a response from GKE that has addonsConfig" in story


def test_a_revert_finds_the_killed_edits_operation_though_one_response_lacks_its_target():
    killed, revert = up("regional", "label", events=(Event("kill-after", 1),)), up("regional")
    gap = Gap(revert, "/operations", lambda body: body["operations"][-1].pop("targetLink"))
    story = story_of(up("regional"), killed, revert, gap=gap)
    assert story.count("POST /shop:setResourceLabels: 200") == 2


@pytest.mark.parametrize("times", [1, 3, 8])
def test_destroy_removes_the_mesh_though_responses_lack_its_setting(times):
    destroy = Step("destroy", WITH_MESH)
    gap = Gap(destroy, "/features/servicemesh", lambda body: body.pop("membershipSpecs"), times=times)
    before, unregistered, _ = story_of(up("regional", "mesh"), destroy, gap=gap).partition("DELETE shop-membership")
    assert unregistered
    assert before.partition("dev: destroy")[2].count("PATCH servicemesh") == 2


def test_a_refresh_keeps_the_membership_though_one_response_does_not_list_it():
    """Dropped from state, it would outlive the cluster and block the registration of the replacement."""
    killed, refresh = up("regional", "mesh", events=(Event("kill-after", 6),)), Step("refresh", WITH_MESH)
    gap = Gap(refresh, "/memberships", lambda body: body.pop("resources"))
    story = story_of(killed, refresh, up("regional", "mesh", "replace"), gap=gap)
    assert story.index("DELETE shop-membership") < story.index("DELETE /shop:")


@pytest.mark.parametrize("nth", [1, 2, 3, 4])
def test_a_pool_that_is_not_in_state_yet_is_not_rotated_because_one_response_lacks_an_immutable_field(nth):
    """Several providers read the cluster, so each of their reads gets the gap in turn."""

    def remove(cluster):
        del cluster["nodePools"][-1]["config"]["shieldedInstanceConfig"]["enableIntegrityMonitoring"]

    killed, edit = up("regional", events=(Event("kill-after", 2),)), up("regional", "limits", pause=900)
    story = story_of(killed, edit, gap=Gap(edit, "/clusters/shop", remove, nth))
    assert story.count("POST /shop/nodePools (") == 1
