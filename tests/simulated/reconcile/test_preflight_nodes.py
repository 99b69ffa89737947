"""What keeps nodes from starting or joining, as preflight sees it and as the cloud then behaves."""

import pytest

from steady_gke.clients.errors import ApiError
from steady_gke.data import UNKNOWN
from steady_gke.errors import Failure, InvalidInput
from steady_gke.reconcile.preflight.checks import Report
from steady_gke.reconcile.preflight.hints import Topic, node_hints
from steady_gke.reconcile.preflight.plan import check_cluster, check_pool
from steady_gke.reconcile.preflight.run import Intent, preflight
from support.driving import ACCOUNT, Stack, failure

KEY = "projects/acme-keys/locations/europe-west4/keyRings/gke/cryptoKeys/main"
FAR_KEY, GLOBAL_KEY = (KEY.replace("europe-west4", place) for place in ("us-east1", "global"))
NETWORK = "projects/acme-demo/global/networks/shop-net"
SUBNET = {"name": "shop-nodes", "cidr": "10.0.0.0/20", "ranges": {"pods": "10.4.0.0/14", "services": "10.8.0.0/20"}}
PRIVATE = {"module": "private-cluster", "enable_private_nodes": True}
SHARED = {**PRIVATE, "network_project_id": "host"}
DISK_KEY = {"boot_disk_kms_key": KEY}
SECRETS_KEY = {"database_encryption": [{"state": "ENCRYPTED", "key_name": KEY}]}
SHIELDED, ENFORCED = "compute.requireShieldedVm", {"enforced": True}
DENY_ALL = {"networks": {"shop-net": {"deny_egress": True}}}
NO_ROUTE = {"networks": {"shop-net": {"default_route": False}}}
HTTPS = [{"IPProtocol": "tcp", "ports": ["400-500"]}]


def work(**keys):
    return {"node_pools": [{"name": "work", **keys}]}


def policy(constraint, **fields):
    return {"organization_policies": {constraint: fields}}


def key(**fields):
    return {"kms_keys": {KEY: fields}}


def host(**fields):
    return {"subnetworks": [{**SUBNET, "project": "host", "shared_with": ["acme-demo"], **fields}]}


def live(collection, **fields):
    return {"live": {"compute": {f"projects/acme-demo/global/{collection}/extra": {"network": NETWORK, **fields}}}}


def allow(**fields):
    return DENY_ALL | live("firewalls", **{"direction": "EGRESS", "allowed": HTTPS, **fields})


def rule(action, priority, match=None, **fields):
    match = {"layer4Configs": [{"ipProtocol": "all"}], **(match or {"destIpRanges": ["0.0.0.0/0"]})}
    return {"action": action, "priority": priority, "direction": "EGRESS", "match": match, **fields}


def firewall_policy(kind, *rules, deny_egress=False):
    policies = [{"name": "guard", "type": kind, "rules": list(rules)}]
    return {"networks": {"shop-net": {"firewall_policies": policies, "deny_egress": deny_egress}}}


def route(**fields):
    return NO_ROUTE | live("routes", **{"nextHopGateway": "global/gateways/default-internet-gateway", **fields})


def report(stack, edit=lambda body: body):
    pools = [edit(pool.body) for pool in stack.plan.pools.values()]
    found = check_cluster(stack.google, stack.plan.ref, stack.plan.body, None, pools=pools)
    assert not stack.sim.writes()
    return found


def works_without_preflight(stack):
    try:
        stack.edit(preflight=False, timeouts={"create": "25m"}).up()
    except (Failure, ApiError):
        return False
    return True


def run_preflight(stack, *changed):
    pools = {name: pool.body for name, pool in stack.plan.pools.items()}
    fallbacks = {name: [each.body for each in pool.fallbacks] for name, pool in stack.plan.pools.items()}
    intent = Intent(stack.plan.ref, stack.policy, stack.plan.body, pools, frozenset(changed), fallbacks=fallbacks)
    stack.cloud.log.clear()
    preflight(stack.run("Cluster shop", "update"), intent, stack.run_state)


def change_world(stack, **keys):
    stack.cloud.control("change_world", **keys)


