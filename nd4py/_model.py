"""The graph that users build, with what needs the layers above graphs: files and training."""

from __future__ import annotations

import io
from typing import Any, Self

from nd4py._core.extras import import_extra, import_lock
from nd4py._model_training import Training
from nd4py.formats._files import File
from nd4py.samediff._building import unpacked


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

    def save(self, file: File, save_updater_state: bool = True) -> None:
        """Write the graph, its arrays, its random state and what `fit` needs to go on, as an .ndg file.

        `file` is a path or a binary file. A file at that path is replaced only by a whole new one.
        """
        with import_lock:
            from nd4py.formats._ndg import save_graph

        save_graph(self, file, save_updater_state)

    @classmethod
    def load(cls, file: File, load_updater_state: bool = True) -> Self:
        """Return the graph that `save` wrote. Loading runs no code from the file.

        >>> import io
        >>> sd, file = nd.SameDiff(), io.BytesIO()
        >>> y = (sd.var("w", 2.0) ** 3).rename("y")
        >>> sd.save(file)
        >>> nd.SameDiff.load(io.BytesIO(file.getvalue())).output({}, "y")
        {'y': NDArray(8.)}
        """
        with import_lock:
            from nd4py.formats._ndg import load_graph

        graph = cls()
        load_graph(graph, file, load_updater_state)
        return graph

    def to_onnx(self, file: File, *outputs: Any) -> None:
        """Write the part of the graph that gives `outputs`, by default `outputs()`, as an ONNX model.

        Stored variables become initializers, and `training` is false. An imported model keeps its
        inputs, the names of its sizes and its metadata. It needs the extra `onnx`.
        """
        import_extra("to_onnx", "onnx", "onnx")
        with import_lock:
            from nd4py.formats._onnx.export import export_model

        export_model(self, file, unpacked(outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        self.save(file)
        return type(self).load, (io.BytesIO(file.getvalue()),)
