"""`upgrade_nodes`, and several minor versions in one run. Judged by the requests and by the nodes in the cloud."""

import json
import random
from datetime import UTC, datetime

import pytest

from campaign.schedules import Step
from steady_gke.automation.gate import refused_risks
from steady_gke.reconcile.core import marks
from support.driving import BASE
from support.fake_user import Inputs
from support.operating import Operator

DEFAULT_GATE = refused_risks((), allow_disruptive=False)
ROLLS = ("rolls-nodes", "evicts", "upgrade")
WORK = {"name": "work", "autoscaling": False, "node_count": 3}
HELD = {"name": "held", "auto_upgrade": False, "version": "1.31"}
V32, V33, V34 = "1.32.9-gke.1200", "1.33.8-gke.1300", "1.34.4-gke.1200"


def at(version, *pools, **more):
    return {"kubernetes_version": version, "upgrade_nodes": True, "node_pools": [*pools] or [WORK], **more}


def minor(version):
    return int(version.split(".")[1])


class Upgrader(Operator):
    def __init__(self, folder):
        super().__init__(folder)
        self.illegal = []
        """The writes that GKE has refused for what they ask, and not for another operation."""
        self.kill_after = None
        self.after_write = lambda url, body: None

    def _send(self, service, method, url, body, params, headers):
        response = super()._send(service, method, url, body, params, headers)
        if method != "GET" and "INVALID_ARGUMENT" in response.text:
            self.illegal.append(response.text)
        if method != "GET" and body:
            self.after_write(url, body)
        if self.kill_after and len(self.sim.writes()) >= self.kill_after:
            self.kill()
        return response

    def upgrades(self):
        """The accepted upgrades, in order, each as its target and the minor version."""
        found = []
        for each in self.sim.writes():
            body = each.body or {}
            if version := body.get("nodeVersion") or body.get("update", {}).get("desiredMasterVersion"):
                found.append((each.path.rpartition("/")[2], minor(version)))
        return found

    def versions(self):
        """For each pool, its own version and those of its nodes."""
        self.cloud.advance()
        (cluster,) = self.cloud._model.state.clusters.values()
        return {name: {pool.body["version"], *map(pool.version_of, pool.nodes)} for name, pool in cluster.pools.items()}

    def gke_upgrades(self, version, **how):
        self.cloud.control("auto-upgrade", cluster="shop", version=version, pools=False, **how)


@pytest.fixture
def user(tmp_path):
    with Upgrader(tmp_path) as upgrader:
        yield upgrader


def test_by_default_the_nodes_are_left_to_auto_upgrade(user):
    user.does("up", kubernetes_version="1.31")
    user.reports("up", kubernetes_version="1.33")
    assert user.upgrades() == [("shop", 32), ("shop", 33)]
    assert "upgrade_" not in repr([each.inputs.keys() | each.inputs.get("policy", {}) for each in user.state.values()])


def test_three_minor_versions_are_planned_as_they_are_sent(user):
    user.does("up", **at("1.31", upgrade_nodes=False))
    planned = user.plan(**at("1.34"))
    assert list(planned.items()) == [
        ("kubernetes_version[hop to 1.32]", ("1.31.12-gke.1100", "1.32", "upgrade")),
        ("kubernetes_version[hop to 1.33]", ("1.32", "1.33", "upgrade")),
        ("kubernetes_version[pool default-pool, before 1.34]", ("1.31.12-gke.1100", "1.33", *ROLLS)),
        ("kubernetes_version[pool work, before 1.34]", ("1.31.12-gke.1100", "1.33", *ROLLS)),
        ("kubernetes_version", ("1.33", "1.34", "upgrade")),
        ("upgrade_nodes[default-pool]", ("1.33", "1.34", *ROLLS)),
        ("version", ("1.31.12-gke.1100", "1.34", *ROLLS)),
    ]
    assert "goes to 1.32, then to 1.33, then to 1.34. A minor upgrade cannot be undone" in user.text
    assert {change.input for change in user.reports("up", **at("1.34"))} == planned.keys()
    assert user.upgrades() == [
        *(("shop", 32), ("shop", 33), ("default-pool", 33), ("work", 33)),
        *(("shop", 34), ("default-pool", 34), ("work", 34)),
    ]
    assert user.versions() == {"default-pool": {V34}, "work": {V34}}
    assert user.plan(**at("1.34")) == {}


