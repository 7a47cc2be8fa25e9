/* Adds kernels, tensors and passes to the plan that is being made. */
#include "plan/planner.h"

#include <stdarg.h>
#include <stdio.h>

void wf_out_of_memory(wf_planner *p) {
    wf_refuse(p, WF_NO_MEMORY, "out of memory while planning");
}

bool wf_same_kernel(const wf_kernel_spec *a, const wf_kernel_spec *b) {
    return strcmp(a->name, b->name) == 0 && strcmp(a->defines, b->defines) == 0;
}

uint32_t wf_add_kernel(wf_planner *p, wf_kernel_spec spec, uint32_t min_groups, const char *format,
                       ...) {
    char own[sizeof spec.defines];
    va_list args;
    va_start(args, format);
    vsnprintf(own, sizeof own, format, args);
    va_end(args);
    if (snprintf(spec.defines, sizeof spec.defines,
                 "GROUP=%u MIN_GROUPS=%u LOCAL_BYTES=%u PTX=%u EMULATE=%d HALF=%d%s%s%s%s",
                 spec.group, min_groups, spec.local_bytes, wf_ptx_level(p->schedule->matrix),
                 p->overrides.emulated_matrix != 0, p->schedule->half,
                 spec.overlaps ? " OVERLAP=1" : "", spec.half_sums ? " HALF_SUMS=1" : "",
                 *own ? " " : "", own) >= (int)sizeof spec.defines)
        wf_refuse(p, WF_UNSUPPORTED, "the defines of kernel %s are too long", spec.name);

    p->schedule->half_sums |= spec.half_sums;
    for (uint32_t i = 0; i < p->schedule->kernels.count; i++)
        if (wf_same_kernel(&p->schedule->kernels.at[i], &spec))
            return i;
    if (p->schedule->kernels.count == WF_MAX_KERNELS)
        wf_refuse(p, WF_UNSUPPORTED, "the network needs more than %d different kernels",
                  WF_MAX_KERNELS);
    else if (!wf_list_append(&p->schedule->kernels, spec))
        wf_out_of_memory(p);
    return p->schedule->kernels.count - 1;
}

/* Only a transformer has many such passes. */
wf_kernel_spec wf_plain_spec(const wf_planner *p, const char *name) {
    return (wf_kernel_spec){
        .name = name, .group = wf_plain_group(&p->caps), .overlaps = p->overlaps && p->attends};
}

uint32_t wf_add_plain_kernel(wf_planner *p, const char *name) {
    return wf_add_kernel(p, wf_plain_spec(p, name), 1, "%s", "");
}

/* Once the pass is full, this overwrites its last place, which wf_add_pass notices. */
void wf_add_arg(wf_pass *pass, wf_arg arg) {
    size_t count = 0;
    while (count < WF_MAX_ARGS - 1 && pass->args[count].kind != WF_ARG_END)
        count++;
    pass->args[count] = arg;
}

void wf_add_args(wf_pass *pass, const wf_arg *args) {
    while (args->kind != WF_ARG_END)
        wf_add_arg(pass, *args++);
}

void wf_add_values(wf_pass *pass, const uint32_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        wf_add_arg(pass, (wf_arg){WF_ARG_VALUE, values[i]});
}

void wf_add_pass(wf_planner *p, wf_pass pass, const char *name_format, ...) {
    va_list args;
    va_start(args, name_format);
    vsnprintf(pass.name, sizeof pass.name, name_format, args);
    va_end(args);
    uint32_t parameters = 1;
    for (size_t i = 0; i < WF_MAX_ARGS; i++)
        parameters += (pass.args[i].kind != WF_ARG_END) + (pass.args[i].kind >= WF_ARG_INPUT);
    if (pass.args[WF_MAX_ARGS - 1].kind != WF_ARG_END || parameters > WF_MAX_LAUNCH_ARGS)
        wf_refuse(p, WF_UNSUPPORTED, "pass '%s' has too many arguments", pass.name);
    else if (!wf_list_append(&p->plan.passes, pass))
        wf_out_of_memory(p);
}

wf_arg wf_new_tensor(wf_planner *p, size_t bytes) {
    /* Kernels count a tensor's values in 32 bits. */
    uint64_t limit = p->caps.max_buffer_bytes < UINT32_MAX ? p->caps.max_buffer_bytes : UINT32_MAX;
    if (bytes > limit)
        wf_refuse(p, WF_NO_MEMORY,
                  "a batch of %u needs a buffer of %zu MB, and the limit on this device is %u MB; "
                  "use a smaller batch",
                  p->plan.max_batch, bytes >> 20, (unsigned)(limit >> 20));
    if (!wf_list_append(&p->tensors, bytes))
        wf_out_of_memory(p);
    return (wf_arg){WF_ARG_BUFFER, p->tensors.count - 1};
}

wf_arg wf_write_node(wf_planner *p, wf_node_id id) {
    if (id == WF_NO_NODE)
        return WF_NO_BUFFER;
    size_t values = (size_t)wf_stored_values(wf_node_at(p, id)->shape) * p->plan.max_batch;
    wf_arg tensor = wf_new_tensor(p, values * wf_value_bytes(p));
    p->nodes[id].tensor = tensor.value;
    return tensor;
}

wf_arg wf_read_node(wf_planner *p, wf_node_id id) {
    if (id == WF_NO_NODE)
        return WF_NO_BUFFER;
    if (p->nodes[id].tensor == WF_NO_TENSOR && p->nodes[id].offer.make_tensor)
        return p->nodes[id].offer.make_tensor(p, id);
    return (wf_arg){WF_ARG_BUFFER, p->nodes[id].tensor};
}

wf_defines wf_window_defines(wf_window window) {
    wf_defines defines;
    int length =
        snprintf(defines.text, sizeof defines.text,
                 "TAPS_DOWN=%u TAPS_ACROSS=%u STEP_DOWN=%u STEP_ACROSS=%u PAD_TOP=%u PAD_LEFT=%u "
                 "POINTWISE=%d",
                 window.down.size, window.across.size, window.down.stride, window.across.stride,
                 window.down.before, window.across.before, wf_is_pointwise(window));
    if (wf_is_dilated(window))
        snprintf(defines.text + length, sizeof defines.text - length, " GAP_DOWN=%u GAP_ACROSS=%u",
                 window.down.gap, window.across.gap);
    return defines;
}
