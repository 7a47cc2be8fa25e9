/* What the graph builder refuses, and what a model tells about its graph. */
#include "graph/model.h"
#include "host/arrays.h"

enum {
    BOARD,  /* 4 x 2 x 3 */
    VECTOR, /* 3 */
    OTHER   /* 1 x 3 x 2 */
};

static void start(wf_graph *graph) {
    *graph = (wf_graph){0};
    wf_graph_input(graph, "board", (wf_shape){4, 2, 3});
    wf_graph_input(graph, "vector", (wf_shape){3, 1, 1});
    wf_graph_input(graph, "other", (wf_shape){1, 3, 2});
}

/* Leaves the graph as `start` does, for the next attempt. */
static void refused_as(wf_status status, wf_graph *graph, wf_node_id id, const char *words) {
    assert_int_equal(id, WF_NO_NODE);
    require_error(&graph->error, status, words);
    wf_graph_clear(graph);
    start(graph);
}

static void refused(wf_graph *graph, wf_node_id id, const char *words) {
    refused_as(WF_INVALID, graph, id, words);
}

static void layers_check_their_weights(void **state) {
    (void)state;
    wf_graph graph, *g = &graph;
    start(g);
    refused(g, wf_graph_conv(g, BOARD, 3, zeros(71), zeros(2)), "needs 72 weights, not 71");
    refused(g, wf_graph_conv(g, BOARD, 2, zeros(32), zeros(2)), "must be odd");
    refused(g, wf_graph_conv(g, BOARD, 17, zeros(1156), zeros(1)), "at most 15");
    refused(g, wf_graph_conv(g, BOARD, 1, zeros(0), zeros(0)), "no output channels");
    refused(g, wf_graph_dense(g, BOARD, zeros(8), zeros(2)), "needs 48 weights, not 8");
    refused(g, wf_graph_dense(g, BOARD, zeros(0), zeros(0)), "no outputs");
    refused(g, wf_graph_dense(g, VECTOR, ARRAY(1, NAN, 1), zeros(1)), "NaN");
    refused(g, wf_graph_dense(g, VECTOR, zeros(3), ARRAY(-INFINITY)), "infinity");
    refused(g, wf_graph_scale_bias(g, BOARD, zeros(4), zeros(3)), "not 4 and 3");
    refused(g, wf_graph_layer_norm(g, BOARD, zeros(3), zeros(4), 1), "not 3 and 4");
    refused(g, wf_graph_layer_norm(g, BOARD, zeros(4), zeros(4), 0), "epsilon");
    wf_graph_clear(g);
}

static void operations_check_their_operands(void **state) {
    (void)state;
    wf_graph graph, *g = &graph;
    start(g);
    refused(g, wf_graph_mean(g, 3), "operand 3 is not a node");
    refused(g, wf_graph_add(g, BOARD, WF_NO_NODE), "operand -1 is not a node");
    refused(g, wf_graph_add(g, BOARD, VECTOR), "cannot add");
    refused(g, wf_graph_activation(g, BOARD, (wf_activation)99), "unknown activation");
    refused(g, wf_graph_channel_affine(g, BOARD, VECTOR), "not 3 values");
    refused(g, wf_graph_channel_affine(g, BOARD, BOARD), "need a vector");
    refused(g, wf_graph_mask(g, BOARD, OTHER), "a mask must be 1 x 2 x 3");
    refused(g, wf_graph_mask(g, BOARD, BOARD), "a mask must be");
    refused(g, wf_graph_gather(g, VECTOR, (int32_t[]){0, 3}, 2), "index 3");
    refused(g, wf_graph_gather(g, VECTOR, (int32_t[]){-2}, 1), "index -2");
    refused(g, wf_graph_gather(g, VECTOR, NULL, 0), "must hold from 1");
    refused(g, wf_graph_scores(g, BOARD, OTHER, 1, 1), "do not match");
    refused(g, wf_graph_scores(g, BOARD, BOARD, 3, 1), "do not divide");
    refused(g, wf_graph_scores(g, BOARD, BOARD, 0, 1), "do not divide");
    refused(g, wf_graph_mix(g, BOARD, BOARD, 2), "do not fit");
    refused(g, wf_graph_mix(g, BOARD, BOARD, 0), "do not divide");
    refused(g, wf_graph_softmax(g, BOARD, 3), "do not divide");
    refused(g, wf_graph_softmax(g, BOARD, 0), "do not divide");
    wf_graph_clear(g);
}

