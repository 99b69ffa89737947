"""Makes the Pulumi CLI list the locks of a stack in a bucket, without taking one.

No command lists locks. But a command that needs the lock first fails with the list of those that exist. If there is
none, it encodes its own as JSON and writes it. Go refuses to encode a time whose zone is a day or more from UTC, so in
such a zone the command fails in either case, before any write. This needs only Pulumi's own credentials.
"""

import json
import struct
import tempfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from steady_gke.automation.errors import StackError
from steady_gke.automation.pulumi_cli.workspace import Workspace

_TRIAL = "steady-gke-trial"
NO_LOCK = "timezone hour outside of range"
"""Part of the error when the stack is not locked."""
# A TZif file (RFC 8536) with one zone, UTC+24. Go takes 2 as its flag for daylight saving time. The C library rejects
# that and uses UTC, so a credential helper that Pulumi starts still has a valid time.
_ZONE = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 1) + struct.pack(">lBB", 24 * 3600, 2, 0) + b"\0"


def ask(workspace: Workspace) -> str:
    """Returns the error that says whether the stack is locked. It is empty if this CLI cannot be asked safely."""
    is_safe = _stops_before_locking(workspace.folder, frozenset(workspace.env.items()), workspace.timeout)
    return _error_of_locking(workspace) if is_safe else ""


@lru_cache(maxsize=16)
def _stops_before_locking(project: Path, env: frozenset[tuple[str, str]], timeout: float | None) -> bool:
    """Tries the CLI on a stack in a temporary folder, because Pulumi documents none of this.

    It starts in the project's folder and with its variables, by which a version manager picks the CLI.
    """
    with tempfile.TemporaryDirectory(prefix="steady-gke-") as scratch:
        folder = Path(scratch).resolve()
        (stacks := folder / ".pulumi/stacks" / _TRIAL).mkdir(parents=True)
        (stacks / f"{_TRIAL}.json").write_text(json.dumps({"version": 3, "checkpoint": {"stack": _TRIAL}}))
        (folder / ".pulumi/meta.yaml").write_text("version: 1\n")
        (folder / "Pulumi.yaml").write_text(f"name: {_TRIAL}\nruntime: python\n")
        own = {"PULUMI_BACKEND_URL": "file://.", "PULUMI_HOME": str(folder / "home")}
        error = _error_of_locking(Workspace(project, _TRIAL, dict(env) | own, timeout), f"--cwd={folder}")
        return NO_LOCK in error and not (folder / ".pulumi/locks").exists()


def _error_of_locking(workspace: Workspace, *options: str) -> str:
    with tempfile.NamedTemporaryFile(prefix="steady-gke-", buffering=0) as zone:
        zone.write(_ZONE)
        in_zone = replace(workspace, env={**workspace.env, "TZ": zone.name})
        try:
            # A rename needs no secrets, and one to the same name would be refused even if it got the lock.
            in_zone.pulumi("stack", "rename", workspace.stack, *options)
        except StackError as error:
            return str(error)
    return ""
