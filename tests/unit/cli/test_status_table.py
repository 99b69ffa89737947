"""The table of `status --all`, and the pure functions behind its cells."""

from dataclasses import replace

import click
import pytest

from steady_gke.automation import ClusterStatus, InvalidInput, Overview, Part, Stack, Status, status_all
from steady_gke.automation.errors import from_engine, invalid
from steady_gke.automation.handlers.lifecycle import Lifecycle, PoolVersions, lifecycle_of, versions_of_pools
from steady_gke.automation.pulumi_cli.project import Project
from steady_gke.cli import status_table
from support.manual import block

LONG = "1.34.12-gke.1047000"
CLUSTER = {"currentMasterVersion": LONG, "nodePools": [{"name": "work", "version": LONG}]}


def node(pool, version):
    labels = {"cloud.google.com/gke-nodepool": pool}
    return {"metadata": {"labels": labels}, "status": {"nodeInfo": {"kubeletVersion": f"v{version}"}}}


def table(*clusters, stack="dev", errors=None):
    overview = Overview((stack, *(errors or ())), {stack: Status(stack, "idle", (), clusters)}, errors or {})
    return [click.unstyle(line) for line in status_table.lines(overview)]


def test_the_longest_names_fit_120_columns_and_no_text_is_lost():
    live = CLUSTER | {"currentEmulatedVersion": "1.33"}
    lifecycle = lifecycle_of(live, {"endOfStandardSupportTimestamp": "2001-02-03"})
    lifecycle = replace(lifecycle, pools=versions_of_pools(live, [node("work", LONG)] * 15000))
    cluster = ClusterStatus("Q" * 40, "p", "l", (Part("pool", "waiting", "[bold] " + "word " * 90),), False, lifecycle)
    lines = table(cluster, stack="Z" * 100, errors={"[red]a": from_engine(["error: " + "x" * 300])})
    assert max(map(len, lines)) <= 120
    rows, notes = ("\n".join(part) for part in (lines[: lines.index("")], lines[lines.index("") :]))
    assert (rows.count("Q"), rows.count("Z"), notes.count("x"), notes.count("word")) == (40, 100, 300, 90)
    for text in (f"{LONG} (15000)", "emulates 1.33", "2001-02-03", "has passed", "[red]a", "unreadable"):
        assert text in rows


def test_the_manuals_sample(monkeypatch):
    monkeypatch.setattr(status_table, "has_passed", lambda _: False)
    old, new = "1.33.8-gke.1300", "1.34.4-gke.1200"

    def status(stack, nodes, part=(), version=new, emulated="", ends="2028-01-01", extended=False):
        lifecycle = Lifecycle(version, emulated, (PoolVersions("work", old, nodes),), ends, extended, ("2056-03-02",))
        return Status(stack, "idle", (), (ClusterStatus("shop", "p", "l", part, False, lifecycle),))

    statuses = {
        "dev": status("dev", {old: 2, new: 1}, (Part("pool work", "waiting", "it is RECONCILING"),)),
        "prod": status("prod", None, version=old, ends="2028-07-01", extended=True),
        "test": status("test", {old: 3}, emulated="1.33"),
    }
    errors = {"new": invalid("stack", "the backend has no stack new.")}
    lines = status_table.lines(Overview(("dev", "new", "prod", "test"), statuses, errors))
    assert click.unstyle("\n".join(lines)) + "\n" == block("upgrades.md", "Support ends")


def test_clusters_of_one_name_are_told_apart():
    text = "".join(table(*(ClusterStatus("shop", "p", place, (), False) for place in ("here", "there"))))
    assert "shop (p, here)" in text
    assert "shop (p, there)" in text


def test_nodes_are_counted_in_version_order_also_in_a_pool_that_gke_does_not_list():
    nodes = [node("gk3-1", "1.33.10-gke.1"), node("gk3-1", "1.33.9-gke.1"), node("gk3-1", "1.33.10-gke.1")]
    work, hidden = versions_of_pools(CLUSTER, nodes)
    assert (work.nodes, list(hidden.nodes.items())) == ({}, [("1.33.9-gke.1", 1), ("1.33.10-gke.1", 2)])


@pytest.mark.parametrize(
    ("said", "date"),
    [("2027-06-03", "2027-06-03"), ("2027-06-03T00:00:00.123456789Z", "2027-06-03"), ("soon", ""), (None, "")],
)
def test_the_end_of_support_may_be_a_date_or_a_timestamp(said, date):
    assert lifecycle_of(CLUSTER, {"endOfStandardSupportTimestamp": said}).end_of_support == date


@pytest.mark.parametrize("certificate", ["", "bm90IFBFTQ==", "é", 3])
def test_a_damaged_certificate_has_no_expiry(certificate):
    assert lifecycle_of(CLUSTER | {"masterAuth": {"clusterCaCertificate": certificate}}, {}).ca_expiries == ()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"stacks": ["dev"]}, "Stack objects"),
        ({"stacks": Stack("dev", {})}, "Stack objects"),
        ({"stacks": [Stack("dev", {})] * 2}, "dev more than once"),
        ({"timeout": "0s"}, "timeout"),
        ({"timeout": "999999999h"}, "timeout"),
        ({"concurrency": 0}, "concurrency"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(InvalidInput, match=words):
        status_all(**arguments)


def test_a_backend_that_hangs_is_an_error_of_its_stack(tmp_path):
    (tmp_path / "pulumi").write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    (tmp_path / "pulumi").chmod(0o755)
    found = status_all([Stack("dev", {}, backend=tmp_path, env={"PATH": str(tmp_path)})], timeout="100ms")
    assert "did not end in 0.1s" in found.errors["dev"].summary


def test_the_settings_of_pulumi_deployments_are_no_stack(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")
    for name, text in {
        "dev": "config: {}",
        "dev.deploy": "\ufeffsettings:\r\n  a: b",
        "eu.deploy": "config: {}",
    }.items():
        (tmp_path / f"Pulumi.{name}.yaml").write_text(text, "utf-8")
    assert sorted(Project.find(tmp_path).stack_files()) == ["dev", "eu.deploy"]
