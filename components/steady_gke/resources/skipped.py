"""Fails the program if `--continue-on-error` has gone past one of our resources. The engine then deletes nothing.

It would delete an old cluster although its successor was skipped. A current CLI tells no provider of a skip, and the
SDK shows it like a create that `--target` has left out. So this reads the engine's own responses.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import pulumi
from pulumi.runtime import settings
from pulumi.runtime.proto import resource_pb2, resource_pb2_grpc

from steady_gke.errors import Diagnosis, Failure, Kind
from steady_gke.resources.deferred import explained
from steady_gke.resources.program import program
from steady_gke.stored.this_run import THIS_RUN


def watch(resource: pulumi.Resource) -> None:
    """Fails the program if this is the first resource that fails or is skipped, once all independent work is done."""
    monitor, skipped = settings.get_monitor(), program().skipped
    if pulumi.runtime.is_dry_run() or not isinstance(monitor, resource_pb2_grpc.ResourceMonitorStub):
        return
    if not isinstance(monitor.RegisterResource, partial):
        monitor.RegisterResource = partial(_register, monitor.RegisterResource, skipped)
    resource.urn.apply(lambda urn: _refuse_at_the_end(skipped) if skipped[:1] == [urn] else None)


def _register(register: Callable[..., Any], skipped: list[str], request: Any, **options: Any) -> Any:
    response = register(request, **options)
    # A skip returns the inputs unchecked, while `--target` returns none. `check` removes THIS_RUN.
    if THIS_RUN in request.object and (
        response.result != resource_pb2.Result.SUCCESS or (response.unknown and THIS_RUN in response.object)
    ):
        skipped.append(response.urn)
    return response


async def _refuse_at_the_end(skipped: list[str]) -> None:
    rpcs = settings._get_rpc_manager().rpcs
    while running := [each for each in map(asyncio.ensure_future, rpcs) if not each.done()]:
        await asyncio.wait(running)
    refuse(skipped)


def refuse(skipped: list[str]) -> None:
    if not skipped:
        return
    type_, name = skipped[0].split("::", 3)[2:]
    kind = type_.rpartition(":")[2]
    summary = f"What the program no longer has is kept, because {kind} {name} failed or was skipped."
    next_step = "Fix this run's first failure and run `pulumi up` again. It deletes once all else has succeeded."
    with explained():
        raise Failure(Diagnosis(Kind.PROTECTED, summary, next_step=next_step))
