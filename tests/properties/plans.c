/* The planner alone, on random graphs and options, for devices that are not there.
 *
 *   test_random_plans [SEEDS]     "7" or "1-100" */
#include "host/check.h"
#include "plan/families/linear.h"
#include "properties/trial.h"
#include "support/caps.h"

#include <stdio.h>

#define KB 1024
#define MAX_FAILURES 3

/* Leaves a function that says whether a property holds. */
#define expect(condition, ...)                                                                     \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf(__VA_ARGS__);                                                                   \
            printf(": not %s\n", #condition);                                                      \
            return false;                                                                          \
        }                                                                                          \
    } while (0)

static seed_range seeds = {1, 2000};

static wf_caps random_caps(uint32_t seed) {
    static const uint32_t matrix_kb[WF_MATRIX_LAST + 1][2] = {
        [WF_MATRIX_SM75] = {63, 64}, [WF_MATRIX_SM80] = {98, 163}, [WF_MATRIX_SM90] = {226, 227}};
    dice d = {~(uint64_t)seed};
    uint32_t matrix = chance(&d, 40) ? WF_MATRIX_OFF : between(&d, WF_MATRIX_SM75, WF_MATRIX_SM90);
    if (chance(&d, 10))
        matrix = between(&d, WF_MATRIX_RDNA3, WF_MATRIX_LAST);
    uint32_t gemm = one_of(&d, 0, WF_GEMM_CLBLAST, WF_GEMM_CUBLAS), units = between(&d, 1, 150);
    wf_caps caps = imagined_caps(matrix, gemm, units, matrix_kb[matrix][roll(&d, 2)] * KB, 1024);
    caps.overlaps_launches = chance(&d, 50) && matrix == WF_MATRIX_SM90;
    caps.most_accumulators = one_of(&d, 0, 64, 128);
    caps.own_gemm_wins = chance(&d, 50);
    caps.has_fp8 = wf_ptx_level(matrix) >= 80;
    if (wf_ptx_level(matrix))
        return caps;
    caps.local_bytes = one_of(&d, 16, 32, 48, 64) * KB;
    caps.max_group = one_of(&d, 256, 1024);
    if (matrix != WF_MATRIX_OFF)
        return caps;
    caps.max_group = one_of(&d, 64, 128, 192, 256, 1024);
    caps.max_buffer_bytes = (uint64_t)one_of(&d, 16, 128, 2048) * KB * KB;
    caps.cpu_vector = one_of(&d, 0, 0, 0, 0, 1, 4, 8, 16);
    return caps;
}

static bool kernels_fit(const wf_schedule *s, const wf_caps *caps) {
    for (const wf_kernel_spec *k = s->kernels.at; k < s->kernels.at + s->kernels.count; k++) {
        expect(k->group && k->group <= caps->max_group, "%s %s", k->name, k->defines);
        expect(k->local_bytes <= caps->local_bytes, "%s %s", k->name, k->defines);
        expect(strlen(k->defines) < sizeof k->defines - 1, "%s %s", k->name, k->defines);
    }
    return true;
}

static bool memory_fits(const wf_schedule *s, const wf_caps *caps) {
    for (uint32_t i = 0; i < s->buffers.count; i++)
        expect(s->buffers.at[i] && s->buffers.at[i] <= caps->max_buffer_bytes, "buffer %u", i);
    for (uint32_t i = 0; i < s->constants.count; i++) {
        size_t bytes = s->constants.at[i].bytes;
        expect(bytes && bytes <= caps->max_buffer_bytes, "constant %u", i);
    }
    for (uint32_t i = 0; i < s->fills.count; i++) {
        const wf_fill *f = &s->fills.at[i];
        size_t least = !f->groups                    ? f->bytes[0]
                       : f->kernel == s->pack_kernel ? (size_t)2 * f->packing.items
                                                     : f->bytes[0] / sizeof(float);
        expect(f->data[0] && f->constant < s->constants.count &&
                   f->offset_bytes + least <= s->constants.at[f->constant].bytes,
               "a fill of constant %u", f->constant);
    }
    return true;
}

