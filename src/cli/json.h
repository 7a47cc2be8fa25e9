/* Writes one JSON object to stdout. `key` is NULL for the items of an array and for the top. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start from zero. */
typedef struct json {
    int depth;
    bool has_items; /* in the innermost open object or array */
} json;

void json_begin_object(json *out, const char *key);
void json_end_object(json *out);
void json_begin_array(json *out, const char *key);
void json_end_array(json *out);

/* NULL becomes null, and bytes that are not UTF-8 become U+FFFD. */
void json_string(json *out, const char *key, const char *value);

/* NaN and infinity become null. */
void json_number(json *out, const char *key, double value);

void json_integer(json *out, const char *key, uint64_t value);
void json_bool(json *out, const char *key, bool value);
