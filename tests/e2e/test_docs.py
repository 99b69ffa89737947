"""The manual's code blocks, run as they are printed. Stand-ins answer for gcloud and Terraform."""

import configparser
import json
import os
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
import yaml
from click.testing import CliRunner

from steady_gke.automation import Lock, Status
from steady_gke.cli import main, status_text
from steady_gke.sandbox.cloud.world import read_world
from steady_gke.stored.kinds import KINDS
from support.declaring import declare
from support.fleet import LEAN
from support.manual import PAGES, block, blocks, commands, missing_from, spans, taken
from support.moving import state_path, world_of
from support.project import BASE, REPOSITORY, Run

STAND_INS = {
    "gcloud": 'case "$*" in *print-access-token) echo "$GOOGLE_OAUTH_ACCESS_TOKEN";; esac',
    "terraform": f"case \"$*\" in *'state pull') cat '{state_path('three-pools')}';; esac",
}
# The network of the snippets that are set in acme-prod.
PROD = {"project_id": "acme-prod", "network": "shared", "ip_range_services": None}
PROD_SUBNET = {"project": "acme-prod", "network": "shared", "name": "shop-nodes", "cidr": "10.0.0.0/20"}
PROD_WORLD = {"subnetworks": [PROD_SUBNET | {"ranges": {"pods": "10.4.0.0/14"}}]}
YAML = [pytest.param(text, id=page) for page in PAGES for language, text in blocks(page) if language == "yaml"]


def script(lines):
    return ["bash", "-ec", "\n".join(lines)]


def with_stand_ins(env, folder):
    folder.mkdir()
    for name, body in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}", "PULUMI_SKIP_CONFIRMATIONS": "true"}


def swapped(text, old, new):
    assert old in text
    return text.replace(old, new)


def python(project, text, folder):
    """As a script of the user's, which gets no help in finding its interpreter."""
    folder.mkdir(exist_ok=True)
    (folder / "script.py").write_text(text)
    env = {name: value for name, value in project.env.items() if name != "PULUMI_PYTHON_CMD"}
    return Run([sys.executable, "script.py"], folder, env).wait(ok=True)


def test_every_code_block_has_a_test():
    """A test takes its block with `block(PAGE, WORDS)`. YAML needs no such test, because all of it is validated."""
    everything = {(page, text) for page in PAGES for language, text in blocks(page) if language != "yaml"}
    assert everything - taken() == set()


def test_the_sample_of_passing_a_cluster():
    declared = declare(lambda: exec(block("components.md", "NodePool"), {}))
    assert declared.props("Pool", "batch")["body"]["config"]["serviceAccount"].startswith("tf-gke-shop-")
    assert declared.props("IdentityReady")["cluster"]["name"] == "shop"


def test_every_link_within_the_manual_leads_somewhere():
    broken = []
    for page, text in PAGES.items():
        folder = REPOSITORY if page == "README.md" else REPOSITORY / "docs"
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            file = folder / (target or page)
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor and file.exists() else []
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page}: {target}#{anchor}")
    assert broken == []


def test_the_commands_within_sentences_exist():
    lines = [span.split() for page in PAGES for span in spans(page) if " " in span]
    targets = re.findall(r"^([\w-]+):", (REPOSITORY / "Makefile").read_text(), re.MULTILINE)
    assert {target for program, target, *_ in lines if program == "make"} <= set(targets)
    ours = [words for program, *words in lines if program.rpartition("/")[2] == "steady-gke"]
    assert ours
    for words in ours:
        command = main
        while words and hasattr(command, "get_command"):
            command = command.get_command(None, words.pop(0))
        assert command, words
        flags = {word.partition("=")[0] for word in words if re.match(r"--\w", word)}
        assert flags <= {flag for parameter in command.params for flag in parameter.opts}


def test_the_live_tests_command_names_the_variables_that_it_reads():
    """tests/live runs the script itself, against the sandbox."""
    make, target, *variables = block("assumptions.md", "make test-live").split()
    assert (make, target) == ("make", "test-live")
    read = set(re.findall(r"LIVE_[A-Z_]+", (REPOSITORY / "tests/live/smoke.py").read_text()))
    assert {variable.partition("=")[0] for variable in variables} == read - {"LIVE_YES"}