def test_each_step_has_the_whole_timeout(user):
    limits = {"timeouts": {"update": "30m"}}
    user.does("up", **at("1.31", **limits))
    user.cloud.control("change-world", durations={"UPGRADE_MASTER": 1500, "UPGRADE_NODES": 1500})
    user.does("up", **at("1.34", **limits))
    assert user.versions()["work"] == {V34}


class TestAfterGkeRaisedTheControlPlane:
    @pytest.fixture(autouse=True)
    def _raised(self, user):
        user.does("up", **at("1.32"))
        user.gke_upgrades(V33)

    def test_unchanged_inputs_show_the_upgrade_and_make_it(self, user):
        assert user.plan(**at("1.32")) == dict.fromkeys(("upgrade_nodes[default-pool]", "version"), (V32, V33, *ROLLS))
        assert not user.drift()
        user.reports("up", **at("1.32"))
        assert user.versions() == {"default-pool": {V33}, "work": {V33}}

    def test_the_gate_stops_it(self, user):
        user.reports("up", fail_on=DEFAULT_GATE, ok=False, **at("1.32"))
        assert not user.sim.writes(attempts=True)

    def test_nothing_is_left_once_gke_has_upgraded_the_nodes_too(self, user):
        user.cloud.control("auto-upgrade", cluster="shop", version=V33)
        assert user.plan(**at("1.32")) == {}
        assert user.changes(Inputs(json.dumps(at("1.32")))) == []

    def test_another_change_that_rolls_the_nodes_shares_the_request(self, user):
        user.reports("up", **at("1.32", WORK | {"machine_type": "e2-standard-4"}))
        (write,) = (each for each in user.sim.writes() if each.path.endswith("/work"))
        assert (write.body["nodeVersion"], write.body["machineType"]) == (V33, "e2-standard-4")


class TestDuringASoak:
    @pytest.fixture(autouse=True)
    def _soaking(self, user):
        user.does("up", **at("1.31"))
        user.gke_upgrades(V32)
        user.gke_upgrades(V33, soak=True)

    def test_pools_stop_at_the_emulated_version_and_go_on_afterwards(self, user):
        pools = WORK, {"name": "new", "auto_upgrade": False}
        assert "emulates until its soak ends" in user.does("up", **at("1.33", *pools))
        assert set().union(*user.versions().values()) == {V32}
        user.gke_upgrades(V33)
        user.does("up", **at("1.33", *pools))
        assert set().union(*user.versions().values()) == {V33}
        assert not user.illegal

    def test_a_minor_upgrade_is_refused_before_any_write(self, user):
        user.reports("up", ok=False, **at("1.34", cluster_resource_labels={"a": "b"}))
        assert "still emulates 1.32" in user.text
        assert not user.sim.writes(attempts=True)


@pytest.mark.parametrize(
    "pool", [HELD, {"name": "held", "upgrade_nodes": False}, {"name": "held", "ignore_changes": ["version"]}]
)
def test_a_pool_that_opts_out_stays_and_limits_the_control_plane(user, pool):
    user.does("up", **at("1.31", WORK, pool))
    user.reports("up", ok=False, **at("1.34", WORK, pool))
    assert "its pool held" in user.text
    assert not user.sim.writes(attempts=True)
    user.does("up", **at("1.33", WORK, pool))
    assert {name: set(map(minor, found)) for name, found in user.versions().items()} == {
        "default-pool": {33},
        "work": {33},
        "held": {31},
    }


