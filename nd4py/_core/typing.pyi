# The argument types that the stubs of the public namespaces share.
from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

from typing_extensions import Buffer

from nd4py._core.arrays.lib import NDArray, Operand
from nd4py._core.dtypes import DataType

class _HasArray(Protocol):
    def __array__(self) -> Any: ...

class _NumPyType(Protocol):
    @property
    def itemsize(self) -> int: ...

Values: TypeAlias = NDArray | complex | Sequence[Any] | Buffer | _HasArray
Operands: TypeAlias = Values | Operand
DType: TypeAlias = DataType | str | type | _NumPyType
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Padding: TypeAlias = str | SupportsIndex | Sequence[Ints]
