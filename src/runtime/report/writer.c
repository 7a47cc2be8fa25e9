#include "runtime/report/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BEFORE_PATHS " \t'\"(<[=:"
#define AFTER_PATHS "\":\n" /* folders' names may hold spaces, and all other punctuation */

static bool is_separator(char c) {
    return c == '/' || c == '\\';
}

/* The bytes of the folders of an absolute path that begins at `at`, or else 0. */
static size_t folder_bytes(const char *at) {
    size_t drive = at[0] && at[1] == ':' && (at[0] | 32) >= 'a' && (at[0] | 32) <= 'z' ? 2 : 0;
    if (!is_separator(at[drive]) || at[drive + 1] == ' ' || at[drive + 1] == '*' ||
        (at[drive + 1] == '/' && at[drive + 2] == ' '))
        return 0;
    size_t end = drive + strcspn(at + drive, AFTER_PATHS);
    while (!is_separator(at[end - 1]))
        end--;
    return end > drive + 1 ? end : 0;
}

/* An error's message is cleaned as a line must be. Longer lines are wrapped. */
static void flush(const wf_writer *writer, const char *indent, const char *text, size_t length) {
    wf_error line;
    wf_error_set(&line, WF_OK, 0, "%s%.*s", indent, (int)length, text);
    writer->write(writer->user, line.message);
}

void wf_write_text(const wf_writer *writer, const char *indent, const char *text) {
    char line[480];
    size_t length = 0;
    for (const char *at = text; at && *at; at++) {
        if (at == text || at[-1] == '\n' || strchr(BEFORE_PATHS, at[-1]))
            at += folder_bytes(at);
        if (!*at)
            break;
        if (*at != '\n')
            line[length++] = *at;
        if (*at == '\n' || length == sizeof line || (length > sizeof line - 64 && *at == ' ')) {
            flush(writer, indent, line, length);
            length = 0;
        }
    }
    if (length)
        flush(writer, indent, line, length);
}

void wf_write_line(const wf_writer *writer, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    wf_write_text(writer, "", text);
}

wf_status wf_write_built_text(const wf_writer *writer, wf_text *text, wf_error *err) {
    wf_write_text(writer, "", text->chars);
    free(text->chars);
    return text->failed ? wf_fail(err, WF_NO_MEMORY, "out of memory for a report") : WF_OK;
}
