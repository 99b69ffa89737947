"""Creates, updates and deletes a node pool.

To Pulumi a rotation is an update, and so is a move to another cluster. Only a replaced cluster replaces a pool.
"""

from dataclasses import replace
from functools import partial

from steady_gke.data import UNKNOWN, Json, has_unknown
from steady_gke.providers.base import cluster_state, keys_of
from steady_gke.providers.converging import Converging
from steady_gke.providers.following import cluster_is_replaced, is_under_cluster
from steady_gke.providers.host.process import process
from steady_gke.providers.pool_run import (
    cluster_leaves,
    has_moved,
    in_former_cluster,
    is_in_replaced_cluster,
    must_drain,
    note_wanted,
    pool_subject,
    refuse_destroy_under_protection,
    with_later_inputs,
)
from steady_gke.reconcile.core import observe
from steady_gke.reconcile.core.specs import PoolSpec, WantedPool
from steady_gke.reconcile.core.wait import Run
from steady_gke.reconcile.gke import choices, lost_settings, node_upgrade, preview, rotation
from steady_gke.reconcile.gke.drift import Observation, existing_pools, observe_pool
from steady_gke.reconcile.gke.earlier_size import note_size
from steady_gke.reconcile.gke.removal import remove_pool
from steady_gke.rules import POOL, Plan
from steady_gke.rules.naming import of_lone_pool
from steady_gke.stored import properties as p
from steady_gke.stored.decode import (
    choices_of,
    claimed_pool_removal,
    cluster_ref,
    pool_body,
    pool_removal,
    pool_spec,
    ref_of,
)

_RECORDED = ("name", "version", "instanceGroupUrls", "fallback")


