#include "graph/model.h"

#include <stdio.h>
#include <stdlib.h>

static wf_status check_graph(const wf_graph *graph, wf_error *err) {
    if (graph->error.status != WF_OK)
        return wf_fail(err, graph->error.status, "%s", graph->error.message);
    if (!graph->input_count || !graph->output_count)
        return wf_fail(err, WF_INVALID, "a network needs an input and an output");
    return WF_OK;
}

wf_status wf_model_from_graph(wf_graph *graph, const wf_model_info *about, wf_model **out,
                              wf_error *err) {
    wf_status status = check_graph(graph, err);
    wf_model *model = *out = status == WF_OK ? calloc(1, sizeof *model) : NULL;
    if (!model) {
        wf_graph_clear(graph);
        return status != WF_OK ? status : wf_fail(err, WF_NO_MEMORY, "out of memory for a model");
    }
    atomic_init(&model->references, 1);
    model->graph = *graph;
    *graph = (wf_graph){0};

    const wf_graph *own = &model->graph;
    snprintf(model->description, sizeof model->description, "%s", about->description);
    model->info = (wf_model_info){.format = about->format,
                                  .description = model->description,
                                  .input_count = own->input_count,
                                  .output_count = own->output_count,
                                  .chess_input_format = about->chess_input_format,
                                  .any_board = about->any_board,
                                  .katago = about->katago,
                                  .channels_last = about->channels_last};
    for (int32_t i = 0; i < own->node_count; i++) {
        if (!own->nodes[i].owner)
            model->info.parameters += own->nodes[i].weights.count + own->nodes[i].bias.count;
        model->info.flops += wf_node_flops(own, &own->nodes[i]);
    }
    for (uint32_t i = 0; i < own->input_count; i++)
        model->inputs[i] = wf_port_info(own, &own->inputs[i]);
    for (uint32_t i = 0; i < own->output_count; i++)
        model->outputs[i] = wf_port_info(own, &own->outputs[i]);
    return WF_OK;
}

wf_model *wf_model_retain(const wf_model *model) {
    wf_model *shared = (wf_model *)model; /* only the count changes */
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

wf_status wf_model_from_borrower(wf_graph *graph, const wf_model *lender, wf_model **out,
                                 wf_error *err) {
    WF_TRY(wf_model_from_graph(graph, &lender->info, out, err));
    (*out)->lender = wf_model_retain(lender->lender ? lender->lender : lender);
    if (lender->recipe.source || lender->origin) /* its graph fits one board only */
        (*out)->info.any_board = 0;
    return WF_OK;
}

/* The first input that has a board, if there is one. */
static const wf_tensor_info *board_input(const wf_model *model) {
    for (uint32_t i = 0; i < model->info.input_count; i++)
        if (model->inputs[i].rank == 3)
            return &model->inputs[i];
    return NULL;
}

static bool has_board(const wf_model *model, uint32_t height, uint32_t width) {
    const wf_tensor_info *board = board_input(model);
    size_t first = !model->info.channels_last;
    return board && board->dims[first] == height && board->dims[first + 1] == width;
}

static wf_status replay(const wf_model *model, uint32_t height, uint32_t width, wf_model **out,
                        wf_error *err) {
    wf_graph graph;
    wf_graph_with_board(&model->graph, height, width, &graph);
    return wf_model_from_borrower(&graph, model, out, err);
}

static wf_status remake(const wf_model *origin, uint32_t height, uint32_t width, wf_model **out,
                        wf_error *err) {
    WF_TRY(origin->recipe.make(origin->recipe.source, height, width, out, err));
    (*out)->origin = wf_model_retain(origin);
    (*out)->info.any_board = 1;
    if (has_board(*out, height, width))
        return WF_OK;
    wf_model_destroy(*out);
    *out = NULL;
    return wf_fail(err, WF_INVALID, "the network fixes the height or the width of its first board");
}

wf_status wf_model_with_board(const wf_model *model, uint32_t height, uint32_t width,
                              wf_model **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!model || !out)
        return wf_fail(err, WF_INVALID, "wf_model_with_board: model or out is NULL");
    const wf_tensor_info *board = board_input(model);
    if (!board)
        return wf_fail(err, WF_INVALID, "this network has no board");
    if (has_board(model, height, width)) {
        *out = wf_model_retain(model);
        return WF_OK;
    }
    if (!model->info.any_board)
        return wf_fail(err, WF_INVALID, "this network takes only a board of %ux%u, not %ux%u",
                       board->dims[!model->info.channels_last],
                       board->dims[2 - model->info.channels_last], height, width);
    if ((uint64_t)height * width < 2)
        return wf_fail(err, WF_INVALID, "a board needs at least 2 points, not %ux%u", height,
                       width);

    const wf_model *origin = model->origin ? model->origin : model;
    wf_status status = origin->recipe.source ? remake(origin, height, width, out, err)
                                             : replay(model, height, width, out, err);
    if (status != WF_OK)
        wf_error_prefix(err, "on a board of %ux%u", height, width);
    return status;
}

void wf_model_destroy(wf_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    wf_graph_clear(&model->graph);
    wf_model_destroy(model->lender);
    wf_model_destroy(model->origin);
    if (model->recipe.source)
        model->recipe.destroy(model->recipe.source);
    free(model);
}

const wf_model_info *wf_model_get_info(const wf_model *model) {
    return model ? &model->info : NULL;
}

const wf_tensor_info *wf_model_input(const wf_model *model, uint32_t index) {
    return model && index < model->info.input_count ? &model->inputs[index] : NULL;
}

const wf_tensor_info *wf_model_output(const wf_model *model, uint32_t index) {
    return model && index < model->info.output_count ? &model->outputs[index] : NULL;
}
