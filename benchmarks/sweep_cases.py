"""The work that `benchmarks.sweep` times: expressions, and the operands to try them on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

MILLION = 10**6
INTEGERS = ["int8", "uint8", "int16", "int32", "uint32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEX]

# Each gives n values below a limit.
LAWS: dict[str, Callable[[np.random.Generator, int, int], Any]] = {
    "normal": lambda rng, n, _: rng.standard_normal(n, np.float32),
    "positive": lambda rng, n, limit: 1 + rng.random(n, np.float32) * (limit - 1),
    "uniform": lambda rng, n, limit: rng.integers(0, limit, n),
    "sorted": lambda rng, n, limit: np.sort(rng.integers(0, limit, n)),
    "reversed": lambda rng, n, limit: np.sort(rng.integers(0, limit, n))[::-1].copy(),
    "skewed": lambda rng, n, limit: rng.zipf(1.3, n) % limit,
    "colliding": lambda rng, n, limit: rng.integers(0, limit, n) << 32,  # equal in their low bits
    "equal": lambda _, n, limit: np.full(n, limit - 1),
    "edges": lambda rng, n, _: np.sort(rng.standard_normal(n)),
    "weights": lambda rng, n, limit: rng.standard_normal(n) / math.sqrt(limit),
}


class Data(NamedTuple):
    """An operand."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    law: str = "normal"
    limit: int = 100

    def make(self, rng: np.random.Generator) -> Any:
        """Return it as a NumPy array."""
        n = math.prod(self.shape)
        values = LAWS[self.law](rng, n, self.limit)
        if self.dtype == "bool":
            values = rng.random(n) < 0.5
        elif self.dtype in COMPLEX:
            values = values + 1j * LAWS[self.law](rng, n, self.limit)
        return values.astype(self.dtype).reshape(self.shape)


class Case(NamedTuple):
    """An expression in `xp` and the operands. The peer runs `theirs`, if its spelling differs."""

    kind: str
    code: str
    detail: str
    operands: dict[str, Data]
    theirs: str = ""
    peer: str = "NumPy"
    gradient: bool = False  # of the sum of squares, for every float operand

    @property
    def name(self) -> str:
        """What globs select by."""
        return f"{self.kind}: {self.code} | {self.detail}"


def cases_of(kind: str, codes: str, detail: object, **operands: Data) -> Iterator[Case]:
    """Yield a case for each of the expressions, which semicolons or lines part."""
    for code in codes.strip().replace("\n", ";").split(";"):
        yield Case(kind, code.strip(), str(detail), operands)


def dtypes() -> Iterator[Case]:
    """Yield the everyday functions in each type."""
    every = """a + b; a * b; a == b; xp.where(m, a, b); abs(a); a[m]; xp.count_nonzero(a); xp.any(a == 0)
        a[::2].copy()"""
    exact = "xp.sum(a); xp.mean(a); xp.cumsum(a)"  # NumPy's sums of 16-bit floats stall or overflow
    ordered = "xp.maximum(a, b); xp.max(a); xp.argmax(a); a < b"
    whole = "a // b; a % b; a // 7; a % 7; a ** 2; a ** 3; a / b; xp.clip(a, 5, 50)"
    for dtype in DTYPES:
        codes = [every, *[exact] * (dtype not in FLOATS[:2]), *[ordered] * (dtype not in COMPLEX)]
        codes += [whole] * (dtype in FLOATS and dtype != "bfloat16")
        codes += [whole, "a & b; a >> 2; xp.sort(a)"] * (dtype in INTEGERS)
        codes += ["xp.sqrt(a); xp.log(a); xp.exp(-a); xp.sin(a)"] * (dtype in FLOATS + COMPLEX)
        codes += ["xp.floor(a); xp.isnan(a); a ** 1.5"] * (dtype in FLOATS)
        codes += ["a / b; xp.conj(a)"] * (dtype in COMPLEX)
        targets = ["uint8", "int32", "int64", "float16", "float32", "float64"]
        codes += [f"a.astype('{to}')" for to in targets if to != dtype and dtype not in COMPLEX]
        a = Data((200_003,), dtype, "positive", 30)
        yield from cases_of("dtypes", ";".join(codes), dtype, a=a, b=a, m=Data(a.shape, "bool"))