static bool pass_is_whole(const wf_schedule *s, const wf_graph *graph, const wf_pass *pass,
                          uint32_t batch) {
    const uint32_t counts[] = {[WF_ARG_BUFFER] = s->buffers.count,
                               [WF_ARG_CONSTANT] = s->constants.count,
                               [WF_ARG_INPUT] = graph->input_count,
                               [WF_ARG_OUTPUT] = graph->output_count};
    wf_grid grid = pass->grid;
    expect(pass->kernel < s->kernels.count ||
               (pass->kernel == WF_VENDOR_GEMM && s->uses_vendor_gemm),
           "%s", pass->name);
    expect(grid.per_position && grid.per_group && grid.copies, "%s", pass->name);
    expect((uint64_t)batch * grid.per_position + grid.per_group <= UINT32_MAX, "%s", pass->name);
    expect(pass->args[WF_MAX_ARGS - 1].kind == WF_ARG_END, "%s", pass->name);
    for (const wf_arg *arg = pass->args; arg->kind != WF_ARG_END; arg++)
        if (arg->kind >= WF_ARG_BUFFER && arg->kind <= WF_ARG_OUTPUT)
            expect(arg->value < counts[arg->kind], "%s, argument %td", pass->name,
                   arg - pass->args);
    return true;
}

static bool takes(const wf_pass *pass, wf_arg_kind kind, uint32_t value) {
    for (const wf_arg *arg = pass->args; arg->kind != WF_ARG_END; arg++)
        if (arg->kind == kind && arg->value == value)
            return true;
    return false;
}

static bool plan_is_whole(const wf_schedule *s, const wf_graph *graph, const wf_plan *plan) {
    for (uint32_t i = 0; i < plan->passes.count; i++)
        if (!pass_is_whole(s, graph, &plan->passes.at[i], plan->max_batch))
            return false;
    for (uint32_t output = 0; output < graph->output_count; output++) {
        uint32_t writers = 0;
        for (const wf_pass *pass = plan->passes.at; pass < plan->passes.at + plan->passes.count;
             pass++)
            writers += takes(pass, WF_ARG_OUTPUT, output) && takes(pass, WF_ARG_ALARM, 0);
        expect(writers == 1, "output %u", output);
    }
    return true;
}

static const wf_fill *next_fill(const wf_schedule *s, uint32_t constant, const wf_fill *from) {
    while (from < s->fills.at + s->fills.count && from->constant != constant)
        from++;
    return from < s->fills.at + s->fills.count ? from : NULL;
}

static bool same_fill(const wf_fill *a, const wf_fill *b) {
    return a->offset_bytes == b->offset_bytes && a->bytes[0] == b->bytes[0] &&
           memcmp(&a->packing, &b->packing, sizeof a->packing) == 0 &&
           (a->data[0] == b->data[0] || memcmp(a->data[0], b->data[0], a->bytes[0]) == 0);
}

static bool same_constant(const wf_schedule *s, uint32_t own, const wf_schedule *t,
                          uint32_t other) {
    const wf_fill *a = next_fill(s, own, s->fills.at), *b = next_fill(t, other, t->fills.at);
    for (; a && b && same_fill(a, b); b = next_fill(t, other, b + 1))
        a = next_fill(s, own, a + 1);
    return !a && !b && s->constants.at[own].bytes == t->constants.at[other].bytes;
}

/* `alone` has this plan first, and a buffer for each tensor. `holders` has the tensor in each of
 * the shared buffers, and `homes` the buffer of each tensor; both count from 1. */
static bool shares_safely(const wf_schedule *s, const wf_plan *plan, const wf_schedule *alone,
                          uint32_t *holders, uint32_t *homes) {
    expect(plan->passes.count == alone->plans.at[0].passes.count, "batch %u", plan->max_batch);
    for (uint32_t i = 0; i < plan->passes.count * WF_MAX_ARGS; i++) {
        const wf_pass *pass = &plan->passes.at[i / WF_MAX_ARGS];
        wf_arg arg = pass->args[i % WF_MAX_ARGS];
        wf_arg lone = alone->plans.at[0].passes.at[i / WF_MAX_ARGS].args[i % WF_MAX_ARGS];
        expect(arg.kind == lone.kind, "%s", pass->name);
        if (arg.kind == WF_ARG_CONSTANT)
            expect(same_constant(s, arg.value, alone, lone.value), "%s", pass->name);
        if (arg.kind != WF_ARG_BUFFER)
            continue;
        if (!homes[lone.value]) {
            for (const wf_arg *other = pass->args; other < pass->args + i % WF_MAX_ARGS; other++)
                expect(other->kind != arg.kind || other->value != arg.value, "%s", pass->name);
            homes[lone.value] = arg.value + 1;
            holders[arg.value] = lone.value + 1;
        }
        expect(homes[lone.value] == arg.value + 1 && holders[arg.value] == lone.value + 1, "%s",
               pass->name);
        expect(s->buffers.at[arg.value] >= alone->buffers.at[lone.value], "%s", pass->name);
    }
    return true;
}

