"""Translates expressions."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from nd4py._backend.statements import estimate_cost
from nd4py._core.errors import ScriptError
from nd4py._script.frontend import prelude
from nd4py._script.frontend.calls import Caller
from nd4py._script.frontend.frames import Closure, Frame, analyse, list_parameters
from nd4py._script.frontend.source import parse_source
from nd4py._script.semantics import lists, operators
from nd4py._script.semantics.elementwise import CHEAP
from nd4py._script.semantics.fields import describe
from nd4py._script.semantics.operators import make_bool, test_truth
from nd4py._script.semantics.values import (
    NONE,
    UNBOUND,
    Const,
    Deferred,
    Lazy,
    Method,
    Number,
    PythonError,
    Slice,
    Tuple,
    Union,
    Value,
    is_array,
    materialise,
)

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "bitwise_left_shift",
    ast.RShift: "bitwise_right_shift",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "bitwise_invert",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_ADVICE: dict[type, str] = {
    ast.Dict: "a dict; use arrays, tuples or a named tuple",
    ast.DictComp: "a dict; use arrays, tuples or a named tuple",
    ast.Set: "a set; use a tuple, or an array of bools",
    ast.SetComp: "a set; use a list, or an array of bools",
    ast.NamedExpr: "`:=`; assign in a statement of its own",
    ast.Yield: "`yield`; append to a list and return it",
    ast.YieldFrom: "`yield`; append to a list and return it",
    ast.GeneratorExp: "a generator but as the argument of sum, min, max, any, all or list; use a list",
}
# What a comprehension does first, with each item, and last. `ITEM` stands for the item.
_COMPREHENSIONS: dict[Any, tuple[str, str, str]] = {
    list: ("RESULT = []", "RESULT.append(ITEM)", "return RESULT"),
    sum: ("RESULT = 0", "RESULT = RESULT + ITEM", "return RESULT"),
    any: ("pass", "if ITEM: return True", "return False"),
    all: ("pass", "if not ITEM: return False", "return True"),
}


@functools.lru_cache(1024)
def _rewrite_comprehension(node: ast.ListComp | ast.GeneratorExp, kind: Any) -> ast.FunctionDef:
    """Return a comprehension as the local function that it stands for."""

    class Filler(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.AST:
            name.id = name.id.replace("RESULT", ".result")  # which no source can name
            return node.elt if name.id == "ITEM" else name

    first, step, last = (parse_source(text).body[0] for text in _COMPREHENSIONS[kind])
    for part in (x for statement in (first, step, last) for x in ast.walk(statement)):
        ast.copy_location(part, node)
    first, step, last = (Filler().visit(statement) for statement in (first, step, last))
    for loop in reversed(node.generators):
        for condition in reversed(loop.ifs):
            step = ast.copy_location(ast.If(condition, [step], []), condition)
        step = ast.copy_location(ast.For(loop.target, loop.iter, [step], []), node)
    function: Any = ast.parse("def f(): pass").body[0]
    function.name, function.body = "<comprehension>", [first, step, last]
    # The first iterable belongs to the scope around it, which may have a name that the loop assigns.
    if isinstance(step.iter, ast.Name):
        function.args.args, function.args.defaults = [ast.arg(".items")], [step.iter]
        step.iter = ast.copy_location(ast.Name(".items", ast.Load()), node)
    return ast.copy_location(function, node)  # type: ignore[no-any-return]


def _format(value: Any, conversion: int, spec: str) -> str:
    return format(
        {-1: lambda x: x, ord("r"): repr, ord("s"): str, ord("a"): ascii}[conversion](value), spec
    )


class Evaluator:
    """Translates the expressions of one frame."""

    def __init__(self, caller: Caller, frame: Frame) -> None:
        self.caller, self.t, self.frame = caller, caller.t, frame

    def evaluate(self, node: ast.expr) -> Value:
        """Return the value of an expression."""
        method = getattr(self, f"_evaluate_{type(node).__name__.lower()}", None)
        if method is None:
            raise ScriptError(
                f"a script cannot have {_ADVICE.get(type(node), 'this expression; move it outside')}"
            )
        if isinstance(node, ast.Name | ast.Constant):
            return method(node)
        with self.t.within(node):  # it may inline a function
            return method(node)

    def evaluate_argument(self, node: ast.expr) -> Value:
        """As `evaluate`, for the library, which changes no list. So a list display need not be built."""
        if isinstance(node, ast.List | ast.Tuple):
            return Tuple(
                tuple(self._evaluate_items(node.elts, True)),
                list if isinstance(node, ast.List) else tuple,
            )
        return self.evaluate(node)

    def _evaluate_items(
        self, nodes: Sequence[ast.expr], for_library: bool = False
    ) -> Iterator[Value]:
        for node in nodes:
            if not isinstance(node, ast.Starred):
                yield self.evaluate_argument(node) if for_library else self.evaluate(node)
            elif isinstance(items := self.evaluate(node.value), Tuple):
                yield from items.items
            else:
                raise ScriptError(
                    f"`*` in a script needs a tuple, got {describe(items)}; index the items one by one"
                )

    def _evaluate_constant(self, node: ast.Constant) -> Value:
        return Const(node.value)

    def _evaluate_name(self, node: ast.Name) -> Value:
        name, frame = node.id, self.frame
        while name not in frame.names and name not in analyse(frame.closure.node)[1].locals:
            if frame.closure.parent is None:
                return self.caller.reader.read_global(frame.closure.function, name)
            frame = frame.closure.parent
        if not frame.is_open:
            raise ScriptError(
                f"a local function reads {name!r} after the function that made it has returned; pass it instead"
            )

        def check(x: Value) -> Value:
            if isinstance(x, Const) and x.value is UNBOUND.value:
                raise PythonError(
                    UnboundLocalError, f"the local variable {name!r} has no value yet"
                )
            return x

        x = frame.names.get(name, UNBOUND)
        if isinstance(x, Union) and any(
            getattr(member, "value", None) is UNBOUND.value for member in x.members
        ):
            return self.t.split(check, x)
        is_reused = name in frame.live or frame is not self.frame
        if isinstance(x, Lazy) and is_reused and estimate_cost(x.expression) > CHEAP:
            materialise(self.t.b, x)
        return check(x)

    def _evaluate_tuple(self, node: ast.Tuple) -> Value:
        return Tuple(tuple(self._evaluate_items(node.elts)))

    def _evaluate_list(self, node: ast.List) -> Value:
        items = list(self._evaluate_items(node.elts))
        result = lists.make_list(self.t, node)
        for item in items:
            lists.append(self.t, result, item)
        return result

    def _evaluate_slice(self, node: ast.Slice) -> Value:
        return Slice(
            *(NONE if x is None else self.evaluate(x) for x in (node.lower, node.upper, node.step))
        )

    def _evaluate_binop(self, node: ast.BinOp) -> Value:
        return self.caller.apply_operator(
            OPERATORS[type(node.op)], self.evaluate(node.left), self.evaluate(node.right)
        )

    def _evaluate_unaryop(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return make_bool(self.t.b.apply("logical_not", self.test(node.operand)))
        return self.caller.apply_operator(OPERATORS[type(node.op)], self.evaluate(node.operand))

    def test(self, node: ast.expr) -> Any:
        """Return the truth of an expression. Its value is not needed, so its parts need not have one type."""
        if isinstance(node, ast.BoolOp):
            return test_truth(self.t, self._short_circuit(node, node.values, True))
        return test_truth(self.t, self.evaluate(node))

    def _short_circuit(self, node: ast.BoolOp, operands: list[ast.expr], as_truth: bool) -> Value:
        first = make_bool(self.test(operands[0])) if as_truth else self.evaluate(operands[0])
        if len(operands) == 1:
            return first
        arms = [lambda: self._short_circuit(node, operands[1:], as_truth), lambda: first]
        return self.t.choose(
            test_truth(self.t, first), *(arms if isinstance(node.op, ast.And) else arms[::-1])
        )

    def _evaluate_boolop(self, node: ast.BoolOp) -> Value:
        return self._short_circuit(node, node.values, False)

    def _evaluate_ifexp(self, node: ast.IfExp) -> Value:
        return self.t.choose(
            self.test(node.test),
            lambda: self.evaluate(node.body),
            lambda: self.evaluate(node.orelse),
        )

    def _compare(self, relation: ast.cmpop, x: Value, y: Value) -> Value:
        t = self.t
        if type(relation) in OPERATORS:
            return self.caller.apply_operator(OPERATORS[type(relation)], x, y)
        if isinstance(relation, ast.Is | ast.IsNot):
            result = t.split(functools.partial(operators.test_identity, t), x, y)
        elif is_array(y):
            result = self.caller.call(
                Method(operators.apply_operator(t, "equal", y, x), "any"), [], {}
            )
        else:
            result = self.caller.call_python(prelude.contains, y, x)
        truth = test_truth(t, result)
        return make_bool(
            t.b.apply("logical_not", truth)
            if isinstance(relation, ast.IsNot | ast.NotIn)
            else truth
        )

    def _evaluate_compare(self, node: ast.Compare, left: Value = None, place: int = 0) -> Value:
        left = self.evaluate(node.left) if left is None else left
        is_member = isinstance(node.ops[place], ast.In | ast.NotIn)
        right = (self.evaluate_argument if is_member else self.evaluate)(node.comparators[place])
        result = self._compare(node.ops[place], left, right)
        if place + 1 == len(node.ops):
            return result
        return self.t.choose(
            test_truth(self.t, result),
            lambda: self._evaluate_compare(node, right, place + 1),
            lambda: result,
        )

    def _evaluate_attribute(self, node: ast.Attribute) -> Value:
        name, path = node.attr, self.frame.closure.function.__code__.co_qualname.split(".")
        classes = [x for x, after in itertools.pairwise(path) if "<locals>" not in (x, after)]
        if (
            classes and name.startswith("__") and not name.endswith("__")
        ):  # Python mangles a private name
            name = f"_{classes[-1].lstrip('_')}{name}"
        return self.caller.get_attribute(self.evaluate(node.value), name)

    def split_key(self, function: Any, x: Value, key: Value) -> Value:
        """Return `function(x, key)` for each member of the unions. One of integers is an index already."""

        def is_integer(y: Value) -> bool:
            return isinstance(y, Number) and y.dtype.is_int_type

        entries = key.items if isinstance(key, Tuple) else (key,)
        unions = [
            e for e in entries if isinstance(e, Union) and not all(map(is_integer, e.members))
        ]

        def call(owner: Value, *members: Value) -> Value:
            chosen = [dict(zip(unions, members, strict=True)).get(e, e) for e in entries]
            return function(
                owner, Tuple(tuple(chosen), key.kind) if isinstance(key, Tuple) else chosen[0]
            )

        return self.t.split(call, x, *unions)

    def _evaluate_subscript(self, node: ast.Subscript) -> Value:
        x = self.evaluate(node.value)
        return self.split_key(self.caller.get_item, x, self.evaluate_argument(node.slice))

    def make_closure(self, node: ast.FunctionDef | ast.Lambda) -> Closure:
        """Return a function that is defined here."""
        spec = node.args
        defaults = dict(zip(reversed(list_parameters(node)), reversed(spec.defaults), strict=False))
        defaults |= {
            x.arg: default
            for x, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
            if default
        }
        values = {name: self.evaluate(default) for name, default in defaults.items()}
        return Closure(node, self.frame.closure.function, self.frame, values)

    def _evaluate_lambda(self, node: ast.Lambda) -> Value:
        return self.make_closure(node)

    def _evaluate_listcomp(self, node: ast.ListComp | ast.GeneratorExp, kind: Any = list) -> Value:
        return self.caller.inline(self.make_closure(_rewrite_comprehension(node, kind)), [], {})

    def _evaluate_call(self, node: ast.Call) -> Value:
        callee = self.evaluate(node.func)
        function = callee.value if isinstance(callee, Const) else None
        if len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp) and not node.keywords:
            if any(function is f for f in _COMPREHENSIONS):
                return self._evaluate_listcomp(node.args[0], function)
            if function is min or function is max:
                return self.caller.call(callee, [self._evaluate_listcomp(node.args[0])], {})
        for_library = self.caller.is_library(callee)
        args = list(self._evaluate_items(node.args, for_library))
        if any(keyword.arg is None for keyword in node.keywords):
            raise ScriptError("a script cannot have `**` in a call; pass each keyword by its name")
        evaluate = self.evaluate_argument if for_library else self.evaluate
        return self.caller.call(
            callee, args, {str(k.arg): evaluate(k.value) for k in node.keywords}
        )

    def _evaluate_joinedstr(self, node: ast.JoinedStr) -> Value:
        return Deferred(lambda *parts: "".join(parts), tuple(map(self.evaluate, node.values)))

    def _evaluate_formattedvalue(self, node: ast.FormattedValue) -> Value:
        spec = Const("") if node.format_spec is None else self.evaluate(node.format_spec)
        return Deferred(_format, (self.evaluate(node.value), Const(node.conversion), spec))
