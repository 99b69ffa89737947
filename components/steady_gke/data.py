"""Plain values that every layer shares."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]

# Pulumi's wire form of a value that a preview does not know yet. The engine recognises it at any depth.
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
# What marks a map as a secret, on the wire and in state.
SECRET_SIGNATURE = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
IDENTITY_ANNOTATION = "iam.gke.io/gcp-service-account"
# What pulumi-kubernetes' resources carry beside the fields that are wanted. The mark is an annotation too.
APPLY_ANNOTATIONS = {"pulumi.com/patchFieldManager": "steady-gke", "pulumi.com/patchForce": "true"}

# These labels are a stored format. The mark is a resource label on a cluster, a node label on a pool and a Hub label
# on a membership; its value is the id of the claim that owns the resource.
MARK_LABEL = "steady-gke-owner"
BOOTSTRAP_LABEL = "steady-gke-bootstrap"
ROTATION_LABEL = "steady-gke-rotation"
# On a rotated pool: the name that it had before it got a suffix.
POOL_LABEL = "steady-gke-pool"
# A rotated pool's own name, which is what a copy of its labels cannot match.
NAME_LABEL = "steady-gke-name"
# On a pool that was created from one of `fallbacks`: that entry's key.
FALLBACK_LABEL = "steady-gke-fallback"

_MAPPINGS = (dict, Mapping)


def has_unknown(value: object) -> bool:
    if isinstance(value, str):
        return value == UNKNOWN
    if isinstance(value, _MAPPINGS):
        return any(map(has_unknown, value.values()))
    return isinstance(value, list | tuple) and any(map(has_unknown, value))


def dig(value: object, path: str, default: Any = None) -> Any:
    """The value at a dotted path, or `default`. Google may leave out any field or sub-object."""
    for key in path.split("."):
        # The planner's hottest line: checking for `dict` first is several times faster than for `Mapping` alone.
        if not isinstance(value, _MAPPINGS) or (value := value.get(key)) is None:
            return default
    return value


def values_of(value: object, key: str) -> Iterator[str]:
    """Every string stored under `key`, at any depth."""
    if isinstance(value, Mapping) and isinstance(value.get(key), str):
        yield value[key]
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from values_of(item, key)


def decode_text(data: bytes, *, guess: bool = True) -> str:
    """The text of a UTF-8 or UTF-16 file, without its BOM. Windows PowerShell writes UTF-16.

    With `guess` off, only a BOM marks a file as UTF-16. Raises UnicodeDecodeError.
    """
    encoding = json.detect_encoding(data)
    return data.decode(encoding if guess or encoding == "utf-16" else "utf-8-sig")


def segment(text: str) -> str:
    """A user's text, escaped as one segment of a URL's path."""
    escaped = quote(text, safe=":@")
    return escaped.replace(".", "%2E") if escaped in (".", "..") else escaped


@dataclass(frozen=True)
class ClusterRef:
    project: str
    location: str
    name: str

    @property
    def parent(self) -> str:
        return f"projects/{segment(self.project)}/locations/{segment(self.location)}"

    @property
    def path(self) -> str:
        return f"{self.parent}/clusters/{segment(self.name)}"

    @property
    def issuer(self) -> str:
        """The issuer URL of the cluster's Kubernetes service account tokens."""
        return f"https://container.googleapis.com/v1/{self.path}"

    @property
    def region(self) -> str:
        return "-".join(self.location.split("-")[:2])

    def pool_path(self, pool: str) -> str:
        return f"{self.path}/nodePools/{segment(pool)}"
