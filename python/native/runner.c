/* Running nets on the caller's device memory. */
#include "native.h"

#include <winofuse/cuda.h>
#include <winofuse/opencl.h>

/* Any number of positions, which go to the runner in batches. The inputs come first. */
typedef struct job {
    wf_runner *runner;
    const wf_net *net;
    Py_ssize_t count, max_batch;
    uint32_t input_count, tensor_count;
    void *memories[MAX_TENSORS]; /* each a cl_mem, or a CUDA pointer */
} job;

static int as_job(PyObject *tuple, void *out) {
    job *work = out;
    PyObject *memories;
    if (!PyArg_ParseTuple(tuple, "O&O&nO", as_runner, &work->runner, as_net, &work->net,
                          &work->count, &memories))
        return 0;
    Py_ssize_t count = tensor_count(memories);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!as_pointer(PyList_GetItem(memories, i), &work->memories[i]))
            return 0;
    work->tensor_count = (uint32_t)count;
    work->max_batch = wf_net_get_params(work->net)->max_batch;
    for (work->input_count = 0; wf_net_input_bytes(work->net, work->input_count);)
        work->input_count++;
    return count >= 0;
}

static uint32_t batch_at(const job *work, Py_ssize_t first) {
    Py_ssize_t left = work->count - first;
    return (uint32_t)(left < work->max_batch ? left : work->max_batch);
}

static size_t bytes_of(const job *work, uint32_t tensor, Py_ssize_t positions) {
    return (size_t)positions * (tensor < work->input_count
                                    ? wf_net_input_bytes(work->net, tensor)
                                    : wf_net_output_bytes(work->net, tensor - work->input_count));
}

static PyObject *runner_create(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_net *net;
    if (!PyArg_ParseTuple(args, "O&", as_net, &net))
        return NULL;
    wf_runner *runner;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_runner_create(net, &runner, &err));
    return runner_result(status, runner, &err);
}

/* A runner's batches are in order, so only the first waits and only the last has an event. */
static wf_status enqueue_cl(const job *work, const size_t *offsets, cl_command_queue queue,
                            cl_uint wait_count, const cl_event *wait_list, cl_event *event,
                            wf_error *err) {
    wf_status status = WF_OK;
    for (Py_ssize_t first = 0; first < work->count && status == WF_OK; first += work->max_batch) {
        wf_cl_buffer buffers[MAX_TENSORS];
        for (uint32_t i = 0; i < work->tensor_count; i++)
            buffers[i] = (wf_cl_buffer){work->memories[i], offsets[i] + bytes_of(work, i, first)};
        bool waits = first == 0 && wait_count, last = first + work->max_batch >= work->count;
        status = wf_runner_enqueue_cl(work->runner, queue, batch_at(work, first), buffers,
                                      buffers + work->input_count, waits ? wait_count : 0,
                                      waits ? wait_list : NULL, last ? event : NULL, err);
    }
    return status;
}

static PyObject *runner_enqueue_cl(PyObject *Py_UNUSED(self), PyObject *args) {
    job work;
    cl_command_queue queue;
    const void *offsets, *events; /* arrays of size_t and of cl_event */
    Py_ssize_t offset_bytes, event_bytes;
    if (!PyArg_ParseTuple(args, "O&y#O&y#", as_job, &work, &offsets, &offset_bytes, as_pointer,
                          &queue, &events, &event_bytes))
        return NULL;
    cl_uint event_count = (cl_uint)((size_t)event_bytes / sizeof(cl_event));
    cl_event event = NULL;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = enqueue_cl(&work, offsets, queue, event_count, events, &event, &err));
    return status == WF_OK ? PyLong_FromVoidPtr(event) : raise_error(&err);
}

static wf_status enqueue_cuda(const job *work, struct CUstream_st *stream, wf_error *err) {
    wf_status status = WF_OK;
    for (Py_ssize_t first = 0; first < work->count && status == WF_OK; first += work->max_batch) {
        uint32_t batch = batch_at(work, first);
        wf_cuda_buffer buffers[MAX_TENSORS];
        for (uint32_t i = 0; i < work->tensor_count; i++)
            buffers[i] = (wf_cuda_buffer){(char *)work->memories[i] + bytes_of(work, i, first),
                                          bytes_of(work, i, batch)};
        status = wf_runner_enqueue_cuda(work->runner, stream, batch, buffers,
                                        buffers + work->input_count, err);
    }
    return status;
}

static PyObject *runner_enqueue_cuda(PyObject *Py_UNUSED(self), PyObject *args) {
    job work;
    struct CUstream_st *stream;
    if (!PyArg_ParseTuple(args, "O&O&", as_job, &work, as_pointer, &stream))
        return NULL;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = enqueue_cuda(&work, stream, &err));
    return none_or_raise(status, &err);
}

PyMethodDef runner_functions[] = {
    FUNCTION(runner_create), FUNCTION(runner_enqueue_cl), FUNCTION(runner_enqueue_cuda), {0}};
