"""Applies a component's transformations and options to its arguments, and registers it."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import pulumi
from pulumi.runtime import settings

from steady_gke.data import Json
from steady_gke.errors import InvalidInput, Problem
from steady_gke.inputs.parsing.schema import fields_of
from steady_gke.resources import final_options
from steady_gke.resources.deferred import copied, explained, without_outputs
from steady_gke.resources.former_names import with_aliases_for_children
from steady_gke.resources.options import AsInput, Edit, NoEffect, Refused, Warned, in_snake_case, options_set
from steady_gke.resources.transformations import for_children, transformed

# Earlier releases ignored what a transformation made of the inputs. Adding to these can replace or delete nothing.
_TRANSFORMABLE = ("cluster_resource_labels", "labels", "timeouts", "ignore_changes")


def _only_adds(own: object, edited: object) -> bool:
    if isinstance(own, Mapping) and isinstance(edited, Mapping):
        return all(item in edited.items() for item in own.items())
    if isinstance(own, list | tuple) and isinstance(edited, list | tuple):
        return all(item in edited for item in own)
    return own is None


class Declaration:
    """A component's arguments and options as they are in effect. `read` raises InvalidInput for bad arguments."""

    def __init__(
        self,
        component: pulumi.ComponentResource,
        type_: str,
        name: str,
        args: Mapping[str, Any],
        opts: pulumi.ResourceOptions | None,
        args_type: type,
        read: Callable[[Json], object],
    ) -> None:
        self._component, self._type, self._name = component, type_, name
        self._inputs, self._read = fields_of(args_type), read
        self._warnings: list[str] = []
        self.args, self.opts = dict(args), copy.copy(opts or pulumi.ResourceOptions())
        self._transformations = self._run_transformations()
        self._apply_options()
        if self.opts.retain_on_delete is None and final_options.is_retained(self.opts.parent):
            self.opts.retain_on_delete = True

    def register(self, opts: pulumi.ResourceOptions | None = None) -> None:
        """Registers the component, by default with `self.opts`. The transformations have run for it already."""
        component, opts = self._component, copy.copy(opts or self.opts)
        opts.transformations = None
        opts = with_aliases_for_children(self._type, self._name, opts) or opts
        handed_down = [*for_children(self._transformations), *(opts.transformations or ()), final_options.settle]
        opts.transformations = [lambda args: args.resource._transformations.clear()]
        opts = final_options.watch(component, self._type, self._name, opts)
        pulumi.ComponentResource.__init__(component, self._type, self._name, None, opts)
        component._transformations = handed_down
        for warning in self._warnings:
            pulumi.log.warn(warning, component)

    def with_secret_outputs(self, outputs: Mapping[str, pulumi.Output[Any]]) -> dict[str, pulumi.Output[Any]]:
        """Returns the component's outputs, with those in `additional_secret_outputs` as secrets."""
        listed = {in_snake_case(name) for name in self.opts.additional_secret_outputs or ()}
        for name in sorted(listed - outputs.keys()):
            message = f"`{name}` in the option `additional_secret_outputs` has no effect. There is no such output."
            pulumi.log.warn(message, self._component)
        return {name: pulumi.Output.secret(value) if name in listed else value for name, value in outputs.items()}

    def _run_transformations(self) -> list[pulumi.ResourceTransformation]:
        """Runs them as the SDK would, but before the arguments are read. Returns them."""
        parent = self.opts.parent or settings.get_root_resource()
        listed = (*(self.opts.transformations or ()), *(parent._transformations if parent else ()))
        chain = [each for each in listed if each is not final_options.settle]
        if not chain:
            return chain
        args = pulumi.ResourceTransformationArgs(self._component, self._type, self._name, self.args, self.opts)
        result = transformed(chain, args)
        props, self.opts = dict(result.props or {}), result.opts
        # A transformation from before they saw the arguments may return only what it adds.
        changed = {key: value for key, value in props.items() if value != copied(self.args.get(key))}
        self._try(Edit(f"A transformation's `{key}`", partial(self._set, key, changed[key])) for key in changed)
        return chain

    def _set(self, key: str, value: object, raw: Json) -> Json:
        if key not in self._inputs:
            raise NoEffect("This component has no such input.")
        if key not in _TRANSFORMABLE:
            allowed = ", ".join(name for name in _TRANSFORMABLE if name in self._inputs) or "none of its inputs"
            raise NoEffect(f"Set it in the arguments. A transformation can add to {allowed}.")
        if not _only_adds(raw.get(key), value):
            raise NoEffect("It changes or drops what the arguments set. A transformation can only add to that.")
        return {**raw, key: value}

    def _apply_options(self) -> None:
        refused = []
        for name, value, treatment in list(options_set(self.opts)):
            if isinstance(treatment, Refused):
                refused.append(Problem(f"{self._name}.opts.{name}", treatment.text))
            elif isinstance(treatment, Warned):
                self._warnings.append(f"The option `{name}` {treatment.text}")
            elif isinstance(treatment, AsInput):
                setattr(self.opts, name, None)
                if treatment.input in self._inputs:
                    self._try(treatment.edits(value))
                else:
                    self._warnings.append(f"The option `{name}` has no effect on this kind of component.")
        if refused:
            with explained():
                raise InvalidInput(refused)

    def _try(self, edits: Iterable[Edit]) -> None:
        """Makes each edit that leaves the arguments valid. The others only warn: earlier releases ran with them."""
        for edit in edits:
            try:
                edited = edit.apply(self.args)
                self._read(without_outputs(edited))
                self.args = edited
            except NoEffect as reason:
                self._warnings.append(f"{edit.source} has no effect. {reason}")
            except InvalidInput as invalid:
                self._warnings.append(f"{edit.source} has no effect. {invalid.problems[0]}")
