"""What each of Pulumi's resource options makes a component declare."""

import inspect
import json
import re
from pathlib import Path

import pulumi
import pytest

from steady_gke import Cluster, ClusterAuth, FleetMembership, NodePool
from steady_gke.data import UNKNOWN
from steady_gke.desired.default_labels import read_default_labels, with_default_labels
from steady_gke.resources.naming import short_name
from steady_gke.resources.options import OPTIONS, Warned
from steady_gke.resources.plugins import gcp
from support.declaring import declare
from support.project import BASE

NAMES = {"project_id": "acme-demo", "location": "europe-west4", "cluster_name": "shop"}
SHOP = BASE | {"create_service_account": False, "service_account": "default", "node_pools": [{"name": "work"}]}


def cluster(inputs=None, config=None, **options):
    return declare(lambda: Cluster("shop", SHOP | (inputs or {}), pulumi.ResourceOptions(**options)), config=config)


def pool(inputs=None, **options):
    return declare(lambda: NodePool("lone", NAMES | (inputs or {}), pulumi.ResourceOptions(**options)))


def test_the_table_has_every_option_of_the_sdk():
    assert OPTIONS.keys() == inspect.signature(pulumi.ResourceOptions).parameters.keys()
    assert OPTIONS.keys() == {name for name in vars(pulumi.ResourceOptions()) if name != "merge"}


def test_the_manual_has_a_row_for_every_option():
    page = (Path(__file__).parents[3] / "docs/components.md").read_text().partition("## Resource options")[2]
    cells = re.findall(r"^\| (`.*?) \|", page.partition("\n#")[0], re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(OPTIONS)


def test_an_option_that_cannot_be_honoured_is_named_and_changes_nothing():
    values = {
        "replace_on_changes": ["*"],
        "replacement_trigger": "one",
        "delete_before_replace": True,
        "import_": "projects/acme-demo/locations/europe-west4/clusters/shop/nodePools/lone",
        "hide_diffs": ["labels"],
        "version": "1.0.0",
        "plugin_download_url": "http://127.0.0.1/",
        "env_var_mappings": {"A": "B"},
    }
    assert {name for name, each in OPTIONS.items() if isinstance(each, Warned)} - values.keys() == {
        "hooks",
        "replace_with",
    }
    plain, found = pool(), pool(**values)
    assert plain.warnings == []
    assert sorted(re.findall(r"The option `(\w+)`", " ".join(found.warnings))) == sorted(values)
    assert [each for each in found.requests if each.custom] == [each for each in plain.requests if each.custom]


def test_merged_options_that_ask_for_nothing_are_quiet():
    merged = pulumi.ResourceOptions.merge(pulumi.ResourceOptions(), pulumi.ResourceOptions(protect=False))
    assert declare(lambda: NodePool("lone", NAMES, merged)).warnings == []


@pytest.mark.parametrize("name", ["id", "urn"])
def test_an_option_that_reads_is_refused_by_name(name):
    with pytest.raises(pulumi.RunError, match=rf"lone\.opts\.{name}: .*adopt"):
        pool(**{name: "lone"})


def test_ignore_changes_is_the_input():
    listed = cluster(
        {
            "ignore_changes": ["cluster_resource_labels", "release_channel"],
            "node_pools": [{"name": "work", "ignore_changes": ["max_count", "labels"]}],
        }
    )
    names = ["releaseChannel", "node_pools[0].max_count", "nodePools[*].labels", "name", "node_pools[1].spot", "colour"]
    found = cluster({"ignore_changes": ["cluster_resource_labels"]}, ignore_changes=names)
    for kind in ("ControlPlane", "Pool"):
        assert found.props(kind)["body"] == listed.props(kind)["body"]
    assert re.findall(r"`(\S+)` in the option `ignore_changes` has no effect", " ".join(found.warnings)) == names[3:]
    assert not any(each.ignoreChanges for each in found.requests)


def test_custom_timeouts_are_the_input_which_wins():
    found = cluster({"timeouts": {"delete": "5m"}}, custom_timeouts=pulumi.CustomTimeouts("1h30m", "soon", "9m", "1m"))
    for kind in ("ControlPlane", "Pool"):
        assert found.props(kind)["timeouts"] == {"create": 5400, "update": 2700, "delete": 300}
    assert re.findall(r"`(\w+)` in the option `custom_timeouts`", " ".join(found.warnings)) == [
        "update",
        "delete",
        "read",
    ]


def test_an_attachment_takes_timeouts_and_says_what_it_has_no_input_for():
    opts = pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(create="2m"), ignore_changes=["location"])
    found = declare(lambda: FleetMembership("fleet", NAMES, opts))
    assert found.props("Membership")["timeouts"]["create"] == 120
    assert found.warnings == ["The option `ignore_changes` has no effect on this kind of component."]
    assert opts.ignore_changes == ["location"]