PROOFS = {
    "secure boot": (policy(SHIELDED, **ENFORCED), {}, "node_pools[work].enable_secure_boot"),
    "no external addresses": (policy("compute.vmExternalIpAccess", deny_all=True), {}, "enable_private_nodes"),
    "only one external address": (
        policy("compute.vmExternalIpAccess", allowed=["projects/p/zones/z/instances/bastion"]),
        {},
        "enable_private_nodes",
    ),
    "keys for GKE": (
        policy("gcp.restrictNonCmekServices", denied=["container.googleapis.com"]),
        {},
        "boot_disk_kms_key",
    ),
    "keys for the bootstrap pool": (
        policy("gcp.restrictNonCmekServices", denied=["is:container.googleapis.com"]),
        {"node_pools": []},
        "boot_disk_kms_key",
    ),
    "keys for disks": (
        policy("gcp.restrictNonCmekServices", denied=["compute.googleapis.com"]),
        {},
        "node_pools[work].boot_disk_kms_key",
    ),
    "another continent": (policy("gcp.resourceLocations", allowed=["in:us-locations"]), {}, "region"),
    "a denied region": (policy("gcp.resourceLocations", denied=["in:europe-west4-locations"]), {}, "region"),
    "serial logging on": (
        policy("compute.disableSerialPortLogging", **ENFORCED),
        {"node_pools_metadata": {"all": {"serial-port-logging-enable": "true"}}},
        "node_pools_metadata",
    ),
    "a disabled disk key": (key(state="DISABLED"), DISK_KEY, "node_pools[work].boot_disk_kms_key"),
    "a missing disk key": ({"kms_keys": {}}, DISK_KEY, "node_pools[work].boot_disk_kms_key"),
    "a distant disk key": ({}, {"boot_disk_kms_key": FAR_KEY}, "node_pools[work].boot_disk_kms_key"),
    "a signing key": (key(purpose="ASYMMETRIC_SIGN"), SECRETS_KEY, "database_encryption"),
    "a destroyed key": (key(state="DESTROYED"), SECRETS_KEY, "database_encryption"),
    "a primary range": ({}, {**PRIVATE, "master_ipv4_cidr_block": "10.0.17.0/28"}, "master_ipv4_cidr_block"),
    "a range in another region": (
        {
            "subnetworks": [
                SUBNET,
                {"name": "far", "region": "us-east1", "cidr": "10.9.0.0/24", "ranges": {"x": "172.16.0.0/16"}},
            ]
        },
        {**PRIVATE, "master_ipv4_cidr_block": "172.16.0.0/28"},
        "master_ipv4_cidr_block",
    ),
}


@pytest.mark.parametrize(("world", "inputs", "path"), PROOFS.values(), ids=PROOFS)
def test_an_error_stops_only_a_create_that_fails(world, inputs, path):
    stack = Stack(world=world, stride=60, **inputs)
    assert [error.path for error in report(stack).errors] == [path]
    assert not works_without_preflight(stack)


HINTS = {
    "no private access": (host(private_google_access=False), SHARED, "neither Private Google Access nor Cloud NAT"),
    "no route": (NO_ROUTE, {}, "lists no route"),
    "another's route": (route(destRange="0.0.0.0/0", tags=["bastion"]), {}, "lists no route"),
    "a private route": (route(destRange="10.0.0.0/8"), {}, "lists no route"),
    "denied": (DENY_ALL, {}, "shop-net-deny-egress denies the nodes of work"),
    "allowed too late": (allow(priority=65534), {}, "deny-egress denies"),
    "allowed for others": (allow(targetTags=["bastion"]), {}, "deny-egress denies"),
    "allowed inside": (allow(destinationRanges=["10.0.0.0/8"]), {}, "deny-egress denies"),
    "allowed on another port": (allow(allowed=[{"IPProtocol": "tcp", "ports": ["80"]}]), {}, "deny-egress denies"),
    "a disabled allow": (allow(disabled=True), {}, "deny-egress denies"),
    "a regional policy": (
        firewall_policy("NETWORK_REGIONAL", rule("deny", 9)),
        {},
        "Rule 9 of the firewall policy guard",
    ),
    "a folder's deny": (allow() | firewall_policy("HIERARCHY", rule("deny", 9)), {}, "Rule 9 of"),
    "a folder that delegates": (
        firewall_policy("HIERARCHY", rule("goto_next", 1), deny_egress=True),
        {},
        "deny-egress",
    ),
    "GKE's agent": ({"agents_without_roles": ["gke"]}, {}, "no grant of roles/container.serviceAgent"),
    "the APIs' agent": ({"agents_without_roles": ["google-apis"]}, {}, "@cloudservices.gserviceaccount.com has no"),
    "a disk key for the wrong agent": (key(granted_to=["gke"]), DISK_KEY, "@compute-system.iam"),
    "a secrets key for the wrong agent": (key(granted_to=["compute"]), SECRETS_KEY, "@container-engine-robot.iam"),
    "serial logging": (policy("compute.disableSerialPortLogging", **ENFORCED), {}, "serial-port-logging-enable"),
    "unconfirmed": (
        policy(SHIELDED, **ENFORCED) | {"disabled_services": ["orgpolicy.googleapis.com"]},
        {},
        "A tag may exempt the project, which could not be checked: the orgpolicy API is off.",
    ),
}


