/* The command line after the command's name. */
#pragma once

#include <stdbool.h>
#include <winofuse/winofuse.h>

#include "graph/limits.h"

enum {
    MAX_OPERANDS = 2,
    MAX_TENSORS = 16, /* inputs, or outputs, of one model */
    MAX_SLOTS = 64,
    MAX_BATCH = WF_MAX_BATCH,
    DEFAULT_BATCH = 256,
    DEFAULT_SLOTS = 2,
    MAX_THREADS = 4096,
    MAX_BATCH_SIZES = 4096
};

/* Bits, so that an option can name all the commands that take it. */
typedef enum command_id {
    COMMAND_DEVICES = 1,
    COMMAND_INFO = 2,
    COMMAND_RUN = 4,
    COMMAND_CHESS = 8,
    COMMAND_BENCH = 16,
    COMMAND_CHECK = 32,
    COMMAND_TRANSFERS = 64,
    COMMAND_TUNE = 128,
    COMMAND_UCI = 256
} command_id;

/* In options.params.input_type when --input-type is absent: each command has its own default. */
#define INPUT_TYPE_UNSET UINT32_MAX

typedef struct batch_list {
    uint32_t count;
    uint32_t sizes[MAX_BATCH_SIZES];
} batch_list;

typedef struct board {
    uint32_t height, width;
} board;

typedef struct word_list {
    uint32_t count;
    const char *words[MAX_TENSORS];
} word_list;

/* Strings point into argv. A count that is 0 was not given. */
typedef struct options {
    const char *operands[MAX_OPERANDS];
    uint32_t operand_count; /* all that were given, even past MAX_OPERANDS */
    const char *device;
    wf_net_params params;
    uint32_t policy_head, value_head;
    board board;
    batch_list batches;
    word_list inputs; /* each NAME=FILE */
    const char *output;
    const char *plot;
    const char *from;
    uint32_t top;
    uint32_t positions;
    uint32_t threads;
    uint32_t deadline_us;
    uint32_t largest_mb;
    double temperature;
    double seconds;
    bool plan;
    bool memory;
    bool profile;
    bool full;
    bool report;
    bool json;
    bool help;
} options;

/* The words for the library's enumerations, indexed by value and ended by NULL. */
extern const char *const precision_names[];
extern const char *const fusion_names[];
extern const char *const gemm_names[];
extern const char *const algorithm_names[];
extern const char *const sums_names[];
extern const char *const matrix_names[];
extern const char *const input_type_names[];
extern const char *const wait_names[];
extern const char *const self_check_names[];
extern const char *const policy_head_names[];
extern const char *const value_head_names[];

/* False means wrong usage. */
bool options_parse(options *out, command_id command, const char *command_name, int argc,
                   char **argv);

/* Whether the whole text is a finite number that is not negative. It reports nothing. */
bool read_non_negative(const char *text, double *out);

void options_print_help(command_id command);

/* Whether --device is a list, or "all". */
bool names_several_devices(const char *ids);

uint32_t batch_list_largest(const batch_list *list);
