# The eager executor: infer, allocate, execute.

cdef enum:
    FEW = 8

cdef enum:  # how an op was called; all but op objects may cast a result to the type of `out`
    AS_OBJECT, AS_FUNCTION, AS_OPERATOR, IN_PLACE

cdef struct Placement:
    PyObject** inputs
    PyObject** results

cdef struct Execution:
    Call call
    Tensor* few_inputs[FEW]
    Tensor* one_output
    TensorStorage one_result


cdef inline int begin_execution(Execution* e, Op op, Size count, const Attr* attrs) except -1:
    """Allocate the tensors of a call, which the caller must end."""
    cdef Call* call = &e.call
    begin_call(call, &op.kernel.primitive, op.c_name)
    call.attrs, call.input_count, call.inputs = attrs, count, e.few_inputs
    if count > FEW:
        call.inputs = <Tensor**>scratch_alloc(call, count, sizeof(Tensor*))
    return raise_error(call) if prepare_outputs(call, &e.one_result, &e.one_output, 1) < 0 else 0


cdef inline bint is_large(Tensor** tensors, Size count) noexcept:
    cdef Size index, total = 0
    for index in range(count):
        total += min(size_of(tensors[index]), GIL_WORK + 1)
    return total > GIL_WORK


cdef inline int run_stage(Stage stage, Call* call, bint large) except -1:
    cdef int result
    if large:
        with nogil:
            result = stage(call)
    else:
        result = stage(call)
    return raise_error(call) if result < 0 else result


cdef int keep_headers(Call* call, Tensor** tensors, Size count) except -1:
    cdef TensorStorage* kept = <TensorStorage*>scratch_alloc(call, count, sizeof(TensorStorage))
    cdef Size index
    for index in range(count if kept else 0):
        tensors[index] = keep_header(&kept[index], tensors[index])
    return 0 if kept else raise_error(call)


cdef inline int run_kernel(Call* call) except -1:
    cdef bint large = is_large(call.outputs, call.output_count) or is_large(call.inputs, call.input_count)
    if large:
        keep_headers(call, call.inputs, call.input_count)
        keep_headers(call, call.outputs, call.output_count)
    return run_stage(call.primitive.execute, call, large)


cdef inline NDArray make_output(Call* call, Size index, PyObject** inputs, bint viewed):
    """A result with no axes is a scalar, but an op that may give a view keeps an array an array."""
    cdef Tensor* out = call.outputs[index]
    cdef bint scalar = out.rank == 0 and (not call.primitive.view or get_state(<NDArray>inputs[0]) & SCALAR)
    cdef NDArray array
    if viewed and scalar:
        return copy_element(out.data, out.dtype, SCALAR)
    if viewed:
        array = new_view(<NDArray>inputs[0], out)
        array.read_only |= call.primitive.flags & READ_ONLY_VIEW != 0
        return array
    array = new_array(call, out, call.layout)
    call.outputs[index] = &array.tensor
    return make_scalar(array) if scalar else array


cdef int place_array(Call* call, Size index, bint is_view, Placement* placement) except -1:
    cdef NDArray array = make_output(call, index, placement.inputs, is_view)
    Py_INCREF(array)
    placement.results[index] = <PyObject*>array
    return 0


cdef inline int check_status(Call* call, int status) except -1:
    return raise_error(call) if status < 0 and not PyErr_Occurred() else status


cdef object produce(Call* call, PyObject** inputs):
    """Allocate and execute an inferred call. The driver runs with the GIL here, so its hooks may raise."""
    cdef PyObject* only = NULL
    cdef Placement placement = Placement(inputs, &only)
    result = None
    if call.primitive.outputs != 1 or call.primitive.count_outputs:
        result = PyTuple_New(call.output_count)
        placement.results = PySequence_Fast_ITEMS(result)
    cdef int status = run_primitive(call, <PlaceOutput><void*>place_array, &placement, <Stage><void*>run_kernel)
    if only:
        result = <object>only
        Py_DECREF(result)
    check_status(call, status)
    return result


cdef inline int kind_of(int dtype) noexcept:
    """0 to 3 for bool, integer, float and complex."""
    return (dtype > BOOL) + is_inexact(dtype) + (dtype > FLOAT64)