def test_a_pool_with_its_own_version_goes_no_further_between_hops(user):
    user.does("up", **at("1.31", HELD))
    user.reports("up", **at("1.34", HELD | {"version": "1.32"}))
    assert [each for each in user.upgrades() if each[0] == "held"] == [("held", 32)]
    assert user.sim.cluster("shop")["currentMasterVersion"] == V34


@pytest.mark.parametrize("labels", [{}, {"steady-gke-owner": "0123456789abcdef"}])
def test_a_pool_of_someone_else_is_never_written(user, labels):
    user.does("up", **at("1.31"))
    path = f"projects/{BASE['project_id']}/locations/europe-west4-a/clusters/shop/nodePools"
    user.sim.google.call("container", "POST", path, {"nodePool": {"name": "theirs", "config": {"labels": labels}}})
    user.wait(3600)
    user.reports("up", ok=False, **at("1.34"))
    assert "its pool theirs" in user.text
    assert not user.sim.writes(attempts=True)
    user.reports("up", **at("1.33"))
    assert "theirs" not in dict(user.upgrades())


@pytest.mark.parametrize("mark", ["0123456789abcdef", "adopted-0123456789abcdef"])
def test_another_stacks_pool_under_one_of_our_names_is_not_upgraded_between_hops(user, mark):
    user.does("up", **at("1.31"))
    user.edits_by_hand({"config": {"labels": {"steady-gke-owner": mark}}}, "work")
    user.reports("up", ok=False, **at("1.34"))
    assert not user.sim.writes(attempts=True)
    assert "its pool work" in user.text


def test_a_pool_that_this_stack_has_adopted_is_upgraded_between_hops(user):
    user.does("up", **at("1.31"))
    user.forget_state()
    user.does("up", **at("1.31", adopt=True))
    user.does("up", **at("1.34"))
    assert user.versions()["work"] == {V34}


def test_a_pool_with_a_mark_of_the_first_release_gets_there_in_two_runs(user, monkeypatch):
    monkeypatch.setattr(marks, "new_in", lambda _: marks.new())
    user.does("up", **at("1.31"))
    user.reports("up", ok=False, **at("1.34"))
    assert "`kubernetes_version` below 1.34" in user.text
    user.does("up", **at("1.33"))
    user.does("up", **at("1.34"))
    assert user.versions()["work"] == {V34}


def test_an_adoption_upgrades_nothing_and_the_next_run_shows_what_is_behind(user):
    user.does("up", **at("1.32"))
    user.gke_upgrades(V33)
    user.forget_state()
    user.reports("up", **at("1.32", adopt=True))
    assert not user.upgrades()
    assert user.plan(**at("1.32"))["version"] == (V32, V33, *ROLLS)
    user.reports("up", **at("1.32"))
    assert user.versions() == {"default-pool": {V33}, "work": {V33}}


def test_a_rotation_goes_straight_to_the_new_version(user):
    user.does("up", **at("1.32"))
    user.reports("up", **at("1.33", WORK | {"spot": True}))
    assert user.upgrades() == [("shop", 33), ("default-pool", 33)]
    assert list(user.versions().values()) == [{V33}, {V33}]


def test_old_nodes_after_an_upgrade_that_succeeded_fail_the_run_without_a_second_request(user):
    user.does("up", **at("1.32"))
    user.does("up", **at("1.33"))
    (cluster,) = user.cloud._model.state.clusters.values()
    node = cluster.pools["work"].nodes[0]
    node.version = V32
    user.reports("up", ok=False, **at("1.33"))
    assert f"node {node.name} is at {V32}" in user.text
    assert not user.sim.writes(attempts=True)


def test_a_minor_version_on_the_way_must_be_offered(user):
    user.does("up", **at("1.31"))
    user.cloud.control("change-world", versions=["1.35.1-gke.1000", V34, V32], default_version=V34)
    user.reports("up", ok=False, **at("1.34"))
    assert "only by way of 1.33" in user.text
    assert not user.sim.writes(attempts=True)


