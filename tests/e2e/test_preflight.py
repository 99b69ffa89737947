"""Preflight's refusals and hints, as a user of the CLI meets them."""

import pytest

from support.fleet import LEAN

WORLD = {
    "networks": {"shop-net": {"deny_egress": True}},
    "organization_policies": {"compute.requireShieldedVm": {"enforced": True}},
}


@pytest.mark.sandbox(world=WORLD)
def test_a_policy_stops_the_run_before_any_write_and_a_hint_does_not(project):
    pool = {"name": "work", "fallbacks": [{"machine_type": "n2-standrad-4"}]}
    project.configure({"shop": {"node_pools": [pool]}}, LEAN)
    refused = project.up(ok=False)
    assert "node_pools[work].enable_secure_boot: The organization policy compute.requireShieldedVm" in refused
    assert "node_pools[work].fallbacks[0].machine_type: The machine type n2-standrad-4 is not offered" in refused
    assert not project.writes()
    project.configure({"shop": {"node_pools": [{"name": "work", "enable_secure_boot": True}]}}, LEAN)
    assert "shop-net-deny-egress denies the nodes of work egress on TCP 443" in project.preview()


@pytest.mark.slow
def test_a_call_to_a_removed_api_stops_an_upgrade_until_its_risk_is_accepted(project):
    shop = {"kubernetes_version": "1.31", "upgrade_nodes": True, "node_pools": [{"name": "work"}]}
    project.configure({"shop": shop}, LEAN)
    project.up()
    cloud, written = project.cloud, len(project.writes())
    cloud.control("add-workload", cluster="shop", name="orders", min_available=2)
    for api, days_ago in {"flowschemas": 0, "prioritylevelconfigurations": 20}.items():
        call = {"api": f"flowcontrol.apiserver.k8s.io/v1beta3/{api}", "removed_in": "1.32", "days_ago": days_ago}
        cloud.control("call-deprecated-api", cluster="shop", **call)
    project.configure({"shop": shop | {"kubernetes_version": "1.33"}}, LEAN)
    for refused in (project.up(ok=False), project.cli("plan", ok=False), project.cli("rollout", "--all", ok=False)):
        assert 'set `accept_upgrade_risks: "1.33"`' in refused
    assert len(project.writes()) == written
    project.configure({"shop": shop | {"kubernetes_version": "1.33", "accept_upgrade_risks": "1.33"}}, LEAN)
    for allowed in (project.cli("plan"), project.cli("rollout", "--all", "--allow-disruptive")):
        assert "allow no disruption: default/orders" in allowed
    assert cloud.pool("shop", "work")["version"].startswith("1.33.")
