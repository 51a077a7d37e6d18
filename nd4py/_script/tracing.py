"""A call of a script while a function is traced. It becomes one op, whose writes are then made to the arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray, may_share_memory
from nd4py._core.errors import GraphError
from nd4py._core.lazy_imports import import_module
from nd4py._core.scripts.lib import TracedArgumentError
from nd4py._ir.rng_keys import next_rng_key
from nd4py._ir.trace_stack import outside_mode, suspend_traces, traces
from nd4py._prims.dtypes import result_type
from nd4py._prims.logic import where
from nd4py._prims.reshape import broadcast_to
from nd4py._prims.shape import astype
from nd4py._script.arguments import convert_argument, make_sample
from nd4py._script.primitive import NoPrimitive, ScriptCall
from nd4py._script.semantics import types
from nd4py._script.semantics.types import ArrayType, NumberType, Type
from nd4py._transforms.functionalize.tracer import Storage, Tracer

if TYPE_CHECKING:
    from nd4py._script.api import Script


def _list_values(kind: Type, value: Any) -> Iterator[Any]:
    """Yield the parts of a value that `list_leaves` has."""
    if isinstance(kind, types.TupleType):
        yield from (x for pair in zip(kind.items, value, strict=True) for x in _list_values(*pair))
    elif not isinstance(kind, types.ObjectType):
        yield value


def _rebuild(kind: Type, leaves: Iterator[Any]) -> Any:
    """Undo `_list_values`. A union of numbers takes the type that holds them all."""
    if isinstance(kind, types.TupleType):
        return tuple.__new__(kind.kind, [_rebuild(item, leaves) for item in kind.items])
    if isinstance(kind, types.ObjectType):
        return kind.value
    if not isinstance(kind, types.UnionType):
        return next(leaves)
    tag, members = next(leaves), [next(leaves) for _ in kind.members]
    dtype = result_type(*(x.dtype(0).item() if x.weak else x.dtype for x in kind.members))
    found = astype(members[0], dtype)
    for number, member in enumerate(members[1:], 1):
        found = where(tag == number, astype(member, dtype), found)
    return _weaken(found) if all(x.weak for x in kind.members) else found


def _weaken(x: Any) -> Any:
    """Return a scalar as a Python number, traced or not."""
    if type(x) is not Tracer:
        return x.item()
    number = Tracer._from_storage(Storage(x._read(), traces.mode.scopes[-1].level), True)
    number._weak = True
    return number


def _to_operand(name: str, kind: Type, value: Any) -> Any:
    if isinstance(kind, types.SourceType):
        # The script counts on from a key of its own, so that it shares none with later draws.
        key = _take_key(name, value)
        return import_module("nd4py.random._samplers").random_bits(key, broadcast_to(False, (4,)))
    if type(value) is Tracer:
        return value
    return (
        asarray(value, kind.dtype)[()] if isinstance(kind, NumberType) else as_operand(value, name)
    )


def _take_key(name: str, source: Any) -> Any:
    _, generator, (_, prepare) = convert_argument(source)
    if prepare is None:
        return generator._next_traced_key(name, ())

    def take_key() -> Any:
        prepare()
        return generator._next_key()

    return next_rng_key(name, take_key, ())


@outside_mode
def _share_memory(x: Any, y: Any) -> bool:
    if type(x) is Tracer and type(y) is Tracer and x._storage is y._storage:
        return True
    a, b = (z._storage.array if type(z) is Tracer else z for z in (x, y))
    return a is not None and b is not None and may_share_memory(a, b)


@outside_mode
def _resolve(x: Any) -> Any:
    return traces.mode.resolve(x) if type(x) is NDArray else x


def _check_arrays(op: ScriptCall, operands: Sequence[Any]) -> None:
    """The op gets each array that it writes as a row-major copy."""
    arrays = {n: x for n, x in enumerate(operands) if isinstance(op.inputs[n].type, ArrayType)}
    for place in op.written:
        if any(n != place and _share_memory(arrays[place], x) for n, x in arrays.items()):
            raise NoPrimitive("it writes to an array that shares memory with another argument")
    may_view = op.written or any(isinstance(x, int) for own in op.sources for x in own)
    if op.code.translation.findings.uses_order and may_view:
        traces.mode.note_layout_use()
        if not all(x.flags.c_contiguous for x in arrays.values()):
            raise NoPrimitive("it may reshape an array that is not contiguous")


def _refuse_writes(name: str, arrays: Sequence[Any]) -> None:
    for x in arrays:
        _trace_array(x)._storage.refusal = (
            f"a result of the script {name} may share memory with an argument or another result, and a trace "
            "cannot tell if it does; let the script return a copy"
        )


@outside_mode
def _trace_array(x: Any) -> Tracer:
    return x if type(x) is Tracer else traces.mode.trace(x)


def _apply(script: Script, args: tuple[Any, ...]) -> Any:
    with suspend_traces():
        code = script._find(make_sample(args), make_sample)
        op = code.op = code.op or ScriptCall(code)
    hidden = [getter(key) for getter, key in code.hidden]
    hidden_types = (kind for _, kind, _ in code.translation.environment.layouts.values())
    values = list(
        _list_values(types.TupleType((code.arguments, *hidden_types), tuple), (args, *hidden))
    )
    if traces.mode.captures:
        pairs = zip(code.hidden, hidden, strict=True)
        traces.mode.captures.guards += [*code.guards, *((*read, value) for read, value in pairs)]
    leaves = list(zip(op.inputs, values, strict=True))
    if not any(
        isinstance(x, NDArray | Tracer) or isinstance(leaf.type, types.SourceType)
        for leaf, x in leaves
    ):
        with suspend_traces():  # it has only NumPy's arrays, as a plain function might
            return script._run(args)
    operands = [_resolve(_to_operand(code.name, leaf.type, x)) for leaf, x in leaves]
    _check_arrays(op, operands)
    if not op.results and not op.written:
        raise NoPrimitive("it gives and writes nothing")
    outputs = op(operands)
    for place, value in zip(op.written, outputs[len(op.results) :], strict=True):
        try:
            operands[place][...] = value
        except GraphError as error:
            error.add_note(
                f"The script {code.name} writes to this array. Make it with nd4py, as by nd.zeros."
            )
            raise
    results, identities = outputs[: len(op.results)], op.identities
    for number, (leaf, sources) in enumerate(zip(op.results, op.sources, strict=True)):
        if number in identities:
            results[number] = values[identities[number]]
        elif isinstance(leaf.type, NumberType):
            results[number] = _weaken(results[number]) if leaf.type.weak else results[number]
        else:
            results[number] = results[number] if leaf.type.rank else results[number][...].copy()
            shared = [operands[place] for place in sources if isinstance(place, int)]
            if shared or sum(not sources.isdisjoint(other) for other in op.sources) > 1:
                _refuse_writes(code.name, [results[number], *shared])
    return _rebuild(code.translation.result, iter(results))


def call_traced(script: Script, args: tuple[Any, ...]) -> Any:
    """Return a script's result. Where it cannot be one op, its function is traced like any other."""
    try:
        if traces.mode is None or not traces.mode.scopes:
            raise NoPrimitive("it is part of a SameDiff graph")
        return _apply(script, args)
    except NoPrimitive as obstacle:
        reason = str(obstacle)
    except TracedArgumentError:
        reason = "it gets a traced value in a list, or a variable of a SameDiff graph"
    try:
        return script._call_python(args)
    except Exception as error:
        error.add_note(f"The script {script.__name__} was traced as Python, since {reason}.")
        raise
