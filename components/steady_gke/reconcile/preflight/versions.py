"""Checks that a version is offered, as is each minor version on the way. A minimum that is met is not checked."""

from collections.abc import Iterable, Iterator

from steady_gke import versions
from steady_gke.clients.errors import ClientError
from steady_gke.clients.google import Google
from steady_gke.data import UNKNOWN, ClusterRef, Json, dig, has_unknown
from steady_gke.reconcile.preflight.checks import Check, Facts, Finding, Level, Read, findings, gather
from steady_gke.reconcile.preflight.demand import Pool

_FLOOR = "initialClusterVersion"
_SUBJECT = "that the version is offered"
_FASTEST_FIRST = ("RAPID", "REGULAR", "STABLE", "EXTENDED")
_NO_CHANNEL = "UNSPECIFIED"
_NODE_VERSIONS = "validNodeVersions"


def for_cluster(ref: ClusterRef, wanted: Json, live: Json | None) -> Iterator[Check]:
    floor, current = wanted.get(_FLOOR), dig(live, "currentMasterVersion")
    channel, read = _channel(wanted, live), _server_config(ref)
    if versions.parse(floor) is None or (live is not None and versions.meets(current, floor)):
        return
    key = "kubernetes_version"

    def judge(facts: Facts) -> Iterator[Finding]:
        for hop in () if has_unknown(channel) else versions.hops(current, wanted[_FLOOR]):
            found = list(_offered(key, hop, facts.required(read), channel, "validMasterVersions"))
            way = "" if hop == floor else f"The control plane can reach {floor} only by way of {hop}. "
            yield from (Finding(each.level, key, way + each.message) for each in found)
            if found:
                return

    yield Check(_SUBJECT, key, [read], judge)


def doubts_about_cluster(google: Google, ref: ClusterRef, wanted: Json, live: Json) -> list[str]:
    """Whatever `for_cluster` finds, also if that is only a warning or a read that is refused."""
    checks, facts = list(for_cluster(ref, wanted, live)), Facts()
    gather(google, checks, facts)
    for response in facts.responses.values():
        if isinstance(response, ClientError) and response.transient:
            raise response
    return [each.message for each in findings(checks, facts)]


def for_pool(ref: ClusterRef, pool: Pool, wanted_cluster: Json, live_cluster: Json | None) -> Iterator[Check]:
    floor, plane_floor = pool.body.get("version"), wanted_cluster.get(_FLOOR)
    channel, read = _channel(wanted_cluster, live_cluster), _server_config(ref)
    if versions.parse(floor) is None or has_unknown([channel, plane_floor]):
        return
    if pool.live is not None and versions.meets(pool.live.get("version"), floor):
        return
    current = dig(live_cluster, "currentMasterVersion")
    plane_stays = live_cluster is not None and versions.meets(current, plane_floor)
    if plane_stays and versions.matches(current, floor):
        return
    key = pool.input("version")

    def judge(facts: Facts) -> Iterator[Finding]:
        plane = current if plane_stays else _next_control_plane(plane_floor, facts.required(read), channel)
        if problem := versions.skew_problem(plane, floor):
            yield Finding(Level.ERROR, key, problem)
        elif not (versions.matches(plane, floor) or floor == plane_floor):
            yield from _offered(key, floor, facts.required(read), channel, _NODE_VERSIONS)

    yield Check(_SUBJECT, key, [read], judge)


def _server_config(ref: ClusterRef) -> Read:
    return Read("container", f"{ref.parent}/serverConfig")


def _channel(wanted: Json, live: Json | None) -> str | None:
    """The release channel after this run; None when GKE is left to choose."""
    if has_unknown(wanted.get("releaseChannel")):
        return UNKNOWN
    inherited = None if live is None else dig(live, "releaseChannel.channel", _NO_CHANNEL)
    channel: str | None = dig(wanted, "releaseChannel.channel", inherited)
    return channel


def _channels(config: Json) -> dict[str | None, Json]:
    return {item.get("channel", ""): item for item in config.get("channels") or ()}


def _valid(config: Json, channel: str | None, off_channel: str) -> list[str]:
    """The versions that the channel offers, newest first. Empty when Google's response lists none."""
    listed = {name: item.get("validVersions") or [] for name, item in _channels(config).items()}
    if channel is None:
        return _newest_first(
            version for found in (config.get(off_channel) or (), *listed.values()) for version in found
        )
    if channel not in _FASTEST_FIRST:
        return _newest_first(config.get(off_channel) or ())
    return _newest_first(listed.get(channel, ()))


def _newest_first(found: Iterable[str]) -> list[str]:
    return sorted(set(found), key=lambda version: (versions.parse(version) or (), version), reverse=True)


def _next_control_plane(floor: str | None, config: Json, channel: str | None) -> str | None:
    valid = _valid(config, channel, "validMasterVersions")
    if floor in versions.LATEST_ALIASES:
        return next(iter(valid), None)
    if floor:
        return next((version for version in valid if versions.matches(version, floor)), floor)
    if channel == _NO_CHANNEL:
        return config.get("defaultClusterVersion")
    return _channels(config).get(channel, {}).get("defaultVersion")


def _offered(key: str, floor: object, config: Json, channel: str | None, off_channel: str) -> Iterator[Finding]:
    valid = _valid(config, channel, off_channel)
    if not valid:
        yield Finding(Level.WARNING, key, f"Could not check {_SUBJECT}: Google listed none.")
        return
    # A faster channel's patch is accepted too, if this channel has its minor version.
    faster = _FASTEST_FIRST[: _FASTEST_FIRST.index(channel)] if channel in _FASTEST_FIRST else ()
    minors = {(versions.parse(version) or ())[:2] for version in valid}
    early = [version for name in faster for version in _valid(config, name, off_channel)]
    accepted = valid + early if (versions.parse(floor) or ())[:2] in minors else valid
    if off_channel == _NODE_VERSIONS:
        # A channel lists only the control plane's versions. Nodes keep older patches until their minor's support ends.
        accepted = [*accepted, *(config.get(off_channel) or ())]
    if any(versions.matches(version, floor) for version in accepted):
        return
    where = f"The {channel} channel" if channel in _FASTEST_FIRST else "GKE"
    offers = f"It offers {', '.join(valid)}."
    if any(_supersedes(version, floor) for version in accepted):
        grace = "GKE takes a deprecated patch for up to 90 days more, and then refuses it."
        yield Finding(Level.WARNING, key, f"{where} no longer lists {floor}. {grace} {offers}")
    else:
        yield Finding(Level.ERROR, key, f"{where} does not offer {floor}. {offers}")


def _supersedes(version: str, floor: object) -> bool:
    """Whether it is a later patch of the same minor version."""
    have, want = versions.parse(version) or (), versions.parse(floor) or ()
    return have[:2] == want[:2] and have > want
