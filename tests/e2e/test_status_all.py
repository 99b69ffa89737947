"""`status --all` over stacks that are readable, and over each kind that is not."""

import json
import os

from steady_gke.automation import BadCredentials, Stack, status_all
from steady_gke.sandbox import stacks
from support.many_stacks import split_off, state_file, write_stack_file
from support.project import BASE

VERSION, SECRET_VERSION = "1.34.2-gke.1100", "1.33.8-gke.1300"
SMALL = {"node_pools": [{"name": "work", "max_count": 2}]}


def replace_in(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_each_stack_is_read_as_itself_and_an_unreadable_one_hides_no_other(project):
    own = {"gcp:accessToken": project.env["GOOGLE_OAUTH_ACCESS_TOKEN"]}
    project.configure({"shop": SMALL, "vault": SMALL}, BASE, own)
    project.pulumi("config", "set", "--secret", "--path", "clusters.vault.kubernetes_version", SECRET_VERSION)
    project.up()
    # Each state says that it was last run as `dev`, whose token works, as does the one in the environment.
    split_off(project, "stranger", "shop", {"gcp:accessToken": "ya29.of-nobody"})
    copies = {"good": "shop", "other-key": "shop", "locked-token": "shop", "secret": "vault", "locked": "vault"}
    for stack, cluster in copies.items():
        split_off(project, stack, cluster, own)
    write_stack_file(project, "locked-token", {"gcp:accessToken": {"secure": "v1:AAAAAAAAAAAAAAAA:AAAA"}})
    for stack in ("other-key", "locked", "locked-token"):
        for file in (state_file(project, stack), project.path / f"Pulumi.{stack}.yaml"):
            replace_in(file, stacks.SALT, stacks.SALT.replace("Wd1z", "AAAA"))
    for stack in ("other-key", "locked"):
        replace_in(state_file(project, stack), '"credentialKey"', '"unused"')
    split_off(project, "damaged", "shop", own)
    replace_in(state_file(project, "damaged"), '"cluster":', '"x":')
    split_off(project, "cut", "shop", own)
    state_file(project, "cut").write_text('{"version": 3, "checkp')
    write_stack_file(project, "never-made")
    write_stack_file(project, "dev copy")
    # Without the sandbox's own `pulumi`, which would create the stack that is missing.
    env = {"PATH": project.env["PATH"].partition(os.pathsep)[2]}

    result = project.cli("status", "--all", "--json", env=env, ok=False)
    found = result.json()
    errors = {stack: json.dumps(error) for stack, error in found["errors"].items()}
    assert (result.code, list(found["statuses"])) == (1, ["dev", "good", "other-key", "secret"]), errors
    assert all(each["ready"] for each in found["statuses"].values())
    assert found["statuses"]["good"]["clusters"][0]["lifecycle"]["pools"][-1]["nodes"] == {VERSION: 3}
    assert SECRET_VERSION not in result
    reasons = {
        "cut": "checkpoint",
        "damaged": "state is damaged",
        "dev copy": "not a stack's name",
        "locked": "passphrase",
        "locked-token": "passphrase",
        "never-made": "has no stack never-made",
        "stranger": "gcp:accessToken has expired or is not valid",
    }
    assert {stack: errors[stack] for stack in errors if reasons[stack] not in errors[stack]} == {}

    for stack in (*reasons, "dev", "other-key", "secret"):
        (project.path / f"Pulumi.{stack}.yaml").unlink()
    assert f"good shop ready {VERSION} {VERSION} (3)" in project.cli("status", "--all", "--check")
    project.cloud.control("set-node-health", cluster="shop", pool="work", ready=False, count=1)
    result = project.cli("status", "--all", "--check", ok=False)
    assert (result.code, "good, shop: pool work: waiting, 2 of 3 nodes Ready" in result) == (3, True)

    tokens = {"good": own["gcp:accessToken"], "stranger": "ya29.of-nobody"}
    overview = status_all(
        Stack(name, {}, gcp={"accessToken": token}, env=project.env) for name, token in tokens.items()
    )
    assert overview.statuses["good"].clusters[0].lifecycle.version == VERSION
    assert isinstance(overview.errors["stranger"], BadCredentials)
