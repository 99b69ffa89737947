"""The membership and the mesh, on a fake clock."""

import pytest

from steady_gke.errors import Kind
from steady_gke.reconcile import in_cluster
from steady_gke.reconcile.core.specs import Policy
from steady_gke.reconcile.fleet import membership, mesh, mesh_health
from steady_gke.reconcile.fleet.hub import AUTOMATIC, MESH_LABEL, Hub
from steady_gke.reconcile.in_cluster import ObjectSpec
from support.attaching import Meshed, api_of, run_of, running
from support.driving import Killed, failure

STALL = "An internal error has occurred. Please contact customer support. This will be retried within 15 minutes."
REVISIONS = "/apis/mesh.cloud.google.com/v1beta1/namespaces/istio-system/controlplanerevisions"
KIND = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/controlplanerevisions.mesh.cloud.google.com"
UP = ["POST memberships", "POST features", "PATCH shop-membership", "PATCH servicemesh"]
DOWN = ["PATCH servicemesh", "PATCH servicemesh", "PATCH shop-membership", "DELETE shop-membership"]


def by_hand(stack, channel="regular"):
    """Manual management, up to the revision that pulumi-kubernetes would write."""
    meshed = Meshed(stack, management=None)
    name = meshed.up()
    spec = ObjectSpec(stack.plan.ref, f"{REVISIONS}/{name}", owned=True)
    in_cluster.claim(run_of(stack), spec, stack.run_state, {"path": KIND, "advice": ""})
    api_of(stack).call("POST", "/api/v1/namespaces", {"metadata": {"name": "istio-system"}})
    api_of(stack).call("POST", REVISIONS, {"metadata": {"name": name}, "spec": {"channel": channel}})
    return lambda minutes=45: mesh.await_revision(
        run_of(stack, minutes), spec.ref, spec.path, Policy(), stack.run_state
    )


ROUTES = pytest.mark.parametrize("route", [lambda stack: Meshed(stack).up, by_hand], ids=["automatic", "by hand"])


def test_it_is_ready_only_when_the_control_plane_is_and_leaves_in_googles_order():
    stack = running(release_channel="RAPID")
    meshed = Meshed(stack)
    assert meshed.up() == "asm-managed-rapid"
    assert meshed.setting().control_plane == "ACTIVE"
    assert stack.writes() == UP
    meshed.up()
    assert stack.writes() == []

    meshed.destroy()
    uninstall, forget, *_ = writes = stack.sim.writes()
    assert "MANAGEMENT_NOT_INSTALLED" in str(uninstall.body)
    assert forget.time - uninstall.time >= 180
    assert all(len(each.body["membershipSpecs"]) == 1 for each in writes[:2])
    assert stack.writes() == DOWN
    assert meshed.left() == {}
    assert stack.cloud.inventory()["features"]


@ROUTES
def test_a_stall_shows_at_once_and_ends_with_googles_retry(route):
    stack, shown = running(["mesh-stalled:heal=30"]), []
    wait, start = route(stack), stack.host.now()
    stack.host.watch = lambda: shown.append(stack.host.now() - start) if stack.host.said(STALL) else None
    wait()
    assert shown[0] < 120
    assert stack.host.now() - start >= 29 * 60


@ROUTES
@pytest.mark.parametrize("minutes", [5, 120])
def test_a_lasting_stall_fails_at_the_users_deadline_and_a_rerun_only_waits(route, minutes):
    stack = running(["mesh-stalled"])
    wait, start = route(stack), stack.host.now()
    diagnosis = failure(lambda: wait(minutes))
    assert 0 <= stack.host.now() - start - minutes * 60 < 60
    assert (diagnosis.kind, diagnosis.rerun_helps, diagnosis.inputs) == (Kind.NOT_READY, True, ("timeouts.create",))
    assert STALL in diagnosis.google_said[0]
    assert "STALLED" in str(diagnosis.evidence) or "ProvisioningFinished=True" in str(diagnosis.evidence)

    stack.writes()
    stack.cloud.clear_faults()
    wait()
    assert stack.writes() == []


