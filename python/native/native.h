/* winofuse._native: the library's calls, one for one. Python code converts and checks the user's
 * arguments, so these trust theirs. Handles are capsules that destroy what they hold. Any call that
 * can take long releases the GIL. */
#ifndef WINOFUSE_PYTHON_NATIVE_H
#define WINOFUSE_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <winofuse/winofuse.h>

#define MAX_TENSORS 64

#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        statement;                                                                                 \
        PyEval_RestoreThread(thread);                                                              \
    } while (0)

/* Raises the exception for `err`, and returns NULL. */
PyObject *raise_error(const wf_error *err);

/* None, or the exception. */
PyObject *none_or_raise(wf_status status, const wf_error *err);

/* Appends `item`, which it takes over and which may be NULL. A failure clears `*list`. */
void append(PyObject **list, PyObject *item);

/* The length of a list of tensors; -1 with an exception if it is no list, or too long. */
Py_ssize_t tensor_count(PyObject *list);

/* NAME_result takes over a new handle, or raises. as_NAME is a converter for the format "O&". */
#define DECLARE_HANDLE(name)                                                                       \
    PyObject *name##_result(wf_status status, wf_##name *handle, const wf_error *err);             \
    int as_##name(PyObject *capsule, void *out)

DECLARE_HANDLE(model);
DECLARE_HANDLE(device);
DECLARE_HANDLE(net);
DECLARE_HANDLE(runner);

/* A converter for the format "O&", from an int. */
int as_pointer(PyObject *number, void *out);

#define FUNCTION(name)                                                                             \
    { #name, name, METH_VARARGS, NULL }

extern PyMethodDef model_functions[], device_functions[], net_functions[], runner_functions[],
    dlpack_functions[];

#endif