@pytest.mark.parametrize(("world", "inputs", "text"), HINTS.values(), ids=HINTS)
def test_a_hint_is_a_warning_and_names_why_the_create_fails(world, inputs, text):
    stack = Stack(world=world, stride=60, **inputs)
    found = report(stack)
    assert (found.errors, [text in warning.message for warning in found.warnings]) == ((), [True])
    evidence = " ".join(failure(stack.edit(preflight=False, timeouts={"create": "25m"}).up).evidence)
    # GKE refuses the request itself if its own agent lacks a role. Otherwise nodes fail, and the hint is evidence.
    assert text in evidence or not stack.sim.cluster("shop")


SOUND = {
    "the safer variant's own range": (
        {},
        {
            "module": "safer-cluster",
            "create_service_account": None,
            "service_account": None,
            "compute_engine_service_account": ACCOUNT,
        },
    ),
    "a shared VPC": (host(), SHARED),
    "NAT": (host(private_google_access=False, nat=True), SHARED),
    "public nodes": (host(private_google_access=False), {"network_project_id": "host"}),
    "GKE turns access on": ({"subnetworks": [{**SUBNET, "private_google_access": False}]}, PRIVATE),
    "a route to the APIs": (route(destRange="199.36.153.8/30"), {}),
    "a tagged route": (route(destRange="0.0.0.0/0", tags=["gke-shop"]), {}),
    "an appliance": (NO_ROUTE | live("routes", destRange="0.0.0.0/0", nextHopIp="10.0.0.9"), {}),
    "an allow": (allow(destinationRanges=["199.36.153.4/30"]), {}),
    "an allow by tag": (allow(targetTags=["gke-shop-work"]), {}),
    "an allow by account": (allow(targetServiceAccounts=[ACCOUNT]), {}),
    "a deny for others": (live("firewalls", direction="EGRESS", denied=HTTPS, targetTags=["db"]), {}),
    "an ingress deny": (live("firewalls", denied=HTTPS), {}),
    "a folder's allow": (firewall_policy("HIERARCHY", rule("allow", 5), deny_egress=True), {}),
    "an allow by name": (
        firewall_policy("NETWORK", rule("deny", 9), rule("allow", 5, {"destFqdns": ["storage.googleapis.com"]})),
        {},
    ),
    "a deny by secure tag": (
        firewall_policy("NETWORK", rule("deny", 9, targetSecureTags=[{"name": "tagValues/1"}])),
        {},
    ),
    "a grant on the ring": (key(granted_on="key_ring"), DISK_KEY | SECRETS_KEY),
    "a grant on the project": (key(granted_on="project"), DISK_KEY),
    "a global disk key": ({}, {"boot_disk_kms_key": GLOBAL_KEY}),
    "a key that is not used": (
        key(state="DISABLED"),
        {"database_encryption": [{"state": "DECRYPTED", "key_name": KEY}]},
    ),
    "an exemption": (policy(SHIELDED, **ENFORCED, exempt_by_tag=True), {}),
    "secure boot": (policy(SHIELDED, **ENFORCED), work(enable_secure_boot=True)),
    "private nodes": (policy("compute.vmExternalIpAccess", deny_all=True), PRIVATE),
    "one denied address": (policy("compute.vmExternalIpAccess", denied=["projects/p/zones/z/instances/i"]), {}),
    "keys": (policy("gcp.restrictNonCmekServices", denied=["container.googleapis.com"]), DISK_KEY),
    "a group of regions": (policy("gcp.resourceLocations", allowed=["in:eu-locations"]), {}),
    "a range of another network": (
        {"subnetworks": [SUBNET, {"name": "other", "network": "other", "cidr": "172.16.0.0/16"}]},
        {**PRIVATE, "master_ipv4_cidr_block": "172.16.0.0/28"},
    ),
}


