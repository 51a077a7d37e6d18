# Sends an op's operands to the executor, to its composition or to a graph.
# Python scalars are weak, as in NumPy 2: they take the type of the arrays beside them.

cdef inline bint is_weak(object value) except -1:
    return is_python_scalar(value) or (type(value) is not NDArray and getattr(value, "_weak", False))


cdef inline int get_operand_dtype(object value) except -1:
    if type(value) is NDArray:
        return (<NDArray>value).tensor.dtype
    return get_default_dtype(value) if is_python_scalar(value) else get_dtype_code(value.dtype, "")


cdef inline int promote_weak(int strong, int own) noexcept:
    """The type of arrays and a Python scalar together."""
    if kind_of(own) <= kind_of(strong):
        return strong
    return promote(strong, COMPLEX64) if is_float(strong) else own


def promote_dtypes(a, b, bint weak=False):
    """The common type of two; with `weak`, b is that of a Python scalar."""
    cdef int first = get_dtype_code(a, "promotion"), second = get_dtype_code(b, "promotion")
    return DATA_TYPES[promote_weak(first, second) if weak else promote(first, second)]


cdef inline int choose_weak_dtype(Op op, object value, int own, int strong) except -1:
    if strong < 0:
        return own
    if kind_of(own) > kind_of(strong):
        return promote_weak(strong, own)
    if op.widens and is_integer(strong) and not (is_python_scalar(value) and fits(value, strong)):
        return own if not is_python_scalar(value) or fits(value, own) else FLOAT64
    return strong


cdef inline bint is_comparison(Op op) noexcept:
    return op.kernel is not None and op.kernel.primitive.flags & COMPARES != 0


cdef object read_input(Op op, Size index, object value):
    try:
        return to_operand(value, -1, op.name)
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
            value = read_input(op, index, value)
        elif watch_count:
            value = resolve(value)
        if 0 <= op.promotes_from <= index and is_weak(value):
            weak = max(weak, get_operand_dtype(value))
        elif 0 <= op.promotes_from <= index:
            strong = promote(max(strong, BOOL), get_operand_dtype(value))
        operands[index] = value
    if (strong < 0 and is_inexact(weak)) or (strong == BOOL and is_integer(weak) and op.widens):
        strong = weak
    for index in range(count):
        value = operands[index]
        if is_weak(value):
            own = get_operand_dtype(value)
            dtype = choose_weak_dtype(op, value, own, strong if 0 <= op.promotes_from <= index else -1)
            if type(value) is int and dtype == FLOAT64 and is_integer(strong) and is_comparison(op):
                value = float("inf" if value > 0 else "-inf")  # rounded, it could tie with an element
            if is_python_scalar(value):
                operands[index] = make_scalar_array(value, dtype, op.name)
            elif dtype != own:
                operands[index] = value._take_dtype(DATA_TYPES[dtype], op.name)
    return operands


cdef inline bint has_view_stage(Op op) noexcept:
    return op.kernel is not None and op.kernel.primitive.view != NULL


cdef inline bint is_elementwise(Op op) noexcept:
    return op.kernel is not None and op.kernel.primitive.flags & ELEMENTWISE != 0


cdef object dispatch_watched(Op op, list operands, PyObject** values, object out, int style):
    """Run an op on arrays, and tell the mode of those that it read. Making a view reads nothing."""
    cdef Size index, first = has_view_stage(op) and out is None and not op.kernel.primitive.flags & READS_VALUES
    for index in range(first, len(operands)):
        resolve_read(operands[index])
    result = dispatch_arrays(op, PySequence_Fast_ITEMS(operands), len(operands), values, out, style)
    if first and get_base(<NDArray>as_outputs(result)[0]) is not get_base(<NDArray>operands[0]):
        resolve_read(operands[0])
    return result


cdef object dispatch_mixed(Op op, PyObject** inputs, Size count, PyObject** values, object out, int style):
    cdef list operands = prepare_operands(op, inputs, count)
    cdef bint weak = style == AS_OPERATOR  # only Python's own operators would give a Python scalar
    cdef Size index
    for value in operands:
        if type(value) is not NDArray:
            for index in range(count):
                weak = weak and is_weak(<object>inputs[index])
            arguments = op, operands, normalise_attrs(op, values), weak
            result = call_mode("apply", arguments) if has_mode() else value._apply(*arguments)
            break
    else:
        if not watch_count:
            return dispatch_arrays(op, PySequence_Fast_ITEMS(operands), count, values, out, style)
        if out is None or not has_traced_output(out):
            return dispatch_watched(op, operands, values, out, style)
        result = dispatch_watched(op, operands, values, None, style)
    if out is None:
        return result
    return write_outputs(op.name, result, out, style, is_elementwise(op) and style == AS_FUNCTION)


cdef object dispatch_arrays(Op op, PyObject** inputs, Size count, PyObject** values, object out, int style):
    cdef Attr attrs[MAX_PARAMETERS]
    cdef int64 pool[ATTR_POOL]
    cdef Size index
    if op.kernel is None:
        result = op.compute([<object>inputs[index] for index in range(count)], normalise_attrs(op, values))
        return result if out is None else write_outputs(op.name, result, out, style)
    if op.attr_count:
        encode_attrs(op, values, attrs, pool, ATTR_POOL)
    return execute(op, inputs, count, attrs, out, style)


cdef object dispatch(Op op, PyObject** inputs, Size count, PyObject** values, object out, int style):
    cdef Size index
    if may_check_errors:
        check_errors(op, inputs, count, values)
    if watch_count:
        for index in range(count):
            if out is not None or is_watched(<object>inputs[index]):
                return dispatch_mixed(op, inputs, count, values, out, style)
    if op.promotes_from == 0 and count <= 2 and op.kernel is not None:
        result = run_fast_path(op, inputs[0], inputs[count - 1], count == 1, NULL if out is None else <PyObject*>out)
        if result is None and count == 2 and not (is_array(inputs[0]) and is_array(inputs[1])):
            first, second = convert_numpy_scalar(<object>inputs[0]), convert_numpy_scalar(<object>inputs[1])
            if out is None and (<PyObject*>first != inputs[0] or <PyObject*>second != inputs[1]):
                result = run_fast_path(op, <PyObject*>first, <PyObject*>second, False, NULL)
        if result is not None:
            return result
    for index in range(count):
        if type(<object>inputs[index]) is not NDArray:
            return dispatch_mixed(op, inputs, count, values, out, style)
    return dispatch_arrays(op, inputs, count, values, out, style)