def test_the_diagram_of_layers_has_every_layer_in_order():
    names = re.findall(r"\w[\w/]*(?:/|\.py)(?= |$)", block("architecture.md", "clients/"), re.MULTILINE)
    assert [name for name in names if not (REPOSITORY / "components/steady_gke" / name).exists()] == []
    contracts = configparser.ConfigParser()
    contracts.read(REPOSITORY / ".importlinter")
    layers = contracts["importlinter:contract:layers"]["layers"].strip().splitlines()
    drawn = re.split(r"^-+$", block("architecture.md", "clients/").partition("\n\n")[0], flags=re.MULTILINE)
    assert [set(re.findall(r"(?:^| )(\w+)(?:/|\.py)", each, re.MULTILINE)) for each in drawn] == [
        set(re.findall(r"\w+", each)) for each in layers
    ]


def test_the_diagram_of_a_rerun_names_its_participants():
    kind, *lines = block("architecture.md", "sequenceDiagram").splitlines()
    assert kind == "sequenceDiagram"
    participants = dict(re.findall(r"participant (\w) as (.*)", "\n".join(lines)))
    assert set(participants.values()) - set(KINDS) == {"Pulumi engine", "GKE"}
    one = f"[{''.join(participants)}]"
    valid = rf" +(participant .*|({one}--?>>{one}|Note over {one},{one}): [^;#]+)"
    assert [line for line in lines if not re.fullmatch(valid, line)] == []


def test_the_glossarys_stored_names_exist():
    rows = PAGES["glossary.md"].partition("## Names in state")[2]
    names = {name for cell in re.findall(r"^\| (`.*?) \|", rows, re.MULTILINE) for name in re.findall(r"\w+", cell)}
    assert names
    assert names <= {*KINDS, *(key for kind in KINDS.values() for key in kind.props.__annotations__)}


def test_the_sample_of_a_lock():
    lock = Lock("process 7 of ci@runner-1", "2026-01-02T03:04:05Z", alive=None)
    first, *_ = status_text.lines(Status("prod", "running or killed", (lock,), ()))
    assert f"{first}\n" == block("backends.md", "locked since")


