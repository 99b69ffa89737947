"""Refuses what would fail later, before any write. Every other resource of the component waits for it."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from pulumi import dynamic

from steady_gke.data import UNKNOWN, Json, dig
from steady_gke.errors import InvalidInput, Problem
from steady_gke.providers import inheritance
from steady_gke.providers.base import Provider, cluster_state, decode, keys_of
from steady_gke.providers.host.process import ResourceHost, process
from steady_gke.reconcile.preflight.run import Intent, check_names, is_project_pending, preflight
from steady_gke.reconcile.preflight.slips import Edit, refuse_slips, refuse_unnamed_pool
from steady_gke.stored import properties as p
from steady_gke.stored.decode import policy_of, ref_of
from steady_gke.stored.digests import CONTROL_PLANE
from steady_gke.stored.ownership import PreflightRecord

_POOL_LISTS = ("node_pools", "windows_node_pools")


def warn_if_checkpoints_are_skipped() -> None:
    if os.environ.get("PULUMI_SKIP_CHECKPOINTS", "").lower() in ("1", "true"):
        ResourceHost(process(), "").warn(
            "PULUMI_SKIP_CHECKPOINTS is set, so Pulumi saves state only at the end of the run. If the run is killed, "
            "state will not list what it created: `pulumi destroy` then leaves that running, and `pulumi up` needs "
            "`adopt: true`. Unset the variable."
        )


class PreflightProvider(Provider[p.PreflightProps]):
    """Works in `check`, the only call that a preview makes. It stores digests, to know what is about to change."""

    inputs = keys_of(p.PreflightInputs)

    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        result = super().check(_olds, news)
        if "given" in news:
            olds, now = decode(_olds), decode(news)
            earlier = {"earlier_names": _names(olds) - _names(now), "earlier_pools": _pools(olds) - _pools(now)}
            result.inputs.update({key: sorted(names) for key, names in earlier.items() if names})
        return result

    def decided(self, olds: p.PreflightProps | None, news: p.PreflightProps, this_run: Json) -> Json:
        if "inheritance" not in this_run:
            return {}
        inherits = inheritance.settled(olds, this_run["inheritance"])
        if inherits is None and self.can_read(news):
            run, intent, offer = self.reading(news), _intent(olds, news, this_run), this_run["inheritance"]["offer"]
            if not is_project_pending(run, intent, process().run_state):
                inherits = run.read(lambda: inheritance.suits(run, intent, offer))
        return {"inherits": inherits is not False}

    def on_check(self, olds: p.PreflightProps | None, news: p.PreflightProps, this_run: Json) -> None:
        warn_if_checkpoints_are_skipped()
        if olds and this_run.get("new_provider_replaces"):
            _refuse_new_provider(cast(PreflightRecord, olds), cast(PreflightRecord, news))
        process().is_preview = this_run["preview"]
        if not self.can_read(news):
            return
        intent = _intent(olds, news, this_run)
        if news.get("inherits") and (offer := this_run["inheritance"].get("offer")):
            intent = inheritance.inheriting(intent, offer)
        if "blanks" in this_run:
            process().run_state.unnamed_clusters.update(dict.fromkeys(this_run["unnamed"], intent.ref.name))
            if olds:
                for edit in _edits(olds, news, this_run, intent):
                    refuse_slips(self.reading(news), edit)
                earlier = {replace(ref_of(olds), name=name) for name in _names(olds)}
                cluster_state(news).earlier_clusters |= earlier - {intent.ref}
        elif olds and this_run["unnamed"]:
            for name in _pools(olds) - _pools(news):
                refuse_unnamed_pool(self.reading(news), ref_of(olds), name, *_pools(news))
        if not olds or ("blanks" in this_run and intent.ref.name not in _names(olds)):
            if is_project_pending(self.reading(news), intent, process().run_state):
                return
            check_names(self.reading(news), intent)
        if intent.cluster is not None:
            process().cluster_intents[intent.ref] = intent
        if olds or this_run["preview"]:
            preflight(self.reading(news), intent, process().run_state)
        else:
            # Checks run one at a time and a failed one stops the whole stack; creates do neither.
            process().pending_preflights[news["row"]] = intent

    def has_changed(self, olds: p.PreflightProps, news: p.PreflightProps) -> bool:
        if bool(olds.get("inherits")) != bool(news.get("inherits")):
            return True
        # The engine stores the other new inputs all the same, and `check` is all that reads them.
        return "given" in news and dig(olds, "cluster.name") != dig(news, "cluster.name")

    def on_create(self, props: p.PreflightProps) -> tuple[str, Json]:
        if intent := process().pending_preflights.pop(props["row"], None):
            preflight(self.run(props, "create"), intent, process().run_state)
        return ref_of(props).path, {}


def _intent(olds: p.PreflightProps | None, news: p.PreflightProps, this_run: Json) -> Intent:
    before = olds.get("digests", {}) if olds and olds.get("cluster") == news["cluster"] else {}
    edited = [name for name, digest in news["digests"].items() if digest == UNKNOWN or digest != before.get(name)]
    return Intent(
        ref_of(news),
        policy_of(this_run),
        this_run.get("cluster"),
        this_run["pools"],
        frozenset(None if name == CONTROL_PLANE else name for name in edited),
        may_appear=this_run["preview"] and this_run["has_dependencies"],
        fallbacks=this_run.get("fallbacks", {}),
        following=this_run.get("following", ()),
        cluster_floor=dig(this_run, "inheritance.offer.floor"),
        is_adopting=not olds and policy_of(this_run).adopt,
        may_lag=not this_run["preview"] and this_run["has_dependencies"],
    )


def _refuse_new_provider(before: PreflightRecord, now: PreflightRecord) -> None:
    kept = sorted(set(before.get("created_once", ())) & set(now["created_once"]))
    if kept and before["gcp_provider"] != now["gcp_provider"]:
        message = (
            f"has another gcp.Provider. For that, this Pulumi CLI would create {', '.join(kept)} again, and fail. "
            "Use Pulumi 3.151 or later, or put the provider back."
        )
        raise InvalidInput([Problem("opts.providers", message)])


def _names(props: Mapping[str, Any]) -> set[str]:
    """Returns the cluster's present and earlier names."""
    return {*props.get("earlier_names", ()), *filter(None, [dig(props, "cluster.name")])}


