#include "options.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

const char *const precision_names[] = {"auto", "fp32", "fp16", "fp8", NULL};
const char *const sums_names[] = {"auto", "fp32", "fp16", NULL};
const char *const fusion_names[] = {"auto", "on", "off", NULL};
const char *const gemm_names[] = {"auto", "native", "clblast", "cublas", "half", NULL};
const char *const algorithm_names[] = {"auto", "direct", "winograd", "winograd1d", NULL};
const char *const matrix_names[] = {"auto",  "off",   "sm75", "sm80",  "sm90",
                                    "rdna3", "rdna4", "xmx8", "xmx16", NULL};
const char *const input_type_names[] = {"float32", "float16", "uint8", "packed", NULL};
const char *const wait_names[] = {"auto", "spin", "sleep", NULL};
const char *const self_check_names[] = {"on", "off", "fresh", NULL};
const char *const policy_head_names[] = {"vanilla", "optimistic", "soft", "opponent", NULL};
const char *const value_head_names[] = {"winner", "q", "st", NULL};
static const char *transfer_names[16]; /* the library's, filled in by options_parse */

typedef struct option option;

/* Stores `text` in `field`, whose type each parser knows. */
typedef bool (*option_parser)(const option *spec, const char *text, void *field);

struct option {
    const char *name;
    const char *placeholder; /* for the value, in the help */
    uint64_t commands;       /* command_id bits */
    option_parser parse;     /* NULL for a flag, which takes no value */
    size_t offset;           /* of the field in `options` */
    const char *help;
    const char *const *choices; /* for parse_choice */
    uint32_t largest;           /* for parse_count */
    const char *initial;        /* parsed before the command line */
};

static void describe_value(const option *spec, char *out, size_t size) {
    size_t used = (size_t)snprintf(out, size, "%s", spec->placeholder ? spec->placeholder : "");
    for (size_t i = 0; spec->choices && spec->choices[i] && used < size; i++)
        used += (size_t)snprintf(out + used, size - used, "%s%s", i ? "|" : "", spec->choices[i]);
}

static bool parse_text(const option *spec, const char *text, void *field) {
    (void)spec;
    *(const char **)field = text;
    return true;
}

static bool parse_tuning(const option *spec, const char *text, void *field) {
    return parse_text(spec, strcmp(text, "off") == 0 ? "" : text, field);
}

bool names_several_devices(const char *ids) {
    return strchr(ids, ',') || strcmp(ids, "all") == 0;
}

static bool parse_one_device(const option *spec, const char *text, void *field) {
    if (names_several_devices(text))
        return fail("%s takes one device here, not '%s'; only run and bench take several",
                    spec->name, text);
    return parse_text(spec, text, field);
}

static bool parse_choice(const option *spec, const char *text, void *field) {
    for (uint32_t i = 0; spec->choices[i]; i++) {
        if (strcmp(text, spec->choices[i]) == 0) {
            *(uint32_t *)field = i;
            return true;
        }
    }
    char choices[64];
    describe_value(spec, choices, sizeof choices);
    return fail("%s must be one of %s, not '%s'", spec->name, choices, text);
}

/* Reads a number from 1 to `largest` and moves past it. */
static bool scan_count(const char **text, uint32_t largest, uint32_t *out) {
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    unsigned long long value = strtoull(*text, &end, 10);
    *text = end;
    *out = (uint32_t)value;
    return value >= 1 && value <= largest;
}

static bool scan_char(const char **text, char wanted) {
    if (**text != wanted)
        return false;
    ++*text;
    return true;
}

static bool parse_count(const option *spec, const char *text, void *field) {
    const char *rest = text;
    if (!scan_count(&rest, spec->largest, field) || *rest)
        return fail("%s must be a whole number from 1 to %u, not '%s'", spec->name, spec->largest,
                    text);
    return true;
}

bool read_non_negative(const char *text, double *out) {
    char *end;
    *out = strtod(text, &end);
    return end != text && !*end && isfinite(*out) && *out >= 0;
}

static bool parse_non_negative(const option *spec, const char *text, void *field) {
    return read_non_negative(text, field) ||
           fail("%s must be a number, 0 or above, not '%s'", spec->name, text);
}

static bool parse_positive(const option *spec, const char *text, void *field) {
    return (read_non_negative(text, field) && *(double *)field > 0) ||
           fail("%s must be a number above 0, not '%s'", spec->name, text);
}

