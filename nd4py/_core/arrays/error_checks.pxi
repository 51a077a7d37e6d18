# The hook behind `seterr`. Until a program sets an action, it costs one test of a global.

from contextvars import ContextVar

cdef extern from "Python.h":
    PyObject* PyEval_GetGlobals()

cdef extern from *:
    """
    static ND_ATOMIC int nd_may_check_errors;
    """
    bint may_check_errors "nd_may_check_errors"

cdef object error_check = ContextVar("error_check", default=None)


def set_error_check(check) -> None:
    """Have `check(name, inputs, result, elementwise)` see each eager result of this context, or None."""
    global may_check_errors
    if check is not None:
        may_check_errors = True
    error_check.set(check)


cdef int check_errors(Op op, PyObject** inputs, Size count, PyObject** values) except -1:
    """Compute the op for the check alone, so that an error comes before anything is written."""
    check = error_check.get()
    if check is None or has_mode() or not (is_elementwise(op) or op.name in ("sum", "prod", "mean", "matmul")):
        return 0
    # Our own compositions make infinities and NaNs on purpose, in branches that they then discard.
    cdef PyObject* caller = PyEval_GetGlobals()
    if caller != NULL and str((<object>caller).get("__name__")).partition(".")[0] == "nd4py":
        return 0
    cdef list operands = prepare_operands(op, inputs, count)
    if all([type(x) is NDArray for x in operands]):
        result = dispatch_arrays(op, PySequence_Fast_ITEMS(operands), count, values, None, AS_FUNCTION)
        check(op.name, operands, result, is_elementwise(op))
    return 0
