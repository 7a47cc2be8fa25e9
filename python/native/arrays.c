/* The memory of numpy's arrays. */
#include "native.h"

static bool borrow(PyObject *list, int flags, host_arrays *out) {
    Py_ssize_t count = tensor_count(list);
    for (Py_ssize_t i = 0; i < count; i++, out->count++) {
        Py_buffer *view = &out->views[out->count];
        if (PyObject_GetBuffer(PyList_GetItem(list, i), view, flags) < 0)
            return false;
        if (flags == PyBUF_WRITABLE)
            out->outputs[i] = view->buf;
        else
            out->inputs[i] = view->buf;
    }
    return count >= 0;
}

bool borrow_arrays(PyObject *inputs, PyObject *outputs, host_arrays *out) {
    out->count = 0;
    if (borrow(inputs, PyBUF_SIMPLE, out) && borrow(outputs, PyBUF_WRITABLE, out))
        return true;
    give_back_arrays(out);
    return false;
}

void give_back_arrays(host_arrays *arrays) {
    while (arrays->count)
        PyBuffer_Release(&arrays->views[--arrays->count]);
}