@pytest.mark.parametrize("for_the_stack", [False, True])
def test_a_transformation_sees_the_inputs_once_and_may_change_only_what_replaces_nothing(for_the_stack):
    seen, inputs = [], SHOP | {"cluster_resource_labels": {"env": "dev"}}

    def edit(args):
        if args.type_ == "steady-gke:index:Cluster":
            seen.append(args.props["name"])
            args.props["cluster_resource_labels"]["team"] = "shop"
            args.props["node_pools"][0]["spot"] = True
            return pulumi.ResourceTransformationResult({**args.props, "name": "other", "tags": {}}, args.opts)
        return None

    def program():
        if for_the_stack:
            pulumi.runtime.register_stack_transformation(edit)
        Cluster("shop", inputs, pulumi.ResourceOptions(transformations=[] if for_the_stack else [edit]))

    found = declare(program)
    body = found.props("ControlPlane")["body"]
    assert (body["name"], body["resourceLabels"]) == ("shop", {"env": "dev", "team": "shop"})
    assert not found.props("Pool")["body"]["config"]["spot"]
    assert set(re.findall(r"transformation's `(\w+)` has no", " ".join(found.warnings))) == {
        "name",
        "node_pools",
        "tags",
    }
    assert (seen, found.props("Cluster"), inputs["cluster_resource_labels"]) == (["shop"], {}, {"env": "dev"})


@pytest.mark.parametrize(
    ("key", "value"),
    [("labels", {"cost": "shop"}), ("labels", {"workload": "any"}), ("labels", None), ("ignore_changes", ["spot"])],
)
def test_a_transformation_that_would_take_away_from_an_input_has_no_effect(key, value):
    def overwrite(args):
        if args.type_.endswith(":NodePool"):
            return pulumi.ResourceTransformationResult({**args.props, key: value}, args.opts)
        return None

    own = {"labels": {"workload": "batch"}, "ignore_changes": ["service_account"]}
    found = pool(own, transformations=[overwrite])
    assert found.props("Pool")["body"] == pool(own).props("Pool")["body"]
    assert [each for each in found.warnings if f"`{key}` has no effect" in each and "only add" in each]


@pytest.mark.parametrize(("own", "is_retained"), [(None, True), (False, False)])
def test_retain_on_delete_reaches_a_component_whose_parent_is_one(own, is_retained):
    def program():
        shop = Cluster("shop", SHOP, pulumi.ResourceOptions(retain_on_delete=True))
        NodePool("lone", {"cluster": shop}, pulumi.ResourceOptions(parent=shop, retain_on_delete=own))

    found = declare(program)
    assert {found.request(kind, "lone/lone").retainOnDelete for kind in ("PoolClaim", "Pool")} == {is_retained}


def retaining(ending):
    def retain(args):
        args.opts.retain_on_delete = args.type_.endswith(ending) or None

    return retain


@pytest.mark.parametrize(
    ("ending", "kinds"),
    [(":Cluster", {"ClusterClaim", "ControlPlane", "PoolClaim", "Pool"}), (":NodePool", {"PoolClaim", "Pool"})],
)
def test_retain_on_delete_from_a_transformation_reaches_the_claims(ending, kinds):
    found = cluster(transformations=[retaining(ending)])
    all_kinds = ("ClusterClaim", "ControlPlane", "PoolClaim", "Pool")
    assert {kind for kind in all_kinds if found.request(kind).retainOnDelete} == kinds


@pytest.mark.parametrize("kind", ["ControlPlane", "Pool"])
def test_retain_on_delete_on_what_a_claim_would_still_delete_is_refused(kind):
    with pytest.raises(pulumi.RunError, match=f"retain_on_delete` is set on the {kind} .* alone"):
        cluster(transformations=[retaining(f":{kind}")])


def test_no_transformation_makes_the_engine_delete_a_kubernetes_object():
    found = cluster({"stub_domains": {"corp.example": ["10.9.0.2"]}}, transformations=[retaining("nothing")])
    assert found.request("ConfigMapPatch").retainOnDelete


SHARING = {
    "add_master_webhook_firewall_rules": True,
    "workload_identities": [{"name": "orders", "roles": ["roles/pubsub.subscriber"]}],
}
RULE = "acme-demo/gke-shop-webhooks"


