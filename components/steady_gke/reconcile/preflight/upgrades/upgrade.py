"""Which versions a run raises."""

from collections.abc import Sequence
from dataclasses import dataclass

from steady_gke import versions
from steady_gke.data import ClusterRef, Json
from steady_gke.reconcile.preflight.demand import Pool

VERSION_INPUT = "kubernetes_version"
_LISTED = 5


@dataclass(frozen=True)
class Upgrade:
    ref: ClusterRef
    live: Json
    control_plane: str | None = None
    """The version that the control plane goes to. None if it stays."""
    pools: Sequence[tuple[Pool, str]] = ()
    """Each live pool that is upgraded, with the version that it goes to."""
    edited: Sequence[Pool] | None = None
    """The live pools that the same run may change. None if that is not known."""

    @property
    def newest(self) -> str:
        targets = filter(None, [self.control_plane, *(version for _, version in self.pools)])
        return max(targets, key=lambda version: versions.parse(version) or ())

    def removes_apis_of(self, release: object) -> bool:
        """Whether the control plane reaches or passes this minor version."""
        return reaches(self.live.get("currentMasterVersion"), self.control_plane, release)

    @property
    def changes_apis(self) -> bool:
        return self.removes_apis_of(self.control_plane)


def reaches(before: object, after: object, release: object) -> bool:
    """Whether an upgrade from `before` to `after` reaches or passes the minor version of `release`."""
    start, end, point = ((versions.parse(str(each)) or ())[:2] for each in (before, after, release))
    return bool(start) and start < point <= end


def some(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
