/* The cost of each of a device's transfer modes, at each size and in both directions. */
#pragma once

#include "svg.h"
#include <winofuse/winofuse.h>

enum {
    DIRECTIONS = 2,
    SURVEY_SIZES = 9, /* 4 KB to 256 MB, by factors of 4 */
    SURVEY_MODES = CHART_SERIES
};

typedef struct survey_cell {
    wf_transfer_cost cost;
    wf_error refusal; /* why it was not measured; its status is WF_OK if it was */
} survey_cell;

typedef struct survey {
    const wf_device_info *device;
    uint32_t modes[SURVEY_MODES]; /* wf_transfer values */
    uint32_t mode_count, size_count;
    survey_cell cells[DIRECTIONS][SURVEY_SIZES][SURVEY_MODES];
    const wf_error *failures[SURVEY_MODES]; /* the first of each mode, or NULL */
} survey;

typedef struct advice {
    const char *transfer; /* NULL if no mode works */
    char text[512];
} advice;

/* A median, and the range that the measurements mostly lie in. */
typedef struct spread {
    double middle, low, high;
} spread;

/* Pinned memory against pageable, at one size and in one direction. */
typedef struct contest {
    const survey_cell *pageable, *pinned;
    const survey_cell *missing; /* one of them that was not measured, or NULL; the rest is 0 then */
    double speedup;
    bool within_noise;
    double repaid_after; /* transfers, the first included; 0 unless pinned is clearly faster */
} contest;

static inline bool spreads_overlap(spread a, spread b) {
    return a.low <= b.high && b.low <= a.high;
}

/* To lack the memory for a size is no failure. */
static inline bool survey_cell_failed(const survey_cell *cell) {
    return cell->refusal.status != WF_OK && cell->refusal.status != WF_NO_MEMORY;
}

static inline size_t survey_bytes(uint32_t size) {
    return (size_t)4096 << 2 * size;
}

/* "4 KB" */
chart_label survey_size_name(uint32_t size);

/* Takes the sizes up to `largest_mb`. A mode that fails does not stop the others. */
bool survey_measure(survey *out, wf_device *device, uint32_t largest_mb);

/* In GB/s, from the 10th to the 90th percentile. All NaN if the cell was not measured. */
spread survey_rate(const survey_cell *cell, uint32_t size);

/* The index in `modes` of a wf_transfer that the device has. Every device has pageable and pinned.
 */
uint32_t survey_index(const survey *s, uint32_t transfer);

contest survey_contest(const survey *s, uint32_t direction, uint32_t size);

advice survey_advise(const survey *s);
