/* Models, and chess positions. */
#include "native.h"

#include <winofuse/chess.h>

static PyObject *model_load(PyObject *Py_UNUSED(self), PyObject *args) {
    const char *path;
    wf_load_params params = WF_LOAD_PARAMS_INIT;
    if (!PyArg_ParseTuple(args, "yss", &path, &params.policy_head, &params.value_head))
        return NULL;
    wf_model *model;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_model_load_with(path, &params, &model, &err));
    return model_result(status, model, &err);
}

static PyObject *model_random(PyObject *Py_UNUSED(self), PyObject *args) {
    const char *spec;
    if (!PyArg_ParseTuple(args, "y", &spec))
        return NULL;
    wf_model *model;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status = wf_model_random(spec, &model, &err));
    return model_result(status, model, &err);
}

static PyObject *model_load_memory(PyObject *Py_UNUSED(self), PyObject *args) {
    Py_buffer file;
    wf_load_params params = WF_LOAD_PARAMS_INIT;
    if (!PyArg_ParseTuple(args, "y*ss", &file, &params.policy_head, &params.value_head))
        return NULL;
    wf_model *model;
    wf_error err;
    wf_status status;
    WITHOUT_GIL(status =
                    wf_model_load_memory_with(file.buf, (size_t)file.len, &params, &model, &err));
    PyBuffer_Release(&file);
    return model_result(status, model, &err);
}

static PyObject *model_with_board(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_model *model, *resized;
    uint32_t height, width;
    if (!PyArg_ParseTuple(args, "O&II", as_model, &model, &height, &width))
        return NULL;
    wf_error err;
    wf_status status = wf_model_with_board(model, height, width, &resized, &err);
    return model_result(status, resized, &err);
}

static PyObject *model_with_outputs(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_model *model, *fewer;
    PyObject *list;
    if (!PyArg_ParseTuple(args, "O&O!", as_model, &model, &PyList_Type, &list))
        return NULL;
    Py_ssize_t count = PyList_Size(list);
    const char **names = PyMem_Malloc(((size_t)count + 1) * sizeof *names);
    if (!names)
        return PyErr_NoMemory();
    int parsed = 1;
    for (Py_ssize_t i = 0; i < count && parsed; i++)
        parsed = PyArg_Parse(PyList_GetItem(list, i), "y", &names[i]);
    wf_error err;
    wf_status status =
        parsed ? wf_model_with_outputs(model, names, (uint32_t)count, &fewer, &err) : WF_INVALID;
    PyMem_Free(names);
    return parsed ? model_result(status, fewer, &err) : NULL;
}

static PyObject *model_with_moves(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_model *model, *picking;
    const char *output;
    uint32_t max_moves;
    float temperature;
    if (!PyArg_ParseTuple(args, "O&yIf", as_model, &model, &output, &max_moves, &temperature))
        return NULL;
    wf_error err;
    wf_status status = wf_model_with_moves(model, output, max_moves, temperature, &picking, &err);
    return model_result(status, picking, &err);
}

static PyObject *list_tensors(const wf_model *model,
                              const wf_tensor_info *(*get)(const wf_model *, uint32_t)) {
    PyObject *list = PyList_New(0);
    for (uint32_t i = 0; list && get(model, i); i++) {
        const wf_tensor_info *tensor = get(model, i);
        append(&list, Py_BuildValue("yI(III)", tensor->name, tensor->rank, tensor->dims[0],
                                    tensor->dims[1], tensor->dims[2]));
    }
    return list;
}

static PyObject *describe_katago(const wf_katago_info *k) {
    if (!k->version)
        Py_RETURN_NONE;
    return Py_BuildValue(
        "{sI sN sd sd sd sd sd sd sd}", "version", k->version, "pass_alive_with_suicide",
        PyBool_FromLong(k->pass_alive_with_suicide), "td_score_multiplier", k->td_score_multiplier,
        "score_mean_multiplier", k->score_mean_multiplier, "score_stdev_multiplier",
        k->score_stdev_multiplier, "lead_multiplier", k->lead_multiplier,
        "variance_time_multiplier", k->variance_time_multiplier, "shortterm_value_multiplier",
        k->shortterm_value_multiplier, "shortterm_score_multiplier", k->shortterm_score_multiplier);
}

static PyObject *model_info(PyObject *Py_UNUSED(self), PyObject *args) {
    wf_model *model;
    if (!PyArg_ParseTuple(args, "O&", as_model, &model))
        return NULL;
    const wf_model_info *info = wf_model_get_info(model);
    return Py_BuildValue("{ss sy sK sK sI sI sI sN sN sN}", "format", info->format, "description",
                         info->description, "parameters", (unsigned long long)info->parameters,
                         "flops", (unsigned long long)info->flops, "chess_input_format",
                         info->chess_input_format, "any_board", info->any_board, "channels_last",
                         (unsigned)info->channels_last, "katago", describe_katago(&info->katago),
                         "inputs", list_tensors(model, wf_model_input), "outputs",
                         list_tensors(model, wf_model_output));
}

static PyObject *chess_encode(PyObject *Py_UNUSED(self), PyObject *args) {
    const char *fen;
    uint32_t input_format;
    int chess960;
    if (!PyArg_ParseTuple(args, "sIp", &fen, &input_format, &chess960))
        return NULL;
    wf_chess_position position;
    wf_error err;
    if ((chess960 ? wf_chess_encode_960 : wf_chess_encode)(fen, input_format, &position, &err) !=
        WF_OK)
        return raise_error(&err);
    PyObject *moves = PyList_New(0);
    for (uint32_t i = 0; moves && i < position.move_count; i++)
        append(&moves, Py_BuildValue("sH", position.moves[i].name, position.moves[i].policy_index));
    return Py_BuildValue("y#NI", position.planes, (Py_ssize_t)sizeof position.planes, moves,
                         position.in_check);
}

PyMethodDef model_functions[] = {
    FUNCTION(model_load),       FUNCTION(model_random),       FUNCTION(model_load_memory),
    FUNCTION(model_with_board), FUNCTION(model_with_outputs), FUNCTION(model_with_moves),
    FUNCTION(model_info),       FUNCTION(chess_encode),       {0}};