/* Reads FIRST, FIRST-LAST or FIRST-LAST:STEP. */
static bool scan_range(const char **text, uint32_t *first, uint32_t *last, uint32_t *step) {
    if (!scan_count(text, MAX_BATCH, first))
        return false;
    *last = *first;
    *step = 1;
    if (!scan_char(text, '-'))
        return true;
    if (!scan_count(text, MAX_BATCH, last) || *last < *first)
        return false;
    return !scan_char(text, ':') || scan_count(text, MAX_BATCH, step);
}

static bool parse_batches(const option *spec, const char *text, void *field) {
    batch_list *list = field;
    list->count = 0;
    const char *rest = text;
    do {
        uint32_t first, last, step;
        if (!scan_range(&rest, &first, &last, &step) || (*rest && *rest != ','))
            return fail("%s takes sizes from 1 to %d, as in 1,16,256 or 64-1024:32, not '%s'",
                        spec->name, MAX_BATCH, text);
        for (uint32_t size = first; size <= last; size += step) {
            if (list->count == MAX_BATCH_SIZES)
                return fail("%s lists more than %d sizes", spec->name, MAX_BATCH_SIZES);
            list->sizes[list->count++] = size;
        }
    } while (scan_char(&rest, ','));
    return true;
}

/* Reads HEIGHTxWIDTH, or one number for both. */
static bool parse_board(const option *spec, const char *text, void *field) {
    board *size = field;
    const char *rest = text;
    bool ok = scan_count(&rest, UINT16_MAX, &size->height);
    size->width = size->height;
    if (ok && scan_char(&rest, 'x'))
        ok = scan_count(&rest, UINT16_MAX, &size->width);
    return (ok && !*rest) || fail("%s takes HEIGHTxWIDTH, as in 19x19, not '%s'", spec->name, text);
}

static bool parse_input(const option *spec, const char *text, void *field) {
    word_list *list = field;
    const char *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1])
        return fail("%s takes NAME=FILE, as in planes=positions.npy, not '%s'", spec->name, text);
    size_t name_length = (size_t)(equals - text);
    for (uint32_t i = 0; i < list->count; i++)
        if (strncmp(list->words[i], text, name_length + 1) == 0)
            return fail("input '%.*s' is given twice", (int)name_length, text);
    if (list->count == COUNT(list->words))
        return fail("more than %zu inputs", COUNT(list->words));
    list->words[list->count++] = text;
    return true;
}

enum {
    ON_DEVICE = COMMAND_INFO | COMMAND_RUN | COMMAND_CHESS | COMMAND_BENCH | COMMAND_CHECK |
                COMMAND_TUNE | COMMAND_UCI,
    ON_POOL = COMMAND_RUN | COMMAND_BENCH,
    EVERYWHERE = ON_DEVICE | COMMAND_DEVICES | COMMAND_TRANSFERS
};

#define AT(field) offsetof(options, field)

