"""What handlers report: the status of one part of a cluster, and one field that has drifted."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from steady_gke.automation.handlers.lifecycle import PoolVersions
from steady_gke.reconcile.core.causes import Cause, Finding
from steady_gke.reconcile.gke.drift import Observation
from steady_gke.secrecy import HIDDEN, Secrets, leaves_of
from steady_gke.secrecy.messages import hide

PartState = Literal["failed", "missing", "unknown", "waiting", "ready"]
"""Ordered from worst to best."""

REFRESH_ADVICE = "`pulumi up --refresh` puts it back."
LASTING_ADVICE = (
    "`up` replaces a pool or a cluster only after an edit. Make the inputs match what is live, or give a pool's "
    "`rotation` a new value."
)


@dataclass(frozen=True)
class Part:
    """The live status of a control plane, a node pool, or something attached to a cluster."""

    name: str
    state: PartState
    detail: str
    """Its condition, or what is awaited."""
    since: str = ""
    """When its operation started, by Google's clock."""
    operation: str = ""
    google_said: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    leftovers: tuple[str, ...] = ()
    """What an unfinished run has left in the cloud."""
    cause: str = ""
    next_step: str = ""
    versions: PoolVersions | None = None
    """Only a pool has them."""

    def blaming(self, cause: Cause | None) -> "Part":
        """Returns a copy with the text and the next step of `cause`, if there is one."""
        return replace(self, cause=cause.text, next_step=cause.next_step) if cause else self

    def with_finding(self, finding: Finding) -> "Part":
        """Returns a copy with what the machines and nodes show, which outranks any cause in GKE's words."""
        return replace(self, evidence=(*finding.lines, *self.evidence)).blaming(finding.cause)

    def with_drift(self, observation: Observation | None) -> "Part":
        """Returns a copy that names the fields which have drifted. It has failed if only a new one could match."""
        changes = (*observation.drift, *observation.lasting) if observation else ()
        fields = dict.fromkeys(change.field for change in changes)
        part = replace(self, evidence=(*self.evidence, *(f"{field} has drifted" for field in fields)))
        if not (observation and any(change.effect.replaces for change in changes)):
            return part
        next_step = LASTING_ADVICE if observation.lasting else REFRESH_ADVICE
        return replace(part, state="failed", detail="it is not what the last `up` applied", next_step=next_step)

    def without(self, secrets: Secrets) -> "Part":
        """Returns a copy whose messages hold none of the secrets."""
        texts: dict[str, Any] = {name: hide(getattr(self, name), secrets) for name in ("detail", "cause", "next_step")}
        for name in ("google_said", "evidence"):
            texts[name] = tuple(hide(line, secrets) for line in getattr(self, name))
        versions = self.versions and self.versions.hiding(lambda text: hide(text, secrets))
        return replace(self, versions=versions, **texts)


@dataclass(frozen=True)
class Difference:
    """A field whose live value is not the one that the last `up` applied."""

    subject: str
    field: str
    """A field of Google's object, or `exists`."""
    wanted: Any
    live: Any
    inputs: tuple[str, ...] = ()
    urn: str = ""
    lasting: bool = False
    """It needs a new pool or cluster, and `up --refresh` does not put it back."""

    def without(self, secrets: Secrets) -> "Difference":
        """Returns a copy with both values hidden, if the field holds a secret or a value has one in it."""
        moved = any(secrets.holds(*leaf) for leaf in leaves_of([self.wanted, self.live], self.field))
        return redacted(replace(self, field=secrets.field_name(self.field)), secret=moved or secrets.covers(self.field))


def missing(subject: str) -> list[Difference]:
    """Returns the drift of a resource that no longer exists."""
    return [Difference(subject, "exists", True, False)]


def redacted(difference: Difference, *, secret: bool) -> Difference:
    return replace(difference, wanted=HIDDEN, live=HIDDEN) if secret else difference


def observed_drift(subject: str, observation: Observation | None, *, secret: bool) -> list[Difference]:
    """Returns the drift that a refresh of a cluster or a pool would find."""
    if observation is None:
        return missing(subject)
    found = [
        Difference(subject, each.path, each.after, each.before, each.inputs, lasting=each in observation.lasting)
        for each in (*observation.drift, *observation.lasting)
    ]
    return [redacted(each, secret=secret) for each in found]
