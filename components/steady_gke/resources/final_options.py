"""`retain_on_delete` and `protect` as they are after all transformations and transforms.

They pass from a component to its children, which not every CLI sees to, and to the claims that do the deleting.
"""

import asyncio
import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary, proxy

import pulumi
from pulumi.runtime import settings
from pulumi.runtime.proto import resource_pb2

from steady_gke.resources.engine_transforms import Step, Watcher, watcher_for

_COMPONENT = "steady-gke:index:"
_CHILD = "pulumi-python:dynamic/steady-gke:"
_CLAIM_OF = {"ControlPlane": "ClusterClaim", "Pool": "PoolClaim", "Membership": "MembershipClaim", "Mesh": "MeshClaim"}
_INPUTS_UNSEEN = (
    "A transformation or transform sets inputs that have no effect here. Only `transformations` see a component's "
    "inputs, and a Cluster's pools and identities have theirs among the Cluster's."
)


@dataclass
class Final:
    """The options of a component or a dynamic child. They are final once its URN is known."""

    type: str
    name: str
    retain: bool
    watcher: "asyncio.Future[Watcher | None]"
    parent: "Final | None" = None
    protect: bool = False
    """Whether only a transform protects it. The SDK itself hands down a `protect` that it knows of."""
    protect_with: Callable[[], bool] = bool
    """Says whether a resource that it depends on, and would delete, is protected."""
    children: "dict[tuple[str, str], Final]" = field(default_factory=dict, repr=False)

    def step(self, resource: pulumi.Resource) -> Step:
        return partial(self._after_transforms, proxy(resource))

    def _after_transforms(self, resource: pulumi.Resource, request: resource_pb2.TransformRequest) -> None:
        options = request.options
        if self.parent and self.parent.retain:
            options.retain_on_delete = True
        if (self.parent and self.parent.protect) or self.protect_with():
            options.protect = True
        self.retain |= options.retain_on_delete
        self.protect |= options.protect and not resource._protect
        self.refuse_if_claim_would_delete()
        # Those that the program gave the component itself have become inputs, and are not sent.
        asked = {"ignore_changes": options.ignore_changes, "custom_timeouts": options.custom_timeouts.ByteSize()}
        for name in (name for name, value in asked.items() if value and self.parent is None):
            pulumi.log.warn(f"{self.name}: The option `{name}` has no effect from a transform. Use a transformation.")
        if not request.custom and request.properties.fields:
            pulumi.log.warn(f"{self.name}: {_INPUTS_UNSEEN}")

    def refuse_if_claim_would_delete(self) -> None:
        kind = self.type.removeprefix(_CHILD)
        claim = self.parent.children.get((_CHILD + _CLAIM_OF.get(kind, ""), self.name)) if self.parent else None
        if self.retain and claim and not claim.retain:
            raise pulumi.RunError(
                f"The option `retain_on_delete` is set on the {kind} {self.name} alone, so its claim would still "
                "delete it. Set the option on the component."
            )


_finals: WeakKeyDictionary[pulumi.Resource, Final] = WeakKeyDictionary()


def watch(
    component: pulumi.ComponentResource, type_: str, name: str, opts: pulumi.ResourceOptions
) -> pulumi.ResourceOptions:
    """Starts to follow a component that the user declares. Returns its options, which wait until that is set up."""
    watcher = asyncio.ensure_future(watcher_for(opts))
    final = _finals[component] = Final(type_, name, bool(opts.retain_on_delete), watcher)
    is_set_up = follow(final, opts.parent or settings.get_root_resource(), type_, name, final.step(component))

    async def once_set_up() -> list[pulumi.Resource]:
        await is_set_up
        return []

    nothing = asyncio.ensure_future(once_set_up())
    own, waiting = pulumi.ResourceOptions(depends_on=opts.depends_on), copy.copy(opts)
    waiting.depends_on = own.merge(pulumi.ResourceOptions(depends_on=nothing)).depends_on
    return waiting


def settle(args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult | None:
    """The last transformation of whatever a component holds. It leaves the user's own resources alone."""
    parent = _finals.get(args.opts.parent) if args.opts.parent else None
    if parent is None or not args.type_.startswith((_COMPONENT, _CHILD)):
        return None
    retain = bool(args.opts.retain_on_delete or parent.retain)
    final = Final(args.type_, args.name, retain, parent.watcher, parent)
    _finals[args.resource] = parent.children[args.type_, args.name] = final
    final.refuse_if_claim_would_delete()
    follow(final, args.opts.parent, args.type_, args.name, final.step(args.resource))
    props = args.props
    if props and args.type_.startswith(_COMPONENT):
        pulumi.log.warn(f"{args.name}: {_INPUTS_UNSEEN}")
        props = {}
    opts = copy.copy(args.opts)
    opts.retain_on_delete = retain or opts.retain_on_delete
    return pulumi.ResourceTransformationResult(props, opts)


def follow(
    owner: Final, parent: pulumi.Resource | None, type_: str, name: str, step: Step
) -> "asyncio.Future[Watcher | None]":
    """Has `step` run when the engine transforms this resource. `owner` is the resource or its component."""

    async def add() -> Watcher | None:
        if watcher := await owner.watcher:
            urn = str(await parent.urn.future()) if parent else ""
            watcher.steps.setdefault((type_, name), {})[urn] = step
        return watcher

    return asyncio.ensure_future(add())


def of(component: pulumi.Resource) -> Final:
    return _finals[component]


def is_retained(resource: pulumi.Resource | None) -> bool:
    """Returns whether it is one of our components, and has `retain_on_delete`. The SDK forgets that of any other."""
    return resource is not None and resource in _finals and _finals[resource].retain


def once_registered(component: pulumi.Resource) -> pulumi.Output[Final]:
    """Returns the component's final options, without a dependency on it."""

    async def final() -> Final:
        await component.urn.future()
        return of(component)

    return pulumi.Output.from_input(asyncio.ensure_future(final()))
