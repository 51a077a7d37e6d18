"""The data types."""

from __future__ import annotations

import builtins
import enum
import functools
import sys
from typing import Any

from nd4py._core.errors import DataTypeError
from nd4py._core.lazy_imports import import_lock


class DataType(enum.Enum):
    """The type of an array's elements. A member's value is its NumPy name.

    >>> nd.float32 is nd.DataType.FLOAT
    True
    >>> nd.DataType.FLOAT.width, nd.DataType.FLOAT.is_fp_type
    (4, True)
    """

    _value_: builtins.str

    # The order is that of the engine's dtype codes.
    BOOL = "bool"
    BYTE = INT8 = "int8"
    UBYTE = UINT8 = "uint8"
    SHORT = INT16 = "int16"
    UINT16 = "uint16"
    INT = INT32 = "int32"
    UINT32 = "uint32"
    LONG = INT64 = "int64"
    UINT64 = "uint64"
    HALF = FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT = FLOAT32 = "float32"
    DOUBLE = FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"

    __hash__ = object.__hash__  # Enum's own runs in Python, and graphs hash dtypes at every node

    def __eq__(self, other: object) -> bool:
        """Compare as NumPy's dtypes do: `x.dtype == numpy.float32` must not be quietly false."""
        if type(other) is DataType or other is None:
            return self is other
        try:
            return self is as_data_type(other, "")
        except DataTypeError:
            return False

    def __call__(self, value: Any = 0, /) -> Any:
        """Return a number as a scalar of this type, and anything else as a new array.

        >>> nd.float32(2), nd.int16([1.5, 2.5])
        (NDArray(2., dtype=float32), NDArray([1, 2], dtype=int16))
        """
        # The array module imports this one.
        return sys.modules["nd4py._core.arrays.lib"].convert(value, self)

    def __instancecheck__(self, instance: Any) -> bool:
        """Let `isinstance(x, nd.float32)` ask for a scalar of this type."""
        return bool(_get_scalar_type(instance) == self)

    @classmethod
    def _missing_(cls, value: Any) -> DataType:
        """Let `nd.dtype(x)` take whatever a `dtype=` argument does."""
        return as_data_type(value, "dtype: the type")

    def __str__(self) -> builtins.str:
        return self._value_

    def __repr__(self) -> builtins.str:
        return f"nd.{self._value_}"

    @property
    @functools.cache
    def width(self) -> int:
        """The bytes of one element."""
        return int(self._value_.lstrip("abcefilmnoptux") or 8) // 8

    itemsize = width

    @property
    @functools.cache
    def kind(self) -> builtins.str:
        """NumPy's letter for the kind: "b", "i", "u", "f" or "c"."""
        return "f" if self is DataType.BFLOAT16 else self._value_[0]

    @property
    def char(self) -> builtins.str:
        """NumPy's letter for the type, such as "f" for float32."""
        return builtins.str(self.dtype.char)

    @property
    def str(self) -> builtins.str:
        """NumPy's code with the byte order, such as "<f4". bfloat16 has that of `ml_dtypes`, "<V2"."""
        letter = "V" if self is DataType.BFLOAT16 else self.kind
        return f"{'|' if self.width == 1 else '<'}{letter}{self.width}"

    @property
    def type(self) -> Any:
        """NumPy's scalar type."""
        return self.dtype.type

    @property
    def precision(self) -> int:
        """The decimal digits that identify a value of a float type; -1 for other types."""
        return _PRECISION.get(self, -1)

    @property
    def is_fp_type(self) -> bool:
        """Whether this is one of the four real floating-point types."""
        return self in _PRECISION

    @property
    def is_int_type(self) -> bool:
        """Whether this is one of the eight integer types."""
        return "int" in self._value_

    @property
    def is_complex(self) -> bool:
        """Whether this is one of the two complex types."""
        return "complex" in self._value_

    @property
    def is_numerical(self) -> bool:
        """Whether this is any type but bool."""
        return self is not DataType.BOOL

    @property
    def is_signed(self) -> bool:
        """Whether the type has negative values."""
        return self.is_numerical and not self._value_.startswith("u")

    @property
    def dtype(self) -> Any:
        """The NumPy dtype, through which `numpy.dtype(nd.float32)` works."""
        with import_lock:
            import numpy

        if self is DataType.BFLOAT16:
            try:
                with import_lock:
                    import ml_dtypes
            except ImportError:
                raise DataTypeError(
                    "NumPy has no bfloat16: install ml_dtypes, or use astype(nd.float32) first"
                ) from None
            return numpy.dtype(ml_dtypes.bfloat16)
        return numpy.dtype(self._value_)

    def to_int(self) -> int:
        """Return ND4J's code for the type. The complex types, which ND4J lacks, have 15 and 16."""
        return _ND4J_CODES[self]

    @classmethod
    def from_int(cls, code: int) -> DataType:
        """Return the type that has ND4J's `code`."""
        if code not in _BY_ND4J_CODE:
            raise DataTypeError(f"from_int: code must be in {sorted(_BY_ND4J_CODE)}, got {code!r}")
        return _BY_ND4J_CODE[code]

    @classmethod
    def from_numpy(cls, name: Any) -> DataType:
        """Return the type for a NumPy dtype or its name, in either case."""
        return as_data_type(name.lower() if isinstance(name, str) else name, "from_numpy: name")


