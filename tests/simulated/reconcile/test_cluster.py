import itertools

import pytest

from steady_gke.data import MARK_LABEL
from steady_gke.errors import Failure, InvalidInput, Kind
from steady_gke.reconcile.gke.drift import observe_cluster
from steady_gke.reconcile.iam.account_propagation import await_account
from support.driving import ACCOUNT, Killed, Stack, failure

GROUP = "gke-security-groups@example.com"
CREATE, DELETE = "POST clusters", "DELETE /shop"
PRIVATE = {
    "module": "private-cluster",
    "enable_private_endpoint": True,
    "master_authorized_networks": [{"cidr_block": "10.0.0.0/20", "display_name": "inside"}],
}


def test_a_create_is_one_request_with_the_mark_and_a_second_run_sends_none():
    stack = Stack()
    live = stack.cluster()
    assert (live["status"], live["resourceLabels"][MARK_LABEL]) == ("RUNNING", "c1")
    assert stack.writes() == [CREATE]
    stack.cluster()
    assert stack.writes(attempts=True) == []


def test_an_operations_end_is_noticed_within_two_seconds_at_about_a_read_a_second():
    stack = Stack(stride=0, remove_default_node_pool=True, world={"durations": {"CREATE_CLUSTER": 100.3}})
    stack.cluster()
    create, delete = stack.sim.writes()
    assert 100.3 <= delete.time - create.time <= 102.3
    assert len(stack.cloud.log) < stack.sim.clock.elapsed + 30


def test_a_long_wait_is_never_silent_and_never_chatty():
    stack = Stack(faults=["slow-operation:minutes=20"])
    stack.cluster()
    times = [at for at, _ in stack.host.lines]
    assert max(later - earlier for earlier, later in itertools.pairwise(times)) <= 70
    assert len(times) < 40
    assert stack.host.said(", 4m of 45m")


def test_a_timeout_names_the_operation_and_the_rerun_attaches_to_it():
    stack = Stack(faults=["slow-operation:minutes=20"], timeouts={"create": "20m"})
    diagnosis = failure(stack.cluster)
    assert stack.sim.clock.elapsed == pytest.approx(1200, abs=10)
    assert "not ready after 20m" in diagnosis.summary
    assert "CREATE_CLUSTER operation-" in diagnosis.summary
    assert (diagnosis.inputs, diagnosis.rerun_helps) == (("timeouts.create",), True)
    stack.cluster()
    assert stack.writes(attempts=True) == [CREATE]


def test_cancelling_ends_the_wait_at_the_next_poll():
    stack = Stack(stride=0)
    stack.host.cancel_at = stack.host.now() + 30
    assert failure(stack.cluster).kind is Kind.INTERRUPTED
    assert stack.sim.clock.elapsed <= 31


@pytest.mark.parametrize(
    "fault",
    [
        "dropped-answer",
        "drop:only=writes,method=POST,when=before,times=3",
        "fail:only=writes,method=POST,status=503,when=after",
        "fail:only=writes,method=POST,status=429,times=9",
        "fail:only=reads,path=operations,status=500,times=30",
        "stale:path=/shop$,times=4,seconds=400",
        "expiring-token",
        "flapping-api",
        "own-operations",
    ],
)
def test_a_transient_error_causes_no_failure_and_no_second_cluster(fault):
    stack = Stack(faults=[fault]).up()
    assert stack.writes().count(CREATE) == 1


@pytest.mark.parametrize("status", [400, 403])
def test_an_ordinary_refusal_is_not_retried(status):
    stack = Stack(faults=[f"fail:only=writes,method=POST,status={status},message=No.,times=0"])
    diagnosis = failure(stack.cluster)
    assert diagnosis.kind is Kind.REFUSED
    assert "No." in diagnosis.google_said[0]
    assert stack.writes(attempts=True) == [CREATE]


def test_a_lasting_500_is_retried_for_five_minutes_with_backoff_and_is_shown_meanwhile():
    stack = Stack(faults=["fail:only=writes,method=POST,message=Boom.,times=0"], timeouts={"create": "10m"}, stride=0)
    diagnosis = failure(stack.cluster)
    assert 300 <= stack.sim.clock.elapsed < 330
    assert "Boom." in diagnosis.summary
    assert "Boom." in stack.host.warnings[0]
    assert 15 < len(stack.writes(attempts=True)) < 40


