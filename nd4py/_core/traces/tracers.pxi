# Tracers and their storages, and the ops on them. _transforms/functionalize has views, writes and all else.

@cython.final
cdef class Storage:
    """What a tracer and its views share. If `array` is given, this stands for that array's memory.

    `level` tells which scopes are younger than it. Until it `is_traced`, the array's own elements hold.
    """

    cdef public object value, array
    cdef public Size level, version
    cdef public bint is_traced
    cdef public str refusal  # why it must not be written
    cdef public object written_view  # the view through which all writes went, or else True

    def __init__(self, value, Size level, NDArray array=None):
        self.value, self.level, self.array, self.is_traced = value, level, array, array is None

    def replace(self, value):
        """Give the storage a new value, which makes its views stale."""
        self.value, self.is_traced = value, True
        self.version += 1


cdef TracerBase new_tracer(type kind, Storage storage, bint scalar):
    value = storage.value
    cdef TracerBase made = <TracerBase>new_variable(kind, None, get_dtype(value), get_dims(value))
    made._storage, made._scalar, made._read_only = storage, scalar, scalar
    made._weak = scalar and type(value) is not NDArray and (<Variable>value)._weak
    return made


cdef class TracerBase(Variable):
    """The fields of `Tracer`."""

    cdef public Storage _storage
    cdef public object _base, _view, _cache, _strides
    cdef public bint _read_only

    @classmethod
    def _from_storage(cls, Storage storage not None, bint scalar=False, strides=None):
        """Return the tracer for all of a storage."""
        cdef TracerBase made = new_tracer(cls, storage, scalar)
        made._strides = strides
        return made

    def _read(self):
        """Return the current value: an array that nobody changes, or a variable of a graph."""
        return read_tracer(self)


cdef inline object read_tracer(TracerBase x):
    return x._storage.value if x._base is None else x._read_view()


cdef class TraceModeBase(DispatchMode):
    """A subclass gives `_get_array_value`, `trace` and `_wrap_results`. It makes tracers of the type `tracer_type`."""

    cdef public list scopes
    cdef public object captures
    cdef public dict storages
    cdef type tracer_type

    def __init__(self, type tracer_type not None):
        self.tracer_type, self.scopes, self.storages = tracer_type, [], {}

    cdef TracerBase make_tracer(self, object value, bint scalar):
        cdef Storage storage = Storage.__new__(Storage)
        storage.value, storage.level, storage.is_traced = value, self.scopes[len(self.scopes) - 1].level, True
        return new_tracer(self.tracer_type, storage, scalar)

    def get_value(self, x):
        """Return what a graph may take for an operand."""
        return self.find_value(x)

    cdef object find_value(self, object x):
        if type(x) is self.tracer_type:
            return read_tracer(<TracerBase>x)
        is_watched = type(x) is NDArray and (self.captures is not None or self.storages) and not is_constant(x)
        return self._get_array_value(x) if is_watched else x

    def wrap(self, value, like=None):
        """Return a new tracer for a graph's variable: a scalar if it has no axes, or else as `like` is."""
        if not isinstance(value, Variable) or isinstance(value, TracerBase):
            return value
        scalar = not (<Variable>value)._dims and (
            like is None or (get_state(<NDArray>like) & SCALAR if type(like) is NDArray else like._scalar)
        )
        cdef TracerBase made = self.make_tracer(value, scalar)
        if type(like) is NDArray and not is_contiguous(&(<NDArray>like).tensor):
            made._strides = like.strides
        elif type(like) is self.tracer_type:
            made._strides = (<TracerBase>like)._strides
        return made

    def apply(self, Op op not None, list inputs not None, tuple attrs, bint weak):
        """Apply an op of which an input is traced."""
        cdef bint has_variable = False, has_tracer = False, is_strided = False
        cdef int flags = 0 if op.kernel is None else op.kernel.primitive.flags
        cdef bint may_view = op.kernel is not None and op.kernel.primitive.view != NULL
        cdef list values = []
        base = inputs[0]
        if may_view and type(base) is NDArray and op.name == "reshape_like" and not is_constant(base):
            base = self.trace(base)  # the shape is traced, and the result may be a view
        for x in inputs:
            if type(x) is self.tracer_type:
                has_tracer, is_strided = True, is_strided or (<TracerBase>x)._strides is not None
            elif type(x) is NDArray and not is_constant(x):
                is_strided |= (<NDArray>x).tensor.rank > 1 and not is_contiguous(&(<NDArray>x).tensor)
            x = self.find_value(x)
            has_variable |= type(x) is not NDArray
            values.append(x)
        if has_variable:
            result = apply_to_variables(op, values, attrs, weak)
        else:
            result = op.apply(count_bools(op, values) if weak else values, attrs)
        cdef TracerBase number
        if has_tracer and weak:  # also a result that has no gradient, and so is no variable of a tape
            number = self.make_tracer(result, True)
            number._weak = True
            return number
        if has_tracer and isinstance(result, Variable) and not (may_view or (is_strided and flags & ELEMENTWISE)):
            return self.make_tracer(result, not (<Variable>result)._dims)
        return self._wrap_results(op, [base, *inputs[1:]], values, attrs, result, has_tracer)


cdef inline bint is_constant(NDArray x) noexcept:
    return get_state(<NDArray>x.owner if type(x.owner) is NDArray else x) & CONSTANT
