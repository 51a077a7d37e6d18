# Calls that take the GIL: `print`, `raise`, and the library's functions that have no plan for open sizes.

cdef int call_python(Run* run, Size site, int64* inputs, int64* outputs) noexcept with gil:
    """The site's function gets a tuple of values. It has checked that its result has the layout that is expected."""
    cdef Exchange e = <Exchange>run.exchange
    cdef const SiteData* data = &run.sites[site]
    cdef Packed p
    try:
        function, shows = (<Executable>e.executable).functions[site]
        result = function(*unpack(e, data.inputs, inputs, shows and not e.has_ours))
        p.code_count = p.word_count = 0
        has_ours, e.adopts = e.has_ours, True
        if data.outputs:
            pack(&p, e, result)
        e.has_ours = has_ours
        memcpy(outputs, p.words, 8 * p.word_count)
    except BaseException as error:
        keep_exception(run, site, error)
        return -1
    finally:
        e.adopts, e.holders = False, None
    run.poll.budget -= STEP_WORK
    return 0
