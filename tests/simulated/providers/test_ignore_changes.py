"""`ignore_changes`: set at the create, then no drift and no write, and carried through a rotation."""

import pytest

from steady_gke.clients.kubernetes import route_to
from steady_gke.data import dig
from steady_gke.errors import InvalidInput
from steady_gke.inputs import read_cluster, read_node_pool
from support.fake_user import ZONAL
from support.operating import Operator

OFFICE = [{"cidr_block": "203.0.113.0/24", "display_name": "office"}]
LIMITS = {"name": "work", "min_count": 1, "max_count": 5, "ignore_changes": ["min_count", "max_count"]}
BY_HAND = {"enabled": True, "minNodeCount": 2, "maxNodeCount": 9}
SHORT = {"timeouts": {"update": "6m", "delete": "6m"}}


@pytest.fixture
def user(tmp_path):
    with Operator(tmp_path) as operator:
        yield operator


def only_pool(user):
    (pool,) = user.pools.values()
    return pool


def limits_of(pool):
    return {key: dig(pool, f"autoscaling.{key}") for key in BY_HAND}


def size_of(user):
    return len(user.sim.google.kubernetes(route_to(user.sim.cluster("shop"))).items("/api/v1/nodes"))


def keep_available(user, pods):
    user.cloud.control("add_workload", cluster="shop", name="web", replicas=2, min_available=pods)


class TestCluster:
    INPUTS = {  # noqa: RUF012
        "cluster_resource_labels": {"env": "test"},
        "release_channel": "STABLE",
        "ignore_changes": ["cluster_resource_labels", "release_channel"],
    }

    def test_it_is_set_at_the_create_and_a_hand_edit_is_no_drift(self, user):
        user.does("up", **self.INPUTS)
        live = user.sim.cluster("shop")
        assert (live["resourceLabels"]["env"], live["releaseChannel"]) == ("test", {"channel": "STABLE"})
        user.edits_by_hand({"resourceLabels": {"env": "mine"}, "releaseChannel": {"channel": "REGULAR"}})
        assert not user.drift()
        user.does("refresh", **self.INPUTS)
        edited = self.INPUTS | {"enable_cost_allocation": True}
        assert user.plan(**edited).keys() == {"enable_cost_allocation"}
        user.reports("up", **edited)
        live = user.sim.cluster("shop")
        assert (live["resourceLabels"]["env"], live["releaseChannel"]) == ("mine", {"channel": "REGULAR"})

    def test_an_edit_of_the_input_does_nothing_until_it_is_no_longer_ignored(self, user):
        user.does("up", **self.INPUTS)
        edited = self.INPUTS | {"cluster_resource_labels": {"env": "prod"}}
        assert user.plan(**edited) == {}
        user.reports("up", **edited)
        assert not user.sim.writes(attempts=True)
        enforced = edited | {"ignore_changes": []}
        assert user.plan(**enforced)["cluster_resource_labels[env]"][:2] == ("test", "prod")
        user.does("up", **enforced)
        assert user.sim.cluster("shop")["resourceLabels"]["env"] == "prod"

    def test_ignoring_an_input_and_removing_it_resets_nothing(self, user):
        user.does("up", master_authorized_networks=OFFICE, readiness="google")
        user.reports("up", ignore_changes=["master_authorized_networks"], readiness="google")
        assert not user.sim.writes(attempts=True)

    def test_what_gke_takes_only_after_the_create_is_still_set(self, user):
        user.does("up", gce_pd_csi_driver=False, ignore_changes="gce_pd_csi_driver")
        assert not dig(user.sim.cluster("shop"), "addonsConfig.gcePersistentDiskCsiDriverConfig.enabled")

    def test_it_ends_the_wait_for_a_field_that_gke_does_not_report(self, user):
        user.does("up")
        user.cloud.add_fault("sparse-response:field=addonsConfig")
        text = user.does("up", ok=False, http_load_balancing=False)
        assert "`ignore_changes`" in text
        assert "http_load_balancing" in text.partition("Not ready")[2]
        user.does("up", http_load_balancing=False, ignore_changes="http_load_balancing")

    def test_a_wiped_mark_is_restored_although_the_labels_are_ignored(self, user):
        user.does("up", **self.INPUTS)
        mark = user.sim.cluster("shop")["resourceLabels"]["steady-gke-owner"]
        user.wipe_labels()
        user.does("refresh", **self.INPUTS)
        user.does("up", **self.INPUTS)
        labels = user.sim.cluster("shop")["resourceLabels"]
        assert (labels["steady-gke-owner"], labels.get("env")) == (mark, None)

    def test_an_adoption_accepts_the_live_value(self, user):
        user.does("up", **self.INPUTS, node_pools=[LIMITS])
        user.edits_by_hand({"releaseChannel": {"channel": "REGULAR"}})
        user.edits_by_hand({"autoscaling": BY_HAND}, pool="work")
        user.forget_state()
        user.does("up", **self.INPUTS, node_pools=[LIMITS], adopt=True)
        assert user.sim.cluster("shop")["releaseChannel"] == {"channel": "REGULAR"}
        assert limits_of(only_pool(user)) == BY_HAND


