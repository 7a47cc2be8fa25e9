/* Devices. */
#include "native.h"

#include <winofuse/opencl.h>

static PyObject *describe(const wf_device_info *info) {
    return Py_BuildValue("syyIKI", info->id, info->name, info->driver, info->kind,
                         (unsigned long long)info->memory_bytes, info->compute_units);
}

static PyObject *device_list(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(args)) {
    wf_device_list *found;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_device_list_create(&found, &err));
    if (status != WF_OK)
        return raise_error(&err);
    PyObject *list = PyList_New(0);
    for (uint32_t i = 0; list && wf_device_list_get(found, i); i++)
        append(&list, describe(wf_device_list_get(found, i)));
    wf_device_list_destroy(found);
    return list;
}

static PyObject *device_open(PyObject *Py_UNUSED(self), PyObject *args) {
    const char *id;
    if (!PyArg_ParseTuple(args, "s", &id))
        return NULL;
    wf_device *device;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_device_open(id, &device, &err));
    return device_result(status, device, &err);
}

static PyObject *device_info(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_device *device;
    if (!PyArg_ParseTuple(args, "O&", as_device, &device))
        return NULL;
    return describe(wf_device_get_info(device));
}

static PyObject *device_adopt_cl(PyObject *Py_UNUSED(self), PyObject *args) {
    cl_context context;
    cl_device_id id;
    if (!PyArg_ParseTuple(args, "O&O&", as_pointer, &context, as_pointer, &id))
        return NULL;
    wf_device *device;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_device_adopt_cl(context, id, &device, &err));
    return device_result(status, device, &err);
}

static PyObject *device_get_cl(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_device *device;
    if (!PyArg_ParseTuple(args, "O&", as_device, &device))
        return NULL;
    cl_context context;
    cl_device_id id;
    if (wf_device_get_cl(device, &context, &id, NULL) != WF_OK)
        return Py_NewRef(Py_None);
    return Py_BuildValue("NN", PyLong_FromVoidPtr(context), PyLong_FromVoidPtr(id));
}

PyMethodDef device_functions[] = {FUNCTION(device_list),   FUNCTION(device_open),
                                  FUNCTION(device_info),   FUNCTION(device_adopt_cl),
                                  FUNCTION(device_get_cl), {0}};
