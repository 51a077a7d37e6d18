# Calls of the library's functions as plans, and random draws.
#
# A plan's inputs are described by the number of its keys, whether it updates its first feed, the number of
# its other feeds, and their layouts. If it has keys, the address of their counter comes before the feeds' words.

cdef enum:
    MAX_FEEDS = 64

cdef Loop THREEFRY = find_function("threefry").variants[UINT64].loop
cdef Loop DRAWS[2]
DRAWS[:] = [find_function("uniform").variants[FLOAT64].loop, find_function("normal").variants[FLOAT64].loop]


cdef inline void take_key(uint64* counter, uint64* key) noexcept nogil:
    memcpy(key, counter, 3 * sizeof(uint64))
    key[3] = atomic_add(<Size*>&counter[3], 1)


cdef int draw_number(Run* _run, Size _site, int64* inputs, int64* outputs) noexcept nogil:
    """The first number of a uniform or a normal sample, without the cost of a plan."""
    cdef uint64 key[4]
    cdef uint64 place[4]
    cdef uint64 words[4]
    take_key(<uint64*>inputs[0], key)
    memset(place, 0, sizeof(place))
    THREEFRY(1, <char*>words, <const char*>key, <const char*>place, NULL)
    DRAWS[inputs[1]](1 + inputs[1], <char*>words, <char*>words, NULL, NULL)
    outputs[0] = words[0]
    return 0


cdef inline Tensor read_tensor(const int64** layout, int64** words) noexcept nogil:
    """Step over a number or an array."""
    cdef const int64* codes = layout[0]
    cdef int64* own = words[0]
    if codes[0] == NUMBER:
        layout[0], words[0] = codes + 3, own + 1 + (codes[1] == COMPLEX128)
        return Tensor(<char*>own, NULL, NULL, 0, codes[1])
    layout[0], words[0] = codes + 5, own + 2 + 2 * codes[2]
    return Tensor(<char*>own[1], <Size*>own + 2, <Size*>own + 2 + codes[2], codes[2], codes[1])


cdef int store_array(Call* call, const Tensor* x, char* buffer, int64* words) noexcept nogil:
    """Write the words of a row-major array, which is a copy unless it brings its buffer."""
    cdef Tensor to = Tensor(x.data, <Size*>words + 2, <Size*>words + 2 + x.rank, x.rank, x.dtype)
    memcpy(to.shape, x.shape, x.rank * sizeof(Size))
    cdef Size size = plan_output(call, &to, NULL)
    if not buffer and size >= 0:
        to.data = buffer = allocate_output(call, &to, size)
        if buffer:
            copy_tensor(call, &to, x)
    words[0], words[1] = <int64>buffer, <int64>to.data
    return -1 if call.error else 0


cdef void store_results(Call* call, const SiteData* site, void* frame, int64* outputs) noexcept nogil:
    cdef const int64* layout = site.outputs + 1
    cdef int64* handles[MAX_FEEDS]
    cdef const Tensor* x
    cdef Size index, count = 0
    for index in range(site.outputs[0]):
        x = result_of(site.plan, frame, index)
        if layout[0] == NUMBER:
            memcpy(outputs, x.data, itemsize(x.dtype))
        elif not call.error:
            store_array(call, x, take_buffer(site.plan, frame, index), outputs)
            handles[count] = outputs
            count += 1
        read_tensor(&layout, &outputs)
    for index in range(count if call.error else 0):
        release_handle(handles[index][0])


cdef int run_plan(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    cdef const SiteData* data = &run.sites[site]
    cdef const int64* layout = data.inputs + 3
    cdef Tensor tensors[MAX_FEEDS]
    cdef Tensor* feeds[MAX_FEEDS]
    cdef uint64 keys[MAX_FEEDS][4]
    cdef Size index, work = 8 * STEP_WORK, length = 4, stride = 8, count = data.inputs[2]
    cdef bint updates = data.inputs[1], donates = updates
    cdef int64* words = inputs + (data.inputs[0] > 0)
    for index in range(count + data.inputs[0]):
        if index < count:
            tensors[index] = read_tensor(&layout, &words)
            work += min(size_of(&tensors[index]), CLOCK_WORK)
            donates = donates and not (index and may_overlap(&tensors[0], &tensors[index]))
        else:
            take_key(<uint64*>inputs[0], keys[index])
            tensors[index] = Tensor(<char*>keys[index], &length, &stride, 1, UINT64)
        feeds[index] = &tensors[index]
    release_gil(run)
    cdef void* frame = begin_run(data.plan, feeds, &run.call, donates)
    if run.call.error:
        pass
    elif not updates:
        store_results(&run.call, data, frame, outputs)
    elif result_of(data.plan, frame, 0).data != tensors[0].data:
        copy_tensor(&run.call, &tensors[0], result_of(data.plan, frame, 0))
    cdef int status = keep_error(run, site) if run.call.error else 0
    end_run(data.plan, frame, &run.call)
    run.poll.budget -= work  # a look at the signals now would have to free the results
    return status
