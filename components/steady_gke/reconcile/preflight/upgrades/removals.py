"""Looks for uses of what an upgrade removes. Only Recommender says who called and when, so only it gives proof."""

import re
from collections.abc import Iterator
from datetime import datetime

from steady_gke import versions
from steady_gke.clients.google import Google
from steady_gke.data import Json, dig
from steady_gke.reconcile.preflight.checks import Check, Facts, Finding, Level, Read
from steady_gke.reconcile.preflight.demand import known, last_segment
from steady_gke.reconcile.preflight.upgrades.kubernetes_reads import KubernetesReads
from steady_gke.reconcile.preflight.upgrades.upgrade import VERSION_INPUT, Upgrade, reaches, some

_INSIGHTS = "insightTypes/google.container.DiagnosisInsight/insights"
# An insight stays for 30 days after the last call, by which time its client may be long fixed.
_RECENT_SECONDS = 3 * 86400
# These call whatever the server lists, and are upgraded with it.
_CONTROL_PLANE_CLIENTS = ("kube-controller-manager", "kube-apiserver", "kube-scheduler")
_NODE_REMOVALS = {
    "DEPRECATION_CONTAINERD_V1_SCHEMA_IMAGES": ("1.33", "can no longer pull Docker Schema 1 images"),
    "DEPRECATION_CONTAINERD_V1ALPHA2_CRI_API": ("1.33", "no longer serve the CRI v1alpha2 API"),
    "EXEC_PROBE_TIMEOUT": ("1.35", "enforce the timeouts of exec probes"),
}
_SAMPLE = re.compile(r"^apiserver_requested_deprecated_apis\{(.*)\} 1\b", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="([^"]*)"')


def in_insights(google: Google, upgrade: Upgrade, now: float) -> Iterator[Check]:
    on_nodes = {
        subtype: f"Nodes at {release} {change}, and GKE's insight {subtype} says that this affects the cluster."
        for subtype, (release, change) in _NODE_REMOVALS.items()
        if upgrade.removes_apis_of(release)
        or any(reaches(dig(pool.live, "version"), target, release) for pool, target in upgrade.pools)
    }
    if not (upgrade.changes_apis or on_nodes):
        return
    path = f"{upgrade.ref.parent}/{_INSIGHTS}"
    read = Read(
        "recommender",
        path,
        permission="recommender.containerDiagnosisInsights.list",
        send=lambda: {"insights": list(google.pages("recommender", path, "insights"))},
    )
    operations = Read("container", f"{upgrade.ref.parent}/operations")
    reads = [read, operations] if upgrade.live.get("status") == "RECONCILING" else [read]

    def judge(facts: Facts) -> Iterator[Finding]:
        begun = operations in reads and _is_being_upgraded(upgrade, facts.optional(operations))
        for insight in facts.required(read)["insights"]:
            if not _is_about(upgrade, insight):
                continue
            if hint := on_nodes.get(insight.get("insightSubtype")):
                yield Finding(Level.WARNING, VERSION_INPUT, hint)
            as_of = max(now, _seconds(insight.get("lastRefreshTime")))  # This machine's clock may be behind.
            for api in _listed(dig(insight, "content.apiDeprecationInsight")):
                if upgrade.removes_apis_of(api.get("stopServingVersion")):
                    yield _finding(api, _doubt_about(upgrade, insight, api, begun), as_of)

    yield Check("Recommender's insights on removed APIs", VERSION_INPUT, reads, judge)


def in_metrics(api: KubernetesReads, upgrade: Upgrade) -> Iterator[Check]:
    if not upgrade.changes_apis:
        return
    read = api.text("/metrics", "the RBAC right to get /metrics")

    def judge(facts: Facts) -> Iterator[Finding]:
        samples = [dict(_LABEL.findall(labels)) for labels in _SAMPLE.findall(facts.required(read)["text"])]
        called = {
            "{group}/{version}/{resource} (removed in {removed_release})".format_map(labels).lstrip("/")
            for labels in samples
            if upgrade.removes_apis_of(labels.get("removed_release"))
        }
        if called:
            yield Finding(
                Level.WARNING,
                VERSION_INPUT,
                f"Since it started, the API server has had calls to {some(sorted(called))}. To find the callers, "
                "search the audit log for the label k8s.io/removed-release.",
            )

    yield Check("the API server's metrics on removed APIs", VERSION_INPUT, [read], judge)


def _listed(value: object) -> list[Json]:
    """The objects in a list. Google's sample has a single object in the place of one."""
    return [value] if isinstance(value, dict) else known(value)


def _is_about(upgrade: Upgrade, insight: Json) -> bool:
    """Whether the insight is about this cluster, and not another or an earlier one of its name."""
    ids = {each.get("clusterId") for each in _listed(dig(insight, "content.targetClusters"))} - {None}
    # The request was for this project and location. Google names the project by its number.
    is_named = any(uri.endswith(f"/clusters/{upgrade.ref.name}") for uri in insight.get("targetResources") or ())
    return is_named and (not ids or upgrade.live.get("id") in ids)


def _is_being_upgraded(upgrade: Upgrade, listed: Json) -> bool:
    return any(
        each.get("operationType") == "UPGRADE_MASTER"
        and each.get("status") != "DONE"
        and last_segment(each.get("targetLink", "")) == upgrade.ref.name
        for each in listed.get("operations") or ()
    )


def _doubt_about(upgrade: Upgrade, insight: Json, api: Json, begun: bool) -> str:
    """Why even a recent call to this API is no reason to stop, or nothing."""
    if (state := dig(insight, "stateInfo.state")) != "ACTIVE":
        return f"The insight's state is {state}."
    is_next = len(versions.hops(upgrade.live.get("currentMasterVersion"), str(api["stopServingVersion"]))) == 1
    return "An upgrade of the control plane is already under way." if begun and is_next else ""


def _finding(api: Json, doubt: str, now: float) -> Finding:
    clients = _listed(api.get("deprecatedClientStats"))
    recent = [
        client
        for client in clients
        if now - _seconds(client.get("lastRequestTime")) <= _RECENT_SECONDS
        and not client.get("userAgent", "").startswith(_CONTROL_PLANE_CLIENTS)
    ]
    callers = [f"{each.get('userAgent')!r} (last at {each.get('lastRequestTime')})" for each in recent or clients]
    fact = (
        f"Kubernetes {versions.minor(str(api['stopServingVersion']))} no longer serves {api.get('api')}, and "
        f"Recommender has seen calls to it from {some(callers) or 'unnamed clients'}."
    )
    if recent and not doubt:
        return Finding(Level.ERROR, VERSION_INPUT, f"{fact} Move those clients to the API that replaces it.")
    return Finding(Level.WARNING, VERSION_INPUT, f"{fact} {doubt or 'Make sure that nothing of yours still calls it.'}")


def _seconds(timestamp: object) -> float:
    try:
        return datetime.fromisoformat(str(timestamp)).timestamp()
    except ValueError:
        return 0
