"""The named faults. One is written `name`, or `name:key=value,key=value`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from steady_gke.sandbox.cloud.checking import unknown
from steady_gke.sandbox.cloud.discovery import VERSIONS
from steady_gke.sandbox.cloud.values import NEVER

Setting = str | float | tuple[str, ...]
"""Text, a number (or `never`), or a choice whose first member is the default."""
COMMON_SETTINGS = (
    "`cluster` is a cluster's name, `pool` the start of a pool's name, and `path` a regular expression. Empty means "
    "any. A fault occurs `times` times (0: always), from the `nth` matching request on."
)
_SERVICES = (*VERSIONS, "oauth2", "kubernetes")
_NUMBER = r"[0-9]{1,9}(\.[0-9]+)?", "a number"
# A setting that can never match would let a test pass without its fault.
_FORMATS = {
    **dict.fromkeys(("times", "limit"), ("[0-9]{1,9}", "a whole number")),
    **dict.fromkeys(("nth", "write"), ("[1-9][0-9]{0,8}", "a whole number from 1 on")),
    **dict.fromkeys(("cluster", "pool"), ("[-a-z0-9]*", "a name of lower-case letters, digits and hyphens")),
    **dict.fromkeys(("machine_type", "accelerator"), ("[-a-z0-9]*", "a name such as n2-standard-4 or nvidia-l4")),
    "heal": (f"never|{_NUMBER[0]}", "a number or never"),
    "method": ("(?i:GET|POST|PUT|PATCH|DELETE|)", "one of GET, POST, PUT, PATCH, DELETE"),
    "rate": (r"0(\.[0-9]+)?|1(\.0+)?", "a number from 0 to 1"),
    "service": ("|".join(("", *_SERVICES)), f"one of {', '.join(_SERVICES)}"),
    "status": ("[45][0-9][0-9]", "an HTTP status from 400 to 599"),
    "zone": ("([a-z]+-[a-z]+[0-9]+-[a-z])?", "a zone such as europe-west4-b"),
}


@dataclass(frozen=True)
class FaultKind:
    description: str
    settings: Mapping[str, Setting]

    @property
    def defaults(self) -> dict[str, str | float]:
        return {key: value[0] if isinstance(value, tuple) else value for key, value in self.settings.items()}

    @property
    def usage(self) -> str:
        def shown(value: Setting) -> str:
            return "|".join(value) if isinstance(value, tuple) else "never" if value == NEVER else str(value)

        return ", ".join(f"{key}={shown(value)}" for key, value in self.settings.items())


def _kind(description: str, **settings: Setting) -> FaultKind:
    return FaultKind(description, settings)


def _on_request(description: str, **settings: Setting) -> FaultKind:
    matching: dict[str, Setting] = {"service": "", "method": "", "path": "", "only": ("any", "writes", "reads")}
    return FaultKind(description, {**matching, "nth": 1, "times": 1, **settings})


def _on_join(description: str) -> FaultKind:
    return _kind(
        f"{description} A create ends after `minutes`, unless the nodes `heal`.",
        minutes=40, heal=NEVER, cluster="", pool="", times=0,
    )  # fmt: skip


JOIN_FAULTS = {
    "no-google-access": _on_join("New nodes cannot connect to Google's APIs, and do not register."),
    "no-control-plane-access": _on_join("New nodes cannot connect to the control plane, and do not register."),
    "disabled-node-account": _on_join("New nodes get no token for their service account, and do not register."),
    "full-pod-range": _on_join("New nodes get no range for their Pods, and are not Ready."),
    "blocking-webhook": _on_join("A webhook refuses the network Pods of new nodes, which are not Ready."),
    "crashing-network-pod": _on_join("The network Pods of new nodes keep crashing, and the nodes are not Ready."),
}
FAULTS = {
    "missing-group": _kind(
        "No security group exists, and a create that names one returns 500.", lookup=("denied", "allowed")
    ),
    "unhealthy-nodes": _kind(
        "In a cluster created with workload identity, a create ends after `minutes` with nodes unhealthy until `heal`.",
        minutes=40, heal=NEVER, cluster="", pool="", times=0,
    ),
    **JOIN_FAULTS,
    "unlisted-groups": _kind("A pool lists no instance groups while it is being created.", cluster=""),
    "sparse-response": _kind(
        "Responses lack `field`, and each other optional field but those in `keep` (a+b) with probability `rate`.",
        field="maintenancePolicy.window", rate=0, keep="",
    ),
    "stockout": _kind(
        "A zone lacks machines until minute `heal`. GKE gives up a create, and the first delete of what it left fails.",
        other_zones=("empty", "running"), on=("any", "cluster", "pool", "running"), zone="", machine_type="",
        spot=("any", "true", "false"), accelerator="", heal=NEVER, cluster="", pool="", times=1,
        delete=("refused", "failed", "works"),
    ),
    "surge-stockout": _kind(
        "A pool's upgrade gets `after` new nodes, and no more until minute `heal`. The pool `reports` one version.",
        after=1, reports=("new", "old"), zone="", heal=NEVER, cluster="", pool="", times=1,
    ),
    "instance-error": _kind(
        "Compute Engine refuses the instances of a create or an upgrade until `heal`. GKE gives up after `minutes`.",
        kind=("policy", "permission", "reservation", "full_reservation", "internal"), minutes=6, heal=NEVER,
        cluster="", pool="", times=1,
    ),
    "mesh-stalled": _kind(
        "The mesh's revision stalls with an internal error, until minute `heal`.", heal=NEVER, cluster="", times=0
    ),
    "busy-cluster": _kind("A cluster runs one operation at a time, and refuses others with 400.", cluster=""),
    "too-many-operations": _kind("A cluster refuses more than `limit` operations with 429.", limit=2, cluster=""),
    "own-operations": _kind(
        "GKE starts an operation of its own as soon as one of the caller's ends.", minutes=3, cluster="", times=2
    ),
    "lagging-account": _kind(
        "For `seconds`, a new service account is missing from some reads, and cannot be used.", seconds=90
    ),
    "account-limit": _kind("IAM refuses more than `limit` new service accounts a minute in a project.", limit=5),
    "dropped-answer": _on_request(
        "A create takes effect, but the connection drops before the response.", method="POST", path="/clusters$"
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
    "late-kube-dns": _kind("The kube-dns ConfigMap appears `seconds` after the create.", seconds=420, cluster=""),
    "unreachable-endpoint": _kind(
        "Private and restricted endpoints do not respond to the caller.", which=("restricted", "all"), cluster=""
    ),
    "slow-soak": _kind("A pool's upgrade is blue-green, with a long soak.", minutes=240, cluster="", pool="", times=0),
    "slow-grant": _kind("An IAM grant takes `minutes` to propagate.", minutes=7),
    "fail": _on_request(
        "A request gets an error, before or after it takes effect. `code` is a name such as FAILED_PRECONDITION.",
        status=500, code="", message="", when=("before", "after"),
    ),
    "drop": _on_request("A request gets no response, after or before it takes effect.", when=("after", "before")),
    "stale": _on_request("A read returns an outdated response from the last `seconds`.", seconds=30),
    "fail-operation": _on_request("The GKE operation that a request starts fails.", message="Internal error."),
    "ignore": _on_request(
        "An update in GKE or a write to the fleet succeeds, and changes nothing. With `field`, GKE ignores only that.",
        field="", times=0,
    ),
    "slow-operation": _on_request("The GKE operation that a request starts takes `minutes` more.", minutes=30),
    "hold": _kind(
        "The response to the `write`th write that takes effect is held until it is released.",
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

    def consume(self) -> bool:
        """Counts one occurrence of the fault, or returns False if it has already occurred `times` times."""
        if 0 < self.number("times") <= self.struck:
            return False
        self.struck += 1
        return True


def parse_fault(spec: str) -> Fault:
    name, _, rest = (part.strip() for part in str(spec).partition(":"))
    if (kind := FAULTS.get(name)) is None:
        raise unknown("fault", name, FAULTS)
    settings = kind.defaults
    # A comma only separates when a key follows, so that messages and patterns can hold commas.
    for pair in re.split(r",\s*(?=\w+\s*=)", rest) if rest else ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        if key not in settings or not equals:
            raise ValueError(f"The fault {name} has no setting {pair!r}. Write key=value, with: {', '.join(settings)}.")
        settings[key] = _read_setting(name, key, value)
    try:
        re.compile(str(settings.get("path", "")))
    except re.error as error:
        raise ValueError(f"path of the fault {name} is not a regular expression: {error}.") from None
    return Fault(name, settings)


def _read_setting(name: str, key: str, value: str) -> str | float:
    setting = FAULTS[name].settings[key]
    if isinstance(setting, tuple):
        pattern, wanted = "|".join(setting), f"one of {', '.join(setting)}"
    else:
        pattern, wanted = _FORMATS.get(key, ("(?s:.*)", "text") if isinstance(setting, str) else _NUMBER)
    if not re.fullmatch(pattern, value):
        raise ValueError(f"{key} of the fault {name} must be {wanted}, not {value!r}.")
    return value if isinstance(setting, str | tuple) else NEVER if value == "never" else float(value)


@dataclass
class Faults:
    """The active faults. The same kind can be active several times."""

    active: list[Fault] = field(default_factory=list)

    def named(self, name: str) -> Iterator[Fault]:
        return (fault for fault in self.active if fault.name == name)

    def is_on(self, name: str) -> bool:
        return any(self.named(name))

    def find(self, name: str, cluster: str = "") -> Fault | None:
        """Returns the fault that covers a cluster, without counting an occurrence. For standing conditions."""
        return next((fault for fault in self.named(name) if fault.covers(cluster)), None)

    def trigger(self, name: str, cluster: str, pool: str = "") -> Fault | None:
        """Returns the fault that covers a cluster or pool, and counts an occurrence. For events, which run out."""
        return next((fault for fault in self.named(name) if fault.covers(cluster, pool) and fault.consume()), None)
