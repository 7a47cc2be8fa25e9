/* winofuse._native: the library's calls, one for one. Python code converts and checks the user's
 * arguments, so these trust theirs. Handles are capsules that destroy what they hold. Any call that
 * can take long releases the GIL. */
#ifndef WINOFUSE_PYTHON_NATIVE_H
#define WINOFUSE_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <winofuse/batcher.h>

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

/* The memory of a call's arrays. While it is borrowed, no thread can free or resize it. */
typedef struct host_arrays {
    const void *inputs[MAX_TENSORS];
    float *outputs[MAX_TENSORS];
    Py_buffer views[2 * MAX_TENSORS];
    Py_ssize_t count; /* of the views */
} host_arrays;

/* Takes two lists. After a failure there is an exception, and nothing to give back. */
bool borrow_arrays(PyObject *inputs, PyObject *outputs, host_arrays *out);
/* The same for the tuple `given`, and new outputs that go into the dict `results`. `inputs` and
 * `outputs` list the ports. It fails with no exception if `given` is not one position, ready to be
 * read. */
bool borrow_position(PyObject *type, PyObject *inputs, PyObject *outputs, PyObject *given,
                     PyObject *results, host_arrays *out);
void give_back_arrays(host_arrays *arrays);

/* NAME_result takes over a new handle, or raises. as_NAME is a converter for the format "O&". A
 * capsule's context is NULL, or a reference that it drops after destroying its handle. */
#define DECLARE_HANDLE(name)                                                                       \
    PyObject *name##_result(wf_status status, wf_##name *handle, const wf_error *err);             \
    int as_##name(PyObject *capsule, void *out)

DECLARE_HANDLE(model);
DECLARE_HANDLE(device);
DECLARE_HANDLE(net);
DECLARE_HANDLE(runner);
DECLARE_HANDLE(pool);
DECLARE_HANDLE(batcher);

/* A converter for the format "O&", from an int. */
int as_pointer(PyObject *number, void *out);

#define FUNCTION(name)                                                                             \
    { #name, name, METH_VARARGS, NULL }

extern PyMethodDef model_functions[], device_functions[], net_functions[], runner_functions[],
    dlpack_functions[], serve_functions[];

#endif
