"""What `status` and `recover` learn about a lock from each kind of backend, and which locks `recover` releases."""

import json
import os

import pytest

from steady_gke.automation import EngineError, Lock, Locked, Stack
from steady_gke.automation.pulumi_cli.locks import are_same, locks_of
from steady_gke.automation.pulumi_cli.workspace import Workspace
from support.bucket import backend_url, free_ports, slow_in_a_bucket
from support.project import old_cli, real_pulumi
from support.scripted_server import ScriptedServer

SINCE = "2026-01-02T03:04:05+01:00"
REMOTE = Lock("process 7 of ci@acme.example@runner-1", SINCE, None)
in_a_bucket = pytest.mark.parametrize("backend", ["s3"], indirect=True)


def stack_of(project, **env):
    project.pulumi("stack", "select", "dev", "--create")
    return Stack.in_folder(project.path, "dev", env=project.env | env)


def lock(project, *, place="organization/steady-gke/dev", since=SINCE, text=None):
    """Writes the lock of a run on another machine, as Pulumi does."""
    holder = {"pid": 7, "username": "ci@acme.example", "hostname": "runner-1", "timestamp": since}
    key, content = f".pulumi/locks/{place}/one.json", (json.dumps(holder) if text is None else text).encode()
    if project.bucket:
        project.bucket.write(key, content)
    else:
        (file := project.sandbox.directory / "state" / key).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


@in_a_bucket
def test_a_reader_of_the_bucket_learns_who_holds_the_lock_and_recover_releases_it(project):
    """The server refuses this reader's writes, so an attempt to take the lock would end as `None`."""
    reader = stack_of(project, AWS_ACCESS_KEY_ID="reader")
    assert reader.status().locks == ()
    assert "AccessDenied" in project.pulumi("stack", "rename", "dev", env={"AWS_ACCESS_KEY_ID": "reader"}, ok=False)
    lock(project)
    status = reader.status()
    assert (status.activity, status.locks) == ("running or killed", (REMOTE,))

    done = project.cli("recover", "--yes")
    assert f"dev is locked since {SINCE} by {REMOTE.holder}, which may be running" in done
    assert project.stored("locks") == {}


@slow_in_a_bucket
def test_recover_releases_no_lock_that_it_has_not_shown(project):
    stack = stack_of(project)
    assert stack.recover(on_locks=lambda _: lock(project)).released == ()
    assert len(project.stored("locks")) == 1

    later = "2026-01-02T03:04:06+01:00"
    with pytest.raises(Locked, match="its lock changed just now"):
        stack.recover(on_locks=lambda _: lock(project, since=later))
    assert [json.loads(each)["timestamp"] for each in project.stored("locks").values()] == [later]


@pytest.mark.slow
@in_a_bucket
def test_a_run_on_another_machine_that_writes_state_keeps_its_lock(project):
    stack = stack_of(project)
    project.up()
    lock(project)
    ((key, content),) = project.stored("stacks").items()
    with pytest.raises(Locked, match="its state changed just now"):
        stack.recover(on_locks=lambda _: project.bucket.write(key, content.replace(b'"clusters"', b'"other"')))
    assert len(project.stored("locks")) == 1


@pytest.mark.slow
@in_a_bucket
def test_a_run_that_starts_after_the_release_keeps_its_lock_and_its_state(project, monkeypatch):
    stack = stack_of(project)
    project.up()
    document = project.pulumi("stack", "export").json()
    (root,) = (each for each in document["deployment"]["resources"] if each["type"] == "pulumi:pulumi:Stack")
    step = {"type": "updating", "resource": root}
    document["deployment"]["pending_operations"] = [step]
    ((key, content),) = project.stored("stacks").items()
    stored = json.loads(content)
    stored["checkpoint"]["latest"] = document["deployment"]
    project.bucket.write(key, json.dumps(stored).encode())
    lock(project)
    replace_state = Workspace.replace_state
    monkeypatch.setattr(Workspace, "replace_state", lambda *both: (lock(project), replace_state(*both)))

    with pytest.raises(Locked):
        stack.recover()
    assert (len(project.stored("locks")), project.pending()) == (1, [step])


