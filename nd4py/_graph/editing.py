"""Changes to a `SameDiff` graph."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import as_data_type
from nd4py._core.errors import DataTypeError, GraphError
from nd4py._graph.builder import (
    Name,
    forget_gradient,
    lift,
    make_output_names,
    name_constants,
    register_variable,
    unpack_arguments,
)
from nd4py._ir.constants import snapshot
from nd4py._ir.graph import Node, infer_specs, toposort
from nd4py._ir.trace_stack import SourceLocation
from nd4py._ir.variable import SDVariable, VariableType
from nd4py._prims.asserts import assert_shape, depend
from nd4py._prims.opdef import Attrs, DType
from nd4py._prims.shape import cast

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff


def _save_state(x: SDVariable) -> tuple[Any, ...]:
    return x._dtype, x._dims, x._constant, x._value, x._role


def _survives(array: Any, dtype: Any) -> bool:
    """Return whether a cast keeps every value."""
    back = cast(cast(array, dtype), array.dtype)
    return bool(((back == array) | (array != array)).all())


def _retype(x: SDVariable, dtype: Any) -> None:
    x._constant, x._value = (None if a is None else cast(a, dtype) for a in (x._constant, x._value))  # type: ignore[assignment]
    x._dtype = dtype


def _infer_again(node: Node, before: dict[SDVariable, tuple[Any, ...]]) -> None:
    moved = {
        before[x][0]: x.dtype for x in node.inputs if x in before and before[x][0] is not x.dtype
    }
    for x in node.inputs:
        is_number = x._role == "literal" and not x.ndim and x not in before
        if is_number and x.dtype in moved and moved[x.dtype].is_fp_type:
            before[x] = _save_state(x)
            _retype(x, moved[x.dtype])
    found = infer_specs(node.opdef, node.inputs, node.attrs)
    if len(found) != len(node.outputs):
        raise GraphError(
            f"{node.opdef.name}: must keep its {len(node.outputs)} outputs, got {len(found)}"
        )
    for x, spec in zip(node.outputs, found, strict=True):
        before[x] = _save_state(x)
        x._dtype, x._dims = spec


def copy_graph(sd: SameDiff) -> SameDiff:
    """Do the work of `SameDiff.dup`."""
    other = type(sd)()
    twins = {x: SDVariable._make(other, x.dtype, x._dims) for x in sd.variables()}
    for x, twin in twins.items():
        twin._constant, twin._weak, twin._role = x._constant, x._weak, x._role
        twin._value = copy.copy(x._value)
        register_variable(other, twin, x.name)
    for node in sd._nodes:
        location = SourceLocation(node.location.file, node.location.line, twins[node.outputs[0]])
        made = Node(node.opdef, [twins[x] for x in node.inputs], node.attrs, location)
        made.outputs = tuple(twins[x] for x in node.outputs)
        for twin in made.outputs:
            twin._node = made
        other._nodes.append(made)
    other._losses, other._outputs = ([twins[x] for x in part] for part in (sd._losses, sd._outputs))
    other._gradients, other._updates = (
        {twins[x]: twins[y] for x, y in part.items()} for part in (sd._gradients, sd._updates)
    )
    other._model_info = sd._model_info.translate(twins)
    other._training = None if sd._training is None else twins[sd._training]
    other._config = sd._config
    other._training_state, other._rng = copy.deepcopy((sd._training_state, sd._rng))
    return other


def convert_to_constant(sd: SameDiff, names: tuple[Any, ...]) -> None:
    """Do the work of `SameDiff.convert_to_constant`."""
    variables = _select_variables(sd, "convert_to_constant", names, VariableType.VARIABLE)
    _fix_sizes(sd, variables)
    for x in variables:
        x._constant, x._value, x._role = snapshot(x._value), None, ""
        sd._updates.pop(x, None)
        sd._training_state.get("variables", {}).pop(x.name, None)
    sd._functions.clear()


def convert_to_variable(sd: SameDiff, names: tuple[Any, ...]) -> None:
    """Do the work of `SameDiff.convert_to_variable`."""
    chosen = list(map(sd.get_variable, unpack_arguments(names)))
    variables = _select_variables(sd, "convert_to_variable", (chosen,), VariableType.CONSTANT)
    sd._model_info.check_not_folded("convert_to_variable", variables)
    defaults = list(filter(sd._model_info.has_default, chosen))
    with _edit(sd, [*variables, *defaults]):
        for x in variables:
            x._value, x._constant, x._role = asarray(x._constant, copy=True), None, ""
        for x in defaults:
            x._dims, x._role = x._value.shape, ""


def convert_data_types(sd: SameDiff, types: Mapping[Name, DType]) -> None:
    """Do the work of `SameDiff.convert_data_types`."""
    wanted = {
        sd.get_variable(name): as_data_type(dtype, "convert_data_types: each type")
        for name, dtype in types.items()
    }
    for x in wanted:
        if x._node is not None or x._role in ("training", "key"):
            raise GraphError(
                f"convert_data_types: needs a placeholder or a stored array, got {x!r}"
            )
    folded = (x for x in wanted if x in sd._model_info.folded)
    sd._model_info.check_not_folded(
        "convert_data_types", (x for x in folded if not _survives(x._constant, wanted[x]))
    )
    with _edit(sd, list(wanted)):
        for x, dtype in wanted.items():
            _retype(x, dtype)
    for x in wanted:
        sd._training_state.get("variables", {}).pop(x.name, None)


def add_update(sd: SameDiff, variable: Name, value: Any) -> None:
    """Do the work of `SameDiff.add_update`."""
    (x,) = _select_variables(sd, "add_update", (variable,), VariableType.VARIABLE, strict=True)
    new = (
        sd.get_variable(value)
        if isinstance(value, str)
        else as_operand(value, "add_update", x.dtype)
    )
    if new.dtype is not x.dtype:
        raise DataTypeError(
            f"add_update: the value for {x.name!r} must be {x.dtype}, got {new.dtype}"
        )
    if new._dims != x._dims:
        new = assert_shape(new, x, "add_update", f"the value for {x.name!r} must have shape")
    sd._updates[x] = lift(sd, new, "add_update")
    name_constants(sd, [sd._updates[x]])
    sd._functions.clear()


def replace_arg(sd: SameDiff, output: Name, index: int, new: Name) -> None:
    """Do the work of `SameDiff.replace_arg`."""
    node = _get_producer(sd, "replace_arg", output)
    if not 0 <= index < len(node.inputs):
        raise IndexError(f"replace_arg: the op has {len(node.inputs)} inputs, got index {index}")
    inputs = list(node.inputs)
    inputs[index] = sd.get_variable(new)
    rewire(sd, node, inputs, node.attrs)


def _fix_sizes(sd: SameDiff, variables: Sequence[SDVariable]) -> None:
    """Give the inputs with open sizes among stored variables the shapes of their defaults."""
    if inputs := [x for x in variables if x._dims != x._value.shape]:
        with _edit(sd, inputs):
            for x in inputs:
                x._dims = x._value.shape


def _get_producer(sd: SameDiff, caller: str, name: Name) -> Node:
    variable = sd.get_variable(name)
    if variable._node is None:
        raise GraphError(
            f"{caller}: needs an op's output, got the {variable.variable_type.name} {variable.name!r}"
        )
    return variable._node


def add_dependency(sd: SameDiff, variable: SDVariable, other: Name) -> None:
    node, other = _get_producer(sd, "add_control_dependency", variable), sd.get_variable(other)
    if node in toposort([other]):
        raise GraphError(
            f"add_control_dependency: {other.name!r} must not depend on {variable.name!r}, got a cycle"
        )
    place = next(
        (
            n
            for n in range(len(node.inputs))
            if n not in range(len(node.inputs))[node.opdef.shape_only]
        ),
        0,
    )
    sd.replace_arg(variable, place, lift(sd, depend(node.inputs[place], other), "after"))


def _select_variables(
    sd: SameDiff, caller: str, names: tuple[Any, ...], kind: VariableType, strict: bool = False
) -> list[SDVariable]:
    """Return the named variables that are of `kind`. Any other must be stored, unless `strict`."""
    variables = list(dict.fromkeys(map(sd.get_variable, unpack_arguments(names))))
    for x in variables:
        if x._value is None and (strict or x._constant is None):
            raise GraphError(
                f"{caller}: needs a {kind.name}, got the {x.variable_type.name} {x.name!r}"
            )
    return [x for x in variables if x.variable_type is kind]


@contextlib.contextmanager
def _edit(
    sd: SameDiff, variables: Sequence[SDVariable], node: Node | None = None
) -> Iterator[None]:
    """After a change to these variables or to this node, infer all that follows, or undo it all."""
    before = {x: _save_state(x) for x in variables}
    wiring = (node.inputs, node.attrs) if node else ([], ())
    try:
        yield
        for later in toposort(other.outputs[0] for other in sd._nodes):
            if later is node or any(x in before for x in later.inputs):
                _infer_again(later, before)
        for x, value in sd._updates.items():
            if x.dtype is not value.dtype:
                raise DataTypeError(
                    f"the update of {x.name!r} must stay {x.dtype}, got {value.dtype}"
                )
    except BaseException:
        if node:
            node.inputs, node.attrs = wiring
        for x, state in before.items():
            x._dtype, x._dims, x._constant, x._value, x._role = state
        raise
    invalidate(sd)


def invalidate(sd: SameDiff) -> None:
    """Forget the plans and the gradient variables, which describe the graph as it was."""
    sd._functions.clear()
    for x in list(sd._gradients):
        forget_gradient(sd, x)


def rewire(sd: SameDiff, node: Node, inputs: Sequence[Any], attrs: Attrs) -> None:
    """Give a node other inputs and attributes."""
    name = node.opdef.name
    variables = [lift(sd, x, name) for x in inputs]
    if node in toposort(variables):
        raise GraphError(f"{name}: an input must not depend on the op's own output, got a cycle")
    with _edit(sd, [], node):
        node.inputs, node.attrs = variables, attrs
    name_constants(sd, variables)


def rename_outputs(sd: SameDiff, outputs: Sequence[SDVariable], base: str) -> None:
    """Name an op's outputs after `base`: all of them, or none if a name is taken."""
    names = make_output_names(base, len(outputs))
    for name, output in zip(names, outputs, strict=True):
        if sd.has_variable(name) and name != output.name:
            raise GraphError(f"a variable's name must be unique in its graph, got {name!r} twice")
    for name, output in zip(names, outputs, strict=True):
        output.rename(name)


def rename_variable(sd: SameDiff, old: Name, new: str) -> None:
    """Rename a variable, in the training state and the config too."""
    variable, config = sd.get_variable(old), sd.get_training_config()
    previous = variable.name
    if new == previous:
        return
    register_variable(sd, variable, new)
    del sd._variables[previous]
    state = sd._training_state.get("variables", {})
    if previous in state:
        state[new] = state.pop(previous)
    if config is not None and (renamed := config._rename(previous, new)) is not config:
        sd.set_training_config(renamed)
