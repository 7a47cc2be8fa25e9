/* Each operation of the reference, against values worked out from its definition. */
#include "reference/reference.h"
#include "host/arrays.h"

#define LN_3 1.0986123f /* sigmoid(LN_3) = 3/4 */

enum {
    X,
    Z
};

static wf_graph with_inputs(wf_shape x, wf_shape z) {
    wf_graph graph = {0};
    wf_graph_input(&graph, "x", x);
    if (z.channels)
        wf_graph_input(&graph, "z", z);
    return graph;
}

static wf_graph with_input(wf_shape x) {
    return with_inputs(x, (wf_shape){0});
}

static void check_values(const float *got, wf_array expected) {
    for (size_t i = 0; i < expected.count; i++)
        require(fabsf(got[i] - expected.data[i]) <= 1e-6 * fabsf(expected.data[i]) + 1e-7,
                "value %zu is %.8g, not %.8g", i, got[i], expected.data[i]);
    free(expected.data);
}

/* Evaluates node `y` for one position, and clears the graph. */
static void check(wf_graph *graph, wf_node_id y, const float *x, const float *z,
                  wf_array expected) {
    wf_graph_output(graph, "y", y);
    require_ok(graph->error.status, &graph->error);
    assert_int_equal(wf_shape_elements(graph->nodes[y].shape), expected.count);
    float *got = allocate(expected.count, sizeof *got);
    wf_error err;
    require_ok(wf_reference_run(graph, WF_INPUT_FLOAT32, 1, (const void *[]){x, z}, &got, &err),
               &err);
    check_values(got, expected);
    free(got);
    wf_graph_clear(graph);
}

static void convolution_pads_with_zeros_and_does_not_flip(void **state) {
    (void)state;
    /* The weights take the point above and to the left, and ten times the point to the right. */
    wf_graph g = with_input((wf_shape){1, 2, 3});
    check(&g, wf_graph_conv(&g, X, 3, ARRAY(1, 0, 0, 0, 0, 10, 0, 0, 0), ARRAY(100)),
          FLOATS(1, 2, 3, 4, 5, 6), NULL, ARRAY(120, 130, 100, 150, 161, 102));
    g = with_input((wf_shape){2, 1, 2});
    check(&g, wf_graph_conv(&g, X, 1, ARRAY(1, 10, -1, 0), ARRAY(0, 0.5f)), FLOATS(1, 2, 3, 4),
          NULL, ARRAY(31, 42, -0.5f, -1.5f));
}

static void convolution_follows_its_window(void **state) {
    (void)state;
    const float x[] = {1, 2, 3, 4, 5, 6};
    wf_graph g = with_input((wf_shape){1, 2, 3});
    check(&g,
          wf_graph_conv_window(&g, X, wf_square_window(2, 1, 0), ARRAY(1000, 100, 10, 1), ARRAY(0)),
          x, NULL, ARRAY(1245, 2356));
    /* One row of padding above, and a step of two across with padding on the right. */
    const wf_window window = {{2, 1, 1, 0, 0}, {2, 2, 0, 1, 0}};
    g = with_input((wf_shape){1, 2, 3});
    check(&g, wf_graph_conv_window(&g, X, window, ARRAY(1000, 100, 10, 1), ARRAY(0)), x, NULL,
          ARRAY(12, 30, 1245, 3060));
}

static void pooling_over_windows(void **state) {
    (void)state;
    const wf_window window = {{2, 1, 0, 0, 0}, {2, 2, 1, 0, 0}};
    const float x[] = {-1, 2, 3, -3, 5, 6}, expected[][2] = {{-1, 6}, {-2, 4}, {-1, 4}};
    for (wf_pooling pooling = WF_POOL_MAX; pooling <= WF_POOL_PADDED_MEAN; pooling++) {
        wf_graph g = with_input((wf_shape){1, 2, 3});
        check(&g, wf_graph_pool(&g, X, window, pooling), x, NULL, array_of(expected[pooling], 2));
    }
}

