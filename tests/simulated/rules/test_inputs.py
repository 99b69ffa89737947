"""Every input, one at a time: from its sample to the sandbox's cloud and back."""

import pytest

from steady_gke.inputs.topics.nodes import PER_POOL
from steady_gke.reconcile.core.conditions import edits_reported
from steady_gke.rules import CLUSTER, POOL, Effect
from support.bodies import every_path
from support.input_samples import CLUSTER_SAMPLES, POOL_SAMPLES
from support.planning import Rig, bodies, plan_of, unequal

SAMPLES = {**CLUSTER_SAMPLES, **{f"pool.{name}": sample for name, sample in POOL_SAMPLES.items()}}

# They say which cluster is meant, and the provider deals with that before it asks the tables.
PLACING = {"name", "project_id", "region", "regional"}
REPLACING = {
    *("description", "network", "network_project_id", "subnetwork", "ip_range_pods", "cluster_ipv4_cidr"),
    *("master_ipv4_cidr_block", "private_endpoint_subnetwork", "datapath_provider", "default_max_pods_per_node"),
    *("enable_confidential_nodes", "enable_kubernetes_alpha", "enable_tpu", "issue_client_certificate"),
}
ONE_WAY = {"enable_fqdn_network_policy", "enable_k8s_beta_apis", "enable_l4_ilb_subsetting"}
NOT_IN_THE_WORLD = {"network", "network_project_id", "subnetwork"}

# The fields in which an update to the sample is not a fresh create, and why.
KEPT_ON_THE_WAY_THERE = {
    # No longer naming a range is no reason for a new cluster.
    "ip_range_services": ("ipAllocationPolicy.services", "servicesIpv4Cidr"),
    "workload_config_audit_mode": ("securityPostureConfig.mode",),  # as in the module, it switches only its own form on
}
KEPT_ON_THE_WAY_BACK = {
    "enable_default_node_pools_metadata": ("pool work.config.metadata",),  # not worth new nodes
    "user_managed_keys_config": ("userManagedKeysConfig",),  # no call hands a key back
    # GKE chooses these, and the value that is there is one that it might choose.
    "zones": ("locations", "pool work.locations"),
    "pool.gpu_driver_version": ("pool work.config.accelerators",),
    "pool.provisioned_iops": ("pool work.config.bootDisk.provisionedIops",),
    "pool.provisioned_throughput": ("pool work.config.bootDisk.provisionedThroughput",),
    "pool.windows_node_config_os_version": ("pool work.config.windowsNodeConfig",),
}

PLANS = {name: (plan_of(sample.before), plan_of(sample.after)) for name, sample in SAMPLES.items()}
REACHING_GKE = [name for name, (before, after) in PLANS.items() if bodies(before) != bodies(after)]


def test_every_input_that_a_rule_names_has_a_sample():
    """The other tests here reach a rule only through a sample, in tests/support/input_samples.py."""
    # These choose which object is built, or, like `overrides`, have tests of their own.
    exempt = {"overrides", "module", "name_suffix", "cluster_name", "upgrade_nodes"}
    in_cluster = {name for rule in CLUSTER.rules for name in rule.inputs}
    in_pool = {name for rule in POOL.rules for name in rule.inputs}
    standalone = {PER_POOL[name] for name in PER_POOL.keys() & CLUSTER_SAMPLES.keys()}
    assert in_cluster - CLUSTER_SAMPLES.keys() - exempt == set()
    assert in_pool - POOL_SAMPLES.keys() - CLUSTER_SAMPLES.keys() - standalone - exempt == set()


def test_an_input_changes_only_the_fields_whose_rule_names_it():
    unnamed = set()
    for name in set(REACHING_GKE) - PLACING:
        before, after = map(bodies, PLANS[name])
        for key in before.keys() & after.keys():
            (table, old), (_, new) = before[key], after[key]
            old, new = dict(every_path(old)), dict(every_path(new))
            unnamed |= {
                (name, rule.path)
                for rule in table.rules
                if old.get(rule.path) != new.get(rule.path)
                and SAMPLES[name].name not in rule.inputs
                # The bootstrap pool copies much of the first pool, and is never compared.
                and rule.path != "nodePools"
            }
    assert sorted(unnamed) == []


def update(rig, old, new, fresh, kept):
    previewed = rig.preview(old, new)
    rig.up(new)
    assert rig.differences(new, old) == []
    for name in bodies(old).keys() & bodies(new).keys():
        (table, before), (_, wanted) = bodies(old)[name], bodies(new)[name]
        assert edits_reported(table, before, wanted, rig.live(name)) is None
    left = {path: values for path, values in unequal(rig.state(), fresh).items() if not path.startswith(kept)}
    assert left == {}, "If GKE's default is all that differs, add it to IMPLIED in tests/support/planning.py."
    if rig.rotated or previewed is Effect.ROTATES_POOL:
        assert (previewed, bool(rig.rotated)) == (Effect.ROTATES_POOL, True)
    if previewed is None and old.pools.keys() == new.pools.keys():
        assert rig.sent == []


@pytest.mark.parametrize("name", sorted(set(REACHING_GKE) - PLACING - NOT_IN_THE_WORLD))
def test_there_and_back(name):
    before, after = PLANS[name]
    fresh = Rig(after)
    assert fresh.differences(after) == []

    rig = Rig(before, after)
    replaces = rig.preview(before, after) is Effect.REPLACES_CLUSTER
    assert replaces == (name in REPLACING), "REPLACING lists the inputs that replace the cluster."
    if replaces:
        return
    start = rig.state()
    reported, repaired = rig.drift(after)  # as if the sample had been undone by hand
    assert reported == repaired
    update(rig, before, after, fresh.state(), KEPT_ON_THE_WAY_THERE.get(name, ()))

    one_way = rig.preview(after, before) is Effect.REPLACES_CLUSTER
    assert one_way == (name in ONE_WAY)
    if not one_way:
        update(rig, after, before, start, KEPT_ON_THE_WAY_BACK.get(name, ()))


@pytest.mark.parametrize("name", sorted(NOT_IN_THE_WORLD))
def test_another_network_replaces_the_cluster(name):
    before, after = PLANS[name]
    assert Rig(before).preview(before, after) is Effect.REPLACES_CLUSTER
