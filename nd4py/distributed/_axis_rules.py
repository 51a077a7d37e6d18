"""What each op does with the axes of its inputs. An op that has no rule here counts as mixing examples.

A rule gives a map for each input: for each of its axes, the axis of the results that goes along with
it, or None. Going along means that slice i of the results reads only slice i of the input, and treats
it the same for every i. For `sum(x, axis=1)` of a matrix, the map is `[0, None]`.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from nd4py._core.arrays.lib import OpFunction, encode_key
from nd4py._core.kernels.lib import Elementwise, Reduction
from nd4py._prims.opdef import Attrs, Dims, OpDef
from nd4py.distributed._examples import Dependence, Rows

AxisMap = list[int | None]
_WHOLE_AXIS, _NEW_AXIS, _ELLIPSIS = (encode_key(key) or () for key in (slice(None), None, ...))


class OpCall:
    """A use of an op: its inputs' dims and dependences, its attributes, and the rank of its first result."""

    def __init__(
        self,
        opdef: OpDef,
        dims: Sequence[Dims],
        dependences: Sequence[Dependence],
        attrs: Attrs,
        rank: int,
    ) -> None:
        self.dims, self.dependences, self.rank = dims, list(dependences), rank
        self.ranks, self.attributes = list(map(len, dims)), opdef.name_attrs(attrs)

    def use_positions(self, place: int, axis: int) -> int | None:
        """If an index is 0, 1, 2, ... for all of an axis of input 0, return the index's own axis."""
        index = self.dependences[place]
        if not (isinstance(index, Rows) and index.is_position):
            return None
        if self.dims[place][index.axis] != self.dims[0][axis]:
            return None
        self.dependences[place] = index._replace(is_position=False)
        return index.axis


Rule = Callable[[OpCall], list[AxisMap]]
_RULES: dict[str, Rule] = {}
_DECLARED: weakref.WeakKeyDictionary[OpDef, Rule] = weakref.WeakKeyDictionary()


def find_rule(opdef: OpDef) -> Rule | None:
    """Return an op's rule, if it has one."""
    if not opdef.is_built_in:
        return _DECLARED.get(opdef)
    if isinstance(opdef.kernel, Elementwise):
        return _map_elementwise
    if isinstance(opdef.kernel, Reduction):
        return _map_reduction
    return _RULES.get(opdef.op_name)


def declare_row_wise(op: Callable[..., Any], /, *inputs: str) -> None:
    """Declare that an op of your own treats each example by itself, so that workers may run it.

    Row i of each result must depend only on row i of the named `inputs`, by default of all, and on
    the whole of the others. It must depend neither on i nor on the number of rows.

    >>> class Scale(nd.DynamicCustomOp, name="docs.scale", replace=True):
    ...     infer = staticmethod(lambda x, w: (x.dtype, x.shape))
    ...     compute = staticmethod(lambda x, w: x * w)
    >>> nd.distributed.declare_row_wise(Scale.function, "x")
    """
    opdef: Any = op._opdef if isinstance(op, OpFunction) else None
    if opdef is None or opdef.is_built_in:
        raise TypeError(
            f"declare_row_wise: op must be the function of an op of your own, got {op!r}"
        )
    names = [p.name for p in opdef.parameters if p.is_input]
    if unknown := [name for name in inputs if name not in names]:
        raise ValueError(f"declare_row_wise: inputs must be among {names}, got {unknown}")
    flags = [name in (inputs or names) for name in names]
    _DECLARED[opdef] = lambda call: [
        _keep(rank, range(flag, rank)) for flag, rank in zip(flags, call.ranks, strict=True)
    ]


