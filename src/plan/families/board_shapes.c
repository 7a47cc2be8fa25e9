/* The cost model of board.cl. */
#include "plan/families/board.h"

#include "winograd1d/board_layout.h"
#include "winograd1d/tower_layout.h"

#define MAX_CHUNK 7         /* blocks whose seam fits the registers */
#define MAX_ROW_TILES 16    /* above this, the rows around a group's cost more than its own */
#define START_CYCLES 4500.0 /* for a group to start, and to pause between the points */
#define RELU_CYCLES 300.0   /* for the seam of each block */
#define MISH_CYCLES 600.0

/* The fewest blocks that hold whole rows, but at least three. */
static uint32_t chunk_of(wf_shape shape) {
    uint32_t blocks = 3;
    while (8 * blocks % wf_row_tiles(shape))
        blocks++;
    return wf_row_tiles(shape) <= 2 ? 4 : blocks;
}

static wf_board_config fit_board(const wf_planner *p, const wf_board_layer *layer,
                                 uint32_t warpgroups, uint32_t blocks) {
    uint32_t matrix = p->schedule->matrix, taps = layer->taps;
    wf_board_config c = {
        .group = 128 * warpgroups, .blocks = blocks, .chunk = chunk_of(layer->shape)};
    /* A group that starts early holds a multiprocessor idle that other slots could have used. */
    c.overlaps = matrix == WF_MATRIX_SM90 && p->caps.overlaps_launches &&
                 (blocks + c.chunk <= BOARD_MAX_BLOCKS || p->params.slots == 1);
    c.local_bytes = 64 * blocks;
    if (!taps)
        return c;
    uint32_t lines = 8 * blocks + (taps == 3 ? 2 * wf_board_margin(wf_row_tiles(layer->shape)) : 0);
    uint32_t step = wf_stages_weights(p) * warpgroups * taps * TAP_BYTES + lines * LINE_BYTES;
    /* A stage has a fixed cost, which the little work of a 1x1 step does not cover. */
    c.stage_steps = matrix == WF_MATRIX_SM90 && taps == 1 && wf_ceil_div(layer->inputs, 32) % 2 == 0
                        ? 4
                        : wf_stage_steps(p, c.group, step, c.local_bytes);
    uint32_t stage = c.stage_steps * step + 16;
    c.stages = wf_pipeline_stages(p, c.group, 12, stage, c.local_bytes);
    c.local_bytes += c.stages * stage;
    return c;
}

static bool fits(const wf_planner *p, wf_board_config c) {
    return c.group <= p->caps.max_group && c.local_bytes <= p->caps.local_bytes;
}

bool wf_suits_board(const wf_planner *p, wf_shape shape) {
    return p->use_ptx && wf_row_tiles(shape) <= MAX_ROW_TILES && chunk_of(shape) <= MAX_CHUNK &&
           fits(p, fit_board(p, &(wf_board_layer){.shape = shape, .taps = 3}, 1, chunk_of(shape)));
}

/* Cycles for each batch. */
static double board_cycles(const wf_planner *p, const wf_board_layer *layer, wf_board_config c,
                           double in_flight) {
    double taps = layer->taps, channels = c.group / 2.0, columns = 8.0 * c.blocks;
    double groups = ceil((double)wf_usual_batch(p) * wf_position_columns(layer->shape) / columns) *
                    ceil(layer->shape.channels / channels);
    double load = groups * in_flight / p->caps.compute_units;
    double residents = c.local_bytes <= wf_local_share(p, 128) && c.group == 128 ? 2 : 1;
    double products =
        (taps + 3) * layer->inputs *
        wf_product_cycles(p, taps * channels * columns, 2 * (taps * channels + columns), load);
    double rest = START_CYCLES + c.blocks * (layer->act > WF_ACT_RELU ? MISH_CYCLES : RELU_CYCLES);
    /* Groups on one multiprocessor take turns at the products, and overlap some of the rest. */
    double wave = fmax(products + rest, fmin(ceil(load), residents) * (products + 0.45 * rest));
    return (wave * wf_waves(load / residents, in_flight) + WF_LAUNCH_CYCLES) / in_flight;
}

wf_board_config wf_choose_board(const wf_planner *p, const wf_board_layer *layer) {
    uint32_t chunk = chunk_of(layer->shape);
    /* Without cp.async, loads wait in registers, which leaves room for fewer accumulators. */
    uint32_t most = (p->schedule->matrix == WF_MATRIX_SM75 ? 10 : BOARD_MAX_BLOCKS) / chunk;
    const uint32_t chunks[WF_BOARD_SHAPES] = {[WF_BOARD_64_SHORT] = 1,
                                              [WF_BOARD_64_MEDIUM] = (most + 1) / 2,
                                              [WF_BOARD_64_LONG] = most,
                                              [WF_BOARD_128_LONG] = most};
    wf_board_config best = fit_board(p, layer, 1, chunk);
    double least = INFINITY, in_flight = wf_in_flight(p, layer->shape);
    for (uint32_t kind = WF_BOARD_64_SHORT; layer->taps && kind < WF_BOARD_SHAPES; kind++) {
        uint32_t warpgroups = kind == WF_BOARD_128_LONG ? 2 : 1;
        wf_board_config c = fit_board(p, layer, warpgroups, chunks[kind] * chunk);
        if (!fits(p, c) || wf_ceil_div(layer->shape.channels, 64) % warpgroups)
            continue;
        if (kind == p->overrides.shapes[WF_FAMILY_BOARD])
            return c;
        double cost = board_cycles(p, layer, c, in_flight) + 0.5 * board_cycles(p, layer, c, 1);
        if (cost < least) {
            least = cost;
            best = c;
        }
    }
    return best;
}
