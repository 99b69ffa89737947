"""Every value of every cluster input, in every variant, judged by what is in the sandbox's cloud.

The cases come from the inputs' declarations. The default run takes Autopilot; test_inputs.py has Standard's samples.
"""

import dataclasses
import itertools
import json
from contextlib import suppress

import pytest

from steady_gke import desired, inputs
from steady_gke.data import dig
from steady_gke.errors import InvalidInput
from steady_gke.inputs import variants
from steady_gke.inputs.parsing.schema import fields_of
from steady_gke.inputs.topics.autoscaling import BlueGreenArgs
from steady_gke.inputs.topics.network import FIREWALL_SWITCHES
from steady_gke.inputs.topics.nodes import PER_POOL
from steady_gke.rules import CLUSTER, Effect, plan
from support.cloud_caller import Refused
from support.input_samples import CLUSTER_SAMPLES, KEY, Sample, cluster, values_of
from support.planning import Rig, bodies, unequal

SHAPES = fields_of(inputs.ClusterArgs)
QUICK = "beta-autopilot-private-cluster"
VARIANTS = [pytest.param(name, marks=() if name == QUICK else pytest.mark.slow) for name in variants.NAMES]
LIVE = {"endpoint": "203.0.113.7", "tpuIpv4CidrBlock": "10.100.0.0/20", "clusterIpv4Cidr": "10.4.0.0/14"}
SUBNETS = {
    "shop-nodes": {
        "ipCidrRange": "10.0.0.0/20",
        "secondaryIpRanges": [{"rangeName": "pods", "ipCidrRange": "10.4.0.0/14"}],
    }
}
ELSEWHERE = {
    # They name another cluster or network. test_inputs.py has them.
    *("module", "name", "project_id", "region", "regional", "network", "network_project_id", "subnetwork"),
    *("kubernetes_version", "upgrade_nodes", "fleet_project_grant_service_agent"),
    # They say how steady-gke runs, or declare other components. The tests of providers and components have them.
    *("adopt", "imports", "renamed_from", "deletion_protection", "ignore_changes", "overrides", "preflight"),
    *("readiness", "recreate_failed", "kubernetes_endpoint", "kubernetes_proxy_url", "workload_identity_after_create"),
    *("node_pools", "windows_node_pools", "workload_identities", "fleet_membership", "asm", "gcp_provider"),
    "accept_upgrade_risks",
}
# Private nodes rule out a routes-based cluster, and Autopilot always has workload identity.
RULED_OUT_BY_A_VARIANT = {"cluster_ipv4_cidr", "identity_namespace"}
# Each with a value and what it needs. They have no sample, or one that is a variant's default.
OWN_SAMPLES = {
    "initial_node_count": (2, {}),
    "service_account_display_name": ("Nodes", {}),
    "service_account_description": ("Runs the nodes.", {}),
    "service_account_roles": ({"acme-demo": ["roles/logging.logWriter"]}, {}),
    "firewall_descriptions": ({"intra_egress": "Kept."}, {"add_cluster_firewall_rules": True}),
}
# For the keys of objects that the input's sample leaves out.
_CA, _VERSION = "projects/acme-demo/locations/europe-west4/caPools/own", f"{KEY}/cryptoKeyVersions/1"
KEY_SAMPLES = {
    **dict.fromkeys(("cluster_ca", "etcd_api_ca", "etcd_peer_ca", "aggregation_ca"), _CA),
    **dict.fromkeys(("service_account_signing_keys", "service_account_verification_keys"), (_VERSION,)),
    **dict.fromkeys(("node_pool_soak_duration", "batch_soak_duration", "update", "delete"), "600s"),
    "control_plane_disk_encryption_key": KEY,
    "disk_type": "pd-ssd",
    "image_type": "UBUNTU_CONTAINERD",
}
KEY_NEEDS = {
    **dict.fromkeys(fields_of(BlueGreenArgs), ({"strategy": "BLUE_GREEN"},)),
    **dict.fromkeys(("max_surge", "max_unavailable"), ({"strategy": "SURGE"},)),
}
# What an update leaves as it is, where a fresh create would differ. docs/changes.md lists these.
KEPT = (
    *("locations", "userManagedKeysConfig", "ipAllocationPolicy.services", "servicesIpv4Cidr"),
    *("clusterIpv4Cidr", "ipAllocationPolicy.clusterIpv4Cidr"),
    *("privateClusterConfig.masterIpv4CidrBlock", "privateClusterConfig.privateEndpoint"),
    "controlPlaneEndpointsConfig.ipEndpointsConfig.privateEndpoint",
)
# Nor does turning managed Prometheus back on add the metric packages, which are billed.
PROMETHEUS = "monitoringConfig.managedPrometheusConfig.enabled"
METRICS = "monitoringConfig.componentConfig.enableComponents"


