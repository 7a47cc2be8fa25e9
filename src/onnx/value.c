/* Values, and the memory that they take. */
#include "onnx/translator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_OVERHEAD 32
#define BYTES_PER_VISIT 8 /* filling as many takes about as long */
#define MAX_CONSTANT_ELEMENTS (1 << 30)

void wf_onnx_earn(onnx_translator *t, uint64_t file_bytes) {
    t->budget += WF_MAX_ONNX_RATIO * file_bytes;
}

bool wf_onnx_spend(onnx_translator *t, uint64_t amount) {
    if (amount > t->budget)
        wf_onnx_set_error(t, WF_UNSUPPORTED,
                          "the model would take far more memory or time to load than its size "
                          "can explain");
    else
        t->budget -= amount;
    return !wf_onnx_failed(t);
}

bool wf_onnx_visit(onnx_translator *t, size_t count) {
    return wf_onnx_spend(t, (uint64_t)count * BYTES_PER_VISIT);
}

static void *allocate(onnx_translator *t, size_t count, size_t size) {
    if (!wf_onnx_spend(t, (uint64_t)count * size + BLOCK_OVERHEAD))
        return NULL;
    void *block = calloc(count ? count : 1, size);
    if (!block)
        wf_onnx_set_error(t, WF_NO_MEMORY, "out of memory for %zu values", count);
    return block;
}

void *wf_onnx_allocate(onnx_translator *t, size_t count, size_t size) {
    void *block = allocate(t, count, size);
    if (!block || wf_list_append(&t->blocks, block))
        return block;
    free(block);
    wf_onnx_set_error(t, WF_NO_MEMORY, "out of memory for the model");
    return NULL;
}

wf_array wf_onnx_array(onnx_translator *t, size_t count) {
    float *data = allocate(t, count, sizeof *data);
    return (wf_array){data, data ? count : 0};
}

wf_array wf_onnx_array_of(onnx_translator *t, const onnx_value *constant) {
    wf_array array = wf_onnx_array(t, constant->count);
    for (size_t i = 0; i < array.count; i++)
        array.data[i] = (float)wf_onnx_number(constant, i);
    return array;
}

int64_t wf_onnx_product(const onnx_ints *dims, uint32_t first, uint32_t end) {
    int64_t product = 1;
    for (uint32_t i = first; i < end; i++)
        product *= dims->at[i];
    return product;
}

onnx_value *wf_onnx_value(onnx_translator *t, onnx_kind kind, const onnx_ints *dims) {
    double limit = kind == ONNX_VIEW ? WF_MAX_ELEMENTS : MAX_CONSTANT_ELEMENTS, size = 1;
    for (uint32_t i = 0; i < dims->count; i++) {
        if (dims->at[i] < (kind == ONNX_VIEW))
            return wf_onnx_invalid(t, "a tensor has a dimension of %lld", (long long)dims->at[i]);
        size *= dims->at[i] ? (double)dims->at[i] : 1; /* so that no partial product overflows */
    }
    if (size > limit) {
        wf_onnx_set_error(t, WF_UNSUPPORTED, "a tensor has %g values; the limit is %.0f", size,
                          limit);
        return NULL;
    }
    const onnx_value *first = t->node ? wf_onnx_input(t, 0) : NULL; /* most keep their type */
    onnx_value *value = wf_onnx_allocate(t, 1, sizeof *value);
    if (value)
        *value =
            (onnx_value){.kind = kind,
                         .dims = *dims,
                         .count = (size_t)wf_onnx_product(dims, 0, dims->count),
                         .node = WF_NO_NODE,
                         .whole = kind == ONNX_VIEW ? first && first->whole : kind == ONNX_INTEGERS,
                         .producer = t->node};
    return value;
}

onnx_value *wf_onnx_lost(onnx_translator *t, onnx_kind kind) {
    return wf_onnx_value(t, kind, &(onnx_ints){0});
}

static size_t item_bytes(onnx_kind kind) {
    return kind == ONNX_VIEW ? sizeof(onnx_element)
                             : (kind == ONNX_REALS ? sizeof(float) : sizeof(int64_t));
}

onnx_value *wf_onnx_blank(onnx_translator *t, onnx_kind kind, const onnx_ints *dims) {
    onnx_value *value = wf_onnx_value(t, kind, dims);
    if (!value)
        return NULL;
    value->data = wf_onnx_allocate(t, value->count, item_bytes(kind));
    return value->data ? value : NULL;
}

static void set_places(const onnx_translator *t, onnx_value *view, const int32_t *places) {
    bool in_order = view->count == wf_shape_elements(wf_onnx_shape(t, view->node));
    for (size_t i = 0; in_order && i < view->count; i++)
        in_order = places[i] == (int32_t)i;
    view->data = in_order ? NULL : places;
}

