/* What the lc0 loader makes of well-formed files. */
#include "host/check.h"
#include "host/lc0_sample.h"

static const sample_options classical = {.policy = CLASSICAL_POLICY, .encoding = FLOAT32};
static const sample_options modern = {
    .policy = CONVOLUTION_POLICY, .se = true, .mish = true, .wdl = true, .moves_left = true};

/* One letter for each node. An activation is the first letter of its name. */
static void check_operations(const wf_model *model, const char *expected) {
    static const char letters[] = {[WF_OP_INPUT] = 'I',
                                   [WF_OP_DENSE] = 'D',
                                   [WF_OP_ADD] = '+',
                                   [WF_OP_MEAN] = 'M',
                                   [WF_OP_CHANNEL_AFFINE] = 'A',
                                   [WF_OP_GATHER] = 'G',
                                   [WF_OP_SCORES] = 'Q',
                                   [WF_OP_MIX] = 'X',
                                   [WF_OP_SOFTMAX] = 'S',
                                   [WF_OP_LAYER_NORM] = 'N'};
    const wf_node *node = model->graph.nodes;
    for (; *expected; expected++) {
        if (*expected == ' ')
            continue;
        require(node < model->graph.nodes + model->graph.node_count, "no nodes for %s", expected);
        int letter = node->op == WF_OP_CONV         ? '0' + (int)node->kernel
                     : node->op == WF_OP_ACTIVATION ? "nrmst"[node->activation]
                                                    : letters[node->op];
        require(letter == *expected, "found %c at %s", letter, expected);
        node++;
    }
    assert_int_equal(node - model->graph.nodes, model->graph.node_count);
}

static void check_output(const wf_model *model, uint32_t index, const char *name, size_t elements) {
    const wf_tensor_info *info = wf_model_output(model, index);
    require(info, "there is no output %u", index);
    assert_string_equal(info->name, name);
    assert_int_equal(info->rank, 1);
    assert_int_equal(info->elements, elements);
}

static void a_classical_network(void **state) {
    (void)state;
    wf_model *model = sample_load(sample_net(classical));
    check_operations(model, "I 3r  3r3+r 3r3+r  1rD  1rDrDt");
    assert_string_equal(model->info.format, "lc0");
    assert_string_equal(model->description,
                        "3 filters, 2 blocks, ReLU; classical policy, classical value");
    assert_string_equal(wf_model_input(model, 0)->name, "planes");
    assert_memory_equal(wf_model_input(model, 0)->dims, ((uint32_t[]){112, 8, 8}), 12);
    check_output(model, 0, "policy", 1858);
    check_output(model, 1, "value", 1);
    assert_null(wf_model_output(model, 2));
    wf_model_destroy(model);
}

static void a_network_with_se_mish_and_three_heads(void **state) {
    (void)state;
    wf_model *model = sample_load(sample_net(modern));
    check_operations(model, "I 3m  3m3MDmDA+m 3m3MDmDA+m  3m3G  1mDmDS  1mDmDr");
    assert_string_equal(
        model->description,
        "3 filters, 2 blocks, SE 2, Mish; convolution policy, WDL value, moves left");
    check_output(model, 0, "policy", 1858);
    check_output(model, 1, "value", 3);
    check_output(model, 2, "moves_left", 1);
    wf_model_destroy(model);
}

static void an_attention_policy(void **state) {
    (void)state;
    pb_tree *net = sample_net((sample_options){.policy = ATTENTION_POLICY, .encoders = 2});
    float rows[4 * SAMPLE_DEPTH];
    for (size_t i = 0; i < WF_COUNT(rows); i++)
        rows[i] = (float)i;
    sample_set_tensor(net, "10.22", rows, WF_COUNT(rows));
    wf_model *model = sample_load(net);
    check_operations(model, "I 3r 3r3+r 3r3+r  1s 11QS1X1+N1s1+N 11QS1X1+N1s1+N 11Q1GG+  1rDrDt");

    const wf_node *sum = &model->graph.nodes[model->graph.outputs[0].node];
    const wf_node *gather = &model->graph.nodes[sum->in[1]];
    const wf_node *offsets = &model->graph.nodes[gather->in[0]];
    assert_int_equal(offsets->bias.count, 3);
    assert_true(offsets->weights.data[0] == 0 + 18 && offsets->weights.data[17] == 17 + 23);
    assert_int_equal(gather->indices[1791], -1);
    assert_int_equal(gather->indices[1793], 64 + 56); /* a7a8 to a rook */
    wf_model_destroy(model);
}