@pytest.mark.parametrize("version", ["1.43", "1.34.40"])
@pytest.mark.parametrize("unchecked", ["switched off", "refused"])
def test_a_mistyped_version_starts_no_hop_although_preflight_has_not_checked_it(user, version, unchecked):
    more = {"preflight": unchecked != "switched off"}
    user.does("up", **at("1.32", **more))
    if unchecked == "refused":
        user.cloud.add_fault("fail:service=container,path=serverConfig,status=403,times=0")
    user.reports("up", ok=False, **at(version, **more))
    assert not user.sim.writes(attempts=True)
    assert "cannot be undone" in user.text


@pytest.mark.parametrize("count", [0, 1])
def test_the_plan_warns_that_local_ssds_lose_their_data(user, count):
    pool = WORK | {"machine_type": "n2-standard-4", "local_ssd_count": count}
    user.does("up", **at("1.32", pool))
    user.plan(**at("1.33", pool))
    assert ("local SSDs" in user.text) == bool(count)


def test_a_passing_error_in_reading_the_offered_versions_stops_no_hop(user):
    user.does("up", **at("1.32", preflight=False))
    user.cloud.add_fault("fail:service=container,path=serverConfig,status=503,times=2")
    user.does("up", **at("1.34", preflight=False))
    assert user.versions()["work"] == {V34}


@pytest.mark.parametrize("version", ["1.33", "1.34"])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"max_unavailable": 0}, ("SURGE", 0)),
        ({"strategy": "BLUE_GREEN", "node_pool_soak_duration": "60s"}, ("BLUE_GREEN", 0)),
        ({"max_unavailable": 0, "ignore_changes": ["max_unavailable", "labels"]}, ("SURGE", 3)),
    ],
)
def test_every_upgrade_goes_by_the_upgrade_settings_of_this_run(user, monkeypatch, version, edit, expected):
    user.does("up", **at("1.31", WORK | {"max_unavailable": 3}))
    send, used = user.cloud.handle, set()

    def handle(request):
        if request.path.endswith("/work") and b"nodeVersion" in request.body:
            settings = user.pools["work"]["upgradeSettings"] | json.loads(request.body).get("upgradeSettings", {})
            used.add((settings["strategy"], settings.get("maxUnavailable", 0)))
        return send(request)

    monkeypatch.setattr(user.cloud, "handle", handle)
    user.does("up", **at(version, WORK | edit))
    assert used == {expected}


def test_latest_upgrades_nothing(user):
    user.does("up", **at("1.31"))
    user.reports("up", **at("latest"))
    assert not user.upgrades()


@pytest.mark.parametrize("readiness", ["auto", "google"])
def test_a_rerun_waits_for_a_blue_green_upgrade_that_has_outlasted_the_timeout(user, readiness):
    inputs = at("1.32", WORK | {"strategy": "BLUE_GREEN"}, readiness=readiness)
    user.does("up", **inputs)
    user.gke_upgrades(V33)
    user.plan(**inputs)
    assert "soak of 1h is no shorter than `timeouts.update`" in user.text
    assert "picks up the wait" in user.does("up", ok=False, **inputs)
    # GKE may report the new version from the start.
    user.edits_by_hand({"version": V33}, "work")
    user.reports("up", **inputs)
    assert not user.upgrades()
    assert user.pools["work"]["status"] == "RUNNING"


def test_a_failed_upgrade_of_a_pool_that_is_past_its_own_version_does_not_hold_the_control_plane(user):
    held = {"readiness": "google", "release_channel": "RAPID"}
    user.does("up", **at("1.31", HELD, **held))
    user.does("up", **at("1.33", HELD, **held))
    user.cloud.add_fault("surge-stockout:pool=held")
    user.does("up", ok=False, **at("1.33", HELD | {"version": "1.33"}, **held))
    user.reports("up", **at("1.34", HELD, **held))
    assert user.versions()["held"] == {V33}


