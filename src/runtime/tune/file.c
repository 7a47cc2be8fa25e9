#include "runtime/tune/file.h"

#include <errno.h>
#include <unistd.h>

#define MAGIC "winofuse-tuning"
#define FORMAT 1
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *const wf_tuning_keys[WF_TUNING_LINES] = {"device",  "network", "options",
                                                     "batches", "driver",  "settings"};

/* ---- The text ---- */

typedef struct span {
    const char *at;
    size_t length;
} span;

static bool is_blank(char c) {
    return (unsigned char)c <= ' ';
}

static span trimmed(span s) {
    while (s.length && is_blank(s.at[s.length - 1]))
        s.length--;
    while (s.length && is_blank(*s.at))
        s = (span){s.at + 1, s.length - 1};
    return s;
}

/* Cuts off what lies before the first of two characters. */
static span cut(span *rest, char one, char other) {
    span head = {rest->at, 0};
    while (head.length < rest->length && head.at[head.length] != one &&
           head.at[head.length] != other)
        head.length++;
    size_t taken = head.length + (head.length < rest->length);
    *rest = (span){rest->at + taken, rest->length - taken};
    return trimmed(head);
}

static bool is(span s, const char *word) {
    return s.length == strlen(word) && memcmp(s.at, word, s.length) == 0;
}

void wf_tuning_set(wf_tuning *tuning, wf_tuning_line line, const char *text, size_t length) {
    char *out = tuning->lines[line];
    span s = trimmed((span){text, length < WF_SETTINGS_BYTES ? length : WF_SETTINGS_BYTES - 1});
    for (size_t i = 0; i < s.length; i++)
        out[i] = (char)(is_blank(s.at[i]) ? ' ' : s.at[i]);
    out[s.length] = '\0';
}

static wf_status parse_heading(span line, wf_error *err) {
    if (!is(cut(&line, ' ', '\t'), MAGIC))
        return wf_fail(err, WF_INVALID, "it is no tuning file, which begins with '" MAGIC "'");
    line = trimmed(line);
    uint32_t format = 0;
    for (size_t i = 0; i < line.length; i++) {
        if (i == 9 || line.at[i] < '0' || line.at[i] > '9')
            return wf_fail(err, WF_INVALID, "its format is not a number");
        format = 10 * format + (uint32_t)(line.at[i] - '0');
    }
    if (format > FORMAT)
        return wf_fail(err, WF_UNSUPPORTED, "it has format %u, and winofuse %s reads up to %d",
                       format, wf_version(), FORMAT);
    return format ? WF_OK : wf_fail(err, WF_INVALID, "its format is missing");
}

static wf_status parse_line(span line, bool *seen, wf_tuning *out, wf_error *err) {
    span key = cut(&line, ' ', '\t');
    wf_tuning_line which = 0;
    while (which < WF_TUNING_LINES && !is(key, wf_tuning_keys[which]))
        which++;
    if (which == WF_TUNING_LINES)
        return wf_fail(err, WF_INVALID, "the key '%.*s' is unknown",
                       (int)(key.length < 32 ? key.length : 32), key.at);
    if (seen[which])
        return wf_fail(err, WF_INVALID, "'%s' is given twice", wf_tuning_keys[which]);
    if (line.length >= WF_SETTINGS_BYTES)
        return wf_fail(err, WF_INVALID, "it is longer than %d bytes", WF_SETTINGS_BYTES);
    seen[which] = true;
    wf_tuning_set(out, which, line.at, line.length);
    return WF_OK;
}

wf_status wf_tuning_parse(const char *data, size_t bytes, wf_tuning *out, wf_error *err) {
    size_t mark = strlen(BYTE_ORDER_MARK);
    mark = bytes >= mark && memcmp(data, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    span rest = {data + mark, bytes - mark};
    WF_TRY(parse_heading(cut(&rest, '\n', '\n'), err));
    if (bytes > WF_TUNING_MAX_BYTES)
        return wf_fail(err, WF_INVALID, "it is longer than %d bytes", WF_TUNING_MAX_BYTES);
    bool seen[WF_TUNING_LINES] = {false};
    for (uint32_t number = 2; rest.length; number++) {
        span line = cut(&rest, '\n', '\n');
        if (line.length && *line.at != '#' && parse_line(line, seen, out, err) != WF_OK) {
            wf_error_prefix(err, "line %u", number);
            return WF_INVALID;
        }
    }
    for (size_t i = 0; i < WF_TUNING_LINES; i++)
        if (!seen[i])
            return wf_fail(err, WF_INVALID, "it has no line '%s'", wf_tuning_keys[i]);
    return WF_OK;
}

void wf_tuning_format(const wf_tuning *tuning, wf_text *out) {
    wf_text_printf(out, MAGIC " %d\n# Written by winofuse %s.\n", FORMAT, wf_version());
    for (size_t i = 0; i < WF_TUNING_LINES; i++)
        wf_text_printf(out, "%s%s%s\n", wf_tuning_keys[i], *tuning->lines[i] ? " " : "",
                       tuning->lines[i]);
}

/* ---- The file ---- */

static wf_status read_file(const char *path, wf_tuning *out, wf_error *err) {
    char data[WF_TUNING_MAX_BYTES + 1];
    wf_file_info about;
    if (wf_file_inspect(path, true, &about) && !about.is_regular)
        return wf_fail(err, WF_INVALID, "it is not a plain file");
    FILE *file = wf_fopen(path, "rb");
    if (!file)
        return wf_fail(err, WF_IO, "%s", strerror(errno));
    size_t bytes = fread(data, 1, sizeof data, file);
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    return failure ? wf_fail(err, WF_IO, "%s", strerror(failure))
                   : wf_tuning_parse(data, bytes, out, err);
}

wf_status wf_tuning_read(const char *path, wf_tuning *out, wf_error *err) {
    wf_status status = read_file(path, out, err);
    if (status != WF_OK)
        wf_error_prefix(err, "tuning file %s", path);
    return status;
}

/* A link stays one, and the file that it points to is replaced. */
static bool write_file(const char *path, const wf_text *text, bool keep) {
    char real[WF_PATH_BYTES], unfinished[WF_PATH_BYTES];
    path = wf_real_path(path, real) ? real : path;
    int descriptor = wf_file_create_part(path, unfinished);
    if (descriptor < 0)
        return false;
    FILE *file = fdopen(descriptor, "wb");
    bool written = file && fputs(text->chars, file) >= 0 && fflush(file) == 0 &&
                   wf_file_sync(descriptor) && (!keep || wf_file_replace(unfinished, path));
    int failure = errno;
    (void)(file ? fclose(file) : close(descriptor));
    if (!written || !keep)
        wf_file_remove(unfinished);
    errno = failure;
    return written;
}

wf_status wf_tuning_write(const char *path, const wf_tuning *tuning, wf_error *err) {
    static const wf_tuning blank;
    wf_text text = {0};
    wf_tuning_format(tuning ? tuning : &blank, &text);
    wf_status status = WF_OK;
    if (text.failed)
        status = wf_fail(err, WF_NO_MEMORY, "out of memory for a tuning file");
    else if (!write_file(path, &text, tuning != NULL))
        status = wf_fail(err, WF_IO, "cannot write tuning file %s: %s", path, strerror(errno));
    free(text.chars);
    return status;
}
