"""Runs a program's components in this process, and records what they register with the engine."""

import asyncio
import contextvars
import logging
from dataclasses import dataclass, field

from google.protobuf import json_format, struct_pb2
from pulumi.runtime import mocks, set_all_config, settings
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.stack import wait_for_rpcs

from campaign.program import _at_once, forget_last_program
from steady_gke.data import dig
from support.project import PATIENCE

# With slashes, because an output takes a membership's id apart as a path.
_ID = "projects/acme-demo/locations/global/things/one"


@dataclass
class Declared:
    requests: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    result: object = None

    def request(self, kind, name=""):
        (found,) = (each for each in self.requests if each.type.endswith(f":{kind}") and each.name.endswith(name))
        return found

    def props(self, kind, name=""):
        return json_format.MessageToDict(self.request(kind, name).object)


class _Monitor(mocks.MockMonitor, logging.Handler):
    """Answers as a preview does, with ids. `inherits` is what each Preflight decides, and None as for a new pool."""

    def __init__(self, declared, inherits):
        mocks.MockMonitor.__init__(self, None)
        logging.Handler.__init__(self, logging.WARNING)
        self._declared, self._inherits = declared, inherits

    def emit(self, record):
        self._declared.warnings.append(record.getMessage())

    def RegisterResource(self, request):
        # The SDK lists them in the order of a set.
        for urns in (request.dependencies, *(each.urns for each in request.propertyDependencies.values())):
            urns.sort()
        self._declared.requests.append(request)
        outputs = struct_pb2.Struct()
        if request.type.endswith(":Preflight"):
            has_offer = bool(dig(json_format.MessageToDict(request.object), "this_run.inheritance.offer"))
            outputs["inherits"] = has_offer if self._inherits is None else self._inherits
        urn = self.make_urn(request.parent, request.type, request.name)
        self.resources[urn] = self.ResourceRegistration(urn, _ID, json_format.MessageToDict(request.object))
        return resource_pb2.RegisterResourceResponse(urn=urn, id=_ID if request.custom else "", object=outputs)


def declare(program, *, inherits=None, config=None):
    declared = Declared()

    async def run():
        asyncio.get_running_loop().run_in_executor = _at_once
        monitor, logger = _Monitor(declared, inherits), logging.Logger("program")
        logger.addHandler(monitor)
        forget_last_program()
        mocks.set_mocks(None, "shops", "dev", preview=True, logger=logger, monitor=monitor)
        set_all_config(config or {})
        try:
            declared.result = program()
            if asyncio.iscoroutine(declared.result):
                declared.result = await declared.result
        finally:
            try:
                await asyncio.wait_for(wait_for_rpcs(), PATIENCE)
            finally:
                set_all_config({})
                settings.reset_options()
                forget_last_program()

    contextvars.copy_context().run(asyncio.run, run())
    return declared
