"""The versions that each release channel offers, their aliases, and which upgrades and downgrades are allowed."""

import functools
import re
from collections.abc import Iterable

from steady_gke.sandbox.cloud import errors
from steady_gke.sandbox.cloud.messages import Json
from steady_gke.sandbox.cloud.world import World

IMAGE_TYPES = ("COS_CONTAINERD", "UBUNTU_CONTAINERD", "WINDOWS_LTSC_CONTAINERD", "WINDOWS_SAC_CONTAINERD")
_MINORS_BEHIND = {"RAPID": 0, "REGULAR": 1, "EXTENDED": 1, "STABLE": 2}
_MAX_SKEW = 2


@functools.lru_cache(maxsize=256)
def parse(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)))


def minor(version: str) -> int:
    return parse(version)[1]


def offered(world: World, channel: str) -> list[str]:
    """Returns a channel's versions, newest first. Without a channel, returns every version."""
    ordered = sorted(world.versions, key=parse, reverse=True)
    newest = max(minor(ordered[0]) - _MINORS_BEHIND.get(channel, 0), minor(ordered[-1]))
    return [version for version in ordered if minor(version) <= newest]


def default(world: World, channel: str) -> str:
    valid = offered(world, channel)
    return world.default_version if world.default_version in valid and channel != "RAPID" else valid[0]


def _newest_under(alias: str, versions: Iterable[str]) -> str | None:
    if alias != "latest" and not re.fullmatch(r"1\.\d+(\.\d+(-gke\.\d+)?)?", alias):
        return None
    return next((each for each in versions if parse(each)[: len(parse(alias))] == parse(alias)), None)


def channel_for(world: World, alias: str) -> str:
    """Returns the channel that GKE picks when none is named: the most mature one that has the version."""
    if alias in ("", "-"):
        return "REGULAR"
    return next((name for name in ("STABLE", "REGULAR") if _newest_under(alias, offered(world, name))), "RAPID")


def for_master(world: World, channel: str, alias: str) -> str:
    if alias in ("", "-"):
        return default(world, channel)
    if version := _newest_under(alias, offered(world, channel)):
        return version
    raise errors.invalid(f'Master version "{alias}" is unsupported' + (f" in channel {channel}." if channel else "."))


def for_nodes(world: World, cluster: Json, alias: str) -> str:
    master, emulated = cluster["currentMasterVersion"], cluster.get("currentEmulatedVersion")
    if emulated and alias in ("", "-"):
        alias = emulated
    version = master if alias in ("", "-", master) else _newest_under(alias, offered(world, ""))
    if version is None:
        raise errors.invalid(f'Node version "{alias}" is unsupported.')
    if parse(version) > parse(master):
        raise errors.invalid(f'Node version "{version}" must not be newer than master version "{master}".')
    if emulated and minor(version) > minor(emulated):
        raise errors.invalid(f'Node version "{version}" must not be newer than emulated version "{emulated}".')
    _check_skew(master, version)
    return version


def _check_skew(master: str, node: str) -> None:
    if minor(master) - minor(node) > _MAX_SKEW:
        raise errors.invalid(f'Node version "{node}" is more than two minor versions behind master version "{master}".')


def check_master_move(cluster: Json, target: str, node_versions: Iterable[str]) -> None:
    current, emulated = cluster["currentMasterVersion"], cluster.get("currentEmulatedVersion")
    if emulated and minor(emulated) < minor(current) < minor(target):
        raise errors.invalid(f'Master cannot be upgraded to "{target}" while it emulates version "{emulated}".')
    if minor(target) < minor(current):
        raise errors.invalid(
            f'Master cannot be upgraded to "{target}": specified version is not newer than the current.'
        )
    if minor(target) > minor(current) + 1:
        raise errors.invalid(
            f'Master cannot be upgraded to "{target}": cannot upgrade the master more than a minor version at a time.'
        )
    for version in node_versions:
        _check_skew(target, version)


def server_config(world: World) -> Json:
    return {
        "channels": [
            {"channel": name, "defaultVersion": default(world, name), "validVersions": offered(world, name)}
            for name in _MINORS_BEHIND
        ],
        "defaultClusterVersion": default(world, ""),
        "defaultImageType": IMAGE_TYPES[0],
        "validImageTypes": list(IMAGE_TYPES),
        "validMasterVersions": offered(world, ""),
        "validNodeVersions": offered(world, ""),
    }
