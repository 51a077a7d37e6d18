"""Hands each entry point of the C interface to the tests, always without the GIL where it may."""

cimport nd4py as nd
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from nd4py.views cimport bool_1d, complex64_3d, float64_1d, float64_2d, int64_1d

import nd4py as nd

cdef enum:
    MOST = 8

released = 0
cdef double gain = 1


cdef int fill(Py_ssize_t* to, sizes) except -1:
    for axis, size in enumerate(sizes):
        to[axis] = size
    return len(sizes)


def new_array(int dtype, sizes):
    cdef Py_ssize_t shape[40]
    return nd.new_array(dtype, fill(shape, sizes), shape)


cdef void give_back(void* memory) noexcept:
    global released
    released += 1
    free(memory)


def wrapped(sizes, steps=None, bint writable=True, int offset=0):
    """An array over 0.0 to 11.0 in memory of our own."""
    cdef Py_ssize_t shape[4]
    cdef Py_ssize_t strides[4]
    cdef double* memory = <double*>malloc(12 * sizeof(double))
    cdef int place
    for place in range(12):
        memory[place] = place
    fill(strides, steps or ())
    try:
        return nd.wrap(
            <char*>memory + offset, nd.FLOAT64, fill(shape, sizes), shape, &strides[0] if steps else NULL, writable,
            give_back, memory
        )
    except BaseException:
        free(memory)
        raise


def describe(nd.NDArray array):
    cdef const nd.Tensor* x = nd.reading(array)
    cdef const Py_ssize_t* shape
    cdef const Py_ssize_t* strides
    with nogil:
        dtype, rank, size, data = nd.dtype_of(x), nd.rank_of(x), nd.size_of(x), <size_t>nd.data_of(x)
        shape, strides = nd.shape_of(x), nd.strides_of(x)
    return dtype, size, [shape[axis] for axis in range(rank)], [strides[axis] for axis in range(rank)], data


def double_in_place(double[:, ::1] matrix):
    matrix[0, 0] *= 2
    return <size_t>&matrix[0, 0]


def first_of_view(array):
    cdef const nd.Tensor* x = nd.reading(array)
    cdef double first
    with nogil:
        first = float64_1d(x)[0]
    return first


def use_views(matrix, out, flags, cube):
    """What Cython does through a view's owner."""
    cdef const double[:, ::1] x = float64_2d(nd.reading(matrix))
    cdef double[:, ::1] y = float64_2d(nd.writing(out))
    with nogil:
        y[...] = x
        y[0] = x[1]
    others = bool_1d(nd.reading(flags))[0], complex64_3d(nd.reading(cube))[0, 0, 1]
    return nd.asarray(x.copy()).tolist(), x.T[2, 0], x.is_c_contig(), x is None, x.size, *others


cdef class Op:
    cdef nd.Op* op

    def __cinit__(self, source, settings=None, outputs=None):
        if isinstance(source, str):
            self.op = nd.find_op(source.encode(), settings)
        else:
            self.op = nd.compile_function(source) if outputs is None else nd.compile_graph(source, settings, outputs)

    def __dealloc__(self):
        nd.free_op(self.op)

    def infer(self, arrays, int count=1, Py_ssize_t repeats=1):
        cdef const nd.Tensor* inputs[MOST]
        cdef nd.Spec specs[MOST]
        cdef int given = len(arrays), index
        for index in range(given):
            inputs[index] = nd.reading(arrays[index])
        with nogil:
            for _ in range(repeats):
                nd.check(nd.infer(self.op, inputs, given, specs, count))
        return [(specs[k].dtype, tuple([specs[k].shape[a] for a in range(specs[k].rank)])) for k in range(count)]

    def run(self, arrays, results=(None,), Py_ssize_t repeats=1, bint raises=True):
        """An output of None is the engine's to make. Without `raises`, gives the status and the message."""
        cdef const nd.Tensor* inputs[MOST]
        cdef nd.Tensor* given[MOST]
        cdef nd.Tensor* outputs[MOST]
        cdef int input_count = len(arrays), count = len(results), index, status = 0
        cdef const char* message
        for index in range(input_count):
            inputs[index] = NULL if arrays[index] is None else nd.reading(arrays[index])
        for index in range(count):
            outputs[index] = given[index] = NULL if results[index] is None else nd.writing(results[index])
        with nogil:
            for _ in range(repeats):
                for index in range(count):
                    if not given[index]:
                        nd.free_tensor(outputs[index])
                        outputs[index] = NULL
                status = nd.run(self.op, inputs, input_count, outputs, count)
            message = nd.message()
        if not raises:
            return status, message.decode()
        nd.check(status)
        return [results[k] if given[k] else nd.adopt(outputs[k]) for k in range(count)]


