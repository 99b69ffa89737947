"""`status` and `drift` of identities, the mesh and the other children."""

import pytest

from steady_gke.automation import Stack
from support.fleet import LEAN

ACCOUNT = "orders@acme-demo.iam.gserviceaccount.com"


@pytest.mark.kubernetes_plugin
def test_what_is_attached_is_covered(project):
    identity = {"name": "orders", "namespace": "default", "roles": ["roles/pubsub.subscriber"]}
    project.configure(clusters={"shop": {"workload_identities": [identity], "asm": {}}}, defaults=LEAN)
    project.cloud.add_fault("mesh-stalled:heal=100000")
    stack = Stack.in_folder(project.path, "dev", env=project.env)

    def parts():
        return {part.name: part for part in stack.status().clusters[0].parts}

    run = project.start_up()
    run.wait_for("STALLED")
    mesh = parts()["mesh"]
    assert (mesh.state, mesh.detail, bool(mesh.google_said)) == ("waiting", "the control plane is STALLED", True)
    project.sandbox.clock.skip(200000 * 60)
    run.wait(ok=True)

    status = stack.status()
    assert (status.ready, status.next_step) == (True, "")
    names = {"control plane", "pool default-node-pool", "identity orders", "membership", "mesh"}
    assert {part.name for part in status.clusters[0].parts} == names
    assert (stack.drift().differences, stack.drift().unread) == ((), ())

    patch = {"metadata": {"annotations": {"iam.gke.io/gcp-service-account": "other"}}}
    assert project.kubernetes("shop", "PATCH", "/api/v1/namespaces/default/serviceaccounts/orders", patch)[0] == 200
    project.cloud.control("delete", name=ACCOUNT)
    project.cloud.control("delete", name=project.cloud.inventory()["memberships"][0])
    found = {(each.subject.split()[0], each.field, each.wanted, each.live) for each in stack.drift().differences}
    assert found >= {(word, "exists", True, False) for word in ("service", "grant", "Membership", "The")}
    assert ("annotations[iam.gke.io/gcp-service-account]", ACCOUNT, "other") in {each[1:] for each in found}
    now = parts()
    assert [now[name].state for name in ("identity orders", "membership", "mesh")] == ["failed", "missing", "missing"]
