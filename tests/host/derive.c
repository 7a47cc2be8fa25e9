/* Models with fewer outputs, or with the legal moves' part of the policy. */
#include "graph/model.h"
#include "host/check.h"
#include "reference/reference.h"
#include "support/caps.h"

static wf_error err;

static wf_array array_of(size_t count, const float *values) {
    return (wf_array){memcpy(allocate(count, sizeof *values), values, count * sizeof *values),
                      count};
}

/* Of an input x of two channels: "first" is (x0, 2 x1, x0 + x1). "policy" and "last" are the same
 * layer on -x and on relu(x), and share the weights of "first". */
static wf_model *three_heads(void) {
    wf_graph g = {0};
    wf_node_id x = wf_graph_input(&g, "x", (wf_shape){2, 1, 1});
    wf_node_id first = wf_graph_conv(&g, x, 1, array_of(6, (float[]){1, 0, 0, 2, 1, 1}),
                                     array_of(3, (float[]){0, 0, 0}));
    wf_node_id negated =
        wf_graph_scale_bias(&g, x, array_of(2, (float[]){-1, -1}), array_of(2, (float[]){0, 0}));
    wf_graph_output(&g, "first", first);
    wf_graph_output(&g, "policy", wf_graph_conv_again(&g, negated, first));
    wf_graph_output(&g, "last",
                    wf_graph_conv_again(&g, wf_graph_activation(&g, x, WF_ACT_RELU), first));
    wf_model *model;
    require_ok(wf_model_from_graph(&g, &(wf_model_info){.format = "builder", .description = ""},
                                   &model, &err),
               &err);
    return model;
}

static void evaluate(const wf_model *model, const float *moves, float *const *outputs) {
    const void *inputs[] = {(float[]){1, -3}, moves};
    require_ok(wf_reference_run(&model->graph, WF_INPUT_FLOAT32, 1, inputs, outputs, &err), &err);
}

static void outputs_that_are_left_out_take_their_layers_along(void **state) {
    (void)state;
    wf_model *whole = three_heads(), *two, *one;
    require_ok(wf_model_with_outputs(whole, (const char *[]){"last", "policy"}, 2, &two, &err),
               &err);
    require_ok(wf_model_with_outputs(two, (const char *[]){"last"}, 1, &one, &err), &err);
    wf_model_destroy(whole);
    float last[3], policy[3];
    evaluate(two, NULL, (float *[]){last, policy});
    assert_memory_equal(last, ((float[]){1, 0, 1}), sizeof last);
    assert_memory_equal(policy, ((float[]){-1, 6, 2}), sizeof policy);
    assert_string_equal(wf_model_output(two, 1)->name, "policy");
    /* The shared weights count once, though the node that owned them is gone. */
    assert_int_equal(two->info.parameters, 9 + 4);
    assert_int_equal(two->info.flops, 24);
    wf_model_destroy(two);
    assert_int_equal(one->info.parameters, 9);
    assert_int_equal(one->info.flops, 12);
    evaluate(one, NULL, (float *[]){policy});
    assert_memory_equal(policy, last, sizeof last);
    wf_model_destroy(one);
}

static void pick(float temperature, const float moves[3], float policy[3]) {
    wf_model *whole = three_heads(), *picking;
    require_ok(wf_model_with_moves(whole, NULL, 3, temperature, &picking, &err), &err);
    wf_model_destroy(whole);
    evaluate(picking, moves, (float *[]){NULL, policy, NULL});
    wf_model_destroy(picking);
}

static void moves_get_their_logits_or_probabilities(void **state) {
    (void)state;
    float policy[3];
    pick(0, (float[]){2, -1, 1}, policy);
    assert_memory_equal(policy, ((float[]){2, -1e9f, 6}), sizeof policy);
    pick(4, (float[]){2, -1, 1}, policy);
    assert_true(fabs(policy[0] - 0.26894142) < 1e-7 && fabs(policy[2] - 0.73105858) < 1e-7);
    assert_true(policy[1] == 0);
    pick(1, (float[]){-1, -1, -1}, policy);
    assert_memory_equal(policy, ((float[]){0, 0, 0}), sizeof policy);
    pick(0, (float[]){3, 0.5f, NAN}, policy);
    assert_true(isnan(policy[0]) && isnan(policy[1]) && isnan(policy[2]));
}

static uint32_t passes_on_an_h100(const wf_model *model) {
    wf_caps caps = imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024);
    wf_net_params params = {.max_batch = 256, .slots = 2, .input_type = WF_INPUT_PACKED};
    wf_schedule schedule;
    require_ok(wf_schedule_make(&model->graph, &caps, &params, &(wf_overrides){0}, &schedule, &err),
               &err);
    uint32_t passes = schedule.plans.at[0].passes.count;
    wf_schedule_clear(&schedule);
    return passes;
}

static void moves_cost_one_launch(void **state) {
    (void)state;
    wf_model *whole, *picking;
    require_ok(wf_model_random("64x2-se8", &whole, &err), &err);
    require_ok(wf_model_with_moves(whole, NULL, 256, 1, &picking, &err), &err);
    assert_int_equal(passes_on_an_h100(picking), passes_on_an_h100(whole) + 1);
    wf_model_destroy(picking);
    wf_model_destroy(whole);
}

static void refused(wf_status status, const char *words) {
    assert_int_equal(status, WF_INVALID);
    require_error(&err, WF_INVALID, words);
}

static void refusals_name_their_cause(void **state) {
    (void)state;
    wf_model *model = three_heads(), *picking, *out;
    const char *names[] = {"last", "last", "value", NULL};
    refused(wf_model_with_outputs(model, names, 0, &out, &err), "needs an input and an output");
    refused(wf_model_with_outputs(model, names, 2, &out, &err), "'last' is named twice");
    refused(wf_model_with_outputs(model, names + 2, 1, &out, &err),
            "no output 'value', only 'first', 'policy', 'last'");
    refused(wf_model_with_outputs(model, names + 3, 1, &out, &err), "name 0 is NULL");
    refused(wf_model_with_moves(model, "value", 1, 0, &out, &err), "no output 'value'");
    refused(wf_model_with_moves(model, NULL, 1025, 0, &out, &err), "from 1 to 1024");
    refused(wf_model_with_moves(model, NULL, 1, NAN, &out, &err), "temperature");
    require_ok(wf_model_with_moves(model, NULL, 1024, 0, &picking, &err), &err);
    refused(wf_model_with_moves(picking, NULL, 1, 0, &out, &err), "'moves' is used twice");
    assert_null(out);
    wf_model_destroy(picking);
    wf_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_that_are_left_out_take_their_layers_along),
        cmocka_unit_test(moves_get_their_logits_or_probabilities),
        cmocka_unit_test(moves_cost_one_launch), cmocka_unit_test(refusals_name_their_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
