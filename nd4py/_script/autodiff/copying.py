"""Copies the IR, and gives each active handle a *shadow* that goes wherever the handle does.

What a shadow is, and what else happens at each op, is left to the subclasses.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import (
    BOOL,
    HANDLE,
    INT64,
    Access,
    Array,
    Block,
    Function,
    Op,
    Selection,
    Span,
    Variable,
    count_words,
)
from nd4py._backend.statements import (
    Expression,
    Statement,
    allocate_array,
    make_leaf,
    run_statement,
)
from nd4py._script.autodiff.activity import Activity
from nd4py._script.autodiff.structure import LIST_CALLS, number_words
from nd4py._script.autodiff.unit import is_inexact_type, refuse
from nd4py._script.semantics import types
from nd4py._script.semantics.fields import unflatten
from nd4py._script.semantics.values import Number, Value

Mapping = Callable[[Op], Op]
GLOBAL_IN_RECURSION = (
    "recursion beside a global array that has a derivative; pass that as an argument"
)


def map_array(x: Array, get: Mapping, handle: Op, move: Mapping = lambda data: data) -> Array:
    """Return an array with other ops, as are the arrays that it is a view of. `move` is applied to each address."""
    selection = None
    if x.selection:
        entries: dict[int, Op | Span] = {
            axis: Span(*map(get, entry)) if isinstance(entry, Span) else get(entry)
            for axis, entry in x.selection.entries.items()
        }
        selection = Selection(map_array(x.selection.base, get, handle, move), entries)
    shape, strides = tuple(map(get, x.shape)), tuple(map(get, x.strides))
    return dataclasses.replace(
        x,
        handle=handle,
        data=move(get(x.data)),
        shape=shape,
        strides=strides,
        home=None,
        selection=selection,
    )


def map_expression(
    x: Any, get: Mapping, get_array: Callable[[Array], Array], known: dict[Any, Any]
) -> Any:
    """Return an expression or an op with other scalars and arrays. `known` has the parts that are done."""
    if x not in known:
        if not isinstance(x, Expression):
            known[x] = get(x)
        else:
            args = tuple(map_expression(arg, get, get_array, known) for arg in x.args)
            known[x] = Expression(
                x.kind, get_array(x.attr) if x.kind == "leaf" else x.attr, x.dtype, args
            )
    return known[x]


def write_array(b: Builder, target: Array, source: Value, is_new: bool = False) -> None:
    """Set an array to a number, or to another of its shape."""
    if not target.shape:
        b.store(target, b.load(source) if isinstance(source, Array) else source.op)
    elif isinstance(source, Array):
        run_statement(b, target, make_leaf(dataclasses.replace(source, shape=target.shape)), is_new)
    else:
        run_statement(b, target, source.op, is_new)


def copy_array(b: Builder, like: Array, source: Value) -> Array:
    """Return a new array in the shape of another, set to a number or to an array."""
    copy = allocate_array(b, like.shape, like.dtype)
    write_array(b, copy, source, is_new=True)
    return copy


def list_outputs(activity: Activity, call: Op) -> list[Value]:
    """Return the inexact results of a call of the library, with the handles as they come, and what it writes."""
    words = iter(activity.structure.words.get(call, ()))
    outputs = [_read_result(kind, words) for kind in call.detail.results]
    outputs += (call.detail.leaves[place] for place in call.detail.written)
    return [x for x in outputs if isinstance(x, Number | Array) and is_inexact_type(x.dtype)]


def _read_result(kind: Any, words: Iterator[Op]) -> Value:
    fields = [next(words) for _ in types.list_fields(kind)]
    if not isinstance(kind, types.ArrayType):
        return unflatten(Builder([]), kind, iter(fields))
    shape, strides = tuple(fields[2:][: kind.rank]), tuple(fields[2 + kind.rank :])
    return Array(fields[0], fields[1], shape, strides, kind.dtype)


def is_print(op: Op, block: Block) -> bool:
    """Return whether an op shows values, and the code then goes on."""
    return bool(op.site and op.site.shows) and [
        x.kind for x in block[block.index(op) + 1 :][:1]
    ] != ["unreachable"]


class Copier:
    """Copies one function. `copies` has the new function for each recursive one."""

    def __init__(self, b: Builder, activity: Activity, copies: dict[Function, Function]) -> None:
        self.b, self.activity, self.structure, self.copies = b, activity, activity.structure, copies
        self.values: dict[Op, Op] = {}
        self.shadows: dict[Op, Op] = {}
        self.inputs: dict[Hashable, tuple[Op, Op | None]] = {}  # each word, and its shadow
        self.variables: dict[tuple[Variable, bool], Variable] = {}
        self.prints = False

    # For subclasses

    def has_shadow(self, x: Hashable, kind: Any) -> bool:
        """Return whether a value of this machine type takes a shadow with it through names and calls."""
        return kind is HANDLE and x in self.activity

    def make_item(self, op: Op, x: Op) -> list[Op]:
        """Return the words that stand for a float in the shadow of a list."""
        raise NotImplementedError

    def read_item(self, op: Op, handle: Op, address: Op) -> None:
        """Deal with a float that is read from a list, whose shadow has it at this address."""
        raise NotImplementedError

    def list_extras(self, function: Function, is_result: bool) -> list[Op]:
        """Return what else a recursive function takes or gives, after the shadows."""
        return []

    def visit(self, op: Op) -> None:
        """Copy an op."""
        if op.kind == "word" and (origin := self.structure.find_origin(op)) in self.inputs:
            self.values[op], shadow = self.inputs[origin]
            if shadow:
                self.shadows[op] = shadow
            return
        extra = (
            self._list_passed_shadows(op) if op.kind == "return" or op.attr == "function" else []
        )
        new = self.copy_op(op, extra)
        for block, inner in zip(op.blocks, new.blocks, strict=True):
            with self.b.inside(inner):
                self.copy_block(block)
        self._pass_shadow(op, new)

    # Values

    def get(self, op: Op) -> Op:
        """Return the copy of an op."""
        return self.b.const(op.attr, op.type) if op.kind == "const" else self.values[op]

    def get_shadow(self, op: Op) -> Op:
        """Return the shadow of an op, or zero."""
        return self.shadows.get(op) or self.b.const(0, op.type)

    def get_array(self, x: Array) -> Array:
        """Return the copy of an array."""
        return map_array(x, self.get, self.get(x.handle))

    def get_variable(self, variable: Variable, is_shadow: bool = False) -> Variable:
        """Return the copy of a variable, or its shadow."""
        return self.variables.setdefault((variable, is_shadow), Variable(variable.type))

    def copy_detail(self, detail: Any) -> Any:
        """Return that of a statement or of a call of the library."""
        if isinstance(detail, Statement):
            source = map_expression(detail.source, self.get, self.get_array, {})
            return dataclasses.replace(detail, target=self.get_array(detail.target), source=source)

        def copy_leaf(x: Value) -> Value:
            if isinstance(x, Number):
                return Number(self.get(x.op), x.weak)
            return self.get_array(x) if isinstance(x, Array) else x

        return detail and dataclasses.replace(detail, leaves=list(map(copy_leaf, detail.leaves)))

    # Ops

    def copy_block(self, block: Block, end: int | None = None) -> None:
        """Copy the ops of a block, or those before `end`."""
        for op in block[:end]:
            self.b.location = op.location
            if self.prints or not is_print(op, block):
                self.visit(op)

    def copy_op(self, op: Op, extra: Sequence[Op] = ()) -> Op:
        """Append an op like this one, with empty blocks."""
        attr = op.attr
        if op.kind in ("get", "set"):
            attr = self.get_variable(attr)
        elif op.kind in ("jump", "function"):
            attr = self.values[attr] if op.kind == "jump" else self.copies[attr]
        new = self.values[op] = self.b.add(
            op.kind,
            op.type,
            *map(self.get, op.args),
            *extra,
            attr=attr,
            site=op.site and dataclasses.replace(op.site),
            blocks=tuple([] for _ in op.blocks),
        )
        if op.accesses is not None:
            new.accesses = tuple(Access(self.get_array(x), writes) for x, writes in op.accesses)
        new.detail = self.copy_detail(op.detail)
        return new

    def _pass_shadow(self, op: Op, new: Op) -> None:
        b = self.b
        if op.kind == "set" and self.has_shadow(op.attr, op.attr.type):
            b.set(self.get_variable(op.attr, True), self.get_shadow(op.args[0]))
        elif op.kind == "get" and self.has_shadow(op.attr, op.type):
            self.shadows[op] = b.get(self.get_variable(op.attr, True))
        elif op.kind == "hold" and op in self.activity:
            self.shadows[op] = b.add("hold", HANDLE, self.get_shadow(op.args[0]))
        elif op.kind == "own" and op in self.activity:
            call = op.args[0].args[0]
            if call.attr == "list":
                (made,) = b.read_words(b.call("list", self.get(call).args), [HANDLE])
                self.shadows[op] = b.add("own", HANDLE, made)
            elif call.attr == "function":
                self.shadows[op] = b.add("own", HANDLE, self.shadows[op.args[0]])
        elif op.kind == "word" and (origin := self.structure.find_origin(op)):
            self._read_passed_shadow(op, new, origin)
        elif op.kind == "call" and op.attr in LIST_CALLS and op.args[0] in self.activity:
            b.call(op.attr, [word for x in op.args for word in self._list_item_words(op, x)])
        elif op.kind == "load" and op.accesses is None and op in self.activity:
            handle, address = self.shadows[op.args[0]], self._find_item(op.args[1])
            if op.type is HANDLE:
                self.shadows[op] = b.add("load", HANDLE, handle, address)
            else:
                self.read_item(op, handle, address)

    def pass_shadow_of_view(self, result: Op, shadow: Variable) -> Op:
        """Set a variable to the shadow of the operand that a result of the library views. Return if there is none."""
        b, call = self.b, result.args[0].args[0]
        is_new = b.const(True, BOOL)
        for other in call.args if call.detail.is_eager else ():
            if other.type is HANDLE and other in self.shadows:
                is_view = b.apply("equal", *(b.cast(self.get(x), INT64) for x in (result, other)))
                with b.when(is_view):
                    b.set(shadow, self.shadows[other])
                is_new = b.apply("logical_and", is_new, b.apply("logical_not", is_view))
        return is_new

    def _list_item_words(self, op: Op, x: Op) -> list[Op]:
        if is_inexact_type(x.type):
            return self.make_item(op, x)
        return [self.get_shadow(x) if x.type is HANDLE else self.get(x)]

    def _find_item(self, address: Op) -> Op:
        """Return an address in a list as that in its shadow, which is a list of the same layout."""
        if address.kind == "offset":
            return self.b.offset(self._find_item(address.args[0]), self.get(address.args[1]))
        own = map(self._find_item, address.args[1:])
        return self.b.add(address.kind, address.type, self.shadows[address.args[0]], *own)

    # Recursive functions take and give the shadows after their own words.

    def list_words(self, function: Function, is_result: bool) -> list[tuple[Hashable, Any]]:
        """Return the origin and the type of each of a function's arguments or results."""
        structure = self.structure
        if is_result:
            return [
                ((function, "result", n), x.type)
                for n, x in number_words(structure.returns.get(function, ()))
            ]
        words = (
            x for op in function.body if op.kind == "arguments" for x in structure.words.get(op, ())
        )
        return [((function, "argument", x.attr), x.type) for x in words]

    def place_shadows(self, function: Function, is_result: bool) -> tuple[dict[Hashable, int], int]:
        """Return the word at which each shadow is passed, and the word after them."""
        words, places = self.list_words(function, is_result), {}
        end = sum(count_words(kind) for _, kind in words)
        for origin, kind in words:
            if self.has_shadow(origin, kind):
                places[origin], end = end, end + count_words(kind)
        return places, end

    def _list_passed_shadows(self, op: Op) -> list[Op]:
        is_result = op.kind == "return"
        function = self.structure.homes[op] if is_result else op.args[0].attr
        if function is self.structure.root:
            return []
        passed = self.structure.list_passed(op)
        shadows = [self.get_shadow(x) for origin, x in passed if self.has_shadow(origin, x.type)]
        return [*shadows, *self.list_extras(function, is_result)]

    def _read_passed_shadow(self, op: Op, new: Op, origin: Any) -> None:
        if origin[0] == "hidden":
            if origin in self.activity:
                raise refuse(GLOBAL_IN_RECURSION, op.location)
        elif self.has_shadow(origin, op.type):
            place = self.place_shadows(origin[0], origin[1] == "result")[0][origin]
            (self.shadows[op],) = self.b.read_words(new.args[0], [op.type], place)