/* Four points are on the board, so k is -1.2. */
static void masked_operations_ignore_junk(void **state) {
    (void)state;
    const wf_shape shape = {2, 1, 5}, plane = {1, 1, 5};
    const float x[] = {1, 1, NAN, 1, 5, -3, -3, INFINITY, -3, -3}, mask[] = {1, 1, 0, 1, 1};
    wf_graph g = with_inputs(shape, plane);
    check(&g, wf_graph_masked_pool(&g, X, Z, WF_POOL_SIZED_MAX), x, mask,
          ARRAY(2, -3, -2.4f, 3.6f, 5, -1));
    g = with_inputs(shape, plane);
    check(&g, wf_graph_masked_pool(&g, X, Z, WF_POOL_SIZED_SQUARE), x, mask,
          ARRAY(2, -3, -2.4f, 3.6f, 2.68f, -4.02f));
    g = with_inputs(shape, plane);
    check(&g, wf_graph_masked_pool(&g, X, Z, WF_POOL_SIZED_MAX), x, FLOATS(0, 0, 0, 0, 0),
          ARRAY(0, 0, 0, 0, -1, -1));
    /* The mean square is 8. */
    g = with_inputs(shape, plane);
    check(&g, wf_graph_mask(&g, wf_graph_rms_norm(&g, X, Z, ARRAY(3, 1), ARRAY(0, 5), 1), Z), x,
          mask, ARRAY(1, 1, 0, 1, 5, 4, 4, 0, 4, 4));
}

static wf_array small_integers(size_t count, size_t step) {
    wf_array array = zeros(count);
    for (size_t i = 0; i < count; i++)
        array.data[i] = (float)(i * step % 17) - 8;
    return array;
}

static float window_sum(const float *x, wf_shape shape, const float *weights, int kernel,
                        int point) {
    int height = (int)shape.height, width = (int)shape.width;
    float sum = 0;
    for (int c = 0; c < (int)shape.channels; c++) {
        for (int tap = 0; tap < kernel * kernel; tap++, weights++) {
            int row = point / width + tap / kernel - kernel / 2;
            int column = point % width + tap % kernel - kernel / 2;
            if (row >= 0 && row < height && column >= 0 && column < width)
                sum += *weights * x[(c * height + row) * width + column];
        }
    }
    return sum;
}

/* The reference takes taps in groups and panels; these sizes leave remainders of both. */
static void convolution_agrees_with_plain_loops(void **state) {
    (void)state;
    static const struct {
        wf_shape shape;
        uint32_t kernel;
    } cases[] = {{{17, 5, 7}, 3}, {{64, 8, 8}, 3}, {{3, 2, 9}, 5}, {{75, 3, 1}, 1}, {{2, 2, 2}, 7}};
    const size_t outputs = 3;
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_shape shape = cases[i].shape;
        uint32_t kernel = cases[i].kernel;
        size_t points = wf_shape_points(shape), row = (size_t)shape.channels * kernel * kernel;
        wf_array x = small_integers(wf_shape_elements(shape), 5);
        wf_array weights = small_integers(outputs * row, 3), expected = zeros(outputs * points);
        for (size_t j = 0; j < expected.count; j++)
            expected.data[j] = window_sum(x.data, shape, weights.data + j / points * row,
                                          (int)kernel, (int)(j % points));
        wf_graph g = with_input(shape);
        check(&g, wf_graph_conv(&g, X, kernel, weights, zeros(outputs)), x.data, NULL, expected);
        free(x.data);
    }
}

static void sums_are_in_double_precision(void **state) {
    (void)state;
    wf_graph g = with_input((wf_shape){3, 1, 1});
    check(&g, wf_graph_conv(&g, X, 1, ARRAY(1, 1, 1), ARRAY(0)), FLOATS(1e12f, 1, -1e12f), NULL,
          ARRAY(1));
    g = with_input((wf_shape){3, 1, 1});
    check(&g, wf_graph_dense(&g, X, ARRAY(1, 1, 1), ARRAY(0)), FLOATS(1e12f, 1, -1e12f), NULL,
          ARRAY(1));
}

