"""Ownership labels, or marks. The value is the claim's id, with a prefix if the resource was adopted."""

import hashlib
import secrets
from collections.abc import Collection

from steady_gke.data import MARK_LABEL, POOL_LABEL, Json, dig
from steady_gke.rules import Call, Change, Effect, added_by_gke

_ADOPTED = "adopted-"


def new() -> str:
    return secrets.token_hex(8)


def new_in(cluster_mark: str) -> str:
    """A mark for a pool in a cluster of the same stack. Half of it is random, and half shows whose cluster that is."""
    return _in(cluster_mark, new())


def was_made_in(cluster_mark: str, label: str | None) -> bool:
    """Whether the label holds a mark from `new_in`. Those of the first release are wholly random, and never do."""
    mark = (label or "").removeprefix(_ADOPTED)
    return mark == _in(cluster_mark, mark)


def _in(cluster_mark: str, mark: str) -> str:
    return mark[:8] + hashlib.sha256(f"{cluster_mark}/{mark[:8]}".encode()).hexdigest()[:8]


def adopted(mark: str) -> str:
    return _ADOPTED + mark


def owns(mark: str, label: str | None) -> bool:
    return label in (mark, adopted(mark))


def may_delete(mark: str, label: str | None, *, adopted_too: bool) -> bool:
    """Whether the owner of `mark` may delete a resource with this label.

    A claim deletes only what it created. What was adopted is deleted by its own resource, once that is in state.
    """
    return label == mark or (adopted_too and label == adopted(mark))


def is_adopted(label: str | None) -> bool:
    return label is not None and label.startswith(_ADOPTED)


def node_labels(pool: Json) -> dict[str, str]:
    labels: dict[str, str] = dig(pool, "config.labels", {})
    return labels


def of_cluster(cluster: Json) -> str | None:
    label: str | None = cluster.get("resourceLabels", {}).get(MARK_LABEL)
    return label


def owns_cluster(mark: str, cluster: Json) -> bool:
    return owns(mark, of_cluster(cluster))


def of_pool(pool: Json) -> str | None:
    return node_labels(pool).get(MARK_LABEL)


def is_marked_pool_named(pool: Json, names: Collection[str]) -> bool:
    """Whether the live pool has a mark and one of these names. In GKE its name may have a suffix."""
    labels = node_labels(pool)
    name, plain = labels.get(POOL_LABEL) or str(pool["name"]), labels.get("node_pool", "")
    # Only that label tells `work-big` from `work` with a suffix, but users may remove it or set it to anything.
    least = len(plain) if name.startswith(plain) else 0
    return bool(of_pool(pool)) and any(
        each in (pool["name"], name, plain) or (name.startswith(f"{each}-") and len(each) >= least) for each in names
    )


def on_cluster(cluster: Json, label: str) -> Json:
    return {**cluster, "resourceLabels": {**cluster.get("resourceLabels", {}), MARK_LABEL: label}}


def with_node_labels(pool: Json, labels: dict[str, str]) -> Json:
    return {**pool, "config": {**pool.get("config", {}), "labels": {**node_labels(pool), **labels}}}


def set_on_cluster(live: Json, label: str) -> Call:
    """The call that sets the mark and keeps every other label."""
    body = {
        "resourceLabels": on_cluster(live, label)["resourceLabels"],
        "labelFingerprint": live.get("labelFingerprint", ""),
    }
    return Call("POST", ":setResourceLabels", body, Effect.IN_PLACE, _change("resourceLabels", of_cluster(live), label))


def set_on_pool(live: Json, label: str, others: dict[str, str]) -> Call:
    return relabel_pool(live, {**node_labels(live), **others, MARK_LABEL: label})


def relabel_pool(live: Json, labels: dict[str, str]) -> Call:
    """The call that replaces the pool's node labels. GKE's own stay without being sent."""
    body = {
        "labels": {"labels": {key: text for key, text in labels.items() if not added_by_gke.is_node_label(key, live)}}
    }
    change = _change("config.labels", of_pool(live), labels.get(MARK_LABEL, ""))
    return Call("PUT", f"/nodePools/{live['name']}", body, Effect.IN_PLACE, change)


def _change(path: str, before: str | None, after: str) -> tuple[Change]:
    return (Change(f"{path}.{MARK_LABEL}", before, after, Effect.IN_PLACE, ("adopt",)),)
