/* Transformers with the large values that trained ones have, and random ones lack.
 *
 *   test_magnitudes DEVICE [PATTERN [emulated]]
 *
 * "emulated" runs fp16 sums in plain C.
 *
 * Rounding would decide between two large scores that lie close, whatever the kernel. So here they
 * lie far apart, or differ by terms of the usual size. */
#include "device/harness.h"
#include "graph/model.h"
#include "reference/reference.h"
#include "support/goldens.h"

#define LC0 "tf64x1-relu2-smolgen16-value4"
#define KATAGO "go64x1-rms"
#define BATCH 4 /* the last of KataGo's samples has a smaller board */
#define WIDTH 64
#define SQUARES 64
#define LARGEST_HALF 65504

static wf_model *model;
static bool emulated;

static void make(const char *spec) {
    assert_ok(wf_model_random(spec, &model, &err));
}

/* The `nth` node with this operation, from 0. */
static wf_node *find(wf_op op, int nth) {
    wf_node *node = model->graph.nodes;
    while (node->op != op || nth-- > 0)
        node++;
    return node;
}

static wf_node *operand(const wf_node *node, int which) {
    return &model->graph.nodes[node->in[which]];
}

static void scale(wf_node *layer, float factor) {
    for (size_t i = 0; i < layer->weights.count; i++)
        layer->weights.data[i] *= factor;
    for (size_t i = 0; i < layer->bias.count; i++)
        layer->bias.data[i] *= factor;
}

/* Makes an output `weight` times the first input, plus `bias`. */
static void set_output(wf_node *layer, size_t output, float weight, float bias) {
    size_t row = layer->weights.count / layer->bias.count;
    memset(layer->weights.data + output * row, 0, row * sizeof(float));
    layer->weights.data[output * row] = weight;
    layer->bias.data[output] = bias;
}

/* The largest mean square of a tensor, and its largest value. */
typedef struct probe {
    const wf_node *node;
    double mean_square, peak;
} probe;

static void measure(void *user, wf_node_id id, const double *values) {
    probe *p = user;
    size_t count = &model->graph.nodes[id] == p->node ? wf_shape_elements(p->node->shape) : 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        squares += values[i] * values[i] / (double)count;
        p->peak = fmax(p->peak, values[i]);
    }
    p->mean_square = fmax(p->mean_square, squares);
}

static void check_fp16(const test_data *expected, uint32_t sums) {
    wf_net_params params = {sizeof params, .max_batch = BATCH, .slots = 1,
                            .precision = WF_PRECISION_FP16, .sums = sums};
    wf_overrides overrides = {.emulated_matrix = emulated ? WF_MATRIX_SM80 : 0};
    wf_net *net = NULL;
    assert_ok(wf_net_create_with(device, model, &params, &overrides, &net, &err));
    require(!wf_net_warning(net, 0), "%s", wf_net_warning(net, 0));
    poison_workspace(net);
    test_data got = make_data(model, BATCH, 0);
    assert_ok(wf_net_run(net, BATCH, (const void *const *)expected->inputs, got.outputs, &err));
    for (uint32_t i = 0; i < model->info.output_count; i++) {
        double error = golden_relative_error(got.outputs[i], expected->outputs[i],
                                             BATCH * model->outputs[i].elements);
        require(error <= GOLDEN_FP16_TOLERANCE, "'%s' is off by %.2g", model->outputs[i].name,
                error);
    }
    free_data(&got);
    wf_net_destroy(net);
    assert_guards_intact();
}

/* Destroys the model. Gives what the reference saw at `node`. */
static probe check(const wf_node *node) {
    probe seen = {node};
    test_data expected = make_data(model, BATCH, 0);
    for (uint32_t i = 0; i < model->info.input_count; i++)
        for (uint32_t n = 0; n < BATCH; n++)
            assert_ok(wf_model_sample(
                model, i, n, (float *)expected.inputs[i] + n * model->inputs[i].elements, &err));
    assert_ok(wf_reference_run_with(&model->graph, WF_INPUT_FLOAT32, BATCH,
                                    (const void *const *)expected.inputs, expected.outputs,
                                    &(wf_reference_options){1, measure, &seen}, &err));
    if (!emulated)
        check_fp16(&expected, WF_SUMS_FP32);
    if (emulated || wf_ptx_level(device->found.desc.caps.matrix))
        check_fp16(&expected, WF_SUMS_FP16);
    free_data(&expected);
    wf_model_destroy(model);
    return seen;
}

