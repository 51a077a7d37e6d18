"""Ops that are made for one use, because they hold functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from nd4py._prims.opdef import Array, ArrayLike, Attrs, OpDef

Gradients = list[Array | None]
Pullback = Callable[[Sequence[Array | None]], Gradients]


def _any_inputs(*inputs: ArrayLike) -> None:
    """The signature of every higher-order op."""


class HigherOrderOp(OpDef):
    """Takes any number of inputs and no attributes, and gives a tuple."""

    gives_tuple = True

    def __init__(self, name: str) -> None:
        super().__init__(_any_inputs, name=name, internal=True, listed=False)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        return list(self.apply(inputs, ()))

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        return self.decompose(inputs, attrs)
