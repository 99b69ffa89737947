"""What can stand in the way of an upgrade."""

import pytest

from support.cloud_caller import WORK, running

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
