"""The script behind `make test-live`. Here it only ever gets a sandbox's environment, which leads nowhere else."""

import os
import signal
import sys
from pathlib import Path

import pytest

from support.project import Run

VARIABLES = {
    "LIVE_PROJECT": "acme-demo",
    "LIVE_ZONE": "europe-west4-a",
    "LIVE_NETWORK": "shop-net",
    "LIVE_SUBNET": "shop-nodes",
    "LIVE_POD_RANGE": "pods",
    "LIVE_YES": "yes",
}


@pytest.fixture
def start(project, tmp_path):
    """`pulumi` is the body of a shell script to stand in for it, where only the cleanup's own steps are of interest."""
    runs = []
    (tmp_path / "temp").mkdir()

    def begin(pulumi=None, **variables):
        env = project.env | VARIABLES | {"TMPDIR": str(tmp_path / "temp")} | variables
        assert env["GOOGLE_CONTAINER_CUSTOM_ENDPOINT"].startswith("http://127.0.0.1:")
        if pulumi:
            script = tmp_path / "pulumi"
            script.write_text(f'#!/bin/sh\necho "pulumi $1"\ncase $1 in {pulumi} esac\n')
            script.chmod(0o755)
            env["PATH"] = f"{tmp_path}{os.pathsep}{env['PATH']}"
        runs.append(Run([sys.executable, Path(__file__).with_name("smoke.py")], project.path, env))
        return runs[-1]

    yield begin
    for run in runs:
        # Its commands have sessions of their own, so it must be the one to stop them.
        run.process.terminate()
        run.wait()


def stacks_kept(tmp_path):
    return list((tmp_path / "temp").glob("steady-gke-live-*"))


def test_it_passes_against_the_sandbox(project, start, tmp_path):
    before = project.cloud.inventory()
    # However slow this machine is, the first run cannot end before it is interrupted.
    project.cloud.add_fault("unreachable-endpoint:which=all")
    run = start()
    run.wait_for("== Resuming")
    project.cloud.clear_faults()
    result = run.wait(ok=True)
    assert ("PASSED. Nothing is left." in result, "already exists" in result) == (True, False)
    assert ("holds: A skipped minor version is refused" in result, "not tried" in result) == (True, False)
    assert "the CA field has 2 certificates" in result
    assert sum(write.path.endswith("/clusters") for write in project.writes()) == 1
    assert (project.cloud.inventory(), stacks_kept(tmp_path)) == (before, [])


@pytest.mark.slow
@pytest.mark.sandbox(
    faults=["busy-cluster", "slow-operation:method=POST,path=/clusters$,minutes=120"],
    world={"disabled_services": ["recommender.googleapis.com"], "mid_rotation": "old"},
)
def test_it_goes_on_after_a_wrong_assumption_and_fails_once_nothing_is_left(project, start):
    before = project.cloud.inventory()
    result = start().wait()
    assert "DOES NOT HOLD: Two pools are created side by side" in result
    assert "not tried: Insights" in result
    assert "FAILED: 1 of 16 assumptions did not hold. Nothing is left." in result
    assert (result.code, project.cloud.inventory()) == (1, before)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"LIVE_YES": ""}, "Expect it to take about two hours. == Not started: it needs a yes"),
        ({"LIVE_PROJECT": "", "LIVE_SUBNET": " "}, "set LIVE_PROJECT, LIVE_SUBNET."),
        ({"LIVE_ZONE": "europe west"}, "zones"),
    ],
)
def test_it_calls_nothing_without_its_variables_and_a_yes(project, start, variables, words):
    result = start("*) exit 1;;", **variables).wait()
    assert (result.code, words in result, "pulumi stack" in result, project.cloud.log) == (2, True, False, [])


def test_it_destroys_after_a_failure(start, tmp_path):
    result = start("up) exit 1;;").wait()
    assert (result.code, "pulumi destroy" in result, stacks_kept(tmp_path)) == (1, True, [])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_the_run_and_destroys_when_it_is_stopped(start, stop):
    run = start("up) trap 'echo stopped; exit 1' INT; echo waiting; while sleep 0.1; do :; done;;")
    run.wait_for("waiting")
    run.process.send_signal(stop)
    result = run.wait()
    assert (result.code, "it was interrupted. Nothing is left." in result) == (1, True)
    assert result.text.index("stopped") < result.text.index("pulumi destroy")


def test_it_names_what_it_could_not_remove_and_keeps_the_stack(start, tmp_path):
    result = start("up|destroy) exit 1;;").wait()
    (kept,) = stacks_kept(tmp_path)
    assert (result.code, result.text.count("pulumi destroy\n")) == (3, 2)
    assert "NOT CLEANED UP" in result
    assert "projects/acme-demo/locations/europe-west4-a/clusters/steady-live-" in result
    assert f"cd {kept} &&" in result
