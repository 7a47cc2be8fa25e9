/* Layer and RMS norms. A task is a run of points. */
#include "reference/operations.h"

#include <math.h>

#define TASK_POINTS 8
#define VALUE_COST 10 /* in multiply-adds */

typedef struct norm {
    const wf_node *node;
    wf_operand x;
    const double *whole; /* the mean square of the board, if that is what counts */
    double *y;
} norm;

static double mean_at(wf_operand x, size_t p) {
    size_t points = wf_shape_points(x.shape);
    double sum = 0;
    for (size_t c = 0; c < x.shape.channels; c++)
        sum += x.data[c * points + p];
    return sum / x.shape.channels;
}

static double mean_square_at(wf_operand x, size_t p, double centre) {
    size_t points = wf_shape_points(x.shape);
    double sum = 0;
    for (size_t c = 0; c < x.shape.channels; c++)
        sum += (x.data[c * points + p] - centre) * (x.data[c * points + p] - centre);
    return sum / x.shape.channels;
}

static double board_mean_square(wf_operand x, wf_operand on_board) {
    double sum = 0, count = 0;
    for (size_t p = 0; p < wf_shape_points(x.shape); p++) {
        if (on_board.data[p] != 0) {
            sum += mean_square_at(x, p, 0);
            count++;
        }
    }
    return sum / fmax(count, 1);
}

static void norm_task(const void *argument, size_t task, uint32_t member) {
    (void)member;
    const norm *job = argument;
    const wf_node *node = job->node;
    size_t points = wf_shape_points(node->shape);
    for (size_t p = task * TASK_POINTS; p < points && p < (task + 1) * TASK_POINTS; p++) {
        double centre = node->op == WF_OP_LAYER_NORM ? mean_at(job->x, p) : 0;
        double root =
            sqrt((job->whole ? *job->whole : mean_square_at(job->x, p, centre)) + node->scalar);
        for (size_t c = 0; c < node->shape.channels; c++)
            job->y[c * points + p] =
                node->weights.data[c] * (job->x.data[c * points + p] - centre) / root +
                node->bias.data[c];
    }
}

void wf_reference_norm(const wf_node *node, wf_operand x, wf_operand mask, wf_team *team,
                       double *y) {
    double whole = mask.data ? board_mean_square(x, mask) : 0;
    norm job = {node, x, mask.data ? &whole : NULL, NULL};
    job.y = y;
    wf_team_run(team, norm_task, &job, wf_ceil_div(wf_shape_points(x.shape), TASK_POINTS),
                (double)wf_shape_elements(x.shape) * VALUE_COST);
}
