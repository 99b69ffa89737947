"""The fleet API as one cluster sees it: its membership, its key in the mesh feature, and writes to both."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

from steady_gke.clients.errors import ApiError
from steady_gke.data import ClusterRef, Json, dig, segment
from steady_gke.reconcile.core import marks
from steady_gke.reconcile.core.causes import NO_EFFECT
from steady_gke.reconcile.core.sent import Sent, Write
from steady_gke.reconcile.core.wait import AGAIN, PATIENCE_SECONDS, SETTLE_SECONDS, Retry, Run, Verdict, waiting

AUTOMATIC = "MANAGEMENT_AUTOMATIC"
NOT_INSTALLED = "MANAGEMENT_NOT_INSTALLED"
# The mesh setting has no labels, so its mark is this label of the membership. A stored format.
MESH_LABEL = "steady-gke-mesh"

_CLUSTER_LINK = re.compile(r"projects/([^/]+)/(?:locations|zones)/([^/]+)/clusters/([^/]+)$")
# An API that has just been enabled still responds with "disabled" for a while.
_ENABLING_SECONDS = 300.0
# The google.rpc codes after which a failed operation is retried.
_TRANSIENT_CODES = (4, 6, 8, 10, 13, 14)
# A mesh that seems absent is left running, or loses its membership, so that is confirmed more than anything else.
_MOST_SETTING_ROUNDS = 3


@dataclass(frozen=True)
class Setting:
    """A membership's entries in the mesh feature."""

    key: str
    spec: Json
    state: Json

    @property
    def management(self) -> str | None:
        value: str | None = dig(self.spec, "mesh.management")
        return None if value == "MANAGEMENT_UNSPECIFIED" else value

    @property
    def chosen(self) -> str | None:
        """The management that somebody set for this cluster, as against the fleet's default or an ended mesh."""
        inherited = dig(self.spec, "origin.type") in ("FLEET", "FLEET_OUT_OF_SYNC")
        return None if inherited or self.management == NOT_INSTALLED else self.management

    @property
    def control_plane(self) -> str:
        return str(dig(self.state, "servicemesh.controlPlaneManagement.state", ""))


def short_name(path: str) -> str:
    """A membership's path without its project, which Google gives now as an id and now as a number."""
    return path[path.index("locations/") :]


def label(membership: Json | None, key: str) -> str | None:
    value: str | None = dig(membership, "labels", {}).get(key)
    return value


