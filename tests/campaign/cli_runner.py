"""Runs a schedule under the real Pulumi CLI."""

import re
import shutil
import time

from campaign.play import Outcome
from campaign.referee import Violation
from campaign.schedules import OURS
from support.project import old_cli, real_pulumi

# Deadlines are in real time here. A troubled run gets short ones, so that a fault that lasts can outlast them.
_TROUBLED = {"create": "20s", "update": "20s", "delete": "10m"}
_UNTROUBLED = dict.fromkeys(_TROUBLED, "10m")
_ERRORS = re.compile(r"^\s*error: .*(?:\n {6}.*)*", re.M)


class CliRunner:
    """`project` is a fresh `support.project.Project` with the campaign's world."""

    def __init__(self, project):
        self._project, self.cloud = project, project.cloud
        self._running = None
        self._killed = False
        self._stacks = {OURS}
        self._descriptions = set()

    def wait(self, seconds):
        """Until GKE is idle, if that is sooner."""
        end = self.cloud._now() + seconds
        while self.cloud._now() < end and not all(each["done"] for each in self.cloud.operations()):
            time.sleep(0.1)

    def kill(self):
        """The CLI dies, and its providers have to notice that by themselves."""
        self._killed = True
        self._running.kill()

    def interrupt(self):
        self._running.interrupt()

    def run(self, step):
        project = self._project
        timeouts = _TROUBLED if step.faults or step.events else _UNTROUBLED
        inputs = step.config.inputs() | {"timeouts": timeouts}
        if "asm" in inputs:
            # The mesh does not take the cluster's.
            inputs["asm"] = inputs["asm"] | {"timeouts": timeouts}
        project.configure(clusters={"shop": inputs}, defaults=None)
        if step.stack != OURS:
            shutil.copy(project.path / f"Pulumi.{OURS}.yaml", project.path / f"Pulumi.{step.stack}.yaml")
        if step.stack not in self._stacks:
            self._stacks.add(step.stack)
            project.pulumi("stack", "init", step.stack, "--no-select")
        self._descriptions.add("replace" in step.config.edits)
        # As the failure's text says: an old CLI damages its state when a failed replacement is rerun.
        lenient = ["--disable-integrity-checking"] * (old_cli() and len(self._descriptions) > 1)
        project.env["GOOGLE_OAUTH_ACCESS_TOKEN"] = self.cloud.issue_token()
        self._killed = False
        arguments = [*step.command.split(), "--yes", "--skip-preview", "--stack", step.stack, *lenient]
        self._running = project.start(real_pulumi(), *arguments)
        result = self._running.wait()
        deadline = time.monotonic() + 30
        while self._killed and self._running.processes() and time.monotonic() < deadline:
            time.sleep(0.2)
        self._running.kill(everything=True)
        verdict = "killed" if self._killed else "failed" if result.code else "ok"
        errors = [line.strip() for line in "\n".join(_ERRORS.findall(result.text)).splitlines() if line.strip()]
        return Outcome(verdict, result.text, errors, project.state() if step.stack == OURS else [])

    def recover(self, stack):
        self._project.env["GOOGLE_OAUTH_ACCESS_TOKEN"] = self.cloud.issue_token()
        result = self._project.cli("recover", "--yes", "--stack", stack, ok=None)
        if result.code or self._project.pending():
            raise Violation("no convergence", f"steady-gke recover gave {result}")

    def changes(self, config):
        result = self._project.preview("--refresh", "--expect-no-changes", "--diff", ok=None)
        return result.text if result.code else ""
