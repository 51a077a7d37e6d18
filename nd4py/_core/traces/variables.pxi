# The variables of graphs, and how an op finds the trace that takes it.

cdef tuple DATA_TYPES = BY_CODE


class OpenTraces(threading.local):
    def __init__(self):
        self.open = []  # graphs, the innermost last
        self.body = None  # the innermost branch or loop body among them
        self.location = None  # of the node that is evaluated or differentiated
        self.mode = None  # the `TraceMode`, once there has been a scope

    def __reduce__(self):
        return "traces"


cdef object open_traces = OpenTraces()
traces = open_traces


cdef inline object get_dtype(object x):
    return DATA_TYPES[(<NDArray>x).tensor.dtype] if type(x) is NDArray else (<Variable?>x)._dtype


cdef inline tuple get_dims(object x):
    return shape_of(&(<NDArray>x).tensor) if type(x) is NDArray else (<Variable?>x)._dims


cpdef bint is_inexact(object x) except -1:
    """Whether a value can carry a gradient."""
    return ((<NDArray>x).tensor.dtype if type(x) is NDArray else get_dtype_code(x.dtype, "")) > UINT64


def is_weak(x) -> bool:
    """Whether a value is a Python number, or stands for one."""
    return (<Variable>x)._weak if isinstance(x, Variable) else type(x) in (bool, int, float, complex)


cdef list count_bools(Op op, list inputs):
    """The inputs of an operator on Python numbers as it takes them: in Python, True + True is 2."""
    if op.promotes_from < 0 or op.name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        return inputs
    if any([get_dtype(x) is not DATA_TYPES[BOOL] for x in inputs]):
        return inputs
    return [x.astype(DATA_TYPES[INT64]) for x in inputs]


cdef inline Variable new_variable(type kind, object graph, object dtype, tuple dims):
    cdef Variable made = <Variable>new_instance(<PyTypeObject*>kind, ())
    made._graph, made._dtype, made._dims, made._name, made._role = graph, dtype, dims, "", ""
    return made


cdef class Variable(Operand):
    """The fields of `SDVariable`; lib.pyi says what they mean."""

    cdef public object _graph, _dtype, _node, _constant, _value, _tangent, _name, _role
    cdef public tuple _dims
    cdef public bint _weak, _scalar
    cdef Size slot  # on a tape, the place of its gradient

    @classmethod
    def _make(cls, graph, dtype, tuple dims not None, node=None):
        cdef Variable made = new_variable(cls, graph, dtype, dims)
        made._node = node
        return made

    @property
    def dtype(self):
        """The type of the elements."""
        return self._dtype

    @property
    def ndim(self):
        """The number of axes."""
        return len(self._dims)

    def _apply(self, Op op not None, list inputs not None, tuple attrs, bint weak):
        """Add a node for an op with this variable among its inputs. The engine calls this."""
        return apply_to_variables(op, inputs, attrs, weak)


cdef object apply_to_variables(Op op, list inputs, tuple attrs, bint weak):
    graph = None
    for x in inputs:
        if type(x) is not NDArray and not isinstance(x, TracerBase):
            other = (<Variable?>x)._graph
            if graph is None or (other is not graph and other._level > graph._level):
                graph = other
    if graph is None or graph._closed:
        raise GraphError(f"{op.name}: got a variable that escaped from a finished trace, such as of nd.grad or nd.jit")
    body = open_traces.body
    if body is not None and body._level > graph._level:
        graph = body
    if weak:
        inputs = count_bools(op, inputs)
    if op.attr_count and op.axis_attributes and not graph._is_named:  # a SameDiff graph keeps what the user wrote
        attrs = op.normalise_axes(attrs, inputs[0].ndim)
    return graph._process_op(op, inputs, attrs, weak)
