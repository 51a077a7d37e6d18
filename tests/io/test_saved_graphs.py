"""The .ndg format."""

import io
import json
import random
import zipfile

import numpy as np
import pytest

import nd4py as nd
from nd4py._graph.feeds import list_trainable


def small():
    sd = nd.SameDiff(seed=1)
    x = sd.placeholder("x é/<", nd.float32, None, 3)
    w = sd.var("w", nd.arange(3).astype(nd.bfloat16))
    steps = sd.var("steps", 0, trainable=False)
    sd.add_update(steps, steps + 1)
    rows = nd.scan(lambda c, row: (c + row, nd.cond(sd.training, nd.sin, nd.cos, c)), x[0], x)[1]
    each = nd.vmap(lambda row: nd.loss.huber(row, row * w, delta=float("inf")))(rows)
    (each.sum() + nd.linalg.norm(nd.fft.rfft(x))).rename("loss").mark_as_loss()
    return sd


FEEDS = {"x é/<": np.arange(6.0).reshape(2, 3) / 4}


def saved(sd, **options):
    file = io.BytesIO()
    sd.save(file, **options)
    return file.getvalue()


def load(data):
    return nd.SameDiff.load(io.BytesIO(data))


def with_index(data, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out, "w") as new:
        index = json.loads(old.read("graph.json"))
        change(index)
        for name in old.namelist():
            new.writestr(name, json.dumps(index) if name == "graph.json" else old.read(name))
    return out.getvalue()


def test_everything_comes_back(tmp_path):
    sd, path = small(), tmp_path / "a b é.ndg"
    sd._training_state = {"array": [float("inf"), {"m": nd.ones(2)}], "variables": {}}
    sd.rng.random()
    sd.save(path)
    other = nd.SameDiff.load(str(path))
    assert other.summary() == sd.summary()
    assert saved(other) == path.read_bytes()
    for flag in (False, True):
        assert other.output(FEEDS, "loss", training=flag) == sd.output(FEEDS, "loss", training=flag)
    assert other.rng.random() == sd.rng.random()
    assert [x.name for x in list_trainable(other)] == ["w"]
    other.get_variable("w").set_array([1, 1, 1])
    assert load(saved(sd, save_updater_state=False))._training_state == {}
    assert nd.SameDiff.load(path, load_updater_state=False)._training_state == {}


def test_a_broadcast_constant_is_stored_once():
    sd = nd.SameDiff()
    sd.constant("wide", nd.broadcast_to(nd.arange(3.0), (10**6, 3)))
    data = saved(sd)
    assert len(data) < 2000
    assert load(data).get_variable("wide").eval()[-1].tolist() == [0, 1, 2]


def define_twice():
    class Twice(nd.DynamicCustomOp, name="saved.twice", replace=True):
        infer = staticmethod(lambda x, **_: (x.dtype, x.shape))
        compute = staticmethod(lambda x, *, plus=0.0: 2 * x + plus)

    return Twice.function


def test_a_custom_op_goes_by_its_name():
    sd = nd.SameDiff()
    define_twice()(sd.var("w", 4.0), plus=1.0).rename("y")
    data = saved(sd)
    assert load(data).output({}, "y")["y"] == 9
    renamed = with_index(data, lambda index: index["nodes"][0].update(custom_op="exp"))
    with pytest.raises(nd.UnsupportedOpError, match="needs the custom op 'exp'; import the module"):
        load(renamed)


def test_a_refused_save_keeps_the_earlier_file(tmp_path):
    sd, path = small(), tmp_path / "model.ndg"
    sd.save(path)
    before = path.read_bytes()
    nd.custom_vjp(nd.sin)(sd.get_variable("w"))
    with pytest.raises(nd.GraphError, match="save: sin has its gradient as Python functions"):
        sd.save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def npz():
    file = io.BytesIO()
    nd.savez(file, a=1)
    return file.getvalue()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "an empty file"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (lambda data: data[: len(data) // 2], "damaged or cut off"),
        (lambda data: npz(), "must be a saved graph, with graph.json"),
        (
            lambda data: with_index(data, lambda index: index.update(version=2)),
            "version up to 1, got 2",
        ),
        (lambda data: with_index(data, lambda index: index.pop("nodes")), "it lacks 'nodes'"),
        (
            lambda data: with_index(data, lambda index: index["nodes"][0].update(op="later")),
            "the op 'later'",
        ),
        (
            lambda data: with_index(data, lambda index: index["nodes"][0].update(inputs=[0, 999])),
            "got 999",
        ),
    ],
)
def test_a_damaged_file_is_named_so(damage, message):
    with pytest.raises(nd.FormatError, match=message):
        load(damage(saved(small())))


def test_a_changed_byte_is_noticed_or_harmless():
    sd, rng = small(), random.Random(0)
    data, want = saved(sd), sd.output(FEEDS, "loss")
    for _ in range(200):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            other = load(changed)
        except nd.FormatError:
            continue
        assert other.output(FEEDS, "loss") == want
