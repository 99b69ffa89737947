"""The Pulumi names of the children that are named by a rule, each with the aliases that find it under an earlier name.

The CLI widens the Name column to the longest name, which pushes every row's status out of the terminal.
"""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pulumi

from steady_gke.data import UNKNOWN
from steady_gke.resources.deferred import known_or

# What `short_name` returns is stored in state, so nothing that it depends on may change.
_LABEL_LENGTH = 23
_HASH_LENGTH = 6
_LABEL = re.compile(r"(?P<label>[^/@\[\]]*?)(@[^/]*|\.googleapis\.com|\])?$")
_WORD_START = re.compile(r"^|(?<=[._-])|(?=[A-Z])")


class LongName(pulumi.Alias):
    """The alias for the name that a child had in format 1, which `transformations` and `transforms` still see."""


@dataclass(frozen=True)
class Naming:
    """A Pulumi name and its aliases. A resource and its claims share one."""

    name: str
    former_names: Sequence[str | pulumi.Output[str]] = ()
    other_parents: Sequence[str] = ()
    """The starts of URNs, up to the type, under which it may have been declared before."""
    cloud_name: str | None = None
    """The full name of the cloud object, if `name` is short for it."""
    long_name: str | None = None
    """Which of `former_names` it had in format 1."""

    @property
    def aliases(self) -> list[Any]:
        # The SDK takes an Output of an alias, but not an alias of an Output.
        return [self._alias(each) if isinstance(each, str) else each.apply(self._alias) for each in self.former_names]

    def aliases_of(self, type_: str) -> list[Any]:
        """Returns the aliases, with those under the other parents."""
        names = filter(None, (self.name, self.cloud_name))
        return [*self.aliases, *(f"{start}{type_}::{name}" for name in names for start in self.other_parents)]

    def or_formerly(self, name: pulumi.Output[str]) -> "Naming":
        return replace(self, former_names=[*self.former_names, name])

    def _alias(self, name: str) -> pulumi.Alias:
        return LongName(name=name) if name == self.long_name else pulumi.Alias(name=name)


def named_by_component(component: str, role: str) -> Naming:
    """Names a child that is the only one of its type in the component. Format 1 has its role in the name too."""
    return Naming(component, [f"{component}/{role}"], long_name=f"{component}/{role}")


def named_by_cloud(component: str, role: str, now: str, later: pulumi.Output[str]) -> Naming:
    """Names a child that carries no mark after its cloud object, whose full name is `now` and `later`.

    Otherwise a renamed component would "create" the object again and then delete it. If the object's name is an Output,
    so that `now` is UNKNOWN, the component's name is used. Format 1 has the full name in place of the short one.
    """
    own = f"{component}/{role}"
    if now == UNKNOWN:
        resolved = known_or(later, f"{own}/unknown")
        return Naming(own, [resolved.apply(short_name), resolved])
    return Naming(short_name(now), [now, own], cloud_name=now, long_name=now)


def short_name(cloud_name: str) -> str:
    """Returns the last words of an account's, role's, rule's or API's own name, and a hash of the whole name.

    For the grant `EMAIL/PROJECT/roles/pubsub.subscriber`, that is like `pubsub.subscriber#k3f7a2`.
    """
    found = _LABEL.search(cloud_name)
    label = found["label"] if found else ""
    endings = (label[start.start() :] for start in _WORD_START.finditer(label))
    fitting = next((each for each in endings if len(each) <= _LABEL_LENGTH), label[:_LABEL_LENGTH])
    digest = base64.b32encode(hashlib.sha256(cloud_name.encode()).digest()).decode().lower()
    return f"{fitting}#{digest[:_HASH_LENGTH]}"
