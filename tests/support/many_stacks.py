"""Many stacks for the price of one `up`."""

import json

from steady_gke.sandbox import stacks
from support.project import STACK


def state_file(project, stack):
    return project.sandbox.directory / f"state/.pulumi/stacks/steady-gke/{stack}.json"


def split_off(project, stack, cluster, config=None):
    """Writes a stack that has one of the project's clusters, as if it had been moved there."""
    document = json.loads(
        state_file(project, STACK).read_text().replace(f"urn:pulumi:{STACK}::", f"urn:pulumi:{stack}::")
    )
    checkpoint, others = document["checkpoint"], set()
    for each in checkpoint["latest"]["resources"]:
        is_other = each["type"].endswith(":Cluster") and not each["urn"].endswith(f"::{cluster}")
        if is_other or each.get("parent") in others:
            others.add(each["urn"])
    kept = [each for each in checkpoint["latest"]["resources"] if each["urn"] not in others]
    (outputs,) = (each["outputs"] for each in kept if each["type"] == "pulumi:pulumi:Stack")
    outputs["clusters"] = {cluster: outputs["clusters"][cluster]}
    checkpoint["latest"]["resources"], checkpoint["stack"] = kept, f"organization/steady-gke/{stack}"
    state_file(project, stack).write_text(json.dumps(document))
    write_stack_file(project, stack, config)


def write_stack_file(project, stack, config=None):
    text = f'encryptionsalt: "{stacks.SALT}"\nconfig: {json.dumps(config or {})}\n'
    (project.path / f"Pulumi.{stack}.yaml").write_text(text)


def clone(project, stack, cluster, new_name):
    """As `split_off`, with a copy of the cluster in the cloud. No other text in state may contain its name."""
    body = json.loads(json.dumps(project.cloud.cluster(cluster)).replace(cluster, new_name))
    project.cloud.control("add-cluster", path=body["selfLink"].partition("/v1beta1/")[2], body=body)
    split_off(project, stack, cluster)
    state_file(project, stack).write_text(state_file(project, stack).read_text().replace(cluster, new_name))
