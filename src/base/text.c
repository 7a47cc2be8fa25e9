#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(wf_text *text, size_t more) {
    if (!text->failed && text->length + more >= text->capacity) {
        size_t capacity = 2 * (text->length + more) + 1;
        char *chars = realloc(text->chars, capacity);
        text->failed = !chars;
        if (chars) {
            text->chars = chars;
            text->capacity = capacity;
        }
    }
    return !text->failed;
}

void wf_text_append(wf_text *text, const char *chars, size_t length) {
    if (!reserve(text, length))
        return;
    memcpy(text->chars + text->length, chars, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

void wf_text_printf(wf_text *text, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    if (length >= 0 && reserve(text, (size_t)length)) {
        vsnprintf(text->chars + text->length, (size_t)length + 1, format, again);
        text->length += (size_t)length;
    }
    va_end(again);
    va_end(args);
}

bool wf_list_reserve(void *pointer, uint32_t count, size_t item_bytes) {
    if (count & (count - 1)) /* the capacity is the next power of two */
        return true;
    void *items;
    memcpy(&items, pointer, sizeof items);
    items = realloc(items, (count ? 2 * (size_t)count : 1) * item_bytes);
    if (items)
        memcpy(pointer, &items, sizeof items);
    return items != NULL;
}
