"""Groups element-wise nodes and their reductions, so that each group passes over memory once.

A group runs over one shape, its domain. Each of its nodes has a value per element of the domain,
or one per row (all axes but the last), or is a sum over everything.
"""

from __future__ import annotations

from collections.abc import Callable

from nd4py._compiler.simplify import RESHAPES, is_plain_map, surely_broadcasts
from nd4py._core.kernels.lib import Reduction
from nd4py._core.plans.lib import Control, Subroutine
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable
from nd4py._prims import reductions
from nd4py._prims.opdef import Dims, get_opdef

_SUM = get_opdef(reductions.sum)
_MAX_NODES = 512
_MAX_SEARCH = 512  # edges followed to prove that a merge makes no cycle; keeps the pass linear
_FAR_SEARCH = 48  # the same between groups that stand further apart than that, and seldom can merge


def trim_dims(dims: Dims) -> Dims:
    """Drop trailing sizes of 1, which change nothing about the order of the elements."""
    while dims and dims[-1] == 1:
        dims = dims[:-1]
    return dims


def get_role(node: Node, has_short_rows: Callable[[Dims], bool]) -> str:
    """Return what a node is in a fused kernel: "map", "alias", "rows", "overall", or "" for nothing."""
    if isinstance(node.opdef, Control | Subroutine):
        return ""
    opdef, x, out = node.opdef, node.inputs[0], node.outputs[0]
    if 0 in x._dims or 0 in out._dims:
        return ""
    if is_plain_map(node):
        return "map" if all(surely_broadcasts(x._dims, out._dims) for x in node.inputs) else ""
    if opdef in RESHAPES:
        return "alias" if trim_dims(x._dims) == trim_dims(out._dims) else ""
    if not isinstance(opdef.kernel, Reduction) or not (
        found := opdef.kernel.find_reduce_loop(out.dtype)
    ):
        return ""
    axes = {*range(x.ndim)} if node.attrs[0] is None else {axis % x.ndim for axis in node.attrs[0]}
    if len(axes) == x.ndim and opdef is _SUM and found[1] is out.dtype:
        return "overall"
    return "rows" if axes == {x.ndim - 1} and has_short_rows(x._dims) else ""


class FusionGroup:
    """Nodes that run as one step. `topo_index` orders the groups so that each follows its inputs."""

    def __init__(self, node: Node, role: str, topo_index: int) -> None:
        self.nodes, self.topo_index = [node], topo_index
        self.domain = trim_dims(
            (node.inputs if role in ("rows", "overall") else node.outputs)[0]._dims
        )
        self.has_rows = role == "rows"
        self.before: set[FusionGroup] = set()
        self.after: dict[
            FusionGroup, bool
        ] = {}  # whether every edge to that group can be inside a kernel


def _stays_in_tile(producer: Node, consumer: Node, roles: dict[Node, str]) -> bool:
    if roles[producer] in ("", "overall") or not roles[consumer]:
        return False
    given, made = producer.outputs[0]._dims, consumer.outputs[0]._dims
    return roles[consumer] != "map" or given in (made, (*made[:-1], 1))


def _find_reachable(
    start: FusionGroup, end: FusionGroup, forward: bool
) -> list[FusionGroup] | None:
    """Return the groups between the two in topological order that paths from `start` reach.

    None if one of those leads on to `end`, or the search grows too long.
    """
    low, high = sorted((start.topo_index, end.topo_index))
    found: set[FusionGroup] = set()
    stack, budget = [start], _MAX_SEARCH if high - low < _MAX_SEARCH else _FAR_SEARCH
    while stack:
        group = stack.pop()
        neighbours = group.after if forward else group.before
        budget -= len(neighbours)
        if budget < 0 or (group is not start and end in neighbours):
            return None
        fresh = [
            other for other in neighbours if low < other.topo_index < high and other not in found
        ]
        found.update(fresh)
        stack += fresh
    return sorted(found, key=lambda group: group.topo_index)


