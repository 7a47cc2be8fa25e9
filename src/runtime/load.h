/* The steps that put a net on its device. */
#pragma once

#include "runtime/net.h"

/* Plans a graph as the net's own was planned. */
wf_status wf_net_schedule(const wf_net *net, const wf_graph *graph, wf_schedule *out,
                          wf_error *err);

/* Fills in `net->schedule`, which is empty, and `net->memory`. */
wf_status wf_net_plan(wf_net *net, const wf_graph *graph, wf_error *err);

/* The same for a new net, with its tuning or its timing. Only with `may_time` is anything run. */
wf_status wf_net_plan_as_asked(wf_net *net, const wf_model *model, bool may_time, wf_error *err);

/* Makes a new net ready to run. `source` may be NULL. */
wf_status wf_net_load(wf_net *net, const wf_model *model, wf_net *source, wf_error *err);

/* Frees all that it has on the device, and keeps the schedule. */
void wf_net_unload(wf_net *net);
void wf_clear_slots(wf_net *net);

/* Fills in `net->kernels`. If several fail, the error is that of the first in the schedule. */
wf_status wf_compile_kernels(wf_net *net, wf_error *err);

/* ---- upload.c ---- */

/* Bytes of the buffer through which the fills' array `index` goes to pack.cl. */
size_t wf_scratch_bytes(const wf_schedule *schedule, int index);

/* Allocates the constants, and fills them from `source` where it can, which may be NULL. */
wf_status wf_create_constants(wf_net *net, wf_net *source, wf_error *err);

/* Overwrites them from a schedule that equals the net's, once the work in flight has ended, and
 * sets `weights_mixed` if it stops part way. The caller holds `batches` exclusively. */
wf_status wf_replace_constants(wf_net *net, const wf_schedule *schedule, wf_error *err);

/* Copies them to the host, and back. The caller frees `*saved`, even after a failure. */
wf_status wf_save_constants(const wf_net *net, char **saved, wf_error *err);
wf_status wf_restore_constants(const wf_net *net, char *saved, wf_error *err);
