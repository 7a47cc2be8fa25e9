/* The cost model of the tower kernels. */
#include "plan/families/tower.h"

#define SEAM_CYCLES 1000.0     /* for a group to start and end a layer */
#define SPLIT_CYCLES 1800.0    /* more in tower_split.cl */
#define POSITION_CYCLES 2400.0 /* or for each position, where a warp runs whole boards */
#define SHARED_SEAM 0.42       /* of that, where two warpgroups share the seam of 64 channels */
#define LONE_LOADS 1.4         /* without cp.async, for a group whose waits no other one hides */
#define MEETING_CYCLES 3500.0  /* for linked groups to wait for each other */
#define RELIEF_CYCLES 2500.0   /* in place of a launch, where the next group is waiting already */
#define FULL_HOPPER 1.25       /* its cycles are this much longer at its limit of power */

bool wf_suits_tower(const wf_planner *p, wf_shape shape) {
    return p->use_ptx && shape.height == 8 && shape.width == 8 && !p->preactivates;
}

/* Fills in all but `whole_layers`. tower_tile.h and tower_split.cl lay out the memory. */
static bool fit_tower(const wf_planner *p, wf_tower_shape shape, bool linked, uint32_t se_stride,
                      wf_tower_config *c) {
    static const uint32_t sizes[WF_TOWER_SHAPES][2] = {
        [WF_TOWER_SPLIT] = {16, 4},      [WF_TOWER_64X4] = {64, 4},
        [WF_TOWER_128X4] = {128, 4},     [WF_TOWER_64X8] = {64, 8},
        [WF_TOWER_128X8] = {128, 8},     [WF_TOWER_64X8_SHARED] = {64, 8},
        [WF_TOWER_64X4_SHARED] = {64, 4}};
    *c = (wf_tower_config){.shape = shape,
                           .channels = sizes[shape][0],
                           .positions = sizes[shape][1],
                           .linked = linked};
    uint32_t hidden_bytes = 4 * c->positions * se_stride + TICKET_BYTES;
    if (shape == WF_TOWER_SPLIT) {
        c->group = 384;
        c->local_bytes = 128 * c->group + hidden_bytes;
        return c->group <= p->caps.max_group && c->local_bytes <= p->caps.local_bytes;
    }
    c->pipelines = shape >= WF_TOWER_64X8_SHARED ? 2 : 1;
    if (c->pipelines > 1 && p->schedule->matrix != WF_MATRIX_SM90)
        return false;
    c->group = 2 * c->channels * c->pipelines;
    uint32_t step = wf_stages_weights(p) * c->channels / 64 * WEIGHT_STEP_BYTES +
                    18 * c->positions * LINE_BYTES;
    c->stage_steps = wf_stage_steps(p, c->group, step, hidden_bytes);
    uint32_t stage = c->stage_steps * step + 16;
    c->stages = wf_pipeline_stages(p, c->group, 8, c->pipelines * stage,
                                   hidden_bytes + 256 * (c->pipelines - 1));
    c->local_bytes =
        (c->pipelines - 1) * wf_round_up(c->stages * stage, 256) + c->stages * stage + hidden_bytes;
    return c->group <= p->caps.max_group && c->local_bytes <= p->caps.local_bytes;
}

/* From the end of a group's layer to the start of its next. */
static double pause_cycles(const wf_planner *p, const wf_tower_config *c, bool crowded) {
    if (c->whole_layers || c->linked)
        return c->linked ? MEETING_CYCLES : 0;
    return crowded || (c->shape == WF_TOWER_SPLIT && p->overlaps) ? RELIEF_CYCLES
                                                                  : WF_LAUNCH_CYCLES;
}

