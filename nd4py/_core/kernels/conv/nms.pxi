# suppress_boxes(boxes, scores, limit, overlap, least, sigma): greedy non-maximum suppression.
# Inference does the work, since that decides the size. A heap holds the candidates, and each is
# compared only with the boxes that were chosen since it last came up.

from libc.math cimport exp as exponential

ctypedef fused coordinate:
    float32
    float64

cdef struct Candidate:
    double score
    Size box
    Size compared  # with so many of the chosen


cdef inline bint comes_before(const Candidate* a, const Candidate* b) noexcept nogil:
    return a.score > b.score or (a.score == b.score and a.box < b.box)


cdef void sink_candidate(Candidate* heap, Size count, Size place) noexcept nogil:
    cdef Candidate moving = heap[place]
    cdef Size child = 2 * place + 1
    while child < count:
        if child + 1 < count and comes_before(&heap[child + 1], &heap[child]):
            child += 1
        if not comes_before(&heap[child], &moving):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = moving


cdef inline coordinate measure_overlap(const coordinate* a, const coordinate* b) noexcept nogil:
    """Along one axis, of boxes whose corners may come in either order."""
    cdef coordinate length = min(max(a[0], a[2]), max(b[0], b[2])) - max(min(a[0], a[2]), min(b[0], b[2]))
    return max(length, <coordinate>0)


cdef inline coordinate overlap_of(const coordinate* a, const coordinate* b) noexcept nogil:
    cdef coordinate shared = measure_overlap(a, b) * measure_overlap(a + 1, b + 1)
    if not shared > 0:
        return 0
    cdef coordinate first = measure_overlap(a, a) * measure_overlap(a + 1, a + 1)
    return shared / (first + measure_overlap(b, b) * measure_overlap(b + 1, b + 1) - shared)


cdef Size choose_boxes(
    const coordinate* boxes, const coordinate* scores, Size n, const double* settings, Candidate* chosen
) noexcept nogil:
    """`chosen` has room for n boxes, and after them for the heap."""
    cdef coordinate most = <coordinate>settings[1], least = <coordinate>settings[2], score, overlap
    cdef double sigma = settings[3]
    cdef Candidate* heap = chosen + n
    cdef Size place, count = 0, found = 0
    cdef bint stays
    for place in range(n):
        if scores[place] > least:
            heap[count] = Candidate(scores[place], place, 0)
            count += 1
    for place in range(count // 2 - 1, -1, -1):
        sink_candidate(heap, count, place)
    while count and found < settings[0]:
        score, stays, place = <coordinate>heap.score, True, found
        while stays and place > heap.compared:
            place -= 1
            overlap = overlap_of(boxes + 4 * heap.box, boxes + 4 * chosen[place].box)
            if sigma > 0:
                score *= <coordinate>exponential(-0.5 * overlap * overlap / sigma)
                stays = score > least
            else:
                stays = not overlap > most
        if stays and score == heap.score:
            chosen[found], stays = heap[0], False
            found += 1
        if stays:
            heap.score, heap.compared = score, found
        else:
            count -= 1
            heap[0] = heap[count]
        sink_candidate(heap, count, 0)
    return found


cdef int infer_suppress_boxes(Call* call) noexcept nogil:
    cdef Tensor* boxes = call.inputs[0]
    cdef Tensor* scores = call.inputs[1]
    cdef Tensor* x
    cdef double settings[4]
    cdef Size n = UNKNOWN, corners = 4, found = UNKNOWN
    cdef int place, dtype = get_working_dtype(promote(boxes.dtype, scores.dtype))
    cdef bint has_values = True
    call.name = b"non_max_suppression"
    if not is_float(dtype):
        return fail(call, DTYPE_ERROR, "boxes and scores must be floats, got %D and %D", boxes.dtype, scores.dtype)
    if boxes.rank != 2 or scores.rank != 1 or not (
        unify(&corners, boxes.shape[1]) and unify(&n, boxes.shape[0]) and unify(&n, scores.shape[0])
    ):
        return fail(call, SHAPE_ERROR, "boxes and scores must be (n, 4) and (n,), got %S and %S", boxes, scores)
    for place in range(6):
        x = call.inputs[place]
        has_values = has_values and x.data != NULL
        if place >= 2 and (x.rank or x.dtype >= COMPLEX64):
            return fail(call, SHAPE_ERROR, "the count and thresholds must be real scalars, got %D %S", x.dtype, x)
        if place >= 2 and x.data != NULL:
            loops.casts[x.dtype][FLOAT64](1, <char*>&settings[place - 2], x.data, NULL, NULL)
            if place != 4 and not settings[place - 2] >= 0:
                return fail(
                    call, VALUE_ERROR, "the count, iou_threshold and sigma must not be negative, got %g",
                    (<int64*>settings)[place - 2]
                )
    cdef const char* corner_data
    cdef const char* score_data
    cdef Candidate* chosen
    if has_values:
        corner_data, score_data = make_contiguous(call, boxes, dtype), make_contiguous(call, scores, dtype)
        chosen = <Candidate*>scratch_alloc(call, 2 * n + 1, sizeof(Candidate))
        if call.error:
            return -1
        if dtype == FLOAT32:
            found = choose_boxes(<const float32*>corner_data, <const float32*>score_data, n, settings, chosen)
        else:
            found = choose_boxes(<const float64*>corner_data, <const float64*>score_data, n, settings, chosen)
        call.state = chosen
    for place in range(2):
        x = call.outputs[place]
        x.dtype, x.rank, x.shape[0] = dtype if place else INT64, 1, found
    return 0


cdef int execute_suppress_boxes(Call* call) noexcept nogil:
    cdef const Candidate* chosen = <const Candidate*>call.state
    cdef Tensor* scores = call.outputs[1]
    cdef Size place
    for place in range(scores.shape[0]):
        (<int64*>call.outputs[0].data)[place] = chosen[place].box
        if scores.dtype == FLOAT32:
            (<float32*>scores.data)[place] = <float32>chosen[place].score
        else:
            (<float64*>scores.data)[place] = chosen[place].score
    return 0


define("suppress_boxes", infer_suppress_boxes, execute_suppress_boxes, NULL, READS_VALUES).outputs = 2
