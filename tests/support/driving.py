"""The reconcilers against the in-process sandbox, one provider call at a time."""

from dataclasses import replace

import pytest

from steady_gke import desired, inputs
from steady_gke.errors import Failure
from steady_gke.reconcile.core import observe
from steady_gke.reconcile.core.run_state import RunState
from steady_gke.reconcile.core.specs import (
    DEFAULT_DRAIN_PARALLELISM,
    Choice,
    ClusterSpec,
    Policy,
    PoolRemoval,
    PoolSpec,
)
from steady_gke.reconcile.core.wait import Run
from steady_gke.reconcile.gke import delete
from steady_gke.reconcile.gke.cluster import converge_cluster
from steady_gke.reconcile.gke.pool import converge_pool
from steady_gke.reconcile.gke.ready import await_cluster
from steady_gke.reconcile.gke.removal import remove_pool
from steady_gke.rules import CLUSTER, POOL
from support.place import PLACE
from support.simulation import Simulation

ACCOUNT = "nodes@acme-demo.iam.gserviceaccount.com"
BASE = {
    "name": "shop",
    **PLACE,
    "create_service_account": False,
    "service_account": ACCOUNT,
    "node_pools": [{"name": "work"}],
}


def failure(action):
    """The diagnosis with which `action()` fails."""
    with pytest.raises(Failure) as caught:
        action()
    return caught.value.diagnosis


class Killed(BaseException):
    """The process is gone: nothing may catch this."""


class FakeHost:
    """`stride` lengthens short sleeps, so that a wait of hours takes few polls. `watch` is called after each."""

    def __init__(self, clock, stride=10):
        self.clock, self.stride = clock, stride
        self.lines, self.warnings = [], []
        self.cancel_at = float("inf")
        self.writes_left = float("inf")
        self.watch = lambda: None

    def now(self):
        return self.clock.monotonic()

    def sleep(self, seconds):
        self.clock.sleep(max(seconds, self.stride) if seconds else 0)
        self.watch()

    def cancelled(self):
        return self.clock.monotonic() >= self.cancel_at

    def confirm_alive(self):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise Killed

    def progress(self, text):
        self.lines.append((self.clock.now(), text))

    def warn(self, text):
        self.warnings.append(text)

    def announce(self, subject, changes):
        """Every change is allowed."""

    def said(self, words):
        return any(words in text for text in [*self.warnings, *(text for _, text in self.lines)])


class Stack:
    """One cluster's inputs, and what state would remember of it. Each method is one call of a provider."""

    def __init__(self, faults=(), world=None, sim=None, mark="c1", stride=10, seed=0, **settings):
        self.sim = sim or Simulation(world={"service_accounts": [ACCOUNT], **(world or {})}, faults=faults, seed=seed)
        self.cloud, self.google, self.mark = self.sim.cloud, self.sim.google, mark
        self.host = FakeHost(self.sim.clock, stride)
        self.run_state = RunState()
        self.recorded, self.recorded_pools = None, {}
        self._raw, self._asked = dict(BASE), {}
        self.edit(**settings).edited = False

    def edit(self, **settings):
        """New inputs, for a new run."""
        self._raw |= settings
        self.edited = True
        self.settings = inputs.read_cluster(self._raw)
        self.plan = desired.cluster_plan(self.settings, stack="dev")
        self.run_state = RunState()
        return self

    @property
    def policy(self):
        chosen = {key: self.settings[key] for key in ("readiness", "adopt", "recreate_failed", "preflight")}
        later = self.settings["workload_identity_after_create"]
        return Policy(**chosen, endpoint=self.plan.endpoint, identity_after_create=later)

    def run(self, subject, timeout, goal="ready"):
        return Run(self.google, self.host, subject, self.plan.timeouts[timeout], f"timeouts.{timeout}", goal)

    def _ever_asked(self, key, table, body):
        self._asked[key] = self._asked.get(key, frozenset()) | table.managed_paths(body)
        return self._asked[key]

    def cluster_spec(self, **policy):
        plan, fields_to_reset = self.plan, self._ever_asked(None, CLUSTER, self.plan.body)
        chosen = replace(self.policy, **policy)
        remove = plan.remove_bootstrap_pool
        return ClusterSpec(plan.ref, self.mark, plan.body, fields_to_reset, remove, chosen, self.recorded, self.edited)

    def pool_spec(self, name="work", **policy):
        pool = self.plan.pools[name]
        recorded, recorded_body = self.recorded_pools.get(name, ({}, {}))
        return PoolSpec(
            *(pool.ref, name, pool.cloud_name, f"{self.mark}-{name}", pool.body),
            *(self._ever_asked(name, POOL, pool.body), pool.rotation, pool.replacement),
            *(replace(self.policy, **policy), recorded, recorded_body, self.edited),
            cluster_mark=self.mark if self.recorded else None,
            drain_parallelism=pool.max_drain_parallelism or DEFAULT_DRAIN_PARALLELISM,
            choices=tuple(Choice(each.fallback_key, each.body) for each in (pool, *pool.fallbacks) if pool.fallbacks),
            fallback_after=pool.fallback_after or 0,
        )

    def cluster(self, **policy):
        run = self.run("Cluster shop", "update" if self.recorded else "create")
        live = converge_cluster(run, self.cluster_spec(**policy), self.run_state)
        self.recorded = observe.identity(live)
        return live

    def pool(self, name="work", **policy):
        spec = self.pool_spec(name, **policy)
        live = converge_pool(self.run(f"Pool {name}", "update" if spec.recorded else "create"), spec, self.run_state)
        self.recorded_pools[name] = live, spec.body
        return live

    def ready(self, **policy):
        run, chosen = self.run("Cluster shop", "create"), replace(self.policy, **policy)
        return await_cluster(run, self.plan.ref, chosen, self.run_state, self.mark)

    def up(self):
        self.run_state = RunState()
        self.cluster()
        for name in self.plan.pools:
            self.pool(name)
        self.ready()
        return self

    def destroy(self):
        """Each thing that state lists, and then its claim."""
        ref = self.plan.ref
        for name, pool in self.plan.pools.items():
            claim = PoolRemoval(ref, name, pool.cloud_name, f"{self.mark}-{name}", self.policy, cluster_mark=self.mark)
            listed = (
                [replace(claim, recorded=self.recorded_pools[name][0]["name"])] if name in self.recorded_pools else []
            )
            for removal in (*listed, claim):
                remove_pool(self.run(f"Pool {name}", "delete", "deleted"), removal, self.run_state)
        for is_thing in (True, False) if self.recorded else (False,):
            delete.remove_cluster(self.run("Cluster shop", "delete", "deleted"), ref, self.mark, adopted_too=is_thing)

    def writes(self, attempts=False):
        """Each as "METHOD the/path/below/clusters"; the log then starts afresh."""
        entries = self.sim.writes(attempts=attempts)
        self.cloud.log.clear()
        return [f"{each.method} {each.path.partition('/clusters')[2] or each.path.split('/')[-1]}" for each in entries]

    @property
    def live_pools(self):
        return {name: pool for name, pool in self.sim.pools("shop").items() if name != "default-pool"}

    def nodes(self):
        (view,) = self.cloud.kubernetes_view().values()
        return view.nodes
