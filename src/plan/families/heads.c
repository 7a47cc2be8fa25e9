/* The last steps of the outputs. With matrix instructions, heads.cl does many in one launch. */
#include "plan/families/linear.h"
#include "plan/families/ports.h"

#include "ops/heads_layout.h"

#define MAX_HEAD_LOCAL_BYTES (48 * 1024)

/* Bytes between positions in local memory; 64 more than a multiple of 128 avoids bank conflicts. */
static uint32_t flat_pitch(const wf_planner *p, const wf_output_step *step) {
    return wf_round_up(2 * wf_stored_values(wf_node_at(p, step->chain[0].conv)->shape), 128) + 64;
}

static uint32_t hidden_width(const wf_planner *p, const wf_output_step *step) {
    return wf_stride(wf_node_at(p, step->chain[1].conv)->shape);
}

/* Steps back over an activation that nothing else uses. */
static wf_node_id before_activation(const wf_planner *p, wf_node_id id) {
    const wf_node *node = wf_node_at(p, id);
    return node->op == WF_OP_ACTIVATION && p->nodes[id].uses == 1 ? node->in[0] : id;
}

/* Whether `last` ends a 1x1 convolution and two dense layers that serve it alone. */
static bool match_chain(const wf_planner *p, wf_node_id last, wf_output_step *step) {
    const wf_node *node = wf_node_at(p, last);
    step->softmax = node->op == WF_OP_SOFTMAX && node->groups == 1;
    if (p->nodes[last].uses != 1 || node->shape.channels > HEAD_MAX_OUTPUTS)
        return false;
    wf_node_id id = step->softmax ? node->in[0] : last;
    for (int i = 2; i >= 0; i--) {
        wf_node_id product = step->softmax && i == 2 ? id : before_activation(p, id);
        node = wf_node_at(p, product);
        if (p->nodes[product].uses != 1 ||
            (i ? node->op != WF_OP_DENSE : node->op != WF_OP_CONV || node->kernel != 1))
            return false;
        step->chain[i] = wf_match_layer(p, product, product == id ? 0 : WF_TAKE_ACT);
        id = node->in[0];
    }
    step->source = id;
    /* Each has a share of its own, so that the widest of several heads fit together. */
    return (uint64_t)HEAD_POSITIONS * flat_pitch(p, step) <= MAX_HEAD_LOCAL_BYTES * 3 / 4 &&
           HEAD_POSITIONS * 4 * hidden_width(p, step) <= MAX_HEAD_LOCAL_BYTES / 4;
}

static wf_output_step claim_output(wf_planner *p, uint32_t output) {
    wf_node_id last = p->graph->outputs[output].node;
    wf_output_step step = {.gather = WF_NO_NODE, .second = WF_NO_NODE};
    step.picks = wf_node_at(p, last)->op == WF_OP_PICK;
    if (step.picks) {
        p->nodes[last].claimed = true;
        last = wf_node_at(p, last)->in[0];
    }
    const wf_node *node = wf_node_at(p, last);
    step.chained = p->use_ptx && !wf_linear_family_runs(p) && !step.picks &&
                   !wf_output_is_nhwc(p, output) && match_chain(p, last, &step);
    if (step.chained) {
        for (size_t j = 0; j < WF_COUNT(step.chain); j++)
            wf_claim_layer(p, &step.chain[j]);
    } else if ((node->op == WF_OP_GATHER || node->op == WF_OP_FLATTEN) &&
               p->nodes[last].uses == 1) {
        step.source = node->in[0];
        step.second = node->in[1];
        /* Flattening alone keeps the order of the values. */
        if (node->op == WF_OP_GATHER || step.second != WF_NO_NODE)
            step.gather = last;
    } else {
        step.source = last;
        return step;
    }
    p->nodes[last].claimed = true;
    return step;
}

void wf_claim_outputs(wf_planner *p, wf_output_step *steps) {
    for (uint32_t i = 0; i < p->graph->output_count; i++)
        steps[i] = claim_output(p, i);
}

/* One launch of heads.cl, as it is put together. */
typedef struct launch {
    wf_head heads[HEADS_PER_LAUNCH];
    uint32_t outputs[HEADS_PER_LAUNCH];
    uint32_t count, points, flat_pitch, hidden;
    wf_activation act; /* of every convolution */
    wf_node_id sources[2];
    wf_store constants;
    wf_pass pass;
} launch;