static wf_node_id attend(wf_graph *g, wf_attention_operand which, wf_node_id operand,
                         uint32_t heads, size_t frequencies) {
    wf_node_id in[WF_MAX_OPERANDS] = {BOARD, BOARD, BOARD, WF_NO_NODE, WF_NO_NODE};
    in[which] = operand;
    return wf_graph_attention(g, in, heads, 1, 1, zeros(frequencies));
}

static wf_node_id attend_to_input(wf_graph *g, wf_shape shape, float scale) {
    wf_node_id x = wf_graph_input(g, "x", shape);
    return wf_graph_attention(g, (wf_node_id[]){x, x, x, WF_NO_NODE, WF_NO_NODE}, 1, scale, 1,
                              zeros(0));
}

static void transformers_operations_check_their_operands(void **state) {
    (void)state;
    wf_graph graph, *g = &graph;
    start(g);
    refused(g, attend(g, WF_KEYS, BOARD, 3, 0), "3 attention heads do not divide a width of 4");
    refused(g, attend(g, WF_KEYS, BOARD, 0, 0), "do not divide");
    refused(g, attend(g, WF_VALUES, OTHER, 1, 0), "must have the same board");
    refused(g, attend(g, WF_VALUES, WF_NO_NODE, 1, 0), "operand -1 is not a node");
    refused(g, attend(g, WF_KEYS, wf_graph_slice(g, BOARD, 0, 3), 4, 0),
            "cannot share keys of width 3");
    refused(g, attend(g, WF_VALUES, wf_graph_slice(g, BOARD, 0, 3), 2, 0),
            "do not divide a width of 3");
    refused(g, attend(g, WF_KEY_MASK, OTHER, 1, 0), "a mask must be 1 x 2 x 3");
    refused(g, attend(g, WF_SCORE_BIAS, VECTOR, 2, 0), "need a bias of 6 x 6 values at 2 points");
    refused(g, attend(g, WF_KEYS, BOARD, 2, 2), "4 frequencies, not width 2 and 2");
    refused(g, attend(g, WF_KEYS, BOARD, 4, 4), "heads of even width");
    refused(g, attend_to_input(g, (wf_shape){2, 2, 2}, NAN), "scale must be finite");
    refused_as(WF_UNSUPPORTED, g, attend_to_input(g, (wf_shape){1, 17, 241}, 1), "4097 tokens");
    refused_as(WF_UNSUPPORTED, g, attend_to_input(g, (wf_shape){257, 2, 2}, 1), "a width of 257");
    refused(g, wf_graph_point_affine(g, BOARD, zeros(24), zeros(4)), "need 24 scales and biases");
    refused(g, wf_graph_conv_again(g, BOARD, VECTOR), "operand 1 is not a convolution");
    refused(g, wf_graph_conv_again(g, OTHER, wf_graph_conv(g, BOARD, 1, zeros(4), zeros(1))),
            "needs 1 weights, not 4");
    wf_graph_clear(g);
}

