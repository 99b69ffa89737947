"""Changing a live cluster and its pools."""

import pytest

from steady_gke.sandbox.cloud.container import cluster_updates
from steady_gke.sandbox.cloud.discovery import request_problems
from steady_gke.sandbox.cloud.values import dig
from support.cloud_caller import IDENTITY, SHOP, WORK, Refused, running

ZONES = [f"europe-west4-{letter}" for letter in "abc"]
ON = {"enabled": True}


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        (
            {"desiredAddonsConfig": {"gcePersistentDiskCsiDriverConfig": {"enabled": False}}},
            {"addonsConfig.gcePersistentDiskCsiDriverConfig": {}, "addonsConfig.dnsCacheConfig": ON},
        ),
        (
            {"desiredLoggingService": "none", "desiredMonitoringService": "none"},
            {"loggingConfig.componentConfig": {}, "monitoringService": "none"},
        ),
        ({"desiredLoggingConfig": {"componentConfig": {}}}, {"loggingService": "none"}),
        ({"desiredReleaseChannel": {"channel": "UNSPECIFIED"}}, {"releaseChannel": {}}),
        ({"desiredScheduleUpgradeConfig": ON}, {"scheduleUpgradeConfig": ON}),
        ({"desiredAmbientNetworkingConfig": ON}, {"networkConfig.ambientNetworkingConfig": ON}),
        ({"desiredIntraNodeVisibilityConfig": ON}, {"networkConfig.enableIntraNodeVisibility": True}),
        ({"desiredDefaultEnablePrivateNodes": True}, {"privateClusterConfig.enablePrivateNodes": True}),
        (
            {"desiredEnableCiliumClusterwideNetworkPolicy": False},
            {"networkConfig.enableCiliumClusterwideNetworkPolicy": False},
        ),
        ({"desiredGcfsConfig": ON}, {"nodePoolDefaults.nodeConfigDefaults.gcfsConfig": ON}),
        (
            {"desiredControlPlaneEndpointsConfig": {"ipEndpointsConfig": {"authorizedNetworksConfig": ON}}},
            {
                "masterAuthorizedNetworksConfig.enabled": True,
                "controlPlaneEndpointsConfig.ipEndpointsConfig.enabled": True,
            },
        ),
        (
            {"desiredMasterVersion": "1.34"},
            {"currentMasterVersion": "1.34.4-gke.1200", "currentNodeVersion": "1.34.2-gke.1100"},
        ),
        ({"desiredLocations": ZONES[:1]}, {"locations": ZONES[:1], "currentNodeCount": 1}),
    ],
)
def test_an_update_lands_where_a_read_shows_it(update, expected):
    cluster = running().update(**update)
    assert {path: dig(cluster, path) for path in expected} == expected


def test_the_tables_name_only_fields_that_the_api_has():
    tables = {**cluster_updates._REPLACES, **cluster_updates._MERGES}
    tables |= {field: path for field, (_, path) in cluster_updates._UNWRAPS.items()}
    for field, path in tables.items():
        nested = None
        for key in reversed(path.split(".")):
            nested = {key: nested}
        assert request_problems("container", "PUT", SHOP, {"update": {field: None}}) == []
        assert request_problems("container", "POST", SHOP.removesuffix("/shop"), {"cluster": nested}) == []


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (SHOP, {"update": {}}, "400.*Must specify a field"),
        (SHOP, {"update": {"desiredLocations": []}}, "400.*Must specify a field"),
        (SHOP, {"update": {"desiredShieldedNodes": {}, "desiredGcfsConfig": {}}}, "400.*Only one update"),
        (SHOP, {"update": {"desiredShieldedNodes": {}, "etag": "old"}}, "409.*ABORTED"),
        (SHOP, {"update": {"desiredMasterVersion": "1.34"}}, "more than a minor version"),
        (SHOP, {"update": {"desiredMasterVersion": "1.31"}}, "not newer"),
        (SHOP, {"update": {"desiredWorkloadIdentityConfig": {}}}, "uses GKE_METADATA"),
        (SHOP, {"update": {"desiredLocations": ZONES[1:]}}, "add and remove"),
        (SHOP, {"update": {"additionalPodRangesConfig": {"podRangeNames": ["x"]}}}, "does not exist"),
        (SHOP, {"update": {"desiredImageType": "UBUNTU_CONTAINERD"}}, "Node_pool_id"),
        (f"{SHOP}:setResourceLabels", {"resourceLabels": {"a": "b"}, "labelFingerprint": "old"}, "fingerprint"),
        (f"{SHOP}:setMaintenancePolicy", {"maintenancePolicy": {"resourceVersion": "old"}}, "resourceVersion"),
        (f"{SHOP}:setNetworkPolicy", {"networkPolicy": ON}, "addon must be enabled"),
        (WORK, {"name": "work"}, "Must specify a field"),
        (WORK, {"nodeVersion": "1.33"}, "newer than master"),
        (WORK, {"upgradeSettings": {"maxSurge": 0}}, "both be zero"),
        (WORK, {"labels": {"labels": {"sandbox.gke.io/runtime": "gvisor"}}}, "managed by GKE"),
    ],
)
def test_a_bad_update_changes_nothing(path, body, words):
    caller = running(initialClusterVersion="1.32", releaseChannel={}, locations=ZONES[:2], **IDENTITY)
    before = caller.gke("GET", SHOP)
    with pytest.raises(Refused, match=words):
        caller.gke("POST" if ":" in path else "PUT", path, body)
    assert caller.gke("GET", SHOP) == before


