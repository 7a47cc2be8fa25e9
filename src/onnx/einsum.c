/* Einsum of two operands, as one matrix product between transposes. */
#include "onnx/operators.h"

#include <string.h>

#define TERMS 3 /* the operands, and the result */

/* Which terms have a letter, as bits. */
enum {
    SUMMED = 3,
    OF_LEFT = 5,
    OF_RIGHT = 6,
    SHARED = 7
};

typedef struct equation {
    char terms[TERMS][ONNX_MAX_INTS + 1];
    uint8_t roles[UINT8_MAX + 1];
    int64_t sizes[UINT8_MAX + 1];
} equation;

/* Takes "ab,bc->ac", in which each letter is in two terms or three, and once in each. */
static bool parse(onnx_string text, equation *e) {
    size_t term = 0, length = 0;
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t *c = &text.data[i];
        if (term < 2 && *c == (term ? '>' : ',')) {
            term++;
            length = 0;
        } else if ((*c | 32) >= 'a' && (*c | 32) <= 'z' && length < ONNX_MAX_INTS &&
                   !(e->roles[*c] >> term & 1)) {
            e->terms[term][length++] = (char)*c;
            e->roles[*c] |= (uint8_t)(1 << term);
        } else if (*c != ' ' && *c != '-') {
            return false;
        }
    }
    for (size_t i = 0; i < WF_COUNT(e->roles); i++)
        if (e->roles[i] == 1 || e->roles[i] == 2 || e->roles[i] == 4)
            return false;
    return term == 2;
}

/* Appends the letters that have a role, in the order of one term. Gives their sizes' product. */
static int64_t collect(const equation *e, int role, char *letters) {
    int64_t product = 1;
    for (const char *c = e->terms[role == SUMMED ? 0 : 2]; *c; c++) {
        if (e->roles[(uint8_t)*c] == role) {
            letters[strlen(letters)] = *c;
            product *= e->sizes[(uint8_t)*c];
        }
    }
    return product;
}

static onnx_value *reordered(onnx_translator *t, const onnx_value *x, const char *from,
                             const char *to) {
    onnx_ints order = {0};
    for (; *to; to++)
        order.at[order.count++] = strchr(from, *to) - from;
    return wf_onnx_permuted(t, x, &order);
}

static onnx_value *matrices(onnx_translator *t, const equation *e, uint32_t term, int rows,
                            int columns) {
    char letters[ONNX_MAX_INTS + 1] = "";
    onnx_ints dims = {.count = 4, .at = {1, collect(e, SHARED, letters)}};
    dims.at[2] = collect(e, rows, letters);
    dims.at[3] = collect(e, columns, letters);
    return wf_onnx_reshaped(t, reordered(t, wf_onnx_input(t, term), e->terms[term], letters),
                            &dims);
}

/* Notes the sizes, and gives the batch's letter: 0 if there is none, and -1 on a failure. */
static int measure(onnx_translator *t, equation *e) {
    int batch = 0;
    for (uint32_t term = 0; term < 2; term++) {
        const onnx_value *x = wf_onnx_input(t, term);
        if (strlen(e->terms[term]) != x->dims.count || x->count == 0)
            return -1;
        for (uint32_t i = 0; i < x->dims.count; i++) {
            int64_t *size = &e->sizes[(uint8_t)e->terms[term][i]];
            if (*size && *size != x->dims.at[i])
                return -1;
            *size = x->dims.at[i];
        }
        if (!wf_onnx_has_batch(t, x))
            continue;
        int own = (uint8_t)e->terms[term][x->dims.batch_axis];
        bool both = wf_onnx_input(t, !term)->kind == ONNX_VIEW;
        int role = both ? SHARED : term ? OF_RIGHT : OF_LEFT;
        if (!wf_onnx_keeps_batch(
                t, x, (batch && batch != own) || e->roles[own] != role || x->dims.batch_restarts))
            return -1;
        batch = own;
    }
    return batch;
}

onnx_value *wf_onnx_einsum(onnx_translator *t) {
    equation e = {0};
    onnx_string text = wf_onnx_string(t, "equation");
    if (t->node->input_count != 2 || !wf_onnx_input(t, 1) || !parse(text, &e))
        return wf_onnx_refuse(t, "with equation=%.*s", ONNX_SHOW(text));
    int batch = measure(t, &e);
    if (batch < 0)
        return NULL;
    onnx_value *left = matrices(t, &e, 0, OF_LEFT, SUMMED);
    onnx_value *y = wf_onnx_times(t, left, matrices(t, &e, 1, SUMMED, OF_RIGHT));
    if (!y)
        return NULL;
    char letters[ONNX_MAX_INTS + 1] = "";
    collect(&e, SHARED, letters);
    collect(&e, OF_LEFT, letters);
    collect(&e, OF_RIGHT, letters);
    onnx_ints dims = {0};
    for (const char *c = letters; *c; c++) {
        dims.batch_axis = (uint8_t)*c == batch ? dims.count : dims.batch_axis;
        dims.at[dims.count++] = e.sizes[(uint8_t)*c];
    }
    return reordered(t, wf_onnx_reshaped(t, y, &dims), letters, e.terms[2]);
}