static void windows_and_channels_must_fit(void **state) {
    (void)state;
    wf_graph graph, *g = &graph;
    start(g);
    refused(g, wf_graph_conv_window(g, BOARD, wf_square_window(3, 1, 0), zeros(36), zeros(1)),
            "window of 3 does not fit in 2");
    refused(g, wf_graph_pool(g, BOARD, wf_square_window(2, 0, 0), WF_POOL_MAX), "not 2 and 0");
    refused(g, wf_graph_pool(g, BOARD, wf_square_window(2, 1, UINT32_MAX), WF_POOL_MAX),
            "padding must be at most");
    refused(g, wf_graph_pool(g, BOARD, wf_square_window(2, 1, 2), WF_POOL_MAX),
            "smaller than its window");
    refused(g, wf_graph_pool(g, BOARD, wf_square_window(2, 1, 0), WF_POOL_SIZED_MAX),
            "unknown pooling");
    refused(g, wf_graph_masked_pool(g, OTHER, OTHER, WF_POOL_MAX), "unknown masked pooling");
    refused(g, wf_graph_masked_pool(g, BOARD, OTHER, WF_POOL_SIZED_MAX), "a mask must be");
    refused(g, wf_graph_rms_norm(g, BOARD, OTHER, zeros(4), zeros(4), 1), "a mask must be");
    refused(g, wf_graph_mul(g, BOARD, VECTOR), "cannot multiply");
    refused(g, wf_graph_concat(g, BOARD, OTHER), "cannot concatenate");
    refused(g, wf_graph_slice(g, BOARD, 3, 2), "2 channels from channel 3 of 4");
    refused(g, wf_graph_flatten(g, BOARD, VECTOR), "not 3");
    wf_graph_output_as(g, "y", BOARD, 2, (uint32_t[]){5, 0});
    refused(g, WF_NO_NODE, "24 values of 'y' cannot have the shape");
    wf_graph_output_as(g, "y", BOARD, 4, (uint32_t[]){1, 2, 3, 4});
    refused(g, WF_NO_NODE, "from 1 to 3 dimensions");
    wf_graph_clear(g);
}

static wf_model *resizable(bool flattens) {
    wf_graph graph = {0};
    wf_node_id x = wf_graph_input(&graph, "x", (wf_shape){1, 6, 7});
    x = wf_graph_conv_window(&graph, x, wf_square_window(3, 2, 0), zeros(9), zeros(1));
    wf_graph_output(&graph, "y", flattens ? wf_graph_dense(&graph, x, zeros(6), zeros(1)) : x);
    wf_model_info about = {.format = "test", .description = "", .any_board = 1};
    wf_model *model;
    wf_error err;
    require_ok(wf_model_from_graph(&graph, &about, &model, &err), &err);
    return model;
}

static void board_refused(const wf_model *model, uint32_t height, uint32_t width,
                          const char *words) {
    wf_model *other;
    wf_error err = {0};
    assert_int_equal(wf_model_with_board(model, height, width, &other, &err), WF_INVALID);
    assert_null(other);
    require_error(&err, WF_INVALID, words);
}

static void another_board_shares_the_weights(void **state) {
    (void)state;
    wf_model *model = resizable(false), *other;
    wf_error err;
    require_ok(wf_model_with_board(model, 9, 11, &other, &err), &err);
    assert_ptr_equal(other->graph.nodes[1].weights.data, model->graph.nodes[1].weights.data);
    assert_int_equal(wf_model_output(other, 0)->elements, 4 * 5);
    assert_int_equal(wf_model_get_info(other)->flops, 2 * 9 * 4 * 5);
    wf_model_destroy(other);

    board_refused(NULL, 9, 9, "NULL");
    board_refused(model, 0, 9, "at least 2 points");
    board_refused(model, 1, 1, "at least 2 points");
    board_refused(model, 2, 9, "on a board of 2x9: a window of 3 does not fit");
    board_refused(model, UINT32_MAX, UINT32_MAX, "must hold from 1");
    wf_model_destroy(model);
    model = resizable(true);
    board_refused(model, 7, 6, "made for a board of 2x3");
    wf_model_destroy(model);
}

