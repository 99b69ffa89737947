"""Runs a schedule against the real providers, under the engine's model and on a fake clock."""

import contextlib
import functools
import importlib
import json
import pkgutil
import random
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import tenacity

from campaign.configs import WORLD
from campaign.engine import Engine
from campaign.play import Outcome, play
from campaign.plugins import Plugin, PluginError
from campaign.program import goals_of
from campaign.schedules import OURS, RIVAL
from campaign.tasks import StepsFailed, Tasks
from steady_gke import providers, reconcile
from steady_gke.automation import reading, recovery, status
from steady_gke.automation.pulumi_cli.state import State
from steady_gke.clients import google, kubernetes
from steady_gke.clients.errors import Unreachable
from steady_gke.clients.transport import HttpResponse
from steady_gke.errors import Kind
from steady_gke.providers.host import process
from steady_gke.sandbox.cloud import DropConnection, Request
from steady_gke.sandbox.cloud.values import clone
from support.driving import Killed
from support.simulation import HOST, Simulation

_EXPECTED = (*Kind, PluginError.__name__)


class _InTurn(contextlib.nullcontext):
    """In place of a thread pool, whose order of requests no seed decides."""

    map = staticmethod(map)

    def __init__(self, _):
        super().__init__(self)


class _Clock:
    def __init__(self, runner):
        self.now, self.sleep = runner.sim.clock.monotonic, runner.tasks.sleep
        self.cancelled = lambda: runner.tasks.cancelled


class _Display:
    """In place of the engine's log."""

    def __init__(self, runner):
        self.log = lambda severity, text, *_, **__: runner.lines.append(text)
        self.heartbeat = runner.tasks.stirred


@functools.cache
def _modules(package):
    """All of them, so that one which is added later gets the same seams."""
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(each.name) for each in found]


class FakeRunner(contextlib.ExitStack):
    def __init__(self, seed, world=WORLD):
        super().__init__()
        self.sim = Simulation(world, seed=seed)
        self.cloud, self.wait = self.sim.cloud, self.sim.clock.sleep
        self.lines = []
        self._rng = random.Random(seed)
        self.tasks = Tasks(self.sim.clock, self._rng, self._next_change)
        self._engines = {stack: Engine(self.tasks, functools.partial(Plugin, self.sim)) for stack in (OURS, RIVAL)}
        self._google = None

    def __enter__(self):
        clock = _Clock(self)
        seams = {
            "ThreadPoolExecutor": _InTurn,
            "Transport": lambda session, *_, **__: SimpleNamespace(session=session, send=self._send),
            # The goals are decoded once, when they are recorded.
            "decode": clone,
            "random": self._rng,
            "secrets": SimpleNamespace(token_hex=lambda size: self._rng.randbytes(size).hex()),
            "time": SimpleNamespace(monotonic=clock.now, time=self.sim.clock.now, sleep=clock.sleep),
        }
        for module in [*_modules(providers), *_modules(reconcile), google, kubernetes, reading, tenacity.wait]:
            if found := {name: seams[name] for name in seams.keys() & vars(module).keys()}:
                self._patch(module, found)
        self._patch(process, {"_current": None})
        return self

    def _patch(self, module, values):
        names = vars(module)
        self.callback(names.update, {name: names[name] for name in values})
        names.update(values)

    def _send(self, service, method, url, body, params, headers):
        """The transport without `requests`, which would cost more than the cloud's model."""
        parts = urlsplit(url)
        query = {
            key: [json.dumps(item).strip('"') for item in (value if isinstance(value, list | tuple) else [value])]
            for key, value in (params or {}).items()
            if value is not None
        }
        request = Request(
            method, unquote(parts.path), query, headers, b"" if body is None else json.dumps(body).encode()
        )
        try:
            if parts.netloc == HOST:
                response = self.cloud.handle(request)
            elif found := self.cloud.locate(parts.netloc):
                response = self.cloud.handle_kubernetes(found[0], request, found[1])
            else:
                raise DropConnection("Connection refused")
        except DropConnection as error:
            raise Unreachable(parts.netloc, str(error)) from None
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        return HttpResponse(response.status, text, service, parts.netloc, ())

    def _next_change(self):
        self.cloud.advance()
        state = self.cloud._model.state
        now, running = self.sim.clock.now(), [state.operations[name] for name in state.unfinished]
        # A fallback is due early in a long create, when nothing changes in the cloud.
        early = [now + 60 for each in running if each.type == "CREATE_NODE_POOL" and now < each.start + 480 < each.end]
        return min((*early, *(each.end for each in running)), default=None)

    def _new_process(self, *, fixed_token=False):
        """Each run has a provider process of its own."""
        process._current = process.ProviderProcess(_Display(self), _Clock(self), lambda _: self._google)
        self.lines.clear()
        self.tasks.cancelled = False
        self.tasks.stirred()
        self._google = self.sim.client(fixed_token=fixed_token)

    def kill(self):
        raise Killed

    def interrupt(self):
        self.tasks.cancelled = True

    def run(self, step, targets=None):
        engine, verdict, errors = self._engines[step.stack], "ok", []
        self._new_process(fixed_token=step.fixed_token)
        try:
            if "refresh" in step.command:
                engine.refresh()
            if step.command.startswith("up"):
                engine.up(goals_of(step.config, step.stack), targets)
            if step.command == "preview":
                engine.preview_all(goals_of(step.config, step.stack))
            if step.command == "destroy":
                engine.destroy()
        except StepsFailed as failed:
            verdict, errors = "failed", [f"{type(error).__name__}: {error}" for error in failed.args]
            # A provider's error has a heading for its class. Any other is a fault of the campaign itself.
            if strays := [error for error in failed.args if type(error).__name__ not in _EXPECTED]:
                raise strays[0] from None
        except Killed:
            verdict = "killed"
        state = [_exported(stored) for stored in engine.state.values()]
        return Outcome(verdict, "\n".join([*self.lines, *errors]), "\n".join(errors).splitlines(), state)

    def recover(self, stack):
        """As `steady-gke recover` does, and by its judgement."""
        engine = self._engines[stack]
        self._new_process()
        pending = [{"type": verb, "resource": _exported(stored)} for verb, stored in engine.pending.values()]
        for repair in recovery.judge(_state(engine, pending), lambda _: self._google):
            if repair.action == "forgotten":
                del engine.state[repair.urn]
        engine.pending.clear()

    def status(self):
        """The clusters of `steady-gke status`."""
        self._new_process()
        return status.of_clusters(_state(self._engines[OURS]), lambda _: self._google, at_work=False)

    def changes(self, config):
        engine = self._engines[OURS]
        self._new_process()
        before = dict(engine.state)
        engine.refresh()
        refreshed = [urn for urn, stored in before.items() if engine.state.get(urn) != stored]
        changed, engine.state = refreshed or engine.preview(goals_of(config, OURS)), before
        return [urn.rpartition("$")[2] for urn in changed]


def _state(engine, pending=()):
    resources = [_exported(stored) for stored in engine.state.values()]
    manifest = {"time": "2000-01-01T00:00:00+00:00"}
    return State({"deployment": {"manifest": manifest, "resources": resources, "pending_operations": pending}})


def _exported(stored):
    goal = stored.goal
    return {"urn": goal.urn, "type": goal.type, "custom": True, "id": stored.id} | {
        "parent": goal.parent,
        "inputs": stored.inputs,
        "outputs": stored.outputs,
    }


def play_on_fake_clock(schedule):
    with FakeRunner(schedule.seed) as runner:
        return play(schedule, runner)
