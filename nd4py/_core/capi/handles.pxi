# An op handle holds a primitive with its settings, or else a function that is compiled to a plan
# for each set of input shapes. nd4py/_capi.py does the looking up and the compiling.

cdef enum:
    RESIDENT_PLANS = 64  # found without the GIL; those beyond are in a bounded cache that needs it

cdef struct PlanEntry:  # a plan, with the inputs that it is for
    PlanEntry* next
    void* owner  # the Compiled that holds this
    void* plan
    Size input_count
    Size* signature  # the dtype, the rank and the sizes of each input
    Size feed_count
    Size* places  # of each feed among the inputs, or -1
    Tensor** stored  # the feeds that are no inputs: a graph's variables
    Size output_count
    Size* known  # for inference: the dtype, the rank and the sizes of each output; NULL if data decides

cdef struct Handle:
    void* owner  # the Prepared that holds this
    const char* name
    const Primitive* primitive
    const Variant** exact
    Attr* attrs
    Size singles  # inputs, before any equally long lists of them
    Size lists
    PlanEntry* entries  # only ever grows, at its front

cdef object find_in_python, trace_function, trace_graph


def install(find_op, compile_function, compile_graph) -> None:
    """Take the functions of the layers above."""
    global find_in_python, trace_function, trace_graph
    find_in_python, trace_function, trace_graph = find_op, compile_function, compile_graph


cdef void* allocate_items(Size count, Size size) except NULL:
    cdef void* memory = malloc(count * size + 1)
    if not memory:
        raise MemoryError(f"cannot allocate {count} parts of an op")
    return memory


cdef Size* flatten_specs(specs) except NULL:
    cdef list numbers = [n for dtype, shape in specs for n in (get_dtype_code(dtype, ""), len(shape), *shape)]
    cdef Size* flat = <Size*>allocate_items(len(numbers), sizeof(Size))
    cdef Size index
    for index in range(len(numbers)):
        flat[index] = numbers[index]
    return flat


@cython.final
cdef class CompiledPlan:
    """`sources` holds, for each feed of `plan`, an input's place or an array."""

    cdef PlanEntry entry
    cdef object plan
    cdef list sources

    def __cinit__(self, specs, plan, list sources):
        cdef PlanEntry* e = &self.entry
        cdef Size index
        results = plan.result_specs()
        self.plan, self.sources = plan, sources
        e.owner, e.plan = <void*>self, <void*>plan
        e.input_count, e.feed_count, e.output_count = len(specs), len(sources), len(results)
        e.signature = flatten_specs(specs)
        e.places = <Size*>allocate_items(e.feed_count, sizeof(Size))
        e.stored = <Tensor**>allocate_items(e.feed_count, sizeof(Tensor*))
        for index, source in enumerate(sources):
            e.places[index] = -1 if type(source) is NDArray else source
            e.stored[index] = &(<NDArray>source).tensor if type(source) is NDArray else NULL
        if min([size for _, shape in results for size in shape], default=0) >= 0:
            e.known = flatten_specs(results)

    def __dealloc__(self):
        free(self.entry.signature)
        free(self.entry.places)
        free(self.entry.stored)
        free(self.entry.known)


@cython.final
cdef class PreparedOp:
    cdef Handle handle
    cdef bytes name
    cdef object source  # an op and its settings, or what gives (plan, sources) for the inputs' specs
    cdef list resident  # the owners of the handle's entries

    def __cinit__(self, str name, source):
        self.name, self.source, self.resident = name.encode(), source, []
        self.handle.owner, self.handle.name = <void*>self, self.name
        if type(source) is tuple:
            self.encode(source[0], source[1])

    cdef int encode(self, Op op, tuple attrs) except -1:
        cdef Handle* h = &self.handle
        cdef Size capacity = sum([len(value) for value in attrs if type(value) is tuple])
        kinds = [parameter.kind for parameter in op.parameters if parameter.is_input]
        h.singles = kinds.count("input")
        h.lists = len(kinds) - h.singles
        h.attrs = <Attr*>allocate_items(len(attrs) * sizeof(Attr) + capacity * 8, 1)
        h.primitive, h.exact = &op.kernel.primitive, &op.kernel.exact[0]
        return encode_attrs(op, PySequence_Fast_ITEMS(attrs), h.attrs, <int64*>(h.attrs + len(attrs)), capacity)

    def __dealloc__(self):
        free(self.handle.attrs)


