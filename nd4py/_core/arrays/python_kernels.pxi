# Primitives whose stages are Python functions, for users' ops and for what SciPy offers only to Python.

cdef int infer_in_python(Call* call) noexcept with gil:
    cdef PythonKernel kernel = <PythonKernel>call.primitive.data
    cdef Tensor* out
    cdef Size index
    cdef int axis
    try:
        specs = [kernel.shown(call.inputs[index], call) for index in range(call.input_count)]
        for index, (dtype, dims) in enumerate(kernel.results(kernel.infer, specs, call)):
            if len(dims) > MAX_RANK:
                raise ShapeError(f"{kernel.op.name}: an array has at most {MAX_RANK} dimensions, got {len(dims)}")
            out = call.outputs[index]
            out.dtype, out.rank = get_dtype_code(dtype, kernel.op.name), len(dims)
            for axis in range(out.rank):
                out.shape[axis] = dims[axis]
    except BaseException as error:
        return fail_with(call, error)
    return check_sizes_known(call)


cdef int check_fits(str name, NDArray result, int dtype) except -1:
    """A float may be rounded to the inferred type; nothing else may change."""
    cdef int own = result.tensor.dtype
    if own == dtype or size_of(&result.tensor) == 0:
        return 0
    if kind_of(own) > kind_of(dtype):
        raise DataTypeError(f"{name}: the result must be {DATA_TYPES[dtype]}, as inferred, got {result.dtype}")
    if is_integer(dtype) and (result.astype(DATA_TYPES[dtype]) != result).any():
        raise OverflowError(
            f"{name}: the result must fit {DATA_TYPES[dtype]}, got values from {result.min()} to {result.max()}"
        )
    return 0


cdef int execute_in_python(Call* call) noexcept with gil:
    cdef PythonKernel kernel = <PythonKernel>call.primitive.data
    cdef NDArray array
    cdef Tensor* out
    cdef Size index
    try:
        # Copies, since a traceback or a cache could keep a view after a plan has freed its buffer.
        inputs = [
            new_copy(call.inputs[index], call.inputs[index].dtype, False, call.name)
            for index in range(call.input_count)
        ]
        for index, result in enumerate(kernel.results(kernel.execute, inputs, call)):
            array, out = to_array(result, -1, kernel.op.name), call.outputs[index]
            if not is_same_shape(&array.tensor, out):
                raise ShapeError(f"{kernel.op.name}: the result must have shape {shape_of(out)}, got {array.shape}")
            check_fits(kernel.op.name, array, out.dtype)
            copy_into(out, &array.tensor, call.name)
    except BaseException as error:
        return fail_with(call, error)
    return 0


@cython.final
cdef class PythonKernel(Kernel):
    """`infer(*specs, **attributes)` maps a (dtype, dims) per input to one per output; a size below 0
    is unknown. `execute(*arrays, **attributes)` gets contiguous copies, which it may overwrite, and
    its results are cast to the inferred types. With several `outputs`, both return a sequence.
    With `reads_values`, `infer` gets a copy of each input whose values are known, in place of its spec.
    """

    cdef object infer, execute
    cdef Op op

    def __init__(self, infer, execute, int outputs=1, bint reads_values=False):
        cdef int flags = READS_VALUES if reads_values else 0
        self.infer, self.execute = infer, execute
        self.primitive = Primitive(infer_in_python, NULL, execute_in_python, NULL, outputs, flags, <void*>self)

    def _bind(self, Op op) -> None:
        self.op = op

    cdef object shown(self, const Tensor* x, const Call* call):
        if x.data and self.primitive.flags & READS_VALUES:
            return new_copy(x, x.dtype, False, call.name)
        return DATA_TYPES[x.dtype], shape_of(x)

    cdef list results(self, object stage, list inputs, const Call* call):
        names = [self.op.names[self.op.attr_places[index]] for index in range(self.op.attr_count)]
        found = stage(*inputs, **dict(zip(names, decode_attrs(self.op, call.attrs))))
        cdef list results = list(found) if call.output_count > 1 and isinstance(found, (list, tuple)) else [found]
        if len(results) != call.output_count:
            raise ValueError(f"{self.op.name}: must give {call.output_count} results, got {len(results)}")
        return results
