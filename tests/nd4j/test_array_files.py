"""The arrays of Nd4j.write."""

import io

import ml_dtypes  # noqa: F401 (gives NumPy bfloat16)
import numpy as np
import pytest
from nd4j_files import TYPES, describe_layout, make_classifier, write_array, write_buffer
from support import write_to_bytes

import nd4py as nd

X = np.arange(24.0).reshape(2, 3, 4)
MODE = "MIXED_DATA_TYPES"


def load(data):
    return nd.load_nd4j(io.BytesIO(data))


def test_the_bytes_of_a_vector():
    header = b"\0\x10MIXED_DATA_TYPES"
    info = b"".join(n.to_bytes(8) for n in (1, 2, 1, 8192, 1, 99))
    data = header + (6).to_bytes(8) + b"\0\4LONG" + info + header + (2).to_bytes(8) + b"\0\5FLOAT"
    assert (
        write_to_bytes(nd.save_nd4j, nd.asarray([1, -2], nd.float32))
        == data + b"\x3f\x80\0\0\xc0\0\0\0"
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
def test_types_and_orders(dtype, order):
    x = X.astype(dtype, order)
    found = load(write_array(x))
    assert (str(found.dtype), found.strides, found.tolist()) == (dtype, x.strides, x.tolist())
    assert found.flags.writeable
    assert write_to_bytes(nd.save_nd4j, found) == write_array(x)


@pytest.mark.parametrize("mode", ["DIRECT", "HEAP", "JAVACPP", "LONG_SHAPE"])
def test_older_headers(mode):
    x = X.astype("f4").transpose(0, 2, 1)
    assert load(write_array(x, mode, step=-1)).tolist() == x.tolist()


@pytest.mark.parametrize(
    ("x", "layout"),
    [
        (X.transpose(2, 0, 1), {"step": 0}),
        (np.array(2.5), {}),
        (X[:1, :1].copy(), {}),
        (X[:, :1].copy("F"), {}),
        *(
            (X.reshape(shape), {"strides": [1, 1], "order": order})
            for shape in [(1, 24), (24, 1)]
            for order in "cf"
        ),
        (X.reshape(1, 24), {"strides": [24, 1]}),
        (X.reshape(24, 1), {"strides": [1, 24], "order": "f"}),
    ],
)
def test_a_loaded_array_is_saved_as_it_came(x, layout):
    found = load(write_array(x, **layout))
    assert (found.shape, found.tolist()) == (x.shape, x.tolist())
    assert write_to_bytes(nd.save_nd4j, found) == write_array(x, **layout)


@pytest.mark.parametrize(
    "x", [X[:, ::2, ::-1], np.broadcast_to(X[0], (2, 3, 4)), X[:, :0], X[0, :, :1]]
)
def test_views_are_saved_without_gaps(x):
    np.testing.assert_array_equal(load(write_to_bytes(nd.save_nd4j, x)), x, strict=True)


def test_an_empty_array_may_lack_its_data():
    found = load(write_buffer(np.array([0, 8192 + 8, 1, 99]), MODE))
    assert (found.shape, found.dtype) == ((0,), nd.float32)


def test_paths_and_streams(tmp_path):
    nd.save_nd4j(tmp_path / "x", X)
    with pytest.raises(nd.DataTypeError, match="save_nd4j: array must have a type that ND4J has"):
        nd.save_nd4j(tmp_path / "x", X * 1j)
    assert [path.name for path in tmp_path.iterdir()] == ["x"]
    assert nd.load_nd4j(tmp_path / "x").tolist() == X.tolist()
    stream = io.BytesIO(write_array(X) + write_array(-X))
    assert [nd.load_nd4j(stream).sum() for _ in range(2)] == [276, -276]
    with pytest.raises(nd.FormatError, match="load_nd4j reads it"):
        nd.load(tmp_path / "x")


INFO = write_buffer(np.array(describe_layout(X)), MODE)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "got an empty file"),
        (write_to_bytes(nd.save, X), "must be an array that Nd4j.write wrote"),
        (make_classifier().to_bytes(), "nd.import_nd4j reads it"),
        (INFO + write_buffer(X, MODE, "UTF8"), "got strings"),
        (INFO + write_buffer(X, MODE, "COMPRESSED"), "got compressed data"),
        (INFO + write_buffer(X[0], MODE), "must have 24 elements"),
        (INFO + b"\0\x10" + MODE.encode() + (1 << 60).to_bytes(8) + b"\0\5FLOAT", "cut off"),
        (write_array(X, strides=[12, 4, 0]), "strides that fit"),
        (write_buffer(np.array([1, -3, 1, 8192, 1, 99]), MODE), "a valid shape"),
        (write_buffer(X, MODE), "must begin with shape information"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(data, message):
    with pytest.raises(nd.FormatError, match=message):
        load(data)


def test_each_cut_is_noticed():
    data = write_array(X[0, 0])
    for length in range(1, len(data)):
        with pytest.raises(nd.FormatError, match="cut off"):
            load(data[:length])


def test_data_in_place_of_a_file():
    with pytest.raises(TypeError, match=r"load_nd4j: file must be .* pass io\.BytesIO"):
        nd.load_nd4j(write_array(np.ones(2)))
