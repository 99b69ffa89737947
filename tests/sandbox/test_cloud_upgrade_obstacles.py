"""What can stand in the way of an upgrade."""

import pytest

from support.cloud_caller import REGION, WORK, running

OLD, NEW = "1.33.8-gke.1300", "1.34.2-gke.1100"


def behind(*faults, **world):
    """A caller whose pool `work` has three nodes, one minor version behind the control plane."""
    caller = running(*faults, world=world, initialClusterVersion=OLD, releaseChannel={"channel": "REGULAR"})
    caller.update(desiredMasterVersion=NEW)
    return caller


def node_versions(caller):
    nodes = caller.kubernetes("GET", "/api/v1/nodes")["items"]
    return sorted(node["status"]["nodeInfo"]["kubeletVersion"][1:] for node in nodes)


@pytest.mark.parametrize(("reports", "version"), [("new", NEW), ("old", OLD)])
def test_a_stockout_of_surge_nodes_leaves_both_versions_until_the_request_is_repeated(reports, version):
    caller = behind(f"surge-stockout:reports={reports},times=2")
    for upgraded in (1, 2):
        assert "does not have enough resources" in caller.do("PUT", WORK, {"nodeVersion": NEW})["error"]["message"]
        assert caller.gke("GET", WORK)["version"] == version
        assert node_versions(caller) == [OLD] * (3 - upgraded) + [NEW] * upgraded
    assert "error" not in caller.do("PUT", WORK, {"nodeVersion": NEW})
    assert node_versions(caller) == [NEW] * 3


def test_an_upgrade_finishes_if_surge_nodes_come_in_time():
    caller = behind("surge-stockout:heal=5")
    assert "error" not in caller.do("PUT", WORK, {"nodeVersion": NEW})
    assert node_versions(caller) == [NEW] * 3


@pytest.mark.parametrize(("unavailable", "fails"), [(0, True), (1, False)])
def test_an_upgrade_without_quota_fails_unless_it_may_take_a_node_away(unavailable, fails):
    caller = behind(quotas={"IN_USE_ADDRESSES": 3})
    caller.do("PUT", WORK, {"upgradeSettings": {"maxSurge": 1, "maxUnavailable": unavailable}})
    assert ("QUOTA_EXCEEDED" in str(caller.do("PUT", WORK, {"nodeVersion": NEW}))) == fails
    assert node_versions(caller) == [OLD if fails else NEW] * 3


def test_a_deprecated_call_shows_in_the_metrics_until_an_upgrade_and_in_an_insight_for_30_days():
    def insights(location=REGION):
        path = f"{location}/insightTypes/google.container.DiagnosisInsight/insights"
        return [each["insightSubtype"] for each in caller.call("recommender", "GET", path).get("insights", ())]

    caller = behind()
    caller.cloud.control("call-deprecated-api", cluster="shop", api="example.com/v1beta1/things", removed_in="1.36")
    assert 'removed_release="1.36",resource="things"' in caller.kubernetes("GET", "/metrics")
    caller.update(desiredMasterVersion="1.34.4")
    assert "things" not in caller.kubernetes("GET", "/metrics")
    assert (insights(), insights(f"{REGION}-a")) == (["DEPRECATION_K8S_1_36_API"], [])
    caller.clock.sleep(30 * 86400)
    assert insights() == []
