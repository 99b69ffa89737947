"""Versions and quotas, judged against responses that are spelt out here."""

import pytest

from steady_gke.data import UNKNOWN, ClusterRef
from steady_gke.reconcile.preflight import quota, versions
from steady_gke.reconcile.preflight.checks import Facts, Level
from steady_gke.reconcile.preflight.demand import Pool

REF = ClusterRef("acme", "europe-west4", "shop")
SERVER_CONFIG = {
    "defaultClusterVersion": "1.33.2-gke.1",
    "validMasterVersions": ["1.34.1-gke.1", "1.33.2-gke.1", "1.30.9-gke.1"],
    "validNodeVersions": ["1.34.1-gke.1", "1.33.2-gke.1", "1.31.1-gke.1"],
    "channels": [
        {"channel": "RAPID", "validVersions": ["1.35.0-gke.1", "1.33.11-gke.1"]},
        {
            "channel": "STABLE",
            "defaultVersion": "1.32.4-gke.1",
            "validVersions": ["1.33.2-gke.1", "1.33.10-gke.1", "1.32.4-gke.1"],
        },
    ],
}


def judged(checks, response):
    return [finding for check in checks for finding in check.judge(Facts({r: response(r.path) for r in check.reads}))]


def assert_one_error(checks, text):
    findings = judged(checks, lambda _: SERVER_CONFIG)
    assert [(finding.level, text in finding.message) for finding in findings] == ([(Level.ERROR, True)] if text else [])


def wanted(floor, channel="STABLE"):
    return {"initialClusterVersion": floor, "releaseChannel": {"channel": channel}}


def live(version, *pools):
    nodes = [{"name": "old", "version": pool} for pool in pools]
    return {"currentMasterVersion": version, "releaseChannel": {"channel": "STABLE"}, "nodePools": nodes}


@pytest.mark.parametrize(
    ("cluster", "current", "error"),
    [
        (wanted("1.33"), None, ""),
        (wanted("latest"), None, ""),
        (wanted("1.3"), None, "does not offer 1.3."),
        (wanted("1.35"), None, "STABLE channel does not offer 1.35. It offers 1.33.10-gke.1, 1.33.2-gke.1, 1.32.4"),
        (wanted("1.33.11-gke.1"), None, ""),
        (wanted("1.33.12-gke.1", "RAPID"), None, "RAPID channel does not offer"),
        (wanted("1.30", "UNSPECIFIED"), None, ""),
        (wanted("1.32", "UNSPECIFIED"), None, "GKE does not offer 1.32"),
        (wanted("1.35", UNKNOWN), None, ""),
        (wanted("1.20"), live("1.32.4-gke.1"), ""),
        (wanted("1.33"), live("1.32.4-gke.1", "1.31.1-gke.1"), ""),
        (wanted("1.33"), live("1.31.1-gke.1"), ""),
        (wanted("1.33"), live("1.29.1-gke.1"), "only by way of 1.30. The STABLE channel does not offer 1.30"),
        ({"initialClusterVersion": "1.34"}, live("1.33.2-gke.1"), "STABLE channel does not offer 1.34"),
    ],
)
def test_the_control_planes_version(cluster, current, error):
    assert_one_error(versions.for_cluster(REF, cluster, current), error)


@pytest.mark.parametrize(
    ("floor", "nodes", "cluster", "current", "error"),
    [
        ("1.33", "1.32.4-gke.1", {}, live("1.32.4-gke.1"), "newer than the control plane"),
        ("1.33", "1.32.4-gke.1", wanted("1.33"), live("1.32.4-gke.1"), ""),
        ("1.33.2-gke.1", "1.32.4-gke.1", wanted("1.33"), live("1.32.4-gke.1"), ""),
        ("1.33.11-gke.1", "1.32.4-gke.1", wanted("1.33"), live("1.32.4-gke.1"), "newer than"),
        ("1.33", "1.32.4-gke.1", wanted(UNKNOWN), live("1.32.4-gke.1"), ""),
        ("1.20", "1.32.4-gke.1", {}, live("1.33.2-gke.1"), ""),
        ("1.31.7-gke.9", None, {}, live("1.31.7-gke.9"), ""),
        ("1.30", None, {}, live("1.33.2-gke.1"), "minor versions behind"),
        ("1.31", None, {}, live("1.33.2-gke.1"), ""),
        ("1.31.1-gke.1", None, {}, live("1.33.2-gke.1"), ""),
        ("1.31.2", None, {}, live("1.33.2-gke.1"), "does not offer 1.31.2"),
        ("1.33", None, wanted(None), None, "newer than the control plane at 1.32.4-gke.1"),
        ("1.34", None, wanted("latest", "UNSPECIFIED"), None, ""),
    ],
)
def test_a_pools_version(floor, nodes, cluster, current, error):
    pool = Pool({"version": floor}, {}, live=nodes and {"version": nodes})
    assert_one_error(versions.for_pool(REF, pool, cluster, current), error)


