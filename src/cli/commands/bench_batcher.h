/* Times a batcher, with threads that each send one position at a time. */
#ifndef WF_CLI_BENCH_BATCHER_H
#define WF_CLI_BENCH_BATCHER_H

#include "timing.h"

/* `batch` is the batcher's largest. It then times direct batches of the mean size. */
bool bench_batcher(session *s, const samples *inputs, const options *opts, uint32_t batch,
                   timing *out);

#endif
