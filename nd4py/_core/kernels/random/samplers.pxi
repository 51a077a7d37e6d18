# The samples that go an element at a time: integers, the distributions of random/distributions.pxi, and permutations.

cdef enum:
    DRAW_PIECE = DRAW_WORDS // 2  # elements; each takes two of the main words
    SHORT_RANGE = 1 << 26  # below which half a word is seldom refused

ctypedef int (*Prepare)(Call* call, Distribution* dist) noexcept nogil
ctypedef Variate (*Draw)(Distribution* dist, ElementStream* source) noexcept nogil

cdef struct Sampler:
    const char* name  # for errors
    Task task
    Prepare prepare
    Draw draw
    bint normal  # each element also gets a normal number
    int first_dtype
    int second_dtype
    int dtype

cdef struct SampleArgs:
    const Sampler* sampler
    uint64 key[4]
    const Variate* parameters[2]
    Size steps[2]  # 0 for a parameter that all elements share
    Tensor* out
    Size failures


cdef inline int prepare_at(const SampleArgs* job, Call* call, Distribution* dist, Size place) noexcept nogil:
    dist.first, dist.second = job.parameters[0][place * job.steps[0]], job.parameters[1][place * job.steps[1]]
    return job.sampler.prepare(call, dist)


cdef inline void store_piece(const SampleArgs* job, const Variate* results, Size start, Size count) noexcept nogil:
    cdef int dtype = job.out.dtype
    loops.casts[job.sampler.dtype][dtype](count, job.out.data + start * itemsize(dtype), <char*>results, NULL, NULL)


