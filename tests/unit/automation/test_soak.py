"""The soak between waves, on a fake clock, with stand-ins for `up` and `status`."""

import threading
from datetime import timedelta

import pytest

from steady_gke import automation
from steady_gke.automation import ClusterStatus, Message, Outcome, Part, Result, Stack, Status, Unhealthy, rollouts
from steady_gke.automation.proof.live_stack import LiveStack
from steady_gke.errors import Diagnosis, Kind

MINUTE, HOUR = 60, 3600
READY = Part("pool work", "ready", "3 of 3 nodes Ready")
WAITING = Part("pool work", "waiting", "2 of 3 nodes Ready", evidence=("node n1: Ready=False",), cause="Bad nodes.")
FAILED = Part("pool work", "failed", "it is ERROR", google_said=("It broke.",))
UNKNOWN = Part("pool work", "unknown", "GKE responds with 503")
SKIPPED = Part("pool work", "ready", "3 machines", evidence=("skipped counting Ready nodes, because it is silent.",))
NO_STATE = automation.EngineError(Diagnosis(Kind.ENGINE, "The bucket does not respond."))


class Fleet:
    """It is also the clock. `health(stack, now)` returns a part, None for no cluster, or an error."""

    def __init__(self):
        self.now = 0.0
        self.ups, self.checks, self.events = [], [], []
        self.health = lambda stack, now: READY
        self.read_seconds = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now = round(self.now + seconds, 3)

    def up(self, stack):
        self.ups.append((stack.name, self.now))
        self.now += 5 * MINUTE if stack.name == "slow" else 0
        if stack.name == "bad":
            raise automation.NotReady(Diagnosis(Kind.NOT_READY, stack.name))
        return Result(stack.name, (), (), ())

    def status(self, stack):
        found = self.health(stack.name, self.now)
        self.now += self.read_seconds
        if isinstance(found, Exception):
            return found
        clusters = (ClusterStatus("shop", "acme", "europe-west4", (found,), unfinished=False),) if found else ()
        return Status(stack.name, "idle", (), clusters)

    def check(self, stack, _):
        self.checks.append((stack, self.now))

    def roll(self, *waves, soak="1h", **options):
        stacks = [[Stack(name, {"clusters": {}}) for name in wave.split()] for wave in waves]
        options |= {"soak": soak, "concurrency": 1, "on_event": lambda *event: self.events.append(event)}
        return automation.rollout(stacks, **options)

    @property
    def warnings(self):
        return [event.text for _, event in self.events if isinstance(event, Message)]


@pytest.fixture
def fleet(monkeypatch):
    fleet = Fleet()
    monkeypatch.setattr(rollouts, "time", fleet)
    monkeypatch.setattr(Stack, "up", lambda stack, **_: fleet.up(stack))
    monkeypatch.setattr(Stack, "preview", lambda stack, **_: Result(stack.name, (), (), ()))
    monkeypatch.setattr(LiveStack, "status", lambda live: fleet.status(live._stack))
    monkeypatch.setattr(LiveStack, "entrances", lambda _: [])
    return fleet


def between(start, end, part):
    return lambda stack, now: part if stack == "a" and start <= now < end else READY


def states(done):
    return [each.state for each in done.outcomes]


def test_a_wave_soaks_together_after_its_last_up_and_is_then_checked(fleet):
    assert fleet.roll("a slow b", "c", check=fleet.check).ok
    first, second = 5 * MINUTE + HOUR, 5 * MINUTE + 2 * HOUR
    assert fleet.ups == [("a", 0), ("slow", 0), ("b", 5 * MINUTE), ("c", first)]
    assert fleet.checks == [("a", first), ("slow", first), ("b", first), ("c", second)]
    seen = [event.state for stack, event in fleet.events if stack == "c" and isinstance(event, Outcome)]
    assert seen == ["running", "unproven", "soaking", "unproven", "checking", "done"]


@pytest.mark.parametrize(
    ("part", "minutes", "words"),
    [
        (FAILED, 0.5, "a turned unhealthy in its soak: pool work of cluster shop in acme/europe-west4: it is ERROR"),
        (None, 0.5, "it has left the stack"),
        (WAITING, 10, "Seen: node n1: Ready=False\n  Likely cause: Bad nodes."),
        (UNKNOWN, 10, "a could not be read in its soak"),
        (NO_STATE, 10, "The bucket does not respond."),
        (SKIPPED, 10, "a could not be read in its soak"),
    ],
)
@pytest.mark.parametrize("start", [20 * MINUTE, HOUR])
def test_trouble_that_lasts_halts_the_rollout(fleet, start, part, minutes, words):
    fleet.health = between(start, 9 * HOUR, part)
    halted = fleet.roll("a b", "c", check=fleet.check)
    assert (states(halted), fleet.checks) == (["failed", "unproven", "not started"], [])
    assert fleet.now == start + minutes * MINUTE
    assert halted.outcomes[0].result
    with pytest.raises(Unhealthy) as caught:
        halted.raise_on_failure()
    assert words in str(caught.value)


