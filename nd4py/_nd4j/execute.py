"""The executor's entry point for op objects."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.errors import GraphError, ShapeError
from nd4py._nd4j.dynamic_custom_op import DynamicCustomOp
from nd4py._prims.creation import empty
from nd4py._prims.opdef import as_tuple


def _get_given_outputs(op: DynamicCustomOp) -> list[NDArray]:
    """An earlier result is not one of these: it is its receiver's, and may no longer fit."""
    outputs = op.output_arguments()
    return [] if list(map(id, outputs)) == list(map(id, op._allocated)) else outputs


def _choose_targets(op: DynamicCustomOp, given: list[NDArray]) -> list[NDArray]:
    """Return the arrays to write, or none if the engine is to allocate them."""
    if op.inplace_call:
        op._check_in_place()
        if given:
            raise ValueError(
                f"{op}: an in-place call writes over its inputs, got {len(given)} outputs too"
            )
        given = op.input_arguments()[:1]
    if not op._output_shapes:
        return given
    wanted = op._infer(op.input_arguments())
    stated = [(d.data_type, d.shape) for d in op._output_shapes]
    if stated != wanted:
        raise ShapeError(f"{op}: the output shapes must be {wanted}, got {stated}")
    return given or [
        empty(d.shape, d.data_type, "F" if d.order == "f" else "C") for d in op._output_shapes
    ]


def execute(op: DynamicCustomOp) -> tuple[Any, ...]:
    """Run an op object, and return its outputs, always as a tuple.

    Outputs that the caller gave are checked and written; otherwise each run allocates new ones.
    For an op in a graph, the result is its output variables.

    >>> nd.execute(nd.ops.Range(0, 2, 0.5))
    (NDArray([0. , 0.5, 1. , 1.5], dtype=float32),)
    """
    if not isinstance(op, DynamicCustomOp):
        raise TypeError(f"execute: op must be a DynamicCustomOp, got {type(op).__name__}")
    given = _get_given_outputs(op)
    if not op.input_arguments() and (op.args() or op.same_diff is not None):
        if given or op.inplace_call:
            raise GraphError(
                f"{op}: needs arrays to write into outputs or in place, got variables, which never change"
            )
        return tuple(op.output_variables())
    op._require(None)
    targets = _choose_targets(op, given)
    with op._rename_errors():
        inputs, attrs = op._get_mapping().call(op.input_arguments(), op._get_arguments())
        results = as_tuple(op._get_opdef().apply(inputs, attrs, targets or None))
    # The executor returns writable arrays, never scalars.
    results = tuple(asarray(x) if isinstance(x, NDArray) and not targets else x for x in results)
    op._allocated = () if given else results
    op.output_arguments()[:] = results
    return results
