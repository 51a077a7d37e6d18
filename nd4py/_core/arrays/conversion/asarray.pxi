# asarray: scalars, nested sequences and foreign arrays become NDArrays.

from collections.abc import Sequence
from numbers import Number


cdef inline bint is_sequence(object value) noexcept:
    return isinstance(value, (list, tuple, range))


cdef inline bint is_nested(object value) except -1:
    """Whether `value` is read item by item."""
    if type(value) is NDArray or is_python_scalar(value):
        return False
    return is_sequence(value) or (
        not PyObject_CheckBuffer(value) and isinstance(value, Sequence) and not isinstance(value, str)
        and not numpy_interop.has_array_protocol(value)
    )


class ValuesNeededError(GraphError):
    """Tells `to_operand` that there is a variable where an array was looked for."""


cdef object parse_number(object value, int dtype, str op_name):
    """The Python number for a text or for a number such as a fraction."""
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    try:
        return (int if is_integer(dtype) else float if is_float(dtype) else complex)(value)
    except ValueError:
        raise ValueError(f"{op_name}: needs a number of type {DATA_TYPES[dtype]}, got {repr(value)[:60]}") from None


cdef object make_bytes_error(object value, str op_name):
    return DataTypeError(
        f"{op_name}: a text needs an integer, float or complex dtype, got {repr(value)[:60]}; "
        "for the bytes themselves use nd.frombuffer"
    )


cdef object as_leaf(object value, int dtype, str op_name):
    """A Python scalar or an NDArray."""
    value = convert_numpy_scalar(value)
    if is_python_scalar(value) or type(value) is NDArray:
        return value
    if isinstance(value, Operand):
        raise ValuesNeededError(f"{op_name}: needs values, got the variable {value!r}")
    if isinstance(value, int):
        return int(value)
    if isinstance(value, (float, complex)):
        # A subclass is not weak.
        kind = float if isinstance(value, float) else complex
        value = kind(value)
        return make_scalar_array(value, get_default_dtype(value), op_name)
    if value is None and is_inexact(dtype):
        return parse_number("nan" if is_float(dtype) else "nan+nanj", dtype, op_name)
    if dtype > BOOL and (
        isinstance(value, (str, bytes)) or (isinstance(value, Number) and not hasattr(value, "dtype"))
    ):
        return parse_number(value, dtype, op_name)
    if dtype == BOOL and isinstance(value, bytes):
        raise make_bytes_error(value, op_name)
    return import_foreign(value, dtype, op_name)


cdef int collect(object value, Tensor* found, int depth, list leaves, int dtype, str op_name) except -1:
    """Append the leaves in order. The first leaf fixes the shape; until then found.dtype is -1."""
    cdef const Tensor* x = NULL
    cdef Size size
    cdef int axis, rank = 1
    cdef bint sequence = is_nested(value)
    if sequence:
        value = tuple(value)  # the leaves' own code cannot change it under us
    elif dtype < 0 and isinstance(value, bytes):
        raise make_bytes_error(value, op_name)
    else:
        value = as_leaf(resolve_read(as_leaf(value, dtype, op_name)), dtype, op_name)
        x = &(<NDArray>value).tensor if type(value) is NDArray else NULL
        rank = x.rank if x else 0
    if found.dtype < 0:
        found.rank = depth + rank
        if found.rank > MAX_RANK:
            raise ShapeError(f"{op_name}: an array has at most {MAX_RANK} dimensions, got deeper nesting")
    cdef bint has_items = sequence and len(<tuple>value) > 0
    cdef bint ragged = depth + rank > found.rank or (not has_items and depth + rank != found.rank)
    for axis in range(0 if ragged else rank):
        size = len(value) if sequence else x.shape[axis]
        if found.dtype < 0:
            found.shape[depth + axis] = size
        ragged = ragged or found.shape[depth + axis] != size
    if ragged:
        got = f"{len(value)} items" if sequence else f"shape {shape_of(x) if x else ()}"
        raise ShapeError(
            f"{op_name}: nested sequences must not be ragged: "
            f"expected shape {shape_of(found)[depth:]} at depth {depth}, got {got}"
        )
    if has_items:
        for item in <tuple>value:
            collect(item, found, depth + 1, leaves, dtype, op_name)
    elif sequence:
        found.dtype = FLOAT64
    else:
        found.dtype = promote(max(found.dtype, BOOL), x.dtype if x else get_default_dtype(value))
        leaves.append(value)
    return 0


