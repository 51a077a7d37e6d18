# Python numbers to and from array elements.

from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TPFLAGS_HEAPTYPE
from libc.string cimport strncmp

cdef extern from "Python.h":  # without Cython's reference counts, which cost a third of a small op
    bint is_exact_int "PyLong_CheckExact"(PyObject* value)
    bint is_exact_float "PyFloat_CheckExact"(PyObject* value)
    double as_double "PyFloat_AS_DOUBLE"(PyObject* exact_float)
    PyTypeObject* type_of "Py_TYPE"(PyObject* value)

cdef extern from *:
    """
    static inline long long nd_as_integer(PyObject *x, int *overflow) { /* with no call for a small one */
        *overflow = 0;
    #if PY_VERSION_HEX >= 0x030C0000
        if (PyUnstable_Long_IsCompact((PyLongObject *)x)) return PyUnstable_Long_CompactValue((PyLongObject *)x);
    #else
        if ((size_t)Py_SIZE(x) + 1 < 3) return Py_SIZE(x) * (long long)((PyLongObject *)x)->ob_digit[0];
    #endif
        return PyLong_AsLongLongAndOverflow(x, overflow);
    }
    """
    long long as_integer "nd_as_integer"(PyObject* exact_int, int* overflow)


cdef inline bint is_array(PyObject* value) noexcept:
    return type_of(value) == <PyTypeObject*>NDArray


cdef bint is_python_scalar(object value) noexcept:
    """Exactly these types are weak in promotion; NumPy's scalars, which subclass them, are not."""
    return type(value) is float or type(value) is int or type(value) is bool or type(value) is complex


cdef inline int get_default_dtype(object number) except -1:
    if type(number) is float:
        return FLOAT64
    if type(number) is int:
        return UINT64 if not fits(number, INT64) and fits(number, UINT64) else INT64
    return BOOL if type(number) is bool else COMPLEX128


cdef inline bint fits(object number, int dtype) except -1:
    cdef int overflow
    cdef int64 value = PyLong_AsLongLongAndOverflow(number, &overflow)
    if overflow:
        return dtype == UINT64 and 0 <= number <= 0xFFFF_FFFF_FFFF_FFFF
    return integer_fits(value, dtype)


cdef object make_overflow_error(object number, int dtype, str op_name):
    shown = number if number.bit_length() < 256 else f"one of {number.bit_length()} bits"
    return OverflowError(f"{op_name}: the Python integer must fit {DATA_TYPES[dtype]}, got {shown}")


cdef inline bint store_plain_number(PyObject* number, int dtype, char* to) noexcept:
    """The commonest cases of `store_number`; false for the others, and for each error."""
    cdef int overflow
    cdef int64 whole
    cdef double real
    if is_exact_float(number):
        real = as_double(number)
    elif is_exact_int(number):
        whole = as_integer(number, &overflow)
        if overflow or (is_integer(dtype) and not (0 <= whole < 128 or integer_fits(whole, dtype))):
            return False
        if dtype == INT64 or dtype == UINT64:
            (<int64*>to)[0] = whole
        elif dtype == INT32 or dtype == UINT32:
            (<int32*>to)[0] = <int32>whole
        elif dtype == INT16 or dtype == UINT16:
            (<int16*>to)[0] = <int16>whole
        elif dtype == INT8 or dtype == UINT8:
            (<int8*>to)[0] = <int8>whole
        if is_integer(dtype):
            return True
        real = <double>whole
    else:
        return False
    if dtype == FLOAT64:
        (<double*>to)[0] = real
    elif is_inexact(dtype):
        loops.casts[FLOAT64][dtype](1, to, <char*>&real, NULL, NULL)
    return is_inexact(dtype)


cdef int store_number(object number, int dtype, char* to, str op_name) except -1:
    """Write a Python scalar as `dtype`; one that the type cannot hold is an error."""
    cdef complex128 wide
    cdef int source = FLOAT64
    if store_plain_number(<PyObject*>number, dtype, to):
        return 0
    if type(number) is complex:
        if BOOL < dtype < COMPLEX64:
            raise DataTypeError(f"{op_name}: a value for {DATA_TYPES[dtype]} must be real, got {number}")
        wide, source = make_complex128(number.real, number.imag), COMPLEX128
    elif is_integer(dtype):
        if type(number) is float:
            if number - number != 0:
                raise ValueError(f"{op_name}: a value for {DATA_TYPES[dtype]} must be finite, got {number}")
            number = int(number)
        if not fits(number, dtype):
            raise make_overflow_error(number, dtype, op_name)
        (<uint64*>&wide)[0], source = <uint64>number if dtype == UINT64 else <uint64><int64>number, INT64
    elif dtype == BOOL:
        (<double*>&wide)[0] = bool(number)
    else:
        try:
            (<double*>&wide)[0] = number
        except OverflowError:
            raise make_overflow_error(number, dtype, op_name) from None
    loops.casts[source][dtype](1, to, <char*>&wide, NULL, NULL)
    return 0


cdef inline NDArray make_scalar_array(object number, int dtype, str op_name):
    cdef NDArray array = new_object()
    array.tensor.dtype = dtype
    store_number(number, dtype, array.tensor.data, op_name)
    array.state, array.read_only = SCALAR | CONSTANT, True
    return array


cdef dict numpy_scalar_dtypes = {}  # by type; -1 for NumPy's other types


cdef inline object convert_numpy_scalar(object value):
    """Our scalar for one of NumPy's; any other value as it is."""
    cdef PyTypeObject* kind = type_of(<PyObject*>value)
    cdef Py_buffer buffer
    cdef int dtype
    if kind == <PyTypeObject*>NDArray or kind.tp_flags & Py_TPFLAGS_HEAPTYPE or strncmp(kind.tp_name, b"numpy.", 6):
        return value
    found = numpy_scalar_dtypes.get(type(value))
    if found is None:
        names = [str(member) for member in DATA_TYPES]
        name = type(value).__name__
        found = numpy_scalar_dtypes[type(value)] = names.index(name) if name in names else -1
    dtype = found
    if dtype < 0:
        return value
    PyObject_GetBuffer(value, &buffer, 0)
    cdef NDArray scalar = copy_element(<char*>buffer.buf, dtype, SCALAR)
    PyBuffer_Release(&buffer)
    scalar.state |= CONSTANT
    return scalar


cdef object load_number(const char* x, int dtype):
    cdef complex128 wide
    if dtype == FLOAT64:
        return (<const double*>x)[0]
    if dtype == INT64:
        return (<const int64*>x)[0]
    cdef int target = COMPLEX128 if dtype >= COMPLEX64 else FLOAT64 if is_inexact(dtype) else INT64
    loops.casts[dtype][target](1, <char*>&wide, x, NULL, NULL)
    if target == COMPLEX128:
        return wide
    if target == FLOAT64:
        return wide.real
    if dtype == UINT64:
        return (<uint64*>&wide)[0]
    if dtype == BOOL:
        return (<int64*>&wide)[0] != 0
    return (<int64*>&wide)[0]


cdef object make_nested_lists(const Tensor* x, const char* data, int axis):
    cdef Size i
    if axis == x.rank:
        return load_number(data, x.dtype)
    return [make_nested_lists(x, data + i * x.strides[axis], axis + 1) for i in range(x.shape[axis])]
