# What nearly every composition does with its arguments. In Python, each would cost more than a small op.

def check_integer(name, what, value, least=None, most=None):
    """Return the argument `what` of the function `name` as a Python integer."""
    try:
        number = PyNumber_Index(value)
    except TypeError:
        raise TypeError(f"{name}: {what} must be an integer, got {repr(value)[:80]}") from None
    if least is not None and number < least:
        raise ValueError(f"{name}: {what} must be at least {least}, got {number}")
    if most is not None and number > most:
        raise ValueError(f"{name}: {what} must be at most {most}, got {number}")
    return number


def check_axis(name, axis, ndim):
    """Return the axis counted from the front."""
    if type(axis) is not int and not hasattr(axis, "__index__"):
        raise TypeError(f"{name}: axis must be an integer, got {axis!r}")
    if not -ndim <= axis < ndim:
        raise AxisError(f"{name}: axis {axis} is out of range for {ndim} dimensions")
    return PyNumber_Index(axis) % ndim


def check_operand(str name, what, x, int least=0, most=None):
    """Return the argument `what` as an array or a variable, of `least` to `most` dimensions."""
    x = to_operand(x, -1, name)
    if x.ndim < least or (most is not None and x.ndim > most):
        count = f"at least {least}" if most is None else most if least == most else f"{least} to {most}"
        shape = tuple([size if size >= 0 else None for size in x._dims])
        raise ShapeError(f"{name}: {what} must have {count} dimensions, got shape {shape}")
    return x


cpdef object cast(x, dtype):
    """Return `x` in `dtype`, adding no op if it has that type."""
    return x if x.dtype is dtype else apply_with_attrs(operators.astype, x, (dtype, True))


cpdef object find_common_dtype(list values):
    """The type that operands, data types and Python numbers promote to. The numbers are weak."""
    cdef int strong = -1, weak = BOOL
    for x in values:
        if is_weak(x):
            weak = promote(weak, INT64 if type(x) is int else get_operand_dtype(x))
        else:
            strong = promote(max(strong, BOOL), get_dtype_code(x.dtype if isinstance(x, Operand) else x, ""))
    return DATA_TYPES[weak if strong < 0 else promote_weak(strong, weak)]


def promote_operands(str name, *values):
    """Return the operands of the function `name` in their common type; Python numbers are weak."""
    cdef list given = [x if is_python_scalar(x) else to_operand(x, -1, name) for x in values]
    dtype = find_common_dtype(given)
    return [cast(to_operand(x, get_dtype_code(dtype, name), name), dtype) for x in given]


def get_sizes(x, axes=None):
    """Return the sizes of some axes, by default of all. One that is unknown is (x, its axis)."""
    dims = x._dims
    chosen = range(len(dims)) if axes is None else axes
    return [dims[axis] if dims[axis] >= 0 else (x, axis % len(dims)) for axis in chosen]


cdef list NO_SOURCE = [asarray(False)]


def make_shape(sizes):
    """Return a shape token of this shape."""
    cdef list sources = [], dims = []
    for size in sizes:
        if isinstance(size, tuple):
            dims += len(sources), size[1]
            sources.append(size[0])
        else:
            dims += -1, size
    return operators.template.apply(sources or NO_SOURCE, (dims,))
