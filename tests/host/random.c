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
    static const char *const specs[] = {"16x1",
                                        "24x6-se4",
                                        "16x40-mish",
                                        "16x200",
                                        "16x200-se4-mish",
                                        "tf32x1-smolgen8",
                                        "tf32x40-relu2-smolgen8",
                                        "tf24x15-heads3-dense4-smolgen0"};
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

static void presets_have_the_published_sizes(void **state) {
    (void)state;
    wf_model *model = make("t1-256x10-seed2");
    assert_int_equal((model->info.flops + 500000) / 1000000,
                     1281); /* less the map, which is folded */
    wf_model_destroy(model);
    model = make("b10c384h6nbttflrs");
    assert_int_equal((model->info.flops + 5000000) / 10000000, 956);
    wf_model_destroy(model);
}

static void check_size(void *user, wf_node_id id, const double *values) {
    const wf_model *model = user;
    size_t count = wf_shape_elements(model->graph.nodes[id].shape);
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += values[i] * values[i] / (double)count;
    require(squares > 1e-3 && squares < 10, "%s: node %d has a mean square of %g",
            model->description, id, squares);
}

static void katago_keeps_its_values_near_1(void **state) {
    (void)state;
    static const char *const specs[] = {"go32x1", "go32x30-heads4-groups2", "go64x12-nested3-rms",
                                        "go64x12-nested1"};
    for (size_t i = 0; i < WF_COUNT(specs); i++) {
        wf_model *loaded = make(specs[i]), *model;
        float planes[22 * 81], globals[19];
        wf_error err;
        require_ok(wf_model_with_board(loaded, 9, 9, &model, &err), &err);
        require_ok(wf_model_sample(model, 0, 0, planes, &err), &err);
        require_ok(wf_model_sample(model, 1, 0, globals, &err), &err);
        require_ok(wf_reference_run_with(&model->graph, WF_INPUT_FLOAT32, 1,
                                         (const void *[]){planes, globals}, (float *[4]){NULL},
                                         &(wf_reference_options){1, check_size, model}, &err),
                   &err);
        wf_model_destroy(model);
        wf_model_destroy(loaded);
    }
}

static void the_smaller_board_goes_round_the_corners(void **state) {
    (void)state;
    static const size_t corners[] = {360, 342, 18, 0};
    static float planes[22 * 361];
    wf_model *model = make("go8x1");
    for (uint32_t i = 0; i < 4; i++) {
        assert_int_equal(wf_model_sample(model, 0, 4 * i + 3, planes, NULL), WF_OK);
        for (uint32_t j = 0; j < 4; j++)
            assert_int_equal(planes[corners[j]], i == j);
    }
    wf_model_destroy(model);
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
        {"tf64", "expected a width and a depth"},
        {"tf64x257", "layers must be from 1 to 256"},
        {"tf64x2-heads3", "3 heads do not divide a width of 64"},
        {"go64x2-groups3", "3 groups do not divide 2 heads"},
        {"go64x2-relu2", "'-relu2' is none of -seedN, -headsN, -ffnN, -nestedN, -groupsN, -rms"},
        {"t1-256x100", "'0' is none of"},
        {"tf4096x256", "the limit is"},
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
        cmocka_unit_test(presets_have_the_published_sizes),
        cmocka_unit_test(katago_keeps_its_values_near_1),
        cmocka_unit_test(the_smaller_board_goes_round_the_corners),
        cmocka_unit_test(every_tensor_shows_in_the_outputs),
        cmocka_unit_test(wrong_specs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
