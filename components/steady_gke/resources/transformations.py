"""Runs the program's `transformations`. They see a child under its long name, by which a released program picks it."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial

import pulumi

from steady_gke.resources.deferred import copied
from steady_gke.resources.engine_transforms import KEEPING
from steady_gke.resources.naming import LongName
from steady_gke.resources.program import program

Args = pulumi.ResourceTransformationArgs
Result = pulumi.ResourceTransformationResult


def transformed(chain: Iterable[pulumi.ResourceTransformation], args: Args, name: str | None = None) -> Result:
    """Runs the chain as the SDK would, but on copies. It sees the resource under `name`, if that is given."""
    props, opts = copied(args.props), copy.copy(args.opts)
    vars(opts).update({key: list(value) for key, value in vars(opts).items() if isinstance(value, list)})
    for transformation in chain:
        if result := transformation(Args(args.resource, args.type_, name or args.name, props, opts)):
            if result.opts.parent is not args.opts.parent:
                raise pulumi.RunError(f"{args.name}: a transformation cannot change the option `parent`.")
            props, opts = result.props, copy.copy(result.opts)
    return Result(props, opts)


def for_children(chain: Sequence[pulumi.ResourceTransformation]) -> list[pulumi.ResourceTransformation]:
    """Returns what a component hands down in place of its chain. Ours, from an outer component, keep the short name."""
    ours = [each for each in chain if _is_ours(each)]
    return [partial(_under_long_name, [each for each in chain if each not in ours]), *ours]


def _is_ours(transformation: object) -> bool:
    function = transformation.func if isinstance(transformation, partial) else transformation
    return str(getattr(function, "__module__", "")).startswith(f"{__package__}.")


def _under_long_name(chain: Sequence[pulumi.ResourceTransformation], args: Args) -> Result | None:
    aliases = list(args.opts.aliases or ())
    long_name = next((each.name for each in aliases if isinstance(each, LongName)), None)
    if not isinstance(long_name, str):
        return transformed(chain, args) if chain else None
    program().long_names[args.type_, args.name] = long_name
    if not chain:
        return None
    result, short = transformed(chain, args, long_name), transformed(chain, args)
    for option in KEEPING:
        if getattr(short.opts, option) is True and getattr(args.opts, option) is not True:
            setattr(result.opts, option, True)
    # Without its aliases, the child would be created again and then deleted.
    kept = list(result.opts.aliases or ())
    result.opts.aliases = [*kept, *(each for each in aliases if all(each is not other for other in kept))]
    return result
