"""Parses and compares GKE versions. The version in an input is a minimum, not a pin."""

import re

from steady_gke.data import Json

Version = tuple[int, ...]

LATEST_ALIASES = ("latest", "-")
MAX_SKEW = 2
_FORM = re.compile(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9})(?:-gke\.(\d{1,12})(?:[-+].*)?)?)?")
_AS_INPUT = re.compile(r"latest|1\.\d{1,3}(\.\d{1,3}(-gke\.\d{1,10})?|\.)?", re.ASCII)


def parse(text: object) -> Version | None:
    """`1.31.5-gke.1100` is (1, 31, 5, 1100), and `1.31` is (1, 31). An alias such as `latest` is None."""
    found = _FORM.fullmatch(text.strip()) if isinstance(text, str) else None
    return tuple(int(part) for part in found.groups() if part) if found else None


def normalize(text: str) -> str:
    """A user's version in GKE's spelling: `V1.33.` is `1.33`. Raises ValueError unless it is `latest` or a version."""
    version = text.lower().removeprefix("v")
    if not _AS_INPUT.fullmatch(version):
        raise ValueError
    if re.fullmatch(r"1\.\d", version):
        raise ValueError(f'If you wrote {version}0, put it in quotes: "{version}0".')
    return version.removesuffix(".")


def meets(live: object, floor: object) -> bool:
    """Whether `live` is at or above `floor`. True if either is not a version, so that no upgrade is requested."""
    have, want = parse(live), parse(floor)
    return have is None or want is None or have >= want


def matches(version: object, prefix: object) -> bool:
    """Whether `version` starts with `prefix`: `1.31.5-gke.1` matches `1.31`, but not `1.3`."""
    have, want = parse(version), parse(prefix)
    return have is not None and want is not None and have[: len(want)] == want


def for_pool(wanted: str, control_plane: str | None) -> str:
    """The node version to request.

    GKE would resolve a prefix to its newest patch, which may be ahead of the control plane.
    """
    if control_plane and (wanted in LATEST_ALIASES or matches(control_plane, wanted)):
        return control_plane
    return wanted


def minor(version: object) -> str:
    """`1.31.5-gke.1100` is `1.31`. Empty if it is not a version."""
    return ".".join(map(str, (parse(version) or ())[:2]))


def is_later_minor(version: object, other: object) -> bool:
    """False if either is not a version."""
    first, second = parse(version), parse(other)
    return first is not None and second is not None and first[:2] > second[:2]


def newest_for_nodes(cluster: Json) -> str | None:
    """The control plane's version, or the minor version that it emulates."""
    return emulated(cluster) or cluster.get("currentMasterVersion")


def emulated(cluster: Json) -> str | None:
    """The earlier minor version as which the control plane acts, during the soak of a two-step upgrade."""
    version: str | None = cluster.get("currentEmulatedVersion")
    return version if is_later_minor(cluster.get("currentMasterVersion"), version) else None


def hops(current: object, floor: str) -> list[str]:
    """The versions to request in turn, because a control plane goes up one minor version at a time."""
    have, want = parse(current), parse(floor)
    between = [f"{have[0]}.{each}" for each in range(have[1] + 1, want[1])] if have and want else []
    return [*between, floor]


def is_too_old(pool: object, control_plane: object) -> bool:
    """Whether nodes at version `pool` trail `control_plane` by more than GKE allows."""
    plane, nodes = parse(control_plane), parse(pool)
    return plane is not None and nodes is not None and nodes[:2] < (plane[0], plane[1] - MAX_SKEW)


def skew_problem(control_plane: object, pool: object) -> str | None:
    """Why nodes at version `pool` cannot run under `control_plane`, or None. Either may be a prefix."""
    plane, nodes = parse(control_plane), parse(pool)
    if plane is None or nodes is None:
        return None
    if nodes[: len(plane)] > plane:
        return f"Nodes at {pool} would be newer than the control plane at {control_plane}. Upgrade that first."
    if is_too_old(pool, control_plane):
        return (
            f"Nodes at {pool} would be more than {MAX_SKEW} minor versions behind the control plane at "
            f"{control_plane}. They need {plane[0]}.{plane[1] - MAX_SKEW} or later."
        )
    return None