cdef void sample_laws(void* given, Size first, Size last, char* _scratch) noexcept nogil:
    cdef SampleArgs* job = <SampleArgs*>given
    cdef uint64 words[DRAW_WORDS]
    cdef double normals[DRAW_PIECE]
    cdef Variate results[DRAW_PIECE]
    cdef ElementStream source
    cdef Distribution dist
    cdef Memo memo
    cdef Call unheard  # threads cannot share the real one
    cdef bint varies = job.steps[0] or job.steps[1], normal = job.sampler.normal
    cdef Size piece, start, count, i
    memset(memo.counts, -1, sizeof(memo.counts))
    source.key, dist.memo = &job.key[0], NULL if varies else &memo
    for piece in range(first, last):
        start = piece * DRAW_PIECE
        count = min(DRAW_PIECE, size_of(job.out) - start)
        if normal:
            make_words(words, count, job.key, start // 4, 0, NORMAL_WORDS)
            TO_NORMAL(count + count % 2, <char*>normals, <char*>words, NULL, NULL)
        make_words(words, 2 * count, job.key, start // 2, 0, MAIN_WORDS)
        for i in range(count):
            if (varies or i == 0) and prepare_at(job, &unheard, &dist, start + i) < 0:
                atomic_add(&job.failures, 1)
                return
            source.words, source.left, source.place, source.block = &words[2 * i], 2, start + i, 0
            source.normal = &normals[i] if normal else NULL
            results[i] = job.sampler.draw(&dist, &source)
        store_piece(job, results, start, count)


cdef inline uint64 scale_word(uint64 word, uint64 most) noexcept nogil:
    return <uint64>((<uint128>word * most + word) >> 64)


cdef inline bint is_unbiased(uint64 word, uint64 most) noexcept nogil:
    cdef uint64 count = most + 1, low = word * count
    return low >= count or low >= ~most % count


cdef uint64 redraw_up_to(const uint64* key, Size place, uint64 most) noexcept nogil:
    cdef ElementStream source
    cdef uint64 word
    source.key, source.left, source.place, source.block = key, 0, place, 0
    while True:
        word = next_word(&source)
        if is_unbiased(word, most):
            return scale_word(word, most)


cdef inline void scale_run(
    const SampleArgs* job, const uint64* bits, Variate* out, Size start, Size first, Size last, uint64 low, uint64 most
) noexcept nogil:
    """Draw elements `first` to `last` of the piece at `start`, from low to low + most.

    This is Lemire's method: the high part of a product, unless the low part is among those that would
    bias it. A short range takes only half a word. Integers of any sign work alike, since they wrap.
    """
    cdef const uint32* halves = <const uint32*>bits
    cdef uint32 count = <uint32>most + 1U, doubts = 0
    cdef Size i
    if most < SHORT_RANGE:
        for i in range(first, last):
            out[i].whole = low + (<uint64>halves[i] * count >> 32)
            doubts |= <uint32>(halves[i] * count) < count
        for i in range(first, last if doubts else 0):
            if <uint32>(halves[i] * count) < <uint32>~most % count:
                out[i].whole = low + redraw_up_to(job.key, start + i, most)
        return
    for i in range(first, last):
        out[i].whole = low + scale_word(bits[i], most)
        doubts |= <uint64>(bits[i] * (most + 1)) <= most
    for i in range(first, last if doubts else 0):
        if not is_unbiased(bits[i], most):
            out[i].whole = low + redraw_up_to(job.key, start + i, most)


cdef inline void sample_up_to(const SampleArgs* job, Size first, Size last, bint swaps) noexcept nogil:
    """Integers from the first parameter to the second, or with `swaps` to their own place."""
    cdef uint64 bits[2][DRAW_PIECE]  # for long ranges and for short ones, each made when first needed
    cdef bint made[2]
    cdef Variate results[DRAW_PIECE]
    cdef bint varies = swaps or job.steps[0] or job.steps[1]
    cdef Size piece, start, count, i
    cdef uint64 low, most
    cdef int halved
    for piece in range(first, last):
        start, made[0], made[1] = piece * DRAW_PIECE, False, False
        count = min(DRAW_PIECE, size_of(job.out) - start)
        for i in range(count if varies else 1):
            low = job.parameters[0][(start + i) * job.steps[0]].whole
            most = <uint64>(start + i if swaps else job.parameters[1][(start + i) * job.steps[1]].whole) - low
            halved = most < SHORT_RANGE
            if not made[halved]:
                made[halved] = True
                make_words(
                    bits[halved], (count + halved) >> halved, job.key, start // 4 >> halved, 0,
                    HALF_WORDS if halved else MAIN_WORDS
                )
            if varies:  # a call of its own, in which the loops fold away
                scale_run(job, bits[halved], results, start, i, i + 1, low, most)
            else:
                scale_run(job, bits[halved], results, start, 0, count, low, most)
        store_piece(job, results, start, count)


cdef void sample_integers(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    sample_up_to(<SampleArgs*>job, first, last, False)


cdef void sample_swaps(void* job, Size first, Size last, char* _scratch) noexcept nogil:
    sample_up_to(<SampleArgs*>job, first, last, True)


cdef int infer_sample(Call* call) noexcept nogil:
    """The dtype is the one attribute."""
    cdef const Sampler* sampler = <const Sampler*>call.primitive.data
    cdef int dtype = call.attrs[0].value
    cdef const Tensor* x
    cdef Size index
    if not (is_float(dtype) if sampler.dtype == FLOAT64 else BOOL <= dtype <= UINT64):
        return fail(call, DTYPE_ERROR, "is not defined for %D", dtype)
    for index in range(2, call.input_count):
        x = call.inputs[index]
        if x.dtype >= COMPLEX64:
            return fail(call, DTYPE_ERROR, "the parameters must be real, got %D", x.dtype)
        if not broadcasts_to(x, call.inputs[1]):
            return fail(call, SHAPE_ERROR, "a parameter must broadcast to shape %S, got %S", call.inputs[1], x)
    return infer_draw(call, dtype)


cdef int run_sampler(Call* call, const Sampler* sampler, SampleArgs* job) noexcept nogil:
    cdef Size place, size = size_of(call.outputs[0])
    cdef Distribution dist
    job.sampler, job.out, job.failures = sampler, call.outputs[0], 0
    if read_key(call, job.key) < 0:
        return -1
    if parallel_for(call, sampler.task, job, ceil_divide(size, DRAW_PIECE), 8 * DRAW_PIECE, 0) < 0:
        return -1
    if not job.failures:
        return 0
    call.name = sampler.name
    for place in range(size):
        if prepare_at(job, call, &dist, place) < 0:
            return -1
    return fail(call, VALUE_ERROR, "the parameters must not change during the sample, got ones that did")


cdef int execute_sample(Call* call) noexcept nogil:
    cdef const Sampler* sampler = <const Sampler*>call.primitive.data
    cdef SampleArgs job
    cdef TensorStorage storage
    cdef const Tensor* x
    cdef Tensor* spread
    cdef int index, dtype
    for index in range(call.input_count - 2):
        x = call.inputs[2 + index]
        dtype = sampler.second_dtype if index else sampler.first_dtype
        job.steps[index] = size_of(x) != 1
        if size_of(x) != 1 and not is_same_shape(x, call.outputs[0]):
            spread = new_temporary(call, &storage, call.outputs[0], dtype)
            if not spread or copy_tensor(call, spread, x) < 0:
                return -1
            x = spread
        job.parameters[index] = <const Variate*>make_contiguous(call, x, dtype)
        if not job.parameters[index]:
            return -1
    if call.input_count == 3:
        job.parameters[1], job.steps[1] = job.parameters[0], 0
    return run_sampler(call, sampler, &job)


cdef Sampler INTEGER_SAMPLER = Sampler("integers", sample_integers, NULL, NULL, False, INT64, INT64, INT64)
cdef Sampler SWAPS = Sampler("permutation", sample_swaps, NULL, NULL, False, INT64, INT64, INT64)
cdef Sampler GAMMA = Sampler("gamma", sample_laws, prepare_gamma, draw_gamma, True, FLOAT64, FLOAT64, FLOAT64)
cdef Sampler POISSON = Sampler("poisson", sample_laws, prepare_poisson, draw_poisson, False, FLOAT64, FLOAT64, INT64)
cdef Sampler BINOMIAL = Sampler("binomial", sample_laws, prepare_binomial, draw_binomial, False, INT64, FLOAT64, INT64)
cdef Sampler TRUNCATED = Sampler(
    "truncated_normal", sample_laws, prepare_truncated, draw_truncated, True, FLOAT64, FLOAT64, FLOAT64
)

define("random_integers", infer_sample, execute_sample).data = &INTEGER_SAMPLER
define("random_gamma", infer_sample, execute_sample).data = &GAMMA
define("random_poisson", infer_sample, execute_sample).data = &POISSON
define("random_binomial", infer_sample, execute_sample).data = &BINOMIAL
define("random_truncated_normal", infer_sample, execute_sample).data = &TRUNCATED


# random_permutation(key, like) shuffles the places of `like`, by Fisher and Yates from the inside out.

cdef int infer_permutation(Call* call) noexcept nogil:
    return infer_draw(call, INT64)


cdef int execute_permutation(Call* call) noexcept nogil:
    cdef Tensor* out = call.outputs[0]
    cdef int64* places = <int64*>out.data
    cdef Size i, other, size = size_of(out)
    cdef Variate unused
    cdef SampleArgs job
    unused.whole = job.steps[0] = job.steps[1] = 0
    job.parameters[0] = job.parameters[1] = &unused
    if run_sampler(call, &SWAPS, &job) < 0:
        return -1
    for i in range(size):
        prefetch(places + places[min(i + 16, size - 1)])
        other = min(<uint64>places[i], <uint64>i)  # safe even if another thread writes to `out`
        places[i] = places[other]
        places[other] = i
    return 0


define("random_permutation", infer_permutation, execute_permutation)
