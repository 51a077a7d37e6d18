"""Runs eager ops, `jit` and `fit` on changing shapes, and checks that memory stays flat.

`python -m tests.fuzz.soak` takes ten minutes; an argument gives other seconds.
"""

import contextlib
import io
import resource
import sys
import time

from models import make_examples, make_noisy_model

import nd4py as nd


def resident():
    """In MB, without the cache of buffers, whose content depends on the last sizes."""
    nd.release_memory()
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize() / 1e6


def energy(x, w):
    return nd.scan(lambda total, row: (total + nd.tanh(row @ w).sum(), None), 0.0, x)[0]


def soak(seconds):
    """Return the memory after each tenth of the time."""
    rng, kept, sd = nd.random.default_rng(0), nd.jit(nd.grad(energy)), make_noisy_model()
    readings, start = [], time.monotonic()
    while len(readings) < 10:
        rows = rng.integers(2, 400).item()
        x, w = rng.normal(size=(rows, 64)), rng.normal(size=(64, 16))
        nd.unique_with_counts(nd.sort(x @ w).astype(nd.int32).ravel())
        nd.nn.softmax(nd.tile(x, (30, 1))).tolist()
        nd.linalg.qr(x), nd.fft.rfft(x), repr(x), nd.grad(energy)(x[:3], w)
        kept(x, w), nd.jit(lambda x, w=w: nd.exp(x @ w))(x)
        with contextlib.suppress(nd.ShapeError):
            kept(x, w.T)
        sd.fit(make_examples(rows), batch_size=rows // 2)
        sd.save(file := io.BytesIO(), save_updater_state=True)
        nd.SameDiff.load(io.BytesIO(file.getvalue())).output({"x": x[:, :3]}, "logits")
        if time.monotonic() - start > seconds * (len(readings) + 1) / 10:
            readings.append(resident())
    return readings


if __name__ == "__main__":
    readings = soak(float(sys.argv[1]) if sys.argv[1:] else 600)
    print("MB:", *(f"{reading:.1f}" for reading in readings))
    sys.exit(max(readings[5:]) > 1.03 * max(readings[:5]))
