/* Small KataGo and Leela Zero files with seeded weights, to load and to break. */
#ifndef WF_TESTS_HOST_GO_SAMPLE_H
#define WF_TESTS_HOST_GO_SAMPLE_H

#include "base/text.h"

#define KATAGO_CHANNELS 6 /* of the trunk */

/* In `blocks`, "o" is ordinary, "g" pools, "(...)" nests, and "f" is a feed-forward block. "a" is
 * attention with learned RoPE, "x" with fixed RoPE and "n" with none: 4 heads of width 4, which
 * share 2 heads of keys and of values of width 3. */
typedef struct katago_options {
    const char *blocks;     /* see below */
    const char *activation; /* "MISH" unless stated */
    uint32_t version;
    bool binary, meta;
    enum {
        NORM_TIP,
        RMS_TIP,
        SPATIAL_TIP
    } tip;
    /* Makes the trunk's sums 2^gain times as large, and its norms undo that. */
    int gain;
    /* Each word has a label, such as "version" or "c1.dilation". The first word that has `label`
     * becomes `text`. */
    const char *label, *text;
} katago_options;

/* Release `chars` with free. */
wf_text katago_file(katago_options options);

/* Line `line`, counting from 1, becomes `text`; or goes if that is NULL. */
typedef struct leela_options {
    uint32_t board, channels, blocks, line;
    const char *text;
} leela_options;

wf_text leela_file(leela_options options);

/* Both free the file. The first requires the load to succeed, and the second to fail. */
wf_model *load_file(wf_text file);
wf_error refuse_file(wf_text file);

/* Seeded KataGo planes for one position, on a board of `rows` x `columns` in the corner of the
 * model's. The values on that board do not depend on the model's. */
void katago_planes(const wf_model *model, uint32_t rows, uint32_t columns, float *planes);

#endif