class TestPool:
    @pytest.fixture
    def edited(self, user):
        user.does("up", node_pools=[LIMITS], **SHORT)
        user.edits_by_hand({"autoscaling": BY_HAND}, pool="work")
        user.cloud.control("autoscale", cluster="shop", pool="work", nodes=7)
        return user

    def test_a_call_that_repeats_an_ignored_field_repeats_its_live_value(self, edited):
        assert not edited.drift()
        edited.does("up", node_pools=[LIMITS | {"location_policy": "ANY"}])
        assert only_pool(edited)["autoscaling"] == BY_HAND | {"locationPolicy": "ANY"}

    @pytest.mark.parametrize(
        "edit",
        [{"spot": True}, {"spot": True, "replacement": "recreate"}, {"name": "new", "renamed_from": "work"}],
        ids=["rotate", "recreate", "rename"],
    )
    def test_a_successor_gets_the_live_limits_and_size(self, edited, edit):
        before = only_pool(edited)["instanceGroupUrls"]
        edited.does("up", node_pools=[LIMITS | edit])
        assert only_pool(edited)["instanceGroupUrls"] != before
        assert (limits_of(only_pool(edited)), size_of(edited)) == (BY_HAND, 7)
        assert not edited.drift()

    @pytest.mark.parametrize("replacement", ["recreate", "rotate"])
    def test_the_preview_says_when_only_the_run_itself_will_hold_the_live_limits(self, edited, replacement):
        edited.plan(node_pools=[LIMITS | {"spot": True, "replacement": replacement}])
        assert ("loses the live values of autoscaling.max" in edited.text) == (replacement == "recreate")

    @pytest.mark.parametrize("then", [{}, {"spot": True}, {"preemptible": True}], ids=["revert", "rerun", "another"])
    def test_the_limits_outlast_a_rotation_that_failed_with_the_old_autoscaler_off(self, edited, then):
        keep_available(edited, 2)
        edited.does("up", ok=False, node_pools=[LIMITS | {"spot": True}], **SHORT)
        assert not dig(edited.pools["work"], "autoscaling.enabled")
        keep_available(edited, 1)
        edited.does("up", node_pools=[LIMITS | then])
        assert limits_of(only_pool(edited)) == BY_HAND

    def test_a_rotation_carries_ignored_values_and_no_others(self, user):
        pool = {"name": "work", "ignore_changes": "machine_type, taints"}
        inputs = {"node_pools_labels": {"all": {"team": "a"}}, "ignore_changes": ["node_pools_labels"]}
        user.does("up", node_pools=[pool], **inputs)
        taints = [{"key": "batch", "value": "yes", "effect": "PREFER_NO_SCHEDULE"}]
        config = {"machineType": "e2-standard-4", "diskSizeGb": 50, "labels": {"team": "b"}, "taints": taints}
        user.edits_by_hand({"config": config}, pool="work")
        assert {each.field for each in user.drift()} == {"config.diskSizeGb"}
        for rotation in ("one", "two"):
            user.does("up", node_pools=[pool | {"rotation": rotation}], **inputs)
        new = only_pool(user)["config"]
        assert (new["machineType"], new["labels"]["team"], new["taints"]) == ("e2-standard-4", "b", taints)
        assert (new["diskSizeGb"], new["labels"]["steady-gke-name"]) == (100, only_pool(user)["name"])

    @pytest.mark.parametrize("ignored", [["max_count"], ["min_count", "max_count"]], ids=",".join)
    def test_a_renamed_pool_that_has_shrunk_is_grown_within_the_live_limits_before_the_drain(self, edited, ignored):
        renamed = [LIMITS | {"name": "new", "renamed_from": "work", "ignore_changes": ignored}]
        edited.reports("up", targets=[":PoolClaim", ":Pool"], node_pools=renamed)
        edited.cloud.control("autoscale", cluster="shop", pool="new", nodes=2)
        edited.does("up", node_pools=renamed)
        assert (list(edited.pools), size_of(edited), limits_of(only_pool(edited))["maxNodeCount"]) == (["new"], 7, 9)

    def test_a_renamed_pool_is_labelled_with_its_new_name(self, user):
        ignoring = {"ignore_changes": ["labels", "tags"]}
        user.does("up", node_pools=[{"name": "work"} | ignoring])
        user.does("up", node_pools=[{"name": "new", "renamed_from": "work"} | ignoring])
        config = only_pool(user)["config"]
        assert config["labels"]["node_pool"] == "new"
        assert "gke-shop-new" in config["tags"]

    def test_an_ignored_size_is_the_live_one(self, user):
        pool = {"name": "work", "autoscaling": False, "node_count": 2, "ignore_changes": ["node_count"]}
        user.does("up", node_pools=[pool])
        assert size_of(user) == 2
        user.cloud.control("autoscale", cluster="shop", pool="work", nodes=4)
        user.does("up", node_pools=[pool | {"node_count": 1, "spot": True}])
        assert size_of(user) == 4
        user.does("up", node_pools=[pool | {"spot": True, "ignore_changes": []}])
        assert size_of(user) == 2

    def test_an_edit_of_an_ignored_immutable_key_rotates_only_once_it_is_not_ignored(self, user):
        pool = {"name": "work", "ignore_changes": ["spot"]}
        user.does("up", node_pools=[pool])
        user.does("up", node_pools=[pool | {"spot": True, "max_count": 7}])
        assert list(user.pools) == ["work"]
        enforced = [{"name": "work", "spot": True, "max_count": 7}]
        assert "rotates-pool" in user.plan(node_pools=enforced)["spot"]
        user.does("up", node_pools=enforced)
        assert only_pool(user)["config"]["spot"]

    @pytest.mark.parametrize(
        ("ignored", "live", "written"),
        [
            ("machine_type", {"machine_type": "n4-standard-4"}, {}),
            ("strategy", {}, {"strategy": "BLUE_GREEN"}),
            ("strategy", {"strategy": "BLUE_GREEN", "batch_node_count": 2}, {}),
            ("queued_provisioning", {}, {"queued_provisioning": True, "initial_node_count": 0}),
        ],
    )
    def test_a_default_that_must_suit_an_ignored_key_keeps_its_live_value(self, user, ignored, live, written):
        def settings():
            paths = ("config.diskType", "config.machineType", "config.reservationAffinity", "upgradeSettings")
            return [dig(only_pool(user), path) for path in paths]

        user.does("up", node_pools=[{"name": "work"} | live])
        before, pool = settings(), {"name": "work", "ignore_changes": [ignored]} | written
        user.reports("up", node_pools=[pool])
        assert (user.sim.writes(attempts=True), user.drift()) == ([], ())
        user.does("up", node_pools=[pool | {"rotation": "1"}])
        assert settings() == before

    def test_a_written_disk_type_is_still_set_beside_an_ignored_machine_type(self, user):
        pool = {"name": "work", "ignore_changes": ["machine_type"]}
        user.does("up", node_pools=[pool])
        user.does("up", node_pools=[pool | {"disk_type": "pd-ssd"}])
        assert only_pool(user)["config"]["diskType"] == "pd-ssd"

    def test_a_pool_that_never_worked_takes_the_edit(self, user):
        pool = {"name": "work", "machine_type": "e2-standard-4", "ignore_changes": ["machine_type"]}
        user.cloud.add_fault("stockout:on=pool")
        user.does("up", ok=False, node_pools=[pool])
        user.cloud.clear_faults()
        user.does("up", node_pools=[pool | {"machine_type": "e2-standard-2"}])
        assert only_pool(user)["config"]["machineType"] == "e2-standard-2"


