"""Reads a cluster's endpoints and CA. As a resource of their own, they stay known when a preview updates it."""

from collections.abc import Iterable

from steady_gke.clients.kubernetes import route_to
from steady_gke.data import Json, dig
from steady_gke.errors import Failure
from steady_gke.providers import rotated
from steady_gke.providers.base import cluster_state, keys_of
from steady_gke.providers.waiter import FollowsCluster
from steady_gke.reconcile.core import observe
from steady_gke.reconcile.core.conditions import existing_cluster
from steady_gke.reconcile.core.wait import DONE, PATIENCE_SECONDS, Run, Verdict, waiting
from steady_gke.rules.paths import put
from steady_gke.stored import properties as p
from steady_gke.stored.addresses import DNS_ENDPOINT, ROTATED_FIELDS, renew, renewals, with_former
from steady_gke.stored.decode import ref_of

# Only what changes when an address does: anything else here would show as drift.
ADDRESS_FIELDS = (
    "endpoint",
    *ROTATED_FIELDS,
    "tpuIpv4CidrBlock",
    "privateClusterConfig.masterIpv4CidrBlock",
    "privateClusterConfig.privateEndpointSubnetwork",
    "privateClusterConfig.peeringName",
    DNS_ENDPOINT,
    "controlPlaneEndpointsConfig.ipEndpointsConfig.privateEndpointSubnetwork",
)
# For how long the look for a rotation retries. The run does not need the answer.
_LOOK_SECONDS = 10
_SUBNET_FIELDS = ("name", "ipCidrRange", "secondaryIpRanges")


class AccessProvider(FollowsCluster[p.AccessProps]):
    inputs = keys_of(p.AccessInputs)

    def on_check(self, olds: p.AccessProps | None, news: p.AccessProps, this_run: Json) -> None:
        if this_run.get("has_provider") and self.can_read(news):
            cluster_state(news).has_provider = True

    def on_create(self, props: p.AccessProps) -> tuple[str, Json]:
        return props.get("cluster_id") or ref_of(props).path, self._read_addresses(self.run(props, "create"), props)

    def has_changed(self, olds: p.AccessProps, news: p.AccessProps) -> bool:
        # An update makes the endpoint unknown in the preview, and with it every consumer. A timeout is not worth that.
        return super().has_changed(olds, {**news, "timeouts": olds["timeouts"]}) or self._follows_rotation(olds, news)

    def _follows_rotation(self, olds: p.AccessProps, news: p.AccessProps) -> bool:
        """Looks only for a cluster with a Kubernetes provider. An unchanged stack without one makes no request."""
        if "subnets" in news or not cluster_state(olds).has_provider:
            return False
        try:
            run = self.reading(news).part(self.subject(news), _LOOK_SECONDS)
            renewed = renewals(olds, run.read(lambda: observe.cluster(run.google, ref_of(news))))
        except Failure:
            return False  # A run that needs nothing else of Google still works.
        return bool(renewed) and rotated.may_follow(olds, renewed)

    def on_update(self, olds: p.AccessProps, news: p.AccessProps) -> Json:
        return self._read_addresses(self.run(news, "update"), news, olds)

    def on_read(self, props: p.AccessProps) -> tuple[Json, Json] | None:
        live = self.find_cluster(props)
        if live is None:
            return None
        run = self.reading(props)
        ranges = run.read(lambda: _ranges(run, props))
        outputs = _addresses(live, props, props) if _has_address(live) else {}
        if "renewals" in outputs:
            rotated.warn_of_refresh(props)
        return {"ranges": ranges, **outputs}, {}

    def _read_addresses(self, run: Run, props: p.AccessProps, olds: p.AccessProps | None = None) -> Json:
        outputs: Json = {}

        def step() -> Verdict:
            live = existing_cluster(run, ref_of(props))
            if not _has_address(live):
                return waiting("waiting for the cluster's endpoint and CA", patience=PATIENCE_SECONDS)
            outputs.update(_addresses(live, props, olds), ranges=_ranges(run, props))
            return DONE

        run.until(step)
        return outputs


def _ranges(run: Run, props: p.AccessProps) -> Json:
    """Reads the subnets' ranges, which can be widened at any time. What a response lacks keeps its stored value."""
    ranges = dict(props.get("ranges") or {})
    for path in props.get("subnets", ()):
        read = run.google.find if path in ranges else run.google.get
        ranges[path] = ranges.get(path, {}) | pick(read("compute", path) or {}, _SUBNET_FIELDS)
    return ranges


def pick(source: Json, paths: Iterable[str]) -> Json:
    picked: Json = {}
    for path in paths:
        if (value := dig(source, path)) not in (None, ""):
            picked = put(picked, path, value)
    return picked


def _has_address(live: Json) -> bool:
    has_endpoint = live.get("endpoint") or dig(live, DNS_ENDPOINT)
    return bool(has_endpoint and dig(live, "masterAuth.clusterCaCertificate"))


def _addresses(live: Json, props: p.AccessProps, olds: p.AccessProps | None) -> Json:
    """Every new address and CA passes through here, so none can replace a Kubernetes provider."""
    outputs = addresses_of(live, props["endpoint"], props.get("proxy"))
    if not (olds and (renewed := renewals(olds, live))):
        return outputs
    if rotated.may_follow(olds, renewed):
        return outputs | {"renewals": [list(pair) for pair in with_former(olds, renewed).items()]}
    return dict(renew(outputs, {new: old for old, new in renewed.items()}))


def addresses_of(live: Json, endpoint: str, proxy: str | None) -> Json:
    """Returns the outputs `addresses` and `route`."""
    addresses = pick(live, ADDRESS_FIELDS)
    route = route_to(live, endpoint, proxy)
    return {
        "addresses": addresses,
        "route": {"server": route.server, "ca": route.ca, "proxy": route.proxy} if route else {},
    }
