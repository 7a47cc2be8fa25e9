/* Random graphs and options on a device. For batches of several sizes:
 *   - every value is close to the reference's, over a workspace of NaN;
 *   - a position keeps its bits when its neighbours hold NaN, infinity or huge values;
 *   - it keeps them after a full batch of those;
 *   - the status is WF_NOT_FINITE just when some value is not finite.
 *
 *   test_random_results DEVICE large|small|tiny SEEDS [SECONDS]
 *
 * SEEDS is "7" or "1-100"; no seed is begun after SECONDS. "tiny" suits a simulator. */
#include "device/harness.h"
#include "properties/positions.h"

#include <stdio.h>

#define MAX_FAILURES 3
#define MAX_BATCH 300

/* Of any one value, relative to the largest of its output in that position, or to 1. */
#define FP32_TOLERANCE 1e-4
#define FP16_TOLERANCE 2e-2

typedef struct scale {
    const char *name;
    trial_limits limits;
    uint32_t rounds;
} scale;

static const scale scales[] = {{"large", {{256, 21, 5, 8}, MAX_BATCH, 5}, 6},
                               {"small", {{40, 12, 4, 4}, 40, 5}, 3},
                               {"tiny", {{18, 5, 2, 2}, 4, 5}, 1}};

static const scale *chosen;
static seed_range seeds;
static double stop_at = INFINITY, worst[2];

typedef struct batch {
    uint32_t count;
    uint8_t kinds[MAX_BATCH];
    float *outputs[WF_MAX_PORTS];
} batch;

typedef struct bench {
    trial t;
    positions p;
    wf_net *net;
} bench;

static void free_outputs(batch *b) {
    for (uint32_t i = 0; i < WF_MAX_PORTS; i++)
        free(b->outputs[i]);
}

static bool is_finite(const bench *s, const batch *b) {
    bool finite = true;
    for (uint32_t i = 0; i < s->net->output_count; i++)
        for (size_t at = 0; at < b->count * s->t.model->outputs[i].elements; at++)
            finite &= isfinite(b->outputs[i][at]) != 0;
    return finite;
}

static bool run_batch(const bench *s, batch *b) {
    char *inputs[WF_MAX_PORTS] = {NULL};
    for (uint32_t i = 0; i < s->net->input_count; i++) {
        size_t bytes = wf_net_input_bytes(s->net, i);
        inputs[i] = allocate(b->count, bytes);
        for (size_t seat = 0; seat < b->count; seat++)
            memcpy(inputs[i] + seat * bytes, s->p.inputs[i] + b->kinds[seat] * bytes, bytes);
    }
    for (uint32_t i = 0; i < s->net->output_count; i++)
        b->outputs[i] = allocate(b->count, wf_net_output_bytes(s->net, i));
    wf_error err;
    wf_status status = wf_net_run(s->net, b->count, (const void *const *)inputs, b->outputs, &err);
    for (uint32_t i = 0; i < WF_MAX_PORTS; i++)
        free(inputs[i]);
    bool good = status == (is_finite(s, b) ? WF_OK : WF_NOT_FINITE);
    if (!good)
        printf("a batch of %u: %s\n", b->count, status ? err.message : "not finite, in silence");
    return good;
}

static bool matches_reference(const bench *s, const batch *b, uint32_t output, uint32_t seat) {
    size_t count = s->t.model->outputs[output].elements;
    const float *got = b->outputs[output] + seat * count;
    const float *expected = s->p.expected[output] + b->kinds[seat] * count;
    bool half = s->net->schedule.half;
    float largest = 1;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(expected[i]));
    for (size_t i = 0; i < count; i++) {
        double error = fabsf(got[i] - expected[i]) / largest;
        if (!(error <= (half ? FP16_TOLERANCE : FP32_TOLERANCE))) {
            printf("seat %u of %u, output %u: value %zu of %zu is %g, not %g\n", seat, b->count,
                   output, i, count, got[i], expected[i]);
            return false;
        }
        worst[half] = error > worst[half] ? error : worst[half];
    }
    return true;
}

static bool is_right(const bench *s, const batch *b) {
    for (uint32_t i = 0; i < s->net->output_count; i++)
        for (uint32_t seat = 0; seat < b->count; seat++)
            if (!matches_reference(s, b, i, seat))
                return false;
    return true;
}

