/* nd4py's C interface. docs/guides/c-api.md explains it; Cython code uses `cimport nd4py` instead.
 *
 * There is nothing to link. Call nd4py_import() once while your module loads, and keep the table.
 * A release only ever appends to the table and to the enums, and then raises the version. */
#ifndef ND4PY_H
#define ND4PY_H
#include <Python.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ND4PY_API_VERSION 1
#define ND4PY_MAX_RANK 32

enum { /* data types */
    ND4PY_BOOL, ND4PY_INT8, ND4PY_UINT8, ND4PY_INT16, ND4PY_UINT16, ND4PY_INT32, ND4PY_UINT32, ND4PY_INT64,
    ND4PY_UINT64, ND4PY_FLOAT16, ND4PY_BFLOAT16, ND4PY_FLOAT32, ND4PY_FLOAT64, ND4PY_COMPLEX64, ND4PY_COMPLEX128
};

enum { /* statuses */
    ND4PY_OK, ND4PY_SHAPE_ERROR, ND4PY_DTYPE_ERROR, ND4PY_VALUE_ERROR, ND4PY_INDEX_ERROR, ND4PY_OVERFLOW_ERROR,
    ND4PY_MEMORY_ERROR, ND4PY_AXIS_ERROR, ND4PY_PYTHON_ERROR
};

enum { ND4PY_READS_VALUES = 1 }; /* flags of make_kernel */

typedef struct nd4py_tensor nd4py_tensor; /* a data type, a shape, strides and the place of the elements */
typedef struct nd4py_op nd4py_op;         /* an op with its settings, or a compiled function or graph */
typedef struct nd4py_call nd4py_call;     /* one use of your own op */

typedef struct { /* an output as inference gives it */
    int dtype;
    int rank;
    Py_ssize_t shape[ND4PY_MAX_RANK];
} nd4py_spec;

/* Your functions. Each runs with or without the GIL, and gives 0, or -1 with a Python exception set. */
typedef int (*nd4py_rule)(nd4py_call *call, const nd4py_tensor **inputs);
typedef int (*nd4py_kernel)(nd4py_call *call, const nd4py_tensor **inputs, nd4py_tensor **outputs);
typedef int (*nd4py_task)(void *job, Py_ssize_t first, Py_ssize_t last);

typedef struct {
    int version;

    /* These need the GIL. On failure they give NULL, with an exception set. */
    PyObject *(*new_array)(int dtype, int rank, const Py_ssize_t *shape);
    PyObject *(*wrap)(void *data, int dtype, int rank, const Py_ssize_t *shape, const Py_ssize_t *strides,
                      int writable, void (*release)(void *), void *context);
    PyObject *(*adopt)(nd4py_tensor *tensor);
    const nd4py_tensor *(*reading)(PyObject *array);
    nd4py_tensor *(*writing)(PyObject *array);
    nd4py_op *(*find_op)(const char *name, PyObject *settings);
    nd4py_op *(*compile_function)(PyObject *function);
    nd4py_op *(*compile_graph)(PyObject *graph, PyObject *inputs, PyObject *outputs);
    void (*free_op)(nd4py_op *op);
    PyObject *(*make_kernel)(nd4py_rule rule, nd4py_kernel kernel, int inputs, int outputs, int flags, void *context);

    /* These need no GIL, and cannot fail. */
    int (*dtype_of)(const nd4py_tensor *tensor);
    int (*rank_of)(const nd4py_tensor *tensor);
    Py_ssize_t (*size_of)(const nd4py_tensor *tensor);
    const Py_ssize_t *(*shape_of)(const nd4py_tensor *tensor);
    const Py_ssize_t *(*strides_of)(const nd4py_tensor *tensor);
    void *(*data_of)(const nd4py_tensor *tensor);
    void (*free_tensor)(nd4py_tensor *tensor);
    const char *(*message)(void);
    Py_ssize_t (*thread_count)(void);
    void *(*context_of)(nd4py_call *call);
    void **(*state)(nd4py_call *call);

    /* These need no GIL, and give a status. `message` tells of the last failure on this thread. */
    int (*new_tensor)(nd4py_tensor **tensor, int dtype, int rank, const Py_ssize_t *shape, void *data,
                      const Py_ssize_t *strides);
    int (*infer)(nd4py_op *op, const nd4py_tensor **inputs, int input_count, nd4py_spec *outputs, int output_count);
    int (*run)(nd4py_op *op, const nd4py_tensor **inputs, int input_count, nd4py_tensor **outputs, int output_count);

    /* These need no GIL, but take it to fail: they then give -1 or NULL, with an exception set. */
    int (*check)(int status);
    int (*parallel_for)(nd4py_task task, void *job, Py_ssize_t count, Py_ssize_t work);
    void *(*contiguous_data)(const nd4py_tensor *tensor, int dtype, int rank);
    int (*require)(nd4py_call *call, int input, int dtype, int rank);
    int (*set_output)(nd4py_call *call, int output, int dtype, int rank, const Py_ssize_t *shape);
    int64_t (*integer_setting)(nd4py_call *call, const char *name);
    double (*real_setting)(nd4py_call *call, const char *name);
    const int64_t *(*integers_setting)(nd4py_call *call, const char *name, Py_ssize_t *count);
    const char *(*text_setting)(nd4py_call *call, const char *name);
    void *(*scratch)(nd4py_call *call, Py_ssize_t bytes);
} nd4py_table;

/* Needs the GIL. Gives NULL, with an ImportError set, if the installed nd4py is older than this header. */
static inline const nd4py_table *nd4py_import(void)
{
    PyObject *module = PyImport_ImportModule("nd4py._capi");
    PyObject *capsule = module ? PyObject_CallMethod(module, "table", "i", ND4PY_API_VERSION) : NULL;
    void *table = capsule ? PyCapsule_GetPointer(capsule, "nd4py.table") : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    return (const nd4py_table *)table;
}

#ifdef __cplusplus
}
#endif
#endif
