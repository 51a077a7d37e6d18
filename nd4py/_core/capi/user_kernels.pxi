# Primitives whose shape rule and kernel are another extension's C functions.

ctypedef int (*UserRule)(Call* call, Tensor** inputs) noexcept nogil
ctypedef int (*UserKernel)(Call* call, Tensor** inputs, Tensor** outputs) noexcept nogil

cdef struct ExternalKernelArgs:
    UserRule rule
    UserKernel kernel
    void* context
    bint reads_values
    const char* names[MAX_PARAMETERS]  # of the inputs, then of the settings
    int kinds[MAX_PARAMETERS]
    int inputs
    int parameters


cdef int show_inputs(Call* call, TensorStorage* shown, Tensor** pointers, bint values) noexcept nogil:
    """Give contiguous values or none, and -1 for every size that is not known."""
    cdef const Tensor* x
    cdef Tensor* to
    cdef Size index
    cdef int axis
    for index in range(call.input_count):
        x, to = call.inputs[index], &shown[index].tensor
        to[0] = Tensor(NULL, &shown[index].shape[0], &shown[index].strides[0], x.rank, x.dtype)
        pointers[index] = to
        for axis in range(x.rank):
            to.shape[axis], to.strides[axis] = max(x.shape[axis], UNKNOWN), 0
        if values and x.data:
            to.data = make_contiguous(call, x, x.dtype)
            if not to.data or plan_output(call, to, NULL) < 0:
                return -1
    return 0


cdef int infer_outside(Call* call) noexcept nogil:
    cdef const ExternalKernelArgs* outside = <const ExternalKernelArgs*>call.primitive.data
    cdef TensorStorage shown[MAX_PARAMETERS]
    cdef Tensor* inputs[MAX_PARAMETERS]
    cdef Size index
    if show_inputs(call, shown, inputs, outside.reads_values) < 0:
        return -1
    for index in range(call.output_count):
        call.outputs[index].dtype, call.outputs[index].data = -1, NULL
    if outside.rule(call, inputs):
        return note_exception(call)
    for index in range(call.output_count):
        if call.outputs[index].dtype < 0:
            return fail(
                call, VALUE_ERROR, "the shape rule must set all %d outputs, got none for %d", call.output_count, index
            )
    return check_sizes_known(call)


cdef int execute_outside(Call* call) noexcept nogil:
    cdef const ExternalKernelArgs* outside = <const ExternalKernelArgs*>call.primitive.data
    cdef TensorStorage shown[MAX_PARAMETERS]
    cdef Tensor* inputs[MAX_PARAMETERS]
    if show_inputs(call, shown, inputs, True) < 0:
        return -1
    return note_exception(call) if outside.kernel(call, inputs, call.outputs) else 0


@cython.final
cdef class ExternalKernel(Kernel):
    """A kernel from another extension, for `nd.register_op`."""

    cdef ExternalKernelArgs outside
    cdef list names

    def _bind(self, Op op) -> None:
        cdef int place, inputs = len(op.names) - op.attr_count
        if self.names is not None:
            raise ValueError(f"register_op: {op.name} needs a kernel of its own, got another op's")
        if inputs != self.outside.inputs:
            raise ValueError(f"register_op: inputs must have {self.outside.inputs} names, as the kernel, got {inputs}")
        self.names = [name.encode() for name in op.names]
        self.outside.parameters = len(self.names)
        for place in range(len(self.names)):
            self.outside.names[place], self.outside.kinds[place] = <bytes>self.names[place], op.kinds[place]


