"""Written schedules for the campaign's runner. A seed would drift away from its bug as the code changes."""

from collections.abc import Callable
from dataclasses import dataclass

from campaign.configs import Config
from campaign.fake_runner import FakeRunner
from campaign.play import play
from campaign.schedules import Schedule, Step


def up(base, *edits, faults=(), events=(), pause=0):
    return Step("up", Config(base, frozenset(edits)), faults=faults, events=events, pause=pause)


@dataclass
class Gap:
    """Removes a field from `times` responses, from the `nth` on, during `step`, to a GET whose path ends in `path`."""

    step: Step
    path: str
    remove: Callable[[dict], object]
    """Edits the response's body. It must raise if the field is not there."""
    nth: int = 1
    times: int = 1
    seen: int = 0

    def install(self, runner):
        handle, run, running = runner.cloud.handle, runner.run, [None]

        def run_noting_step(step):
            running[0] = step
            return run(step)

        def handle_with_gap(request):
            response = handle(request)
            if running[0] is self.step and request.method == "GET" and request.path.endswith(self.path):
                self.seen += 1
                if self.nth <= self.seen < self.nth + self.times:
                    self.remove(response.body)
            return response

        runner.cloud.handle, runner.run = handle_with_gap, run_noting_step


def story_of(*steps, gap=None):
    """Plays the steps, requires that no invariant is violated, and returns the campaign's log of them."""
    with FakeRunner(0) as runner:
        if gap:
            gap.install(runner)
        report = play(Schedule(0, steps), runner)
    assert not report.invariant, report.story
    assert not gap or gap.seen >= gap.nth, f"no response had the gap:\n{report.story}"
    return report.story
