"""The command, as far as it needs no engine."""

import hashlib
import json
import re
import shlex
import subprocess
import sys

import click
import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from steady_gke.automation import Outcome, Progress, Stack
from steady_gke.cli import main
from steady_gke.cli.rollout_table import RolloutTable
from support.project import BASE, REPOSITORY


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Pulumi.yaml").write_text("name: steady-gke\nruntime: python\n")
    env = {"PATH": "", "PULUMI_HOME": str(tmp_path / "home"), "PULUMI_STACK": None, "PULUMI_BACKEND_URL": None}
    return lambda *arguments: CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)


def write(folder, stack, encoding="utf-8", **shop):
    config = {"steady-gke:defaults": BASE, "clusters": {"shop": shop}}
    (folder / f"Pulumi.{stack}.yaml").write_text(yaml.safe_dump({"config": config}), encoding, newline="\r\n")


def test_validate_lists_every_problem_of_every_stack(run, tmp_path):
    write(tmp_path, "dev", "utf-8-sig", description={"secure": "v1:abc"})
    write(tmp_path, "prod", regional="perhaps", node_pools=[{"name": "a", "machine_typ": "x"}])
    assert (run("validate", "-s", "dev").exit_code, run("validate").exit_code) == (0, 2)
    dev, prod = json.loads(run("validate", "--json").stdout)["stacks"]
    assert (dev["valid"], dev["clusters"], prod["valid"]) == (True, ["shop"], False)
    assert {each["path"].rpartition(".")[2] for each in prod["problems"]} == {"regional", "machine_typ"}


@pytest.mark.parametrize("noted", [{"stack": "dev"}, {"stacks": {"file:///state": "organization/steady-gke/dev"}}])
def test_validate_finds_the_stack_that_either_cli_has_selected(run, tmp_path, noted):
    write(tmp_path, "dev")
    write(tmp_path, "prod")
    digest = hashlib.sha1(bytes(tmp_path.resolve() / "Pulumi.yaml")).hexdigest()
    (tmp_path / "home/workspaces").mkdir(parents=True)
    (tmp_path / f"home/workspaces/steady-gke-{digest}-workspace.json").write_text(json.dumps(noted))
    assert run("validate").output == "dev is valid. Clusters: shop.\n"


def test_validate_takes_the_projects_own_config_as_the_engine_does(run, tmp_path):
    project = {"name": "shops", "runtime": "python", "config": {"steady-gke:defaults": {"value": BASE}}}
    (tmp_path / "Pulumi.yaml").write_text(yaml.safe_dump(project))
    (tmp_path / "Pulumi.dev.yaml").write_text("""config: {"steady-gke:clusters": '{"shop": {}}'}""")
    assert run("validate").output == "dev is valid. Clusters: shop.\n"


