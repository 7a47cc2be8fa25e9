/* lc0's transformers: their labels, their graphs, the choice of heads, and each refusal. */
#include "host/check.h"
#include "host/go_sample.h"
#include "host/lc0_sample.h"
#include "reference/reference.h"
#include "support/goldens.h"

#include <winofuse/chess.h>

static pb_tree *sample(bool dense, bool multi_head) {
    return sample_net((sample_options){
        ATTENTION_POLICY, .mish = true, .wdl = true, .moves_left = true, .multi_head = multi_head,
        .transformer = true, .dense_embedding = dense, .smolgen = true});
}

static pb_tree *with(pb_tree *net, const char *path, uint64_t value) {
    pb_set_varint(net, path, value);
    return net;
}

static pb_tree *without(pb_tree *net, const char *path) {
    pb_remove(net, path);
    return net;
}

static void check_same(pb_tree *net, pb_tree *expected) {
    wf_model *model = sample_load(expected);
    check_same_model(sample_load(net), model, 0);
    wf_model_destroy(model);
}

static void old_labels_imply_features(void **state) {
    (void)state;
    check_same(with(with(sample(false, false), "4.2.3", 4), "4.2.9", 2),
               with(with(sample(false, false), "4.2.8", 7), "4.2.9", 8));
    check_same(without(with(sample(true, true), "4.2.3", 6), "4.2.10"), sample(true, true));
    check_same(with(sample(false, false), "4.2.3", 6), sample(false, false));
    check_same(with(sample(false, true), "4.2.3", 134), sample(false, true));
}

/* A letter for each node up to the policy head. The planner matches these sequences. */
static void check_nodes(pb_tree *net, const char *expected) {
    static const char letters[] = {
        [WF_OP_INPUT] = 'i',      [WF_OP_CONV] = 'C',   [WF_OP_DENSE] = 'D',
        [WF_OP_ACTIVATION] = 'f', [WF_OP_ADD] = '+',    [WF_OP_GATHER] = 'g',
        [WF_OP_LAYER_NORM] = 'n', [WF_OP_CONCAT] = '|', [WF_OP_POINT_AFFINE] = 'p',
        [WF_OP_ATTENTION] = 'A'};
    wf_model *model = sample_load(net);
    char got[100] = "";
    for (size_t i = 0; expected[i]; i++) {
        const wf_node *node = &model->graph.nodes[i];
        got[i] = (char)(node->owner ? 'S' : letters[node->op]);
    }
    assert_string_equal(got, expected);
    wf_model_destroy(model);
}

#define SMOLGEN "CDfnDfng"
#define ENCODER "CCCAC+nCfC+n"

static void the_nodes_come_in_the_planners_order(void **state) {
    (void)state;
    check_nodes(sample(false, false), "iCpfp" SMOLGEN "C" ENCODER SMOLGEN "S" ENCODER);
    check_nodes(without(sample(true, false), "10.27.1.9"), "igDg|CfnpCfC+n" ENCODER SMOLGEN "C");
    check_nodes(with(without(sample(false, false), "10.34"), "4.2.8", 3), "iCpfCDnDngC");
}

/* The expected values are from a separate implementation in numpy, in double precision. */
static void outputs_are_as_the_format_describes(void **state) {
    (void)state;
    static const float expected[][5] = {
        {0.23220955f, 0.32016656f, -0.69289166f, 0.032911215f, 0.44290668f},
        {-0.16665664f, -0.16518638f, -4.7666469f, 0.00025401858f, 0.038390446f}};
    for (int dense = 0; dense < 2; dense++) {
        byte_string file = sample_file(
            (sample_options){ATTENTION_POLICY, .encoders = dense, .filters = 8, .wdl = true,
                             .transformer = true, .dense_embedding = dense, .smolgen = true});
        wf_model *model = load_file(as_text(file));
        static float planes[112 * 64], policy[WF_CHESS_POLICY_SIZE];
        for (size_t i = 0; i < WF_COUNT(planes); i++)
            planes[i] = (float)(i % 11 == 0);
        float value[3];
        wf_error err;
        require_ok(wf_reference_run(&model->graph, WF_INPUT_FLOAT32, 1, (const void *[]){planes},
                                    (float *[]){policy, value}, &err),
                   &err);
        const float got[] = {policy[0], policy[1000], policy[1857], value[0], value[2]};
        for (size_t i = 0; i < WF_COUNT(got); i++)
            assert_true(golden_relative_error(&got[i], &expected[dense][i], 1) < 1e-5);
        wf_model_destroy(model);
    }
}

