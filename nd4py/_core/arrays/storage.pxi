# Making array objects. Small shapes and data live inside the object.

cdef tuple DATA_TYPES = BY_CODE
cdef object ROW_MAJOR = "C"


cdef int get_dtype_code(object dtype, str op_name) except -1:
    cdef int code
    for code in range(DTYPES):
        if DATA_TYPES[code] is dtype:
            return code
    if dtype is float or dtype is int:
        return FLOAT64 if dtype is float else INT64
    return get_dtype_code(as_data_type(dtype, f"{op_name}: dtype"), op_name)


cdef inline bint is_inexact(int dtype) noexcept nogil:
    """Whether a type is a float or a complex one."""
    return dtype > UINT64


cdef tuple shape_of(const Tensor* x):
    cdef tuple shape = PyTuple_New(x.rank)
    cdef int axis
    for axis in range(x.rank):
        size = <object>x.shape[axis]
        Py_INCREF(size)  # the tuple steals a reference
        PyTuple_SET_ITEM(shape, axis, size)
    return shape


cdef inline int set_header(NDArray array, const Tensor* like) except -1:
    """Give an array the dtype, shape, strides and data pointer of `like`."""
    cdef Size* dims = array.dims
    cdef int axis
    if like.rank > INLINE_RANK:
        dims = <Size*>PyMem_Malloc(2 * like.rank * sizeof(Size))
        if not dims:
            raise MemoryError(f"cannot allocate a shape of {like.rank} dimensions")
    if array.tensor.rank > INLINE_RANK:
        PyMem_Free(array.tensor.shape)
    array.tensor = Tensor(like.data, dims, dims + like.rank, like.rank, like.dtype)
    for axis in range(like.rank):
        dims[axis], dims[like.rank + axis] = like.shape[axis], like.strides[axis]
    return 0


cdef NDArray new_header(const Tensor* like):
    """An array like a tensor, that owns nothing yet."""
    cdef NDArray array = new_object()
    set_header(array, like)
    return array


cdef inline void copy_item(char* to, const char* source, int dtype) noexcept nogil:
    """Without a call, which a copy of unknown size would be."""
    cdef Size size = itemsize(dtype)
    if size == 8:
        memcpy(to, source, 8)
    elif size == 4:
        memcpy(to, source, 4)
    elif size == 1:
        to[0] = source[0]
    elif size == 2:
        memcpy(to, source, 2)
    else:
        memcpy(to, source, 16)


cdef inline NDArray get_base(NDArray x):
    return <NDArray>x.owner if type(x.owner) is NDArray else x


cdef inline void count_user(NDArray x, int change) noexcept:
    x = get_base(x)
    add_shared(&x.users, change)


cdef void set_owner(NDArray array, object owner) noexcept:
    """Give a new array its owner: the holder of its memory, which counts it until it dies, or a foreign buffer."""
    array.owner = owner
    if type(owner) is NDArray:
        add_shared(&(<NDArray>owner).users, 1)
        if get_state(<NDArray>owner) & BORROWED:
            join_ring(<PyObject*>array, <PyObject*>owner)


cdef inline void drop_owner(NDArray array) noexcept:
    if type(array.owner) is NDArray:
        add_shared(&(<NDArray>array.owner).users, -1)
        if get_state(<NDArray>array.owner) & BORROWED:
            leave_ring(<PyObject*>array)
    elif get_state(array) & BORROWED:
        leave_ring(<PyObject*>array)
        array.state &= ~BORROWED
    array.owner = None


cdef inline NDArray make_scalar(NDArray x):
    x.state, x.read_only = SCALAR, True
    return x


cdef NDArray copy_element(const char* address, int dtype, int state):
    """A scalar if `state` is SCALAR, else a writable array with no axes."""
    cdef NDArray array = new_object()
    array.tensor.dtype = dtype
    copy_item(array.tensor.data, address, dtype)
    return make_scalar(array) if state else array