cdef int count_up(void* job, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
    cdef int64_t[::1] counts = int64_1d(<nd.Tensor*>job)
    cdef Py_ssize_t place
    for place in range(first, last):
        if counts[place] < 0:
            with gil:
                raise KeyError(place)
        counts[place] += 1
    return 0


def share_out(counts, Py_ssize_t work):
    nd.parallel_for(count_up, nd.writing(counts), len(counts), work)  # with the GIL, which it must let go
    return nd.thread_count()


def share_out_without_gil(counts):
    cdef nd.Tensor* job = nd.writing(counts)
    with nogil:
        nd.parallel_for(count_up, job, nd.size_of(job), 1)


# positives(x) gives the positive elements times a factor, and their places. `mode` makes it misbehave.

cdef int infer_positives(nd.Call* call, const nd.Tensor** inputs) except -1 nogil:
    cdef int64_t mode = nd.integer_setting(call, "mode")
    cdef Py_ssize_t count = -1, place
    cdef const double[::1] x
    cdef int64_t* places
    nd.require(call, 0, nd.FLOAT64, 1)
    if mode == 1:
        with gil:
            raise ZeroDivisionError("in the rule")
    if nd.data_of(inputs[0]) and mode != 2:
        x, count = float64_1d(inputs[0]), 0
        places = <int64_t*>nd.scratch(call, x.shape[0] * sizeof(int64_t))
        nd.state(call)[0] = places
        for place in range(x.shape[0]):
            places[count] = place
            count += x[place] > 0
    nd.set_output(call, 0, nd.FLOAT64, 0 if mode == 3 and count < 0 else 1, &count)
    return 0 if mode == 4 else nd.set_output(call, 2 if mode == 5 else 1, nd.INT64, 1, &count)


cdef int take_scratch(void* call, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
    for _ in range(first, last):
        nd.scratch(<nd.Call*>call, 256)
    return 0


cdef int compute_positives(nd.Call* call, const nd.Tensor** inputs, nd.Tensor** outputs) except -1 nogil:
    cdef const double[::1] x = float64_1d(inputs[0])
    cdef double[::1] values = float64_1d(outputs[0])
    cdef int64_t[::1] places = int64_1d(outputs[1])
    cdef int64_t mode = nd.integer_setting(call, "mode")
    cdef Py_ssize_t place, count
    cdef const int64_t* shifts = nd.integers_setting(call, "shifts", &count)
    cdef double factor = nd.real_setting(call, "mode" if mode == 7 else "factor") * (<double*>nd.context_of(call))[0]
    if mode == 6:
        with gil:
            raise ZeroDivisionError(nd.text_setting(call, "label").decode())
    if mode == 9:
        nd.parallel_for(take_scratch, call, 4000, 1000)
    if mode == 8:
        float64_1d(outputs[1])
    for place in range(values.shape[0]):
        places[place] = (<int64_t*>nd.state(call)[0])[place]
        values[place] = x[places[place]] * factor + (shifts[count - 1] if count else 0)
    return 0


def positives_kernel():
    return nd.make_kernel(infer_positives, compute_positives, 1, 2, nd.READS_VALUES, &gain)