static const option table[] = {
    {"--plan", NULL, COMMAND_INFO, NULL, AT(plan),
     .help = "compile for the device and print the passes"},
    {"--memory", NULL, COMMAND_INFO, NULL, AT(memory),
     .help = "print the memory that it needs on the device, without compiling"},
    {"--input", "NAME=F.npy", COMMAND_RUN, parse_input, AT(inputs),
     .help = "one for each input of the network"},
    {"--output", "DIR", COMMAND_RUN, parse_text, AT(output),
     .help = "folder for the outputs; made if missing"},
    {"--top", "N", COMMAND_CHESS, parse_count, AT(top), .help = "moves to list", .largest = 65536,
     .initial = "5"},
    {"--temperature", "T", COMMAND_CHESS, parse_positive, AT(temperature),
     .help = "divides the policy's logits", .initial = "1"},
    {"--temperature", "T", COMMAND_UCI, parse_non_negative, AT(temperature),
     .help = "0 plays the likeliest move, and 1 draws from the policy", .initial = "0"},
    {"--batch", "N", COMMAND_INFO | COMMAND_RUN | COMMAND_CHESS, parse_count, AT(params.max_batch),
     .help = "largest batch to plan for", .largest = MAX_BATCH},
    {"--batch", "N", COMMAND_TUNE, parse_count, AT(params.max_batch),
     .help = "the batch to tune for", .largest = MAX_BATCH, .initial = "256"},
    {"--batch", "LIST", COMMAND_BENCH, parse_batches, AT(batches),
     .help = "sizes, or ranges as in 64-1024:32; default 1,16,256, or half of --threads"},
    {"--batch", "LIST", COMMAND_CHECK, parse_batches, AT(batches),
     .help = "sizes, or ranges as in 64-1024:32", .initial = "1,7,32"},
    {"--seconds", "S", COMMAND_BENCH, parse_positive, AT(seconds),
     .help = "length of each measurement", .initial = "1"},
    {"--seconds", "S", COMMAND_TUNE, parse_positive, AT(seconds), .help = "the time to spend",
     .initial = "60"},
    {"--from", "NAME=VALUE,...", COMMAND_TUNE, parse_text, AT(from),
     .help = "settings to start at, in place of an earlier tuning's"},
    {"--threads", "N", COMMAND_BENCH, parse_count, AT(threads),
     .help = "send single positions from this many threads, through a batcher",
     .largest = MAX_THREADS},
    {"--deadline", "US", COMMAND_BENCH, parse_count, AT(deadline_us),
     .help = "microseconds that the batcher waits for a full batch; default 1000",
     .largest = 10000000},
    {"--profile", NULL, COMMAND_BENCH, NULL, AT(profile),
     .help = "time each pass against the device's ceilings"},
    {"--plot", "F.svg", COMMAND_BENCH, parse_text, AT(plot),
     .help = "draw speed against batch size"},
    {"--plot", "F.svg", COMMAND_TRANSFERS, parse_text, AT(plot), .help = "draw speed against size"},
    {"--largest", "MB", COMMAND_TRANSFERS, parse_count, AT(largest_mb),
     .help = "leave out larger sizes", .largest = 256, .initial = "256"},
    {"--full", NULL, COMMAND_TRANSFERS, NULL, AT(full),
     .help = "also list every mode at every size"},
    {"--batch", "N", COMMAND_TRANSFERS, parse_count, AT(params.max_batch),
     .help = "for NET; default 256", .largest = MAX_BATCH},
    {"--seconds", "S", COMMAND_TRANSFERS, parse_positive, AT(seconds),
     .help = "to time NET in each mode; default 1"},
    {"--report", NULL, COMMAND_CHECK, NULL, AT(report),
     .help = "also print all that a bug report needs, with no private paths"},
    {"--positions", "K", COMMAND_CHECK, parse_count, AT(positions),
     .help = "distinct positions; default 8, fewer for large networks", .largest = MAX_BATCH},
    {"--board", "HxW",
     COMMAND_INFO | COMMAND_BENCH | COMMAND_CHECK | COMMAND_TUNE | COMMAND_TRANSFERS, parse_board,
     AT(board), .help = "for a network that takes any board; KataGo's default is 19x19"},
    {"--device", "auto|reference|opencl:N|cuda:N", (ON_DEVICE | COMMAND_TRANSFERS) & ~ON_POOL,
     parse_one_device, AT(device), .help = "auto is the fastest; see 'winofuse devices'"},
    {"--device", "auto|all|reference|opencl:N|cuda:N", ON_POOL, parse_text, AT(device),
     .help = "auto is the fastest; a list such as opencl:0,cuda:0 shares the work"},
    {"--policy-head", NULL, ON_DEVICE, parse_choice, AT(policy_head),
     .help = "of a multi-head lc0 file", .choices = policy_head_names},
    {"--value-head", NULL, ON_DEVICE, parse_choice, AT(value_head),
     .help = "of a multi-head lc0 file", .choices = value_head_names},
    {"--precision", NULL, ON_DEVICE | COMMAND_TRANSFERS, parse_choice, AT(params.precision),
     .help = "of storage and operands", .choices = precision_names},
    {"--sums", NULL, ON_DEVICE, parse_choice, AT(params.sums),
     .help = "in the matrix instructions; auto is fp16 where that is faster",
     .choices = sums_names},
    {"--fusion", NULL, ON_DEVICE, parse_choice, AT(params.fusion),
     .help = "one pass between Winograd products, or several", .choices = fusion_names},
    {"--gemm", NULL, ON_DEVICE, parse_choice, AT(params.gemm),
     .help = "who computes the Winograd products", .choices = gemm_names},
    {"--algorithm", NULL, ON_DEVICE, parse_choice, AT(params.algorithm),
     .help = "for 3x3 convolutions", .choices = algorithm_names},
    {"--matrix", NULL, ON_DEVICE, parse_choice, AT(params.matrix),
     .help = "matrix instructions to use", .choices = matrix_names},
    {"--input-type", NULL, ON_DEVICE | COMMAND_TRANSFERS, parse_choice, AT(params.input_type),
     .help = "the form in which planes go to the device", .choices = input_type_names},
    {"--slots", "N", ON_DEVICE | COMMAND_TRANSFERS, parse_count, AT(params.slots),
     .help = "batches in flight", .largest = MAX_SLOTS},
    {"--transfer", NULL, ON_DEVICE, parse_choice, AT(params.transfer),
     .help = "how batches travel; see 'winofuse transfers'", .choices = transfer_names},
    {"--wait", NULL, ON_DEVICE, parse_choice, AT(params.wait),
     .help = "spinning is soonest, and sleeping leaves the core free", .choices = wait_names},
    {"--self-check", NULL, ON_DEVICE & ~(COMMAND_CHECK | COMMAND_TUNE), parse_choice,
     AT(params.self_check),
     .help = "compare with the reference at load; fresh ignores a cached verdict",
     .choices = self_check_names},
    {"--tuning", "F|off", ON_DEVICE & ~COMMAND_TUNE, parse_tuning, AT(params.tuning_file),
     .help =
         "a file from 'winofuse tune'; default: its own, or else a short timing at the first load"},
    {"--tuning", "F|off", COMMAND_TUNE, parse_tuning, AT(params.tuning_file),
     .help = "the file to write; default: one in the cache folder, which is then used"},
    {"--json", NULL, EVERYWHERE & ~COMMAND_UCI, NULL, AT(json), .help = "print one JSON object"},
    {"--help", NULL, EVERYWHERE, NULL, AT(help), .help = "print this help"},
};