/* What a plan shares with others, and its tensors with each other, must change nothing. */
static bool equals_lone_plan(trial t, const wf_caps *caps, const wf_schedule *s,
                             const wf_plan *plan) {
    wf_schedule alone;
    wf_error err;
    t.params.max_batch = plan->max_batch;
    t.overrides.separate_buffers = true;
    expect(!wf_schedule_make(&t.model->graph, caps, &t.params, &t.overrides, &alone, &err), "%s",
           err.message);
    uint32_t *holders = allocate(s->buffers.count, sizeof *holders);
    uint32_t *homes = allocate(alone.buffers.count, sizeof *homes);
    bool equal = shares_safely(s, plan, &alone, holders, homes);
    free(holders);
    free(homes);
    wf_schedule_clear(&alone);
    return equal;
}

static bool is_sound(const trial *t, const wf_caps *caps, const wf_schedule *s) {
    if (!kernels_fit(s, caps) || !memory_fits(s, caps))
        return false;
    expect(s->plans.count && s->plans.at[0].max_batch == t->params.max_batch, "the first plan");
    for (const wf_plan *plan = s->plans.at; plan < s->plans.at + s->plans.count; plan++) {
        expect(wf_schedule_plan(s, plan->max_batch) == plan, "batch %u", plan->max_batch);
        if (!plan_is_whole(s, &t->model->graph, plan) || !equals_lone_plan(*t, caps, s, plan))
            return false;
    }
    return true;
}

/* A refusal must name an option or the batch, and following it must help. */
static bool gets_planned(trial *t, const wf_caps *caps, wf_schedule *out) {
    wf_error err;
    while (wf_schedule_make(&t->model->graph, caps, &t->params, &t->overrides, out, &err)) {
        if (err.status == WF_NO_MEMORY && strstr(err.message, "smaller batch") &&
            t->params.max_batch > 1)
            t->params.max_batch /= 2;
        else if (err.status == WF_NO_MEMORY && caps->max_buffer_bytes < (uint64_t)128 * KB * KB)
            return true; /* less than OpenCL promises */
        else
            expect(withdraw_refused(t, &err), "%s", err.message);
    }
    return true;
}

/* Those that were planned on each kind of matrix instructions. */
static uint32_t attention_kernels[WF_MATRIX_LAST + 1];

static void choose_for_transformer(trial *t, const wf_caps *caps) {
    if (chance(&t->d, 30))
        t->overrides.shapes[WF_FAMILY_LINEAR] = roll(&t->d, WF_LINEAR_SHAPES);
    if (caps->has_fp8 && chance(&t->d, 30))
        t->params.precision = WF_PRECISION_FP8;
}

static void count_attention_kernels(const wf_schedule *s) {
    for (uint32_t i = 0; i < s->kernels.count; i++)
        attention_kernels[s->matrix] += strstr(s->kernels.at[i].name, "attention_") ||
                                        strstr(s->kernels.at[i].name, "_attention");
}

static bool check_seed(uint32_t seed) {
    wf_caps caps = random_caps(seed);
    graph_limits limits = {seed % 8 ? 70 : 256, 21, 6, 8, .transformer = seed % 5 == 0};
    trial t = make_trial(seed, (trial_limits){limits, 1024, 1}, &caps);
    if (limits.transformer)
        choose_for_transformer(&t, &caps);
    t.overrides.separate_buffers = false;
    wf_schedule s;
    bool good = gets_planned(&t, &caps, &s) && (!s.plans.count || is_sound(&t, &caps, &s));
    count_attention_kernels(&s);
    if (!good) {
        wf_text text = {0};
        wf_schedule_describe(&s, &text);
        print_trial(&t);
        printf(
            "matrix %s, gemm %u, %u units, %u KB, groups of %u, vector %u\n%s\nFAILED: seed %u\n",
            wf_matrix_name(caps.matrix), caps.vendor_gemm, caps.compute_units,
            caps.local_bytes / KB, caps.max_group, caps.cpu_vector, text.chars, seed);
        free(text.chars);
    }
    wf_schedule_clear(&s);
    wf_model_destroy(t.model);
    return good;
}

static void random_plans(void **state) {
    (void)state;
    uint32_t failures = 0;
    for (uint32_t seed = seeds.first; seed <= seeds.last && failures < MAX_FAILURES; seed++)
        failures += !check_seed(seed);
    assert_int_equal(failures, 0);
    for (uint32_t matrix = WF_MATRIX_SM75;
         matrix <= WF_MATRIX_LAST && seeds.last - seeds.first >= 1999; matrix++)
        require(attention_kernels[matrix], "no attention was planned on %s",
                wf_matrix_name(matrix));
}

int main(int argc, char **argv) {
    if (argc > 1 && !parse_seeds(argv[1], &seeds)) {
        printf("usage: %s [FIRST[-LAST]]\n", argv[0]);
        return 2;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_plans)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
