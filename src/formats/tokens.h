/* Words and decimal numbers from a source, whatever the locale. The first failure stays in `error`,
 * after which the content seems to have ended. */
#pragma once

#include "formats/source.h"

#define WF_TOKEN_BYTES 256 /* a longer word is a failure */
#define WF_END_OF_TEXT (-1)

/* Set `source` and `error`, and zero the rest. */
typedef struct wf_tokens {
    wf_source *source;
    wf_error *error;
    const uint8_t *start, *at, *end; /* the bytes last peeked at, and the place in them */
    bool binary;                     /* wf_tokens_bytes has been called */
    bool cr_lines;                   /* lines end in a CR alone */
} wf_tokens;

static inline bool wf_tokens_failed(const wf_tokens *t) {
    return t->error->status != WF_OK;
}

static inline int wf_tokens_newline(const wf_tokens *t) {
    return t->cr_lines ? '\r' : '\n';
}

/* Records the first failure only. */
#define wf_tokens_fail(t, status, ...)                                                             \
    (wf_tokens_failed(t) ? (void)0 : wf_error_set((t)->error, status, 0, __VA_ARGS__))

/* Skips white space, but no newline unless `newlines` is set. Returns the byte that follows. */
int wf_tokens_skip_space(wf_tokens *t, bool newlines);

/* These skip all white space first. Only a float may be the last thing in the content. */
void wf_tokens_word(wf_tokens *t, char word[WF_TOKEN_BYTES]);
uint32_t wf_tokens_whole(wf_tokens *t);
float wf_tokens_float(wf_tokens *t); /* finite */

/* The next `size` bytes as they are. */
void wf_tokens_bytes(wf_tokens *t, void *data, size_t size);

/* Reads to the end, where a gzip wrapper has its checksum. */
void wf_tokens_drain(wf_tokens *t);