static void operations_of_one_tensor(void **state) {
    (void)state;
    const wf_shape shape = {2, 1, 2};
    const float x[] = {1, 2, 3, 5};
    wf_graph g = with_input(shape);
    check(&g, wf_graph_dense(&g, X, ARRAY(1000, 100, 10, 1, 0, 0, -1, 0), ARRAY(0, 7)), x, NULL,
          ARRAY(1235, 4));
    g = with_input(shape);
    check(&g, wf_graph_scale_bias(&g, X, ARRAY(2, -1), ARRAY(0, 9)), x, NULL, ARRAY(2, 4, 6, 4));
    g = with_input(shape);
    check(&g, wf_graph_mean(&g, X), x, NULL, ARRAY(1.5f, 4));
    g = with_input(shape);
    check(&g, wf_graph_gather(&g, X, (int32_t[]){3, -1, 0}, 3), x, NULL, ARRAY(5, 0, 1));
    g = with_input(shape);
    check(&g, wf_graph_add(&g, X, X), x, NULL, ARRAY(2, 4, 6, 10));
    g = with_input(shape);
    check(&g, wf_graph_max(&g, X), x, NULL, ARRAY(2, 5));
    g = with_input(shape);
    check(&g, wf_graph_slice(&g, X, 1, 1), x, NULL, ARRAY(3, 5));
    g = with_input(shape);
    check(&g, wf_graph_rms_norm(&g, X, WF_NO_NODE, ARRAY(3, 1), ARRAY(0, 5), 4), FLOATS(1, 0, 3, 0),
          NULL, ARRAY(1, 0, 6, 5));
    g = with_input(shape);
    check(&g, wf_graph_log_softmax(&g, X, 1), FLOATS(0, 5000, LN_3, 0), NULL,
          ARRAY(-1.3862944f, 0, -0.28768207f, -5000));
}

static void check_activation(wf_activation activation, wf_array expected) {
    wf_graph g = with_input((wf_shape){5, 1, 1});
    check(&g, wf_graph_activation(&g, X, activation), FLOATS(-1e30f, -1, 0, 2, 1e30f), NULL,
          expected);
}

static void activations_hold_at_the_extremes(void **state) {
    (void)state;
    check_activation(WF_ACT_NONE, ARRAY(-1e30f, -1, 0, 2, 1e30f));
    check_activation(WF_ACT_RELU, ARRAY(0, 0, 0, 2, 1e30f));
    check_activation(WF_ACT_MISH, ARRAY(0, -0.30340146f, 0, 1.943959f, 1e30f));
    check_activation(WF_ACT_SELU, ARRAY(-1.7580993f, -1.1113307f, 0, 2.101402f, 1.050701e30f));
    check_activation(WF_ACT_TANH, ARRAY(-1, -0.76159416f, 0, 0.96402758f, 1));
    check_activation(WF_ACT_SILU, ARRAY(0, -0.26894142f, 0, 1.7615942f, 1e30f));
    check_activation(WF_ACT_SIGMOID, ARRAY(0, 0.26894142f, 0.5f, 0.88079708f, 1));
    check_activation(WF_ACT_SOFTPLUS, ARRAY(0, 0.31326169f, 0.69314718f, 2.126928f, 1e30f));
}

