# An array's memory as bytes: other views of it, flags and pickles.

import operator

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

cdef extern from "Python.h":
    object PyPickleBuffer_FromObject(object source)


def bytes_of(NDArray x not None) -> NDArray:
    """The memory of a row-major or column-major array, or else of a row-major copy, as a uint8 vector."""
    x = get_values(x, "tobytes", False)
    if not (is_contiguous(&x.tensor) or is_fortran(&x.tensor)):
        x = new_copy(&x.tensor, x.tensor.dtype, False, b"copy")
    cdef Size size = size_of(&x.tensor) * itemsize(x.tensor.dtype), step = 1
    cdef Tensor flat = Tensor(x.tensor.data, &size, &step, 1, UINT8)
    return new_view(x, &flat)


def wrap_bytes(str name, source, dtype, tuple shape, bint fortran=False, bint swapped=False) -> NDArray:
    """An array over the whole of a contiguous buffer, or a copy if it is unaligned or `swapped`."""
    cdef Size dims[2][MAX_RANK]
    cdef Tensor x = Tensor(NULL, &dims[0][0], &dims[1][0], 0, get_dtype_code(dtype, name))
    cdef int axis
    x.rank = read_integers(shape, <int64*>x.shape, MAX_RANK, name, "shape")
    view = PyMemoryView_FromObject(source)
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    stride = <object>itemsize(x.dtype)  # a Python integer, which cannot overflow
    for axis in range(x.rank) if fortran else reversed(range(x.rank)):
        x.strides[axis] = stride
        stride *= max(x.shape[axis], 1)
        if x.shape[axis] < 0 or stride > LARGEST:
            raise ShapeError(f"{name}: the sizes must not be negative or overflow 64 bits, got {shape}")
    if not view.contiguous or buffer.len != size_of(&x) * itemsize(x.dtype):
        raise ValueError(
            f"{name}: {DATA_TYPES[x.dtype]} of shape {shape} needs {size_of(&x) * itemsize(x.dtype)} "
            f"contiguous bytes, got {buffer.len}"
        )
    x.data = <char*>buffer.buf
    return wrap_memory(&x, keeper_of(view, &x), buffer.readonly, swapped, name)


cdef bytes to_bytes(NDArray array, object order):
    array = get_values(array, "tobytes", False)
    cdef Size strides[MAX_RANK]
    cdef Tensor to = array.tensor
    cdef Size size = itemsize(to.dtype)
    cdef int axis
    order = parse_order(order, "tobytes")
    cdef bint fortran = order == "F" or (order == "A" and is_only_fortran(&to))
    for axis in range(to.rank) if fortran else reversed(range(to.rank)):
        strides[axis] = size
        if multiply_overflows(size, to.shape[axis], &size):
            raise MemoryError(f"tobytes: cannot allocate the bytes of shape {array.shape}")
    cdef bytes result = PyBytes_FromStringAndSize(NULL, size)
    to.data, to.strides = PyBytes_AS_STRING(result), &strides[0]
    copy_into(&to, &array.tensor, b"tobytes")
    return result


cdef NDArray reinterpret(NDArray array, int dtype):
    array = get_values(array, "view", False)
    cdef NDArray view = new_view(array, &array.tensor)
    cdef Tensor* x = &view.tensor
    cdef Size old = itemsize(x.dtype), new = itemsize(dtype)
    cdef int last = x.rank - 1
    x.dtype = dtype
    if old == new and is_aligned(x):
        return copy_element(x.data, dtype, SCALAR) if get_state(array) & SCALAR else view
    need = f"view: to see {array.dtype} as {DATA_TYPES[dtype]},"
    if old != new:
        if last < 0 or x.shape[last] * old % new:
            raise ShapeError(f"{need} the last axis must fill whole items of {new} bytes, got shape {array.shape}")
        if x.strides[last] != old and x.shape[last] != 1 and size_of(x):
            raise ValueError(f"{need} the last axis must be contiguous, got strides {array.strides}; copy it first")
        x.shape[last], x.strides[last] = x.shape[last] * old // new, new
    if size_of(x) and not is_aligned(x):
        raise ValueError(f"{need} the memory must be aligned for that type, got an offset view; copy it first")
    return view


