"""Calls to deprecated Kubernetes APIs, as Recommender's insights and the API server's metrics report them."""

from collections import defaultdict

from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model, project_number
from steady_gke.sandbox.cloud.routing import Call, Route, page
from steady_gke.sandbox.cloud.state import Cluster, DeprecatedCall
from steady_gke.sandbox.cloud.values import digest, whole_seconds

_TYPE = "insightTypes/google.container.DiagnosisInsight"
_OBSERVED_SECONDS = 30 * 86400
_METRIC = "apiserver_requested_deprecated_apis"


def metrics(model: Model, cluster: Cluster) -> str:
    """Returns the API server's metrics. It has seen only the calls since its last upgrade."""
    upgrades = (each for each in model.state.operations.values() if each.type == "UPGRADE_MASTER")
    started = max((each.end for each in upgrades if each.cluster == cluster.path and each.end <= model.now), default=0)
    lines = [f"# TYPE {_METRIC} gauge"]
    for call in cluster.deprecated_calls:
        group, version, resource = call.api.split("/")
        labels = f'group="{group}",removed_release="{call.removed_in}",resource="{resource}",subresource=""'
        if call.at >= started:
            lines.append(f'{_METRIC}{{{labels},version="{version}"}} 1')
    return "\n".join(dict.fromkeys(lines)) + "\n"


def _insight(model: Model, cluster: Cluster, removed_in: str, calls: list[DeprecatedCall]) -> Json:
    parent = f"projects/{project_number(cluster.project)}/locations/{cluster.location}"
    uri = f"//container.googleapis.com/{parent}/clusters/{cluster.name}"
    clients = defaultdict(list)
    for call in calls:
        clients[f"/apis/{call.api}"].append(
            {"userAgent": call.user_agent, "numberOfRequestsLast30Days": 1, "lastRequestTime": whole_seconds(call.at)}
        )
    return {
        "name": f"{parent}/{_TYPE}/insights/{digest([uri, removed_in], 32)}",
        "description": f"API clients have used deprecated APIs that are removed in Kubernetes v{removed_in}.",
        "insightSubtype": f"DEPRECATION_K8S_{removed_in.replace('.', '_')}_API",
        "category": "RELIABILITY",
        "severity": "HIGH",
        "observationPeriod": f"{_OBSERVED_SECONDS}s",
        "lastRefreshTime": whole_seconds(model.now),
        "stateInfo": {"state": "DISMISSED" if any(call.dismissed for call in calls) else "ACTIVE"},
        "targetResources": [uri],
        "content": {
            "targetClusters": [{"clusterId": cluster.body["id"], "clusterUri": uri}],
            "apiDeprecationInsight": [
                {"api": api, "stopServingVersion": removed_in, "deprecatedClientStats": stats}
                for api, stats in clients.items()
            ],
        },
    }


def _list_insights(model: Model, call: Call) -> Json:
    """Lists one insight for each cluster of exactly this location and each version that removes what it calls."""
    insights = []
    for cluster in model.state.clusters.values():
        by_version = defaultdict(list)
        for each in cluster.deprecated_calls:
            if model.now - each.at < _OBSERVED_SECONDS:
                by_version[each.removed_in].append(each)
        if (cluster.project, cluster.location) == (call["project"], call["location"]):
            insights += [_insight(model, cluster, version, calls) for version, calls in by_version.items()]
    return page(call, "insights", insights, 50)


ROUTES = (
    Route(
        "GET",
        f"projects/{{project}}/locations/{{location}}/{_TYPE}/insights",
        _list_insights,
        "recommender.containerDiagnosisInsights.list",
    ),
)
