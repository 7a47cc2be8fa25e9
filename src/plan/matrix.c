/* The kinds of matrix instructions, and how they relate. */
#include "plan/plan.h"

static const struct {
    const char *name;
    uint32_t ptx, below;
} kinds[WF_MATRIX_LAST + 1] = {[WF_MATRIX_AUTO] = {"auto", 0, WF_MATRIX_OFF},
                               [WF_MATRIX_OFF] = {"off", 0, WF_MATRIX_OFF},
                               [WF_MATRIX_SM75] = {"sm75", 75, WF_MATRIX_OFF},
                               [WF_MATRIX_SM80] = {"sm80", 80, WF_MATRIX_SM75},
                               [WF_MATRIX_SM90] = {"sm90", 90, WF_MATRIX_SM80},
                               [WF_MATRIX_RDNA3] = {"rdna3", 0, WF_MATRIX_OFF},
                               [WF_MATRIX_RDNA4] = {"rdna4", 0, WF_MATRIX_OFF},
                               [WF_MATRIX_XMX8] = {"xmx8", 0, WF_MATRIX_OFF},
                               [WF_MATRIX_XMX16] = {"xmx16", 0, WF_MATRIX_OFF}};

const char *wf_matrix_name(uint32_t matrix) {
    return kinds[matrix].name;
}

uint32_t wf_ptx_level(uint32_t matrix) {
    return kinds[matrix].ptx;
}

uint32_t wf_matrix_below(uint32_t matrix) {
    return kinds[matrix].below;
}

bool wf_matrix_includes(uint32_t best, uint32_t wanted) {
    while (best != wanted && best != WF_MATRIX_OFF)
        best = wf_matrix_below(best);
    return best == wanted;
}