class _Merger:
    def __init__(
        self, nodes: list[Node], roles: dict[Node, str], has_short_rows: Callable[[Dims], bool]
    ) -> None:
        self.has_short_rows = has_short_rows
        self.groups = {
            node: FusionGroup(node, roles[node], topo_index)
            for topo_index, node in enumerate(nodes)
        }
        for node, group in self.groups.items():
            for producer in filter(None, (x._node for x in node.inputs)):
                source = self.groups[producer]
                source.after[group] = _stays_in_tile(producer, node, roles)
                group.before.add(source)

    def find_common_domain(self, a: FusionGroup, b: FusionGroup) -> Dims | None:
        if a.domain == b.domain:
            return a.domain
        for whole, rows in ((a, b), (b, a)):
            if (
                not rows.has_rows
                and rows.domain == trim_dims(whole.domain[:-1])
                and self.has_short_rows(whole.domain)
            ):
                return whole.domain
        return None

    def try_merge(self, source: FusionGroup, target: FusionGroup) -> None:
        """Merge two groups, of which `source` comes first, if one kernel can run both."""
        if source is target or not source.after.get(target, True):
            return
        if len(source.nodes) + len(target.nodes) > _MAX_NODES:
            return
        domain = self.find_common_domain(source, target)
        later = None if domain is None else _find_reachable(source, target, forward=True)
        earlier = None if later is None else _find_reachable(target, source, forward=False)
        if domain is None or later is None or earlier is None:
            return
        # What leads to the target moves before the merged group, and what follows the source after.
        moved = [*earlier, source, target, *later]
        for group, topo_index in zip(
            moved, sorted(group.topo_index for group in moved), strict=True
        ):
            group.topo_index = topo_index
        kept, gone = sorted((source, target), key=lambda group: -len(group.nodes))
        kept.has_rows |= gone.has_rows or kept.domain != gone.domain
        kept.domain, kept.topo_index = domain, target.topo_index
        source.after.pop(target, None)
        target.before.discard(source)
        self.absorb(kept, gone)

    def merge_readers(self, nodes: list[Node]) -> None:
        """Merge groups that pass over the same array, as a loss and its gradient may."""
        readers: dict[SDVariable, Node] = {}
        for node in nodes:
            for x in node.inputs:
                if not self.groups[node].domain or trim_dims(x._dims) != self.groups[node].domain:
                    continue
                pair = self.groups[readers.get(x, node)], self.groups[node]
                if pair[0].domain == pair[1].domain:
                    self.try_merge(*sorted(pair, key=lambda group: group.topo_index))
                readers[x] = node

    def absorb(self, kept: FusionGroup, gone: FusionGroup) -> None:
        for other in gone.before:
            other.after[kept] = other.after.pop(gone) and other.after.get(kept, True)
        for other, inside in gone.after.items():
            kept.after[other] = inside and kept.after.get(other, True)
            other.before.remove(gone)
            other.before.add(kept)
        kept.before |= gone.before
        kept.nodes += gone.nodes
        self.groups.update(dict.fromkeys(gone.nodes, kept))


def find_fusion_groups(
    nodes: list[Node], has_short_rows: Callable[[Dims], bool]
) -> tuple[list[FusionGroup], dict[Node, str]]:
    """Return the groups in an order in which they can run, and each node's role."""
    roles: dict[Node, str] = {}
    for node in nodes:
        role = get_role(node, has_short_rows)
        # A reshape of something that is in memory anyway is better left a view.
        roles[node] = "" if role == "alias" and not roles.get(node.inputs[0]._node) else role
    merger = _Merger(nodes, roles, has_short_rows)
    for node in nodes:
        for producer in filter(None, (x._node for x in node.inputs)):
            merger.try_merge(merger.groups[producer], merger.groups[node])
    merger.merge_readers([node for node in nodes if roles[node]])
    places = {node: place for place, node in enumerate(nodes)}
    groups = sorted(set(merger.groups.values()), key=lambda group: group.topo_index)
    for group in groups:
        group.nodes.sort(key=places.__getitem__)
    return groups, roles
