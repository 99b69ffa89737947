"""Previews, updates, upgrades and drift of a running cluster, under the real engine.

They share one file because they share one snapshot, which each file would have to build again.
"""

import base64
import itertools
import json
import pickle
import re

import pytest

from support.outcomes import assert_nothing_left, gke_writes, listed, pools, program, steps

A = {"name": "a", "auto_upgrade": False}
B = {"name": "b", "auto_upgrade": False, "autoscaling": False}
SHOP = {
    "release_channel": "UNSPECIFIED",
    "kubernetes_version": "1.32",
    "cluster_resource_labels": {"env": "test"},
    "remove_default_node_pool": True,
    "node_pools": [A, B],
}


@pytest.fixture(scope="module")
def snapshot(snapshot_of):
    return snapshot_of(lambda project: (project.configure({"shop": SHOP}), project.up()))


def edit(project, **changes):
    project.configure({"shop": SHOP | changes})


class TestPreviews:
    def test_the_preview_names_each_effect_and_keeps_the_endpoint_known(self, running):
        edited = SHOP | {
            "cluster_resource_labels": {"env": "prod"},
            "node_pools": [A | {"machine_type": "e2-standard-4"}, B | {"spot": True}],
        }
        consumer = "pulumi.export('known', c.endpoint.apply(lambda _: pulumi.log.warn('the endpoint is known')))"
        running.program(program(f"c = Cluster('shop', BASE | {edited})\n{consumer}"))
        previewed, messages = steps(running)
        assert {step.split()[0] for step in previewed} == {"update"}
        assert 'Cluster shop will change (in place): resourceLabels[env]: "test" -> "prod"' in messages
        assert "Pool a of cluster shop will change (rolls nodes): config.machineType" in messages
        assert "Pool b of cluster shop will change (rotates the pool): config.spot" in messages
        assert "[inputs: spot]" in messages
        assert "the endpoint is known" in messages

    def test_one_label_is_a_short_diff_without_bookkeeping_or_unchanged_outputs(self, running):
        edit(running, cluster_resource_labels={"env": "test", "team-name": "web"})
        preview = running.preview("--diff")
        assert '+ team-name: "web"' in preview
        assert len(preview.text.splitlines()) <= 60
        assert not [word for word in ("manages", "revision", "timeouts", "outputs") if word in preview]

        edited = SHOP | {"dns_cache": True}
        running.program(program(f"pulumi.export('clusters', {{'shop': Cluster('shop', BASE | {edited}).outputs}})"))
        assert not re.findall(r"^ *\+ .*", running.preview("--diff").text.partition("--outputs:--")[2], re.MULTILINE)

    def test_the_preview_warns_when_access_widens(self, running):
        edit(running, dns_allow_external_traffic=True)
        assert "warning: Cluster shop:" in running.preview()

    def test_a_stack_from_another_python_shows_no_diff(self, running):
        """Newer Pythons pickle a provider with another protocol. As a copy, the project is also in another folder."""
        exported = running.pulumi("stack", "export").json()
        for resource in exported["deployment"]["resources"]:
            for properties in (resource.get("inputs", {}), resource.get("outputs", {})):
                if "__provider" in properties:
                    provider = pickle.loads(base64.b64decode(properties["__provider"]))
                    properties["__provider"] = base64.b64encode(pickle.dumps(provider, protocol=5)).decode()
        running.pulumi("stack", "import", input=json.dumps(exported))
        running.preview("--refresh", "--expect-no-changes")


