"""How a value depends on the examples of a batch, and so what it is for a part of that batch."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple, TypeAlias

from nd4py._ir.variable import SDVariable, VariableType


class Rows(NamedTuple):
    """Each example has its own slices along `axis`, which depend on no other example.

    Other axes may be merged into that one, so that it counts through (outer, example, inner).
    `inner` is None where any grouping would do, as for zeros. With `is_position`, each value is
    its own index along the axis: that differs in a part of the batch, but indexes the part alike.
    """

    axis: int
    inner: int | None
    is_position: bool = False


class Count(NamedTuple):
    """The integers `slope * n + offset` for a batch of n examples, such as a shape."""

    slope: Any
    offset: Any


class Whole(enum.Enum):
    """A value that has no slices by example."""

    SHARED = "is the same for any batch"
    RANDOM = "depends on a random key, and on no example"
    MIXED = "may depend on the batch in any way"


Dependence: TypeAlias = Rows | Count | Whole


def has_examples(x: SDVariable) -> bool:
    """Return whether `x` is a placeholder whose first size is open."""
    return x.variable_type is VariableType.PLACEHOLDER and bool(x.ndim) and x._dims[0] < 0