cdef object make_kernel(UserRule rule, UserKernel kernel, int inputs, int outputs, int flags, void* context):
    if not rule or not kernel:
        raise ValueError("make_kernel: needs a shape rule and a kernel, got NULL")
    if not 1 <= inputs <= MAX_PARAMETERS or outputs < 1:
        raise ValueError(
            f"make_kernel: needs 1 to {MAX_PARAMETERS} inputs and at least 1 output, got {inputs} and {outputs}"
        )
    if flags & ~RULE_READS_VALUES:
        raise ValueError(f"make_kernel: flags must be 0 or READS_VALUES, got {flags}")
    cdef ExternalKernel made = ExternalKernel()
    made.outside.rule, made.outside.kernel, made.outside.context = rule, kernel, context
    made.outside.reads_values, made.outside.inputs = flags & RULE_READS_VALUES, inputs
    made.primitive = Primitive(infer_outside, NULL, execute_outside, NULL, outputs, READS_VALUES, &made.outside)
    return made


# What a user's rule or kernel may call. A failure is raised at once, on a copy of the call, since
# the user's code may yet catch it.

cdef int require(Call* call, int index, int dtype, int rank) except -1 nogil:
    cdef Call failing = call[0]
    if not 0 <= index < call.input_count:
        fail(&failing, INDEX_ERROR, "require: input must be in [0, %d), got %d", call.input_count, index)
    else:
        check_kind(
            &failing, (<const ExternalKernelArgs*>call.primitive.data).names[index], call.inputs[index], dtype, rank
        )
    return raise_failure(&failing) if failing.error else 0


cdef int set_output(Call* call, int index, int dtype, int rank, const Size* shape) except -1 nogil:
    cdef Call failing = call[0]
    cdef int axis
    if not 0 <= index < call.output_count:
        fail(&failing, INDEX_ERROR, "set_output: output must be in [0, %d), got %d", call.output_count, index)
    elif call.outputs[index].data:
        fail(&failing, VALUE_ERROR, "set_output: is for the shape rule, got a call from the kernel")
    else:
        check_spec(&failing, dtype, rank, shape, -LARGEST - 1)
    if failing.error:
        return raise_failure(&failing)
    call.outputs[index].dtype, call.outputs[index].rank = dtype, rank
    for axis in range(rank):
        call.outputs[index].shape[axis] = max(shape[axis], UNKNOWN)
    return 0


cdef const Attr* setting(Call* call, const char* name, int kinds, const char* what) except NULL nogil:
    cdef const ExternalKernelArgs* outside = <const ExternalKernelArgs*>call.primitive.data
    cdef Call failing = call[0]
    cdef int place
    for place in range(outside.inputs, outside.parameters):
        if name and strcmp(outside.names[place], name) == 0 and kinds >> outside.kinds[place] & 1:
            return &call.attrs[place - outside.inputs]
    fail(&failing, VALUE_ERROR, "has no setting of %s called '%s'", what, name if name else <const char*>"")
    raise_failure(&failing)


cdef int64 integer_setting(Call* call, const char* name) except? -1 nogil:
    return setting(call, name, 1 << INTEGER | 1 << FLAG | 1 << DATA_TYPE, "an integer, a bool or a data type").value


cdef double real_setting(Call* call, const char* name) except? -1 nogil:
    return setting(call, name, 1 << REAL, "a float").real


cdef const int64* integers_setting(Call* call, const char* name, Size* count) except NULL nogil:
    cdef const Attr* attr = setting(call, name, 1 << INTEGERS, "integers")
    count[0] = attr.count
    return attr.items


cdef const char* text_setting(Call* call, const char* name) except NULL nogil:
    return setting(call, name, 1 << TEXT, "text").text


cdef void* context_of(Call* call) noexcept nogil:
    return (<const ExternalKernelArgs*>call.primitive.data).context


cdef void** state(Call* call) noexcept nogil:
    return &call.state


cdef void* scratch(Call* call, Size size) except NULL nogil:
    cdef Call own
    cdef char* memory = NULL
    begin_call(&own, NULL, call.name)
    if size < 0:
        fail(&own, VALUE_ERROR, "scratch: bytes must be at least 0, got %d", size)
    else:
        memory = scratch_alloc(&own, size, 1)
    if not memory:
        raise_failure(&own)
    # Several tasks may ask at once.
    own.scratch_blocks.next = <Block*>exchange(<void**>&call.scratch_blocks, own.scratch_blocks)
    return memory
