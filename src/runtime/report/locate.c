/* Finds where a net first goes wrong. Tensors between passes have layouts of their own, so it
 * bisects the graph instead: each step checks a net whose only output is one operation's tensor. */
#include "runtime/load.h"
#include "runtime/report/writer.h"

#include <string.h>

typedef struct hunt {
    const wf_writer *writer;
    const wf_net *whole;
    const wf_model *model;
    bool *right, *reached;           /* for each node */
    WF_LIST(wf_kernel_spec) cleared; /* by a net that was right */
    wf_node_id culprit;              /* the earliest that is known to be wrong */
    wf_net *wrong;                   /* the net that showed it, or NULL for the whole */
} hunt;

static const wf_kernel_spec vendor_gemm = {.name = "the vendor's GEMM"};

static const wf_kernel_spec *kernel_of(const wf_schedule *schedule, const wf_pass *pass) {
    return pass->kernel == WF_VENDOR_GEMM ? &vendor_gemm : &schedule->kernels.at[pass->kernel];
}

static bool is_cleared(const hunt *h, const wf_kernel_spec *spec) {
    for (uint32_t i = 0; i < h->cleared.count; i++)
        if (wf_same_kernel(&h->cleared.at[i], spec))
            return true;
    return false;
}

/* Clears the kernels of the passes, in their order, and with `tell` names those that were not. */
static wf_status clear_kernels(hunt *h, const wf_schedule *schedule, bool tell, wf_error *err) {
    for (uint32_t i = 0; i < schedule->plans.count; i++) {
        const wf_plan *plan = &schedule->plans.at[i];
        for (const wf_pass *pass = plan->passes.at; pass < plan->passes.at + plan->passes.count;
             pass++) {
            const wf_kernel_spec *spec = kernel_of(schedule, pass);
            if (is_cleared(h, spec))
                continue;
            if (tell)
                wf_write_line(h->writer, "  suspect: pass '%s', %s %s", pass->name, spec->name,
                              spec->defines);
            if (!wf_list_append(&h->cleared, *spec))
                return wf_fail(err, WF_NO_MEMORY, "out of memory for a report");
        }
    }
    return WF_OK;
}

/* Marks a node and all that it depends on. */
static void reach(const hunt *h, wf_node_id last, bool *marks) {
    marks[last] = true;
    for (wf_node_id id = last; id >= 0; id--) {
        const wf_node *node = &h->model->graph.nodes[id];
        for (size_t i = 0; marks[id] && i < WF_COUNT(node->in); i++)
            if (node->in[i] != WF_NO_NODE)
                marks[node->in[i]] = true;
    }
}

/* The middle one of those before the culprit that are still in doubt. */
static wf_node_id next_to_check(const hunt *h) {
    memset(h->reached, 0, (size_t)h->model->graph.node_count * sizeof *h->reached);
    reach(h, h->culprit, h->reached);
    uint32_t count = 0, seen = 0;
    for (wf_node_id id = 0; id < h->culprit; id++)
        count += h->reached[id] && !h->right[id];
    for (wf_node_id id = 0; id < h->culprit; id++)
        if (h->reached[id] && !h->right[id] && seen++ == count / 2)
            return id;
    return WF_NO_NODE;
}

/* Destroy the net even after a failure. A mismatch is no failure here. */
static wf_status check_part(const hunt *h, wf_node_id id, wf_net **out, wf_verdict *verdict,
                            wf_error *err) {
    wf_model part = {.graph = h->model->graph, .info = h->model->info};
    memcpy(part.inputs, h->model->inputs, sizeof part.inputs);
    part.info.output_count = part.graph.output_count = 1;
    part.graph.outputs[0] = (wf_port){.name = "part", .node = id};
    part.outputs[0] = wf_port_info(&part.graph, &part.graph.outputs[0]);
    wf_net_params params = h->whole->params;
    params.cache_folder = NULL;
    params.slots = WF_NO_SLOTS;
    WF_TRY(wf_net_new(h->whole->device, &part, &params, out, err));
    (*out)->caps = h->whole->caps;
    (*out)->overrides = h->whole->overrides;
    WF_TRY(wf_net_plan(*out, &part.graph, err));
    wf_answers answers = {.model = &part};
    wf_status status = wf_net_try(*out, NULL, &answers, verdict, err);
    wf_answers_clear(&answers);
    wf_net_unload(*out);
    return verdict->outcome == WF_UNCHECKED ? status : WF_OK;
}

static wf_status take_step(hunt *h, wf_node_id id, wf_error *err) {
    wf_net *net;
    wf_verdict verdict;
    wf_status status = check_part(h, id, &net, &verdict, err);
    if (status == WF_OK) {
        wf_write_line(h->writer, "  up to operation %d, it %s", id, verdict.text);
        if (verdict.outcome == WF_PASSED) {
            reach(h, id, h->right);
            status = clear_kernels(h, &net->schedule, false, err);
        } else {
            wf_net *former = h->wrong;
            h->culprit = id;
            h->wrong = net;
            net = former;
        }
    }
    wf_net_destroy(net);
    return status;
}

static wf_status bisect(hunt *h, wf_error *err) {
    wf_write_line(h->writer, "\nWhere it first goes wrong");
    for (wf_node_id id; (id = next_to_check(h)) != WF_NO_NODE;)
        WF_TRY(take_step(h, id, err));
    const wf_node *node = &h->model->graph.nodes[h->culprit];
    wf_write_line(h->writer,
                  "  Operation %d of %d is the first that is wrong; it has %zu weights and gives "
                  "%ux%ux%u.\n  The kernels up to there that no right run has used:",
                  h->culprit, h->model->graph.node_count, node->weights.count, node->shape.channels,
                  node->shape.height, node->shape.width);
    return clear_kernels(h, h->wrong ? &h->wrong->schedule : &h->whole->schedule, true, err);
}

wf_status wf_locate_fault(const wf_writer *writer, const wf_net *net, const wf_model *model,
                          uint32_t output, wf_error *err) {
    size_t count = (size_t)model->graph.node_count;
    bool *marks = calloc(2 * count, sizeof *marks);
    if (!marks)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a report");
    hunt h = {writer, net,           model,
              marks,  marks + count, .culprit = model->graph.outputs[output].node};
    wf_status status = bisect(&h, err);
    wf_net_destroy(h.wrong);
    free(h.cleared.at);
    free(marks);
    return status;
}
