"""Whether the process that holds a lock is still running."""

import json
import os
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from steady_gke.automation.errors import from_engine
from steady_gke.automation.pulumi_cli import holders
from steady_gke.automation.pulumi_cli.locks import locks_of
from steady_gke.automation.pulumi_cli.workspace import Workspace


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
