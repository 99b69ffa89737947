"""A cluster's addresses and CA. They have a resource of their own so that they stay known when a preview updates it."""

from collections.abc import Iterable

from steady_gke.clients.kubernetes import route_to
from steady_gke.data import UNKNOWN, Json, dig
from steady_gke.providers.base import Provider, moved, ref_of
from steady_gke.reconcile import observe
from steady_gke.reconcile.checks import GONE
from steady_gke.reconcile.rules.paths import put
from steady_gke.reconcile.waiting import DONE, Run, Verdict, waiting

_ENDPOINTS = "controlPlaneEndpointsConfig"
# Only what changes when an address does: anything else here would show as drift.
ADDRESS_FIELDS = (
    "endpoint",
    "masterAuth.clusterCaCertificate",
    "tpuIpv4CidrBlock",
    "privateClusterConfig.privateEndpoint",
    "privateClusterConfig.publicEndpoint",
    "privateClusterConfig.masterIpv4CidrBlock",
    "privateClusterConfig.privateEndpointSubnetwork",
    "privateClusterConfig.peeringName",
    f"{_ENDPOINTS}.dnsEndpointConfig.endpoint",
    f"{_ENDPOINTS}.ipEndpointsConfig.privateEndpoint",
    f"{_ENDPOINTS}.ipEndpointsConfig.publicEndpoint",
    f"{_ENDPOINTS}.ipEndpointsConfig.privateEndpointSubnetwork",
)


class FollowsCluster(Provider):
    """Holds nothing in the cloud, and goes when the cluster does."""

    def on_diff(self, olds: Json, news: Json) -> list[str]:
        return ["cluster_id"] if news.get("cluster_id") == UNKNOWN or moved(olds, news, "cluster") else []

    def find_cluster(self, props: Json) -> Json | None:
        run = self.reading(props)
        return run.read(lambda: observe.cluster(run.google, ref_of(props)))


class AccessProvider(FollowsCluster):
    """`switches` is whatever changes the addresses. `subnets` are Compute paths to look up with them."""

    inputs = ("cluster_id", "endpoint", "proxy", "switches", "subnets")

    def on_create(self, props: Json) -> tuple[str, Json]:
        return props.get("cluster_id") or ref_of(props).path, self._look(self.run(props, "create"), props)

    def has_changed(self, olds: Json, news: Json) -> bool:
        # An update makes the endpoint unknown in the preview, and with it every consumer. A timeout is not worth that.
        return super().has_changed(olds, {**news, "timeouts": olds["timeouts"]})

    def on_update(self, olds: Json, news: Json) -> Json:
        return self._look(self.run(news, "update"), news)

    def on_read(self, props: Json) -> tuple[Json, Json] | None:
        live = self.find_cluster(props)
        if live is None:
            return None
        return (_addresses(live, props) if _has_address(live) else {}), {}

    def _look(self, run: Run, props: Json) -> Json:
        ref = ref_of(props)
        outputs: Json = {}

        def step() -> Verdict:
            live = observe.cluster(run.google, ref)
            if live is None:
                raise run.fail(f"Cluster {ref.name} does not exist in {ref.parent}.", cause=GONE)
            if not _has_address(live):
                return waiting("waiting for the cluster's endpoint and CA")
            subnets = {path: run.google.get("compute", path) for path in props.get("subnets", ())}
            ranges = {path: {key: each.get(key) for key in _SUBNET_FIELDS} for path, each in subnets.items()}
            outputs.update(_addresses(live, props), ranges=ranges)
            return DONE

        run.until(step)
        return outputs


_SUBNET_FIELDS = ("name", "ipCidrRange", "secondaryIpRanges")


def pick(source: Json, paths: Iterable[str]) -> Json:
    picked: Json = {}
    for path in paths:
        if (value := dig(source, path)) not in (None, ""):
            picked = put(picked, path, value)
    return picked


def _has_address(live: Json) -> bool:
    has_endpoint = live.get("endpoint") or dig(live, f"{_ENDPOINTS}.dnsEndpointConfig.endpoint")
    return bool(has_endpoint and dig(live, "masterAuth.clusterCaCertificate"))


def _addresses(live: Json, props: Json) -> Json:
    addresses = pick(live, ADDRESS_FIELDS)
    route = route_to(live, props["endpoint"], props.get("proxy"))
    return {
        "addresses": addresses,
        "route": {"server": route.server, "ca": route.ca, "proxy": route.proxy} if route else {},
    }