def sizes() -> Iterator[Case]:
    """Yield cheap work from one element to 10^8, at odd lengths too."""
    for n in (1, 7, 100, 257, 1025, 10_007, 100_003, MILLION + 1, 10**7, 10**8):
        codes = "a + a; xp.sum(a); xp.max(a)"
        if n <= 10**7:
            codes += "; a * 2 + 1; xp.exp(a); a.copy(); xp.argmax(a); xp.sort(a); a[a > 0]; a @ a"
            codes += "; xp.ones(len(a)); xp.arange(len(a)); xp.concat([a, a])"
        yield from cases_of("sizes", codes, n, a=Data((n,)))


def layouts() -> Iterator[Case]:
    """Yield transposed, strided and broadcast operands."""
    codes = """a.T + a.T; a.T + t; a.T.copy(); a[::2] + b[::2]; a[:, ::2] + b[:, ::2]; a[::-1, ::-1] + b
        a[:, 1:] - a[:, :-1]; a + b[0]; a + b[:, :1]; a[:, :1] * b[0]; xp.exp(a.T); xp.sum(a[:, ::2])
        xp.sum(a.T, axis=0); xp.concat([a, b], axis=1); xp.stack([a, b], axis=-1); a[:, 0].copy()"""
    for dtype in ("float32", "float64", "uint8"):
        for shape in ((1001, 999), (1024, 1024), (333_333, 3), (3, 333_333)):
            a = Data(shape, dtype, "positive", 9)
            t = a._replace(shape=shape[::-1])
            chosen = codes.replace("xp.exp(a.T); ", "") if dtype == "uint8" else codes
            yield from cases_of("layouts", chosen, f"{dtype} {shape}", a=a, b=a, t=t)


def reductions() -> Iterator[Case]:
    """Yield reductions and scans along each axis."""
    for shape in ((1001, 999), (333_333, 3), (3, 333_333), (31_250, 32), (100, 101, 99)):
        for axis in range(len(shape)):
            for dtype, names in (
                ("float32", "sum max argmax var cumsum"),
                ("int32", "sum argmin"),
                ("bool", "sum any"),
            ):
                codes = ";".join(f"xp.{name}(a, axis={axis})" for name in names.split())
                a = Data(shape, dtype, "positive")
                yield from cases_of("reductions", codes, f"{dtype} {shape}", a=a)


def products() -> Iterator[Case]:
    """Yield matrix products of many shapes, with either operand transposed."""
    shapes = [(m, 512, 512) for m in (1, 2, 6, 7, 16, 36, 64)]
    shapes += [(512, 512, n) for n in (1, 2, 8, 17)] + [(n, n, n) for n in (3, 16, 65, 255, 512)]
    shapes += [(100_000, 3, 3), (3, 100_000, 3), (1000, 1, 1000), (64, 10_000, 64), (1, 2048, 2048)]
    for dtype in ("float32", "float64"):
        for m, k, n in shapes:
            a, b, at, bt = (Data(shape, dtype) for shape in ((m, k), (k, n), (k, m), (n, k)))
            detail = f"{dtype} {m}x{k}x{n}"
            yield from cases_of("matmul", "a @ b; a @ d.T; c.T @ b", detail, a=a, b=b, c=at, d=bt)
    for shape in ((20_000, 2, 2), (10_000, 4, 4), (1000, 16, 16), (50, 64, 64)):
        a = Data(shape)
        yield from cases_of("matmul", "a @ b; a @ b.mT; a @ b[0]; a @ b[..., :1]", shape, a=a, b=a)
    for dtype in ("bool", "int8", "int32", "int64", "float16", *COMPLEX):
        a = Data((128, 128), dtype, "positive", 4)
        yield from cases_of("matmul", "a @ b; a @ b[0]; a[0] @ b", dtype, a=a, b=a)


