"""Changes to a `SameDiff` graph."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import as_data_type
from nd4py._core.errors import DataTypeError, GraphError
from nd4py.ops._record import Attrs, DType
from nd4py.ops._shapes import after, cast, filled_like, require_shape
from nd4py.samediff._building import Building, Name, output_names, unpacked
from nd4py.samediff._graph import Node, SDVariable, VariableType, ancestors, inferred, is_continuous
from nd4py.samediff._snapshots import snapshot
from nd4py.samediff._tape import input_gradients
from nd4py.samediff._traces import Origin


class Editing(Building):
    """The part of `SameDiff` that changes what has been built. An edit that fails changes nothing."""

    def dup(self) -> Self:
        """Return a copy that shares nothing that can change."""
        other = type(self)()
        twins = {x: SDVariable._make(other, x.dtype, x._dims) for x in self.variables()}
        for x, twin in twins.items():
            twin._constant, twin._weak, twin._role = x._constant, x._weak, x._role
            twin._value = copy.copy(x._value)
            other._register(twin, x.name)
        for node in self._nodes:
            origin = Origin(node.origin.file, node.origin.line, twins[node.outputs[0]])
            made = Node(node.record, [twins[x] for x in node.inputs], node.attrs, origin)
            made.outputs = tuple(twins[x] for x in node.outputs)
            for twin in made.outputs:
                twin._node = made
            other._nodes.append(made)
        other._losses, other._outputs = (
            [twins[x] for x in part] for part in (self._losses, self._outputs)
        )
        other._gradients, other._updates = (
            {twins[x]: twins[y] for x, y in part.items()}
            for part in (self._gradients, self._updates)
        )
        other._model_info = self._model_info.translate(twins)
        other._training = None if self._training is None else twins[self._training]
        other._training_state, other._rng = copy.deepcopy((self._training_state, self._rng))
        return other

    def __deepcopy__(self, _memo: Any = None) -> Self:
        return self.dup()

    __copy__ = __deepcopy__

    def convert_to_constant(self, *names: Any) -> None:
        """Fix stored variables at their current values, so that they are not trained and plans fold them."""
        variables = self._of_type("convert_to_constant", names, VariableType.VARIABLE)
        self._fix_sizes(variables)
        for x in variables:
            x._constant, x._value, x._role = snapshot(x._value), None, ""
            self._updates.pop(x, None)
            self._training_state.get("variables", {}).pop(x.name, None)
        self._queries.clear()

    def convert_to_variable(self, *names: Any) -> None:
        """Make constants trainable, and likewise the defaults of a model's inputs.

        A constant that an import has read, such as the scales of a resize, is refused.
        """
        chosen = list(map(self.get_variable, unpacked(names)))
        variables = self._of_type("convert_to_variable", (chosen,), VariableType.CONSTANT)
        self._model_info.check_not_folded("convert_to_variable", variables)
        defaults = list(filter(self._model_info.has_default, chosen))
        with self._editing([*variables, *defaults]):
            for x in variables:
                x._value, x._constant, x._role = asarray(x._constant, copy=True), None, ""
            for x in defaults:
                x._dims, x._role = x._value.shape, ""

    convert_to_constants = convert_to_constant
    convert_to_variables = convert_to_variable

    def convert_data_types(self, types: Mapping[Name, DType]) -> None:
        """Give placeholders, variables and constants other types, and infer the graph again.

        A number that was written beside one of them, as in `x * 2`, follows it, though it stays
        rounded to the type that it had.
        """
        wanted = {
            self.get_variable(name): as_data_type(dtype, "convert_data_types: each type")
            for name, dtype in types.items()
        }
        for x in wanted:
            if x._node is not None or x._role in ("training", "key"):
                raise GraphError(
                    f"convert_data_types: needs a placeholder or a stored array, got {x!r}"
                )
        folded = (x for x in wanted if x in self._model_info.folded)
        self._model_info.check_not_folded(
            "convert_data_types", (x for x in folded if not _survives(x._constant, wanted[x]))
        )
        with self._editing(list(wanted)):
            for x, dtype in wanted.items():
                _retype(x, dtype)
        for x in wanted:
            self._training_state.get("variables", {}).pop(x.name, None)

    def associate_array_with_variable(self, array: Any, name: Name) -> None:
        """Copy an array into a VARIABLE, as its `set_array` does."""
        self._store_array(self.get_variable(name), array)

    def add_update(self, variable: Name, value: Any) -> None:
        """Have each training step assign `value` to a stored variable, which then gets no gradient step."""
        (x,) = self._of_type("add_update", (variable,), VariableType.VARIABLE, strict=True)
        new = (
            self.get_variable(value)
            if isinstance(value, str)
            else as_operand(value, "add_update", x.dtype)
        )
        if new.dtype is not x.dtype:
            raise DataTypeError(
                f"add_update: the value for {x.name!r} must be {x.dtype}, got {new.dtype}"
            )
        if new._dims != x._dims:
            new = require_shape(new, x, "add_update", f"the value for {x.name!r} must have shape")
        self._updates[x] = self._adopt(new, "add_update")
        self._name_constants([self._updates[x]])
        self._queries.clear()

    def replace_arg(self, output: Name, index: int, new: Name) -> None:
        """Feed input `index` of the op that gives `output` from another variable, and infer again."""
        node = self._maker("replace_arg", output)
        if not 0 <= index < len(node.inputs):
            raise IndexError(
                f"replace_arg: the op has {len(node.inputs)} inputs, got index {index}"
            )
        inputs = list(node.inputs)
        inputs[index] = self.get_variable(new)
        self._rewire(node, inputs, node.attrs)

    def _fix_sizes(self, variables: Sequence[SDVariable]) -> None:
        """Give the inputs with open sizes among stored variables the shapes of their defaults."""
        if inputs := [x for x in variables if x._dims != x._value.shape]:
            with self._editing(inputs):
                for x in inputs:
                    x._dims = x._value.shape

    def _maker(self, caller: str, name: Name) -> Node:
        variable = self.get_variable(name)
        if variable._node is None:
            raise GraphError(
                f"{caller}: needs an op's output, got the {variable.variable_type.name} {variable.name!r}"
            )
        return variable._node

    def _add_dependency(self, variable: SDVariable, other: Name) -> None:
        node, other = self._maker("add_control_dependency", variable), self.get_variable(other)
        if node in ancestors([other]):
            raise GraphError(
                f"add_control_dependency: {other.name!r} must not depend on {variable.name!r}, got a cycle"
            )
        place = next(
            (
                n
                for n in range(len(node.inputs))
                if n not in range(len(node.inputs))[node.record.shape_only]
            ),
            0,
        )
        self.replace_arg(variable, place, self._adopt(after(node.inputs[place], other), "after"))

    def _of_type(
        self, caller: str, names: tuple[Any, ...], kind: VariableType, strict: bool = False
    ) -> list[SDVariable]:
        """Return the named variables that are of `kind`. Any other must be stored, unless `strict`."""
        variables = list(dict.fromkeys(map(self.get_variable, unpacked(names))))
        for x in variables:
            if x._value is None and (strict or x._constant is None):
                raise GraphError(
                    f"{caller}: needs a {kind.name}, got the {x.variable_type.name} {x.name!r}"
                )
        return [x for x in variables if x.variable_type is kind]

    @contextlib.contextmanager
    def _editing(self, variables: Sequence[SDVariable], node: Node | None = None) -> Iterator[None]:
        """After a change to these variables or to this node, infer all that follows, or undo it all."""
        before = {x: _state(x) for x in variables}
        wiring = (node.inputs, node.attrs) if node else ([], ())
        try:
            yield
            for later in ancestors(other.outputs[0] for other in self._nodes):
                if later is node or any(x in before for x in later.inputs):
                    _infer_again(later, before)
            for x, value in self._updates.items():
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
        self._changed()

    def _changed(self) -> None:
        """Forget the plans and the gradient variables, which describe the graph as it was."""
        self._queries.clear()
        for x in list(self._gradients):
            self._forget_gradient(x)

    def _forget_gradient(self, x: SDVariable) -> None:
        earlier = self._gradients.pop(x, None)
        if earlier is not None and earlier.name == f"{x.name}-grad":
            earlier.rename(self._free_name(earlier.name))

    def _rewire(self, node: Node, inputs: Sequence[Any], attrs: Attrs) -> None:
        """Give a node other inputs and settings."""
        name = node.record.name
        variables = [self._adopt(x, name) for x in inputs]
        if node in ancestors(variables):
            raise GraphError(
                f"{name}: an input must not depend on the op's own output, got a cycle"
            )
        with self._editing([], node):
            node.inputs, node.attrs = variables, attrs
        self._name_constants(variables)

    def _rename_outputs(self, node: Node, base: str) -> None:
        """Name a node's outputs after `base`: all of them, or none if a name is taken."""
        names = output_names(base, len(node.outputs))
        for name, output in zip(names, node.outputs, strict=True):
            if self.has_variable(name) and name != output.name:
                raise GraphError(
                    f"a variable's name must be unique in its graph, got {name!r} twice"
                )
        for name, output in zip(names, node.outputs, strict=True):
            output.rename(name)

    def _node_gradients(self, node: Node, grads: Sequence[Any]) -> list[SDVariable]:
        """Build a gradient variable for each input of a node; zeros for an input that has none."""
        if len(grads) != len(node.outputs):
            raise ValueError(
                f"do_diff: needs a gradient, or None, for each of {len(node.outputs)} outputs, got {len(grads)}"
            )
        need = "a gradient must have its output's shape"
        given = [
            None
            if grad is None or not is_continuous(out)
            else cast(require_shape(as_operand(grad, "do_diff"), out, "do_diff", need), out.dtype)
            for grad, out in zip(grads, node.outputs, strict=True)
        ]
        needs = [is_continuous(x) and any(grad is not None for grad in given) for x in node.inputs]
        found = input_gradients(node, given, needs) if any(needs) else [None] * len(needs)
        variables = [
            self._adopt(filled_like(x, 0, x.dtype) if grad is None else grad, "do_diff")
            for grad, x in zip(found, node.inputs, strict=True)
        ]
        self._name_constants(variables)
        return variables

    def _accumulate_gradient(self, variable: SDVariable, grad: SDVariable) -> SDVariable:
        """Add `grad` to the variable's gradient so far. The sum takes over the name `<variable>-grad`."""
        earlier = self._gradients.get(variable)
        total = self._adopt(+grad if earlier is None else earlier + grad, "diff")
        name = earlier.name if earlier is not None else self._free_name(f"{variable.name}-grad")
        if earlier is not None:
            earlier.rename(self._free_name(name))
        self._gradients[variable] = total.rename(name)
        return total


def _state(x: SDVariable) -> tuple[Any, ...]:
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
            before[x] = _state(x)
            _retype(x, moved[x.dtype])
    found = inferred(node.record, node.inputs, node.attrs)
    if len(found) != len(node.outputs):
        raise GraphError(
            f"{node.record.name}: must keep its {len(node.outputs)} outputs, got {len(found)}"
        )
    for x, spec in zip(node.outputs, found, strict=True):
        before[x] = _state(x)
        x._dtype, x._dims = spec