@pytest.mark.parametrize("floor", ["1.33.1-gke.7", "1.33.5"])
def test_a_patch_that_is_no_longer_listed_may_still_be_taken(floor):
    (finding,) = judged(versions.for_cluster(REF, wanted(floor), None), lambda _: SERVER_CONFIG)
    assert (finding.level, f"no longer lists {floor}" in finding.message) == (Level.WARNING, True)


L4 = [{"acceleratorType": "nvidia-l4", "acceleratorCount": "1"}]
T4 = [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": "2"}]
RESERVED = {"consumeReservationType": "SPECIFIC_RESERVATION"}


@pytest.mark.parametrize(
    ("config", "limits", "short"),
    [
        ({}, {"CPUS": 8}, []),
        ({}, {"CPUS": 7, "N2_CPUS": 0}, ["CPUS"]),
        ({"machineType": "n2-standard-4"}, {"CPUS": 0, "N2_CPUS": 7}, ["N2_CPUS"]),
        ({"spot": True}, {"CPUS": 0, "PREEMPTIBLE_CPUS": 8}, []),
        ({"spot": True}, {"CPUS": 7, "PREEMPTIBLE_CPUS": 0}, ["CPUS"]),
        ({"accelerators": T4}, {"NVIDIA_T4_GPUS": 3}, ["NVIDIA_T4_GPUS"]),
        ({"diskType": "pd-balanced", "diskSizeGb": 100}, {"SSD_TOTAL_GB": 199, "DISKS_TOTAL_GB": 0}, ["SSD_TOTAL_GB"]),
        ({}, {"IN_USE_ADDRESSES": 1, "CPUS": -1}, ["IN_USE_ADDRESSES"]),
        ({"reservationAffinity": RESERVED}, {"CPUS": 0}, []),
        ({"machineType": "a2-highgpu-1g"}, {"A2_CPUS": 0, "CPUS_ALL_REGIONS": 0}, []),
        ({"machineType": "g2-standard-4", "accelerators": L4}, {"NVIDIA_L4_GPUS": 0}, []),
        ({"accelerators": L4, "spot": True}, {"PREEMPTIBLE_NVIDIA_L4_GPUS": 1}, ["PREEMPTIBLE_NVIDIA_L4_GPUS"]),
        ({"accelerators": T4, "flexStart": True}, {"NVIDIA_T4_GPUS": 0, "PREEMPTIBLE_NVIDIA_T4_GPUS": 4}, []),
        ({"accelerators": T4, "maxRunDuration": "60s"}, {"NVIDIA_T4_GPUS": 0, "PREEMPTIBLE_NVIDIA_T4_GPUS": 4}, []),
    ],
)
def test_the_quota_that_two_nodes_draw_on(config, limits, short):
    findings = two_nodes(config, [{"metric": metric, "limit": float(limit)} for metric, limit in limits.items()])
    assert [finding.message.split()[2] for finding in findings] == short


@pytest.mark.parametrize(("reservations", "level"), [(0, Level.ERROR), (1, Level.WARNING)])
def test_quota_that_a_reservation_may_hold_only_warns(reservations, level):
    quotas = [{"metric": "CPUS", "limit": 8, "usage": 8}, {"metric": "RESERVATIONS", "limit": 9, "usage": reservations}]
    assert [finding.level for finding in two_nodes({}, quotas)] == [level]


def two_nodes(config, quotas):
    body = {"nodeCount": 2, "locations": ["europe-west4-a"], "config": {"machineType": "e2-standard-4", **config}}
    checks = quota.quota_allows(REF, [Pool(body, {})], (), new_cluster=False)
    return judged(checks, lambda path: {"quotas": quotas} if "/regions/" in path else {"guestCpus": 4})