cdef inline NDArray new_view(NDArray x, const Tensor* part):
    cdef NDArray view = new_header(part)
    cdef NDArray copy
    if get_state(x) & SCALAR:  # as in NumPy, this is a view of a copy
        copy = copy_element(x.tensor.data, x.tensor.dtype, 0)
        view.tensor.data, x = copy.tensor.data + (part.data - x.tensor.data), copy
    set_owner(view, get_base(x))
    view.read_only = x.read_only
    return view


cdef inline NDArray new_array(Call* call, Tensor* like, const Tensor* layout):
    """An uninitialised array; `like` gets its strides."""
    cdef Size size = plan_output(call, like, layout)
    if size < 0:
        raise_error(call)
    cdef NDArray array = new_header(like)
    array.tensor.data = <char*>array.inline_data
    if size > 8 * INLINE_WORDS:
        array.tensor.data = array.memory = allocate_output(call, like, size)
        if not array.memory:
            raise_error(call)
    return array


cdef NDArray new_empty(const Tensor* like, int dtype, bint fortran, const char* name):
    cdef Size strides[MAX_RANK]
    cdef Size rising[MAX_RANK]
    cdef Tensor tensor = Tensor(NULL, like.shape, &strides[0], like.rank, dtype)
    cdef Tensor layout = Tensor(NULL, like.shape, &rising[0], like.rank, dtype)
    cdef Call call
    cdef int axis
    for axis in range(like.rank):
        rising[axis] = axis
    begin_call(&call, NULL, name)
    return new_array(&call, &tensor, &layout if fortran else NULL)


cdef inline Tensor* keep_header(TensorStorage* storage, const Tensor* x) noexcept:
    """A copy for use without the GIL; see resizing.pxi."""
    storage.tensor = Tensor(x.data, &storage.shape[0], &storage.strides[0], x.rank, x.dtype)
    memcpy(storage.shape, x.shape, x.rank * sizeof(Size))
    memcpy(storage.strides, x.strides, x.rank * sizeof(Size))
    return &storage.tensor


cdef int copy_into(const Tensor* to, const Tensor* source, const char* name) except -1:
    cdef Call call
    cdef TensorStorage kept[2]
    begin_call(&call, NULL, name)
    if size_of(to) > GIL_WORK:
        to, source = keep_header(&kept[0], to), keep_header(&kept[1], source)
        with nogil:
            copy_tensor(&call, to, source)
    else:
        copy_tensor(&call, to, source)
    return raise_error(&call) if call.error else 0


cdef NDArray new_copy(const Tensor* x, int dtype, bint fortran, const char* name):
    cdef NDArray copy = new_empty(x, dtype, fortran, name)
    copy_into(&copy.tensor, x, name)
    return copy


cdef bint is_fortran(const Tensor* x) noexcept:
    cdef Size stride = itemsize(x.dtype)
    cdef int axis
    for axis in range(x.rank):
        if x.shape[axis] != 1 and x.strides[axis] != stride:
            return size_of(x) == 0
        stride *= x.shape[axis]
    return True


cdef inline bint is_only_fortran(const Tensor* x) noexcept:
    return is_fortran(x) and not is_contiguous(x)


cdef str parse_order(object order, str op_name):
    if not isinstance(order, str) or order.upper() not in ("C", "F", "A", "K"):
        raise ValueError(f"{op_name}: order must be 'C', 'F', 'A' or 'K', got {order!r}")
    return order.upper()


cdef NDArray copy_in_order(NDArray array, int dtype, object order, str op_name):
    cdef Size strides[MAX_RANK]
    cdef const Tensor* x = &array.tensor
    cdef const char* name = PyUnicode_AsUTF8(op_name)
    cdef Tensor like = Tensor(NULL, x.shape, &strides[0], x.rank, dtype)
    cdef Call call
    if order is ROW_MAJOR:
        return new_copy(x, dtype, False, name)
    order = parse_order(order, op_name)
    if order != "K" or is_contiguous(x) or is_fortran(x):
        return new_copy(x, dtype, order == "F" or (order != "C" and is_only_fortran(x)), name)
    begin_call(&call, NULL, name)
    cdef NDArray copy = new_array(&call, &like, x)
    copy_into(&copy.tensor, x, name)
    return copy


