"""Runs one stack or many from Python, with typed results, events and errors."""

from steady_gke.automation.drift import Drift
from steady_gke.automation.errors import (
    BadCredentials,
    CheckFailed,
    Disruptive,
    EngineError,
    Interrupted,
    InvalidInput,
    Locked,
    NameTaken,
    NotReady,
    Protected,
    Refused,
    StackError,
    Unhealthy,
)
from steady_gke.automation.events import Disruption, Event, Message, Progress, Result, Step
from steady_gke.automation.handlers.lifecycle import Lifecycle, PoolVersions
from steady_gke.automation.handlers.results import Difference, Part
from steady_gke.automation.overview import Overview, status_all
from steady_gke.automation.pulumi_cli.locks import Lock
from steady_gke.automation.pulumi_cli.workspace import environment
from steady_gke.automation.recovery import Recovery, Repair
from steady_gke.automation.rollouts import Outcome, Rollout, in_waves, rollout
from steady_gke.automation.serialize import to_json
from steady_gke.automation.sources import Validation
from steady_gke.automation.stack import Stack
from steady_gke.automation.status import ClusterStatus, Status
from steady_gke.errors import Diagnosis, Kind, Problem
from steady_gke.plans.change import PlannedChange
from steady_gke.rules import Risk

__all__ = [
    "BadCredentials",
    "CheckFailed",
    "ClusterStatus",
    "Diagnosis",
    "Difference",
    "Disruption",
    "Disruptive",
    "Drift",
    "EngineError",
    "Event",
    "Interrupted",
    "InvalidInput",
    "Kind",
    "Lifecycle",
    "Lock",
    "Locked",
    "Message",
    "NameTaken",
    "NotReady",
    "Outcome",
    "Overview",
    "Part",
    "PlannedChange",
    "PoolVersions",
    "Problem",
    "Progress",
    "Protected",
    "Recovery",
    "Refused",
    "Repair",
    "Result",
    "Risk",
    "Rollout",
    "Stack",
    "StackError",
    "Status",
    "Step",
    "Unhealthy",
    "Validation",
    "environment",
    "in_waves",
    "rollout",
    "status_all",
    "to_json",
]
