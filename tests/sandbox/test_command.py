"""`steady-gke sandbox`, as a user runs it."""

import importlib.util
import json
import os
import signal
import sys

import pytest
from click.testing import CliRunner

from steady_gke.cli import main
from steady_gke.sandbox import toolchain
from steady_gke.sandbox.cloud import FAULTS
from steady_gke.sandbox.supervisor import process_table
from support.project import Run, eventually

CALL = """
import json, os, sys, urllib.request
def call(path, body=None):
    headers = {"Authorization": "Bearer " + os.environ["GOOGLE_OAUTH_ACCESS_TOKEN"], "Content-Type": "application/json"}
    data = body and json.dumps(body).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(os.environ["STEADY_GKE_SANDBOX_URL"] + path, data, headers)))
"""  # noqa: E501
MAKE_ACCOUNT = CALL + 'call("/iam/v1/projects/acme-demo/serviceAccounts", {"accountId": "robot-one"})\n'
LIST_ACCOUNTS = CALL + 'print(call("/sandbox/v1/inventory"))'
STAY = "import os, time; print('pid', os.getpid(), flush=True); time.sleep(600)"


@pytest.fixture
def sandbox(tmp_path):
    """Starts `sandbox run --dir box OPTIONS -- python -c SCRIPT`."""
    (tmp_path / "cwd").mkdir()
    runs = []

    def start(script, *options, env=None):
        command = [sys.executable, "-c", "from steady_gke.cli import main; main()", "sandbox", "run"]
        command += ["--dir", tmp_path / "box", "--kubernetes", "light", *options, "--", sys.executable, "-c", script]
        runs.append(Run(command, tmp_path / "cwd", os.environ | (env or {})))
        return runs[-1]

    yield start
    for run in runs:
        run.kill(everything=True)


def test_the_exit_code_passes_through_and_the_users_credentials_do_not(sandbox):
    real = dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "https_proxy", "PULUMI_BACKEND_URL"), "mine")
    script = "import json, os; print(json.dumps(dict(os.environ))); exit(7)"
    result = sandbox(script, env=real | {"KEPT": "mine"}).wait()
    assert result.code == 7
    assert [name for name, value in result.json().items() if value == "mine"] == ["KEPT"]
    assert result.json()["GOOGLE_CONTAINER_CUSTOM_ENDPOINT"].startswith("http://127.0.0.1:")


def test_a_killed_sandbox_keeps_its_writes_and_ends_what_its_command_started(sandbox, tmp_path):
    first = sandbox(
        f"{MAKE_ACCOUNT}import subprocess; subprocess.run([sys.executable, '-c', {STAY!r}], process_group=0)"
    )
    first.wait_for("pid")
    first.process.kill()
    eventually(lambda: int(first.text.split()[1]) not in process_table())
    assert "robot-one" in sandbox(LIST_ACCOUNTS).wait(ok=True)
    (request,) = map(json.loads, (tmp_path / "box/requests.jsonl").read_text().splitlines())
    assert (request["method"], request["service"], request["status"]) == ("POST", "iam", 200)


def test_a_second_run_joins_the_first_which_waits_for_it(sandbox):
    first = sandbox(MAKE_ACCOUNT + STAY)
    first.wait_for("pid")
    for option, value in (("--fault", "quota"), ("--kubernetes", "real")):
        assert f"another {option}." in sandbox("", option, value).wait(ok=False)
    second = sandbox(f"{LIST_ACCOUNTS}; {STAY}")
    second.wait_for("robot-one")
    first.process.terminate()
    first.wait_for("waiting for the commands that joined")
    second.process.terminate()
    assert first.wait().code == second.wait().code == 128 + signal.SIGTERM


def test_a_ctrl_c_arrives_once_and_no_orphan_stays(sandbox):
    script = """
import signal, subprocess, time
heard = []
signal.signal(signal.SIGINT, lambda *_: heard.append(1))
print("pid", subprocess.Popen(["sleep", "600"], start_new_session=True).pid, flush=True)
while not heard:
    time.sleep(0.05)
time.sleep(0.3)
exit(40 + len(heard))
"""
    run = sandbox(script)
    run.wait_for("pid")
    run.interrupt()
    assert run.wait().code == 41
    assert int(run.text.split()[1]) not in process_table()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fault", "stokout"], "Did you mean stockout?"),
        (["--speed", "0"], "speed must be above 0"),
        (["--speed", "nan"], "speed must be above 0"),
        (["--dir", "."], "would write to its bin"),
    ],
)
def test_bad_options_are_explained(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    result = CliRunner().invoke(main, ["sandbox", "run", "--kubernetes", "light", *options, "--", "true"])
    assert result.exit_code == 2
    assert words in result.output


def run_in_world(folder, content, *options):
    (folder / "world").write_bytes(content)
    return CliRunner().invoke(main, ["sandbox", "run", "--world", str(folder / "world"), *options, "--", "true"])


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfquotas:\r\n  CPUS: 24\r\n",
        "quotas: {CPUS: '24'}".encode("utf-16"),
        b'\xef\xbb\xbf{\r\n\t"quotas": {"CPUS": 2.4e1}\r\n}',
    ],
)
def test_a_world_is_read_as_people_save_it(tmp_path, content):
    assert run_in_world(tmp_path, content, "--kubernetes", "light", "--dir", str(tmp_path / "box")).exit_code == 0
    assert json.loads((tmp_path / "box/cloud.json").read_text())["cloud"]["world"]["quotas"] == {"CPUS": 24}


ALIASES = f"a0: &a0 [{'x' * 999}]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[1]", "must hold a mapping"),
        (b"quotas: {", "neither YAML nor JSON"),
        (b"groups: [caf\xe9]", "neither YAML nor JSON"),
        (b"groups: [2026-13-45]", "neither YAML nor JSON"),
        (b"groups: []\ngroups: []", "line 2 repeats the key groups"),
        (b"2026-01-01: 1", "The world is not valid"),
        (b"groups: &a [*a]", "Circular"),
        (b"quota: {CPUS: 1}", "Did you mean quotas?"),
        pytest.param(b"[" * 900, "neither YAML nor JSON", id="deep"),
        pytest.param(b"#" * (1 << 21), "larger than 1 MiB", id="large"),
        pytest.param(ALIASES.encode(), "larger than 4 MiB", id="aliases"),
    ],
)
def test_a_bad_world_is_refused_before_any_download(tmp_path, monkeypatch, content, words):
    monkeypatch.setattr(toolchain, "install", lambda bundle: pytest.fail(f"installs {bundle.name}"))
    result = run_in_world(tmp_path, content)
    assert (result.exit_code, words in result.output) == (2, True)


def test_a_command_that_does_not_exist_exits_as_in_a_shell(capfd):
    assert CliRunner().invoke(main, ["sandbox", "run", "--kubernetes", "light", "--", "no-such"]).exit_code == 127
    assert "Cannot run no-such" in capfd.readouterr().err


def test_every_fault_is_listed():
    lines = CliRunner().invoke(main, ["sandbox", "faults"]).output.partition("\n\n")[0].splitlines()
    assert [line.split()[0] for line in lines if not line.startswith(" ")] == list(FAULTS)


def test_a_missing_extra_is_named(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "trustme" else find_spec(name))
    result = CliRunner().invoke(main, ["sandbox", "run", "--", "true"])
    assert result.exit_code == 2
    assert "steady-gke[sandbox]" in result.output
