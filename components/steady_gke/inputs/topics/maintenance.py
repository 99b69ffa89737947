"""Versions, and when GKE may change them."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Required, TypedDict

from steady_gke.inputs.parsing.formats import Timestamp, Version, pattern, timestamp
from steady_gke.inputs.parsing.schema import Format, In, Spec
from steady_gke.inputs.variants import FULL, SAFER, STANDARD


def _start(text: str) -> str:
    if daily := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", text, re.ASCII):
        return f"{daily[1]:0>2}:{daily[2]}"
    if text.isdigit():
        raise ValueError("Put a time in quotes: some YAML tools turn 15:00 into 900.")
    return timestamp(text)


class ExclusionArgs(TypedDict, total=False):
    name: Required[In[str]]
    """A name that no other exclusion has."""
    start_time: Required[In[Timestamp]]
    """When it begins."""
    end_time: Required[In[Timestamp]]
    """When it ends."""
    exclusion_scope: In[Literal["NO_UPGRADES", "NO_MINOR_UPGRADES", "NO_MINOR_OR_NODE_UPGRADES"] | None]
    """Which upgrades it blocks. If unset, all."""


class MaintenanceArgs(TypedDict, total=False):
    """Versions and maintenance"""

    release_channel: Annotated[
        In[Literal["REGULAR", "RAPID", "STABLE", "EXTENDED", "UNSPECIFIED"] | None], Spec("REGULAR")
    ]
    """The release channel. `UNSPECIFIED` means none; null leaves the choice to GKE."""
    kubernetes_version: Annotated[In[Version | None], Spec("latest", differs={SAFER: None})]
    """The minimum version of the control plane: GKE may upgrade past it. `latest` applies only at creation, and on a
    release channel it means that channel's default."""
    upgrade_nodes: Annotated[bool, Spec(only=STANDARD, in_module=False)]
    """Takes the pools to the control plane's version in the same run, with or without auto-upgrade. See
    [Upgrades](upgrades.md)."""
    gke_auto_upgrade_config_patch_mode: Annotated[In[Literal["ACCELERATED"] | None], Spec(only=FULL)]
    """Takes each patch as soon as the channel offers it."""
    maintenance_start_time: Annotated[In[str], Format("HH:MM or an RFC 3339 time", _start, "05:00"), Spec("05:00")]
    """The start of the daily window in UTC, or the full start time of the first recurring window."""
    maintenance_end_time: In[Timestamp]
    """The end of the first recurring window."""
    maintenance_recurrence: In[
        Annotated[str, pattern("an RFC 5545 rule", r"(?=.*FREQ=)[-+A-Z0-9=;,:]+", "FREQ=WEEKLY;BYDAY=SA,SU", str.upper)]
    ]
    """How that window repeats."""
    maintenance_exclusions: In[Sequence[In[ExclusionArgs]]]
    """Up to 20 periods without upgrades."""
