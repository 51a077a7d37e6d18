"""Seeded random programs, which a script and plain Python must agree on to the bit.

Run many with: python -m tests.script.random_programs FIRST_SEED COUNT [derivatives]
"""

import contextlib
import linecache
import random
import re
import sys
from unittest import mock

import numpy as np

from nd4py._backend.ir import dependence
from nd4py._core.scripts.lib import run_loops_backward
from tests.script.agreement import assert_agrees
from tests.script.differentiation import assert_derivatives, is_smooth

DTYPES = ("float64", "float64", "float32", "int64", "int32", "int8", "uint8", "bool")
VECTORS, MATRICES, NUMBERS, INTEGERS = "abv", "mw", "st", "ijn"


class Writer:
    """Python's integers stay small, and floats are never summed or made integers by a whole array."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *options):
        option = self.random.choice(options)
        return option() if callable(option) else option

    def name(self, names):
        return self.random.choice(names)

    def index(self):
        return self.pick(
            "0",
            "1",
            "-1",
            "i",
            "j",
            "i",
            "j",
            "i - 1",
            "j + 1",
            "-i",
            "i % 2",
            "n - i - 1",
            "2 * j",
        )

    def slice(self):
        bounds = ("", "", "1", "-1", "2", "i", "j", "n", "-i", "i + 2")
        return f"{self.pick(*bounds)}:{self.pick(*bounds)}{self.pick('', '', '', '', ':2', ':-1', ':j - 1')}"

    def operator(self):
        return self.pick("+", "+", "-", "*", "+", "*", "/", "//", "%")

    def element(self):
        if self.random.random() < 0.6:
            return f"{self.name(VECTORS)}[{self.index()}]"
        return f"{self.name(MATRICES)}[{self.index()}, {self.index()}]"

    def number(self, depth=2):
        leaves = (self.element, self.element, *NUMBERS, *INTEGERS, "2", "0.5", "-3", "len(v)")
        if not depth:
            return self.pick(*leaves)

        def part():
            return self.number(depth - 1)

        return self.pick(
            part,
            lambda: f"({part()} {self.operator()} {self.pick(self.element, '0.5', '-1.5')})",
            lambda: f"({self.element()} {self.operator()} {part()})",
            lambda: f"({self.name(INTEGERS)} {self.operator()} {self.name(INTEGERS)})",
            lambda: f"{self.pick('min', 'max', 'np.maximum')}({part()}, {part()})",
            lambda: f"{self.pick('abs', 'float', '-', 'np.float32')}({part()})",
            lambda: f"({part()} if {self.condition(0)} else {part()})",
            lambda: f"({self.vector(depth - 1)} > 1).{self.pick('sum', 'any', 'all')}()",
            lambda: f"{self.vector(depth - 1)}.{self.pick('max', 'min')}()",
        )

    def condition(self, depth=1):
        def compare():
            return f"{self.number(depth)} {self.pick('<', '>=', '==', '!=')} {self.number(0)}"

        return self.pick(
            compare, compare, lambda: f"{compare()} {self.pick('and', 'or not')} {compare()}"
        )

    def vector_view(self):
        vector, matrix = self.name(VECTORS), self.name(MATRICES)
        whole = (
            f"{vector}[:]",
            f"{vector}[::-1]",
            f"{matrix}[{self.index()}]",
            f"{matrix}[:, {self.index()}]",
        )
        return self.pick(
            *whole, *whole, f"{vector}[{self.slice()}]", f"{matrix}[{self.index()}, {self.slice()}]"
        )

    def matrix_view(self):
        x = self.name(MATRICES)
        return self.pick(
            f"{x}[:]",
            f"{x}.T[:]",
            f"{x}[::-1]",
            f"{x}[:, ::-1]",
            f"{x}[{self.slice()}, {self.slice()}]",
        )

    def combine(self, part, other):
        return self.pick(
            part,
            lambda: f"({part()} {self.operator()} {other()})",
            lambda: f"({other()} {self.operator()} {part()})",
            lambda: f"({part()} {self.operator()} {self.number(0)})",
            lambda: f"np.where({part()} > 1, {other()}, {self.element()})",
            lambda: f"np.minimum({part()}, {other()})",
            lambda: f"{self.pick('np.abs', 'np.copy', 'np.zeros_like', '-')}({part()})",
        )

    def vector(self, depth=2):
        if not depth:
            return self.pick(self.vector_view, self.name(VECTORS))
        if self.random.random() < 0.1:
            return f"{self.matrix(depth - 1)}.max(axis={self.pick(0, 1)})"
        return self.combine(lambda: self.vector(depth - 1), lambda: self.vector(depth - 1))

    def matrix(self, depth=2):
        if not depth:
            return self.pick(self.matrix_view, self.name(MATRICES))
        others = (
            lambda: self.matrix(depth - 1),
            lambda: self.vector(0),
            lambda: f"{self.vector(0)}[:, None]",
        )
        return self.combine(lambda: self.matrix(depth - 1), lambda: self.pick(*others))

    def write(self, target, value):
        if self.random.random() < 0.4:
            return f"{target} {self.pick('+=', '-=', '*=')} {value}"
        if self.random.random() < 0.1:
            return f"{target} = np.nan_to_num({value} * 1.0, posinf=0, neginf=0) % 64 // 1"
        return f"store({target}, {value})"

    def simple(self):
        shifted = self.pick(("1:", ":-1"), (":-1", "1:"), ("2:", ":-2"))
        x, y = self.name(VECTORS + MATRICES), self.name(VECTORS)
        return self.pick(
            lambda: f"{self.name(NUMBERS)} = {self.number()}",
            lambda: f"{self.name(NUMBERS)} += {self.element()}",
            lambda: f"{self.element()} {self.pick('=', '+=')} {self.number()}",
            lambda: f"{self.element()} = {self.number()}",
            lambda: self.write(self.vector_view(), self.vector()),
            lambda: self.write(self.matrix_view(), self.matrix()),
            lambda: f"{x}[{shifted[0]}] {self.pick('=', '+=')} {x}[{shifted[1]}]",
            lambda: f"{y}[{self.vector(0)} > 1] = {self.element()}",
            lambda: f"v = {self.vector(self.pick(0, 1, 2))}",
            lambda: f"w = {self.matrix(self.pick(0, 1))}",
            lambda: f"kept.append({self.name(VECTORS)}[{self.slice()}])",
            "a, v = v, a",
        )

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            kind = self.pick("simple", "simple", "for", "for", "if", "while") if depth else "simple"
            if kind == "simple":
                lines.append(self.simple())
                continue
            body = self.block(depth - 1, in_loop or kind != "if")
            if kind == "for":
                limits = self.pick("n", "1, n", "len(a)", "n - 1, -1, -1", "0, n, 2", "i", "3")
                lines.append(f"for {self.pick('i', 'j')} in range({limits}):")
            elif kind == "while":
                lines.append(f"while fuel > 0 and ({self.condition(0)}):")
                body.insert(0, "fuel -= 1")
            else:
                lines.append(f"if {self.condition()}:")
                exits = ("break", "continue") if in_loop else ()
                body.append(self.pick("pass", "pass", "return s", *exits))
            lines += ["    " + line for line in body]
            if self.random.random() < 0.2:
                lines += ["else:", "    " + self.simple()]
        return lines

    def nest(self):
        """Return loops whose iterations are often independent, or nearly so."""

        def place(counter):
            near = (
                f"{counter} - 1",
                f"{counter} + 1",
                f"-{counter}",
                f"n - {counter} - 1",
                "0",
                "t",
            )
            return self.pick(*[counter] * 9, *near)

        def element():
            x, order = self.name(MATRICES), self.pick("ij", "ij", "ji")
            cell = f"{x}[{place(order[0])}, {place(order[1])}]"
            return self.pick(cell, cell, f"{self.name(VECTORS)}[{place(self.name('ij'))}]")

        def row():
            x, cut = self.name(MATRICES), self.pick(":", ":", "1:", ":i", self.slice)
            return self.pick(f"{x}[{place('i')}, {cut}]", f"{x}[{cut}, {place('i')}]", f"a[{cut}]")

        def head(counter):
            limits = self.pick("n", "n", "1, n - 1", "n - 1, -1, -1", "0, n, 2", "-1, n", "i")
            return f"for {counter} in range({limits}):"

        update = f"{element()} {self.pick('=', '+=')} {element()} {self.operator()} {element()}"
        body = self.pick(
            [head("j"), "    " + update],
            [head("j"), "    " + update],
            [update],
            [self.write(row(), f"{row()} * {element()}")],
            [f"if {element()} > 1:", "    " + update],
        )
        return ["t = 1", head("i"), *("    " + line for line in body), "i, j = 0, 1"]

    def array(self, rank, size, dtype):
        sizes = [self.pick(*[size] * 14, 0, 1, size + 1) for _ in range(rank)]
        x = np.array([self.random.randint(0, 9) for _ in range(np.prod(sizes))]).reshape(sizes)
        return (x / 2 - (dtype[0] in "fi")).astype(dtype, order=self.pick("C", "C", "F"))


HEAD = """
def store(target, value):
    if np.issubdtype(target.dtype, np.floating) or not np.issubdtype(value.dtype, np.floating):
        target[...] = value