/* Cycles for each batch, with `in_flight` batches sharing the device. */
static double tower_cycles(const wf_planner *p, const wf_tower_config *c,
                           const wf_tower_layer *layers, uint32_t count, double in_flight) {
    double seam =
        SEAM_CYCLES + (c->shape == WF_TOWER_SPLIT
                           ? SPLIT_CYCLES
                           : c->positions * POSITION_CYCLES * (c->pipelines > 1 ? SHARED_SEAM : 1));
    double residents = c->group == 128 && 2 * c->local_bytes < p->caps.local_bytes ? 2 : 1;
    double slowing = p->schedule->matrix == WF_MATRIX_SM90 ? FULL_HOPPER : 1;
    uint32_t batch = wf_usual_batch(p);
    double total = 0;
    for (uint32_t i = 0; i < count; i++) {
        double tiles = wf_ceil_div(layers[i].channels, c->channels);
        double groups = wf_ceil_div(batch, c->positions) * (c->whole_layers ? 1 : tiles);
        double load = groups * in_flight / p->caps.compute_units, fill = load / residents;
        double depth = 6.0 * 16 * layers[i].steps;
        double products =
            wf_product_cycles(p, depth * c->channels * c->positions * 46,
                              depth * 2 * (3 * c->channels + 16 * c->positions), load);
        if (p->schedule->matrix == WF_MATRIX_SM75 && c->shape != WF_TOWER_SPLIT &&
            fmin(load, residents) <= 1)
            products *= LONE_LOADS;
        /* Groups on one multiprocessor overlap their seams, but take turns at the products. */
        double wave = products * fmin(wf_waves(load, in_flight), residents) + seam;
        wave =
            wave * (c->whole_layers ? tiles : 1) + pause_cycles(p, c, in_flight > 1 && fill >= 1);
        /* Linked groups go on to the next layer, so like other batches they fill the last wave. */
        total +=
            wave * wf_waves(fill, in_flight + c->linked) * fmin(fmax(slowing * load, 1), slowing);
    }
    return total / in_flight;
}

/* A batch may have the device to itself, or share it with those of the other slots. The more slots
 * there are, the likelier that is; but callers of small batches mostly wait for each answer. */
static double cost_of(const wf_planner *p, const wf_tower_config *c, const wf_tower_layer *layers,
                      uint32_t count) {
    double slots = fmin(p->params.slots, 4);
    double alone = p->plan.max_batch <= 32 ? 1 : pow(10, 2 - slots);
    double shared = tower_cycles(p, c, layers, count, fmin(slots, 0.75 * slots + 0.5));
    /* Without graphs each launch keeps the host awake, which a caller who asked for sleep minds
     * more than a few percent. */
    bool quiet = c->linked && p->params.wait == WF_WAIT_SLEEP && !p->caps.overlaps_launches;
    return (quiet ? 0.9 : 1) * (shared + alone * tower_cycles(p, c, layers, count, 1));
}

bool wf_choose_tower(const wf_planner *p, const wf_tower_layer *layers, uint32_t count,
                     uint32_t se_stride, wf_tower_config *out) {
    uint32_t common = 128, usual = layers[count / 2].channels;
    for (uint32_t i = 0; i < count; i++)
        common = layers[i].channels % common ? 64 : common;
    double best = INFINITY;
    wf_tower_shape forced = p->overrides.shapes[WF_FAMILY_TOWER];
    for (uint32_t way = 2 * WF_TOWER_SPLIT; way < 2 * WF_TOWER_SHAPES; way++) {
        wf_tower_shape shape = way / 2;
        wf_tower_config c;
        if ((forced && shape != forced) || !fit_tower(p, shape, way % 2, se_stride, &c) ||
            c.channels > common)
            continue;
        c.whole_layers = shape != WF_TOWER_SPLIT && usual <= c.channels;
        /* Links gain nothing for groups that may share a multiprocessor, and always for those
         * that share their points. */
        bool can_link = !p->overrides.unlinked && !c.whole_layers && c.group > 128;
        if (c.linked ? !can_link : can_link && c.pipelines > 1)
            continue;
        double cost = cost_of(p, &c, layers, count);
        if (cost < best) {
            best = cost;
            *out = c;
        }
    }
    return best < INFINITY;
}
