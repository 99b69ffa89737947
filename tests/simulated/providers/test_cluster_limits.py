"""What GKE does not do to a running cluster, and the values that it has retired, through the real providers."""

import json
import os
from unittest import mock

import pytest

from steady_gke import inputs
from steady_gke.data import dig
from steady_gke.plans import channel
from steady_gke.rules import CLUSTER, POOL, Risk
from steady_gke.rules.retired import RETIRED
from support.driving import ACCOUNT
from support.fake_user import Inputs, User
from support.input_samples import KEY, cluster

AUTOPILOT = {"module": "beta-autopilot-public-cluster"}
REGIONAL = {"regional": True, "zones": [], "node_pools": None}
BETA = {"module": "beta-public-cluster"}
OTHER = "other-nodes@acme-demo.iam.gserviceaccount.com"
CLOUD_DNS = {"cluster_dns_provider": "CLOUD_DNS"}
IN_VPC = {**CLOUD_DNS, "cluster_dns_scope": "VPC_SCOPE", "cluster_dns_domain": "shop.example"}
ADDITIVE = {**CLOUD_DNS, "additive_vpc_scope_dns_domain": "shop.example"}


def user_in(**world):
    return User(0, world={"service_accounts": [ACCOUNT, OTHER], **world})


def updates(user):
    return [entry.body["update"] for entry in user.sim.writes() if "update" in (entry.body or {})]


def test_autopilots_own_settings_are_not_sent_back():
    with user_in() as user:
        user.does("up", **AUTOPILOT, **REGIONAL)
        user.does("up", **AUTOPILOT, **REGIONAL, default_compute_class_enabled=True)
        assert dig(user.sim.cluster("shop"), "autoscaling.defaultComputeClassConfig.enabled")


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        (AUTOPILOT, {"service_account": OTHER}),
        (AUTOPILOT, {"boot_disk_kms_key": KEY}),
        (AUTOPILOT, {"overrides": {"networkConfig": {"dnsConfig": {"additiveVpcScopeDnsDomain": "shop.example"}}}}),
        (CLOUD_DNS, {"cluster_dns_scope": "VPC_SCOPE", "cluster_dns_domain": "shop.example"}),
        (IN_VPC, {"cluster_dns_domain": "store.example"}),
        (IN_VPC, {"cluster_dns_provider": "KUBE_DNS", "cluster_dns_scope": None, "cluster_dns_domain": None}),
        (ADDITIVE, {"additive_vpc_scope_dns_domain": "store.example"}),
    ],
    ids=lambda value: next(iter(value)),
)
def test_a_change_that_needs_a_new_cluster_is_refused_and_replaces_nothing(before, edit):
    before = before | (REGIONAL if "module" in before else {})
    with user_in() as user:
        user.does("up", **before)
        user.cloud.log.clear()
        text = user.does("up", ok=False, **before | edit)
        assert "cannot be changed in this way" in text
        assert "overrides" in edit or next(iter(edit)) in text
        assert user.sim.writes(attempts=True) == []
        user.does("up", **before)
        user.does("up", **before | edit, description="replaced on purpose")


@pytest.mark.parametrize("edit", [CLOUD_DNS, IN_VPC], ids=["cluster scope", "VPC scope"])
def test_a_new_dns_provider_is_said_to_need_new_nodes(edit):
    with user_in() as user:
        user.does("up")
        text = user.does("up", **edit)
        assert "Existing nodes keep their DNS provider" in text
        assert ("DNS lookups fail" in text) == (edit is IN_VPC)


@pytest.mark.parametrize("name", ["enable_fqdn_network_policy", "enable_cilium_clusterwide_network_policy"])
def test_a_new_kind_of_network_policy_is_said_to_need_a_restart_of_the_dataplane(name):
    with user_in() as user:
        user.does("up", datapath_provider="ADVANCED_DATAPATH")
        text = user.does("up", datapath_provider="ADVANCED_DATAPATH", **{name: True})
        assert "anetd" in text
        assert "rolls nodes" not in text


@pytest.mark.parametrize(
    ("confidential", "driver", "rolls"),
    [(True, "LATEST", True), (True, "INSTALLATION_DISABLED", False), (False, "LATEST", False)],
)
def test_an_upgrade_of_the_control_plane_recreates_confidential_nodes_with_gkes_gpu_driver(confidential, driver, rolls):
    gpus = {"name": "gpus", "machine_type": "a3-highgpu-1g", "min_count": 0, "enable_confidential_nodes": confidential}
    gpus |= {"accelerator_count": 1, "accelerator_type": "nvidia-h100-80gb", "gpu_driver_version": driver}
    with user_in() as user:
        user.does("up", kubernetes_version="1.33", node_pools=[{"name": "work"}, gpus])
        text = user.does("up", kubernetes_version="1.34", node_pools=[{"name": "work"}, gpus])
        assert ("Cluster shop will change (rolls nodes)" in text) == rolls


