"""What a run says and does while a pool's machines cannot be created, or do not become Ready nodes."""

import pytest

from steady_gke.reconcile.core import causes
from steady_gke.reconcile.core.instances import InstanceError
from steady_gke.reconcile.gke.node_watch import Examination
from support.driving import Stack, failure
from support.node_failures import REASONS, causes_named
from support.operating import Operator

CREATE, DELETE = "POST /shop/nodePools", "DELETE /shop/nodePools/work"
WORK = {"name": "work", "node_count": 1, "autoscaling": False}
QUICK = {"CREATE_CLUSTER": 0}
STOCKOUT = "Google has no machines of this kind left in europe-west4-a"


def with_cluster(*faults, world=None, **settings):
    settings = {"node_pools": [WORK], "timeouts": {"create": "12m", "update": "12m"}, **settings}
    stack = Stack(faults=faults, world={"durations": QUICK, **(world or {})}, stride=30, **settings)
    stack.cluster()
    stack.writes()
    return stack


def running(**settings):
    stack = with_cluster(**settings)
    stack.pool()
    stack.writes()
    return stack


def seconds_taken(stack, action):
    start = stack.host.now()
    return action(), stack.host.now() - start


class TestInstanceErrors:
    @pytest.mark.parametrize("also", [(), ("unlisted-groups",)])
    def test_a_stockout_is_shown_and_waited_out(self, also):
        stack = with_cluster("stockout:on=pool,heal=5", *also)
        assert stack.pool()["status"] == "RUNNING"
        assert stack.host.said(f"{STOCKOUT} (ZONE_RESOURCE_POOL_EXHAUSTED); creating work")
        assert stack.writes() == [CREATE]

    @pytest.mark.parametrize("edit", [{"node_count": 2}, {"disk_size_gb": 200}, {"rotation": "1"}])
    def test_a_stockout_is_the_cause_of_a_resize_upgrade_or_rotation_that_times_out(self, edit):
        stack = running()
        stack.cloud.add_fault("stockout:on=pool" if "rotation" in edit else "stockout:on=running")
        diagnosis = failure(stack.edit(node_pools=[WORK | edit]).pool)
        assert "after 12m" in diagnosis.summary
        assert STOCKOUT in diagnosis.cause
        assert "Compute Engine reports ZONE_RESOURCE_POOL_EXHAUSTED" in diagnosis.evidence[0]

    @pytest.mark.parametrize("timeout", ["12m", "2h"])
    def test_a_stockout_of_surge_nodes_is_named(self, timeout):
        pool = WORK | {"auto_upgrade": False, "version": "1.33"}
        stack = running(node_pools=[pool], release_channel="UNSPECIFIED", timeouts={"update": timeout})
        stack.cloud.add_fault("surge-stockout")
        assert STOCKOUT in failure(stack.edit(node_pools=[pool | {"version": "1.34"}]).pool).cause

    def test_each_zone_of_a_stockout_is_named_and_an_error_of_all_zones_is_quoted_once(self):
        stack = with_cluster("instance-error:kind=policy")
        assert sum("Compute Engine reports" in line for line in failure(stack.pool).evidence) == 1
        errors = [
            InstanceError(f"n-{zone}", zone, "ZONE_RESOURCE_POOL_EXHAUSTED", f"zones/{zone}", causes.STOCKOUT)
            for zone in ("us-east1-c", "us-east1-b")
        ]
        finding = Examination(stack.google, stack.plan.ref, None).of_errors({}, {"name": "work"}, errors)
        assert "us-east1-b and us-east1-c" in finding.cause.text

    def test_it_is_shown_while_a_fallback_is_not_yet_due(self):
        pool = WORK | {"fallbacks": [{"spot": True}], "fallback_after": "10m"}
        stack = with_cluster("stockout:on=pool,heal=3", node_pools=[pool])
        stack.pool()
        assert stack.host.said(STOCKOUT)

    def test_the_first_pool_of_a_cluster_is_watched_too(self):
        stack = Stack(faults=["stockout"], initial_node_count=1, timeouts={"create": "5m"}, stride=30)
        assert STOCKOUT in failure(stack.cluster).cause

    def test_an_error_that_is_not_known_is_quoted_and_given_no_cause(self):
        stack = with_cluster("instance-error:kind=internal,heal=4")
        stack.pool()
        assert stack.host.said("INTERNAL_ERROR: Instance 'gke-shop-work-")
        assert not any("INTERNAL_ERROR" in warning for warning in stack.host.warnings)

    def test_one_that_cannot_pass_ends_the_run_and_the_rerun_recreates_the_pool(self):
        stack = with_cluster("instance-error:kind=reservation,minutes=10")
        diagnosis, seconds = seconds_taken(stack, lambda: failure(stack.pool))
        assert seconds <= 120
        assert "reservation does not exist" in diagnosis.cause
        assert stack.live_pools["work"]["status"] == "PROVISIONING"
        assert stack.edit().pool()["status"] == "RUNNING"
        assert stack.writes() == [CREATE, DELETE, CREATE]

    def test_a_rerun_after_the_project_is_mended_keeps_the_pool(self):
        stack = with_cluster("instance-error:kind=policy")
        assert "requireShieldedVm" in failure(stack.pool).cause
        stack.cloud.clear_faults()
        assert stack.edit().pool()["status"] == "RUNNING"
        assert stack.writes() == [CREATE]

    def test_destroy_removes_the_pool_that_was_still_being_created(self):
        stack = with_cluster("instance-error:kind=policy")
        failure(stack.pool)
        stack.destroy()
        assert stack.cloud.clusters() == {}

    def test_an_upgrade_ends_at_once_unless_its_group_had_that_error_before(self):
        stack = running()
        stack.cloud.add_fault("instance-error:kind=policy,minutes=10")
        stack.edit(node_pools=[WORK | {"disk_size_gb": 200}])
        diagnosis, seconds = seconds_taken(stack, lambda: failure(stack.pool))
        assert (seconds <= 120, "could not be changed" in diagnosis.summary) == (True, True)
        stack.sim.clock.sleep(600)
        stack.cloud.add_fault("instance-error:kind=policy,minutes=10,heal=4")
        assert stack.edit().pool()["config"]["diskSizeGb"] == 200


