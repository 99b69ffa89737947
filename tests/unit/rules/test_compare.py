import pytest

from steady_gke import versions
from steady_gke.rules import compare

SCOPE = "https://www.googleapis.com/auth/"
WEEK = "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA,SU"


def weekly(recurrence, start="2027-01-02T02:00:00Z"):
    return {"window": {"startTime": start, "endTime": "2027-01-02T10:00:00Z"}, "recurrence": recurrence}


def gpu(driver=None, count="1"):
    installation = {"gpuDriverInstallationConfig": {"gpuDriverVersion": driver}} if driver else {}
    return {"acceleratorType": "nvidia-l4", "acceleratorCount": count, **installation}


@pytest.mark.parametrize(
    ("same", "wanted", "current", "expected"),
    [
        (compare.plain, {"enabled": False, "count": 0, "names": [], "text": ""}, None, True),
        (compare.plain, {"enabled": True}, {}, False),
        (compare.plain, 110, "110", True),
        (compare.plain, 110.0, "110", True),
        (compare.plain, 110, "64", False),
        (compare.plain, 0, "0", True),
        (compare.plain, True, 1, False),
        (compare.plain, 0.3, 0.30000001192092896, True),
        (compare.plain, 0.3, 0.31, False),
        (compare.plain, "MODE_UNSPECIFIED", None, True),
        (compare.plain, ["b", "a", "a"], ["a", "b"], True),
        (compare.plain, ["a"], ["a", "b"], False),
        (compare.plain, [{"maximum": 8, "minimum": 0}], [{"maximum": "8"}], True),
        (compare.any_case, "cos_containerd", "COS_CONTAINERD", True),
        (compare.cpu_platform, "automatic", None, True),
        (compare.cpu_platform, "Intel Ice Lake", None, False),
        (compare.resource_name, "projects/p/global/networks/vpc", "vpc", True),
        (compare.resource_name, "projects/p/global/networks/vpc", "my-vpc", False),
        (compare.resource_name, "projects/p/global/networks/vpc", "https://x/v1/projects/p/global/networks/vpc", True),
        (compare.resource_name, "projects/p/global/networks/vpc", "projects/123/global/networks/vpc", True),
        (compare.resource_name, "projects/p/global/networks/vpc", "projects/q/global/networks/vpc", False),
        (compare.resource_name, "projects/p/topics/t", None, False),
        (compare.project, "", "123", False),
        (compare.cidr, "/14", "10.4.0.0/14", True),
        (compare.cidr, "/16", "10.4.0.0/14", False),
        (compare.cidr, "10.8.0.0/14", "10.4.0.0/14", False),
        (compare.duration, "1h", "1h0m0s", True),
        (compare.duration, "100ms", "0.100s", True),
        (compare.duration, "0s", None, True),
        (compare.duration, "1m", "1ms", False),
        (compare.duration, "soon", "1s", False),
        (compare.time_of_day, "5:00", "05:00", True),
        (compare.time_of_day, "5:00", "15:00", False),
        (compare.time_of_day, "10:00", "01:00", False),
        (compare.recurring_window, weekly("FREQ=DAILY"), weekly(WEEK), True),
        (compare.recurring_window, weekly("FREQ=DAILY;INTERVAL=2"), weekly(WEEK), False),
        (compare.recurring_window, weekly("FREQ=WEEKLY;BYDAY=SA,SU"), weekly("BYDAY=SU,SA;FREQ=WEEKLY"), True),
        (compare.recurring_window, weekly("FREQ=WEEKLY;BYDAY=SA,SU"), weekly(WEEK), False),
        (compare.recurring_window, weekly(WEEK, "2027-01-02T03:00:00.000+01:00"), weekly(WEEK), True),
        (compare.recurring_window, weekly(WEEK, "2027-01-02T03:00:00Z"), weekly(WEEK), False),
        (compare.time_window, {"maintenanceExclusionOptions": {"scope": "NO_UPGRADES"}}, {}, True),
        (compare.time_window, {"maintenanceExclusionOptions": {"scope": "NO_MINOR_UPGRADES"}}, {}, False),
        (compare.scopes, ["devstorage.read_only"], [f"{SCOPE}logging.write", f"{SCOPE}devstorage.read_only"], True),
        (compare.scopes, ["devstorage.read_only"], [f"{SCOPE}cloud-platform", f"{SCOPE}devstorage.read_only"], False),
        (compare.scopes, ["devstorage.read_only", "logging.write"], [f"{SCOPE}devstorage.read_only"], False),
        (compare.accelerator, gpu(), gpu("DEFAULT"), True),
        (compare.accelerator, gpu("LATEST"), gpu("DEFAULT"), False),
        (compare.accelerator, gpu(count=2), gpu(), False),
        (compare.in_any_order(compare.resource_name), ["b", "a"], ["pools/a", "pools/b"], True),
        (compare.in_any_order(compare.resource_name), [], ["pools/a"], False),
        (compare.in_any_order(compare.resource_name), ["a"], None, False),
    ],
)
def test_comparison(same, wanted, current, expected):
    assert same(wanted, current) is expected


@pytest.mark.parametrize(
    ("live", "floor", "expected"),
    [
        ("1.32.2-gke.1100", "1.31", True),
        ("1.31.0-gke.1", "1.31", True),
        ("1.31.10-gke.1", "1.31.9", True),
        ("1.31.9-gke.900", "1.31.9-gke.1000", False),
        ("1.9.7-gke.1", "1.31", False),
        ("1.31.9-gke.900", "latest", True),
        (None, "1.31", True),
    ],
)
def test_a_version_is_a_floor(live, floor, expected):
    assert versions.meets(live, floor) is expected


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [("1.33", "1.33.5-gke.7"), ("latest", "1.33.5-gke.7"), ("1.3", "1.3"), ("1.33.4", "1.33.4"), ("1.32", "1.32")],
)
def test_a_pool_takes_the_control_planes_version_under_its_prefix(wanted, expected):
    assert versions.for_pool(wanted, "1.33.5-gke.7") == expected


def test_a_control_plane_goes_up_one_minor_at_a_time():
    assert versions.hops("1.32.9-gke.1", "1.33.1") == ["1.33.1"]
    assert versions.hops(None, "1.35") == ["1.35"]
    assert versions.hops("1.32.9-gke.1", "1.35.1") == ["1.33", "1.34", "1.35.1"]


def test_nodes_are_at_most_two_minors_behind_and_never_ahead():
    assert versions.skew_problem("1.33.5-gke.7", "1.33") is None
    assert versions.skew_problem("1.33", "1.33.5-gke.7") is None
    assert versions.skew_problem("1.33.5-gke.7", "1.31.0") is None
    assert "newer than the control plane" in versions.skew_problem("1.33.5-gke.7", "1.33.6")
    assert "1.31 or later" in versions.skew_problem("1.33.5-gke.7", "1.30.9")
