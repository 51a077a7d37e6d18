"""Translates a Python function, and all that it calls, to the IR.

Calls are inlined. Only a recursive function becomes a function of the IR, once for each type of its arguments.
"""

from __future__ import annotations

import contextlib
import linecache
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType

from nd4py._backend.ir.builder import Builder, Unreachable
from nd4py._backend.ir.nodes import POINTER, Function, Location
from nd4py._core.errors import ScriptError
from nd4py._script.frontend.calls import Caller
from nd4py._script.frontend.environment import Environment, Reader
from nd4py._script.frontend.frames import Closure, Frame, bind_arguments, list_parameters
from nd4py._script.frontend.statements import Interpreter
from nd4py._script.semantics import types
from nd4py._script.semantics.fields import flatten, get_type, unflatten
from nd4py._script.semantics.flow import Context, Findings, Knowledge, State, hold_handles
from nd4py._script.semantics.values import Tuple, Value

_MOST_TRANSLATIONS = 40
_MOST_FUNCTIONS = 32


class _RecursionFound(Exception):
    """A function calls itself, so the translation starts again without inlining it."""


@dataclass
class Translation:
    """The IR of a script for one type of arguments. The first function is the script."""

    knowledge: Knowledge
    environment: Environment
    recursive: set[Hashable]
    findings: Findings = field(default_factory=Findings)
    functions: dict[Hashable, Function] = field(default_factory=dict)
    result: types.Type = types.NEVER


def list_user_lines(location: Location) -> Location:
    """Return the open calls that are the user's."""
    return tuple(
        entry
        for entry in location
        if "_script" not in entry[0] or not entry[0].endswith("prelude.py")
    )


def format_location(location: Location) -> str:
    """Return a line of the source and the calls that led there, as a traceback shows them."""
    return "\n".join(
        f'  File "{name}", line {line}, in {function}\n    {linecache.getline(name, line).strip()}'
        for name, line, function in list_user_lines(location)
    )


def locate_error(error: ScriptError, location: Location) -> ScriptError:
    """Return an error that shows the line that caused it."""
    if not getattr(error, "_is_located", False):
        error.args, error._is_located = (f"{error}\n{format_location(location)}",), True  # type: ignore[attr-defined]
    return error


class _FunctionBuilder:
    """Builds one function of the IR."""

    def __init__(self, translation: Translation, function: Function) -> None:
        self.translation, self.b = translation, Builder(function.body)
        if translation.knowledge.is_differentiated:
            self.b.most_arrays //= 4  # each derivative of a statement may read twice as many
        self.t = Context(self.b, translation.knowledge, translation.findings)
        self.caller = Caller(self.t, Reader(translation.environment, self.b), self._inline)
        self.open: list[Hashable] = []

    def _inline(
        self, closure: Closure, args: Sequence[Value], keywords: Mapping[str, Value]
    ) -> Value:
        names, identity = bind_arguments(closure, args, keywords), (closure.node, closure.function)
        if closure.node.args.kwarg:
            raise ScriptError(
                f"a script cannot call {closure.name}, which takes `**`; name its parameters"
            )
        if identity in self.translation.recursive:
            return self._call(closure, names)
        is_library = closure.function.__globals__.get("__name__", "").startswith("nd4py.")
        if identity in self.open and not is_library:
            if closure.parent is not None:
                raise ScriptError(
                    f"the recursive function {closure.name} must be defined outside the script"
                )
            self.translation.recursive.add(identity)
            raise _RecursionFound
        return self._run(closure, names)

    def _run(self, closure: Closure, names: State) -> Value:
        self.open.append((closure.node, closure.function))
        try:
            with self.t.within(closure.node):
                try:
                    return Interpreter(self.caller, Frame(closure, names)).run()
                except ScriptError as error:
                    raise locate_error(error, self.b.location) from error.__cause__
        finally:
            self.open.pop()

    def _call(self, closure: Closure, names: State) -> Value:
        b, whole = self.b, self.translation
        arguments = Tuple(tuple(names.values()))
        kind = get_type(arguments)
        key = closure.node, closure.function, kind
        if key not in whole.functions:
            if len(whole.functions) > _MOST_FUNCTIONS:
                raise ScriptError(
                    f"the arguments of {closure.name} take a new type at each level of its recursion"
                )
            whole.functions[key] = Function()
            _FunctionBuilder(whole, whole.functions[key]).build(closure, list(names), kind, key)
        result = whole.knowledge.types.get(key, types.NEVER)
        words = [
            b.add("function", POINTER, attr=whole.functions[key]),
            *flatten(b, arguments, kind),
        ]
        call = b.call(
            "function", words, b.make_site(RecursionError, "maximum recursion depth exceeded")
        )
        b.epoch += 1
        if result == types.NEVER:
            b.add("unreachable")
            raise Unreachable
        return unflatten(
            b, result, iter(hold_handles(b, b.read_words(call, types.list_fields(result)), "own"))
        )

    def build(
        self, closure: Closure, names: list[str], kind: types.TupleType, key: Hashable | None
    ) -> None:
        """Translate a function. Its result has the type that is remembered under `key`, if there is one."""
        b, whole = self.b, self.translation
        fields = b.read_words(b.add("arguments"), types.list_fields(kind))
        values = dict(zip(names, unflatten(b, kind, iter(fields)).items, strict=True))
        self.t.path = (key,)
        with contextlib.suppress(Unreachable):
            result = self._run(closure, values)
            b.location = (
                (closure.function.__code__.co_filename, closure.node.lineno, closure.name),
            )
            try:
                own = get_type(result)
            except ScriptError as error:
                raise locate_error(error, b.location) from None
            if key is None:
                whole.result = own
            else:
                whole.knowledge.has_grown |= not whole.knowledge.widen(key, own)
                own = whole.knowledge.types[key]
            b.add("return", None, *flatten(b, result, own))


def translate(
    function: FunctionType,
    kind: types.TupleType,
    environment: Environment,
    is_differentiated: bool = False,
) -> Translation:
    """Return the IR of a function for arguments of some types: one for each parameter, and a tuple for `*`."""
    knowledge, recursive = Knowledge(is_differentiated=is_differentiated), set[Hashable]()
    for _ in range(_MOST_TRANSLATIONS):
        knowledge.has_grown = False
        whole = Translation(knowledge, environment, recursive)
        whole.functions[None] = Function()
        builder = _FunctionBuilder(whole, whole.functions[None])
        closure = builder.caller.make_closure(function)
        spec = closure.node.args
        names = [
            *list_parameters(closure.node),
            *(x.arg for x in (spec.vararg, *spec.kwonlyargs) if x),
        ]
        try:
            builder.build(closure, names, kind, None)
        except _RecursionFound:
            continue
        except ScriptError:
            if not knowledge.has_grown:
                raise
        if not knowledge.has_grown:
            return whole
    raise ScriptError(
        f"the types in {function.__name__} keep changing; give each name its final type before its loop"
    )