def item_of(shape):
    """The shape of an object, or of the objects in a list."""
    return shape.parts[0] if shape.kind == "list" else shape


def settings_of(name):
    """For each setting in the input: its path, the input without it, and the input with each value of the setting."""
    shape, sample = SHAPES[name], sample_of(name).value
    if not item_of(shape).args:
        yield name, {}, values_of(shape, sample) or [sample]
        return
    is_list = shape.kind == "list"
    if is_list:
        yield name, {}, [sample]
    full = sample[0] if is_list else sample or {}
    for key, part in item_of(shape).fields.items():
        example = full.get(key) or KEY_SAMPLES.get(key) or {"whole": 20, "number": 0.5}.get(part.kind)
        found = values_of(part, example)
        assert found, f"Add an example of {name}.{key} to KEY_SAMPLES."
        needs = [full | each for each in KEY_NEEDS.get(key, ())]
        for around in [full] if is_list else [{}, full, *needs]:
            objects = [{k: v for k, v in around.items() if k != key}, *(around | {key: each} for each in found)]
            without, *values = ([each] if is_list else each for each in objects)
            yield f"{name}.{key}", {name: without}, values


def sample_of(name):
    if name in OWN_SAMPLES:
        value, needs = OWN_SAMPLES[name]
        return Sample(name, value, {}, {}, needs)
    assert name in CLUSTER_SAMPLES, f"Give {name} a sample in tests/support/input_samples.py, or list it in ELSEWHERE."
    return CLUSTER_SAMPLES[name]


@dataclasses.dataclass
class Case:
    """One config. `cloud` is None if it is refused."""

    value: object
    plan: desired.ClusterPlan | None = None
    cloud: dict | None = None
    beside: object = None
    """What else the config builds: pools, grants, config maps and firewall rules."""
    warned: tuple = ()
    """The inputs that are said to have no effect."""


CREATED = {}


def rig_of(built, *others):
    return Rig(built, *others, links_posture=True)


def case_of(raw, value=None):
    try:
        settings = inputs.read_cluster(raw)
    except InvalidInput:
        return Case(value)
    whole = desired.cluster_plan(settings, stack="dev")
    built = dataclasses.replace(whole, pools={})
    if (key := json.dumps(built.body, sort_keys=True)) not in CREATED:
        CREATED[key] = None
        with suppress(Refused):
            CREATED[key] = rig_of(built).state()
    others = dataclasses.replace(whole, body={"nodePools": whole.body.get("nodePools")})
    warned = tuple(each.path for each in settings.warnings if "retired" not in each.message)
    return Case(value, built, CREATED[key], (others, desired.firewalls.rules(settings, LIVE, SUBNETS)), warned)


def groups_of(variant):
    """Each setting's path, the config without it, and those with each of its values. With and without its needs."""
    for name, shape in SHAPES.items():
        if name in ELSEWHERE or name in PER_POOL or variant not in shape.spec.only:
            continue
        needs = {key: value for key, value in sample_of(name).needs.items() if variant in SHAPES[key].spec.only}
        needs.pop("module", None)
        for around in [{}, needs] if needs else [{}]:
            base = cluster(module=variant, **around)
            for path, without, values in settings_of(name):
                cases = [case_of({**base, name: value}, value) for value in values]
                yield path, case_of(base | without), [each for each in cases if each.cloud]


