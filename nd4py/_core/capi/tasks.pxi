# Users' tasks on the engine's threads. Unlike ours, they may take the GIL, and may raise.

cdef extern from "Python.h" nogil:
    """
    /* PyGILState_Check always says yes once a subinterpreter has existed. */
    #if PY_VERSION_HEX < 0x030D0000
    #define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
    #endif
    """
    ctypedef struct PyThreadState
    PyThreadState* PyGILState_GetThisThreadState()
    PyThreadState* PyThreadState_GetUnchecked()
    int PyGILState_Ensure()
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState* state)

ctypedef int (*UserTask)(void* job, Size first, Size last) noexcept nogil

cdef struct TaskArgs:
    UserTask task
    void* job
    Size failures
    Call* call


cdef void run_task(void* sharing, Size first, Size last, char* _scratch) noexcept nogil:
    cdef TaskArgs* s = <TaskArgs*>sharing
    if is_worker() and not PyGILState_GetThisThreadState():
        PyGILState_Ensure()  # never undone: an exception lives in the state, and workers never end
        PyEval_SaveThread()
    if atomic_load(&s.failures) or s.task(s.job, first, last) == 0:
        return
    if atomic_add(&s.failures, 1) == 0:
        note_exception(s.call)
    else:
        forget_exception()


cdef void forget_exception() noexcept with gil:
    PyErr_Clear()


cdef int share_out(UserTask task, void* job, Size count, Size work) except -1 nogil:
    cdef Call call
    cdef TaskArgs sharing = TaskArgs(task, job, 0, &call)
    cdef PyThreadState* held = NULL
    begin_call(&call, NULL, "parallel_for")
    if not task or count < 0 or work < 1:
        fail(
            &call, VALUE_ERROR, "needs a task, a count of at least 0 and work of at least 1, got %d and %d", count, work
        )
        return raise_failure(&call)
    cdef PyThreadState* running = PyThreadState_GetUnchecked()
    if running != NULL and running == PyGILState_GetThisThreadState():
        held = PyEval_SaveThread()
    parallel_for(&call, run_task, &sharing, count, work, 0)
    if held:
        PyEval_RestoreThread(held)
    return raise_failure(&call) if call.error else 0
