"""The named faults. One is written `name`, or `name:key=value,key=value`."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from steady_gke.sandbox.cloud.values import NEVER

Setting = str | float | tuple[str, ...]
"""Text, a number (or `never`), or a choice whose first member is the default."""


@dataclass(frozen=True)
class FaultKind:
    description: str
    settings: Mapping[str, Setting]

    @property
    def defaults(self) -> dict[str, str | float]:
        return {key: value[0] if isinstance(value, tuple) else value for key, value in self.settings.items()}


def _kind(description: str, **settings: Setting) -> FaultKind:
    return FaultKind(description, settings)


def _on_request(description: str, **settings: Setting) -> FaultKind:
    """`path` is a regular expression. The fault strikes from the `nth` matching request on."""
    matching: dict[str, Setting] = {"service": "", "method": "", "path": "", "only": ("any", "writes", "reads")}
    return FaultKind(description, {**matching, "nth": 1, "times": 1, **settings})


# `cluster` is a cluster's name, `pool` the start of a pool's name; empty means any. `times=0` means every time.
FAULTS = {
    "missing-group": _kind(
        "No security group exists, and a create that names one answers 500.", lookup=("denied", "allowed")
    ),
    "unhealthy-nodes": _kind(
        "In a cluster born with workload identity, a create ends after `minutes` with nodes unhealthy until `heal`.",
        minutes=40, heal=NEVER, cluster="", pool="", times=0,
    ),
    "sparse-response": _kind(
        "Answers lack `field`, and each other optional field but those in `keep` (a+b) with probability `rate`.",
        field="maintenancePolicy.window", rate=0, keep="",
    ),
    "stockout": _kind(
        "A create finds no machines in a zone and leaves a wreck, whose first delete goes wrong.",
        other_zones=("empty", "running"),
        on=("any", "cluster", "pool"), zone="", cluster="", pool="", times=1, delete=("refused", "failed", "works"),
    ),
    "mesh-stalled": _kind(
        "The mesh's revision stalls with an internal error, until minute `heal`.", heal=NEVER, cluster="", times=0
    ),
    "busy-cluster": _kind("A cluster runs one operation at a time, and refuses others with 400.", cluster=""),
    "too-many-operations": _kind("A cluster refuses more than `limit` operations with 429.", limit=2, cluster=""),
    "own-operations": _kind(
        "GKE starts an operation of its own as soon as one of the caller's ends.", minutes=3, cluster="", times=2
    ),
    "lagging-account": _kind("A new service account comes and goes in reads, and cannot be used.", seconds=90),
    "dropped-answer": _on_request(
        "A create takes effect, but the connection drops before the answer.", method="POST", path="/clusters$"
    ),
    "expiring-token": _kind("Every access token expires `minutes` after it was issued.", minutes=4),
    "quota": _kind(
        "A create with nodes exceeds a quota that no read showed, at once or in its operation.",
        resource="CPUS", when=("request", "operation"), cluster="", pool="", times=1,
    ),
    "exhausted-ranges": _kind("A create with nodes runs out of IP addresses.", cluster="", pool="", times=1),
    "flapping-api": _kind(
        "Soon `after` a create, the cluster is RECONCILING for `seconds` and its API server refuses connections.",
        after=15, seconds=120, cluster="", times=2,
    ),
    "late-kube-dns": _kind("The kube-dns config map appears `seconds` after the create.", seconds=420, cluster=""),
    "unreachable-endpoint": _kind(
        "Private and restricted endpoints do not answer the caller.", which=("restricted", "all"), cluster=""
    ),
    "slow-soak": _kind("A pool's upgrade is blue-green, with a long soak.", minutes=240, cluster="", pool="", times=0),
    "slow-grant": _kind("An IAM grant takes `minutes` to work.", minutes=7),
    "fail": _on_request(
        "A request gets an error, before or after it takes effect.", status=500, message="", when=("before", "after")
    ),
    "drop": _on_request("A request gets no answer, after or before it takes effect.", when=("after", "before")),
    "stale": _on_request("A read repeats a different answer that was true in the last `seconds`.", seconds=30),
    "fail-operation": _on_request("The GKE operation that a request starts fails.", message="Internal error."),
    "slow-operation": _on_request("The GKE operation that a request starts takes `minutes` more.", minutes=30),
    "hold": _kind(
        "The answer to the `write`th write that takes effect is held until it is released.",
        write=1, service="", method="", path="",
    ),
}  # fmt: skip


@dataclass
class Fault:
    name: str
    settings: dict[str, str | float]
    seen: int = 0
    struck: int = 0

    def text(self, key: str) -> str:
        return str(self.settings.get(key, ""))

    def number(self, key: str) -> float:
        return float(self.settings.get(key, 0))

    def covers(self, cluster: str, pool: str = "") -> bool:
        return self.text("cluster") in ("", cluster) and pool.startswith(self.text("pool"))

    def spend(self) -> bool:
        """Uses up one strike, if any is left."""
        if 0 < self.number("times") <= self.struck:
            return False
        self.struck += 1
        return True


def parse_fault(spec: str) -> Fault:
    name, _, rest = spec.strip().partition(":")
    if (kind := FAULTS.get(name)) is None:
        close = difflib.get_close_matches(name, FAULTS, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The faults are: {', '.join(FAULTS)}."
        raise ValueError(f"There is no fault named {name!r}. {hint}")
    settings = kind.defaults
    # A comma only separates when a key follows, so that messages and patterns can hold commas.
    for pair in re.split(r",\s*(?=\w+=)", rest) if rest else ():
        key, equals, value = pair.partition("=")
        if key not in settings or not equals:
            raise ValueError(f"The fault {name} has no setting {pair!r}. Write key=value, with: {', '.join(settings)}.")
        settings[key] = _read_setting(f"{key} of the fault {name}", kind.settings[key], value)
    try:
        re.compile(str(settings.get("path", "")))
    except re.error as error:
        raise ValueError(f"path of the fault {name} is not a regular expression: {error}.") from None
    return Fault(name, settings)


def _read_setting(what: str, setting: Setting, value: str) -> str | float:
    if isinstance(setting, str) or (isinstance(setting, tuple) and value in setting):
        return value
    if isinstance(setting, tuple):
        raise ValueError(f"{what} must be one of {', '.join(setting)}, not {value!r}.")
    if value == "never" and setting == NEVER:
        return NEVER
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value):
        raise ValueError(f"{what} must be a number, not {value!r}.")
    return float(value)


@dataclass
class Faults:
    """The faults that are switched on. The same kind can be on several times."""

    active: list[Fault] = field(default_factory=list)

    def named(self, name: str) -> Iterator[Fault]:
        return (fault for fault in self.active if fault.name == name)

    def is_on(self, name: str) -> bool:
        return any(self.named(name))

    def find(self, name: str, cluster: str = "") -> Fault | None:
        """For a fault that is a standing condition."""
        return next((fault for fault in self.named(name) if fault.covers(cluster)), None)

    def strike(self, name: str, cluster: str, pool: str = "") -> Fault | None:
        """For a fault that is an event, and may run out."""
        return next((fault for fault in self.named(name) if fault.covers(cluster, pool) and fault.spend()), None)
