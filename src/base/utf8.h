/* Text from files and paths, which may be any bytes. The program uses this too, so it is inline. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Returns the length of the character at `text`, or 0 if it is malformed. */
static inline size_t wf_utf8_decode(const char *text, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)*text;
    *code = first;
    if (first < 0xc0 || first >= 0xf8)
        return first < 0x80;
    size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* Whether a terminal would obey it, or it breaks the line or turns the text around. */
static inline bool wf_is_control(uint32_t code) {
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Leaves one line of valid UTF-8: controls become spaces, and stray bytes question marks. */
static inline void wf_make_plain(char *text) {
    while (*text) {
        uint32_t code;
        size_t length = wf_utf8_decode(text, &code);
        if (length == 0)
            *text = '?';
        else if (wf_is_control(code))
            memset(text, ' ', length);
        text += length ? length : 1;
    }
}