def test_a_missing_group_fails_within_a_minute_and_is_named():
    stack = Stack(faults=["missing-group"], authenticator_security_group=GROUP, stride=0)
    diagnosis = failure(stack.cluster)
    assert stack.sim.clock.elapsed < 45
    assert "Internal error encountered." in diagnosis.google_said[0]
    assert GROUP in diagnosis.cause
    assert diagnosis.inputs == ("authenticator_security_group",)
    stack.cloud.control("add_group", email=GROUP)
    assert stack.cluster()["authenticatorGroupsConfig"]["securityGroup"] == GROUP


def test_a_lookup_that_is_allowed_settles_the_group_before_any_write():
    stack = Stack(faults=["missing-group:lookup=allowed"], authenticator_security_group=GROUP)
    with pytest.raises(InvalidInput, match="authenticator_security_group"):
        stack.cluster()
    assert stack.writes(attempts=True) == []


def test_500s_are_not_blamed_on_a_group_that_is_known_to_exist():
    stack = Stack(faults=["fail:only=writes,method=POST,times=20"], authenticator_security_group=GROUP)
    assert stack.cluster()["status"] == "RUNNING"


class TestUnhealthyNodes:
    inputs = {"initial_node_count": 2, "timeouts": {"create": "120m"}, "stride": 30}  # noqa: RUF012

    @pytest.mark.parametrize("heal", [0, 100])
    def test_nodes_that_turn_ready_in_time_give_a_warning_and_success(self, heal):
        stack = Stack(faults=[f"unhealthy-nodes:heal={heal}"], **self.inputs)
        stack.cluster()
        assert any("6 of 6 nodes Ready" in warning for warning in stack.host.warnings)

    def test_nodes_that_stay_unready_fail_at_the_deadline_and_the_rerun_only_waits(self):
        stack = Stack(faults=["unhealthy-nodes:heal=200"], **self.inputs)
        diagnosis = failure(stack.cluster)
        assert stack.sim.clock.elapsed == pytest.approx(7200, abs=30)
        assert "All cluster resources were brought up" in diagnosis.google_said[0]
        assert sum("Ready=False" in line for line in diagnosis.evidence) == 6
        assert "nothing that steady-gke could read shows why" in diagnosis.cause
        assert "workload_identity_after_create" in diagnosis.next_step
        stack.edit(recreate_failed=True).cluster()
        assert stack.writes(attempts=True) == [CREATE]

    def test_switching_identity_on_afterwards_avoids_it(self):
        stack = Stack(faults=["unhealthy-nodes"], workload_identity_after_create=True, **self.inputs).up()
        live = stack.sim.cluster("shop")
        assert live["workloadIdentityConfig"]["workloadPool"] == "acme-demo.svc.id.goog"
        assert {pool["config"]["workloadMetadataConfig"]["mode"] for pool in live["nodePools"]} == {"GKE_METADATA"}

    def test_running_machines_do_not_prove_the_nodes_healthy(self):
        stack = Stack(faults=["unhealthy-nodes"], readiness="google", **self.inputs)
        assert "cannot be checked from here" in failure(stack.cluster).summary


