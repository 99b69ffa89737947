"""Creates, updates and deletes a cluster, without its node pools."""

import json
import secrets
from dataclasses import replace
from typing import cast

from steady_gke.data import UNKNOWN, Json
from steady_gke.errors import Failure
from steady_gke.providers.base import cluster_state, host_of, keys_of, moved
from steady_gke.providers.converging import Converging
from steady_gke.providers.host.process import process
from steady_gke.reconcile.core import marks, observe, ownership
from steady_gke.reconcile.core.ownership import ANY_MARK, Owner
from steady_gke.reconcile.core.specs import ClusterSpec, UpgradablePool
from steady_gke.reconcile.gke import delete, preview
from steady_gke.reconcile.gke.drift import Observation, observe_cluster
from steady_gke.reconcile.preflight import slips
from steady_gke.reconcile.preflight.run import preflight
from steady_gke.rules import CLUSTER, Change, Effect, Plan, Risk
from steady_gke.rules.pool import cluster_defaults
from steady_gke.stored import properties as p
from steady_gke.stored.decode import cluster_spec, policy_of, ref_of
from steady_gke.stored.ownership import ControlPlaneRecord

_AFTER_REPLACEMENT = (
    " The old cluster is already deleted. An old Pulumi CLI (3.125, for one) damages its state when this is rerun: "
    "use a current one, or pass --disable-integrity-checking to that `pulumi up`."
)
_PLACING_INPUTS = ("project_id", "region", "zones", "regional")


