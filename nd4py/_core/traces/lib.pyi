from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self

from nd4py._core.arrays.lib import DispatchMode, NDArray, Operand
from nd4py._core.dtypes import DataType

class OpenTraces:
    open: list[Any]
    body: Any
    location: Any
    mode: Any

traces: OpenTraces

def is_inexact(x: Operand) -> bool: ...
def is_weak(x: Any) -> bool: ...
def is_gather(node: Any) -> bool: ...

class Variable(Operand):
    _graph: Any
    _dtype: DataType
    _node: Any
    _constant: NDArray | None
    _value: Any  # under a tape what it stands for, and in a SameDiff graph a trainable array
    _tangent: Any  # only in forward mode
    _weak: bool  # it stands for a Python scalar, and so takes its neighbours' type
    _scalar: bool  # only a tracer stands for a scalar
    _name: str
    _role: str  # in a SameDiff graph: "frozen", "literal", "training", "key" or nothing
    @classmethod
    def _make(
        cls, graph: Any, dtype: DataType, dims: tuple[int, ...], node: Any = None
    ) -> Self: ...
    def _apply(self, opdef: Any, inputs: list[Any], attrs: tuple[Any, ...], weak: bool) -> Any: ...

class Storage:
    value: Any
    array: NDArray | None
    level: int
    version: int
    is_traced: bool
    refusal: str | None
    written_view: Any
    def __init__(self, value: Any, level: int, array: NDArray | None = None) -> None: ...
    def replace(self, value: Any) -> None: ...

class TracerBase(Variable):
    _storage: Storage
    _base: Self | None
    _view: Any
    _cache: tuple[Any, int, Any]  # a view's value, with the version and the body that it holds for
    _strides: tuple[int, ...] | None  # those that the array would have in a plain call
    _read_only: bool
    @classmethod
    def _from_storage(
        cls, storage: Storage, scalar: bool = False, strides: tuple[int, ...] | None = None
    ) -> Self: ...
    def _read(self) -> Any: ...

class TraceModeBase(DispatchMode):
    scopes: list[Any]
    captures: Any
    storages: dict[Hashable, Storage]
    def __init__(self, tracer_type: type) -> None: ...
    def get_value(self, x: Any) -> Any: ...
    def wrap(self, value: Any, like: Any = None) -> Any: ...
    def apply(self, opdef: Any, inputs: list[Any], attrs: tuple[Any, ...], weak: bool) -> Any: ...

class Record:
    opdef: Any
    inputs: list[Any]
    outputs: tuple[Any, ...]
    attrs: tuple[Any, ...]
    needs: tuple[bool, ...]
    pullback: Any

class TapeBase:
    borrows: bool
    def __init__(self, variable_type: type, find_residuals: Callable[..., Any]) -> None: ...
    def owns(self, x: Any) -> bool: ...
    def unwrap(self, x: Any) -> Any: ...
    def watch(self, value: Any, weak: bool = False) -> Any: ...
    def clear(self) -> None: ...
    def _process_op(
        self, opdef: Any, inputs: list[Any], attrs: tuple[Any, ...], weak: bool = False
    ) -> Any: ...
    def record(
        self,
        opdef: Any,
        inputs: list[Any],
        attrs: tuple[Any, ...],
        weak: bool,
        result: Any,
        pullback: Any,
    ) -> Any: ...
    def backward(
        self,
        seeds: Iterable[tuple[Any, Any]],
        sources: Sequence[Any],
        retain_graph: bool = False,
        owned: bool = False,
    ) -> list[Any]: ...
    def freeze(self, x: Any) -> Any: ...
