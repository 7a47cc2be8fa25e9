#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The length of the multi-byte UTF-8 character at `text`, or 0 if it is malformed. */
static size_t utf8_length(const unsigned char *text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

static void put_quoted(const char *text) {
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        size_t length = *c < 0x80 ? 1 : utf8_length(c);
        if (length == 0)
            fputs("\\ufffd", stdout);
        else if (*c == '"' || *c == '\\')
            printf("\\%c", *c);
        else if (*c == '\n')
            fputs("\\n", stdout);
        else if (*c < 0x20)
            printf("\\u%04x", *c);
        else
            fwrite(c, 1, length, stdout);
        c += length ? length : 1;
    }
    putchar('"');
}

static void begin_item(json *out, const char *key) {
    if (out->depth > 0)
        printf("%s\n%*s", out->has_items ? "," : "", 2 * out->depth, "");
    if (key) {
        put_quoted(key);
        fputs(": ", stdout);
    }
    out->has_items = true;
}

static void begin_group(json *out, const char *key, char bracket) {
    begin_item(out, key);
    putchar(bracket);
    out->depth++;
    out->has_items = false;
}

static void end_group(json *out, char bracket) {
    out->depth--;
    if (out->has_items)
        printf("\n%*s", 2 * out->depth, "");
    putchar(bracket);
    if (out->depth == 0)
        putchar('\n');
    out->has_items = true;
}

void json_begin_object(json *out, const char *key) {
    begin_group(out, key, '{');
}

void json_end_object(json *out) {
    end_group(out, '}');
}

void json_begin_array(json *out, const char *key) {
    begin_group(out, key, '[');
}

void json_end_array(json *out) {
    end_group(out, ']');
}

void json_string(json *out, const char *key, const char *value) {
    begin_item(out, key);
    if (value)
        put_quoted(value);
    else
        fputs("null", stdout);
}

void json_number(json *out, const char *key, double value) {
    begin_item(out, key);
    if (isfinite(value))
        printf("%.9g", value);
    else
        fputs("null", stdout);
}

void json_integer(json *out, const char *key, uint64_t value) {
    begin_item(out, key);
    printf("%" PRIu64, value);
}

void json_bool(json *out, const char *key, bool value) {
    begin_item(out, key);
    fputs(value ? "true" : "false", stdout);
}
