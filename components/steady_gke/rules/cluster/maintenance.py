"""The release channel, the control plane's version, maintenance windows and beta APIs."""

from steady_gke import versions
from steady_gke.data import Json, dig
from steady_gke.rules import compare, entries
from steady_gke.rules.changes import Effect
from steady_gke.rules.paths import drop, put
from steady_gke.rules.rule import (
    DiffContext,
    chosen,
    value,
)
from steady_gke.rules.updates import Request, row, update_cluster

_WINDOW = "maintenancePolicy.window"
_SCHEDULES = ("dailyMaintenanceWindow", "recurringWindow", "recurringMaintenanceWindow")
_DEFAULT_SCHEDULE = {"dailyMaintenanceWindow": {"startTime": "05:00"}}
_MAINTENANCE = ("maintenance_start_time", "maintenance_end_time", "maintenance_recurrence")
_BETA_APIS = "enableK8sBetaApis.enabledApis"


def _schedule(cluster: Json) -> Json:
    return {kind: schedule for kind in _SCHEDULES if (schedule := dig(cluster, f"{_WINDOW}.{kind}"))}


def _schedule_matters(context: DiffContext) -> bool:
    """Whether to compare the schedule. A cluster without a window is accepted if the inputs are the defaults."""
    return bool(_schedule(context.live)) or _schedule(context.wanted) != _DEFAULT_SCHEDULE


def _set_maintenance(body: Json, context: DiffContext) -> list[Request]:
    """Sends the whole policy, with its live resourceVersion and only one kind of schedule, as GKE requires."""
    if wanted := _schedule(context.wanted):
        for kind in _SCHEDULES:
            body = put(body, f"{_WINDOW}.{kind}", wanted[kind]) if kind in wanted else drop(body, f"{_WINDOW}.{kind}")
    if not _schedule(body) and not dig(body, f"{_WINDOW}.maintenanceExclusions"):
        body = drop(body, _WINDOW)
    return [Request("POST", ":setMaintenancePolicy", body)]


def _only_new_apis(_: Json, context: DiffContext) -> list[Request]:
    added = set(dig(context.target, _BETA_APIS)) - set(dig(context.live, _BETA_APIS, ()))
    return update_cluster({"desiredK8sBetaApis": {"enabledApis": sorted(added)}})


def _first_hop(body: Json, context: DiffContext) -> list[Request]:
    hops = versions.hops(context.live.get("currentMasterVersion"), body["desiredMasterVersion"])
    return update_cluster({"desiredMasterVersion": hops[0]})


UPGRADES = (
    row(
        "setting the release channel",
        "desiredReleaseChannel",
        "releaseChannel",
        value("channel", "release_channel", absent="UNSPECIFIED", reset="REGULAR"),
    ),
    row(
        "setting how fast patches arrive",
        "gkeAutoUpgradeConfig",
        "gkeAutoUpgradeConfig",
        value("patchMode", "gke_auto_upgrade_config_patch_mode", absent="PATCH_MODE_UNSPECIFIED"),
    ),
    row(
        "upgrading the control plane",
        "desiredMasterVersion",
        "initialClusterVersion",
        chosen(
            "",
            ("kubernetes_version", "release_channel"),
            same=lambda floor, current: versions.meets(current, floor),
            observed=("currentMasterVersion",),
        ),
        send=_first_hop,
    ),
    # After the upgrade, because GKE checks exclusions against the version's end of support.
    row(
        "setting maintenance",
        "maintenancePolicy",
        "maintenancePolicy",
        value(
            "window.dailyMaintenanceWindow.startTime", _MAINTENANCE, same=compare.time_of_day, when=_schedule_matters
        ),
        value("window.recurringWindow", _MAINTENANCE, same=compare.recurring_window),
        value("window.maintenanceExclusions", "maintenance_exclusions", entries=entries.EXCLUSIONS),
        value("disruptionBudget.minorVersionDisruptionInterval", same=compare.duration),
        value("disruptionBudget.patchVersionDisruptionInterval", same=compare.duration),
        omit=(
            "window.dailyMaintenanceWindow.duration",
            "disruptionBudget.lastDisruptionTime",
            "disruptionBudget.lastMinorVersionDisruptionTime",
        ),
        send=_set_maintenance,
    ),
    row(
        "turning on beta APIs",
        "desiredK8sBetaApis.enabledApis",
        _BETA_APIS,
        value("", "enable_k8s_beta_apis", entries=entries.NAMES, off_effect=Effect.REPLACES_CLUSTER),
        send=_only_new_apis,
    ),
)
