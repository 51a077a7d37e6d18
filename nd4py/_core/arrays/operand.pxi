# What arrays and graph variables share: operators and methods. The ops package fills them in.

cdef extern from "Python.h":
    void PyType_Modified(PyTypeObject* kind)


@cython.final
cdef class Operators:
    cdef public Op add, subtract, multiply, divide, floor_divide, remainder, pow, matmul
    cdef public Op bitwise_and, bitwise_or, bitwise_xor, bitwise_invert, negative, abs
    cdef public Op bitwise_left_shift, bitwise_right_shift
    cdef public Op less, less_equal, equal, not_equal, greater, greater_equal
    cdef public Op index, pick, scatter, masked, astype, transpose, concat, template, flatnonzero, searchsorted
    cdef public Op where

cdef Operators operators = Operators()


def bind_operator(Op op) -> None:
    """Let the operator or method that needs an op of this name call it."""
    if hasattr(operators, op.name):
        setattr(operators, op.name, op)


def bind_method(str name, member, bint arrays_only=False) -> None:
    """Make a function a method, or a property a property, of arrays and variables."""
    cdef PyTypeObject* kind = <PyTypeObject*>NDArray if arrays_only else <PyTypeObject*>Operand
    make_immortal(member)
    (<dict>kind.tp_dict)[name] = member
    PyType_Modified(kind)


cdef inline bint can_be_array(object value) except -1:
    return (
        type(value) is NDArray or is_python_scalar(value) or isinstance(value, (Operand, int)) or is_nested(value)
        or (PyObject_CheckBuffer(value) and not isinstance(value, bytes)) or numpy_interop.has_array_protocol(value)
    )


cdef inline bint takes_over(object value) except -1:
    """Whether this wraps arrays, as a Series does, and so gives the result through its own operator."""
    if type(value) is NDArray or is_python_scalar(value) or isinstance(value, Operand):
        return False
    return (getattr(value, "__array_priority__", 0) or 0) > 0 and hasattr(value, "__array_ufunc__")


cdef inline object apply_unary(Op op, object x):
    cdef PyObject* operand = <PyObject*>x
    return dispatch(op, &operand, 1, NULL, None, AS_OPERATOR)


cdef object apply_binary(Op op, object a, object b, object out=None):
    cdef PyObject* pair[2]
    pair[0], pair[1] = <PyObject*>a, <PyObject*>b
    if not (watch_count or may_check_errors):
        result = run_fast_path(op, pair[0], pair[1], False, NULL if out is None else <PyObject*>out)
        if result is not None:
            return result
        scalar = convert_numpy_scalar(b)
        if scalar is not b:
            return apply_binary(op, a, scalar, out)
    if not (can_be_array(a) and can_be_array(b)) or (takes_over(b) and out is None and type(a) is NDArray):
        return NotImplemented
    return dispatch(op, pair, 2, NULL, out, AS_OPERATOR if out is None else IN_PLACE)


cdef inline object in_place(Op op, object a, object b):
    """Scalars and the variables of a SameDiff graph never change, so for them `a += b` rebinds a."""
    if type(a) is NDArray:
        if get_state(<NDArray>a) & SCALAR:
            return apply_binary(op, a, b) if type(b) is NDArray or is_python_scalar(b) else NotImplemented
        if is_variable(b) and not has_mode():
            return NotImplemented
        if (<NDArray>a).tensor.rank or (<NDArray>a).owner is not None:
            return apply_binary(op, a, b, a)
    elif not a._updates_in_place():
        return NotImplemented
    elif a.ndim or a._base is not None:
        return apply_binary(op, a, b, a)
    try:
        return apply_binary(op, a, b, a)
    except (DataTypeError, ShapeError):  # a total that began as `nd.asarray(0)` may grow in type or shape
        return NotImplemented


cdef inline bint repeats_sequence(object x, object other) except -1:
    """Whether `x * other` is Python's repetition of a list or a tuple, as for NumPy's integers."""
    if not isinstance(other, (list, tuple)):
        return False
    return (get_state(<NDArray>x) & SCALAR if type(x) is NDArray else x._scalar) and is_integer(get_operand_dtype(x))


cdef object apply_with_attrs(Op op, object x, tuple attrs):
    cdef PyObject* operand = <PyObject*>x
    return dispatch(op, &operand, 1, PySequence_Fast_ITEMS(attrs), None, AS_FUNCTION)


