# An op's definition as the engine holds it, and the function that users call.

cdef extern from "Python.h":
    ctypedef PyObject* (*vectorcallfunc)(PyObject*, PyObject**, size_t, PyObject*) noexcept
    object PyMethod_New(object function, object instance)
    Size PyVectorcall_NARGS(size_t flagged)

cdef extern from *:
    """
    /* Cython gives extension types no vectorcall, and a tuple and a dict cost as much as an op. */
    static void nd_call_as_function(PyTypeObject *type, Py_ssize_t offset) {
        type->tp_vectorcall_offset = offset;
        type->tp_call = PyVectorcall_Call;
        type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
    }
    """
    void call_as_function "nd_call_as_function"(PyTypeObject* kind, Size offset)

REQUIRED = object()
cdef object NO_DEFAULT = REQUIRED


cdef class Op:
    """`parameters` holds (name, kind, optional, choices, default); `positional` of them may come
    by position. An input's one choice stands in for None. Python scalars among the inputs from
    `promotes_from` on are weak; with `widens`, an integer that does not fit its neighbours' type
    keeps a wider one. Without a kernel, a subclass gives `compute(inputs, attrs)`.
    `traced_shape`, if it is set, takes the calls whose first attribute has a variable or None.
    """

    def __init__(
        self, str name, Kernel kernel, list parameters=[], int positional=0, int promotes_from=-1,
        bint widens=False, traced_shape=None
    ):
        cdef int place
        if len(parameters) > MAX_PARAMETERS:
            raise ValueError(f"{name}: an op has at most {MAX_PARAMETERS} parameters, got {len(parameters)}")
        self.name, self.c_name, self.kernel = name, name.encode(), kernel
        self.positional, self.promotes_from, self.widens, self.star = positional, promotes_from, widens, -1
        self.traced_shape, self.extra_keywords = traced_shape, ()
        self.names, _, _, self.choices, self.defaults = tuple(zip(*parameters)) or ((),) * 5
        for place, (_, kind, optional, _, _) in enumerate(parameters):
            self.kinds[place] = KINDS.index(kind) | (OPTIONAL if optional else 0)
            if kind == "star":
                self.star = place
            elif kind not in ("input", "inputs"):
                self.attr_places[self.attr_count] = place
                self.attr_count += 1
        if kernel is not None:
            kernel._bind(self)

    def extend(self, extension, tuple keywords):
        """Pass a call that the op's parameters do not fit to `extension(function, *arguments, **keywords)`.

        `keywords` are the `inspect.Parameter`s that it adds to the signature.
        """
        self.extension, self.extra_keywords = extension, keywords

    def apply(self, inputs, tuple attrs, out=None):
        """Run the op, or add its node, on a flat list of inputs."""
        cdef tuple items = tuple(inputs)
        return dispatch(self, PySequence_Fast_ITEMS(items), len(items), get_attr_values(self, attrs), out, AS_OBJECT)

    def prepare(self, inputs) -> list:
        """The inputs as NDArrays and variables."""
        cdef tuple items = tuple(inputs)
        return prepare_operands(self, PySequence_Fast_ITEMS(items), len(items))

    def normalise(self, tuple attrs) -> tuple:
        return normalise_attrs(self, get_attr_values(self, attrs))

    def infer_primitive(self, list inputs, tuple attrs) -> list:
        cdef Attr encoded[MAX_PARAMETERS]
        cdef int64 pool[ATTR_POOL]
        encode_attrs(self, get_attr_values(self, attrs), encoded, pool, ATTR_POOL)
        return infer(self, inputs, encoded)

    @property
    def may_view(self) -> bool:
        """Whether the results may be views of input 0."""
        return has_view_stage(self)

    def infer_layouts(self, list inputs, list strides, tuple attrs) -> tuple:
        """How an eager call would lay out its results; see layouts.pxi."""
        cdef Attr encoded[MAX_PARAMETERS]
        cdef int64 pool[ATTR_POOL]
        if not (has_view_stage(self) or is_elementwise(self)):
            return False, False, None
        encode_attrs(self, get_attr_values(self, attrs), encoded, pool, ATTR_POOL)
        return infer_layouts(self, inputs, strides, encoded)


cdef inline PyObject** get_attr_values(Op op, tuple attrs) except? NULL:
    if len(attrs) != op.attr_count:
        raise TypeError(f"{op.name}: takes {op.attr_count} attributes, got {len(attrs)}")
    return PySequence_Fast_ITEMS(attrs)


cdef int bind_keywords(Op op, tuple keywords, PyObject** given, PyObject** bound, PyObject** out) except -1:
    """Give 1 if the call is for the op's extension."""
    cdef Size index, place
    for index in range(len(keywords)):
        keyword = keywords[index]
        for place in range(len(op.names)):
            if op.names[place] is keyword:
                break
        else:
            if keyword == "out":
                out[0] = given[index]
                continue
            if keyword not in op.names and op.extension is not None:
                return 1
            if keyword not in op.names:
                raise TypeError(f"{op.name}: takes the arguments {', '.join(op.names)} and out, got {keyword!r}")
            place = op.names.index(keyword)
        if bound[place] or place == op.star:
            raise TypeError(f"{op.name}: got {keyword} twice, by position and by name")
        bound[place] = given[index]
    return 0