cdef tuple reduce_array(NDArray array, int protocol):
    if get_state(array) & SCALAR:
        return operator.getitem, (array[...], ())
    order = "F" if is_only_fortran(&array.tensor) else "C"
    data = PyPickleBuffer_FromObject(bytes_of(array)) if protocol >= 5 else to_bytes(array, order)
    return _array_from_pickle, (data, array.dtype.value, array.shape, order)


def _array_from_pickle(data, dtype, shape, order):
    """Stored pickles call this as `nd4py._array_from_pickle`, so its name and arguments are fixed."""
    array = wrap_bytes("pickle", data, dtype, shape, order == "F")
    return array.copy(order) if type(data) is bytes else array


_array_from_pickle.__module__ = "nd4py"
cdef dict FLAG_NAMES = {
    "C": "c_contiguous", "C_CONTIGUOUS": "c_contiguous", "F": "f_contiguous", "F_CONTIGUOUS": "f_contiguous",
    "O": "owndata", "OWNDATA": "owndata", "W": "writeable", "WRITEABLE": "writeable",
    "A": "aligned", "ALIGNED": "aligned",
}
cdef dict OTHER_FLAG_NAMES = {  # those that the repr leaves out
    "CONTIGUOUS": "contiguous", "FORTRAN": "fortran", "FORC": "forc", "FNC": "fnc", "BEHAVED": "behaved",
    "B": "behaved", "CARRAY": "carray", "CA": "carray", "WRITEBACKIFCOPY": "writebackifcopy", "X": "writebackifcopy",
}


cdef bint may_become_writable(NDArray array) except -1:
    cdef NDArray holder = get_base(array)
    if get_state(holder) & (SCALAR | CONSTANT):
        return False
    if holder is array:
        return array.owner is None or (type(array.owner) is memoryview and not array.owner.readonly)
    return not holder.read_only and not may_overlap_itself(&array.tensor)


@cython.final
@cython.internal
cdef class Flags:
    """The facts about an array's memory, as attributes or under NumPy's keys, such as "C_CONTIGUOUS"."""

    cdef NDArray array

    def __cinit__(self, NDArray array not None):
        self.array = array

    @property
    def c_contiguous(self):
        return is_contiguous(&self.array.tensor)

    @property
    def f_contiguous(self):
        return is_fortran(&self.array.tensor)

    @property
    def contiguous(self):
        return self.c_contiguous

    @property
    def fortran(self):
        return self.f_contiguous

    @property
    def forc(self):
        return self.f_contiguous or self.c_contiguous

    @property
    def fnc(self):
        return self.f_contiguous and not self.c_contiguous

    @property
    def behaved(self):
        return self.writeable

    @property
    def carray(self):
        return self.writeable and self.c_contiguous

    @property
    def writebackifcopy(self):
        return False

    @property
    def owndata(self):
        return self.array.owner is None

    @property
    def aligned(self):
        return True

    @property
    def writeable(self):
        return not self.array.read_only

    @writeable.setter
    def writeable(self, bint value):
        if value and self.array.read_only and not may_become_writable(self.array):
            raise ValueError(
                "flags: a scalar, a broadcast or a view of read-only memory cannot become writeable; use nd.array"
            )
        self.array.read_only = not value

    def __getitem__(self, key):
        return getattr(self, OTHER_FLAG_NAMES.get(key) or FLAG_NAMES[key])

    def __setitem__(self, key, value):
        setattr(self, FLAG_NAMES[key], value)

    def __repr__(self):
        return "".join([f"  {key} : {self[key]}\n" for key in FLAG_NAMES if len(key) > 1])
