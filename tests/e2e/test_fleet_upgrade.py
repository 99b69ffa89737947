"""Rollouts that wait for proof, and the upgrade of a whole fleet."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter

import pytest
import yaml

from steady_gke.automation import Outcome, Stack, Unhealthy, in_waves, rollout
from steady_gke.sandbox.stacks import SALT
from support import node_check
from support.fleet import LEAN, enter
from support.project import eventually

OLD, BETWEEN, NEW = "1.32", "1.33", "1.34"
MONTH = 30 * 24 * 3600


def test_a_check_signs_in_as_its_stack_and_a_soak_sees_a_cluster_break(project, monkeypatch):
    enter(project, monkeypatch)
    monkeypatch.delenv("GOOGLE_OAUTH_ACCESS_TOKEN")
    deployer = "deployer@acme-demo.iam.gserviceaccount.com"
    config = {"defaults": LEAN, "clusters": {"shop": {}, "jobs": {}}}
    stack = Stack("both", config, gcp={"accessToken": project.cloud.issue_token(deployer)})
    asked, kubectl = [], shutil.which("kubectl")

    def check(_, kubeconfig):
        before = len(project.cloud.log)
        for context in (each["name"] for each in yaml.safe_load(kubeconfig.read_text())["contexts"]):
            assert node_check.nodes(kubeconfig, context)
            if kubectl:
                argv = [kubectl, f"--kubeconfig={kubeconfig}", f"--context={context}", "get", "--raw=/api/v1/nodes"]
                assert json.loads(subprocess.check_output(argv))["items"]
        asked.extend((each.cluster.rpartition("/")[2], each.principal) for each in project.cloud.log[before:])

    rollout([[stack]], soak="0s", check=check).raise_on_failure()
    assert set(asked) == {("shop", deployer), ("jobs", deployer)}

    def break_it(_, event):
        if isinstance(event, Outcome) and event.state == "soaking":
            project.cloud.control("edit", cluster="jobs", pool="default-node-pool", patch={"status": "ERROR"})

    (outcome,) = rollout([[stack]], soak="1s", allow_disruptive=True, on_event=break_it).outcomes
    assert (outcome.result.changed, type(outcome.error)) == (False, Unhealthy)
    assert re.search("default-node-pool of cluster jobs .* ERROR", outcome.error.summary)


def cluster_of(entry):
    found = re.search("/clusters/([^/:]+)", entry.cluster or entry.path)
    return found and found[1]


def passed_checks(log):
    return {cluster_of(each) for each in log if each.query.get("labelSelector") == [node_check.PASSED]}


def minor(version):
    return re.match(r"v?(\d+\.\d+)", version)[1]


def upgrades(log):
    """Returns the cluster, the pool or None, and the minor version of each request to upgrade, even a refused one."""
    found = []
    for each in (each for each in log if each.write and each.body and each.service == "container"):
        body = each.body.get("update", each.body)
        if version := body.get("desiredMasterVersion") or body.get("nodeVersion"):
            found.append((cluster_of(each), each.path.partition("/nodePools/")[2] or None, minor(version)))
    return found


def assert_no_wave_starts_early(log, waves):
    """Within one run, a write to a cluster comes after a passed check of every stack of every earlier wave."""
    earlier = {name: {each for wave in waves[:at] for each in wave} for at, names in enumerate(waves) for name in names}
    passed = set()
    for entry in log:
        passed |= passed_checks([entry])
        if entry.write and (name := cluster_of(entry)):
            assert earlier[name] <= passed, entry
            assert name not in passed, entry


@pytest.mark.slow
@pytest.mark.parametrize(("count", "sizes"), [(5, [1, 1, 2]), (20, [2, 6])], ids=["five", "twenty"])
def test_a_fleet_goes_up_two_minor_versions_through_a_stockout_a_failed_check_and_a_kill(
    count, sizes, make_project, s3_server
):
    project = make_project(s3_server=s3_server)
    cloud, names = project.cloud, [f"shop-{number:02}" for number in range(count)]
    waves = in_waves(names, *sizes)
    sold_out, unwell, killed = waves[0][-1], waves[1][0], waves[2][0]
    check = shlex.join([sys.executable, node_check.__file__, NEW])
    options = [*names, *(f"--wave-size={size}" for size in sizes), "--allow-disruptive", "--json"]
    upgrade = ("steady-gke", "rollout", *options, "--soak=1s", f"--check={check}")
    starts = []

    def configure(version):
        pool = {"name": "work", "autoscaling": False, "node_count": 2}
        place = {"regional": False, "zones": ["europe-west4-a"], "release_channel": "REGULAR", "node_pools": [pool]}
        defaults = LEAN | place | {"kubernetes_version": version, "upgrade_nodes": True}
        for name in names:
            config = {"steady-gke:defaults": defaults, "steady-gke:clusters": {name: {}}}
            text = f'encryptionsalt: "{SALT}"\n{yaml.safe_dump({"config": config})}'
            (project.path / f"Pulumi.{name}.yaml").write_text(text)

    def start():
        starts.append(len(cloud.log))
        return project.start(*upgrade)

    def node_versions(name):
        nodes = project.kubernetes(name, "GET", "/api/v1/nodes")[1]["items"]
        return sorted(minor(node["status"]["nodeInfo"]["kubeletVersion"]) for node in nodes)

    def assert_untouched(later):
        written_to = set(map(cluster_of, project.writes()))
        for name in (name for wave in later for name in wave):
            assert (node_versions(name), name in written_to) == ([OLD] * 2, False)

    configure(OLD)
    project.cli("rollout", *names)
    assert len(project.stored("stacks").keys() & {f".pulumi/stacks/steady-gke/{name}.json" for name in names}) == count
    identities = {name: cloud.cluster(name)["id"] for name in names}
    cloud.log.clear()
    configure(NEW)
    began = time.monotonic()

    cloud.add_fault(f"surge-stockout:cluster={sold_out}")
    errors = start().wait(ok=False).json()["errors"]
    assert (list(errors), "enough resources" in " ".join(errors[sold_out]["google_said"])) == ([sold_out], True)
    assert node_versions(sold_out) == [OLD, NEW]
    assert_untouched(waves[1:])

    (project.path / f"unwell-{unwell}").touch()
    errors = start().wait(ok=False).json()["errors"]
    assert {name: each["evidence"] for name, each in errors.items()} == {unwell: [f"{unwell} takes no orders"]}
    assert_untouched(waves[2:])

    # The kill comes with the response to the first upgrade, whose operation outlasts the start of the next run.
    (project.path / f"unwell-{unwell}").unlink()
    first_upgrade = f"method=PUT,path=/clusters/{killed}$"
    cloud.add_fault(f"slow-operation:{first_upgrade},minutes={MONTH // 60}")
    cloud.add_fault(f"hold:{first_upgrade}")
    run = start()
    run.until(lambda: cloud.holding)
    run.kill(everything=True)
    eventually(lambda: run.kill(everything=True) or not run.processes())
    cloud.release()
    assert_untouched(waves[3:])
    locked = {key.split("/")[-2] for key in project.stored("locks")}
    assert killed in locked <= set(waves[2])
    for name in locked:
        project.cli("recover", "--yes", f"--stack={name}")
    assert not project.stored("locks")

    (slow,) = (each["name"] for each in cloud.operations() if not each["done"] and each["cluster"].endswith(killed))
    run = start()
    run.until(lambda: any(each.path.endswith(slow) for each in cloud.log[starts[-1] :]))
    project.sandbox.clock.skip(MONTH)
    assert {each["state"] for each in run.wait(ok=True).json()["outcomes"]} == {"done"}
    print(f"{count} stacks went from {OLD} to {NEW} in four runs and {time.monotonic() - began:.0f}s")

    for first, end in zip(starts, [*starts[1:], None], strict=True):
        assert_no_wave_starts_early(cloud.log[first:end], waves)
    assert passed_checks(cloud.log[starts[-1] :]) == set(names)
    assert {name: node_versions(name) for name in names} == dict.fromkeys(names, [NEW] * 2)
    assert {name: cloud.cluster(name)["id"] for name in names} == identities
    assert {minor(cloud.cluster(name)["currentMasterVersion"]) for name in names} == {NEW}
    wanted = [(name, *step) for name in names for step in ((None, BETWEEN), (None, NEW), ("work", NEW))]
    assert Counter(upgrades(cloud.log)) == Counter([*wanted, (sold_out, "work", NEW)])
    failed = [(each["cluster"].rpartition("/")[2], each["pool"]) for each in cloud.operations() if each["error"]]
    assert failed == [(sold_out, "work")]
