/* Random networks: their specification, and that their weights make a fair test of a kernel. */
#include "graph/model.h"
#include "host/check.h"
#include "reference/reference.h"
#include "support/goldens.h"

#include <winofuse/chess.h>

#define MIDDLE_GAME "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
#define ENDING "8/6K1/8/3BN3/8/8/2k5/8 w - - 87 120"

typedef struct results {
    float policy[WF_CHESS_POLICY_SIZE], value[3], moves_left;
} results;

static wf_model *make(const char *spec) {
    wf_model *model;
    wf_error err;
    require_ok(wf_model_random(spec, &model, &err), &err);
    return model;
}

static results evaluate(const wf_model *model, const char *fen) {
    wf_chess_position position;
    results r;
    wf_error err;
    require_ok(wf_chess_encode(fen, model->info.chess_input_format, &position, &err), &err);
    require_ok(wf_reference_run(&model->graph, WF_INPUT_PACKED, 1,
                                (const void *[]){position.planes},
                                (float *[]){r.policy, r.value, &r.moves_left}, &err),
               &err);
    return r;
}

static double largest_change(const results *a, const results *b) {
    double policy = golden_relative_error(a->policy, b->policy, WF_CHESS_POLICY_SIZE);
    double value = golden_relative_error(a->value, b->value, 3);
    return fmax(fmax(policy, value), golden_relative_error(&a->moves_left, &b->moves_left, 1));
}

static results evaluate_spec(const char *spec) {
    wf_model *model = make(spec);
    results r = evaluate(model, MIDDLE_GAME);
    wf_model_destroy(model);
    return r;
}

static void the_spec_sets_the_shape(void **state) {
    (void)state;
    wf_model *model = make("12x3-mish-se5");
    assert_string_equal(
        model->description,
        "12 filters, 3 blocks, SE 5, Mish; convolution policy, WDL value, moves left");
    int tower = 12 * 1009 + 3 * (2 * 12 * 109 + 5 * 13 + 24 * 6), policy = (12 + 80) * 109;
    int value = 32 * 13 + 128 * 2049 + 3 * 129, moves_left = 8 * 13 + 128 * 513 + 129;
    assert_int_equal(model->info.parameters, tower + policy + value + moves_left);
    assert_int_equal(model->info.chess_input_format, 1);
    wf_model_destroy(model);
}

static void the_seed_decides_the_weights(void **state) {
    (void)state;
    results plain = evaluate_spec("8x1"), one = evaluate_spec("8x1-seed1");
    results two = evaluate_spec("8x1-seed2");
    assert_memory_equal(&plain, &one, sizeof one);
    assert_true(largest_change(&one, &two) > 0.5);
}

static void outputs_keep_their_scale_and_follow_the_input_at_any_depth(void **state) {
    (void)state;
    static const char *const specs[] = {"16x1", "24x6-se4", "16x40-mish", "16x200",
                                        "16x200-se4-mish"};
    for (size_t i = 0; i < WF_COUNT(specs); i++) {
        wf_model *model = make(specs[i]);
        results r = evaluate(model, MIDDLE_GAME), other = evaluate(model, ENDING);
        double squares = 0;
        for (size_t m = 0; m < WF_CHESS_POLICY_SIZE; m++)
            squares += r.policy[m] * r.policy[m];
        double size = sqrt(squares / WF_CHESS_POLICY_SIZE);
        require(size > 0.5 && size < 5, "%s: logits of size %g", specs[i], size);
        assert_true(r.moves_left > 0);
        assert_true(golden_relative_error(other.policy, r.policy, WF_CHESS_POLICY_SIZE) > 0.1);
        wf_model_destroy(model);
    }
}

static void negate(wf_array array) {
    for (size_t i = 0; i < array.count; i++)
        array.data[i] = -array.data[i];
}

static void every_tensor_shows_in_the_outputs(void **state) {
    (void)state;
    wf_model *model = make("16x3-se4");
    /* Two positions, because one number of moves left may stay put by chance. */
    results before[] = {evaluate(model, MIDDLE_GAME), evaluate(model, ENDING)};
    for (int32_t i = 0; i < 2 * model->graph.node_count; i++) {
        const wf_node *node = &model->graph.nodes[i / 2];
        wf_array tensor = i % 2 ? node->bias : node->weights;
        if (tensor.count == 0)
            continue;
        negate(tensor);
        results after[] = {evaluate(model, MIDDLE_GAME), evaluate(model, ENDING)};
        negate(tensor);
        double change = fmax(largest_change(after, before), largest_change(after + 1, before + 1));
        require(change > GOLDEN_FP16_TOLERANCE, "node %d moves the outputs by %g", i / 2, change);
    }
    wf_model_destroy(model);
}

static void wrong_specs_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "number of filters is missing"},
        {"-8x2", "number of filters is missing"},
        {"64", "expected FILTERSxBLOCKS"},
        {"64x", "number of blocks is missing"},
        {"0x2", "filters must be from 1 to 4096"},
        {"18446744073709551617x2", "filters must be from 1 to 4096"},
        {"8x1025", "blocks must be from 1 to 1024"},
        {"8x2-se", "SE width is missing"},
        {"8x2-se0", "SE width must be from 1"},
        {"8x2-seed4294967296", "seed must be from 0 to 4294967295"},
        {"8x2-relu", "random network '8x2-relu': '-relu' is none of"},
        {"8x2x3", "'x3' is none of"},
        {"4096x1024", "the limit is"},
        {NULL, "NULL"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        wf_model *model;
        wf_error err = {0};
        assert_int_equal(wf_model_random(cases[i][0], &model, &err), WF_INVALID);
        assert_null(model);
        require_error(&err, WF_INVALID, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_spec_sets_the_shape),
        cmocka_unit_test(the_seed_decides_the_weights),
        cmocka_unit_test(outputs_keep_their_scale_and_follow_the_input_at_any_depth),
        cmocka_unit_test(every_tensor_shows_in_the_outputs),
        cmocka_unit_test(wrong_specs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