class PoolProvider(Converging[p.PoolProps]):
    inputs = keys_of(p.PoolInputs)
    table = POOL
    wanted = ("rotation", "fallbacks")

    def subject(self, props: p.PoolProps) -> str:
        return pool_subject(props)

    def needs_converging(self, olds: p.PoolProps, news: p.PoolProps) -> bool:
        # The claim's digest is the same for a `node_count` of 1 and for none.
        is_now_sized = olds.get("keeps_size") is True and news.get("keeps_size") is False
        is_raised = news.get("upgrade_to") not in (None, olds.get("upgrade_to"))
        is_elsewhere = olds.get("cluster_id") != news.get("cluster_id")
        return is_now_sized or is_raised or is_elsewhere or super().needs_converging(olds, news)

    def has_changed(self, olds: p.PoolProps, news: p.PoolProps) -> bool:
        return super().has_changed(with_later_inputs(olds, news), news)

    def on_check(self, olds: p.PoolProps | None, news: p.PoolProps, this_run: Json) -> None:
        note_wanted(news, this_run)
        process().clusters = this_run.get("clusters", process().clusters)
        if not has_unknown(news["cluster"]):
            state, names = cluster_state(news), news["pool"]
            state.wanted_pools[names["cloud_name"]] = WantedPool(
                names["name"],
                names["cloud_name"],
                mark=None if news["mark"] == UNKNOWN else news["mark"],
                body={} if news["body"] == UNKNOWN else pool_body(news),
                renamed_from=news.get("renamed_from") or "",
                choices=choices_of(news),
            )
            if this_run.get("protect"):
                state.protected_pools.add(names["name"])
            is_new = not olds and news["row"] not in process().in_state and not state.project_pending
            if is_new and news.get("renamed_from") and self.can_read(news) and news["body"] != UNKNOWN:
                run, spec = self.reading(news), pool_spec(news)
                self.announce(news, Plan(warnings=run.read(lambda: lost_settings.at_rename(run.google, spec))))
        super().on_check(olds, news, this_run)

    def on_diff(self, olds: p.PoolProps, news: p.PoolProps) -> list[str]:
        if news["mark"] != olds["mark"] or cluster_is_replaced(self, olds, news):
            return ["mark"]
        if UNKNOWN in (news["body"], news["pool"], news.get("fallbacks")):
            return []
        if (is_unplaced := has_unknown(news["cluster"])) and not cluster_leaves(olds):
            self._preview_as_unmoved(olds, news)
            return []
        news = self.as_claimed(news)
        if is_unplaced or has_moved(self, olds, news):
            move = preview.move(ref_of(olds), ref_of(news))
            if self._spec(news, olds).protected:
                raise rotation.protected(self.subject(olds), [move])
            run, spec = self.reading(olds), replace(pool_spec(olds, olds=olds), body=pool_body(news))
            self.announce(olds, Plan((move,), warnings=run.read(lambda: lost_settings.at_move(run.google, spec))))
            return []
        if news.get("upgrade_to") and self.is_checked(news):
            self._note_lag(olds, news)
        if not self.needs_converging(olds, news):
            self._warn_of_fallback(news, olds["live"])
            cluster_state(news).unchanged_pools[olds["converged"]] = self._spec(news, olds), news["row"]
            return []
        if news["rotation"] in ("", olds["rotation"]):
            preview.refuse_unsupported_edits(POOL, self.subject(news), olds["body"], news["body"])
        self.announce(news, self.plan(news, olds))
        return []

    def _note_lag(self, olds: p.PoolProps, news: p.PoolProps) -> None:
        """GKE may have upgraded the control plane, or an upgrade may have failed. Neither shows in the inputs."""
        run, spec, planned = self.reading(news), self._spec(news, olds), cluster_state(news).planned
        lags, warnings = run.read(lambda: preview.pool_lags(run.google, spec, planned, self.nodes_of(run, news)))
        self.announce(news, warnings)
        if lags:
            process().run_state.lagging.add(news["row"])

    def _preview_as_unmoved(self, olds: p.PoolProps, news: p.PoolProps) -> None:
        """Announces the known changes of a pool whose cluster is not known yet, as if that stayed the same."""
        found = self.plan({**news, "cluster": olds["cluster"]}, olds)
        known = tuple(change for change in found.changes if not has_unknown(change.after))
        doubt = "Its cluster is not known yet. If that turns out to be another, the pool is rotated into it."
        self.announce(olds, replace(found, changes=known).with_warning(doubt))

    def plan(self, news: p.PoolProps, olds: p.PoolProps | None) -> Plan:
        run, spec, formers = self.reading(news), self._spec(news, olds), news.get("former_clusters")
        state, nodes_of = cluster_state(news), self.nodes_of(run, news)
        plan = run.read(lambda: preview.of_pool(run.google, spec, state.new_zones, state.planned, nodes_of))
        plan = node_upgrade.with_soak_warning(plan, spec.body, news["timeouts"]["update"])
        changes = list(plan.changes)
        for former in formers if isinstance(formers, list) else ():
            changes += run.read(partial(preview.of_former_cluster, run.google, spec, cluster_ref(former["cluster"])))
        return replace(plan, changes=tuple(changes if is_under_cluster(olds or news) else map(of_lone_pool, changes)))

    def still_exists(self, props: p.PoolProps, cluster: Json) -> bool:
        pools = observe.pools(self.reading(props).google, ref_of(props), cluster, props["mark"])
        return bool(existing_pools(pool_spec(props, olds=props), pools))

    def on_create(self, props: p.PoolProps) -> tuple[str, Json]:
        return ref_of(props).pool_path(props["pool"]["name"]), self.outputs(props, None)

    def converge(self, news: p.PoolProps, olds: p.PoolProps | None) -> Json:
        from steady_gke.reconcile.gke.pool import converge_pool  # a preview does not need it

        run, formers = self.run(news, "update" if olds else "create"), news.get("former_clusters") or ()
        for former in formers:
            cluster_state(news).earlier_clusters.add(cluster_ref(former["cluster"]))
        live = converge_pool(run, self._spec(news, olds), process().run_state)
        for former in formers:
            self._leave(run, in_former_cluster(news, former), olds)
        self._warn_of_fallback(news, live)
        return {"live": {key: live[key] for key in _RECORDED if key in live}}

    def _warn_of_fallback(self, props: p.PoolProps, live: Json) -> None:
        if "fallback" in live:
            self.announce(props, Plan(warnings=(choices.in_use(live["fallback"] + 1),)))

    def _spec(self, news: p.PoolProps, olds: p.PoolProps | None) -> PoolSpec:
        recorded = olds if olds and not has_moved(self, olds, news) else None
        spec = pool_spec(news, self.fields_to_reset(news, olds), recorded)
        state, applied = cluster_state(news), spec.recorded_body
        return replace(
            spec,
            # The claim counts the fields of the first choice only.
            fields_to_reset=spec.fields_to_reset | POOL.managed_paths(applied if spec.recorded_choice else {}),
            protected=spec.name in state.protected_pools,
            edited=spec.edited or bool(recorded and self.is_edited(recorded, news)),
            # Otherwise the move of the cluster's zones would look like a hand edit of the pool's.
            recorded_body=applied | {"locations": state.new_zones} if state.new_zones and applied else applied,
        )

    def _leave(self, run: Run, former: p.PoolProps, olds: p.PoolProps | None) -> None:
        """Retires what is left of the pool in a former cluster. One that this run removes keeps it to the end."""
        if cluster_leaves(former) or former["row"] in process().retained:
            return
        removal = replace(
            claimed_pool_removal(former, former["mark"]),
            recorded=olds["live"]["name"] if olds and olds["cluster"] == former["cluster"] else "",
            drains=True,
            moving=True,
            drain_parallelism=pool_spec(former).drain_parallelism,
        )
        remove_pool(run, removal, process().run_state)

    def observe(self, props: p.PoolProps) -> Observation | None:
        run = self.reading(props)
        return run.read(lambda: observe_pool(run.google, pool_spec(props, olds=props)))

    def on_delete(self, id_: str, props: p.PoolProps) -> None:
        refuse_destroy_under_protection(props)
        if cluster_mark := props.get("cluster_mark"):
            cluster_state(props).cluster_marks[props["mark"]] = cluster_mark
        run = self.run(props, "delete", "deleted")
        if is_in_replaced_cluster(props) or props["pool"]["cloud_name"] in cluster_state(props).wanted_pools:
            run.read(lambda: note_size(run.google, cluster_state(props), props["pool"]["name"], props["live"]))
        removal = replace(pool_removal(props), drains=must_drain(props, props["mark"]))
        remove_pool(run, removal, process().run_state)
