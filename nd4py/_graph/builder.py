"""The variables of a `SameDiff` graph, and their names."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import GraphError, ShapeError
from nd4py._core.runtime.lib import RANK_LIMIT
from nd4py._graph.feeds import as_concrete, convert_feed
from nd4py._ir.constants import snapshot
from nd4py._ir.graph import KeySource, infer_specs, make_symbol, pack_outputs
from nd4py._ir.trace_stack import SourceLocation
from nd4py._ir.variable import SDVariable
from nd4py._prims.creation import zeros
from nd4py._prims.opdef import Attrs, DType, OpDef

if TYPE_CHECKING:
    from nd4py._samediff.samediff import SameDiff

Name = str | SDVariable


def unpack_arguments(items: tuple[Any, ...]) -> list[Any]:
    """Arguments may come one by one, or as one list."""
    only = items[0] if len(items) == 1 else None
    packed = isinstance(only, Iterable) and not isinstance(only, str | SDVariable)
    return list(items[0] if packed else items)


def resolve_name(name: Any, names: Container[str]) -> Any:
    """Return "node" for "node:0", as TensorFlow does, unless `names` has the latter."""
    return name.removesuffix(":0") if isinstance(name, str) and name not in names else name


def make_output_names(base: str, count: int) -> list[str]:
    """Return `base`, `base:1`, `base:2`, ..."""
    return [base, *(f"{base}:{index}" for index in range(1, count))]


def add_placeholder(
    sd: SameDiff, name: str, dtype: DType, shape: Any, more: tuple[Any, ...]
) -> SDVariable:
    """Do the work of `SameDiff.placeholder`."""
    kind, given = (
        as_data_type(dtype, f"placeholder: the dtype of {name!r}"),
        unpack_arguments((shape, *more)),
    )
    sizes = [-1 if size is None else size for size in given]
    if len(sizes) > RANK_LIMIT or not all(
        hasattr(size, "__index__") and -1 <= size < 1 << 63 for size in sizes
    ):
        raise ShapeError(
            f"placeholder: the shape of {name!r} must be at most {RANK_LIMIT} sizes, each None or "
            f"an integer from -1 up, got {tuple(given)}"
        )
    dims = tuple(make_symbol() if size < 0 else int(size) for size in sizes)
    return register_variable(
        sd,
        SDVariable._make(sd, kind, dims),
        scope_name(sd, name),
    )


def add_variable(
    sd: SameDiff, name: str, value: Any, more: tuple[Any, ...], shape: Any, trainable: bool
) -> SDVariable:
    """Do the work of `SameDiff.var`."""
    _check_free(sd, scope_name(sd, name))
    sizes = [*more, *[shape] * (shape is not None)]
    if callable(value) and not isinstance(value, type | DataType):
        dtype = as_data_type(sizes[0] if sizes else None, f"var: the dtype of {name!r}")
        like = zeros(unpack_arguments(tuple(sizes[1:])), dtype)
        value = as_concrete(value(like.shape, dtype, sd.rng), f"var: {name!r}")
        value = convert_feed(
            value, SDVariable._make(sd, dtype, like.shape), f"var: the start of {name!r}"
        )
    elif sizes or isinstance(value, DataType):
        dtype = as_data_type(value, f"var: the dtype of {name!r}, before its shape,")
        value = zeros(unpack_arguments(tuple(sizes)), dtype)
    array = asarray(as_concrete(value, f"var: {name!r}"), order="C", copy=True)
    variable = SDVariable._make(sd, array.dtype, array.shape)
    variable._value, variable._role = array, "" if trainable else "frozen"
    return register_variable(sd, variable, scope_name(sd, name))


def scope_name(sd: SameDiff, name: Any) -> Any:
    return sd._scope + name if isinstance(name, str) and name else name


def suggest_name(sd: SameDiff, name: Any) -> str:
    import difflib

    close = difflib.get_close_matches(name, sd._variables, 1) if isinstance(name, str) else []
    return f"; did you mean {close[0]!r}?" if close else ""


def _check_free(sd: SameDiff, name: str) -> None:
    if not isinstance(name, str) or not name:
        raise GraphError(f"a variable's name must be text that is not empty, got {name!r}")
    if name in sd._variables:
        raise GraphError(f"a variable's name must be unique in its graph, got {name!r} twice")


def register_variable(sd: SameDiff, variable: SDVariable, name: str) -> SDVariable:
    _check_free(sd, name)
    variable._name = name
    sd._variables[name] = variable
    return variable


def find_free_name(sd: SameDiff, base: str, count: int = 1) -> str:
    """Return `base`, or `base_1`, `base_2`, ..., free for an op with `count` outputs."""
    name = base
    while name in sd._op_names or any(x in sd._variables for x in make_output_names(name, count)):
        sd._suffixes[base] = sd._suffixes.get(base, 0) + 1
        name = f"{base}_{sd._suffixes[base]}"
    return name


def make_constant(sd: SameDiff, array: NDArray) -> SDVariable:
    variable = SDVariable._make(sd, array.dtype, array.shape)
    variable._constant = snapshot(array)
    return variable


def lift(sd: SameDiff, x: Any, what: str) -> SDVariable:
    if isinstance(x, NDArray):
        return make_constant(sd, x)
    if x._graph is not sd:
        raise GraphError(f"{what}: the variables must be of one graph, got {x!r} from another")
    return x  # type: ignore[no-any-return]


def name_constants(sd: SameDiff, variables: Iterable[SDVariable]) -> None:
    for x in variables:
        if not x.name:
            register_variable(sd, x, find_free_name(sd, scope_name(sd, "constant")))
            x._role = "literal"


def add_node(sd: SameDiff, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool) -> Any:
    inputs = [lift(sd, x, opdef.name) for x in inputs]
    node = sd._make_node(opdef, inputs, attrs, infer_specs(opdef, inputs, attrs))
    node.outputs[0]._weak = weak
    node.location = SourceLocation(node.location.file, node.location.line, node.outputs[0])
    name_constants(sd, inputs)
    names = make_output_names(
        find_free_name(sd, scope_name(sd, opdef.op_name), len(node.outputs)), len(node.outputs)
    )
    for output, name in zip(node.outputs, names, strict=True):
        register_variable(sd, output, name)
    sd._nodes.append(node)
    return pack_outputs(opdef, node.outputs)


def add_hidden_input(sd: SameDiff, role: str, dtype: DataType, dims: tuple[int, ...]) -> SDVariable:
    variable = SDVariable._make(sd, dtype, dims)
    variable._role = role
    return register_variable(sd, variable, find_free_name(sd, role))


def forget_gradient(sd: SameDiff, x: SDVariable) -> None:
    earlier = sd._gradients.pop(x, None)
    if earlier is not None and earlier.name == f"{x.name}-grad":
        earlier.rename(find_free_name(sd, earlier.name))


def add_rng_key(sd: SameDiff, name: str, key_source: KeySource | None) -> SDVariable:
    """Add the key of one random sample, which each run takes from the graph's generator."""
    if getattr(key_source, "assumes_training", False):
        raise GraphError(
            f"{name}: needs training=sd.training where its input does not show the graph, got None"
        )
    is_own = key_source is None or getattr(key_source, "graph", None) is sd
    if not is_own and key_source != sd.rng._next_key:
        raise GraphError(
            f"{name}: rng must be None in a graph, which draws from its own rng, got another; "
            "for other samples use sd.random"
        )
    return add_hidden_input(sd, "key", DataType.UINT64, (4,))
