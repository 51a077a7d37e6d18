"""Which built-in ops are linear in which inputs, and so which values their gradient rules read."""

from __future__ import annotations

import functools
import inspect
import itertools

from nd4py._core.kernels.lib import Elementwise
from nd4py._prims.opdef import Attrs, OpDef, Rule

_LINEAR = frozenset(
    """after astype broadcast_like broadcast_to concat conj cumulative_sum diagonal expand_dims fit_like fourier
    imag index masked mean merge_axes pick real require require_shape reshape reshape_like resize_axis split_like
    squeeze sum sum_like take transpose unfold update_slice window_spread window_sum""".split()  # noqa: SIM905
)
_BILINEAR = frozenset(["matmul", "convolve", "multiply"])


def count_linear_inputs(opdef: OpDef, attrs: Attrs, count: int) -> int:
    """Return in how many of its first inputs, taken together, an op is linear. The others are indices or shapes."""
    if not opdef.is_built_in:
        return 0
    if opdef.name == "update_slice" or (opdef.name == "scatter" and attrs[-1] in ("set", "add")):
        return 2
    return count if opdef.name == "concat" else int(opdef.name in _LINEAR)


def is_bilinear(opdef: OpDef) -> bool:
    """Return whether an op is a product of its two inputs."""
    return opdef.is_built_in and opdef.name in _BILINEAR


@functools.lru_cache(4096)
def find_residuals(opdef: OpDef, attrs: Attrs, needs: tuple[bool, ...]) -> tuple[bool, ...]:
    """Return whether the rules for the needed inputs read the values of each input, and then of the outputs.

    A rule does not read a parameter whose name starts with an underscore.
    """
    count = len(needs)
    shapes, rules = range(count)[opdef.shape_only], opdef.grad
    if linear := count_linear_inputs(opdef, attrs, count):
        return (*(place >= linear and place not in shapes for place in range(count)), False)
    if is_bilinear(opdef):
        return needs[1], needs[0], False
    reads = [True] * (count + 1)
    if isinstance(rules, tuple):
        chosen = [rule for rule, needed in zip(rules, needs, strict=True) if rule and needed]
        reads = [any(_reads(rule, place) for rule in chosen) for place in (*range(2, count + 2), 1)]
    return tuple(read and place not in shapes for place, read in enumerate(reads))


def is_nonlinear(opdef: OpDef, attrs: Attrs, needs: tuple[bool, ...]) -> bool:
    """Return whether a public element-wise op is sure not to be linear in some inputs: its rules read them."""
    if opdef.internal or not (opdef.is_built_in and isinstance(opdef.kernel, Elementwise)):
        return False
    reads = find_residuals(opdef, attrs, needs)
    return bool(opdef.no_grad) or any(itertools.compress(reads, [*needs, True]))


@functools.cache
def _reads(rule: Rule, place: int) -> bool:
    found = inspect.signature(rule).parameters.values()
    names = [p.name for p in found if p.kind <= p.VAR_POSITIONAL]
    return not names[min(place, len(names) - 1)].startswith("_")
