# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py.distributed._axis_rules import declare_row_wise as declare_row_wise
from nd4py.distributed._inference import output as output
from nd4py.distributed._partition import dynamic_partition as dynamic_partition
from nd4py.distributed._partition import unique_with_counts as unique_with_counts
from nd4py.distributed._training import fit as fit

__all__ = ['declare_row_wise', 'dynamic_partition', 'fit', 'output', 'unique_with_counts']

