#include "report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/utf8.h"

/* Narrower than any terminal in use: a line that wraps cannot be redrawn. */
enum {
    PROGRESS_COLUMNS = 72
};

static char progress_line[PROGRESS_COLUMNS + 1];

void report(const char *format, ...) {
    char line[2048];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    wf_make_plain(line);
    progress_clear();
    fprintf(stderr, "winofuse: %s\n", line);
}

plain_text plain(const char *text) {
    plain_text copy;
    snprintf(copy.text, sizeof copy.text, "%s", text);
    wf_make_plain(copy.text);
    return copy;
}

void *allocate(size_t count, size_t item_bytes) {
    void *memory = calloc(count ? count : 1, item_bytes ? item_bytes : 1);
    if (!memory)
        report("out of host memory for %zu items of %zu bytes", count, item_bytes);
    return memory;
}

void progress_show(const char *stage, uint64_t done, uint64_t total) {
    if (!isatty(STDERR_FILENO))
        return;
    char line[sizeof progress_line];
    if (total)
        snprintf(line, sizeof line, "%.40s: %" PRIu64 "%%", stage, done * 100 / total);
    else
        snprintf(line, sizeof line, "%.60s...", stage);
    if (strcmp(line, progress_line) == 0)
        return;
    fprintf(stderr, "\r%-*s", (int)strlen(progress_line), line);
    memcpy(progress_line, line, sizeof line);
}

void progress_clear(void) {
    if (!progress_line[0])
        return;
    fprintf(stderr, "\r%*s\r", (int)strlen(progress_line), "");
    progress_line[0] = '\0';
}