onnx_value *wf_onnx_finish(const onnx_translator *t, onnx_value *value) {
    if (value->kind != ONNX_VIEW)
        return value;
    const onnx_element *elements = value->data;
    wf_node_id node = elements[0].terms[0].node;
    bool one_node = node != WF_NO_NODE;
    for (size_t i = 0; i < value->count; i++) {
        value->sums |= elements[i].terms[1].node != WF_NO_NODE;
        one_node &= elements[i].terms[0].node == node;
    }
    if (!one_node || value->sums)
        return value;
    value->node = node;
    int32_t *places = (int32_t *)value->data; /* each is written behind those still to be read */
    for (size_t i = 0; i < value->count; i++)
        places[i] = elements[i].terms[0].index;
    set_places(t, value, places);
    return value;
}

onnx_value *wf_onnx_scalar(onnx_translator *t, onnx_kind kind, double number) {
    onnx_value *scalar = wf_onnx_blank(t, kind, &(onnx_ints){0});
    if (scalar)
        wf_onnx_set_number(scalar, 0, number);
    return scalar;
}

onnx_value *wf_onnx_counting(onnx_translator *t, size_t count) {
    onnx_value *numbers = wf_onnx_blank(t, ONNX_INTEGERS, &ONNX_INTS((int64_t)count));
    for (size_t i = 0; numbers && i < count; i++)
        wf_onnx_set_number(numbers, i, (double)i);
    return numbers;
}

void wf_onnx_copy_item(onnx_value *blank, size_t to, const onnx_value *source, size_t from) {
    size_t bytes = item_bytes(blank->kind);
    if (blank->kind == ONNX_VIEW)
        ((onnx_element *)blank->data)[to] = wf_onnx_element(source, from);
    else
        memcpy((char *)blank->data + to * bytes, (const char *)source->data + from * bytes, bytes);
}

static int64_t truncated(double number) {
    if (fabs(number) < 0x1p63)
        return (int64_t)number;
    return number < 0 ? INT64_MIN : INT64_MAX;
}

void wf_onnx_set_number(onnx_value *blank, size_t to, double number) {
    if (blank->kind == ONNX_REALS)
        ((float *)blank->data)[to] = (float)number;
    else
        ((int64_t *)blank->data)[to] = truncated(number);
}

double wf_onnx_number(const onnx_value *constant, size_t index) {
    if (constant->kind == ONNX_INTEGERS)
        return (double)wf_onnx_integer(constant, index);
    float number;
    memcpy(&number, (const char *)constant->data + index * sizeof number, sizeof number);
    return number;
}

int64_t wf_onnx_integer(const onnx_value *constant, size_t index) {
    if (constant->kind != ONNX_INTEGERS)
        return truncated(wf_onnx_number(constant, index));
    int64_t number;
    memcpy(&number, (const char *)constant->data + index * sizeof number, sizeof number);
    return number;
}

onnx_element wf_onnx_element(const onnx_value *view, size_t index) {
    if (view->node == WF_NO_NODE)
        return ((const onnx_element *)view->data)[index];
    int32_t place = view->data ? ((const int32_t *)view->data)[index] : (int32_t)index;
    return (onnx_element){{{view->node, place}, {WF_NO_NODE, 0}}};
}

onnx_value *wf_onnx_view(onnx_translator *t, wf_node_id node, const onnx_ints *dims) {
    onnx_value *view = node == WF_NO_NODE ? NULL : wf_onnx_value(t, ONNX_VIEW, dims);
    if (view)
        view->node = node;
    return view;
}

onnx_value *wf_onnx_view_at(onnx_translator *t, wf_node_id node, const onnx_ints *dims,
                            const int32_t *places) {
    onnx_value *view = places ? wf_onnx_view(t, node, dims) : NULL;
    if (view)
        set_places(t, view, places);
    return view;
}

onnx_value *wf_onnx_moved(onnx_translator *t, const onnx_value *view, wf_node_id node) {
    onnx_value *moved = wf_onnx_view(t, node, &view->dims);
    if (moved)
        moved->data = view->data;
    return moved;
}

void wf_onnx_point_at(onnx_value *blank, size_t to, wf_node_id node, size_t index) {
    ((onnx_element *)blank->data)[to] = (onnx_element){{{node, (int32_t)index}, {WF_NO_NODE, 0}}};
}

wf_node_id wf_onnx_constant_node(onnx_translator *t, const onnx_value *constant, wf_shape shape) {
    if (!constant)
        return WF_NO_NODE;
    wf_array values = wf_onnx_array_of(t, constant);
    for (size_t i = 0; i < values.count; i++)
        if (fabsf(values.data[i]) > WF_LARGEST_FILL)
            values.data[i] = copysignf((float)WF_LARGEST_FILL, values.data[i]);
    return wf_graph_constant(&t->graph, shape, values);
}

onnx_value *wf_onnx_as_view(onnx_translator *t, onnx_value *x) {
    if (!x || x->kind == ONNX_VIEW)
        return x;
    return wf_onnx_view(t, wf_onnx_constant_node(t, x, (wf_shape){(uint32_t)x->count, 1, 1}),
                        &x->dims);
}
