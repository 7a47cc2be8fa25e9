/* Convolutions and dense layers on a CPU, by cpu_layer.cl and cpu_se.cl. */
#include "plan/families/direct.h"

#include "common/pack_layout.h"
#include "cpu/cpu_layout.h"

#define MAX_SLAB_FLOATS (128 * 1024)

enum {
    ROLE_DESCRIPTION = wf_family_role(CPU, 0),
    ROLE_WEIGHTS,
    ROLE_ZEROS
};

static uint32_t add_kernel(wf_planner *p, const char *name) {
    return wf_add_kernel(p, (wf_kernel_spec){.name = name, .group = 1}, 1, "VECTOR=%u",
                         p->cpu_vector);
}

static wf_arg description_constant(wf_planner *p, wf_node_id id, const void *data, size_t bytes) {
    wf_store store = wf_open_store(p, id, ROLE_DESCRIPTION);
    wf_store_copy(p, &store, data, bytes);
    return store.arg;
}

static void store_panels(wf_planner *p, wf_store *store, wf_node_id id, uint32_t form,
                         uint32_t columns) {
    uint32_t inputs = wf_input_shape(p, id).channels;
    wf_store_weights(p, store, id,
                     (wf_packing){.form = form, .out_stride = columns, .in_stride = inputs});
}

static wf_cpu_epilogue epilogue_of(const wf_planner *p, const wf_layer *layer) {
    wf_shape shape = wf_node_at(p, layer->conv)->shape;
    return (wf_cpu_epilogue){wf_stride(shape), wf_shape_points(shape),
                             layer->scale_bias != WF_NO_NODE, layer->act};
}

/* Adds EPILOGUE_PARAMETERS. */
static void set_epilogue(wf_planner *p, wf_pass *pass, const wf_layer *layer) {
    wf_shape shape = wf_node_at(p, layer->conv)->shape;
    bool biased = layer->se1 != WF_NO_NODE; /* by the pass before */
    wf_store terms = wf_open_store(p, biased ? layer->se1 : layer->conv, WF_ROLE_TERMS);
    if (biased)
        wf_store_floats(p, &terms, NULL, 0, wf_stride(shape));
    else
        wf_store_bias(p, &terms, layer->conv);
    if (layer->scale_bias != WF_NO_NODE)
        wf_store_scale_bias(p, &terms, layer->scale_bias);
    wf_add_arg(pass, terms.arg);
    wf_add_epilogue(p, pass, layer, true);
}

static wf_window window_of(const wf_planner *p, wf_node_id conv, bool winograd) {
    wf_shape in = wf_input_shape(p, conv);
    if (wf_node_at(p, conv)->op == WF_OP_DENSE)
        return (wf_window){{in.height, 1, 0, 0, 0}, {in.width, 1, 0, 0, 0}};
    return winograd ? wf_square_window(6, 4, 1) : wf_node_at(p, conv)->window;
}

static wf_cpu_layer describe_layer(const wf_planner *p, const wf_layer *layer, bool winograd) {
    wf_shape in = wf_input_shape(p, layer->conv), out = wf_node_at(p, layer->conv)->shape;
    wf_window window = window_of(p, layer->conv, winograd);
    uint32_t edge = winograd ? 4 : 1, across = wf_ceil_div(out.width, edge);
    uint32_t depth = in.channels * (winograd ? 1 : wf_window_taps(window));
    uint32_t columns = wf_round_up(out.channels, CPU_COLUMNS(p->cpu_vector));
    return (wf_cpu_layer){
        .epilogue = epilogue_of(p, layer),
        .winograd = winograd,
        .channels = in.channels,
        .stride = wf_stride(in),
        .height = in.height,
        .width = in.width,
        .taps_down = window.down.size,
        .taps_across = window.across.size,
        .step_down = window.down.stride,
        .step_across = window.across.stride,
        .pad_top = window.down.before,
        .pad_left = window.across.before,
        .rows_across = across,
        .rows_per_position = across * wf_ceil_div(out.height, edge),
        .depth = depth,
        .columns = columns,
        /* Room for the last tap's padding, which also keeps rows out of one cache set. */
        .pitch = wf_round_up(wf_max(depth, columns), 16) + 16};
}

static uint32_t at_most(uint64_t count, uint32_t limit) {
    return count < limit ? (uint32_t)count : limit;
}

static void add_named(wf_planner *p, wf_pass pass, const wf_layer *layer, bool winograd) {
    if (!winograd) {
        wf_add_direct_pass(p, pass, layer);
        return;
    }
    wf_add_pass(p, pass, "winograd %u>%u%s", wf_input_shape(p, layer->conv).channels,
                wf_node_at(p, layer->conv)->shape.channels, wf_epilogue_words(layer).text);
}

