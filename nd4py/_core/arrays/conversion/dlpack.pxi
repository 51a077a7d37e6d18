# DLPack, versioned and legacy, in both directions.

from cpython.ref cimport Py_XDECREF
from libc.stdlib cimport free, malloc

cdef extern from "Python.h":  # with bare pointers, since a destructor's capsule has no references left
    object PyCapsule_New(void* pointer, const char* name, void (*destructor)(PyObject*) noexcept)
    bint PyCapsule_IsValid(PyObject* capsule, const char* name)
    void* PyCapsule_GetPointer(PyObject* capsule, const char* name)
    int PyCapsule_SetName(PyObject* capsule, const char* name) except -1
    bint Py_IsInitialized() nogil

cdef enum:
    DL_CPU = 1
    DL_READ_ONLY = 1
    DL_COPIED = 2

cdef const char* DL_KINDS = b"\6\0\1\0\1\0\1\0\1\2\4\2\2\5\5"  # DLPack's type code for each dtype
cdef tuple DL_HOST_DEVICES = (DL_CPU, 3, 11)  # the others are CUDA's and ROCm's pinned host memory

ctypedef void (*Deleter)(void* managed) noexcept nogil

cdef struct DLTensor:
    char* data
    int32 device_type
    int32 device_id
    int32 rank
    uint8 kind
    uint8 bits
    uint16 lanes
    int64* shape
    int64* strides  # in elements; NULL for row-major
    uint64 byte_offset

cdef struct DLLegacy:
    DLTensor tensor
    PyObject* context
    Deleter deleter

cdef struct DLVersioned:
    uint32 major
    uint32 minor
    PyObject* context
    Deleter deleter
    uint64 flags
    DLTensor tensor


cdef void end_export(void* managed, PyObject* array) noexcept nogil:
    """A consumer may call this from any thread, and after the interpreter has gone."""
    free(managed)
    if Py_IsInitialized():
        with gil:
            Py_XDECREF(array)


cdef void delete_legacy(void* managed) noexcept nogil:
    end_export(managed, (<DLLegacy*>managed).context)


cdef void delete_versioned(void* managed) noexcept nogil:
    end_export(managed, (<DLVersioned*>managed).context)


cdef void drop_capsule(PyObject* capsule) noexcept:
    """A consumer renames the capsule when it takes the tensor over."""
    if PyCapsule_IsValid(capsule, b"dltensor_versioned"):
        delete_versioned(PyCapsule_GetPointer(capsule, b"dltensor_versioned"))
    elif PyCapsule_IsValid(capsule, b"dltensor"):
        delete_legacy(PyCapsule_GetPointer(capsule, b"dltensor"))


cdef object new_capsule(NDArray array, bint versioned, bint copied):
    cdef const Tensor* x = &array.tensor
    cdef Size size = itemsize(x.dtype)
    cdef int axis
    cdef void* managed = malloc(sizeof(DLVersioned) + 2 * x.rank * sizeof(int64))
    if not managed:
        raise MemoryError("__dlpack__: cannot allocate a tensor's description")
    cdef int64* dims = <int64*>(<DLVersioned*>managed + 1)
    for axis in range(x.rank):
        dims[axis], dims[x.rank + axis] = x.shape[axis], x.strides[axis] // size
        if x.shape[axis] == 1 or not size_of(x):
            dims[x.rank + axis] = absolute(dims[x.rank + axis])
    cdef DLTensor tensor = DLTensor(x.data, DL_CPU, 0, x.rank, DL_KINDS[x.dtype], 8 * size, 1, dims, dims + x.rank, 0)
    cdef uint64 flags = (DL_READ_ONLY if array.read_only else 0) | (DL_COPIED if copied else 0)
    if versioned:
        (<DLVersioned*>managed)[0] = DLVersioned(1, 0, <PyObject*>array, delete_versioned, flags, tensor)
    else:
        (<DLLegacy*>managed)[0] = DLLegacy(tensor, <PyObject*>array, delete_legacy)
    try:
        capsule = PyCapsule_New(managed, <char*>"dltensor_versioned" if versioned else <char*>"dltensor", drop_capsule)
    except MemoryError:
        free(managed)
        raise
    Py_INCREF(array)
    return capsule