class TestUpdates:
    def test_a_new_timeout_touches_nothing_and_reaches_the_delete(self, running):
        edit(running, timeouts={"delete": "2s"})
        running.up()
        assert [entry.path for entry in running.cloud.log if entry.service == "container"] == []
        running.cloud.add_fault("slow-operation:method=DELETE,minutes=99999,times=0")
        assert "is not deleted after 2s" in running.destroy(ok=False)

    def test_a_failed_update_is_undone_by_a_revert(self, running):
        edit(
            running,
            cluster_resource_labels={"env": "test", "new": "label"},
            dns_cache=True,
            enable_cost_allocation=True,
        )
        running.cloud.add_fault("fail:service=container,only=writes,status=400,nth=3")
        running.up(ok=False)
        assert len(gke_writes(running)) == 2
        edit(running)
        running.up()
        live = running.cloud.cluster("shop")
        assert "new" not in live["resourceLabels"]
        assert not live["addonsConfig"]["dnsCacheConfig"].get("enabled")
        assert not live.get("costManagementConfig", {}).get("enabled")

    def test_adding_editing_and_removing_pools_never_changes_the_control_plane(self, running):
        taint = {"key": "team", "value": "data", "effect": "NO_SCHEDULE"}
        edit(
            running,
            node_pools=[{"name": "c"}, A],
            node_pools_taints={"a": [taint]},
            node_pools_labels={"a": {"x": "y"}},
        )
        before = listed(running, "ControlPlane")["shop/shop"]["outputs"]["converged"]
        running.up()
        assert sorted(gke_writes(running)) == [
            "DELETE /shop/nodePools/b",
            "POST /shop/nodePools",
            "PUT /shop/nodePools/a",
        ]
        assert listed(running, "ControlPlane")["shop/shop"]["outputs"]["converged"] == before


class TestUpgrades:
    def test_the_control_plane_goes_first_and_then_one_pool_at_a_time(self, running):
        edit(running, kubernetes_version="1.33")
        running.up()
        times = [entry.time for entry in running.writes()]
        writes = gke_writes(running, attempts=True)
        assert (writes[0], sorted(writes[1:])) == ("PUT /shop", ["PUT /shop/nodePools/a", "PUT /shop/nodePools/b"])
        assert all(later - earlier >= 240 for earlier, later in itertools.pairwise(times))
        assert {pool["version"] for pool in pools(running).values()} == {"1.33.8-gke.1300"}

    def test_it_stops_at_the_first_pool_that_fails(self, running):
        edit(running, kubernetes_version="1.33")
        running.cloud.add_fault("fail-operation:path=nodePools")
        assert "was not started, because pool" in running.up(ok=False)
        assert len(gke_writes(running, attempts=True)) == 2

    def test_a_minor_that_is_not_offered_is_refused_at_preview(self, running):
        edit(running, kubernetes_version="1.43")
        assert "kubernetes_version" in running.preview(ok=False)


class TestDrift:
    def test_what_gke_does_by_itself_and_edits_that_mean_nothing_are_no_diff(self, running):
        running.cloud.control("auto_upgrade", cluster="shop", version="1.33.8-gke.1300")
        running.cloud.control("autoscale", cluster="shop", pool="a", nodes=7)
        running.refresh("--expect-no-changes")
        edit(running, node_pools=[B, A | {"initial_node_count": 2}])
        running.preview("--expect-no-changes")

    def test_drift_shows_field_by_field_and_up_repairs_it(self, running):
        running.cloud.control("edit", cluster="shop", patch={"resourceLabels": {"env": "hand", "theirs": "x"}})
        running.cloud.control("delete", cluster="shop", pool="b")
        running.refresh()
        assert list(listed(running, "Pool")) == ["shop/shop/a"]
        assert '~ env: "hand" => "test"' in running.up("--diff", preview=True)
        assert gke_writes(running) == ["POST /shop:setResourceLabels", "POST /shop/nodePools"]
        assert running.cloud.cluster("shop")["resourceLabels"].items() >= {"env": "test", "theirs": "x"}.items()
        running.preview("--refresh", "--expect-no-changes")

    def test_a_forbidden_cluster_is_not_a_gone_one_and_a_gone_one_does_not_hold_up_destroy(self, running):
        running.cloud.control("change_world", denied_permissions=["container.clusters.get"])
        assert "container.clusters.get" in running.refresh(ok=False)
        assert len(listed(running, "Pool")) == 2
        running.cloud.control("change_world", denied_permissions=[])
        running.cloud.control("delete", cluster="shop")
        running.destroy()
        assert_nothing_left(running)
