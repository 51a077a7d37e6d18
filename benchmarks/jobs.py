"""The work that compare.py times. A job makes its arrays, and says how each engine's users would do it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

M = 2**20
Way = Callable[[Any], Callable[..., Any]]  # from an engine's module to the function that is timed


class Job(NamedTuple):
    name: str
    arrays: Callable[[], list[Any]]
    ways: dict[str, Way]


def normal(*shapes: int | tuple[int, ...], dtype: str = "f4") -> list[Any]:
    """Return an array for each shape. Every process draws the same, whichever jobs it runs."""
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def labels(count: int, below: int, dtype: str = "i4") -> Any:
    return np.random.default_rng(1).integers(below, size=count).astype(dtype)


def written(source: str, compiled: bool = False) -> Way:
    """Make a way of a function's text, in which `xp` is the engine's array namespace."""

    def way(engine: Any) -> Any:
        jax = engine.__name__ == "jax"
        function = eval(f"lambda {source}", {"xp": engine.numpy if jax else engine, "lib": engine})
        return (
            engine.jit(function) if jax or (compiled and engine.__name__ == "nd4py") else function
        )

    return way


def ways(source: str, on: str = "numpy torch jax", jit: bool = False, **own: str) -> dict[str, Way]:
    """`source` serves nd4py and the peers in `on`; `own` has the texts of those that spell it otherwise."""
    texts = dict.fromkeys(["nd4py", *on.split()], source) | own
    return {engine: written(text, jit) for engine, text in texts.items()}


def pandas_counts(pd: Any) -> Any:
    def count(keys: Any) -> Any:
        places, distinct = pd.factorize(keys)
        return distinct, places, np.bincount(places)

    return count


def keys(count: int, distinct: int, dtype: str) -> list[Any]:
    pool = np.random.default_rng(2).integers(2**62, size=distinct).astype(dtype)
    return [pool[labels(count, distinct)]]


def routed_gradients(count: int) -> list[Any]:
    (x,), route = normal((count, 16)), labels(count, 8)
    return [x, route, *(x[route == part] for part in range(8))]


def with_gradient(**losses: str) -> dict[str, Way]:
    """Each text gives a loss; the job is that and its gradient by the first argument."""

    def way(source: str, engine: Any) -> Any:
        loss = written(source)(engine)
        if engine.__name__ != "torch":
            return engine.jit(engine.value_and_grad(loss))

        def both(x: Any, *rest: Any) -> Any:
            value = loss(x := x.detach().requires_grad_(), *rest)
            return value.detach(), *engine.autograd.grad(value, x)

        return both

    return {engine: functools.partial(way, source) for engine, source in losses.items()}


def loss_ways(ours: str, torch: str, jax: str) -> dict[str, Way]:
    return with_gradient(
        nd4py=f"x, y, w: lib.loss.{ours}(y, x, w, reduce=lib.LossReduce.SUM)",
        torch=f"x, y, w: (w * lib.nn.functional.{torch}(x, y, reduction='none')).sum()",
        jax=f"x, y, w: (w * ({jax})).sum()",
    )


def descent(engine: Any) -> Any:
    """One step of gradient descent on a network with one hidden layer."""
    nn = engine.nn.functional if engine.__name__ == "torch" else engine.nn

    def loss(weights: Any, x: Any, y: Any) -> Any:
        logits = nn.relu(x @ weights[0] + weights[1]) @ weights[2] + weights[3]
        return -(y * nn.log_softmax(logits, -1)).sum() / x.shape[0]

    def step(x: Any, y: Any, *weights: Any) -> Any:
        slopes = engine.grad(loss)(weights, x, y)
        return [w - slope / 10 for w, slope in zip(weights, slopes, strict=True)]

    def torch_step(x: Any, y: Any, *weights: Any) -> Any:
        leaves = [w.detach().requires_grad_() for w in weights]
        slopes = engine.autograd.grad(loss(leaves, x, y), leaves)
        return [w.sub(slope, alpha=0.1) for w, slope in zip(weights, slopes, strict=True)]

    return torch_step if engine.__name__ == "torch" else engine.jit(step)


def network(rows: int, inputs: int, hidden: int) -> list[Any]:
    x, *weights = normal((rows, inputs), (inputs, hidden), hidden, (hidden, 10), 10)
    return [x, np.eye(10, dtype="f4")[labels(rows, 10)], *(w / 30 for w in weights)]


def pendulum(engine: Any) -> Any:
    sin = engine.numpy.sin if engine.__name__ == "jax" else engine.sin

    def swing(angle: Any, speed: Any) -> Any:
        for _ in range(100):
            speed = speed - (sin(angle) + speed * 0.1) * 0.01
            angle = angle + speed * 0.01
        return angle, speed

    return engine.jit(swing) if engine.__name__ in ("nd4py", "jax") else swing


def minilm(engine: Any) -> Any:
    import huggingface_hub

    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ours = engine.__name__ == "nd4py"
    model = engine.import_onnx(path) if ours else engine.InferenceSession(path)

    def embed(ids: Any, mask: Any, kinds: Any) -> Any:
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": kinds}
        return list(model.output(feeds).values()) if ours else model.run(None, feeds)

    return embed


def sentences(count: int, length: int) -> list[Any]:
    ids = 1000 + labels(count * length, 20000, "i8").reshape(count, length)
    return [ids, np.ones_like(ids), np.zeros_like(ids)]


# fmt: off
def jobs(scale: float) -> Iterator[Job]:
    """Yield every job. `scale` multiplies the first size of most."""
    def n(size: int) -> int:
        return max(1, round(size * scale))

    def job(name: str, shapes: list[Any], ways: dict[str, Way], dtype: str = "f4") -> Job:
        return Job(name, lambda: normal(*shapes, dtype=dtype), ways)

    yield job("ops/arange 8M", [], ways(f": xp.arange({n(8 * M)}, dtype=xp.float32)", "numpy torch"))
    yield job("ops/meshgrid 2048 x 2048", [2048, n(2048)], ways(
        "x, y: xp.meshgrid(x, y)", torch="x, y: [g.contiguous() for g in xp.meshgrid(x, y, indexing='xy')]"))
    counting = ways("x: lib.unique_with_counts(x)", "tensorflow") | {"pandas": pandas_counts}
    for label, distinct, dtype in (("1k int64", 1000, "i8"), ("1M int64", M, "i8"), ("50k float32", 50_000, "f4")):
        yield Job(f"ops/unique_with_counts 4M of {label}", functools.partial(keys, n(4 * M), distinct, dtype), counting)
    masks = "x, route: [x[route == part] for part in range(8)]"
    routing = ways("x, route: lib.dynamic_partition(x, route, 8)", "tensorflow", numpy=masks, torch=masks)
    yield Job("ops/dynamic_partition 4M", lambda: [*normal(n(4 * M)), labels(n(4 * M), 8)], routing)
    yield Job("ops/dynamic_partition 512k x 16", lambda: routed_gradients(n(M // 2))[:2], routing)
    yield Job("ops/its gradient 512k x 16", lambda: routed_gradients(n(M // 2)), ways(
        "x, route, *parts: lib.execute(lib.ops.DynamicPartitionBp(x, route, parts, 8))[0]", "",
        tensorflow="x, route, *parts: lib.dynamic_stitch(lib.dynamic_partition(lib.range(len(x)), route, 8), parts)"))
    yield Job("ops/softmax cross-entropy, gradient", lambda: [
        *normal((n(4096), 1000)), np.eye(1000, dtype="f4")[labels(n(4096), 1000)], 1 + labels(n(4096), 3, "f4")
    ], loss_ways("softmax_cross_entropy", "cross_entropy", "-(y * lib.nn.log_softmax(x)).sum(1)"))
    for name, ours, torch, jax in (
        ("sigmoid cross-entropy", "sigmoid_cross_entropy", "binary_cross_entropy_with_logits",
         "lib.nn.softplus(x) - x * y"),
        ("squared error", "mean_squared_error", "mse_loss", "(x - y) ** 2"),
    ):
        yield Job(f"ops/{name}, gradient", lambda: [
            *normal(n(4 * M)), labels(n(4 * M), 2, "f4"), 1 + labels(n(4 * M), 3, "f4")
        ], loss_ways(ours, torch, jax))

    small: dict[str, list[Any]] = {
        "a + b": [8, 8], "a * 2.0 + 1.0": [64], "a[2:9, ::2]": [(16, 16)], "a.sum()": [100], "a @ b": [(4, 4)] * 2,
    }
    for text, shapes in small.items():
        yield job(f"small/{text}", shapes, ways(f"{', '.join('ab'[:len(shapes)])}: {text}", "numpy torch"))

    add, product = ways("a, b: a + b"), ways("a, b: a @ b")
    yield job("array/add 64k", [n(M // 16)] * 2, add)
    yield job("array/add 16M", [n(16 * M)] * 2, add)
    yield job("array/broadcast 1M x 3", [(n(M), 3), 3], ways("a, b: a * b"))
    yield job("array/exp 1M", [n(M)], ways("a: xp.exp(a)"))
    yield job("array/tanh 1M", [n(M)], ways("a: xp.tanh(a)"))
    yield Job("array/log 1M float64", lambda: [abs(normal(n(M), dtype="f8")[0])], ways("a: xp.log(a)"))
    yield job("array/sin 1M float64", [n(M)], ways("a: xp.sin(a)"), "f8")
    yield job("array/where 4M", [n(4 * M)] * 2, ways("a, b: xp.where(a > b, a, b)"))
    yield Job("array/sum 4M", lambda: [abs(normal(n(4 * M))[0])], ways("a: xp.sum(a)"))
    yield job("array/sum of columns 4096 x 1024", [(n(4096), 1024)], ways("a: xp.sum(a, axis=0)"))
    yield job("array/mean of rows 512k x 8", [(n(M // 2), 8)], ways("a: xp.mean(a, axis=1)"))
    yield job("array/argmax of rows 4096 x 1024", [(n(4096), 1024)], ways("a: xp.argmax(a, axis=1)"))
    yield job("array/transposed copy 2048 x 2048", [(n(2048), 2048)], ways("a: a.T.reshape(-1)"))
    yield Job("array/take 100k rows of 64", lambda: [*normal((50_000, 64)), labels(n(100_000), 50_000, "i8")], ways(
        "a, i: xp.take(a, i, axis=0)", torch="a, i: a.index_select(0, i)"))
    yield job("array/mask 4M", [n(4 * M)], ways("a: a[a > 0]", "numpy torch"))
    yield job("array/sort 1M", [n(M)], ways("a: xp.sort(a, stable=False)", "numpy", torch="a: a.sort().values"))
    yield job("array/stable argsort 1M", [n(M)], ways("a: xp.argsort(a, stable=True)", "numpy torch"))
    yield job("array/matmul 1024", [(n(1024), 1024), (1024, 1024)], product)
    yield job("array/matmul 1024 float64", [(n(1024), 1024), (1024, 1024)], product, "f8")
    yield job("array/matmul 96 of 128 x 32 x 128", [(n(96), 128, 32), (n(96), 32, 128)], product)

    yield job("graph/expression 4M", [n(4 * M)] * 5, ways("a, b, c, d, e: a * b + c * d - xp.tanh(e)", jit=True))
    yield job("graph/stencil 2048 x 2048", [(n(2048), 2048)], ways(
        "u: (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) * 0.2", jit=True))
    yield job("graph/100 steps of 32 pendulums", [n(32)] * 2, dict.fromkeys(add, pendulum))
    yield job("graph/softmax 4096 x 512", [(n(4096), 512)], ways(
        "a: lib.nn.softmax(a)", "jax", torch="a: a.softmax(-1)"))
    yield job("graph/conv2d 3 x 3, 64 channels", [(n(8), 64, 56, 56), (64, 64, 3, 3)], ways(
        "x, w: lib.nn.conv2d(x, w, padding=1)", "", torch="x, w: lib.conv2d(x, w, padding=1)",
        jax="x, w: lib.lax.conv(x, w, (1, 1), 'SAME')"))
    for rows, inputs, hidden in ((32, 16, 32), (256, 784, 512)):
        yield Job(f"graph/training step {rows} x {inputs} x {hidden}",
                  functools.partial(network, n(rows), inputs, hidden),
                  dict.fromkeys(("nd4py", "torch", "jax"), descent))
    for count, length in ((1, 16), (8, 128)):
        yield Job(f"model/MiniLM {count} x {length}", functools.partial(sentences, count, min(n(length), 512)),
                  dict.fromkeys(("nd4py", "onnxruntime"), minilm))
# fmt: on
