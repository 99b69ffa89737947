"""One stack through the Automation API and the command."""

import json
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pulumi
import pytest
from pulumi import automation as auto

from steady_gke import Cluster, automation
from steady_gke.automation import Progress, Step
from support.bucket import slow_in_a_bucket
from support.fleet import LEAN, enter, one_cluster

POOLS = [{"name": "work"}, {"name": "spare"}]


def test_the_life_of_a_protected_stack(project, monkeypatch, tmp_path):
    enter(project, monkeypatch)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "state").mkdir()
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    token = project.env["GOOGLE_OAUTH_ACCESS_TOKEN"]
    monkeypatch.delenv("GOOGLE_OAUTH_ACCESS_TOKEN")
    options = {"backend": "file://state", "gcp": {"accessToken": token}, "env": {"PULUMI_CONFIG_PASSPHRASE": "ours"}}
    stack = one_cluster("shop", options, deletion_protection=True, node_pools=POOLS)

    events = []
    made = stack.up(on_event=events.append)
    assert made.clusters["shop"]["endpoint"] == project.cloud.cluster("shop")["endpoint"]
    assert "kind: Config" in made.clusters["shop"]["kubeconfig"]
    assert "kubeconfig" not in repr(made) + json.dumps(automation.to_json(made))
    assert any(isinstance(each, Progress) and each.name == "shop/shop" for each in events)
    plane = [(each.op, each.phase) for each in events if isinstance(each, Step) and each.type.endswith("ControlPlane")]
    assert plane == [("create", "started"), ("create", "done")]
    writes = len(project.writes())

    with pytest.raises(automation.Protected, match="cluster shop") as refusal:
        stack.destroy()
    assert (refusal.value.inputs, refusal.value.rerun_helps) == (("deletion_protection",), False)
    with pytest.raises(automation.Protected):
        automation.Stack("shop", {"clusters": {}}, **options).up(allow_disruptive=True)
    assert len(project.writes()) == writes

    (tmp_path / "token").write_text(token)
    one_cluster("shop", options | {"gcp": {"accessToken": "token"}}, node_pools=POOLS).up()
    stack.destroy()
    assert (project.cloud.clusters(), stack.outputs()) == ({}, {})
    stored = "".join(file.read_text() for file in (tmp_path / "state").rglob("*.json"))
    assert token not in stored
    salts = {line.strip() for line in stored.splitlines() if '"salt"' in line}
    assert len(salts) == 1, "the stack keeps its key, though each call has a new folder"
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("named", ["in a variable", "logged in to"])
def test_relative_paths_do_not_start_in_the_temporary_folder(named, project, monkeypatch):
    """State that was written there would be gone after the call."""
    enter(project, monkeypatch)
    monkeypatch.chdir(project.root)
    for name in ("PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE"):
        monkeypatch.delenv(name)
    (project.root / "passphrase").write_text("ours")
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE_FILE", "passphrase")
    if named == "in a variable":
        monkeypatch.setenv("PULUMI_BACKEND_URL", "file://.")
    else:
        subprocess.run(["pulumi", "login", "file://."], check=True, capture_output=True)
    automation.Stack("dev", {"clusters": {}}).preview()
    assert (project.root / ".pulumi/stacks/steady-gke/dev.json").exists()


@slow_in_a_bucket
def test_a_second_run_is_locked_out_and_a_stopped_one_leaves_clean_state(project, monkeypatch):
    enter(project, monkeypatch)
    project.cloud.add_fault("slow-operation:method=POST,path=/clusters$,minutes=1000000")
    stack, stop, waiting = one_cluster("shop"), threading.Event(), threading.Event()

    with ThreadPoolExecutor(1) as thread:
        up = thread.submit(stack.up, stop=stop, on_event=lambda event: isinstance(event, Progress) and waiting.set())
        up.add_done_callback(lambda _: waiting.set())
        try:
            waiting.wait()
            with pytest.raises(automation.Locked) as locked:
                stack.destroy()
            status = stack.status()
            with pytest.raises(automation.Locked, match="which is running"):
                stack.recover()
        finally:
            stop.set()

    assert locked.value.rerun_helps
    (plane,) = status.clusters[0].parts
    assert (status.activity, plane.state, plane.detail) == ("running", "waiting", "it is PROVISIONING")
    assert plane.since
    assert plane.operation.startswith("CREATE_CLUSTER")
    assert isinstance(up.exception(), automation.Interrupted)
    assert stack.recover() == automation.Recovery("shop", (), ())
    assert stack.status().clusters[0].parts[0].leftovers == ("projects/acme-demo/locations/europe-west4/clusters/shop",)


def test_the_commands(project):
    shop = {"node_pools": POOLS, "cluster_resource_labels": {"env": "test"}}
    project.configure(clusters={"shop": shop}, defaults=LEAN)
    assert "1 of 1 stacks done" in project.cli("rollout")
    assert "pool work: ready, 3 of 3 nodes Ready" in project.cli("status", "--check")
    assert "No drift" in project.cli("drift")
    writes, state = len(project.writes()), project.state()

    project.cloud.control("edit", cluster="shop", patch={"resourceLabels": {"env": "by-hand"}})
    project.cloud.control("set_node_health", cluster="shop", pool="work", ready=False, count=1)
    drift, status = project.cli("drift", ok=False), project.cli("status", "--check", ok=False)
    assert (drift.code, status.code) == (3, 3)
    assert 'Cluster shop: resourceLabels[env]: wanted "test", live "by-hand"' in drift
    assert "pool work: waiting, 2 of 3 nodes Ready" in status

    edited = {"node_pools": [{"name": "work", "max_pods_per_node": 32}], "cluster_resource_labels": {"env": "new"}}
    project.configure(clusters={"shop": edited}, defaults=LEAN)
    for arguments in (["--preview"], []):
        gate = project.cli("rollout", "--all", "--json", *arguments, ok=False)
        found = {(each["effect"], each["subject"]) for each in gate.json()["disruptions"]["dev"]}
        assert found == {("rotates the pool", "Pool work of cluster shop"), ("deletes", "shop/shop/spare")}
        assert gate.code == 3
    assert (len(project.writes()), project.state()) == (writes, state)

    (project.path / "Pulumi.other.yaml").write_text("config: {}")
    assert [each["stack"] for each in project.cli("validate", "--json").json()["stacks"]] == ["dev"]

    automation.Stack.in_folder(project.path, env=project.env).refresh()
    (plane,) = (each for each in project.state() if each["type"].endswith("ControlPlane"))
    assert plane["outputs"]["drift"] == ['resourceLabels[env]: "by-hand" -> "test"']


def test_the_components_work_in_a_callers_inline_program(project, monkeypatch, tmp_path):
    def program():
        pulumi.export("endpoint", Cluster("shop", LEAN).endpoint)

    enter(project, monkeypatch)
    options = auto.LocalWorkspaceOptions(work_dir=str(tmp_path), env_vars=automation.environment())
    made = auto.create_or_select_stack("dev", "shops", program, opts=options).up(parallel=1024)
    assert made.outputs["endpoint"].value == project.cloud.cluster("shop")["endpoint"]
    (cluster,) = automation.Stack("dev", {"clusters": {}}, project="shops").status().clusters
    assert (cluster.name, cluster.state) == ("shop", "ready")
