"""Arrays from pandas, Polars, PyArrow and PyTorch."""

import datetime

import numpy as np
import pytest
from support import ALL, assert_same, import_peer

import nd4py as nd

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

COLUMNS = {
    "pandas": lambda values: pd.Series(pd.array(values)),
    "pandas array": pd.array,
    "pandas index": lambda values: pd.Index(pd.array(values)),
    "pandas on arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "pandas categories": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "polars chunks": lambda values: pl.Series(values)[:1].append(pl.Series(values)[1:]),
    "arrow": pa.array,
    "arrow slice": lambda values: pa.array(values * 2)[len(values) :],
    "arrow chunks": lambda values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]),
    "arrow dictionary": lambda values: pa.chunked_array([pa.array(values).dictionary_encode()]),
}
every_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
every_table = pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame,
        lambda x: pd.DataFrame(x).convert_dtypes(),
        pl.DataFrame,
        pa.table,
        pa.record_batch,
    ],
)


@every_column
@pytest.mark.parametrize("values", [[2**62 + 1, -1], [0.5, 2.0], [True, False]], ids=str)
def test_columns(column, values):
    assert_same(nd.asarray(column(values)), np.array(values))


@every_column
@pytest.mark.parametrize("values", [[3, None], [0.5, None], [True, None]], ids=str)
def test_missing_values_become_nan(column, values):
    assert_same(nd.asarray(column(values)), np.array(values, float))
    for dtype in (nd.int64, nd.bool):
        with pytest.raises(nd.DataTypeError, match="asarray: missing values"):
            nd.asarray(column(values), dtype)


@every_column
def test_text_is_refused(column):
    with pytest.raises(nd.DataTypeError, match="asarray: the data type must be"):
        nd.asarray(column(["1", "2"]))


@every_table
def test_tables(table):
    mixed = table({"a": [2**62 + 1, 2], "b": [0.5, 1.5], "c": [True, False]})
    assert_same(nd.asarray(mixed), np.array([[2**62, 0.5, 1], [2, 1.5, 0]]))
    assert nd.asarray(mixed, nd.int64).tolist() == [[2**62 + 1, 0, 1], [2, 1, 0]]
    assert_same(nd.asarray(table({"a": [1, None], "b": [3, 4]})), [[1, 3], [np.nan, 4]])
    assert_same(nd.add(nd.ones(2, nd.int8), table({"a": [1], "b": [2]})), [[2, 3]])
    assert nd.asarray(table({})).shape == (0, 0)
    with pytest.raises(ValueError, match="copy is False"):
        nd.asarray(mixed, copy=False)
    for other in ("x", datetime.date(2020, 1, 1)):
        with pytest.raises(nd.DataTypeError, match="asarray: column 'b': the data type"):
            nd.asarray(table({"a": [1], "b": [other]}))


def test_plain_columns_are_shared_and_protected():
    x = np.arange(4.0)
    for column in (
        pd.Series(x, copy=False),
        pd.DataFrame(x, copy=False),
        pl.Series(x),
        pa.array(x),
    ):
        a = nd.asarray(column, copy=False)
        assert np.shares_memory(np.asarray(a), x)
        assert a.flags.writeable == np.asarray(column).flags.writeable
    with pytest.raises(ValueError, match="copy is False"):
        nd.asarray(pa.array([1, None]), copy=False)


@pytest.fixture
def torch():
    return import_peer("torch")


@pytest.mark.peer
@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_tensors_share_memory(dtype, torch):
    tensor = torch.zeros((2, 3), dtype=getattr(torch, dtype.value)).T
    for take in (nd.asarray, nd.from_dlpack):
        a = take(tensor, copy=False)
        back = torch.from_dlpack(a)
        assert (a.dtype, a.shape, back.dtype) == (dtype, (3, 2), tensor.dtype)
        assert (back.data_ptr(), back.stride()) == (tensor.data_ptr(), tensor.stride())
        a[2, 0] = 1
        assert tensor.tolist() == a.tolist()


@pytest.mark.peer
def test_a_reversed_view_reaches_pytorch(torch):
    a = nd.arange(4).reshape(1, 4)
    assert torch.from_dlpack(a[:, ::-1]).tolist() == [[3, 2, 1, 0]]
    assert torch.from_dlpack(a[::-1]).tolist() == [[0, 1, 2, 3]]


@pytest.mark.peer
@pytest.mark.parametrize("take", [nd.asarray, nd.from_dlpack])
def test_tensors_whose_memory_is_not_their_value(take, torch):
    lazy = torch.tensor([1 + 2j]).conj()
    assert (take(lazy).tolist(), take(lazy.imag).tolist()) == ([1 - 2j], [-2])
    with pytest.raises((ValueError, BufferError), match="copy is False"):
        take(lazy, copy=False)
    with pytest.raises(ValueError, match=r"requires grad; detach\(\)"):
        take(torch.ones(1, requires_grad=True))
    with pytest.raises((nd.DataTypeError, BufferError)):
        take(torch.ones(1).to_sparse())


def test_a_column_of_objects_that_are_numbers():
    assert_same(nd.asarray(pd.Series([1, 2.5], dtype=object)), [1, 2.5])