cdef char* extent(const Tensor* x, bint end) noexcept nogil:
    """The lowest address of a tensor, or with `end` the one past its highest."""
    cdef char* address = x.data + (itemsize(x.dtype) if end else 0)
    cdef int axis
    for axis in range(x.rank):
        if (x.strides[axis] > 0) == end and x.shape[axis]:
            address += (x.shape[axis] - 1) * x.strides[axis]
    return address


cdef bint may_overlap(const Tensor* a, const Tensor* b) noexcept nogil:
    return extent(a, False) < extent(b, True) and extent(b, False) < extent(a, True)


cdef bint may_overlap_itself(const Tensor* x) noexcept nogil:
    """Only a foreign view, such as a sliding window, can be writable and do so."""
    cdef int order[MAX_RANK]
    cdef Size reach = itemsize(x.dtype)
    cdef int place, axis
    sort_axes(x, order)
    for place in range(x.rank - 1, -1, -1):
        axis = order[place]
        if x.shape[axis] > 1:
            if absolute(x.strides[axis]) < reach:
                return True
            reach += (x.shape[axis] - 1) * absolute(x.strides[axis])
    return False


def address_of(NDArray x not None) -> int:
    return <size_t>x.tensor.data


def has_same_bits(NDArray a not None, NDArray b not None) -> bool:
    """Whether two arrays have one type and shape, and the same bytes in each element."""
    if a.tensor.dtype != b.tensor.dtype or not is_same_shape(&a.tensor, &b.tensor):
        return False
    if not (is_fortran(&a.tensor) and is_fortran(&b.tensor)):
        a = a if is_contiguous(&a.tensor) else new_copy(&a.tensor, a.tensor.dtype, False, b"copy")
        b = b if is_contiguous(&b.tensor) else new_copy(&b.tensor, b.tensor.dtype, False, b"copy")
    return memcmp(a.tensor.data, b.tensor.data, size_of(&a.tensor) * itemsize(a.tensor.dtype)) == 0


cdef bint has_same_elements(const Tensor* a, const Tensor* b) noexcept nogil:
    cdef int axis
    if a.data != b.data or itemsize(a.dtype) != itemsize(b.dtype) or not is_same_shape(a, b):
        return False
    for axis in range(a.rank):
        if a.shape[axis] != 1 and a.strides[axis] != b.strides[axis]:
            return False
    return True


cdef bint is_fortran_order(object order, str op_name) except -1:
    if order is ROW_MAJOR:
        return False
    if not isinstance(order, str) or order not in ("C", "c", "F", "f"):
        raise ValueError(f"{op_name}: order must be 'C' or 'F', got {order!r}")
    return order in ("F", "f")


cpdef NDArray new_filled(str name, shape, value, dtype, order):
    """A new array for the creation function `name`; a `value` of None leaves it uninitialised."""
    cdef int64 sizes[4 * MAX_RANK]
    cdef int code = -1 if dtype is None else get_dtype_code(dtype, name)
    cdef Size axis, rank = 1 if type(shape) is int and read_int(<PyObject*>shape, sizes) else read_integers(
        shape, sizes, 4 * MAX_RANK, name, "shape"
    )
    if rank > MAX_RANK:
        raise ShapeError(f"{name}: an array has at most {MAX_RANK} dimensions, got {rank}")
    for axis in range(rank):
        if sizes[axis] < 0:
            raise ShapeError(f"{name}: shape must not have negative sizes, got {shape}")
    cdef NDArray filling = None
    if type(value) is float:
        filling = make_scalar_array(value, FLOAT64 if code < 0 else code, name)
    elif value is not None:
        filling = get_values(to_array(value, code, name), name, False)
    cdef Tensor like = Tensor(NULL, <Size*>sizes, NULL, rank, code if code >= 0 else filling.tensor.dtype)
    cdef NDArray array = new_empty(&like, like.dtype, is_fortran_order(order, name), PyUnicode_AsUTF8(name))
    if is_python_scalar(value):
        copy_into(&array.tensor, &filling.tensor, PyUnicode_AsUTF8(name))
    elif filling is not None:
        assign(array, filling, name)
    return array
