/* What a device's batches cost, learned from those that it has run. */
#pragma once

#include <stdint.h>

#define WF_SIZE_CLASSES 17 /* batches of 1, 2, up to 4, up to 8, ... up to 65536 */

/* A GPU is a hundred times faster for each position in large batches than in small ones, so each
 * class of sizes has its own cost. Start from zero. */
typedef struct wf_speed {
    double position_s[WF_SIZE_CLASSES]; /* 0 if never measured */
    double best_position_s[WF_SIZE_CLASSES];
    double recent_positions, recent_s; /* sums that fade */
} wf_speed;

void wf_speed_record(wf_speed *speed, uint32_t batch, double seconds);

/* 0 if nothing is known. */
double wf_speed_predict_s(const wf_speed *speed, uint32_t batch);
double wf_speed_positions_per_s(const wf_speed *speed);

/* For an idle device that was passed over. Its cost drifts back to the best that it has shown, or
 * one slow spell would keep it from ever being measured again. */
void wf_speed_forgive(wf_speed *speed, uint32_t batch);
