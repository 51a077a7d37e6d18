"""Makes branches and loops of functions over flat lists."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray, promote_dtypes
from nd4py._core.dtypes import DataType
from nd4py._core.lazy_imports import import_lock
from nd4py._ir.rng_keys import next_rng_key
from nd4py._ir.subgraph import Subgraph, SubgraphTrace
from nd4py._ir.trace_stack import open_trace
from nd4py._ir.variable import PYTHON_SCALARS, SDVariable, as_type, is_weak, make_weak
from nd4py._prims.opdef import Array, TensorSpec
from nd4py._prims.symbolic_shapes import make_shape
from nd4py._transforms.control_flow.ops import Branch, Loop, widen_specs

Values = list[Any]


def _next_keys(body: SubgraphTrace, beside: Sequence[Any]) -> list[Array]:
    return [next_rng_key(name, key_source, beside) for name, key_source in body.rng_keys.values()]


def _find_common_type(name: str, a: Any, b: Any) -> DataType:
    first, second = (as_operand(x, name).dtype for x in ((b, a) if is_weak(a) else (a, b)))
    return promote_dtypes(first, second) if is_weak(a) and is_weak(b) else first


def _cast_number(name: str, number: Any, other: Any) -> Any:
    array = as_type(name, number, _find_common_type(name, number, other))
    return array.item() if is_weak(other) else array


def cast_numbers(name: str, results: Values, other: Callable[[], Values]) -> Values:
    """Return the results of the branch that ran. As in a graph, a Python number takes the other's type."""
    if any(type(x) in PYTHON_SCALARS for x in results):
        with (
            contextlib.suppress(Exception),
            open_trace(SubgraphTrace()),
        ):  # it need not work for these values
            pairs = zip(results, other(), strict=True)
            results = [
                _cast_number(name, x, y) if type(x) in PYTHON_SCALARS else x for x, y in pairs
            ]
    return results


def trace_branch(
    name: str, pred: Array, functions: Sequence[Callable[[Values], Values]], operands: Sequence[Any]
) -> Values:
    """Return the results of `functions[pred](operands)`. Both may give Python numbers."""
    if isinstance(pred, NDArray):
        chosen, other = functions[bool(pred)], functions[not pred]
        return cast_numbers(name, chosen(list(operands)), lambda: other(list(operands)))
    bodies, parameters, results = [SubgraphTrace([pred, *operands]) for _ in range(2)], [], []
    for body, function in zip(bodies, functions, strict=True):
        with open_trace(body):
            parameters.append([body.add_parameter(x.dtype, x._dims, is_weak(x)) for x in operands])
            results.append(function(list(parameters[-1])))
    if not results[0]:
        return []
    types = [_find_common_type(name, a, b) for a, b in zip(*results, strict=True)]
    outputs = []
    for body, found in zip(bodies, results, strict=True):
        with open_trace(body):
            pairs = zip(found, types, strict=True)
            outputs.append([body.lift(as_type(name, x, dtype)) for x, dtype in pairs])
    outer = {key: x for body in bodies for key, (x, _) in body.captured.items()}
    inputs = [pred, *operands, *outer.values()]
    keys = {
        key: x
        for body in bodies
        for key, x in zip(body.rng_keys, _next_keys(body, inputs), strict=True)
    }
    subgraphs = []
    for body, own, found in zip(bodies, parameters, outputs, strict=True):
        own += [
            body.captured[key][1] if key in body.captured else body.add_parameter(x.dtype, x._dims)
            for key, x in outer.items()
        ]
        own += [
            key if key in body.rng_keys else body.add_parameter(key.dtype, key._dims)
            for key in keys
        ]
        subgraphs.append(Subgraph(own, found))
        body._close()
    weak = [is_weak(a) and is_weak(b) for a, b in zip(*results, strict=True)]
    return list(map(_weaken, Branch(name, subgraphs)([*inputs, *keys.values()]), weak))


def _derive_key(key: Array, purpose: int) -> Array:
    """Return a key whose stream has nothing to do with that of `key`, or with another purpose's."""
    with import_lock:
        from nd4py.random._samplers import random_bits

    return random_bits(key ^ asarray(purpose << 62, DataType.UINT64), make_shape([4]))


def _weaken(x: Any, weak: bool) -> Any:
    """A result that was a Python number on every path goes on taking the type beside it."""
    if not weak or not isinstance(x, SDVariable):
        return x
    return make_weak(x)


def trace_loop(
    name: str,
    step: Callable[[Values, Values, Values], tuple[Values, Values]],
    carried: Sequence[Any],
    scanned: Sequence[Array] = (),
    fixed: Sequence[Array] = (),
    reverse: bool = False,
) -> tuple[Values, Values]:
    """Return the last carried values and the stacks of `step(carried, rows, fixed)`; see `Loop`.

    A carried Python number takes the type that the step gives it.
    """
    weak = list(map(is_weak, carried))
    values = [as_operand(x, name) for x in carried]
    start = specs = [(x.dtype, x._dims) for x in values]
    while True:
        body = SubgraphTrace([*values, *scanned, *fixed])
        with open_trace(body):
            own = [body.add_parameter(*spec, flag) for spec, flag in zip(specs, weak, strict=True)]
            rows = [body.add_parameter(x.dtype, x._dims[1:]) for x in scanned]
            others = [body.add_parameter(x.dtype, x._dims) for x in fixed]
            after, stacked = step(list(own), list(rows), list(others))
            retyped = False
            for place, x in enumerate(after):
                dtype, now = specs[place][0], as_operand(x, name).dtype
                if weak[place] and (not is_weak(x) or promote_dtypes(dtype, now) is not dtype):
                    weak[place], retyped = is_weak(x), True
                    values[place] = as_type(name, carried[place], now)
            if retyped:
                start = specs = [(x.dtype, x._dims) for x in values]
                body._close()
                continue
            pairs = zip(after, specs, strict=True)
            after = [body.lift(as_type(name, x, dtype)) for x, (dtype, _) in pairs]
            stacked = [body.lift(as_operand(x, name)) for x in stacked]
            found: list[TensorSpec] = [(x.dtype, x._dims) for x in after]
            before, specs = specs, widen_specs(name, start, specs, found)
            if specs == before:
                after += [body.lift(_derive_key(key, 2)) for key in body.rng_keys]
                break
        body._close()
    outer, inner = ([pair[side] for pair in body.captured.values()] for side in (0, 1))
    body._close()
    if not after and not stacked:
        return [], []
    inputs = [*scanned, *fixed, *outer]
    subgraph = Subgraph([*own, *body.rng_keys, *rows, *others, *inner], [*after, *stacked])
    op = Loop(name, [subgraph], len(after), len(scanned), reverse)
    # A loop inside this one starts from a key of this one's chain, and must not run along it.
    keys = [_derive_key(key, 1) for key in _next_keys(body, [*values, *inputs])]
    results = op([*values, *keys, *inputs])
    return list(map(_weaken, results, weak)), results[len(after) :]
