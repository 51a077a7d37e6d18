# The state of one run, and its errors.
#
# Compiled code exchanges values with this module as 64-bit *words*. A *layout* is a list of codes that
# says what the words hold; _script/semantics/types.py describes both. A *site* is a place in the compiled code
# that may call here or fail. All that it calls has the signature of `Routine`.

cdef enum:  # the first code of a layout
    NUMBER, ARRAY, TUPLE, LIST, OBJECT, SOURCE, UNION

cdef enum:  # the order of an array's elements, unless it is the number of an axis with adjacent ones
    ANY_ORDER = -1
    ROW_MAJOR = -2

cdef struct Failure:
    Size site
    int error  # NO_ERROR if the site itself says what to raise
    int64 details[3]  # the numbers for its message; for PYTHON_ERROR, a reference to the exception
    char message[512]

cdef struct SiteData:
    int64* inputs  # a layout, or whatever else the routine needs to know
    int64* outputs
    void* plan
    int error  # the engine's kind of what it raises, and the format of that, for a caller from C
    const char* format
    int shown[3]  # which number each field of the format shows

cdef struct Run:
    const int64* hidden  # the words of the globals that the script reads; compiled code knows this field
    const SiteData* sites
    PyObject* executable
    PyObject* exchange  # NULL in a plan
    bint has_gil  # a run keeps it while it is short
    PyThreadState* thread
    InterruptPoll poll
    Call call
    Size depth
    char* stack_limit
    Size* loop_end  # in a part of a loop on threads: it stops once this has fallen to `loop_start`
    Size loop_start
    Failure failure

ctypedef int (*Routine)(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil


cdef int keep_error(Run* run, Size site) noexcept nogil:
    """Keep what `fail` recorded, while the tensors that it names are alive. Give -1."""
    run.failure.site, run.failure.error, run.failure.details[0] = site, run.call.error, run.call.details[0]
    if run.call.error != PYTHON_ERROR:
        describe_error(&run.call, run.failure.message, sizeof(run.failure.message))
    return -1


cdef void fail_check(Run* run, Size site, int64 first, int64 second, int64 third) noexcept nogil:
    run.failure.site, run.failure.error = site, NO_ERROR
    run.failure.details[0], run.failure.details[1], run.failure.details[2] = first, second, third


cdef object take_exception(Run* run):
    """The exception of a run that has failed."""
    cdef Failure* failure = &run.failure
    error = None
    if failure.error == PYTHON_ERROR:
        error = <object><void*>failure.details[0]
        Py_DECREF(error)
    elif failure.error:
        error = get_exception_type(failure.error)(failure.message.decode(errors="replace"))
    details = failure.details[0], failure.details[1], failure.details[2]
    return (<object>run.executable).make_error(failure.site, error, details)


cdef extern from "Python.h" nogil:
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState* thread)


cdef inline void release_gil(Run* run) noexcept nogil:
    if run.has_gil:
        run.has_gil, run.thread = False, PyEval_SaveThread()


cdef inline int count_work(Run* run, Size site, Size work) noexcept nogil:
    if run.poll.budget < work:
        release_gil(run)
    if run.loop_end and run.poll.budget < work and atomic_load(run.loop_end) <= run.loop_start:
        fail_check(run, site, 0, 0, 0)
        return -1
    return keep_error(run, site) if tick(&run.poll, work, &run.call) < 0 else 0


cdef int poll_run(Run* run, Size site, Size work) noexcept nogil:
    return count_work(run, site, work)


cdef int call_function(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    """Call a recursive function, whose address is the first word."""
    cdef char here
    if run.depth <= 0 or <size_t>&here < <size_t>run.stack_limit:
        fail_check(run, site, 0, 0, 0)
        return -1
    run.depth -= 1
    cdef int status = count_work(run, site, 1) or (<Routine>inputs[0])(run, site, inputs + 1, outputs)
    run.depth += 1
    return status
