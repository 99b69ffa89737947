"""What all the child resources of one component share, and the base class of the dynamic ones."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

import pulumi
from pulumi import dynamic

from steady_gke.data import Json
from steady_gke.providers.reference import ProviderReference
from steady_gke.resources import skipped
from steady_gke.resources.deferred import once_created
from steady_gke.resources.gcp_provider import Caller
from steady_gke.resources.program import program
from steady_gke.resources.retention import Retention
from steady_gke.resources.traced import with_secrets
from steady_gke.stored.this_run import THIS_RUN

Inputs = TypeVar("Inputs", bound=Mapping[str, object])
After = pulumi.Resource | pulumi.Output[Any]
"""An item of `depends_on`."""


@dataclass(frozen=True)
class ComponentContext:
    parent: pulumi.ComponentResource
    name: str
    """The component's name. Children whose names start with it follow the component's aliases."""
    cluster_ref: pulumi.Input[Json]
    """The cluster's project, location and name."""
    timeouts: dict[str, int]
    caller: Caller
    unit: int | None
    """The children's unit in the program's work graph. Without one, their failure stops the run at once."""
    after: Sequence[pulumi.Resource] | pulumi.Input[Any] = ()
    retain: bool | None = None
    created_once: list[str] = field(default_factory=list)
    """The names of the pulumi-gcp resources whose second create would fail. A component's contexts share the list."""

    @classmethod
    def of(
        cls,
        parent: pulumi.ComponentResource,
        name: str,
        opts: pulumi.ResourceOptions | None,
        cluster_ref: pulumi.Input[Json],
        timeouts: dict[str, int],
        unit: int | None,
    ) -> "ComponentContext":
        """Returns a component's context, with `depends_on` and `retain_on_delete`: not every CLI hands those down."""
        opts = opts or pulumi.ResourceOptions()
        after = opts.depends_on or []
        return cls(parent, name, cluster_ref, timeouts, Caller.of(parent), unit, after, opts.retain_on_delete)

    def under(
        self, parent: pulumi.ComponentResource, name: str, timeouts: dict[str, int], unit: int
    ) -> "ComponentContext":
        """Returns the context of a component that this one holds."""
        return replace(self, parent=parent, name=name, timeouts=timeouts, unit=unit)

    def in_unit(self, unit: int | None) -> "ComponentContext":
        return replace(self, unit=unit)

    def options(self, *after: After, **more: Any) -> pulumi.ResourceOptions:
        """Returns new options for a child. The caller's would bring their aliases, `import_` and `ignore_changes`."""
        own = pulumi.ResourceOptions(parent=self.parent, depends_on=list(after))
        merged = pulumi.ResourceOptions.merge(own, pulumi.ResourceOptions(depends_on=self.after or []))
        more.setdefault("retain_on_delete", self.retain)
        return pulumi.ResourceOptions.merge(merged, pulumi.ResourceOptions(**more))

    def plugin_options(self, *after: After, **more: Any) -> pulumi.ResourceOptions:
        """Returns the options for a child of pulumi-gcp or pulumi-kubernetes, which takes its timeouts as an option."""
        if more.get("retain_on_delete") is True:
            more |= Retention().options
        deadlines = pulumi.CustomTimeouts(**{step: f"{seconds}s" for step, seconds in self.timeouts.items()})
        return self.options(*after, custom_timeouts=deadlines, **more)


async def _urn_under(parent: pulumi.Resource, type_: str, name: str) -> str:
    """Returns a child's URN. `pulumi.create_urn` would add a dependency on all the parent's children."""
    stack, project, parent_type, _ = str(await parent.urn.future()).split("::", 3)
    return f"{stack}::{project}::{parent_type}${type_}::{name}"


class Child(Generic[Inputs], dynamic.Resource):
    """A dynamic resource. A subclass names its type token, its provider and, as annotations, its outputs."""

    provider_class: ClassVar[str]
    """Its module under `providers`, and its name."""
    always_deletes_first: ClassVar[bool | None] = True
    """Creating first would find the old cloud object by its mark, and then delete it. None leaves it to `diff`."""

    def __init__(
        self,
        context: ComponentContext,
        name: str,
        inputs: Inputs,
        *,
        last: bool = False,
        this_run: dict[str, Any] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        """`last` says that the context's unit of work is done when this resource is."""
        unit, graph = context.unit, program().work_graph
        work = {} if unit is None else {"unit": asyncio.ensure_future(graph.describe(unit, last=last))}
        outputs = [key for key in type(self).__annotations__ if key not in inputs]
        props = {
            **dict.fromkeys(outputs),
            "row": asyncio.ensure_future(_urn_under(context.parent, f"pulumi-python:{self._resource_type_name}", name)),
            "connection": context.caller.connection,
            "cluster": context.cluster_ref,
            "timeouts": context.timeouts,
            THIS_RUN: {**work, **context.caller.this_run, **(this_run or {})},
            **inputs,
        }
        opts = opts or context.options()
        if provider := context.caller.provider:
            # A delete reads the provider's entry in state, which must therefore outlast this resource.
            opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(depends_on=[provider]))
        opts.delete_before_replace = self.always_deletes_first
        super().__init__(ProviderReference(self.provider_class), name, with_secrets(props), opts)
        skipped.watch(self)
        for key in type(self).__annotations__:
            setattr(self, key, once_created(self, getattr(self, key)))
