"""Plays one schedule on either runner, and then requires that it all comes right once the faults stop."""

from collections import Counter
from dataclasses import dataclass, replace

from campaign.referee import Referee, Violation
from campaign.schedules import OURS, RIVAL, STALENESS, Step

# Longer than any operation that a fault has slowed.
_SETTLING_SECONDS = 4 * 3600
# It never strikes, but has the sandbox remember earlier answers for the stale reads of a later step.
_REMEMBER_ANSWERS = f"stale:nth=999999999,seconds={STALENESS}"


@dataclass(frozen=True)
class Outcome:
    verdict: str
    """`ok`, `failed` or `killed`."""
    text: str
    """All that the user was shown."""
    errors: list[str]
    state: list[dict]
    """The resources, as an export lists them."""

    @property
    def recorded(self):
        """The clusters and pools that state lists, each with the token of the last time that it was ready."""
        for resource in self.state:
            outputs = resource.get("outputs") or {}
            if resource["type"].endswith((":ControlPlane", ":Pool")) and not resource.get("pendingReplacement"):
                cluster = "projects/{project}/locations/{location}/clusters/{name}".format(**outputs["cluster"])
                path = f"{cluster}/nodePools/{outputs['live']['name']}" if "pool" in outputs else cluster
                yield path, outputs["converged"]


@dataclass(frozen=True)
class Report:
    seed: int
    invariant: str
    """The one that was violated, if any."""
    story: str
    counts: Counter


def play(schedule, runner):
    """A runner has `cloud`, `wait(seconds)`, `run(step)`, `recover(stack)`, `changes(config)`, `kill`, `interrupt`."""
    game = _Game(runner)
    invariant = ""
    try:
        game.play(schedule.steps)
    except Violation as violation:
        invariant = violation.invariant
        game.referee.story.append(f"VIOLATED {violation}")
    return Report(schedule.seed, invariant, "\n".join(game.referee.story), game.referee.counts)


class _Game:
    def __init__(self, runner):
        self._runner, self._cloud = runner, runner.cloud
        self.referee = Referee(runner.cloud)

    def play(self, steps):
        remember = any(fault.startswith("stale") for step in steps for fault in step.faults)
        for step in steps:
            self._step(step, *[_REMEMBER_ANSWERS] * remember)
        self.referee.story.append("The faults stop.")
        self._runner.wait(_SETTLING_SECONDS)
        last = next(step for step in reversed(steps) if step.stack == OURS)
        if rivals := [step for step in steps if step.stack == RIVAL]:
            self._require(Step("destroy", rivals[-1].config, RIVAL))
        self.referee.evict_squatters()
        if last.command != "destroy":
            self._converge(last.config)
        self._require(Step("destroy", last.config))
        self.referee.require_nothing_left()

    def _step(self, step, *more_faults):
        self._runner.wait(step.pause)
        for fault in (*step.faults, *more_faults):
            self._cloud.add_fault(fault)
        with self.referee.watching(step, self._runner):
            outcome = self._runner.run(step)
        for fault in self._cloud.faults[: len(step.faults)]:
            if fault.struck or "times" not in fault.settings:
                self.referee.counts[f"trouble: {fault.name}"] += 1
        self._cloud.clear_faults()
        self.referee.ended(step, outcome)
        if outcome.verdict == "killed":
            self._runner.recover(step.stack)
        return outcome

    def _require(self, step):
        if self._step(step).verdict != "ok":
            raise Violation("no convergence", f"{step} fails, though the faults have stopped")

    def _converge(self, config):
        """One `up` must do. Where it stops for a decision, doing what its message says must."""
        outcome = self._step(Step("up", config))
        if outcome.verdict != "ok":
            advice = " ".join(outcome.text.split())
            if "`pulumi destroy` finishes that" in advice and self.referee.has_half_deleted_cluster():
                self.referee.counts["advice: finish the destroy"] += 1
                self._require(Step("destroy", config))
                self._require(Step("up", config))
            elif "`pulumi up --refresh`" in advice:
                self.referee.counts["advice: up --refresh"] += 1
                self._require(Step("up --refresh", config))
            elif "is in ERROR. That pool needs an upgrade before 1.34" in advice:
                self.referee.counts["advice: a lower version first"] += 1
                self._converge(replace(config, version="1.33"))
                self._require(Step("up", config))
            elif "`recreate_failed: true`" in advice:
                self.referee.counts["advice: recreate_failed"] += 1
                config = replace(config, recreate_failed=True)
                self._require(Step("up", config))
            else:
                raise Violation("no convergence", "up fails, though the faults have stopped")
        changes = self._runner.changes(config)
        if changes and self.referee.counts["trouble: sparse-response"]:
            # An output that an answer lacked is stored as lacking, and only a refresh looks again.
            self.referee.counts["refresh after a gap in an answer"] += 1
            self._require(Step("refresh", config))
            changes = self._runner.changes(config)
        if changes:
            raise Violation("no convergence", f"a refresh and a preview still show changes: {changes}")
