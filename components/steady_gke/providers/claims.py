"""Claims: the resources that enter state before a cluster or pool is created. A claim's id is its ownership mark.

A dynamic provider whose `create` fails leaves no trace in state. By the claim's mark, the next `up` recognises
what the failed run created, and `destroy` removes it.
"""

from dataclasses import replace
from typing import TypeVar, cast

from steady_gke.data import UNKNOWN, Json, dig
from steady_gke.providers.base import Provider, cluster_state, host_of, keys_of, moved
from steady_gke.providers.following import cluster_is_replaced, is_under_cluster
from steady_gke.providers.host.process import process
from steady_gke.providers.pool_run import (
    has_moved,
    in_former_cluster,
    is_its_cluster,
    must_drain,
    note_wanted,
    pool_subject,
    with_later_inputs,
)
from steady_gke.reconcile.core import marks, observe, ownership
from steady_gke.reconcile.gke import delete, pool_ownership
from steady_gke.reconcile.gke.removal import remove_pool
from steady_gke.stored import properties as p
from steady_gke.stored.decode import claimed_pool_removal, policy_of, ref_of

C = TypeVar("C", bound=p.ClaimProps)


def still_to_reset(released: Json, applied_revision: int) -> frozenset[str]:
    """Returns the paths that the inputs have stopped setting since the last update that succeeded."""
    return frozenset(key for key, revision in released.items() if revision > applied_revision)


class Claim(Provider[C]):
    """Counts every edit in `revision`, so that reverting a failed update is a change too, and is applied."""

    def on_diff(self, olds: C, news: C) -> list[str]:
        if self.can_read(news):
            known = cast(C, {**news, "manages": []}) if news["manages"] == UNKNOWN else news
            cluster_state(news).claimed[self.subject(news)] = {**olds, **self.on_update(olds, known)}
        return self.replaced_by(olds, news)

    def replaced_by(self, olds: C, news: C) -> list[str]:
        return ["cluster"] if moved(olds, news, "cluster") else []

    def on_check(self, olds: C | None, news: C, this_run: Json) -> None:
        is_known = self.can_read(news) and news.get("cluster_id") != UNKNOWN
        if not olds and is_known and not cluster_state(news).project_pending:
            self._refuse_unless_adopting(news)

    def on_create(self, props: C) -> tuple[str, Json]:
        self._refuse_unless_adopting(props)
        return marks.new(), {"revision": 1, "released": {}}

    def on_update(self, olds: C, news: C) -> Json:
        if olds.get("digest") == news.get("digest"):
            return {}
        revision, manages = olds["revision"] + 1, set(news["manages"])
        released = olds["released"] | dict.fromkeys(olds["manages"], revision)
        return {"revision": revision, "released": {key: at for key, at in released.items() if key not in manages}}

    def refuse_taken_name(self, props: C) -> None:
        raise NotImplementedError

    def _refuse_unless_adopting(self, props: C) -> None:
        if not policy_of(props).adopt:
            self.refuse_taken_name(props)


class ClusterClaimProvider(Claim[p.ClusterClaimProps]):
    inputs = keys_of(p.ClusterClaimInputs)

    def on_check(self, olds: p.ClusterClaimProps | None, news: p.ClusterClaimProps, this_run: Json) -> None:
        if self.can_read(news):
            cluster_state(news).declared = True
        makes, made = this_run["makes_account"], dig(olds, "node_account.email")
        process().run_state.node_accounts.declare(makes, this_run["borrowed"])
        if made and makes not in (made, UNKNOWN) and self.can_read(news):
            process().run_state.node_accounts.drop(self.reading(news), ref_of(news), made)
        super().on_check(olds, news, this_run)

    def refuse_taken_name(self, props: p.ClusterClaimProps) -> None:
        ownership.refuse_taken_cluster(ref_of(props), self.find_cluster(props))

    def on_delete(self, id_: str, props: p.ClusterClaimProps) -> None:
        kept = delete.remove_cluster(self.run(props, "delete", "deleted"), ref_of(props), id_, adopted_too=False)
        if account := props.get("node_account"):
            process().run_state.node_accounts.release(account["email"], account["urn"], kept)
        while cluster_state(props).after_delete:
            cluster_state(props).after_delete.pop()()