class ControlPlaneProvider(Converging[p.ControlPlaneProps]):
    inputs = keys_of(p.ControlPlaneInputs)
    table = CLUSTER
    wanted = ("remove_bootstrap_pool",)

    def on_check(self, olds: p.ControlPlaneProps | None, news: p.ControlPlaneProps, this_run: Json) -> None:
        if self.can_read(news):
            cluster_state(news).mark = news["mark"]
            if (listed := this_run.get("upgradable", UNKNOWN)) != UNKNOWN:
                cluster_state(news).upgradable = tuple(UpgradablePool(**each) for each in json.loads(listed))
            cluster_state(news).remove_bootstrap_pool = news["remove_bootstrap_pool"] is True
            before, now = _record(olds or {}).get("contents"), _record(news).get("contents")
            cluster_state(news).contents_edited = before is not None and now not in (before, UNKNOWN)
            if not olds:
                self._warn_of_takeover(news)
                self._finish_preflight(news, replaces=True)
        super().on_check(olds, news, this_run)

    def on_diff(self, olds: p.ControlPlaneProps, news: p.ControlPlaneProps) -> list[str]:
        if news["mark"] != olds["mark"] or moved(olds, news, "cluster"):
            where = Change("location", olds["cluster"], news["cluster"], Effect.REPLACES_CLUSTER, _PLACING_INPUTS)
            return self._replace(
                olds, news, Plan((where.with_risks(),) if moved(olds, news, "cluster") else ()), "mark"
            )
        if UNKNOWN in (news["body"], news["cluster"]):
            return []
        news = self.as_claimed(news)
        owner = cluster_state(olds).owner = _owner(olds, adopt=policy_of(news).adopt)
        self.announce(news, Plan(_protection(olds, news)))
        edits = {path: secrets.token_hex(4) for path in cluster_defaults.edited(olds["body"], news["body"])}
        cluster_state(news).edited_defaults = olds.get("edited_defaults", {}) | edits
        if policy_of(news).upgrade_nodes and self.is_checked(news) and not self.needs_converging(olds, news):
            run, spec = self.reading(news), self._spec(news, olds)
            if run.read(lambda: preview.bootstrap_pool_lags(run.google, spec, self.nodes_of(run, news))):
                process().run_state.lagging.add(news["row"])
        if not self.needs_converging(olds, news):
            # Otherwise the update restores the mark, adopts or fails, and the contents wait for it.
            if cluster_state(olds).contents_edited:
                refusal = f"Nothing is written to cluster {ref_of(olds).name}"
                ownership.require_owner(self.reading(news), ref_of(olds), owner, refusal)
            self._finish_preflight(news, replaces=False)
            return []
        preview.refuse_unsupported_edits(CLUSTER, self.subject(olds), olds["body"], news["body"])
        plan = self.plan(news, olds)
        if any(change.effect.replaces for change in plan.changes):
            return self._replace(olds, news, plan, "body")
        self._finish_preflight(news, replaces=False, is_due=bool(plan.immutable) and self.is_edited(olds, news))
        self._warn_of_takeover(news)
        self.announce(news, plan)
        zones = next((change.after for change in plan.changes if change.path == "locations"), None)
        cluster_state(news).is_planned = True
        cluster_state(news).planned = plan.changes
        cluster_state(news).new_zones = zones if isinstance(zones, list) else None
        return []

    def plan(self, news: p.ControlPlaneProps, olds: p.ControlPlaneProps | None) -> Plan:
        run, spec = self.reading(news), self._spec(news, olds)
        return run.read(lambda: preview.of_cluster(run.google, spec, self.nodes_of(run, news)))

    def _spec(self, news: p.ControlPlaneProps, olds: p.ControlPlaneProps | None) -> ClusterSpec:
        spec = cluster_spec(news, self.fields_to_reset(news, olds), olds)
        return replace(spec, upgradable=cluster_state(news).upgradable)

    def _warn_of_takeover(self, props: p.ControlPlaneProps) -> None:
        if policy_of(props).adopt and self.can_read(props) and not cluster_state(props).project_pending:
            ownership.warn_of_takeover(self.reading(props), self.find_cluster(props), props["mark"])

    def _replace(self, olds: p.ControlPlaneProps, news: p.ControlPlaneProps, plan: Plan, key: str) -> list[str]:
        # The stored value counts too, so that lifting the protection and replacing take two deliberate runs.
        if olds["deletion_protection"] or news["deletion_protection"] is True:
            changes = [change for change in plan.changes if change.effect.replaces]
            inputs = [name for change in changes for name in change.inputs]
            raise slips.protected(self.subject(olds), [change.transition for change in changes], inputs)
        # The engine deletes the pools and the contents first, so this cannot wait for the cluster's own delete.
        refusal = f"{self.subject(olds)} is not replaced"
        ownership.require_owner(self.reading(olds), ref_of(olds), _owner(olds, adopt=False), refusal)
        self._finish_preflight(news, replaces=True, is_due=key == "body")
        self.announce(olds, plan)
        return [key]

    def _finish_preflight(self, news: p.ControlPlaneProps, *, replaces: bool, is_due: bool = False) -> None:
        """Runs the checks that the Preflight left open, because they depend on whether the cluster is replaced.

        With `is_due`, they run in any case: the Preflight has stored the edit of a run that they have stopped.
        """
        intent = process().cluster_intents.pop(ref_of(news), None) if self.can_read(news) else None
        if intent and (is_due or None in intent.changed - cluster_state(news).preflighted):
            changed = intent.changed | {None}
            preflight(
                self.reading(news), replace(intent, changed=changed, replaces_cluster=replaces), process().run_state
            )

    def on_create(self, props: p.ControlPlaneProps) -> tuple[str, Json]:
        try:
            outputs = self.outputs(props, None)
        except Failure as failure:
            if props["row"] not in process().deleted_clusters:
                raise
            raise Failure(
                replace(failure.diagnosis, next_step=failure.diagnosis.next_step + _AFTER_REPLACEMENT)
            ) from None
        return f"{ref_of(props).path}#{outputs['gke_id']}", outputs

    def converge(self, news: p.ControlPlaneProps, olds: p.ControlPlaneProps | None) -> Json:
        from steady_gke.reconcile.gke.cluster import converge_cluster  # a preview does not need it

        spec = self._spec(news, olds)
        run = self.run(news, "update" if olds else "create")
        if olds:
            ownership.refuse_copied_mark(run, spec.ref, _owner(olds, adopt=False), f"{run.subject} is not changed")
        live = converge_cluster(run, spec, process().run_state)
        gke_id, label = observe.identity(live) or spec.recorded or "", marks.of_cluster(live) or ""
        adopting = not marks.owns(spec.mark, label)
        cluster_state(news).owner = Owner(spec.mark, gke_id, label if adopting else None)
        outputs = {"gke_id": gke_id, "adopting": adopting, "drift": _not_applied(news)}
        if spec.fields_to_reset:
            outputs["not_reset"] = sorted(spec.fields_to_reset) if cluster_state(news).not_applied else []
        if edited := cluster_state(news).edited_defaults:
            outputs["edited_defaults"] = edited
            # A pool follows each edit once, so it must wait for the run in which GKE takes that edit.
            pending = cluster_defaults.not_taken(spec.body, live) if cluster_state(news).not_applied else ()
            cluster_state(news).edited_defaults = {path: edit for path, edit in edited.items() if path not in pending}
        return outputs | ({"adopted_from": label} if adopting else {})

    def on_update(self, olds: p.ControlPlaneProps, news: p.ControlPlaneProps) -> Json:
        if not olds.get("adopting") or self.needs_converging(olds, news):
            return super().on_update(olds, news)
        # `ready` completes an adoption after this resource is recorded, so only a later run can note that.
        live = self.find_cluster(news, news["mark"]) or {}
        adopting = not marks.owns_cluster(news["mark"], live)
        if live and adopting and not policy_of(news).adopt:
            ownership.refuse_taken_cluster(ref_of(news), live)
        return {"adopting": adopting}

    def observe(self, props: p.ControlPlaneProps) -> Observation | None:
        run = self.reading(props)
        return run.read(lambda: observe_cluster(run.google, cluster_spec(props, olds=props)))

    def on_delete(self, id_: str, props: p.ControlPlaneProps) -> None:
        run, ref = self.run(props, "delete", "deleted"), ref_of(props)
        # Leaving it would not do: the claim, which is deleted next, goes by the mark alone.
        ownership.refuse_copied_mark(run, ref, _owner(props, adopt=False), f"{run.subject} is not deleted")
        if delete.remove_cluster(run, ref, props["mark"], adopted_too=True) is None:
            process().deleted_clusters.add(props["row"])


