"""What stops an upgrade before any write, and what only warns of it."""

import pytest

from steady_gke import inputs
from steady_gke.clients.kubernetes import route_to
from steady_gke.errors import InvalidInput
from support.driving import BASE
from support.fake_user import User

FLOWS = {"api": "flowcontrol.apiserver.k8s.io/v1beta3/flowschemas", "removed_in": "1.32", "user_agent": "helm/3.9"}
OLD = "1.31.12-gke.1100"
WORK = {"name": "work", "node_count": 2, "autoscaling": False}
OVERRIDE = 'set `accept_upgrade_risks: "1.32"`'
RBAC = {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["clusterroles"], "operations": ["UPDATE"]}


class Upgrader(User):
    """A user whose cluster is at 1.31."""

    def starts(self, pod_range="10.4.0.0/14", **inputs):
        ranges = {"pods": pod_range, "services": "10.8.0.0/20"}
        self.cloud.control("add-subnetwork", name="shop-nodes", cidr="10.0.16.0/20", ranges=ranges)
        self.inputs = {"kubernetes_version": "1.31", "node_pools": [WORK], **inputs}
        self.does("up", **self.inputs)
        return self

    def goes_to(self, version, command="up", *, ok=True, **inputs):
        self.cloud.log.clear()
        text = self.does(command, ok=ok, **self.inputs | {"kubernetes_version": version, **inputs})
        return " ".join(text.split())

    def is_stopped(self, version, **inputs):
        text = self.goes_to(version, ok=False, **inputs)
        assert not self.sim.writes(attempts=True)
        return text

    def calls(self, **call):
        self.cloud.control("call-deprecated-api", **{"cluster": "shop", **FLOWS, **call})
        return self

    def starts_upgrade_by_hand(self, version):
        path = "projects/acme-demo/locations/europe-west4-a/clusters/shop"
        self.sim.google.call("container", "PUT", path, {"update": {"desiredMasterVersion": version}})

    def adds_webhook(self, **fields):
        api = self.sim.google.kubernetes(route_to(self.sim.cluster("shop")))
        body = {"metadata": {"name": "policies"}, "webhooks": [{"name": "deny.example.com", "rules": [RBAC], **fields}]}
        api.call("POST", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", body)

    def has_no_quota_left(self):
        self.cloud.control("change-world", quotas={"IN_USE_ADDRESSES": 2})
        return self

    @property
    def minors(self):
        """Of the control plane, and of the pool."""
        return self.sim.cluster("shop")["currentMasterVersion"][:4], self.sim.pool("shop", "work")["version"][:4]


@pytest.fixture
def user():
    with Upgrader(0) as upgrader:
        yield upgrader


class TestRemovedApis:
    def test_a_recent_call_stops_every_run_until_the_risk_is_accepted(self, user):
        user.starts().calls()
        for _ in range(2):
            text = user.is_stopped("1.32")
            assert all(words in text for words in (FLOWS["api"], "helm/3.9", OVERRIDE))
        assert OVERRIDE in user.is_stopped("1.32", accept_upgrade_risks="1.31")
        assert "helm/3.9" in user.goes_to("1.32", accept_upgrade_risks="1.32")
        assert user.minors[0] == "1.32"

    @pytest.mark.parametrize("removed_in", ["1.32", "1.33"])
    def test_every_minor_on_the_way_counts(self, user, removed_in):
        text = user.starts().calls(removed_in=removed_in).is_stopped("1.33")
        assert f"Kubernetes {removed_in} no longer serves" in text

    @pytest.mark.parametrize(
        "call", [{"days_ago": 4}, {"dismissed": True}, {"user_agent": "kube-controller-manager/v1.31.12"}], ids=str
    )
    def test_a_doubtful_call_only_warns(self, user, call):
        assert "no longer serves" in user.starts().calls(**call).goes_to("1.32")

    def test_other_versions_and_other_clusters_do_not_count(self, user):
        user.starts().calls(removed_in="1.33").calls(removed_in="1.31")
        body = {"name": "workshop", "currentMasterVersion": OLD, "network": "shop-net", "subnetwork": "shop-nodes"}
        user.cloud.control(
            "add-cluster", path="projects/acme-demo/locations/europe-west4-a/clusters/workshop", body=body
        )
        assert "flowschemas" not in user.calls(cluster="workshop").goes_to("1.32")

    def test_a_patch_removes_nothing(self, user):
        user.starts(kubernetes_version="1.31.6").calls()
        assert "flowschemas" not in user.goes_to("1.31.12")
        assert not [each for each in user.cloud.log if each.service == "recommender" or each.path == "/metrics"]

    def test_without_recommender_the_metrics_warn(self, user):
        user.starts().calls()
        user.cloud.control("set-service", project="acme-demo", service="recommender.googleapis.com", enabled=False)
        text = user.goes_to("1.32")
        assert "Could not check Recommender's insights on removed APIs: the recommender API is off." in text
        assert f"has had calls to {FLOWS['api']} (removed in 1.32)" in text

    def test_a_rerun_checks_the_hops_that_are_left_and_no_others(self, user):
        user.starts().calls(days_ago=4)
        user.cloud.add_fault("fail-operation:method=PUT,path=/clusters/shop$")
        user.goes_to("1.33", ok=False)
        assert "Kubernetes 1.32 no longer serves" in user.calls().is_stopped("1.33")
        user.cloud.control("auto-upgrade", cluster="shop", version="1.32.9-gke.1200", pools=False)
        user.goes_to("1.33")
        assert user.minors[0] == "1.33"

    def test_an_upgrade_that_is_under_way_is_followed(self, user):
        user.starts().calls().starts_upgrade_by_hand("1.32")
        assert "already under way" in user.goes_to("1.32")

    def test_a_patch_that_is_under_way_excuses_no_minor_upgrade(self, user):
        user.starts(kubernetes_version="1.31.6").calls().starts_upgrade_by_hand(OLD)
        assert OVERRIDE in user.is_stopped("1.32")
        assert user.sim.cluster("shop")["currentMasterVersion"] == OLD

    def test_a_rerun_is_stopped_though_state_lacks_the_control_plane(self, user):
        user.starts().cloud.add_fault("fail-operation:method=PUT,path=/clusters/shop$")
        user.goes_to("1.32", ok=False)
        user.state_delete("ControlPlane")
        assert OVERRIDE in user.calls().is_stopped("1.32")

    def test_preflight_false_checks_nothing(self, user):
        assert "flowschemas" not in user.starts().calls().goes_to("1.32", preflight=False)


@pytest.mark.parametrize(
    ("fields", "warns"),
    [
        ({}, True),
        ({"rules": [dict.fromkeys(RBAC, ("*",))]}, True),
        ({"rules": [RBAC | {"resources": ["roles"]}]}, False),
        ({"rules": [dict.fromkeys(RBAC, ("*",)) | {"scope": "Namespaced"}]}, False),
        ({"failurePolicy": "Ignore"}, False),
        ({"name": "warden.networking.gke.io"}, False),
        ({"objectSelector": {"matchLabels": {"team": "a"}}}, False),
        ({"matchConditions": [{"name": "own", "expression": "!request.name.startsWith('system:')"}]}, False),
    ],
    ids=str,
)
def test_a_webhook_warns_if_it_can_refuse_the_default_roles(user, fields, warns):
    user.starts()
    user.adds_webhook(**fields)
    assert ("(in policies)" in user.goes_to("1.32", "preview")) == warns


def test_a_budget_warns_if_nodes_are_upgraded_and_it_allows_no_disruption(user):
    user.starts()
    for name, replicas in {"tight": 2, "loose": 3, "empty": 0}.items():
        user.cloud.control("add-workload", cluster="shop", name=name, replicas=replicas, min_available=2)
    assert "PodDisruptionBudgets" not in user.goes_to("1.32", "preview")
    assert user.goes_to("1.32", upgrade_nodes=True).count("allow no disruption: default/tight.") == 1


class TestRoomForSurgeNodes:
    @pytest.mark.parametrize(
        "how", [{"upgrade_nodes": True}, {"node_pools": [WORK | {"version": "1.32", "auto_upgrade": False}]}], ids=str
    )
    def test_no_quota_stops_what_would_have_failed(self, user, how):
        user.starts(release_channel="UNSPECIFIED").has_no_quota_left()
        text = user.is_stopped("1.32", **how)
        assert all(words in text for words in ("node_pools[work].max_surge", "IN_USE_ADDRESSES", OVERRIDE))
        assert "QUOTA_EXCEEDED" in user.goes_to("1.32", ok=False, accept_upgrade_risks="1.32", **how)

    def test_a_full_pod_range_stops_it(self, user):
        user.starts(pod_range="10.4.0.0/23")
        assert "10.4.0.0/23" in user.is_stopped("1.32", upgrade_nodes=True)

    @pytest.mark.parametrize(
        ("keys", "words"),
        [
            ({"max_unavailable": 1}, "will take nodes out of service"),
            ({"strategy": "BLUE_GREEN", "node_pool_soak_duration": "60s"}, "no room for a second set"),
            ({"node_count": 1}, "needs room for one surge node"),
        ],
        ids=str,
    )
    def test_it_only_warns_if_the_upgrade_may_still_work(self, user, keys, words):
        user.starts().has_no_quota_left()
        assert words in user.goes_to("1.32", upgrade_nodes=True, node_pools=[WORK | keys])
        assert user.minors == ("1.32", "1.32")

    @pytest.mark.parametrize("keys", [{"max_surge": 0, "max_unavailable": 1}, {"node_count": 0}], ids=str)
    def test_a_pool_without_surge_nodes_needs_no_room(self, user, keys):
        user.starts(node_pools=[WORK | keys])
        user.cloud.control("change-world", quotas={"IN_USE_ADDRESSES": 0})
        assert "IN_USE_ADDRESSES" not in user.goes_to("1.32", upgrade_nodes=True)

    def test_room_for_one_node_is_enough(self, user):
        user.starts(node_pools=[WORK | {"max_surge": 2}])
        user.cloud.control("change-world", quotas={"IN_USE_ADDRESSES": 3})
        assert "IN_USE_ADDRESSES" not in user.goes_to("1.32", upgrade_nodes=True)

    def test_switching_upgrade_nodes_on_is_checked_like_a_new_version(self, user):
        user.starts().goes_to("1.32")
        assert OVERRIDE in user.has_no_quota_left().is_stopped("1.32", upgrade_nodes=True)

    def test_an_adoption_upgrades_nothing_and_needs_no_room(self, user):
        user.starts().goes_to("1.32")
        user.has_no_quota_left().forget_state()
        assert "IN_USE_ADDRESSES" not in user.goes_to("1.32", adopt=True, upgrade_nodes=True)
        assert user.minors == ("1.32", "1.31")
        assert OVERRIDE.replace("1.32", "1.33") in user.is_stopped("1.33", adopt=True, upgrade_nodes=True)

    def test_a_half_finished_upgrade_is_only_warned_of(self, user):
        user.starts()
        user.cloud.add_fault("surge-stockout")
        assert "no machines of this kind left" in user.goes_to("1.32", ok=False, upgrade_nodes=True)
        assert "IN_USE_ADDRESSES" in user.has_no_quota_left().goes_to("1.32", "preview", upgrade_nodes=True)


def test_what_cannot_be_read_is_reported_and_stops_nothing(user):
    user.starts().calls().has_no_quota_left()
    denied = ["recommender.containerDiagnosisInsights.list", "container.podDisruptionBudgets.list"]
    denied += ["container.validatingWebhookConfigurations.list", "compute.regions.get"]
    user.cloud.control("change-world", denied_permissions=denied)
    text = user.goes_to("1.32", "preview", upgrade_nodes=True)
    assert [permission for permission in denied if f"that read needs {permission}" not in text] == []


@pytest.mark.parametrize(("readiness", "reason"), [("auto", "does not respond from here"), ("google", "readiness is")])
def test_a_closed_endpoint_is_reported_and_stops_nothing(user, readiness, reason):
    user.starts(readiness=readiness, master_authorized_networks=[{"cidr_block": "10.0.0.0/8"}])
    user.cloud.add_fault("unreachable-endpoint")
    _, _, said = user.goes_to("1.32").partition("Could not check the admission webhooks: ")
    assert reason in said[:80]


@pytest.mark.parametrize("given", ["latest", "1.32.4", 1.3, True])
def test_the_override_takes_only_a_minor_version(given):
    with pytest.raises(InvalidInput, match="accept_upgrade_risks"):
        inputs.read_cluster(BASE | {"accept_upgrade_risks": given})


def test_nothing_is_read_unless_a_version_rises(user):
    user.starts(upgrade_nodes=True).calls()
    for edit in ({}, {"cluster_resource_labels": {"team": "a"}, "node_pools": [WORK | {"auto_repair": False}]}):
        user.goes_to("1.31", "preview", **edit)
        paths = " ".join(each.path for each in user.cloud.log)
        assert [word for word in ("insights", "metrics", "webhook", "budgets", "regions/") if word in paths] == []