def validate(folder, config):
    (folder / "Pulumi.yaml").write_text("name: steady-gke\nruntime: python\n")
    (folder / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": {"steady-gke:defaults": BASE} | config}))
    return CliRunner().invoke(main, ["validate", "--cwd", folder, "--stack", "dev"], catch_exceptions=False)


@pytest.mark.parametrize("text", YAML)
def test_the_yaml_is_valid(text, tmp_path):
    """It is a program, a project file, a sandbox's world, a stack file, its config, or some inputs of a cluster."""
    found = yaml.safe_load(text)
    if found.get("runtime") == "yaml":
        assert text in {text for _, text in taken()}
        return
    if "runtime" in found:
        assert found["runtime"] == yaml.safe_load((REPOSITORY / "Pulumi.yaml").read_text())["runtime"]
        return
    if "subnetworks" in found:
        assert read_world(found).subnetworks
        return
    config = found.get("config", found)
    if "steady-gke:clusters" not in config:
        config = {"steady-gke:clusters": {"shop": found}}
    for cluster in config["steady-gke:clusters"].values():
        if "tfvars" in cluster:
            (tmp_path / cluster["tfvars"]).parent.mkdir(exist_ok=True)
            (tmp_path / cluster["tfvars"]).write_text("deletion_protection = true\n")
    assert validate(tmp_path, config).output == "dev is valid. Clusters: shop.\n"


def test_the_sample_of_problems(tmp_path):
    pools = {"node_pools": [{"name": "work", "node_type": "e2-small"}], "node_pools_labels": {"wrok": {"a": "b"}}}
    said = validate(tmp_path, {"steady-gke:clusters": {"shop": pools}}).output
    assert re.findall("error: (.*)", said) == block("configuration.md", "Did you mean").splitlines()


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    shutil.copytree(REPOSITORY / "tools", folder / "tools")
    for name in ("Makefile", "pyproject.toml", "Pulumi.yaml", "Pulumi.dev.yaml", "__main__.py"):
        shutil.copy2(REPOSITORY / name, folder)
    if not (REPOSITORY / ".venv/.has-test").exists():
        pytest.skip("needs `make setup`")
    # The virtualenv is the real one, so make must find it up to date.
    (folder / ".venv").symlink_to(REPOSITORY / ".venv")
    os.utime(folder / "pyproject.toml", (0, 0))
    return folder


def test_the_readmes_demo_of_a_stockout(checkout, thrifty_environ):
    """It does all that the plain demo does, which can therefore stay out of `make test`."""
    plain, with_fault, this_very_suite = commands(block("README.md", "make demo"))
    assert (plain, this_very_suite) == ("make demo", "make test")
    result = Run(script([with_fault]), checkout, thrifty_environ).wait(ok=True)
    assert len(re.findall(r"^gke-shop-\S+ +Ready", result.stdout, re.MULTILINE)) == 6
    assert (checkout / "Pulumi.dev.yaml").read_text() == (REPOSITORY / "Pulumi.dev.yaml").read_text()

    picture = "".join(ElementTree.parse(REPOSITORY / "docs/stockout.svg").getroot().itertext())
    # The engine warns of a Kubernetes plugin that is older than its SDK.
    found = re.findall(r"(?:Likely cause|Next|warning): (?!resource plugin).*", result.text)
    messages = [each.partition("Instance '")[0] for each in found]
    assert any("ZONE_RESOURCE_POOL_EXHAUSTED" in each for each in messages)
    assert re.search(r'"node_pools_fallbacks": {\s*"work": 0\s*}', result.stdout)
    assert [each for each in messages if "".join(each.split()) not in "".join(picture.split())] == []


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["", "FAULT=quota"])
def test_the_readmes_other_demos(checkout, thrifty_environ, fault):
    plain = commands(block("README.md", "make demo"))[0]
    result = Run(script([f"{plain} {fault}"]), checkout, thrifty_environ).wait(ok=True)
    assert ("Likely cause" in result.text) == bool(fault)
    assert len(re.findall(r"^gke-shop-\S+ +Ready", result.stdout, re.MULTILINE)) == 6


def test_the_readmes_way_to_google(checkout, project, tmp_path):
    (checkout / "Pulumi.dev.yaml").write_text(block("README.md", "steady-gke:clusters"))
    env = with_stand_ins(project.env, tmp_path / "bin")
    Run(script(commands(block("README.md", "gcloud auth"))), checkout, env).wait(ok=True)
    assert project.cloud.pool("shop", "work")["status"] == "RUNNING"


def test_the_readmes_program(project):
    project.program(block("README.md", "import Cluster"))
    project.up()
    (cluster,) = yaml.safe_load(project.outputs()["kubeconfig"])["clusters"]
    assert cluster["cluster"]["server"] == f"https://{project.cloud.cluster('shop')['endpoint']}"


@pytest.mark.slow
def test_the_readmes_upgrade_of_a_fleet(project):
    def configure(**inputs):
        zonal = LEAN | {"regional": False, "zones": ["europe-west4-a"]}
        project.configure({"canary": inputs}, defaults=zonal)
        shutil.copy(project.path / "Pulumi.dev.yaml", project.path / "Pulumi.canary.yaml")
        project.configure({"dev": inputs}, defaults=zonal)

    configure(kubernetes_version="1.32")
    project.cli("rollout", "--all")
    configure(**yaml.safe_load(block("README.md", "upgrade_nodes")))
    (project.path / "smoke-test.sh").write_text('#!/bin/sh\necho "$STEADY_GKE_STACK" >> checked\n')
    (project.path / "smoke-test.sh").chmod(0o755)
    result = project.run(*script(commands(swapped(block("README.md", "--soak"), "30m", "0s"))))
    assert "hop to 1.33" in result
    assert (project.path / "checked").read_text().split() == ["canary", "dev"]
    assert re.findall(r"^(\w+) +\1 +ready +1\.34\S+ +1\.34\S+ \(1\)", result.stdout, re.MULTILINE) == ["canary", "dev"]


