"""The check between waves, with real processes, and stand-ins for `up` and the clusters."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml
from click.testing import CliRunner

from steady_gke import automation
from steady_gke.automation import CheckFailed, Result, Stack, rollout
from steady_gke.automation.proof import check, command, kubeconfig
from steady_gke.automation.proof.live_stack import Entrance, LiveStack
from steady_gke.cli import main
from steady_gke.clients.kubernetes import Route
from steady_gke.clients.tokens import Token
from steady_gke.data import ClusterRef
from support.manual import block
from support.project import eventually

# It ignores SIGTERM, and its child has left it.
HANGS = 'trap "" TERM; (sleep 600 & echo $! > child); echo "$KUBECONFIG" > path; echo waiting; touch ready; sleep 600'
WITH_STAND_INS = """
import signal, sys
from steady_gke.automation import Result, Stack
from steady_gke.automation.proof import command
from steady_gke.automation.proof.live_stack import LiveStack
from steady_gke.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
Stack.up, LiveStack.entrances = lambda stack, **_: Result(stack.name, (), (), ()), lambda _: []
command._GRACE_SECONDS = 0.1
main(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def world(tmp_path, monkeypatch):
    """A project with the stacks `a`, `b` and `c`, each with two clusters."""
    world = SimpleNamespace(ups=[], token="first-access-token")
    google = SimpleNamespace(tokens=SimpleNamespace(current=lambda: Token(world.token, "the test")))
    entrances = [
        Entrance(ClusterRef("acme", "europe-west4", name), Route(f"https://127.0.0.1:{port}", "Q0E="), google)
        for port, name in enumerate(("shop", "jobs"), 1)
    ]
    monkeypatch.setattr(Stack, "up", lambda stack, **_: world.ups.append(stack.name) or Result(stack.name, (), (), ()))
    monkeypatch.setattr(LiveStack, "entrances", lambda _: entrances)
    monkeypatch.setattr(command, "_GRACE_SECONDS", 0.1)
    monkeypatch.setattr(command, "POLL_SECONDS", 0.02)
    monkeypatch.chdir(tmp_path)
    Path("Pulumi.yaml").write_text("name: steady-gke\nruntime: python\n")
    for name in "abc":
        Path(f"Pulumi.{name}.yaml").write_text("{}\n")
    return world


def roll(check, *waves, env=None, **options):
    stacks = [[Stack(name, {"clusters": {}}, env=env) for name in wave] for wave in waves or ["a"]]
    return rollout(stacks, check=check, **options)


def script(name, text, mode=0o755):
    Path(name).write_text(text)
    Path(name).chmod(mode)
    return Path(name)


def assert_nothing_is_left():
    def has_ended():
        try:
            return psutil.Process(int(Path("child").read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended)
    eventually(lambda: not Path(Path("path").read_text().strip()).parent.exists())


def test_a_command_gets_the_stack_and_its_environment_and_no_input():
    said = 'cat; echo "$STEADY_GKE_STACK $TEAM $STEADY_GKE_CONTEXTS" >> seen'
    assert roll(said, "a", "b", env={"TEAM": "$(touch x)"}).ok
    rest = "$(touch x) gke_acme_europe-west4_shop gke_acme_europe-west4_jobs"
    assert Path("seen").read_text().splitlines() == [f"a {rest}", f"b {rest}"]


def test_the_manuals_check_fails_for_any_context(tmp_path):
    script("kubectl", '#!/bin/sh\necho "$2"; case $2 in *_"$BROKEN") exit 1; esac\n')
    smoke_test = script("smoke-test.sh", block("upgrades.md", "STEADY_GKE_CONTEXTS"))
    passed = {name: roll(smoke_test, env={"PATH": tmp_path, "BROKEN": name}).ok for name in ("shop", "jobs", "none")}
    assert passed == {"shop": False, "jobs": False, "none": True}


def test_the_check_of_a_stack_without_clusters_warns_and_is_kept_from_the_cluster_that_it_runs_in(monkeypatch):
    """kubectl takes an empty kubeconfig in a pod for a wish to use that pod's cluster."""
    monkeypatch.setattr(LiveStack, "entrances", lambda _: [])
    events, env = [], {"KUBERNETES_SERVICE_HOST": "127.0.0.1"}
    assert roll('test -z "$KUBERNETES_SERVICE_HOST"', env=env, on_event=lambda _, event: events.append(event)).ok
    assert any("has no cluster" in getattr(each, "text", "") for each in events)


def test_the_kubeconfig_is_private_is_renewed_and_is_removed(world, monkeypatch):
    monkeypatch.setattr(kubeconfig, "_RENEW_SECONDS", 0)
    files = []

    def look(stack, path):
        config = yaml.safe_load(path.read_text())
        assert (stack, config["current-context"]) == ("a", "gke_acme_europe-west4_shop")
        assert [each["cluster"]["server"][-2:] for each in config["clusters"]] == [":1", ":2"]
        files.extend([path.parent, path, *(Path(each["user"]["tokenFile"]) for each in config["users"])])
        assert [file.stat().st_mode & 0o077 for file in files] == [0] * 4
        assert (files[-1].read_text(), world.token in path.read_text()) == (world.token, False)
        world.token = "second-access-token"
        eventually(lambda: files[-1].read_text() == world.token)

    roll(look).raise_on_failure()
    assert [file.exists() for file in files] == [False] * 4


def test_a_failure_has_the_last_output_without_tokens_or_terminal_codes():
    noisy = r'seq 200000; cat "${KUBECONFIG%/*}/token-0"; printf "\n\033[31mno \377orders\033[0m\r\n" >&2; exit 7'
    halted = roll(noisy, "ab", "c", concurrency=1)
    assert [each.state for each in halted.outcomes] == ["failed", "unproven", "not started"]
    error = halted.errors["a"]
    assert (type(error), error.summary, len(error.evidence)) == (CheckFailed, "The check of a exited with 7.", 20)
    assert error.evidence[-3:] == ("200000", "[hidden]", "no \ufffdorders")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "true && no-such-program", "exited with 127"),
        (lambda: "kill -9 $$", "was killed by signal 9"),
        (lambda: script("no-shebang", "true\n"), "could not be run"),
        (lambda: lambda *_: False, "returned False"),
        (lambda: lambda *_: 1, "of the type int"),
        (lambda: lambda *_: subprocess.run(["false"]), "of the type CompletedProcess"),
        (lambda: lambda *_: sys.exit(0), "raised SystemExit"),
        (lambda: lambda *_: {}["orders"], "KeyError: 'orders'"),
    ],
)
def test_every_other_ending_is_a_failure(make, words):
    with pytest.raises(CheckFailed, match=words):
        roll(make()).raise_on_failure()


