"""The checks before an upgrade. Proof that it would do harm or fail is an error, and a hint is a warning."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from steady_gke import versions
from steady_gke.reconcile.core.specs import Policy
from steady_gke.reconcile.core.wait import Run
from steady_gke.reconcile.preflight import checks
from steady_gke.reconcile.preflight.checks import Check, Facts, Finding, Level, Report
from steady_gke.reconcile.preflight.upgrades import budgets, removals, surge, webhooks
from steady_gke.reconcile.preflight.upgrades.kubernetes_reads import KubernetesReads
from steady_gke.reconcile.preflight.upgrades.upgrade import Upgrade

__all__ = ["Upgrade", "check_removals", "check_upgrade"]

_OVERRIDE = "accept_upgrade_risks"


def check_upgrade(run: Run, upgrade: Upgrade, policy: Policy, checked: set[str | None]) -> Report:
    """Reads nothing unless a version rises. Adds its pools, and as None its control plane, to `checked`."""
    if not (upgrade.control_plane or upgrade.pools):
        return Report()
    facts, api = Facts(), KubernetesReads(run.google, upgrade.live, policy)
    chosen = [
        *removals.in_insights(run.google, upgrade, time.time()),
        *removals.in_metrics(api, upgrade),
        *webhooks.leave_system_roles_alone(api, upgrade),
        # The budgets are the whole cluster's, so one pool's check says it all.
        *(() if checked - {None} else budgets.allow_disruption(api, upgrade)),
        *surge.has_room(run.google, upgrade, facts),
    ]
    checked.update([pool.name for pool, _ in upgrade.pools], [None] if upgrade.control_plane else [])
    return _report(run, upgrade, policy, chosen, facts)


def check_removals(run: Run, upgrade: Upgrade, policy: Policy) -> Report:
    """Only the check that can stop an upgrade of the control plane."""
    return _report(run, upgrade, policy, removals.in_insights(run.google, upgrade, time.time()), Facts())


def _report(run: Run, upgrade: Upgrade, policy: Policy, chosen: Iterable[Check], facts: Facts) -> Report:
    target = versions.minor(upgrade.newest)
    return checks.run(run.google, [_with_override(each, target, policy.accepted_upgrade) for each in chosen], facts)


def _with_override(check: Check, target: str, accepted: str | None) -> Check:
    """The check, whose errors name the override, or are warnings if it covers `target`."""
    is_accepted = versions.parse(accepted) is not None and versions.meets(accepted, target)

    def judge(facts: Facts) -> Iterator[Finding]:
        for found in check.judge(facts):
            if found.level not in (Level.ERROR, Level.ABSENT):
                yield found
            elif is_accepted:
                yield Finding(Level.WARNING, found.input, f"{found.message} `{_OVERRIDE}` lets it go ahead.")
            else:
                yield replace(found, message=f'{found.message} To upgrade anyway, set `{_OVERRIDE}: "{target}"`.')

    return replace(check, judge=judge)
