/* The self-check: a net's own plans against the reference, and what to do if they differ. */
#pragma once

#include "runtime/net.h"

#define WF_MAX_SAMPLES 4

/* ---- answers.c ---- */

/* What the reference gives for a few of wf_model_sample's positions. Start with only `model` set.
 * One set serves every plan that is tried for the model. */
typedef struct wf_answers {
    const wf_model *model;
    uint32_t count;                                      /* 0 until they are computed */
    float *inputs[WF_MAX_PORTS], *outputs[WF_MAX_PORTS]; /* NCHW */
    /* What the root mean square of an output's error is measured against. */
    double scales[WF_MAX_SAMPLES][WF_MAX_PORTS];
    /* The part of that error which even fp32 cannot avoid, where a norm enlarges its rounding. */
    double noises[WF_MAX_SAMPLES][WF_MAX_PORTS];
    double peak; /* the largest magnitude in any tensor; infinite if one holds NaN */
    /* Of convolutions and dense layers: the least root mean square above 0 of their weights, inputs
     * and results, and the largest weight. */
    double faintest, largest_weight;
} wf_answers;

/* Does nothing the second time. Progress goes to the net; one that is loaded gets fewer samples. */
wf_status wf_answers_compute(wf_answers *answers, const wf_net *net, wf_error *err);
void wf_answers_clear(wf_answers *answers);

/* ---- self_check.c ---- */

/* Each value is the letter that stands for it in the cache. */
typedef enum wf_outcome {
    WF_UNCHECKED = 0,
    WF_PASSED = 'p',
    WF_WRONG = 'w',
    WF_OVERFLOWS = 'o', /* wrong, in fp16, and some values are too large or too small for that */
    WF_UNDECIDED = 'u'  /* the samples overflow even fp32 */
} wf_outcome;

typedef struct wf_verdict {
    wf_outcome outcome;
    bool cached;
    uint32_t output; /* the one that is wrong, unless the verdict is cached */
    char text[320];  /* goes on from "the self-check " */
} wf_verdict;

uint32_t wf_trial_batch(const wf_net *net, const wf_model *model);

/* Runs each plan of a net that is on its device. A mismatch is a verdict, not an error. A
 * loaded net runs just the samples, and its slots keep their contents; no batch may be running. */
wf_status wf_self_check_run(wf_net *net, wf_answers *answers, wf_verdict *out, wf_error *err);

/* Writes a batch of input `input` as the net takes it. `turn` changes the order of the samples. */
void wf_write_samples(const wf_net *net, const wf_answers *answers, uint32_t input, uint32_t batch,
                      uint32_t turn, void *out);

/* Runs each plan once, without looking at the results. Some drivers finish compiling, and find
 * their faults, only at the first launch. */
wf_status wf_warm_up(wf_net *net, wf_error *err);

/* Instructions that have never been run on their hardware by the project's own tests. */
static inline bool wf_matrix_needs_proof(uint32_t matrix) {
    return matrix != WF_MATRIX_OFF && !wf_ptx_level(matrix);
}

static inline bool wf_needs_proof(const wf_net *net) {
    return net->schedule.half && wf_matrix_needs_proof(net->schedule.matrix);
}

static inline bool wf_is_checked(const wf_net *net) {
    return !net->trusted && (net->params.self_check != WF_SELF_CHECK_OFF || wf_needs_proof(net));
}

/* ---- verdict.c ---- */

/* The error for a verdict that the net may not run with. */
wf_status wf_verdict_obey(const wf_net *net, const wf_verdict *verdict, wf_error *err);

typedef struct wf_verdict_key {
    char text[2048]; /* empty if the net has no cache */
} wf_verdict_key;

/* CLBlast has no call for its version, so the name, size and date of the loaded file stand in. */
void wf_identify_gemm(const wf_backend *backend, char *out, size_t size);

wf_verdict_key wf_verdict_key_of(const wf_net *net, const wf_graph *graph);

/* These two leave `out` alone on a miss. The second reads the contents of a cache's entry. */
bool wf_verdict_recall(const wf_net *net, const wf_verdict_key *key, wf_verdict *out);
bool wf_verdict_parse(const char *data, size_t bytes, wf_verdict *out);

void wf_verdict_keep(const wf_net *net, const wf_verdict_key *key, const wf_verdict *verdict);

/* ---- fallback.c ---- */

/* Gives up one thing that `asked` leaves to us, plans again, and warns of it. The net is unloaded.
 * False if nothing is left that could cure `cause`; a lack of memory then replaces that. */
bool wf_fall_back(wf_net *net, const wf_graph *graph, const wf_choices *asked, bool overflows,
                  wf_error *cause);

/* ---- load.c ---- */

/* Puts a planned net on its device and checks it, with no second try. Wrong results are an error.
 */
wf_status wf_net_try(wf_net *net, wf_net *source, wf_answers *answers, wf_verdict *verdict,
                     wf_error *err);
