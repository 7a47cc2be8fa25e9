/* The most that a network and its file may be. docs/formats.md states the same numbers. */
#pragma once

#include <stdint.h>

/* Of a file, of what it unpacks to, and of an ONNX model's external weights. */
#define WF_MAX_FILE_BYTES ((uint64_t)4 << 30)
#define WF_MAX_GZIP_WRAPPERS 2 /* a web server may gzip a gzipped file */
/* Weights shrink a few times at best, and a bomb a thousand times. So at every point, a file may
 * have unpacked to the allowance plus this many times its bytes up to there. */
#define WF_MAX_GZIP_RATIO 32
#define WF_GZIP_ALLOWANCE_BYTES (4u << 20)

/* The bytes and steps that translating an ONNX model may take. fp16 weights are widened, and
 * copied a few times. */
#define WF_ONNX_ALLOWANCE_BYTES (256u << 20)
#define WF_MAX_ONNX_RATIO 24
#define WF_MAX_ONNX_NAMES (1u << 18) /* of tensors, and of nodes */

#define WF_MAX_NODES 65536
#define WF_MAX_LC0_BLOCKS 1024
#define WF_MAX_LC0_ENCODERS 256
#define WF_MAX_KATAGO_BLOCKS 1024 /* in the trunk, and in each nested block */
#define WF_MAX_KERNELS 2048       /* different ones; each takes about a second to compile */
#define WF_MAX_NESTING 8          /* of KataGo's blocks */

#define WF_MAX_CHANNELS 65536 /* that a convolution makes */
#define WF_MAX_LAYER_WEIGHTS (1u << 28)
#define WF_MAX_ELEMENTS (1u << 24) /* in one position's tensor */
#define WF_MAX_TOKENS 4096         /* the points of a board that attention reads */
#define WF_MAX_HEADS 4096
#define WF_MAX_HEAD_WIDTH 256
#define WF_MAX_SPAN 1024  /* a window's size, stride and padding */
#define WF_MAX_PORTS 8    /* inputs, and outputs */
#define WF_MAX_MOVES 1024 /* of wf_model_with_moves */
#define WF_MAX_BATCH 65536
