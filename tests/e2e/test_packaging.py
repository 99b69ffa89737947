"""The package, installed outside the checkout without its extras. This needs the package index, or uv's cache."""

import importlib.util
import os
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from support.manual import block, commands
from support.packaged import remote_program
from support.project import BASE, REPOSITORY, Run

SCRIPT = f"""
from steady_gke.automation import Stack

made = Stack("data", {{"defaults": {BASE!r}, "clusters": {{"shop": {{}}}}}}).up()
print(made.clusters["shop"]["endpoint"])
"""
# Its ConfigMap makes the Kubernetes plugin run `steady-gke token`.
THROUGH_THE_PLUGIN = """
shop = Remote("Cluster", "shop", BASE | {"upstream_nameservers": ["10.0.0.2"]}, "endpoint")
pulumi.export("endpoint", shop.endpoint)
"""
INSPECTION = """
import importlib.util, pathlib, steady_gke

home = pathlib.Path(steady_gke.__file__).parent
extras = ("werkzeug", "trustme", "rattler", "googleapiclient", "jwt", "pytest")
print(home, (home / "py.typed").exists(), *filter(importlib.util.find_spec, extras))
"""


def uv(*arguments):
    settings = runpy.run_path(REPOSITORY / "tools/make_venv.py")
    env = os.environ | settings["uv_environment"](settings["pip_settings"]()) | {"UV_PYTHON_DOWNLOADS": "never"}
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    shutil.copytree(REPOSITORY / "components", folder / "components", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def from_a_wheel(project, source):
    line, _ = commands(block("automation.md", "pip install"))
    uv("build", "--wheel", "--python", sys.executable, source)
    return install(project, line, source / "dist")


def from_git(project, source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "--message=source"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    _, line = commands(block("automation.md", "pip install"))
    return install(project, line.replace("file:///path/to/steady-gke", source.as_uri()), project.path)


def install(project, line, folder):
    """Runs a `pip install` for the project's .venv. Nothing of the checkout's is left in the project's environment."""
    venv = project.path / ".venv"
    uv("venv", "--python", sys.executable, venv)
    # uv brings the dependencies, for which pip would take minutes.
    uv("--directory", folder, "pip", "install", "--python", venv, shlex.split(line)[-1])
    uv("pip", "uninstall", "--python", venv, "steady-gke")
    Run(["bash", "-ec", f". {shlex.quote(str(venv))}/bin/activate; {line}"], folder, os.environ).wait(ok=True)
    own = os.path.dirname(sys.executable)
    project.env["PATH"] = os.pathsep.join(each for each in project.env["PATH"].split(os.pathsep) if each != own)
    del project.env["PYTHONPATH"], project.env["PULUMI_PYTHON_CMD"]
    home, typed, *extras = project.run(venv / "bin/python", "-c", INSPECTION).stdout.split()
    assert (home.startswith(str(venv)), typed, extras) == (True, "True", [])
    return venv / "bin"


def test_a_wheel_runs_the_program(project, source):
    programs = from_a_wheel(project, source)
    shutil.copy(REPOSITORY / "Pulumi.yaml", project.path)
    project.configure(clusters={"shop": {}})

    project.up()
    assert "pool default-node-pool: ready" in project.run(programs / "steady-gke", "status", "--check")
    assert "steady-gke[sandbox]" in project.run(programs / "steady-gke", "sandbox", "run", "true", ok=False)


def test_a_git_url_runs_the_automation_api(project, source):
    programs = from_git(project, source)
    assert project.run(programs / "python", "-c", SCRIPT).stdout.strip() == project.cloud.cluster("shop")["endpoint"]


@pytest.mark.slow
@pytest.mark.parametrize("installed", [from_a_wheel, from_git])
def test_the_mocks_and_the_plugin_work_outside_the_checkout(project, source, installed):
    programs = installed(project, source)
    mocked = block("testing.md", "test_the_pool_is_spot") + "\ntest_the_pool_is_spot()\nprint('passed')"
    assert project.run(programs / "python", "-c", mocked).stdout == "passed\n"

    project.run("sh", "-ec", block("languages.md", "steady-gke package"))
    launchers = [file.read_text() for file in (project.path / "steady-gke-plugins").iterdir()]
    assert [str(project.path) in text for text in launchers] == [False, False]
    assert len(project.run(programs / "steady-gke", "package", "--schema").json()["resources"]) == 6
    file = project.path / "Pulumi.yaml"
    file.write_text(
        file.read_text().replace("runtime: python", "runtime: {name: python, options: {virtualenv: .venv}}")
    )
    project.program(remote_program(THROUGH_THE_PLUGIN))
    project.up()
    assert project.outputs() == {"endpoint": project.cloud.cluster("shop")["endpoint"]}
    status, dns = project.kubernetes("shop", "GET", "/api/v1/namespaces/kube-system/configmaps/kube-dns")
    assert (status, "10.0.0.2" in dns["data"]["upstreamNameservers"]) == (200, True)


def test_the_program_imports_no_slow_library_before_it_needs_it():
    code = "import sys, steady_gke.stack, steady_gke.cluster; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "steady_gke.resources.dynamic" in loaded
    assert not loaded & {"requests", "pulumi_gcp", "pulumi_kubernetes", "google.auth", "tenacity"}
    assert "steady_gke.providers.base" not in loaded


def test_the_providers_import_what_writes_or_checks_an_edit_only_when_they_need_it():
    providers = ("preflight", "claims", "control_plane", "access", "pool", "ready")
    code = f"import sys, {', '.join(f'steady_gke.providers.{name}' for name in providers)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    later = {f"steady_gke.reconcile.{name}" for name in ("gke.cluster", "gke.pool", "gke.node_watch", "preflight.plan")}
    assert "steady_gke.reconcile.gke.drift" in loaded
    assert all(map(importlib.util.find_spec, later))
    assert not loaded & later
