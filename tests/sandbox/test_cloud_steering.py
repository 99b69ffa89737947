"""What a user tells the sandbox itself: worlds, the faults' settings, and controls."""

import re
from pathlib import Path

import pytest

from steady_gke.sandbox.cloud import FAULTS, Request
from steady_gke.sandbox.cloud.controls import CONTROLS
from steady_gke.sandbox.cloud.faults import parse_fault
from steady_gke.sandbox.cloud.world import World
from support.cloud_caller import REGION, SHOP, WORK, Caller, running

EMAIL = "orders@acme-demo.iam.gserviceaccount.com"
SUBNET = "projects/acme-demo/regions/europe-west4/subnetworks/more"
NETWORK = "projects/acme-demo/global/networks/shop-net"
PLACED = {"network": "shop-net", "subnetwork": "shop-nodes"}


def subnet(**fields):
    return {"subnetworks": [{"name": "a", "cidr": "10.0.0.0/20", **fields}]}


def live_cluster(path=SHOP, **fields):
    return {"live": {"clusters": {path: {**PLACED, **fields}}}}


def live_pool(**fields):
    return live_cluster(nodePools=[{"name": "work", **fields}])


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"subnets": []}, "no key named 'subnets'. Did you mean subnetworks?"),
        ({"subnetworks": None}, "subnetworks: It must be a list, not None."),
        ({"subnetworks": ["a"]}, "subnetworks.0: It must be a mapping, not 'a'."),
        ({"subnetworks": [{"name": "a"}]}, "subnetworks.0.cidr: It is required."),
        (subnet(cidr="10.0.0.0"), "subnetworks.0.cidr: It must be a range such as"),
        (subnet(ranges={"pods": "300.0.0.0/40"}), "subnetworks.0.ranges.pods: It must be a range"),
        (subnet(name="a/b"), "subnetworks.0.name: It must be a name"),
        (subnet(region="us-west2"), "subnetworks.0: The world has no location us-west2. Add its region"),
        ({"zones": {"us-west2": "a,b"}}, "zones.us-west2: It must be the zones' letters"),
        ({"groups": "a@example.com"}, "groups: It must be a list"),
        ({"service_accounts": ["nodes"]}, "service_accounts.0: It must be an email address"),
        ({"disabled_services": ["container"]}, "disabled_services.0: It must be an API"),
        ({"denied_permissions": ["roles/viewer"]}, "denied_permissions.0: It must be a permission"),
        ({"quotas": {"cpus": 1}}, "quotas.cpus: It must be a metric"),
        ({"quotas": {"CPUS": "nan"}}, "quotas.CPUS: It must be a finite number"),
        ({"durations": {"CREATE_CLUSTERS": 1}}, "Did you mean CREATE_CLUSTER?"),
        ({"durations": {"*": "5m"}}, "durations.*: It must be a number, not '5m'."),
        ({"durations": {"*": 1e30}}, "durations.*: It must be less than"),
        ({"versions": ["1.34"]}, "versions.0: It must be a whole version"),
        ({"versions": []}, "versions: "),
        ({"default_version": "1.99.0-gke.1"}, "Add 1.99.0-gke.1 to `versions`"),
        ({"live": {"cluster": {}}}, "live: There is no key named 'cluster'. Did you mean clusters?"),
        ({"live": {"accounts": [EMAIL]}}, "live.accounts: It must be a mapping"),
        ({"live": {"accounts": {EMAIL: {"disabled": "no"}}}}, f"live.accounts.{EMAIL}: It is not a ServiceAccount"),
        ({"live": {"policies": {"projects/acme-demo": {"bindings": [{"members": ["user:a"]}]}}}}, "needs a role"),
        ({"live": {"compute": {"more": {}}}}, "live.compute.more: It must be the path of"),
        ({"live": {"compute": {SUBNET: {"network": NETWORK}}}}, "ipCidrRange"),
        ({"live": {"compute": {SUBNET: {"secondaryIpRanges": [{}]}}}}, "rangeName"),
        (live_cluster("shop"), "live.clusters.shop: It must be projects/P/"),
        (live_cluster(SHOP.replace("west4", "west9")), "no location europe-west9"),
        (live_cluster(network="other"), f'live.clusters.{SHOP}: Network "other" does not exist'),
        (live_cluster(name="other"), "its path ends in shop"),
        (live_cluster(labels={}), 'Unknown name "labels"'),
        (live_cluster(currentMasterVersion="1"), "needs a currentMasterVersion such as"),
        (live_cluster(networkConfig={"subnetwork": SUBNET}), "needs a networkConfig.network"),
        (live_cluster(nodePools={"work": {}}), "nodePools must be a list"),
        (live_pool(name=None), "The pool needs a name"),
        (live_pool(_size="many"), "whole number of nodes"),
        (live_pool(_size=10**6), "from 0 to 1000"),
        (live_pool(config={"taints": [{"key": "a"}]}), "a key and an effect"),
    ],
)
def test_a_bad_world_is_explained(world, words):
    with pytest.raises(ValueError, match=re.escape(words)) as caught:
        Caller(**world)
    assert len(str(caught.value).splitlines()) == 2


