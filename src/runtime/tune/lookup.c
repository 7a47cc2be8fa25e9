/* Finds the tuning of a net, and makes sure that it is one for that net. */
#include "runtime/load.h"
#include "runtime/tune/file.h"

#include <inttypes.h>

#define DESCRIBE(tuning, line, ...)                                                                \
    do {                                                                                           \
        char text[WF_SETTINGS_BYTES];                                                              \
        snprintf(text, sizeof text, __VA_ARGS__);                                                  \
        wf_tuning_set(tuning, line, text, strlen(text));                                           \
    } while (0)

/* In terms that stay the same if a later release builds other operations from the same file. */
static void describe_network(const wf_graph *graph, wf_tuning *out) {
    uint64_t weights = 0;
    uint32_t count = 0;
    for (const wf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        count += node->op == WF_OP_CONV;
        weights += node->op == WF_OP_CONV ? node->weights.count : 0;
    }
    wf_shape in = graph->nodes[graph->inputs[0].node].shape;
    DESCRIBE(out, WF_TUNING_NETWORK, "input %ux%ux%u, %u convolutions with %" PRIu64 " weights",
             in.channels, in.height, in.width, count, weights);
}

static void describe_options(const wf_net *net, wf_tuning *out) {
    static const char *const fusions[] = {"auto", "on", "off"};
    static const char *const gemms[] = {"auto", "native", "clblast", "cublas", "half"};
    static const char *const algorithms[] = {"auto", "direct", "winograd", "winograd1d"};
    static const char *const sums[] = {"", " sums=fp32",
                                       " sums=fp16"}; /* the first release had none */
    DESCRIBE(out, WF_TUNING_OPTIONS, "precision=%s matrix=%s fusion=%s gemm=%s algorithm=%s%s",
             wf_precision_name(&net->schedule), wf_matrix_name(net->schedule.matrix),
             fusions[net->params.fusion], gemms[net->params.gemm],
             algorithms[net->params.algorithm], sums[net->params.sums]);
}

void wf_tuning_of(const wf_net *net, const wf_graph *graph, wf_tuning *out) {
    DESCRIBE(out, WF_TUNING_DEVICE, "%s", net->device->found.desc.name);
    DESCRIBE(out, WF_TUNING_DRIVER, "%s", net->device->found.desc.driver);
    DESCRIBE(out, WF_TUNING_BATCHES, "%u to %u", wf_batch_class(net) / 2 + 1, wf_batch_class(net));
    describe_network(graph, out);
    describe_options(net, out);
    *out->lines[WF_TUNING_SETTINGS] = '\0';
}

/* The name covers the API but not the driver's version, so that an update shows as stale. */
bool wf_tuning_path(const wf_net *net, const wf_tuning *wanted, char out[WF_PATH_BYTES]) {
    const char *named = net->params.tuning_file, *driver = wanted->lines[WF_TUNING_DRIVER];
    uint64_t hash = wf_hash(WF_HASH_START, driver, strcspn(driver, "0123456789"));
    for (size_t i = 0; i < WF_TUNING_DRIVER; i++)
        hash = wf_hash(hash, wanted->lines[i], strlen(wanted->lines[i]) + 1);
    if (named)
        snprintf(out, WF_PATH_BYTES, "%s", named);
    else if (net->params.cache_folder)
        snprintf(out, WF_PATH_BYTES, "%s/tuning-%016" PRIx64 ".txt", net->params.cache_folder,
                 hash);
    return named ? *named != '\0' : net->params.cache_folder != NULL;
}

wf_status wf_tuning_match(const wf_tuning *found, const wf_tuning *wanted, wf_settings *out,
                          wf_error *err) {
    for (size_t i = 0; i < WF_TUNING_SETTINGS; i++)
        if (strcmp(found->lines[i], wanted->lines[i]) != 0)
            return wf_fail(err, WF_INVALID, "it is for %s '%.128s', not '%.128s'",
                           wf_tuning_keys[i], found->lines[i], wanted->lines[i]);
    return wf_settings_parse(found->lines[WF_TUNING_SETTINGS], out, err);
}

/* If the planner refuses the settings, the net stays as it was. */
static wf_status plan_with(wf_net *net, const wf_graph *graph, const wf_settings *settings,
                           wf_error *err) {
    wf_choices asked = wf_choices_of(net);
    wf_schedule untuned = net->schedule;
    net->schedule = (wf_schedule){0};
    wf_settings_apply(settings, net);
    wf_status status = wf_net_plan(net, graph, err);
    wf_schedule_clear(status == WF_OK ? &untuned : &net->schedule);
    if (status != WF_OK) {
        wf_set_choices(net, &asked);
        net->schedule = untuned;
    }
    return status;
}

static wf_status use(wf_net *net, const wf_graph *graph, const wf_tuning *found,
                     const wf_tuning *wanted, wf_error *err) {
    wf_settings settings;
    char text[WF_SETTINGS_BYTES];
    WF_TRY(wf_tuning_match(found, wanted, &settings, err));
    wf_settings_format(&settings, text);
    if (*text)
        WF_TRY(plan_with(net, graph, &settings, err));
    net->tuned = *text != '\0';
    wf_text_printf(&net->description, "tuned: %s\n", *text ? text : "the defaults were fastest");
    return WF_OK;
}

wf_status wf_apply_tuning(wf_net *net, const wf_graph *graph, bool *in_use, wf_error *err) {
    *in_use = false;
    wf_tuning wanted, found;
    char path[WF_PATH_BYTES];
    wf_file_info about;
    bool named = net->params.tuning_file != NULL;
    wf_tuning_of(net, graph, &wanted);
    if (!wf_tuning_path(net, &wanted, path) || (!named && !wf_file_inspect(path, true, &about)))
        return WF_OK;
    wf_error cause;
    bool read = wf_tuning_read(path, &found, &cause) == WF_OK;
    *in_use = read && use(net, graph, &found, &wanted, &cause) == WF_OK;
    if (*in_use)
        return WF_OK;
    if (cause.status == WF_NO_MEMORY || (named && !read))
        return wf_fail(err, cause.status, "%s", cause.message);
    if (!named && read && !*found.lines[WF_TUNING_SETTINGS]) /* stale, but nothing is lost */
        return WF_OK;
    if (read)
        wf_error_prefix(&cause, "tuning file %s", path);
    char reason[sizeof cause.message + 32];
    snprintf(reason, sizeof reason, "%s; tune again%s", cause.message,
             named ? "" : ", or delete it");
    wf_warn(net, "the tuning", reason);
    return WF_OK;
}
