"""Stacks that a release has written, under today's code."""

import itertools
import json

import pytest

from support.outcomes import all_writes, assert_nothing_left, listed, program, steps
from support.pinned_stack import FOLDER, restore
from support.project import old_cli

# What the next `up` of a stack in format 1 does. None of it writes to the cloud.
MIGRATION = {"create GcpClaim", "create GcpConfirmation", "create GcpReceipt"}
MIGRATION |= {"update ClusterClaim", "update IdentityReady"}
# These store their own URN, which has a shorter name now.
MIGRATION |= {"update ObjectClaim", "update NewAccount"}
# A preview cannot know that the claim's update leaves its revision as it is.
MIGRATION |= {"update ControlPlane", "update Ready"}

FORMAT_1 = sorted(FOLDER.glob("format-1*.json"))
LATER_FORMATS = sorted({*FOLDER.glob("*.json")} - {*FORMAT_1})


@pytest.fixture(params=FORMAT_1, ids=lambda file: file.stem)
def released(request, make_project, tmp_path):
    project = restore(request.param, make_project, tmp_path / "pinned")
    project.clusters = json.loads(request.param.read_text())["clusters"]
    components = {each["type"] for each in project.state() if each["type"].startswith("steady-gke:index:")}
    assert components >= {f"steady-gke:index:{name}" for name in ("Cluster", "NodePool", "WorkloadIdentity", "Asm")}
    return project


def assert_no_iam_or_firewall_left(project):
    left = json.dumps(project.cloud.inventory())
    assert not [name for name in ("orders-api", "shop-nodes@", "reports", "/firewalls/") if name in left]


def ids(project):
    """Returns what a replacement would change, of every resource whose id is its own or its cloud object's."""
    return sorted((each["type"], each["id"]) for each in project.state() if "id" in each and ":Gcp" not in each["type"])


def long_names(project):
    """Returns the names that would push the status out of a terminal of 120 columns."""
    return [name for each in project.state() if len(name := each["urn"].rpartition("::")[2]) > 32]


@pytest.mark.slow
@pytest.mark.parametrize("is_updated", [False, True], ids=["as it is", "after an up"])
@pytest.mark.parametrize("file", LATER_FORMATS, ids=lambda file: file.stem)
def test_a_later_format_shows_no_change_and_is_destroyed_whole(file, is_updated, make_project, tmp_path):
    project = restore(file, make_project, tmp_path / "pinned")
    before, inventory = ids(project), project.cloud.inventory()
    assert project.cloud.clusters()
    if is_updated:
        project.up("--expect-no-changes", preview=True)
    else:
        project.refresh("--expect-no-changes")
    assert (all_writes(project), project.cloud.inventory(), ids(project)) == ([], inventory, before)
    project.destroy()
    assert_nothing_left(project)
    assert_no_iam_or_firewall_left(project)


def test_it_refreshes_and_is_destroyed_without_an_up(released):
    released.refresh("--expect-no-changes")
    assert all_writes(released) == []
    released.destroy()
    assert_nothing_left(released)
    assert_no_iam_or_firewall_left(released)


def test_its_next_up_adds_claims_and_shortens_names_without_a_write_and_the_engine_then_deletes_no_grant(released):
    assert {step.rpartition(" ")[0] for step in steps(released)[0]} <= MIGRATION
    before = ids(released)
    assert long_names(released)
    released.up()
    assert (ids(released), long_names(released)) == (before, [])
    released.preview("--expect-no-changes")
    assert all_writes(released) == []
    ours = [each for each in released.state() if each["type"].endswith((":Account", ":IAMMember", ":Firewall"))]
    assert ours
    assert all(each.get("retainOnDelete") for each in ours)
    released.destroy()
    assert_nothing_left(released)
    assert_no_iam_or_firewall_left(released)


def test_before_that_up_an_edit_that_would_have_the_engine_delete_the_node_service_account_is_refused(released):
    before = released.cloud.inventory()
    email = released.cloud.cluster("shop")["nodePools"][-1]["config"]["serviceAccount"]
    released.configure({"shop": released.clusters["shop"] | {"service_account_name": None, "service_account": email}})
    assert f"would delete the node service account {email}" in released.up(ok=False)
    assert released.cloud.inventory() == before