def test_a_world_needs_to_say_little_and_may_quote_its_numbers():
    world = live_pool(_size="2", config={"diskSizeGb": "50"})
    world["live"]["accounts"] = {EMAIL: {"displayName": "Orders"}}
    caller = Caller(**world, quotas={"CPUS": "24"}, durations={"DELETE_NODE_POOL": "15"})
    (account,) = caller.call("iam", "GET", "projects/acme-demo/serviceAccounts")["accounts"]
    assert (account["email"], account["displayName"]) == (EMAIL, "Orders")
    caller.call("iam", "DELETE", account["name"])
    assert (len(caller.ready_nodes()), caller.gke("GET", WORK)["config"]["diskSizeGb"]) == (6, 50)
    caller.do("DELETE", WORK)
    assert caller.clock.elapsed == 15


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("stokout", "Did you mean stockout?"),
        (3, "no fault named '3'"),
        ("stockout:zones=a", "no setting 'zones=a'"),
        ("stockout:times=1.5", "times of the fault stockout must be a whole number"),
        ("stockout:on=node", "one of any, cluster, pool"),
        ("stockout:zone=b", "a zone such as"),
        ("stockout:cluster=shop,times", "a name of"),
        ("slow-grant:minutes=5m", "must be a number"),
        ("sparse-response:rate=50", "from 0 to 1"),
        ("hold:write=0", "from 1 on"),
        ("fail:path=(", "not a regular expression"),
        ("fail:service=gke", "one of container, compute"),
        ("fail:method=create", "one of GET, POST"),
        ("fail:status=200", "from 400 to 599"),
    ],
)
def test_a_bad_fault_is_explained(fault, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        Caller(fault)


def test_spaces_around_a_faults_parts_mean_nothing():
    assert parse_fault(" stockout : on = pool , times = 2\r\n") == parse_fault("stockout:on=pool,times=2")


@pytest.mark.parametrize("name", FAULTS)
def test_the_listed_defaults_of_a_fault_can_be_typed(name):
    typed = re.sub(r"\|[\w|]+", "", FAULTS[name].usage)
    assert parse_fault(f"{name}:{typed}") == parse_fault(name)


def test_controls_edit_the_cloud_over_http():
    caller = running(resourceLabels={"env": "test"})
    for name, arguments in {
        "autoscale": {"pool": "work", "nodes": 7},
        "auto-upgrade": {"version": "1.35.1-gke.1000"},
        "edit": {"patch": {"resourceLabels": {"env": "oops"}}},
        "delete": {"pool": "default-pool"},
        "set-node-health": {"pool": "work", "ready": False, "count": 1},
    }.items():
        assert caller.steer("POST", f"controls/{name}", {"cluster": "shop", **arguments}) == (200, {})
    cluster = caller.gke("GET", SHOP)
    (pool,) = cluster["nodePools"]
    assert (pool["initialNodeCount"], pool["version"], len(caller.ready_nodes())) == (7, "1.35.1-gke.1000", 20)
    assert cluster["resourceLabels"] == {"env": "oops"}


@pytest.mark.parametrize(
    ("control", "arguments", "words"),
    [
        ("autoscal", {}, "Did you mean autoscale?"),
        ("autoscale", {"cluster": "shop", "nodes": 1}, "pool: It is required."),
        ("autoscale", {"cluster": "shop", "pool": "wrok", "nodes": 1}, "Did you mean work?"),
        ("autoscale", {"cluster": "shop", "pool": "work", "nodes": 10**9}, "nodes: It must be less than"),
        ("auto-upgrade", {"cluster": "shop", "version": "latest"}, "version: It must be a whole version"),
        ("start-operation", {"cluster": "shop", "type": "UPGRADE"}, "operationType"),
        ("start-operation", {"cluster": "shop", "pool": "none"}, "The pools are: default-pool, work."),
        ("start-operation", {"cluster": "shop", "minutes": -1}, "minutes: It must be greater"),
        ("edit", {"cluster": "shop", "patch": {"locations": 3}}, "'locations' (array)"),
        ("edit", {"cluster": "shop", "patch": {"status": None}}, "needs a status"),
        ("edit", {"cluster": "shop", "patch": {"name": "other"}}, "cannot change name"),
        ("edit", {"cluster": "shop", "pool": "work", "patch": {"version": "new"}}, "needs a version"),
        ("edit", {"cluster": "shop", "pool": "work", "patch": {"labels": {}}}, 'Unknown name "labels"'),
        ("add-account", {"mail": EMAIL}, "Did you mean email?"),
        ("add-cluster", {"path": "other", "body": PLACED}, "path: It must be projects/P/"),
        ("add-cluster", {"path": f"{REGION}/clusters/other", "body": {}}, 'Network "default" does not exist'),
        ("add-subnetwork", {"name": "more"}, "cidr: It is required."),
        ("change-world", {"subnetworks": []}, "Use the control add-subnetwork."),
        ("change-world", {"model": 1}, "no key named 'model'"),
        ("delete", {}, "Give a `cluster`"),
    ],
)
def test_a_bad_control_is_explained_and_changes_nothing(control, arguments, words):
    caller = running()
    before = caller.cloud.clusters(), caller.cloud.inventory(), caller.cloud.operations()
    status, body = caller.steer("POST", f"controls/{control}", arguments)
    assert status == 400
    assert words in body["error"]["message"]
    assert (caller.cloud.clusters(), caller.cloud.inventory(), caller.cloud.operations()) == before


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'{"fault": "stockout"}', 200),
        (b'\xef\xbb\xbf{"fault": "stockout"}\r\n', 200),
        (b"stockout", 400),
        (b"[]", 400),
    ],
)
def test_a_body_is_json_whatever_curl_calls_it(body, status):
    cloud, form = Caller().cloud, {"Content-Type": "application/x-www-form-urlencoded"}
    assert cloud.handle(Request("POST", "/sandbox/v1/faults", {}, form, body)).status == status
    assert len(cloud.faults) == (status == 200)


def test_the_manual_names_every_fault_control_and_key():
    page = (Path(__file__).parents[2] / "docs/sandbox.md").read_text()
    assert [name for name in (*FAULTS, *CONTROLS, *World.model_fields) if f"`{name}`" not in page] == []
