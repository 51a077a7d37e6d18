# A failure is a status and, for each thread, a message. Neither needs the GIL.

cdef extern from * nogil:
    """
    static _Thread_local char nd_message[1024];
    """
    char last_message "nd_message"[1024]

cdef object kept = threading.local()  # the exception behind this thread's last PYTHON_ERROR


cdef void keep_exception(Call* call) noexcept with gil:
    try:
        raise_error(call)
    except BaseException as error:
        kept.exception = error
        try:
            text = f"{type(error).__name__}: {error}".encode(errors="replace")
        except Exception:
            text = b"an exception that cannot be shown"
        text = text[:sizeof(last_message) - 1].decode(errors="ignore").encode()
        memcpy(last_message, <char*>text, len(text) + 1)


cdef int status_of(Call* call) noexcept nogil:
    """Note a call's failure, if any, while its tensors are alive."""
    if call.error == PYTHON_ERROR:
        keep_exception(call)
    elif call.error:
        describe_error(call, last_message, sizeof(last_message))
    return call.error


cdef const char* message() noexcept nogil:
    return last_message


cdef int raise_status(int status) except -1 with gil:
    exception = kept.__dict__.pop("exception", None)
    if status == PYTHON_ERROR and exception is not None:
        raise exception
    raise exception_type(status)(last_message.decode(errors="replace"))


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
