"""Versions, and when GKE may change them."""

from steady_gke.data import Json
from steady_gke.desired.fields import nest, under
from steady_gke.inputs import Settings


def version_floor(s: Settings) -> str | None:
    on_channel = s["release_channel"] not in (None, "UNSPECIFIED")
    return None if on_channel and s["kubernetes_version"] == "latest" else s["kubernetes_version"]


def versions(s: Settings) -> Json:
    return {
        "releaseChannel.channel": s["release_channel"],
        "initialClusterVersion": version_floor(s),
        "gkeAutoUpgradeConfig.patchMode": s["gke_auto_upgrade_config_patch_mode"],
    }


def windows(s: Settings) -> Json:
    start, end, recurrence = s["maintenance_start_time"], s["maintenance_end_time"], s["maintenance_recurrence"]
    recurring = {"window.startTime": start, "window.endTime": end, "recurrence": recurrence}
    window = under("recurringWindow", recurring, when=end and recurrence) or {"dailyMaintenanceWindow.startTime": start}
    exclusions = {each["name"]: _exclusion(each) for each in s["maintenance_exclusions"]}
    return under("maintenancePolicy.window", {**window, "maintenanceExclusions": exclusions or None})


def _exclusion(exclusion: Settings) -> Json:
    return nest(
        {
            "startTime": exclusion["start_time"],
            "endTime": exclusion["end_time"],
            "maintenanceExclusionOptions.scope": exclusion["exclusion_scope"],
        }
    )
