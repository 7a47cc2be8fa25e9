/* What the tuner may choose, and the names by which files and users know it. */
#pragma once

#include "runtime/net.h"

#define WF_MAX_KNOBS 32
#define WF_SETTINGS_BYTES 512 /* holds the text of any settings */

/* For each knob, the index of its value. Zero is "auto". */
typedef struct wf_settings {
    uint8_t at[WF_MAX_KNOBS];
} wf_settings;

/* With "auto"; 0 past the last knob. */
uint32_t wf_knob_values(uint32_t index);

/* Reads NAME=VALUE, any number of times, between spaces or commas. */
wf_status wf_settings_parse(const char *text, wf_settings *out, wf_error *err);

/* Leaves out the knobs that are "auto". */
void wf_settings_format(const wf_settings *settings, char out[WF_SETTINGS_BYTES]);

/* Sets those options of a net that its caller has left to us. Shapes are forced only on the plans
 * for the largest batches, as only those were timed. */
void wf_settings_apply(const wf_settings *settings, wf_net *net);

/* The least power of two that is not below the net's largest batch. */
uint32_t wf_batch_class(const wf_net *net);
