/* Times a batcher, with threads that each send one position at a time. */
#pragma once

#include "timing.h"

/* `batch` is the batcher's largest. It then times direct batches of the mean size. */
bool bench_batcher(session *s, const samples *inputs, const options *opts, uint32_t batch,
                   timing *out);
