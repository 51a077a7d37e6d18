# The buffer protocol, in both directions.

from cpython.buffer cimport (
    PyBUF_ANY_CONTIGUOUS, PyBUF_C_CONTIGUOUS, PyBUF_F_CONTIGUOUS, PyBUF_FORMAT, PyBUF_ND,
    PyBUF_STRIDES, PyBUF_WRITABLE, PyObject_CheckBuffer,
)
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.object cimport Py_TYPE

cdef tuple FORMATS = (
    b"?", b"b", b"B", b"h", b"H", b"i", b"I", b"l" if sizeof(long) == 8 else b"q",
    b"L" if sizeof(long) == 8 else b"Q", b"e", None, b"f", b"d", b"Zf", b"Zd",
)


cdef int export_buffer(NDArray array, Py_buffer* buffer, int flags) except -1:
    if flags & PyBUF_WRITABLE and get_state(array) & SCALAR:
        raise BufferError("a writable buffer was asked for, but a scalar never changes")
    array = export_held(array, "a buffer")
    cdef Size* dims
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
    dims = <Size*>PyMem_Malloc(2 * x.rank * sizeof(Size))  # a copy, since the array's shape may be set
    if not dims:
        raise MemoryError(f"cannot allocate a shape of {x.rank} dimensions")
    memcpy(dims, x.shape, x.rank * sizeof(Size))
    memcpy(dims + x.rank, x.strides, x.rank * sizeof(Size))
    buffer.shape = dims if flags & PyBUF_ND and x.rank else NULL
    buffer.strides = dims + x.rank if flags & PyBUF_STRIDES == PyBUF_STRIDES and x.rank else NULL
    buffer.obj, buffer.suboffsets, buffer.internal = array, NULL, dims
    count_user(array, 1)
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


cdef object keeper_of(object view, const Tensor* x):
    """What must outlive x. Memory that came from us goes back to its array, since round trips
    would otherwise build a chain of owners whose release overflows the stack.
    """
    cdef const Tensor* whole
    source = view
    for _ in range(4):
        source = source.obj if type(source) is memoryview else getattr(source, "base", None)
        if source is None:
            break
        if type(source) is NDArray:
            source = get_base(<NDArray>source)
            whole = &(<NDArray>source).tensor
            if extent(whole, False) <= extent(x, False) and extent(x, True) <= extent(whole, True):
                return source
            break
    return view


cdef bint is_aligned(const Tensor* x) noexcept:
    cdef Size size = itemsize(x.dtype)
    cdef int axis
    for axis in range(x.rank):
        if x.shape[axis] != 1 and x.strides[axis] % size:
            return False
    return x.data != NULL and <size_t>x.data % min(size, 8) == 0


cdef NDArray wrap_memory(const Tensor* x, object owner, bint read_only, bint swapped, str op_name):
    """Share the memory that `owner` keeps alive; copy what is unaligned or big-endian."""
    cdef NDArray array
    swapped = swapped and itemsize(x.dtype) > 1
    if is_aligned(x) and not swapped:
        array = new_header(x)
        set_owner(array, owner)
        array.read_only = read_only
        if has_mode():
            call_mode("note_import", (array,))
        return array
    array = new_copy(x, x.dtype, is_only_fortran(x), PyUnicode_AsUTF8(op_name))
    if swapped:
        swap_bytes(&array.tensor)
    return array


cdef NDArray import_buffer(object view, str op_name):
    """An array for a memoryview, or None if its items are not numbers."""
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    cdef bytes code = buffer.format
    cdef int axis, dtype = format_dtype(code.lstrip(b"@=<>!^"), buffer.itemsize)
    if dtype < 0 or buffer.suboffsets:
        return None
    if buffer.ndim > MAX_RANK:
        raise ShapeError(f"{op_name}: an array has at most {MAX_RANK} dimensions, got {buffer.ndim}")
    cdef Tensor tensor = Tensor(<char*>buffer.buf, buffer.shape, buffer.strides, buffer.ndim, dtype)
    return wrap_memory(&tensor, keeper_of(view, &tensor), buffer.readonly, buffer.format[0] in b">!", op_name)


cdef NDArray import_foreign(object value, int dtype, str op_name, bint may_copy=True):
    """An array over the memory of a buffer or of another library's array. Only a copy may take `dtype`."""
    cdef NDArray array = None
    # A buffer would hide a mask. Plain arrays are spared the question, since their class is not written in Python.
    if PyObject_CheckBuffer(value) and not (
        Py_TYPE(value).tp_flags & Py_TPFLAGS_HEAPTYPE and dataframes.count_masked(value)
    ):
        try:
            view = PyMemoryView_FromObject(value)
        except (ValueError, TypeError, BufferError):  # NumPy's ways to say that a dtype has no format
            pass
        else:
            # NumPy scalars that have no format offer their raw bytes instead.
            if not (view.format == "B" and getattr(getattr(value, "dtype", None), "char", "B") != "B"):
                array = import_buffer(view, op_name)
    if array is None:
        if hasattr(value, "__dlpack__") and not numpy_interop.has_array_protocol(value):
            return import_dlpack(value, {} if may_copy else {"copy": False}, op_name)
        columns = dataframes.get_columns(value)
        if columns is not None:
            return from_columns(columns, len(value), dtype, op_name)
        source, own = numpy_interop.as_buffer(value, op_name, None if dtype < 0 else DATA_TYPES[dtype], may_copy)
        if own is None:
            return to_array(source, dtype, op_name)
        array = import_buffer(PyMemoryView_FromObject(source), op_name)
        array.tensor.dtype = get_dtype_code(own, op_name)
    if array.tensor.rank == 0 and array.read_only and not hasattr(value, "__setitem__"):
        return copy_element(array.tensor.data, array.tensor.dtype, SCALAR)  # one of NumPy's scalars
    return array
