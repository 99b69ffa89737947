"""The manual's commands, run as they are printed. Stand-ins answer for gcloud and Terraform."""

import os
import re
import shutil

import pytest
import yaml

from steady_gke import inputs
from support.moving import state_path, world_of
from support.project import BASE, REPOSITORY, Run

PAGES = {page.name: page.read_text() for page in (REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md")))}
# The first is this very run. The second is run against the sandbox by tests/live.
RUN_ELSEWHERE = re.compile(r"make test$|make test-live ")
STAND_INS = {
    "gcloud": 'case "$*" in *print-access-token) echo "$GOOGLE_OAUTH_ACCESS_TOKEN";; esac',
    "terraform": f"case \"$*\" in *'state pull') cat '{state_path('three-pools')}';; esac",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands(block):
    lines = (line.partition(" # ")[0].strip() for line in block.splitlines())
    return [line for line in lines if line and not RUN_ELSEWHERE.match(line)]


def script(lines):
    return ["bash", "-ec", "\n".join(lines)]


def with_stand_ins(env, folder):
    folder.mkdir()
    for name, body in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}", "PULUMI_SKIP_CONFIRMATIONS": "true"}


def test_every_page_with_commands_has_a_test_here():
    with_commands = {page for page in PAGES if any(map(commands, blocks(page, "sh")))}
    assert with_commands == {"README.md", "sandbox.md", "migration.md", *ON_A_STACK}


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


def test_every_cluster_in_the_manual_is_valid():
    documents = [yaml.safe_load(block) or {} for page in PAGES for block in blocks(page, "yaml")]
    listed = [each.get("config", each).get("steady-gke:clusters", {}) for each in documents]
    clusters = [cluster for each in listed for cluster in each.values() if "tfvars" not in cluster]
    assert len(clusters) >= 4
    for cluster in clusters:
        assert inputs.read_cluster({"name": "shop", **BASE, **cluster}).warnings == ()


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


@pytest.mark.slow
def test_the_readmes_demos(checkout, thrifty_environ):
    plain, with_fault = (
        Run(script([line]), checkout, thrifty_environ).wait(ok=True) for line in commands(blocks("README.md", "sh")[0])
    )
    assert len(re.findall(r"^gke-shop-\S+ +Ready", plain.stdout, re.MULTILINE)) == 6
    assert "Google has no machines of this kind left" in with_fault
    assert (checkout / "Pulumi.dev.yaml").read_text() == (REPOSITORY / "Pulumi.dev.yaml").read_text()


@pytest.mark.slow
def test_the_readmes_way_to_google_and_its_program(checkout, project, tmp_path):
    (checkout / "Pulumi.dev.yaml").write_text(blocks("README.md", "yaml")[0])
    env = with_stand_ins(project.env, tmp_path / "bin")
    Run(script(commands(blocks("README.md", "sh")[1])), checkout, env).wait(ok=True)
    assert project.cloud.pool("shop", "work")["status"] == "RUNNING"
    project.cloud.control("delete", cluster="shop")
    project.pulumi("stack", "rm", "dev", "--force", "--yes", "--preserve-config")
    project.pulumi("stack", "init", "dev")
    project.program(blocks("README.md", "python")[0])
    assert "kubeconfig" in project.preview()


@pytest.mark.slow
def test_the_sandboxs_page(checkout, thrifty_environ):
    (setup, failing, *rest), over_http = map(commands, blocks("sandbox.md", "sh"))
    env = thrifty_environ | {"PULUMI_SKIP_CONFIRMATIONS": "true"}
    Run(script([setup, failing]), checkout, env).wait(ok=False)
    result = Run(script([setup, *rest]), checkout, env, input="\n".join(["set -e", *over_http])).wait(ok=True)
    assert " Ready " in result
    assert '"clusters"' in result


ON_A_STACK = {
    "command.md": lambda project: project.cloud.cluster("canary")["status"] == "RUNNING",
    "automation.md": lambda project: project.cloud.cluster("shop")["status"] == "RUNNING",
    "configuration.md": lambda project: "node_pools" in (project.path / "stack.schema.json").read_text(),
    "credentials.md": lambda project: project.state() == [],
}


@pytest.mark.slow
def test_the_commands_that_work_on_a_stack(project, tmp_path):
    project.configure({"canary": {}})
    shutil.copy(project.path / "Pulumi.dev.yaml", project.path / "Pulumi.canary.yaml")
    project.configure({"shop": {}})
    project.env = with_stand_ins(project.env, tmp_path / "bin")
    for page, worked in ON_A_STACK.items():
        project.pulumi("stack", "select", "dev")
        project.run(*script(line for block in blocks(page, "sh") for line in commands(block)))
        assert worked(project), page


@pytest.mark.slow
def test_the_migration_guide(make_project, tmp_path):
    project = make_project(world=world_of("three-pools"))
    project.env = with_stand_ins(project.env, tmp_path / "bin")
    (project.root / "infra").mkdir()
    moving, by_hand, back = map(commands, blocks("migration.md", "sh"))
    project.run(*script(moving))
    assert "steady-gke-owner" in project.cloud.cluster("three-pools")["resourceLabels"]
    project.run(*script(line.replace("--release", "--release --yes") for line in back))
    assert "steady-gke-owner" not in project.cloud.cluster("three-pools")["resourceLabels"]
    assert "import {" in (project.root / "infra/gke.tf").read_text()
    project.run(*script(line.replace("/shop ", "/three-pools ") for line in by_hand))
    assert "adopt: true" in (project.path / "Pulumi.shop.yaml").read_text()
