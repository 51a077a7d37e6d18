# Shortcuts past the Python code of functions whose cost on a small array is all overhead. Each gives that
# code's result, or else None, which leaves traces, other layouts and all errors to it.

cpdef bint is_eager(object x, int highest=COMPLEX128) except -1:
    """Whether x is an array that no trace is concerned with, of a dtype up to `highest`."""
    return type(x) is NDArray and (<NDArray>x).tensor.dtype <= highest and not (has_mode() or is_watched(x))


def try_ravel(x):
    if not (is_eager(x) and is_contiguous(&(<NDArray>x).tensor)):
        return None
    cdef Size size = size_of(&(<NDArray>x).tensor), step = itemsize((<NDArray>x).tensor.dtype)
    cdef Tensor flat = Tensor((<NDArray>x).tensor.data, &size, &step, 1, (<NDArray>x).tensor.dtype)
    return new_view(<NDArray>x, &flat)


def try_flip(x, axis):
    if not (is_eager(x) and size_of(&(<NDArray>x).tensor)):
        return None
    cdef int place, rank = (<NDArray>x).tensor.rank
    if not rank or not (axis is None or (type(axis) is int and -rank <= axis < rank)):
        return None
    cdef NDArray view = new_view(<NDArray>x, &(<NDArray>x).tensor)
    cdef Tensor* flipped = &view.tensor
    for place in range(rank):
        if flipped.shape[place] > 1 and (axis is None or axis % rank == place):
            flipped.data += (flipped.shape[place] - 1) * flipped.strides[place]
            flipped.strides[place] = -flipped.strides[place]
    return view


def try_fill_like(str name, x, value, dtype):
    if not (is_eager(x) and is_contiguous(&(<NDArray>x).tensor) and (value is None or is_python_scalar(value))):
        return None
    return new_filled(name, shape_of(&(<NDArray>x).tensor), value, x.dtype if dtype is None else dtype, ROW_MAJOR)


def try_dot(a, b):
    if not (is_eager(a) and is_eager(b)):
        return None
    cdef const Tensor* x = &(<NDArray>a).tensor
    cdef const Tensor* y = &(<NDArray>b).tensor
    cdef PyObject* pair[2]
    if not (x.rank and 0 < y.rank <= 2 and x.shape[x.rank - 1] == y.shape[0]):
        return None
    pair[0], pair[1] = <PyObject*>a, <PyObject*>b
    return execute(operators.matmul, pair, 2, NULL, None, AS_FUNCTION)
