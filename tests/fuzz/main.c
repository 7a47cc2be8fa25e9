/* usage: fuzz --parser=NAME [LIBFUZZER_OPTION...] FOLDER_OR_FILE...
 *        fuzz --parser=NAME --seeds=FOLDER
 * libFuzzer supplies main, and passes over options that start with two dashes. */
#include "base/utf8.h"
#include "fuzz/parser.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

/* Of CPU time, since libFuzzer's own limit is on the clock and so fails on a busy machine. The
 * sanitizers and the tracing make parsers up to 30 times as slow. */
#define SECONDS_PER_INPUT 30

static const parser *const parsers[] = {&lc0_parser,   &katago_parser, &leela_zero_parser,
                                        &onnx_parser,  &npy_parser,    &fen_parser,
                                        &cache_parser, &tuning_parser};
static const parser *chosen;
static const char *seed_folder;
static char scratch[PATH_MAX];

void insist_on_cause(wf_status status, const wf_error *err) {
    insist(err->status == status && *err->message);
    wf_error plain = *err;
    wf_make_plain(plain.message);
    insist(strcmp(plain.message, err->message) == 0);
}

void write_file(const char *path, const void *data, size_t size) {
    remove(path); /* some file systems flush a file that is cut short and written again */
    FILE *file = fopen(path, "wb");
    insist(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

void save_seed(const void *data, size_t size) {
    static int count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%d", seed_folder, count++);
    write_file(path, data, size);
}

static void remove_scratch(void) {
    DIR *folder = opendir(scratch);
    if (!folder)
        return;
    for (const struct dirent *file; (file = readdir(folder));)
        unlinkat(dirfd(folder), file->d_name, 0);
    closedir(folder);
    rmdir(scratch);
}

const char *scratch_folder(void) {
    if (!*scratch) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch, sizeof scratch, "%s/winofuse-fuzz-XXXXXX", parent ? parent : "/tmp");
        insist(mkdtemp(scratch));
        atexit(remove_scratch);
    }
    return scratch;
}

static const char *option(char **words, const char *prefix) {
    for (; *words; words++)
        if (strncmp(*words, prefix, strlen(prefix)) == 0)
            return *words + strlen(prefix);
    return NULL;
}

static void on_signal(int number) {
    if (number == SIGXCPU)
        raise(SIGUSR1); /* `ulimit -t` has run out: libFuzzer prints its counts and leaves */
    else
        abort();
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    const char *name = option(*argv, "--parser=");
    for (size_t i = 0; name && i < WF_COUNT(parsers); i++)
        if (strcmp(name, parsers[i]->name) == 0)
            chosen = parsers[i];
    if (!chosen) {
        for (size_t i = 0; i < WF_COUNT(parsers); i++)
            printf("%s\n", parsers[i]->name);
        exit(name ? 2 : 0);
    }
    seed_folder = option(*argv, "--seeds=");
    if (seed_folder) {
        insist(chosen->write_seeds);
        chosen->write_seeds();
        exit(0);
    }
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGXCPU, &action, NULL);
    sigaction(SIGPROF, &action, NULL);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS_PER_INPUT}, NULL);
    chosen->parse(data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t random = seed;
    return chosen->mutate && below(&random, 8) ? chosen->mutate(data, size, room, &random)
                                               : LLVMFuzzerMutate(data, size, room);
}
