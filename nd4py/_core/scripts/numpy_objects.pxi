# NumPy's arrays and scalars, read and made through its binary interface. The buffer protocol would take most of
# the time of a small call. That interface is fixed within NumPy 2, so the build needs no header of NumPy's.

from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF

cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t count)

cdef enum:
    NUMPY_WRITEABLE = 0x400
    NEW_FROM_DESCR = 94  # places in its table of functions
    SET_BASE_OBJECT = 282

cdef struct NumpyFields:  # after the head of the object
    char* data
    int rank
    Size* shape
    Size* strides
    PyObject* base
    PyObject* dtype
    int flags  # negative if a write would bring a warning

ctypedef object (*NewFromDescr)(PyObject*, PyObject*, int, const Size*, const Size*, void*, int, PyObject*)
ctypedef int (*SetBaseObject)(object, PyObject*) except -1

cdef extern from *:
    """
    static PyObject *ND_ATOMIC nd_numpy_array_type;
    static void **ND_ATOMIC nd_numpy_functions;
    """
    PyObject* numpy_array_type "nd_numpy_array_type"
    void** numpy_functions "nd_numpy_functions"

cdef dict numpy_codes = {}  # of the types that need no conversion, by NumPy's dtype and by its scalar type
cdef list numpy_dtypes = [None] * DTYPES  # and the other way
cdef list numpy_scalar_types = [None] * DTYPES


cdef inline bint is_numpy_array(object value) noexcept:
    return <PyObject*>Py_TYPE(value) == numpy_array_type


cdef inline char* get_fields(object value) noexcept:
    return <char*><void*>value + sizeof(PyObject)


def note_numpy_type(dtype, int code) -> None:
    """Let arrays and scalars of one of NumPy's types take the quick way."""
    global numpy_array_type, numpy_functions
    numpy = import_module("numpy")
    array_type = numpy.ndarray
    numpy_array_type = <PyObject*>array_type  # a static type, which needs no reference
    numpy_functions = <void**>PyCapsule_GetPointer(numpy._core._multiarray_umath._ARRAY_API, NULL)
    numpy_codes[dtype] = numpy_codes[dtype.type] = code
    usual, scalar_type = DATA_TYPES[code].dtype, DATA_TYPES[code].dtype.type
    with cython.critical_section(numpy_dtypes):
        if numpy_dtypes[code] is None:
            numpy_scalar_types[code] = scalar_type
            numpy_dtypes[code] = usual  # last, since it tells other threads that all is set


cdef int find_numpy_code(PyObject* key, list usual) except -2:
    """For a dtype or a scalar type; -1 if it needs conversion."""
    cdef int code
    for code in range(DTYPES - 1, -1, -1):
        if PySequence_Fast_ITEMS(usual)[code] == key:
            return code
    return numpy_codes.get(<object>key, -1)


cdef object make_numpy_scalar(const void* number, int dtype):
    if numpy_dtypes[dtype] is None:
        note_numpy_type(DATA_TYPES[dtype].dtype, dtype)
    if dtype == BOOL:  # it has only two objects
        return numpy_scalar_types[dtype]((<const char*>number)[0])
    scalar = PyType_GenericAlloc(<PyTypeObject*>numpy_scalar_types[dtype], 0)
    memcpy(get_fields(scalar), number, itemsize(dtype))
    return scalar


cdef object make_numpy_array(const Tensor* x, bint writable, object owner):
    if numpy_dtypes[x.dtype] is None:
        note_numpy_type(DATA_TYPES[x.dtype].dtype, x.dtype)
    dtype = numpy_dtypes[x.dtype]
    Py_INCREF(dtype)  # each of these functions takes over a reference
    array = (<NewFromDescr>numpy_functions[NEW_FROM_DESCR])(
        numpy_array_type, <PyObject*>dtype, x.rank, x.shape, x.strides, x.data, writable * NUMPY_WRITEABLE,
        NULL
    )
    Py_INCREF(owner)
    (<SetBaseObject>numpy_functions[SET_BASE_OBJECT])(array, <PyObject*>owner)
    return array
