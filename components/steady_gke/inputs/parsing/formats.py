"""Types for the kinds of value that several inputs share."""

import ipaddress
import json
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, TypedDict

from steady_gke import durations, versions
from steady_gke.data import BOOTSTRAP_LABEL, FALLBACK_LABEL, MARK_LABEL, NAME_LABEL, POOL_LABEL, ROTATION_LABEL
from steady_gke.inputs.parsing.schema import Format, In, Packed, Spec

MARKS = (MARK_LABEL, BOOTSTRAP_LABEL, POOL_LABEL, NAME_LABEL, ROTATION_LABEL, FALLBACK_LABEL)
_RESERVED_METADATA = re.compile(
    "cluster-(location|name|uid)|configure-sh|containerd-configure-sh|enable-os-login|gci-(ensure-gke-docker|"
    "metrics-enabled|update-strategy)|instance-template|kube-env|startup-script|user-data|disable-address-manager|"
    "windows-startup-script-ps1|common-psm1|k8s-node-setup-psm1|install-ssh-psm1|user-profile-psm1"
)


def _require(condition: object, advice: str = "") -> None:
    if not condition:
        raise ValueError(advice)


def pattern(what: str, regex: str, example: str | None = None, fold: Callable[[str], str] = str) -> Format:
    """Text that matches `regex` after `fold`, which is for values whose letter case carries no meaning."""

    def read(text: str) -> str:
        _require(re.fullmatch(regex, fold(text), re.ASCII))
        return fold(text)

    return Format(what, read, example)


def _minor_version(text: str) -> str:
    version = versions.normalize(text)
    _require(len(versions.parse(version) or ()) == 2)
    return version


def utf8_bytes(most: int, *, verbatim: bool = False) -> Format:
    def read(text: str) -> str:
        _require(len(text.encode(errors="replace")) <= most)
        return text

    return Format(f"at most {most} bytes in UTF-8", read, verbatim=verbatim)


def between(low: float, high: float | None = None) -> Format:
    def read(value: float) -> float:
        _require(low <= value and (high is None or value <= high))
        return value

    return Format(f"a number of at least {low}" if high is None else f"a number from {low} to {high}", read)


def name_of(what: str, longest: int, shortest: int = 1) -> Format:
    rule = f"{shortest} to {longest} lower-case letters, digits and hyphens; a letter first, no hyphen last"
    return pattern(f"{what} ({rule})", rf"(?=.{{{shortest},{longest}}}$)[a-z]([-a-z0-9]*[a-z0-9])?")


def _timeout(text: str) -> str:
    _require(1 <= durations.seconds(text) <= 30 * 86400)
    return durations.normalize(text)


def _in_seconds(text: str) -> str:
    return f"{durations.seconds(text):.9f}".rstrip("0").removesuffix(".") + "s"


def _cidr(text: str) -> str:
    _require("/" in text, "Add /32 for a single address.")
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError from None
    _require(ipaddress.ip_address(text.split("/")[0]) == network.network_address, f"That range starts at {network}.")
    return str(network)


def _name_server(text: str) -> str:
    if re.fullmatch(r"[\d.]+(:\d{1,5})?", text):
        _cidr(f"{text.split(':')[0]}/32")
    _require(re.fullmatch(r"[-\w.:\[\]]{1,253}", text, re.ASCII))
    return text


def timestamp(text: str) -> str:
    # Pulumi hands over an unquoted time as Go prints it: 2030-01-05 02:00:00 +0000 UTC.
    found = re.fullmatch(
        r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?) ?(?:Z|([+-]\d\d):?(\d\d)(?: \S+)?)", text.upper(), re.ASCII
    )
    if not found:
        raise ValueError
    day, time, hours, minutes = found.groups()
    offset = f"{hours}:{minutes}" if hours and (hours, minutes) != ("+00", "00") else "Z"
    datetime.fromisoformat(f"{day}T{time}{offset}")
    return f"{day}T{time}{offset}"


def _label(shortest: int) -> Callable[[str], str]:
    def read(text: str) -> str:
        _require(shortest <= len(text) <= 63 and text == text.lower() and re.fullmatch(r"[-\w]*", text))
        _require(not shortest or text[0].isalpha())
        return text

    return read


def _not_a_mark(key: str) -> str:
    _require(key not in MARKS, "steady-gke keeps that label to tell what it owns.")
    return key


def _not_reserved(key: str) -> str:
    _require(not _RESERVED_METADATA.fullmatch(key))
    return key


