/* Operations between tensors whose channels stand for runs of another's, or whose one point stands
 * for a board. */
#include "reference/operations.h"

#include <math.h>

static double read_spread(wf_operand x, wf_shape whole, size_t c, size_t p) {
    size_t points = wf_shape_points(x.shape);
    return x.data[c / (whole.channels / x.shape.channels) * points + p % points];
}

void wf_reference_function(const wf_node *node, const wf_operand in[WF_MAX_OPERANDS], double *y) {
    for (size_t c = 0; c < node->shape.channels; c++) {
        for (size_t p = 0; p < wf_shape_points(node->shape); p++, y++) {
            double operands[WF_MAX_ARITY] = {0};
            for (size_t i = 0; i < wf_arity(node->function); i++)
                operands[i] = read_spread(in[i], node->shape, c, p);
            *y = wf_function_value(node->function, operands);
            /* A fill swallows what is added to it, as it does in fp32. */
            if (node->fills && *y <= WF_MASKED)
                *y = (float)fmax(*y, -WF_LARGEST_FILL);
        }
    }
}

static double statistic_of(wf_statistic statistic, const double *x, size_t count, size_t step) {
    double sum = 0, product = 1, largest = x[0], squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += x[i * step];
        product *= x[i * step];
        largest = wf_function_value(WF_MAXIMUM, (double[WF_MAX_ARITY]){largest, x[i * step]});
    }
    double mean = sum / (double)count, centre = statistic == WF_DEVIATION ? mean : 0;
    for (size_t i = 0; i < count; i++)
        squares += (x[i * step] - centre) * (x[i * step] - centre);
    switch (statistic) {
    case WF_SUM: return sum;
    case WF_MEAN: return mean;
    case WF_LARGEST: return largest;
    case WF_PRODUCT: return product;
    case WF_ROOT_MEAN_SQUARE:
    case WF_DEVIATION: break;
    }
    return sqrt(squares / (double)count);
}

void wf_reference_statistic(const wf_node *node, wf_operand x, double *y) {
    size_t points = wf_shape_points(node->shape), run = wf_shape_elements(x.shape) / node->groups;
    for (size_t group = 0; group < node->groups; group++)
        for (size_t p = 0; p < points; p++)
            *y++ = statistic_of(node->statistic, x.data + group * run + p, run / points, points);
}
