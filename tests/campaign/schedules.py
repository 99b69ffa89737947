"""A schedule: what a user does, and what goes wrong meanwhile. Its seed alone decides it."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise

from campaign.configs import BASES, Config

OURS, RIVAL = "dev", "rival"
# A stale read gives an answer that was true this many seconds ago at most.
STALENESS = 90
_MOST_EDITS = 2
_MISSING = (
    *("id", "createTime", "endpoint", "masterAuth", "conditions", "statusMessage", "operationType", "targetLink"),
    *("startTime", "endTime", "instanceGroupUrls", "currentActions", "addonsConfig", "locations", "labelFingerprint"),
    *("maintenancePolicy.window", "networkConfig", "ipAllocationPolicy", "currentMasterVersion", "progress"),
)
# Google leaves out a field whose value is zero. Without one of these, an answer is not sparse but says something else.
_MEANINGFUL = "+".join(
    (
        *("resourceLabels", "labels", "config", "nodePools", "targetSize", "autopilot", "enabled", "disabled"),
        *("addonsConfig", "httpLoadBalancing", "description", "spot", "clusters"),
    )
)


@dataclass(frozen=True)
class Event:
    """What happens at a step's `write`th write.

    `kill-before`, `kill-after` and `interrupt` (one Ctrl-C) hit the run. `tokens-expire` and `gke-is-busy` come just
    before the write. With `name-is-taken`, somebody else's create gets in just before our next one.
    """

    kind: str
    write: int


@dataclass(frozen=True)
class Step:
    command: str
    """`up`, `up --refresh`, `refresh` or `destroy`."""
    config: Config
    stack: str = OURS
    faults: tuple[str, ...] = ()
    """The sandbox's, switched on for this step."""
    events: tuple[Event, ...] = ()
    fixed_token: bool = False
    pause: int = 0
    """Simulated seconds before it."""

    def __str__(self):
        config = f" of {self.config}" if self.command.startswith("up") else ""
        troubles = [*self.faults, *(f"{event.kind} at write {event.write}" for event in self.events)]
        troubles += ["a token that cannot be renewed"] * self.fixed_token
        return f"{self.stack}: {self.command}{config}" + "".join(f"\n      with {each}" for each in troubles)


@dataclass(frozen=True)
class Schedule:
    seed: int
    steps: tuple[Step, ...]


def _on_request(rng, has_fleet):
    fleet = ["gkehub"] * 2 * has_fleet
    writes = f"service={rng.choice(['container', *fleet])},only=writes,nth={rng.choice((1, 1, 2, 3))}"
    read = rng.choice(["container", "container", "compute", "kubernetes", *fleet])
    reads = f"service={read},only=reads,nth={rng.randint(1, 12)}"
    times, when = rng.choice((1, 1, 2, 4)), rng.choice(("before", "after"))
    return rng.choice(
        (
            f"fail:{writes},status={rng.choice((429, 500, 503))},when={when},times={times}",
            f"fail:{writes},status={rng.choice((400, 403))},when={when}",
            f"fail:{reads},status={rng.choice((403, 429, 500, 503))},times={times}",
            f"drop:{writes},when={when},times={times}",
            f"drop:{reads},when={when},times={times}",
            f"fail-operation:{writes}",
            f"slow-operation:{writes},minutes={rng.choice((10, 150))}",
            f"stale:service={rng.choice(['container', *fleet])},nth={rng.randint(1, 3)},seconds={STALENESS}",
        )
    )


def _in_cloud(rng, has_fleet):
    delete, zones = rng.choice(("refused", "failed", "works")), rng.choice(("empty", "empty", "running"))
    return rng.choice(
        (
            f"stockout:on={rng.choice(('cluster', 'pool'))},delete={delete},other_zones={zones}",
            f"quota:when={rng.choice(('request', 'operation'))}",
            f"unhealthy-nodes:minutes=5,times=1,heal={rng.choice(('8', 'never'))}",
            f"sparse-response:field={rng.choice(_MISSING)}",
            f"sparse-response:rate=0.05,keep={_MEANINGFUL}",
            rng.choice(("own-operations", "flapping-api", "busy-cluster", "too-many-operations:limit=1")),
            *["mesh-stalled"] * has_fleet,
        )
    )


