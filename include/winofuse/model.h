/* Networks as files describe them. winofuse.h includes this. */
#ifndef WINOFUSE_MODEL_H
#define WINOFUSE_MODEL_H

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Immutable, so any number of threads may share one. */
typedef struct wf_model wf_model;

/* One position's share of an input or output, in row-major order. */
typedef struct wf_tensor_info {
    const char *name;
    uint32_t rank;    /* 1: a vector. 2: rows, columns. 3: channels, height, width */
    uint32_t dims[3]; /* 1 past the rank */
    size_t elements;  /* the product of dims */
} wf_tensor_info;

/* What a KataGo file says beside its weights. docs/go.md tells how the multipliers turn the "score"
 * output into points. Files before version 13 get the values that they imply. */
typedef struct wf_katago_info {
    uint32_t version;                 /* of the model; 0 if this is no KataGo network */
    uint32_t pass_alive_with_suicide; /* 1 if planes 18 and 19 always take suicide for legal */
    double td_score_multiplier;
    double score_mean_multiplier;
    double score_stdev_multiplier;
    double lead_multiplier;
    double variance_time_multiplier;
    double shortterm_value_multiplier;
    double shortterm_score_multiplier;
} wf_katago_info;

typedef struct wf_model_info {
    const char *format;      /* "lc0", "katago", "leela-zero", "onnx" or "builder" */
    const char *description; /* one line: the tower and its heads */
    uint32_t input_count;
    uint32_t output_count;
    uint64_t parameters;
    uint64_t flops;              /* for one position, counting convolutions as direct ones */
    uint32_t chess_input_format; /* for wf_chess_encode; 0 if this is no chess network */
    uint32_t any_board;          /* 1 if wf_model_with_board can change the board, else 0 */
    wf_katago_info katago;
    uint64_t channels_last; /* 1 if that board is an input's first two dimensions, as in Keras */
} wf_model_info;

/* Reads a network file, gzipped or not. Its content decides the format, not its name. */
WF_API wf_status wf_model_load(const char *path, wf_model **out, wf_error *err);

/* The same for a file held in memory. `data` is not needed after the call. */
WF_API wf_status wf_model_load_memory(const void *data, size_t size, wf_model **out, wf_error *err);

/* Start from WF_LOAD_PARAMS_INIT. A multi-head lc0 file is run with one policy and one value head.
 * NULL means the first of each list; any other that the file lacks is WF_INVALID. */
typedef struct wf_load_params {
    size_t size;             /* sizeof this struct in the caller's build */
    const char *policy_head; /* "vanilla", "optimistic", "soft" or "opponent" */
    const char *value_head;  /* "winner", "q" or "st" */
} wf_load_params;

#define WF_LOAD_PARAMS_INIT                                                                        \
    { sizeof(wf_load_params), NULL, NULL }

/* The same two with choices. `params` may be NULL. */
WF_API wf_status wf_model_load_with(const char *path, const wf_load_params *params, wf_model **out,
                                    wf_error *err);
WF_API wf_status wf_model_load_memory_with(const void *data, size_t size,
                                           const wf_load_params *params, wf_model **out,
                                           wf_error *err);

/* Makes a network with seeded random weights. `spec` is a shape with options, such as the lc0 tower
 * "256x20-se32", the lc0 transformer "tf256x10-heads8" or the KataGo transformer
 * "go384x10-nested2"; or a published transformer's name, such as "bt4-1024x15". docs/formats.md
 * lists them all. */
WF_API wf_status wf_model_random(const char *spec, wf_model **out, wf_error *err);

/* The same network on another board: inputs and outputs change shape, and the weights are shared,
 * so this is cheap; only an ONNX model is translated again. Destroy both models, in either order. A
 * network without `any_board` accepts only the board that it has. KataGo's load with 19x19. */
WF_API wf_status wf_model_with_board(const wf_model *model, uint32_t height, uint32_t width,
                                     wf_model **out, wf_error *err);

/* The same network with only the outputs of these names, in this order. Layers that serve none of
 * them are not computed. The inputs stay, and the weights are shared as above. */
WF_API wf_status wf_model_with_outputs(const wf_model *model, const char *const *names,
                                       uint32_t count, wf_model **out, wf_error *err);

/* The same network, but only the legal moves' part of the policy leaves the device. It gains a last
 * input, "moves": for each position, `max_moves` floats that are indices into `output`, and -1 in
 * the unused places. `output`, or "policy" if that is NULL, becomes as long as that input. With a
 * `temperature` of 0 it has the moves' logits, and -1e9 in the unused places. Otherwise it has the
 * softmax of logits / temperature, and 0 there.
 *
 * `max_moves` is at most 1024, and `temperature` 0 or from 0.001 to 1000. A move that is neither
 * negative nor an index gives NaN, and so WF_NOT_FINITE. The weights are shared as above. */
WF_API wf_status wf_model_with_moves(const wf_model *model, const char *output, uint32_t max_moves,
                                     float temperature, wf_model **out, wf_error *err);

/* Nets made from the model stay usable. */
WF_API void wf_model_destroy(wf_model *model);

/* These results live as long as the model. An index out of range gives NULL. */
WF_API const wf_model_info *wf_model_get_info(const wf_model *model);
WF_API const wf_tensor_info *wf_model_input(const wf_model *model, uint32_t index);
WF_API const wf_tensor_info *wf_model_output(const wf_model *model, uint32_t index);

/* Writes one position of input `index`, as float32 in NCHW order: seeded values that resemble real
 * ones, for tests and benchmarks. Every wf_input_type holds them exactly. */
WF_API wf_status wf_model_sample(const wf_model *model, uint32_t index, uint32_t position,
                                 float *values, wf_error *err);

#ifdef __cplusplus
}
#endif

#endif
