/* Uses the header from C, and reports what a compiled extension has fixed for good. */
#include "nd4py.h"

static const nd4py_table *nd;

static PyObject *negated(PyObject *module, PyObject *array)
{
    const nd4py_tensor *x = nd->reading(array);
    nd4py_op *negative = x ? nd->find_op("negative", NULL) : NULL;
    nd4py_tensor *out = NULL;
    int failed = !negative || nd->check(nd->run(negative, &x, 1, &out, 1)) < 0;
    nd->free_op(negative);
    return failed ? NULL : nd->adopt(out);
}

static PyObject *layout(PyObject *module, PyObject *nothing)
{
    Py_ssize_t filled = 0;
    for (void **entry = (void **)&nd->new_array; entry < (void **)(nd + 1); entry++) filled += *entry != NULL;
    return Py_BuildValue("innn", nd->version, filled, (Py_ssize_t)sizeof(nd4py_table), (Py_ssize_t)sizeof(nd4py_spec));
}

static PyMethodDef methods[] = {{"negated", negated, METH_O}, {"layout", layout, METH_NOARGS}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain", NULL, -1, methods};

PyMODINIT_FUNC PyInit_plain(void)
{
    nd = nd4py_import();
    PyObject *module = nd ? PyModule_Create(&definition) : NULL;
#ifdef Py_GIL_DISABLED
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
