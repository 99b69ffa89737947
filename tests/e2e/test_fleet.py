"""Many stacks in a rollout, and many clusters in a stack."""

import contextlib
import json
import re
import shutil
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from steady_gke.automation import NotReady, Stack, in_waves, rollout
from steady_gke.sandbox.supervisor import process_table
from support.bucket import slow_in_a_bucket
from support.fleet import LEAN, cluster_creates, enter, one_cluster
from support.project import PATIENCE, REPOSITORY, Run

MONTH = 30 * 24 * 3600


@slow_in_a_bucket
@pytest.mark.parametrize(("count", "sizes"), [(3, [1]), pytest.param(20, [2, 6], marks=pytest.mark.slow)])
def test_a_rollout_halts_at_a_stockout_and_the_rerun_finishes(count, sizes, project, monkeypatch):
    enter(project, monkeypatch)
    waves = in_waves([one_cluster(f"shop-{number:02}") for number in range(count)], *sizes)
    unlucky, later = waves[1][-1].name, [stack.name for wave in waves[2:] for stack in wave]
    project.cloud.add_fault(f"stockout:cluster={unlucky},pool=default-node-pool")

    started = time.monotonic()
    halted = rollout(waves)
    between = time.monotonic()
    assert list(halted.errors) == [unlucky]
    error = halted.errors[unlucky]
    assert isinstance(error, NotReady)
    assert error.rerun_helps
    assert "no machines of this kind left" in error.cause
    assert "GCE_STOCKOUT" in " ".join(error.google_said)
    assert [each.stack for each in halted.outcomes if each.state == "not started"] == later
    assert not cluster_creates(project).keys() & set(later)

    (cluster,) = waves[1][-1].status().clusters
    plane, pool = cluster.parts
    assert (cluster.state, plane.state, pool.state) == ("failed", "ready", "failed")
    assert (pool.cause, len(pool.leftovers)) == (error.cause, 1)
    assert pool.operation.startswith("CREATE_NODE_POOL")

    finished = rollout(waves)
    assert finished.ok, finished.errors
    assert cluster_creates(project) == {stack.name: 1 for wave in waves for stack in wave}
    assert not finished.outcomes[0].result.changed
    print(f"{count} stacks: halted after {between - started:.0f}s, rerun took {time.monotonic() - between:.0f}s")


def provider_peak_megabytes(project):
    """Of the dynamic provider that works for this project, from Linux's /proc."""
    for pid in process_table():
        folder = Path("/proc", str(pid))
        try:
            ours = f"={project.sandbox.url}\0".encode() in (folder / "environ").read_bytes()
            if ours and b"pulumi.dynamic" in (folder / "cmdline").read_bytes():
                yield int(re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text())[1]) / 1024
        except (OSError, TypeError):
            continue


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.sandbox(world={"durations": {"CREATE_CLUSTER": 12 * MONTH}})
@pytest.mark.parametrize("count", [10, pytest.param(50, marks=pytest.mark.slow)])
def test_clusters_proceed_side_by_side_and_one_failure_leaves_the_others_ready(count, project, monkeypatch):
    """No create ends until the clock is moved on, so any limit on how many run at once would stop the test."""
    enter(project, monkeypatch)
    names = [f"shop-{number:02}" for number in range(count)]
    stack = Stack("many", {"defaults": LEAN, "clusters": {name: {} for name in names}})
    project.cloud.add_fault("stockout:cluster=shop-00,pool=default-node-pool")
    stop, peak, started, all_at = threading.Event(), 0, time.monotonic(), None

    with ThreadPoolExecutor(1) as thread, contextlib.ExitStack() as on_leaving:
        on_leaving.callback(stop.set)
        up = thread.submit(stack.up, stop=stop)
        while not up.done():
            peak = max([peak, *provider_peak_megabytes(project)])
            if not all_at and len(cluster_creates(project)) == count:
                statuses = {each["status"] for each in project.cloud.clusters().values()}
                all_at = time.monotonic()
                project.sandbox.clock.skip(12 * MONTH)
            if time.monotonic() > (all_at or started) + PATIENCE:
                stop.set()
            time.sleep(0.5)

    assert all_at, up.exception()
    assert statuses == {"PROVISIONING"}
    assert isinstance(up.exception(), NotReady)
    assert ["shop-00" in each.summary for each in up.exception().diagnoses] == [True]
    assert 0 < peak < 300
    seconds = f"all creating after {all_at - started:.0f}s, done after {time.monotonic() - started:.0f}s"
    print(f"{count} clusters: {seconds}, provider peak {peak:.0f} MB")
    states = {each.name: each.state for each in stack.status().clusters}
    assert states == dict.fromkeys(names, "ready") | {"shop-00": "failed"}


def test_the_fleet_script(project):
    def fleet(action, ok=True):
        return project.run(sys.executable, REPOSITORY / "examples/fleet.py", action, ok=ok)

    made = fleet("up")
    shops = ["shop-canary", "shop-north", "shop-south"]
    assert made.stdout.splitlines() == [f"{shop} {project.cloud.cluster(shop)['endpoint']}" for shop in shops]
    assert made.stderr.index("shop-canary: done") < made.stderr.index("shop-north: running")

    project.cloud.control("edit", cluster="shop-north", pool="work", patch={"autoscaling": {"maxNodeCount": 99}})
    drifted = fleet("drift", ok=False)
    ((difference,),) = (each["differences"] for each in json.loads(drifted.stdout))
    assert (drifted.code, "10" in str(difference["wanted"]), "99" in str(difference["live"])) == (3, True, True)


@pytest.mark.slow
def test_the_fleet_script_as_its_help_rehearses_it(tmp_path, thrifty_environ):
    folder = tmp_path / "checkout"
    shutil.copytree(REPOSITORY / "examples", folder / "examples")
    (line,) = re.findall(r"steady-gke sandbox run .*(?= up\n)", (folder / "examples/fleet.py").read_text())
    env = thrifty_environ | {"PATH": f"{sysconfig.get_path('scripts')}:{thrifty_environ['PATH']}"}

    def fleet(action, ok=True, options=""):
        return Run(f"{line.replace(' -- ', f' --speed 1000 {options} -- ')} {action}".split(), folder, env).wait(ok)

    halted = fleet("up", ok=False, options="--fault stockout:cluster=shop-canary,pool=work")
    assert "no machines of this kind left" in halted
    assert "has no stack shop-south" in fleet("destroy")
    assert fleet("plan").json() == {}
    assert len(fleet("up --allow-disruptive").stdout.splitlines()) == 3
