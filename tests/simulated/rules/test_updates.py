"""Many inputs at once: an update ends where a fresh create does, wherever it is cut off."""

import itertools
import random

import pytest

from steady_gke.errors import InvalidInput
from support.cloud_caller import Refused
from support.input_samples import CLUSTER_SAMPLES, POOL, POOL_SAMPLES, cluster
from support.parity_requests import FOLDER, Case
from support.planning import CutOff, Rig, plan_of, unequal

# These replace the cluster, go one way, or leave something behind, alone or beside another input.
# test_inputs.py has each of them.
NOT_DRAWN = """
    name description project_id region regional zones network network_project_id subnetwork ip_range_pods
    ip_range_services cluster_ipv4_cidr master_ipv4_cidr_block private_endpoint_subnetwork datapath_provider
    default_max_pods_per_node enable_confidential_nodes enable_kubernetes_alpha enable_tpu issue_client_certificate
    enable_fqdn_network_policy enable_k8s_beta_apis enable_l4_ilb_subsetting enable_default_node_pools_metadata
    user_managed_keys_config enable_gcfs enable_private_nodes insecure_kubelet_readonly_port_enabled sandbox_enabled
    gpu_driver_version pod_range provisioned_iops provisioned_throughput tpu_topology
    windows_node_config_os_version secondary_boot_disk secondary_boot_disk_mode cluster_telemetry_type
    workload_config_audit_mode
"""
OFFICE = {"cidr_block": "203.0.113.0/24", "display_name": "office"}
FIXED_PER_PAIR = ("module", "datapath_provider")
BASES = (
    {"module": "beta-private-cluster"},
    {"module": "beta-public-cluster", "datapath_provider": "ADVANCED_DATAPATH"},
)


def some(chance, samples, count, base):
    drawable = [sample for name, sample in samples.items() if name not in NOT_DRAWN.split()]
    inputs = {}
    for sample in chance.sample(drawable, count):
        needs = {key: value for key, value in sample.needs.items() if key not in FIXED_PER_PAIR}
        if sample.needs.get("datapath_provider") in (None, base.get("datapath_provider")):
            inputs |= {**needs, sample.name: sample.value}
    return inputs


def draw(chance, base, count):
    """A config that both the inputs and the cloud accept, with the state of a cluster created from it."""
    while True:
        inputs = some(chance, CLUSTER_SAMPLES, count, base)
        others = [pool for pool in inputs.get("node_pools", ()) if pool["name"] != POOL]
        pool = {"name": POOL, **some(chance, POOL_SAMPLES, count // 3, base)}
        try:
            plan = plan_of(cluster(**{**inputs, **base, "node_pools": [pool, *others]}))
            state = Rig(plan).state()
        except (InvalidInput, Refused):
            continue
        # GKE takes a pool whose machines Compute Engine then refuses.
        if not any(path.endswith(".conditions") for path in state):
            return plan, state


def pair(seed, count):
    chance = random.Random(seed)
    # A version that both channels offer, or there would be no way back from the faster one.
    base = {**BASES[seed % len(BASES)], "kubernetes_version": "1.34"}
    return *draw(chance, base, count), *draw(chance, base, count)


def assert_at(rig, plan, state, *earlier):
    assert unequal(rig.state(), state) == {}
    assert rig.differences(plan, *earlier) == []


@pytest.mark.parametrize("seed", range(8))
def test_an_update_equals_a_fresh_create(seed):
    a, state_of_a, b, state_of_b = pair(seed, 18)
    rig = Rig(a, b)
    rig.up(b)
    assert rig.sent
    assert_at(rig, b, state_of_b, a)
    rig.up(a)
    assert_at(rig, a, state_of_a, b)


def test_turning_the_ip_endpoints_off_and_on_under_authorized_networks():
    base = {"module": "private-cluster", "dns_allow_external_traffic": True}
    on = plan_of(cluster(**base, master_authorized_networks=[OFFICE], master_global_access_enabled=True))
    off = plan_of(cluster(**base, ip_endpoints_enabled=False))
    rig = Rig(on, off)
    rig.up(off)
    assert_at(rig, off, Rig(off).state(), on)
    rig.up(on)
    assert_at(rig, on, Rig(on).state(), off)


@pytest.mark.parametrize("seed", range(100, 102))
@pytest.mark.parametrize("then", ["rerun", "revert"])
def test_an_update_that_is_cut_off_after_any_call(seed, then):
    a, state_of_a, b, state_of_b = pair(seed, 9)
    goal, state = (b, state_of_b) if then == "rerun" else (a, state_of_a)
    for calls in itertools.count(1):
        rig = Rig(a, b)
        try:
            rig.up(b, cut_after=calls)
            break
        except CutOff:
            pass
        rig.up(goal)
        assert_at(rig, goal, state, a, b)
    assert calls > 3


@pytest.mark.parametrize(
    ("name", "ours"), [("add-remove-pool", 2), ("change-labels", 4), ("resize-pools", 2), ("upgrade-version", 2)]
)
def test_day_two_takes_no_more_operations_than_terraform(name, ours):
    case = Case(name)
    module = (FOLDER / name / "module.txt").read_text().strip()
    before, after = (plan_of({**case.file(f"{file}.tfvars.json"), "module": module}) for file in ("before", "inputs"))
    rig = Rig(before, after, **case.file("world.json"))
    rig.up(after)
    theirs = [request for request in case.file("requests.json")["requests"] if request["service"] == "container"]
    assert len(rig.sent) == ours <= len(theirs)
    assert_at(rig, after, Rig(after, **case.file("world.json")).state(), before)