@pytest.mark.parametrize(("world", "inputs"), SOUND.values(), ids=SOUND)
def test_a_create_that_works_is_not_doubted(world, inputs):
    stack = Stack(world=world, stride=60, **inputs)
    assert report(stack) == Report()
    assert works_without_preflight(stack)
    hints = node_hints(stack.google, stack.plan.ref, stack.sim.cluster("shop"), stack.live_pools["work"])
    # An appliance is suspected only once nodes have failed.
    assert ["through 10.0.0.9" in hint.message for hint in hints] == [True] * ("nextHopIp" in str(world))


DOUBTFUL = {
    "a grant on a folder": (key(granted_on="folder"), DISK_KEY),
    "roles in a host's folder": (host(shared_with=[]), SHARED),
    "a pool without nodes": (policy(SHIELDED, **ENFORCED) | key(state="DISABLED"), work(min_count=0) | DISK_KEY),
    "untrusted images": (policy("compute.trustedImageProjects", allowed=["projects/own"]), {}),
    "a peer's range": (
        live("routes", destRange="172.16.0.0/16", nextHopPeering="hub"),
        {**PRIVATE, "master_ipv4_cidr_block": "172.16.0.0/28"},
    ),
}


@pytest.mark.parametrize(("world", "inputs"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_what_only_looks_wrong_warns_and_the_create_goes_through(world, inputs):
    stack = Stack(world=world, stride=60, **inputs)
    run_preflight(stack, None, "work")
    assert stack.host.warnings
    assert works_without_preflight(stack)


def test_the_range_of_a_cluster_that_this_run_may_replace_is_no_proof():
    world = {"subnetworks": [SUBNET, {"name": "gke-shop-1a2b3c4d-pe-subnet", "cidr": "172.16.0.0/28"}]}
    found = report(Stack(world=world, **PRIVATE, master_ipv4_cidr_block="172.16.0.0/28"))
    assert (found.errors, [warning.path for warning in found.warnings]) == ((), ["master_ipv4_cidr_block"])


def test_a_custom_role_counts_as_the_agents():
    stack = Stack(world={"agents_without_roles": ["gke"]})
    (warning,) = report(stack).warnings
    binding = {"role": "projects/acme-demo/roles/gke", "members": [f"serviceAccount:{warning.message.split()[3]}"]}
    stack.google.call("resourcemanager", "POST", "projects/acme-demo:setIamPolicy", {"policy": {"bindings": [binding]}})
    stack.cloud.log.clear()
    assert report(stack) == Report()


def test_a_preview_only_warns_of_what_the_same_run_may_put_right():
    world = policy(SHIELDED, **ENFORCED) | {"kms_keys": {}}
    found = report(Stack(world=world, **DISK_KEY, **PRIVATE, master_ipv4_cidr_block="10.0.16.0/28"))
    assert (len(found.errors), found.at_preview().errors) == (3, ())


def test_a_network_that_does_not_exist_yet_gets_no_hints():
    assert [each.path for each in report(Stack(world={"subnetworks": []})).at_preview().warnings] == ["subnetwork"]


def test_unknown_values_are_not_judged():
    def hidden(body):
        config = dict.fromkeys(("tags", "metadata", "bootDiskKmsKey", "imageType"), UNKNOWN)
        config["shieldedInstanceConfig"] = {"enableSecureBoot": UNKNOWN}
        return {**body, "config": body["config"] | config, "networkConfig": {"enablePrivateNodes": UNKNOWN}}

    policies = {
        **dict.fromkeys((SHIELDED, "compute.disableSerialPortLogging"), ENFORCED),
        "compute.vmExternalIpAccess": {"deny_all": True},
        "gcp.restrictNonCmekServices": {"denied": ["compute.googleapis.com"]},
    }
    world = allow(targetTags=["some"]) | {"organization_policies": policies, "kms_keys": {}}
    assert report(Stack(world=world), hidden) == Report()


@pytest.mark.parametrize(
    "permission",
    [
        "orgpolicy.policy.get",
        "compute.routes.list",
        "compute.routers.list",
        "compute.subnetworks.list",
        "compute.subnetworks.getIamPolicy",
        "resourcemanager.projects.getIamPolicy",
        "cloudkms.cryptoKeys.get",
        "cloudkms.cryptoKeys.getIamPolicy",
        "cloudkms.keyRings.getIamPolicy",
    ],
)
def test_what_cannot_be_read_is_named_with_its_permission(permission):
    world = host(private_google_access=False, nat=True) | key(granted_on="key_ring")
    inputs = {**SHARED, **DISK_KEY, "master_ipv4_cidr_block": "172.16.0.0/28"}
    found = report(Stack(world=world | {"denied_permissions": [permission]}, **inputs))
    assert (found.errors, {each.message.rpartition(" that read needs ")[2] for each in found.warnings}) == (
        (),
        {f"{permission}."},
    )


def test_without_the_regional_permission_the_other_firewalls_are_still_judged():
    denied = ["compute.networks.getRegionEffectiveFirewalls"]
    (warning,) = report(Stack(world=DENY_ALL | {"denied_permissions": denied})).warnings
    assert "deny-egress denies" in warning.message
    denied.append("compute.networks.getEffectiveFirewalls")
    (warning,) = report(Stack(world=DENY_ALL | {"denied_permissions": denied})).warnings
    assert warning.message.endswith("that read needs compute.networks.getEffectiveFirewalls.")


def test_a_malformed_response_fails_nothing(monkeypatch):
    stack = Stack(**DISK_KEY, **PRIVATE, master_ipv4_cidr_block="172.16.0.0/28")
    junk = {"items": [{"network": 3}], "firewalls": [{"denied": [{"ports": 1}]}], "bindings": [{}], "listPolicy": 3}
    call = stack.google.call
    monkeypatch.setattr(stack.google, "call", lambda *args, **options: call(*args, **options) | junk)
    found = report(stack)
    assert found.errors == ()
    assert any("the response is malformed" in warning.message for warning in found.warnings)


@pytest.fixture
def outlawed():
    """A running cluster that every new check would now refuse."""
    stack = Stack(stride=60, **DISK_KEY, **SECRETS_KEY, **work(autoscaling=False, node_count=1)).up()
    policies = {SHIELDED: ENFORCED, "gcp.resourceLocations": {"deny_all": True}}
    change_world(stack, organization_policies=policies, **key(state="DISABLED"), **NO_ROUTE)
    stack.host.warnings.clear()
    return stack


def test_an_unrelated_update_is_not_blocked_and_gets_no_new_reads(outlawed):
    outlawed.edit(cluster_resource_labels={"team": "shop"}, **work(autoscaling=False, node_count=2))
    run_preflight(outlawed, None, "work")
    assert outlawed.host.warnings == []
    assert {entry.service for entry in outlawed.cloud.log} == {"container", "compute"}
    assert not [entry.path for entry in outlawed.cloud.log if "/global/" in entry.path]
    run_preflight(outlawed)
    assert outlawed.cloud.log == []


def test_an_edit_of_a_live_pools_tags_only_warns(outlawed):
    run_preflight(outlawed.edit(node_pools_tags={"work": ["edge"]}), "work")
    assert outlawed.host.said("requires secure boot")


def test_new_pools_of_a_live_cluster_are_refused_and_share_their_reads(outlawed):
    outlawed.edit(node_pools=[{"name": name} for name in ("work", "a", "b")])
    with pytest.raises(InvalidInput, match=r"(?s)nodes of a lack.*nodes of b lack"):
        run_preflight(outlawed, "a", "b")
    reads = [(entry.service, entry.path, str(entry.body)) for entry in outlawed.cloud.log]
    assert len(reads) == len(set(reads))


def test_a_new_pool_is_private_if_the_same_run_makes_that_the_default():
    stack = Stack(stride=60).up()
    change_world(stack, **policy("compute.vmExternalIpAccess", deny_all=True))
    cluster, body = stack.sim.cluster("shop"), {"name": "new", "initialNodeCount": 1}
    wanted = {"networkConfig": {"defaultEnablePrivateNodes": True}}
    assert check_pool(stack.google, stack.plan.ref, body, None, cluster, wanted_cluster=wanted).errors == ()
    assert check_pool(stack.google, stack.plan.ref, body, None, cluster).errors


def test_a_live_clusters_new_key_is_checked(outlawed):
    other = [{"state": "ENCRYPTED", "key_name": f"{KEY}-typo"}]
    with pytest.raises(InvalidInput, match=r"database_encryption: .*-typo does not exist"):
        run_preflight(outlawed.edit(database_encryption=other), None)


def test_hints_come_from_live_state(outlawed):
    change_world(outlawed, denied_permissions=["resourcemanager.projects.getIamPolicy"])
    hints = node_hints(outlawed.google, outlawed.plan.ref, outlawed.sim.cluster("shop"))
    assert {hint.topic for hint in hints} == {Topic.GOOGLE_APIS, Topic.KEYS, Topic.POLICIES, Topic.UNREAD}


def test_an_autopilot_cluster_gets_the_hints_and_no_errors():
    stack = Stack(
        world=DENY_ALL | key(state="DISABLED"), module="beta-autopilot-public-cluster", node_pools=None, **DISK_KEY
    )
    found = report(stack)
    assert (found.errors, [each.path for each in found.warnings]) == ((), ["network", "boot_disk_kms_key"])


N2, TYPO = {"machine_type": "n2-standard-8"}, {"machine_type": "n2-standrad-8"}
NO_T4 = {"unavailable": {"europe-west4-b": ["nvidia-tesla-t4"]}}
T4 = {"machine_type": "n1-standard-4", "accelerator_type": "nvidia-tesla-t4", "accelerator_count": 1}


@pytest.mark.parametrize("cluster_exists", [False, True])
@pytest.mark.parametrize(
    ("entry", "text"),
    [
        (TYPO, "machine_type: The machine type"),
        ({**T4, "node_locations": "europe-west4-b"}, "accelerator_type: The GPU"),
    ],
)
def test_a_new_pools_fallback_that_can_never_work_is_refused(cluster_exists, entry, text):
    stack = Stack(world=NO_T4, stride=60, **work(fallbacks=[N2, entry]))
    if cluster_exists:
        stack.cluster()
    with pytest.raises(InvalidInput, match=rf"fallbacks\[1\]\.{text} \S+ is not offered"):
        run_preflight(stack, "work")


@pytest.mark.parametrize(
    ("world", "entry", "text"),
    [
        ({"quotas": {"N2_CPUS": 23}}, N2, "The quota N2_CPUS"),
        (key(state="DISABLED"), DISK_KEY, "DISABLED"),
        ({}, {"min_count": 400, "max_count": 400}, "too few to start"),
    ],
)
def test_a_fallback_that_would_fail_today_only_warns(world, entry, text):
    stack = Stack(world=world, **work(fallbacks=[entry]))
    run_preflight(stack, None, "work")
    (warning,) = (each for each in stack.host.warnings if text in each)
    assert warning.endswith("only if node_pools[work].fallbacks[0] is tried.")


def test_choices_do_not_share_a_quota_and_a_fallback_does_not_excuse_the_first():
    stack = Stack(world={"quotas": {"N2_CPUS": 24}}, **work(**N2, fallbacks=[{"machine_type": "n2-highmem-8"}]))
    run_preflight(stack, None, "work")
    assert stack.host.warnings == []
    change_world(stack, quotas={"N2_CPUS": 23})
    with pytest.raises(InvalidInput, match=r"node_pools\[work\]\.machine_type: The quota N2_CPUS"):
        run_preflight(stack.edit(**work(**N2, fallbacks=[{"machine_type": "e2-medium"}])), None, "work")


def test_a_live_pool_is_judged_by_the_choice_that_it_runs_on():
    stack = Stack(stride=60, **work(**N2)).up()
    change_world(stack, unavailable={"europe-west4-a": ["c3-standard-8"]}, quotas={"C3_CPUS": 0})
    stack.host.warnings.clear()
    run_preflight(stack.edit(**work(machine_type="c3-standard-8", max_count=9, fallbacks=[N2])), "work")
    (warning,) = stack.host.warnings
    assert warning.endswith("only if the first choice is tried.")
