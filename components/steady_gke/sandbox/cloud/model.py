"""What every handler works on: the world, the state, the faults and the time."""

import functools
import random
from dataclasses import dataclass, field

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.control_planes import ControlPlanes, Endpoints
from steady_gke.sandbox.cloud.faults import Faults
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.state import Job, State
from steady_gke.sandbox.cloud.values import digest, region_of
from steady_gke.sandbox.cloud.world import World


@functools.lru_cache(maxsize=256)
def project_number(project: str) -> str:
    return str(10**11 + int(digest(project, 12), 16) % (9 * 10**11))


@dataclass
class Model:
    world: World
    state: State
    faults: Faults
    planes: ControlPlanes
    now: float
    endpoints: dict[str, Endpoints] = field(default_factory=dict)
    """By cluster, those that GKE reports."""
    served: dict[str, list[Endpoints]] = field(default_factory=dict)
    """By cluster, those that respond: during a rotation, the old and the new."""

    def draw(self, length: int = 8) -> str:
        """Returns pseudo-random hex digits that depend only on the seed and on how many were drawn before."""
        self.state.draws += 1
        return digest(f"{self.state.seed}/{self.state.draws}", length)

    def random(self) -> random.Random:
        return random.Random(self.draw(16))

    def after(self, duration: str) -> float:
        return self.now + self.world.duration(duration)

    def project_id(self, project: str) -> str:
        """Returns the id of a project given by id or number. An unknown one is a 403, as at Google."""
        found = self.state.project_ids.get(project, project)
        if found.isdigit() or (self.world.projects is not None and found not in self.world.projects):
            detail = {"reason": "CONSUMER_INVALID", "domain": "googleapis.com"}
            raise errors.Refusal(403, f"Permission denied on resource project {project}.", detail=detail)
        self.state.project_ids[project_number(found)] = found
        return found

    def is_enabled(self, project: str, api: str) -> bool:
        disabled = self.world.disabled_services
        key = f"{project}/{api}"
        return self.state.services.get(key, api not in disabled and key not in disabled)

    def require_enabled(self, project: str, api: str) -> None:
        if not self.is_enabled(project, api):
            raise errors.service_disabled(api, project_number(project))

    def is_location(self, location: str) -> bool:
        zones = self.world.zones_in(region_of(location))
        return location in zones or (bool(zones) and location == region_of(location))

    def require_location(self, location: str) -> None:
        """Validates a location that a world or a control names. A request gets Google's own error instead."""
        if not self.is_location(location):
            example = f"{{{region_of(location)}: abc}}"
            raise ValueError(f"The world has no location {location}. Add its region, as in `zones: {example}`.")

    def operation_name(self) -> str:
        return f"operation-{int(self.now * 1000)}-{self.draw(16)}"

    def start_job(self, path: str, body: Json, end: float, result: Json) -> Json:
        self.state.jobs[path] = Job(body, end, result)
        return self.job(path)

    def job(self, path: str) -> Json:
        if (job := self.state.jobs.get(path)) is None:
            raise errors.missing(path)
        return {**job.body, **job.result} if self.now >= job.end else job.body