cdef int check_arrays_disjoint(str name, tuple arrays) except -1:
    cdef bytes c_name = name.encode()
    cdef Call call
    cdef Size index
    begin_call(&call, NULL, c_name)
    cdef Tensor** tensors = <Tensor**>scratch_alloc(&call, len(arrays), sizeof(Tensor*))
    for index in range(len(arrays) if tensors else 0):
        tensors[index] = &(<NDArray>arrays[index]).tensor
    cdef int status = check_disjoint(&call, tensors, len(arrays)) if tensors else -1
    end_call(&call)
    return check_status(&call, status)


cdef inline tuple as_outputs(object out):
    return tuple(out) if isinstance(out, (list, tuple)) else (out,)


cdef inline str name_output(int style, Size index, Size count):
    return "the left operand" if style == IN_PLACE else "out" if count == 1 else f"output {index}"


cdef int check_output_type(str name, str what, int target, int dtype, int style) except -1:
    """The casts allowed are NumPy's "same_kind"."""
    if target != dtype and (
        style == AS_OBJECT or kind_of(target) < kind_of(dtype)
        or (is_unsigned(target) and is_integer(dtype) and not is_unsigned(dtype))
    ):
        hint = ", which cannot hold the result in place" if style == IN_PLACE else ""
        raise DataTypeError(f"{name}: {what} must be {DATA_TYPES[dtype]}, got {DATA_TYPES[target]}{hint}")
    return 0


cdef object make_scalar_error(str name, str what):
    return TypeError(f"{name}: {what} must be writable, got a scalar, which never changes; use nd.array")


cdef tuple check_outputs(str name, object out, Tensor** wanted, Size count, int style, bint broadcasts):
    """The caller's outputs as a tuple."""
    cdef tuple given = as_outputs(out)
    cdef const Tensor* x
    cdef Size index
    if len(given) != count:
        raise ValueError(f"{name}: needs {count} output arrays, got {len(given)}")
    for index in range(count):
        what = name_output(style, index, count)
        if type(given[index]) is not NDArray:
            raise TypeError(f"{name}: {what} must be an NDArray, got {type(given[index]).__name__}")
        x = &(<NDArray>given[index]).tensor
        if not (is_same_shape(x, wanted[index]) or (broadcasts and broadcasts_to(wanted[index], x))):
            raise ShapeError(f"{name}: {what} must have shape {shape_of(wanted[index])}, got {shape_of(x)}")
        check_output_type(name, what, x.dtype, wanted[index].dtype, style)
        if get_state(<NDArray>given[index]) & SCALAR:
            raise make_scalar_error(name, what)
        if (<NDArray>given[index]).read_only:
            raise ValueError(f"{name}: {what} must be writable, got a read-only array")
        note_write(<NDArray>given[index])
    if count > 1:
        check_arrays_disjoint(name, given)
    return given


cdef bint can_write_directly(const Call* call, const Tensor* out) noexcept nogil:
    cdef bint elementwise = call.primitive.flags & ELEMENTWISE
    cdef Size index
    if call.primitive.flags & UPDATES and has_same_elements(out, call.inputs[0]):
        for index in range(1, call.input_count):
            if may_overlap(out, call.inputs[index]):
                return False
        return True
    if call.primitive.view or not (is_contiguous(out) or (elementwise and not may_overlap_itself(out))):
        return False
    for index in range(call.input_count):
        if may_overlap(out, call.inputs[index]) and not (elementwise and has_same_elements(out, call.inputs[index])):
            return False
    return True


cdef int deliver(str name, object result, tuple given) except -1:
    cdef tuple results = result if type(result) is tuple else (result,)
    for array, value in zip(given, results):
        assign(array, value, name)
    return 0


cdef object produce_into(Op op, Call* call, PyObject** inputs, object out, int style):
    cdef bint elementwise = call.primitive.flags & ELEMENTWISE
    cdef tuple given = check_outputs(
        op.name, out, call.outputs, call.output_count, style, elementwise and style == AS_FUNCTION
    )
    cdef bint direct = True
    cdef const Tensor* to
    cdef Size index
    for index in range(call.output_count):
        to = &(<NDArray>given[index]).tensor
        direct = direct and (elementwise or to.dtype == call.outputs[index].dtype) and can_write_directly(call, to)
    if direct:
        for index in range(call.output_count):
            call.outputs[index] = &(<NDArray>given[index]).tensor
        run_kernel(call)
    else:
        deliver(op.name, produce(call, inputs), given)
    return given if call.primitive.outputs > 1 or call.primitive.count_outputs else given[0]