def is_warned_of(path, *cases):
    named = {each.replace("[0]", "") for case in cases for each in case.warned}
    return not named.isdisjoint((path, path.partition(".")[0]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_written_value_reaches_the_cloud_or_is_named(variant):
    """Two values of one setting build the same only if a warning says so. A lone value differs from none."""
    groups = list(groups_of(variant))
    always_refused = {path for path, _, _ in groups} - {path for path, _, cases in groups if cases}
    assert always_refused <= RULED_OUT_BY_A_VARIANT, "No sample of these makes a cluster, so nothing tests them."
    silent = {
        f"{path}: {one.value!r} and {other.value!r}"
        for path, without, cases in groups
        for one, other in itertools.combinations(cases if len(cases) > 1 or not is_lone(path) else [without, *cases], 2)
        if (one.cloud, one.beside) == (other.cloud, other.beside) and not is_warned_of(path, one, other)
    }
    # Without a dataset nothing is exported, so false holds, and true is the default.
    silent -= {"enable_resource_consumption_export: False and True"}
    assert not silent, "\n".join(sorted(silent))


def is_lone(path):
    name, _, key = path.partition(".")
    shape = item_of(SHAPES[name]).fields[key] if key else SHAPES[name]
    return shape.kind != "bool" and not shape.choices


def update_problems(old, new, *, by_hand=False):
    """How a cluster that is updated differs from one created as `new`. `by_hand` means that no state has `old`."""
    rig = rig_of(old.plan, new.plan)
    before, wanted = (bodies(each.plan)[None][1] for each in (old, new))
    if rig.preview(old.plan, new.plan) is Effect.REPLACES_CLUSTER:
        return
    planned = plan(CLUSTER, wanted, before, CLUSTER.managed_paths(before), rig.live())
    if planned.refused:
        return
    if by_hand:
        if CLUSTER.differences(wanted, frozenset(), rig.live()) == [] and rig.state() != new.cloud:
            yield "is no drift"
        return
    try:
        rig.up(new.plan)
    except Refused as refusal:
        if "is not available in channel" not in str(refusal):
            yield f"GKE refuses it: {refusal}"
        return
    kept = KEPT + ((METRICS,) if dig(before, PROMETHEUS) is False and dig(wanted, METRICS) is None else ())
    kept += ("databaseEncryption.keyName",) if dig(wanted, "databaseEncryption.state") == "DECRYPTED" else ()
    if left := {path: pair for path, pair in unequal(rig.state(), new.cloud).items() if not path.startswith(kept)}:
        yield f"leaves {left}"
    if rig.recreated_nodes() and not any(change.effect is Effect.ROLLS_NODES for change in planned.changes):
        yield "recreates nodes unannounced"


CHECKED = {}


def checked(old, new, **how):
    key = json.dumps([{**each.plan.body, "nodePools": None} for each in (old, new)] + [how], sort_keys=True)
    if key not in CHECKED:
        CHECKED[key] = list(update_problems(old, new, **how))
    return CHECKED[key]


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_update_ends_where_a_create_does_and_says_when_it_recreates_nodes(variant):
    problems = {
        f"{path}: {old.value!r} to {new.value!r} {problem}"
        for path, without, cases in groups_of(variant)
        for old, new in itertools.permutations([*([without] if without.cloud else []), *cases], 2)
        if old.plan.body != new.plan.body and not is_warned_of(path, old, new)
        # A cluster whose Pod range is no longer named stays routes-based, and is not replaced for that.
        if (path, new.value) != ("cluster_ipv4_cidr", None)
        for problem in checked(old, new)
    }
    assert not problems, "\n".join(sorted(problems))


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_written_value_is_enforced(variant):
    """Where the cloud has another value, that is drift: also for `false`, and for the default."""
    problems = {
        f"{path}: {old.value!r} for {new.value!r} {problem}"
        for path, _, cases in groups_of(variant)
        for old, new in itertools.permutations(cases, 2)
        # The firewall switches add a network tag, and a tag that others added is no drift.
        if old.cloud != new.cloud and not is_warned_of(path, new) and path not in FIREWALL_SWITCHES
        for problem in checked(old, new, by_hand=True)
    }
    assert not problems, "\n".join(sorted(problems))


@pytest.mark.parametrize("start", VARIANTS)
@pytest.mark.parametrize("shared", [{}, {"datapath_provider": "ADVANCED_DATAPATH", "security_posture_mode": "BASIC"}])
def test_a_change_of_variant_ends_where_a_create_does(start, shared):
    def case(variant):
        taken = {key: value for key, value in shared.items() if variant in SHAPES[key].spec.only}
        return case_of(cluster(module=variant, **taken), variant)

    problems = [
        f"{old.value} to {new.value} {problem}"
        for other in variants.NAMES
        for old, new in itertools.permutations([case(start), case(other)])
        for problem in checked(old, new)
    ]
    assert not problems, "\n".join(problems)