/* Frees the file. */
static wf_model *load_heads(byte_string file, const char *policy, const char *value,
                            wf_error *err) {
    wf_load_params params = {sizeof params, policy, value};
    wf_model *model = NULL;
    wf_model_load_memory_with(file.data, file.size, &params, &model, err);
    free(file.data);
    return model;
}

static byte_string written(pb_tree *net) {
    byte_string file = pb_write(net, false);
    pb_destroy(net);
    return file;
}

static void a_chosen_head_loads_as_it_would_in_the_first_place(void **state) {
    (void)state;
    static const char *const choices[][4] = {{"optimistic", "10.45.4", "q", "10.44.2"},
                                             {"soft", "10.45.5", "st", "10.44.3"},
                                             {"opponent", "10.45.6", "q", "10.44.2"}};
    for (size_t i = 0; i < 2 * WF_COUNT(choices); i++) {
        const char *const *choice = choices[i / 2];
        sample_options options = {ATTENTION_POLICY, .multi_head = true, .transformer = i % 2};
        wf_model *expected = sample_load(sample_net(options));
        pb_tree *net = without(without(sample_net(options), "10.45.4"), "10.44.2");
        pb_move(net, "10.45.3", choice[1]);
        pb_move(net, "10.44.1", choice[3]);
        /* These would be refused, if they were decoded. */
        pb_set_varint(net, "10.45.3.3.4", 99);
        pb_set_varint(net, "10.44.1.3.4", 99);
        wf_error err;
        wf_model *model = load_heads(written(net), choice[0], choice[2], &err);
        require(model, "%s", err.message);
        char words[64];
        snprintf(words, sizeof words, "policy '%s', classical value '%s'", choice[0], choice[2]);
        require_words(model->description, words);
        memcpy(model->description, expected->description, sizeof model->description);
        check_same_model(model, expected, 0);
        wf_model_destroy(expected);
    }
}

static void a_head_that_is_not_there_is_refused(void **state) {
    (void)state;
    wf_error err = {0};
    assert_null(load_heads(written(sample(false, true)), "soft", NULL, &err));
    require_error(&err, WF_INVALID,
                  "policy head: the file lacks 'soft'; it has vanilla, optimistic");
    assert_null(load_heads(written(sample(false, false)), "vanilla", "q", &err));
    require_error(&err, WF_INVALID, "value head: the file lacks 'q'; it has winner");
    assert_null(load_heads(written(sample(false, true)), NULL, "wdl", &err));
    require_error(&err, WF_INVALID, "the value head must be one of winner, q, st, not 'wdl'");
    assert_null(load_heads(as_bytes(katago_file((katago_options){"", .version = 12})), "optimistic",
                           NULL, &err));
    require_error(&err, WF_INVALID, "only an lc0 file has heads");
    wf_model *model;
    wf_model_load_with("net.pb", &(wf_load_params){0}, &model, &err);
    require_error(&err, WF_INVALID, "wf_load_params.size is 0");
}

static void check_refusal(pb_tree *net, wf_status status, const char *words) {
    wf_error err = sample_refusal(net);
    require_error(&err, status, words);
}

