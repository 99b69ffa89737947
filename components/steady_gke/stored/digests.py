"""Digests of wanted API objects, by which a claim and a Preflight tell an edit."""

import hashlib
import json
from typing import Any

from steady_gke.data import UNKNOWN, Json, has_unknown
from steady_gke.rules import Table
from steady_gke.rules.ignored import ignored_paths
from steady_gke.rules.paths import drop

CONTROL_PLANE = "(control plane)"
"""Its key among a Preflight's digests. No pool can have this name."""


def claim_inputs(table: Table, body: Json, *others: object) -> Json:
    """Returns a claim's `digest` and `manages` for the wanted API object."""
    digest = digest_of(table, body, *others)
    return {"digest": digest, "manages": UNKNOWN if digest == UNKNOWN else sorted(table.managed_paths(body))}


def digest_of(table: Table, body: Json, *others: object) -> str:
    if has_unknown([body, *others]):
        return UNKNOWN
    return hashlib.sha256(json.dumps([meaning_of(table, body), *others], sort_keys=True).encode()).hexdigest()[:16]


def meaning_of(table: Table, body: Json) -> Any:
    """Returns the wanted API object without what makes no difference to an update: order, and fields left alone."""
    for path in ignored_paths(body):
        body = drop(body, path, prune=True)
    create_only = {rule.path for rule in table.rules if rule.create_only}
    return _in_order({key: value for key, value in body.items() if key not in create_only})


def _in_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_order(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted((_in_order(item) for item in value), key=lambda item: json.dumps(item, sort_keys=True))
    return value
