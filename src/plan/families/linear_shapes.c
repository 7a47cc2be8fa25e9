/* The cost model of the linear kernels. */
#include "plan/families/linear.h"

#include <stdio.h>

/* More local memory would leave too little cache for a fetched x on its way. */
#define LEAVES_L1_BYTES (199 * 1024)
#define OPERAND_REGISTERS 208 /* for the accumulators and a fetched x */
#define MMA_REGISTERS 56      /* of those, for what mma.sync takes through registers */

/* Fitted to an H100, at batches from 1 to 256. */
#define LOAD_CYCLES 900.0  /* for a fetched x to arrive */
#define STAGE_CYCLES 900.0 /* the least for a stage of a staged x */
#define START_CYCLES 1500.0
#define TILE_CYCLES 220.0
#define CYCLES_PER_BYTE 0.006

typedef struct tile {
    uint32_t warpgroups, tall, columns;
} tile;

static const tile tiles[WF_LINEAR_SHAPES] = {
    [WF_LINEAR_64X32] = {1, 1, 32},    [WF_LINEAR_64X64] = {1, 1, 64},
    [WF_LINEAR_64X96] = {1, 1, 96},    [WF_LINEAR_64X128] = {1, 1, 128},
    [WF_LINEAR_64X192] = {1, 1, 192},  [WF_LINEAR_128X128] = {2, 1, 128},
    [WF_LINEAR_128X192] = {2, 1, 192}, [WF_LINEAR_128X256] = {2, 1, 256},
    [WF_LINEAR_TALL_96] = {1, 2, 96},  [WF_LINEAR_TALL_128] = {1, 2, 128}};

typedef struct fit {
    tile tile;
    uint32_t steps, span, stages, local_bytes;
    uint32_t x_stages, fetched; /* one of them is 0 */
    uint32_t neighbours;        /* groups on one multiprocessor */
    bool resident;
} fit;

static uint32_t stream_bytes(const wf_planner *p, uint32_t stages, uint32_t stage_bytes) {
    return wf_ring_bytes(wf_ptx_level(p->schedule->matrix), stages, stage_bytes);
}

static bool on_hopper(const wf_planner *p) {
    return p->schedule->matrix == WF_MATRIX_SM90;
}

/* As many steps of x as the registers hold, and that divide the steps. */
static uint32_t fetched_steps(const wf_planner *p, const fit *f, wf_linear_need need) {
    uint32_t taken = f->tile.tall * f->tile.columns / 2;
    if (!on_hopper(p))
        taken += MMA_REGISTERS;
    if (p->schedule->matrix == WF_MATRIX_SM75) /* the next stage waits in registers too */
        taken += 32 + f->tile.columns / 4 / f->tile.warpgroups;
    uint32_t most = (OPERAND_REGISTERS - (uint32_t)fmin(taken, OPERAND_REGISTERS)) /
                    (f->tile.tall * (need.fp8 ? 48 : 32));
    while (most && f->steps % most)
        most--;
    return most;
}

/* `x_stage` is 0 for a fetched x. */
static uint32_t bytes_of(const wf_planner *p, const fit *f, uint32_t x_stage) {
    return stream_bytes(p, f->stages, f->span * f->tile.columns * STEP_BYTES) +
           (x_stage ? f->tile.warpgroups * stream_bytes(p, f->x_stages, f->span * x_stage) : 0);
}

/* The deepest pipelines that take at most `room`. Weights stay resident if they can. */
static bool fit_stages(const wf_planner *p, uint32_t x_stage, uint32_t room, uint32_t fewest,
                       fit *f) {
    uint32_t whole = f->stages = f->steps / f->span;
    f->x_stages = x_stage ? fewest : 0;
    f->resident = whole <= 64 && bytes_of(p, f, x_stage) <= room;
    uint32_t most = on_hopper(p) ? 6 : p->schedule->matrix == WF_MATRIX_SM80 ? 4 : 2;
    for (uint32_t depth = most; depth >= fewest; depth--) {
        f->stages = f->resident ? whole : depth;
        f->x_stages = x_stage ? depth : 0;
        if (bytes_of(p, f, x_stage) <= room)
            return true;
    }
    return false;
}

