from collections.abc import Callable
from typing import Any

ROUTINES: dict[str, int]
LIMITS: dict[str, int]

class TracedArgumentError(Exception): ...

def note_numpy_type(dtype: Any, code: int) -> None: ...
def describe(value: Any, convert: Callable[[Any], Any]) -> tuple[list[int], list[Any]]: ...

class Executable:
    guards: list[Any]
    def __init__(
        self,
        address: int,
        sites: list[Any],
        key: list[int],
        argument_codes: int,
        hidden: list[Any],
        guards: list[Any],
        result_layout: list[int],
        result_handles: list[int],
        writes: bool,
        stack_bytes: int,
    ) -> None: ...

class Dispatcher:
    _executables: list[Any]
    _arity: int
    _convert: Callable[[Any], Any]
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def _find(self, args: tuple[Any, ...]) -> Any: ...