@pytest.mark.parametrize(
    ("inputs", "advice"),
    [
        ({"ignore_changes": ["release_chanel"]}, "Did you mean release_channel?"),
        ({"ignore_changes": ["network"]}, "only a new cluster can change"),
        ({"ignore_changes": ["zones"]}, "only a new cluster can change"),
        ({"ignore_changes": ["name"]}, "identifies"),
        ({"ignore_changes": ["deletion_protection"]}, "not an input with a field of its own"),
        ({"node_pools": [{"name": "a", "ignore_changes": ["autoscaling"]}]}, "Name min_count and max_count"),
        ({"node_pools": [{"name": "a", "ignore_changes": ["accelerator_type"]}]}, "part of: accelerator_count"),
    ],
)
def test_a_name_that_cannot_be_honoured_is_refused(inputs, advice):
    with pytest.raises(InvalidInput, match="ignore_changes") as refusal:
        read_cluster(ZONAL | {"name": "shop"} | inputs)
    assert advice in str(refusal.value)


def test_a_pool_of_its_own_is_checked_too():
    pool = {"name": "a", "project_id": "acme-demo", "location": "europe-west4", "cluster_name": "shop"}
    with pytest.raises(InvalidInput, match=r"Did you mean labels\?"):
        read_node_pool(pool | {"ignore_changes": ["lables"]})
