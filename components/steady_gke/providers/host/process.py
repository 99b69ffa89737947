"""Everything that a provider process remembers between calls. One process serves one run of one stack."""

import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from steady_gke.clients import connection
from steady_gke.clients.google import Google
from steady_gke.data import ClusterRef, Json
from steady_gke.plans.change import NOT_SHOWN, PlannedChange, in_order
from steady_gke.plans.channel import Channel
from steady_gke.providers.host import gate, patches
from steady_gke.providers.host.deferred_failure import DeferredFailures
from steady_gke.providers.host.detailed_diff import add_details
from steady_gke.providers.host.engine import INFO, WARNING, Engine
from steady_gke.providers.host.explicit_providers import ExplicitProviders
from steady_gke.reconcile.core.run_state import RunState
from steady_gke.reconcile.gcp.claims_in_run import ClaimsInRun
from steady_gke.reconcile.preflight.run import Intent
from steady_gke.rules import Change, Effect, Risk
from steady_gke.secrecy import Secrets
from steady_gke.secrecy.messages import hide

_UNPATCHED = "it runs only four waits at a time, the first Ctrl-C does not stop them, and `--diff` shows every input"
_UNWATCHED = "it shows no progress, and it goes on writing to Google if the Pulumi CLI is killed"


class Clock:
    """A monotonic clock whose sleeps end when the run is cancelled."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)

    def cancel(self) -> None:
        self._cancelled.set()

    def cancelled(self) -> bool:
        return self._cancelled.is_set()


class ProviderProcess:
    """Provider instances hold nothing, because state stores a pickle of each. What they share is here."""

    def __init__(self, engine: Engine, clock: Clock, connect: Callable[[Json], Google]) -> None:
        self.engine = engine
        self.clock = clock
        """Pulumi's `Cancel` call cancels it. Every wait reads it."""
        self.connect = connect
        self.explicit_providers = ExplicitProviders(connect, ResourceHost(self, "").warn)
        """Every `check` registers its resource's."""
        self.run_state = RunState()
        """What `check`, `diff` and the reconcilers learn of each cluster, for the calls that follow."""
        self.deferred_failures = DeferredFailures(clock.now)
        """`check` and `diff` register the work. A `create` or `update` that fails waits for the rest of it."""
        self.secrets: dict[str, Secrets] = {}
        """By URN. Every call adds the records in its properties, and `ResourceHost.hide` keeps them out of sight.

        A URN is missing if state is older than the records and the program has not run. Any value may then be secret.
        """
        self.pending_preflights: dict[str, Intent] = {}
        """By URN. A new Preflight's `check` adds one, and its `create` runs it."""
        self.cluster_intents: dict[ClusterRef, Intent] = {}
        """What each Cluster's Preflight has seen, until its ControlPlane knows whether it is replaced."""
        self.deleted_clusters: set[str] = set()
        """URNs. A ControlPlane's `delete` adds one, and a `create` that then fails says that the old one is gone."""
        self.claims_in_replaced_cluster: set[str] = set()
        """Marks. An ObjectClaim's `diff` adds one, and its `delete` then does not insist on reaching the cluster."""
        self.failed: list[str] = []
        """Subjects. A `create` or `update` that fails adds its own, and `delete` then refuses."""
        self.retained: set[str] = set()
        """URNs. The `check` of a pool or its claim adds one that has `retain_on_delete`, which a move then obeys."""
        self.clusters: list[Json] = []
        """The program's Clusters. A NodePool's `check` lists them, because it may not wait for theirs."""
        self.gcp_claims = ClaimsInRun()
        """A GcpClaim's `check` records what the program wants, and its `delete` keeps that."""
        self.showing_progress: set[str] = set()
        """The URNs whose row shows a wait. `ResourceHost.progress` adds one, and `end_progress` removes it."""
        self.shown: set[tuple[str, str]] = set()
        """URN and text of each lasting message. `ResourceHost` adds them, and shows none twice."""
        self.channel = Channel(os.environ)
        self.announced: set[tuple[str, str, frozenset[Risk]]] = set()
        """URN, field and risks of each change. `diff` announces it, and the update only what has appeared since."""
        self.in_state: set[str] = set()
        """URNs of clusters and pools. The engine checks one that it replaces a second time, as if it were new."""
        self.is_preview = False
        """A Preflight's `check` sets it."""
        self._prepared = False

    def prepare(self) -> None:
        """Adapts Pulumi's dynamic provider host, once, and warns of each part that this SDK does not allow."""
        if self._prepared:
            return
        self._prepared = True
        self.channel.open()
        patched = patches.apply(self.clock.cancel, partial(add_details, secrets_by_urn=self.secrets))
        worked = {_UNPATCHED: patched, _UNWATCHED: self.engine.start_heartbeat()}
        for loss in (loss for loss, ok in worked.items() if not ok):
            from importlib import metadata  # slow to import

            self.engine.log(
                WARNING,
                f"steady-gke does not recognise the dynamic provider host of Pulumi's Python SDK "
                f"{metadata.version('pulumi')}, so {loss}. Update steady-gke, or install an earlier `pulumi` package.",
            )