static void operations_of_two_tensors(void **state) {
    (void)state;
    const wf_shape shape = {2, 1, 2};
    const float x[] = {4, 8, 12, 16};
    wf_graph g = with_inputs(shape, shape);
    check(&g, wf_graph_add(&g, X, Z), x, FLOATS(1, 2, 3, -4), ARRAY(5, 10, 15, 12));
    g = with_inputs(shape, (wf_shape){2, 1, 1});
    check(&g, wf_graph_channel_affine(&g, X, Z), x, FLOATS(1, -2), ARRAY(5, 9, 10, 14));
    g = with_inputs(shape, (wf_shape){4, 1, 1});
    check(&g, wf_graph_channel_affine(&g, X, Z), x, FLOATS(0, LN_3, 1, -2), ARRAY(3, 5, 7, 10));
    g = with_inputs(shape, (wf_shape){1, 1, 2});
    check(&g, wf_graph_mask(&g, X, Z), FLOATS(NAN, 2, INFINITY, 4), FLOATS(0, -0.5f),
          ARRAY(0, 2, 0, 4));
    g = with_inputs(shape, shape);
    check(&g, wf_graph_mul(&g, X, Z), x, FLOATS(1, 2, 3, -1), ARRAY(4, 16, 36, -16));
    g = with_inputs(shape, (wf_shape){2, 1, 1});
    check(&g, wf_graph_mul(&g, X, Z), x, FLOATS(2, -1), ARRAY(8, 16, -12, -16));
    g = with_inputs(shape, (wf_shape){1, 1, 2});
    check(&g, wf_graph_mul(&g, X, Z), x, FLOATS(2, -1), ARRAY(8, -8, 24, -16));
    g = with_inputs(shape, (wf_shape){1, 1, 2});
    check(&g, wf_graph_concat(&g, X, Z), x, FLOATS(2, -1), ARRAY(4, 8, 12, 16, 2, -1));
    g = with_inputs(shape, (wf_shape){2, 1, 1});
    check(&g, wf_graph_flatten(&g, X, Z), x, FLOATS(2, -1), ARRAY(4, 8, 2, 12, 16, -1));
}

/* Two tokens. */
static void attention(void **state) {
    (void)state;
    const wf_shape shape = {4, 1, 2};
    const float x[] = {1, 2, 3, 4, 5, 6, 7, 8}, z[] = {1, 0, 0, 1, 1, 10, 0, -1};
    wf_graph g = with_inputs(shape, shape);
    check(&g, wf_graph_scores(&g, X, Z, 2, 2), x, z, ARRAY(2, 4, 6, 8, 10, 12, 86, 104));
    g = with_inputs(shape, shape);
    check(&g, wf_graph_mix(&g, X, Z, 2), x, z, ARRAY(1, 2, 3, 4, 75, 86, -7, -8));
    g = with_input(shape);
    check(&g, wf_graph_softmax(&g, X, 2), FLOATS(0, 5000, LN_3, 5000, -5000, 0, 0, -LN_3), NULL,
          ARRAY(0.25f, 0.5f, 0.75f, 0.5f, 0, 0.75f, 1, 0.25f));
    /* The first token has mean 4 and variance 9; the second has no variance. */
    g = with_input((wf_shape){2, 1, 2});
    check(&g, wf_graph_layer_norm(&g, X, ARRAY(10, 5), ARRAY(1, 2), 16), FLOATS(1, 6, 7, 6), NULL,
          ARRAY(-5, 1, 5, 2));
}

static void scale_and_bias_by_point_and_squared_relu(void **state) {
    (void)state;
    const float x[] = {1, -2, 3, 300};
    wf_graph g = with_input((wf_shape){2, 1, 2});
    check(&g, wf_graph_point_affine(&g, X, ARRAY(2, 3, 0, -1), ARRAY(0, 1, 5, 0.5f)), x, NULL,
          ARRAY(2, -5, 5, -299.5f));
    g = with_input((wf_shape){2, 1, 2});
    check(&g, wf_graph_activation(&g, X, WF_ACT_SQUARED_RELU), x, NULL, ARRAY(1, 0, 9, 90000));
}

/* The channels of X are the queries, then the keys, then the values. Z is operand `extra`. */
static wf_node_id attend(wf_graph *g, const uint32_t widths[3], uint32_t heads, float scale,
                         wf_attention_operand extra, wf_array rotary) {
    wf_node_id in[WF_MAX_OPERANDS] = {[WF_SCORE_BIAS] = WF_NO_NODE, [WF_KEY_MASK] = WF_NO_NODE};
    for (uint32_t i = 0, first = 0; i < 3; first += widths[i++])
        in[i] = wf_graph_slice(g, X, first, widths[i]);
    if (extra != WF_QUERIES)
        in[extra] = Z;
    return wf_graph_attention(g, in, heads, scale, 64, rotary);
}

