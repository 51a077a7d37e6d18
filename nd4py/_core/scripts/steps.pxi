# Machine code as a step of a plan. It gets copies of the inputs that it writes, unless nothing else needs them.

cdef enum:
    RECURSION_LIMIT = 1000  # Python's own cannot be read without the GIL


@cython.final
cdef class CompiledStep(Subroutine):
    """`inputs` and `results` have the layout of each number, array and generator, in the order of their words.

    A generator is fed as its counter. The outputs are the results, and then the inputs that are `written`.
    """

    cdef Executable executable
    cdef int64* inputs
    cdef int64* results
    cdef int64* written  # a flag for each input
    cdef Size argument_words, result_count
    cdef bint calls_python

    def __init__(self, str name, Executable executable not None, inputs, Size argument_words, results, written):
        self.name, self.c_name, self.entry, self.executable = name, name.encode(), run_compiled_step, executable
        self.inputs, self.results = copy_codes(sum(inputs, [])), copy_codes(sum(results, []))
        self.written = copy_codes([place in written for place in range(len(inputs))])
        self.argument_words, self.result_count = argument_words, len(results)
        self.calls_python = any([function is not None for function, _ in executable.functions])

    def __dealloc__(self):
        PyMem_Free(self.inputs)
        PyMem_Free(self.results)
        PyMem_Free(self.written)


cdef int pack_input(Call* call, const Tensor* x, char** buffer, int order, bint copies, int64* words) noexcept nogil:
    """Write the words of an array in the order that the code expects. A copy takes the place of `buffer`."""
    cdef Tensor own = Tensor(x.data, <Size*>words + 2, <Size*>words + 2 + x.rank, x.rank, x.dtype)
    cdef Size size = itemsize(x.dtype)
    cdef int axis
    memcpy(own.shape, x.shape, x.rank * sizeof(Size))
    memcpy(own.strides, x.strides, x.rank * sizeof(Size))
    if copies or (not is_contiguous(x) if order == ROW_MAJOR else order >= 0 and x.strides[order] != size):
        if plan_output(call, &own, NULL) < 0:
            return -1
        if order >= 0:
            own.strides[order], size = size, size * own.shape[order]
        for axis in range(x.rank - 1, -1, -1):
            if axis != order:
                own.strides[axis], size = size, size * own.shape[axis]
        own.data = allocate_output(call, &own, size)
        if not own.data:
            return -1
        copy_tensor(call, &own, x)
        release(buffer[0])
        buffer[0] = own.data
    words[0], words[1] = <int64>buffer[0], <int64>own.data
    return -1 if call.error else 0


cdef int pack_inputs(CompiledStep step, Call* call, char** buffers, int64* words) noexcept nogil:
    cdef const int64* codes = step.inputs
    cdef const Tensor* x
    cdef int64 counter[4]
    cdef Size index
    cdef bint is_own, copies
    for index in range(call.input_count):
        x = call.inputs[index]
        is_own = buffers[index] != NULL and is_unique(buffers[index]) and is_contiguous(x)
        if codes[0] == NUMBER:
            words[0] = 0
            memcpy(words, x.data, itemsize(x.dtype))
        elif codes[0] == SOURCE:
            if pack_input(call, x, &buffers[index], ROW_MAJOR, not is_own, counter) < 0:
                return -1
            words[0], words[1] = 0, counter[1]
        else:
            copies = not is_own if step.written[index] else step.calls_python and buffers[index] == NULL
            if pack_input(call, x, &buffers[index], codes[3], copies, words) < 0:
                return -1
        codes, words = codes + count_codes(codes), words + count_words(codes)
    return 0


cdef inline void set_output(Tensor* out, const Tensor* x) noexcept nogil:
    cdef int axis
    out.data = x.data
    for axis in range(x.rank):  # a scalar has no shape to copy from
        out.shape[axis], out.strides[axis] = x.shape[axis], x.strides[axis]


cdef void unpack_outputs(CompiledStep step, Call* call, char** buffers, int64* inputs, int64* words) noexcept nogil:
    cdef const int64* codes = step.results
    cdef char** outputs = buffers + call.input_count
    cdef Tensor x
    cdef Size index, place = step.result_count
    cdef bint is_number
    for index in range(step.result_count):
        is_number = codes[0] == NUMBER
        outputs[index] = allocate_output(call, call.outputs[index], MAX_ITEM) if is_number else <char*>words[0]
        x = read_tensor(&codes, &words)
        if is_number and outputs[index]:
            x.data = <char*>memcpy(outputs[index], x.data, itemsize(x.dtype))
        set_output(call.outputs[index], &x)
    codes = step.inputs
    for index in range(call.input_count):
        if step.written[index]:
            x = Tensor(<char*>inputs[1], <Size*>inputs + 2, <Size*>inputs + 2 + codes[2], codes[2], codes[1])
            set_output(call.outputs[place], &x)
            outputs[place], buffers[index], place = buffers[index], NULL, place + 1
        codes, inputs = codes + count_codes(codes), inputs + count_words(codes)


cdef int fail_with_exception(Call* call, Run* run) noexcept with gil:
    try:
        return fail_with(call, take_exception(run))
    except BaseException as error:
        return fail_with(call, error)


cdef int pass_failure(Call* call, Run* run) noexcept nogil:
    """A caller from C gets an error of the engine's kinds, which needs no GIL."""
    cdef const Failure* failure = &run.failure
    cdef const SiteData* site = &run.sites[failure.site]
    cdef const int64* numbers = run.failure.details
    cdef char* text
    if run.poll.listens or failure.error == PYTHON_ERROR:
        return fail_with_exception(call, run)
    if not failure.error:
        return fail(
            call, site.error, site.format, numbers[site.shown[0]], numbers[site.shown[1]], numbers[site.shown[2]]
        )
    text = scratch_alloc(call, sizeof(failure.message), 1)
    return fail(call, failure.error, "%s", strcpy(text, failure.message)) if text else -1


cdef int run_compiled_step(void* subroutine, Call* call, char** buffers, InterruptPoll* poll) noexcept nogil:
    cdef int64 words[MAX_WORDS]
    cdef int64 results[MAX_WORDS]
    cdef Run run
    cdef Size index
    if pack_inputs(<CompiledStep>subroutine, call, buffers, words) == 0:
        (<CompiledStep>subroutine).executable.begin(
            &run, words + (<CompiledStep>subroutine).argument_words, RECURSION_LIMIT
        )
        run.poll = poll[0]
        if (<CompiledStep>subroutine).executable.entry(&run, 0, words, results) < 0:
            pass_failure(call, &run)
        else:
            unpack_outputs(<CompiledStep>subroutine, call, buffers, words, results)
        poll[0] = run.poll
    for index in range(call.input_count):
        release(buffers[index])
    return -1 if call.error else 0
