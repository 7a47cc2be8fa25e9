#include "formats/detect.h"

#include "formats/protobuf.h"

#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"

#define LC0_MAGIC_FIELD "\x0d\xc0\x01\x00\x00"
#define UTF16                                                                                      \
    "UTF-16 text, as Windows PowerShell's > writes; save it as UTF-8, or download it again"

typedef struct signature {
    const char *bytes;
    size_t size;
    size_t offset;
    const char *what;
} signature;

#define SIGNATURE(offset, bytes, what)                                                             \
    { bytes, sizeof(bytes) - 1, offset, what }

static const signature foreign_signatures[] = {
    SIGNATURE(0, "version https://git-lfs",
              "a Git LFS pointer, not the network; fetch that with 'git lfs pull'"),
    SIGNATURE(0, "PK\x03\x04", "a zip archive (or a PyTorch checkpoint), not a network file"),
    SIGNATURE(0, "\x93NUMPY", "a NumPy .npy array, not a network"),
    SIGNATURE(0, "\xfd\x37\x7a\x58\x5a\x00", "compressed with xz; unpack it first"),
    SIGNATURE(0, "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    SIGNATURE(4, "1AY&SY", "compressed with bzip2; unpack it first"),
    SIGNATURE(0, "7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it first"),
    SIGNATURE(0, "\xff\xfe", UTF16),
    SIGNATURE(0, "\xfe\xff", UTF16),
    SIGNATURE(257, "ustar", "a tar archive; unpack it first"),
    SIGNATURE(0, "\177ELF", "a program or a library, not a network"),
};

static const char *match_signature(const uint8_t *head, size_t size) {
    for (size_t i = 0; i < WF_COUNT(foreign_signatures); i++) {
        const signature *s = &foreign_signatures[i];
        if (size >= s->offset + s->size && memcmp(head + s->offset, s->bytes, s->size) == 0)
            return s->what;
    }
    return NULL;
}

/* Moves past a run of characters from `set`, and says whether there was one. */
static bool skip_run(const char **text, const char *set) {
    size_t length = strspn(*text, set);
    *text += length;
    return length > 0;
}

static bool is_html(const char *text) {
    static const char *const openings[] = {"<!doctype html", "<html", "<head", "<body", "<!--"};
    skip_run(&text, BLANKS);
    for (size_t i = 0; i < WF_COUNT(openings); i++)
        if (strncasecmp(text, openings[i], strlen(openings[i])) == 0)
            return true;
    return false;
}

/* A name is whatever lies between blanks, but for control characters. */
static bool skip_name(const char **text) {
    const char *start = *text;
    while ((unsigned char)**text > ' ' && **text != '\177')
        ++*text;
    return *text > start;
}

/* A name, then the version and the widths of the two inputs. */
static bool is_katago(const char *text) {
    skip_run(&text, BLANKS);
    if (!skip_name(&text))
        return false;
    for (int i = 0; i < 3; i++)
        if (!skip_run(&text, BLANKS) || !skip_run(&text, DIGITS))
            return false;
    return skip_run(&text, BLANKS) && skip_name(&text);
}

/* Moves past blanks and one line's end, which may be a CR alone, and says whether there was one. */
static bool skip_line_end(const char **text) {
    size_t blanks = strspn(*text, " \t\r");
    bool newline = (*text)[blanks] == '\n', found = newline || memchr(*text, '\r', blanks);
    *text += blanks + newline;
    return found;
}

/* The version, alone on its line, then weights. A KataGo model whose name is a number has a lone
 * whole number there. */
static bool is_leela_zero(const char *text) {
    if (!skip_run(&text, DIGITS) || !skip_line_end(&text))
        return false;
    skip_run(&text, " \t");
    if (!strspn(text, DIGITS "+-."))
        return false;
    skip_run(&text, DIGITS);
    return !skip_line_end(&text);
}

static bool is_text(const uint8_t *head, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (head[i] == 0 || (head[i] < ' ' && !strchr(BLANKS, head[i])))
            return false;
    return true;
}

/* A small ir_version in field 1, then another of ModelProto's first fields. */
static bool is_onnx(const uint8_t *head, size_t size) {
    wf_pb_header first, second;
    return wf_pb_parse_header(head, size, &first) == WF_PB_PARSED && first.number == 1 &&
           first.wire == WF_PB_VARINT && first.value < 64 &&
           wf_pb_parse_header(head + first.header_bytes, size - first.header_bytes, &second) ==
               WF_PB_PARSED &&
           second.number >= 2 && second.number <= 8;
}

/* Writers put the magic number first. */
static bool starts_like_lc0(const uint8_t *head, size_t size) {
    size_t magic_size = sizeof LC0_MAGIC_FIELD - 1;
    return size >= magic_size && memcmp(head, LC0_MAGIC_FIELD, magic_size) == 0;
}

static wf_status refuse_foreign(const uint8_t *head, size_t size, const char *text, wf_error *err) {
    const char *what = match_signature(head, size);
    if (what)
        return wf_fail(err, WF_INVALID, "this is %s", what);
    if (is_html(text))
        return wf_fail(err, WF_INVALID,
                       "this is an HTML page, not a network; download the file that it links to");
    if (is_text(head, size))
        return wf_fail(err, WF_INVALID, "this is a text file, not a network");
    return WF_OK;
}

wf_status wf_format_detect(const uint8_t *head, size_t size, wf_format *out, wf_error *err) {
    if (size == 0)
        return wf_fail(err, WF_INVALID, "the file is empty");
    char text[WF_DETECT_BYTES + 1];
    size = size < WF_DETECT_BYTES ? size : WF_DETECT_BYTES;
    memcpy(text, head, size);
    text[size] = '\0';
    /* Protobuf fields may come in any order, so only the loader can rule lc0 out. */
    *out = is_onnx(head, size)   ? WF_FORMAT_ONNX
           : is_leela_zero(text) ? WF_FORMAT_LEELA_ZERO
           : is_katago(text)     ? WF_FORMAT_KATAGO
                                 : WF_FORMAT_LC0;
    if (*out != WF_FORMAT_LC0 || starts_like_lc0(head, size))
        return WF_OK;
    return refuse_foreign(head, size, text, err);
}
