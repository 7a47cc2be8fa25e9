/* Failures, and the one message that lists all that is unsupported. */
#include "onnx/operators.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REFUSAL_BYTES 96
#define MAX_GROUPS 96
#define LISTED_POSITIONS 3
#define PATH_SHARE 205 /* the most of the message that wf_model_load gives to the path */

void wf_onnx_set_error(onnx_translator *t, wf_status status, const char *format, ...) {
    if (wf_onnx_failed(t))
        return;
    char message[sizeof t->graph.error.message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    wf_error_set(&t->graph.error, status, 0, "%s", message);
}

void wf_onnx_set_refusal(onnx_translator *t, const char *format, ...) {
    char *words = t->node->refusal ? NULL : wf_onnx_allocate(t, REFUSAL_BYTES, 1);
    if (!words)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(words, REFUSAL_BYTES, format, args);
    va_end(args);
    t->node->refusal = words;
}

bool wf_onnx_keeps_batch(onnx_translator *t, const onnx_value *x, bool along) {
    bool keeps = !along || !wf_onnx_has_batch(t, x);
    if (!keeps)
        wf_onnx_set_refusal(t, "across the batch");
    return keeps;
}

void wf_onnx_need(const onnx_value *value) {
    if (value->kind == ONNX_SEQUENCE)
        value->producer->refusal = "for anything but SequenceAt";
    if (value->kind == ONNX_SPARE && !value->producer->refusal)
        value->producer->refusal = "with its optional outputs";
}

/* The nodes that are refused in the same words. */
typedef struct group {
    onnx_string domain, operator_name;
    const char *refusal;
    size_t count, positions[LISTED_POSITIONS];
} group;

typedef struct report {
    group groups[MAX_GROUPS];
    size_t count;
} report;

static void add_to_report(report *r, const onnx_node *node, size_t position) {
    group key = {.domain = wf_pb_child(node->message, ONNX_NODE_DOMAIN),
                 .operator_name = wf_pb_child(node->message, ONNX_NODE_OPERATOR),
                 .refusal = node->refusal};
    group *g = r->groups;
    while (g < r->groups + r->count &&
           (wf_onnx_compare(g->operator_name, key.operator_name) != 0 ||
            wf_onnx_compare(g->domain, key.domain) != 0 || strcmp(g->refusal, key.refusal) != 0))
        g++;
    if (g == r->groups + MAX_GROUPS) /* far more than a message holds */
        return;
    if (g == r->groups + r->count)
        r->groups[r->count++] = key;
    if (g->count < LISTED_POSITIONS)
        g->positions[g->count] = position;
    g->count++;
}

typedef enum detail {
    WITH_NAMES,
    WITH_POSITIONS,
    WITH_FIRST_POSITION
} detail;

static void print_group(wf_text *text, const onnx_translator *t, const group *g, detail level) {
    if (!wf_onnx_is_standard(g->domain))
        wf_text_printf(text, "%.*s.", ONNX_SHOW(g->domain));
    wf_text_printf(text, "%.*s%s%s", ONNX_SHOW(g->operator_name), *g->refusal ? " " : "",
                   g->refusal);
    if (level == WITH_FIRST_POSITION) {
        wf_text_printf(text, " (%zu)", g->positions[0]);
        return;
    }
    wf_text_printf(text, " (node%s %zu", g->count > 1 ? "s" : "", g->positions[0]);
    onnx_string name = wf_pb_child(t->nodes[g->positions[0]].message, ONNX_NODE_NAME);
    if (level == WITH_NAMES && name.size)
        wf_text_printf(text, " '%.*s'", ONNX_SHOW(name));
    for (size_t i = 1; i < g->count && i < LISTED_POSITIONS; i++)
        wf_text_printf(text, ", %zu", g->positions[i]);
    if (g->count > LISTED_POSITIONS)
        wf_text_printf(text, " and %zu more", g->count - LISTED_POSITIONS);
    wf_text_printf(text, ")");
}

static void print_report(wf_text *text, const onnx_translator *t, const report *r, size_t shown,
                         detail level) {
    text->length = 0;
    wf_text_printf(text, "unsupported operators%s: ",
                   level == WITH_FIRST_POSITION ? ", each with its first node" : "");
    for (size_t i = 0; i < shown; i++) {
        wf_text_printf(text, "%s", i ? "; " : "");
        print_group(text, t, &r->groups[i], level);
    }
    if (shown < r->count)
        wf_text_printf(text, "; and others");
}

void wf_onnx_report(onnx_translator *t) {
    if (wf_onnx_failed(t))
        return;
    report r = {0};
    for (size_t i = 0; i < t->node_count; i++)
        if (t->nodes[i].refusal)
            add_to_report(&r, &t->nodes[i], i);
    if (!r.count)
        return;

    size_t path_bytes = t->path ? strlen(t->path) + 2 : 0;
    size_t room =
        sizeof t->graph.error.message - (path_bytes < PATH_SHARE ? path_bytes : PATH_SHARE);
    wf_text text = {0};
    size_t shown = r.count;
    detail level = WITH_NAMES;
    print_report(&text, t, &r, shown, level);
    while (text.length >= room && (level < WITH_FIRST_POSITION || shown > 1)) {
        if (level < WITH_FIRST_POSITION)
            level++;
        else
            shown--;
        print_report(&text, t, &r, shown, level);
    }
    wf_onnx_set_error(t, WF_UNSUPPORTED, "%s", text.failed ? "unsupported operators" : text.chars);
    free(text.chars);
}
