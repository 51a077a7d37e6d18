"""Finding the stored means and variances of normalisations, which must not be trained.

Keras 3 and many exporters write a batch norm as plain arithmetic, in one of these forms:

    scale = gamma / sqrt(variance + eps)
    y = (x - mean) * scale + beta
    y = x * scale + (beta - mean * scale)

So each value is described as a product: which stored arrays are its factors, and whether the root
of one is among them. A variance is an array whose root scales data, or is taken after adding an
epsilon. A mean is subtracted from data that is then scaled so, or is scaled so itself and then added.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from nd4py._io.importer.const_eval import get_outer
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable
from nd4py._prims.symbolic_shapes import is_traced

Arrays = frozenset[SDVariable]
_SAME_VALUES = frozenset(
    {"astype", "reshape", "reshape_like", "expand_dims", "squeeze", "transpose", "merge_axes"}
    | {"broadcast_to", "broadcast_like", "require", "require_shape", "after", "stop_gradient"}
)
_SAME_FACTORS = _SAME_VALUES | {"negative", "positive", "reciprocal"}


class _Product(NamedTuple):
    has_data: bool = False
    factors: Arrays = frozenset()
    roots: Arrays = frozenset()  # the arrays whose square roots are factors
    means: Arrays = frozenset()  # the arrays that were subtracted from the data


class _Search:
    def __init__(self) -> None:
        self.found: set[SDVariable] = set()
        self.gains: set[SDVariable] = set()  # beside a root, they scale data
        self.shifts: set[SDVariable] = set()  # beside a root, they are added

    def walk(self, nodes: Iterable[Node], products: dict[SDVariable, _Product]) -> None:
        for node in nodes:
            inputs = [products[x] if x in products else _describe_source(x) for x in node.inputs]
            for body in node.opdef.bodies:  # its inputs are the last ones of the node
                self.walk(body.nodes, dict(zip(body.inputs[::-1], inputs[::-1], strict=False)))
            products.update(dict.fromkeys(node.outputs, self.combine(node, inputs)))

    def combine(self, node: Node, inputs: list[_Product]) -> _Product:
        name, first, last = node.opdef.name, inputs[0], inputs[-1]
        has_data = any(x.has_data for x in inputs)
        if name in _SAME_FACTORS:
            return first
        if name == "normalize_channels":
            self.found.update(inputs[1].factors, inputs[2].factors)
        elif not has_data and (name == "sqrt" or (name == "pow" and _is_half(node.inputs[1]))):
            maker = find_source(node.inputs[0])._node
            if maker is not None and maker.opdef.name == "add":
                self.found.update(first.factors)
            return _Product(roots=first.factors)
        elif name in ("multiply", "divide"):
            product = _Product(has_data, *map(frozenset.union, first[1:], last[1:]))
            if has_data and product.roots:
                self.found.update(product.roots, product.means)
                self.gains.update(product.factors)
            elif name == "divide" and first.means and last.factors and not last.has_data:
                self.found.update(first.means, last.factors)  # a stored standard deviation
            return product._replace(factors=frozenset(), roots=frozenset()) if has_data else product
        elif name in ("add", "subtract", "maximum"):
            return self.add(name, first, last)
        return _Product(has_data)

    def add(self, name: str, a: _Product, b: _Product) -> _Product:
        scaled = [x for x in (a, b) if x.roots and x.factors]
        for x in scaled:
            self.shifts.update(x.factors)
        if scaled or a.has_data or b.has_data:
            is_centring = name == "subtract" and not scaled
            return _Product(
                a.has_data or b.has_data, means=b.factors if is_centring else frozenset()
            )
        return _Product(False, a.factors | b.factors, a.roots | b.roots)  # an epsilon is added


def _describe_source(x: SDVariable) -> _Product:
    if x._constant is None and x._value is None:
        return _Product(has_data=True)
    return _Product(factors=frozenset([x] if x.ndim else []))


def _is_half(x: SDVariable) -> bool:
    value = find_source(x)._constant
    return value is not None and bool((abs(value) == 0.5).all())


def find_source(x: Any) -> Any:
    """Return the array that `x` is a cast or a rearrangement of."""
    while is_traced(x := get_outer(x)) and x._node and x._node.opdef.name in _SAME_VALUES:
        x = x._node.inputs[0]
    return x


def find_statistics(nodes: Iterable[Node]) -> set[SDVariable]:
    """Return the stored arrays that serve as means, variances or standard deviations."""
    search = _Search()
    search.walk(nodes, {})
    return search.found | (search.shifts - search.gains)
