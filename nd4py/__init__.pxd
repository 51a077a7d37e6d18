# nd4py's Cython interface, described in docs/guides/c-api.md. It mirrors the table in nd4py.h.

from libc.stdint cimport int64_t


cdef extern from "nd4py.h":
    """
    /* By the time that anything calls this, the import of Version1 below has checked the version. */
    static inline const nd4py_table *nd4py_loaded(void)
    {
        static const nd4py_table *loaded;
        const nd4py_table *table = __atomic_load_n(&loaded, __ATOMIC_ACQUIRE);
        if (!table) {
            PyObject *type, *value, *traceback;
            PyGILState_STATE state = PyGILState_Ensure();
            PyErr_Fetch(&type, &value, &traceback);
            table = nd4py_import();
            if (!table) Py_FatalError("nd4py's table cannot be loaded: its header and declarations differ");
            PyErr_Restore(type, value, traceback);
            PyGILState_Release(state);
            __atomic_store_n(&loaded, table, __ATOMIC_RELEASE);
        }
        return table;
    }
    """
    # Cython imports these types while an extension loads. An older nd4py refuses the second.
    ctypedef class nd4py.NDArray [object PyObject, check_size ignore]:
        pass

    ctypedef class nd4py._capi.Version1 [object PyObject, check_size ignore]:
        pass

    enum:
        API_VERSION "ND4PY_API_VERSION"
        MAX_RANK "ND4PY_MAX_RANK"
        READS_VALUES "ND4PY_READS_VALUES"

    enum:
        BOOL "ND4PY_BOOL"
        INT8 "ND4PY_INT8"
        UINT8 "ND4PY_UINT8"
        INT16 "ND4PY_INT16"
        UINT16 "ND4PY_UINT16"
        INT32 "ND4PY_INT32"
        UINT32 "ND4PY_UINT32"
        INT64 "ND4PY_INT64"
        UINT64 "ND4PY_UINT64"
        FLOAT16 "ND4PY_FLOAT16"
        BFLOAT16 "ND4PY_BFLOAT16"
        FLOAT32 "ND4PY_FLOAT32"
        FLOAT64 "ND4PY_FLOAT64"
        COMPLEX64 "ND4PY_COMPLEX64"
        COMPLEX128 "ND4PY_COMPLEX128"

    enum:
        OK "ND4PY_OK"
        SHAPE_ERROR "ND4PY_SHAPE_ERROR"
        DTYPE_ERROR "ND4PY_DTYPE_ERROR"
        VALUE_ERROR "ND4PY_VALUE_ERROR"
        INDEX_ERROR "ND4PY_INDEX_ERROR"
        OVERFLOW_ERROR "ND4PY_OVERFLOW_ERROR"
        MEMORY_ERROR "ND4PY_MEMORY_ERROR"
        AXIS_ERROR "ND4PY_AXIS_ERROR"
        PYTHON_ERROR "ND4PY_PYTHON_ERROR"

    ctypedef struct Tensor "nd4py_tensor"
    ctypedef struct Op "nd4py_op"
    ctypedef struct Call "nd4py_call"

    ctypedef struct Spec "nd4py_spec":
        int dtype
        int rank
        Py_ssize_t shape[32]

    ctypedef int (*Rule "nd4py_rule")(Call* call, const Tensor** inputs) except -1 nogil
    ctypedef int (*Kernel "nd4py_kernel")(Call* call, const Tensor** inputs, Tensor** outputs) except -1 nogil
    ctypedef int (*Task "nd4py_task")(void* job, Py_ssize_t first, Py_ssize_t last) except -1 nogil

    # With the GIL. No name here is also a Python name in nd4py, so `import` and `cimport` mix.
    NDArray new_array "nd4py_loaded()->new_array"(int dtype, int rank, const Py_ssize_t* shape)
    NDArray wrap "nd4py_loaded()->wrap"(
        void* data, int dtype, int rank, const Py_ssize_t* shape, const Py_ssize_t* strides, bint writable,
        void (*release)(void* context) noexcept, void* context
    )
    NDArray adopt "nd4py_loaded()->adopt"(Tensor* tensor)
    const Tensor* reading "nd4py_loaded()->reading"(object array) except NULL
    Tensor* writing "nd4py_loaded()->writing"(object array) except NULL
    Op* find_op "nd4py_loaded()->find_op"(const char* name, object settings) except NULL
    Op* compile_function "nd4py_loaded()->compile_function"(object function) except NULL
    Op* compile_graph "nd4py_loaded()->compile_graph"(object graph, object inputs, object outputs) except NULL
    void free_op "nd4py_loaded()->free_op"(Op* op) noexcept
    object make_kernel "nd4py_loaded()->make_kernel"(
        Rule rule, Kernel kernel, int inputs, int outputs, int flags, void* context
    )


cdef extern from "nd4py.h" nogil:
    # These cannot fail.
    int dtype_of "nd4py_loaded()->dtype_of"(const Tensor* tensor) noexcept
    int rank_of "nd4py_loaded()->rank_of"(const Tensor* tensor) noexcept
    Py_ssize_t size_of "nd4py_loaded()->size_of"(const Tensor* tensor) noexcept
    const Py_ssize_t* shape_of "nd4py_loaded()->shape_of"(const Tensor* tensor) noexcept
    const Py_ssize_t* strides_of "nd4py_loaded()->strides_of"(const Tensor* tensor) noexcept
    void* data_of "nd4py_loaded()->data_of"(const Tensor* tensor) noexcept
    void free_tensor "nd4py_loaded()->free_tensor"(Tensor* tensor) noexcept
    const char* message "nd4py_loaded()->message"() noexcept
    Py_ssize_t thread_count "nd4py_loaded()->thread_count"() noexcept
    void* context_of "nd4py_loaded()->context_of"(Call* call) noexcept
    void** state "nd4py_loaded()->state"(Call* call) noexcept

    # These give a status.
    int new_tensor "nd4py_loaded()->new_tensor"(
        Tensor** tensor, int dtype, int rank, const Py_ssize_t* shape, void* data, const Py_ssize_t* strides
    ) noexcept
    int infer "nd4py_loaded()->infer"(
        Op* op, const Tensor** inputs, int input_count, Spec* outputs, int output_count
    ) noexcept
    int run "nd4py_loaded()->run"(
        Op* op, const Tensor** inputs, int input_count, Tensor** outputs, int output_count
    ) noexcept

    # These take the GIL only to raise.
    int check "nd4py_loaded()->check"(int status) except -1
    int parallel_for "nd4py_loaded()->parallel_for"(Task task, void* job, Py_ssize_t count, Py_ssize_t work) except -1
    void* contiguous_data "nd4py_loaded()->contiguous_data"(const Tensor* tensor, int dtype, int rank) except NULL
    int require "nd4py_loaded()->require"(Call* call, int input, int dtype, int rank) except -1
    int set_output "nd4py_loaded()->set_output"(
        Call* call, int output, int dtype, int rank, const Py_ssize_t* shape
    ) except -1
    int64_t integer_setting "nd4py_loaded()->integer_setting"(Call* call, const char* name) except? -1
    double real_setting "nd4py_loaded()->real_setting"(Call* call, const char* name) except? -1
    const int64_t* integers_setting "nd4py_loaded()->integers_setting"(
        Call* call, const char* name, Py_ssize_t* count
    ) except NULL
    const char* text_setting "nd4py_loaded()->text_setting"(Call* call, const char* name) except NULL
    void* scratch "nd4py_loaded()->scratch"(Call* call, Py_ssize_t bytes) except NULL
