"""Lists, whose items lie side by side as words."""

from __future__ import annotations

import functools
from collections.abc import Hashable

from nd4py._backend.ir.builder import Unreachable
from nd4py._backend.ir.nodes import HANDLE, INT64, POINTER, Array, Op, count_words
from nd4py._backend.statements import allocate_array
from nd4py._core.errors import ScriptError
from nd4py._prims.dtypes import promote_types
from nd4py._script.semantics import types
from nd4py._script.semantics.fields import flatten, get_type, unflatten
from nd4py._script.semantics.flow import Context, State, hold_handles
from nd4py._script.semantics.indexing import assign, select_view
from nd4py._script.semantics.numbers import to_integer
from nd4py._script.semantics.values import NONE, Const, List, Number, Tuple, Value

_MOST_WORDS = 64


def make_list(t: Context, key: Hashable) -> List:
    """Return a new, empty list. `key` names the place in the source."""
    # All copies of a recursive function share it, or each would call the next with a new type.
    b, kind = t.b, t.knowledge.types.setdefault((t.path[1:], key, list), types.ListType())
    width, handles = types.measure_type(kind.item), types.find_handle_words(kind.item)
    if width >= _MOST_WORDS:
        raise ScriptError(
            f"a list's item must fit {_MOST_WORDS - 1} words, got {kind.item}; use an array"
        )
    call = b.call("list", [b.const(width), b.const(sum(1 << word for word in handles))])
    return List(hold_handles(b, b.read_words(call, [HANDLE]), "own")[0], kind)


def _load_header(t: Context, x: List, field: int, kind: object) -> Op:
    return t.b.add(
        "load", kind, x.handle, t.b.offset(t.b.add("address", POINTER, x.handle), 8 * field)
    )


def get_length(t: Context, x: List) -> Op:
    """Return the length that a list has now."""
    return _load_header(t, x, 0, INT64)


def load_item(t: Context, x: List, place: Op) -> Value:
    """Return the item at a place that is in range."""
    b, kind = t.b, x.type.item
    if kind == types.NEVER:
        b.add("unreachable")
        raise Unreachable
    address = b.offset(
        _load_header(t, x, 1, POINTER), b.apply("multiply", place, 8 * types.measure_type(kind))
    )
    fields = []
    for field in types.list_fields(kind):
        fields.append(b.add("load", field, x.handle, address))
        address = b.offset(address, 8 * count_words(field))
    return unflatten(b, kind, iter(hold_handles(b, fields)))


def find_place(t: Context, x: List, index: Value) -> Op:
    """Return a checked index, counted from the front."""
    place = to_integer(t, index, "a list's index")
    return t.b.index(place, get_length(t, x), "list index {} is out of range for length {}")


def _change(t: Context, x: List, routine: str, *words: Op, item: Value = None) -> None:
    if x.type.is_copy:
        raise ScriptError(
            "a script cannot change a list that it is given; pass an array, or build a new list and return it"
        )
    if item is not None:
        widened = types.unify(x.type.item, get_type(item))
        if widened != x.type.item:
            x.type.item, t.knowledge.has_grown = widened, True
        words = (*words, *flatten(t.b, item, widened))
    t.b.call(routine, [x.handle, *words])
    t.b.epoch += 1


def append(t: Context, x: List, item: Value) -> Value:
    """Add an item at the end."""
    _change(t, x, "append", item=item)
    return NONE


def set_item(t: Context, x: List, index: Value, item: Value) -> None:
    """Replace an item."""
    _change(t, x, "replace", find_place(t, x, index), item=item)


def pop(t: Context, x: List, index: Value = Const(-1)) -> Value:  # noqa: B008 (immutable)
    """Remove an item, and return it."""
    place = find_place(t, x, index)
    item = load_item(t, x, place)
    _change(t, x, "remove", place)
    return item


def view_numbers(t: Context, x: List) -> Array | None:
    """Return the items as a vector that lasts until the list changes, if they are numbers of one type."""
    kind = x.type.item
    if not isinstance(kind, types.NumberType) or t.knowledge.is_differentiated:
        return None
    stride = t.b.const(8 * count_words(kind.dtype))
    return Array(
        x.handle, _load_header(t, x, 1, POINTER), (get_length(t, x),), (stride,), kind.dtype, False
    )


def to_array(t: Context, x: List) -> Value:
    """Return a list of floats, or of arrays of one type, as an array, by a loop. Any other stays as it is."""
    b, members = t.b, types.list_members(x.type.item)
    kinds = {(type(m), getattr(m, "rank", 0)) for m in members}
    if len(kinds) != 1 or not isinstance(members[0], types.NumberType | types.ArrayType):
        return x
    dtype, count = functools.reduce(promote_types, (m.dtype for m in members)), get_length(t, x)
    if dtype.kind not in "fc":
        return x
    shape: tuple[Op, ...] = ()
    if kinds.pop()[1]:
        b.check(b.apply("greater", count, 0), ValueError, "a list of arrays must not be empty")
        shape = tuple(size.op for size in t.split(_get_sizes, load_item(t, x, b.const(0))).items)
    result = allocate_array(b, (count, *shape), dtype)

    def store(place: Op, item: Value) -> Value:
        message = "the arrays in a list must have one shape, got sizes {} and {}"
        for size, own in zip(shape, getattr(item, "shape", ()), strict=True):
            b.check(b.apply("equal", size, own), ValueError, message, size, own)
        assign(t, select_view(t, result, [Number(place, True)]), item)
        return NONE

    def step(place: Op, state: State) -> State:
        t.split(functools.partial(store, place), load_item(t, x, place))
        return state

    t.repeat("to_array", count, {}, step)
    return result


def _get_sizes(x: Array) -> Tuple:
    return Tuple(tuple(Number(size, True) for size in x.shape))
