/* What the program says on stderr: errors, warnings and progress. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/os.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Prints one line, whatever characters the arguments hold. */
void report(const char *format, ...) WF_PRINTF(1, 2);

/* Reports and yields false. A function that returns false has reported why, so its callers add
 * nothing. A macro, so that static analysis sees the result. */
#define fail(...) (report(__VA_ARGS__), false)

typedef struct plain_text {
    char text[4096];
} plain_text;

/* A file's name with nothing in it that a terminal would obey. */
plain_text plain(const char *text);

/* Zeroed memory, even for a count of 0. Reports a failure. */
void *allocate(size_t count, size_t item_bytes);

/* Redraws the progress line if stderr is a terminal. A `total` of 0 shows the stage alone. */
void progress_show(const char *stage, uint64_t done, uint64_t total);

/* Erases the progress line. Call it before printing results. */
void progress_clear(void);
