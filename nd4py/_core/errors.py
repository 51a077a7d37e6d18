"""The exceptions of nd4py."""

from nd4py._core.extras import import_lock


class ShapeError(ValueError):
    """Shapes or axes that do not fit an op."""


class AxisError(ShapeError, IndexError):
    """An axis that an array does not have."""


class DataTypeError(TypeError):
    """A data type that an op does not take."""


class GraphError(ValueError):
    """A graph that is built or run wrongly."""


class FormatError(ValueError):
    """A file that is damaged or of another format."""


class UnsupportedOpError(NotImplementedError):
    """An op, or a gradient, that nd4py does not have."""


class _UntilNumPy(ValueError):
    """Python can swap a base only for a class of the same make, and `ValueError` is built in."""


class LinAlgError(_UntilNumPy):
    """A matrix that is singular, not positive definite or not finite, where that rules out a result.

    It is a `ValueError`, and code that catches `numpy.linalg.LinAlgError` catches it too.
    """

    __module__ = "nd4py.linalg"


def join_numpy() -> None:
    """Derive `LinAlgError` from NumPy's, which waits for LAPACK to be loaded."""
    with import_lock:
        import numpy

    LinAlgError.__bases__ = (numpy.linalg.LinAlgError,)


for _error in (ShapeError, AxisError, DataTypeError, GraphError, FormatError, UnsupportedOpError):
    _error.__module__ = "nd4py"