def _pools(props: Mapping[str, Any]) -> set[str]:
    """Returns the names of the present and earlier pools."""
    present = props["digests"] if isinstance(props.get("digests"), dict) else ()
    return {*props.get("earlier_pools", ()), *present} - {CONTROL_PLANE}


def _edits(olds: p.PreflightProps, news: p.PreflightProps, this_run: Json, intent: Intent) -> list[Edit]:
    """Returns the edit as it bears on each cluster that state may list. The last run may have failed."""
    before, now, blanks = cast(PreflightRecord, olds), cast(PreflightRecord, news), this_run["blanks"]
    # An earlier release recorded only the cluster's name and its pools.
    given = before.get("given", dict.fromkeys(("name", *_POOL_LISTS), True))
    blank = {name: path for name, path in blanks["inputs"].items() if name in given}
    if blanks["entry"] and before.get("entry_blank") is False:
        blank |= dict.fromkeys({"name", *given} - (now["given"].keys() - {"name"}), blanks["entry"])
    edit = Edit(
        old=ref_of(olds),
        new=intent.ref,
        body=intent.cluster if None in intent.changed else None,
        removed_pools=_pools(olds) - _pools(news),
        blank=blank,
        switched_on=[name for name, is_on in given.items() if is_on],
        entry_losses=blanks["losses"],
        unnamed=blanks["unnamed"],
        was_protected=before.get("deletion_protection", now["deletion_protection"]),
    )
    earlier = before.get("earlier_names", ()) if blank or edit.unnamed else ()
    return [edit, *(replace(edit, old=replace(edit.old, name=name), was_protected=False) for name in earlier)]
