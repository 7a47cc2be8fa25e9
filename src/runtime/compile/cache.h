/* A folder of binaries, each found by a text that holds all that shaped it. Nothing here can fail:
 * what cannot be read is a miss, and what cannot be written is dropped. Any number of threads and
 * processes may share a folder. */
#pragma once

#include "runtime/backend.h"

#define WF_CACHE_SUFFIX ".wfk"
#define WF_CACHE_MAX_BYTES ((uint64_t)256 << 20)

/* Leaves `out` alone on a miss. */
bool wf_cache_read(const char *folder, const char *key, wf_binary *out);

/* The same for an entry's file that is in memory. */
bool wf_cache_parse(const char *entry, size_t bytes, const char *key, wf_binary *out);

/* Makes the folder if need be, and drops the entries used longest ago to keep it within bounds. */
void wf_cache_write(const char *folder, const char *key, const wf_binary *binary);

/* Makes the folders that lead to a file of the cache, as far as it can. */
void wf_make_parents(char *path);
