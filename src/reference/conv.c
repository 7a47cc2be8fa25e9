/* Direct convolution, and dense layers. A tap is one (input channel, row offset, column offset). A
 * task is one strip of points, for a run of outputs. */
#include "reference/operations.h"
#include "reference/strip.h"

#include <stdlib.h>

#define TASK_OUTPUTS 128
#define WIDENED 256  /* weights of an output that are held as doubles at a time */
#define DENSE_ROWS 4 /* that are summed at once, so that no addition waits for the last */

typedef struct product {
    const wf_node *node;
    wf_operand x;
    size_t taps;
    double *y;
    wf_strip *patches; /* [member][tap] */
} product;

/* All that the windows of a strip cover. */
static void copy_windows(const product *job, size_t first, wf_strip *patch) {
    wf_window window = job->node->window;
    wf_shape in = job->x.shape, out = job->node->shape;
    size_t taps = wf_window_taps(window), points = wf_shape_points(in);
    for (size_t tap = 0; tap < taps; tap++) {
        int64_t places[WF_STRIP];
        for (size_t p = 0; p < WF_STRIP; p++) {
            int64_t i =
                wf_span_place(window.down, (first + p) / out.width, tap / window.across.size);
            int64_t j =
                wf_span_place(window.across, (first + p) % out.width, tap % window.across.size);
            places[p] = i >= 0 && i < in.height && j >= 0 && j < in.width ? i * in.width + j : -1;
        }
        for (size_t c = 0; c < in.channels; c++)
            for (size_t p = 0; p < WF_STRIP; p++)
                patch[c * taps + tap].at[p] =
                    places[p] < 0 ? 0 : job->x.data[c * points + places[p]];
    }
}

/* The two outputs may be the same. */
static void sum_pair(const product *job, const wf_strip *patch, const size_t outputs[2],
                     size_t first) {
    const wf_node *node = job->node;
    wf_strip sums[2];
    for (size_t i = 0; i < 2; i++)
        for (size_t p = 0; p < WF_STRIP; p++)
            sums[i].at[p] = node->bias.data[outputs[i]];
    for (size_t tap = 0; tap < job->taps; tap += WIDENED) {
        size_t count = job->taps - tap < WIDENED ? job->taps - tap : WIDENED;
        double weights[2][WIDENED];
        for (size_t i = 0; i < 2; i++)
            for (size_t t = 0; t < count; t++)
                weights[i][t] = node->weights.data[outputs[i] * job->taps + tap + t];
        wf_strip_products(patch + tap, count, weights[0], weights[1], sums);
    }
    size_t points = wf_shape_points(node->shape);
    for (size_t i = 0; i < 2; i++)
        wf_strip_store(&sums[i], job->y + outputs[i] * points, first, points);
}

static void conv_task(const void *argument, size_t task, uint32_t member) {
    const product *job = argument;
    size_t strips = wf_strips_of(wf_shape_points(job->node->shape));
    size_t first = task % strips * WF_STRIP, outputs = job->node->shape.channels;
    size_t start = task / strips * TASK_OUTPUTS;
    wf_strip *patch = job->patches + member * job->taps;
    copy_windows(job, first, patch);
    for (size_t o = start; o < outputs && o < start + TASK_OUTPUTS; o += 2)
        sum_pair(job, patch, (size_t[]){o, o + 1 < outputs ? o + 1 : o}, first);
}

wf_status wf_reference_conv(const wf_node *node, wf_operand x, wf_team *team, double *y,
                            wf_error *err) {
    size_t taps = node->weights.count / node->shape.channels, points = wf_shape_points(node->shape);
    product job = {node, x, taps, NULL, malloc(team->size * taps * sizeof(wf_strip))};
    if (!job.patches)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a convolution of %zu taps", taps);
    job.y = y;
    size_t tasks = wf_strips_of(points) * wf_ceil_div(node->shape.channels, TASK_OUTPUTS);
    wf_team_run(team, conv_task, &job, tasks, (double)(node->weights.count * points));
    free(job.patches);
    return WF_OK;
}

static void dense_task(const void *argument, size_t task, uint32_t member) {
    (void)member;
    const product *job = argument;
    const wf_node *node = job->node;
    size_t outputs[DENSE_ROWS];
    double sums[DENSE_ROWS];
    for (size_t i = 0; i < DENSE_ROWS; i++) {
        size_t output = task * DENSE_ROWS + i;
        outputs[i] = output < node->bias.count ? output : node->bias.count - 1;
        sums[i] = node->bias.data[outputs[i]];
    }
    for (size_t t = 0; t < job->taps; t++)
        for (size_t i = 0; i < DENSE_ROWS; i++)
            sums[i] += node->weights.data[outputs[i] * job->taps + t] * job->x.data[t];
    for (size_t i = 0; i < DENSE_ROWS; i++)
        job->y[outputs[i]] = sums[i];
}

void wf_reference_dense(const wf_node *node, wf_operand x, wf_team *team, double *y) {
    product job = {node, x, wf_shape_elements(x.shape), NULL, NULL};
    job.y = y;
    wf_team_run(team, dense_task, &job, wf_ceil_div(node->shape.channels, DENSE_ROWS),
                (double)node->weights.count);
}
