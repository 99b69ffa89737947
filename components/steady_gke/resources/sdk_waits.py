"""Shortens two of the waits in a Pulumi program. Neither changes what a run does."""

import asyncio
from typing import Any

from pulumi.runtime import settings
from pulumi.runtime.proto import resource_pb2, resource_pb2_grpc


def start_provider_host() -> None:
    """Has the engine start the dynamic providers' host now, and not only at the first dynamic resource.

    Any function call for a package starts its default provider. The host has no functions, so the call itself fails.
    """
    monitor = settings.get_monitor()
    if isinstance(monitor, resource_pb2_grpc.ResourceMonitorStub):
        call = monitor.Invoke.future(resource_pb2.ResourceInvokeRequest(tok="pulumi-python:dynamic:start"))
        # gRPC cancels a call that nothing refers to.
        call.add_done_callback(lambda _: None)


def wait_as_for_an_rpc(future: "asyncio.Future[Any]") -> None:
    """Has the SDK await the future when the program ends. With no RPC to await, it rescans all Outputs as each ends."""
    if manager := getattr(settings, "_get_rpc_manager", None):
        manager().rpcs.append(future)
