"""Runs composed ops, such as the losses, as fused plans even when they are called eagerly.

A plan is kept for each pattern of equal sizes rather than for each shape, so a new batch size
compiles nothing.
"""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import ShapeError
from nd4py._core.plans.lib import Plan, pattern_signature
from nd4py.ops._record import Attrs, Record, Spec, as_tuple
from nd4py.samediff._faithful import faithful_plan
from nd4py.samediff._graph import defers_draws, draw_key, new_symbol
from nd4py.samediff._lowering import LONG_ROW, Lowering
from nd4py.samediff._plan_cache import PlanCache
from nd4py.samediff._planning import make_plan
from nd4py.samediff._scopes import call_rule
from nd4py.samediff._traces import untraced


class ComposedOps:
    """The compiler that op records use."""

    def __init__(self) -> None:
        self._plans: PlanCache[Plan] = PlanCache(1024)

    def infer(self, record: Record, specs: list[Spec], attrs: Attrs) -> list[Spec]:
        """Return the outputs' dtypes and dims, by tracing the op's body."""
        graph = Lowering()
        with untraced():
            results = record.apply([graph.feed(dtype, dims) for dtype, dims in specs], attrs)
        graph._close()
        return [(x.dtype, x._dims) for x in as_tuple(results)]

    def compute(self, record: Record, inputs: list[NDArray], attrs: Attrs) -> Any:
        """Return the op's outputs for these arrays."""
        key = (record, record.key_of(attrs), pattern_signature(inputs, LONG_ROW))
        plan = self._plans.get(key) or self._plans.put(key, self._compile(record, inputs, attrs))
        results = plan.run(inputs)
        return results[0] if len(results) == 1 else tuple(results)

    faithful_plan = staticmethod(faithful_plan)
    call_rule = staticmethod(call_rule)
    untraced = staticmethod(untraced)
    draw_key = staticmethod(draw_key)
    defers_draws = staticmethod(defers_draws)

    def _compile(self, record: Record, inputs: list[NDArray], attrs: Attrs) -> Plan:
        graph = Lowering()
        symbols = {size: new_symbol(positive=True) for x in inputs for size in x.shape if size > 1}
        graph.short.update(symbol for size, symbol in symbols.items() if size <= LONG_ROW)
        feeds = [
            graph.feed(x.dtype, tuple(symbols.get(size, size) for size in x.shape)) for x in inputs
        ]
        try:
            with untraced():
                return make_plan(graph, as_tuple(record.apply(feeds, attrs)), record.name)
        except ShapeError as error:
            vague = error
        self.infer(record, [(x.dtype, x.shape) for x in inputs], attrs)  # fails with the real sizes
        raise vague
