# Changing an array's shape or size in place. Its views and exported buffers keep theirs.

import weakref

from cpython.version cimport PY_VERSION_HEX


cdef int check_reshapable(NDArray array, str name, type error) except -1:
    if has_mode() or is_watched(array, True) or array.state & (SCALAR | FIXED_SHAPE):
        raise error(
            f"{name}: cannot change a scalar, an array inside a transformation, or one that a compiled function has "
            "captured or an extension has used; use nd.reshape or nd.resize"
        )
    return 0


cdef int set_shape(NDArray array, object shape) except -1:
    check_reshapable(array, "shape", AttributeError)
    cdef NDArray view = array.reshape(shape)
    if get_base(view) is not get_base(array):
        raise AttributeError(f"shape: strides {array.strides} cannot take the shape {view.shape} in place; use reshape")
    return set_header(array, &view.tensor)


cdef int resize_in_place(NDArray array, object shape, Size references, bint checks) except -1:
    check_reshapable(array, "resize", ValueError)
    if not (is_contiguous(&array.tensor) or is_fortran(&array.tensor)):
        raise ValueError(f"resize: the array must be contiguous, got strides {array.strides}; use nd.resize")
    cdef NDArray made = new_filled("resize", shape, 0.0, array.dtype, "F" if is_only_fortran(&array.tensor) else "C")
    cdef Size size = size_of(&array.tensor), wanted = size_of(&made.tensor), width = itemsize(made.tensor.dtype)
    if size == wanted:
        made.tensor.data = array.tensor.data
        return set_header(array, &made.tensor)
    if array.owner is not None or array.read_only:
        raise ValueError("resize: the array must own its memory and be writable, got a view or a read-only one")
    if checks and references > 2:  # a name, and this call
        raise ValueError("resize: nothing else may refer to the array; use nd.resize, or pass refcheck=False")
    cdef NDArray old = new_object()
    if not made.memory:  # views may still use the array's inline data
        made.tensor.data = made.memory = allocate(wanted * width)
        if not made.memory:
            raise MemoryError(f"resize: cannot allocate shape {shape}")
        memset(made.memory, 0, wanted * width)
    if references > (1 if PY_VERSION_HEX >= 0x030E0000 else 2):  # from Python 3.14, a call may borrow its reference
        weakref.finalize(array, id, old).atexit = False  # a view or another thread may still use the old memory
    memcpy(made.memory, array.tensor.data, min(size, wanted) * width)
    set_header(array, &made.tensor)
    old.memory, array.memory, made.memory = array.memory, made.memory, NULL
    note_write(array)
    return 0
