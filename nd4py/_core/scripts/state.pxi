# The state of one run, and its errors.
#
# Compiled code exchanges values with this module as 64-bit *words*. A *layout* is a list of codes that
# says what the words hold; _script/types.py describes both. A *site* is a place in the compiled code
# that may call here or fail. All that it calls has the signature of `Routine`.

cdef enum:  # the first code of a layout
    NUMBER, ARRAY, TUPLE, LIST, OBJECT, SOURCE, UNION

cdef enum:  # the order of an array's elements, unless it is the number of an axis with adjacent ones
    ANY_ORDER = -1
    ROW_MAJOR = -2

cdef struct SiteData:
    int64* inputs  # a layout, or whatever else the routine needs to know
    int64* outputs
    void* plan

cdef struct Run:
    const int64* hidden  # the words of the globals that the script reads; compiled code knows this field
    const SiteData* sites
    PyObject* exchange
    InterruptPoll poll
    Call call
    Size failed_site
    int64 details[3]
    PyObject* exception  # NULL if the site itself says what to raise
    Size depth
    char* stack_limit

ctypedef int (*Routine)(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil


cdef void keep_exception(Run* run, Size site, object error) noexcept:
    (<Exchange>run.exchange).held.append(error)
    run.failed_site, run.exception = site, <PyObject*>error


cdef int keep_error(Run* run, Size site) noexcept with gil:
    """Turn what `fail` recorded into an exception, while the tensors that it names are alive. Give -1."""
    try:
        raise_error(&run.call)
    except BaseException as error:
        keep_exception(run, site, error.with_traceback(None))
    return -1


cdef void fail_check(Run* run, Size site, int64 first, int64 second, int64 third) noexcept nogil:
    run.failed_site, run.details[0], run.details[1], run.details[2] = site, first, second, third


cdef inline int count_work(Run* run, Size site, Size work) noexcept nogil:
    return keep_error(run, site) if tick(&run.poll, work, &run.call) < 0 else 0


cdef int poll_run(Run* run, Size site) noexcept nogil:
    return count_work(run, site, CLOCK_WORK + 1)


cdef int call_function(Run* run, Size site, int64* inputs, int64* outputs) noexcept nogil:
    """Call a recursive function, whose address is the first word."""
    cdef char here
    if run.depth <= 0 or <size_t>&here < <size_t>run.stack_limit:
        run.failed_site = site
        return -1
    run.depth -= 1
    cdef int status = count_work(run, site, 1) or (<Routine>inputs[0])(run, site, inputs + 1, outputs)
    run.depth += 1
    return status