def _merge_responses(earlier: Any, later: Any) -> Any:
    """The later response, with whatever only the earlier one has."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {key: _merge_responses(earlier.get(key), later.get(key)) for key in earlier | later}
    return earlier if later is None else later


class Hub:
    """Reads and writes one cluster's membership and mesh setting. `enabling`: this run may just have enabled the API.

    With `confirm_reads`, each read merges three responses. A delete, a refresh or a report needs that, because it
    acts on whatever seems absent.
    """

    def __init__(
        self, run: Run, ref: ClusterRef, fleet: str, *, enabling: bool = False, confirm_reads: bool = False
    ) -> None:
        self.run = run
        self.ref = ref
        self.fleet = fleet
        self.root = f"projects/{segment(fleet)}"
        self.features = f"{self.root}/locations/global/features"
        self._enabling = enabling
        self._reads = range(3 if confirm_reads else 1)
        self._operation: Json = {}
        self._purpose = ""
        self._sent = Sent()

    def memberships(self) -> list[Json]:
        def by_name() -> Json:
            listed = self.run.google.pages("gkehub", f"{self.root}/locations/-/memberships", "resources")
            return {each["name"]: each for each in listed if each.get("name")}

        found = list(reduce(_merge_responses, (by_name() for _ in self._reads)).values())
        if not found and len(self._reads) > 1:
            # An empty list is `{}`, which anything may send. Only the API also sends a membership, or its own 404.
            with suppress(ApiError):
                self.run.google.get("gkehub", f"{self.root}/locations/global/memberships/{self.ref.name}")
        return found

    def is_of_cluster(self, membership: Json) -> bool:
        link = _CLUSTER_LINK.search(dig(membership, "endpoint.gkeCluster.resourceLink", ""))
        return link is not None and ClusterRef(*link.groups()) == self.ref

    def membership(self) -> Json | None:
        """The cluster's membership. One that an earlier cluster of this name left is returned only if it is alone."""
        own = [each for each in self.memberships() if self.is_of_cluster(each)]
        return min(own, key=lambda each: dig(each, "endpoint.gkeCluster.clusterMissing", False), default=None)

    def to_remove(self, key: str, mark: str, *, adopted_too: bool) -> Json | None:
        """The membership whose label `key` allows the owner of `mark` to undo its work."""
        ours = (
            each for each in self.memberships() if marks.may_delete(mark, label(each, key), adopted_too=adopted_too)
        )
        return next(ours, None)

    def path_of(self, membership: Json) -> str:
        return f"{self.root}/{short_name(membership['name'])}"

    def setting(self, membership: Json) -> Setting | None:
        """The membership's mesh setting; None while the fleet has no mesh feature."""
        path, feature = f"{self.features}/servicemesh", None
        for _ in range(_MOST_SETTING_ROUNDS if len(self._reads) > 1 else 1):
            feature = reduce(_merge_responses, (self.run.google.find("gkehub", path) for _ in self._reads), feature)
            if feature is None:
                return None
            setting = self._setting_in(feature, membership)
            if setting.management and setting.control_plane:
                break
        return setting

    def _setting_in(self, feature: Json, membership: Json) -> Setting:
        specs, states = feature.get("membershipSpecs", {}), feature.get("membershipStates", {})
        ending = f"/{short_name(membership['name'])}"
        key = next((key for key in (*specs, *states) if key.endswith(ending)), self.path_of(membership))
        return Setting(key, specs.get(key, {}), states.get(key, {}))

    def set_management(self, setting: Setting, management: str | None) -> Verdict:
        """Set the management mode, or remove it with None. Only our key is sent: the shared feature has no etag."""
        # The entry is replaced whole. `origin` is output only, and `controlPlane` is the old form of `management`.
        kept = {key: value for key, value in setting.spec.get("mesh", {}).items() if key != "controlPlane"}
        body = {"membershipSpecs": {setting.key: {"mesh": kept | {"management": management}} if management else {}}}
        purpose = f"setting {management}" if management else "removing the mesh setting"
        return self.write(purpose, "PATCH", f"{self.features}/servicemesh", body, {"updateMask": "membershipSpecs"})

    def set_label(self, membership: Json, key: str, value: str | None) -> Verdict:
        labels = {name: text for name, text in {**membership.get("labels", {}), key: value}.items() if text is not None}
        path = self.path_of(membership)
        return self.write("labelling the membership", "PATCH", path, {"labels": labels}, {"updateMask": "labels"})

    def write(
        self, purpose: str, method: str, path: str, body: Json | None = None, params: Json | None = None
    ) -> Verdict:
        write = Write.of(method, path, body, params)
        if write in self._sent:
            text = f"waiting for the fleet to report the result of {purpose}"
            return waiting(text, cause=NO_EFFECT, patience=SETTLE_SECONDS)
        try:
            self._operation, self._purpose = self.run.write("gkehub", method, path, body, params), purpose
        except ApiError as error:
            # Another stack, or our own request whose response was lost, got there first.
            if error.code == 409 or (error.code == 404 and method == "DELETE"):
                raise Retry(f"looking again after {error}", patience=PATIENCE_SECONDS) from None
            raise
        self._sent.add(write)
        return AGAIN

    def until(self, step: Callable[[], Verdict]) -> None:
        """Repeat `step`, but never while a write of ours is under way."""

        def outer() -> Verdict:
            try:
                return self._follow() or step()
            except ApiError as error:
                if error.service_disabled and self._enabling and self.run.elapsed < _ENABLING_SECONDS:
                    raise Retry(f"waiting for the API to be switched on ({error})") from None
                raise

        self.run.until(outer)

    def _follow(self) -> Verdict | None:
        if self._operation.get("name") and not self._operation.get("done"):
            name = self._operation["name"]
            latest = self.run.google.find("gkehub", name)
            self._operation = {**latest, "name": name} if latest is not None else {}
            if self._operation and not self._operation.get("done"):
                return waiting(self._purpose)
        error, self._operation = self._operation.get("error"), {}
        if not error:
            return None
        self._sent.drop_last()
        self.run.quote(error.get("message", ""))
        if error.get("code") in _TRANSIENT_CODES:
            self.run.warn_quoting(f"{self.run.subject}: {self._purpose} failed.", [error.get("message", "")])
            raise Retry(f"trying again after {self._purpose} failed", patience=PATIENCE_SECONDS)
        raise self.run.fail(f"{self.run.subject}: {self._purpose} failed: {error.get('message', 'no reason given')}")
