"""Whether the process that holds a lock is still running."""

import json
import os
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psutil
import pytest
from click.testing import CliRunner

from steady_gke.automation import Lock, Stack
from steady_gke.automation.errors import from_engine
from steady_gke.automation.pulumi_cli import holders
from steady_gke.automation.pulumi_cli.lock_probe import NO_LOCK
from steady_gke.automation.pulumi_cli.locks import locks_of
from steady_gke.automation.pulumi_cli.workspace import Workspace
from steady_gke.cli import recover


@pytest.fixture
def is_alive(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")
    (folder := tmp_path / ".pulumi/locks/organization/shop/dev").mkdir(parents=True)

    def read(pid, hostname=None, age=timedelta()):
        since = (datetime.now(UTC) - age).isoformat()
        lock = {"pid": pid, "username": "me", "hostname": hostname or socket.gethostname(), "timestamp": since}
        (folder / "lock.json").write_text(json.dumps(lock))
        (found,) = locks_of(Workspace(tmp_path, "dev", {"PULUMI_BACKEND_URL": f"file://{tmp_path}"}))
        return found.alive

    return read


def test_a_lock_lives_only_while_its_pulumi_runs(is_alive, tmp_path):
    (program := tmp_path / "pulumi").symlink_to(shutil.which("bash"))
    with subprocess.Popen([program, "-c", "echo; read"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert is_alive(process.pid) is True
        assert is_alive(process.pid, age=timedelta(hours=1)) is None, "the id was reused, or the clock was set"
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert is_alive(process.pid) is False, "a zombie has ended"
    assert is_alive(process.pid) is False


def test_a_pulumi_whose_file_has_another_name_holds_the_lock(is_alive):
    how = {"executable": shutil.which("bash"), "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["/opt/pulumi/cli", "-c", "echo; read"], **how) as process:
        process.stdout.readline()
        assert is_alive(process.pid) is True


def test_another_program_with_the_same_id_does_not_hold_the_lock(is_alive):
    assert is_alive(os.getpid()) is False


def test_a_process_on_another_machine_may_be_running(is_alive):
    assert is_alive(os.getpid(), "elsewhere") is None


def test_a_lock_from_before_the_boot_may_be_that_of_a_machine_with_the_same_name(is_alive):
    assert is_alive(os.getpid(), age=timedelta(days=5000)) is None


def fails_with(error):
    def fail(*_):
        raise error

    return fail


def test_a_process_that_is_hidden_from_this_user_may_be_running(is_alive, monkeypatch):
    """As with the `hidepid` option of /proc."""
    monkeypatch.setattr(psutil.Process, "name", fails_with(psutil.NoSuchProcess(os.getpid())))
    monkeypatch.setattr(os, "kill", fails_with(PermissionError()))
    assert is_alive(os.getpid()) is None


def test_another_users_pulumi_is_known_by_its_name_alone(is_alive, monkeypatch):
    """macOS hides the arguments of other users' processes."""
    monkeypatch.setattr(psutil.Process, "name", lambda _: "pulumi")
    monkeypatch.setattr(psutil.Process, "cmdline", fails_with(psutil.AccessDenied()))
    assert is_alive(os.getpid()) is True


@pytest.mark.parametrize(
    ("url", "command"),
    [
        *((f"{scheme}://state", "stack rename") for scheme in ("s3", "gs", "azblob", "postgres", "S3")),
        ("file:///state?prefix=team/", "stack rename"),
        *((url, "stack --stack=dev") for url in ("HTTPS://127.0.0.1", "http://127.0.0.1")),
        *((url, "") for url in ("127.0.0.1/api", "new://state")),
    ],
)
def test_only_a_backend_that_is_known_to_lock_first_is_sent_a_rename(tmp_path, url, command):
    (tmp_path / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")
    (log := tmp_path / "log").touch()
    record = f'case "$*" in *--stack=dev*) echo "$1 $2" > {log}; esac'
    (tmp_path / "pulumi").write_text(f"#!/bin/sh\n{record}\necho 'error: {NO_LOCK}' >&2; exit 1\n")
    (tmp_path / "pulumi").chmod(0o755)
    locks_of(Workspace(tmp_path, "dev", {"PULUMI_BACKEND_URL": url, "PATH": str(tmp_path)}))
    assert log.read_text().strip() == command


@pytest.mark.parametrize(
    ("locks", "warns"),
    [(None, True), ((Lock("process 7", "noon", None),), True), ((Lock("process 7", "noon", False),), False)],
)
def test_recover_says_before_it_asks_that_it_cannot_see_the_run(tmp_path, monkeypatch, locks, warns):
    (tmp_path / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Stack, "recover", lambda _, on_locks: on_locks(locks))
    monkeypatch.setattr(recover, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True), exit=sys.exit))
    done = CliRunner().invoke(recover.command, ["--stack=dev"], input="n\n", catch_exceptions=False)
    assert (done.exit_code, "cannot see whether" in done.stderr.partition("Recover dev?")[0]) == (1, warns)


@pytest.fixture
def container():
    """The start of a command that runs with this machine's name, and with process ids of its own."""
    command = ["unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], check=False).returncode:
        pytest.skip("cannot make a PID namespace")
    return command


def test_a_pulumi_in_a_container_is_seen_from_its_host(is_alive, container, tmp_path):
    (program := tmp_path / "pulumi").symlink_to(shutil.which("bash"))
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*container, program, "-c", "echo $$; read"], **how) as process:
        assert is_alive(int(process.stdout.readline())) is True


def test_a_container_cannot_tell_about_a_lock_that_is_older_than_itself(container):
    code = "import runpy, sys; print(runpy.run_path(sys.argv[1])['is_alive'](sys.argv[2], 99, '2020-01-01T00:00:00Z'))"
    command = [*container, sys.executable, "-c", code, holders.__file__, socket.gethostname()]
    assert subprocess.check_output(command, text=True).strip() == "None"


@pytest.mark.parametrize("url", ["postgres://me:hunter2@db/state", "postgres://db/state?user=me&password=hunter2"])
def test_the_error_of_a_locked_stack_names_the_holder_and_hides_the_backends_password(url):
    said = f"error: the stack is currently locked by 1 lock(s).\n  {url}: created by ci@runner (pid 7) at noon"
    text = str(from_engine([said]))
    assert ("created by ci@runner (pid 7)" in text, "hunter2" in text) == (True, False)
