/* The module itself, with its exceptions and handles. */
#include "native.h"

#include <string.h>

PyObject *raise_error(const wf_error *err) {
    PyObject *errors = PyImport_ImportModule("winofuse._errors");
    if (!errors)
        return NULL;
    /* A message can quote a path or a file's bytes, which need not be UTF-8. */
    PyObject *message =
        PyUnicode_DecodeUTF8(err->message, (Py_ssize_t)strlen(err->message), "backslashreplace");
    Py_XDECREF(PyObject_CallMethod(errors, "fail", "iNi", err->status, message, err->driver_code));
    Py_DECREF(errors);
    return NULL;
}

PyObject *none_or_raise(wf_status status, const wf_error *err) {
    return status == WF_OK ? Py_NewRef(Py_None) : raise_error(err);
}

void append(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

Py_ssize_t tensor_count(PyObject *list) {
    Py_ssize_t count = PyList_Size(list);
    if (count <= MAX_TENSORS)
        return count;
    PyErr_Format(PyExc_ValueError, "%zd tensors are more than %d", count, MAX_TENSORS);
    return -1;
}

#define DEFINE_HANDLE(name)                                                                        \
    static void destroy_##name(PyObject *capsule) {                                                \
        wf_##name##_destroy(PyCapsule_GetPointer(capsule, "wf_" #name));                           \
        Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));                                     \
    }                                                                                              \
    PyObject *name##_result(wf_status status, wf_##name *handle, const wf_error *err) {            \
        if (status != WF_OK)                                                                       \
            return raise_error(err);                                                               \
        PyObject *capsule = PyCapsule_New(handle, "wf_" #name, destroy_##name);                    \
        if (!capsule)                                                                              \
            wf_##name##_destroy(handle);                                                           \
        return capsule;                                                                            \
    }                                                                                              \
    int as_##name(PyObject *capsule, void *out) {                                                  \
        return (*(wf_##name **)out = PyCapsule_GetPointer(capsule, "wf_" #name)) != NULL;          \
    }

DEFINE_HANDLE(model)
DEFINE_HANDLE(device)
DEFINE_HANDLE(net)
DEFINE_HANDLE(runner)
DEFINE_HANDLE(pool)
DEFINE_HANDLE(batcher)

int as_pointer(PyObject *number, void *out) {
    void *pointer = PyLong_AsVoidPtr(number);
    memcpy(out, &pointer, sizeof pointer);
    return pointer || !PyErr_Occurred();
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "winofuse._native"};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "version", wf_version()) < 0 ||
                   PyModule_AddFunctions(module, model_functions) < 0 ||
                   PyModule_AddFunctions(module, device_functions) < 0 ||
                   PyModule_AddFunctions(module, net_functions) < 0 ||
                   PyModule_AddFunctions(module, runner_functions) < 0 ||
                   PyModule_AddFunctions(module, serve_functions) < 0 ||
                   PyModule_AddFunctions(module, dlpack_functions) < 0))
        Py_CLEAR(module);
    return module;
}