@pytest.mark.slow
def test_the_commands_after_a_credential_rotation(project):
    project.configure({"shop": {}}, defaults=LEAN)
    project.up()
    before = project.outputs()["clusters"]["shop"]["endpoint"]
    project.cloud.control("rotate-credentials", cluster="shop")
    lines = commands(block("upgrades.md", "steady-gke recover").replace("recover", "recover --yes"))
    project.run(*script(lines), env={"PULUMI_SKIP_CONFIRMATIONS": "true"})
    assert project.outputs()["clusters"]["shop"]["endpoint"] == project.cloud.cluster("shop")["endpoint"] != before


@pytest.mark.slow
def test_the_tutorial(tmp_path, thrifty_environ):
    """The repository's virtualenv stands in for a new one, so that nothing is downloaded."""
    mkdir, venv, activate, install = commands(block("tutorial.md", "pip install"))
    assert (venv, install) == ("python3 -m venv .venv", "pip install '/path/to/steady-gke[sandbox]'")
    env = thrifty_environ | {"PULUMI_SKIP_CONFIRMATIONS": "true"}
    (tmp_path / "home").mkdir()
    Run(script([mkdir, f"ln -s '{sys.prefix}' .venv"]), tmp_path / "home", env).wait(ok=True)
    folder = tmp_path / "home/shop"
    stack_file = block("tutorial.md", "steady-gke:clusters")

    def run(text, shows="", ok=True):
        result = Run(script([activate, *commands(text)]), folder, env).wait(ok=ok)
        assert missing_from(result.text, shows) == [], result

    def set_pools(text):
        (folder / "Pulumi.dev.yaml").write_text(stack_file.partition("      node_pools:")[0] + text)

    (folder / "Pulumi.yaml").write_text(block("tutorial.md", "runtime:"))
    (folder / "__main__.py").write_text(block("tutorial.md", "stack.run()"))
    (folder / "Pulumi.dev.yaml").write_text(stack_file)
    run(block("tutorial.md", "steady-gke validate"), block("tutorial.md", "dev is valid"))
    run(block("tutorial.md", "# creates the cluster"), block("tutorial.md", "Resources:"))
    run(block("tutorial.md", "kubectl get nodes"), block("tutorial.md", "ROLES"))

    set_pools(block("tutorial.md", "n2-standard-8, max_count: 3}"))
    run(block("tutorial.md", "--fault"), block("tutorial.md", "Likely cause"), ok=False)
    run(block("tutorial.md", "# only reads"), block("tutorial.md", "Left over"))
    run(block("tutorial.md", "# the rerun"), block("tutorial.md", "its create had failed"))

    set_pools(block("tutorial.md", "spot: true"))
    run(block("tutorial.md", "pulumi preview"), block("tutorial.md", "will change"))
    run(block("tutorial.md", "# rotates the pool"), block("tutorial.md", "pool batch: ready"))
    run(block("tutorial.md", "pulumi destroy"))


@pytest.mark.slow
@pytest.mark.kubernetes_plugin
@pytest.mark.sandbox(world=PROD_WORLD)
def test_a_cluster_on_a_new_subnet_and_then_a_mesh_and_an_identity_that_stand_alone(project):
    project.program(block("configuration.md", "import Cluster"))
    project.up(preview=True)
    assert re.search(r"/subnetworks/nodes-\w+$", project.cloud.cluster("shop")["networkConfig"]["subnetwork"])
    assert project.cloud.pool("shop", "work")["autoscaling"]["maxNodeCount"] == 10

    project.pulumi("stack", "init", "attached")
    project.program(block("mesh.md", "import Asm") + block("workload-identity.md", "import WorkloadIdentity"))
    project.up(preview=True)
    made, email = project.cloud.inventory(), "orders-api@acme-prod.iam.gserviceaccount.com"
    assert [each.rpartition("/")[2] for each in made["meshes"]] == ["shop-membership"]
    assert f"projects/acme-prod roles/pubsub.subscriber serviceAccount:{email}" in made["grants"]
    _, account = project.kubernetes("shop", "GET", "/api/v1/namespaces/default/serviceaccounts/orders-api")
    assert account["metadata"]["annotations"]["iam.gke.io/gcp-service-account"] == email


