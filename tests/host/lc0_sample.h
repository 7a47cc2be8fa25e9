/* Small lc0 networks to load, edit and break. Field numbers are written out here and in the tests,
 * so that a mistake in the loader's own list shows. */
#ifndef WF_TESTS_HOST_LC0_SAMPLE_H
#define WF_TESTS_HOST_LC0_SAMPLE_H

#include "graph/model.h"
#include "host/pb_tree.h"

enum {
    CLASSICAL_POLICY = 1,
    CONVOLUTION_POLICY = 2,
    ATTENTION_POLICY = 3
};

enum {
    LINEAR16 = 1,
    FLOAT16 = 2,
    BFLOAT16 = 3,
    FLOAT32 = 4
};

/* Widths. The tower has 2 blocks of 3 filters unless the options say otherwise. */
#define SAMPLE_SE 2
#define SAMPLE_HIDDEN 5
#define SAMPLE_EMBEDDING 4
#define SAMPLE_DEPTH 6   /* of queries and keys; encoders have 2 heads */
#define SAMPLE_SMOLGEN 3 /* its compression's channels, and its first layer's outputs */

/* Options that differ only in `encoding` or `multi_head` give the same weights. */
typedef struct sample_options {
    uint32_t policy;
    uint32_t encoding; /* 0 leaves the field out */
    uint32_t encoders;
    size_t filters, blocks;
    bool se, mish, wdl, moves_left, multi_head;
    /* A transformer has `blocks` encoders of width `filters`, gates and the label 7. */
    bool transformer, dense_embedding, smolgen;
} sample_options;

pb_tree *sample_net(sample_options options);
byte_string sample_file(sample_options options);

/* Replaces the Layer at `path` with float32 values; NULL gives `count` times 0.25. */
void sample_set_tensor(pb_tree *net, const char *path, const float *values, size_t count);

/* Both destroy the tree. The first requires the load to succeed, and the second to fail. */
wf_model *sample_load(pb_tree *net);
wf_error sample_refusal(pb_tree *net);

/* Requires the same operations with weights within `tolerance`, and destroys `model`. */
void check_same_model(wf_model *model, const wf_model *expected, double tolerance);

#endif
