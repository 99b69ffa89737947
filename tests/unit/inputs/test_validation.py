"""What is refused, what is warned of, and what is read leniently."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from steady_gke import desired, inputs
from steady_gke.data import MARK_LABEL, POOL_LABEL, UNKNOWN
from steady_gke.errors import InvalidInput
from steady_gke.inputs.parsing.schema import fields_of
from support.input_samples import ACCOUNT, BASE, CLUSTER_SAMPLES, KEY, POOL, POOL_SAMPLES, ZONES, cluster, with_pool

P = "node_pools[0]"
PRIVATE, AUTOPILOT = "private-cluster", "beta-autopilot-public-cluster"
LONE = {"project_id": "acme-demo", "location": "europe-west4", "cluster_name": "shop", "name": POOL}
START, END = "2030-01-05T02:00:00Z", "2030-01-05T10:00:00Z"
FREEZE = {"name": "sale", "start_time": START, "end_time": END}
TAINT = {"key": "a", "value": "1", "effect": "NO_SCHEDULE"}


def problems(raw, read=inputs.read_cluster):
    with pytest.raises(InvalidInput) as caught:
        read(raw)
    return {problem.path: problem.message for problem in caught.value.problems}


def warnings(raw):
    return {problem.path: problem.message for problem in inputs.read_cluster(raw).warnings}


def cases(rows):
    return pytest.mark.parametrize(("raw", "path", "words"), rows, ids=[row[1] for row in rows])


ERRORS = [
    (with_pool(node_type="n2-standard-8"), f"{P}.node_type", "Did you mean machine_type?"),
    (with_pool(tags=["lb"]), f"{P}.tags", "node_pools_tags"),
    (cluster(releaseChannel="RAPID"), "releaseChannel", "Did you mean release_channel?"),
    (cluster(timeouts={"read": "1m"}), "timeouts.read", "create"),
    (cluster(module="private"), "module", "private-cluster"),
    (cluster(tfvars="a.tfvars"), "tfvars", "stack config"),
    (cluster(enable_private_nodes=True), "enable_private_nodes", "set module to one of: private-cluster"),
    (with_pool(sandbox_enabled=True), f"{P}.sandbox_enabled", "not an input of module root"),
    (cluster(module=AUTOPILOT, node_pools=[]), "node_pools", "not an input of module"),
    (cluster(network=None), "network", "is required"),
    *(
        (cluster(module=AUTOPILOT, overrides={"autopilot": value}), "overrides.autopilot.enabled", "Use module")
        for value in ("off", None, {"enabled": None})
    ),
    ({key: value for key, value in BASE.items() if key != "ip_range_pods"}, "ip_range_pods", "is required"),
    (cluster(name=None), "name", "is required"),
    (cluster(name="Shop"), "name", "lower-case"),
    (cluster(name="x" * 41), "name", "1 to 40"),
    (cluster(name="c" * 40, node_pools=[{"name": "p" * 19}]), f"{P}.name", "64 characters"),
    (cluster(module="private-cluster-update-variant", node_pools=[{"name": "p" * 35}]), f"{P}.name", "34 characters"),
    (with_pool(name="p" * 36, name_suffix="abcd"), f"{P}.name_suffix", "39 characters"),
    (cluster(service_account_name="short"), "service_account_name", "6 to 30"),
    (cluster(node_pools=[{}]), f"{P}.name", "is required"),
    (cluster(node_pools=[{"name": "all"}]), f"{P}.name", "every pool"),
    (cluster(node_pools=[{"name": "default-pool"}]), f"{P}.name", "remove_default_node_pool"),
    (cluster(windows_node_pools=[{"name": POOL}]), "windows_node_pools[0].name", "earlier pool"),
    (cluster(node_pools=[], windows_node_pools=[{"name": "win"}]), "windows_node_pools", "Linux pool"),
    (cluster(node_pools={"name": POOL}), "node_pools", "needs a list"),
    (cluster(node_pools=[{"name": UNKNOWN}]), f"{P}.name", "plain value"),
    (cluster(cluster_resource_labels={UNKNOWN: "a"}), f"cluster_resource_labels.{UNKNOWN}", "plain value"),
    (cluster(region=None), "region", "is required"),
    (cluster(region="europe-west4-a"), "region", "needs a region"),
    (cluster(regional=False), "zones", "one zone at least"),
    (cluster(zones=["us-east1-b"]), "zones[0]", "not in the cluster's region"),
    (with_pool(node_locations="us-east1-b"), f"{P}.node_locations", "not in the cluster's region"),
    (cluster(module=AUTOPILOT, regional=False, zones=ZONES), "regional", "Autopilot"),
    (cluster(module=AUTOPILOT, release_channel="EXTENDED"), "release_channel", "Autopilot"),
    (cluster(release_channel="STABEL"), "release_channel", "Did you mean STABLE?"),
    (cluster(kubernetes_version=1.3), "kubernetes_version", "quotes"),
    (cluster(kubernetes_version=1.31), "kubernetes_version", "quotes"),
    (cluster(kubernetes_version="1.3"), "kubernetes_version", '"1.30"'),
    (cluster(maintenance_start_time=900), "maintenance_start_time", "quotes"),
    (cluster(maintenance_start_time="25:00"), "maintenance_start_time", "HH:MM"),
    (cluster(maintenance_start_time=START), "maintenance_start_time", "HH:MM"),
    (cluster(maintenance_end_time=END, maintenance_recurrence="FREQ=DAILY"), "maintenance_start_time", "full time"),
    (
        cluster(maintenance_start_time=END, maintenance_end_time=START, maintenance_recurrence="FREQ=DAILY"),
        "maintenance_end_time",
        "after",
    ),
    (
        cluster(maintenance_exclusions=[{**FREEZE, "end_time": "2030-02-30T00:00:00Z"}]),
        "maintenance_exclusions[0].end_time",
        "RFC 3339",
    ),
    (
        cluster(maintenance_exclusions=[{**FREEZE, "name": name} for name in "abcd"]),
        "maintenance_exclusions",
        "3 that stop",
    ),
    (cluster(timeouts={"create": 45}), "timeouts.create", "units"),
    (cluster(timeouts={"create": "-5m"}), "timeouts.create", "45m"),
    (cluster(timeouts={"create": "0s"}), "timeouts.create", "1s to 720h"),
    (cluster(deletion_protection="maybe"), "deletion_protection", "true or false"),
    (with_pool(min_count=1.5), f"{P}.min_count", "whole number"),
    (with_pool(min_count=True), f"{P}.min_count", "plain number"),
    (with_pool(max_count="1,000"), f"{P}.max_count", "plain number"),
    (with_pool(max_count="1.000"), f"{P}.max_count", "two ways"),
    (with_pool(max_count=float("nan")), f"{P}.max_count", "plain number"),
    (with_pool(min_count=5, max_count=2), f"{P}.min_count", "above max_count"),
    (with_pool(max_surge=0), f"{P}.max_surge", "both be 0"),
    (with_pool(strategy="BLUE_GREEN", batch_percentage=50), f"{P}.batch_percentage", "0 to 1"),
    (with_pool(strategy="BLUE_GREEN", batch_percentage=0.5, batch_node_count=1), f"{P}.batch_node_count", "Keep one"),
    (with_pool(spot=True, preemptible=True), f"{P}.preemptible", "Keep one"),
    (with_pool(machine_type="n1-standard-4", accelerator_count=1), f"{P}.accelerator_count", "needs accelerator_type"),
    (with_pool(enable_fast_socket=True), f"{P}.enable_fast_socket", "needs enable_gvnic"),
    (with_pool(provisioned_iops=4000), f"{P}.provisioned_iops", "Hyperdisk"),
    (
        with_pool(machine_type="n2-standard-4", local_ssd_count=1, local_nvme_ssd_count=1),
        f"{P}.local_nvme_ssd_count",
        "one way",
    ),
    (with_pool(pod_pids_limit=100), f"{P}.pod_pids_limit", "1024"),
    (with_pool(node_affinity="{key"), f"{P}.node_affinity", "JSON"),
    (with_pool({"identity_namespace": None}, node_metadata="GKE_METADATA"), f"{P}.node_metadata", "workload identity"),
    (cluster(identity_namespace=None, node_metadata="GKE_METADATA_SERVER"), "node_metadata", "workload identity"),
    (cluster(identity_namespace=False), "identity_namespace", "enabled, null"),
    (cluster(cluster_resource_labels={"Team": "a"}), "cluster_resource_labels.Team", "lower-case"),
    (cluster(cluster_resource_labels={"a": "1", " a": "2"}), "cluster_resource_labels. a", "twice"),
    (cluster(cluster_resource_labels={f"k{n}": "" for n in range(64)}), "cluster_resource_labels", "room for 63"),
    (cluster(cluster_resource_labels={MARK_LABEL: "a"}), f"cluster_resource_labels.{MARK_LABEL}", "what it owns"),
    (cluster(node_pools_labels={"all": {MARK_LABEL: "a"}}), f"node_pools_labels.all.{MARK_LABEL}", "what it owns"),
    (
        with_pool(overrides={"config": {"labels": {MARK_LABEL: None}}}),
        f"{P}.overrides.config.labels.{MARK_LABEL}",
        "what it owns",
    ),
    (cluster(node_pools_labels={"all": {POOL_LABEL: "a"}}), f"node_pools_labels.all.{POOL_LABEL}", "what it owns"),
    (cluster(overrides={"nodePools": []}), "overrides.nodePools", "Use node_pools"),
    (cluster(service_account_display_name="é" * 51), "service_account_display_name", "100 bytes"),
    (cluster(service_account_description="é" * 129), "service_account_description", "256 bytes"),
    (cluster(overrides={"name": None}), "overrides.name", "Use name"),
    (with_pool(overrides={"config": None}), f"{P}.overrides.config", "needs a map"),
    (cluster(cluster_autoscaling={"min_cpu_platform": "x"}), "cluster_autoscaling.min_cpu_platform", "never reached"),
    (cluster(overrides={"legacy_abac": {}}), "overrides.legacy_abac", "camelCase"),
    (
        cluster(node_pools_metadata={"all": {"startup-script": "x"}}),
        "node_pools_metadata.all.startup-script",
        "reserve",
    ),
    (cluster(node_pools_tags={"default_values": [False]}), "node_pools_tags.default_values", "two booleans"),
    (
        cluster(node_pools_labels={"default_values": {"pool": False}}),
        "node_pools_labels.default_values.pool",
        "node_pool",
    ),
    (
        cluster(node_pools_taints={"all": [TAINT], POOL: [{**TAINT, "value": "2"}]}),
        f"node_pools_taints.{POOL}",
        "two values",
    ),
    (
        cluster(master_authorized_networks=[{"cidr_block": "10.0.0.1/8"}]),
        "master_authorized_networks[0].cidr_block",
        "10.0.0.0/8",
    ),
    (
        cluster(master_authorized_networks=[{"cidr_block": "10.0.0.1"}]),
        "master_authorized_networks[0].cidr_block",
        "/32",
    ),
    (cluster(module=PRIVATE, master_ipv4_cidr_block="10.0.0.0/24"), "master_ipv4_cidr_block", "/28"),
    (cluster(network="projects/acme-host/global/networks/vpc"), "network", "network_project_id"),
    (cluster(subnetwork="projects/acme-demo/regions/us-east1/subnetworks/a"), "subnetwork", "regions/europe-west4"),
    (cluster(cluster_ipv4_cidr="10.64.0.0/14"), "cluster_ipv4_cidr", "ip_range_pods"),
    (cluster(ip_range_services="pods"), "ip_range_services", "their own"),
    (cluster(network_policy=True, datapath_provider="ADVANCED_DATAPATH"), "network_policy", "Dataplane V2"),
    (cluster(enable_fqdn_network_policy=True), "enable_fqdn_network_policy", "ADVANCED_DATAPATH"),
    (
        cluster(ip_endpoints_enabled=False, dns_allow_external_traffic=True, kubernetes_endpoint="ip"),
        "kubernetes_endpoint",
        "dns",
    ),
    (cluster(kubernetes_proxy_url="http://me:secret@proxy:3128"), "kubernetes_proxy_url", "password"),
    (cluster(readiness="google", stub_domains={"a.example": [UNKNOWN]}), "readiness", "stub_domains"),
    (cluster(readiness="google", upstream_nameservers=["10.0.0.2"]), "readiness", "upstream_nameservers"),
    (cluster(readiness="google", configure_ip_masq=True), "readiness", "configure_ip_masq"),
    (cluster(configure_ip_masq=True, ip_masq_resync_interval="1s\nevil: true"), "ip_masq_resync_interval", "duration"),
    (cluster(logging_enabled_components=["WORKLOADS"]), "logging_enabled_components", "SYSTEM_COMPONENTS"),
    (cluster(database_encryption=[{"state": "ENCRYPTED"}]), "database_encryption[0].key_name", "is required"),
    (
        cluster(database_encryption=[{"state": "ENCRYPTED", "key_name": KEY.replace("europe-west4", "global")}]),
        "database_encryption[0].key_name",
        "region",
    ),
    (
        cluster(cluster_autoscaling={"enabled": True, "max_cpu_cores": 8}),
        "cluster_autoscaling.max_memory_gb",
        "above 0",
    ),
    (cluster(service_account="create", create_service_account=False), "service_account", "create_service_account"),
]
TRAPS = [
    (cluster(node_pools_labels={"wrok": {"a": "b"}}), "node_pools_labels.wrok", "Did you mean work?"),
    (cluster(node_pools_taints={"default-node-pool": [TAINT]}), "node_pools_taints.default-node-pool", "names no pool"),
    (
        cluster(windows_node_pools=[{"name": "win"}], node_pools_cgroup_mode={"win": "CGROUP_MODE_V2"}),
        "node_pools_cgroup_mode.win",
        "Windows",
    ),
    (with_pool(version="1.33"), f"{P}.version", "upgrade_nodes: true"),
    (with_pool(node_count=3), f"{P}.node_count", "autoscaling: false"),
    (with_pool(tpu_topology="2x4"), f"{P}.tpu_topology", "placement_policy"),
    (with_pool(accelerator_type="nvidia-l4"), f"{P}.accelerator_type", "accelerator_count"),
    (with_pool(min_count=2, total_max_count=9), f"{P}.min_count", "mixed"),
    (
        with_pool(queued_provisioning=True, consume_reservation_type="ANY_RESERVATION"),
        f"{P}.consume_reservation_type",
        "queued",
    ),
    (with_pool(image_type="WINDOWS_LTSC_CONTAINERD"), f"{P}.image_type", "windows_node_pools"),
    (cluster(network_tags=["lb"]), "network_tags", "node_pools_"),
    (cluster(maintenance_recurrence="FREQ=DAILY"), "maintenance_recurrence", "maintenance_end_time"),
    (
        cluster(module=PRIVATE, enable_private_nodes=False, enable_private_endpoint=True),
        "enable_private_endpoint",
        "enable_private_nodes",
    ),
    (
        cluster(module=PRIVATE, master_ipv4_cidr_block="10.0.0.0/28", private_endpoint_subnetwork="a"),
        "master_ipv4_cidr_block",
        "Keep one",
    ),
    (cluster(module="safer-cluster", logging_service="none"), "logging_service", "safer-cluster"),
    (cluster(monitoring_enable_observability_relay=True), "monitoring_enable_observability_relay", "no effect"),
    (cluster(module=AUTOPILOT, dns_cache=False), "dns_cache", "Autopilot"),
    (cluster(module=AUTOPILOT, enable_tpu=True), "enable_tpu", "Autopilot"),
    (cluster(identity_namespace=None, enable_mesh_certificates=True), "enable_mesh_certificates", "identity_namespace"),
    (cluster(kubernetes_version="1.28", ip_range_services=None), "ip_range_services", "1.29"),
    (cluster(regional=False, zones=["us-east1-b"]), "region", "ignored"),
    (
        cluster(authenticator_security_group="admins@example.com"),
        "authenticator_security_group",
        "gke-security-groups@example.com",
    ),
    (
        cluster(node_pools_metadata={POOL: {"disable-legacy-endpoints": "false"}}),
        f"node_pools_metadata.{POOL}.disable-legacy-endpoints",
        "overruled",
    ),
    (cluster(add_cluster_firewall_rules=True, firewall_inbound_ports=[]), "firewall_inbound_ports", "every TCP port"),
    (cluster(ip_endpoints_enabled=False), "ip_endpoints_enabled", "dns_allow_external_traffic"),
]
FIXED = [
    (with_pool(pod_pids_limit=2048), f"{P}.cpu_manager_policy", "Write static"),
    (cluster(boot_disk_kms_key=KEY), f"{P}.boot_disk_kms_key", "Write null"),
    (cluster(logging_variant="MAX_THROUGHPUT"), f"{P}.logging_variant", "Write DEFAULT"),
    (with_pool(service_account=""), f"{P}.service_account", "Write default"),
    (cluster(windows_node_pools=[{"name": "win"}]), "windows_node_pools[0].image_type", "COS_CONTAINERD"),
    (cluster(module=PRIVATE, master_global_access_enabled=True), "master_global_access_enabled", "Remove it"),
    (with_pool({"node_metadata": "UNSPECIFIED"}, node_metadata="GCE_METADATA"), f"{P}.node_metadata", "Remove it"),
]
IDLE = [
    (cluster(service_account_roles={}, grant_registry_access=True), "grant_registry_access", "service_account_roles"),
    (with_pool(autoscaling=False, max_count=3), f"{P}.max_count", "autoscaling"),
    (with_pool(batch_node_count=2), f"{P}.batch_node_count", "BLUE_GREEN"),
    (cluster(registry_project_ids=["acme-images"]), "registry_project_ids", "grant_registry_access"),
    (cluster(service_account=ACCOUNT, grant_registry_access=True), "grant_registry_access", "create_service_account"),
    (
        cluster(service_account=ACCOUNT, create_service_account=True),
        "create_service_account",
        "creates a service account",
    ),
    (cluster(cluster_autoscaling={"max_cpu_cores": 8}), "cluster_autoscaling", "enabled: true"),
]


@cases(ERRORS)
def test_an_error_names_its_input_and_nothing_else(raw, path, words):
    for adopt in (False, True):
        found = problems({**raw, "adopt": adopt})
        assert list(found) == [path]
        assert words in found[path]


@cases(TRAPS)
def test_a_trap_is_refused_for_a_new_cluster_and_warned_of_for_an_adopted_one(raw, path, words):
    found = problems(raw)

    assert list(found) == [path]
    assert words in found[path]
    assert warnings({**raw, "adopt": True})[path] == found[path]


@cases(FIXED)
def test_a_fixed_trap_tells_an_adopted_cluster_how_to_keep_its_value(raw, path, words):
    assert warnings(raw) == {}
    assert words in warnings({**raw, "adopt": True})[path]


@cases(IDLE)
def test_an_idle_setting_is_warned_of(raw, path, words):
    assert words in warnings(raw)[path]


def test_every_problem_comes_at_once_with_its_full_path():
    raw = cluster(regoin="x", zones=["us-east1-b"], dns_cache="on?", node_pools_tags={"web": ["lb"]})
    raw["node_pools"] = [{"name": "a", "spot": 7}, {"name": "b", "node_type": "x", "min_count": 200}]

    assert set(problems(raw, lambda raw: inputs.read_cluster(raw, path="clusters.shop"))) == {
        f"clusters.shop.{path}"
        for path in (
            "regoin",
            "zones[0]",
            "dns_cache",
            "node_pools_tags.web",
            f"{P}.spot",
            "node_pools[1].node_type",
            "node_pools[1].min_count",
        )
    }


def test_a_proxys_password_is_not_repeated():
    assert "hunter2" not in str(problems(cluster(kubernetes_proxy_url="http://me:hunter2@proxy:3128")))


@pytest.mark.parametrize(
    ("loose", "clean"),
    [
        (
            with_pool(min_count="3", max_count=5.0, spot="False", auto_repair=" no "),
            with_pool(min_count=3, max_count=5, auto_repair=False),
        ),
        (cluster(release_channel=" stable ", region="Europe-West4 ", module="Root"), cluster(release_channel="STABLE")),
        (with_pool(machine_type="N2-Standard-4", image_type="cos_containerd"), with_pool(machine_type="n2-standard-4")),
        (
            cluster(cluster_resource_labels={"cost": 42.0, "on": True, "gone": None}),
            cluster(cluster_resource_labels={"cost": "42", "on": "true"}),
        ),
        (cluster(maintenance_start_time="5:00", kubernetes_version="v1.33"), cluster(kubernetes_version="1.33")),
        (
            cluster(maintenance_exclusions=[{**FREEZE, "start_time": "2030-01-05 02:00:00 +0000 UTC"}]),
            cluster(maintenance_exclusions=[FREEZE]),
        ),
        (cluster(timeouts={"create": "1H 30M"}), cluster(timeouts={"create": "90m"})),
        (cluster(zones=[""], description=None, fleet_project="", enable_private_nodes=None), cluster()),
        (
            cluster(node_pools_labels={"all": {}, "default-node-pool": {}}, node_pools_cgroup_mode={"all": ""}),
            cluster(),
        ),
        (with_pool(node_locations=ZONES), with_pool(node_locations=",".join(ZONES))),
    ],
)
def test_loose_spelling_gives_the_same_plan(loose, clean):
    plans = [repr(desired.cluster_plan(inputs.read_cluster(raw), stack="dev")) for raw in (loose, clean)]
    assert plans[0] == plans[1]


def test_an_offset_survives_pulumis_spelling_of_a_time():
    raw = cluster(maintenance_exclusions=[{**FREEZE, "start_time": "2030-01-05 02:00:00 +0200 +0200"}])
    assert inputs.read_cluster(raw)["maintenance_exclusions"][0]["start_time"] == "2030-01-05T02:00:00+02:00"


def test_a_check_waits_for_an_unknown_value_but_others_do_not():
    assert inputs.read_cluster(cluster(region=UNKNOWN, zones=["us-east1-b"])).unknown == {"region"}
    assert list(problems(with_pool({"region": UNKNOWN}, disk_type=UNKNOWN, min_count=200))) == [f"{P}.min_count"]


def test_defaults_are_not_shared_between_reads():
    inputs.read_cluster(BASE)["firewall_inbound_ports"].append("1")
    assert inputs.read_cluster(BASE)["firewall_inbound_ports"] == ["8443", "9443", "15017"]


def test_input_past_a_limit_is_refused():
    endless = {}
    endless["a"] = endless
    wide = [0]
    for _ in range(20):
        wide = [wide] * 10

    assert "32 levels" in problems(cluster(overrides=endless))["inputs"]
    assert "100000 values" in problems(cluster(overrides={"a": wide}))["inputs"]
    assert "100000 values" in problems(cluster(node_pools=[{}] * 50_000))["inputs"]
    assert "limit" in problems(cluster(description="x" * 300_000))["description"]
    assert "500 pools" in problems(cluster(node_pools=[{"name": f"p{n}"} for n in range(501)]))["node_pools"]


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({"node_type": "x"}, "node_type"),
        ({"location": None}, "location"),
        ({"node_locations": "us-east1-b"}, "node_locations"),
        ({"windows": True, "sysctls": {"a": "1"}}, "sysctls"),
        ({"labels": {MARK_LABEL: "x"}}, f"labels.{MARK_LABEL}"),
        ({"cluster_name": "c" * 40, "name": "p" * 19}, "name"),
        ({"node_count": 3}, "node_count"),
    ],
)
def test_a_lone_pool_is_checked_too(keys, path):
    assert list(problems({**LONE, **keys}, inputs.read_node_pool)) == [path]


_JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from([UNKNOWN, "all", "1.33", "/", "projects/a/b"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["all", "name", POOL, "default_values", "enabled", 1]), inner, max_size=2)
    ),
    max_leaves=4,
)


def _mixed(args, samples):
    junk = st.tuples(st.sampled_from(list(fields_of(args))), _JUNK)
    valid = st.sampled_from([(name, value) for name, each in samples.items() for value in (each.value, UNKNOWN)])
    return st.lists(junk | valid, max_size=4).map(dict)


@settings(max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    _mixed(inputs.ClusterArgs, CLUSTER_SAMPLES),
    _mixed(inputs.PoolArgs, POOL_SAMPLES),
    _mixed(inputs.NodePoolArgs, POOL_SAMPLES),
)
def test_any_input_is_planned_or_refused_and_never_crashes(in_cluster, in_pool, in_lone_pool):
    attempts = [
        lambda: desired.cluster_plan(inputs.read_cluster({**with_pool(**in_pool), **in_cluster}), stack="dev"),
        lambda: desired.cluster_plan(inputs.read_cluster({**BASE, **in_cluster}), stack="dev"),
        lambda: desired.pool_plan(inputs.read_node_pool({**LONE, **in_lone_pool})),
    ]
    for attempt in attempts:
        try:
            named = [attempt().body["name"]]
        except InvalidInput as error:
            named = [problem.path for problem in error.problems]
        assert named
        assert all(named)


@pytest.mark.parametrize("blank", [None, ""])
def test_a_blank_pool_key_is_never_a_problem(blank):
    keys = dict.fromkeys(fields_of(inputs.PoolArgs).keys() - {"name"}, blank)

    assert warnings(with_pool(**keys)) == {}


@pytest.mark.parametrize(
    ("name", "own"), [("gke-default", {"monitoring"}), ("default", {"monitoring.write", "pubsub"})]
)
def test_gclouds_names_for_several_scopes_are_spelt_out(name, own):
    plan = desired.cluster_plan(
        inputs.read_cluster(with_pool() | {"node_pools_oauth_scopes": {"all": [name]}}), stack="a"
    )

    shared = {"devstorage.read_only", "logging.write", "service.management.readonly", "servicecontrol", "trace.append"}
    assert {scope.rpartition("/")[2] for scope in plan.pools[POOL].body["config"]["oauthScopes"]} == shared | own
