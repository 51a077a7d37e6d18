"""`cond`, `switch`, `while_loop`, `fori_loop` and `scan`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._core.plans.lib import flatten, unflatten
from nd4py._ir.trace_stack import traces
from nd4py._prims.asserts import assert_shape
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import as_size, get_sizes, make_shape, replace_size
from nd4py._prims.validation import check_operand
from nd4py._transforms.control_flow.scopes import run_branch, run_loop
from nd4py._transforms.control_flow.tracing import Values
from nd4py._transforms.pytree import as_operands, check_function, flatten_like


def _as_truth(name: str, what: str, value: Any) -> Array:
    if isinstance(value, tuple | list | dict) or value is None:
        raise TypeError(f"{name}: {what} must be one truth value, got {value!r}")
    x = as_operand(value, f"{name}: {what}")
    if x.ndim:
        raise ShapeError(
            f"{name}: {what} must be one truth value, got shape {get_public_shape(x)}; see any, all and where"
        )
    return cast(x, DataType.BOOL)


def cond(
    pred: ArrayLike, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any
) -> Any:
    """Return `true_fun(*operands)` if the scalar `pred` holds, else `false_fun(*operands)`.

    Only the chosen branch runs, and only it has a gradient. Both must give results that are nested
    alike, with equal types and numbers of axes; their sizes may differ.

    >>> root = nd.jit(nd.grad(lambda x: nd.cond(x > 0, nd.sqrt, nd.negative, x)))
    >>> root(4.0), root(-4.0)
    (NDArray(0.25), NDArray(-1.))
    """
    check_function("cond", "true_fun", true_fun)
    check_function("cond", "false_fun", false_fun)
    names = "true_fun's result", "false_fun's"
    return _choose("cond", names, _as_truth("cond", "pred", pred), true_fun, false_fun, operands)


def _choose(
    name: str,
    names: tuple[str, str],
    choice: Array,
    true_fun: Callable[..., Any],
    false_fun: Callable[..., Any],
    operands: Any,
) -> Any:
    structures: list[Any] = []
    leaves, structure = flatten(operands)
    arguments = as_operands(name, leaves)

    def flat(function: Callable[..., Any]) -> Values:
        result = function(*unflatten(structure, arguments))
        if not structures:
            structures.append(flatten(result)[1])
        found = flatten_like(name, names[0], result, structures[0], names[1])
        return as_operands(f"{name}: a branch's result", found)

    results = run_branch(name, choice, [lambda: flat(false_fun), lambda: flat(true_fun)])
    if isinstance(choice, NDArray) and not traces.open:
        results = [as_operand(x, f"{name}: a branch's result") for x in results]
    return unflatten(structures[0], results)


def switch(index: ArrayLike, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """Return `branches[index](*operands)`; see `cond`. As in JAX, an index out of range is clipped.

    >>> nd.switch(1, [nd.negative, nd.square, nd.sqrt], 3.0)
    NDArray(9.)
    """
    if not isinstance(branches, Sequence) or not branches:
        raise TypeError(
            f"switch: branches must be a list of at least one function, got {branches!r}"
        )
    for branch in branches:
        check_function("switch", "each branch", branch)
    place = check_operand("switch", "index", index, 0, 0)
    if not place.dtype.is_int_type:
        raise DataTypeError(f"switch: index must be an integer, got {place.dtype}")

    def choose(first: int, end: int, *values: Any) -> Any:
        middle = (first + end) // 2
        if end - first == 1:
            return branches[first](*values)
        halves = functools.partial(choose, first, middle), functools.partial(choose, middle, end)
        names = f"the result of branch {first}", f"that of branch {middle}"
        return _choose("switch", names, place < middle, halves[0], halves[1], values)

    return (
        choose(0, len(branches), *operands)
        if branches[1:]
        else cond(True, branches[0], branches[0], *operands)
    )


def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any
) -> Any:
    """Return the value after `while cond_fun(value): value = body_fun(value)`, run as one loop in C.

    The value may be nested. Each of its arrays must keep its type and number of axes, but may
    change its sizes. The loop has gradients.

    >>> doubled = lambda x: nd.while_loop(lambda x: x < 10, lambda x: x * 2, x)
    >>> nd.value_and_grad(doubled)(3.0)
    (NDArray(12.), NDArray(4.))
    """
    name = "while_loop"
    check_function(name, "cond_fun", cond_fun)
    check_function(name, "body_fun", body_fun)
    leaves, structure = flatten(init_val)

    def holds(values: Values) -> Array:
        found = cond_fun(unflatten(structure, values))
        if not isinstance(found, tuple | list | dict | None):
            dtype = as_operand(found, f"{name}: cond_fun's result").dtype
            if dtype is not DataType.BOOL:
                raise DataTypeError(f"{name}: cond_fun's result must be bool, got {dtype}")
        return _as_truth(name, "cond_fun's result", found)

    def step(carried: Values, _rows: Values) -> tuple[Values, Values]:
        result = body_fun(unflatten(structure, carried[1:]))
        after = as_operands(
            name, flatten_like(name, "body_fun's result", result, structure, "init_val")
        )
        return [holds(after), *after], []

    start = as_operands(name, leaves)
    return unflatten(structure, run_loop(name, step, [holds(start), *start])[0][1:])


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    """Return the value after `for i in range(lower, upper): value = body_fun(i, value)`; see `while_loop`.

    >>> nd.fori_loop(1, 5, lambda i, product: product * i, 1)
    NDArray(24)
    """
    check_function("fori_loop", "body_fun", body_fun)
    for what, bound in (("lower", lower), ("upper", upper)):
        if not check_operand("fori_loop", what, bound, 0, 0).dtype.is_int_type:
            raise DataTypeError(f"fori_loop: {what} must be an integer, got {bound!r}")
    return while_loop(
        lambda s: s[0] < upper, lambda s: (s[0] + 1, body_fun(*s)), (lower, init_val)
    )[1]


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each row `x` of `xs`, in C. Return the carry and the stacked `y`.

    All three may be nested, or None. Without `xs`, there are `length` steps, which may be traced.
    With `reverse` the last row comes first, and each `y` still stands at its row. `unroll` is JAX's
    hint, and has no effect.

    >>> nd.scan(lambda total, x: (total + x, total), 0, nd.asarray([1, 2, 3]))
    (NDArray(6), NDArray([0, 1, 3]))
    """
    check_function("scan", "f", f)
    leaves, structure = flatten(init)
    arrays, row_structure = flatten(xs)
    arrays = [check_operand("scan", "each array of xs", x, 1) for x in arrays]
    if length is None and not arrays:
        raise ValueError("scan: needs xs or length, got neither")
    count = get_sizes(arrays[0], [0])[0] if length is None else as_size("scan: length", length)
    need = "each array of xs must have a row per step, as in shape"
    arrays = [assert_shape(x, make_shape(replace_size(x, 0, count)), "scan", need) for x in arrays]
    stack_structure: list[Any] = []

    def step(carried: Values, rows: Values) -> tuple[Values, Values]:
        result = f(unflatten(structure, carried), unflatten(row_structure, rows[1:]))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"scan: f must return a pair, the carry and y, got {result!r}")
        stacked, stack_structure[:] = flatten(result[1])
        after = flatten_like("scan", "the carry that f returns", result[0], structure, "init")
        return as_operands("scan", after), as_operands("scan", stacked)

    start = as_operands("scan", leaves)
    last, stacks = run_loop("scan", step, start, [make_shape([count]), *arrays], bool(reverse))
    return unflatten(structure, last), unflatten(tuple(stack_structure), stacks)
