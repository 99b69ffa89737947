"""Warns of admission webhooks that can keep a new control plane from writing its default RBAC roles."""

from collections.abc import Iterator

from steady_gke.data import Json, dig
from steady_gke.reconcile.preflight.checks import Check, Facts, Finding, Level
from steady_gke.reconcile.preflight.upgrades.kubernetes_reads import KubernetesReads
from steady_gke.reconcile.preflight.upgrades.upgrade import VERSION_INPUT, Upgrade, some

_KINDS = ("validatingWebhookConfigurations", "mutatingWebhookConfigurations")
# A rule matches those writes if each of these lists has one of these values.
_MATCHING = {
    "apiGroups": {"*", "rbac.authorization.k8s.io"},
    "resources": {"*", "*/*", "clusterroles", "clusterrolebindings"},
    "operations": {"*", "CREATE", "UPDATE"},
}
_LABELS_OF_DEFAULT_ROLES = ("kubernetes.io/bootstrapping", "rbac.authorization.k8s.io/")


def leave_system_roles_alone(api: KubernetesReads, upgrade: Upgrade) -> Iterator[Check]:
    if not upgrade.control_plane:
        return
    reads = [
        api.items(f"/apis/admissionregistration.k8s.io/v1/{kind.lower()}", f"container.{kind}.list") for kind in _KINDS
    ]

    def judge(facts: Facts) -> Iterator[Finding]:
        names = [
            f"{webhook['name']} (in {dig(configuration, 'metadata.name')})"
            for read in reads
            for configuration in facts.required(read)["items"]
            for webhook in configuration.get("webhooks") or ()
            if _can_refuse_default_roles(webhook)
        ]
        if names:
            yield Finding(
                Level.WARNING,
                VERSION_INPUT,
                f"These webhooks intercept writes of ClusterRoles or their bindings, and fail closed: {some(names)}. "
                "The upgrade fails if one refuses Kubernetes' default roles, or the new control plane cannot reach it. "
                "Exempt the names that start with `system:`.",
            )

    yield Check("the admission webhooks", VERSION_INPUT, reads, judge)


def _can_refuse_default_roles(webhook: Json) -> bool:
    is_gkes = webhook["name"].endswith(".gke.io")
    needs_other_label = any(
        not key.startswith(_LABELS_OF_DEFAULT_ROLES) for key in dig(webhook, "objectSelector.matchLabels", ())
    )
    # The expressions are not evaluated: one that mentions the prefix is taken to exempt it.
    exempts = any("system:" in each["expression"] for each in webhook.get("matchConditions") or ())
    if is_gkes or needs_other_label or exempts or webhook.get("failurePolicy") == "Ignore":
        return False
    return any(
        rule.get("scope") != "Namespaced"
        and all(values & set(rule.get(key) or ()) for key, values in _MATCHING.items())
        for rule in webhook.get("rules") or ()
    )