def _event(rng, has_fleet):
    kinds = ("kill-before", "kill-after", "kill-after", "interrupt", "tokens-expire", "gke-is-busy", "name-is-taken")
    return Event(rng.choice(kinds), rng.choice((1, 1, 1, 2, 2, 3, 4, *(4, 5, 6) * has_fleet)))


def _during_fallbacks(rng):
    """A stockout of the first choice, of two or of all, and often a kill or a Ctrl-C while they are being created."""
    stockout = (
        f"stockout:on=pool,pool=work,times={rng.choice((1, 1, 2, 0))},other_zones={rng.choice(('empty', 'running'))}"
    )
    ending = rng.choice(("", "", ",heal=5", ",heal=20"))
    event = Event(rng.choice(("kill-before", "kill-after", "interrupt")), rng.randint(2, 5))
    return [stockout + ending, *[event] * (rng.random() < 0.6)]


def _edited(rng, config):
    must_revert = len(config.edits) == _MOST_EDITS
    if must_revert or (config.edits and rng.random() < 0.5):
        return config.toggled(rng.choice(sorted(config.edits)))
    return config.toggled(rng.choice([name for name in config.possible_edits if name not in config.edits]))


def _with_upgrade(rng, steps):
    """Some schedules start at an old version, and go up by one to three minor versions from their second step on."""
    if len(steps) == 1 or steps[0].config.base == "autopilot" or rng.random() >= 0.2:
        return steps
    # Only a pool that stays in the inputs is upgraded between hops.
    keeps_pools = all(step.config.pools.keys() >= earlier.config.pools.keys() for earlier, step in pairwise(steps))
    later = rng.choice(("1.32", "1.33", *["1.34"] * keeps_pools))
    return [
        replace(step, config=replace(step.config, version=later if at else "1.31")) for at, step in enumerate(steps)
    ]


def draw(seed, *, short=False):
    """`short` is for the real CLI, where each step costs seconds."""
    rng = random.Random(seed)
    config = Config(rng.choice(list(BASES)))
    if rng.random() < 0.3:
        config = _edited(rng, config)
    steps = []
    for index in range(rng.choice((1, 2) if short else (1, 2, 2, 3, 3, 4, 5))):
        move = rng.choices(("edit", "up", "up --refresh", "refresh", "destroy", "rival"), (10, 2, 1, 1, 4, 2))[0]
        if index == 0:
            move = "up"
        elif move == "edit":
            move, config = "up", _edited(rng, config)
        elif move == "rival":
            steps.append(Step("up", config, RIVAL))
            continue
        # An untroubled first step leaves something ready for the later ones to put at risk.
        count = rng.choice((0, 1, 2) if index == 0 and not short else (1, 1, 2))
        sources = rng.choices((_on_request, _in_cloud, _event), (4, 3, 4), k=count)
        has_fleet = any("mesh" in each.edits for each in (config, *(step.config for step in steps[-1:])))
        troubles = list(dict.fromkeys(source(rng, has_fleet) for source in sources))
        if move.startswith("up") and "fallbacks" in config.pools.get("work", ()) and rng.random() < 0.7:
            troubles += _during_fallbacks(rng)
        faults = tuple(each for each in troubles if isinstance(each, str))
        events = tuple(each for each in troubles if isinstance(each, Event))
        fixed_token = any(event.kind == "tokens-expire" for event in events) and rng.random() < 0.7
        steps.append(Step(move, config, OURS, faults, events, fixed_token, rng.choice((0, 0, 30, 900))))
    return Schedule(seed, tuple(_with_upgrade(random.Random(f"upgrade {seed}"), steps)))
