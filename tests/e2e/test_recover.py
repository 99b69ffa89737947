"""SIGKILL, then `steady-gke recover`, then `up` or `destroy`."""

import contextlib
import json
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from steady_gke.automation import Stack
from support.bucket import on_both_backends, slow_in_a_bucket
from support.project import PATIENCE, Project

SHOP = {"service_account_name": "shop-nodes", "add_master_webhook_firewall_rules": True}
SHOP |= {"remove_default_node_pool": True}
ACCOUNT = "shop-nodes@acme-demo.iam.gserviceaccount.com"
# The account, its three grants, the cluster, the bootstrap pool's delete, the firewall rule and the pool.
WRITES = 8
MADE = {"clusters": 1, "pools": 1, "accounts": 1, "grants": 3, "compute": 3}


def counts(project):
    return {kind: len(names) for kind, names in project.cloud.inventory().items() if names}


def hold(project, verb, fault):
    project.cloud.add_fault(fault)
    run = project.start("pulumi", verb, "--yes", "--skip-preview")
    run.until(lambda: project.cloud.holding)
    return run


def await_exit(run, module):
    def lives(pid):
        with contextlib.suppress(OSError):
            return module.encode() in Path(f"/proc/{pid}/cmdline").read_bytes()

    deadline = time.monotonic() + PATIENCE
    while any(map(lives, run.processes())):
        assert time.monotonic() < deadline, f"{module} outlives its CLI"
        time.sleep(0.05)


def kill(project, run):
    """Kills the CLI alone. Our provider then gets its answer, and must end by itself without another write."""
    run.kill()
    await_exit(run, "sandbox.plugins.gcp")
    before = len(project.writes())
    project.cloud.clear_faults()
    project.cloud.release()
    await_exit(run, "pulumi.dynamic")
    assert project.writes()[before:] == []


def stack_of(project):
    return Stack.in_folder(project.path, "dev", env=project.env)


def recover(project):
    done = stack_of(project).recover()
    assert [lock.alive for lock in done.released] == [False]
    assert project.pending() == []
    assert [each for each in done.repairs if each.action == "left"] == []
    return done


def assert_destroy_leaves_nothing(root, environ, backend):
    branch = root.with_name("branch")
    shutil.copytree(root, branch, ignore=shutil.ignore_patterns("run-*", "*:0"))
    with Project(branch, environ, **backend) as project:
        project.destroy()
        assert counts(project) == {"compute": 2}, "only the network and its subnet were there before"
        assert project.state() == []
    shutil.rmtree(branch)


def assert_made_once(project, writes):
    assert counts(project) == MADE
    times = Counter((each.method, each.path) for each in writes if not each.path.endswith("setIamPolicy"))
    assert sorted(times.values()) == [1] * 5, times
    assert len([each for each in project.state() if each["type"].startswith("gcp:")]) == 5


@slow_in_a_bucket
def test_a_kill_after_each_write_of_a_create(tmp_path, thrifty_environ, backend):
    """Each `up` goes on from the last kill and is killed one write later. A copy of each stage is destroyed."""
    root, writes, imported = tmp_path / "main", [], set()
    for _ in range(WRITES):
        with Project(root, thrifty_environ, **backend) as project:
            project.configure(clusters={"shop": SHOP})
            kill(project, hold(project, "up", "hold:write=1"))
            imported |= {each.subject.split()[0] for each in recover(project).repairs if each.action == "imported"}
            writes += project.writes()
            complete = len(writes) == WRITES
        assert_destroy_leaves_nothing(root, thrifty_environ, backend)
        if complete:
            break
    with Project(root, thrifty_environ, **backend) as project:
        project.up()
        assert_made_once(project, writes + project.writes())
        assert imported == {"service", "grant", "firewall"}


@pytest.mark.slow
@pytest.mark.parametrize("write", range(1, WRITES + 1))
@on_both_backends
def test_a_single_kill(write, tmp_path, thrifty_environ, backend):
    root = tmp_path / "main"
    with Project(root, thrifty_environ, **backend) as project:
        project.configure(clusters={"shop": SHOP})
        kill(project, hold(project, "up", f"hold:write={write}"))
        recover(project)
        writes = project.writes()
    assert_destroy_leaves_nothing(root, thrifty_environ, backend)
    with Project(root, thrifty_environ, **backend) as project:
        project.up()
        assert_made_once(project, writes + project.writes())
        project.preview("--expect-no-changes")


@slow_in_a_bucket
def test_kills_during_deletes(project):
    project.configure(clusters={"shop": SHOP})
    project.up()
    first = project.cloud.cluster("shop")["id"]
    run = hold(project, "destroy", "hold:method=DELETE,path=/clusters/shop$")

    assert project.cli("status", "--json").json()["activity"] == "running"
    held = project.stored("locks")
    refused = project.cli("recover", "--yes", ok=False)
    assert (refused.code, f"by process {run.process.pid} of" in refused, project.stored("locks")) == (4, True, held)
    kill(project, run)
    assert "steady-gke recover" in project.cli("status")
    unasked = project.cli("recover", ok=False)
    assert (unasked.code, "--yes" in unasked, bool(project.pending())) == (2, True, True)

    assert "forgotten ControlPlane shop/shop" in project.cli("recover", "--yes")
    assert "plaintext" not in json.dumps(project.state())
    project.up()
    assert counts(project) == MADE
    assert project.cloud.cluster("shop")["id"] != first

    kill(project, hold(project, "destroy", "hold:method=DELETE,service=iam"))
    assert [each.action for each in recover(project).repairs] == ["forgotten"]
    assert not [each for each in project.state() if each["type"].endswith(":Account")]
    project.destroy()
    assert counts(project) == {"compute": 2}


def test_a_kill_while_a_backend_in_a_folder_writes_state(project):
    project.configure(clusters={"shop": {}})
    kill(project, hold(project, "up", "hold:method=POST,path=/clusters$"))
    (sidecar,) = (project.sandbox.directory / "state/.pulumi/stacks").glob("*/dev.json.attrs")
    sidecar.write_text("")
    assert "failed to load checkpoint" in project.preview(ok=False)
    assert "Recovered dev" in project.cli("recover", "--yes")
    project.destroy()
    assert counts(project) == {"compute": 2}


@pytest.mark.sandbox(world={"service_accounts": [ACCOUNT]})
def test_an_account_that_was_there_before_is_not_taken(project):
    project.configure(clusters={"shop": SHOP | {"service_account_display_name": "", "service_account_description": ""}})
    project.cloud.add_fault("drop:service=iam,method=POST,when=before,times=0")
    run = project.start_up()
    run.until(lambda: any(each.service == "iam" and each.write for each in project.cloud.log))
    run.kill(everything=True)

    (repair,) = project.cli("recover", "--yes", "--json").json()["repairs"]
    assert (repair["action"], repair["reason"]) == ("left", "it was there before the killed run")
    project.cloud.clear_faults()
    project.destroy()
    assert project.cloud.inventory()["accounts"] == [ACCOUNT]
