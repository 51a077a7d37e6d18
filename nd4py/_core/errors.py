"""The exceptions of nd4py."""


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


class ScriptError(TypeError):
    """Source that `nd.script` cannot compile."""


for _error in (
    ShapeError,
    AxisError,
    DataTypeError,
    GraphError,
    FormatError,
    UnsupportedOpError,
    ScriptError,
):
    _error.__module__ = "nd4py"
