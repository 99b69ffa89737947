"""Who was refused, and what a write must keep."""

import pytest

from steady_gke.clients.errors import ApiError
from steady_gke.reconcile.core.recognition import explain
from steady_gke.reconcile.fleet.hub import AUTOMATIC
from steady_gke.reconcile.preflight.plan import check_cluster
from support.attaching import Meshed, running
from support.driving import Stack, failure

AGENT = (
    "Kubernetes Engine Service Agent is missing required permissions on this project. See "
    "https://cloud.google.com/kubernetes-engine/docs/troubleshooting#gke_service_account_deleted for more info: "
    'required "{}" permission(s) for "projects/{}".'
)
SUBNET = (
    "Google Compute Engine: Required 'compute.subnetworks.get' permission for "
    "'projects/acme-host/regions/europe-west4/subnetworks/shop-nodes'"
)


@pytest.mark.parametrize(
    "fault",
    [
        f"fail:only=writes,status=403,message={AGENT.format('container.hostServiceAgent.use', 'acme-host')}",
        f"fail-operation:method=POST,message={SUBNET}",
    ],
)
def test_a_shared_vpcs_missing_grant_is_blamed_on_googles_agents(fault):
    diagnosis = failure(Stack([fault]).cluster)
    assert "service agents" in diagnosis.cause
    assert diagnosis.inputs == ("network_project_id",)
    for words in ("In acme-host", "roles/container.hostServiceAgentUser", "roles/compute.networkUser"):
        assert words in diagnosis.next_step


@pytest.mark.parametrize(
    ("message", "blamed"),
    [
        (AGENT.format("compute.zones.get", "acme-demo"), "One of Google's service agents lacks compute.zones.get"),
        (SUBNET.removeprefix("Google Compute Engine: "), "The caller lacks compute.subnetworks.get"),
    ],
)
def test_a_refusal_is_blamed_on_whoever_was_refused(message, blamed):
    assert explain([ApiError(403, "PERMISSION_DENIED", message, service="container")]).text.startswith(blamed)


def test_preflight_names_resource_manager_if_it_is_off():
    stack = Stack()
    stack.cloud.control(
        "set_service", project="acme-demo", service="cloudresourcemanager.googleapis.com", enabled=False
    )
    for new_accounts in ((), ("new@acme-demo.iam.gserviceaccount.com",)):
        report = check_cluster(stack.google, stack.plan.ref, stack.plan.body, None, pending_accounts=new_accounts)
        assert ("cloudresourcemanager" in str(report.warnings)) == bool(new_accounts)


def test_the_mesh_keeps_the_config_api_that_somebody_chose():
    mesh = Meshed(running(), management=None)
    mesh.up()
    hub = mesh.hub()
    body = {"membershipSpecs": {mesh.setting().key: {"mesh": {"configApi": "CONFIG_API_GATEWAY"}}}}
    hub.run.write("gkehub", "PATCH", f"{hub.features}/servicemesh", body, {"updateMask": "membershipSpecs"})
    Meshed(mesh.stack).up()
    assert mesh.setting().spec["mesh"] == {"configApi": "CONFIG_API_GATEWAY", "management": AUTOMATIC}