static void every_encoding_gives_the_same_weights(void **state) {
    (void)state;
    sample_options options = modern;
    options.encoding = FLOAT32;
    wf_model *exact = sample_load(sample_net(options));
    for (options.encoding = 0; options.encoding < FLOAT32; options.encoding++)
        check_same_model(sample_load(sample_net(options)), exact,
                         options.encoding <= LINEAR16 ? 1e-6 : 0);
    wf_model_destroy(exact);
}

static void linear16_spans_its_range(void **state) {
    (void)state;
    pb_tree *net = sample_net(modern);
    pb_remove(net, "10.1.3");
    pb_set_float(net, "10.1.2.1", -1);
    pb_set_float(net, "10.1.2.2", 4);
    pb_set_bytes(net, "10.1.2.3", "\x00\x00\x33\x33\xff\xff", 6);
    wf_model *model = sample_load(net);
    const float *bias = model->graph.nodes[1].bias.data;
    assert_true(bias[0] == -1 && fabsf(bias[1]) < 1e-6 && bias[2] == 4);
    wf_model_destroy(model);
}

/* With all weights 0.25, bias 5, mean 1, variance 4 less epsilon, gamma -3 and beta 7. */
static void batch_norm_is_folded(void **state) {
    (void)state;
    static const struct {
        const char *absent;
        float weight, bias;
    } cases[] = {{"10.1.99", -0.375f, 1},
                 {"10.1.2", -0.375f, 8.5f},
                 {"10.1.6", 0.125f, 2},
                 {"10.1.3", 0.25f, 5}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pb_tree *net = sample_net(modern);
        sample_set_tensor(net, "10.1.1", NULL, (size_t)3 * 112 * 9);
        sample_set_tensor(net, "10.1.2", (float[]){0, 5, 0}, 3);
        sample_set_tensor(net, "10.1.3", (float[]){0, 1, 0}, 3);
        sample_set_tensor(net, "10.1.4", (float[]){0, 4 - 1e-5f, 1}, 3);
        sample_set_tensor(net, "10.1.5", (float[]){1, -3, 1}, 3);
        sample_set_tensor(net, "10.1.6", (float[]){0, 7, 0}, 3);
        pb_remove(net, cases[i].absent);
        wf_model *model = sample_load(net);
        const wf_node *conv = &model->graph.nodes[1];
        assert_true(fabsf(conv->weights.data[1008] - cases[i].weight) < 1e-7);
        assert_true(fabsf(conv->weights.data[2015] - cases[i].weight) < 1e-7);
        assert_true(fabsf(conv->bias.data[1] - cases[i].bias) < 1e-6);
        if (strcmp(cases[i].absent, "10.1.3") != 0) /* a variance of 0 leaves only epsilon */
            assert_true(fabs(conv->weights.data[0] - 79.05694) < 1e-4);
        wf_model_destroy(model);
    }
}

static void multi_head_files_use_vanilla_and_winner(void **state) {
    (void)state;
    for (uint32_t policy = CLASSICAL_POLICY; policy <= ATTENTION_POLICY; policy++) {
        sample_options options = {.policy = policy, .encoders = 1, .wdl = true, .moves_left = true};
        wf_model *flat = sample_load(sample_net(options));
        options.multi_head = true;
        check_same_model(sample_load(sample_net(options)), flat, 0);
        wf_model_destroy(flat);
    }
}