class TestFailedCreates:
    @pytest.mark.parametrize("delete", ["refused", "failed"])
    @pytest.mark.parametrize("zones", [[], ["europe-west4-b"]])
    def test_a_stockout_names_the_zone_and_the_rerun_clears_it(self, delete, zones):
        stack = Stack(faults=[f"stockout:delete={delete}"])
        diagnosis = failure(stack.cluster)
        assert "europe-west4-" in diagnosis.cause
        assert "zones" in diagnosis.inputs
        assert len(diagnosis.google_said) == 1
        assert stack.writes() == [CREATE]
        assert stack.edit(zones=zones).cluster()["status"] == "RUNNING"
        assert stack.writes(attempts=True) == [DELETE, DELETE, CREATE]

    def test_it_is_recreated_once_in_a_run(self):
        stack = Stack(faults=["stockout:times=0,delete=works"])
        failure(stack.cluster)
        failure(stack.cluster)
        assert stack.writes() == [CREATE, DELETE, CREATE]

    def test_destroy_removes_it(self):
        stack = Stack(faults=["stockout"])
        failure(stack.cluster)
        stack.destroy()
        assert stack.cloud.clusters() == {}

    def test_without_proof_it_is_kept_until_the_user_says_so(self):
        stack = Stack(faults=["stockout"])
        failure(stack.cluster)
        stack.cloud.control("forget_operations")
        assert failure(stack.cluster).inputs == ("recreate_failed",)
        assert stack.writes(attempts=True) == [CREATE]
        assert stack.edit(recreate_failed=True).cluster()["status"] == "RUNNING"

    def test_recreate_failed_false_keeps_it_despite_proof(self):
        stack = Stack(faults=["stockout"], recreate_failed=False)
        failure(stack.cluster)
        assert "recreate_failed is false" in failure(stack.cluster).evidence[0]
        assert DELETE not in stack.writes(attempts=True)

    def test_a_cluster_that_has_been_ready_is_never_recreated(self):
        stack = Stack(recreate_failed=True).up()
        stack.cloud.control("edit", cluster="shop", patch={"status": "ERROR"})
        assert "it has been ready before" in failure(stack.cluster).evidence[0]
        assert DELETE not in stack.writes(attempts=True)

    def test_an_unfinished_cluster_from_other_inputs_is_recreated(self):
        stack = Stack(timeouts={"create": "1m"})
        failure(stack.cluster)
        live = stack.edit(timeouts={}, default_max_pods_per_node=32).cluster()
        assert live["defaultMaxPodsConstraint"] == {"maxPodsPerNode": "32"}
        assert stack.writes() == [CREATE, DELETE, CREATE]

    def test_an_unfinished_cluster_from_other_inputs_is_kept_if_it_has_pools(self):
        stack = Stack().up()
        stack.recorded = None
        assert "it has node pools" in failure(stack.edit(default_max_pods_per_node=32).cluster).evidence[-1]
        assert DELETE not in stack.writes(attempts=True)


class TestOwnership:
    @pytest.fixture
    def ours(self):
        theirs = Stack(mark="other").up()
        theirs.writes()
        return Stack(sim=theirs.sim)

    def test_someone_elses_cluster_is_refused_and_left_alone(self, ours):
        diagnosis = failure(ours.cluster)
        assert diagnosis.kind is Kind.NAME_TAKEN
        assert "adopt" in diagnosis.summary
        ours.destroy()
        assert ours.writes(attempts=True) == []

    def test_adoption_writes_only_marks_and_the_clusters_last(self, ours):
        ours.edit(adopt=True).up()
        assert ours.writes() == ["PUT /shop/nodePools/work", "POST /shop:setResourceLabels"]
        ours.destroy()
        assert ours.cloud.clusters() == {}

    def test_a_difference_stops_it_and_names_the_input(self, ours):
        diagnosis = failure(ours.edit(adopt=True, release_channel="STABLE").cluster)
        assert any("release_channel" in line and "REGULAR" in line for line in diagnosis.evidence)
        assert ours.writes(attempts=True) == []

    @pytest.mark.parametrize("writes", [0, 1])
    def test_destroy_after_an_unfinished_adoption_deletes_nothing(self, ours, writes):
        ours.edit(adopt=True).host.writes_left = writes
        with pytest.raises(Killed):
            ours.up()
        ours.host.writes_left = 100
        ours.destroy()
        assert not [write for write in ours.writes(attempts=True) if write.startswith("DELETE")]

    def test_a_mark_that_was_wiped_by_hand_is_drift_and_comes_back(self):
        stack = Stack().up()
        stack.cloud.control("edit", cluster="shop", patch={"resourceLabels": {MARK_LABEL: None, "team": "a"}})
        (change,) = observe_cluster(stack.google, stack.cluster_spec()).drift
        assert MARK_LABEL in change.path
        assert stack.cluster()["resourceLabels"] == {MARK_LABEL: "c1", "team": "a"}

    def test_a_later_cluster_of_the_same_name_is_not_taken_for_ours(self):
        stack = Stack().up()
        stack.cloud.control("delete", cluster="shop")
        Stack(sim=stack.sim, mark="other").up()
        stack.cloud.control("edit", cluster="shop", patch={"resourceLabels": None})
        assert observe_cluster(stack.google, stack.cluster_spec()) is None
        assert failure(stack.cluster).kind is Kind.NAME_TAKEN


