#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/utf8.h"

static void put_quoted(const char *text) {
    putchar('"');
    while (*text) {
        uint32_t code;
        size_t length = wf_utf8_decode(text, &code);
        if (length == 0)
            fputs("\\ufffd", stdout);
        else if (code == '"' || code == '\\')
            printf("\\%c", *text);
        else if (code == '\n')
            fputs("\\n", stdout);
        else if (wf_is_control(code))
            printf("\\u%04x", code);
        else
            fwrite(text, 1, length, stdout);
        text += length ? length : 1;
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
