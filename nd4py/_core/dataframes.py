"""What `asarray` must know about masked arrays, pandas, Polars, PyArrow and PyTorch. It imports none."""

from __future__ import annotations

import sys
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError


def _is(value: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and any(isinstance(value, getattr(module, c, ())) for c in classes)


def resolve_tensor(value: Any, what: str) -> Any:
    """Return `value`, or for a PyTorch tensor one whose memory holds its values."""
    if not _is(value, "torch", "Tensor"):
        return value
    if value.requires_grad:
        raise ValueError(
            f"{what}: needs a tensor without a gradient, got one that requires grad; detach() it first"
        )
    return value.resolve_conj().resolve_neg()


def get_tensor_bits(value: Any) -> tuple[Any, DataType | None]:
    """Return a bfloat16 tensor, which NumPy cannot take, as integers and its real type."""
    if _is(value, "torch", "Tensor") and value.dtype is sys.modules["torch"].bfloat16:
        return value.view(sys.modules["torch"].int16), DataType.BFLOAT16
    return value, None


def get_columns(value: Any) -> list[tuple[Any, Any]] | None:
    """Return a table's names and columns, or None if `value` is best read as a whole.

    The libraries' own conversions of mixed columns give objects, or turn dates into numbers.
    """
    if _is(value, "pandas", "DataFrame"):
        first, *others = set(value.dtypes) or {None}
        plain = not others and _is(first, "numpy", "dtype") and first.kind in "biufc"
        return None if plain else list(value.items())
    if _is(value, "polars", "DataFrame"):
        return list(zip(value.columns, value.get_columns(), strict=True))
    if _is(value, "pyarrow", "Table", "RecordBatch"):
        return list(zip(value.column_names, value.columns, strict=True))
    return None


def _check_holds_nan(dtype: DataType | None, missing: int, what: str) -> None:
    if missing and dtype is not None and dtype.kind not in "fc":
        raise DataTypeError(
            f"{what}: missing values become NaN, which {dtype} cannot hold, got {missing} of them"
        )


def count_masked(value: Any) -> int:
    """Return how many entries a NumPy masked array hides; 0 for anything else."""
    if not _is(value, "numpy.ma", "MaskedArray") or value.dtype.names:
        return 0
    return int(value.mask.sum())


def refuse_masked(value: Any, what: str) -> None:
    """Raise if sharing the memory of `value` would uncover masked entries."""
    if count := count_masked(value):
        raise BufferError(
            f"{what}: cannot carry a mask, got {count} masked entries; see nd.asarray"
        )


def fill_masked(array: Any, dtype: DataType | None, what: str) -> Any:
    """Return a NumPy array, or if it has masked numbers, floats with NaN in their place."""
    count = count_masked(array)
    if not count or array.dtype.kind in "mMSUT":
        return array
    _check_holds_nan(dtype, count, what)
    values = array.data.astype(float if array.dtype.kind in "biu" else array.dtype)
    values[array.mask] = float("nan")
    return values


def fill_nulls(column: Any, dtype: DataType | None, what: str) -> Any:
    """Return `column`, or if it lacks some numbers, floats with NaN in their place."""
    if _is(column, "pandas", "Series", "Index") or _is(
        column, "pandas.api.extensions", "ExtensionArray"
    ):
        kind = column.dtype
        nulls = 0 if _is(kind, "numpy", "dtype") else int(column.isna().sum())
        kind = kind.categories.dtype if hasattr(kind, "categories") else kind
    elif _is(column, "polars", "Series"):
        kind, nulls = column.dtype, column.null_count()
    elif _is(column, "pyarrow", "Array", "ChunkedArray"):
        if hasattr(column.type, "index_type"):  # a dictionary hides its nulls from NumPy
            column = column.cast(column.type.value_type)
        kind, nulls = column.type, column.null_count
    else:
        return column
    _check_holds_nan(dtype, nulls, what)
    if not nulls or not str(kind).lower().startswith("bool"):
        return column
    if hasattr(column, "isna"):
        return column.astype("boolean").astype("Float64")
    return column.cast(float if _is(column, "polars", "Series") else "float64")