cdef object execute(Op op, PyObject** inputs, Size count, const Attr* attrs, object out, int style):
    """Run a primitive on NDArrays."""
    cdef Execution e
    cdef Call* call = &e.call
    cdef Size index
    cdef bint large
    try:
        begin_execution(&e, op, count, attrs)
        for index in range(count):
            call.inputs[index] = &(<NDArray>inputs[index]).tensor
        large = call.primitive.flags & READS_VALUES and is_large(call.inputs, count)
        if large:
            keep_headers(call, call.inputs, count)
        run_stage(call.primitive.infer, call, large)
        return produce(call, inputs) if out is None else produce_into(op, call, inputs, out, style)
    finally:
        if call.scratch_blocks:
            end_call(call)


cdef int describe_inputs(Op op, Call* call, list inputs) except -1:
    """An input is an NDArray, or a (dtype, shape) without values."""
    cdef TensorStorage* specs = <TensorStorage*>scratch_alloc(call, len(inputs), sizeof(TensorStorage))
    cdef TensorStorage* spec
    cdef Size index
    cdef int axis
    if not specs:
        raise_error(call)
    for index in range(len(inputs)):
        if type(inputs[index]) is NDArray:
            call.inputs[index] = &(<NDArray>inputs[index]).tensor
            continue
        dtype, shape = inputs[index]
        if len(shape) > MAX_RANK:
            raise ShapeError(f"{op.name}: an array has at most {MAX_RANK} dimensions, got {len(shape)}")
        spec = &specs[index]
        spec.tensor = Tensor(NULL, &spec.shape[0], &spec.strides[0], len(shape), get_dtype_code(dtype, op.name))
        for axis in range(len(shape)):
            spec.shape[axis], spec.strides[axis] = shape[axis], 0
        call.inputs[index] = &spec.tensor
    return 0


cdef list infer(Op op, list inputs, const Attr* attrs):
    """(dtype, shape) of each output."""
    cdef Execution e
    cdef Call* call = &e.call
    cdef Size index
    try:
        begin_execution(&e, op, len(inputs), attrs)
        describe_inputs(op, call, inputs)
        run_stage(call.primitive.infer, call, False)
        return [
            (DATA_TYPES[call.outputs[index].dtype], shape_of(call.outputs[index]))
            for index in range(call.output_count)
        ]
    finally:
        end_call(call)


cdef bint has_traced_output(object out) except -1:
    for target in as_outputs(out):
        if is_variable(resolve_write(target)):
            return True
    return False


cdef object write_traced(str name, tuple results, object out, int style, bint broadcasts):
    """As `write_outputs`, where a result or an output is traced."""
    cdef tuple given = as_outputs(out)
    cdef Size index, count = len(results)
    if not has_mode():
        raise GraphError(
            f"{name}: the variables of a SameDiff graph are never written to, nor into an array; leave out `out`"
        )
    if len(given) != count:
        raise ValueError(f"{name}: needs {count} output arrays, got {len(given)}")
    for index in range(count):
        what = name_output(style, index, count)
        if not isinstance(given[index], Operand):
            raise TypeError(f"{name}: {what} must be an NDArray, got {type(given[index]).__name__}")
        check_output_type(name, what, get_operand_dtype(given[index]), get_operand_dtype(results[index]), style)
    names = [name_output(style, index, count) for index in range(count)]
    call_mode("write_outputs", (name, names, given, results, broadcasts))
    return given


def write_outputs(str name, result, out, int style=AS_FUNCTION, bint broadcasts=False):
    """Copy a composite op's results into the caller's arrays, checked as a primitive's would be."""
    cdef tuple results = result if type(result) is tuple else (result,)
    if any([type(resolve_read(x)) is not NDArray for x in results]) or has_traced_output(out):
        given = write_traced(name, results, out, style, broadcasts)
        return given if type(result) is tuple else given[0]
    cdef Tensor** wanted = <Tensor**>PyMem_Malloc(len(results) * sizeof(Tensor*))
    cdef Size index
    if not wanted:
        raise MemoryError(f"{name}: cannot allocate {len(results)} outputs")
    try:
        for index in range(len(results)):
            wanted[index] = &(<NDArray>results[index]).tensor
        given = check_outputs(name, out, wanted, len(results), style, broadcasts)
    finally:
        PyMem_Free(wanted)
    deliver(name, result, given)
    return given if type(result) is tuple else given[0]