def test_autopilot_goes_as_far_as_its_nodes_allow(user):
    inputs = {"module": "beta-autopilot-public-cluster", "regional": True, "zones": [], "node_pools": None}
    user.does("up", kubernetes_version="1.31", **inputs)
    user.reports("up", kubernetes_version="1.33", **inputs)
    assert user.upgrades() == [("shop", 32), ("shop", 33)]


@pytest.mark.parametrize("readiness", ["auto", "google"])
@pytest.mark.parametrize("edited", [True, False])
def test_a_rerun_finishes_a_pool_whose_version_misdescribes_its_nodes(user, readiness, edited):
    user.does("up", **at("1.32", readiness=readiness))
    inputs = at("1.33" if edited else "1.32", readiness=readiness)
    if not edited:
        user.gke_upgrades(V33)
    user.cloud.add_fault("surge-stockout:pool=work")
    assert "resumes an upgrade" in user.does("up", ok=False, **inputs)
    assert (user.pools["work"]["version"], user.versions()["work"]) == (V33, {V32, V33})
    assert user.plan(**inputs)["version"][1:] == (V33, *ROLLS)
    user.reports("up", **inputs)
    assert (user.upgrades(), user.versions()["work"]) == ([("work", 33)], {V33})
    assert user.plan(**inputs) == {}


@pytest.mark.parametrize("nodes", [0, 6])
@pytest.mark.parametrize("fails", [False, True])
def test_the_autoscaler_may_resize_a_pool_during_its_upgrades(user, nodes, fails):
    def scale(url, body):
        if url.endswith("/work") and "nodeVersion" in body:
            user.cloud.control("autoscale", cluster="shop", pool="work", nodes=nodes)

    pool = {"name": "work", "min_count": 0, "max_count": 9, "initial_node_count": 3}
    user.does("up", **at("1.31", pool))
    user.after_write = scale
    if fails:
        user.cloud.add_fault("surge-stockout:pool=work")
        user.does("up", ok=False, **at("1.34", pool))
    user.does("up", **at("1.34", pool))
    (cluster,) = user.cloud._model.state.clusters.values()
    assert (user.versions()["work"], len(cluster.pools["work"].nodes)) == ({V34}, nodes)
    assert user.plan(**at("1.34", pool)) == {}


def test_a_maintenance_exclusion_holds_back_no_step_and_stays(user):
    start, end = (datetime.fromtimestamp(user.cloud._model.now + days * 86400, UTC) for days in (-1, 7))
    freeze = {"name": "freeze", "start_time": f"{start:%FT%TZ}", "end_time": f"{end:%FT%TZ}"}
    user.does("up", **at("1.31", maintenance_exclusions=[freeze]))
    policy = user.sim.cluster("shop")["maintenancePolicy"]
    assert "freeze" in policy["window"]["maintenanceExclusions"]
    user.does("up", **at("1.34", maintenance_exclusions=[freeze]))
    assert user.versions() == {"default-pool": {V34}, "work": {V34}}
    assert user.sim.cluster("shop")["maintenancePolicy"] == policy


