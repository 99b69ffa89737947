"""Reads who holds a stack's locks: in a folder, in a bucket or in Pulumi Cloud. It never takes one."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from steady_gke.automation.errors import StackError
from steady_gke.automation.pulumi_cli import holders, lock_probe
from steady_gke.automation.pulumi_cli.project import Project, short_name
from steady_gke.automation.pulumi_cli.workspace import Workspace

# Pulumi takes any URL that is not a bucket's for Pulumi Cloud's, which would be sent the probe's rename.
_BUCKETS = ("s3", "gs", "azblob", "postgres", "file")
_LISTED_LOCK = re.compile(r": created by (.*)@([^@\s]*) \(pid (\d+)\) at (\S+)$", re.MULTILINE)
_DAMAGED_LOCK = re.compile(r"unexpected end of JSON input|invalid character .* looking for")
_CLOUD_UPDATE = re.compile(r"^ +\S+ in progress:\n\tStarted: (.+)\n\tRequested By: (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Lock:
    holder: str
    since: str
    """A timestamp. Pulumi Cloud gives an age, such as `3 minutes ago`."""
    alive: bool | None
    """Whether its process is running. None if that cannot be told, as on another machine."""

    def __str__(self) -> str:
        life = {True: "which is running", False: "which has ended", None: "which may be running"}[self.alive]
        return f"locked since {self.since} by {self.holder}, {life}"


Locks = tuple[Lock, ...] | None
"""None if the backend does not tell."""

_UNKNOWN = Lock("an unknown process", "an unknown time", None)


def locks_of(workspace: Workspace, *, ask: bool = True) -> Locks:
    """Returns the stack's locks. Without `ask` it starts no CLI, and only a folder in `PULUMI_BACKEND_URL` tells."""
    if not ask and not workspace.env.get("PULUMI_BACKEND_URL"):
        return None
    url = workspace.backend_url()
    if (root := workspace.folder_of(url)) and "prefix=" not in url.partition("?")[2]:
        return _in_folder(workspace, root)
    scheme = url.partition("://")[0].lower()
    if ask and scheme in _BUCKETS:
        return _in_bucket(workspace)
    return _in_pulumi_cloud(workspace) if ask and scheme in ("https", "http") else None


def are_same(before: Locks, now: Locks) -> bool:
    """Returns whether two readings show the same locks. An age grows between them, so only timestamps count."""

    def identities(locks: Locks) -> set[tuple[str, str]] | None:
        return None if locks is None else {(each.holder, each.since if ":" in each.since else "") for each in locks}

    return identities(before) == identities(now)


def _in_folder(workspace: Workspace, root: Path) -> Locks:
    stack = short_name(workspace.stack)
    places = (f"organization/{Project.find(workspace.folder).name}/{stack}", stack)
    files = [file for place in places for file in (root / "locks" / place).glob("*.json")]
    return tuple(filter(None, map(_read, files)))


def _read(file: Path) -> Lock | None:
    try:
        lock = json.loads(file.read_bytes())
        return _of_process(lock["username"], lock["hostname"], lock["pid"], lock["timestamp"])
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        return _UNKNOWN


def _in_bucket(workspace: Workspace) -> Locks:
    error = lock_probe.ask(workspace)
    if listed := _LISTED_LOCK.findall(error):
        return tuple(_of_process(*each) for each in listed)
    if _DAMAGED_LOCK.search(error):
        return (_UNKNOWN,)
    return () if lock_probe.NO_LOCK in error else None


def _in_pulumi_cloud(workspace: Workspace) -> Locks:
    """Returns the update in progress. That the service shows none is not known to mean that nothing holds the stack."""
    try:
        update = _CLOUD_UPDATE.search(workspace.pulumi("stack"))
    except StackError:
        return None
    return (Lock(f"an update of {update[2] or 'an unknown user'}", update[1], None),) if update else None


def _of_process(username: str, hostname: str, pid: int | str, since: str) -> Lock:
    return Lock(f"process {pid} of {username}@{hostname}", since, holders.is_alive(hostname, int(pid), since))
