"""The Terraform module's variants, as values of the input `module`, and the groups that share inputs."""

from typing import Literal, get_args

Variant = Literal[
    "root",
    "private-cluster",
    "private-cluster-update-variant",
    "beta-public-cluster",
    "beta-public-cluster-update-variant",
    "beta-private-cluster",
    "beta-private-cluster-update-variant",
    "beta-autopilot-public-cluster",
    "beta-autopilot-private-cluster",
    "safer-cluster",
    "safer-cluster-update-variant",
]
NAMES: tuple[str, ...] = get_args(Variant)


def _named(word: str) -> frozenset[str]:
    return frozenset(name for name in NAMES if word in name)


ALL = frozenset(NAMES)
AUTOPILOT = _named("autopilot")
STANDARD = ALL - AUTOPILOT
SAFER = _named("safer")
PRIVATE = _named("private") | SAFER
BETA = _named("beta") | SAFER
UPDATE = _named("update-variant")
# safer-cluster wraps another variant and hides many of its inputs. The others are "full".
FULL = ALL - SAFER
FULL_STANDARD = FULL & STANDARD

_GROUPS = {
    "all": ALL,
    "Standard": STANDARD,
    "Autopilot": AUTOPILOT,
    "safer": SAFER,
    "private": PRIVATE,
    "beta": BETA,
    "beta Standard": BETA & STANDARD,
}


def describe(variants: frozenset[str]) -> str:
    """A group in a few words, such as "Standard, except safer"."""
    exact = {group: name for name, group in _GROUPS.items()}
    narrowed = {group - SAFER: f"{name}, except safer" for name, group in _GROUPS.items()}
    return exact.get(variants) or narrowed.get(variants) or ", ".join(sorted(variants))
