"""The arguments and results of a function of the IR that is a step of a plan."""

from __future__ import annotations

from collections.abc import Iterable

from nd4py._backend.elementwise import HALVES
from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import HANDLE, INT64, POINTER, Array, Function, Op
from nd4py._backend.layouts import ANY_ORDER, ROW_MAJOR, encode_array, encode_number
from nd4py._backend.statements import allocate_array, compute_strides
from nd4py._compiler.native.values import (
    Buffer,
    Unsuitable,
    Value,
    is_small,
    list_elements,
    store_elements,
)
from nd4py._core.arrays.lib import NDArray
from nd4py._ir.variable import SDVariable


class StepFunction:
    """A function that is being built, and the fields that `CompiledStep` needs for it."""

    def __init__(self) -> None:
        self.function = Function()
        self.b = Builder(self.function.body)
        self.inputs: list[list[int]] = []
        self.results: list[list[int]] = []
        self.written: list[int] = []
        self.word_count = 0
        self._arguments = self.b.add("arguments")
        self._entry = self.b.reserve()

    def list_constants(self, x: NDArray) -> list[Op]:
        """Return the elements of a small constant."""
        return [self.b.const(element, x.dtype) for element in x.ravel().tolist()]

    def add_input(self, x: SDVariable | NDArray, order: int = ANY_ORDER) -> Value:
        """Return the value of the next input. A row-major one may be written."""
        b, dtype, dims = self.b, x.dtype, x._dims
        if dtype in HALVES:
            raise Unsuitable
        self.inputs.append(encode_array(dtype, len(dims), order))
        with b.inside(self._entry, follows=False):
            kinds = [HANDLE, POINTER, *[INT64] * (2 * len(dims))]
            handle, data, *rest = b.read_words(self._arguments, kinds, self.word_count)
            self.word_count += len(kinds)
            shape = tuple(b.const(n) if n >= 0 else op for n, op in zip(dims, rest, strict=False))
            strides = rest[len(dims) :]
            if order == ROW_MAJOR:
                strides = list(compute_strides(b, shape, dtype))
            elif order != ANY_ORDER:
                strides[order] = b.const(dtype.width)
            array = Array(handle, data, shape, tuple(strides), dtype)
            value = Value(dtype, dims, None, array, Buffer(order == ROW_MAJOR))
            if is_small(dims):
                known = getattr(x, "_constant", None)
                value.elements = (
                    list_elements(b, value) if known is None else self.list_constants(known)
                )
        return value

    def _list_words(self, x: Value) -> list[Op]:
        if not x.dims:
            self.results.append(encode_number(x.dtype))
            return list_elements(self.b, x)
        if x.elements:
            array = allocate_array(self.b, [self.b.const(size) for size in x.dims], x.dtype)
            store_elements(self.b, array, x)
        else:
            array = x.get_array()
        self.results.append(encode_array(x.dtype, len(x.dims), ANY_ORDER))
        return [array.handle, array.data, *array.shape, *array.strides]

    def finish(self, results: Iterable[Value]) -> None:
        """Return these values from the function."""
        self.b.add("return", None, *[word for x in results for word in self._list_words(x)])