def _json_object(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("is not valid JSON. Write it as a map, or as the JSON text of one.") from None


_NO_MARK = Format("a key of your own", _not_a_mark)
_KUBERNETES_NAME = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
COMMAS = Packed("comma-separated text", lambda text: [part for part in text.split(",") if part.strip()])
JSON_TEXT = Packed("JSON text", _json_object)

Readiness = Literal["auto", "kubernetes", "google", "none"]
Endpoint = Literal["auto", "ip", "private", "dns"]
Count = Annotated[int, between(0, 2**31 - 1)]
Percent = Annotated[int, between(0, 100)]
Verbatim = Annotated[str, Format("", str, verbatim=True)]
Word = Annotated[str, pattern("text without spaces", r"\S+")]
ProjectId = Annotated[
    str, pattern("a project ID", r"([a-z0-9][-a-z0-9.]{0,62}:)?[a-z0-9]([-a-z0-9]{0,28}[a-z0-9])?", "my-project")
]
Region = Annotated[str, pattern("a region", r"[a-z]{1,30}-[a-z]{1,30}\d{1,3}", "us-central1", str.lower)]
Zone = Annotated[str, pattern("a zone", r"[a-z]{1,30}-[a-z]{1,30}\d{1,3}-[a-z0-9]{1,8}", "us-central1-a", str.lower)]
Location = Annotated[
    str, pattern("a region or a zone", r"[a-z]{1,30}-[a-z]{1,30}\d{1,3}(-[a-z0-9]{1,8})?", "us-central1", str.lower)
]
ClusterName = Annotated[str, name_of("a cluster name", 40)]
RangeName = Annotated[str, name_of("the name of a secondary range", 63)]
NetworkTag = Annotated[str, name_of("a network tag", 63)]
ComputeName = Annotated[
    str,
    pattern(
        "a name of lower-case letters, digits and hyphens, or a projects/... path",
        r"((https://\S+/)?projects/\S+/)?[a-z]([-a-z0-9]{0,61}[a-z0-9])?",
    ),
]
Cidr = Annotated[str, Format("an IP range", _cidr, "10.0.0.0/28")]
NameServer = Annotated[str, Format("a name server's address", _name_server, "10.0.0.2")]
Email = Annotated[str, pattern("an email address", r"[^@\s/]+@[^@\s/]+", "name@example.com")]
NodeAccount = Annotated[
    str,
    pattern(
        "a service account's email, or default",
        r"[^@\s/:]+@[^@\s/]+|default|create",
        "nodes@my-project.iam.gserviceaccount.com",
        str.lower,
    ),
]
Role = Annotated[
    str, pattern("an IAM role", r"((projects|organizations)/[-\w.:]+/)?roles/[\w.]+", "roles/monitoring.metricWriter")
]
KmsKey = Annotated[
    str,
    pattern(
        "a Cloud KMS key (projects/P/locations/L/keyRings/R/cryptoKeys/K)",
        r"projects/[^/\s]+/locations/[^/\s]+/keyRings/[^/\s]+/cryptoKeys/[^/\s]+",
    ),
]
Version = Annotated[str, Format("latest or a version", versions.normalize, "1.33")]
MinorVersion = Annotated[str, Format("a minor version", _minor_version, "1.33")]
Duration = Annotated[str, Format("a duration", durations.normalize, "1h30m")]
Seconds = Annotated[str, Format("a duration", _in_seconds, "600s")]
Timeout = Annotated[str, Format("a duration from 1s to 720h", _timeout, "45m")]
Timestamp = Annotated[str, Format("an RFC 3339 time", timestamp, "2030-01-05T02:00:00Z")]
LowerCase = Annotated[str, pattern("letters, digits, dots and hyphens", r"[-a-z0-9.]+", fold=str.lower)]
ImageType = Annotated[str, pattern("an image type", r"\w+", "COS_CONTAINERD", str.upper)]
ProxyUrl = Annotated[
    str, pattern("a proxy's URL, without a password", r"(https?|socks5)://[^\s@/]+/?", "http://localhost:8888")
]
Scope = Annotated[str, pattern("an OAuth scope's URL or gcloud's short name for it", r"https://\S+|[-a-z.]+")]

ResourceLabels = Mapping[
    Annotated[str, Format("1 to 63 lower-case letters, digits, _ and -, with a letter first", _label(1)), _NO_MARK],
    In[Annotated[str, Format("at most 63 lower-case letters, digits, _ and -", _label(0))]],
]
KubernetesKey = Annotated[
    str, pattern("a Kubernetes label key", rf"([a-z0-9][-a-z0-9.]{{0,252}}/)?{_KUBERNETES_NAME}", "example.com/tier")
]
KubernetesValue = Annotated[
    str, pattern("at most 63 letters, digits, -, _ and dots, with no sign first or last", f"({_KUBERNETES_NAME})?")
]
NodeLabels = Mapping[Annotated[KubernetesKey, _NO_MARK], In[bool | KubernetesValue]]
Metadata = Mapping[
    Annotated[
        str,
        pattern("1 to 127 letters, digits, _ and -", r"[-\w]{1,127}"),
        Format("a key that GKE does not reserve", _not_reserved),
    ],
    In[bool | Verbatim],
]
TextMap = Mapping[Word, In[str]]


class TimeoutsArgs(TypedDict, total=False):
    create: Annotated[Timeout, Spec("45m")]
    """How long a create may take, until the resource is ready."""
    update: Annotated[Timeout, Spec("45m")]
    """How long an update may take, until the resource is ready again."""
    delete: Annotated[Timeout, Spec("45m")]
    """How long a delete may take."""
