"""Composite ops, such as the losses. Even an eager call of one runs as a fused plan.

A plan is kept for each pattern of equal sizes rather than for each shape, so a new batch size
compiles nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from nd4py._compiler.cache import eager_plans
from nd4py._compiler.compile import compile_op
from nd4py._compiler.lower import LONG_ROW, LoweringTrace
from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import ShapeError
from nd4py._core.plans.lib import Plan, make_pattern_key
from nd4py._ir.graph import make_symbol
from nd4py._ir.trace_stack import suspend_traces
from nd4py._prims.opdef import (
    Attrs,
    Function,
    OpDef,
    Rule,
    TensorSpec,
    as_tuple,
    expose_op,
    get_spec,
)


class CompositeOp(OpDef):
    """An op whose function's body calls other ops.

    A `lowering` takes the body's arguments in a plan, and returns the results of a kernel, or None to leave them to the
    body. The inputs in `keeps_sizes` have their exact sizes even in the plan of an eager call.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        lowering: Rule | None = None,
        keeps_sizes: slice = slice(0),
        **facts: Any,
    ) -> None:
        super().__init__(function, **facts)
        self.lowering, self.keeps_sizes = lowering, keeps_sizes

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        graph = LoweringTrace()
        with suspend_traces():
            results = self.apply([graph.feed(*get_spec(x)) for x in inputs], attrs)
        graph._close()
        return [(x.dtype, x._dims) for x in as_tuple(results)]

    def compute(self, inputs: list[NDArray], attrs: Attrs) -> Any:
        """Return the op's outputs for these arrays. The engine calls this."""
        key: tuple[Any, ...] = self, self.make_attrs_key(attrs), make_pattern_key(inputs, LONG_ROW)
        if self.keeps_sizes.stop != 0:
            key = *key, *(x.shape for x in inputs[self.keeps_sizes])
        plan = eager_plans.get(key) or eager_plans.put(key, self._compile(inputs, attrs))
        results = plan.run(inputs)
        return results[0] if len(results) == 1 else tuple(results)

    def _compile(self, inputs: list[NDArray], attrs: Attrs) -> Plan:
        kept = {0, 1, *(size for x in inputs[self.keeps_sizes] for size in x.shape)}
        sizes = {size for x in inputs for size in x.shape}
        symbols = {size: make_symbol(positive=True) for size in sizes - kept}
        short = [symbol for size, symbol in symbols.items() if size <= LONG_ROW]
        specs = [(x.dtype, tuple(symbols.get(size, size) for size in x.shape)) for x in inputs]
        try:
            return compile_op(self, specs, attrs, short)
        except ShapeError as error:
            vague = error
        self.infer(inputs, attrs)  # fails with the real sizes
        raise vague


def composite(*, method: bool = False, **facts: Any) -> Callable[[Function], Function]:
    """Register the decorated function as a composite op; see `OpDef`."""
    return lambda function: expose_op(CompositeOp(function, **facts), method)