cdef object export_dlpack(NDArray array, object stream, object max_version, object dl_device, object copy):
    if stream is not None:
        raise ValueError(f"__dlpack__: stream must be None on the CPU, got {stream!r}")
    if dl_device is not None and dl_device != (DL_CPU, 0):
        raise BufferError(f"__dlpack__: dl_device must be the CPU, (1, 0), got {dl_device!r}")
    if max_version is not None and not (isinstance(max_version, tuple) and len(max_version) == 2):
        raise TypeError(f"__dlpack__: max_version must be None or (major, minor), got {max_version!r}")
    cdef bint versioned = max_version is not None and max_version[0] >= 1
    array = export_held(array, "__dlpack__")
    cdef bint unprotected = array.read_only and not versioned
    if unprotected and forbids_copy(copy):
        raise BufferError("__dlpack__: copy is False, but DLPack before 1.0 cannot mark an array as read-only")
    # PyTorch ends the process when it meets a negative stride.
    cdef bint backwards = size_of(&array.tensor) and extent(&array.tensor, False) < array.tensor.data
    if copy or unprotected or (backwards and copy is None):
        return new_capsule(new_copy(&array.tensor, array.tensor.dtype, False, b"__dlpack__"), versioned, True)
    if get_base(array) is array:  # the holder counts its views, and so learns of this export
        array = new_view(array, &array.tensor)
    return new_capsule(array, versioned, False)


cdef struct PendingFree:  # a tensor to give back to its producer
    PendingFree* next
    void* managed
    Deleter deleter

cdef extern from *:
    """
    static _Thread_local void *nd_pending_frees;
    static _Thread_local int nd_draining;
    """
    PendingFree* pending_frees "nd_pending_frees"
    bint draining "nd_draining"


@cython.final
cdef class DLPackOwner:
    """Keeps another library's tensor alive."""

    cdef PendingFree* pending

    def __dealloc__(self):
        # Round trips build a chain of owners, which is released in a loop to spare the stack.
        global pending_frees, draining
        cdef PendingFree* pending
        if self.pending:
            self.pending.next, pending_frees = pending_frees, self.pending
        if draining:
            return
        draining = True
        while pending_frees:
            pending = pending_frees
            pending_frees = pending.next
            if pending.deleter:
                pending.deleter(pending.managed)
            free(pending)
        draining = False


cdef DLPackOwner take_over(object capsule, void* managed, Deleter deleter, const char* used_name):
    cdef DLPackOwner owner = DLPackOwner.__new__(DLPackOwner)
    owner.pending = <PendingFree*>malloc(sizeof(PendingFree))
    if not owner.pending:
        raise MemoryError("from_dlpack: cannot allocate a tensor's description")
    owner.pending[0] = PendingFree(NULL, managed, deleter)
    PyCapsule_SetName(<PyObject*>capsule, used_name)
    return owner