def test_labels_are_replaced_when_the_operation_ends():
    caller = running(resourceLabels={"old": "1"})
    body = {"resourceLabels": {"new": "2"}, "labelFingerprint": caller.gke("GET", SHOP)["labelFingerprint"]}
    operation = caller.gke("POST", f"{SHOP}:setResourceLabels", body)
    assert caller.gke("GET", SHOP)["resourceLabels"] == {"old": "1"}
    caller.finish(operation)
    assert caller.gke("GET", SHOP)["resourceLabels"] == {"new": "2"}
    with pytest.raises(Refused, match="fingerprint"):
        caller.gke("POST", f"{SHOP}:setResourceLabels", body)


def test_cluster_autoscaling_is_replaced_whole():
    caller = running(autoscaling={"autoscalingProfile": "OPTIMIZE_UTILIZATION"})
    cluster = caller.update(desiredClusterAutoscaling={"defaultComputeClassConfig": ON})
    assert cluster["autoscaling"]["autoscalingProfile"] == "BALANCED"


def test_network_policy_goes_on_after_its_addon_and_off_before():
    caller = running()
    off = {"networkPolicyConfig": {"disabled": True}}
    caller.update(desiredAddonsConfig={"networkPolicyConfig": {}})
    caller.do("POST", f"{SHOP}:setNetworkPolicy", {"networkPolicy": ON})
    with pytest.raises(Refused, match="cannot be disabled"):
        caller.update(desiredAddonsConfig=off)
    caller.do("POST", f"{SHOP}:setNetworkPolicy", {"networkPolicy": {}})
    assert off.items() <= caller.update(desiredAddonsConfig=off)["addonsConfig"].items()


def test_the_control_plane_stays_within_two_minors_of_its_pools():
    caller = running(initialClusterVersion="1.31", releaseChannel={})
    caller.update(desiredMasterVersion="1.32")
    caller.update(desiredMasterVersion="1.33")
    with pytest.raises(Refused, match="two minor versions"):
        caller.update(desiredMasterVersion="1.34")


def test_an_emulated_version_holds_back_the_nodes_and_the_next_minor_upgrade():
    caller = running(initialClusterVersion="1.32", releaseChannel={})
    caller.cloud.control("auto-upgrade", cluster="shop", version="1.33.8-gke.1300", soak=True)
    with pytest.raises(Refused, match="newer than emulated version"):
        caller.do("PUT", WORK, {"nodeVersion": "1.33"})
    with pytest.raises(Refused, match="while it emulates"):
        caller.update(desiredMasterVersion="1.34")
    caller.cloud.control("auto-upgrade", cluster="shop", version="1.33.8-gke.1300", pools=False)
    assert caller.update(desiredMasterVersion="1.34")["currentMasterVersion"].startswith("1.34.")


@pytest.mark.parametrize(
    ("request_body", "path", "value", "rolls"),
    [
        ({"labels": {"labels": {"a": "b"}}}, "config.labels", {"a": "b"}, False),
        (
            {"nodeDrainConfig": {"respectPdbDuringNodePoolDeletion": True}},
            "nodeDrainConfig.respectPdbDuringNodePoolDeletion",
            True,
            False,
        ),
        ({"resourceLabels": {"labels": {"team": "data"}}}, "config.resourceLabels.team", "data", True),
        ({"diskSizeGb": "50", "diskType": "pd-ssd"}, "config.bootDisk", {"diskType": "pd-ssd", "sizeGb": "50"}, True),
        ({"nodeVersion": "1.33"}, "version", "1.33.8-gke.1300", True),
    ],
)
def test_a_pool_update_recreates_nodes_only_when_it_must(request_body, path, value, rolls):
    caller = running()
    nodes = set(caller.ready_nodes())
    operation = caller.do("PUT", WORK, request_body)
    assert dig(caller.gke("GET", WORK), path) == value
    assert (len(caller.ready_nodes()), len(nodes & set(caller.ready_nodes()))) == (3, 0 if rolls else 3)
    assert ({"name": "NODES_DONE", "intValue": "3"} in dig(operation, "progress.metrics", ())) == rolls


def test_size_management_and_autoscaling_have_calls_of_their_own():
    caller = running()
    resize = caller.gke("POST", f"{WORK}:setSize", {"nodeCount": 4})
    caller.do("POST", f"{WORK}:setManagement", {"management": {"autoRepair": True}})
    caller.finish(resize)
    caller.update(desiredNodePoolId="work", desiredNodePoolAutoscaling={"enabled": True, "maxNodeCount": 9})
    pool = caller.cloud.pool("shop", "work")
    assert (pool["_size"], pool["management"], pool["autoscaling"]["maxNodeCount"]) == (4, {"autoRepair": True}, 9)


def test_a_blue_green_upgrade_soaks_until_completed():
    caller = running("slow-soak")
    operation = caller.gke("PUT", WORK, {"machineType": "e2-standard-4"})
    caller.clock.sleep(3 * 3600)
    assert caller.gke("GET", WORK)["updateInfo"]["blueGreenInfo"]["phase"] == "NODE_POOL_SOAKING"
    caller.gke("POST", f"{WORK}:completeUpgrade")
    assert "error" not in caller.finish(operation)
    assert caller.gke("GET", WORK)["config"]["machineType"] == "e2-standard-4"
    assert caller.clock.elapsed < 4 * 3600


def test_gvisors_label_survives_an_update():
    caller = running()
    caller.add_pool("safe", config={"sandboxConfig": {"sandboxType": "gvisor"}})
    caller.do("PUT", f"{SHOP}/nodePools/safe", {"labels": {"labels": {"a": "b"}}})
    assert caller.cloud.pool("shop", "safe")["config"]["labels"] == {"a": "b", "sandbox.gke.io/runtime": "gvisor"}
