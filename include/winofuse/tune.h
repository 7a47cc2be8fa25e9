/* Optional tuning: times other plans for a model on a device, and keeps the fastest in a file that
 * wf_net_create reads. */
#ifndef WINOFUSE_TUNE_H
#define WINOFUSE_TUNE_H

#include "winofuse.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum wf_trial_outcome {
    WF_TRIAL_START = 0,  /* the defaults, and then any other settings that the search starts at */
    WF_TRIAL_FASTER = 1, /* than the best so far, beyond noise; the search goes on from here */
    WF_TRIAL_NOT_FASTER = 2, /* or not by enough to tell */
    WF_TRIAL_REJECTED = 3    /* it did not build, did not fit, or gave wrong results */
} wf_trial_outcome;

typedef struct wf_tune_trial {
    const char *settings; /* such as "gemm=clblast clblast_mwg=128"; "" for the defaults */
    const char *reason;   /* why it was rejected, or else NULL */
    uint32_t outcome;     /* a wf_trial_outcome */
    double positions_per_s;
    double elapsed_seconds;
} wf_tune_trial;

/* Called on wf_tune's thread after each trial, which is valid during the call only. A result other
 * than 0 ends the search as if the time were up. */
typedef int (*wf_trial_fn)(void *user, const wf_tune_trial *trial);

/* Start from WF_TUNE_PARAMS_INIT. Zero is the default of every field but `size`. */
typedef struct wf_tune_params {
    size_t size; /* sizeof this struct in the caller's build */
    /* Default 60. The defaults are always timed, and a compiler is never interrupted, so the call
     * can take that much longer. */
    double seconds;
    const char *start; /* settings to start at; default: those of the tuning file, if it fits */
    wf_trial_fn trial;
    void *trial_user;
} wf_tune_params;

#define WF_TUNE_PARAMS_INIT                                                                        \
    { sizeof(wf_tune_params), 0, NULL, NULL, NULL }

/* Speeds are for batches of max_batch, from host memory to host memory. */
typedef struct wf_tune_result {
    size_t size; /* sizeof this struct in the caller's build */
    double untuned_positions_per_s;
    double start_positions_per_s;
    double best_positions_per_s; /* where the search ended, timed in turns with the defaults */
    uint64_t trials;
    uint32_t rejected;
    uint32_t finished;  /* 1 if nothing was left to try, else 0 */
    char settings[512]; /* those of the best; "" unless it beats the defaults beyond noise */
    char file[4096];    /* where they were written; "" if nowhere */
} wf_tune_result;

#define WF_TUNE_RESULT_INIT                                                                        \
    { sizeof(wf_tune_result), 0, 0, 0, 0, 0, 0, "", "" }

/* Tunes the options that `params` leaves at AUTO, and the kernels' shapes. Every plan must pass the
 * self-check. The result goes to `tuning_file`, or else into `cache_folder`, or with neither,
 * nowhere. A `tuning_file` that exists and is no tuning file is refused. It takes the memory of up
 * to three nets. `params` and `tune_params` may be NULL. Start `out` from WF_TUNE_RESULT_INIT. */
WF_API wf_status wf_tune(wf_device *device, const wf_model *model, const wf_net_params *params,
                         const wf_tune_params *tune_params, wf_tune_result *out, wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
