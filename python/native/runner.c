/* Running nets on the caller's device memory. */
#include "native.h"

#include <winofuse/cuda.h>
#include <winofuse/opencl.h>

/* Any number of positions, which go to the runner in batches. The inputs come first. */
typedef struct job {
    wf_runner *runner;
    Py_ssize_t count, max_batch, input_count, tensor_count;
    struct {
        void *memory; /* a cl_mem, or a CUDA pointer */
        Py_ssize_t offset_bytes, position_bytes;
    } tensors[2 * MAX_TENSORS];
} job;

static bool add_tensors(job *work, PyObject *list) {
    Py_ssize_t count = tensor_count(list);
    for (Py_ssize_t i = 0; i < count; i++) {
        Py_ssize_t at = work->tensor_count++;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "O&nn", as_pointer,
                              &work->tensors[at].memory, &work->tensors[at].offset_bytes,
                              &work->tensors[at].position_bytes))
            return false;
    }
    return count >= 0;
}

static int as_job(PyObject *tuple, void *out) {
    job *work = out;
    PyObject *inputs, *outputs;
    work->tensor_count = 0;
    if (!PyArg_ParseTuple(tuple, "O&nnOO", as_runner, &work->runner, &work->max_batch, &work->count,
                          &inputs, &outputs) ||
        !add_tensors(work, inputs))
        return 0;
    work->input_count = work->tensor_count;
    return add_tensors(work, outputs);
}

static uint32_t batch_at(const job *work, Py_ssize_t first) {
    Py_ssize_t left = work->count - first;
    return (uint32_t)(left < work->max_batch ? left : work->max_batch);
}

static size_t offset_at(const job *work, Py_ssize_t tensor, Py_ssize_t first) {
    return (size_t)(work->tensors[tensor].offset_bytes +
                    first * work->tensors[tensor].position_bytes);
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
static wf_status enqueue_cl(const job *work, cl_command_queue queue, cl_uint wait_count,
                            const cl_event *wait_list, cl_event *event, wf_error *err) {
    wf_status status = WF_OK;
    for (Py_ssize_t first = 0; first < work->count && status == WF_OK; first += work->max_batch) {
        wf_cl_buffer buffers[2 * MAX_TENSORS];
        for (Py_ssize_t i = 0; i < work->tensor_count; i++)
            buffers[i] = (wf_cl_buffer){work->tensors[i].memory, offset_at(work, i, first)};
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
    const char *events; /* an array of cl_event */
    Py_ssize_t event_bytes;
    if (!PyArg_ParseTuple(args, "O&O&y#", as_job, &work, as_pointer, &queue, &events, &event_bytes))
        return NULL;
    cl_event event = NULL;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = enqueue_cl(&work, queue, (cl_uint)((size_t)event_bytes / sizeof(cl_event)),
                                    (const cl_event *)events, &event, &err));
    return status == WF_OK ? PyLong_FromVoidPtr(event) : raise_error(&err);
}

static wf_status enqueue_cuda(const job *work, struct CUstream_st *stream, wf_error *err) {
    wf_status status = WF_OK;
    for (Py_ssize_t first = 0; first < work->count && status == WF_OK; first += work->max_batch) {
        uint32_t batch = batch_at(work, first);
        wf_cuda_buffer buffers[2 * MAX_TENSORS];
        for (Py_ssize_t i = 0; i < work->tensor_count; i++)
            buffers[i] =
                (wf_cuda_buffer){(char *)work->tensors[i].memory + offset_at(work, i, first),
                                 (size_t)work->tensors[i].position_bytes * batch};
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