@pytest.mark.parametrize(
    "given",
    [
        *("./my\\ check", "'./my check' -v", "A=b './my check'", "cd . && './my check'", "\ufeff'./my check'\r\n"),
        *('if true; then "./my check"; fi', "f() { './my check'; }; f", "2>&1 './my check'", '"$PWD/my check"'),
        *(Path("my check"), ["./my check", "; exit 1"], (Path("my check"), Path("file"))),
    ],
)
def test_a_command_has_many_forms(given):
    script("my check", "#!/bin/sh\ntouch ran\n")
    assert (roll(given).ok, Path("ran").exists()) == (True, True)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("no-such-program -v|wc", "no-such-program is not on the PATH"),
        (["true || false"], "is not on the PATH"),
        ("plain.sh", "Write ./plain.sh"),
        ("./plain.sh;true", "not executable"),
        ("./smoke.sh", "./smoke.sh is not a file"),
        (Path("smoke.sh"), "smoke.sh is not a file"),
        ("touch ran; echo 'half", "is not a command for /bin/sh"),
        (lambda stack: True, r"takes \(stack, kubeconfig\)"),
        *((value, "needs a command") for value in ("", " \n", [], [""], ["true", 3], True, "true\0", b"true")),
    ],
)
def test_a_check_that_cannot_run_is_refused_before_any_up(world, given, words):
    script("plain.sh", "#!/bin/sh\n", 0o644)
    with pytest.raises(automation.InvalidInput, match=f"check: .*{words}"):
        roll(given)
    assert (world.ups, Path("ran").exists()) == ([], False)


@pytest.fixture
def clock_jumps_when_ready(monkeypatch):
    monkeypatch.setattr(check, "time", SimpleNamespace(monotonic=lambda: 1800 * Path("ready").exists()))


def test_a_command_that_hangs_fails_and_is_ended(clock_jumps_when_ready):
    error = roll(HANGS).errors["a"]
    assert (error.summary, error.evidence) == ("The check of a did not end in 30m.", ("waiting",))
    assert_nothing_is_left()


def test_a_function_that_hangs_fails(clock_jumps_when_ready):
    release = threading.Event()
    halted = roll(lambda *_: Path("ready").touch() or release.wait())
    release.set()
    assert halted.errors["a"].inputs == ("check_timeout",)


def test_what_a_passed_check_leaves_running_is_ended():
    assert roll(HANGS.removesuffix("; sleep 600")).ok
    assert_nothing_is_left()


def test_stop_lets_a_check_tidy_up_and_its_exit_code_proves_nothing(monkeypatch):
    monkeypatch.setattr(command, "_GRACE_SECONDS", 600)
    polite = 'trap "touch tidied; exit 0" TERM; touch ready; while :; do sleep 0.1; done'
    stopped = roll(polite, "a", "b", stop=SimpleNamespace(is_set=Path("ready").exists))
    assert ([each.state for each in stopped.outcomes], stopped.errors) == (["unproven", "not started"], {})
    assert Path("tidied").exists()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_check_does_not_outlive_the_command(number, code):
    argv = [sys.executable, "-c", WITH_STAND_INS, "rollout", "a", "--check", HANGS]
    with subprocess.Popen(argv, start_new_session=True) as process:
        eventually(lambda: Path("ready").exists() or process.poll() is not None)
        os.killpg(process.pid, number)
    assert process.returncode == code
    assert_nothing_is_left()


def cli(*arguments):
    return CliRunner().invoke(main, ["rollout", "--wave", "a", "--all", *arguments], catch_exceptions=False)


def test_the_command_reports_a_failed_check():
    arguments = ("--concurrency=1", "--check", 'echo "no orders in $STEADY_GKE_STACK"; test $STEADY_GKE_STACK = a')
    shown, as_json = cli(*arguments), cli(*arguments, "--json")
    assert (shown.exit_code, as_json.exit_code) == (1, 1)
    assert "wave 2  b  checking" in shown.stderr
    assert "Seen: no orders in b" in shown.stdout
    assert "Halted: 1 of 3 stacks done. Applied, but not proven: c." in shown.stdout
    report = json.loads(as_json.stdout)
    assert [each["state"] for each in report["outcomes"]] == ["done", "failed", "unproven"]
    assert (report["errors"]["b"]["type"], report["errors"]["b"]["evidence"]) == ("CheckFailed", ["no orders in b"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["--soak=30"],
        ["--soak="],
        ["--check="],
        ["--check=true"] * 2,
        ["--check-timeout=0s"],
        ["--check=./x", "--preview"],
    ],
)
def test_a_wrong_option_exits_with_2_before_any_up(world, arguments):
    assert (cli(*arguments).exit_code, world.ups) == (2, [])
