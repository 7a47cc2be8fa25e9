/* Nets, and running them on host memory. */
#include "native.h"

/* The text lives as long as the call's arguments. */
static int as_path_or_null(PyObject *object, void *out) {
    char **path = out;
    *path = NULL;
    return object == Py_None || PyBytes_AsStringAndSize(object, path, NULL) == 0;
}

static PyObject *net_create(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_device *device;
    wf_model *model;
    wf_net_params p = WF_NET_PARAMS_INIT;
    unsigned long long max_pinned_bytes;
    if (!PyArg_ParseTuple(args, "O&O&(IIIIIIIIIIIIKI)O&", as_device, &device, as_model, &model,
                          &p.max_batch, &p.slots, &p.input_type, &p.precision, &p.fusion, &p.gemm,
                          &p.algorithm, &p.matrix, &p.layout, &p.transfer, &p.wait, &p.self_check,
                          &max_pinned_bytes, &p.sums, as_path_or_null, &p.tuning_file))
        return NULL;
    p.max_pinned_bytes = (size_t)max_pinned_bytes;
    p.cache_folder = wf_user_cache_folder();
    wf_net *net;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_net_create(device, model, &p, &net, &err));
    return net_result(status, net, &err);
}

static PyObject *net_info(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_net *net;
    if (!PyArg_ParseTuple(args, "O&", as_net, &net))
        return NULL;
    const wf_net_params *params = wf_net_get_params(net);
    return Py_BuildValue("IIy", params->precision, params->max_batch, wf_net_describe(net));
}

static PyObject *net_warning(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_net *net;
    uint32_t index;
    if (!PyArg_ParseTuple(args, "O&I", as_net, &net, &index))
        return NULL;
    return Py_BuildValue("z", wf_net_warning(net, index));
}

static PyObject *net_set_weights(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_net *net;
    wf_model *model;
    if (!PyArg_ParseTuple(args, "O&O&", as_net, &net, as_model, &model))
        return NULL;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_net_set_weights(net, model, &err));
    return none_or_raise(status, &err);
}

/* Another thread sets the first byte of a bytearray, which never changes its size. */
static int is_set(void *flag) {
    return *(volatile const char *)flag;
}

static PyObject *net_run(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_net *net;
    Py_ssize_t count;
    PyObject *inputs, *outputs, *stop = NULL;
    host_arrays arrays;
    if (!PyArg_ParseTuple(args, "O&nOO|Y", as_net, &net, &count, &inputs, &outputs, &stop) ||
        !borrow_arrays(inputs, outputs, &arrays))
        return NULL;
    wf_error err;
    wf_status status;
    char *flag = stop ? PyByteArray_AsString(stop) : NULL;
    WITHOUT_GIL(status = wf_net_run_until(net, (size_t)count, arrays.inputs, arrays.outputs,
                                          flag ? is_set : NULL, flag, &err));
    give_back_arrays(&arrays);
    return none_or_raise(status, &err);
}

PyMethodDef net_functions[] = {FUNCTION(net_create),      FUNCTION(net_info), FUNCTION(net_warning),
                               FUNCTION(net_set_weights), FUNCTION(net_run),  {0}};