def picking(name, **options):
    """Returns a transformation that drops the aliases too."""

    def pick(args):
        if args.name == name and ":Gcp" not in args.type_:
            opts = pulumi.ResourceOptions(parent=args.opts.parent, **options)
            return pulumi.ResourceTransformationResult(args.props, opts)
        return None

    return pick


@pytest.mark.parametrize("name", [RULE, short_name(RULE)])
def test_a_transformation_retains_or_protects_a_child_by_either_name(name):
    found = cluster(SHARING, transformations=[picking(name, retain_on_delete=True, protect=True)])
    assert found.props("GcpClaim", short_name(RULE))["retained"]
    # The confirmation deletes the rule, before the engine comes to the rule's own entry.
    assert found.request("Firewall").protect
    assert found.request("GcpConfirmation", short_name(RULE)).protect


def test_a_transformation_finds_any_child_by_its_released_name_and_cannot_take_its_aliases():
    picks = [
        picking("shop/shop/identity/orders/account", retain_on_delete=True),
        picking(RULE, ignore_changes=["allows"]),
    ]
    plain, found = cluster(SHARING), cluster(SHARING, transformations=picks)
    assert found.request("ObjectClaim").retainOnDelete
    assert found.request("Firewall").ignoreChanges == ["allows"]
    for kind in ("ObjectClaim", "Firewall"):
        assert found.request(kind).aliases == plain.request(kind).aliases != []


def test_depends_on_and_protect_reach_every_child():
    def program():
        first = pulumi.CustomResource("test:index:Thing", "first")
        NodePool("lone", NAMES, pulumi.ResourceOptions(depends_on=[first], protect=True))

    found = declare(program)
    for each in map(found.request, ("NodePool", "Preflight", "PoolClaim", "Pool")):
        assert each.protect
        assert any(urn.endswith("::first") for urn in each.dependencies)
    assert found.props("Pool")["this_run"]["protect"] is True


def test_additional_secret_outputs():
    async def program():
        opts = pulumi.ResourceOptions(additional_secret_outputs=["name", "kubeconfigRaw"])
        shop, lone, auth = Cluster("shop", SHOP, opts), NodePool("lone", NAMES, opts), ClusterAuth("auth", NAMES, opts)
        return [
            await each.is_secret() for each in (shop.name, shop.outputs["name"], lone.name, shop.location, auth.host)
        ]

    found = declare(program)
    assert found.result == [True, True, True, False, False]
    assert sorted(re.findall(r"`(\w+)` in the option", " ".join(found.warnings))) == [
        "kubeconfig_raw",
        "kubeconfig_raw",
        "name",
    ]


DEFAULTS = {"gcp:defaultLabels": json.dumps({"env": "any", "cost": 7, "Bad": "x"})}


def test_default_labels_reach_the_cluster_and_no_node():
    inputs = {"cluster_resource_labels": {"env": "dev"}}
    plain, found = cluster(inputs), cluster(inputs, DEFAULTS)
    assert found.props("ControlPlane")["body"] == plain.props("ControlPlane")["body"] | {
        "resourceLabels": {"env": "dev", "cost": "7"}
    }
    assert found.props("ClusterClaim")["digest"] != plain.props("ClusterClaim")["digest"]
    assert [found.props(kind) for kind in ("Pool", "PoolClaim")] == [
        plain.props(kind) for kind in ("Pool", "PoolClaim")
    ]
    assert len([each for each in found.warnings if "gcp:defaultLabels.Bad" in each]) == 1


def test_default_labels_wait_for_the_end_of_an_adoption():
    found = cluster({"adopt": True}, DEFAULTS)
    assert found.props("ControlPlane")["body"]["resourceLabels"] == {}
    assert any("once `adopt` is removed" in each for each in found.warnings)


def test_an_explicit_providers_default_labels_stand_in_place_of_the_stacks():
    def program():
        provider = gcp.Provider("mine", default_labels={"team": "shop"})
        Cluster("shop", SHOP, pulumi.ResourceOptions(providers=[provider]))

    assert declare(program, config=DEFAULTS).props("ControlPlane")["body"]["resourceLabels"] == {"team": "shop"}


@pytest.mark.parametrize(
    ("raw", "labels", "warnings"),
    [
        (None, {}, 0),
        (" ", {}, 0),
        ('\ufeff{"a": "b"}\r\n', {"a": "b"}, 0),
        ("a=b", {}, 1),
        ({"a": UNKNOWN}, UNKNOWN, 0),
    ],
)
def test_default_labels_in_any_form(raw, labels, warnings):
    found, said = read_default_labels(raw)
    assert (with_default_labels({"resourceLabels": {}}, found), len(said)) == ({"resourceLabels": labels}, warnings)