/* In the seats that the two batches fill alike. */
static bool same_bits(const bench *s, const batch *a, const batch *b, const char *when) {
    for (uint32_t i = 0; i < s->net->output_count; i++) {
        size_t count = s->t.model->outputs[i].elements;
        for (size_t at = 0; at < a->count * count; at++) {
            const float *before = &a->outputs[i][at], *after = &b->outputs[i][at];
            if (a->kinds[at / count] != b->kinds[at / count] || *before == *after)
                continue;
            printf("seat %zu of %u, output %u: value %zu of %zu went from %.9g to %.9g %s\n",
                   at / count, a->count, i, at % count, count, *before, *after, when);
            return false;
        }
    }
    return true;
}

static uint8_t spoilt_kind(dice *d) {
    return (uint8_t)between(d, ORDINARY_POSITIONS, POSITION_KINDS - 1);
}

static bool check_batch(bench *s, uint32_t count) {
    dice *d = &s->t.d;
    batch clean = {count}, mixed = {count}, spoilt = {s->t.params.max_batch}, again = {count};
    for (uint32_t seat = 0, odd = roll(d, 2); seat < count; seat++) {
        again.kinds[seat] = clean.kinds[seat] = (uint8_t)roll(d, ORDINARY_POSITIONS);
        mixed.kinds[seat] = seat % 2 == odd ? spoilt_kind(d) : clean.kinds[seat];
    }
    for (uint32_t seat = 0; seat < spoilt.count; seat++)
        spoilt.kinds[seat] = spoilt_kind(d);
    poison_workspace(s->net);
    bool good = run_batch(s, &clean) && is_right(s, &clean) && run_batch(s, &mixed) &&
                same_bits(s, &clean, &mixed, "between spoilt neighbours") &&
                run_batch(s, &spoilt) && run_batch(s, &again) &&
                same_bits(s, &clean, &again, "after a spoilt batch");
    free_outputs(&clean);
    free_outputs(&mixed);
    free_outputs(&spoilt);
    free_outputs(&again);
    return good;
}

static bool create_net(bench *s) {
    wf_error err;
    while (wf_net_create_with(device, s->t.model, &s->t.params, &s->t.overrides, &s->net, &err)) {
        if (!withdraw_refused(&s->t, &err)) {
            printf("no net: %s\n", err.message);
            return false;
        }
    }
    /* A kernel that does not compile must not hide behind a fallback. */
    return !strstr(wf_net_describe(s->net), "not using matrix");
}

static trial trial_for_device(uint32_t seed) {
    trial t = make_trial(seed, chosen->limits, &device->found.desc.caps);
    t.params.cache_folder = wf_user_cache_folder();
    t.params.transfer = roll(&t.d, WF_TRANSFER_NV_PINNED + 1);
    if (!has_transfer(t.params.transfer))
        t.params.transfer = WF_TRANSFER_AUTO;
    /* A simulator takes minutes to compile CLBlast. */
    if (chosen->rounds == 1)
        t.params.gemm = WF_GEMM_NATIVE;
    return t;
}

static bool check_seed(uint32_t seed) {
    bench s = {trial_for_device(seed)};
    s.p = make_positions(&s.t);
    bool good = create_net(&s);
    for (uint32_t round = 0, most = s.t.params.max_batch; good && round < chosen->rounds; round++)
        good = check_batch(&s, round ? between(&s.t.d, 1, 1 + (most - 1) / round) : most);
    if (!good) {
        print_trial(&s.t);
        printf("%s\nFAILED: seed %u\n", s.net ? wf_net_describe(s.net) : "", seed);
    }
    wf_net_destroy(s.net);
    free_positions(&s.p);
    wf_model_destroy(s.t.model);
    assert_guards_intact();
    return good;
}

static void random_graphs(void **state) {
    (void)state;
    uint32_t seed = seeds.first, failures = 0;
    for (; seed <= seeds.last && failures < MAX_FAILURES && wf_seconds() < stop_at; seed++) {
        printf("begin %u\n", seed); /* in case it crashes */
        fflush(stdout);
        failures += !check_seed(seed);
    }
    printf("%u seeds from %u, %u failed; worst error %.1e in fp32 and %.1e in fp16\n",
           seed - seeds.first, seeds.first, failures, worst[0], worst[1]);
    assert_int_equal(failures, 0);
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 3 && i < WF_COUNT(scales); i++)
        if (strcmp(argv[2], scales[i].name) == 0)
            chosen = &scales[i];
    if (!chosen || !parse_seeds(argv[3], &seeds)) {
        printf("usage: %s DEVICE large|small|tiny FIRST[-LAST] [SECONDS]\n", argv[0]);
        return 2;
    }
    int status = open_device(argv[1]);
    if (status)
        return status;
    if (argc > 4)
        stop_at = wf_seconds() + strtod(argv[4], NULL);
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs)};
    return close_device(cmocka_run_group_tests(tests, NULL, NULL));
}
