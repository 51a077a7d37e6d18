"""What happens when an eager op divides by zero, overflows, underflows or makes a NaN.

Vector loops on several threads leave no reliable flags, so the values tell. Nothing is checked by default.
"""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import NDArray, set_error_check
from nd4py._ir.trace_stack import find_user_frame, traces
from nd4py._prims.dtypes import finfo
from nd4py._prims.logic import isfinite, isinf, isnan

Action = Literal["ignore", "warn", "raise", "call", "print", "log"]
_KINDS = {
    "divide": "divide by zero",
    "over": "overflow",
    "under": "underflow",
    "invalid": "invalid value",
}
_DEFAULT: dict[str, Any] = dict.fromkeys(_KINDS, "ignore") | {"call": None}
_STATE = ContextVar("errstate", default=_DEFAULT)
_DIVISIONS = ("divide", "floor_divide", "remainder", "fmod")
# The value of the last input, or of a power's base, at which an infinite result is exact.
_POLES = {"log1p": -1} | dict.fromkeys(
    (*_DIVISIONS, "reciprocal", "log", "log2", "log10", "pow"), 0
)
_SHRINKING = ("multiply", "divide", "square", "reciprocal", "pow", "exp", "exp2")
_FORWARDING = ("nd4py._routines.ufuncs", "nd4py._ops.argument_names")


def _hold_for_all(test: Any, inputs: list[NDArray], elementwise: bool) -> Any:
    """Return where a test holds for every input that an element of the result may depend on."""
    holds = True
    for x in inputs:
        holds = holds & (test(x) if elementwise else test(x).all())
    return holds


def _find_errors(
    name: str, inputs: list[NDArray], result: NDArray, elementwise: bool
) -> Iterator[str]:
    if result.dtype.kind not in "fc":
        if name in _DIVISIONS and result.size and not inputs[1].all():
            yield "divide"
        return
    finite = _hold_for_all(isfinite, inputs, elementwise)
    if (infinite := isinf(result) & finite).any():
        at_pole: Any = name == "atanh"
        if name in _POLES:
            at_pole = inputs[0 if name == "pow" else -1] == _POLES[name]
        if (infinite & at_pole).any():
            yield "divide"
        if (infinite > at_pole).any():
            yield "over"
    if name in _SHRINKING and _STATE.get()["under"] != "ignore":
        is_tiny = abs(result) < finfo(result).tiny
        if (is_tiny & finite & _hold_for_all(lambda x: x != 0, inputs, True)).any():
            yield "under"
    if (isnan(result) & _hold_for_all(lambda x: ~isnan(x), inputs, elementwise)).any():
        yield "invalid"


def _count_own_frames() -> int:
    """Return how many frames lie between the user's code and this call."""
    frame, user, count = sys._getframe(1), find_user_frame(), 0
    while frame is not user and frame.f_back:
        frame, count = frame.f_back, count + 1
    return count


def _report_errors(name: str, inputs: list[NDArray], result: NDArray, elementwise: bool) -> None:
    state = _STATE.get()
    for kind in _find_errors(name, inputs, result, elementwise):
        action, message = state[kind], f"{_KINDS[kind]} encountered in {name}"
        if action == "raise":
            raise FloatingPointError(message)
        if action == "warn":
            warnings.warn(message, RuntimeWarning, stacklevel=_count_own_frames() + 1)
        elif action == "print":
            print(f"Warning: {message}", file=sys.stderr)
        elif action != "ignore" and state["call"] is None:
            raise ValueError(f"{name}: {kind}={action!r} needs a handler from seterrcall, got None")
        elif action == "call":
            state["call"](_KINDS[kind], 1 << list(_KINDS).index(kind))
        elif action == "log":
            state["call"].write(f"Warning: {message}\n")


def is_checking() -> bool:
    """Return whether an action is set, and the call that an op has passed on is an eager one of the user's."""
    state = _STATE.get()
    if state is _DEFAULT or traces.open or all(state[kind] == "ignore" for kind in _KINDS):
        return False
    caller = sys._getframe(1)
    while caller.f_globals.get("__name__") in _FORWARDING and caller.f_back:
        caller = caller.f_back
    return str(caller.f_globals.get("__name__")).partition(".")[0] != "nd4py"


def check_result(name: str, inputs: list[Any], result: Any, elementwise: bool) -> None:
    """Act on the errors of a call that the engine's own check does not see, since Python passes it on."""
    if all(type(x) is NDArray for x in (*inputs, result)):
        _report_errors(name, inputs, result, elementwise)


def _set_state(state: dict[str, Any]) -> None:
    _STATE.set(state)
    set_error_check(_report_errors if any(state[kind] != "ignore" for kind in _KINDS) else None)


def geterr() -> dict[str, str]:
    """Return the action for each kind of floating-point error.

    >>> nd.geterr()["divide"]
    'ignore'
    """
    return {kind: _STATE.get()[kind] for kind in _KINDS}


def seterr(
    all: Action | None = None,
    divide: Action | None = None,
    over: Action | None = None,
    under: Action | None = None,
    invalid: Action | None = None,
) -> dict[str, str]:
    """Set this thread's actions for floating-point errors, and return those that it had.

    "call" and "log" use the handler of `seterrcall`. Traced values are not checked.

    >>> before = nd.seterr(divide="raise")
    >>> nd.seterr(**before)["divide"]
    'raise'
    """
    before, changes = geterr(), {}
    for kind, action in zip(_KINDS, (divide, over, under, invalid), strict=True):
        changes[kind] = action or all or before[kind]
        if changes[kind] not in get_args(Action):
            raise ValueError(
                f"seterr: {kind} must be one of {get_args(Action)}, got {changes[kind]!r}"
            )
    _set_state(_STATE.get() | changes)
    return before


def geterrcall() -> Any:
    """Return the handler that `seterrcall` set, or None.

    >>> nd.geterrcall() is None
    True
    """
    return _STATE.get()["call"]


def seterrcall(func: Any) -> Any:
    """Set the function `func(kind, flag)` for the action "call", or an object with `write` for "log".

    It returns the handler that was set before.

    >>> nd.seterrcall(None) is None
    True
    """
    if not (func is None or callable(func) or hasattr(func, "write")):
        raise ValueError(f"seterrcall: func must be callable or have write, got {func!r}")
    before = geterrcall()
    _set_state(_STATE.get() | {"call": func})
    return before


@contextlib.contextmanager
def errstate(*, call: Any = None, **actions: Any) -> Iterator[None]:
    """Apply the arguments of `seterr`, and a handler, in a `with` block or a decorated function.

    >>> with nd.errstate(invalid="raise"):
    ...     nd.sqrt(-1.0)
    Traceback (most recent call last):
    FloatingPointError: invalid value encountered in sqrt
    """
    before = _STATE.get()
    try:
        seterr(**actions)
        if call is not None:
            seterrcall(call)
        yield
    finally:
        _set_state(before)