/* Scores that differ by LN_3 give weights of 1/4 and 3/4. */
static void attention_with_shared_heads_and_a_bias(void **state) {
    (void)state;
    /* Four heads of width 1 share two heads of keys and values. The largest score is 2200. */
    wf_graph g = with_input((wf_shape){8, 1, 2});
    check(&g, attend(&g, (uint32_t[]){4, 2, 2}, 4, LN_3, WF_QUERIES, (wf_array){0}),
          FLOATS(1, 0, -1, 2000, 1, 0, 0, -1, 0, 1, 1, 0, 0, 4, 40, 80), NULL,
          ARRAY(3, 2, 1, 4, 50, 60, 60, 70));
    /* Two heads with queries of 0. The bias is [query][key][head]. */
    g = with_inputs((wf_shape){6, 1, 2}, (wf_shape){4, 1, 2});
    check(&g, attend(&g, (uint32_t[]){2, 2, 2}, 2, 1, WF_SCORE_BIAS, (wf_array){0}),
          FLOATS(0, 0, 0, 0, 1, 2, 3, 4, 0, 4, 40, 80),
          FLOATS(0, 60000, LN_3 / 64, 0, 0, LN_3 / 64, 0, 0), ARRAY(3, 2, 40, 50));
}

static void attention_ignores_masked_keys(void **state) {
    (void)state;
    const float x[] = {1, 0, -1, 0, NAN, 1, 0, INFINITY, 4};
    wf_graph g = with_inputs((wf_shape){3, 1, 3}, (wf_shape){1, 1, 3});
    check(&g, attend(&g, (uint32_t[]){1, 1, 1}, 1, LN_3, WF_KEY_MASK, (wf_array){0}), x,
          FLOATS(1, 0, -2), ARRAY(3, 2, 1));
    g = with_inputs((wf_shape){3, 1, 3}, (wf_shape){1, 1, 3});
    check(&g, attend(&g, (uint32_t[]){1, 1, 1}, 1, LN_3, WF_KEY_MASK, (wf_array){0}), x,
          FLOATS(0, 0, 0), ARRAY(0, 0, 0));
}

/* Queries are (0, 1) and keys (1, 0), so a score is the sine of the key's angle less the query's.
 */
static void rotary_positions_turn_by_column_then_row(void **state) {
    (void)state;
    const float x[] = {0, 0, 1, 1, 1, 1, 0, 0, 0, 4}, quarter = 1.5707963f;
    const uint32_t widths[] = {2, 2, 1};
    wf_graph g = with_input((wf_shape){5, 1, 2});
    check(&g, attend(&g, widths, 1, LN_3, WF_QUERIES, ARRAY(quarter, -quarter)), x, NULL,
          ARRAY(3, 3));
    g = with_input((wf_shape){5, 2, 1});
    check(&g, attend(&g, widths, 1, LN_3, WF_QUERIES, ARRAY(quarter, -quarter)), x, NULL,
          ARRAY(1, 1));
}

/* Each operation is large enough to be shared, and no size is a whole number of tasks. */
static void threads_change_no_bit(void **state) {
    (void)state;
    const uint32_t width = 390;
    const wf_shape shape = {width, 9, 11};
    const size_t count = wf_shape_elements(shape);
    wf_array x = small_integers(count, 5);
    wf_graph g = with_input(shape);
    wf_node_id y = wf_graph_conv(&g, X, 1, small_integers((size_t)width * width, 3), zeros(width));
    y = wf_graph_layer_norm(&g, y, small_integers(width, 7), zeros(width), 1);
    y = wf_graph_attention(&g, (wf_node_id[]){y, X, y, WF_NO_NODE, wf_graph_slice(&g, X, 0, 1)}, 13,
                           0.01f, 1, small_integers(width, 2));
    y = wf_graph_scale_bias(&g, y, small_integers(width, 3), small_integers(width, 4));
    y = wf_graph_add(&g, wf_graph_mul(&g, wf_graph_activation(&g, y, WF_ACT_MISH), y), X);
    wf_graph_output(&g, "y", wf_graph_dense(&g, y, small_integers(count * 22, 3), zeros(22)));
    float got[2][22];
    for (uint32_t i = 0; i < 2; i++) {
        wf_error err;
        require_ok(wf_reference_run_with(&g, WF_INPUT_FLOAT32, 1, (const void *[]){x.data},
                                         (float *[]){got[i]}, &(wf_reference_options){1 + 6 * i},
                                         &err),
                   &err);
    }
    assert_true(isfinite(got[0][21]) && got[0][21] != 0);
    assert_memory_equal(got[0], got[1], sizeof got[0]);
    free(x.data);
    wf_graph_clear(&g);
}