@pytest.mark.slow
@pytest.mark.kubernetes_plugin
@pytest.mark.sandbox(world=PROD_WORLD)
def test_your_own_resources_in_two_clusters(project):
    project.configure({"other": PROD}, defaults=LEAN)
    project.up()
    project.pulumi("stack", "init", "own")
    project.program(block("in-cluster.md", "ClusterAuth"))
    project.up(preview=True)

    exported = project.pulumi("stack", "export", "--show-secrets")
    assert project.env["GOOGLE_OAUTH_ACCESS_TOKEN"] not in exported
    made = {
        each["urn"].rpartition("Namespace::")[2]: each.get("id") for each in exported.json()["deployment"]["resources"]
    }
    for cluster, answers in {"shop": [200, 404], "other": [404, 200]}.items():
        paths = [f"/api/v1/namespaces/{made[name]}" for name in ("web", "jobs")]
        assert [project.kubernetes(cluster, "GET", path)[0] for path in paths] == answers


@pytest.mark.slow
@pytest.mark.sandbox(faults=["stockout"])
def test_a_stack_from_python_fails_and_is_run_again(project, tmp_path):
    text = swapped(block("automation.md", "except NotReady"), "gs://acme-state", str(tmp_path))
    failed = python(project, text, tmp_path / "script").stdout.splitlines()
    assert re.fullmatch(r".*no machines of this kind left.*GCE_STOCKOUT.* True", failed[-1])
    project.cloud.clear_faults()
    *events, endpoint = python(project, text, tmp_path / "script").stdout.splitlines()
    assert endpoint == project.cloud.cluster("shop")["endpoint"]
    assert {"Step", "Progress"} <= {event.partition("(")[0] for event in events}


@pytest.mark.slow
def test_a_rollout_from_python(project, tmp_path):
    folder, names = tmp_path / "script", ("canary", "north", "south")
    for name in names:
        project.configure({name: {}}, defaults=LEAN)
        (project.path / "Pulumi.dev.yaml").rename(project.path / f"Pulumi.{name}.yaml")
    shutil.copytree(project.path, folder / "infra")
    python(project, block("automation.md", "in_waves"), folder)
    assert [project.cloud.pool(name, "default-node-pool")["status"] for name in names] == ["RUNNING"] * 3
    writes = [json.dumps([each.path, each.body]) for each in project.writes()]
    assert ["canary" in each for each in writes] == sorted(("canary" in each for each in writes), reverse=True)


@pytest.mark.slow
def test_an_inline_program(project, tmp_path):
    (tmp_path / "scratch").mkdir()
    project.env["TMPDIR"] = str(tmp_path / "scratch")
    python(project, block("automation.md", "def program"), tmp_path / "script")
    assert project.cloud.pool("shop", "default-node-pool")["status"] == "RUNNING"
    assert list(tmp_path.glob("scratch/automation-*")) == []


@pytest.mark.slow
def test_the_sandboxs_commands(checkout, thrifty_environ):
    setup, failing, *rest = commands(block("sandbox.md", "steady-gke sandbox run"))
    over_http = commands(block("sandbox.md", "curl"))
    env = thrifty_environ | {"PULUMI_SKIP_CONFIRMATIONS": "true"}
    Run(script([setup, failing]), checkout, env).wait(ok=False)
    result = Run(script([setup, *rest]), checkout, env, input="\n".join(["set -e", *over_http])).wait(ok=True)
    assert " Ready " in result
    assert '"clusters"' in result