static void emit_layer(wf_planner *p, const wf_layer *layer, bool winograd) {
    wf_cpu_layer d = describe_layer(p, layer, winograd);
    uint32_t products = winograd ? 36 : 1;
    uint64_t blocks = ((uint64_t)p->plan.max_batch * d.rows_per_position + CPU_ROWS - 1) / CPU_ROWS;
    uint32_t workers =
        at_most(blocks * d.columns / CPU_COLUMNS(p->cpu_vector), wf_max(p->caps.compute_units, 1));
    uint32_t fitting = wf_max(MAX_SLAB_FLOATS / CPU_ROWS / d.pitch, 1);
    uint32_t chunk = CPU_ROWS * at_most(blocks, at_most(fitting, CPU_CHUNK_ROWS / CPU_ROWS));

    wf_store weights = wf_open_store(p, layer->conv, ROLE_WEIGHTS);
    store_panels(p, &weights, layer->conv, winograd ? PACK_WINOGRAD_PANELS : PACK_PANELS,
                 d.columns);
    wf_store zeros = wf_open_store(p, wf_node_at(p, layer->conv)->in[0], ROLE_ZEROS);
    wf_store_floats(p, &zeros, NULL, 0, d.stride);

    wf_pass pass = {.kernel = add_kernel(p, "cpu_layer"),
                    .grid = {1, p->plan.max_batch, workers, 0},
                    .flops = 2.0 * products * d.rows_per_position * d.depth * d.columns,
                    .bytes = wf_stored_bytes(p, wf_input_shape(p, layer->conv)),
                    .constant_bytes = (double)weights.bytes};
    wf_add_arg(&pass, description_constant(p, layer->conv, &d, sizeof d));
    wf_add_arg(&pass, wf_read_node(p, wf_node_at(p, layer->conv)->in[0]));
    wf_add_arg(&pass, zeros.arg);
    wf_add_arg(&pass, weights.arg);
    wf_add_arg(&pass,
               wf_new_tensor(p, CPU_SLAB_FLOATS(chunk, d.pitch) * (products + 1) * workers * 4));
    set_epilogue(p, &pass, layer);
    WF_ADD_VALUES(&pass, workers, chunk);
    add_named(p, pass, layer, winograd);
}

static void store_dense(wf_planner *p, wf_store *store, wf_node_id id, uint32_t columns) {
    wf_array bias = wf_node_at(p, id)->bias;
    wf_store_floats(p, store, bias.data, bias.count, columns);
    store_panels(p, store, id, PACK_PANELS, columns);
}

static void emit_se(wf_planner *p, const wf_layer *layer) {
    wf_shape shape = wf_node_at(p, layer->conv)->shape, hidden = wf_node_at(p, layer->se1)->shape;
    wf_cpu_se d = {epilogue_of(p, layer), shape.channels, hidden.channels, layer->se_act,
                   wf_stride(hidden)};
    wf_store dense = wf_open_store(p, layer->se1, ROLE_WEIGHTS);
    store_dense(p, &dense, layer->se1, d.hidden_stride);
    store_dense(p, &dense, layer->se2, 2 * wf_stride(shape));

    wf_pass pass = {.kernel = add_kernel(p, "cpu_se"),
                    .grid = {1, 1, 1, 0},
                    .flops = 6.0 * shape.channels * hidden.channels,
                    .bytes = wf_stored_bytes(p, shape),
                    .constant_bytes = (double)dense.bytes};
    size_t scratch_floats = (size_t)p->plan.max_batch * (3 * wf_stride(shape) + d.hidden_stride);
    wf_add_arg(&pass, description_constant(p, layer->se1, &d, sizeof d));
    wf_add_arg(&pass, wf_read_node(p, layer->conv));
    wf_add_arg(&pass, dense.arg);
    wf_add_arg(&pass, wf_new_tensor(p, scratch_floats * 4));
    set_epilogue(p, &pass, layer);
    wf_add_pass(p, pass, "se %u%s", shape.channels, wf_epilogue_words(layer).text);
}

static void emit(wf_planner *p, wf_node_id conv) {
    bool winograd = wf_choose_algorithm(p, conv) == WF_ALGORITHM_WINOGRAD;
    wf_layer layer = wf_match_layer(p, conv, WF_TAKE_ALL), bare = wf_match_layer(p, conv, 0);
    wf_claim_layer(p, &layer);
    emit_layer(p, layer.se1 == WF_NO_NODE ? &layer : &bare, winograd);
    if (layer.se1 != WF_NO_NODE)
        emit_se(p, &layer);
}

static bool supports(const wf_planner *p, wf_node_id id) {
    return p->cpu_vector && wf_choose_algorithm(p, id) != WF_ALGORITHM_AUTO &&
           !wf_is_dilated(wf_node_at(p, id)->window);
}

const wf_family wf_cpu_family = {
    "cpu",       " cpu_layer cpu_se cpu_input ",
    WF_ON_PLAIN, supports,
    emit,        WF_KNOBS(WF_KNOB("cpu_vector", overrides.cpu_vector, "16", "8", "4", "1"))};
