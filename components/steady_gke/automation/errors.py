"""The typed errors of the automation API, and the parsing of the engine's output into them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from steady_gke import errors
from steady_gke.automation.events import Disruption
from steady_gke.clients.errors import redact
from steady_gke.errors import LABELS, RERUN_LABEL, Diagnosis, Failure, Kind, Problem
from steady_gke.plans.change import PlannedChange

_HEADING = re.compile(rf"\b({'|'.join(Kind)}): (.+)")
_FIELDS = {label: field for field, label in LABELS.items()}
_LINES_KEPT = 20
# The engine and the program print these after any failure, so they are dropped if there is another message.
_GENERIC_SUMMARY = re.compile(r"\w+ failed|an unhandled error.*|Resource monitor has terminated.*")
# Errors of the engine and its plugins: a pattern, its kind, the next step, and whether a rerun can help.
_ENGINE_ERRORS = (
    (
        r"stack is currently locked|Another update is currently in progress",
        Kind.LOCKED,
        "Wait for the other run. If it was killed, run `steady-gke recover`.",
        True,
    ),
    (
        r"because it is protected|marked for protection",
        Kind.PROTECTED,
        "First run `up` with `deletion_protection: false` and no other change.",
        False,
    ),
    (
        r"(Error|HTTP) 409.*already exists|alreadyExists",
        Kind.NAME_TAKEN,
        "Choose another name. If a killed run created it, run `steady-gke recover`.",
        False,
    ),
    (r"duplicate resource urn:\S+ \(not marked", Kind.ENGINE, "Run `steady-gke recover`, and then `up`.", False),
    (r"googleapi: Error (429|5\d\d)", Kind.REFUSED, "Run again.", True),
    (r"googleapi: Error", Kind.REFUSED, "Fix what Google names, and run again.", False),
    (r"(update|preview|refresh|destroy) cancell?ed", Kind.INTERRUPTED, "Run again to continue.", True),
)


class StackError(Failure):
    """A call failed. `diagnoses` has an entry for each failure, and the other fields are those of the first."""

    def __init__(self, diagnosis: Diagnosis, *others: Diagnosis) -> None:
        super().__init__(diagnosis)
        self.args = self.diagnoses = (diagnosis, *others)
        self.kind = diagnosis.kind
        self.summary = diagnosis.summary
        self.awaited = diagnosis.awaited
        self.google_said = diagnosis.google_said
        self.evidence = diagnosis.evidence
        self.cause = diagnosis.cause
        self.inputs = diagnosis.inputs
        self.next_step = diagnosis.next_step
        self.rerun_helps = all(each.rerun_helps for each in self.diagnoses)

    def __str__(self) -> str:
        return "\n".join(f"{each.kind.value}: {each}" for each in self.diagnoses)


class InvalidInput(StackError):
    problems: tuple[Problem, ...] = ()
    """One for each input, if they were found before the engine started."""


class NotReady(StackError):
    """A resource did not become ready, or its delete did not finish."""


class Unhealthy(NotReady):
    """A cluster turned unhealthy in a rollout's soak, or could not be read."""


class CheckFailed(NotReady):
    """A rollout's check failed or ran out of time. `evidence` has the last lines that it printed."""


class Refused(StackError):
    """Google refused a request."""


class NameTaken(StackError):
    """A resource of that name exists and is not this stack's."""


class Protected(StackError):
    """The run would have deleted what is protected."""


class Disruptive(Protected):
    """The run would have made a change that is disruptive, or has a risk in `fail_on`, and that was not allowed."""

    disruptions: tuple[Disruption, ...] = ()
    changes: tuple[PlannedChange, ...] = ()
    """Those that were refused."""


class Locked(StackError):
    """Another run holds the stack, or was killed while it did."""


class BadCredentials(StackError):
    """There are no credentials that Google accepts."""


class Interrupted(StackError):
    """The run was cancelled."""


class EngineError(StackError):
    """Pulumi, its backend or a plugin failed, or steady-gke has a bug."""


_TYPES: dict[Kind, type[StackError]] = {
    Kind.INVALID_INPUT: InvalidInput,
    Kind.NOT_READY: NotReady,
    Kind.REFUSED: Refused,
    Kind.NAME_TAKEN: NameTaken,
    Kind.PROTECTED: Protected,
    Kind.LOCKED: Locked,
    Kind.CREDENTIALS: BadCredentials,
    Kind.INTERRUPTED: Interrupted,
}


def typed(diagnosis: Diagnosis, *others: Diagnosis) -> StackError:
    """Returns the error whose class fits the first diagnosis."""
    return _TYPES.get(diagnosis.kind, EngineError)(diagnosis, *others)


def as_stack_error(failure: Failure) -> StackError:
    if isinstance(failure, StackError):
        return failure
    error = typed(failure.diagnosis)
    if isinstance(failure, errors.InvalidInput) and isinstance(error, InvalidInput):
        error.problems = failure.problems
    return error


def invalid(path: str, message: str) -> StackError:
    return as_stack_error(errors.InvalidInput([Problem(path, message)]))


@contextmanager
def typed_errors() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise as_stack_error(failure) from None


def parse_diagnosis(text: str) -> Diagnosis | None:
    """Parses a diagnosis that a provider or the program printed. Returns None if `text` has none."""
    heading = _HEADING.search(text)
    if heading is None:
        return None
    found: dict[str, list[str]] = {field: [] for field in LABELS}
    for line in text[heading.end() :].splitlines():
        label, _, value = line.strip().partition(": ")
        if label in _FIELDS:
            found[_FIELDS[label]].append(value)
        elif label == RERUN_LABEL:
            fields: dict[str, Any] = {field: " ".join(values) for field, values in found.items()}
            fields |= {field: tuple(found[field]) for field in ("google_said", "evidence")}
            fields["inputs"] = tuple(filter(None, fields["inputs"].split(", ")))
            return Diagnosis(Kind(heading[1]), heading[2].strip(), rerun_helps=value == "yes", **fields)
    return None


def from_engine(messages: Sequence[str]) -> StackError:
    """Returns the error of a failed Pulumi command. `messages` has the most specific one first."""
    diagnoses = [parse_diagnosis(message) or _parse_engine_error(message) for message in messages if message.strip()]
    specific = [each for each in diagnoses if not _GENERIC_SUMMARY.fullmatch(each.summary)]
    first, *others = sorted(
        dict.fromkeys(specific or diagnoses or [_parse_engine_error("Pulumi failed and gave no reason.")]),
        key=lambda each: each.kind is Kind.ENGINE,
    )
    return typed(first, *others)


def _parse_engine_error(message: str) -> Diagnosis:
    lines = [line.strip() for line in redact(message).splitlines() if line.strip()]
    start = next((at for at, line in enumerate(lines) if line.startswith("error: ")), 0)
    summary, rest = lines[start].removeprefix("error: "), tuple(lines[start + 1 :][-_LINES_KEPT:])
    for pattern, kind, next_step, rerun_helps in _ENGINE_ERRORS:
        if re.search(pattern, message):
            return Diagnosis(kind, summary, evidence=rest, next_step=next_step, rerun_helps=rerun_helps)
    return Diagnosis(Kind.ENGINE, summary, evidence=rest)