def keys() -> Iterator[Case]:
    """Yield sorting and grouping on awkward keys, and routing into few and many parts."""
    codes = "xp.sort(a); xp.argsort(a, stable=True); xp.unique(a); xp.unique(a, return_counts=True)"
    codes += "; xp.partition(a, 999)[999]; a[xp.argpartition(a, 999)[999]]; xp.isin(a, a[:1000])"
    for law in ("uniform", "sorted", "reversed", "skewed", "colliding", "equal"):
        for dtype, limit in (("int64", 100), ("int64", MILLION), ("float32", MILLION)):
            a = Data((200_000,), dtype, law, limit)
            yield from cases_of("keys", codes, f"{dtype} {law} below {limit}", a=a)
    for dtype in ("uint8", "int16"):
        yield from cases_of("keys", codes, dtype, a=Data((200_000,), dtype, "uniform"))
    for shape in ((100_000, 3), (10_000, 30), (500, 500)):
        codes = "xp.sort(a); xp.sort(a, axis=0); xp.argsort(a, stable=True); xp.median(a, axis=1)"
        yield from cases_of("keys", codes, shape, a=Data(shape))
    for count in (2, 10, 100, 1000, 10_000):
        split = f"xp.split(a[xp.argsort(p, stable=True)], xp.cumsum(xp.bincount(p, minlength={count}))[:-1])"
        masks = f"[a[p == i] for i in range({count})]"
        for law in ("uniform", "skewed"):
            operands = {"a": Data((200_000,)), "p": Data((200_000,), "int32", law, count)}
            ours = f"xp.dynamic_partition(a, p, {count})"
            yield Case("partitions", ours, law, operands, masks if count <= 10 else split)


FUNCTIONS = """
v[i]; m[j]; m[:, j]; m[j[:, None], j]; v[[0, 2, 3]]; v.__setitem__(i, 1.0); v.__setitem__(b, 1.0)
xp.nonzero(b); xp.take_along_axis(m, j[:, None], 1); xp.searchsorted(e, v); xp.digitize(v, e)
xp.median(v); xp.quantile(v, 0.3); xp.var(v); xp.std(m, axis=0); xp.average(v, weights=v * v); xp.cov(p.T)
xp.nanmax(v); xp.nanmin(m, axis=0); xp.nansum(v); xp.nanmean(v); xp.nan_to_num(v); xp.ptp(v)
xp.unique(k); xp.unique(k, return_inverse=True); xp.isin(k, j); xp.bincount(k); xp.bincount(k, v)
xp.histogram(v); xp.interp(v, e, e); xp.convolve(v, e[:5]); xp.convolve(v, e); xp.diff(v)
xp.tile(v, 2); xp.repeat(v, 2); xp.repeat(v, k & 3); xp.roll(v, 3); xp.pad(m, 2); xp.pad(m, 2, 'edge')
xp.tril(m); xp.diag(j); xp.eye(len(j)); xp.linspace(0, 1, len(v)); xp.zeros(len(v)); xp.zeros_like(v)
xp.outer(m[0], m[1]); xp.dot(v, v); xp.cross(p, p[::-1]); xp.vecdot(p, p); xp.trace(m); xp.tensordot(p.T, p, 1)
xp.einsum('ij,ij->i', m, m); xp.einsum('ij,j', m, m[0]); xp.einsum('ij,ik->jk', p, p)
xp.stack([v, v]); xp.vstack([m, m]); xp.flip(m); xp.moveaxis(m, 0, 1); m.ravel(); xp.sort(v); xp.argsort(k, stable=True)
xp.clip(v, 0, 1); xp.round(v, 2); xp.isclose(v, v); xp.allclose(v, v); xp.array_equal(v, v)
xp.linalg.norm(v); xp.linalg.norm(p, axis=1); xp.count_nonzero(b); xp.fft.fft(v)
rng.random(len(v)).shape; rng.normal(size=len(v)).shape; rng.integers(0, 9, len(v)).shape; rng.permutation(len(v)).shape
"""


