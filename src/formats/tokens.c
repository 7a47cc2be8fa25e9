#include "formats/tokens.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define FULL_MANTISSA 100000000000000000u /* digits after these are below a double's precision */
#define HUGE_EXPONENT 1000

static bool is_space(uint8_t c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(uint8_t c) {
    return c >= '0' && c <= '9';
}

/* Brings WF_TOKEN_BYTES into view, or all that is left. Returns how many there are. */
static size_t look_ahead(wf_tokens *t) {
    if (wf_tokens_failed(t))
        return 0;
    size_t size = (uintptr_t)t->end - (uintptr_t)t->at;
    if (size >= WF_TOKEN_BYTES)
        return size;
    wf_source_skip(t->source, (uintptr_t)t->at - (uintptr_t)t->start);
    if (wf_source_peek(t->source, WF_TOKEN_BYTES, &t->start, &size, t->error) != WF_OK)
        return 0;
    t->at = t->start;
    t->end = t->start + size;
    return size;
}

static void fail_truncated(wf_tokens *t) {
    wf_tokens_fail(t, WF_INVALID, "the file is truncated: it stops after %llu bytes",
                   (unsigned long long)wf_source_offset(t->source));
}

int wf_tokens_skip_space(wf_tokens *t, bool newlines) {
    for (; look_ahead(t); t->at++)
        if (!is_space(*t->at) || (!newlines && *t->at == wf_tokens_newline(t)))
            return *t->at;
    return WF_END_OF_TEXT;
}

void wf_tokens_word(wf_tokens *t, char word[WF_TOKEN_BYTES]) {
    size_t length = 0;
    if (wf_tokens_skip_space(t, true) != WF_END_OF_TEXT)
        for (; t->at < t->end && !is_space(*t->at) && length < WF_TOKEN_BYTES - 1; t->at++)
            word[length++] = (char)(*t->at > ' ' && *t->at <= '~' ? *t->at : '?');
    word[length] = '\0';
    if (length == WF_TOKEN_BYTES - 1)
        wf_tokens_fail(t, WF_INVALID, "the word '%.20s...' is too long", word);
    if (!look_ahead(t))
        fail_truncated(t);
}

uint32_t wf_tokens_whole(wf_tokens *t) {
    char word[WF_TOKEN_BYTES];
    wf_tokens_word(t, word);
    uint64_t value = 0;
    const char *c = word;
    for (; is_digit((uint8_t)*c) && value <= UINT32_MAX; c++)
        value = 10 * value + (uint64_t)(*c - '0');
    if (*c || value > UINT32_MAX)
        wf_tokens_fail(t, WF_INVALID, "expected a whole number, not '%.40s'", word);
    return wf_tokens_failed(t) ? 0 : (uint32_t)value;
}

/* A decimal as it is read: its value is mantissa * 10^exponent. */
typedef struct decimal {
    const uint8_t *at, *end;
    uint64_t mantissa;
    int exponent;
} decimal;

static inline bool accept(decimal *d, uint8_t c) {
    bool found = d->at < d->end && *d->at == c;
    d->at += found;
    return found;
}

static inline bool accept_sign(decimal *d) {
    return !accept(d, '+') && accept(d, '-');
}

/* Says whether there were any. */
static inline bool accept_digits(decimal *d, bool fraction) {
    const uint8_t *first = d->at;
    for (; d->at < d->end && is_digit(*d->at); d->at++) {
        bool room = d->mantissa < FULL_MANTISSA;
        if (room)
            d->mantissa = 10 * d->mantissa + (*d->at - '0');
        d->exponent += !room - fraction;
    }
    return d->at > first;
}

static inline bool accept_exponent(decimal *d) {
    if (!accept(d, 'e') && !accept(d, 'E'))
        return true;
    decimal power = {d->at, d->end, 0, 0};
    bool negative = accept_sign(&power), found = accept_digits(&power, false);
    int size = power.mantissa < HUGE_EXPONENT ? (int)power.mantissa : HUGE_EXPONENT;
    d->exponent += negative ? -size : size;
    d->at = power.at;
    return found;
}

static inline double value_of(decimal d) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (d.exponent <= 0 && (size_t)-d.exponent < WF_COUNT(powers))
        return (double)d.mantissa / powers[-d.exponent];
    return d.mantissa ? (double)d.mantissa * pow(10, d.exponent) : 0;
}

static float refuse_number(wf_tokens *t) {
    char word[WF_TOKEN_BYTES];
    wf_tokens_word(t, word);
    wf_tokens_fail(t, WF_INVALID, "expected a finite number, not '%.40s'", word);
    return 0;
}

float wf_tokens_float(wf_tokens *t) {
    if (wf_tokens_skip_space(t, true) == WF_END_OF_TEXT)
        return refuse_number(t);
    decimal d = {t->at, t->end, 0, 0};
    bool negative = accept_sign(&d), digits = accept_digits(&d, false);
    if (accept(&d, '.'))
        digits |= accept_digits(&d, true);
    if (!digits || !accept_exponent(&d) || (d.at < d.end && !is_space(*d.at)) ||
        d.at - t->at >= WF_TOKEN_BYTES - 1)
        return refuse_number(t);
    double value = value_of(d);
    if (value > FLT_MAX)
        return refuse_number(t);
    t->at = d.at;
    return (float)(negative ? -value : value);
}

void wf_tokens_bytes(wf_tokens *t, void *data, size_t size) {
    t->binary = true;
    for (uint8_t *to = data; size > 0;) {
        size_t step = look_ahead(t);
        if (step == 0) {
            fail_truncated(t);
            return;
        }
        step = step < size ? step : size;
        memcpy(to, t->at, step);
        t->at += step;
        to += step;
        size -= step;
    }
}

void wf_tokens_drain(wf_tokens *t) {
    while (look_ahead(t))
        t->at = t->end;
}