/* Stages span as many steps as leave room for enough of them. */
static bool fit_span(const wf_planner *p, uint32_t x_stage, bool fp8, uint32_t room, fit *f) {
    uint32_t most = x_stage && on_hopper(p) ? 256 / (f->tile.warpgroups * f->tile.columns) : 1;
    for (f->span = (uint32_t)fmin(wf_max(most, 1), 4 >> fp8); f->span; f->span--) {
        uint32_t fewest = !on_hopper(p) ? 2 : fp8 || f->span > 1 ? 3 : 4;
        if (f->steps % f->span == 0 && fit_stages(p, x_stage, room, fewest, f))
            return true;
    }
    return false;
}

static bool fit_tile(const wf_planner *p, wf_linear_need need, tile t, fit *f) {
    uint32_t step = STEP_BYTES / (need.fp8 ? 1 : 2), all = p->caps.local_bytes;
    *f = (fit){.tile = t, .steps = wf_ceil_div(need.depth, step)};
    bool staged = p->schedule->matrix != WF_MATRIX_SM75 && need.blocked && need.depth % step == 0;
    if (t.tall > 1 ? on_hopper(p) || need.fp8 : t.columns > (staged ? 192 : 128) && !on_hopper(p))
        return false;
    uint32_t x_stage = staged ? 128 * step * t.tall : 0,
             share = wf_local_share(p, 128 * t.warpgroups);
    uint32_t other =
        4 * LINEAR_TERMS * t.columns + t.warpgroups * (t.columns / need.unit) * need.head_bytes;
    uint32_t groups = wf_ceil_div(p->plan.max_batch * need.rows_per_position, 64) *
                      wf_ceil_div(need.columns, t.columns);
    uint32_t most = staged ? all : (uint32_t)fmin(all, LEAVES_L1_BYTES);
    /* With few groups, those of the next pass find room on other multiprocessors. */
    bool shares = share < all && 2 * groups > p->caps.compute_units && other < share &&
                  fit_span(p, x_stage, need.fp8, share - other, f);
    if (!shares && (other > most || !fit_span(p, x_stage, need.fp8, most - other, f)))
        return false;
    f->local_bytes = bytes_of(p, f, x_stage) + other;
    f->neighbours = shares ? 2 : 1;
    f->fetched = staged ? 0 : fetched_steps(p, f, need);
    return (staged || f->fetched) && 128 * t.warpgroups <= p->caps.max_group &&
           t.columns % need.unit == 0 && (!need.head_bytes || need.columns % t.columns == 0);
}

static wf_grid grid_of(const wf_planner *p, uint32_t rows_per_position, uint32_t across,
                       const fit *f) {
    return (wf_grid){rows_per_position, 64 * f->tile.tall * f->tile.warpgroups, across,
                     wf_max(p->caps.compute_units * f->neighbours / across, 1)};
}

static double cycles(const wf_planner *p, wf_linear_need need, const fit *f) {
    wf_grid grid =
        grid_of(p, need.rows_per_position, wf_ceil_div(need.columns, f->tile.columns), f);
    double down = ceil((double)wf_usual_batch(p) * need.rows_per_position / grid.per_group);
    double walkers = fmin(down, grid.most), load = walkers * grid.copies / p->caps.compute_units;
    double sharing = fmin(ceil(load), f->neighbours), stage = f->tile.columns * STEP_BYTES;
    /* Loads into registers are slower than bulk copies. */
    double x_bytes = grid.per_group * STEP_BYTES * (1 + need.fp8) * (f->fetched ? 2.5 : 1);
    /* mma.sync takes its weights through registers, once for each 16 rows of a warp. */
    double multiply_adds =
        64.0 * grid.per_group * f->tile.columns * (on_hopper(p) || f->tile.tall > 1 ? 1 : 1.3);
    /* One warp alone does not keep its matrix unit busy. */
    multiply_adds *= on_hopper(p) || sharing * f->tile.warpgroups > 1 ? 1 : 1.4;
    double bytes = x_bytes + (f->resident ? 0 : stage);
    /* At the card's limit of power, each byte costs time even if nothing waits for it. */
    double step = sharing * (wf_product_cycles(p, multiply_adds, bytes, load) +
                             fmin(load, 1) * bytes * CYCLES_PER_BYTE);
    double products =
        f->steps * fmax(step, f->fetched ? LOAD_CYCLES / f->fetched : STAGE_CYCLES / f->span);
    double epilogue = TILE_CYCLES + (double)f->tile.tall * f->tile.columns * need.column_cycles;
    /* With two warpgroups, each hides some of the other's epilogue. */
    double each = products + (sharing * f->tile.warpgroups > 1 ? 0.8 : 1) * epilogue;
    double start = START_CYCLES +
                   (f->resident ? sharing * wf_product_cycles(p, 0, f->steps * stage, load) : 0);
    double alone = ceil(load / f->neighbours) * (start + ceil(down / walkers) * each);
    /* Other batches can use the multiprocessors that this one leaves. */
    return alone * (0.9 + 0.1 * fmin(load, 1));
}