static void every_input_type_reads_the_same_batch(void **state) {
    (void)state;
    const float floats[] = {1, 0, 0, 2, 200, 200, 0, 0}, vectors[] = {0.5f, 0, 0, -1};
    const uint16_t halves[] = {0x3c00, 0, 0, 0x4000, 0x5a40, 0x5a40, 0, 0};
    const uint8_t bytes[] = {1, 0, 0, 2, 200, 200, 0, 0};
    const wf_packed_plane planes[] = {{1, 1}, {2, 2}, {UINT64_MAX, 200}, {4, 9}};
    const void *boards[] = {floats, halves, bytes, planes};

    wf_graph g = with_inputs((wf_shape){2, 2, 1}, (wf_shape){2, 1, 1});
    wf_graph_output(&g, "x", X);
    wf_graph_output(&g, "unwanted", wf_graph_mean(&g, X));
    wf_graph_output(&g, "y", wf_graph_channel_affine(&g, X, Z));
    for (wf_input_type type = WF_INPUT_FLOAT32; type <= WF_INPUT_PACKED; type++) {
        float x[8], y[8];
        wf_error err;
        require_ok(wf_reference_run(&g, type, 2, (const void *[]){boards[type], vectors},
                                    (float *[]){x, NULL, y}, &err),
                   &err);
        check_values(x, array_of(floats, WF_COUNT(floats)));
        check_values(y, ARRAY(1.5f, 0.5f, 0, 2, 200, 200, -1, -1));
    }
    wf_graph_clear(&g);
}

static void wrong_inputs_are_refused(void **state) {
    (void)state;
    wf_graph g = with_input((wf_shape){1, 5, 13});
    wf_graph_output(&g, "x", X);
    float board[65] = {0}, *outputs[] = {NULL};
    wf_error err = {0};
    wf_reference_run(&g, WF_INPUT_PACKED, 1, (const void *[]){board}, outputs, &err);
    require_error(&err, WF_UNSUPPORTED, "65 points");
    wf_reference_run(&g, (wf_input_type)4, 1, (const void *[]){board}, outputs, &err);
    require_error(&err, WF_INVALID, "unknown input type 4");
    wf_reference_run(&g, WF_INPUT_FLOAT32, 1, (const void *[]){NULL}, outputs, &err);
    require_error(&err, WF_INVALID, "input 'x' is NULL");
    wf_graph_clear(&g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolution_pads_with_zeros_and_does_not_flip),
        cmocka_unit_test(convolution_follows_its_window),
        cmocka_unit_test(pooling_over_windows),
        cmocka_unit_test(masked_operations_ignore_junk),
        cmocka_unit_test(convolution_agrees_with_plain_loops),
        cmocka_unit_test(sums_are_in_double_precision),
        cmocka_unit_test(operations_of_one_tensor),
        cmocka_unit_test(activations_hold_at_the_extremes),
        cmocka_unit_test(operations_of_two_tensors),
        cmocka_unit_test(attention),
        cmocka_unit_test(scale_and_bias_by_point_and_squared_relu),
        cmocka_unit_test(attention_with_shared_heads_and_a_bias),
        cmocka_unit_test(attention_ignores_masked_keys),
        cmocka_unit_test(rotary_positions_turn_by_column_then_row),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(every_input_type_reads_the_same_batch),
        cmocka_unit_test(wrong_inputs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
