#include "base/finite.h"

#include <math.h>
#include <stdio.h>

#define MOST_NAMED 8

static bool is_finite(wf_results results, size_t position) {
    int finite = 1;
    for (uint32_t i = 0; i < results.output_count; i++) {
        size_t count = results.outputs[i] ? results.bytes[i] / sizeof(float) : 0;
        for (size_t at = position * count; at < (position + 1) * count; at++)
            finite &= fabsf(results.outputs[i][at]) < INFINITY;
    }
    return finite;
}

wf_status wf_check_finite(wf_results results, wf_error *err) {
    char named[24 * MOST_NAMED] = "";
    size_t found = 0, length = 0;
    for (size_t position = 0; position < results.positions; position++)
        if (!is_finite(results, position) && found++ < MOST_NAMED)
            length += (size_t)snprintf(named + length, sizeof named - length, "%s%zu",
                                       length ? ", " : "", position);
    if (!found)
        return WF_OK;
    const char *cause = results.half ? "unless the inputs hold NaN or infinity, a value has passed "
                                       "fp16's limit of 65504, so use precision fp32"
                                     : "the inputs hold NaN or infinity, or they or the weights "
                                       "are too large even for fp32";
    const char *moves = results.moves ? "a move is no index into the policy; or else " : "";
    if (results.positions == 1)
        return wf_fail(err, WF_NOT_FINITE, "the position's outputs are not finite: %s%s", moves,
                       cause);
    return wf_fail(err, WF_NOT_FINITE,
                   "the outputs of %zu of %zu positions (%s%s) are not finite: %s%s", found,
                   results.positions, named, found > MOST_NAMED ? ", ..." : "", moves, cause);
}
