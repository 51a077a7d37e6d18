"""The graph that users build, with what needs the layers above graphs: files and training."""

from __future__ import annotations

from typing import Self

from nd4py._model_training import Training


class SameDiff(Training):
    """A graph of named variables, which can be run and differentiated.

    Ops add their nodes to the graph of the variables that they are given, and infer types and
    shapes at once. Running compiles a plan for the shapes of the placeholders, and keeps it.
    `seed` is that of `rng`.

    >>> sd = nd.SameDiff()
    >>> x = sd.placeholder("x", nd.float64, (None,))
    >>> loss = nd.sum(x * sd.var("w", 2.0)).rename("loss").mark_as_loss()
    >>> sd.output({"x": [1.0, 2.0]}, "loss")
    {'loss': NDArray(6.)}
    >>> sd.calculate_gradients({"x": [1.0, 2.0]}, "w")
    {'w': NDArray(3.)}
    """

    __module__ = "nd4py"

    @classmethod
    def create(cls) -> Self:
        """Return an empty graph, as `SameDiff()` does."""
        return cls()
