"""The generic checks of an op. They fail with an `AssertionError`."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._ir.variable import is_inexact
from nd4py._ops.elementwise.comparison import isclose
from nd4py._ops.manipulation import flip
from nd4py._ops.searching import argwhere
from nd4py._prims.creation import zeros, zeros_like
from nd4py._prims.dtypes import finfo
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import ArrayLike, DType
from nd4py._samediff.samediff import SameDiff
from nd4py._transforms.autodiff.api import grad
from nd4py._transforms.jit.api import jit

Function = Callable[..., Any]
Compare = Callable[[Any, Any], None]


def assert_allclose(
    actual: ArrayLike,
    desired: ArrayLike,
    rtol: float = 1e-7,
    atol: float = 0.0,
    equal_nan: bool = True,
    err_msg: str = "",
) -> None:
    """Fail unless each element is within `atol + rtol * abs(desired)`.

    The shapes must be equal, or `desired` a scalar.

    >>> nd.testing.assert_allclose([1.0, 2.0], [1.0, 2.5], rtol=0.1)
    Traceback (most recent call last):
    AssertionError: 1 of 2 elements differ (rtol=0.1, atol=0.0); at (1,), 2.0 is not 2.5
    """
    a, b = asarray(actual), asarray(desired)
    prefix = f"{err_msg}: " if err_msg else ""
    if b.ndim and a.shape != b.shape:
        raise AssertionError(f"{prefix}the shapes differ: {a.shape} is not {b.shape}")
    exact = not (rtol or atol or is_inexact(a) or is_inexact(b))
    wrong = argwhere(a != b if exact else ~isclose(a, b, rtol, atol, equal_nan))
    if len(wrong):
        place = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{prefix}{len(wrong)} of {a.size} elements differ (rtol={rtol}, atol={atol}); "
            f"at {place}, {a[place]} is not {b[place[: b.ndim]]}"
        )


def _list_results(found: Any) -> list[Any]:
    return list(found) if isinstance(found, list | tuple) else [found]


def _list_parts(arrays: Sequence[Any]) -> Iterator[Any]:
    """Yield the real arrays that floats and complex numbers consist of."""
    for x in filter(is_inexact, arrays):
        yield from (x.real, x.imag) if x.dtype.is_complex else (x,)


def _sample(
    draw: Callable[[], complex], shape: tuple[int, ...], dtype: DType = DataType.DOUBLE
) -> NDArray:
    return asarray([draw() for _ in range(math.prod(shape))], dtype).reshape(shape)


def _weigh(function: Function, power: int, scale: float = 1) -> Function:
    """Return a function whose one number depends differently on each element of the results."""

    def total(*inputs: Any) -> Any:
        rng, parts = random.Random(power), _list_parts(_list_results(function(*inputs)))
        parts = (x.astype(DataType.DOUBLE) / scale for x in parts)
        terms = ((x + x**power) * _sample(lambda: rng.uniform(0.5, 1), x.shape) for x in parts)
        return sum((term.sum() for term in terms), asarray(0.0))

    return total


def _find_largest(x: Any) -> float:
    sizes = abs(x[isfinite(x)])
    return float(sizes.max()) if sizes.size else 0.0


def _list_inexact_places(inputs: Sequence[NDArray]) -> tuple[int, ...]:
    return tuple(place for place, x in enumerate(inputs) if is_inexact(x))


def _check_slopes(
    function: Function, inputs: list[NDArray], order: int, step: float, rtol: float
) -> None:
    rng, places = random.Random(0), _list_inexact_places(inputs)
    noise = rtol / 100 * (1 + abs(function(*inputs).item()))
    for place, found in zip(places, grad(function, places)(*inputs), strict=True):
        x = inputs[place]
        unit = 1j if x.dtype.is_complex else 0
        for _ in range(2):
            draw = lambda unit=unit: rng.gauss() + unit * rng.gauss()  # noqa: E731
            direction = _sample(draw, x.shape, x.dtype)
            is_small = (x != 0) & (abs(x) < 0.1)  # such a value takes a small step
            direction *= where(is_small, 10 * abs(x), 1)
            ahead, behind = (
                function(*inputs[:place], x + h * direction, *inputs[place + 1 :]).item()
                for h in (step, -step)
            )
            derivative, wanted = (
                (found * direction).sum().real.item(),
                (ahead - behind) / (2 * step),
            )
            if not abs(derivative - wanted) <= max(rtol * abs(wanted), noise):
                raise AssertionError(
                    f"the derivative of order {order} by input {place} is {derivative} in a random direction, "
                    f"but finite differences give {wanted}"
                )


def check_gradients(
    function: Function, /, *inputs: ArrayLike, order: int = 2, rtol: float = 1e-6
) -> None:
    """Fail unless the derivatives up to `order` agree with finite differences at these inputs.

    Floats and complex numbers are taken in double precision. If the function refuses that, they keep
    their types, and the check is only to about 1%.

    >>> nd.testing.check_gradients(nd.matmul, [[1.0, 2.0]], [[3.0], [4.0]])
    """
    given, wide = list(map(asarray, inputs)), {"f": DataType.DOUBLE, "c": DataType.COMPLEX128}
    arrays, step = [asarray(x, wide.get(x.dtype.kind)) for x in given], 1e-6
    if not _list_inexact_places(arrays):
        raise ValueError("check_gradients: needs an input of floats or complex numbers, got none")
    try:
        results = _list_results(function(*arrays))
    except DataTypeError:
        arrays, step, rtol = given, 3e-3, max(rtol, 1e-2)
        results = _list_results(function(*arrays))
    # Results that are small, but more than rounding errors, would hide below the tolerance.
    scale = max(map(_find_largest, _list_parts(results)), default=0)
    # The square makes the incoming gradient vary, so linear ops have second derivatives to check.
    objective = _weigh(function, 2, scale if 1e-12 < scale < 1 else 1)
    for level in range(1, order + 1):
        _check_slopes(objective, arrays, level, step, rtol)
        objective = _weigh(grad(objective, _list_inexact_places(arrays)), 1)


def _feed(
    inputs: Sequence[NDArray], known_sizes: bool
) -> tuple[SameDiff, list[Any], dict[str, NDArray]]:
    sd, feeds = SameDiff(), {f"x{place}": x for place, x in enumerate(inputs)}
    shapes = (x.shape if known_sizes else (None,) * x.ndim for x in inputs)
    return (
        sd,
        [sd.placeholder(name, feeds[name].dtype, s) for name, s in zip(feeds, shapes, strict=True)],
        feeds,
    )


def check_graphs(
    function: Function, inputs: Sequence[NDArray], known_sizes: bool, compare: Compare
) -> None:
    """Compare a graph's results, and those of `jit`, with the eager ones."""
    wanted = _list_results(function(*inputs))
    sd, variables, feeds = _feed(inputs, known_sizes)
    for x, compiled, want in zip(
        _list_results(function(*variables)),
        _list_results(jit(function)(*inputs)),
        wanted,
        strict=True,
    ):
        compare(x if isinstance(x, NDArray) else sd.output_single(feeds, x), want)
        compare(compiled, want)
        pairs = zip(x._dims, want.shape, strict=False)
        if x.dtype is not want.dtype or x.ndim != want.ndim or any(0 <= a != b for a, b in pairs):
            raise AssertionError(f"inference gives {x!r}, but execution {want.dtype} {want.shape}")


