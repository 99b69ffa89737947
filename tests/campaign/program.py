"""The resources that the real components declare for a config, recorded once through Pulumi's SDK."""

import asyncio
import base64
import contextvars
import functools
import json
import logging
import pickle
import re
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import json_format, struct_pb2
from pulumi.runtime import mocks, settings
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.stack import wait_for_rpcs

from steady_gke import stack
from steady_gke.data import has_unknown
from support.project import PATIENCE

# The outputs that one child hands to another as they are. All others are unknown, as in a preview.
_PASSED_ON = ("revision", "released", "converged", "email", "uniqueId", "before")
# With slashes, because an export takes a membership's id apart as a path.
_LINK = "link/to/an/output/of/"
# Between the URN and the output. A name may hold a "#".
_OUTPUT = "=>"


@dataclass(frozen=True)
class Goal:
    urn: str
    type: str
    provider: object
    """One of the product's providers; None for a plugin's resource."""
    props: dict
    after: frozenset[str]
    fed_by: dict[str, frozenset[str]]
    """For each property, the resources that it is computed from."""
    retained: bool
    parent: str

    def resolve(self, state):
        """The properties, with the values of the resources in `state`."""

        def follow(value):
            if isinstance(value, str) and value.startswith(_LINK):
                urn, _, output = value.removeprefix(_LINK).rpartition(_OUTPUT)
                return state[urn].id if output == "id" else state[urn].outputs[output]
            if isinstance(value, dict):
                return {key: follow(item) for key, item in value.items()}
            return [follow(item) for item in value] if isinstance(value, list) else value

        return self.props | {key: follow(self.props[key]) for key in self._linked}

    @functools.cached_property
    def awaited(self):
        """The resources whose outputs it takes. The program waits for them, even if the engine is not told."""
        return frozenset(re.findall(f"{_LINK}(.*?){_OUTPUT}", json.dumps(self.props)))

    @functools.cached_property
    def _linked(self):
        return [key for key, value in self.props.items() if _LINK in repr(value)]


def _number(text):
    return int(float(text)) if float(text).is_integer() else float(text)


class _Recorder(mocks.MockMonitor):
    def __init__(self):
        super().__init__(None)
        self.goals = {}

    def make_urn(self, parent, type_, name):
        lineage = parent.split("::")[2] if parent else "pulumi:pulumi:Stack"
        qualified = type_ if lineage == "pulumi:pulumi:Stack" else f"{lineage}${type_}"
        return f"urn:pulumi:{settings.get_stack()}::{settings.get_project()}::{qualified}::{name}"

    def RegisterResource(self, request):
        urn = self.make_urn(request.parent, request.type, request.name)
        if not request.custom:
            return resource_pb2.RegisterResourceResponse(urn=urn)
        props = json.loads(json_format.MessageToJson(request.object, indent=None), parse_float=_number)
        pickled = props.pop("__provider", None)
        provider = pickle.loads(base64.b64decode(pickled)) if pickled else None
        assert not (provider and has_unknown(props)), f"{urn} takes an output that is not in _PASSED_ON: {props}"
        fed_by = {key: frozenset(each.urns) for key, each in request.propertyDependencies.items()}
        after = frozenset(request.dependencies)
        self.goals[urn] = Goal(
            urn, request.type, provider, props, after, fed_by, request.retainOnDelete, request.parent
        )
        outputs = struct_pb2.Struct()
        outputs.update({name: f"{_LINK}{urn}{_OUTPUT}{name}" for name in _PASSED_ON})
        return resource_pb2.RegisterResourceResponse(urn=urn, id=f"{_LINK}{urn}{_OUTPUT}id", object=outputs)


def forget_last_program():
    """A program that failed leaves Outputs of its own event loop behind."""
    settings.SETTINGS.outputs.clear()
    settings.SETTINGS.rpc_manager.clear()
    settings.set_root_resource(None)


def _at_once(_executor, function, *arguments):
    """The recorder never blocks, so it needs no threads."""
    future = asyncio.get_running_loop().create_future()
    future.set_result(function(*arguments))
    return future


@functools.cache
def goals_of(config, stack_name):
    """By URN."""
    recorder = _Recorder()

    async def run():
        asyncio.get_running_loop().run_in_executor = _at_once
        quiet = logging.Logger("quiet", logging.CRITICAL)
        forget_last_program()
        mocks.set_mocks(None, "steady-gke", stack_name, preview=True, logger=quiet, monitor=recorder)
        stack.declare({"clusters": {"shop": config.inputs()}}, Path())
        await asyncio.wait_for(wait_for_rpcs(), PATIENCE)
        settings.reset_options()
        settings.set_root_resource(None)

    contextvars.copy_context().run(asyncio.run, run())
    return dict(sorted(recorder.goals.items()))
