"""What GKE tells of a cluster's upgrades: its targets, and when support for its minor version ends."""

import time

from steady_gke.sandbox.cloud.container import reading, versions
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.routing import Call
from steady_gke.sandbox.cloud.values import present

_MONTHS_BETWEEN_MINORS = 4
_MONTHS_OF_EXTENDED_SUPPORT = 10


def fetch(model: Model, call: Call) -> Json:
    body = reading.named_cluster(model, call).body
    current = versions.minor(body["currentMasterVersion"])
    offered = versions.offered(model.world, body.get("releaseChannel", {}).get("channel", ""))
    oldest = min(map(versions.minor, model.world.versions))
    months = (current - oldest) * _MONTHS_BETWEEN_MINORS

    def newest(minor: int) -> str | None:
        return next((each for each in offered if versions.minor(each) == minor), None)

    return present(
        autoUpgradeStatus=["ACTIVE"],
        patchTargetVersion=newest(current),
        minorTargetVersion=newest(current + 1),
        endOfStandardSupportTimestamp=_after_new_year(model, months),
        endOfExtendedSupportTimestamp=_after_new_year(model, months + _MONTHS_OF_EXTENDED_SUPPORT),
    )


def _after_new_year(model: Model, months: int) -> str:
    """Counts from the next January, so that every version on offer is supported. GKE gives a date without a time."""
    years, month = divmod(months, 12)
    return f"{time.gmtime(model.now).tm_year + 1 + years}-{month + 1:02}-01"