cdef Handle* new_handle(object found) except NULL:
    cdef PreparedOp prepared = PreparedOp(*found)
    Py_INCREF(prepared)
    return &prepared.handle


cdef Handle* find_op(const char* name, PyObject* settings) except NULL:
    if not name:
        raise ValueError("find_op: needs a name, got NULL")
    return new_handle(find_in_python(name.decode(errors="replace"), <object>settings if settings else None))


cdef Handle* compile_function(object function) except NULL:
    return new_handle(trace_function(function))


cdef Handle* compile_graph(object graph, object inputs, object outputs) except NULL:
    return new_handle(trace_graph(graph, inputs, outputs))


cdef void free_op(Handle* handle) noexcept:
    if handle:
        Py_XDECREF(<PyObject*>handle.owner)


cdef inline bint is_for(const PlanEntry* entry, const Call* call) noexcept nogil:
    cdef const Size* signature = entry.signature
    cdef const Tensor* x
    cdef Size index
    cdef int axis
    if entry.input_count != call.input_count:
        return False
    for index in range(call.input_count):
        x = call.inputs[index]
        if signature[0] != x.dtype or signature[1] != x.rank:
            return False
        for axis in range(x.rank):
            if signature[2 + axis] != x.shape[axis]:
                return False
        signature += 2 + x.rank
    return True


cdef inline PlanEntry* find_entry(Handle* handle, const Call* call) noexcept nogil:
    cdef PlanEntry* entry = <PlanEntry*>atomic_load(<Size*>&handle.entries)
    while entry and not is_for(entry, call):
        entry = entry.next
    return entry


cdef PlanEntry* compile_entry(Handle* handle, Call* call, bint* is_temporary) noexcept with gil:
    """NULL after `fail`. An entry that is `is_temporary` must be released."""
    cdef PreparedOp prepared = <PreparedOp>handle.owner
    cdef CompiledPlan compiled
    cdef PlanEntry* entry
    cdef Size index
    try:
        specs = tuple([
            (BY_CODE[call.inputs[index].dtype], shape_of(call.inputs[index])) for index in range(call.input_count)
        ])
        compiled = CompiledPlan(specs, *prepared.source(specs))
        with cython.critical_section(prepared):  # no Python runs in it, so with a GIL it is atomic too
            entry = find_entry(handle, call)  # another thread may have been quicker
            if not entry and len(prepared.resident) < RESIDENT_PLANS:
                prepared.resident.append(compiled)
                entry = &compiled.entry
                entry.next = <PlanEntry*>atomic_load(<Size*>&handle.entries)
                atomic_store(<Size*>&handle.entries, <Size>entry)
        if entry:
            return entry
        Py_INCREF(compiled)
        is_temporary[0] = True
        return &compiled.entry
    except BaseException as error:
        fail_with(call, error)
        return NULL


cdef void release_entry(PlanEntry* entry) noexcept with gil:
    Py_XDECREF(<PyObject*>entry.owner)


cdef int run_entry(const PlanEntry* entry, Call* call, Tensor** outputs, Spec* specs) noexcept nogil:
    cdef Size index, count = entry.output_count
    cdef Tensor** feeds = <Tensor**>scratch_alloc(call, entry.feed_count + count, sizeof(Tensor*))
    cdef Tensor** results = feeds + entry.feed_count
    cdef Call steps
    if not feeds:
        return status_of(call)
    for index in range(entry.feed_count):
        feeds[index] = entry.stored[index] if entry.places[index] < 0 else call.inputs[entry.places[index]]
    cdef void* frame = begin_run(entry.plan, feeds, &steps)
    cdef int status = status_of(&steps)
    if status == 0:
        for index in range(count):
            results[index] = result_of(entry.plan, frame, index)
        if specs:
            describe_results(results, specs, count)
        elif check_outputs(call, results, outputs, count) < 0:
            status = status_of(call)
        else:
            status = deliver(call, results, outputs, count)
    end_run(entry.plan, frame, &steps)
    return status


