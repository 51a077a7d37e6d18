"""Safetensors files: those of other writers, all types, and damage."""

import io
import json

import numpy as np
import pytest
from support import ALL, assert_same, random

import nd4py as nd

safetensors = pytest.importorskip("safetensors")
pytest.importorskip("safetensors.numpy")


def written(header, data):
    text = json.dumps({"x": header | {"data_offsets": [0, len(data)]}}).encode()
    return io.BytesIO(len(text).to_bytes(8, "little") + text + data)


@pytest.mark.parametrize("dtype", [t for t in ALL if t is not nd.complex128], ids=str)
def test_every_type_and_layout_comes_back(dtype, rng, tmp_path):
    x = nd.asarray(random(rng, (4, 6), dtype))
    arrays = {"c": x, "t": x.T, "é/strided": x[0, ::-2], "scalar": x[1, 1], "empty": x[:0]}
    nd.save_safetensors(tmp_path / "w é", arrays, {"note": "text"})
    readers = [nd.load_safetensors] + [safetensors.numpy.load_file] * (dtype is not nd.bfloat16)
    for loaded in (read(tmp_path / "w é") for read in readers):
        assert loaded.keys() == arrays.keys()
        for name, array in arrays.items():
            assert_same(array, loaded[name])


def test_other_writers():
    x = nd.load_safetensors(io.BytesIO(safetensors.numpy.save({"x": np.arange(3.0)})))["x"]
    x += 1
    assert x.tolist() == [1, 2, 3]
    assert nd.load_safetensors(written({"dtype": "BOOL", "shape": [2]}, b"\0\7"))["x"].sum() == 1


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (io.BytesIO(b""), "got an empty file"),
        (io.BytesIO(b"version https://git-lfs.github"), "Git LFS pointer"),
        (written({"dtype": "F32", "shape": [2]}, b"1234"), "damaged or cut off"),
        (
            written({"dtype": "F8_E5M2", "shape": [1]}, b"1"),
            "array 'x', must have one of the types",
        ),
        (written({"dtype": "U8", "shape": [0, 2**63]}, b""), "a shape that no array can have"),
        (written({"dtype": "U8", "shape": [1] * 99}, b"1"), "a shape that no array can have"),
    ],
)
def test_damage_is_a_format_error(file, message):
    with pytest.raises(nd.FormatError, match=message):
        nd.load_safetensors(file)


@pytest.mark.parametrize("arrays", [{"z": [1j]}, {1: [1]}, {"__metadata__": [1]}, [1]], ids=str)
def test_a_refused_save_leaves_the_file(arrays, tmp_path):
    path = tmp_path / "w.safetensors"
    path.write_bytes(b"before")
    with pytest.raises((TypeError, ValueError), match="save_safetensors: "):
        nd.save_safetensors(path, arrays)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"before")


def test_nested_parameters_get_dotted_names(tmp_path):
    nd.save_safetensors(tmp_path / "a", {"layers": [{"w": [1]}, {"norm": {"b": [2]}}], "t": [[3]]})
    found = {name: x.tolist() for name, x in nd.load_safetensors(tmp_path / "a").items()}
    assert found == {"layers.0.w": [1], "layers.1.norm.b": [2], "t": [[3]]}
    with pytest.raises(ValueError, match=r"got 'a\.b' twice"):
        nd.save_safetensors(tmp_path / "b", {"a": {"b": [1]}, "a.b": [2]})
    assert not (tmp_path / "b").exists()