class ResourceHost:
    """The clock and the display, for the calls on one resource."""

    def __init__(self, process: ProviderProcess, urn: str) -> None:
        self._process = process
        self._urn = urn if urn.startswith("urn:") else ""
        self._row = urn

    def hide(self, text: str) -> str:
        """Returns the text without the resource's secrets. All that a provider logs or raises passes through here."""
        return hide(text, self._process.secrets.get(self._row, Secrets()))

    def now(self) -> float:
        return self._process.clock.now()

    def sleep(self, seconds: float) -> None:
        self._process.clock.sleep(seconds)

    def cancelled(self) -> bool:
        return self._process.clock.cancelled()

    def confirm_alive(self) -> None:
        self._process.engine.heartbeat()

    def progress(self, text: str) -> None:
        self._process.showing_progress.add(self._urn)
        self._process.engine.log(INFO, self.hide(text), self._urn, ephemeral=True)

    def end_progress(self) -> None:
        """Replaces the row's last line, which would say that the wait goes on."""
        if self._urn in self._process.showing_progress:
            self._process.showing_progress.discard(self._urn)
            self._process.engine.log(INFO, "done", self._urn, ephemeral=True)

    def note(self, text: str) -> None:
        self._once(INFO, text)

    def warn(self, text: str) -> None:
        self._once(WARNING, text)

    def announce(self, subject: str, changes: Sequence[Change]) -> None:
        """Shows the changes and reports them to the caller. Fails if the caller refuses one."""
        # An update in several steps passes through values that would look like a hand edit.
        keyed = {(self._row, each.path, each.risks - {Risk.REVERTS_HAND_EDIT}): each for each in changes}
        new = [self.shown(change) for key, change in keyed.items() if key not in self._process.announced]
        secrets = self._process.secrets.get(self._row, Secrets())
        gate.admit(self._process.channel, [PlannedChange.of(subject, change, self._urn, secrets) for change in new])
        self._process.announced.update(keyed)
        for change in new:
            is_harmless = change.effect is Effect.IN_PLACE and not change.risks
            self._once(INFO if is_harmless else WARNING, sentence(subject, change))

    def shown(self, change: Change) -> Change:
        """Returns the change without its values, if nothing says which of them are secret."""
        if self._row in self._process.secrets:
            return change
        return replace(change, path=change.field, before=NOT_SHOWN, after=NOT_SHOWN)

    def _once(self, severity: object, text: str) -> None:
        if (self._urn, text) not in self._process.shown:
            self._process.shown.add((self._urn, text))
            self._process.engine.log(severity, self.hide(text), self._urn)


def sentence(subject: str, change: Change) -> str:
    """Returns the change as a line of Pulumi's preview."""
    risks = in_order(change.risks - change.effect.risks)
    line = f"{subject} will change ({change.effect.text}): {change.transition} [inputs: {', '.join(change.inputs)}]"
    return f"{line} [risks: {', '.join(risks)}]" if risks else line


_current: ProviderProcess | None = None
_lock = threading.Lock()


def process() -> ProviderProcess:
    """Returns this process's state. It is built on first use, because the program imports this module too."""
    global _current
    with _lock:
        _current = _current or ProviderProcess(Engine(sys.argv), Clock(), connection.connect)
        return _current
