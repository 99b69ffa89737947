"""Warns of PodDisruptionBudgets that allow no disruption. They delay an upgrade of nodes, and do not fail it."""

from collections.abc import Iterator

from steady_gke.data import dig
from steady_gke.reconcile.preflight.checks import Check, Facts, Finding, Level
from steady_gke.reconcile.preflight.demand import number
from steady_gke.reconcile.preflight.upgrades.kubernetes_reads import KubernetesReads
from steady_gke.reconcile.preflight.upgrades.upgrade import Upgrade, some


def allow_disruption(api: KubernetesReads, upgrade: Upgrade) -> Iterator[Check]:
    if not upgrade.pools:
        return
    read = api.items("/apis/policy/v1/poddisruptionbudgets", "container.podDisruptionBudgets.list")
    key = upgrade.pools[0][0].input("version")

    def judge(facts: Facts) -> Iterator[Finding]:
        exhausted = [
            f"{dig(budget, 'metadata.namespace')}/{dig(budget, 'metadata.name')}"
            for budget in facts.required(read)["items"]
            if number(budget, "status.expectedPods") and not number(budget, "status.disruptionsAllowed")
        ]
        if exhausted:
            yield Finding(
                Level.WARNING,
                key,
                f"These PodDisruptionBudgets allow no disruption: {some(exhausted)}. On each upgraded node that runs "
                "their Pods, GKE waits up to an hour and then deletes the Pods. Add replicas, or relax the budgets.",
            )

    yield Check("the PodDisruptionBudgets", key, [read], judge)