static void what_cannot_be_run_is_named(void **state) {
    (void)state;
    check_refusal(with(sample(false, false), "4.2.8", 9), WF_UNSUPPORTED,
                  "unknown smolgen activation 9");
    check_refusal(with(sample(false, false), "4.2.9", 9), WF_UNSUPPORTED,
                  "unknown feed-forward activation 9");
    check_refusal(with(sample(false, false), "4.2.10", 3), WF_UNSUPPORTED, "unknown embedding 3");
    check_refusal(with(sample(false, false), "4.2.4", 2), WF_UNSUPPORTED,
                  "needs the attention policy");
    check_refusal(with(sample(false, false), "10.27#1.1.11", 0), WF_UNSUPPORTED,
                  "encoder 2: relative positions");
    check_refusal(without(sample(false, false), "10.28"), WF_INVALID,
                  "cannot have 0 attention heads");
    check_refusal(with(sample(false, false), "10.28", 4), WF_INVALID,
                  "encoder 1, smolgen's second layer: its 2 outputs do not divide among 4 heads");
    check_refusal(with(without(sample(false, false), "10.27.1.9"), "10.28", 4), WF_INVALID,
                  "encoder 1, queries: 4 attention heads do not divide a width of 6");
    check_refusal(without(sample(false, false), "10.35"), WF_INVALID,
                  "smolgen's shared matrix: its weights are missing");
    check_refusal(without(sample(false, false), "10.27#1.1.9.1"), WF_INVALID,
                  "encoder 2, smolgen's compression: its weights are missing");
    check_refusal(with(sample(false, false), "4.2.10", 2), WF_INVALID,
                  "embedding, position layer: its weights are missing");
    check_refusal(
        sample_net((sample_options){ATTENTION_POLICY, .blocks = 257, .transformer = true}),
        WF_UNSUPPORTED, "the network has more than 256 encoders");
}

/* No tensor of the sample has 7 values. */
static void a_tensor_of_the_wrong_length_names_its_layer(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"10.25", "embedding, input layer: "},
                                           {"10.33", "embedding, gates: "},
                                           {"10.34", "embedding, gates: "},
                                           {"10.35", "smolgen's shared matrix: "},
                                           {"10.27.1.9.1", "encoder 1, smolgen's compression: "},
                                           {"10.27.1.9.2", "encoder 1, smolgen's first layer: "},
                                           {"10.27.1.9.4", "encoder 1, smolgen's first norm: "},
                                           {"10.27#1.1.9.6", "encoder 2, smolgen's second layer: "},
                                           {"10.27#1.1.9.9", "encoder 2, smolgen's second norm: "},
                                           {"10.27#1.1.3", "encoder 2, keys: "},
                                           {"10.27#1.4.3", "encoder 2, second dense layer: "},
                                           {"10.29", "value head, embedding: "},
                                           {"10.13", "moves-left head, first dense layer: "},
                                           /* The dense embedding's */
                                           {"10.37", "embedding, position layer: "},
                                           {"10.39", "embedding, first layer norm: "},
                                           {"10.41.1", "embedding, first dense layer: "},
                                           {"10.43", "embedding, second layer norm: "}};
    for (size_t i = 0; i < 2 * WF_COUNT(cases) - 4; i++) {
        pb_tree *net = sample(i < WF_COUNT(cases), false);
        sample_set_tensor(net, cases[i % WF_COUNT(cases)][0], NULL, 7);
        check_refusal(net, WF_INVALID, cases[i % WF_COUNT(cases)][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_labels_imply_features),
        cmocka_unit_test(the_nodes_come_in_the_planners_order),
        cmocka_unit_test(outputs_are_as_the_format_describes),
        cmocka_unit_test(a_chosen_head_loads_as_it_would_in_the_first_place),
        cmocka_unit_test(a_head_that_is_not_there_is_refused),
        cmocka_unit_test(what_cannot_be_run_is_named),
        cmocka_unit_test(a_tensor_of_the_wrong_length_names_its_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
