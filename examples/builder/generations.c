/* Builds a network from arrays, and gives it new weights at each generation without recompiling.
 * Random steps that are kept when they help stand in for a trainer. The network learns to say who
 * has more stones on a Connect Four board.
 *
 * usage: generations [DEVICE] */
#include <stdio.h>
#include <stdlib.h>
#include <winofuse/builder.h>
#include <winofuse/winofuse.h>

#define ROWS 6
#define COLUMNS 7
#define FILTERS 4
#define POSITIONS 16
#define GENERATIONS 200

typedef struct parameters {
    float stem[FILTERS * 2 * 3 * 3];
    float first[FILTERS * FILTERS * 3 * 3], second[FILTERS * FILTERS * 3 * 3];
    float value[FILTERS], value_bias[1];
} parameters;

#define FLOATS(array)                                                                              \
    { array, sizeof(array) / sizeof(float) }

static float planes[POSITIONS][2][ROWS * COLUMNS], targets[POSITIONS];

static void check(wf_status status, const wf_error *err) {
    if (status != WF_OK) {
        fprintf(stderr, "%s\n", err->message);
        exit(1);
    }
}

static wf_model *build(wf_builder *b, const parameters *p) {
    wf_weights stem = {.weights = FLOATS(p->stem)};
    wf_block block = {.first.weights = FLOATS(p->first), .second.weights = FLOATS(p->second)};
    wf_weights value = {.weights = FLOATS(p->value), .bias = FLOATS(p->value_bias)};

    wf_value x = wf_builder_input(b, "planes", 2, ROWS, COLUMNS);
    x = wf_builder_activation(b, wf_builder_conv(b, x, FILTERS, 3, 1, 1, &stem), WF_RELU);
    x = wf_builder_block(b, x, &block, WF_RELU);
    x = wf_builder_dense(b, wf_builder_mean(b, x), 1, &value);
    wf_builder_output(b, "value", wf_builder_activation(b, x, WF_TANH));

    wf_model *model;
    wf_error err;
    check(wf_builder_finish(b, &model, &err), &err);
    return model;
}

static float uniform(void) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (float)(state >> 8) * 0x1p-24f;
}

static void shake(float *values, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof *values; i++)
        values[i] += 0.1f * (uniform() - 0.5f);
}

static parameters shaken(parameters p) {
    shake(p.stem, sizeof p.stem);
    shake(p.first, sizeof p.first);
    shake(p.second, sizeof p.second);
    shake(p.value, sizeof p.value);
    shake(p.value_bias, sizeof p.value_bias);
    return p;
}

static void make_positions(void) {
    for (int n = 0; n < POSITIONS; n++) {
        float share = uniform();
        for (int point = 0; point < ROWS * COLUMNS; point++) {
            int ours = uniform() < share;
            planes[n][!ours][point] = 1;
            targets[n] += (ours ? 1.0f : -1.0f) / (ROWS * COLUMNS);
        }
    }
}

static float loss_of(wf_net *net) {
    float values[POSITIONS], loss = 0;
    wf_error err;
    check(wf_net_run(net, POSITIONS, (const void *[]){planes}, (float *[]){values}, &err), &err);
    for (int n = 0; n < POSITIONS; n++)
        loss += (values[n] - targets[n]) * (values[n] - targets[n]) / POSITIONS;
    return loss;
}

int main(int argc, char **argv) {
    wf_error err;
    wf_device *device;
    wf_builder *builder;
    wf_net *net;
    check(wf_device_open(argc > 1 ? argv[1] : "auto", &device, &err), &err);
    check(wf_builder_create(&builder, &err), &err);
    make_positions();

    parameters best = shaken((parameters){0});
    wf_model *model = build(builder, &best);
    check(wf_net_create(device, model, NULL, &net, &err), &err); /* the only compilation */
    wf_model_destroy(model);
    float first_loss = loss_of(net), best_loss = first_loss;

    for (int generation = 0; generation < GENERATIONS; generation++) {
        parameters next = shaken(best);
        model = build(builder, &next);
        check(wf_net_set_weights(net, model, &err), &err);
        wf_model_destroy(model);
        float loss = loss_of(net);
        if (loss < best_loss) {
            best = next;
            best_loss = loss;
        }
    }
    printf("the loss went from %.4f to %.4f\n", first_loss, best_loss);

    wf_net_destroy(net);
    wf_builder_destroy(builder);
    wf_device_destroy(device);
    return best_loss < first_loss / 2 ? 0 : 1;
}