def _not_applied(props: p.ControlPlaneProps) -> list[str]:
    """Returns what GKE has ignored. Stored as drift, it makes the next run try again."""
    state, hide = cluster_state(props), host_of(props).hide
    if state.not_applied is None:
        return []
    # Ready raises it, and does not know this resource's secrets.
    found = state.not_applied.diagnosis
    hidden = replace(found, evidence=tuple(map(hide, found.evidence)), google_said=tuple(map(hide, found.google_said)))
    state.not_applied = Failure(hidden)
    return list(hidden.evidence)


def _protection(olds: p.ControlPlaneProps, news: p.ControlPlaneProps) -> tuple[Change, ...]:
    name = "deletion_protection"
    before, after = olds["deletion_protection"], news["deletion_protection"]
    risks = frozenset({Risk.LIFTS_PROTECTION} if before else ())
    return (Change(name, before, after, Effect.IN_PLACE, (name,), risks),) if before != after else ()


def _record(props: object) -> ControlPlaneRecord:
    return cast(ControlPlaneRecord, props)


def _owner(props: p.ControlPlaneProps, *, adopt: bool) -> Owner:
    """Returns the owner that state records. With `adopt`, an adoption that has not finished counts."""
    adopting_from = _record(props).get("adopted_from", ANY_MARK) if adopt and props.get("adopting") else None
    return Owner(props["mark"], props["gke_id"], adopting_from)
