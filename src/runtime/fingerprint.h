/* Hashes by which graphs, schedules and constants are told apart. */
#pragma once

#include "runtime/net.h"

/* As wf_hash, with other results, for large arrays. */
uint64_t wf_hash_quickly(uint64_t hash, const void *data, size_t bytes);

/* Of the structure and of every weight. */
uint64_t wf_hash_graph(const wf_graph *graph);

/* Of the kernels and the passes. */
uint64_t wf_hash_schedule(const wf_schedule *schedule);

/* Fills in the net's `structure`, `inputs`, `outputs` and `takes_moves`. */
wf_status wf_note_structure(wf_net *net, const wf_graph *graph, wf_error *err);
wf_status wf_check_structure(const wf_net *net, const wf_graph *graph, wf_error *err);

/* Whether two schedules differ in their fills' values at most. */
bool wf_same_schedule(const wf_schedule *a, const wf_schedule *b);

/* One for each constant. With the same weights, equal ones mean equal contents. */
void wf_fingerprint_constants(const wf_schedule *schedule, uint64_t *out);
