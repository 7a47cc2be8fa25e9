/* Every golden case, through its loader and the reference. */
#include "support/goldens.h"
#include "graph/model.h"
#include "host/check.h"
#include "reference/reference.h"

static void matches(void **state) {
    golden_case golden;
    wf_error err;
    require_ok(golden_open(*state, &golden, &err), &err);
    const wf_graph *graph = &golden.model->graph;

    const void *inputs[WF_MAX_PORTS];
    for (uint32_t i = 0; i < graph->input_count; i++)
        inputs[i] = golden.inputs[i].data;
    float *outputs[WF_MAX_PORTS];
    for (uint32_t i = 0; i < graph->output_count; i++)
        outputs[i] = allocate(golden.expected[i].count, sizeof(float));
    require_ok(wf_reference_run(graph, WF_INPUT_FLOAT32, (uint32_t)golden.positions, inputs,
                                outputs, &err),
               &err);

    for (uint32_t i = 0; i < graph->output_count; i++) {
        const npy_array *expected = &golden.expected[i];
        double error = golden_relative_error(outputs[i], expected->data, expected->count);
        print_message("  %-10s %.1e\n", graph->outputs[i].name, error);
        assert_true(error <= GOLDEN_FP32_TOLERANCE);
        free(outputs[i]);
    }
    golden_close(&golden);
}

int main(void) {
    static golden_list cases;
    golden_list_cases("", &cases);
    if (cases.count == 0)
        return EXIT_SKIPPED;
    static struct CMUnitTest tests[GOLDEN_MAX_CASES];
    for (size_t i = 0; i < cases.count; i++)
        tests[i] = (struct CMUnitTest){
            .name = cases.names[i], .test_func = matches, .initial_state = cases.names[i]};
    /* The macro cmocka_run_group_tests would take the size of the array for the count. */
    return _cmocka_run_group_tests("goldens", tests, cases.count, NULL, NULL) != 0;
}