@pytest.mark.slow
def test_before_that_up_another_provider_deletes_nothing(released):
    before = released.cloud.inventory()
    released.configure({"shop": released.clusters["shop"] | {"gcp_provider": {"billing_project": "acme-demo"}}})
    assert ("has another gcp.Provider" in released.up(ok=not old_cli())) == old_cli()
    assert (all_writes(released), released.cloud.inventory()) == ([], before)
    released.configure(released.clusters)
    released.up()


@pytest.mark.slow
def test_its_first_edit_of_a_clusters_default_reaches_its_pools(released):
    released.configure({"shop": released.clusters["shop"] | {"insecure_kubelet_readonly_port_enabled": True}})
    assert "of cluster shop will change (rolls nodes): config.kubeletConfig.insecureKubelet" in steps(released)[1]
    released.up()
    live = {pool["name"]: pool["config"]["kubeletConfig"] for pool in released.cloud.cluster("shop")["nodePools"]}
    opened = [name for name, kubelet in live.items() if kubelet.get("insecureKubeletReadonlyPortEnabled")]
    assert len(opened) == len(listed(released, "Pool")) > 0
    released.preview("--expect-no-changes")


def test_recover_mends_the_state_that_pulumi_saves_when_a_target_splits_the_new_names(released):
    if old_cli():
        pytest.skip("an old CLI stops before it saves such a state")
    before, inventory = ids(released), released.cloud.inventory()
    assert "duplicate resource" in released.up("--target", "**:Preflight::**", ok=False)
    assert "deduplicated shop" in released.cli("recover", "--yes")
    released.up()
    assert (all_writes(released), released.cloud.inventory(), ids(released)) == ([], inventory, before)


def renamed(project, how, **more):
    """Moves the cluster to the key `store`, in the stack config or in a program with Pulumi's own options."""
    shop = project.clusters["shop"] | {"name": "shop"} | more
    if how == "renamed_from":
        project.configure({"store": shop | {"renamed_from": "shop"}})
    elif how == "alias":
        opts = "pulumi.ResourceOptions(aliases=[pulumi.Alias(name='shop')], protect=True)"
        project.program(program(f"Cluster('store', BASE | {shop}, {opts})"))
    else:
        project.configure({"shop": shop})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "first_run"),
    [
        *itertools.product(["same key", "renamed_from"], ["failed", "targeted"]),
        *itertools.product(["alias"], ["whole", "failed"]),
    ],
)
def test_the_names_are_taken_with_a_new_key_and_after_a_run_that_renamed_only_some(released, how, first_run):
    before, inventory = ids(released), released.cloud.inventory()
    if first_run == "failed":
        # The node service account comes before the control plane, and the identities after it.
        renamed(released, how, enable_cost_allocation=True)
        released.cloud.add_fault("fail:service=container,only=writes,status=400,times=1")
        released.up(ok=False)
        assert long_names(released)
        assert any("#" in each["urn"] for each in released.state())
        released.cloud.log.clear()
    renamed(released, how)
    if first_run == "targeted":
        grant = next(each["urn"] for each in released.state() if each["type"].endswith(":IAMMember"))
        # An old CLI fails on a resource that has an alias and is not a target.
        released.up("--target", grant, ok=None if old_cli() else True)
        # The engine stops at `Ready`, which depends on claims that are new and not targets.
        released.up("--target", "**:WorkloadIdentity::**", "--target-dependents", ok=None)
        assert long_names(released)
        assert old_cli() or any("#" in each["urn"] for each in released.state())
    released.up()
    assert (all_writes(released), released.cloud.inventory()) == ([], inventory)
    assert (ids(released), long_names(released)) == (before, [])
    released.preview("--expect-no-changes")


@pytest.mark.slow
def test_what_is_named_after_its_cloud_object_is_found_when_the_project_becomes_an_output(released):
    before, inventory = ids(released), released.cloud.inventory()
    plain = "BASE['project_id']"
    for project_id in (f"pulumi.Output.from_input({plain})", plain) * 2:
        inputs = f"BASE | {released.clusters['shop']} | {{'project_id': {project_id}}}"
        released.program(program(f"Cluster('shop', {inputs})"))
        released.up()
        assert (all_writes(released), released.cloud.inventory(), ids(released)) == ([], inventory, before)