def functions() -> Iterator[Case]:
    """Yield NumPy's wider vocabulary, on tiny arrays and on large ones."""
    for kind, side in (("tiny", 4), ("functions", 700)):
        n = side * side
        shapes = {"v": (n,), "m": (side, side), "p": (n // 3, 3)}
        yield from cases_of(
            kind,
            FUNCTIONS,
            n,
            **{name: Data(shape, "float64") for name, shape in shapes.items()},
            i=Data((n,), "int64", "uniform", n),
            j=Data((side,), "int64", "uniform", side),
            k=Data((n,), "int64", "uniform"),
            b=Data((n,), "bool"),
            e=Data((20,), "float64", "edges"),
        )


def layer(code: str, theirs: str = "", **operands: Data | tuple[int, ...]) -> Iterator[Case]:
    """Yield a layer and its gradient. `nn` is nd4py's namespace, or `torch.nn.functional`."""
    data = {name: x if isinstance(x, Data) else Data(x) for name, x in operands.items()}
    detail = " ".join("x".join(map(str, x.shape)) for x in data.values())
    for kind in ("layers", "gradients"):
        yield Case(kind, code, detail, data, theirs, "PyTorch", kind == "gradients")


def layers() -> Iterator[Case]:
    """Yield the layers of neural networks."""
    for x, w, stride, groups in (
        ((8, 32, 28, 28), (64, 32, 3, 3), 1, 1),
        ((8, 32, 28, 28), (64, 32, 3, 3), 2, 1),
        ((1, 256, 7, 7), (256, 256, 3, 3), 1, 1),
        ((2, 3, 112, 112), (32, 3, 7, 7), 2, 1),
        ((8, 64, 28, 28), (128, 64, 1, 1), 1, 1),
        ((8, 64, 28, 28), (64, 8, 3, 3), 1, 8),
        ((4, 64, 56, 56), (64, 1, 3, 3), 1, 64),
        ((4, 64, 56, 56), (64, 1, 3, 3), 2, 64),
    ):
        yield from layer(f"nn.conv2d(x, w, None, {stride}, {w[-1] // 2}, 1, {groups})", x=x, w=w)
    yield from layer("nn.conv1d(x, w)", x=(8, 32, 1000), w=(32, 32, 5))
    yield from layer("nn.conv_transpose2d(x, w, stride=2)", x=(8, 32, 14, 14), w=(32, 16, 4, 4))
    images = (8, 32, 56, 56)
    for code in ("max_pool2d(x, 2)", "max_pool2d(x, 3, 2, 1)", "avg_pool2d(x, 2)"):
        yield from layer(f"nn.{code}", x=images)
    yield from layer("nn.adaptive_avg_pool2d(x, 1)", x=images)
    yield from layer("nn.group_norm(x, 8, w, b)", x=images, w=(32,), b=(32,))
    yield from layer(
        "nn.batch_norm(x, w * 0, w * 0 + 1, w, b, training=True)[0]",
        "nn.batch_norm(x, None, None, w, b, training=True)",
        x=images,
        w=(32,),
        b=(32,),
    )
    for rows, width in ((1024, 384), (16_384, 16)):
        table, row = (rows, width), (width,)
        yield from layer(f"nn.layer_norm(x, {row}, w, b)", x=table, w=row, b=row)
        yield from layer(f"nn.rms_norm(x, {row}, w)", x=table, w=row)
        for code in ("softmax(x, -1)", "softmax(x, 0)", "gelu(x)"):
            yield from layer(f"nn.{code}", x=table)
        yield from layer("nn.embedding(i, x)", x=table, i=Data((4096,), "int64", "uniform", rows))
        yield from layer("x[:, i]", x=table, i=Data((64,), "int64", "uniform", width))
        indices = Data((rows, 8), "int64", "uniform", width)
        yield from layer("xp.take_along_axis(x, i, 1)", "xp.gather(x, 1, i)", x=table, i=indices)
    for shape in ((8, 8, 128, 32), (1, 4, 1024, 64), (64, 4, 16, 16)):
        for causal in (False, True):
            ours = f"nn.dot_product_attention(q, k, v, causal={causal})"
            theirs = f"nn.scaled_dot_product_attention(q, k, v, is_causal={causal})"
            yield from layer(ours, theirs, q=shape, k=shape, v=shape)
    for steps, batch, width in ((50, 32, 128), (100, 1, 64), (20, 16, 512)):
        for name, gates, state in (("lstm", 4, "(h, h)"), ("gru", 3, "h")):
            weights = Data((gates * width, width), "float32", "weights", width)
            first = f"xp.zeros(1, {batch}, {width})"
            settings = "False, 1, 0.0, True, False, False"
            theirs = f"xp.{name}(x, {state.replace('h', first)}, (w, u), {settings})[0]"
            ours = f"nn.{name}(x, None, w, u)[0]"
            yield from layer(ours, theirs, x=(steps, batch, width), w=weights, u=weights)


def all_cases() -> Iterator[Case]:
    """Yield every case."""
    for family in (dtypes, sizes, layouts, reductions, products, keys, functions, layers):
        yield from family()