cdef inline bint ends_with(const Tensor* x, const Tensor* tail) noexcept:
    return tail.rank <= x.rank and memcmp(x.shape + x.rank - tail.rank, tail.shape, tail.rank * sizeof(Size)) == 0


cdef object make_resized_error(str op_name):
    return ShapeError(f"{op_name}: the arrays in a sequence must keep their shapes while it is read, got a change")


cdef NDArray from_nested(object value, int dtype, str op_name):
    cdef Size shape[MAX_RANK]
    cdef Tensor found = Tensor(NULL, &shape[0], NULL, 0, -1)
    cdef const char* name = PyUnicode_AsUTF8(op_name)
    cdef NDArray array = from_plain_lists(value, dtype, name)
    if array is not None:
        return array
    cdef list leaves = []
    collect(value, &found, 0, leaves, dtype, op_name)
    array = new_empty(&found, found.dtype if dtype < 0 else dtype, False, name)
    cdef Tensor part = array.tensor
    cdef char* end = part.data + size_of(&part) * itemsize(part.dtype)
    cdef const Tensor* x
    cdef Size size
    for leaf in leaves:
        if type(leaf) is NDArray:
            x = &(<NDArray>leaf).tensor
            check_cast(x.dtype, part.dtype, op_name)
            if not ends_with(&found, x) or size_of(x) * itemsize(part.dtype) > end - part.data:
                raise make_resized_error(op_name)
            part.rank, part.shape, part.strides = x.rank, x.shape, array.tensor.strides + found.rank - x.rank
            size = size_of(x) * itemsize(part.dtype)
            copy_into(&part, x, name)
            part.data += size
        elif part.data == end:
            raise make_resized_error(op_name)
        else:
            store_number(leaf, part.dtype, part.data, op_name)
            part.data += itemsize(part.dtype)
    if part.data != end:
        raise make_resized_error(op_name)
    return array


cdef NDArray from_columns(list columns, Size rows, int dtype, str op_name):
    """A table as a column-major matrix."""
    cdef list vectors = []
    for name, column in columns:
        vectors.append(import_foreign(column, dtype, f"{op_name}: column {name!r}"))
        if vectors[len(vectors) - 1].ndim != 1:
            raise ShapeError(f"{op_name}: column {name!r} must hold one number per row, got lists")
    if not vectors:
        return new_filled(op_name, (rows, 0), None, DATA_TYPES[FLOAT64 if dtype < 0 else dtype], "F")
    cdef NDArray array = from_nested(vectors, dtype, op_name)
    cdef Tensor* x = &array.tensor
    x.shape[0], x.shape[1], x.strides[0], x.strides[1] = x.shape[1], x.shape[0], x.strides[1], x.strides[0]
    return array


cdef inline bint forbids_copy(object copy) except -1:
    return copy is not None and not copy


cdef int check_cast(int source, int target, str op_name) except -1:
    if source >= COMPLEX64 and BOOL < target < COMPLEX64:
        raise DataTypeError(
            f"{op_name}: a cast from {DATA_TYPES[source]} to {DATA_TYPES[target]} would lose the imaginary part"
        )
    return 0


cdef NDArray to_array(object value, int dtype, str op_name):
    """Python numbers take `dtype` unless it is -1; arrays keep their own type and their memory."""
    value = convert_numpy_scalar(value)
    if is_nested(value):
        return from_nested(value, dtype, op_name)
    value = as_leaf(value, dtype, op_name)
    if type(value) is NDArray:
        return value
    return make_scalar_array(value, get_default_dtype(value) if dtype < 0 else dtype, op_name)


