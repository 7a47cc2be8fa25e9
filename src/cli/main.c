/* Picks the command, checks its usage, and turns its result into the exit status. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/program.h"
#include "commands/commands.h"
#include "report.h"

enum {
    EXIT_USAGE = 2
};

typedef struct command {
    command_id id;
    const char *name;
    const char *synopsis;
    uint32_t least_operands;
    uint32_t most_operands;
    bool (*run)(const options *opts);
    const char *summary;
} command;

static const command commands[] = {
    {COMMAND_DEVICES, "devices", "", 0, 0, command_devices,
     "List the devices, fastest first, and the one that auto picks"},
    {COMMAND_INFO, "info", " NET", 1, 1, command_info,
     "Describe a network, and with --plan its passes on a device"},
    {COMMAND_RUN, "run", " NET --input NAME=F.npy ... --output DIR", 1, 1, command_run,
     "Evaluate positions from .npy files and write DIR/NAME.npy for each output"},
    {COMMAND_CHESS, "chess", " NET \"FEN|startpos [moves e2e4 ...]\"", 2, 2, command_chess,
     "Print the likeliest legal moves and the value of a chess position"},
    {COMMAND_BENCH, "bench", " NET", 1, 1, command_bench,
     "Measure speed from host memory to host memory"},
    {COMMAND_CHECK, "check", " [NET]", 0, 1, command_check,
     "Compare a device with the reference; exit 1 on a mismatch"},
    {COMMAND_TRANSFERS, "transfers", " [NET]", 0, 1, command_transfers,
     "Compare pinned memory with pageable and the other transfer modes, and recommend one"},
    {COMMAND_TUNE, "tune", " NET", 1, 1, command_tune,
     "Time other plans for a network on a device, and keep the fastest"},
    {COMMAND_UCI, "uci", " NET", 1, 1, command_uci,
     "Be a UCI chess engine that plays the policy's move, with no search"},
};

static const char net_help[] =
    "NET is a network file, or demo, or a seeded random network such as random:256x20-se32\n"
    "or random:bt4-1024x15.\n";

static void print_overview(FILE *out) {
    fputs("Usage: winofuse COMMAND [OPTIONS]\n\n"
          "Runs residual convolution networks on OpenCL and CUDA devices.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(out, "  %s%s\n      %s\n", commands[i].name, commands[i].synopsis,
                commands[i].summary);
    fprintf(out,
            "\n%s'winofuse COMMAND --help' lists a command's options; 'winofuse --version' prints "
            "the version.\n"
            "Compiled kernels and tunings are kept in $XDG_CACHE_HOME/winofuse, or else in "
            "~/.cache/winofuse.\n"
            "Set WINOFUSE_CACHE to another folder, or to off.\n"
            "Exit status: 0 success, 1 failure, 2 wrong usage.\n",
            net_help);
}

static void print_command_help(const command *chosen) {
    printf("Usage: winofuse %s%s [OPTIONS]\n\n%s.\n%s\nOptions:\n", chosen->name, chosen->synopsis,
           chosen->summary, chosen->most_operands ? net_help : "");
    options_print_help(chosen->id);
}

static bool describes_a_net(const options *opts) {
    const wf_net_params *p = &opts->params;
    return p->max_batch || p->slots || p->precision || p->input_type != INPUT_TYPE_UNSET ||
           opts->board.height || opts->seconds > 0;
}

static bool check_usage(const command *chosen, const options *opts) {
    const char *problem = NULL;
    if (opts->operand_count < chosen->least_operands)
        problem = opts->operand_count ? "FEN is missing" : "NET is missing";
    else if (opts->operand_count > chosen->most_operands)
        problem = chosen->id == COMMAND_CHESS ? "too many arguments (put the FEN in quotes)"
                                              : "too many arguments";
    else if (chosen->id == COMMAND_RUN && opts->inputs.count == 0)
        problem = "--input is missing";
    else if (chosen->id == COMMAND_RUN && !opts->output)
        problem = "--output is missing";
    else if (chosen->id == COMMAND_TRANSFERS && !opts->operand_count && describes_a_net(opts))
        problem = "NET is missing, but an option is for it";
    else if (opts->deadline_us && !opts->threads)
        problem = "--deadline needs --threads";
    else if (opts->profile && names_several_devices(opts->device))
        problem = "--profile takes one device";
    if (problem)
        return fail("%s; usage: winofuse %s%s", problem, chosen->name, chosen->synopsis);
    return true;
}

static int run_command(const command *chosen, int argc, char **argv) {
    options opts;
    if (!options_parse(&opts, chosen->id, chosen->name, argc, argv))
        return EXIT_USAGE;
    if (opts.help) {
        print_command_help(chosen);
        return EXIT_SUCCESS;
    }
    if (!check_usage(chosen, &opts))
        return EXIT_USAGE;
    return chosen->run(&opts) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        printf("winofuse %s\n", wf_version());
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return run_command(&commands[i], argc - 2, argv + 2);
    report("'%s' is not a command%s; see 'winofuse --help'", name,
           name[0] == '-' ? " (options follow the command)" : "");
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    argv = wf_program_start(argc, argv);
    if (!argv) {
        report("cannot start: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    int status = dispatch(argc, argv);
    progress_clear();
    errno = EIO; /* stands when an earlier write failed and this flush has nothing to do */
    if (fflush(stdout) != 0 || ferror(stdout)) {
        report("cannot write the results: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