def test_a_stalled_mesh_can_be_destroyed():
    meshed = Meshed(running(["mesh-stalled"]))
    failure(meshed.up)
    meshed.destroy()
    assert meshed.left() == {}


@pytest.mark.parametrize("stalled", ["True", "False"])
def test_provisioning_finished_is_not_ready(stalled):
    conditions = {"ProvisioningFinished": "True", "Reconciled": "False", "Stalled": stalled}
    revision = {"status": {"conditions": [{"type": kind, "status": holds} for kind, holds in conditions.items()]}}
    assert not mesh_health.of_revision(revision).ready


def test_a_degraded_mesh_is_ready_and_says_why():
    control = {"state": "DEGRADED", "details": [{"code": "X", "details": "a webhook is slow"}]}
    conditions = [{"severity": "ERROR", "code": "CNI_INSTALLATION_FAILED"}, {"severity": "INFO", "code": "FYI"}]
    health = mesh_health.of_fleet({"servicemesh": {"controlPlaneManagement": control, "conditions": conditions}})
    assert (health.ready, health.status_messages) == (True, ("X: a webhook is slow", "CNI_INSTALLATION_FAILED"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"identity_namespace": None}, "has no workload pool"),
        ({"node_metadata": "GCE_METADATA"}, "pool work does not use GKE_METADATA"),
    ],
)
def test_a_cluster_that_cannot_have_a_mesh_fails_at_once(settings, words):
    meshed = Meshed(stack := running(**settings))
    meshed.register()
    stack.writes()
    start = stack.host.now()
    assert words in failure(meshed.up).summary
    assert (stack.writes(), stack.host.now()) == ([], start)


def test_a_revision_that_google_will_never_take_fails_at_once():
    stack = running()
    wait, start = by_hand(stack, channel="rapid"), stack.host.now()
    assert "channel" in failure(wait).inputs
    assert stack.host.now() - start < 60


def test_a_missing_grant_across_projects_is_named():
    meshed = Meshed(running(), fleet="acme-fleet")
    diagnosis = failure(lambda: meshed.up(5))
    assert "roles/anthosservicemesh.serviceAgent" in diagnosis.cause


def test_two_stacks_share_the_feature():
    shop = running()
    first, second = Meshed(shop), Meshed(edge := running(sim=shop.sim, mark="c2", name="edge"), "m2")
    first.up()
    # The second stack has not yet seen the feature that the first has created.
    edge.cloud.add_fault("fail:method=GET,path=/servicemesh$,status=404")
    second.up()
    assert [each.status for each in edge.cloud.log if each.path.endswith("/features")] == [200, 409]
    first.destroy()
    assert (second.setting().management, second.setting().control_plane) == (AUTOMATIC, "ACTIVE")


def test_the_clusters_own_membership_is_reused():
    meshed = Meshed(stack := running(fleet_project="acme-demo"))
    meshed.up()
    meshed.destroy()
    assert meshed.left() == {"memberships": ["projects/acme-demo/locations/europe-west4/memberships/shop"]}
    assert not meshed.hub().membership().get("labels")
    assert "DELETE shop" not in stack.writes()


def test_a_cluster_in_another_fleet_is_refused():
    meshed = Meshed(stack := running(fleet_project="acme-fleet"))
    assert "not in the fleet of acme-demo" in failure(meshed.up).summary
    assert stack.writes() == []


def test_switched_off_registration_and_feature_are_not_created():
    stack = running()
    assert "enable_fleet_registration" in failure(Meshed(stack, register=False).up).inputs
    assert stack.writes() == []
    assert "enable_mesh_feature" in failure(Meshed(stack, make_feature=False).up).inputs


@pytest.mark.parametrize("register", [True, False])
def test_anothers_mesh_is_refused_and_left_alone(register):
    stack = running()
    Meshed(stack).up()
    stack.writes()
    other = Meshed(stack, "m2", register=register)
    assert failure(other.up).kind is Kind.NAME_TAKEN
    other.destroy()
    assert stack.writes() == []


def test_adoption_rewrites_only_the_marks_and_stops_the_former_owner_from_deleting():
    stack = running()
    (former := Meshed(stack)).up()
    stack.writes()
    (heir := Meshed(stack, "m2", adopt=True)).up()
    former.destroy()
    assert stack.writes() == ["PATCH shop-membership"] * 2
    heir.destroy()
    assert heir.left() == {}