cdef object to_operand(object value, int dtype, str op_name):
    """As `to_array`, but a variable passes, and nested sequences that hold one are stacked."""
    if isinstance(value, Operand):
        return resolve(value)
    try:
        return resolve(to_array(value, dtype, op_name))
    except ValuesNeededError:
        if not is_nested(value):
            raise
    cdef list rows = [to_operand(item, dtype, op_name) for item in value]
    shapes = {tuple([size if size >= 0 else None for size in row._dims]) for row in rows}
    if len(shapes) > 1:
        raise ShapeError(f"{op_name}: nested sequences must not be ragged, got the shapes {list(shapes)}")
    if dtype >= 0:
        rows = [convert_variable(row, dtype, None, None, op_name) if is_variable(row) else row for row in rows]
    return operators.concat.apply([row[None] for row in rows], (0,))


cdef object convert_variable(object x, int dtype, object order, object copy, str op_name):
    if dtype >= 0 and x._weak and DATA_TYPES[dtype] is not x.dtype:
        x = x._take_dtype(DATA_TYPES[dtype], op_name)
    letter = None if order is None else parse_order(order, op_name)
    return x._as_array(x.dtype if dtype < 0 else DATA_TYPES[dtype], letter, bool(copy))


def asarray(obj, /, dtype=None, order=None, *, device=None, copy=None):
    """Return `obj` as an array, sharing its memory where that is possible.

    `obj` is a number, nested sequences, a buffer, or an array, column or table of another library.
    `order` is "C" or "F"; "A" and "K" take any layout. `copy=True` always copies; `copy=False`
    raises a `ValueError` rather than copy.

    >>> nd.asarray([[1, 2], [3, 4]], dtype=nd.float32)
    NDArray([[1., 2.],
             [3., 4.]], dtype=float32)
    """
    cdef int code = -1 if dtype is None else get_dtype_code(dtype, "asarray")
    if device is not None:
        check_device("asarray", device)
    if code == UINT8 and type(obj) is bytes:  # a buffer in its own type, and not a text
        obj = memoryview(obj)
    cdef bint shares = forbids_copy(copy)
    found = (
        resolve(import_foreign(obj, code, "asarray", False))
        if shares and not isinstance(obj, Operand) and numpy_interop.has_array_protocol(obj)
        else obj if type(obj) is NDArray and not watch_count else to_operand(obj, code, "asarray")
    )
    if type(found) is not NDArray:
        return convert_variable(found, code, order, copy, "asarray")
    cdef NDArray array = <NDArray>found
    cdef Tensor* x = &array.tensor
    cdef bint fresh = array is not obj and array.owner is None
    if get_state(array) & SCALAR and not shares:
        if fresh:
            array.state, array.read_only = 0, False
        else:
            copy = True
    code = x.dtype if code < 0 else code
    cdef bint suits = code == x.dtype
    if order is not None:
        order = parse_order(order, "asarray")
        suits = suits and (is_contiguous(x) if order == "C" else is_fortran(x) if order == "F" else True)
    if shares and (fresh or not suits):
        raise ValueError(f"asarray: copy is False, but this {type(obj).__name__} cannot be used without a copy")
    if suits and (fresh or not copy):
        return array
    check_cast(x.dtype, code, "asarray")
    resolve_read(array)
    if order is None:
        return new_copy(x, code, is_only_fortran(x), b"asarray")
    return copy_in_order(array, code, order, "asarray")


def as_operand(value, str what, dtype=None):
    """`value` as an array or a variable; `what` begins any error. Only Python numbers take `dtype`."""
    if isinstance(value, Operand):
        return resolve(value)
    return to_operand(value, -1 if dtype is None else get_dtype_code(dtype, what), what)


def convert(value, dtype):
    """What a call of a data type gives: a scalar for a number, and else a copy in that type."""
    if type(value) is float or type(value) is int:
        return make_scalar(make_scalar_array(value, get_dtype_code(dtype, "asarray"), "asarray"))
    result = asarray(value.decode("latin-1") if isinstance(value, bytes) else value, dtype, copy=True)
    return result if result.ndim else result[()]
