"""Views whose elements may overlap in memory."""

from nd4py._core.publishing import publish as _publish
from nd4py._routines.stride_tricks import as_strided, sliding_window_view

__all__ = _publish(globals())