def _get_scalar_type(x: Any) -> Any:
    """Return the type of a scalar, ours or NumPy's, or else None."""
    arrays = sys.modules["nd4py._core.arrays.lib"]  # it imports this module
    if isinstance(x, arrays.NDArray):
        return x.dtype if arrays.is_scalar(x) else None
    is_numpys = isinstance(x, getattr(sys.modules.get("numpy"), "generic", ()))
    return x.dtype if is_numpys or getattr(x, "_scalar", False) else None


class KindType(type):
    """The metaclass of `nd.floating` and its like, whose instances are the scalars of some kinds."""

    _kinds: str

    def __instancecheck__(cls, instance: Any) -> bool:
        return (dtype := _get_scalar_type(instance)) is not None and dtype.kind in cls._kinds


DataType.__module__ = "nd4py"
BY_CODE = tuple(DataType)
CODES = {dtype: code for code, dtype in enumerate(BY_CODE)}
_PRECISION = {DataType.DOUBLE: 17, DataType.FLOAT: 9, DataType.HALF: 5, DataType.BFLOAT16: 4}
_ND4J_CODES = dict(zip(BY_CODE, (1, 7, 11, 8, 12, 9, 13, 10, 14, 3, 17, 5, 6, 15, 16), strict=True))
_BY_ND4J_CODE = {2: DataType.FLOAT, 4: DataType.HALF} | {n: t for t, n in _ND4J_CODES.items()}
_KNOWN: dict[Any, DataType] = {member.value: member for member in DataType} | {
    bool: DataType.BOOL,
    int: DataType.LONG,
    float: DataType.DOUBLE,
    complex: DataType.COMPLEX128,
}


def parse_stored_type(value: Any, what: str) -> tuple[DataType, bool]:
    """Return the member that describes foreign data, and whether that data is big-endian."""
    if isinstance(value, DataType):
        return value, False
    try:
        if value not in _KNOWN:
            with import_lock:
                import numpy

            if value is None:  # NumPy would read it as float64
                raise TypeError
            theirs = numpy.dtype(value)
            if not theirs.isnative:
                return _KNOWN[theirs.name], True
            _KNOWN[value] = _KNOWN[theirs.name]
        return _KNOWN[value], False
    except (TypeError, KeyError, ValueError, SyntaxError):
        names = ", ".join(map(str, DataType))
        raise DataTypeError(f"{what} must be one of {names}, got {value!r}") from None


def as_data_type(value: Any, what: str) -> DataType:
    """Return the member that a `dtype=` argument means; `what` names the argument in errors."""
    if isinstance(value, DataType):
        return value
    dtype, big_endian = parse_stored_type(value, what)
    if big_endian:
        raise DataTypeError(
            f"{what} must have the machine's byte order, got {value!r}; "
            "nd.asarray and nd.frombuffer convert big-endian data"
        )
    return dtype
