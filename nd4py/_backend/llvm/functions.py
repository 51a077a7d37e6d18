"""The functions of the IR as LLVM's, each with the signature of `Routine` in _core/scripts/state.pxi."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from nd4py._backend.ir.nodes import (
    BOOL,
    HANDLE,
    INT64,
    POINTER,
    Block,
    Function,
    Independence,
    Op,
    Site,
    count_words,
    is_innermost,
    list_operands,
    walk,
)
from nd4py._backend.llvm import scalars
from nd4py._backend.llvm.kernels import write_kernel
from nd4py._backend.llvm.writer import Module, Writer, format_constant, format_type
from nd4py._core.scripts.lib import ARGUMENT_HANDLE, ROUTINES

ENTRY = "script"
_POLL_ITERATIONS = 1 << 18  # between looks at the clock, for Ctrl-C
_FIRST_POLL = 1 << 11  # which lets go of the GIL
_SHORT_LOOP = 32  # iterations, which the loop around it may count as one
_CHEAP = ("apply", "cast", "set", "jump")
_PLAIN_LOOP = '!{{0}, !{!"llvm.loop.unroll.disable"}, !{!"llvm.loop.vectorize.enable", i1 false}}'
_OVERFLOWS = {"add": "sadd", "subtract": "ssub", "multiply": "smul"}


class Program:
    """The module of a script, and the sites that it numbers."""

    def __init__(self, entry: Function) -> None:
        self.module = Module()
        self.sites: dict[Site, int] = {}
        self.names: dict[Any, str] = {entry: ENTRY}
        _FunctionWriter(self).write(entry)

    def add_function(self, function: Any) -> str:
        """Return the address of a kernel, a recursive function or a loop's task, and write it if it is new."""
        if function not in self.names:
            name = self.names[function] = f"f{len(self.names)}"
            if isinstance(function, Function):
                _FunctionWriter(self).write(function)
            elif isinstance(function, Op):
                _FunctionWriter(self).write_task(function)
            else:
                write_kernel(self.module, function, name)
        return f"@{self.names[function]}"


def _list_captured(loop: Op) -> list[Op]:
    """Return the values from before a loop that its iterations need."""
    ops = list(walk(loop.blocks[0]))
    inside, hoisting = {loop, *ops}, loop.attr.hoisting
    needed = [
        *(x for op in ops for x in list_operands(op)),
        *([hoisting.holds] if hoisting else ()),
    ]
    return [x for x in dict.fromkeys(needed) if x not in inside and x.kind != "const"]