class PoolClaimProvider(Claim[p.PoolClaimProps]):
    inputs = keys_of(p.PoolClaimInputs)

    def subject(self, props: p.PoolClaimProps) -> str:
        return pool_subject(props)

    def replaced_by(self, olds: p.PoolClaimProps, news: p.PoolClaimProps) -> list[str]:
        # Another cluster alone is no reason to delete.
        return ["cluster_id"] if cluster_is_replaced(self, olds, news) else []

    def has_changed(self, olds: p.PoolClaimProps, news: p.PoolClaimProps) -> bool:
        return super().has_changed(with_later_inputs(olds, news), news) or bool(self._new_defaults(olds, news))

    def on_check(self, olds: p.PoolClaimProps | None, news: p.PoolClaimProps, this_run: Json) -> None:
        note_wanted(news, this_run)
        super().on_check(olds, news, this_run)

    def on_create(self, props: p.PoolClaimProps) -> tuple[str, Json]:
        mark, outputs = super().on_create(props)
        if cluster_mark := props.get("cluster_mark"):
            mark = marks.new_in(cluster_mark)
        # A preview takes a missing output for an unknown one, and would show the Pool as changed.
        return mark, outputs | {"former_clusters": [], "followed_defaults": cluster_state(props).edited_defaults}

    def on_update(self, olds: p.PoolClaimProps, news: p.PoolClaimProps) -> Json:
        if not has_moved(self, olds, news):
            outputs: Json = super().on_update(olds, news) | {"former_clusters": olds.get("former_clusters") or []}
            return outputs | self._following(olds, news, outputs.get("released", olds["released"]))
        moved_on = {"revision": olds["revision"] + 1, **super().on_update(olds, news)}
        if news["row"] in process().retained:
            # Forgotten for good, so that lifting the option later deletes nothing.
            host_of(news).warn(f"{self.subject(olds)} stays, and is no longer managed, because of `retain_on_delete`.")
            return moved_on | {"former_clusters": []}
        left = p.StoredFormerCluster(
            cluster=olds["cluster"], in_stack=olds.get("cluster_in_stack"), mark=olds.get("cluster_mark")
        )
        named = (*olds.get("former_clusters", ()), left)
        former = [each for each in named if not is_its_cluster(self, news, each["cluster"])]
        return moved_on | {"former_clusters": former}

    def _new_defaults(self, olds: p.PoolClaimProps, news: p.PoolClaimProps) -> dict[str, str]:
        """Returns the edits of its Cluster's defaults that the pool has yet to follow."""
        edited = cluster_state(news).edited_defaults if is_under_cluster(olds) and self.can_read(news) else {}
        followed, own = olds.get("followed_defaults", {}), () if news["manages"] == UNKNOWN else news["manages"]
        return {path: edit for path, edit in edited.items() if followed.get(path) != edit and path not in own}

    def _following(self, olds: p.PoolClaimProps, news: p.PoolClaimProps, released: Json) -> Json:
        """Releases each field whose default is new. The Pool then resets it, to the cluster's value."""
        if not (new := self._new_defaults(olds, news)):
            return {}
        revision = olds["revision"] + 1
        return {
            "revision": revision,
            "released": released | dict.fromkeys(new, revision),
            "followed_defaults": olds.get("followed_defaults", {}) | new,
        }

    def refuse_taken_name(self, props: p.PoolClaimProps) -> None:
        run, ref, cluster, names = self.reading(props), ref_of(props), self.find_cluster(props), props["pool"]
        pools = run.read(lambda: observe.pools(run.google, ref, cluster)) if cluster else []
        candidates = pool_ownership.named_for(pools, names["name"], names["cloud_name"])
        ownership.refuse_taken_pool(ref, observe.pool_named(candidates, names["cloud_name"]))

    def on_delete(self, id_: str, props: p.PoolClaimProps) -> None:
        run = self.run(props, "delete", "deleted")
        for each in (props, *(in_former_cluster(props, former) for former in props.get("former_clusters", ()))):
            removal = claimed_pool_removal(each, id_)
            cluster_mark = removal.cluster_mark or cluster_state(each).cluster_marks.get(id_)
            removal = replace(removal, cluster_mark=cluster_mark, drains=must_drain(each, id_))
            remove_pool(run, removal, process().run_state)
            for delete_if_unneeded in list(cluster_state(each).after_delete) if removal.drains else ():
                delete_if_unneeded()
