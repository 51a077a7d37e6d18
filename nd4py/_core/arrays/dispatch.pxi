# Sends an op's operands to the executor, to its composition or to a graph.
# Python scalars are weak, as in NumPy 2: they take the type of the arrays beside them.

cdef inline bint is_weak(object value) except -1:
    return is_python_scalar(value) or (type(value) is not NDArray and getattr(value, "_weak", False))


cdef inline int operand_dtype(object value) except -1:
    if type(value) is NDArray:
        return (<NDArray>value).tensor.dtype
    return default_dtype(value) if is_python_scalar(value) else dtype_code(value.dtype, "")


cdef inline int beside_weak(int strong, int own) noexcept:
    """The type of arrays and a Python scalar together."""
    if kind_of(own) <= kind_of(strong):
        return strong
    return promote(strong, COMPLEX64) if is_float(strong) else own


def promoted_type(a, b, bint weak=False):
    """The common type of two; with `weak`, b is that of a Python scalar."""
    cdef int first = dtype_code(a, "promotion"), second = dtype_code(b, "promotion")
    return DATA_TYPES[beside_weak(first, second) if weak else promote(first, second)]


cdef inline int weak_dtype(Op op, object value, int own, int strong) except -1:
    if strong < 0:
        return own
    if kind_of(own) > kind_of(strong):
        return beside_weak(strong, own)
    if op.widens and is_integer(strong) and not (is_python_scalar(value) and fits(value, strong)):
        return own if not is_python_scalar(value) or fits(value, own) else FLOAT64
    return strong


cdef inline bint is_comparison(Op op) noexcept:
    return op.kernel is not None and op.kernel.primitive.flags & COMPARES != 0


cdef NDArray input_array(Op op, Size index, object value):
    try:
        return to_array(value, -1, op.name)
    except (TypeError, ValueError) as error:
        if index < len(op.names) and op.kinds[index] == INPUT:
            error.args = (f"{error} (in the argument {op.names[index]})",)
        raise


cdef list prepare_operands(Op op, PyObject** inputs, Size count):
    """Each input as an NDArray or a variable."""
    cdef list operands = [None] * count
    cdef Size index
    cdef int own, dtype, strong = -1, weak = BOOL
    for index in range(count):
        value = <object>inputs[index]
        if not (is_python_scalar(value) or isinstance(value, Operand)):
            value = input_array(op, index, value)
        if 0 <= op.promotes_from <= index and is_weak(value):
            weak = max(weak, operand_dtype(value))
        elif 0 <= op.promotes_from <= index:
            strong = promote(max(strong, BOOL), operand_dtype(value))
        operands[index] = value
    if (strong < 0 and weak > UINT64) or (strong == BOOL and is_integer(weak) and op.widens):
        strong = weak
    for index in range(count):
        value = operands[index]
        if is_weak(value):
            own = operand_dtype(value)
            dtype = weak_dtype(op, value, own, strong if 0 <= op.promotes_from <= index else -1)
            if type(value) is int and dtype == FLOAT64 and is_integer(strong) and is_comparison(op):
                value = float("inf" if value > 0 else "-inf")  # rounded, it could tie with an element
            if is_python_scalar(value):
                operands[index] = scalar_array(value, dtype, op.name)
            elif dtype != own:
                operands[index] = value._take_dtype(DATA_TYPES[dtype], op.name)
    return operands


cdef object dispatch_mixed(Op op, PyObject** inputs, Size count, PyObject** values, object out, int style):
    cdef list operands = prepare_operands(op, inputs, count)
    cdef bint weak = style == AS_OPERATOR  # only Python's own operators would give a Python scalar
    cdef Size index
    for value in operands:
        if type(value) is not NDArray:
            if out is not None:
                raise GraphError(f"{op.name}: a graph variable cannot be written into an array")
            for index in range(count):
                weak = weak and is_weak(<object>inputs[index])
            return value._apply(op, operands, normalise_attrs(op, values), weak)
    return dispatch(op, PySequence_Fast_ITEMS(operands), count, values, out, style)


cdef object dispatch(Op op, PyObject** inputs, Size count, PyObject** values, object out, int style):
    cdef Attr attrs[MAX_PARAMETERS]
    cdef int64 pool[ATTR_POOL]
    cdef Size index
    if op.promotes_from == 0 and count <= 2 and out is None and op.kernel is not None:
        result = run_small(op, <object>inputs[0], <object>inputs[count - 1])
        if result is not None:
            return result
    for index in range(count):
        if type(<object>inputs[index]) is not NDArray:
            return dispatch_mixed(op, inputs, count, values, out, style)
    if op.kernel is None:
        result = op.compute([<object>inputs[index] for index in range(count)], normalise_attrs(op, values))
        return result if out is None else write_outputs(op.name, result, out, style)
    if op.attr_count:
        encode_attrs(op, values, attrs, pool, ATTR_POOL)
    return execute(op, inputs, count, attrs, out, style)
