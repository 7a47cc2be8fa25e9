/* The layout of a KataGo file: header, trunk, policy head and value head. */
#include "formats/loaders.h"

#include "formats/katago/layers.h"
#include "graph/model.h"

#define OLDEST_VERSION 8
#define NEWEST_VERSION 17
#define BOARD 19
#define PLANES 22
#define GLOBALS 19
#define META 192

static void skip_reserved(wf_katago *k, int count) {
    for (int i = 0; i < count; i++)
        wf_katago_option(&k->tokens, "a reserved field", 0);
}

static void expect_inputs(wf_katago *k, uint32_t expected, const char *what) {
    uint32_t count = wf_tokens_whole(&k->tokens);
    if (count != expected)
        wf_tokens_fail(&k->tokens, WF_INVALID, "it takes %u %s instead of %u", count, what,
                       expected);
}

/* Passes `x` through. */
static wf_node_id expect_width(wf_katago *k, wf_node_id x, uint32_t expected, const char *what) {
    uint32_t width = wf_katago_width(k, x);
    if (width != expected)
        wf_tokens_fail(&k->tokens, WF_INVALID, "%s has %u channels instead of %u", what, width,
                       expected);
    return x;
}

static void read_multipliers(wf_katago *k) {
    wf_katago_info *h = &k->header;
    *h = (wf_katago_info){k->version, 0, 20, 20, 20, 20, 40, 0.25, 30}; /* before version 13 */
    double *multipliers[] = {&h->td_score_multiplier,       &h->score_mean_multiplier,
                             &h->score_stdev_multiplier,    &h->lead_multiplier,
                             &h->variance_time_multiplier,  &h->shortterm_value_multiplier,
                             &h->shortterm_score_multiplier};
    for (size_t i = 0; i < WF_COUNT(multipliers) && k->version >= 13; i++) {
        *multipliers[i] = wf_tokens_float(&k->tokens);
        if (*multipliers[i] <= 0)
            wf_tokens_fail(&k->tokens, WF_INVALID, "multiplier %zu must be positive", i + 1);
    }
}

/* Returns whether the network has a metadata encoder. */
static bool read_header(wf_katago *k) {
    wf_tokens *t = &k->tokens;
    k->version = wf_tokens_whole(t);
    if (k->version < OLDEST_VERSION || k->version > NEWEST_VERSION)
        wf_tokens_fail(t, WF_UNSUPPORTED,
                       "KataGo model version %u is not supported, only versions %d to %d",
                       k->version, OLDEST_VERSION, NEWEST_VERSION);
    expect_inputs(k, PLANES, "input planes");
    expect_inputs(k, GLOBALS, "global inputs");
    read_multipliers(k);
    if (k->version < 15)
        return false;
    bool meta = wf_katago_option(t, "the metadata encoder's version", 1);
    k->header.pass_alive_with_suicide = wf_katago_option(t, "the pass-alive flag", 1);
    skip_reserved(k, 6);
    return meta;
}

static wf_node_id matrix(wf_katago *k, wf_node_id x) {
    return wf_katago_product(k, x, wf_katago_matrix(&k->tokens));
}

static wf_node_id conv(wf_katago *k, wf_node_id x) {
    return wf_katago_product(k, x, wf_katago_conv(&k->tokens));
}

static wf_node_id metadata_encoder(wf_katago *k) {
    wf_katago_name(&k->tokens);
    expect_inputs(k, META, "metadata inputs");
    wf_node_id x = wf_graph_input(&k->graph, "meta", (wf_shape){META, 1, 1});
    for (int i = 0; i < 2; i++)
        x = wf_katago_activate(k, wf_katago_dense(k, x));
    return matrix(k, x);
}

static wf_node_id stem(wf_katago *k, uint32_t channels, bool meta) {
    wf_graph *graph = &k->graph;
    wf_node_id planes = wf_graph_input(graph, "planes", (wf_shape){PLANES, BOARD, BOARD});
    wf_node_id globals = wf_graph_input(graph, "globals", (wf_shape){GLOBALS, 1, 1});
    k->mask = wf_graph_slice(graph, planes, 0, 1);
    wf_katago_layer first = wf_katago_conv(&k->tokens);
    wf_node_id shift = expect_width(k, matrix(k, globals), channels, "the global inputs' layer");
    if (meta)
        shift = wf_graph_add(graph, metadata_encoder(k), shift);
    wf_node_id x =
        expect_width(k, wf_katago_product(k, planes, first), channels, "the first convolution");
    return wf_graph_channel_affine(graph, x, shift);
}

static wf_node_id rms_tip(wf_katago *k, wf_node_id x) {
    wf_katago_rms rms = wf_katago_rms_norm(&k->tokens);
    x = wf_graph_rms_norm(&k->graph, x, rms.spatial ? k->mask : WF_NO_NODE, rms.terms.weights,
                          rms.terms.bias, rms.epsilon);
    return wf_graph_mask(&k->graph, wf_katago_activate(k, x), k->mask);
}