cdef int use_plan(Handle* handle, Call* call, Tensor** outputs, Spec* specs, Size count) noexcept nogil:
    cdef PlanEntry* entry = find_entry(handle, call)
    cdef const Size* known
    cdef bint is_temporary = False
    cdef int status = 0
    cdef Size index
    if not entry:
        entry = compile_entry(handle, call, &is_temporary)
    if not entry or check_count(call, "outputs", entry.output_count, count) < 0:
        status = status_of(call)
    elif specs and entry.known:
        known = entry.known
        for index in range(count):
            specs[index].dtype, specs[index].rank = known[0], known[1]
            memcpy(specs[index].shape, known + 2, known[1] * sizeof(Size))
            known += 2 + known[1]
    else:
        status = run_entry(entry, call, outputs, specs)
    if is_temporary:
        release_entry(entry)
    return status


cdef int check_inputs(const Handle* handle, Call* call) noexcept nogil:
    cdef Size index, listed = call.input_count - handle.singles
    if call.input_count < 0 or (call.input_count and not call.inputs):
        return fail(call, VALUE_ERROR, "needs a list of inputs, got NULL or a count of %d", call.input_count)
    for index in range(call.input_count):
        if not call.inputs[index] or not call.inputs[index].data:
            return fail(call, VALUE_ERROR, "input %d must be a tensor with values, got none", index)
    if handle.primitive and not handle.lists:
        return check_count(call, "inputs", handle.singles, call.input_count)
    if handle.primitive != NULL and (listed <= 0 or listed % handle.lists != 0):
        return fail(
            call, VALUE_ERROR, "needs %d inputs and then %d equally long lists of them, got %d in all", handle.singles,
            handle.lists, call.input_count
        )
    return 0


cdef int use(
    Handle* handle, const Tensor** inputs, int input_count, Tensor** outputs, Spec* specs, int count
) noexcept nogil:
    """Infer into `specs`, or else run into `outputs`."""
    cdef TensorStorage storages[FEW_OUTPUTS]
    cdef Tensor* places[FEW_OUTPUTS]
    cdef Call call
    cdef int status = 0
    if not handle or not (outputs or specs):
        begin_call(&call, NULL, "an op")
        fail(&call, VALUE_ERROR, "needs a handle and a list of outputs, got NULL")
        return status_of(&call)
    begin_call(&call, handle.primitive, handle.name)
    call.attrs, call.inputs, call.input_count = handle.attrs, <Tensor**>inputs, input_count
    if check_inputs(handle, &call) < 0 or (handle.primitive and infer_primitive(&call, storages, places, count) < 0):
        status = status_of(&call)
    elif not handle.primitive:
        status = use_plan(handle, &call, outputs, specs, count)
    elif specs:
        describe_results(call.outputs, specs, count)
    else:
        status = execute_primitive(&call, outputs)
    end_call(&call)
    return status


cdef int infer(Handle* handle, const Tensor** inputs, int input_count, Spec* specs, int count) noexcept nogil:
    return use(handle, inputs, input_count, NULL, specs, count)


cdef int run(Handle* handle, const Tensor** inputs, int input_count, Tensor** outputs, int count) noexcept nogil:
    if (
        handle and handle.exact and inputs and outputs and count == 1 and 0 < input_count == handle.singles
        and inputs[0] and inputs[input_count - 1] and inputs[0].data and inputs[input_count - 1].data
        and run_directly(handle.exact[inputs[0].dtype], inputs[0], inputs[input_count - 1], outputs[0])
    ):
        return 0
    return use(handle, inputs, input_count, outputs, NULL, count)