def test_autopilot_gets_fqdn_network_policy_after_its_create_and_passes_a_gate(tmp_path):
    gate = channel.variables(tmp_path / "changes", frozenset({Risk.ROLLS_NODES}))
    with user_in() as user, mock.patch.dict(os.environ, gate):
        user.does("up", **AUTOPILOT, **REGIONAL, enable_fqdn_network_policy=True)
        assert dig(user.sim.cluster("shop"), "networkConfig.enableFqdnNetworkPolicy")


def test_fqdn_network_policy_recreates_autopilots_nodes():
    with user_in() as user:
        user.does("up", **AUTOPILOT, **REGIONAL)
        text = user.does("up", **AUTOPILOT, **REGIONAL, enable_fqdn_network_policy=True)
        assert "rolls nodes" in text
        assert "anetd" not in text


@pytest.mark.parametrize("links_posture", [False, True])
@pytest.mark.parametrize(
    ("written", "path"),
    [
        ({"security_posture_mode": "BASIC"}, "securityPostureConfig.mode"),
        ({"security_posture_mode": "BASIC", "workload_config_audit_mode": "DISABLED"}, "securityPostureConfig.mode"),
        ({"workload_config_audit_mode": "BASIC"}, "protectConfig.workloadConfig.auditMode"),
    ],
)
def test_the_two_forms_of_posture_do_not_undo_each_other(links_posture, written, path):
    with user_in(links_posture=links_posture) as user:
        user.does("up", **BETA)
        user.does("up", **BETA, **written)
        assert dig(user.sim.cluster("shop"), path) == "BASIC"
        user.does("up", **BETA)
        assert dig(user.sim.cluster("shop"), path) == "DISABLED"
        if "security_posture_mode" in written:
            assert "protectconfig" not in json.dumps([entry.body for entry in user.sim.writes()]).lower()


@pytest.mark.parametrize(("live", "sent"), [("DISABLED", []), ("BASIC", []), ("ENTERPRISE", ["BASIC"])])
def test_the_audit_mode_does_not_switch_on_the_posture_that_a_released_stack_has_off(live, sent):
    audit = {"protectConfig": {"workloadConfig": {"auditMode": "BASIC"}}}
    # The release sent both forms, as the module does.
    released = audit | {"securityPostureConfig": {"mode": live}}
    calls = CLUSTER.calls(audit, CLUSTER.managed_paths(released), released)
    assert [dig(call.body, "update.desiredSecurityPostureConfig.mode") for call in calls] == sent


RETIRED_INPUTS = {
    "enable_identity_service": True,
    "enable_pod_security_policy": True,
    "enterprise_config": "ENTERPRISE",
    "gateway_api_channel": "CHANNEL_EXPERIMENTAL",
    "parallelstore_csi_driver": True,
    "security_posture_mode": "ENTERPRISE",
    "security_posture_vulnerability_mode": "VULNERABILITY_BASIC",
    "workload_vulnerability_mode": "BASIC",
}


@pytest.mark.parametrize("drops", [False, True])
@pytest.mark.parametrize("when", ["at the create", "later"])
def test_a_retired_value_is_sent_once_and_is_no_drift(when, drops):
    with user_in(drops_retired_values=drops) as user:
        if when == "later":
            user.does("up", **BETA)
        user.does("up", **BETA, **RETIRED_INPUTS)
        assert bool(dig(user.sim.cluster("shop"), "identityServiceConfig.enabled")) != drops
        user.cloud.log.clear()
        user.does("up --refresh", **BETA, **RETIRED_INPUTS)
        assert user.changes(Inputs(json.dumps(BETA | RETIRED_INPUTS))) == []
        user.does("up", **BETA, **RETIRED_INPUTS, cluster_resource_labels={"env": "prod"})
        assert updates(user) == []


def test_each_retired_value_names_real_fields_and_draws_a_warning():
    assert {path for row in RETIRED for path in row.paths.split()} <= {rule.path for rule in CLUSTER.rules + POOL.rules}
    written = RETIRED_INPUTS | {
        "enable_tpu": True,
        "release_channel": "UNSPECIFIED",
        "logging_service": "logging.googleapis.com",
        "node_pools_cgroup_mode": {"work": "CGROUP_MODE_V1"},
    }
    settings = inputs.read_cluster(cluster(**BETA, **written, node_pools=[{"name": "work", "image_type": "cos"}]))
    assert {each.path for each in settings.warnings} == {*written, "node_pools[0].image_type"}
    lone = {"name": "work", "project_id": "acme-demo", "location": "europe-west4", "cluster_name": "shop"}
    (warning,) = inputs.read_node_pool(lone | {"cgroup_mode": "CGROUP_MODE_V1"}).warnings
    assert "CGROUP_MODE_V2" in warning.message
