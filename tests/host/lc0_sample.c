#include "host/lc0_sample.h"

#include "host/check.h"

#define VALUE_PLANES 2

typedef struct maker {
    sample_options options;
    uint32_t random;
} maker;

/* Multiples of 1/128 below 1/2, which every encoding can hold. */
static float next_value(maker *m, bool positive) {
    m->random = m->random * 1664525 + 1013904223;
    return (float)((int)(m->random >> 27) + (positive ? 32 : -16)) / 128;
}

static uint16_t narrow(float value, uint32_t encoding) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (encoding == BFLOAT16)
        return (uint16_t)(bits >> 16);
    if (encoding != FLOAT16)
        return (uint16_t)((value + 0.5f) * 65536);
    uint32_t magnitude = value == 0 ? 0 : ((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10);
    return (uint16_t)((bits >> 16 & 0x8000) | magnitude);
}

static void tensor(maker *m, pb_tree *layer, size_t count, bool positive) {
    uint32_t encoding = m->options.encoding;
    size_t element_bytes = encoding == FLOAT32 ? 4 : 2;
    /* With small gammas, a transformer's outputs would hardly depend on its first layers. */
    float gain = m->options.transformer ? 8 : 1;
    uint8_t *data = allocate(count, element_bytes);
    for (size_t i = 0; i < count; i++) {
        float value = gain * next_value(m, positive);
        uint16_t narrowed = narrow(encoding > LINEAR16 ? value : value / gain, encoding);
        memcpy(data + i * element_bytes, encoding == FLOAT32 ? (void *)&value : (void *)&narrowed,
               element_bytes);
    }
    pb_set_float(layer, "1", gain * -0.5f);
    pb_set_float(layer, "2", gain * (0.5f - 1.0f / 65536));
    pb_set_bytes(layer, "3", data, count * element_bytes);
    if (encoding)
        pb_set_varint(layer, "4", encoding);
    free(data);
}

static void conv(maker *m, pb_tree *parent, uint32_t field, size_t outputs, size_t row) {
    pb_tree *message = pb_field(parent, field);
    tensor(m, pb_field(message, 1), outputs * row, false);
    for (uint32_t term = 2; term <= 6; term++)
        tensor(m, pb_field(message, term), outputs, term == 4 || term == 5);
}

static void dense(maker *m, pb_tree *parent, uint32_t field, size_t outputs, size_t inputs) {
    tensor(m, pb_field(parent, field), outputs * inputs, false);
    tensor(m, pb_field(parent, field + 1), outputs, false);
}

static void tower(maker *m, pb_tree *weights) {
    size_t filters = m->options.filters;
    conv(m, weights, 1, filters, (size_t)112 * 9);
    for (size_t i = 0; i < m->options.blocks; i++) {
        pb_tree *block = pb_append(weights, 2);
        conv(m, block, 1, filters, filters * 9);
        conv(m, block, 2, filters, filters * 9);
        if (m->options.se) {
            dense(m, pb_field(block, 3), 1, SAMPLE_SE, filters);
            dense(m, pb_field(block, 3), 3, 2 * filters, SAMPLE_SE);
        }
    }
}

static void feed_forward(maker *m, pb_tree *parent, uint32_t field, size_t width) {
    dense(m, pb_field(parent, field), 1, SAMPLE_HIDDEN, width);
    dense(m, pb_field(parent, field), 3, width, SAMPLE_HIDDEN);
    dense(m, parent, field + 1, width, 1);
}

static void encoder(maker *m, pb_tree *message, size_t width) {
    for (uint32_t field = 1; field <= 5; field += 2)
        dense(m, pb_field(message, 1), field, SAMPLE_DEPTH, width);
    dense(m, pb_field(message, 1), 7, width, SAMPLE_DEPTH);
    dense(m, message, 2, width, 1);
    feed_forward(m, message, 4, width);
}

/* It makes one value for each head. */
static void smolgen(maker *m, pb_tree *message) {
    tensor(m, pb_field(message, 1), SAMPLE_SMOLGEN * m->options.filters, false);
    dense(m, message, 2, SAMPLE_SMOLGEN, (size_t)64 * SAMPLE_SMOLGEN);
    dense(m, message, 4, SAMPLE_SMOLGEN, 1);
    dense(m, message, 6, 2, SAMPLE_SMOLGEN);
    dense(m, message, 8, 2, 1);
}

static void transformer(maker *m, pb_tree *weights) {
    size_t width = m->options.filters;
    dense(m, weights, 25, width, m->options.dense_embedding ? 113 : 176);
    dense(m, weights, 33, 64 * width, 1);
    if (m->options.dense_embedding) {
        dense(m, weights, 37, 64, 768);
        dense(m, weights, 39, width, 1);
        feed_forward(m, weights, 41, width);
    }
    for (size_t i = 0; i < m->options.blocks; i++) {
        pb_tree *layer = pb_append(weights, 27);
        encoder(m, layer, width);
        if (m->options.smolgen)
            smolgen(m, pb_at(layer, "1.9"));
    }
    pb_set_varint(weights, "28", 2);
    if (m->options.smolgen)
        tensor(m, pb_field(weights, 35), 4096, false);
}

