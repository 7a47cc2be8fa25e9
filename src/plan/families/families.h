/* The kernel families. Each computes some kinds of node with the kernels of one folder of cl/, and
 * is defined in the file of its name. The planner, the tuner and the tests all read this table. */
#pragma once

#include "plan/constants.h"
#include "plan/layers.h"

/* A node goes to the first family that supports it. The tuner takes their knobs in this order. */
/* clang-format off */
#define WF_FAMILIES(X) \
    X(LINEAR, linear) \
    X(TOWER, tower) \
    X(BOARD, board) \
    X(CPU, cpu) \
    X(WINOGRAD2D, winograd2d) \
    X(VENDOR, vendor) \
    X(DIRECT, direct) \
    X(ATTENTION, attention) \
    X(DEPTHWISE, depthwise) \
    X(FORMULA, formula) \
    X(OPS, ops) \
    X(HEADS, heads)
/* clang-format on */

#define WF_FAMILY_ID(ID, name) WF_FAMILY_##ID,
enum {
    WF_FAMILIES(WF_FAMILY_ID) WF_FAMILY_COUNT
};

/* The instructions on which a plan multiplies. */
enum {
    WF_ON_PLAIN = 1,
    WF_ON_NVIDIA = 2,
    WF_ON_OTHER_UNITS = 4,
    WF_ON_ANY = 7
};

#define WF_MAX_KNOB_VALUES 12

/* Something that the tuner may set. Tuning files hold these names, so never change what one means.
 */
typedef struct wf_knob {
    const char *name;
    size_t offset, bytes; /* in wf_choices, of a bool or of 32 bits, for which 0 is "auto" */
    /* From index 1 on. One that is all digits stands for that number, any other for its index. */
    const char *values[WF_MAX_KNOB_VALUES];
} wf_knob;

#define WF_KNOB(name, field, ...)                                                                  \
    {                                                                                              \
        name, offsetof(wf_choices, field), sizeof((wf_choices *)0)->field, {                       \
            NULL, __VA_ARGS__                                                                      \
        }                                                                                          \
    }
#define WF_KNOBS(...)                                                                              \
    .knobs = (const wf_knob[]) {                                                                   \
        __VA_ARGS__, {                                                                             \
            0                                                                                      \
        }                                                                                          \
    }

typedef struct wf_family {
    const char *name;
    const char *kernels;   /* their names, each between spaces */
    uint32_t instructions; /* the WF_ON_ values with which it works */
    bool (*supports)(const wf_planner *p, wf_node_id id); /* NULL if it takes no node by itself */
    /* Adds the passes that start at the node, and claims the later nodes that they compute. */
    void (*emit)(wf_planner *p, wf_node_id id);
    const wf_knob *knobs; /* NULL, or ended by one with no name */
} wf_family;

#define WF_DECLARE_FAMILY(ID, name) extern const wf_family wf_##name##_family;
WF_FAMILIES(WF_DECLARE_FAMILY)
extern const wf_family *const wf_families[WF_FAMILY_COUNT];

/* ---- algorithm.c ---- */

/* A wf_algorithm for a convolution or dense node, and WF_ALGORITHM_AUTO for any other. */
uint32_t wf_choose_algorithm(const wf_planner *p, wf_node_id id);

/* Refuses an algorithm that was asked for, and that some layer cannot have. */
void wf_check_algorithm(wf_planner *p);