def _rule(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def _keep(rank: int, used: Iterable[int] = (), shift: int = 0) -> AxisMap:
    """Return the map in which each axis stays, or moves by `shift`, but for those that the op uses."""
    gone = {axis % rank for axis in used if rank}
    return [None if axis in gone else axis + shift for axis in range(rank)]


def _use_all(rank: int) -> AxisMap:
    return [None] * rank


def _align(rank: int, target: int, core: int = 0) -> AxisMap:
    """Return the map of an input that broadcasts to `target` axes, before `core` that the op uses."""
    stack = max(rank - core, 0)
    return [*_keep(stack, shift=target - stack), *_use_all(rank - stack)]


def _compose(first: AxisMap, second: AxisMap) -> AxisMap:
    return [None if axis is None or axis < 0 else second[axis] for axis in first]


def _invert(axes: AxisMap, rank: int) -> AxisMap:
    return [axes.index(axis) if axis in axes else None for axis in range(rank)]


@_rule("astype stop_gradient real imag broadcast_to broadcast_like")
@_rule("digamma polygamma zeta igamma igammac betainc")
def _map_elementwise(call: OpCall) -> list[AxisMap]:
    return [_align(rank, call.rank) for rank in call.ranks]


@_rule("random_bits random_uniform random_normal random_exponential random_truncated_normal")
@_rule("random_gamma random_integers random_poisson random_binomial")
def _map_draw(call: OpCall) -> list[AxisMap]:
    return [_use_all(call.ranks[0]), *_map_elementwise(call)[1:]]


def _map_reduction(call: OpCall) -> list[AxisMap]:
    axes, (rank,) = call.attributes["axis"], call.ranks
    kept = _keep(rank, range(rank) if axes is None else axes)
    if call.attributes["keepdims"]:
        return [kept]
    return [_invert([axis for axis in kept if axis is not None], rank)]


@_rule("sum_like")
def _map_sum_like(call: OpCall) -> list[AxisMap]:
    (dims, like), extra = call.dims, call.ranks[0] - call.rank
    summed = [axis for axis, size in enumerate(dims) if axis < extra or like[axis - extra] != size]
    return [_keep(len(dims), summed, -extra), _keep(call.rank)]


@_rule("fit_like")
def _map_fit_like(call: OpCall) -> list[AxisMap]:
    resized = [axis for axis, (a, b) in enumerate(zip(*call.dims, strict=True)) if a != b]
    return [_keep(call.rank, resized)] * 2


@_rule("cumulative_sum cumulative_prod recur concat split_like")
def _map_along_axis(call: OpCall) -> list[AxisMap]:
    axis = call.attributes["axis"]
    is_flat = axis is None or set(call.ranks) != {call.rank}
    return [_use_all(rank) if is_flat else _keep(rank, [axis]) for rank in call.ranks]


@_rule("resize_axis")
def _map_resize(call: OpCall) -> list[AxisMap]:
    return [_keep(call.rank, [call.attributes["axis"]]), _use_all(call.ranks[1])]


@_rule("fourier")
def _map_fourier(call: OpCall) -> list[AxisMap]:
    return [_keep(call.rank, call.attributes["axes"])]


@_rule("sort argsort")
def _map_rows(call: OpCall) -> list[AxisMap]:
    return [_keep(call.rank, [-1])]


@_rule("bitcast")
def _map_bitcast(call: OpCall) -> list[AxisMap]:
    return [_keep(call.ranks[0], range(call.rank, call.ranks[0]))]


@_rule("diagonal inv cholesky det slogdet cofactors lu qr qr_r")
@_rule("svd svdvals eigh eigvalsh eig eigvals")
def _map_matrices(call: OpCall) -> list[AxisMap]:
    return [_keep(call.ranks[0], [-2, -1])]


@_rule("solve solve_triangular")
def _map_solve(call: OpCall) -> list[AxisMap]:
    a, b = (_align(rank, call.rank - 2, 2) for rank in call.ranks)
    return [a, [*b[:-1], call.rank - 1]]


@_rule("matmul")
def _map_matmul(call: OpCall) -> list[AxisMap]:
    left, right = call.ranks
    stack = call.rank - (left > 1) - (right > 1)
    a, b = _align(left, stack, 2), _align(right, stack, 2)
    if left > 1:
        a[-2] = stack
    if right > 1:
        b[-1] = call.rank - 1
    return [a, b]


@_rule("nd4py.attention nd4py.attention_grad")
def _map_attention(call: OpCall) -> list[AxisMap]:
    """Queries go along only without `causal`, which numbers them. Each part draws its own noise."""
    maps = [_align(rank, call.rank - 2, 2) for rank in call.ranks]
    if call.attributes["causal"] == "none" and "trains_mask" in call.attributes:
        for place in (0, 3) if call.ranks[3] > 1 else (0,):
            maps[place][-2] = call.rank - 2
    return maps


@_rule("nd4py.grouped_matmul")
def _map_grouped_matmul(call: OpCall) -> list[AxisMap]:
    return [_align(call.ranks[0], call.rank - 1, 1), *map(_use_all, call.ranks[1:])]


@_rule("conv window_sum window_max window_argmax")
def _map_images(call: OpCall) -> list[AxisMap]:
    return [_keep(call.rank, range(1, call.rank)), *map(_use_all, call.ranks[1:])]


@_rule("conv_transpose window_spread")
def _map_images_like(call: OpCall) -> list[AxisMap]:
    return [*_map_images(call)[:-1], _keep(call.ranks[-1], range(1, call.ranks[-1]))]


@_rule("searchsorted")
def _map_search(call: OpCall) -> list[AxisMap]:
    return [_use_all(call.ranks[0]), _keep(call.rank)]


@_rule("nd4py.isin")
def _map_isin(call: OpCall) -> list[AxisMap]:
    return [_keep(call.rank), _use_all(call.ranks[1])]


@_rule("transpose")
def _map_transpose(call: OpCall) -> list[AxisMap]:
    axes, rank = call.attributes["axes"], call.rank
    return [_invert([axis % rank for axis in (range(rank)[::-1] if axes is None else axes)], rank)]


def _find_sources(key: Sequence[int], rank: int) -> AxisMap:
    """Return, for each axis of `x[key]`, the axis of `x` that it takes whole."""
    entries = [tuple(key[start : start + 4]) for start in range(0, len(key), 4)]
    rest = rank - sum(entry not in (_NEW_AXIS, _ELLIPSIS) for entry in entries)
    at = entries.index(_ELLIPSIS) if _ELLIPSIS in entries else len(entries)
    entries[at : at + 1] = [_WHOLE_AXIS] * rest
    sources: AxisMap = []
    axis = 0
    for entry in entries:
        if entry[0] in (_NEW_AXIS[0], _WHOLE_AXIS[0]):  # an integer leaves no axis
            sources.append(axis if entry == _WHOLE_AXIS else None)
        axis += entry != _NEW_AXIS
    return sources


@_rule("index")
def _map_index(call: OpCall) -> list[AxisMap]:
    return [_invert(_find_sources(call.attributes["key"], call.ranks[0]), call.ranks[0])]


@_rule("update_slice")
def _map_update_slice(call: OpCall) -> list[AxisMap]:
    sources = _find_sources(call.attributes["key"], call.rank)
    x = [axis if axis in sources else None for axis in range(call.rank)]
    return [x, _compose(_align(call.ranks[1], len(sources)), sources)]


def _map_gathered(call: OpCall, first: int) -> tuple[AxisMap, list[AxisMap], int]:
    """Return the maps of input 0 and of the indices from input `first` on to what they pick, and its rank."""
    rank, count, block = call.ranks[0], len(call.ranks) - first, max(call.ranks[first:])
    start = (call.attributes["axis"] or 0) % rank
    indices = [_align(own, start + block) for own in call.ranks[first:]]
    x = _keep(start)
    for place, axes in enumerate(indices):
        own = call.use_positions(first + place, start + place)
        x.append(None if own is None else axes[own])
    return x + _keep(rank - start - count, shift=start + block), indices, rank - count + block


@_rule("take pick")
def _map_gather(call: OpCall) -> list[AxisMap]:
    if call.attributes["axis"] is None and call.ranks[0] != 1:
        return [_use_all(call.ranks[0]), _keep(call.rank)]
    x, indices, _ = _map_gathered(call, 1)
    return [x, *indices]


@_rule("scatter")
def _map_scatter(call: OpCall) -> list[AxisMap]:
    x, indices, rank = _map_gathered(call, 2)
    back = _invert(x, rank)
    return [_compose(axes, back) for axes in (x, _align(call.ranks[1], rank), *indices)]
