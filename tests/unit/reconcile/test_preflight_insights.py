"""Insights of shapes that the sandbox does not produce."""

from datetime import datetime
from types import SimpleNamespace

import pytest

from steady_gke.data import ClusterRef
from steady_gke.reconcile.preflight import checks
from steady_gke.reconcile.preflight.upgrades import Upgrade, removals

CALLED = "2027-01-10T08:00:00Z"
URI = "//container.googleapis.com/projects/123/locations/europe-west4/clusters/shop"
# As in Google's sample, the version is a number and the clients are no list.
API = {
    "api": "/apis/example.com/v1beta1/things",
    "stopServingVersion": 1.33,
    "deprecatedClientStats": {"userAgent": "kubectl", "lastRequestTime": CALLED},
}


def counts(insight=(), api=(), live=(), days_later=1, **content):
    """How many errors and warnings an upgrade from 1.32 to 1.34 gets."""
    content = {"apiDeprecationInsight": [API | dict(api)], **content}
    found = {"targetResources": [URI], "stateInfo": {"state": "ACTIVE"}, "content": content, **dict(insight)}
    google = SimpleNamespace(pages=lambda *_: [found])
    cluster = {"id": "c1", "currentMasterVersion": "1.32.9-gke.1", **dict(live)}
    upgrade = Upgrade(ClusterRef("acme-demo", "europe-west4", "shop"), cluster, "1.34")
    now = datetime.fromisoformat(CALLED).timestamp() + days_later * 86400
    report = checks.run(google, list(removals.in_insights(google, upgrade, now)), checks.Facts())
    return len(report.errors), len(report.warnings)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, (1, 0)),
        ({"live": {"currentMasterVersion": "1.33.1-gke.1", "currentEmulatedVersion": "1.32"}}, (0, 0)),
        ({"targetClusters": [{"clusterId": "an-earlier-one"}]}, (0, 0)),
        ({"insight": {"lastRefreshTime": CALLED}, "days_later": 9}, (0, 1)),
        ({"insight": {"lastRefreshTime": "2027-01-20T08:00:00Z"}, "days_later": -100}, (0, 1)),
        ({"insight": {"stateInfo": {"state": "ACCEPTED"}}}, (0, 1)),
        ({"insight": {"insightSubtype": "DEPRECATION_CONTAINERD_V1_SCHEMA_IMAGES", "content": {}}}, (0, 1)),
        ({"insight": {"insightSubtype": "EXEC_PROBE_TIMEOUT", "content": {}}}, (0, 0)),
        ({"api": {"deprecatedClientStats": [{"lastRequestTime": "yesterday"}]}}, (0, 1)),
        ({"api": {"deprecatedClientStats": None}}, (0, 1)),
        ({"insight": {"targetResources": [7]}}, (0, 1)),
    ],
    ids=str,
)
def test_only_a_recent_call_in_this_cluster_is_an_error(case, expected):
    assert counts(**case) == expected