static void a_variance_of_246419_after_squared_relu(void **state) {
    (void)state;
    make(LC0);
    wf_node *sum = find(WF_OP_ADD, 1), *contract = operand(sum, 0);
    scale(operand(operand(contract, 0), 0), 32);
    assert_true(check(sum).mean_square > 246419);
}

/* Before the norm's factor is applied, the next layer's sums are far beyond fp16. */
static void a_large_stream_meets_large_weights(void **state) {
    (void)state;
    make(LC0);
    wf_node *sum = find(WF_OP_ADD, 0),
            *expand = operand(operand(operand(find(WF_OP_ADD, 1), 0), 0), 0);
    scale(operand(sum, 0), 8000);
    scale(expand, 32);
    assert_true(check(sum).mean_square * 32 * 32 > (double)LARGEST_HALF * LARGEST_HALF);
}

/* The gates leave channel 0 at two squares alone, whose keys then give scores of 92,682 and 81,097.
 */
static void scores_beyond_fp16(void **state) {
    (void)state;
    make(LC0);
    wf_node *gates = find(WF_OP_POINT_AFFINE, 1), *attention = find(WF_OP_ATTENTION, 0);
    for (size_t s = 0; s < SQUARES; s++) {
        gates->weights.data[s] = 0;
        gates->bias.data[s] = s == 43 ? 1 : s == 10 ? 0.875f : 0;
    }
    set_output(operand(attention, WF_QUERIES), 0, 0, 1024);
    set_output(operand(attention, WF_KEYS), 0, 512, 0);
    double query = 1024 * attention->scalar;
    assert_true(check(operand(attention, WF_KEYS)).peak * query > LARGEST_HALF);
}

/* In the second head, each query has two keys with biases of about two million. */
static void a_smolgen_bias_beyond_fp16(void **state) {
    (void)state;
    make(LC0);
    wf_node *attention = find(WF_OP_ATTENTION, 0), *shared = operand(attention, WF_SCORE_BIAS);
    size_t terms = operand(shared, 0)->shape.channels;
    double bias_scale = attention->bias_scale;
    set_output(find(WF_OP_LAYER_NORM, 1), 0, 0, 0);
    set_output(find(WF_OP_LAYER_NORM, 1), terms, 0, 1024 / attention->bias_scale);
    for (size_t pair = 0; pair < shared->bias.count; pair++) {
        size_t place = (pair + pair / SQUARES * 7) % SQUARES;
        shared->weights.data[pair * terms] = place == 5 ? 2000.0f : place == 40 ? 1750.0f : 0.0f;
    }
    assert_true(check(shared).peak * bias_scale > 2e6);
}

/* Everything that writes to the stream grows, so all three RMS norms see such squares. */
static void mean_squares_of_138000(void **state) {
    (void)state;
    make(KATAGO);
    wf_node *stem = find(WF_OP_CHANNEL_AFFINE, 0);
    scale(operand(stem, 0), 400);
    scale(operand(stem, 1), 400);
    for (int i = 0; i < 2; i++)
        scale(operand(find(WF_OP_ADD, i), 0), 400);
    assert_true(check(stem).mean_square > 138000);
}

/* A pair of channels that RoPE leaves alone moves all scores of a head by 724: up in the first, and
 * down in the second, where they must still outweigh the masked keys. */
static void scores_of_hundreds_on_a_masked_board(void **state) {
    (void)state;
    make(KATAGO);
    wf_node *attention = find(WF_OP_ATTENTION, 0);
    for (size_t first = 0; first < WIDTH; first += WIDTH / 2) {
        attention->weights.data[first] = attention->weights.data[first + 1] = 0;
        set_output(operand(attention, WF_QUERIES), first, 0, first ? -64 : 64);
        set_output(operand(attention, WF_KEYS), first, 0, 64);
    }
    double query = 64 * attention->scalar;
    assert_true(check(operand(attention, WF_KEYS)).peak * query > 500);
}

int main(int argc, char **argv) {
    int status = start_tests(argc, argv);
    if (status)
        return status;
    emulated = argc > 3;
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_variance_of_246419_after_squared_relu),
                                       cmocka_unit_test(a_large_stream_meets_large_weights),
                                       cmocka_unit_test(scores_beyond_fp16),
                                       cmocka_unit_test(a_smolgen_bias_beyond_fp16),
                                       cmocka_unit_test(mean_squares_of_138000),
                                       cmocka_unit_test(scores_of_hundreds_on_a_masked_board)};
    return close_device(cmocka_run_group_tests(tests, NULL, NULL));
}
