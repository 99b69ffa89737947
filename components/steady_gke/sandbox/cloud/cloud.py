"""The model's one entry point. Every public method takes the lock and first applies whatever is due."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from pydantic import TypeAdapter

from steady_gke.sandbox.cloud import admin, controls, errors, routing, seeding, services
from steady_gke.sandbox.cloud.container import completion, credentials, instance_errors, join_failures, reading
from steady_gke.sandbox.cloud.control_planes import ControlPlanes, InProcessControlPlanes, View
from steady_gke.sandbox.cloud.faults import Fault, Faults, parse_fault
from steady_gke.sandbox.cloud.hub import memberships, mesh
from steady_gke.sandbox.cloud.iam import tokens
from steady_gke.sandbox.cloud.injection import Injector
from steady_gke.sandbox.cloud.kubernetes import api, autoscaler, view
from steady_gke.sandbox.cloud.messages import DropConnection, Json, LogEntry, Request, Response
from steady_gke.sandbox.cloud.model import Model
from steady_gke.sandbox.cloud.state import State
from steady_gke.sandbox.cloud.values import clone, present
from steady_gke.sandbox.cloud.world import read_world


@dataclasses.dataclass
class _Dump:
    time: float
    world: Json
    state: State
    faults: list[Fault]
    log: list[LogEntry]


class Cloud:
    """A simulated Google Cloud.

    `now` returns simulated seconds since the epoch. A bad world or fault raises ValueError.
    """

    def __init__(
        self,
        now: Callable[[], float],
        *,
        world: Mapping[str, Any] | None = None,
        faults: Iterable[str] = (),
        seed: int = 0,
        control_planes: ControlPlanes | None = None,
    ) -> None:
        self._now = now
        self._lock = threading.RLock()
        planes = control_planes or InProcessControlPlanes()
        active = Faults([parse_fault(spec) for spec in faults])
        self._model = Model(read_world(world), State(seed=seed), active, planes, now())
        self._injector = Injector(self._model)
        self.log: list[LogEntry] = []
        self.holding = False
        seeding.populate(self._model)

    @contextlib.contextmanager
    def _current(self) -> Iterator[Model]:
        with self._lock:
            now = max(self._now(), self._model.now)
            join_failures.heal_mended(self._model)
            if self._model.world.cluster_autoscaler:
                autoscaler.run_until(self._model, now)
            completion.finish_due(self._model, now)
            memberships.remove_due(self._model)
            yield self._model

    def advance(self) -> None:
        with self._current():
            pass

    # Requests

    def handle(self, request: Request) -> Response:
        """Returns the response to a request to /SERVICE/VERSION/..., or raises DropConnection."""
        service, version, path = services.parts(request)
        with self._current() as model:
            if (service, version) == ("sandbox", "v1"):
                return admin.handle(self, request, path)
            entry = LogEntry(model.now, service, request.method, path)
            found = services.find(request)
            entry.write = found[0].writes if found else request.method != "GET"
            return self._exchange(entry, request, lambda: services.serve(model, request, entry, version, found))

    def handle_kubernetes(self, cluster_path: str, request: Request, endpoint: str = "") -> Response:
        """Serves a request to a cluster's light Kubernetes API.

        Raises DropConnection while `endpoint` (by default, every endpoint) is unreachable.
        """
        with self._current() as model:
            entry = LogEntry(model.now, "kubernetes", request.method, request.path, cluster=cluster_path)
            entry.write = api.is_write(request)
            return self._exchange(entry, request, lambda: api.serve(model, request, entry, endpoint))

    def _exchange(self, entry: LogEntry, request: Request, serve: Callable[[], Response]) -> Response:
        state = self._model.state
        entry.query, entry.quota_project = dict(request.query), request.header("x-goog-user-project")
        entry.query.pop("access_token", None)
        self.log.append(entry)
        try:
            if entry.service not in services.TAKE_CREDENTIALS:
                entry.body = routing.parse_body(request)
            self._injector.before(entry)
            unfinished = len(state.unfinished)
            try:
                response = serve()
                entry.applied = True
            except errors.Refusal as refusal:
                response = Response(refusal.code, refusal.body(entry.service))
            started = state.operations[state.unfinished[-1]] if len(state.unfinished) > unfinished else None
            response = self._injector.after(entry, Response(response.status, clone(response.body)), started)
        except errors.Refusal as refusal:
            response = Response(refusal.code, refusal.body(entry.service))
        except DropConnection:
            raise DropConnection(f"no response to {entry.method} {entry.path}") from None
        entry.status = response.status
        self.holding |= response.held
        return response

    def release(self) -> None:
        self.holding = False

    # Control planes

    def kubernetes_view(self) -> dict[str, View]:
        with self._current() as model:
            return {path: view.view_of(model, cluster) for path, cluster in model.state.clusters.items()}

    def report_revisions(self, cluster_path: str, revisions: Sequence[Json]) -> dict[str, Json]:
        """Records all user-created ControlPlaneRevisions of a cluster, and returns each one's status by name."""
        with self._current() as model:
            cluster = model.state.clusters.get(cluster_path)
            return mesh.reconcile_revisions(model, cluster, revisions) if cluster else {}

    def locate(self, host: str) -> tuple[str, str] | None:
        """Returns the path of the cluster that has this address, and which of its endpoints the address is."""
        with self._lock:
            for path, served in self._model.served.items():
                for kind in ("public", "private", "dns"):
                    if any(getattr(endpoints, kind) == host for endpoints in served):
                        return path, kind
            return None

    # Tokens

    def issue_token(self, principal: str = tokens.DEFAULT_PRINCIPAL, lifetime: float | None = None) -> str:
        with self._current() as model:
            return tokens.issue(model, principal, lifetime)

    def authenticate(self, token: str) -> str | None:
        with self._current() as model:
            return tokens.principal_of(model, token)

    # Faults and controls

    @property
    def faults(self) -> Sequence[Fault]:
        return tuple(self._model.faults.active)

    def add_fault(self, spec: str) -> None:
        with self._current() as model:
            model.faults.active.append(parse_fault(spec))

    def remove_fault(self, name: str) -> None:
        """Removes a fault and ends its lasting effects: nodes are created or heal, and a stalled mesh goes on."""
        removed = parse_fault(name).name
        with self._current() as model:
            model.faults.active = [fault for fault in model.faults.active if fault.name != removed]
            instance_errors.end_removed(model)

    def clear_faults(self) -> None:
        with self._current() as model:
            model.faults.active = []
            instance_errors.end_removed(model)

    def control(self, control: str, /, **arguments: Any) -> None:
        """Runs a control: a change that Google or a colleague might make. See `controls`."""
        with self._current() as model:
            controls.run(model, control, arguments)

    # Inspection, without a request

    def clusters(self) -> dict[str, Json]:
        """Returns the clusters by path. Each pool also has `_size`, its nodes per zone."""
        with self._current() as model:
            return {path: clone(reading.inspect(model, cluster)) for path, cluster in model.state.clusters.items()}

    def cluster(self, name_or_path: str) -> Json | None:
        with self._current() as model:
            found = controls.find_cluster(model, name_or_path)
            return clone(reading.inspect(model, found)) if found else None

    def pool(self, cluster: str, name: str) -> Json | None:
        pools = (self.cluster(cluster) or {}).get("nodePools", ())
        return next((pool for pool in pools if pool["name"] == name), None)

    def operations(self) -> list[Json]:
        """Returns GKE's operations so far, oldest first. `rolled_nodes` is None unless nodes were recreated."""
        with self._current() as model:
            begun = (operation for operation in model.state.operations.values() if operation.start <= model.now)
            return [{**dataclasses.asdict(each), "done": each.end <= model.now} for each in begun]

    def inventory(self) -> dict[str, list[str]]:
        """Returns the names of everything that exists, by kind. Compare two inventories to find orphans."""
        with self._current() as model:
            state = model.state
            return present(
                clusters=sorted(state.clusters),
                pools=sorted(
                    f"{path}/nodePools/{name}" for path, each in state.clusters.items() for name in each.pools
                ),
                compute=sorted(state.compute),
                accounts=sorted(state.accounts),
                grants=sorted(f"{on} {grant}" for on, policy in state.policies.items() for grant in policy.works_at),
                memberships=sorted(state.memberships),
                features=sorted(state.features),
                meshes=sorted(key for each in state.features.values() for key in each.body.get("membershipSpecs", ())),
            )

    # Saving and loading

    def dump(self) -> Json:
        """Returns the cloud as plain JSON. `time` is the simulated time at which the next run's clock starts."""
        with self._current() as model:
            world = model.world.model_dump(mode="json", exclude={"live"})
            return dataclasses.asdict(_Dump(model.now, world, model.state, model.faults.active, self.log))

    @classmethod
    def load(
        cls,
        data: Mapping[str, Any],
        now: Callable[[], float],
        *,
        faults: Iterable[str] | None = None,
        control_planes: ControlPlanes | None = None,
    ) -> Self:
        """Rebuilds a cloud from a dump, or raises ValueError if `data` is not one.

        `faults` replace the dumped faults, unless None.
        """
        dump = TypeAdapter(_Dump).validate_python(clone(dict(data)))
        cloud = cls(now, faults=faults or (), control_planes=control_planes)
        model = cloud._model
        model.world, model.state, model.now, cloud.log = read_world(dump.world), dump.state, dump.time, dump.log
        if faults is None:
            model.faults.active = dump.faults
        for cluster in model.state.clusters.values():
            credentials.serve(model, cluster)
        instance_errors.end_removed(model)
        return cloud
