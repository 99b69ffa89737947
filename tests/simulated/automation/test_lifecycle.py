"""The versions and dates that `status` reads, and how both of its forms show them."""

import threading
from datetime import UTC, datetime

import click
import pytest

from steady_gke.automation import Overview, Status, status, to_json
from steady_gke.cli import status_table, status_text
from support.operating import Operator

OLD, NEW = "1.33.8-gke.1300", "1.34.4-gke.1200"
INPUTS = {"kubernetes_version": OLD, "node_pools": [{"name": "work", "autoscaling": False, "node_count": 3}]}
PATH = "projects/acme-demo/locations/europe-west4-a/clusters/shop"


@pytest.fixture
def user(tmp_path):
    with Operator(tmp_path) as opened:
        yield opened


def read(user, **options):
    clusters = status.of_clusters(user._exported(), lambda _: user.sim.google, at_work=False, **options)
    return Status("dev", "idle", (), clusters)


def shown(found):
    """Returns the text of `status`, and the table of `status --all` with single spaces."""
    table = " ".join(status_table.lines(Overview(("dev",), {"dev": found}, {})))
    return click.unstyle("\n".join(status_text.lines(found))), " ".join(click.unstyle(table).split())


@pytest.mark.parametrize("reports", ["old", "new"])
def test_a_half_upgraded_pool_shows_what_its_nodes_report(user, reports):
    user.does("up", **INPUTS)
    user.cloud.control("auto-upgrade", cluster="shop", version=NEW, pools=False)
    user.cloud.add_fault(f"surge-stockout:after=1,reports={reports}")
    user.sim.google.call("container", "PUT", f"{PATH}/nodePools/work", {"nodeVersion": NEW})
    user.sim.clock.sleep(7200)
    found = read(user)
    (cluster,) = to_json(found)["clusters"]
    versions = {"pool": "work", "version": user.pools["work"]["version"], "nodes": {OLD: 2, NEW: 1}}
    assert cluster["parts"][1]["versions"] == versions
    assert versions in cluster["lifecycle"]["pools"]
    text, table = shown(found)
    assert f"nodes: 2 at {OLD}, 1 at {NEW}" in text
    assert f"{NEW} {OLD} (2)" in table
    assert f"{NEW} (1)" in table


@pytest.mark.parametrize("closed", ["by readiness", "by RBAC"])
def test_without_the_nodes_it_says_that_the_version_is_the_pools(user, closed):
    user.does("up", **INPUTS, readiness="google" if closed == "by readiness" else "auto")
    user.cloud.add_fault("fail:service=kubernetes,path=/nodes,status=403,times=0")
    found = read(user)
    text, table = shown(found)
    assert found.ready
    assert f"the pool's version is {OLD}, and its nodes were not read" in text
    assert f"{OLD} {OLD}* " in table
    assert "* The nodes were not read" in table


@pytest.mark.parametrize(("channel", "field"), [("REGULAR", "Standard"), ("EXTENDED", "Extended")])
def test_the_end_of_support_is_the_channels(user, channel, field):
    user.does("up", **INPUTS, release_channel=channel)
    info = user.sim.google.get("container", f"{PATH}:fetchClusterUpgradeInfo")
    assert info["endOfStandardSupportTimestamp"] < info["endOfExtendedSupportTimestamp"]
    found = read(user)
    assert found.clusters[0].lifecycle.end_of_support == info[f"endOf{field}SupportTimestamp"]
    assert ("extended" in shown(found)[1]) == (channel == "EXTENDED")


def test_a_refused_end_of_support_is_a_note_and_nothing_more(user):
    user.does("up", **INPUTS)
    user.cloud.add_fault("fail:path=fetchClusterUpgradeInfo,status=403,message=Not for you,times=0")
    found = read(user)
    assert (found.ready, found.clusters[0].lifecycle.version) == (True, OLD)
    assert f"{OLD} (3) ? " in shown(found)[1]
    assert "Not for you" in shown(found)[1]


def test_a_rotation_shows_both_certificates_expiry(user):
    user.does("up", **INPUTS)
    user.cloud.control("set-ca-expiry", cluster="shop", days=20)
    soon = datetime.fromtimestamp(user.sim.clock.now() + 20 * 86400, UTC).date().isoformat()
    assert read(user).clusters[0].lifecycle.ca_expiries == (soon,)
    user.cloud.control("rotate-credentials", cluster="shop", step="start")
    found = read(user)
    first, second = found.clusters[0].lifecycle.ca_expiries
    assert first == soon < second
    assert f"then {second}" in shown(found)[1]


def test_a_read_that_runs_out_of_time_gives_the_error_that_it_was_retrying(user):
    user.does("up", **INPUTS)
    user.cloud.add_fault("fail:path=/clusters/shop$,status=503,message=GKE is down,times=5")
    (cluster,) = read(user, timeout=2).clusters
    assert cluster.lifecycle is None
    assert {(part.state, "GKE is down" in part.detail) for part in cluster.parts} == {("unknown", True)}


def test_a_kubernetes_api_that_hangs_does_not_hide_what_gke_tells(user, monkeypatch):
    user.does("up", **INPUTS)
    over, asked = threading.Event(), []

    def hang(*request):
        asked.append(request)
        over.wait()
        raise SystemExit

    monkeypatch.setattr(user.cloud, "handle_kubernetes", hang)
    found = read(user, timeout=2)
    over.set()
    assert {part.state for part in found.clusters[0].parts} == {"unknown"}
    assert len(asked) == 1
    assert not Overview(("dev",), {"dev": found}, {}).complete
    assert f"dev shop unknown {OLD} {OLD}* " in shown(found)[1]
