from collections.abc import Callable
from typing import Any

VERSION: int
TABLE: object

def install(
    find_op: Callable[..., Any],
    compile_function: Callable[..., Any],
    compile_graph: Callable[..., Any],
) -> None: ...