static void *field_of(options *out, const option *spec) {
    return (char *)out + spec->offset;
}

static const option *find_option(command_id command, const char *name, size_t length) {
    for (size_t i = 0; i < COUNT(table); i++)
        if ((table[i].commands & command) && strlen(table[i].name) == length &&
            strncmp(table[i].name, name, length) == 0)
            return &table[i];
    return NULL;
}

/* Takes the option at argv[*at], and the next word too if that is its value. */
static bool take_option(options *out, command_id command, const char *command_name, char **argv,
                        int *at) {
    const char *word = strcmp(argv[*at], "-h") == 0 ? "--help" : argv[*at];
    size_t length = strcspn(word, "=");
    const option *spec = find_option(command, word, length);
    if (!spec)
        return fail("%s has no option %.*s; see 'winofuse %s --help'", command_name, (int)length,
                    word, command_name);
    const char *value = word[length] ? word + length + 1 : NULL;
    if (!spec->parse) {
        if (value)
            return fail("%s takes no value", spec->name);
        *(bool *)field_of(out, spec) = true;
        return true;
    }
    if (!value && argv[*at + 1] && strncmp(argv[*at + 1], "--", 2) != 0)
        value = argv[++*at];
    if (!value || !*value)
        return fail("%s needs a value", spec->name);
    return spec->parse(spec, value, field_of(out, spec));
}

bool options_parse(options *out, command_id command, const char *command_name, int argc,
                   char **argv) {
    *out = (options){.device = "auto", .params = WF_NET_PARAMS_INIT};
    out->params.input_type = INPUT_TYPE_UNSET;
    for (uint32_t i = 0; i + 1 < COUNT(transfer_names); i++)
        transfer_names[i] = wf_transfer_name(i);
    for (const option *spec = table; spec < table + COUNT(table); spec++)
        if ((spec->commands & command) && spec->initial &&
            !spec->parse(spec, spec->initial, field_of(out, spec)))
            return false;

    bool options_ended = false;
    for (int at = 0; at < argc && !out->help; at++) {
        const char *word = argv[at];
        if (options_ended || word[0] != '-' || !word[1]) {
            if (out->operand_count < MAX_OPERANDS)
                out->operands[out->operand_count] = word;
            out->operand_count++;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!take_option(out, command, command_name, argv, &at)) {
            return false;
        }
    }
    return true;
}

void options_print_help(command_id command) {
    const int column = 24;
    for (const option *spec = table; spec < table + COUNT(table); spec++) {
        if (!(spec->commands & command))
            continue;
        char value[64];
        describe_value(spec, value, sizeof value);
        int width = printf("  %s %s", spec->name, value);
        if (width + 2 > column) { /* the man page tells the help by two spaces before it */
            putchar('\n');
            width = 0;
        }
        printf("%*s%s", column - width, "", spec->help);
        if (spec->initial)
            printf("; default %s", spec->initial);
        putchar('\n');
    }
}

uint32_t batch_list_largest(const batch_list *list) {
    uint32_t largest = 0;
    for (uint32_t i = 0; i < list->count; i++)
        if (list->sizes[i] > largest)
            largest = list->sizes[i];
    return largest;
}
