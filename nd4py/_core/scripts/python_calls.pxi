# Calls that take the GIL: `print`, `raise`, and the library's functions that have no plan for open sizes.

cdef Exchange make_exchange(Executable executable):
    """For a run in a plan, where each array has a buffer of ours."""
    cdef Exchange e = Exchange.__new__(Exchange)
    e.held, e.convert, e.has_ours = [], executable.convert, True
    return e


cdef int call_python(Run* run, Size site, int64* inputs, int64* outputs) noexcept with gil:
    """The site's function gets a tuple of values. It has checked that its result has the layout that is expected."""
    cdef Exchange e = <Exchange>run.exchange if run.exchange else make_exchange(<Executable>run.executable)
    cdef const SiteData* data = &run.sites[site]
    cdef Packed p
    try:
        function, shows = (<Executable>run.executable).functions[site]
        result = function(*unpack(e, data.inputs, inputs, shows and not e.has_ours))
        p.code_count = p.word_count = 0
        has_ours, e.adopts = e.has_ours, True
        if data.outputs:
            pack(&p, e, result)
        e.has_ours = has_ours
        memcpy(outputs, p.words, 8 * p.word_count)
    except BaseException as error:
        fail_with(&run.call, error)
        return keep_error(run, site)
    finally:
        e.adopts, e.holders = False, None
    run.poll.budget -= CLOCK_WORK
    return 0