@pytest.mark.parametrize("why", ["differs", "stalls"])
def test_a_failed_adoption_then_destroy_deletes_nothing(why):
    stack = running(["mesh-stalled"])
    Meshed(stack, policy=Policy(readiness="none")).up()
    heir = Meshed(stack, "m2", adopt=True, management=AUTOMATIC if why == "stalls" else "MANAGEMENT_MANUAL")
    before = heir.left()
    assert failure(heir.up).kind is (Kind.NOT_READY if why == "stalls" else Kind.INVALID_INPUT)
    heir.destroy()
    assert (heir.left(), heir.setting().management) == (before, AUTOMATIC)


def test_a_membership_outlives_its_creator_while_anothers_mesh_runs_on_it():
    stack = running()
    (creator := Meshed(stack, reuse=False)).register()
    (borrower := Meshed(stack, "m2", register=False)).up()
    membership.remove(creator.hub(), creator.mark, adopted_too=True)
    assert borrower.setting().control_plane == "ACTIVE"
    assert stack.host.said("is kept")


def test_a_membership_stays_under_a_mesh_set_up_by_hand_though_responses_lack_its_setting():
    stack = running()
    (creator := Meshed(stack, reuse=False)).register()
    (borrower := Meshed(stack, "m2", register=False)).up()
    hub = Hub(run_of(stack), stack.plan.ref, creator.fleet, confirm_reads=True)
    hub.set_label(hub.membership(), MESH_LABEL, None)
    stack.sim.clock.sleep(60)
    handle, gaps = stack.cloud.handle, [True] * 6

    def handle_with_gap(request):
        response = handle(request)
        if request.path.endswith("/features/servicemesh") and gaps and gaps.pop():
            del response.body["membershipSpecs"]
        return response

    stack.cloud.handle = handle_with_gap
    membership.remove(hub, creator.mark, adopted_too=True)
    assert "memberships" in borrower.left()
    assert not gaps


def test_a_cluster_that_was_deleted_by_hand_is_registered_again_or_cleaned_up():
    meshed = Meshed(stack := running())
    meshed.up()
    stack.cloud.control("delete", cluster="shop")
    stack.recorded, stack.recorded_pools = None, {}
    stack.up()
    meshed.up()
    assert meshed.setting().control_plane == "ACTIVE"
    stack.cloud.control("delete", cluster="shop")
    meshed.destroy()
    assert meshed.left() == {}


@pytest.mark.parametrize("then", ["up", "destroy"])
@pytest.mark.parametrize("writes", range(1, len(UP + DOWN) + 1))
def test_a_stop_after_each_write(writes, then):
    meshed = Meshed(stack := running())

    def stop():
        if len(stack.sim.writes()) >= writes:
            raise Killed

    stack.host.watch = stop
    with pytest.raises(Killed):
        (meshed.up(), meshed.destroy())
    assert len(stack.sim.writes()) == writes
    stack.host.watch = lambda: None
    if then == "up":
        meshed.up()
        assert meshed.setting().control_plane == "ACTIVE"
    meshed.destroy()
    assert meshed.left() == {}


@pytest.mark.parametrize("fault", ["drop", "fail:status=503,when=after"])
@pytest.mark.parametrize("nth", range(1, len(UP + DOWN) + 1))
def test_a_lost_response_repeats_no_write(fault, nth):
    separator = "," if ":" in fault else ":"
    meshed = Meshed(stack := running([f"{fault}{separator}service=gkehub,only=writes,nth={nth}"]))
    meshed.up()
    meshed.destroy()
    assert stack.writes() == UP + DOWN


def test_an_api_that_was_just_enabled_is_given_time():
    meshed = Meshed(stack := running(world={"disabled_services": ["mesh.googleapis.com"]}))
    start = stack.host.now()

    def enable():
        stack.cloud.control(
            "set_service", project="acme-demo", service="mesh.googleapis.com", enabled=stack.host.now() > start + 90
        )

    stack.host.watch = enable
    assert meshed.up() == "asm-managed"
