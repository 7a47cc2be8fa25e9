/* Changes to text that a change of bytes seldom makes: a size or count becomes an extreme one. */
#include "fuzz/parser.h"

#include <string.h>

#define DIGITS "0123456789"

static bool is_one_of(uint8_t c, const char *set) {
    return c && strchr(set, c);
}

/* The length of the whole number that stands alone at `at`, or 0. */
static size_t number_at(const uint8_t *data, size_t size, size_t at) {
    size_t end = at;
    if (at > 0 && !is_one_of(data[at - 1], " \n(="))
        return 0;
    while (end < size && is_one_of(data[end], DIGITS))
        end++;
    return end == size || is_one_of(data[end], " \n,)") ? end - at : 0;
}

static size_t change_number(uint8_t *data, size_t size, size_t room, uint64_t *random) {
    size_t start = 0, count = 0;
    for (size_t at = 0; at < size; at++)
        if (number_at(data, size, at) && below(random, ++count) == 0)
            start = at;
    char word[24];
    size_t length =
        (size_t)snprintf(word, sizeof word, "%llu", (unsigned long long)telling_number(0, random));
    size_t end = start + number_at(data, size, start);
    if (count == 0 || size - (end - start) + length > room)
        return size;
    memmove(data + start + length, data + end, size - end);
    memcpy(data + start, word, length);
    return size - (end - start) + length;
}

size_t mutate_text(uint8_t *data, size_t size, size_t room, uint64_t *random) {
    return below(random, 2) ? change_number(data, size, room, random)
                            : LLVMFuzzerMutate(data, size, room);
}
