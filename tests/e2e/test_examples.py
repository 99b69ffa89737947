import json
import shutil

import pytest

from steady_gke import inputs
from steady_gke.data import dig
from support.outcomes import listed
from support.project import REPOSITORY

EXPECTED = {
    "private": ("private", "networkConfig.defaultEnablePrivateNodes", True),
    "shared-vpc": ("shared", "networkConfig.network", "projects/acme-host/global/networks/host-net"),
    "autopilot": ("autopilot", "autopilot.enabled", True),
    "gpu": ("training", "currentNodeCount", 3),
}


@pytest.mark.parametrize("example", EXPECTED)
def test_the_example_comes_up(example, make_project):
    folder = REPOSITORY / "examples" / example
    world = folder / "world.json"
    project = make_project(world=json.loads(world.read_text()) if world.exists() else None)
    shutil.copytree(folder, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("Pulumi.*"))
    project.configure(defaults=None, config=inputs.load_stack_file(folder / "Pulumi.dev.yaml"))
    project.up()
    name, field, value = EXPECTED[example]
    assert dig(project.cloud.cluster(name), field) == value
    assert listed(project, "Ready")[f"{name}/{name}"]["protect"]
