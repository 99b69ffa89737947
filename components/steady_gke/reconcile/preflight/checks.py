"""Runs checks. Each lists its reads and judges the responses; the reads are sent concurrently, each once."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from steady_gke.clients.errors import ApiError, ClientError
from steady_gke.clients.google import Google
from steady_gke.data import Json
from steady_gke.errors import Problem

_READS_AT_ONCE = 32
# What judging raises on a response whose fields have other types than the API's.
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


@dataclass(frozen=True)
class Report:
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    absent: tuple[Problem, ...] = ()
    """Those of the errors that the same run may still fix, by creating or enabling something."""

    def at_preview(self) -> "Report":
        """The report with its `absent` errors turned into warnings."""
        early = (Problem(item.path, f"{item.message} Ignore this if this run sees to it.") for item in self.absent)
        return Report(tuple(item for item in self.errors if item not in self.absent), (*early, *self.warnings))


class Level(Enum):
    ERROR = auto()
    ABSENT = auto()
    WARNING = auto()
    UNREAD = auto()


@dataclass(frozen=True)
class Finding:
    level: Level
    input: str
    message: str


@dataclass(frozen=True)
class Read:
    service: str
    path: str
    params: tuple[tuple[str, str | tuple[str, ...]], ...] = ()
    body: str = ""
    """As JSON, for a read that is a POST."""
    permission: str = field(default="", compare=False)
    send: Callable[[], Json] | None = field(default=None, compare=False)
    """Makes a read that is not a single request to Google."""


class NotRead(ClientError):
    """A read that could not be made. Its text is the reason."""

    transient = False


@dataclass
class Facts:
    """The responses to the reads. None stands for a 404."""

    responses: dict[Read, Json | ClientError | None] = field(default_factory=dict)

    def __getitem__(self, read: Read) -> Json | None:
        response = self.responses[read]
        if isinstance(response, ClientError):
            raise response
        return response

    def required(self, read: Read) -> Json:
        """The response. A 404 raises, for a read where it proves nothing."""
        response = self[read]
        if response is None:
            raise ApiError(404, "NOT_FOUND", service=read.service)
        return response

    def optional(self, read: Read) -> Json:
        """The response, or an empty object if the read failed."""
        response = self.responses[read]
        return response if isinstance(response, dict) else {}

    def gather(self, google: Google, reads: Iterable[Read]) -> None:
        def fetch(read: Read) -> Json | ClientError | None:
            try:
                if read.send:
                    return read.send()
                if read.body:
                    return google.call(read.service, "POST", read.path, json.loads(read.body))
                return google.find(read.service, read.path, dict(read.params))
            except ClientError as error:
                return error

        new = [read for read in dict.fromkeys(reads) if read not in self.responses]
        with ThreadPoolExecutor(_READS_AT_ONCE) as threads:
            self.responses.update(zip(new, threads.map(fetch, new), strict=True))

    def reason(self, error: Exception) -> str:
        """Why a read could not be used, with the permission if that is what the caller lacks."""
        if isinstance(error, NotRead):
            return str(error)
        if not isinstance(error, ApiError):
            return "Google did not respond" if isinstance(error, ClientError) else "the response is malformed"
        if error.service_disabled:
            return f"the {error.service} API is off"
        needed = next((read.permission for read, response in self.responses.items() if response is error), "")
        lacking = f"; that read needs {needed}" if needed and error.code == 403 and not error.transient else ""
        return f"{error.code} {error.status}".strip() + lacking


@dataclass(frozen=True)
class Check:
    subject: str
    """Completes "Could not check ..."."""
    input: str
    reads: Sequence[Read]
    judge: Callable[[Facts], Iterable[Finding]]
    """A pure function. If a failed read raises in it, the findings yielded until then are kept."""
    follow_up: Callable[[Facts], Iterable[Read]] = lambda facts: ()
    """The reads that are needed only if the first responses look wrong."""


def readable(subject: str, input_name: str, reads: Sequence[Read]) -> Check:
    """A check that only warns if one of the reads fails."""

    def judge(facts: Facts) -> Iterable[Finding]:
        for read in reads:
            facts.required(read)
        return ()

    return Check(subject, input_name, reads, judge)


def only_warning(check: Check, note: str) -> Check:
    """The check with each of its findings as a warning, followed by `note`."""

    def judge(facts: Facts) -> Iterator[Finding]:
        for found in check.judge(facts):
            yield Finding(Level.WARNING, found.input, f"{found.message} {note}")

    return replace(check, judge=judge)


def gather(google: Google, checks: Sequence[Check], facts: Facts) -> None:
    facts.gather(google, (read for check in checks for read in check.reads))
    more: list[Read] = []
    for check in checks:
        with contextlib.suppress(ClientError, *_MALFORMED):  # The check's judge meets the same error.
            more += check.follow_up(facts)
    facts.gather(google, more)


def findings(checks: Sequence[Check], facts: Facts) -> Iterator[Finding]:
    unread: dict[str, Finding] = {}
    for check in checks:
        try:
            yield from check.judge(facts)
        except (ClientError, *_MALFORMED) as error:
            message = f"Could not check {check.subject}: {facts.reason(error)}."
            unread.setdefault(check.subject, Finding(Level.UNREAD, check.input, message))
    yield from unread.values()


def run(google: Google, checks: Sequence[Check], facts: Facts) -> Report:
    gather(google, checks, facts)
    found = list(findings(checks, facts))

    def problems(*levels: Level) -> tuple[Problem, ...]:
        return tuple(dict.fromkeys(Problem(item.input, item.message) for item in found if item.level in levels))

    return Report(problems(Level.ERROR, Level.ABSENT), problems(Level.WARNING, Level.UNREAD), problems(Level.ABSENT))
