/* What pool.cl and reduce.cl compute. Both C and the kernels include this file. */
#ifndef WF_POOLING_H
#define WF_POOLING_H

/* As wf_pooling in src/graph/graph.h. */
#define POOL_MAX 0
#define POOL_MEAN 1
#define POOL_PADDED_MEAN 2
#define POOL_SIZED_MAX 3
#define POOL_SIZED_SQUARE 4

#define POOL_ROOT_MEAN_SQUARE 5 /* for channel_norm.cl */

#endif
