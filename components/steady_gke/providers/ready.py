"""The resource that exists only while a cluster is usable. Outputs wait for it, and it guards against deletion."""

from steady_gke.data import Json
from steady_gke.providers.access import FollowsCluster, pick
from steady_gke.providers.base import BOARD, policy_of, ref_of
from steady_gke.reconcile.ready import await_cluster

# What the module's outputs are made from, beside the addresses. The rest would only weigh on every run.
_STORED = (
    *("currentMasterVersion", "initialClusterVersion", "locations", "loggingService", "monitoringService"),
    *("identityServiceConfig", "podSecurityPolicyConfig", "secretManagerConfig", "verticalPodAutoscaling"),
    *("addonsConfig.httpLoadBalancing", "addonsConfig.horizontalPodAutoscaling", "addonsConfig.networkPolicyConfig"),
    *("networkConfig.enableIntraNodeVisibility", "fleet.membership", "masterAuthorizedNetworksConfig"),
    "controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig",
)


def summary(cluster: Json) -> Json:
    return pick(cluster, _STORED)


class ReadyProvider(FollowsCluster):
    """Checks again whenever `after` changes.

    The output `live` is the cluster as it was then. A refresh leaves it alone, or every auto-upgrade would be a diff.
    """

    inputs = ("cluster_id", "policy", "mark", "after")

    def on_create(self, props: Json) -> tuple[str, Json]:
        return ref_of(props).path, self._await(props, "create")

    def on_update(self, olds: Json, news: Json) -> Json:
        unchanged = all(olds.get(key) == news.get(key) for key in ("cluster_id", "after"))
        return {} if unchanged else self._await(news, "update")

    def on_read(self, props: Json) -> tuple[Json, Json] | None:
        return None if self.find_cluster(props) is None else ({}, {})

    def _await(self, props: Json, timeout: str) -> Json:
        run, policy = self.run(props, timeout), policy_of(props)
        live = await_cluster(run, ref_of(props), policy, BOARD, props["mark"])
        return {"live": summary(live)}
