from collections.abc import Sequence
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.runtime.lib import Kernel

KERNELS: dict[str, Kernel]

class Elementwise(Kernel):
    def __init__(self, name: str, *, bools: str = ..., integers_as_double: bool = ...) -> None: ...
    @property
    def first_promoted(self) -> int: ...
    def loop_for(
        self, dtypes: Sequence[DataType]
    ) -> tuple[int, tuple[int, int], tuple[DataType, ...], DataType, int] | None: ...

class Reduction(Kernel):
    def __init__(self, name: str, kind: str) -> None: ...
    def fold_for(self, dtype: DataType) -> tuple[int, DataType] | None: ...

class Fused(Kernel):
    def __init__(self, code: list[Any], ports: list[Any], cost: int) -> None: ...

def cast_loop(source: DataType, target: DataType) -> int: ...