class TestNodesThatDoNotJoin:
    @pytest.mark.parametrize("fault", REASONS)
    def test_each_reason_is_named_with_its_evidence_and_the_rerun_only_waits(self, fault):
        stack = with_cluster(fault)
        diagnosis = failure(stack.pool)
        assert list(causes_named(stack.host)) == [fault]
        assert REASONS[fault].cause in diagnosis.cause
        assert REASONS[fault].evidence in diagnosis.evidence[0]
        assert sum(REASONS[fault].cause in warning for warning in stack.host.warnings) == 1
        assert "console-secret" not in f"{diagnosis} {stack.host.lines} {stack.host.warnings}"
        stack.cloud.clear_faults()
        assert stack.edit().pool()["status"] == "RUNNING"
        assert stack.writes() == [CREATE]

    @pytest.mark.parametrize("fault", ["disabled-node-account", "full-pod-range"])
    def test_the_nodes_that_a_resize_adds_are_examined_among_those_that_work(self, fault):
        stack = running()
        stack.cloud.add_fault(fault)
        diagnosis = failure(stack.edit(node_pools=[WORK | {"node_count": 2}]).pool)
        assert "3 of 6 nodes Ready" in diagnosis.summary
        assert REASONS[fault].cause in diagnosis.cause

    @pytest.mark.parametrize("readiness", ["auto", "google"])
    def test_a_consoles_old_errors_are_not_blamed_once_its_node_has_joined(self, readiness):
        stack = with_cluster("no-control-plane-access:heal=11,times=1")
        stack.pool()
        stack.host.lines.clear()
        stack.edit(node_pools=[WORK | {"disk_size_gb": 200}], readiness=readiness).pool()
        assert causes_named(stack.host) == {}

    def test_the_cause_outlasts_gkes_own_error_and_needs_no_kubernetes_api(self):
        stack = with_cluster("disabled-node-account:minutes=3", readiness="google")
        diagnosis = failure(stack.pool)
        assert "have registered" in diagnosis.google_said[0]
        assert "disabled or deleted" in diagnosis.cause

    def test_nodes_that_show_no_reason_get_none(self):
        stack = with_cluster("unhealthy-nodes:minutes=3")
        assert "nothing that steady-gke could read shows why" in failure(stack.pool).cause
        assert causes_named(stack.host) == {}

    def test_preflights_hint_is_repeated(self):
        stack = with_cluster(preflight=False, world={"networks": {"shop-net": {"deny_egress": True}}})
        diagnosis = failure(stack.pool)
        assert "cannot connect to Google's APIs" in diagnosis.cause
        assert any(line.startswith("preflight: ") and "egress" in line for line in diagnosis.evidence)
        stack.cloud.control("change_world", networks={})
        assert stack.edit().pool()["status"] == "RUNNING"

    @pytest.mark.parametrize(
        ("fault", "permission"),
        [
            ("no-google-access", "compute.instances.getSerialPortOutput"),
            ("no-google-access", "compute.instanceGroupManagers.get"),
            ("blocking-webhook", "container.events.list"),
            ("crashing-network-pod", "container.pods.list"),
        ],
    )
    def test_evidence_that_may_not_be_read_is_named_and_fails_nothing(self, fault, permission):
        stack = with_cluster(f"{fault}:heal=15", world={"denied_permissions": [permission]})
        assert any(f"could not be read, which needs {permission}" in line for line in failure(stack.pool).evidence)
        assert causes_named(stack.host) == {}
        assert stack.edit().pool()["status"] == "RUNNING"

    def test_a_watch_whose_every_read_fails_changes_nothing(self):
        stack = with_cluster("no-google-access:heal=5", "fail:service=compute,path=Instances$|serialPort,times=0")
        assert stack.pool()["status"] == "RUNNING"

    def test_a_cause_that_has_passed_is_not_blamed_for_a_later_failure(self):
        stack = running(node_pools=[WORK])
        stack.cloud.control("add-workload", cluster="shop", name="stuck", min_available=2)
        stack.cloud.add_fault("blocking-webhook:heal=4")
        diagnosis = failure(stack.edit(node_pools=[WORK | {"rotation": "1"}]).pool)
        assert list(causes_named(stack.host)) == ["blocking-webhook"]
        assert "webhook" not in f"{diagnosis} {stack.host.lines[-1]}"


