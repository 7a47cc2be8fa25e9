/* Growing strings and lists. */
#pragma once

#include "base/base.h"

/* Start from zeroed memory. Once memory runs out, `failed` stays set and appending does nothing. */
typedef struct wf_text {
    char *chars; /* terminated; release it with free */
    size_t length, capacity;
    bool failed;
} wf_text;

void wf_text_append(wf_text *text, const char *chars, size_t length);
void wf_text_printf(wf_text *text, const char *format, ...) WF_PRINTF(2, 3);

/* Start from zeroed memory, and release `at` with free. */
#define WF_LIST(type)                                                                              \
    struct {                                                                                       \
        type *at;                                                                                  \
        uint32_t count;                                                                            \
    }

/* Yields false if memory ran out. */
#define wf_list_append(list, item)                                                                 \
    (wf_list_reserve(&(list)->at, (list)->count, sizeof(item)) &&                                  \
     ((list)->at[(list)->count++] = (item), true))

/* Makes room for one more item in the array that `*pointer` points to. */
bool wf_list_reserve(void *pointer, uint32_t count, size_t item_bytes);
