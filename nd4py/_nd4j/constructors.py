"""The constructor and the properties of an op's class, derived from its `OpDef`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import REQUIRED
from nd4py._ir.graph import Trace
from nd4py._nd4j.arg_mapping import get_arg_mapping
from nd4py._nd4j.differential_function import SYNONYMS
from nd4py._prims.opdef import OP_REGISTRY, LossReduce, OpDef
from nd4py._prims.signatures import Parameter, make_signature

if TYPE_CHECKING:
    from nd4py._nd4j.dynamic_custom_op import DynamicCustomOp


def is_graph(x: Any) -> bool:
    """Return whether `x` is a `SameDiff` graph, not a trace or anything else."""
    return isinstance(x, Trace) and x._is_named


def accept_graph_first(constructor: Callable[..., None]) -> Callable[..., None]:
    """Let a constructor take its keyword `sd` as the first argument instead, as ND4J's do."""

    @functools.wraps(constructor)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> None:
        place = 1 if len(args) > 1 and isinstance(args[0], str | None) else 0  # after an op's name
        if args and is_graph(args[place]):
            if kwargs.get("sd") is not None:
                raise TypeError(f"{type(self).__name__}: got sd twice, by position and by name")
            kwargs["sd"], args = args[place], args[:place] + args[place + 1 :]
        constructor(self, *args, **kwargs)

    return wrapper


def list_constructor_parameters(opdef: OpDef) -> list[Parameter]:
    """Return an op's parameters with the inputs in ND4J's order."""
    inputs = [p for p in opdef.parameters if p.is_input]
    return [*(inputs[place] for place in opdef.nd4j.order or range(len(inputs))), *opdef.attributes]


def make_property(name: str) -> property:
    return property(
        lambda op: op.get_value(name),
        lambda op, value: op.set_value_for(name, value),
        doc=f"The op's setting `{name}`.",
    )


class ConstructorSignature:
    """Shows `help` and `inspect` a constructor's real parameters."""

    def __get__(self, _op: Any, kind: type[DynamicCustomOp]) -> Any:
        if kind._op_name is None:
            return None
        own = make_signature(
            list_constructor_parameters(OP_REGISTRY[kind._op_name]), by_keyword=False
        )
        sd = inspect.Parameter("sd", inspect.Parameter.KEYWORD_ONLY, default=None)
        return own.replace(parameters=[*own.parameters.values(), sd])


@accept_graph_first
def construct(op: DynamicCustomOp, *args: Any, sd: Any = None, **kwargs: Any) -> None:
    """Take the op's inputs and attributes, or nothing at all."""
    if op._op_name is None:
        raise TypeError(
            f"{type(op).__name__} is abstract: use one of its subclasses, such as HuberLossBp"
        )
    op._reset()
    if not args and not kwargs:
        op._take_inputs([], sd)
        return
    opdef = op._get_opdef()
    parameters = list_constructor_parameters(opdef)
    if args and isinstance(args[0], LossReduce):  # as in ND4J's constructors with a graph
        args = *args[1:4], args[0], *args[4:]
    for theirs, ours in SYNONYMS.items():
        if theirs in kwargs and ours not in kwargs:
            kwargs[ours] = kwargs.pop(theirs)
    try:
        bound = make_signature(parameters, by_keyword=False).bind_partial(*args, **kwargs).arguments
    except TypeError:
        raise TypeError(
            f"{type(op).__name__}: takes {', '.join(p.name for p in parameters)}, got {len(args)} by "
            f"position and {list(kwargs)} by name"
        ) from None
    values = {p.name: p.default for p in parameters} | bound
    if missing := [name for name, value in values.items() if value is REQUIRED]:
        raise TypeError(f"{type(op).__name__}: needs {', '.join(missing)}, got too few arguments")
    inputs: list[Any] = []
    lengths = set()
    for p in (p for p in parameters if p.is_input):
        value = values[p.name]
        if value is None and not (p.choices and op._none_is_default):
            raise TypeError(f"{op}: {p.name} must be an array, got None")
        if p.kind != "input" and not isinstance(value, Iterable):
            raise TypeError(f"{op}: {p.name} must be a list of arrays, got {value!r}")
        group = [p.choices[0] if value is None else value] if p.kind == "input" else list(value)
        lengths |= {len(group)} if p.kind != "input" else set()
        inputs += group
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError(
            f"{op}: its lists of arrays must be equally long and not empty, got lengths {sorted(lengths)}"
        )
    op._set_properties({p.name: values[p.name] for p in opdef.attributes})
    if not any(p.kind == "dtype" and p.name in bound for p in opdef.attributes):
        op.d_arguments.clear()  # as in ND4J, `add_d_argument` may still choose the type
    op._take_inputs(inputs, sd)


def add_properties(kind: type[DynamicCustomOp]) -> None:
    """Give a class a property for each setting of its op."""
    for setting in get_arg_mapping(kind._op_name).property_names():
        for attribute in (
            setting,
            *(theirs for theirs, ours in SYNONYMS.items() if ours == setting),
        ):
            setattr(kind, attribute, make_property(setting))
