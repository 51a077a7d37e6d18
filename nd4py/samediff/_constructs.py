"""Ops that are made for one use, because they hold functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from nd4py.ops._record import Array, ArrayLike, Attrs, Record

Gradients = list[Array | None]
Pullback = Callable[[Sequence[Array | None]], Gradients]


def _any_inputs(*inputs: ArrayLike) -> None:
    """The signature of every construct."""


class Construct(Record):
    """Takes any number of inputs and no settings, and gives a tuple."""

    bodies: tuple[Any, ...] = ()
    gives_tuple = True

    def __init__(self, name: str) -> None:
        super().__init__(_any_inputs, name=name, internal=True, listed=False)

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        return list(self.apply(inputs, ()))

    def compute(self, inputs: list[Any], attrs: Attrs) -> Any:
        return self.expand(inputs, attrs)

    def linearise(self, inputs: list[Any], needs: list[bool]) -> tuple[list[Any], Pullback]:
        """Return the outputs, and what turns their gradients into those of the needed inputs."""
        raise NotImplementedError

    def key(self) -> Hashable:
        return self
