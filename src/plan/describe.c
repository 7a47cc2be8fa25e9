#include "plan/plan.h"

static void describe_plan(const wf_schedule *schedule, uint32_t index, wf_text *text) {
    const wf_plan *plan = &schedule->plans.at[index];
    uint32_t below = index + 1 < schedule->plans.count ? plan[1].max_batch : 0;
    wf_text_printf(text, "\nbatches %u to %u: %u passes\n", below + 1, plan->max_batch,
                   plan->passes.count);
    for (uint32_t i = 0; i < plan->passes.count; i++) {
        const wf_pass *pass = &plan->passes.at[i];
        if (pass->kernel == WF_VENDOR_GEMM)
            wf_text_printf(text, "%5u  %s\n", i + 1, pass->name);
        else
            wf_text_printf(text, "%5u  %-32s kernel %u\n", i + 1, pass->name, pass->kernel);
    }
}

void wf_schedule_describe(const wf_schedule *schedule, wf_text *text) {
    size_t weights = 0, workspace = 0;
    for (uint32_t i = 0; i < schedule->constants.count; i++)
        weights += schedule->constants.at[i].bytes;
    for (uint32_t i = 0; i < schedule->buffers.count; i++)
        workspace += schedule->buffers.at[i];
    wf_text_printf(text, "%s%s, matrix %s, %zu KB of weights, %zu KB of workspace for each slot\n",
                   wf_precision_name(schedule), schedule->half_sums ? " with fp16 sums" : "",
                   wf_matrix_name(schedule->matrix), weights / 1024, workspace / 1024);
    for (uint32_t i = schedule->plans.count; i-- > 0;)
        describe_plan(schedule, i, text);
    wf_text_printf(text, "\nkernels\n");
    for (uint32_t i = 0; i < schedule->kernels.count; i++)
        wf_text_printf(text, "%5u  %s %s\n", i, schedule->kernels.at[i].name,
                       schedule->kernels.at[i].defines);
}
