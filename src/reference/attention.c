/* Attention. First each head of keys and values is packed, without the points that the mask leaves
 * out, so that nothing there can reach a result. Then a task is one head of one strip of queries.
 */
#include "reference/operations.h"
#include "reference/strip.h"

#include <math.h>
#include <stdlib.h>

#define TURN_COST 100 /* of a sine and a cosine, in multiply-adds */

typedef struct attention {
    const wf_node *node;
    const wf_operand *in;
    size_t points, width, value_width;
    double *y;
    size_t count;     /* of keys */
    uint32_t *places; /* [key] */
    double *keys;     /* [shared head][key][width] */
    double *values;   /* [shared head][value_width][key] */
    wf_strip *strips; /* for each member, [width] of queries and then [key] of scores */
} attention;

/* One point of a head of queries or keys, turned by the frequencies of head `shared`. */
static void read_token(const attention *job, wf_operand x, size_t head, size_t shared, size_t point,
                       double *out) {
    for (size_t c = 0; c < job->width; c++)
        out[c] = x.data[(head * job->width + c) * job->points + point];
    size_t row = point / x.shape.width, column = point % x.shape.width;
    for (size_t c = 0; job->node->weights.count && c + 1 < job->width; c += 2) {
        const float *frequencies = job->node->weights.data + shared * job->width + c;
        double angle = (double)column * frequencies[0] + (double)row * frequencies[1];
        double u = out[c], v = out[c + 1], cosine = cos(angle), sine = sin(angle);
        out[c] = u * cosine - v * sine;
        out[c + 1] = u * sine + v * cosine;
    }
}

static void pack_task(const void *argument, size_t shared, uint32_t member) {
    (void)member;
    const attention *job = argument;
    for (size_t k = 0; k < job->count; k++)
        read_token(job, job->in[WF_KEYS], shared, shared, job->places[k],
                   job->keys + (shared * job->count + k) * job->width);
    for (size_t c = shared * job->value_width; c < (shared + 1) * job->value_width; c++)
        for (size_t k = 0; k < job->count; k++)
            job->values[c * job->count + k] =
                job->in[WF_VALUES].data[c * job->points + job->places[k]];
}

/* out[r] = the sum over t of matrix[r][t] * strips[t] */
static void multiply(const double *matrix, size_t rows, const wf_strip *strips, size_t count,
                     wf_strip *out) {
    for (size_t r = 0; r < rows; r += 2) {
        size_t next = r + 1 < rows ? r + 1 : r;
        wf_strip sums[2] = {0};
        wf_strip_products(strips, count, matrix + r * count, matrix + next * count, sums);
        out[r] = sums[0];
        out[next] = sums[1];
    }
}

/* Turns the products of query `point`, which is lane `p` of the strips, into weights. */
static void softmax(const attention *job, size_t head, size_t point, size_t p, wf_strip *scores) {
    const wf_node *node = job->node;
    const double *bias = job->in[WF_SCORE_BIAS].data;
    double largest = -INFINITY, sum = 0;
    for (size_t k = 0; k < job->count; k++) {
        double score = node->scalar * scores[k].at[p];
        if (bias)
            score += node->bias_scale *
                     bias[(point * job->points + job->places[k]) * node->groups + head];
        largest = score > largest ? score : largest;
        scores[k].at[p] = score;
    }
    for (size_t k = 0; k < job->count; k++)
        sum += scores[k].at[p] = exp(scores[k].at[p] - largest);
    for (size_t k = 0; k < job->count; k++)
        scores[k].at[p] /= sum;
}

static void attend_task(const void *argument, size_t task, uint32_t member) {
    const attention *job = argument;
    size_t strips = wf_strips_of(job->points), head = task / strips,
           first = task % strips * WF_STRIP;
    size_t shared = head / (job->node->groups / job->node->shared_heads);
    wf_strip *queries = job->strips + member * (job->width + job->points),
             *scores = queries + job->width;
    for (size_t p = 0; p < WF_STRIP && first + p < job->points; p++) {
        double query[WF_MAX_HEAD_WIDTH];
        read_token(job, job->in[WF_QUERIES], head, shared, first + p, query);
        for (size_t c = 0; c < job->width; c++)
            queries[c].at[p] = query[c];
    }
    multiply(job->keys + shared * job->count * job->width, job->count, queries, job->width, scores);
    for (size_t p = 0; p < WF_STRIP && first + p < job->points; p++)
        softmax(job, head, first + p, p, scores);
    wf_strip mixed[WF_MAX_HEAD_WIDTH];
    multiply(job->values + shared * job->value_width * job->count, job->value_width, scores,
             job->count, mixed);
    for (size_t c = 0; c < job->value_width; c++)
        wf_strip_store(&mixed[c], job->y + (head * job->value_width + c) * job->points, first,
                       job->points);
}

static void attend(attention *job, wf_team *team) {
    const wf_node *node = job->node;
    const double *mask = job->in[WF_KEY_MASK].data;
    for (uint32_t p = 0; p < job->points; p++)
        if (!mask || mask[p] != 0)
            job->places[job->count++] = p;
    wf_team_run(team, pack_task, job, node->shared_heads,
                (double)wf_shape_elements(job->in[WF_KEYS].shape) * TURN_COST);
    wf_team_run(
        team, attend_task, job, node->groups * wf_strips_of(job->points),
        (double)(node->groups * job->points * job->count * (job->width + job->value_width)));
}

wf_status wf_reference_attention(const wf_node *node, const wf_operand in[WF_MAX_OPERANDS],
                                 wf_team *team, double *y, wf_error *err) {
    attention job = {node, in, wf_shape_points(node->shape),
                     in[WF_QUERIES].shape.channels / node->groups,
                     .value_width = node->shape.channels / node->groups};
    job.y = y;
    job.places = malloc(job.points * sizeof *job.places);
    job.keys = malloc(wf_shape_elements(in[WF_KEYS].shape) * sizeof *job.keys);
    job.values = malloc(wf_shape_elements(in[WF_VALUES].shape) * sizeof *job.values);
    job.strips = calloc(team->size * (job.width + job.points), sizeof *job.strips);
    bool allocated = job.places && job.keys && job.values && job.strips;
    if (allocated)
        attend(&job, team);
    free(job.places);
    free(job.keys);
    free(job.values);
    free(job.strips);
    return allocated ? WF_OK : wf_fail(err, WF_NO_MEMORY, "out of memory for attention");
}
