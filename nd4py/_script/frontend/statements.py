"""Translates the statements of one inlined call."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from nd4py._backend.ir.nodes import Array, Op
from nd4py._core.errors import ScriptError
from nd4py._script.frontend import prelude
from nd4py._script.frontend.calls import Caller
from nd4py._script.frontend.expressions import OPERATORS, Evaluator
from nd4py._script.frontend.frames import Frame, analyse
from nd4py._script.frontend.iteration import Iteration, iterate, iterate_value
from nd4py._script.frontend.liveness import Names, find_assigned
from nd4py._script.semantics import indexing, library, namespaces, operators
from nd4py._script.semantics.flow import Merge, State
from nd4py._script.semantics.values import (
    NONE,
    UNBOUND,
    Deferred,
    List,
    Tuple,
    Union,
    Value,
    has_list,
)

_ADVICE: dict[type, str] = {
    ast.Try: "`try`; test for the condition first, or catch the error outside the script",
    ast.With: "`with`; put it around the call of the script",
    ast.Global: "`global`; return the value, or write to an array",
    ast.Nonlocal: "`nonlocal`; return the value, or write to an array",
    ast.Import: "`import`; import at the top of the file",
    ast.ImportFrom: "`import`; import at the top of the file",
    ast.ClassDef: "`class`; use a named tuple that is defined outside",
    ast.Match: "`match`; use if and elif",
}
_LONGEST_UNROLLED = 16


class Interpreter:
    """Walks the body of a function, with abstract values for its names."""

    def __init__(self, caller: Caller, frame: Frame) -> None:
        self.caller, self.t, self.b, self.frame = caller, caller.t, caller.t.b, frame
        self.e = Evaluator(caller, frame)
        self.body, self.liveness = analyse(frame.closure.node)
        self.exits: list[
            tuple[Callable[[], None], Callable[[], None]]
        ] = []  # for break and continue
        self.outer_location = self.b.location

    def run(self) -> Value:
        """Return the function's result."""
        *first, last = self.body
        returns = [x for node in self.body for x in ast.walk(node) if isinstance(x, ast.Return)]
        if not returns or returns == [last]:  # so its ops stay in the caller's block
            self.execute(first if returns else self.body)
            return self._evaluate_return(returns[0]) if returns else NONE
        self.result = Merge(self.b)
        with self.result.enter():
            self.execute(self.body)
            self.result.leave({"": NONE})
        self.frame.is_open = False
        return self.result.finish()[""]

    def _begin(self, node: ast.stmt) -> None:
        closure = self.frame.closure
        self.b.location = (
            *self.outer_location,
            (closure.function.__code__.co_filename, node.lineno, closure.name),
        )
        is_compound = isinstance(node, ast.If | ast.For | ast.While)
        rebound = find_assigned(node.targets) if isinstance(node, ast.Assign) else frozenset()
        self.frame.live = (
            frozenset(self.frame.names) if is_compound else self.liveness.after[node] - rebound
        )
        if isinstance(node, ast.Return):
            self.frame.live = frozenset()

    def execute(self, statements: Sequence[ast.stmt]) -> None:
        """Translate statements. `Unreachable` says that control does not get past them."""
        for node in statements:
            self._begin(node)
            method = getattr(self, f"_execute_{type(node).__name__.lower()}", None)
            if method is None:
                raise ScriptError(
                    f"a script cannot have {_ADVICE.get(type(node), 'this statement; move it outside')}"
                )
            with self.t.raising():
                method(node)

    def _evaluate_return(self, node: ast.Return) -> Value:
        self._begin(node)
        with self.t.raising():
            return NONE if node.value is None else self.e.evaluate(node.value)

    def _execute_return(self, node: ast.Return) -> None:
        self.result.leave({"": self._evaluate_return(node)})

    def _execute_pass(self, _node: ast.Pass) -> None:
        pass

    def _execute_expr(self, node: ast.Expr) -> None:
        self.e.evaluate(node.value)

    def _execute_functiondef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise ScriptError(
                "a function inside a script cannot have a decorator; define it outside"
            )
        self.frame.names[node.name] = self.e.make_closure(node)

    def _execute_delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                raise ScriptError("`del` in a script takes only names; use pop for a list")
            self.frame.names[target.id] = UNBOUND

    def _execute_raise(self, node: ast.Raise) -> None:
        if node.exc is None or node.cause is not None:
            raise ScriptError("`raise` in a script needs an exception, and takes no `from`")
        library.raise_exception(self.t, self.e.evaluate(node.exc))

    def _execute_assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            shown = () if node.msg is None else (self.e.evaluate(node.msg),)
            library.raise_exception(self.t, Deferred(AssertionError, shown))

        if __debug__:
            self.t.choose(self.e.test(node.test), lambda: NONE, fail)

    # Assignment

    def _unpack(self, x: Value, count: int) -> Value:
        items = iterate_value(self.t, x)
        message = f"cannot unpack {{}} values into {count} names"
        self.b.check(
            self.b.apply("equal", items.count(), count), ValueError, message, items.count()
        )
        return Tuple(tuple(items.get(self.b.const(place)) for place in range(count)))

    def assign(self, target: ast.expr, x: Value) -> None:
        """Bind a name, or write to an item."""
        match target:
            case ast.Name():
                if isinstance(x, Deferred) and not library.is_fixed(x):
                    raise ScriptError(
                        "a text that shows an array or a list must be printed or raised where it is made"
                    )
                self.frame.names[target.id] = x
            case ast.Tuple() | ast.List() if not any(
                isinstance(e, ast.Starred) for e in target.elts
            ):
                items = self.t.split(lambda member: self._unpack(member, len(target.elts)), x)
                for part, item in zip(target.elts, items.items, strict=True):
                    self.assign(part, item)
            case ast.Subscript():
                owner, key = self.e.evaluate(target.value), self.e.evaluate_argument(target.slice)
                self.e.split_key(lambda y, k: operators.set_item(self.t, y, k, x), owner, key)
            case ast.Attribute(attr="shape"):
                namespaces.set_shape(self.t, self.e.evaluate(target.value), x)
            case ast.Attribute(attr="real" | "imag"):
                operators.set_item(self.t, self.e.evaluate(target), indexing.ELLIPSIS, x)
            case _:
                raise ScriptError(
                    "a script can assign to names, items and tuples of them; return the value, or write to an array"
                )

    def _execute_assign(self, node: ast.Assign) -> None:
        x = self.e.evaluate(node.value)
        for target in node.targets:
            self.assign(target, x)

    def _execute_annassign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.e.evaluate(node.value))

    def _update(self, node: ast.AugAssign, x: Value) -> Value:
        return self._apply_in_place(OPERATORS[type(node.op)], self.e.evaluate(node.value), x)

    def _apply_in_place(self, name: str, y: Value, x: Value) -> Value:
        if isinstance(x, Union) and has_list(x):
            return self.t.split(lambda member: self._apply_in_place(name, y, member), x)
        if not isinstance(x, List):
            return operators.apply_in_place(self.t, name, x, y)
        if name != "add":
            raise ScriptError("a list in a script takes += alone; make a new list instead")
        self.caller.call_python(prelude.extend, x, y)
        return x

    def _execute_augassign(self, node: ast.AugAssign) -> None:
        target = node.target
        if not isinstance(target, ast.Subscript):
            before = self.e.evaluate(target)
            after = self._update(node, before)
            if after is not before or isinstance(target, ast.Name):
                self.assign(target, after)
            return

        def update(owner: Value, key: Value) -> Value:
            before = self.caller.get_item(owner, key)
            after = self._update(node, before)
            is_view = (
                isinstance(before, Array)
                and not isinstance(owner, Tuple)
                and indexing.is_plain_key(key)
            )
            if not (is_view and after is before):
                operators.set_item(self.t, owner, key, after)
            return NONE

        self.e.split_key(
            update, self.e.evaluate(target.value), self.e.evaluate_argument(target.slice)
        )

    # Branches and loops

    def _leave(self, merge: Merge, live: Names) -> None:
        merge.leave({name: x for name, x in self.frame.names.items() if name in live})

    def _execute_if(self, node: ast.If) -> None:
        condition, before = self.e.test(node.test), self.frame.names
        if condition.constant is not None:
            self.execute(node.body if condition.constant else node.orelse)
            return

        def run_arm(arm: Sequence[ast.stmt]) -> None:
            self.frame.names = dict(before)
            self.execute(arm)
            self._leave(merge, self.liveness.after[node])

        merge = Merge(self.b, before)
        with merge.enter():
            self.t.branch(condition, lambda: run_arm(node.body), lambda: run_arm(node.orelse))
        self._begin(node)
        self.frame.names = merge.finish()

    def _run_body(self, node: ast.For | ast.While, end: Merge) -> None:
        """Translate one iteration, after which the names are those at the head of the loop."""
        following, live = Merge(self.b, self.frame.names), self.liveness.at_head[node]
        self.frame.names = dict(self.frame.names)
        self.exits.append(
            (
                lambda: self._leave(end, self.liveness.after[node]),
                lambda: self._leave(following, live),
            )
        )
        with following.enter():
            self.execute(node.body)
            self._leave(following, live)
        self.exits.pop()
        self._begin(node)
        self.frame.names = following.finish()

    def _execute_break(self, _node: ast.Break) -> None:
        self.exits[-1][0]()

    def _execute_continue(self, _node: ast.Continue) -> None:
        self.exits[-1][1]()

    def _repeat(
        self, node: ast.For | ast.While, count: Op | None, step: Callable[[Op], None]
    ) -> None:
        before = self.frame.names
        assigned = find_assigned(
            [*node.body, *([node.target] if isinstance(node, ast.For) else [])]
        )
        kept = {name: x for name, x in before.items() if name not in assigned}

        def run(counter: Op, carried: State) -> State:
            self.frame.names = kept | carried
            step(counter)
            return self.frame.names

        carried = {
            name: before.get(name, UNBOUND)
            for name in sorted(assigned & self.liveness.at_head[node])
        }
        self.frame.names = kept | self.t.repeat(node, count, carried, run)

    def _finish_loop(self, node: ast.For | ast.While, end: Merge) -> None:
        self.execute(node.orelse)
        self._leave(end, self.liveness.after[node])

    def _exit_unless(self, condition: Op, node: ast.For | ast.While, end: Merge) -> None:
        names = self.frame.names

        def finish() -> None:
            self.frame.names = dict(names)
            self._finish_loop(node, end)

        self.t.choose(condition, lambda: NONE, finish)
        self.frame.names = names

    def _execute_while(self, node: ast.While) -> None:
        def step(_counter: Op) -> None:
            self._exit_unless(self.e.test(node.test), node, end)
            self._run_body(node, end)

        end = Merge(self.b, self.frame.names)
        with end.enter():
            self._repeat(node, None, step)
        self._begin(node)
        self.frame.names = end.finish()

    def _execute_for(self, node: ast.For) -> None:
        before = self.frame.names

        def loop(items: Iteration) -> None:
            def step(counter: Op) -> None:
                if items.may_grow:
                    self._exit_unless(self.b.apply("less", counter, items.count()), node, end)
                self.assign(node.target, items.get(counter))
                self._run_body(node, end)

            self.frame.names, count = dict(before), items.count()
            if items.is_unrolled and count.constant <= _LONGEST_UNROLLED:
                for place in range(count.constant):
                    with self.t.within(place):
                        step(self.b.const(place))
            else:
                self._repeat(node, None if items.may_grow else count, step)
            self._finish_loop(node, end)

        end = Merge(self.b, before)
        with end.enter(), self.t.raising():
            iterate(self.e, node.iter, loop)
        self._begin(node)
        self.frame.names = end.finish()
