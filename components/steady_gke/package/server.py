"""The gRPC server that constructs a component when the engine asks for one."""

import asyncio
import json
import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc
import pulumi
from pulumi.provider import ConstructResult, Provider
from pulumi.provider.server import ProviderServicer
from pulumi.resource import DependencyResource
from pulumi.runtime import config, proto, settings
from pulumi.runtime._grpc_settings import _GRPC_CHANNEL_OPTIONS
from pulumi.runtime.proto import provider_pb2_grpc
from pulumi.runtime.stack import wait_for_rpcs

from steady_gke import Cluster, NodePool
from steady_gke.package import arguments
from steady_gke.package.components import COMPONENTS, outputs_of
from steady_gke.package.ordering import Arrivals, PoolsByName
from steady_gke.package.schema import package_schema, version
from steady_gke.package.yaml_program import YamlProgram
from steady_gke.resources import skipped
from steady_gke.resources.deferred import explained
from steady_gke.resources.program import program

# A registration holds a thread until its resource is ready, and asyncio's default is a handful. They start when needed.
_THREADS = 1024
_POLL_SECONDS = 1.0


class _Servicer(ProviderServicer):
    """One serves one run of one program."""

    def __init__(self, engine: str) -> None:
        super().__init__(Provider(version()), [], engine)
        self._root: pulumi.Resource | None = None
        self._constructed: dict[str, pulumi.Resource] = {}
        self._arrivals = Arrivals()
        self._pools = PoolsByName()

    @cached_property
    def _yaml(self) -> YamlProgram:
        return YamlProgram(Path.cwd())

    async def GetSchema(self, request: Any, context: Any) -> Any:
        return proto.GetSchemaResponse(schema=json.dumps(package_schema()))

    async def Construct(self, request: Any, context: Any) -> Any:
        try:
            return await self._construct(request, context)
        except pulumi.RunError as error:
            message = str(error)
        except Exception:
            message = traceback.format_exc()
        return await context.abort(grpc.StatusCode.UNKNOWN, message)

    async def _construct(self, request: Any, context: Any) -> Any:
        await self._enter_program(request)
        if (kind := COMPONENTS.get(request.type)) is None:
            raise pulumi.RunError(f"{request.type} is not one of {', '.join(COMPONENTS)}.")
        await self._arrivals.turn((kind is not Cluster, request.type, request.name))
        with explained():
            inputs = self._yaml.as_written(kind.__name__, request.name, arguments.inputs_of(request, self._constructed))
        if kind is NodePool:
            self._pools.add(request.name, inputs)
        component = kind(request.name, inputs, arguments.options_of(request, self._constructed))
        with explained():
            self._pools.check(program().clusters)
        # First, so that a failure is the one that a Python program would report.
        await wait_for_rpcs(await_all_outstanding_tasks=False)
        response = await self._construct_response(ConstructResult(component.urn, outputs_of(component)))
        skipped.refuse(program().skipped)
        self._constructed[response.urn] = component
        return response

    async def _enter_program(self, request: Any) -> None:
        """Gives this request's task the SDK's settings. The components find each other by their common root."""
        settings.reset_options(
            organization=request.organization or "organization",
            project=request.project,
            stack=request.stack,
            parallel=request.parallel or None,
            engine_address=self.engine_address,
            monitor_address=request.monitorEndpoint,
            preview=request.dryRun,
        )
        await settings._load_monitor_feature_support()  # type: ignore[no-untyped-call]
        config.set_all_config(dict(request.config), list(request.configSecretKeys))
        stack = f"urn:pulumi:{request.stack}::{request.project}::pulumi:pulumi:Stack::{request.project}-{request.stack}"
        self._root = self._root or DependencyResource(stack)
        settings.set_root_resource(self._root)


async def serve(engine: str) -> None:
    """Serves until the engine ends this process, or dies."""
    parent = os.getppid()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    server = grpc.aio.server(options=_GRPC_CHANNEL_OPTIONS)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(_Servicer(engine), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    while os.getppid() == parent:
        await asyncio.sleep(_POLL_SECONDS)
    # An orderly exit would wait for the threads, which wait for the engine.
    os._exit(1)