static wf_kernel_spec spec_of(const wf_planner *p, const fit *f) {
    return (wf_kernel_spec){.group = 128 * f->tile.warpgroups,
                            .local_bytes = f->local_bytes,
                            .overlaps = p->overlaps,
                            .uses_wgmma = on_hopper(p) && !p->overrides.emulated_matrix};
}

wf_linear_config wf_choose_linear(const wf_planner *p, wf_linear_need need) {
    fit best = {0}, f;
    double least = INFINITY;
    for (uint32_t shape = WF_LINEAR_64X32; shape < WF_LINEAR_SHAPES; shape++) {
        if (!fit_tile(p, need, tiles[shape], &f))
            continue;
        double cost = shape == p->overrides.shapes[WF_FAMILY_LINEAR] ? 0 : cycles(p, need, &f);
        if (cost < least) {
            least = cost;
            best = f;
        }
    }
    if (!best.steps)
        return (wf_linear_config){0};
    wf_linear_config c = {.spec = spec_of(p, &best),
                          .columns = best.tile.columns,
                          .staged = best.x_stages,
                          .grid = grid_of(p, need.rows_per_position,
                                          wf_ceil_div(need.columns, best.tile.columns), &best)};
    c.spec.half_sums = p->half_sums && !need.fp8; /* scaled to fill fp8, a product passes fp16 */
    uint32_t lead = best.tile.warpgroups == 1 ? 0
                    : best.resident           ? best.stages
                    : on_hopper(p)            ? best.stages / 2
                                              : 0;
    lead = lead < best.steps / best.span ? lead : best.steps / best.span;
    snprintf(c.defines.text, sizeof c.defines.text,
             "COLUMNS=%u TALL=%u STEPS=%u SPAN=%u STAGES=%u RESIDENT=%d X_STAGES=%u FETCHED=%u "
             "LEAD=%u",
             best.tile.columns, best.tile.tall, best.steps, best.span, best.stages, best.resident,
             best.x_stages, best.fetched, lead);
    return c;
}

wf_linear_config wf_choose_feed_forward(const wf_planner *p, uint32_t rows_per_position,
                                        uint32_t width, uint32_t expanded) {
    double tiles_for_each_unit =
        (double)p->plan.max_batch * rows_per_position / 64 / p->caps.compute_units;
    fit f = {.tile = {tiles_for_each_unit > 1 ? 2 : 1, 1, width}, .stages = 9, .neighbours = 1};
    uint32_t other = f.tile.warpgroups * 128 * width + 4 * (FEED_FORWARD_TERMS * width + expanded);
    while (f.stages && (f.local_bytes = stream_bytes(p, f.stages, FEED_FORWARD_STAGE_BYTES) +
                                        other) > p->caps.local_bytes)
        f.stages--;
    if (!on_hopper(p) || f.stages < 6 || tiles_for_each_unit < 0.3)
        return (wf_linear_config){0};
    wf_linear_config c = {
        .spec = spec_of(p, &f), .columns = width, .grid = grid_of(p, rows_per_position, 1, &f)};
    snprintf(c.defines.text, sizeof c.defines.text, "COLUMNS=%u STAGES=%u", width, f.stages);
    return c;
}