class _FunctionWriter:
    """Has a method for each kind of op, which returns its value if it has one."""

    def __init__(self, program: Program) -> None:
        self.program, self.w = program, Writer(program.module)
        self.values: dict[Op, str] = {}
        self.cells: dict[Any, str] = {}  # the memory of each variable
        self.slots: dict[Any, int] = {}  # the place of each handle that the frame holds
        self.exits: dict[Op, str] = {}
        self.proved: Mapping[Op, bool] = {}
        self.input_words = self.output_words = 2
        self.loop_depth = 0

    def write(self, function: Function) -> None:
        self._write_block(function.body)
        self._finish(self.program.names[function])

    def write_task(self, loop: Op) -> None:
        """Its inputs are the captured values. Its "outputs" say which iterations to run, and in which order."""
        w, place = self.w, 0
        for x in _list_captured(loop):
            self.values[x] = w.load(x.type, w.offset("%inputs", 8 * place))
            if (
                x.type is HANDLE
            ):  # the caller keeps it alive, so threads need not count references to it
                self.values[x] = w.emit(f"or i64 {self.values[x]}, {ARGUMENT_HANDLE}")
            place += count_words(x.type)
        first, last, interchanges = (w.load(INT64, w.offset("%outputs", 8 * i)) for i in range(3))
        if loop.attr.independence.interchanges:
            with w.when(w.emit(f"icmp ne i64 {interchanges}, 0")):
                self._write_interchanged(loop, first, last)
                w.end("br label %done")
        self._write_range(loop, first, last)
        w.end("br label %done")
        self._finish(self.program.names[loop])

    def _finish(self, name: str) -> None:
        w = self.w
        w.end("unreachable", "error")
        w.end("br label %end", "done")
        w.end("br label %end", "end")
        status = w.emit("phi i32 [-1, %error], [0, %done]")
        if self.slots:
            self._call_routine("void", "clear", "ptr %slots", f"i64 {len(self.slots)}")
        w.do(f"ret i32 {status}")
        slots = f"[{len(self.slots)} x i64]"
        w.head += [f"%slots = alloca {slots}", f"store {slots} zeroinitializer, ptr %slots"]
        w.head += [
            f"%words = alloca [{self.input_words} x i64]",
            f"%results = alloca [{self.output_words} x i64]",
        ]
        budget = _FIRST_POLL if name == ENTRY else _POLL_ITERATIONS
        w.head += ["%budget = alloca i64", f"store i64 {budget}, ptr %budget"]
        linkage = "" if name == ENTRY else "internal"
        parameters = "ptr %run, i64 %site, ptr %inputs, ptr %outputs"
        w.finish(name, f"{linkage} i32 @{name}({parameters}) noinline")

    def _read(self, op: Op) -> str:
        return format_constant(op.attr, op.type) if op.kind == "const" else self.values[op]

    def _write_block(self, block: Block) -> None:
        for op in block:
            self.values[op] = getattr(self, f"_write_{op.kind}")(op, *map(self._read, op.args))

    def _call_routine(self, result: str, name: str, *args: str) -> str:
        self.w.module.imports[f"routine.{name}"] = ROUTINES[name]
        return self.w.call(result, f"routine.{name}", *args, attributes="cold" * (name == "fail"))

    def _name_site(self, op: Op | Independence) -> tuple[str, str]:
        assert op.site
        return "ptr %run", f"i64 {self.program.sites.setdefault(op.site, len(self.program.sites))}"

    def _check_status(self, status: str) -> None:
        w, after = self.w, self.w.make_label()
        w.end(f"br i1 {w.emit(f'icmp ne i32 {status}, 0')}, label %error, label %{after}", after)

    def _call_at_site(self, op: Op | Independence, name: str, *args: str) -> None:
        self._check_status(self._call_routine("i32", name, *self._name_site(op), *args))

    # Scalars

    def _write_apply(self, op: Op, *args: str) -> str:
        return scalars.apply(self.w, op.attr, op.args[-1].type, args)

    def _write_cast(self, op: Op, x: str) -> str:
        if op.args[0].type is HANDLE:
            return self.w.emit(f"and i64 {x}, -4")
        return scalars.cast(self.w, x, op.args[0].type, op.type)

    def _write_loop_call(self, op: Op, *args: str) -> str:
        w = self.w
        cells = [w.reserve("{double, double}") for _ in (op, *args)]
        for x, value, cell in zip(op.args, args, cells[1:], strict=True):
            w.store(x.type, value, cell)
        scalars.call_loop(w, op.attr, "1", cells, True)
        return w.load(op.type, cells[0])

    def _write_libm(self, op: Op, *args: str) -> str:
        attributes = "nobuiltin willreturn memory(none)"
        return self.w.call("double", op.attr, *(f"double {x}" for x in args), attributes=attributes)

    def _compute_overflow(self, name: str, x: str, y: str) -> list[str]:
        pair = self.w.call(
            "{i64, i1}", f"llvm.{_OVERFLOWS[name]}.with.overflow.i64", f"i64 {x}", f"i64 {y}"
        )
        return [self.w.emit(f"extractvalue {{i64, i1}} {pair}, {place}") for place in (0, 1)]

    def _write_overflows(self, op: Op, x: str, y: str) -> str:
        return self._compute_overflow(op.attr, x, y)[1]

    # Checks

    def _write_fail(self, op: Op, *shown: str) -> None:
        details = (f"i64 {x}" for x in (*shown, "0", "0", "0")[:3])
        self._call_routine("void", "fail", *self._name_site(op), *details)
        self.w.end("br label %error")

    def _fail_if(self, op: Op, condition: str, *shown: str) -> None:
        with self.w.when(condition, is_rare=True):
            self._write_fail(op, *shown)

    def _write_check(self, op: Op, condition: str, *shown: str) -> None:
        if op not in self.proved:
            self._fail_if(op, self.w.emit(f"xor i1 {condition}, true"), *shown)

    def _write_checked(self, op: Op, x: str, y: str) -> str:
        if op in self.proved:
            return self.w.emit(f"{_OVERFLOWS[op.attr][1:]} nsw i64 {x}, {y}")
        result, overflows = self._compute_overflow(op.attr, x, y)
        self._fail_if(op, overflows)
        return result

    def _write_index(self, op: Op, index: str, size: str) -> str:
        w = self.w
        if self.proved.get(op):
            return index
        is_negative = w.emit(f"icmp slt i64 {index}, 0")
        place = scalars.select(w, INT64, is_negative, w.emit(f"add i64 {index}, {size}"), index)
        if op not in self.proved:
            self._fail_if(op, w.emit(f"icmp uge i64 {place}, {size}"), index, size)
        return place

    # Memory

    def _write_offset(self, _op: Op, address: str, count: str) -> str:
        return self.w.offset(address, count)

    def _write_load(self, op: Op, _handle: str, address: str) -> str:
        return self.w.load(op.type, address)

    def _write_store(self, op: Op, _handle: str, address: str, value: str) -> None:
        self.w.store(op.args[2].type, value, address)

    def _write_address(self, _op: Op, handle: str) -> str:
        return self.w.emit(f"inttoptr i64 {self.w.emit(f'and i64 {handle}, -4')} to ptr")

    def _write_placeholder(self, _op: Op) -> str:
        return "0"

    def _find_slot(self, owner: Any) -> str:
        return self.w.offset("%slots", 8 * self.slots.setdefault(owner, len(self.slots)))

    def _find_cell(self, variable: Any) -> str:
        if variable.type is HANDLE:
            return self._find_slot(variable)
        if variable not in self.cells:
            t = format_type(variable.type)
            self.cells[variable] = self.w.reserve(t)
            self.w.head.append(f"store {t} zeroinitializer, ptr {self.cells[variable]}")
        return self.cells[variable]

    def _hold(self, owner: Any, handle: str) -> str:
        w, slot = self.w, self._find_slot(owner)
        with w.when(w.emit(f"icmp ne i64 {w.load(HANDLE, slot)}, {handle}")):
            self._call_routine("void", "hold", f"ptr {slot}", f"i64 {handle}")
        return handle

    def _write_get(self, op: Op) -> str:
        return self.w.emit(f"load {format_type(op.type)}, ptr {self._find_cell(op.attr)}")

    def _write_set(self, op: Op, value: str) -> None:
        if op.attr.type is HANDLE:
            self._hold(op.attr, value)
        else:
            self.w.do(f"store {format_type(op.attr.type)} {value}, ptr {self._find_cell(op.attr)}")

    _write_hold = _hold

    def _write_own(self, op: Op, handle: str) -> str:
        self._call_routine("void", "move", f"ptr {self._find_slot(op)}", f"i64 {handle}")
        return handle

    def _write_drop(self, op: Op, _handle: str) -> None:
        self._call_routine("void", "drop", f"ptr {self._find_slot(op.args[0])}")

    def _write_allocate(self, op: Op, size: str) -> str:
        slot = self._find_slot(op)
        self._call_at_site(op, "allocate", f"ptr {slot}", f"i64 {size}")
        return self.w.load(HANDLE, slot)

    # Calls

    def _store_words(self, ops: Sequence[Op], address: str) -> int:
        place = 0
        for x in ops:
            self.w.store(x.type, self._read(x), self.w.offset(address, 8 * place))
            place += count_words(x.type)
        return place

    def _write_arguments(self, _op: Op) -> str:
        return "%inputs"

    def _write_hidden(self, _op: Op) -> str:
        return self.w.load(POINTER, "%run")

    def _write_call(self, op: Op, *_args: str) -> str:
        self.input_words = max(self.input_words, self._store_words(op.args, "%words"))
        self.output_words = max(self.output_words, op.site.result_words if op.site else 0)
        self._call_at_site(op, op.attr, "ptr %words", "ptr %results")
        return "%results"

    def _write_word(self, op: Op, words: str) -> str:
        return self.w.load(op.type, self.w.offset(words, 8 * op.attr))

    def _write_function(self, op: Op) -> str:
        return self.program.add_function(op.attr)

    _write_kernel = _write_function

    def _write_return(self, op: Op, *args: str) -> None:
        self._store_words(op.args, "%outputs")
        for x, value in zip(op.args, args, strict=True):
            if x.type is HANDLE:
                self._call_routine("void", "retain", f"i64 {value}")
        self.w.end("br label %done")

    # Control flow

    def _write_unreachable(self, _op: Op) -> None:
        self.w.end("unreachable")

    def _write_scope(self, op: Op) -> None:
        after = self.exits[op] = self.w.make_label()
        self._write_block(op.blocks[0])
        self.w.end("unreachable", after)

    def _write_jump(self, op: Op) -> None:
        self.w.end(f"br label %{self.exits[op.attr]}")

    def _write_if(self, op: Op, condition: str) -> None:
        first, second = self.w.make_label(), self.w.make_label()
        # Without the hint, LLVM turns such a choice back into a branch, which data like a checksum's make slow.
        is_choice = all(x.kind in _CHEAP for block in op.blocks for x in block)
        hint = ", !unpredictable !{}" * (
            is_choice
            and all(x.type.kind != "f" for block in op.blocks for x in block if x.kind == "apply")
        )
        self.w.end(f"br i1 {condition}, label %{first}, label %{second}{hint}", first)
        self._write_block(op.blocks[0])
        self.w.end("unreachable", second)
        self._write_block(op.blocks[1])

    def _poll(self, loop: Op, iterations: str) -> None:
        """Count iterations, and let signal handlers run now and then."""
        w = self.w
        if any(x.kind == "call" and x.attr in ("plan", "python") for x in walk(loop.blocks[0])):
            self._call_at_site(
                loop, "poll", "i64 1"
            )  # an iteration may take any time, which the call has counted
            return
        budget = w.emit(f"sub i64 {w.load(INT64, '%budget')}, {iterations}")
        w.store(INT64, budget, "%budget")
        with w.when(w.emit(f"icmp slt i64 {budget}, 0"), is_rare=True):
            w.store(INT64, str(_POLL_ITERATIONS), "%budget")
            self._call_at_site(loop, "poll", f"i64 {_POLL_ITERATIONS}")

    def _write_loop(self, op: Op) -> None:
        with self.w.repeat(0, str(2**63 - 1)) as self.values[op]:
            self._write_outer_body(op)

    def _write_outer_body(self, loop: Op) -> None:
        self._poll(loop, "1")
        self.loop_depth += 1
        self._write_block(loop.blocks[0])
        self.loop_depth -= 1

    def _write_iterations(self, op: Op, first: str, last: str, proved: Mapping[Op, bool]) -> None:
        self.proved, metadata = proved, ""
        # Only the loop without checks is worth the time that unrolling and vectorising it takes.
        if op.attr.hoisting and not proved:
            metadata = f", !llvm.loop {self.w.module.add_metadata(_PLAIN_LOOP)}"
        with self.w.repeat(first, last, metadata=metadata) as self.values[op]:
            self._write_block(op.blocks[0])
        self.proved = {}

    def _write_range(self, op: Op, start: str, stop: str) -> None:
        w, hoisting = self.w, op.attr.hoisting
        if not is_innermost(op):
            with w.repeat(start, stop) as self.values[op]:
                self._write_outer_body(op)
            return
        is_short = op.args[0].kind == "const" and op.args[0].attr <= _SHORT_LOOP and start == "0"
        blocks = (
            contextlib.nullcontext((start, stop))
            if is_short
            else w.repeat_blocks(stop, _POLL_ITERATIONS, start)
        )
        with blocks as (first, length):
            if not is_short:
                self._poll(op, length)
            last, after = w.emit(f"add nuw nsw i64 {first}, {length}"), w.make_label()
            if hoisting:
                may_fail = scalars.apply(w, "logical_not", BOOL, [self._read(hoisting.holds)])
                with w.when(may_fail, is_rare=True):
                    self._write_iterations(op, first, last, {})
                    w.end(f"br label %{after}")
            self._write_iterations(op, first, last, hoisting.proved if hoisting else {})
            w.end(f"br label %{after}", after)

    def _write_interchanged(self, outer: Op, first: str, last: str) -> None:
        """Write a loop inside the one that it holds. No check can fail, and no index of theirs is negative."""
        w, (*before, inner) = self.w, outer.blocks[0]
        ops = walk(outer.blocks[0])
        self.proved = {x: True for x in ops if x.kind in ("check", "checked", "index")}
        self.values[outer] = first
        self._write_block(before)  # for the inner loop's count
        with w.repeat(0, self._read(inner.args[0])) as self.values[inner]:
            self._poll(inner, w.emit(f"sub i64 {last}, {first}"))
            with w.repeat(first, last) as self.values[outer]:
                self._write_block([*before, *inner.blocks[0]])
        self.proved = {}

    def _write_for(self, op: Op, count: str) -> None:
        w, independence = self.w, op.attr.independence
        if not independence:
            self._write_range(op, "0", count)
            return
        task, captured, after = self.program.add_function(op), _list_captured(op), w.make_label()
        inputs = w.reserve(f"[{sum(count_words(x.type) for x in captured)} x i64]")
        with w.when(self._read(independence.is_large)):
            self._write_block(independence.setup)
            self._store_words(captured, inputs)
            for place, (kind, x) in enumerate(((POINTER, task), (POINTER, inputs), (INT64, count))):
                w.store(kind, x, w.offset("%words", 8 * place))
            own = self._store_words(independence.words, w.offset("%words", 24))
            self.input_words = max(self.input_words, 3 + own)
            self._call_at_site(independence, "parallel", "ptr %words", "ptr %results")
            w.end(f"br label %{after}")
        if self.loop_depth and is_innermost(op):  # a call would show in the time of a short loop
            self._write_range(op, "0", count)
        else:
            self._poll(op, "1024")
            self._store_words(captured, inputs)
            for place, x in enumerate(("0", count, "0")):
                w.store(INT64, x, w.offset("%words", 8 * place))
            self.input_words = max(self.input_words, 3)
            self._check_status(
                w.emit(f"call i32 {task}(ptr %run, i64 0, ptr {inputs}, ptr %words)")
            )
        w.end(f"br label %{after}", after)
