from collections.abc import Callable
from typing import Any

from nd4py._core.plans.lib import Subroutine

ROUTINES: dict[str, int]
LIMITS: dict[str, int]
ARGUMENT_HANDLE: int
OFFSETS: dict[str, int]

class TapeOwner:
    handle: int

def set_segment_bytes(count: int) -> int: ...

class TracedArgumentError(Exception): ...

def run_loops_backward(value: bool) -> None: ...
def note_numpy_type(dtype: Any, code: int) -> None: ...
def describe(value: Any, convert: Callable[[Any], Any]) -> tuple[list[int], list[Any]]: ...

class Executable:
    def __init__(
        self,
        address: int,
        sites: list[Any],
        stack_bytes: int = ...,
        convert: Callable[[Any], Any] | None = ...,
    ) -> None: ...

class ScriptExecutable(Executable):
    hidden: list[Any]
    guards: list[Any]
    def set_interface(
        self,
        key: list[int],
        argument_codes: int,
        hidden: list[Any],
        guards: list[Any],
        result_layout: list[int],
        result_handles: list[int],
        writes: bool,
    ) -> None: ...

class CompiledStep(Subroutine):
    def __init__(
        self,
        name: str,
        executable: Executable,
        inputs: list[list[int]],
        argument_words: int,
        results: list[list[int]],
        written: list[int],
    ) -> None: ...

class Dispatcher:
    _executables: list[Any]
    _arity: int
    _names: tuple[str | None, ...]
    _function: Any
    _convert: Callable[[Any], Any]
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def _run(self, args: tuple[Any, ...]) -> Any: ...
    def _find(self, args: tuple[Any, ...], make_sample: Any = None) -> Any: ...