static bool try_add(wf_planner *p, launch *l, const wf_output_step *step, uint32_t output) {
    wf_shape in = wf_node_at(p, step->source)->shape;
    uint32_t source = l->sources[0] != WF_NO_NODE && l->sources[0] != step->source;
    if (l->count == HEADS_PER_LAUNCH || wf_shape_points(in) != l->points ||
        (step->chained && step->chain[0].act != l->act) ||
        (l->sources[source] != WF_NO_NODE && l->sources[source] != step->source))
        return false;
    if (step->picks || step->second != WF_NO_NODE || wf_output_is_tiled(p, step, output))
        return false;
    if (l->sources[source] == WF_NO_NODE)
        l->pass.bytes += wf_stored_bytes(p, in);
    l->sources[source] = step->source;

    const wf_node *last = wf_node_at(p, p->graph->outputs[output].node);
    l->outputs[l->count] = output;
    wf_head *head = &l->heads[l->count++];
    *head = (wf_head){.source = source,
                      .stride = wf_stride(in),
                      .count = (unsigned)wf_shape_elements(last->shape)};
    l->pass.bytes += 4.0 * head->count;
    if (!step->chained) {
        head->weights[0] = wf_store_output_table(p, &l->constants, step, output);
        return true;
    }
    for (size_t i = 0; i < WF_COUNT(step->chain); i++) {
        head->weights[i] = wf_store_matrix(p, &l->constants, step->chain[i].conv);
        head->bias[i] = wf_store_bias(p, &l->constants, step->chain[i].conv);
        head->act[i] = step->softmax && i == 2 ? HEAD_SOFTMAX : step->chain[i].act;
        l->pass.flops += (double)wf_node_flops(p->graph, wf_node_at(p, step->chain[i].conv));
    }
    head->planes = wf_stride(wf_node_at(p, step->chain[0].conv)->shape);
    head->hidden = hidden_width(p, step);
    l->hidden = wf_max(head->hidden, l->hidden);
    l->flat_pitch = wf_max(flat_pitch(p, step), l->flat_pitch);
    return true;
}

/* Emits the chain of output `first`, with every other output that can share its launch. */
static void emit_heads(wf_planner *p, const wf_output_step *steps, uint32_t first, bool *done) {
    wf_node_id key = p->graph->outputs[first].node;
    launch l = {.points = wf_shape_points(wf_node_at(p, steps[first].source)->shape),
                .act = steps[first].chain[0].act,
                .sources = {WF_NO_NODE, WF_NO_NODE},
                .constants = wf_open_store(p, key, wf_family_role(HEADS, 0))};
    done[first] = try_add(p, &l, &steps[first], first);
    for (uint32_t i = 0; i < p->graph->output_count; i++)
        done[i] = done[i] || try_add(p, &l, &steps[i], i);

    wf_store table = wf_open_store(p, key, wf_family_role(HEADS, 1));
    wf_store_copy(p, &table, l.heads, l.count * sizeof *l.heads);
    wf_kernel_spec spec = {.name = "heads",
                           .group = 32 * HEAD_POSITIONS,
                           .local_bytes = HEAD_POSITIONS * (l.flat_pitch + 4 * l.hidden)};
    l.pass.kernel = wf_add_kernel(p, spec, 2, "POINTS=%u FLAT_PITCH=%u HIDDEN=%u ACT=%d", l.points,
                                  l.flat_pitch, l.hidden, l.act);
    l.pass.grid = (wf_grid){1, HEAD_POSITIONS, l.count, 0};
    l.pass.constant_bytes = (double)l.constants.bytes;
    wf_add_arg(&l.pass, table.arg);
    wf_add_arg(&l.pass, l.constants.arg);
    for (size_t i = 0; i < WF_COUNT(l.sources); i++)
        wf_add_arg(&l.pass, wf_read_node(p, l.sources[i]));
    for (uint32_t i = 0; i < HEADS_PER_LAUNCH; i++)
        wf_add_arg(&l.pass, (wf_arg){WF_ARG_OUTPUT, l.outputs[i < l.count ? i : 0]});
    wf_add_arg(&l.pass, (wf_arg){WF_ARG_ALARM, 0});
    WF_ADD_VALUES(&l.pass, l.count);
    wf_add_pass(p, l.pass, "%u heads", l.count);
}

void wf_emit_outputs(wf_planner *p, const wf_output_step *steps) {
    bool done[WF_MAX_PORTS] = {false};
    for (uint32_t i = 0; i < p->graph->output_count; i++)
        if (steps[i].chained && !done[i])
            emit_heads(p, steps, i, done);
    for (uint32_t i = 0; i < p->graph->output_count; i++)
        if (!done[i])
            wf_emit_output(p, &steps[i], i);
}

const wf_family wf_heads_family = {"heads", " heads ", WF_ON_NVIDIA, NULL, NULL, NULL};