def check_graph_gradients(
    function: Function, inputs: Sequence[NDArray], known_sizes: bool, compare: Compare
) -> None:
    """Compare a graph's gradients with the eager ones."""

    def loss(*arrays: Any) -> Any:
        results = [
            x if is_inexact(x) else x.astype(DataType.DOUBLE)
            for x in _list_results(function(*arrays))
        ]
        return sum((x * (x + 1)).astype(DataType.DOUBLE).sum() for x in _list_parts(results))

    places = _list_inexact_places(inputs)
    sd, variables, feeds = _feed(inputs, known_sizes)
    loss(*variables).mark_as_loss()
    found = sd.calculate_gradients(feeds, [f"x{place}" for place in places])
    for place, want in zip(places, grad(loss, places)(*inputs), strict=True):
        # An input that the loss ignores has no entry.
        compare(found.get(f"x{place}", zeros_like(want)), want)


def _list_layouts(x: NDArray) -> dict[str, NDArray]:
    spaced = zeros((*x.shape, 2), x.dtype)[..., 0]
    spaced[...] = x
    return {
        "column-major": x.copy("F"),
        "strided": spaced,
        "reversed": asarray(flip(asarray(flip(x)).copy())),
    }


def _make_comparison(what: str, roundings: float) -> Compare:
    def compare(got: Any, want: Any) -> None:
        got, want = asarray(got), asarray(want)
        if got.shape != want.shape:
            raise AssertionError(f"{what}: the shapes differ: {got.shape} is not {want.shape}")
        if got.dtype.kind.replace("u", "i") != want.dtype.kind.replace("u", "i"):
            raise AssertionError(f"{what}: the types differ: {got.dtype} is not {want.dtype}")
        scale = _find_largest(want) * finfo(got.dtype).eps if is_inexact(got) else 0.0
        assert_allclose(got, want, 0, roundings * scale, err_msg=what)

    return compare


def check_op(
    function: Function,
    /,
    *inputs: ArrayLike,
    oracle: Function | None = None,
    order: int = 2,
    roundings: float = 8,
    known_sizes: bool = False,
) -> None:
    """Fail unless a function of these inputs behaves as nd4py's ops do.

    Its results must be those of `oracle`, which gets NumPy arrays; the same for every layout, under
    `jit`, and in a graph that does not know its sizes, unless it needs `known_sizes`; and of the type
    and shape that inference gave. It must leave its inputs alone, and pass `check_gradients` up to
    `order`, which is 0 for an op without a gradient. Values may differ by so many `roundings` of the
    largest. Bind settings with a lambda.

    >>> nd.testing.check_op(lambda x: nd.sum(x, axis=0), [[1.0, 2.0]], oracle=lambda x: x.sum(0))
    """
    kept = [asarray(x, copy=True) for x in inputs]
    arrays = [x.copy() for x in kept]
    wanted = _list_results(function(*arrays))

    def compare_all(what: str, found: Sequence[Any], others: Sequence[Any], limit: float) -> None:
        if len(found) != len(others):
            raise AssertionError(f"{what}: {len(found)} results are not {len(others)}")
        for one, other in zip(found, others, strict=True):
            _make_comparison(what, limit)(one, other)

    compare_all("an input after the call", arrays, kept, 0)
    if oracle is not None:
        compare_all(
            "against the oracle",
            wanted,
            _list_results(oracle(*(x.copy().__array__() for x in kept))),
            roundings,
        )
    layouts = list(map(_list_layouts, kept))
    for name in layouts[0] if layouts else ():
        compare_all(
            f"with {name} inputs",
            _list_results(function(*(x[name] for x in layouts))),
            wanted,
            roundings,
        )
    check_graphs(function, arrays, known_sizes, _make_comparison("in a graph", roundings))
    if order and _list_inexact_places(arrays):
        check_gradients(function, *arrays, order=order)
        check_graph_gradients(
            function, arrays, known_sizes, _make_comparison("a gradient in a graph", roundings)
        )
