"""The declared stored format against the classes that use it, and against the state that releases have written."""

import base64
import json
import pickle
from typing import get_type_hints

import pytest
from pulumi.dynamic.dynamic import serialize_provider

import steady_gke.cluster  # noqa: F401  It imports every component, and so defines every Child.
from steady_gke import secrecy
from steady_gke.providers.reference import ProviderReference
from steady_gke.resources.context import Child
from steady_gke.stored.kinds import KINDS, kind_of
from steady_gke.stored.ownership import ContentRecord, ControlPlaneRecord, PreflightRecord
from support.pinned_stack import FOLDER

CLASSES = {f"pulumi-python:{cls._resource_type_name}": cls for cls in Child.__subclasses__()}


def stored_provider(cls):
    return pickle.loads(base64.b64decode(serialize_provider(ProviderReference(cls.provider_class))))


def declared(kind):
    record = {"Preflight": PreflightRecord, "ControlPlane": ControlPlaneRecord}.get(kind.name, ContentRecord)
    return {*get_type_hints(kind.props), *get_type_hints(record), secrecy.PROPERTY}


def dynamic_resources(value):
    if isinstance(value, dict) and "urn" in value and kind_of(value.get("type", "")):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from dynamic_resources(item)


RELEASED = [each for file in FOLDER.glob("*.json") for each in dynamic_resources(json.loads(file.read_text()))]


def test_every_dynamic_resource_has_a_row():
    assert CLASSES.keys() == {kind.token for kind in KINDS.values()}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_resource_and_its_provider_use_only_declared_properties(kind):
    cls = CLASSES[kind.token]
    (base,) = cls.__orig_bases__
    assert set(stored_provider(cls).inputs) == get_type_hints(base.__args__[0]).keys()
    assert {*stored_provider(cls).inputs, *cls.__annotations__} <= get_type_hints(kind.props).keys()


def test_every_property_that_a_release_stored_is_still_declared():
    stored = {(kind_of(each["type"]), key) for each in RELEASED for key in each["outputs"] if key != "__provider"}
    assert len({name for name, _ in stored}) >= 18
    assert stored <= {(kind.name, key) for kind in KINDS.values() for key in declared(kind)}


def test_every_provider_that_a_release_stored_loads_and_holds_nothing():
    for token, pickled in {(each["type"], each["inputs"]["__provider"]) for each in RELEASED}:
        today = stored_provider(CLASSES[token])
        assert type(pickle.loads(base64.b64decode(pickled))) is type(today)
        assert vars(today) == {}