static void policy(maker *m, pb_tree *head, bool nested) {
    size_t filters = m->options.filters;
    if (m->options.policy == CLASSICAL_POLICY) {
        conv(m, head, nested ? 11 : 3, 1, filters);
        dense(m, head, nested ? 1 : 4, 1858, 64);
    } else if (m->options.policy == CONVOLUTION_POLICY) {
        conv(m, head, nested ? 10 : 11, filters, filters * 9);
        conv(m, head, nested ? 11 : 3, 80, filters * 9);
    } else {
        dense(m, head, nested ? 1 : 4, SAMPLE_EMBEDDING, filters);
        dense(m, head, nested ? 3 : 17, SAMPLE_DEPTH, SAMPLE_EMBEDDING);
        dense(m, head, nested ? 5 : 19, SAMPLE_DEPTH, SAMPLE_EMBEDDING);
        tensor(m, pb_field(head, nested ? 7 : 22), (size_t)4 * SAMPLE_DEPTH, false);
        for (uint32_t i = 0; i < m->options.encoders; i++)
            encoder(m, pb_append(head, nested ? 8 : 21), SAMPLE_EMBEDDING);
        pb_set_varint(head, nested ? "9" : "24", 2);
    }
}

static void scalar_head(maker *m, pb_tree *head, uint32_t conv_field, uint32_t dense_field,
                        size_t outputs) {
    if (m->options.transformer)
        dense(m, head,
              conv_field == 11  ? 1
              : conv_field == 6 ? 29
                                : 31,
              VALUE_PLANES, m->options.filters);
    else
        conv(m, head, conv_field, VALUE_PLANES, m->options.filters);
    dense(m, head, dense_field, SAMPLE_HIDDEN, (size_t)VALUE_PLANES * 64);
    dense(m, head, dense_field + 2, outputs, SAMPLE_HIDDEN);
}

static void heads(maker *m, pb_tree *weights) {
    size_t values = m->options.wdl ? 3 : 1;
    if (m->options.moves_left)
        scalar_head(m, weights, 12, 13, 1);
    if (m->options.multi_head) {
        policy(m, pb_at(weights, "45.3"), true);
        scalar_head(m, pb_at(weights, "44.1"), 11, 3, values);
        /* By default these, and the flat heads below, are passed over. */
        policy(m, pb_at(weights, "45.4"), true);
        scalar_head(m, pb_at(weights, "44.2"), 11, 3, values);
    }
    policy(m, weights, false);
    scalar_head(m, weights, 6, 7, values);
}

pb_tree *sample_net(sample_options options) {
    options.filters = options.filters ? options.filters : 3;
    options.blocks = options.blocks ? options.blocks : 2;
    pb_tree *net = pb_create();
    pb_set_fixed32(net, "1", 0x1c0);
    pb_set_varint(net, "3.2", options.encoding ? 33 : 29);
    if (!options.encoding)
        pb_set_varint(net, "4.1", 1);
    pb_set_varint(net, "4.2.1", 1);
    pb_set_varint(net, "4.2.3", options.transformer ? 7 : options.se ? 4 : 3);
    pb_set_varint(net, "4.2.4", options.policy);
    pb_set_varint(net, "4.2.5", options.wdl ? 2 : 1);
    pb_set_varint(net, "4.2.6", options.moves_left);
    pb_set_varint(net, "4.2.7", options.mish);
    if (options.dense_embedding)
        pb_set_varint(net, "4.2.10", 2);
    maker m = {options, 1};
    (options.transformer ? transformer : tower)(&m, pb_field(net, 10));
    heads(&m, pb_field(net, 10));
    return net;
}

void sample_set_tensor(pb_tree *net, const char *path, const float *values, size_t count) {
    float *data = allocate(count, sizeof *data);
    for (size_t i = 0; i < count; i++)
        data[i] = values ? values[i] : 0.25f;
    pb_set_bytes(pb_at(net, path), "3", data, count * sizeof *data);
    pb_set_varint(pb_at(net, path), "4", FLOAT32);
    free(data);
}

byte_string sample_file(sample_options options) {
    pb_tree *net = sample_net(options);
    byte_string file = pb_write(net, false);
    pb_destroy(net);
    return file;
}

static wf_status load(pb_tree *net, wf_model **model, wf_error *err) {
    byte_string file = pb_write(net, false);
    wf_status status = wf_model_load_memory(file.data, file.size, model, err);
    free(file.data);
    pb_destroy(net);
    return status;
}

wf_model *sample_load(pb_tree *net) {
    wf_model *model;
    wf_error err;
    require_ok(load(net, &model, &err), &err);
    return model;
}

wf_error sample_refusal(pb_tree *net) {
    wf_model *model;
    wf_error err = {.message = "it loaded"};
    wf_status status = load(net, &model, &err);
    assert_int_equal(status, err.status);
    assert_true(status == WF_OK || !model);
    wf_model_destroy(model);
    return err;
}

static void check_same_array(wf_array got, wf_array expected, double tolerance) {
    assert_int_equal(got.count, expected.count);
    for (size_t i = 0; i < got.count; i++)
        require(fabsf(got.data[i] - expected.data[i]) <= tolerance, "weight %zu is %g, not %g", i,
                got.data[i], expected.data[i]);
}

void check_same_model(wf_model *model, const wf_model *expected, double tolerance) {
    assert_string_equal(model->description, expected->description);
    assert_int_equal(model->info.chess_input_format, expected->info.chess_input_format);
    assert_int_equal(model->graph.node_count, expected->graph.node_count);
    for (int32_t i = 0; i < model->graph.node_count; i++) {
        const wf_node *a = &model->graph.nodes[i], *b = &expected->graph.nodes[i];
        assert_int_equal(a->op, b->op);
        assert_int_equal(a->activation, b->activation);
        check_same_array(a->weights, b->weights, tolerance);
        check_same_array(a->bias, b->bias, tolerance);
    }
    wf_model_destroy(model);
}