@pytest.mark.parametrize(
    ("project", "stack", "code", "words"),
    [
        ("config: [a]", "{}", 2, "must hold a map"),
        ("since: 2020-13-45", "{}", 2, "cannot be read"),
        ("config: {defaults: {value: {description: 010}}}", "{shop: {}}", 2, "010 as a number"),
        (f"config: {{defaults: {{value: {BASE}}}}}", "{shop: {maintenance_start_time: 15:00}}", 0, "is valid"),
        ("", "{secure: abc}", 0, "Not checked"),
        ("", "{shop: {secure: abc}}", 2, "got a secret"),
        ("", "{shop: {tfvars: {secure: abc}}}", 2, "got a secret"),
        ("", f"'{'[' * 5000}'", 2, "needs a map"),
    ],
    ids=range(8),
)
def test_validate_explains_odd_files(run, tmp_path, project, stack, code, words):
    (tmp_path / "Pulumi.yaml").write_text(f"name: steady-gke\n{project}")
    (tmp_path / "Pulumi.dev.yaml").write_text(f"config:\n  clusters: {stack}")
    result = run("validate")
    assert (result.exit_code, words in result.output) == (code, True), result.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["validate"], "no Pulumi.<stack>.yaml"),
        (["validate", "-s", "nope"], "no Pulumi.nope.yaml"),
        (["rollout", "nope"], "no Pulumi.nope.yaml"),
        (["rollout", "--all"], "no Pulumi.<stack>.yaml"),
        (["plan", "nope"], "no Pulumi.nope.yaml"),
        (["plan", "--all", "--fail-on", "upgrade,upgrades"], "'upgrades' is not a risk. Choose from disruptive,"),
        (["status", "-s", "a b"], "not a stack's name"),
        (["status", "--all"], "no Pulumi.<stack>.yaml"),
        (["status", "--all", "-s", "dev"], "Leave out either it or --stack"),
        (["status", "--all", "--timeout", "30"], "a duration with its unit"),
        (["status", "--timeout", "30s"], "only with --all"),
        (["recover", "-s", "dev"], "--yes"),
    ],
)
def test_a_mistake_exits_with_2_and_is_named(run, arguments, words):
    for extra in ([], ["--json"]):
        result = run(*arguments, *extra)
        assert (result.exit_code, words in result.output) == (2, True)
    assert json.loads(result.stdout)


@pytest.mark.parametrize("command", ["validate", "plan", "status", "drift", "recover", "rollout"])
def test_outside_a_project(run, tmp_path, command):
    (tmp_path / "Pulumi.yaml").unlink()
    assert "not in a Pulumi project" in json.loads(run(command, "--json").stdout)["error"]["summary"]


def test_ctrl_c_exits_with_130_and_is_still_json(run, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Stack, "status", interrupted)
    result = run("status", "-s", "dev", "--json")
    assert (result.exit_code, json.loads(result.stdout)["error"]["type"]) == (130, "Interrupted")


def test_help_loads_neither_pulumi_nor_the_inputs():
    code = "import sys; from steady_gke.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert {"validate", "status", "drift", "recover", "rollout"} <= words
    assert not words & {"pulumi", "grpc", "pydantic", "rich", "steady_gke.inputs"}


def test_the_published_schema_is_current_and_fits_the_examples(run):
    schema = json.loads((REPOSITORY / "stack.schema.json").read_text())
    assert schema == json.loads(run("validate", "--schema").stdout), "steady-gke validate --schema > stack.schema.json"
    validator = jsonschema.Draft202012Validator(schema)
    for file in (REPOSITORY / "Pulumi.dev.yaml", *REPOSITORY.glob("examples/*/Pulumi.dev.yaml")):
        validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid({"config": {"steady-gke:clusters": {"shop": {"regoin": "x"}}}})


def test_the_workflows_commands_parse():
    steps = yaml.safe_load((REPOSITORY / "examples/fleet-ci.yml").read_text())["jobs"]["fleet"]["steps"]
    calls = re.findall(r"steady-gke ([^|>\n]+)", "\n".join(step.get("run", "") for step in steps))
    parsed = []
    for name, *arguments in (
        shlex.split(call.replace("$ALLOW", "--allow-disruptive").replace("$GATE", "--fail-on=disruptive"))
        for call in calls
    ):
        parsed.append(main.get_command(None, name).make_context(name, arguments).info_name)
    assert set(parsed) == {"validate", "plan", "rollout", "drift"}


def test_the_live_table_shows_each_stack_and_keeps_text_as_text(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    with RolloutTable([["canary"], ["north"]]) as table:
        table.on_event("canary", Outcome("canary", 1, "running"))
        table.on_event("canary", Progress("urn:pulumi:s::p::t::shop", "2 of 3 nodes [/Ready]"))
    screen = click.unstyle(capsys.readouterr().err)
    assert re.search(r"1 +canary +running +\w+ +shop: 2 of 3 nodes \[/Ready\]", screen)
    assert re.search(r"2 +north +not started", screen)
