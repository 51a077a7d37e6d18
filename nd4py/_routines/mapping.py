"""Calling a Python function on each element or slice of arrays."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import ShapeError
from nd4py._ir.trace_stack import outside_mode, traces
from nd4py._ir.variable import make_weak
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import broadcast_shapes, moveaxis
from nd4py._prims.creation import empty
from nd4py._prims.opdef import Array, ArrayLike, Ints, as_tuple, get_opdef
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import astype, cast, check_axis, expand_dims
from nd4py._prims.symbolic_shapes import is_traced, move_axis
from nd4py._prims.validation import check_integers
from nd4py._routines.grids import ndindex
from nd4py._transforms.functionalize.tracer import Tracer

_CORE = r"\((?:\w+(?:,\w+)*)?\)"
_SIGNATURE = rf"{_CORE}(,{_CORE})*->{_CORE}(,{_CORE})*"
_PYTHON_TYPES = {
    "i": DataType.INT64,
    "u": DataType.INT64,
    "f": DataType.FLOAT64,
    "c": DataType.COMPLEX128,
}


def _keep(result: Any) -> Any:
    """Return a result as it is now: the function may write into the same array on its next call."""
    return result.copy() if hasattr(result, "copy") else result


def _widen_as_python(x: Array) -> Array:
    """Return traced values in the type of the Python numbers that a plain call passes."""
    return x if x.dtype is DataType.UINT64 else cast(x, _PYTHON_TYPES.get(x.dtype.kind, x.dtype))


@outside_mode
def _as_number(x: Any) -> Any:
    if type(x) is Tracer:
        return traces.mode.apply(get_opdef(astype), [x], (x.dtype, True), True)
    return x.item() if type(x) is NDArray else make_weak(x)


def _list_numbers(x: Any) -> list[Any]:
    """Return the elements as Python numbers, as NumPy passes them, or as traced values that stand for those."""
    if not is_traced(x):
        return x.reshape(-1).tolist()  # type: ignore[no-any-return]
    return [_as_number(x[key]) for key in ndindex(x.shape)]


def _is_option(value: Any) -> bool:
    """Return whether an argument is one object that no array of numbers can hold."""
    return value is None or isinstance(value, str | bytes | dict) or callable(value)


def _assemble(name: str, results: list[Any], shape: tuple[int, ...], dtype: Any = None) -> Any:
    """Return the results for each index of a shape as one array.

    They promote together, where NumPy would cut them all to the type of the first.
    """
    if any(isinstance(x, list | tuple) or is_traced(x) for x in results):
        joined = stack([as_operand(x, name) for x in results])
    else:
        joined = asarray(results, dtype)
    joined = joined if dtype is None else joined.astype(dtype)
    return joined.reshape(shape + joined.shape[1:])


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Return `func1d(vector, *args, **kwargs)` for each vector along `axis`, in that vector's place.

    It is a Python loop. `vmap` is faster, if the function can be traced.

    >>> nd.apply_along_axis(nd.sum, 0, [[1, 2], [3, 4]]).tolist()
    [4, 6]
    """
    name, x = "apply_along_axis", as_operand(arr, "apply_along_axis")
    axis = check_axis(name, axis, x.ndim)
    vectors = move_axis(x, axis, -1)
    if 0 in (others := vectors.shape[:-1]):
        raise ShapeError(f"{name}: arr must have at least one vector, got shape {x.shape}")
    results = [_keep(func1d(vectors[key], *args, **kwargs)) for key in ndindex(others)]
    joined = _assemble(name, results, others)
    own = range(len(others), joined.ndim)
    return moveaxis(joined, own, range(axis, axis + len(own)))


def apply_over_axes(func: Callable[..., Any], a: ArrayLike, axes: Ints) -> Array:
    """Apply `func(a, axis)` for each axis in turn, keeping an axis that it drops with size 1.

    >>> nd.apply_over_axes(nd.sum, [[1, 2], [3, 4]], [0, 1]).tolist()
    [[10]]
    """
    name, x = "apply_over_axes", as_operand(a, "apply_over_axes")
    for axis in check_integers(name, "axes", axes):
        axis = check_axis(name, axis, x.ndim)
        result = as_operand(func(x, axis), name)
        if x.ndim - result.ndim not in (0, 1):
            raise ShapeError(
                f"{name}: func must give {x.ndim} or {x.ndim - 1} dimensions, got {result.ndim}"
            )
        x = result if result.ndim == x.ndim else expand_dims(result, axis)
    return x