@pytest.mark.parametrize(("part", "seconds"), [(FAILED, 30), (NO_STATE, 30), (UNKNOWN, 540), (WAITING, 540)])
def test_trouble_that_passes_is_a_warning_and_its_time_does_not_count(fleet, part, seconds):
    fleet.health = between(600, 600 + seconds, part)
    assert fleet.roll("a").ok
    assert fleet.now == HOUR + seconds + 30
    assert ["on hold" in each for each in fleet.warnings] == [True]


def test_one_slow_read_that_fails_does_not_end_a_short_soak(fleet):
    fleet.read_seconds, fleet.health = 15 * MINUTE, between(1, 20 * MINUTE, NO_STATE)
    assert (fleet.roll("a", soak="10s").ok, len(fleet.warnings)) == (True, 1)


@pytest.mark.parametrize("part", [WAITING, FAILED, NO_STATE])
def test_a_cluster_that_flaps_neither_passes_nor_soaks_for_ever(fleet, part):
    fleet.health = lambda _, now: part if now // 30 % 2 else READY
    assert (states(fleet.roll("a")), fleet.now) == (["failed"], HOUR + 30)


def test_a_stack_is_watched_until_its_whole_wave_has_passed(fleet):
    late = between(600, 900, WAITING)
    fleet.health = lambda stack, now: FAILED if stack == "b" and now > HOUR else late(stack, now)
    assert states(fleet.roll("a b")) == ["unproven", "failed"]


@pytest.mark.parametrize(("part", "state"), [(READY, "done"), (WAITING, "failed"), (NO_STATE, "failed")])
def test_a_soak_of_no_time_still_needs_a_healthy_read(fleet, part, state):
    fleet.health = lambda *_: part
    assert (states(fleet.roll("a", soak="0s")), fleet.now) == ([state], 0 if part is READY else MINUTE)


@pytest.mark.parametrize(("part", "words"), [(SKIPPED, "skipped counting Ready nodes"), (None, "has no cluster")])
def test_what_a_soak_can_never_see_is_said_once(fleet, part, words):
    fleet.health = lambda *_: part
    assert (fleet.roll("a").ok, fleet.now) == (True, HOUR)
    assert [words in each for each in fleet.warnings] == [True]


def test_a_rerun_proves_every_wave_although_nothing_changes(fleet):
    assert states(fleet.roll("a", "b", "c", check=lambda stack, _: stack != "b")) == ["done", "failed", "not started"]
    fleet.now = 0
    assert fleet.roll("a", "b", "c", check=fleet.check).ok
    assert fleet.checks == [("a", HOUR), ("b", 2 * HOUR), ("c", 3 * HOUR)]


def test_a_wave_with_a_failed_up_is_neither_soaked_nor_called_done(fleet):
    halted = fleet.roll("a bad", "c", check=fleet.check)
    assert (states(halted), fleet.now, fleet.checks) == (["unproven", "failed", "not started"], 0, [])


@pytest.mark.parametrize("at", [10 * MINUTE, HOUR])
def test_stop_ends_a_soak_at_once_and_proves_nothing(fleet, at):
    stop = threading.Event()
    fleet.health = lambda _, now: (now >= at and stop.set()) or READY
    stopped = fleet.roll("a", "b", stop=stop)
    assert (states(stopped), fleet.now) == (["unproven", "not started"], at)
    with pytest.raises(automation.Interrupted):
        stopped.raise_on_failure()


def test_a_preview_neither_soaks_nor_checks(fleet):
    assert (fleet.roll("a", "b", check=fleet.check, preview=True).ok, fleet.now, fleet.checks) == (True, 0, [])


@pytest.mark.parametrize("soak", ["1h30m", "90m", "\ufeff 1H 30m\r\n", timedelta(minutes=90)])
def test_a_duration_has_many_spellings(fleet, soak):
    assert (fleet.roll("a", soak=soak).ok, fleet.now) == (True, 90 * MINUTE)


@pytest.mark.parametrize("name", ["soak", "check_timeout"])
@pytest.mark.parametrize("value", ["", "30", 30, True, "-5m", "1d", "soon", "infh", timedelta(seconds=-1)])
def test_a_bad_duration_is_refused_before_any_up(fleet, name, value):
    with pytest.raises(automation.InvalidInput, match=f"{name}: needs a duration"):
        fleet.roll("a", **{name: value})
    assert not fleet.ups