cdef class Operand:
    """The base of NDArray and SDVariable."""

    def __init__(self):
        raise TypeError("Operand is abstract: make an array with nd.asarray")

    def __add__(self, other):
        return apply_binary(operators.add, self, other)

    def __radd__(self, other):
        return apply_binary(operators.add, other, self)

    def __iadd__(self, other):
        return in_place(operators.add, self, other)

    def __sub__(self, other):
        return apply_binary(operators.subtract, self, other)

    def __rsub__(self, other):
        return apply_binary(operators.subtract, other, self)

    def __isub__(self, other):
        return in_place(operators.subtract, self, other)

    def __mul__(self, other):
        return NotImplemented if repeats_sequence(self, other) else apply_binary(operators.multiply, self, other)

    def __rmul__(self, other):
        return NotImplemented if repeats_sequence(self, other) else apply_binary(operators.multiply, other, self)

    def __imul__(self, other):
        return in_place(operators.multiply, self, other)

    def __truediv__(self, other):
        return apply_binary(operators.divide, self, other)

    def __rtruediv__(self, other):
        return apply_binary(operators.divide, other, self)

    def __itruediv__(self, other):
        return in_place(operators.divide, self, other)

    def __floordiv__(self, other):
        return apply_binary(operators.floor_divide, self, other)

    def __rfloordiv__(self, other):
        return apply_binary(operators.floor_divide, other, self)

    def __ifloordiv__(self, other):
        return in_place(operators.floor_divide, self, other)

    def __mod__(self, other):
        return apply_binary(operators.remainder, self, other)

    def __rmod__(self, other):
        return apply_binary(operators.remainder, other, self)

    def __imod__(self, other):
        return in_place(operators.remainder, self, other)

    def __matmul__(self, other):
        return apply_binary(operators.matmul, self, other)

    def __rmatmul__(self, other):
        return apply_binary(operators.matmul, other, self)

    def __imatmul__(self, other):
        return in_place(operators.matmul, self, other)

    def __and__(self, other):
        return apply_binary(operators.bitwise_and, self, other)

    def __rand__(self, other):
        return apply_binary(operators.bitwise_and, other, self)

    def __iand__(self, other):
        return in_place(operators.bitwise_and, self, other)

    def __or__(self, other):
        return apply_binary(operators.bitwise_or, self, other)

    def __ror__(self, other):
        return apply_binary(operators.bitwise_or, other, self)

    def __ior__(self, other):
        return in_place(operators.bitwise_or, self, other)

    def __xor__(self, other):
        return apply_binary(operators.bitwise_xor, self, other)

    def __rxor__(self, other):
        return apply_binary(operators.bitwise_xor, other, self)

    def __ixor__(self, other):
        return in_place(operators.bitwise_xor, self, other)

    def __lshift__(self, other):
        return apply_binary(operators.bitwise_left_shift, self, other)

    def __rlshift__(self, other):
        return apply_binary(operators.bitwise_left_shift, other, self)

    def __ilshift__(self, other):
        return in_place(operators.bitwise_left_shift, self, other)

    def __rshift__(self, other):
        return apply_binary(operators.bitwise_right_shift, self, other)

    def __rrshift__(self, other):
        return apply_binary(operators.bitwise_right_shift, other, self)

    def __irshift__(self, other):
        return in_place(operators.bitwise_right_shift, self, other)

    def __divmod__(self, other):
        return (self // other, self % other) if can_be_array(other) else NotImplemented

    def __rdivmod__(self, other):
        return (other // self, other % self) if can_be_array(other) else NotImplemented

    def __pow__(self, other, modulus):
        return apply_binary(operators.pow, self, other) if modulus is None else NotImplemented

    def __rpow__(self, other, modulus):
        return apply_binary(operators.pow, other, self) if modulus is None else NotImplemented

    def __ipow__(self, other):
        return in_place(operators.pow, self, other)

    def __neg__(self):
        return apply_unary(operators.negative, self)

    def __pos__(self):
        result = apply_with_attrs(operators.astype, self, (self.dtype, True))
        return result if self.ndim or not (type(self) is NDArray or has_mode()) else result[()]

    def __abs__(self):
        return apply_unary(operators.abs, self)

    def __invert__(self):
        return apply_unary(operators.bitwise_invert, self)

    def __hash__(self):
        """Only a scalar has a hash: that of its Python number."""
        if not get_state(<NDArray?>self) & SCALAR:
            raise TypeError(f"hash: needs a scalar, got an array of shape {self.shape}, which may change")
        number = self.item()
        return hash(number) if number == number else id(self) >> 4  # as a NaN equals nothing

    def __richcmp__(self, other, int relation):
        return apply_binary(
            operators.less if relation == 0 else operators.less_equal if relation == 1
            else operators.equal if relation == 2 else operators.not_equal if relation == 3
            else operators.greater if relation == 4 else operators.greater_equal,
            self, other
        )

    def __getitem__(self, key):
        return get_item(self, key)

    def __contains__(self, value):
        return can_be_array(value) and bool((self == value).any())

    def __len__(self):
        if type(self) is NDArray and (<NDArray>self).tensor.rank:
            return lock_if_captured(<NDArray>self).shape[0]
        dims = self._dims
        if not dims:
            raise TypeError("len: needs at least one dimension, got a 0-d array")
        if dims[0] < 0:
            raise GraphError(f"len: the first size must be known, got {self!r}; use nd.size(x, 0)")
        return dims[0]

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))

    @property
    def T(self):
        """A view with the axes reversed."""
        return apply_with_attrs(operators.transpose, self, (None,))
