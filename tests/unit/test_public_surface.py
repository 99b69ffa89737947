"""A program written against a release keeps working. The lists in tests/data/surface are never edited."""

from pathlib import Path

import pytest

from steady_gke import automation, cli
from support import surface

FOLDER = Path(__file__).parents[1] / "data" / "surface"
RELEASES, FIRST = sorted(FOLDER.glob("*.txt")), FOLDER / "871df7a.txt"


def breaks(release):
    """What the release had and today's code lacks, and what today's code newly requires of a caller."""
    then, now = set(release.read_text().splitlines()), set(surface.facts())
    gone = [f"gone: {fact}" for fact in then - now if surface.REQUIRES not in fact]
    demands = [fact for fact in now - then if surface.REQUIRES in fact]
    return sorted([*gone, *(f"new: {fact}" for fact in demands if fact.partition(surface.REQUIRES)[0] in then)])


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.stem)
def test_all_that_a_release_offered_is_still_there(release):
    assert breaks(release) == []


def test_a_lost_name_attribute_or_flag_is_noticed(monkeypatch):
    monkeypatch.setattr(automation, "__all__", [name for name in automation.__all__ if name != "Lock"])
    monkeypatch.delattr(automation.Result, "changed")
    status = cli.main.get_command(None, "status")
    monkeypatch.setattr(status, "params", [each for each in status.params if "--json" not in each.opts])
    assert set(breaks(FIRST)) >= {
        "gone: export steady_gke.automation.Lock",
        "gone: class Result has changed",
        "gone: command steady-gke status takes --json",
    }


def test_a_new_parameter_is_a_break_only_if_it_is_required(monkeypatch):
    monkeypatch.setattr(automation, "to_json", lambda value, indent=None: value)
    assert breaks(FIRST) == []
    monkeypatch.setattr(automation, "to_json", lambda value, indent: value)
    assert breaks(FIRST) == ["new: call to_json requires indent"]
