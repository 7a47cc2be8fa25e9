/* Reads and makes the capsules of DLPack, whose structs are declared here as its ABI fixes them.
 * tests/python/test_dlpack.py holds them to upstream's header. */
#include "native.h"

#include <stdlib.h>

#define CAPSULE "dltensor"
#define VERSIONED_CAPSULE "dltensor_versioned"
#define TYPE_FLOAT 2
#define MAX_RANK 4

typedef struct dl_tensor {
    char *data;
    int32_t device_type, device_index;
    int32_t rank;
    uint8_t type, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in values; NULL for C order */
    uint64_t offset_bytes;
} dl_tensor;

typedef struct dl_managed {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dl_managed *);
} dl_managed;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *owner;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

static const dl_tensor *tensor_in(PyObject *capsule) {
    if (!PyCapsule_IsValid(capsule, VERSIONED_CAPSULE))
        return PyCapsule_GetPointer(capsule, CAPSULE);
    const dl_versioned *versioned = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
    if (versioned->major == 1)
        return &versioned->tensor;
    PyErr_Format(PyExc_BufferError, "DLPack version %u is not supported", versioned->major);
    return NULL;
}

static bool in_c_order(const dl_tensor *tensor) {
    int64_t expected = 1;
    bool ordered = true;
    for (int32_t i = tensor->rank - 1; i >= 0 && tensor->strides; i--) {
        ordered &= tensor->shape[i] == 1 || tensor->strides[i] == expected;
        expected *= tensor->shape[i];
    }
    return ordered || expected == 0;
}

/* The capsule keeps the tensor, so the address is valid while the caller holds that. */
static PyObject *dlpack_read(PyObject *Py_UNUSED(self), PyObject *args) {
    PyObject *capsule;
    const dl_tensor *tensor = PyArg_ParseTuple(args, "O", &capsule) ? tensor_in(capsule) : NULL;
    if (!tensor)
        return NULL;
    PyObject *shape = PyList_New(0);
    for (int32_t i = 0; shape && i < tensor->rank; i++)
        append(&shape, PyLong_FromLongLong(tensor->shape[i]));
    return Py_BuildValue("KiiNi",
                         (unsigned long long)(uintptr_t)tensor->data + tensor->offset_bytes,
                         tensor->type, tensor->bits * tensor->lanes, shape, in_c_order(tensor));
}

typedef struct exported {
    dl_managed managed;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
} exported;

/* A consumer may call this on any thread, and after Python has ended. */
static void delete_exported(dl_managed *managed) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DecRef(managed->owner);
        PyGILState_Release(state);
    }
    free(managed);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, CAPSULE))
        delete_exported(PyCapsule_GetPointer(capsule, CAPSULE));
}

/* A float32 tensor in C order, which keeps its memory's owner alive. */
static PyObject *dlpack_make(PyObject *Py_UNUSED(self), PyObject *args) {
    dl_tensor tensor = {.type = TYPE_FLOAT, .bits = 32, .lanes = 1};
    PyObject *owner, *shape;
    long long dims[MAX_RANK] = {0};
    if (!PyArg_ParseTuple(args, "OO&(ii)O!", &owner, as_pointer, &tensor.data, &tensor.device_type,
                          &tensor.device_index, &PyTuple_Type, &shape) ||
        !PyArg_ParseTuple(shape, "L|LLL", &dims[0], &dims[1], &dims[2], &dims[3]))
        return NULL;
    exported *made = malloc(sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    tensor.rank = (int32_t)PyTuple_Size(shape);
    tensor.shape = made->shape;
    tensor.strides = made->strides;
    for (int64_t i = tensor.rank - 1, stride = 1; i >= 0; stride *= dims[i--]) {
        made->shape[i] = dims[i];
        made->strides[i] = stride;
    }
    made->managed = (dl_managed){tensor, Py_NewRef(owner), delete_exported};
    PyObject *capsule = PyCapsule_New(made, CAPSULE, destroy_capsule);
    if (!capsule)
        delete_exported(&made->managed);
    return capsule;
}

PyMethodDef dlpack_functions[] = {FUNCTION(dlpack_read), FUNCTION(dlpack_make), {0}};
