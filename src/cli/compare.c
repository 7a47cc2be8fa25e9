#include "compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/finite.h"
#include "report.h"

typedef struct tally {
    const session *session;
    const samples *inputs;
    const expected *wanted;
    uint32_t batch;
    float *first_run[MAX_TENSORS]; /* one batch for each output */
    double squared_error[MAX_TENSORS];
    double squared_norm[MAX_TENSORS];
    bool repeatable;
} tally;

/* SplitMix64. */
static uint32_t random_below(uint64_t *state, uint32_t bound) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)(((bits ^ bits >> 31) >> 32) * bound >> 32);
}

/* Every sample once, shuffled, and then random ones that differ from their predecessor. */
static void draw_order(uint32_t *order, uint32_t length, uint32_t samples_count, uint64_t state) {
    for (uint32_t i = 0; i < samples_count; i++) {
        uint32_t other = random_below(&state, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (uint32_t i = samples_count; i < length; i++) {
        uint32_t next = order[i - 1] + 1 + random_below(&state, samples_count - 1);
        order[i] = next < samples_count ? next : next - samples_count;
    }
}

static bool evaluate(const tally *t, const uint32_t *order, wf_slot *slot) {
    for (uint32_t p = 0; p < t->batch; p++)
        samples_copy(t->inputs, order[p], 1, slot, p);
    wf_error err;
    return succeeded(wf_slot_submit(slot, t->batch, &err), &err) &&
           has_outputs(wf_slot_wait(slot, &err), &err);
}

static void add_errors(tally *t, uint32_t output, const uint32_t *order, const float *got) {
    size_t elements = wf_model_output(t->session->model, output)->elements;
    for (uint32_t p = 0; p < t->batch; p++) {
        const float *wanted = t->wanted->outputs.at[output] + order[p] * elements;
        for (size_t i = 0; i < elements; i++) {
            if (wf_both_masked(got[p * elements + i], wanted[i]))
                continue;
            double difference = (double)got[p * elements + i] - wanted[i];
            t->squared_error[output] += difference * difference;
            t->squared_norm[output] += (double)wanted[i] * wanted[i];
        }
    }
}

static size_t batch_bytes(const tally *t, uint32_t output) {
    return t->batch * wf_model_output(t->session->model, output)->elements * sizeof(float);
}

/* The second run takes another slot where there is one, which has seen other batches before. */
static bool compare_batch(tally *t, const uint32_t *order) {
    const session *s = t->session;
    wf_slot *first = s->slots[0], *second = s->slots[s->slot_count - 1];
    if (!evaluate(t, order, first))
        return false;
    for (uint32_t i = 0; i < MAX_TENSORS && t->first_run[i]; i++) {
        memcpy(t->first_run[i], wf_slot_output(first, i), batch_bytes(t, i));
        add_errors(t, i, order, t->first_run[i]);
    }
    if (!evaluate(t, order, second))
        return false;
    for (uint32_t i = 0; i < MAX_TENSORS && t->first_run[i]; i++)
        if (memcmp((const void *)t->first_run[i], (const void *)wf_slot_output(second, i),
                   batch_bytes(t, i)) != 0)
            t->repeatable = false;
    return true;
}

bool compare_batches(const session *s, const samples *inputs, const expected *wanted,
                     uint32_t batch, comparison *out) {
    tally t = {
        .session = s, .inputs = inputs, .wanted = wanted, .batch = batch, .repeatable = true};
    uint32_t length = (wanted->count + batch - 1) / batch * batch;
    uint32_t *order = allocate(length, sizeof *order);
    bool ok = order != NULL;
    for (uint32_t i = 0; ok && i < s->info->output_count; i++) {
        t.first_run[i] = allocate(batch_bytes(&t, i), 1);
        ok = t.first_run[i] != NULL;
    }
    if (ok)
        draw_order(order, length, wanted->count, batch);
    for (uint32_t first = 0; ok && first < length; first += batch)
        ok = compare_batch(&t, order + first);

    out->repeatable = t.repeatable;
    for (uint32_t i = 0; i < MAX_TENSORS; i++) {
        /* An output can be exactly zero, as moves left is after its ReLU. */
        bool exact = t.squared_error[i] == 0;
        out->errors[i] = exact ? 0 : sqrt(t.squared_error[i] / t.squared_norm[i]);
        free(t.first_run[i]);
    }
    free(order);
    return ok;
}