static void a_policy_head_inherits_each_missing_tensor(void **state) {
    (void)state;
    static const char *const homes[][2] = {
        {"10.45.1", "10.45.2"}, {"10.4", "10.5"}, {"10.45.1", "10.5"}, {"10.4", "10.45.2"}};
    sample_options options = {.policy = ATTENTION_POLICY, .multi_head = true};
    wf_model *expected = sample_load(sample_net(options));
    for (size_t i = 0; i < WF_COUNT(homes); i++) {
        pb_tree *net = sample_net(options);
        pb_move(net, "10.45.3.1", homes[i][0]);
        pb_move(net, "10.45.3.2", homes[i][1]);
        check_same_model(sample_load(net), expected, 0);
    }
    pb_tree *net = sample_net(options);
    sample_set_tensor(net, "10.45.2", NULL, SAMPLE_EMBEDDING); /* the head's own comes first */
    check_same_model(sample_load(net), expected, 0);
    wf_model_destroy(expected);
}

static void old_headers_mean_classical_heads(void **state) {
    (void)state;
    wf_model *expected = sample_load(sample_net(classical));
    pb_tree *net = sample_net(classical);
    pb_remove(net, "4.2");
    check_same_model(sample_load(net), expected, 0);
    for (uint64_t structure = 1; structure <= 2; structure++) {
        net = sample_net(classical);
        pb_set_varint(net, "4.2.3", structure);
        pb_set_varint(net, "4.2.4", 9);
        pb_set_varint(net, "4.2.5", 2);
        check_same_model(sample_load(net), expected, 0);
    }
    wf_model_destroy(expected);
}

static void the_blocks_decide_on_se_and_the_header_on_moves_left(void **state) {
    (void)state;
    pb_tree *net = sample_net(modern);
    pb_set_varint(net, "4.2.1", 132);
    pb_set_varint(net, "4.2.3", 3);
    pb_remove(net, "10.2.3");
    pb_remove(net, "4.2.6");
    wf_model *model = sample_load(net);
    check_operations(model, "I 3m  3m3+m 3m3MDmDA+m  3m3G  1mDmDS");
    assert_int_equal(model->info.chess_input_format, 132);
    wf_model_destroy(model);
}

static void the_version_marker_is_accepted(void **state) {
    (void)state;
    pb_tree *net = sample_net(classical);
    pb_set_varint(net, "3.1", 0x5c99973 / 1000000);
    pb_set_varint(net, "3.2", 0x5c99973 / 1000 % 1000);
    pb_set_varint(net, "3.3", 0x5c99973 % 1000);
    wf_model *expected = sample_load(sample_net(classical));
    check_same_model(sample_load(net), expected, 0);
    wf_model_destroy(expected);
}

static void field_order_and_unknown_fields_do_not_matter(void **state) {
    (void)state;
    static const char *const messages[] = {"", "4.2", "10", "10.2#1", "10.2.1", "10.2.1.1"};
    pb_tree *net = sample_net(modern);
    for (size_t i = 0; i < WF_COUNT(messages); i++) {
        pb_tree *message = pb_at(net, messages[i]);
        pb_set_varint(message, "100", UINT64_MAX);
        pb_set_fixed64(message, "101", 1);
        pb_set_bytes(message, "102", "\xff\xff\xff", 3);
        pb_set_fixed32(message, "103", 1);
    }
    byte_string backwards = pb_write(net, true);
    wf_model *model, *expected = sample_load(sample_net(modern));
    wf_error err;
    require_ok(wf_model_load_memory(backwards.data, backwards.size, &model, &err), &err);
    check_same_model(model, expected, 0);
    check_same_model(sample_load(net), expected, 0);
    wf_model_destroy(expected);
    free(backwards.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_classical_network),
        cmocka_unit_test(a_network_with_se_mish_and_three_heads),
        cmocka_unit_test(an_attention_policy),
        cmocka_unit_test(every_encoding_gives_the_same_weights),
        cmocka_unit_test(linear16_spans_its_range),
        cmocka_unit_test(batch_norm_is_folded),
        cmocka_unit_test(multi_head_files_use_vanilla_and_winner),
        cmocka_unit_test(a_policy_head_inherits_each_missing_tensor),
        cmocka_unit_test(old_headers_mean_classical_heads),
        cmocka_unit_test(the_blocks_decide_on_se_and_the_header_on_moves_left),
        cmocka_unit_test(the_version_marker_is_accepted),
        cmocka_unit_test(field_order_and_unknown_fields_do_not_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
