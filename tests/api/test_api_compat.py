"""The public names and signatures, and the ops that saved graphs name. As a script, it lists what is new."""

import ast
import enum
import inspect
import re

import pytest
from support import ROOT

import nd4py as nd
from buildtools.namespaces import NAMESPACES, shown_name
from nd4py._prims.opdef import OP_REGISTRY

STORED = ROOT / "tests" / "stored"


class Shown:
    """A default as the lists have it."""

    def __init__(self, value):
        self.value = value

    def __repr__(self):
        if isinstance(self.value, enum.Enum):
            return self.value.name
        plain = isinstance(self.value, bool | int | float | str | tuple | None)
        return repr(self.value) if plain else "..."


def signature_of(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return ""
    bare = [
        p.replace(
            annotation=p.empty, default=p.default if p.default is p.empty else Shown(p.default)
        )
        for p in parameters
    ]
    return str(inspect.Signature(bare))


def public():
    found = {}
    for module in (*NAMESPACES, nd.ops):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{shown_name(module)}.{name}"
            found[path] = "" if isinstance(thing, enum.EnumType) else signature_of(thing)
            if isinstance(thing, type):
                # What a class inherits from a public class, or from Python's own, is not its promise.
                bases = [c for c in thing.__mro__[1:] if "._" not in c.__module__]
                members = {*dir(thing), *getattr(thing, "__members__", ())}.difference(
                    *map(dir, bases)
                )
                found |= {
                    f"{path}.{m}": signature_of(getattr(thing, m)) for m in members if m[0] != "_"
                }
    for path, thing in instances().items():
        for name in {*dir(thing)}.difference(dir(nd.train.Listener)):
            member = getattr(thing, name, None)
            if name[0] != "_":
                shown = "" if isinstance(member, type) else signature_of(member)
                found.setdefault(f"{path}.{name}", shown)
    return found


def instances():
    """Objects with attributes that their classes do not show, or whose classes have no public name."""
    x, sd, compiled = nd.zeros(1), nd.SameDiff(), nd.jit(nd.exp)
    nd.exp(sd.placeholder("x", nd.float32, ()))
    listeners = nd.train.History(), nd.train.EarlyStopping(), nd.train.ProfilingListener()
    return {f"nd.train.{type(thing).__name__}": thing for thing in listeners} | {
        "nd.DataType": nd.float32,
        "nd.ExecutionPlan": compiled.plan(x),
        "nd.NDArray.at": x.at[0],
        "nd.NDArray.flags": x.flags,
        "nd.SameDiff.ops": sd.ops()[0],
        "nd.SameDiff.random": sd.random,
        "nd.jit": compiled,
    }


def ops():
    def setting(p):
        return p.name if type(p.default) is object else f"{p.name}={Shown(p.default)}"

    return {
        name: f"({', '.join(['*'] * bool(opdef.attributes) + list(map(setting, opdef.attributes)))})"
        for name, opdef in OP_REGISTRY.items()
        if opdef.is_built_in
    }


LISTS = {"public.txt": public, "ops.txt": ops}


def listed(file):
    path = STORED / file
    return dict(re.findall(r"([\w.]+)(.*)", path.read_text("utf-8") if path.exists() else ""))


def ways_to_pass(signature):
    """Each place and each keyword that takes an argument, with its default or None."""
    arguments = ast.parse(f"def f{signature or '()'}: ...").body[0].args
    ordered = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(ordered) - len(arguments.defaults)) + arguments.defaults
    places = [
        (x.arg if x in arguments.args else "", d and ast.unparse(d))
        for x, d in zip(ordered, defaults, strict=True)
    ]
    keywords = {
        x.arg: d and ast.unparse(d)
        for x, d in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    }
    return (
        dict(enumerate(places))
        | {k: (k, d) for k, d in keywords.items()}
        | {star: ("", "()") for star, x in (("*", arguments.vararg), ("**", arguments.kwarg)) if x}
    )


def still_serves(new, old):
    new, old = ways_to_pass(new), ways_to_pass(old)
    kept = all(
        way in new and name in ("", new[way][0]) and default in (None, new[way][1])
        for way, (name, default) in old.items()
    )
    return kept and all(new[way][1] for way in new.keys() - old.keys())


def test_what_counts_as_a_break():
    assert still_serves("(y, b=1, c=2, *, d=3)", "(x, /, b)")
    for broken in ("(x, /)", "(x, /, c=1)", "(x, /, b=2)", "(x, /, b=1, *, c)", "(x, b=1, /)"):
        assert not still_serves(broken, "(x, /, b=1)")


@pytest.mark.parametrize("file", LISTS)
def test_nothing_goes_or_changes_and_nothing_comes_by_accident(file):
    now, before = LISTS[file](), listed(file)
    assert [
        name for name in before if name not in now or not still_serves(now[name], before[name])
    ] == []
    assert now == before, "make what is new private, or run `python tests/test_promises.py`"


if __name__ == "__main__":
    for file, current in LISTS.items():
        lines, now = listed(file), current()
        lines |= {
            name: now[name] for name in now if still_serves(now[name], lines.get(name, now[name]))
        }
        (STORED / file).write_text(
            "".join(f"{name}{lines[name]}\n" for name in sorted(lines)), "utf-8"
        )