def test_an_update_does_not_quietly_recreate_a_cluster_that_is_gone():
    stack = Stack().up()
    stack.cloud.control("delete", cluster="shop")
    assert "--refresh" in failure(stack.cluster).next_step
    stack.destroy()
    assert stack.writes(attempts=True).count(CREATE) == 1


def test_a_cluster_that_may_not_be_read_is_not_a_gone_one():
    stack = Stack().up()
    stack.cloud.control("change_world", denied_permissions=["container.clusters.get"])
    diagnosis = failure(stack.destroy)
    assert "container.clusters.get" in diagnosis.cause


def test_an_api_that_is_off_is_named():
    stack = Stack(world={"disabled_services": ["container.googleapis.com"]}, preflight=False)
    assert failure(stack.cluster).cause.startswith("container.googleapis.com is switched off")


def test_a_new_service_account_is_waited_for_and_any_other_is_not():
    late = "late-nodes@acme-demo.iam.gserviceaccount.com"
    stack = Stack(faults=["lagging-account"], service_account=late, preflight=False)
    assert "service_account" in failure(stack.cluster).inputs
    stack.google.call("iam", "POST", "projects/acme-demo/serviceAccounts", {"accountId": "late-nodes"})
    assert stack.cluster(new_accounts=(late, ACCOUNT))["status"] == "RUNNING"
    assert stack.host.said("waiting for Google to see the new node service account")


@pytest.mark.parametrize("seed", range(20))
def test_grants_wait_until_a_new_service_accounts_reads_have_settled(seed):
    stack = Stack(faults=["lagging-account"], seed=seed, stride=0)
    created = stack.google.call("iam", "POST", "projects/acme-demo/serviceAccounts", {"accountId": "late-nodes"})
    await_account(stack.run("Account", "create"), "acme-demo", created["email"])
    assert 90 <= stack.sim.clock.elapsed <= 101


def test_a_fixed_token_that_expires_is_explained_and_the_rerun_resumes():
    stack = Stack(faults=["expiring-token"])
    stack.google = stack.sim.client(fixed_token=True)
    assert failure(stack.cluster).kind is Kind.CREDENTIALS
    stack.google = stack.sim.client(fixed_token=True)
    stack.cluster()
    assert stack.writes(attempts=True) == [CREATE]


class TestKubernetesAccess:
    def test_a_closed_private_endpoint_is_skipped_by_name(self):
        stack = Stack(faults=["unreachable-endpoint"], **PRIVATE).up()
        assert stack.host.said("skipped the Kubernetes API's /readyz")
        assert stack.host.said("skipped counting Ready nodes")

    def test_it_is_a_bounded_failure_when_there_is_work_inside(self):
        stack = Stack(faults=["unreachable-endpoint"], **PRIVATE).up()
        before = stack.sim.clock.elapsed
        diagnosis = failure(lambda: stack.ready(needs_api=True))
        assert stack.sim.clock.elapsed - before < 90
        assert stack.sim.cluster("shop")["endpoint"] in diagnosis.summary
        assert "kubernetes_proxy_url" in diagnosis.next_step

    def test_a_public_endpoint_that_does_not_respond_is_never_skipped(self):
        stack = Stack(faults=["unreachable-endpoint:which=all"], timeouts={"create": "20m"})
        assert "not ready after 20m" in failure(stack.cluster).summary


@pytest.mark.parametrize("seed", range(12))
def test_no_missing_field_crashes_a_run_or_causes_a_delete(seed):
    stack = Stack(cluster_resource_labels={"a": "b"}, node_pools=[{"name": "work", "spot": True}], seed=seed)
    stack.cloud.add_fault(f"sparse-response:rate={0.05 + seed / 40}")
    for _ in range(2):
        try:
            stack.up()
        except Failure as error:
            assert error.diagnosis.kind is not Kind.INTERNAL  # noqa: PT017
    assert not [write for write in stack.writes(attempts=True) if write.startswith("DELETE")]
    stack.cloud.clear_faults()
    stack.up()
    assert stack.sim.cluster("shop")["status"] == "RUNNING"