class TestAPoolInError:
    def _breaks(self, user):
        user.edits_by_hand({"status": "ERROR", "statusMessage": "Its instance group is gone."}, "work")

    def test_starts_no_hop_if_a_later_one_depends_on_its_upgrade(self, user):
        user.does("up", **at("1.31"))
        self._breaks(user)
        user.reports("up", ok=False, **at("1.34", cluster_resource_labels={"a": "b"}))
        assert not user.sim.writes(attempts=True)
        assert "pool work is in ERROR" in user.text
        assert "Its instance group is gone." in user.text

    def test_whose_create_failed_is_recreated_by_the_run_that_the_error_suggests(self, user):
        pools = {"name": "other"}, WORK
        user.does("up", **at("1.31", pools[0]))
        user.cloud.add_fault("stockout:pool=work,delete=works")
        user.does("up", ok=False, **at("1.31", *pools))
        assert "`kubernetes_version` below 1.34" in user.does("up", ok=False, **at("1.34", *pools))
        user.does("up", **at("1.33", *pools))
        user.does("up", **at("1.34", *pools))
        assert (user.pools["work"]["status"], user.versions()["work"]) == ("RUNNING", {V34})

    @pytest.mark.parametrize("during", [32, 33])
    def test_stops_the_run_between_hops_and_a_rerun_continues(self, user, during):
        def break_pool(url, body):
            if f"1.{during}" in body.get("update", {}).get("desiredMasterVersion", ""):
                self._breaks(user)

        user.does("up", **at("1.31"))
        user.after_write = break_pool
        user.cloud.add_fault("fail:service=container,method=PUT,path=nodePools/work,status=400,times=0")
        user.reports("up", ok=False, **at("1.34"))
        assert minor(user.sim.cluster("shop")["currentMasterVersion"]) == during
        assert "Its instance group is gone." in user.text
        user.cloud.clear_faults()
        user.edits_by_hand({"status": "RUNNING", "statusMessage": None}, "work")
        user.does("up", **at("1.34"))
        assert user.versions() == {"default-pool": {V34}, "work": {V34}}

    def test_after_a_failed_upgrade_is_resumed_before_the_next_hop(self, user):
        user.does("up", **at("1.31"))
        user.cloud.add_fault("surge-stockout:pool=work")
        user.does("up", ok=False, **at("1.34"))
        self._breaks(user)
        user.reports("up", **at("1.34"))
        assert user.upgrades()[:2] == [("work", 33), ("shop", 34)]


class TestNodesThatAnUpgradeLeftNotReady:
    def _set_sick_until(self, user, until):
        (cluster,) = user.cloud._model.state.clusters.values()
        for node in cluster.pools["work"].nodes:
            node.sick_until = until

    def _up(self, user, version, *pools, **more):
        user.reports("up", **at(version, *pools, timeouts={"update": "15m"}, **more))
        return minor(user.sim.cluster("shop")["currentMasterVersion"])

    @pytest.fixture(autouse=True)
    def _failed_between_hops(self, user):
        def break_nodes(url, body):
            if url.endswith("/work") and "nodeVersion" in body:
                user.wait(600)
                user.cloud.advance()
                self._set_sick_until(user, float("inf"))

        self._up(user, "1.31")
        user.after_write = break_nodes
        assert self._up(user, "1.34", ok=False) == 33
        assert "0 of 3 nodes Ready" in user.text
        user.after_write = lambda url, body: None

    @pytest.mark.parametrize("more", [{}, {"preflight": False}, {"accept_upgrade_risks": "1.33"}])
    def test_hold_the_next_hop_in_a_rerun_until_they_are_ready(self, user, more):
        assert self._up(user, "1.34", ok=False, **more) == 33
        assert not user.sim.writes(attempts=True)
        assert "0 of 3 nodes Ready" in user.text
        assert 'accept_upgrade_risks: "1.34"' in user.text
        self._set_sick_until(user, user.cloud._model.now + 600)
        assert self._up(user, "1.34", **more) == 34
        assert user.versions()["work"] == {V34}

    @pytest.mark.parametrize("more", [{"accept_upgrade_risks": "1.34"}, {"readiness": "none"}, {"readiness": "google"}])
    def test_can_be_repaired_by_the_next_upgrade(self, user, more):
        user.after_write = lambda url, body: "nodeVersion" in body and self._set_sick_until(user, 0)
        assert self._up(user, "1.34", **more) == 34
        assert user.versions()["work"] == {V34}

    def test_can_be_replaced_by_the_run_that_the_error_suggests(self, user):
        rotated = WORK | {"spot": True}
        assert self._up(user, "1.34", rotated, ok=False) == 33
        assert 'kubernetes_version: "1.33"' in user.text
        self._up(user, "1.33", rotated)
        assert self._up(user, "1.34", rotated) == 34

    def test_hold_nothing_if_their_pool_is_removed(self, user):
        assert self._up(user, "1.34", {"name": "other"}) == 34

    def test_hold_nothing_without_upgrade_nodes(self, user):
        pool = WORK | {"auto_upgrade": False, "version": "1.33"}
        user.after_write = lambda url, body: "desiredMasterVersion" in str(body) and self._set_sick_until(user, 0)
        assert self._up(user, "1.34", pool, upgrade_nodes=False) == 34

    def test_hold_no_patch_upgrade(self, user):
        patch = "1.33.9-gke.1000"
        user.cloud.control("change-world", versions=[V34, patch, V33, V32], default_version=V34)
        user.after_write = lambda url, body: "desiredMasterVersion" in str(body) and self._set_sick_until(user, 0)
        self._up(user, patch)
        assert user.versions()["work"] == {patch}


