# The buffer protocol, in both directions.

from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS, PyBUF_C_CONTIGUOUS, PyBUF_F_CONTIGUOUS, PyBUF_FORMAT, PyBUF_ND,
    PyBUF_STRIDES, PyBUF_WRITABLE, PyObject_CheckBuffer,
)
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER

cdef tuple FORMATS = (
    b"?", b"b", b"B", b"h", b"H", b"i", b"I", b"l" if sizeof(long) == 8 else b"q",
    b"L" if sizeof(long) == 8 else b"Q", b"e", None, b"f", b"d", b"Zf", b"Zd",
)


cdef int export_buffer(NDArray array, Py_buffer* buffer, int flags) except -1:
    cdef Tensor* x = &array.tensor
    cdef bint needs_c = flags & PyBUF_STRIDES != PyBUF_STRIDES or flags & PyBUF_C_CONTIGUOUS == PyBUF_C_CONTIGUOUS
    if x.dtype == BFLOAT16:
        raise BufferError("the buffer protocol has no format for bfloat16")
    if flags & PyBUF_WRITABLE and array.read_only:
        raise BufferError("a writable buffer was asked for, but the array is read-only")
    if (
        (needs_c and not is_contiguous(x))
        or (flags & PyBUF_F_CONTIGUOUS == PyBUF_F_CONTIGUOUS and not is_fortran(x))
        or (flags & PyBUF_ANY_CONTIGUOUS == PyBUF_ANY_CONTIGUOUS and not (is_contiguous(x) or is_fortran(x)))
    ):
        raise BufferError("a contiguous buffer was asked for, but the array's layout differs; copy it first")
    buffer.buf, buffer.readonly, buffer.itemsize = x.data, array.read_only, itemsize(x.dtype)
    buffer.len, buffer.ndim = size_of(x) * buffer.itemsize, x.rank if flags & PyBUF_ND else 1
    buffer.format = <char*><bytes>FORMATS[x.dtype] if flags & PyBUF_FORMAT else NULL
    buffer.shape = x.shape if flags & PyBUF_ND and x.rank else NULL
    buffer.strides = x.strides if flags & PyBUF_STRIDES == PyBUF_STRIDES and x.rank else NULL
    buffer.suboffsets, buffer.internal = NULL, NULL
    buffer.obj = array
    return 0


cdef int format_dtype(bytes code, Size size) except -2:
    """The dtype for a struct format without its byte order, or -1."""
    cdef int dtype
    for dtype in range(DTYPES):
        if itemsize(dtype) == size and (
            code == FORMATS[dtype]
            or (is_integer(dtype) and code in ((b"L", b"Q", b"N") if is_unsigned(dtype) else (b"l", b"q", b"n")))
        ):
            return dtype
    return -1


cdef void swap_bytes(Tensor* x) noexcept:
    cdef Size size = itemsize(x.dtype) // (2 if x.dtype >= COMPLEX64 else 1), word, i
    cdef char* item
    for word in range(size_of(x) * itemsize(x.dtype) // size):
        item = x.data + word * size
        for i in range(size // 2):
            item[i], item[size - 1 - i] = item[size - 1 - i], item[i]


cdef NDArray import_buffer(object view, str op_name):
    """Share the memory of a memoryview; copy what is unaligned or big-endian. None for other data."""
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    cdef bytes code = buffer.format
    cdef int axis, dtype = format_dtype(code.lstrip(b"@=<>!^"), buffer.itemsize)
    if dtype < 0 or buffer.suboffsets:
        return None
    if buffer.ndim > MAX_RANK:
        raise ShapeError(f"{op_name}: an array has at most {MAX_RANK} dimensions, got {buffer.ndim}")
    cdef Tensor tensor = Tensor(<char*>buffer.buf, buffer.shape, buffer.strides, buffer.ndim, dtype)
    cdef bint swapped = buffer.format[0] in b">!" and buffer.itemsize > 1
    cdef bint aligned = tensor.data != NULL and <size_t>tensor.data % min(buffer.itemsize, 8) == 0
    cdef NDArray array
    for axis in range(tensor.rank):
        aligned = aligned and (tensor.shape[axis] == 1 or tensor.strides[axis] % buffer.itemsize == 0)
    if aligned and not swapped:
        array = shell(&tensor)
        array.owner, array.read_only = view, buffer.readonly
        return array
    array = copy_of(&tensor, dtype, False, op_name.encode())
    if swapped:
        swap_bytes(&array.tensor)
    return array


cdef NDArray import_foreign(object value, str op_name):
    """An array over the memory of a buffer, or of an object with `__array__`."""
    cdef NDArray array = None
    if PyObject_CheckBuffer(value):
        try:
            view = PyMemoryView_FromObject(value)
        except (ValueError, BufferError):  # NumPy's way to say that a dtype has no format
            pass
        else:
            # NumPy scalars that have no format offer their raw bytes instead.
            if not (view.format == "B" and getattr(getattr(value, "dtype", None), "char", "B") != "B"):
                array = import_buffer(view, op_name)
    if array is None:
        source, dtype = foreign.as_buffer(value, op_name)
        array = import_buffer(PyMemoryView_FromObject(source), op_name)
        array.tensor.dtype = dtype_code(dtype, op_name)
    return array