cdef list flatten_inputs(Op op, PyObject** bound, PyObject** arguments, Size count):
    """The inputs of an op that takes any number. Its lists must be equally long."""
    cdef list inputs = []
    cdef Size place, length = -1
    for place in range(len(op.names)):
        if op.kinds[place] == INPUT:
            inputs.append(<object>bound[place])
        elif op.kinds[place] <= INPUT_STAR:
            group = <object>bound[place] if place != op.star else make_tuple(arguments, count)
            if not (is_sequence(group) or getattr(group, "ndim", 0)):
                raise TypeError(f"{op.name}: {op.names[place]} must be a list of arrays, got {type(group).__name__}")
            group = list(group)
            if not group or 0 <= length != len(group):
                wanted = f"{length} arrays, like the list before it" if length > 0 else "at least one array"
                raise ValueError(f"{op.name}: {op.names[place]} must have {wanted}, got {len(group)}")
            length = len(group)
            inputs += group
    return inputs


cdef inline tuple make_tuple(PyObject** items, Size count):
    cdef tuple result = PyTuple_New(count)
    cdef Size index
    for index in range(count):
        Py_INCREF(<object>items[index])  # the tuple steals a reference
        PyTuple_SET_ITEM(result, index, <object>items[index])
    return result


cdef inline bint has_variable(object shape) except -1:
    if type(shape) is tuple:
        for size in <tuple>shape:
            if type(size) is not int and is_variable(resolve(size)):
                return True
        return False
    return has_variable(tuple(shape)) if type(shape) is list else is_variable(resolve(shape))


cdef bint has_open_size(object shape) except -1:
    return isinstance(shape, (tuple, list)) and any([size is None for size in shape])


cdef object call_extension(OpFunction function, PyObject** arguments, Size count, PyObject* keywords):
    cdef tuple names = <tuple>keywords if keywords else ()
    named = dict(zip(names, make_tuple(arguments + count, len(names))))
    return function._opdef.extension(function, *make_tuple(arguments, count), **named)


cdef inline bint is_ufunc(Op op) noexcept:
    return is_elementwise(op) and op.extension is not None and not op.attr_count


cdef object call_function(OpFunction function, PyObject** arguments, size_t flagged, PyObject* keywords):
    cdef Op op = function._opdef
    cdef PyObject* bound[MAX_PARAMETERS]
    cdef PyObject* inputs[MAX_PARAMETERS]
    cdef PyObject* values[MAX_PARAMETERS]
    cdef PyObject* out = <PyObject*>None
    cdef Size count = PyVectorcall_NARGS(flagged), place, input_count = 0, value_count = 0
    cdef bint variadic = False
    cdef bint packs = function.packs and count > 2
    if count == op.positional + 1 and not keywords and (
        (is_array(arguments[count - 1]) and is_ufunc(op)) or op is operators.matmul
    ):
        count -= 1
        out = arguments[count]
    if packs:
        packed = make_tuple(arguments + 1, count - 1)
    elif count > op.positional and op.star < 0:
        if op.extension is not None:
            return call_extension(function, arguments, count, keywords)
        raise TypeError(f"{op.name}: takes at most {op.positional} arguments by position, got {count}")
    for place in range(len(op.names)):
        bound[place] = arguments[place] if place < (1 if packs else count) and op.star < 0 else NULL
    if packs:
        bound[1] = <PyObject*>packed
    if keywords and bind_keywords(op, <tuple>keywords, arguments + count, bound, &out):
        return call_extension(function, arguments, count, keywords)
    for place in range(len(op.names)):
        if not bound[place] and place != op.star:
            bound[place] = PySequence_Fast_ITEMS(op.defaults)[place]
            if bound[place] == <PyObject*>NO_DEFAULT:
                raise TypeError(f"{op.name}: needs the argument {op.names[place]}, got too few arguments")
        if op.kinds[place] == INPUT:
            if bound[place] == <PyObject*>None and op.choices[place]:
                bound[place] = PySequence_Fast_ITEMS(op.choices[place])[0]
            inputs[input_count] = bound[place]
            input_count += 1
        elif op.kinds[place] <= INPUT_STAR:
            variadic = True
        else:
            values[value_count] = bound[place]
            value_count += 1
    if op.traced_shape is not None and <object>out is None and (
        has_variable(<object>values[0]) or (is_variable(<object>inputs[0]) and has_open_size(<object>values[0]))
    ):
        return op.traced_shape(<object>inputs[0], *make_tuple(values, value_count))
    if not variadic:
        return dispatch(op, inputs, input_count, values, <object>out, AS_FUNCTION)
    cdef list flat = flatten_inputs(op, bound, arguments, count)
    return dispatch(op, PySequence_Fast_ITEMS(flat), len(flat), values, <object>out, AS_FUNCTION)


def get_signature_with_out(function, tuple others=()):
    """The signature of the function that this one wraps, with `out` and other keywords."""
    import inspect
    signature = inspect.signature(function.__wrapped__)
    out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None, annotation="Any")
    return signature.replace(parameters=[*signature.parameters.values(), out, *others])


@cython.final
cdef class OpFunction:
    """Computes an op on arrays, or adds its node when given a graph variable.

    With `packs`, the positional arguments after the first may come one by one: `x.reshape(2, 3)`.
    """

    cdef vectorcallfunc vectorcall
    cdef readonly Op _opdef
    cdef bint packs
    cdef dict __dict__

    def __cinit__(self, Op opdef not None, bint packs=False):
        self._opdef, self.packs, self.vectorcall = opdef, packs, <vectorcallfunc>call_function

    def __call__(self, *arguments, **keywords):
        return self(*arguments, **keywords)  # for explicit `f.__call__`; the slot is the vectorcall

    def __get__(self, instance, _owner):
        return self if instance is None else PyMethod_New(self, instance)

    @property
    def __signature__(self):
        return get_signature_with_out(self, self._opdef.extra_keywords)

    def __repr__(self):
        return f"<nd4py op {self._opdef.name}>"

    def __reduce__(self):
        return self.__qualname__


cdef OpFunction sample = OpFunction(Op("", None))
call_as_function(<PyTypeObject*>OpFunction, <char*>&sample.vectorcall - <char*><PyObject*>sample)
