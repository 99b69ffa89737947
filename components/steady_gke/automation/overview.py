"""Reads the status of many stacks side by side."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from os import PathLike
from pathlib import Path

from steady_gke.automation.arguments import check, check_distinct, seconds_of
from steady_gke.automation.errors import EngineError, StackError, invalid
from steady_gke.automation.pulumi_cli.project import Project
from steady_gke.automation.reading import map_concurrently
from steady_gke.automation.stack import Stack
from steady_gke.automation.status import Status
from steady_gke.errors import Diagnosis, Kind

_LONGEST_TIMEOUT = 24 * 3600


@dataclass(frozen=True)
class Overview:
    stacks: tuple[str, ...]
    """In the order given. Each is either in `statuses` or in `errors`."""
    statuses: Mapping[str, Status]
    errors: Mapping[str, StackError]

    @property
    def complete(self) -> bool:
        """Whether every stack was read, and no part of a cluster is `unknown`."""
        clusters = (cluster for status in self.statuses.values() for cluster in status.clusters)
        return not self.errors and all(part.state != "unknown" for cluster in clusters for part in cluster.parts)

    @property
    def ready(self) -> bool:
        return not self.errors and all(status.ready for status in self.statuses.values())


def status_all(
    stacks: Iterable[Stack] | Path | str = ".", *, concurrency: int = 16, timeout: str | timedelta = "30s"
) -> Overview:
    """Returns the status of these stacks, or of every stack that has a file in this project's folder.

    A stack that cannot be read has its error in the result. `timeout` is how long to wait for a stack's state, and
    for each part of a cluster. Read-only, and takes no lock.
    """
    check(concurrency=concurrency)
    if not 0 < (seconds := seconds_of("timeout", timeout)) <= _LONGEST_TIMEOUT:
        raise invalid("timeout", "must be above zero, and at most 24h.")
    openers = _in_folder(stacks) if isinstance(stacks, str | PathLike) else _by_name(stacks)
    found = dict(zip(openers, map_concurrently(partial(_read, seconds), openers.values(), concurrency), strict=True))
    return Overview(
        tuple(found),
        {name: each for name, each in found.items() if isinstance(each, Status)},
        {name: each for name, each in found.items() if isinstance(each, StackError)},
    )


def _in_folder(folder: Path | str) -> dict[str, Callable[[], Stack]]:
    """Each stack is opened in its own turn, because a file's name may not be a stack's."""
    project = Project.find(folder)
    if not (names := sorted(project.stack_files())):
        raise invalid(str(project.folder), "has no Pulumi.<stack>.yaml.")
    return {name: partial(Stack.in_folder, project.folder, name) for name in names}


def _by_name(stacks: Iterable[Stack]) -> dict[str, Callable[[], Stack]]:
    listed = list(stacks) if isinstance(stacks, Iterable) else []
    if not listed or not all(isinstance(each, Stack) for each in listed):
        raise invalid("stacks", "needs a project's folder, or a list of steady-gke's Stack objects.")
    check_distinct("stacks", (each.name for each in listed))
    return {each.name: partial(lambda stack: stack, each) for each in listed}


def _read(timeout: float, open_stack: Callable[[], Stack]) -> Status | StackError:
    try:
        return open_stack()._status_among_many(timeout)
    except StackError as error:
        return error
    except Exception as error:
        # Its text is left out, because it may quote state.
        summary = f"The stack's state is damaged, or steady-gke has a bug ({type(error).__name__})."
        return EngineError(Diagnosis(Kind.ENGINE, summary, next_step="`steady-gke status` on this stack shows where."))
