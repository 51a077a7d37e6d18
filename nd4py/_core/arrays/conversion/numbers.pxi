# Python numbers to and from array elements.

from cpython.long cimport PyLong_AsLongLongAndOverflow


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


cdef int store_number(object number, int dtype, char* to, str op_name) except -1:
    """Write a Python scalar as `dtype`; one that the type cannot hold is an error."""
    cdef complex128 wide
    cdef int source = FLOAT64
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
    cdef NDArray array = NDArray.__new__(NDArray)
    array.tensor = Tensor(<char*>array.inline_data, &array.dims[0], &array.dims[0], 0, dtype)
    store_number(number, dtype, array.tensor.data, op_name)
    array.state, array.read_only = SCALAR | CONSTANT, True
    return array


cdef object load_number(const char* x, int dtype):
    cdef complex128 wide
    cdef int target = COMPLEX128 if dtype >= COMPLEX64 else FLOAT64 if dtype > UINT64 else INT64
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
