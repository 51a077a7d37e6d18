"""Appends ops to a block. It folds constants, and gives an earlier op in place of an equal one."""

from __future__ import annotations

import contextlib
import copy
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nd4py._backend.ir.nodes import (
    BOOL,
    INT64,
    POINTER,
    Access,
    Array,
    Block,
    Location,
    MachineType,
    Op,
    Site,
    Variable,
    count_words,
)
from nd4py._core.dtypes import DataType
from nd4py._core.scripts.lib import LIMITS

LARGEST = 2**63 - 1
COMPARISONS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
_PREDICATES = {*COMPARISONS, "isnan", "isinf", "isfinite"}
FOLDS: dict[str, Any] = COMPARISONS | {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": max,
    "minimum": min,
    "distance": lambda low, high: max(high - low, 0),  # which stops at the largest int64
}
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "floor_divide": 1}


class Unreachable(Exception):
    """The block has ended, so nothing can follow."""


class Builder:
    """Builds the body of one function."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.location: Location = ()
        self.epoch = 0  # changes whenever memory may have, and at each loop
        self.loop_depth = 0
        self.most_arrays = LIMITS["operands"] - 1  # that one statement reads
        self._constants: dict[Any, Op] = {}
        self._known: dict[Any, Op] = {}

    def add(self, kind: str, type: MachineType = None, *args: Op, **fields: Any) -> Op:
        """Append an op as it is."""
        op = Op(kind, type, args, **fields)
        op.location = self.location
        self.block.append(op)
        return op

    def share(self, kind: str, type: MachineType, *args: Op, attr: Any = None, **fields: Any) -> Op:
        """Append an op that depends on its operands alone, unless an equal one comes before."""
        key = kind, type, attr, *args
        if key not in self._known:
            self._known[key] = self.add(kind, type, *args, attr=attr, **fields)
        return self._known[key]

    def const(self, value: Any, type: MachineType = INT64) -> Op:
        """Return a constant, which belongs to no block."""
        key = type, repr(value)
        if key not in self._constants:
            self._constants[key] = Op("const", type, attr=value)
        return self._constants[key]

    def lift(self, x: Op | int | float, type: MachineType = INT64) -> Op:
        """Return an op, or a number as a constant."""
        return x if isinstance(x, Op) else self.const(x, type)

    def apply(self, name: str, *operands: Op | int | float) -> Op:
        """Apply a function that cannot fail. Numbers take the type of the last operand that is an op."""
        kind = next((x.type for x in reversed(operands) if isinstance(x, Op)), INT64)
        args = [self.lift(x, kind) for x in operands]
        found = self._fold(name, args) if kind is INT64 or kind is BOOL else None
        result = BOOL if name in _PREDICATES else kind
        return found or self.share("apply", result, *args, attr=name)

    def _fold(self, name: str, args: list[Op]) -> Op | None:
        first, last = args[0].constant, args[-1].constant
        if name == "logical_not":
            return None if first is None else self.const(not first, BOOL)
        if name in ("logical_and", "logical_or"):
            known, other = (first, args[1]) if first is not None else (last, args[0])
            if known is None:
                return None
            return other if known == (name == "logical_and") else self.const(bool(known), BOOL)
        if args[0].type is not INT64 or len(args) != 2:
            return None
        if name in FOLDS and first is not None and last is not None:
            value = FOLDS[name](first, last)
            if name in COMPARISONS:
                return self.const(value, BOOL)
            return self.const(value) if abs(value) <= LARGEST else None
        if name in COMPARISONS and args[0] is args[1]:
            return self.const(COMPARISONS[name](0, 0), BOOL)
        if last is not None and last == _NEUTRAL.get(name):
            return args[0]
        if name in ("add", "multiply") and first == _NEUTRAL[name]:
            return args[1]
        return self.const(0) if name == "multiply" and 0 in (first, last) else None

    def select(self, condition: Op, a: Op | int | float, b: Op | int | float) -> Op:
        """Return one of two values."""
        kind = next((x.type for x in (a, b) if isinstance(x, Op)), INT64)
        a, b = self.lift(a, kind), self.lift(b, kind)
        if condition.constant is not None or a is b:
            return a if condition.constant else b
        return self.share("apply", kind, condition, a, b, attr="where")

    def cast(self, x: Op, dtype: DataType) -> Op:
        """Convert as an array's `astype` does. Neither type is a 16-bit float."""
        if x.type is dtype:
            return x
        if x.constant is not None and x.type in (BOOL, INT64) and dtype in (BOOL, INT64):
            return self.const((bool if dtype is BOOL else int)(x.constant), dtype)
        return self.share("cast", dtype, x)

    def offset(self, address: Op, count: Op | int) -> Op:
        """Return the address so many bytes on."""
        count = self.lift(count)
        return address if count.constant == 0 else self.share("offset", POINTER, address, count)

    def make_site(
        self, error: type[BaseException] = RuntimeError, message: str = "", **more: Any
    ) -> Site:
        """Return a site at the current line. The message has `{}` for each number."""
        return Site(self.location, error, message, **more)

    def check(self, condition: Op, error: type[BaseException], message: str, *shown: Op) -> None:
        """Raise at run time unless the condition holds."""
        if condition.constant is None:
            self.share("check", None, condition, *shown, site=self.make_site(error, message))
        elif not condition.constant:
            self.fail(error, message, *shown)

    def fail(self, error: type[BaseException], message: str, *shown: Op) -> None:
        """Raise at run time, which ends the block."""
        self.add("fail", None, *shown, site=self.make_site(error, message))
        raise Unreachable

    def checked(self, name: str, a: Op, b: Op, error: type[BaseException], message: str) -> Op:
        """Add, subtract or multiply int64 values, or raise if the result does not fit."""
        found = self._fold(name, [a, b])
        return found or self.share(
            "checked", INT64, a, b, attr=name, site=self.make_site(error, message)
        )

    def index(self, index: Op, size: Op, message: str) -> Op:
        """Return an index counted from the front, or raise an IndexError."""
        i, n = index.constant, size.constant
        if i is not None and n is not None and -n <= i < n:
            return self.const(i % n)
        return self.share("index", INT64, index, size, site=self.make_site(IndexError, message))

    def load(self, x: Array) -> Op:
        """Return the first element of an array."""
        return self.add("load", x.dtype, x.handle, x.data, accesses=(Access(copy.copy(x)),))

    def store(self, x: Array, value: Op) -> None:
        """Set the first element of an array."""
        self.add("store", None, x.handle, x.data, value, accesses=(Access(copy.copy(x), True),))

    def call(
        self,
        routine: str,
        args: Sequence[Op],
        site: Site | None = None,
        accesses: Iterable[Access] | None = None,
    ) -> Op:
        """Call the run-time support. Its results must be read before the next call."""
        op = self.add("call", None, *args, attr=routine, site=site or self.make_site())
        if accesses is not None:
            op.accesses = tuple(Access(copy.copy(x), writes) for x, writes in accesses)
        return op

    def read_words(self, source: Op, types: Sequence[MachineType], first: int = 0) -> list[Op]:
        """Return the values in the words of a call's results, or of the arguments."""
        values = []
        for kind in types:
            values.append(self.add("word", kind, source, attr=first))
            first += count_words(kind)
        if source.site:
            source.site.result_words = max(source.site.result_words, first)
        return values

    def reserve(self) -> Block:
        """Return a block at this place that can be filled later."""
        return self.add("block", blocks=([],)).blocks[0]

    def add_branch(self, condition: Op) -> tuple[Block, Block]:
        """Return the blocks for true and for false, after each of which the code goes on. They can be filled later."""
        arms: tuple[Block, Block] = [], []
        scope = self.add("scope", blocks=([],))
        blocks = tuple([Op("block", blocks=(arm,)), Op("jump", attr=scope)] for arm in arms)
        scope.blocks[0].extend([Op("if", None, (condition,), blocks=blocks), Op("unreachable")])
        return arms

    def when(self, condition: Op) -> contextlib.AbstractContextManager[None]:
        """Append ops that run only if a condition holds."""
        return self.inside(self.add_branch(condition)[0])

    def jump_if(self, condition: Op, scope: Op) -> None:
        """Leave a scope if a condition holds."""
        self.add_branch(condition)[0].append(Op("jump", attr=scope))

    def get(self, variable: Variable) -> Op:
        """Return the value of a variable."""
        return self.add("get", variable.type, attr=variable)

    def set(self, variable: Variable, value: Op) -> None:
        """Change a variable."""
        self.add("set", None, value, attr=variable)

    def remember(self, key: Any, value: Any) -> Any:
        """Note a fact that holds for the rest of the block, and return it."""
        self._known[key] = value
        return value

    def recall(self, key: Any) -> Any:
        """Return what `remember` noted."""
        return self._known.get(key)

    @contextlib.contextmanager
    def inside(self, block: Block, follows: bool = True) -> Iterator[None]:
        """Append to a block, which can use the ops so far if it `follows` them."""
        outer, known, count = self.block, self._known, len(self._known)
        self.block, self._known = block, known if follows else {}
        try:
            yield
        finally:
            while len(known) > count:
                known.popitem()
            self.block, self._known = outer, known
