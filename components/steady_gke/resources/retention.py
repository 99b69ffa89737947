"""Tells the `retain_on_delete` that steady-gke gives a plugin's resource from one that the program asks for."""

import asyncio

import pulumi
from pulumi.runtime.proto import resource_pb2

from steady_gke.data import Json
from steady_gke.resources import final_options
from steady_gke.resources.engine_transforms import Watcher

# True to the SDK, but not the object that a transformation would set.
_OURS = 1


class Retention:
    """Keeps `retain_on_delete` on one resource, whatever the program's transformations and transforms make of it."""

    def __init__(self) -> None:
        self._protected_by_transform = False
        self._by_transformation = False
        self.by_transform = False
        """Whether a transform has set the option. That is known once the resource's URN is."""

    @property
    def options(self) -> Json:
        return {"retain_on_delete": _OURS, "transformations": [self._queue_last]}

    @property
    def by_transformation(self) -> pulumi.Output[bool]:
        """Whether a transformation has set the option. An `apply` runs only once the resource is declared."""
        return pulumi.Output.from_input(None).apply(lambda _: self._by_transformation)

    def is_asked_for(self, resource: pulumi.Resource) -> pulumi.Output[bool]:
        """Returns whether either has, without a dependency on the resource."""
        urn: pulumi.Output[str | None] = pulumi.Output.from_input(resource.urn.future())
        return urn.apply(lambda _: self._by_transformation or self.by_transform)

    def protect_too(self, confirmation: pulumi.Resource) -> None:
        """Has a transform that protects the resource protect its confirmation, which is deleted first."""
        final_options.of(confirmation).protect_with = lambda: self._protected_by_transform

    def _queue_last(self, args: pulumi.ResourceTransformationArgs) -> None:
        # A resource's own transformations run before those of its parents and of the stack.
        args.resource._transformations.append(self._note)

    def _note(self, args: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult:
        self._by_transformation = args.opts.retain_on_delete is True
        opts = pulumi.ResourceOptions.merge(args.opts, pulumi.ResourceOptions(retain_on_delete=True))
        # The SDK reads its copy only after the resource's dependencies, so `clear` is in time if that is this object.
        vars(opts)["_copy"] = lambda: opts

        def clear(followed: "asyncio.Future[Watcher | None]") -> None:
            """Leaves the option to the last step, which can then tell whether a transform has set it."""
            if not (followed.cancelled() or followed.exception()) and followed.result():
                opts.retain_on_delete = None

        assert opts.parent is not None
        owner = final_options.of(opts.parent)
        final_options.follow(owner, opts.parent, args.type_, args.name, self._after_transforms).add_done_callback(clear)
        return pulumi.ResourceTransformationResult(args.props, opts)

    def _after_transforms(self, request: resource_pb2.TransformRequest) -> None:
        self.by_transform |= request.options.retain_on_delete
        self._protected_by_transform = request.options.protect
        request.options.retain_on_delete = True