class TestStatus:
    @pytest.fixture
    def user(self, tmp_path):
        with Operator(tmp_path) as user:
            yield user

    @pytest.mark.parametrize("minutes", [3, 40])
    @pytest.mark.parametrize("fault", ["no-control-plane-access", "blocking-webhook", "stockout"])
    def test_it_gives_the_runs_answer_during_the_operation_and_after_it(self, user, fault, minutes):
        user.cloud.add_fault("stockout:on=pool" if fault == "stockout" else f"{fault}:minutes={minutes}")
        said = user.does("up", ok=False, node_pools=[WORK], timeouts={"create": "12m"})
        user.sim.clock.sleep(3600 * (fault == "stockout" and minutes == 3))
        part = user.status()["pool work"]
        assert (REASONS[fault].cause if fault in REASONS else STOCKOUT) in part.cause
        assert part.cause in said

    def test_it_says_why_a_running_pool_cannot_scale_up(self, user):
        user.cloud.control("change_world", cluster_autoscaler=True)
        user.does("up", node_pools=[{"name": "work", "machine_type": "e2-standard-4", "max_count": 3}])
        assert user.status()["pool work"].cause == ""
        user.cloud.add_fault("stockout:on=running,times=0")
        user.cloud.control("add-workload", cluster="shop", name="app", replicas=2, cpu=3)
        user.sim.clock.sleep(210)
        part = user.status()["pool work"]
        assert STOCKOUT in part.cause
        assert (part.state, part.detail) == ("ready", "1 of 1 nodes Ready, but it cannot scale up")
        user.cloud.clear_faults()
        user.sim.clock.sleep(600)
        assert user.status()["pool work"].detail == "2 of 2 nodes Ready"
