"""A seeded slice of the campaign, and proof that the campaign notices when a safeguard is broken."""

from collections import Counter

import pytest

from campaign.cli_runner import CliRunner
from campaign.configs import WORLD, Config
from campaign.fake_runner import play_on_fake_clock
from campaign.play import play
from campaign.schedules import Event, Schedule, Step, draw
from steady_gke.providers.claims import ClusterClaimProvider
from steady_gke.providers.host.process import process
from steady_gke.reconcile.core import marks
from steady_gke.reconcile.core.wait import DONE
from steady_gke.reconcile.gke import pool

SLICE = range(100)
ONCE_FAILED = (4668, 4777, 5455)


def first_violation():
    reports = (play_on_fake_clock(draw(seed)) for seed in SLICE)
    return next((report.invariant for report in reports if report.invariant), None)


def test_a_slice_of_the_campaign_finds_nothing():
    counts = Counter()
    for seed in SLICE:
        report = play_on_fake_clock(draw(seed))
        assert not report.invariant, f"make campaign ARGS='--seed {seed}'\n{report.story}"
        counts += report.counts
    troubles = ("kill-before", "kill-after", "fail", "drop", "fail-operation", "stockout", "stale", "name-is-taken")
    assert [trouble for trouble in troubles if not counts[f"trouble: {trouble}"]] == []


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_a_schedule_that_once_failed_passes(seed):
    report = play_on_fake_clock(draw(seed))
    assert not report.invariant, report.story


def test_a_seed_replays_exactly():
    stories = [[play_on_fake_clock(draw(seed)).story for seed in range(4)] for _ in range(2)]
    assert stories[0] == stories[1]
    assert len(set(stories[0])) == 4


def test_it_notices_a_claim_that_deletes_nothing(monkeypatch):
    monkeypatch.setattr(ClusterClaimProvider, "on_delete", lambda *_: None)
    assert first_violation() == "orphan"


def test_it_notices_a_mark_check_that_takes_any_mark(monkeypatch):
    monkeypatch.setattr(marks, "owns", lambda mark, label: label is not None)
    lost_race = Step("up", Config("regional"), events=(Event("name-is-taken", 1),))
    assert play_on_fake_clock(Schedule(0, (lost_race,))).invariant == "not ours"
    assert first_violation() is not None


def test_it_notices_a_wait_that_ends_before_the_nodes_are_ready(monkeypatch):
    monkeypatch.setattr(pool.NodeWatch, "await_nodes", lambda *_, **__: DONE)
    assert first_violation() == "false success"


def test_it_notices_a_rotation_that_deletes_first(monkeypatch):
    def delete_first(reconciler, owned, _):
        return reconciler._operations.delete(reconciler._spec.ref.pool_path(owned[0]["name"]), "deleting")

    monkeypatch.setattr(pool._PoolReconciler, "_replace", delete_first)
    steps = Step("up", Config("regional")), Step("up", Config("regional").toggled("rotate"))
    assert play_on_fake_clock(Schedule(0, steps)).invariant == "surprise delete"


def test_it_notices_a_stored_token(monkeypatch):
    def leak(provider, props):
        return marks.new(), {"revision": 1, "released": {}, "token": process().connect(props["connection"]).token()}

    monkeypatch.setattr(ClusterClaimProvider, "on_create", leak)
    assert first_violation() == "token"


def test_it_notices_a_crash(monkeypatch):
    monkeypatch.setattr(marks, "of_cluster", lambda cluster: cluster["no such field"])
    assert first_violation() == "traceback"


@pytest.mark.sandbox(world=WORLD)
def test_a_schedule_under_the_real_cli(project):
    config = Config("recreating")
    steps = Step("up", config, events=(Event("kill-after", 1),)), Step("destroy", config, faults=("drop:only=writes",))
    report = play(Schedule(0, steps), CliRunner(project))
    assert not report.invariant, report.story
    assert report.counts["up: killed"] == report.counts["trouble: drop"] == 1