@pytest.mark.slow
def test_the_sandboxs_fixture(tmp_path, thrifty_environ):
    folder = tmp_path / "own"
    (folder / "infra").mkdir(parents=True)
    (folder / "infra/Pulumi.yaml").write_text("name: shops\nruntime: python\n")
    (folder / "infra/Pulumi.dev.yaml").write_text(block("README.md", "steady-gke:clusters"))
    shutil.copy(REPOSITORY / "__main__.py", folder / "infra")
    (folder / "test_infra.py").write_text(block("sandbox.md", "steady_gke_sandbox"))
    argv = [sys.executable, "-m", "pytest", "--strict-markers"]
    assert "1 passed" in Run(argv, folder, thrifty_environ).wait(ok=True)


@pytest.mark.slow
def test_the_commands_that_work_on_a_stack(project, tmp_path):
    def run(text):
        project.pulumi("stack", "select", "dev")
        return project.run(*script(commands(text)))

    project.configure({"canary": {}})
    shutil.copy(project.path / "Pulumi.dev.yaml", project.path / "Pulumi.canary.yaml")
    project.configure({"shop": {}})
    project.env = with_stand_ins(project.env, tmp_path / "bin")

    run(block("automation.md", "pulumi up"))
    assert project.cloud.cluster("shop")["status"] == "RUNNING"
    assert "Nothing to recover" in run(block("command.md", "steady-gke recover").replace("recover", "recover --yes"))
    assert "2 of 2 stacks done" in run(block("command.md", "steady-gke rollout"))
    assert project.cloud.cluster("canary")["status"] == "RUNNING"
    run(block("configuration.md", "--schema"))
    assert "node_pools" in (project.path / "stack.schema.json").read_text()
    run(block("credentials.md", "pulumi destroy"))
    assert project.state() == []


@pytest.mark.slow
def test_the_samples_of_status_drift_and_a_preview(project):
    def configure(env, **pool):
        shop = {"cluster_resource_labels": {"env": env}, "node_pools": [{"name": "work", **pool}]}
        project.configure({"shop": shop}, defaults=LEAN)

    configure("test")
    project.up()
    assert project.cli("status").stdout == block("command.md", "Stack dev: idle")
    configure("prod", spot=True, max_count=10)
    planned = project.run(*block("command.md", "steady-gke plan").split(), ok=False)
    assert planned.stdout == block("command.md", "REFUSED")
    preview = project.preview()
    assert [line for line in block("changes.md", "will change").splitlines() if line not in preview] == [], preview
    project.cloud.control("edit", cluster="shop", patch={"resourceLabels": {"env": "by-hand"}})
    assert project.cli("drift", ok=False).stdout == block("command.md", "has drifted")


@pytest.mark.slow
@pytest.mark.sandbox(world={"subnetworks": [PROD_SUBNET | {"ranges": {"pods": "10.4.0.0/22"}}]})
def test_the_sample_of_a_range_that_is_too_small(project):
    project.configure({"shop": PROD | {"node_pools": [{"name": "web", "min_count": 2}]}}, defaults=LEAN)
    assert block("preflight.md", "too few to start") in project.preview(ok=False)


@pytest.mark.slow
def test_the_migration_guide(make_project, tmp_path):
    project = make_project(world=world_of("three-pools"))
    project.env = with_stand_ins(project.env, tmp_path / "bin")
    (project.root / "infra").mkdir()
    project.run(*script(commands(block("migration.md", "from-terraform"))))
    assert "steady-gke-owner" in project.cloud.cluster("three-pools")["resourceLabels"]
    project.run(*script(commands(swapped(block("migration.md", "to-terraform"), "--release", "--release --yes"))))
    assert "steady-gke-owner" not in project.cloud.cluster("three-pools")["resourceLabels"]
    assert "import {" in (project.root / "infra/gke.tf").read_text()
    project.run(*script(commands(swapped(block("migration.md", "from-cluster"), "/shop ", "/three-pools "))))
    assert "adopt: true" in (project.path / "Pulumi.shop.yaml").read_text()