typedef struct trunk {
    uint32_t blocks, channels;
    wf_node_id tip;
} trunk;

static trunk read_trunk(wf_katago *k, bool meta) {
    wf_tokens *t = &k->tokens;
    trunk result;
    wf_katago_name(t);
    result.blocks = wf_tokens_whole(t);
    result.channels = wf_tokens_whole(t);
    for (int hint = 0; hint < 4; hint++)
        wf_tokens_float(t);
    bool rms = k->version >= 15 && wf_katago_option(t, "the kind of the last norm", 1);
    skip_reserved(k, k->version >= 15 ? 5 : 0);
    wf_node_id x = wf_katago_blocks(k, stem(k, result.channels, meta), result.blocks, 0);
    result.tip = rms ? rms_tip(k, x) : wf_katago_end_stream(k, x);
    return result;
}

static uint32_t policy_channels(wf_katago *k) {
    if (k->version < 17)
        return k->version < 12 ? 1 : k->version < 16 ? 2 : 4;
    uint32_t count = wf_tokens_whole(&k->tokens);
    if (count != 2 && count != 4)
        wf_tokens_fail(&k->tokens, WF_UNSUPPORTED,
                       "%u policy channels are not supported, only 2 or 4", count);
    skip_reserved(k, 3);
    return count;
}

static void policy_head(wf_katago *k, wf_node_id tip) {
    wf_katago_name(&k->tokens);
    uint32_t channels = policy_channels(k);
    wf_node_id pooled, board = conv(k, wf_katago_pooled_pair(k, tip, &pooled));
    wf_node_id pass = k->version < 15
                          ? matrix(k, pooled)
                          : matrix(k, wf_katago_activate(k, wf_katago_dense(k, pooled)));
    wf_node_id moves =
        wf_graph_flatten(&k->graph, expect_width(k, board, channels, "the policy"), pass);
    wf_graph_output_as(&k->graph, "policy", moves, 2, (uint32_t[]){channels, 0});
}

static void add_output(wf_katago *k, const char *name, wf_node_id x, uint32_t width) {
    wf_graph_output(&k->graph, name, expect_width(k, x, width, name));
}

static void value_head(wf_katago *k, wf_node_id tip) {
    wf_katago_name(&k->tokens);
    skip_reserved(k, k->version >= 17 ? 3 : 0);
    wf_node_id board =
        wf_graph_mask(&k->graph, wf_katago_normed(k, tip, wf_katago_conv(&k->tokens)), k->mask);
    wf_node_id pooled = wf_graph_masked_pool(&k->graph, board, k->mask, WF_POOL_SIZED_SQUARE);
    wf_node_id hidden = wf_katago_activate(k, wf_katago_dense(k, pooled));
    add_output(k, "value", wf_katago_dense(k, hidden), 3);
    add_output(k, "score", wf_katago_dense(k, hidden), k->version < 9 ? 4 : 6);
    add_output(k, "ownership", conv(k, board), 1);
}

/* Puts a failure down to the part that was just read, and says whether to go on. */
static bool passed(wf_katago *k, const char *part) {
    if (wf_katago_failed(k))
        wf_error_prefix(&k->graph.error, "%s", part);
    return !wf_katago_failed(k);
}

static void read_network(wf_katago *k, const char *name, char *description, size_t size) {
    bool meta = read_header(k);
    if (!passed(k, "header"))
        return;
    trunk body = read_trunk(k, meta);
    if (!passed(k, "trunk"))
        return;
    policy_head(k, body.tip);
    if (!passed(k, "policy head"))
        return;
    value_head(k, body.tip);
    if (!passed(k, "value head"))
        return;
    wf_tokens_drain(&k->tokens);
    snprintf(description, size, "%.96s, version %u; %u channels, %u block%s%s%s%s%s", name,
             k->version, body.channels, body.blocks, body.blocks == 1 ? "" : "s",
             k->nested ? ", nested" : "", k->transformer ? ", transformer" : "",
             k->mish ? ", Mish" : "", meta ? ", metadata encoder" : "");
}

wf_status wf_katago_load(wf_source *source, wf_model **out, wf_error *err) {
    wf_katago k = {.tokens = {.source = source}};
    k.tokens.error = &k.graph.error;
    char description[sizeof(*out)->description] = "";
    char name[WF_TOKEN_BYTES];
    wf_tokens_word(&k.tokens, name);
    bool crlf = !wf_katago_failed(&k) && *k.tokens.at == '\r';
    read_network(&k, name, description, sizeof description);
    if (crlf && k.tokens.binary && k.graph.error.status != WF_OK)
        wf_error_prefix(&k.graph.error, "its line endings are CRLF; a copy in text mode does that, "
                                        "and damages binary weights");
    wf_model_info about = {
        .format = "katago", .description = description, .any_board = 1, .katago = k.header};
    return wf_model_from_graph(&k.graph, &about, out, err);
}
