"""The base class of the ControlPlane and Pool providers: when an update calls Google, and how it is previewed."""

import secrets
from collections.abc import Mapping
from typing import ClassVar, TypeVar, cast

from steady_gke.data import UNKNOWN, Json
from steady_gke.providers.base import Provider, cluster_state, differs, host_of, now_adopting
from steady_gke.providers.claims import still_to_reset
from steady_gke.providers.host.process import process
from steady_gke.reconcile.core.probe import Probe
from steady_gke.reconcile.core.wait import Run
from steady_gke.reconcile.gke.drift import Observation
from steady_gke.reconcile.gke.node_upgrade import NodesOf, nodes_through
from steady_gke.reconcile.preflight.run import check_planned_upgrade
from steady_gke.rules import POOL, Plan, Table
from steady_gke.secrecy import PROPERTY
from steady_gke.stored import properties as p
from steady_gke.stored.decode import policy_of, ref_of
from steady_gke.stored.digests import meaning_of

C = TypeVar("C", bound=p.ConvergingProps)

_FROM_CLAIM = ("revision", "released", "former_clusters")


def _record(props: Mapping[str, object]) -> Json:
    """Returns the record of secrets as an output. An empty one tells a refresh that there are none."""
    return {PROPERTY: props.get(PROPERTY, {})}


def _is_off_target(olds: p.ConvergingProps, news: p.ConvergingProps) -> bool:
    return bool(olds.get("drift")) or news["row"] in process().run_state.lagging


class Converging(Provider[C]):
    """Makes the cloud match `body` after an edit, a failed update, or a refresh that has found drift."""

    table: ClassVar[Table]
    wanted: ClassVar[tuple[str, ...]]
    """The inputs beside `body` that say what the cloud should hold."""

    def converge(self, news: C, olds: C | None) -> Json:
        raise NotImplementedError

    def plan(self, news: C, olds: C | None) -> Plan:
        """Returns what `converge` would do to what is live."""
        raise NotImplementedError

    def observe(self, props: C) -> Observation | None:
        raise NotImplementedError

    def on_check(self, olds: C | None, news: C, this_run: Json) -> None:
        """Previews a create that continues a failed one. The engine calls no `diff` for it."""
        if olds:
            process().in_state.add(news["row"])
        if not process().is_preview or news["row"] in process().in_state:
            return
        is_known = self.can_read(news) and UNKNOWN not in (news["mark"], news["body"])
        if is_known and self.subject(news) in cluster_state(news).claimed:
            self.announce(news, self.plan(self.as_claimed(news), None))

    def is_checked(self, news: C) -> bool:
        """Returns whether the program has this resource. A refresh diffs it too, and must upgrade nothing."""
        return news["row"] in process().in_state and self.can_read(news)

    def nodes_of(self, run: Run, props: C) -> NodesOf:
        """Returns a reader that gives up on a cluster at its first failure, or each pool would wait for a timeout."""
        state = cluster_state(props)
        read = nodes_through(Probe(run, policy_of(props), state))

        def nodes_of(cluster: Json, pool: Json) -> list[Json] | None:
            if state.nodes_unreadable or policy_of(props).readiness in ("google", "none"):
                return None
            nodes = read(cluster, pool)
            state.nodes_unreadable = nodes is None
            return nodes

        return nodes_of

    def as_claimed(self, news: C) -> C:
        """Returns the inputs with the values that come from the claim, where a preview does not know them."""
        claimed = cluster_state(news).claimed.get(self.subject(news)) if self.can_read(news) else None
        unknown = [key for key in _FROM_CLAIM if news.get(key) == UNKNOWN]
        return cast(C, {**news, **{key: claimed.get(key) for key in unknown}}) if claimed else news

    def is_edited(self, olds: C, news: C) -> bool:
        """Returns whether the wanted object differs from the applied one. `--target` may hide that from the claim."""
        before, now = olds["body"], news["body"]
        return differs(olds, news, *self.wanted) or (
            before != now and (now == UNKNOWN or meaning_of(self.table, before) != meaning_of(self.table, now))
        )

    def has_changed(self, olds: C, news: C) -> bool:
        others = (*self._COMMON, *(key for key in self.inputs if key != "body"))
        return _is_off_target(olds, news) or differs(olds, news, *others) or self.is_edited(olds, news)

    def needs_converging(self, olds: C, news: C) -> bool:
        """Returns False if only timeouts, credentials or policies differ: those change nothing in the cloud."""
        is_asked_for = olds["revision"] != news["revision"] or self.is_edited(olds, news) or now_adopting(olds, news)
        return is_asked_for or _is_off_target(olds, news)

    def on_update(self, olds: C, news: C) -> Json:
        return self.outputs(news, olds) if self.needs_converging(olds, news) else _record(news)

    def outputs(self, news: C, olds: C | None) -> Json:
        return {"drift": [], **self.converge(news, olds), "converged": secrets.token_hex(4), **_record(news)}

    def on_read(self, props: C) -> tuple[Json, Json] | None:
        observation, host = self.observe(props), host_of(props)
        if observation is None:
            return None
        # Pulumi draws its diff from the inputs, so that is where a preview needs the live values.
        drifted = {"body": observation.body} if observation.drift or props.get("drift") else {}
        return {"drift": [host.hide(host.shown(each).transition) for each in observation.drift]}, drifted

    def fields_to_reset(self, news: C, olds: C | None) -> frozenset[str]:
        """Returns the fields that the applied inputs, or those of a failed update, managed and these do not."""
        released = news["released"] if news["released"] != UNKNOWN else {}
        if olds is None:
            return still_to_reset(released, 0)
        managed = self.table.managed_paths
        dropped = managed(olds["body"]) - managed(news["body"]) if olds["body"] != news["body"] else frozenset()
        return still_to_reset(released, olds["revision"]) | dropped

    def announce(self, props: C, plan: Plan) -> None:
        host, subject = host_of(props), self.subject(props)
        if plan.changes and self.is_checked(props):
            run, pool = self.reading(props), props["body"] if self.table is POOL else None
            check_planned_upgrade(run, ref_of(props), policy_of(props), process().run_state, plan, pool)
        host.announce(subject, plan.changes)
        for sentence in plan.warnings:
            host.warn(f"{subject}: {sentence}")
