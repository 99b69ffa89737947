import copy
import json
from pathlib import Path

import pytest

from steady_gke.data import UNKNOWN, ClusterRef
from steady_gke.reconcile.preflight.checks import Report
from steady_gke.reconcile.preflight.plan import check_cluster, check_pool
from support.simulation import Simulation

REF = ClusterRef("acme-demo", "europe-west4", "shop")
ACCOUNT = "nodes@acme-demo.iam.gserviceaccount.com"
GROUP = "gke-security-groups@example.com"
A, B, C = (f"europe-west4-{letter}" for letter in "abc")
PARITY = Path(__file__).parents[2] / "data" / "parity"
T4 = [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": "1"}]


def cluster(policy=None, **fields):
    ranges = {"useIpAliases": True, "clusterSecondaryRangeName": "pods", "servicesSecondaryRangeName": "services"}
    return {
        "name": "shop",
        "network": "projects/acme-demo/global/networks/shop-net",
        "subnetwork": "projects/acme-demo/regions/europe-west4/subnetworks/shop-nodes",
        "ipAllocationPolicy": ranges | (policy or {}),
        "releaseChannel": {"channel": "REGULAR"},
        "nodePools": [{"name": "default-pool"}],
        **fields,
    }


def pool(name="web", nodes=1, most=None, config=None, **fields):
    size = {"initialNodeCount": nodes, "autoscaling": {"enabled": True, "maxNodeCount": most}} if most else {}
    config = {"machineType": "e2-standard-4", **(config or {})}
    return {"name": name, "config": config, **(size or {"nodeCount": nodes}), **fields}


def subnets(cidr="10.0.0.0/20", **ranges):
    ranges = {"pods": "10.4.0.0/14", "services": "10.8.0.0/20"} | ranges
    return {"subnetworks": [{"name": "shop-nodes", "cidr": cidr, "ranges": ranges}]}


def before_create(wanted=None, *pools, world=None, faults=(), **options):
    simulation = Simulation(world, faults)
    report = check_cluster(simulation.google, REF, wanted or cluster(), None, pools=pools, **options)
    assert not simulation.writes()
    return report


def running(world=None, **fields):
    """A cluster with the pool `web`, of one node in each of three zones."""
    simulation = Simulation(world)
    web = {"name": "web", "initialNodeCount": 1, "config": {"machineType": "e2-standard-4"}}
    body = {"cluster": cluster(nodePools=[web], **fields)}
    simulation.google.call("container", "POST", f"{REF.parent}/clusters", body)
    simulation.clock.sleep(3600)
    live = simulation.google.get("container", REF.path)
    return simulation, live, live["nodePools"][0]


def paths(problems):
    return [problem.path for problem in problems]


def test_a_sound_plan_passes_and_reads_each_thing_once():
    simulation = Simulation({"service_accounts": [ACCOUNT]})
    pools = [pool(name, most=5, config={"serviceAccount": ACCOUNT}) for name in "abcdef"]
    wanted = cluster(authenticatorGroupsConfig={"enabled": True, "securityGroup": GROUP})
    assert check_cluster(simulation.google, REF, wanted, None, pools=pools) == Report()
    read = [(entry.service, entry.path, str(entry.body)) for entry in simulation.cloud.log]
    assert len(read) == len(set(read))
    assert {entry.service for entry in simulation.cloud.log} >= {"serviceusage", "compute", "iam", "cloudidentity"}


def test_what_is_absent_stops_a_write_but_not_a_preview():
    report = before_create(
        cluster(
            {"servicesSecondaryRangeName": "svc", "additionalPodRangesConfig": {"podRangeNames": ["more"]}},
            authenticatorGroupsConfig={"enabled": True, "securityGroup": GROUP},
            fleet={"project": "acme-fleet"},
        ),
        pool(config={"serviceAccount": ACCOUNT}, networkConfig={"podRange": "edge"}),
        pool("typo", config={"machineType": "e2-standrad-4"}),
        world={"groups": [], "disabled_services": ["acme-fleet/gkehub.googleapis.com"]},
    )
    assert paths(report.absent) == [
        "ip_range_services",
        "additional_ip_range_pods",
        "fleet_project",
        "authenticator_security_group",
        "service_account",
        "node_pools[web].pod_range",
    ]
    assert report.absent[0].message.endswith("no secondary range named svc. It has pods, services.")
    assert set(report.absent) < set(report.errors)
    assert paths(report.at_preview().errors) == ["node_pools[typo].machine_type"]
    assert paths(report.at_preview().warnings) == paths(report.absent)


@pytest.mark.parametrize(
    ("wanted", "world", "path", "text"),
    [
        (cluster(subnetwork="other"), {}, "subnetwork", "regions/europe-west4/subnetworks/other does not exist"),
        (cluster(network="other"), {}, "network", "in the network shop-net, not in other"),
        (cluster(), {"disabled_services": ["container.googleapis.com"]}, "project_id", "gcloud services enable"),
        (
            cluster({"additionalIpRangesConfigs": [{"subnetwork": "second", "podIpv4RangeNames": ["p"]}]}),
            {},
            "additional_ip_ranges_config",
            "subnetworks/second does not exist",
        ),
        (
            cluster(subnetwork="projects/host/regions/europe-west4/subnetworks/s", ipAllocationPolicy={}),
            {
                "subnetworks": [{"project": "host", "name": "s", "cidr": "10.0.0.0/20"}],
                "disabled_services": ["host/container.googleapis.com"],
            },
            "network_project_id",
            "off in the project host",
        ),
        (cluster(initialClusterVersion="1.20"), {}, "kubernetes_version", "It offers 1.3"),
    ],
)
def test_one_flaw_is_one_error(wanted, world, path, text):
    (error,) = before_create(wanted, pool(), world=world).errors
    assert (error.path, text in error.message) == (path, True)


def test_a_service_account_that_this_run_creates_is_not_missing():
    assert before_create(None, pool(config={"serviceAccount": ACCOUNT}), pending_accounts=[ACCOUNT]) == Report()


def test_a_pod_range_too_small_to_start_shows_the_arithmetic():
    (error,) = before_create(None, pool(nodes=2), world=subnets(pods="10.4.0.0/22")).errors
    assert str(error).startswith(
        "ip_range_pods: The Pod range pods (10.4.0.0/22) can give 1024 addresses, too few to start: "
        "6 nodes in web x 256 (a /24 for 110 Pods) = 1536."
    )


def test_a_range_that_is_exactly_full_leaves_no_room_to_upgrade():
    wanted = cluster(locations=[A], defaultMaxPodsConstraint={"maxPodsPerNode": "56"})
    report = before_create(wanted, pool(nodes=2), world=subnets(pods="10.4.0.0/24"))
    assert (report.errors, paths(report.warnings)) == ((), ["ip_range_pods"])
    assert "1 node to upgrade web x 128 (a /25 for 56 Pods) = 384" in report.warnings[0].message


@pytest.mark.parametrize(
    ("pools", "world", "errors", "warnings"),
    [
        ([pool(most=100)], subnets(pods="10.4.0.0/16"), [], ["ip_range_pods"]),
        ([pool(), pool("api")], subnets(pods="10.4.0.0/22"), ["ip_range_pods"], []),
        ([pool(nodes=5)], subnets("10.0.0.0/28"), ["subnetwork"], []),
        ([pool(nodes=4)], subnets("10.0.0.0/28"), [], ["subnetwork"]),
        ([pool(nodes=2, maxPodsConstraint={"maxPodsPerNode": "64"})], subnets(pods="10.4.0.0/22"), [], []),
        ([pool(upgradeSettings={"strategy": "BLUE_GREEN"})], subnets(pods="10.4.0.0/22"), [], ["ip_range_pods"]),
        (
            [pool(), pool("edge", networkConfig={"podRange": "edge"})],
            subnets(pods="10.4.0.0/22", edge="10.9.0.0/23"),
            ["node_pools[edge].pod_range"],
            [],
        ),
    ],
)
def test_range_sizes(pools, world, errors, warnings):
    report = before_create(None, *pools, world=world)
    assert (paths(report.errors), paths(report.warnings)) == (errors, warnings)


def test_the_first_pools_nodes_count_too():
    wanted = cluster(nodePools=[{"name": "default-pool", "initialNodeCount": 2}])
    assert paths(before_create(wanted, world=subnets(pods="10.4.0.0/22")).errors) == ["ip_range_pods"]


def test_machines_and_gpus_in_the_zones():
    world = {"unavailable": {B: ["e2-standard-4"], C: ["nvidia-tesla-t4"]}}
    keys = ["node_pools[web].machine_type", "node_pools[web].accelerator_type"]
    gpu_pool = pool(config={"accelerators": T4})
    unplaced = before_create(None, gpu_pool, world=world)
    assert (unplaced.errors, paths(unplaced.warnings)) == ((), keys)
    placed = before_create(cluster(locations=[A, B, C]), gpu_pool, world=world)
    assert paths(placed.errors) == keys
    assert f"is not offered in {B}. It is in {A}, {C}" in placed.errors[0].message
    assert before_create(cluster(locations=[A, B, C]), gpu_pool | {"locations": [A]}, world=world) == Report()
    crowded = pool(config={"accelerators": [T4[0] | {"acceleratorCount": "9"}]})
    assert paths(before_create(None, crowded).errors) == ["node_pools[web].accelerator_count"]


def test_a_clusters_new_zone_must_offer_its_pools_machines():
    simulation, live, _ = running({"unavailable": {C: ["e2-standard-4"]}}, locations=[A])
    assert check_cluster(simulation.google, REF, cluster(locations=[A, B]), live) == Report()
    (error,) = check_cluster(simulation.google, REF, cluster(locations=[A, C]), live).errors
    assert (error.path, f"not offered in {C}" in error.message) == ("node_pools[web].machine_type", True)


def test_quota_is_summed_over_the_pools():
    (error,) = before_create(None, pool(), pool("api", 2), world={"quotas": {"CPUS": 24}}).errors
    assert error.path == "node_pools[api].machine_type"
    assert "has 24 - 0 in use = 24 left, and the new nodes need 3 x 4 for web + 6 x 4 for api = 36" in error.message


def test_the_quota_of_a_cluster_that_is_being_replaced_only_warns():
    simulation, _, _ = running({"quotas": {"CPUS": 12}})
    report = check_cluster(simulation.google, REF, cluster(), None, pools=[pool()])
    assert (report.errors, paths(report.warnings)) == ((), ["node_pools[web].machine_type"])


@pytest.mark.parametrize("fault", ["fail:status=403,times=0", "fail:status=500,times=0", "drop:when=before,times=0"])
def test_what_cannot_be_read_warns_in_one_line_and_never_blocks(fault):
    wanted = cluster(
        locations=[A], initialClusterVersion="1.20", authenticatorGroupsConfig={"enabled": True, "securityGroup": GROUP}
    )
    pools = [pool(name, config={"serviceAccount": ACCOUNT}) for name in "abc"]
    report = before_create(wanted, *pools, world={"groups": [], "subnetworks": []}, faults=[fault])
    assert report.errors == ()
    assert len(report.warnings) == 11
    assert all(item.message.startswith("Could not check") and len(item.message) < 160 for item in report.warnings)


def test_nothing_is_read_for_what_does_not_change():
    group = {"enabled": True, "securityGroup": GROUP}
    simulation, live, web = running(authenticatorGroupsConfig=group)
    before = len(simulation.cloud.log)
    wanted = cluster(initialClusterVersion="1.20", authenticatorGroupsConfig=group, resourceLabels={"new": "label"})
    assert check_cluster(simulation.google, REF, wanted, live) == Report()
    relabelled = pool(version="1.20", config={"labels": {"new": "label"}, "spot": False})
    assert check_pool(simulation.google, REF, relabelled, web | {"nodeCount": 1}, live) == Report()
    assert len(simulation.cloud.log) == before


def test_only_growth_counts_against_a_full_project():
    simulation, live, web = running({"quotas": {"CPUS": 12}} | subnets(pods="10.4.0.0/22"))

    def check(wanted):
        report = check_pool(simulation.google, REF, wanted, web, live)
        return paths(report.errors), paths(report.warnings)

    assert check(pool(nodes=1)) == check(pool(nodes=0)) == ([], [])
    assert check(pool(nodes=2)) == (["ip_range_pods", "machine_type"], [])
    assert check(pool(most=9)) == ([], ["ip_range_pods"])
    assert check(pool(config={"machineType": "e2-standard-2"})) == ([], ["machine_type"])


def test_a_new_pool_shares_the_range_unless_the_same_run_adds_one():
    simulation, live, _ = running(subnets(pods="10.4.0.0/22", more="10.9.0.0/16"))
    (error,) = check_pool(simulation.google, REF, pool("api"), None, live).errors
    assert "3 nodes in api x 256 (a /24 for 110 Pods) + 3 nodes in web x 256" in error.message
    wanted = cluster({"additionalPodRangesConfig": {"podRangeNames": ["more"]}})
    assert check_pool(simulation.google, REF, pool("api"), None, live, wanted_cluster=wanted) == Report()


def test_a_pool_may_follow_the_control_plane_in_the_same_run():
    simulation, live, web = running(initialClusterVersion="1.33")
    upgraded, wanted = pool(version="1.34"), cluster(initialClusterVersion="1.34")
    assert paths(check_pool(simulation.google, REF, upgraded, web, live).errors) == ["version"]
    assert check_pool(simulation.google, REF, upgraded, web, live, wanted_cluster=wanted) == Report()


def each_field_replaced(value, replacement):
    """Copies of `value`, each with one field or item replaced, at any depth."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        for variant in (replacement, *each_field_replaced(value[key], replacement)):
            changed = copy.copy(value)
            changed[key] = variant
            if variant is None:
                del changed[key]
            yield changed


def full_plan():
    config = {"serviceAccount": ACCOUNT, "accelerators": T4, "diskType": "pd-ssd", "diskSizeGb": 50, "spot": True}
    wanted = cluster(
        {"additionalPodRangesConfig": {"podRangeNames": ["more"]}},
        locations=[A],
        initialClusterVersion="1.34",
        defaultMaxPodsConstraint={"maxPodsPerNode": "32"},
        authenticatorGroupsConfig={"enabled": True, "securityGroup": GROUP},
        fleet={"project": "acme-demo"},
    )
    extras = {"networkConfig": {"podRange": "more"}, "maxPodsConstraint": {"maxPodsPerNode": "16"}, "locations": [B]}
    return [wanted, pool(most=3, config=config, version="1.34", upgradeSettings={"maxSurge": 1}, **extras)]


FULL_WORLD = {"service_accounts": [ACCOUNT]} | subnets(more="10.9.0.0/16")


def test_an_unknown_in_any_field_is_skipped_and_never_sent():
    simulation, live, web = running(FULL_WORLD)
    google = simulation.google
    for wanted, body in each_field_replaced(full_plan(), UNKNOWN):
        reports = (
            check_cluster(google, REF, wanted, None, pools=[body]),
            check_cluster(google, REF, wanted, live),
            check_pool(google, REF, body, web, live, wanted_cluster=wanted),
        )
        assert reports == (Report(),) * 3, (wanted, body)
    assert not [entry for entry in simulation.cloud.log if UNKNOWN in f"{entry.path}{entry.query}"]


def test_any_field_of_the_live_cluster_may_be_left_out():
    simulation, live, _ = running(FULL_WORLD)
    wanted, body = full_plan()
    read_fields = ("ipAllocationPolicy", "networkConfig", "subnetwork", "locations", "nodePools", "releaseChannel")
    for sparse in each_field_replaced({key: live[key] for key in (*read_fields, "currentMasterVersion")}, None):
        live_pool = next(iter(sparse.get("nodePools", ())), None)
        assert check_cluster(simulation.google, REF, wanted, sparse).errors == ()
        assert check_pool(simulation.google, REF, body, live_pool, sparse, wanted_cluster=wanted).errors == ()


@pytest.mark.parametrize("case", ["minimal", "three-pools", "zonal", "autopilot", "gpu-spot-ssd", "private-firewalls"])
def test_what_the_terraform_module_sends_passes(case):
    text = (PARITY / case / "requests.json").read_text()
    bodies = [(item["path"], item.get("body") or {}) for item in json.loads(text)["requests"]]
    ((path, wanted),) = [(path, body["cluster"]) for path, body in bodies if "cluster" in body]
    pools = [body["nodePool"] for _, body in bodies if "nodePool" in body]
    ref = ClusterRef(*path.split("/")[3:6:2], wanted["name"])
    world = {"subnetworks": json.loads((PARITY / case / "world.json").read_text())["subnetworks"]}
    report = check_cluster(Simulation(world).google, ref, wanted, None, pools=pools)
    assert set(paths(report.errors)) <= {"service_account"}  # The module creates it, or its caller does.
    assert not [warning for warning in report.warnings if "Could not" in warning.message]
