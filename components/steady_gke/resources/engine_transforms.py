"""Shows the options of our resources as the engine has them after the program's `transforms`, which the SDK never sees.

The engine runs a resource's own transforms, then its parents', then the stack's in the order of their registration.
So a stack transform of ours comes last. This uses private names of the SDK, to edit the engine's message itself: the
SDK's own translation would rewrite every property and option. A program without transforms pays nothing.

The program's transforms are also shown each child under its long name, as its `transformations` are.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import pulumi
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from pulumi.runtime import settings
from pulumi.runtime._callbacks import _CallbackServicer
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import resource_pb2

from steady_gke.resources.program import program

KEEPING = ("retain_on_delete", "protect")
"""The options that count whether they are set under a child's long name or under its short one."""
Step = Callable[[resource_pb2.TransformRequest], None]
"""It may edit the request's options."""


@dataclass(frozen=True)
class _UnderLongName:
    """Stands in for the SDK's callback of one of the program's transforms."""

    callback: Callable[[bytes], Awaitable[Any]]
    long_names: Mapping[tuple[str, str], str]

    async def __call__(self, message: bytes) -> Any:
        short = await self.callback(message)
        try:
            request = resource_pb2.TransformRequest.FromString(message)
        except DecodeError:
            # The SDK keeps the transforms of invokes in the same table.
            return short
        long_name = self.long_names.get((request.type, request.name))
        # A resource of the program's own can have a child's type and name, but lacks its alias.
        if long_name is None or all(each.spec.name != long_name for each in request.options.aliases):
            return short
        request.name = long_name
        response = await self.callback(request.SerializeToString())
        for option in KEEPING:
            if getattr(short.options, option) and not getattr(request.options, option):
                setattr(response.options, option, True)
        # Without its aliases, the child would be created again and then deleted.
        lost = [each for each in request.options.aliases if each not in response.options.aliases]
        response.options.aliases.extend(lost)
        return response


class Watcher:
    """One stack transform. It serves the components that are declared until the program adds a transform."""

    def __init__(self, server: Any) -> None:
        self.steps: dict[tuple[str, str], dict[str, Step]] = {}
        """By a resource's type and name, and then by its parent's URN."""
        self._long_names = program().long_names
        callback = server.register_transform(lambda _: None)
        server._callbacks[callback.token] = self._transform
        self.transforms_seen = _count_transforms()
        # In a thread, because the engine answers only between two callbacks, which run on this event loop.
        self.registered = asyncio.ensure_future(asyncio.to_thread(server._monitor.RegisterStackTransform, callback))

    async def _transform(self, message: bytes) -> resource_pb2.TransformResponse:
        request = resource_pb2.TransformRequest.FromString(message)
        if not request.custom:
            self._show_long_names()
        for parent, step in self.steps.get((request.type, request.name), {}).items():
            # An old CLI names no parent. Namesakes then share their steps, which only ever keep more.
            if request.parent in ("", parent):
                step(request)
        return resource_pb2.TransformResponse(properties=request.properties, options=request.options)

    def _show_long_names(self) -> None:
        """Runs for each component. By then the SDK has every transform that can reach its children."""
        for server in _servers():
            for token in server._transforms.values():
                callback = server._callbacks[token]
                if not isinstance(getattr(callback, "__self__", callback), Watcher | _UnderLongName):
                    server._callbacks[token] = _UnderLongName(callback, self._long_names)


def _servers() -> list[_CallbackServicer]:
    """The SDK starts a callback server for each task that registers a transform."""
    loop = asyncio.get_running_loop()
    return [server for server in list(_CallbackServicer._servicers) if server._loop is loop]


def _count_transforms() -> int:
    return sum(len(server._transforms) for server in _servers())


_latest: WeakKeyDictionary[object, Watcher] = WeakKeyDictionary()


async def watcher_for(opts: pulumi.ResourceOptions) -> Watcher | None:
    """Returns the watcher for a component with these options, or None if no transform can reach it."""
    if opts.parent:
        # A parent's transforms are known once it is registered.
        await opts.parent.urn.future()
    root = settings.get_root_resource()
    if root is None or isinstance(settings.get_monitor(), MockMonitor) or not (opts.transforms or _count_transforms()):
        return None
    server = await settings._get_callbacks()
    if root not in _latest or _latest[root].transforms_seen != _count_transforms():
        _latest[root] = Watcher(server)
    watcher = _latest[root]
    await watcher.registered
    return watcher