def _parse_signature(signature: str) -> list[list[list[str]]]:
    """Return the names of the core axes of each input, and those of each output."""
    text = "".join(signature.split())
    if not re.fullmatch(_SIGNATURE, text):
        raise ValueError(f"vectorize: signature must be like '(m,n),(n)->(m)', got {signature!r}")
    return [
        [re.findall(r"\w+", core) for core in re.findall(_CORE, side)] for side in text.split("->")
    ]


class vectorize:
    """Calls `pyfunc` on each element of its broadcast arguments, in a Python loop.

    `otypes` gives the results' types, which otherwise promote together. `excluded` holds the
    positions and names of arguments to pass as they are. With a `signature` such as "(n),(n)->()",
    the function gets subarrays. Without `pyfunc`, it is a decorator.

    >>> nd.vectorize(lambda a, b: a if a > b else 0)([1, 5], 2).tolist()
    [0, 5]
    """

    __module__ = "nd4py"

    def __init__(
        self,
        pyfunc: Callable[..., Any] | None = None,
        otypes: Iterable[Any] | None = None,
        doc: str | None = None,
        excluded: Iterable[int | str] | None = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        if pyfunc is not None:
            if not callable(pyfunc):
                raise TypeError(f"vectorize: pyfunc must be callable, got {type(pyfunc).__name__}")
            functools.update_wrapper(self, pyfunc, updated=())
        if doc is not None:
            self.__doc__ = doc
        self.pyfunc: Any = pyfunc
        self.otypes = [as_data_type(t, "vectorize: otypes") for t in otypes or ()] or None
        self.excluded, self.signature, self._doc = set(excluded or ()), signature, doc
        self._cores = None if signature is None else _parse_signature(signature)

    def _split_shapes(self, arrays: list[Any]) -> tuple[list[int], dict[str, int]]:
        """Return how many axes of each array are looped over, and the sizes of the core axes."""
        cores = self._cores[0] if self._cores else [[]] * len(arrays)
        if len(cores) != len(arrays):
            raise TypeError(
                f"vectorize: the signature needs {len(cores)} arrays, got {len(arrays)}"
            )
        sizes: dict[str, int] = {}
        for x, core in zip(arrays, cores, strict=True):
            pairs = zip(core[::-1], x.shape[::-1], strict=False)
            if len(core) > x.ndim or any(sizes.setdefault(label, n) != n for label, n in pairs):
                shapes = ", ".join(str(x.shape) for x in arrays)
                raise ShapeError(f"vectorize: the shapes must fit {self.signature}, got {shapes}")
        return [x.ndim - len(core) for x, core in zip(arrays, cores, strict=True)], sizes

    def _make_empty(self, shape: tuple[int, ...], sizes: dict[str, int]) -> list[Any]:
        cores = self._cores[1] if self._cores else [[]] * len(self.otypes or ())
        if not self.otypes or not all(label in sizes for core in cores for label in core):
            raise ValueError(
                f"vectorize: needs otypes and known sizes for no elements, got shape {shape}"
            )
        pairs = zip(cores, self.otypes, strict=True)
        return [empty((*shape, *map(sizes.__getitem__, core)), dtype) for core, dtype in pairs]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.pyfunc is None:
            return vectorize(args[0], self.otypes, self._doc, self.excluded, False, self.signature)
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        mapped = [key for key in given if key not in self.excluded]
        if not self._cores:
            mapped = [key for key in mapped if not _is_option(given[key])]
        arrays = [as_operand(given[key], "vectorize") for key in mapped]
        ranks, sizes = self._split_shapes(arrays)
        pairs = list(zip(arrays, ranks, strict=True))
        shape = broadcast_shapes(*(x.shape[:rank] for x, rank in pairs))
        columns = []
        for x, rank in pairs:
            own = x if self._cores else _widen_as_python(x)
            wide: Any = broadcast_to(own, shape + x.shape[rank:])
            columns.append(
                [wide[key] for key in ndindex(shape)] if self._cores else _list_numbers(wide)
            )
        rows = []
        for values in zip(*columns, strict=True) if columns else [()]:
            given.update(zip(mapped, values, strict=True))
            named = {key: given[key] for key in kwargs}
            row = as_tuple(self.pyfunc(*map(given.get, range(len(args))), **named))
            rows.append([*map(_keep, row)])
        if rows:
            types: Any = self.otypes or [None for _ in rows[0]]
            outputs = zip(zip(*rows, strict=True), types, strict=True)
            results = [_assemble("vectorize", [*values], shape, dtype) for values, dtype in outputs]
        else:
            results = self._make_empty(shape, sizes)
        return results[0] if len(results) == 1 else tuple(results)
