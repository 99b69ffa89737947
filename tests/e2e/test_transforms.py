"""The option `transforms` and its kin, which only the real engine applies."""

import json

import pytest

from steady_gke.data import dig
from support import pinned_stack
from support.outcomes import all_writes, listed, pools, program
from support.pinned_stack import FOLDER, restore

SHOP = {
    "regional": False,
    "zones": ["europe-west4-a"],
    "node_pools": [{"name": "work"}],
    "add_master_webhook_firewall_rules": True,
}
SETTING = """
def setting(option, applies):
    def transform(args):
        if (value := applies(args)) is not None:
            setattr(args.opts, option, value)
            return pulumi.ResourceTransformResult(args.props, args.opts)
    return transform
"""


def test_a_transform_that_sets_retain_on_delete_keeps_the_resource_and_one_that_clears_it_has_no_effect(make_project):
    project = make_project()
    text = f"""
def wanted(args):
    if args.type_.startswith("gcp:"):
        return args.type_.endswith("Firewall") or "metricWriter" in args.name

pulumi.runtime.register_resource_transform(setting("retain_on_delete", wanted))
Cluster("shop", BASE | {SHOP})
"""
    project.program(program(SETTING + text))
    project.up()
    assert all(each.get("retainOnDelete") for each in project.state() if each["type"].startswith("gcp:"))
    confirmations = {
        each["inputs"]["resource"]["type"].rpartition(":")[2]: each["inputs"]["retained"]
        for each in listed(project, "GcpConfirmation").values()
    }
    assert confirmations == {"Account": False, "IAMMember": True, "Firewall": True}
    said = project.destroy()
    left = json.dumps(project.cloud.inventory())
    assert ("gke-shop-webhooks" in left, project.cloud.clusters()) == (True, {})
    assert not [each for each in project.cloud.inventory().get("accounts", ()) if "tf-gke-" in each]
    assert "it has the option `retain_on_delete`" in said


@pytest.mark.slow
def test_what_a_transform_sets_on_a_component_reaches_its_children(make_project):
    project = make_project()
    text = f"""
keep = setting("retain_on_delete", lambda args: args.type_.endswith(":NodePool") or None)
guard = setting("protect", lambda args: args.type_.endswith(":NodePool") or None)
outer = pulumi.ComponentResource("test:index:Outer", "outer", None, pulumi.ResourceOptions(transforms=[guard]))
cluster = Cluster("shop", BASE | {SHOP | {"node_pools": []}})
if KEPT:
    NodePool("kept", {{"cluster": cluster}}, pulumi.ResourceOptions(transforms=[keep], deleted_with=cluster))
NodePool("guarded", {{"cluster": cluster, "spot": not KEPT}}, pulumi.ResourceOptions(parent=outer))
"""
    project.program(program(f"KEPT = True\n{SETTING}{text}"))
    project.up()
    for kind in ("PoolClaim", "Pool"):
        kept, guarded = (listed(project, kind)[f"{name}/{name}"] for name in ("kept", "guarded"))
        assert (kept.get("retainOnDelete"), kept.get("protect")) == (True, None)
        assert (guarded.get("retainOnDelete"), guarded.get("protect")) == (None, True)
        assert kept["deletedWith"] == project.urn("Cluster::shop")
    project.program(program(f"KEPT = False\n{SETTING}{text}"))
    assert "protect" in project.up(ok=False)
    assert set(pools(project)) == {"kept", "guarded"}


def test_a_released_programs_transforms_find_the_children_by_the_names_that_they_had(make_project, tmp_path):
    project = restore(FOLDER / "format-1.json", make_project, tmp_path / "pinned")
    account, identity = "orders-api@acme-demo.iam.gserviceaccount.com", "shop/shop/identity/orders-api"
    text = f"""
def keep(args):
    if args.name in ("acme-demo/gke-shop-webhooks", "{identity}/account"):
        # These options lack the aliases, which the release had no need of.
        opts = pulumi.ResourceOptions(provider=args.opts.provider, depends_on=args.opts.depends_on)
        opts.retain_on_delete = True
        return pulumi.ResourceTransformResult(args.props, opts)

pulumi.runtime.register_resource_transform(keep)
pulumi.runtime.register_invoke_transform(lambda args: None)
guard = setting("protect", lambda args: args.name == "{account}" or None)
shop = Cluster("shop", BASE | {pinned_stack.SHOP}, pulumi.ResourceOptions(transforms=[guard]))

import pulumi_kubernetes as k8s
slow = setting("custom_timeouts", lambda args: pulumi.CustomTimeouts("7m") if args.name == "{identity}" else None)
opts = pulumi.ResourceOptions(provider=shop.kubernetes_provider, transforms=[slow])
k8s.core.v1.ServiceAccount("{identity}", metadata={{"name": "namesake"}}, opts=opts)
"""
    project.program(program(SETTING + text))
    project.up()
    assert [each for each in all_writes(project) if not each.endswith("/namesake")] == []
    assert listed(project, "ObjectClaim")[identity].get("retainOnDelete")
    # The program's own resource has the type and the short name of a child, and is seen under that name.
    (namesake,) = (each for each in project.state() if dig(each, "inputs.metadata.name") == "namesake")
    assert dig(namesake, "customTimeouts.create") == 7 * 60
    confirmations = [each["inputs"] for each in listed(project, "GcpConfirmation").values()]
    assert [each["resource"]["type"].rpartition(":")[2] for each in confirmations if each["retained"]] == ["Firewall"]
    assert "protect" in project.destroy(ok=False)
    left = json.dumps(project.cloud.inventory())
    assert (f'"{account}"' in left, "gke-shop-webhooks" in left) == (True, True)
