"""Chunked arrays, inference and training on a Dask cluster. The calls need the extra `distributed`."""

from nd4py._core.publishing import publish as _publish
from nd4py.distributed._axis_rules import declare_row_wise
from nd4py.distributed._inference import output
from nd4py.distributed._partition import dynamic_partition, unique_with_counts
from nd4py.distributed._training import fit

__all__ = _publish(globals())
