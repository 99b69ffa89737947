"""A cluster's versions, and the dates by which it needs an upgrade or a new CA."""

import base64
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from steady_gke import versions
from steady_gke.data import Json, dig
from steady_gke.reconcile.gke.nodes import POOL_NODE_LABEL


@dataclass(frozen=True)
class PoolVersions:
    pool: str
    """Its name in GKE."""
    version: str
    """The pool's own field. During an upgrade, or after a failed one, its nodes may run another."""
    nodes: Mapping[str, int] | None
    """How many nodes report each version, oldest first. None if the nodes could not be read."""

    def hiding(self, hide: Callable[[str], str]) -> "PoolVersions":
        shown = Counter[str]()
        for version, count in (self.nodes or {}).items():
            shown[hide(version)] += count
        return PoolVersions(hide(self.pool), hide(self.version), None if self.nodes is None else dict(shown))


@dataclass(frozen=True)
class Lifecycle:
    """Each date is text, such as 2027-06-03."""

    version: str
    """The control plane's."""
    emulated_version: str
    """The minor version that the control plane acts as while an upgrade can be rolled back; or empty."""
    pools: tuple[PoolVersions, ...]
    """All of the cluster's, whoever manages them."""
    end_of_support: str
    """For the control plane's minor version. Empty if GKE did not tell."""
    extended_support: bool
    """Whether that is the end of extended support, which only the Extended channel has."""
    ca_expiries: tuple[str, ...]
    """One for each CA certificate, earliest first. There may be two during a credential rotation."""
    unread: tuple[str, ...] = ()
    """What could not be read, and why."""

    def hiding(self, hide: Callable[[str], str]) -> "Lifecycle":
        return replace(
            self,
            version=hide(self.version),
            emulated_version=hide(self.emulated_version),
            pools=tuple(pool.hiding(hide) for pool in self.pools),
            unread=tuple(map(hide, self.unread)),
        )


def lifecycle_of(cluster: Json, upgrade_info: Json) -> Lifecycle:
    """Returns what GKE's own responses tell, which is everything but the nodes."""
    is_extended = dig(cluster, "releaseChannel.channel") == "EXTENDED"
    extended = _date(upgrade_info.get("endOfExtendedSupportTimestamp")) if is_extended else ""
    return Lifecycle(
        version=cluster.get("currentMasterVersion", ""),
        emulated_version=str(cluster.get("currentEmulatedVersion") or ""),
        pools=versions_of_pools(cluster, None),
        end_of_support=extended or _date(upgrade_info.get("endOfStandardSupportTimestamp")),
        extended_support=bool(extended),
        ca_expiries=_expiries(dig(cluster, "masterAuth.clusterCaCertificate", "")),
    )


def versions_of_pools(cluster: Json, nodes: Sequence[Json] | None) -> tuple[PoolVersions, ...]:
    """A pool that only its nodes name is listed too, as Autopilot's may be."""
    fields = {pool["name"]: pool.get("version", "") for pool in cluster.get("nodePools", ()) if pool.get("name")}
    reported: dict[str, list[str]] = defaultdict(list)
    for node in nodes or ():
        pool = dig(node, "metadata.labels", {}).get(POOL_NODE_LABEL, "")
        reported[pool].append(dig(node, "status.nodeInfo.kubeletVersion", "").removeprefix("v") or "unknown")
    return tuple(
        PoolVersions(name, fields.get(name, ""), None if nodes is None else oldest_first(Counter(reported[name])))
        for name in {**fields, **reported}
    )


def oldest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return {version: counts[version] for version in sorted(counts, key=lambda each: versions.parse(each) or ())}


def _date(timestamp: object) -> str:
    """The reference calls it a timestamp, and gcloud has been seen to print a bare date."""
    try:
        return datetime.fromisoformat(str(timestamp)).date().isoformat()
    except ValueError:
        return ""


def _expiries(encoded: str) -> tuple[str, ...]:
    from cryptography import x509  # Slow to import, and only `status` needs it.

    try:
        certificates = x509.load_pem_x509_certificates(base64.b64decode(encoded))
    except (ValueError, TypeError, x509.InvalidVersion):
        return ()
    return tuple(sorted(each.not_valid_after_utc.date().isoformat() for each in certificates))