static void ports_and_sizes_are_bounded(void **state) {
    (void)state;
    const wf_shape one = {1, 1, 1};
    wf_graph graph, *g = &graph;
    start(g);
    refused(g, wf_graph_input(g, "board", one), "used twice");
    refused(g, wf_graph_input(g, "", one), "empty or too long");
    refused(
        g,
        wf_graph_input(g, "a name of thirty-two characters, and of thirty-two more after it", one),
        "empty or too long");
    refused(g, wf_graph_input(g, "x", (wf_shape){1, 0, 1}), "must hold from 1");
    refused(g, wf_graph_input(g, "x", (wf_shape){1, 65536, 65536}), "must hold from 1");

    for (int i = 0; g->input_count < WF_MAX_PORTS; i++)
        assert_true(wf_graph_input(g, (char[]){(char)('a' + i), 0}, one) >= 0);
    refused_as(WF_UNSUPPORTED, g, wf_graph_input(g, "z", one), "more than 8");
    while (g->node_count < WF_MAX_NODES)
        assert_true(wf_graph_mean(g, BOARD) >= 0);
    refused_as(WF_UNSUPPORTED, g, wf_graph_mean(g, BOARD), "more than 65536 operations");
    const size_t wide = WF_MAX_CHANNELS + 1;
    refused_as(WF_UNSUPPORTED, g, wf_graph_conv(g, OTHER, 1, zeros(wide), zeros(wide)),
               "has 65537 channels; the limit is 65536");
    refused_as(WF_UNSUPPORTED, g,
               wf_graph_dense(g, VECTOR, (wf_array){NULL, WF_MAX_LAYER_WEIGHTS + 1}, zeros(1)),
               "more than 268435456 weights");
    wf_graph_clear(g);
}

static void the_first_failure_is_kept_and_reaches_the_model(void **state) {
    (void)state;
    wf_graph graph;
    start(&graph);
    wf_node_id x = wf_graph_add(&graph, BOARD, VECTOR);
    assert_int_equal(wf_graph_dense(&graph, VECTOR, zeros(3), zeros(1)), WF_NO_NODE);
    wf_graph_output(&graph, "y", wf_graph_softmax(&graph, x, 0));

    wf_model_info about = {.format = "test", .description = ""};
    wf_model *model;
    wf_error err;
    assert_int_equal(wf_model_from_graph(&graph, &about, &model, &err), WF_INVALID);
    require_error(&err, WF_INVALID, "cannot add");
    assert_null(model);
    assert_null(graph.nodes);

    start(&graph);
    assert_int_equal(wf_model_from_graph(&graph, &about, &model, &err), WF_INVALID);
    require_error(&err, WF_INVALID, "needs an input and an output");
}

static void a_model_counts_parameters_and_flops(void **state) {
    (void)state;
    wf_graph graph;
    start(&graph);
    wf_node_id x = wf_graph_conv(&graph, BOARD, 3, zeros(72), zeros(2));
    wf_graph_output(&graph, "y", wf_graph_dense(&graph, x, zeros(60), zeros(5)));
    wf_model_info about = {.format = "test", .description = "two layers"};
    wf_model *model;
    wf_error err;
    require_ok(wf_model_from_graph(&graph, &about, &model, &err), &err);
    wf_model_destroy(wf_model_retain(model));

    assert_int_equal(wf_model_get_info(model)->parameters, 139);
    assert_int_equal(wf_model_get_info(model)->flops, 2 * (72 * 6 + 60));
    assert_int_equal(wf_model_input(model, BOARD)->rank, 3);
    assert_int_equal(wf_model_input(model, VECTOR)->rank, 1);
    assert_int_equal(wf_model_output(model, 0)->elements, 5);
    assert_null(wf_model_input(model, 3));
    wf_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_check_their_weights),
        cmocka_unit_test(operations_check_their_operands),
        cmocka_unit_test(transformers_operations_check_their_operands),
        cmocka_unit_test(windows_and_channels_must_fit),
        cmocka_unit_test(another_board_shares_the_weights),
        cmocka_unit_test(ports_and_sizes_are_bounded),
        cmocka_unit_test(the_first_failure_is_kept_and_reaches_the_model),
        cmocka_unit_test(a_model_counts_parameters_and_flops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
