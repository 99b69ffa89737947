"""`status --all` over 40 stacks and over one. Each has a cluster of its own, which is a copy of the first."""

import json
import os
import resource
import statistics
import time

from support.many_stacks import clone, state_file
from support.project import STACK

_FIRST = "first-cluster"


def measure(project, inputs, defaults, stacks=40, rounds=5):
    project.configure({_FIRST: inputs}, defaults)
    project.up()
    names = [f"stack-{number:02}" for number in range(stacks)]
    for name in names:
        clone(project, name, _FIRST, name.replace("stack", "cluster"))
    (project.path / f"Pulumi.{STACK}.yaml").unlink()
    single = project.root / "single"
    single.mkdir()
    for file in ("Pulumi.yaml", f"Pulumi.{names[0]}.yaml"):
        (single / file).write_text((project.path / file).read_text())
    # As a user has it: logged in, and without the sandbox's script around the CLI.
    env = {"PULUMI_BACKEND_URL": None, "PATH": project.env["PATH"].partition(os.pathsep)[2]}
    project.pulumi("login", project.env["PULUMI_BACKEND_URL"], env=env)

    def once(folder, count):
        start, cpu = time.monotonic(), _cpu_of_children()
        table = project.cli("status", "--all", "--check", "--cwd", folder, env=env).stdout
        assert table.count(" ready ") == table.count(" (3) ") == count, table
        return time.monotonic() - start, _cpu_of_children() - cpu

    def compare(title, target):
        runs = [(*once(project.path, stacks), *once(single, 1)) for _ in range(rounds)]
        many, many_cpu, one, one_cpu = map(statistics.median, zip(*runs, strict=True))
        return title, many / one, target, f"{many:.2f} / {one:.2f} s; CPU: {many_cpu:.2f} / {one_cpu:.2f} s"

    yield compare(f"`status --all` over {stacks} stacks, divided by over 1", 8)
    for name in names:
        _add_a_secret(state_file(project, name))
    yield compare("The same, if each stack must be decrypted", None)


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _add_a_secret(file):
    """Copies a secret output of the stack into one of its cluster's resources."""
    document = json.loads(file.read_text())
    stack, *others = document["checkpoint"]["latest"]["resources"]
    (outputs,) = stack["outputs"]["clusters"].values()
    next(each for each in others if each["type"].endswith("ControlPlane"))["outputs"]["extra"] = outputs["endpoint"]
    file.write_text(json.dumps(document))
