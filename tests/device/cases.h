/* Small graphs that between them reach every kernel, at awkward sizes. */
#ifndef WF_TESTS_CASES_H
#define WF_TESTS_CASES_H

#include "graph/model.h"
#include "plan/families/board.h"
#include "plan/families/direct.h"
#include "plan/families/linear.h"
#include "plan/families/tower.h"

typedef struct kernel_case kernel_case;
struct kernel_case {
    const char *name;
    void (*build)(wf_graph *graph, const kernel_case *c);
    wf_shape in;
    uint32_t channels; /* that it works on */
    uint32_t extra;    /* the width of SE, a kernel size, or a count of heads */
    wf_activation act;
    uint32_t batch;
    uint32_t algorithm; /* a portable case that leaves it open runs with CLBlast too */
    const char *kernel; /* that its fused plan must use */
    wf_overrides forced;
    bool big;          /* too slow for a simulator */
    uint32_t emulated; /* the one wf_matrix at which a simulator runs it; 0 for the highest */
};

/* The first list runs anywhere. The second needs fp16 and matrix instructions. */
extern const kernel_case portable_cases[], matrix_cases[];
extern const size_t portable_case_count, matrix_case_count;

/* One residual block, with two inputs and two outputs, for tests that are not about kernels. */
extern const kernel_case tiny_case;

/* Every way to write an output. */
extern const kernel_case layout_case;

/* Counts through both lists. */
const kernel_case *case_at(size_t index);

/* NULL if neither list has it. */
const kernel_case *find_case(const char *name);

/* Its weights are seeded. NULL if it cannot be built. */
wf_model *build_case(const kernel_case *c);

/* That of the case's kernel. It aborts if no family lists the kernel. */
const wf_family *family_of(const kernel_case *c);

/* The lowest wf_matrix that has the kernel of a matrix case. One that is emulated as AMD's or
 * Intel's is not for NVIDIA's. */
uint32_t first_level(const kernel_case *c);

/* Whether a matrix case has its kernel in precision fp8 too. */
bool takes_fp8(const kernel_case *c);

/* And whether its kernel can sum in fp16. */
bool takes_half_sums(const kernel_case *c);

bool schedule_uses(const wf_schedule *schedule, const char *kernel);

#endif
