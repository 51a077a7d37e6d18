# A failure is a status and, for each thread, a message. Neither needs the GIL.

cdef extern from * nogil:
    """
    static _Thread_local char nd_message[1024];
    static _Thread_local int nd_raised;
    """
    char last_message "nd_message"[1024]
    bint was_raised "nd_raised"  # the last failure was a Python exception

cdef object kept = threading.local()  # and that exception


cdef void keep_exception(Call* call) noexcept with gil:
    """Give an exception of the engine's kinds their status, so that it is the same from any op."""
    cdef int status
    try:
        raise_error(call)
    except BaseException as error:
        kept.exception = error
        for status in range(SHAPE_ERROR, PYTHON_ERROR):
            if type(error) is get_exception_type(status):
                call.error = status
        try:
            text = f"{type(error).__name__}: " * (call.error == PYTHON_ERROR) + str(error)
        except Exception:
            text = "an exception that cannot be shown"
        text = text.encode(errors="replace")[:sizeof(last_message) - 1].decode(errors="ignore").encode()
        memcpy(last_message, <char*>text, len(text) + 1)


cdef int status_of(Call* call) noexcept nogil:
    """Note a call's failure, if any, while its tensors are alive."""
    global was_raised
    cdef bint raised = call.error == PYTHON_ERROR
    if raised:
        keep_exception(call)
    elif call.error:
        describe_error(call, last_message, sizeof(last_message))
    if call.error:
        was_raised = raised
    return call.error


cdef const char* message() noexcept nogil:
    return last_message


cdef int raise_status(int status) except -1 with gil:
    exception = kept.__dict__.pop("exception", None)
    if was_raised and exception is not None:
        raise exception
    raise get_exception_type(status)(last_message.decode(errors="replace"))


cdef int check(int status) except -1 nogil:
    return raise_status(status) if status else 0


cdef int raise_failure(Call* call) except -1 with gil:
    return raise_error(call)


cdef int reraise() except -1:
    return -1


cdef int note_exception(Call* call) noexcept with gil:
    """Move the exception that a user's function has set into the call."""
    if not PyErr_Occurred():  # a thread that Python does not know keeps none
        return fail_with(call, RuntimeError(f"{call.name.decode()}: failed, but left no exception"))
    try:
        return reraise()
    except BaseException as error:
        return fail_with(call, error)
