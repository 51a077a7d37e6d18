"""ND4J's reductions of segments."""

from __future__ import annotations

from collections.abc import Callable

from nd4py._nd4j.op_table.operands import (
    bind_tensorflow,
    call_tensorflow,
    choose,
)
from nd4py._nd4j.op_table.registry import (
    IArg,
    Integers,
    define_binary,
    defines,
)
from nd4py._prims.arithmetic import maximum, positive, sqrt
from nd4py._prims.opdef import Array
from nd4py._prims.shape import broadcast_scalar_like
from nd4py._prims.symbolic_shapes import align_to_axis

define_binary(
    {
        f"segment_{kind.lower()}": bind_tensorflow(f"Segment{kind}")
        for kind in ("Max", "Mean", "Min", "Prod", "Sum")
    }
)


def _define_segments(name: str, kind: str, divisor: Callable[[Array], Array] | None = None) -> None:
    @defines(f"unsorted_segment_{name}")
    def combine(
        x: Array, ids: Integers, count_input: Integers | None = None, *, count: IArg | None = None
    ) -> Array:
        total = choose("the number of segments", count_input, count)
        found = call_tensorflow(f"UnsortedSegment{kind}", x, ids, total)
        if divisor is None:
            return found
        members = call_tensorflow(
            "UnsortedSegmentSum", broadcast_scalar_like(ids, 1, x.dtype), ids, total
        )
        return found / align_to_axis(divisor(maximum(members, 1)), 0, found.ndim)


for _kind in ("Max", "Min", "Prod", "Sum"):
    _define_segments(_kind.lower(), _kind)
_define_segments("mean", "Sum", positive)
_define_segments("sqrt_n", "Sum", sqrt)