@slow_in_a_bucket
def test_a_damaged_lock_is_released(project):
    stack = stack_of(project)
    lock(project, text="")
    assert [each.holder for each in stack.recover().released] == ["an unknown process"]
    assert project.stored("locks") == {}


@pytest.mark.slow
def test_a_folder_with_a_prefix(project, tmp_path):
    url = f"file://{tmp_path}?prefix=team/"
    project.pulumi("stack", "init", "dev", env={"PULUMI_BACKEND_URL": url})
    (file := tmp_path / "team/.pulumi/locks/organization/steady-gke/dev/one.json").parent.mkdir(
        parents=True, exist_ok=True
    )
    file.write_text("")
    stack = Stack.in_folder(project.path, "dev", env=project.env | {"PULUMI_BACKEND_URL": url})
    assert (len(stack.recover().released), file.exists()) == (1, False)


@slow_in_a_bucket
def test_the_layout_without_projects(project):
    if not old_cli():
        pytest.skip("a current CLI refuses this layout")
    project.env |= {"PULUMI_DIY_BACKEND_LEGACY_LAYOUT": "true"}
    stack = stack_of(project)
    lock(project, place="dev")
    assert stack.recover().released == (REMOTE,)
    assert project.stored("locks") == {}


@pytest.mark.slow
@in_a_bucket
@pytest.mark.parametrize("where", ["true", "[ -f .tool-versions ]", '[ "$PINNED" ]'])
def test_a_cli_that_would_take_the_lock_is_not_asked(project, tmp_path, where):
    """A version manager picks the CLI by the current folder, or by a variable."""
    (project.path / ".tool-versions").touch()
    log, wrapper = tmp_path / "log", tmp_path / "pulumi"
    lines = (f'echo "$PULUMI_BACKEND_URL $2" >> {log}', f"{where} && unset TZ", f'exec {real_pulumi()} "$@"')
    wrapper.write_text("\n".join(["#!/bin/sh", *lines]))
    wrapper.chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{project.env['PATH']}"
    assert stack_of(project, PATH=path, PINNED="yes").status().locks is None
    assert [line.split()[1] for line in log.read_text().splitlines() if line.startswith("s3://")] == ["export"]


@pytest.mark.slow
@in_a_bucket
def test_a_bucket_out_of_reach_is_an_error_that_hides_the_password(project):
    url = backend_url(*free_ports(1), "teams").replace("://", "://user:hunter2@", 1)
    stack = stack_of(project, PULUMI_BACKEND_URL=url, AWS_MAX_ATTEMPTS="1")
    for call in (stack.status, stack.recover):
        with pytest.raises(EngineError, match="connection refused") as failed:
            call()
        assert "hunter2" not in str(failed.value)


def test_pulumi_cloud_tells_who_started_the_update(project):
    """The server answers with the types of Pulumi's `apitype` package."""
    record = {"orgName": "acme", "projectName": "steady-gke", "stackName": "dev"}
    answers = {
        "/api/user": {"githubLogin": "acme"},
        "/api/stacks/acme/steady-gke/dev": record,
        "/api/stacks/acme/steady-gke/dev/export": {"version": 3, "deployment": {}},
    }

    def answer(seen):
        path = seen.path.partition("?")[0]
        return (200, answers[path]) if path in answers else (404, {"code": 404, "message": "not found"})

    with ScriptedServer(answer) as cloud:
        env = project.env | {"PULUMI_BACKEND_URL": cloud.url, "PULUMI_ACCESS_TOKEN": "pul-test"}
        workspace = Workspace.find(project.path, "acme/dev", env)
        assert locks_of(workspace) is None
        record["currentOperation"] = {"kind": "update", "author": "alice", "started": 1_600_000_000}
        (found,) = locks_of(workspace)
    assert (found.holder, found.since.endswith(" ago"), found.alive) == ("an update of alice", True, None)
    assert are_same((found,), (Lock(found.holder, "now", None),))
    assert {each.method for each in cloud.seen} == {"GET"}