class TestAnyUpgrade:
    """Each seed draws the versions, the pools and what goes wrong, and reruns until the upgrade is done."""

    @pytest.mark.parametrize("seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 200))])
    def test_is_legal_sent_once_and_complete(self, user, seed):
        rng = random.Random(seed)
        first = rng.choice([31, 31, 32, 33])
        start = min(first + rng.choice([0, 0, 1, 2]), 34)
        target = rng.randint(max(start, first + 1), 35)
        strategy = rng.choice([{}, {"strategy": "BLUE_GREEN", "node_pool_soak_duration": "600s"}])
        pools = [WORK | strategy, {**WORK, "name": "other", "node_count": rng.choice([0, 2])}]
        pools[1]["auto_upgrade"] = rng.random() < 0.5
        fixed = {"release_channel": "RAPID", "readiness": rng.choice(["auto", "auto", "google"])}
        user.does("up", **at(f"1.{first}", *pools, upgrade_nodes=rng.random() < 0.5, **fixed))
        if start > first:
            user.gke_upgrades({32: V32, 33: V33, 34: V34}[start])
        user.cloud.log.clear()
        known = set(user.cloud._model.state.operations)
        for _ in range(rng.randint(1, 3)):
            self._meets_trouble(user, rng, at(f"1.{target}", *pools, **fixed))
        user.does("up", **at(f"1.{target}", *pools, **fixed))

        plane = user.sim.cluster("shop")["currentMasterVersion"]
        assert minor(plane) == target
        assert set().union(*user.versions().values()) == {plane}
        assert not user.illegal
        operations = [each for name, each in user.cloud._model.state.operations.items() if name not in known]
        sent = list(
            zip(
                user.upgrades(),
                (each for each in operations if each.type.startswith("UPGRADE") and not each.by_google),
                strict=True,
            )
        )
        succeeded = [upgrade for upgrade, operation in sent if not operation.error]
        assert len(succeeded) == len(set(succeeded))
        assert user.plan(**at(f"1.{target}", *pools, **fixed)) == {}

    def _meets_trouble(self, user, rng, inputs):
        trouble = rng.choice(["stockout", "stockout", "kill", "timeout", "drop", "fail-operation", "busy"])
        if trouble == "stockout":
            user.cloud.add_fault(f"surge-stockout:after={rng.randint(0, 2)},reports={rng.choice(['new', 'old'])}")
        elif trouble == "timeout":
            inputs = inputs | {"timeouts": {"update": f"{rng.randint(1, 6)}m"}}
        elif trouble == "busy":
            user.cloud.control("start-operation", cluster="shop", type="UPGRADE_MASTER", minutes=15)
        elif trouble == "kill":
            user.kill_after = len(user.sim.writes()) + rng.randint(1, 4)
        else:
            user.cloud.add_fault(
                f"{trouble}:service=container,only=writes,nth={rng.randint(1, 4)}" + ",when=after" * (trouble == "drop")
            )
        outcome = user.run(Step("up", Inputs(json.dumps(inputs)), "dev"))
        user.kill_after = None
        user.cloud.clear_faults()
        if outcome.verdict == "killed":
            user.recover("dev")
        user.wait(rng.choice([0, 0, 3600]))
