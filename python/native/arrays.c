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

/* `port` is (dtype, shape). Python code deals with whatever else a caller may pass. */
static bool borrow_plain(PyObject *array, PyObject *type, PyObject *port, Py_buffer *view) {
    if ((PyObject *)Py_TYPE(array) != type)
        return false;
    PyObject *dtype = PyObject_GetAttrString(array, "dtype");
    bool typed = dtype && PyObject_RichCompareBool(dtype, PyTuple_GetItem(port, 0), Py_EQ) == 1;
    Py_XDECREF(dtype);
    if (!typed || PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS) < 0) {
        PyErr_Clear();
        return false;
    }
    PyObject *shape = PyTuple_GetItem(port, 1);
    bool plain = view->ndim == PyTuple_Size(shape);
    for (int i = 0; plain && i < view->ndim; i++)
        plain = view->shape[i] == PyLong_AsSsize_t(PyTuple_GetItem(shape, i));
    if (!plain)
        PyBuffer_Release(view);
    return plain;
}

/* `port` is (name, the arguments of `type`). */
static bool make_output(PyObject *type, PyObject *port, PyObject *results, Py_buffer *view) {
    PyObject *array = PyObject_CallObject(type, PyTuple_GetItem(port, 1));
    bool made = array && PyDict_SetItem(results, PyTuple_GetItem(port, 0), array) == 0 &&
                PyObject_GetBuffer(array, view, PyBUF_WRITABLE) == 0;
    Py_XDECREF(array);
    return made;
}

bool borrow_position(PyObject *type, PyObject *inputs, PyObject *outputs, PyObject *given,
                     PyObject *results, host_arrays *out) {
    out->count = 0;
    bool ready = PyTuple_Size(given) == PyList_Size(inputs);
    for (Py_ssize_t i = 0; ready && i < PyList_Size(inputs); i++) {
        ready = borrow_plain(PyTuple_GetItem(given, i), type, PyList_GetItem(inputs, i),
                             &out->views[out->count]);
        if (ready)
            out->inputs[i] = out->views[out->count++].buf;
    }
    for (Py_ssize_t i = 0; ready && i < PyList_Size(outputs); i++) {
        ready = make_output(type, PyList_GetItem(outputs, i), results, &out->views[out->count]);
        if (ready)
            out->outputs[i] = out->views[out->count++].buf;
    }
    if (!ready)
        give_back_arrays(out);
    return ready;
}

void give_back_arrays(host_arrays *arrays) {
    while (arrays->count)
        PyBuffer_Release(&arrays->views[--arrays->count]);
}