cdef int read_description(const DLTensor* given, Tensor* x, str op_name) except -1:
    cdef int axis
    cdef Size stride = given.bits // 8
    if given.device_type not in DL_HOST_DEVICES:
        raise BufferError(
            f"{op_name}: the data must be on the CPU, got DLPack's device type {given.device_type}; "
            "nd.from_dlpack(x, device='cpu') asks for a copy"
        )
    for x.dtype in range(DTYPES):
        if given.kind == DL_KINDS[x.dtype] and given.bits == 8 * itemsize(x.dtype) and given.lanes == 1:
            break
    else:
        raise BufferError(
            f"{op_name}: the data type must be one of nd.DataType, "
            f"got DLPack's code {given.kind} with {given.lanes} x {given.bits} bits"
        )
    if not 0 <= given.rank <= MAX_RANK:
        raise ShapeError(f"{op_name}: an array has at most {MAX_RANK} dimensions, got {given.rank}")
    x.data, x.rank = given.data + given.byte_offset, given.rank
    for axis in range(x.rank - 1, -1, -1):
        x.shape[axis] = given.shape[axis]
        x.strides[axis] = given.strides[axis] * itemsize(x.dtype) if given.strides else stride
        stride *= x.shape[axis]
        if x.shape[axis] < 0:
            raise BufferError(f"{op_name}: sizes must not be negative, got {x.shape[axis]} for axis {axis}")
    if not given.data and size_of(x):
        raise BufferError(f"{op_name}: a tensor of shape {shape_of(x)} must have memory, got none")
    return 0


cdef NDArray import_dlpack(object source, dict wishes, str op_name):
    """Share a producer's memory, or copy it if it is unaligned."""
    cdef Size dims[2][MAX_RANK]
    cdef Tensor x = Tensor(NULL, &dims[0][0], &dims[1][0], 0, BOOL)
    cdef DLVersioned* versioned
    cdef DLLegacy* legacy
    try:
        capsule = source.__dlpack__(max_version=(1, 0), **wishes)
    except TypeError:  # a producer from before these keywords
        capsule = source.__dlpack__()
    if PyCapsule_IsValid(<PyObject*>capsule, b"dltensor_versioned"):
        versioned = <DLVersioned*>PyCapsule_GetPointer(<PyObject*>capsule, b"dltensor_versioned")
        owner = take_over(capsule, versioned, versioned.deleter, b"used_dltensor_versioned")
        if versioned.major != 1:
            raise BufferError(f"{op_name}: needs DLPack 1, got version {versioned.major}.{versioned.minor}")
        read_description(&versioned.tensor, &x, op_name)
        return wrap_memory(&x, owner, versioned.flags & DL_READ_ONLY, False, op_name)
    if not PyCapsule_IsValid(<PyObject*>capsule, b"dltensor"):
        raise BufferError(f"{op_name}: __dlpack__ must return an unused DLPack capsule, got {capsule!r}")
    legacy = <DLLegacy*>PyCapsule_GetPointer(<PyObject*>capsule, b"dltensor")
    owner = take_over(capsule, legacy, legacy.deleter, b"used_dltensor")
    read_description(&legacy.tensor, &x, op_name)
    return wrap_memory(&x, owner, True, False, op_name)  # it cannot say whether writing is allowed


def from_dlpack(x, /, *, device=None, copy=None):
    """Return an array over the memory of an object that has `__dlpack__`.

    `copy=True` always copies; `copy=False` raises a `BufferError` rather than copy. With
    `device="cpu"`, data on another device is fetched.

    >>> a = nd.zeros(2)
    >>> nd.from_dlpack(a)[0] = 1
    >>> a
    NDArray([1., 0.])
    """
    cdef NDArray array
    check_device("from_dlpack", device)
    if type(x) is NDArray:
        array = new_view(<NDArray>x, &(<NDArray>x).tensor)
    elif not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: x must have __dlpack__, got {type(x).__name__}; see nd.asarray")
    else:
        wishes = {} if device is None else {"dl_device": (DL_CPU, 0)}
        if forbids_copy(copy):
            wishes["copy"] = False
        dataframes.refuse_masked(x, "from_dlpack")
        source = dataframes.resolve_tensor(x, "from_dlpack")
        array = import_dlpack(source, wishes, "from_dlpack")
        if forbids_copy(copy) and (array.owner is None or source is not x) and size_of(&array.tensor):
            raise BufferError(f"from_dlpack: copy is False, but this {type(x).__name__} cannot be used without a copy")
    return copy_in_order(array, array.tensor.dtype, "K", "from_dlpack") if copy else array
