"""The names and signatures that the manual shows, and the ops that saved graphs name.

`python -m tests.api.test_api_compat` adds what is new to the lists.
"""

import ast
import enum
import inspect
import re

import pytest
from support import ROOT, STORED

import nd4py as nd
from buildtools.namespaces import NAMESPACES, shown_name
from nd4py._prims.opdef import OP_REGISTRY


class Default:
    """A default as the lists have it."""

    def __init__(self, value):
        self.value = value

    def __repr__(self):
        if isinstance(self.value, enum.Enum):
            return self.value.name
        plain = isinstance(self.value, bool | int | float | str | tuple | None)
        return repr(self.value) if plain else "..."


def format_signature(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return ""
    bare = [
        p.replace(
            annotation=p.empty, default=p.default if p.default is p.empty else Default(p.default)
        )
        for p in parameters
    ]
    return str(inspect.Signature(bare))


def list_public_names():
    found = {}
    for module in (*NAMESPACES, nd.ops):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{shown_name(module)}.{name}"
            found[path] = "" if isinstance(thing, enum.EnumType) else format_signature(thing)
            if isinstance(thing, type):
                # What a class inherits from a public class, or from Python's own, is not its promise.
                bases = [c for c in thing.__mro__[1:] if "._" not in c.__module__]
                members = {*dir(thing), *getattr(thing, "__members__", ())}.difference(
                    *map(dir, bases)
                )
                found |= {
                    f"{path}.{m}": format_signature(getattr(thing, m))
                    for m in members
                    if m[0] != "_"
                }
    for path, thing in make_instances().items():
        for name in {*dir(thing)}.difference(dir(nd.train.Listener)):
            member = getattr(thing, name, None)
            if name[0] != "_":
                shown = "" if isinstance(member, type) else format_signature(member)
                found.setdefault(f"{path}.{name}", shown)
    return found


def make_instances():
    """Objects with attributes that their classes do not show, or whose classes have no public name."""
    x, sd, compiled = nd.zeros(1), nd.SameDiff(), nd.jit(nd.exp)
    nd.exp(sd.placeholder("x", nd.float32, ()))
    listeners = nd.train.History(), nd.train.EarlyStopping(), nd.train.ProfilingListener()
    return {f"nd.train.{type(thing).__name__}": thing for thing in listeners} | {
        "nd.DataType": nd.float32,
        "nd.ExecutionPlan": compiled.plan(x),
        "nd.LongShapeDescriptor": x.descriptor,
        "nd.NDArray.at": x.at[0],
        "nd.NDArray.flags": x.flags,
        "nd.SameDiff.ops": sd.ops()[0],
        "nd.SameDiff.random": sd.random,
        "nd.jit": compiled,
    }


def list_ops():
    def setting(p):
        return p.name if type(p.default) is object else f"{p.name}={Default(p.default)}"

    return {
        name: f"({', '.join(['*'] * bool(opdef.attributes) + list(map(setting, opdef.attributes)))})"
        for name, opdef in OP_REGISTRY.items()
        if opdef.is_built_in
    }


def select_pinned(file, names):
    """Return those of `names` that the list must have: every op, and what the manual shows."""
    if file == "ops.txt":
        bare = [name for name in names.keys() - read_list(file) if not name.startswith("nd4py.")]
        assert bare == [], "a new op needs a stored name that begins with 'nd4py.'"
        return names
    pages = (path for path in (ROOT / "docs").rglob("*.md") if path.stem != "architecture")
    words = {word for path in pages for word in re.findall(r"\w+", path.read_text("utf-8"))}
    pinned = read_list(file)
    return {k: v for k, v in names.items() if k in pinned or words.issuperset(k.split(".")[-2:])}


LISTS = {"public.txt": list_public_names, "ops.txt": list_ops}


def read_list(file):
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


def is_compatible(new, old):
    new, old = ways_to_pass(new), ways_to_pass(old)
    ways = {entry[0]: entry for entry in new.values()} | new  # a keyword may have gained a position
    kept = all(
        way in ways and name in ("", ways[way][0]) and default in (None, ways[way][1])
        for way, (name, default) in old.items()
    )
    return kept and all(new[way][1] for way in new.keys() - old.keys())


def test_what_counts_as_a_break():
    assert is_compatible("(y, b=1, c=2, *, d=3)", "(x, /, b)")
    for broken in ("(x, /)", "(x, /, c=1)", "(x, /, b=2)", "(x, /, b=1, *, c)", "(x, b=1, /)"):
        assert not is_compatible(broken, "(x, /, b=1)")


@pytest.mark.parametrize("file", LISTS)
def test_nothing_goes_or_changes_and_nothing_comes_by_accident(file):
    now, before = select_pinned(file, LISTS[file]()), read_list(file)
    assert [
        name for name in before if name not in now or not is_compatible(now[name], before[name])
    ] == []
    assert now == before, "run `python -m tests.api.test_api_compat`"


if __name__ == "__main__":
    for file, current in LISTS.items():
        lines, now = read_list(file), select_pinned(file, current())
        lines |= {
            name: now[name] for name in now if is_compatible(now[name], lines.get(name, now[name]))
        }
        (STORED / file).write_text(
            "".join(f"{name}{lines[name]}\n" for name in sorted(lines)), "utf-8"
        )