def program(a, b, m, n, s):
    v, w, t, i, j, fuel, kept = b, m, 0, 0, 1, 6, []
"""


@contextlib.contextmanager
def reorder_loops():
    """Let every loop that is taken to be independent run in another order, however short it is."""
    with mock.patch.multiple(dependence, _THREAD_WORK=-1.0, _INTERCHANGE_WORK=-1.0):
        run_loops_backward(True)
        try:
            yield
        finally:
            run_loops_backward(False)


@contextlib.contextmanager
def make_program(seed, has_floats=False):
    """Yield a function and its arguments. With `has_floats`, those are floats without ties, and it gives no list."""
    writer, has_nest = Writer(seed), seed % 3 == 0
    # Most are short, since an error ends a run, and what follows it has been compiled for nothing.
    depths = (2, 1) if seed % 6 == 1 else (1,) if seed % 6 in (2, 4) else (0,) * (not has_nest)
    lines = [
        *(writer.nest() if has_nest else ()),
        *(x for depth in depths for x in writer.block(depth)),
    ]
    text = HEAD + "".join(f"    {line}\n" for line in (*lines, "return s, t, i, j, v, w, kept"))
    size, dtype = writer.pick(3, 4, 4, 5, 19), writer.name(DTYPES[:-1])
    args = [
        writer.array(rank, size, writer.pick(dtype, dtype, dtype, writer.name(DTYPES)))
        for rank in (1, 1, 2)
    ]
    args += writer.pick(size, size, 2, 0), writer.pick(1, 0.5)
    if has_floats:
        ending = "return 1.0 * s, 1.0 * t, v + 0, w + 0, sum([x.sum() for x in kept], 0.0)"
        text = re.sub("return s.*", ending, text).replace("np.float32", "np.sin")
        args[:3] = (
            np.random.default_rng(seed + n).uniform(-1, 3, x.shape) for n, x in enumerate(args[:3])
        )
        args[4] = 0.7
    name, names = f"<program {seed}>", {"np": np}
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    exec(compile(text, name, "exec"), names)
    try:
        with reorder_loops() if has_nest else contextlib.nullcontext():
            yield names["program"], args
    except Exception as error:
        error.add_note(f"seed {seed}\n{text}\n{args}")
        raise
    finally:
        del linecache.cache[name]


def check_program(seed):
    with make_program(seed) as (function, args):
        assert_agrees(function, *args, ulps=0)


def check_derivatives(seed):
    """Return False for a program that fails or is not smooth at its arguments."""
    with make_program(seed, has_floats=True) as (function, args):
        if is_checked := is_smooth(function, *args):
            assert_derivatives(function, *args)
        return is_checked


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    for seed in range(first, first + count):
        (check_derivatives if sys.argv[3:] == ["derivatives"] else check_program)(seed)
