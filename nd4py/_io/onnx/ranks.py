"""Values whose number of axes depends on a condition.

PyTorch exports `x.squeeze(1)` of an open size as an If whose branches differ in rank, and a graph
has no variable for that. So such a result is a pair, one value for each case, and each node that
reads it is converted for both cases under the same condition, until the ranks agree again. The value
for the case that does not hold is a stand-in that nothing reads. A case in which a node is not
valid becomes an error at run time.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from nd4py._core.arrays.lib import Operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import FormatError, UnsupportedOpError
from nd4py._io.importer.const_eval import get_outer
from nd4py._ir.subgraph import SubgraphTrace
from nd4py._ir.trace_stack import open_trace
from nd4py._prims.asserts import assert_that
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array, TensorSpec
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import broadcast_scalar
from nd4py._transforms.control_flow.tracing import Values, trace_branch


class RankChoice:
    """The value is `cases[flag]`."""

    def __init__(self, flag: Array, cases: Sequence[Array]) -> None:
        self.flag, self.cases = flag, cases

    def assume(self, case: bool) -> Array:
        """Return the value for one case, and have a run fail in the other."""
        x, holds = self.cases[case], self.flag if case else ~self.flag
        need = (
            f"the model needs the result of {x.ndim} axes here, so the condition must be {case}; "
            "for other inputs, import with input_shapes that decide it"
        )
        # An export drops the check, so the index makes a runtime fail too.
        place = cast(assert_that(~holds, holds, self.flag, "If", need), DataType.LONG)
        return take(x[None], place, 0)

    def assume_rank(self, rank: int | None = None) -> Array:
        """Assume the case of that rank; by default the true one, in which PyTorch squeezes."""
        return self.assume(self.cases[False].ndim != rank)


def settle_ranks(values: Values) -> Values:
    """Return the values for a place that takes one rank only."""
    return [x.assume_rank() if isinstance(x, RankChoice) else x for x in values]


def _trace_specs(flag: Array, function: Callable[[], Values]) -> list[TensorSpec]:
    with open_trace(body := SubgraphTrace([flag])):
        results = function()
    body._close()
    if not all(isinstance(x, Operand) for x in results):
        raise UnsupportedOpError("must give tensors where the rank depends on a condition")
    return [(x.dtype, x._dims) for x in results]


def _differ(a: TensorSpec, b: TensorSpec) -> bool:
    """The shapes of two ranks differ too, since a list of sizes must have a known length."""
    are_shapes = a[0].is_int_type and len(a[1]) == len(b[1]) == 1 and min(*a[1], *b[1]) >= 0
    return len(a[1]) != len(b[1]) or (are_shapes and a[1] != b[1])


def branch_by_rank(
    flag: Array, functions: Sequence[Callable[[], Values]], specs: Sequence[list[TensorSpec]] = ()
) -> Values:
    """Return the results of `functions[flag]()`, with a `RankChoice` for each whose rank depends on `flag`."""
    specs = specs or [_trace_specs(flag, function) for function in functions]
    pairs = list(zip(*specs, strict=True))

    def run(case: int, _operands: Values) -> Values:
        results = []
        for x, pair in zip(functions[case](), pairs, strict=True):
            dtype, dims = pair[1 - case]
            if _differ(*pair):
                stand_in = broadcast_scalar([1 if n < 0 else n for n in dims], 0, dtype)
                results += [stand_in, x] if case else [x, stand_in]
            else:
                results.append(x)
        return results

    rest = iter(trace_branch("If", flag, [functools.partial(run, case) for case in (0, 1)], []))
    return [
        RankChoice(flag, [next(rest), next(rest)]) if _differ(*pair) else next(rest)
        for pair in pairs
    ]


def convert_cases(convert: Callable[[Values], Values], inputs: Values) -> Values:
    """Return `convert(inputs)`, where some inputs may be a `RankChoice`."""
    flag = next((x.flag for x in inputs if isinstance(x, RankChoice)), None)
    if flag is None:
        return convert(inputs)

    def choose(pick: Callable[[RankChoice], Array]) -> Values:
        own = (isinstance(x, RankChoice) and get_outer(x.flag) is get_outer(flag) for x in inputs)
        return [pick(x) if is_own else x for x, is_own in zip(inputs, own, strict=True)]

    def run(case: int) -> Values:
        return settle_ranks(convert_cases(convert, choose(lambda x: x.cases[case])))

    functions, specs = [functools.partial(run, case) for case in (0, 1)], []
    for case, function in enumerate(functions):
        try:
            specs.append(_trace_specs(flag, function))
        except (FormatError, UnsupportedOpError):
            return convert_cases(convert, choose(lambda x, valid=not case: x.assume(valid)))  # type: ignore[misc]
    return branch_by_rank(flag, functions, specs)
