/* The planner, with made-up capabilities and no device. */
#include "device/cases.h"
#include "host/check.h"
#include "host/go_sample.h"
#include "support/caps.h"

#include <stdio.h>

#define KB 1024

typedef struct request {
    wf_caps caps;
    wf_net_params params;
    wf_overrides overrides;
} request;

static request on_device(uint32_t matrix, uint32_t gemm, uint32_t local_bytes, uint32_t max_group) {
    return (request){.caps = imagined_caps(matrix, gemm, 80, local_bytes, max_group),
                     .params = {.max_batch = 300, .slots = 2}};
}

static request portable(void) {
    return on_device(WF_MATRIX_OFF, WF_GEMM_CLBLAST, 32 * KB, 256);
}

static request hopper(void) {
    return on_device(WF_MATRIX_SM90, WF_GEMM_CUBLAS, 227 * KB, 1024);
}

static request radeon(void) {
    return on_device(WF_MATRIX_RDNA3, WF_GEMM_CLBLAST, 64 * KB, 256);
}

static wf_model *random_model(const char *spec) {
    wf_model *model = NULL;
    wf_error err;
    require_ok(wf_model_random(spec, &model, &err), &err);
    return model;
}

static wf_model *go_model(uint32_t side) {
    kernel_case resized = *find_case("wino_preactivation");
    resized.in = (wf_shape){22, side, side};
    resized.channels = 96;
    wf_model *model = build_case(&resized);
    require(model, "no model for %ux%u", side, side);
    return model;
}

static wf_schedule plan(const wf_model *model, request r) {
    wf_schedule schedule;
    wf_error err;
    require(wf_schedule_make(&model->graph, &r.caps, &r.params, &r.overrides, &schedule, &err) ==
                WF_OK,
            "%s on matrix %s, %u KB, groups of %u: %s", wf_model_get_info(model)->description,
            wf_matrix_name(r.caps.matrix), r.caps.local_bytes / KB, r.caps.max_group, err.message);
    return schedule;
}

/* For failures; the text is never freed. */
static const char *describe(const wf_schedule *schedule) {
    static wf_text text;
    wf_schedule_describe(schedule, &text);
    return text.chars;
}

static void assert_passes(const wf_schedule *schedule, const char *prefix, uint32_t expected) {
    for (const wf_plan *p = schedule->plans.at; p < schedule->plans.at + schedule->plans.count;
         p++) {
        uint32_t count = 0;
        for (uint32_t i = 0; i < p->passes.count; i++)
            count += strncmp(p->passes.at[i].name, prefix, strlen(prefix)) == 0;
        require(count == expected, "%u passes of '%s', not %u\n%s", count, prefix, expected,
                describe(schedule));
    }
}

static uint32_t count_3x3(const wf_model *model) {
    uint32_t count = 0;
    for (wf_node_id id = 0; id < model->graph.node_count; id++)
        count += model->graph.nodes[id].op == WF_OP_CONV && model->graph.nodes[id].kernel == 3;
    return count;
}

/* Calls `check` with the plans of many networks, devices and options. */
static void for_many_plans(void (*check)(const wf_model *model, request r)) {
    wf_model *models[] = {random_model("27x2-se5"),        random_model("64x2-se8"),
                          random_model("192x2-se32-mish"), random_model("256x2"),
                          random_model("384x1-se128"),     go_model(19)};
    const request devices[] = {on_device(WF_MATRIX_OFF, 0, 16 * KB, 64),
                               portable(),
                               on_device(WF_MATRIX_OFF, WF_GEMM_CUBLAS, 48 * KB, 1024),
                               on_device(WF_MATRIX_SM75, WF_GEMM_CLBLAST, 63 * KB, 1024),
                               on_device(WF_MATRIX_SM75, WF_GEMM_CUBLAS, 64 * KB, 1024),
                               on_device(WF_MATRIX_SM80, 0, 98 * KB, 1024),
                               on_device(WF_MATRIX_SM80, WF_GEMM_CUBLAS, 163 * KB, 1024),
                               on_device(WF_MATRIX_SM90, WF_GEMM_CLBLAST, 226 * KB, 1024),
                               hopper(),
                               radeon(),
                               on_device(WF_MATRIX_XMX8, WF_GEMM_CLBLAST, 24 * KB, 256)};
    static const wf_net_params options[] = {
        {.max_batch = 1, .slots = 1},
        {.max_batch = 300, .slots = 2},
        {.max_batch = 2048, .slots = 4, .precision = WF_PRECISION_FP16},
        {.max_batch = 37, .slots = 2, .precision = WF_PRECISION_FP32},
        {.max_batch = 256, .slots = 2, .fusion = WF_FUSION_OFF},
        {.max_batch = 64, .slots = 2, .algorithm = WF_ALGORITHM_DIRECT}};
    for (size_t m = 0; m < WF_COUNT(models); m++) {
        for (size_t d = 0; d < WF_COUNT(devices); d++)
            for (size_t o = 0; o < WF_COUNT(options); o++)
                check(models[m], (request){.caps = devices[d].caps, .params = options[o]});
        wf_model_destroy(models[m]);
    }
}

/* ---- Fusion ---- */

static void fusion_leaves_one_input_transform(void **state) {
    (void)state;
    wf_model *model = random_model("64x3-se8");
    uint32_t convs = count_3x3(model);
    assert_true(convs >= 7);
    request requests[] = {portable(), hopper()};
    for (request *r = requests; r < requests + WF_COUNT(requests); r++) {
        r->params.algorithm = WF_ALGORITHM_WINOGRAD;
        for (r->params.fusion = 0; r->params.fusion <= WF_FUSION_OFF; r->params.fusion++) {
            uint32_t seams = r->params.fusion == WF_FUSION_OFF ? 0 : convs - 1;
            wf_schedule schedule = plan(model, *r);
            assert_passes(&schedule, "products", convs);
            assert_passes(&schedule, "seam", seams);
            assert_passes(&schedule, "input transform", convs - seams);
            assert_passes(&schedule, "output transform", convs - seams);
            wf_schedule_clear(&schedule);
        }
    }
    wf_model_destroy(model);
}

static void assert_fits(const wf_schedule *schedule, wf_caps caps) {
    for (uint32_t i = 0; i < schedule->kernels.count; i++) {
        const wf_kernel_spec *k = &schedule->kernels.at[i];
        require(k->group && k->group <= caps.max_group && k->local_bytes <= caps.local_bytes,
                "%s %s: the device has groups of %u and %u bytes", k->name, k->defines,
                caps.max_group, caps.local_bytes);
        require(strlen(k->defines) < sizeof k->defines - 1, "%s: cut short", k->defines);
    }
}

static void wide_se_is_fused_on_a_small_device(void **state) {
    (void)state;
    for (uint32_t filters = 512; filters <= 768; filters += 256) {
        char spec[32], seam[32];
        snprintf(spec, sizeof spec, "%ux1-se32", filters);
        snprintf(seam, sizeof seam, "seam %u se skip", filters);
        wf_model *model = random_model(spec);
        for (uint32_t variant = 0; variant < 4; variant++) {
            request r = portable();
            r.caps.max_group = variant % 2 ? 64 : 256;
            r.params.precision = variant / 2 ? WF_PRECISION_FP16 : WF_PRECISION_FP32;
            wf_schedule schedule = plan(model, r);
            assert_passes(&schedule, seam, 1);
            assert_passes(&schedule, "input transform", 1);
            assert_fits(&schedule, r.caps);
            wf_schedule_clear(&schedule);
        }
        wf_model_destroy(model);
    }
}

static void preactivation_is_fused_on_19x19(void **state) {
    (void)state;
    wf_model *model = go_model(19);
    const request requests[] = {portable(), hopper()};
    for (size_t i = 0; i < WF_COUNT(requests); i++) {
        request r = requests[i];
        r.params.algorithm = i ? WF_ALGORITHM_WINOGRAD : WF_ALGORITHM_AUTO;
        wf_schedule schedule = plan(model, r);
        assert_passes(&schedule, "input transform", 1);
        assert_passes(&schedule, "seam 96 shift mask", 1);
        assert_passes(&schedule, "seam 96 mask", 1);
        assert_passes(&schedule, "output transform 96 skip mask", 1);
        assert_false(schedule_uses(&schedule, "pointwise"));
        wf_schedule_clear(&schedule);
    }
    wf_model_destroy(model);
}

static void katago_has_no_pointwise_passes(void **state) {
    (void)state;
    wf_model *model = load_file(
        katago_file((katago_options){"og(og)", .version = 17, .meta = true, .tip = RMS_TIP}));
    request r = portable();
    wf_schedule schedule = plan(model, r);
    assert_false(schedule_uses(&schedule, "pointwise"));
    /* After the input, after the nested block's first 1x1, and for each block that pools. */
    assert_passes(&schedule, "input transform", 4);
    assert_passes(&schedule, "seam", 7);
    assert_passes(&schedule, "direct 1x1 6>4 mask", 2);
    assert_passes(&schedule, "direct 1x1 4>6 skip", 1);
    wf_schedule_clear(&schedule);
    r.params.algorithm = WF_ALGORITHM_DIRECT;
    schedule = plan(model, r);
    assert_false(schedule_uses(&schedule, "pointwise"));
    wf_schedule_clear(&schedule);
    wf_model_destroy(model);
}

/* The tower kernel has no scale and bias, so 8x8 is no exception. */
static void preactivation_takes_one_pass_for_each_layer_on_matrix_units(void **state) {
    (void)state;
    static const uint32_t sides[] = {8, 9, 19};
    for (size_t i = 0; i < WF_COUNT(sides); i++) {
        wf_model *model = go_model(sides[i]);
        wf_schedule schedule = plan(model, hopper());
        assert_passes(&schedule, "board input", 1);
        assert_passes(&schedule, "board 3x3 22>96 shift mask", 1);
        assert_passes(&schedule, "board 3x3 96>96 mask", 1);
        assert_passes(&schedule, "board 3x3 96>96 skip mask", 1);
        assert_false(schedule_uses(&schedule, "pointwise"));
        wf_schedule_clear(&schedule);
        wf_model_destroy(model);
    }
}

static const char *kernel_of(const wf_schedule *schedule, uint32_t batch, const char *prefix) {
    const wf_plan *p = wf_schedule_plan(schedule, batch);
    for (const wf_pass *pass = p->passes.at; pass < p->passes.at + p->passes.count; pass++)
        if (strncmp(pass->name, prefix, strlen(prefix)) == 0 && pass->kernel != WF_VENDOR_GEMM)
            return schedule->kernels.at[pass->kernel].name;
    return "";
}

static void other_vendors_multiply_on_their_units_without_ptx(void **state) {
    (void)state;
    wf_model *models[] = {random_model("96x2-se8"), go_model(19)};
    for (size_t m = 0; m < WF_COUNT(models); m++) {
        for (uint32_t matrix = WF_MATRIX_RDNA3; matrix <= WF_MATRIX_LAST; matrix++) {
            wf_schedule schedule =
                plan(models[m], on_device(matrix, WF_GEMM_CLBLAST, 32 * KB, 256));
            assert_true(schedule.half);
            assert_passes(&schedule, "products", count_3x3(models[m]));
            assert_string_equal(kernel_of(&schedule, 300, "products 96>96"), "conv_tiled");
            if (m == 0)
                assert_string_equal(kernel_of(&schedule, 1, "products 96>96"), "conv_mma");
            assert_false(schedule_uses(&schedule, "heads"));
            for (uint32_t i = 0; i < schedule.kernels.count; i++)
                assert_non_null(strstr(schedule.kernels.at[i].defines, " PTX=0 "));
            wf_schedule_clear(&schedule);
        }
        wf_model_destroy(models[m]);
    }
}

/* ---- What holds for every plan ---- */

static void check_fit(const wf_model *model, request r) {
    wf_schedule schedule = plan(model, r);
    assert_fits(&schedule, r.caps);
    wf_schedule_clear(&schedule);
}

static void every_kernel_fits_the_device(void **state) {
    (void)state;
    for_many_plans(check_fit);
}

/* With separate buffers, a buffer's index names a tensor. This replays the real plan beside that
 * one: a tensor must find its buffer large enough, and as it left it. */
static void check_buffers(const wf_model *model, request r) {
    wf_schedule shared = plan(model, r);
    r.overrides.separate_buffers = true;
    wf_schedule apart = plan(model, r);
    assert_int_equal(shared.plans.count, apart.plans.count);
    uint32_t *holder = allocate(shared.buffers.count, sizeof *holder);
    uint32_t *last_pass = allocate(shared.buffers.count, sizeof *last_pass), serial = 0;
    bool *written = allocate(apart.buffers.count, sizeof *written);
    for (uint32_t p = 0; p < shared.plans.count; p++) {
        assert_int_equal(shared.plans.at[p].passes.count, apart.plans.at[p].passes.count);
        for (uint32_t i = 0; i < shared.plans.at[p].passes.count; i++) {
            const wf_pass *pass = &shared.plans.at[p].passes.at[i];
            serial++;
            for (size_t a = 0; pass->args[a].kind != WF_ARG_END; a++) {
                if (pass->args[a].kind != WF_ARG_BUFFER)
                    continue;
                uint32_t buffer = pass->args[a].value;
                uint32_t tensor = apart.plans.at[p].passes.at[i].args[a].value;
                assert_true(buffer < shared.buffers.count && tensor < apart.buffers.count);
                const char *fault =
                    shared.buffers.at[buffer] < apart.buffers.at[tensor]      ? "is too small"
                    : written[tensor] && holder[buffer] != tensor             ? "was overwritten"
                    : last_pass[buffer] == serial && holder[buffer] != tensor ? "holds two tensors"
                                                                              : NULL;
                require(!fault, "batch %u, pass %u, argument %zu: buffer %u %s\n%s",
                        shared.plans.at[p].max_batch, i + 1, a, buffer, fault, describe(&shared));
                written[tensor] = true;
                holder[buffer] = tensor;
                last_pass[buffer] = serial;
            }
        }
    }
    free(holder);
    free(last_pass);
    free(written);
    wf_schedule_clear(&shared);
    wf_schedule_clear(&apart);
}

static void live_tensors_never_share_a_buffer(void **state) {
    (void)state;
    for_many_plans(check_buffers);
}

static void check_ranges(const wf_model *model, request r) {
    wf_schedule schedule = plan(model, r);
    const wf_plan *smallest = &schedule.plans.at[schedule.plans.count - 1];
    assert_int_equal(schedule.plans.at[0].max_batch, r.params.max_batch);
    for (uint32_t batch = 1; batch <= r.params.max_batch; batch++) {
        const wf_plan *p = wf_schedule_plan(&schedule, batch);
        require(batch <= p->max_batch && (p == smallest || p[1].max_batch < batch),
                "batch %u has the plan for %u\n%s", batch, p->max_batch, describe(&schedule));
    }
    wf_schedule_clear(&schedule);
}

static void every_batch_has_the_smallest_plan_that_holds_it(void **state) {
    (void)state;
    for_many_plans(check_ranges);
}

static void assert_same_passes(const wf_plan *a, const wf_plan *b) {
    assert_int_equal(a->max_batch, b->max_batch);
    assert_int_equal(a->passes.count, b->passes.count);
    for (uint32_t i = 0; i < a->passes.count; i++) {
        const wf_pass *x = &a->passes.at[i], *y = &b->passes.at[i];
        assert_string_equal(x->name, y->name);
        assert_int_equal(x->kernel, y->kernel);
        assert_memory_equal(x->args, y->args, sizeof x->args);
        assert_memory_equal(&x->grid, &y->grid, sizeof x->grid);
    }
}

static void check_repeatable(const wf_model *model, request r) {
    wf_schedule a = plan(model, r), b = plan(model, r);
    assert_int_equal(a.plans.count, b.plans.count);
    assert_int_equal(a.kernels.count, b.kernels.count);
    assert_int_equal(a.buffers.count, b.buffers.count);
    assert_int_equal(a.fills.count, b.fills.count);
    assert_memory_equal(a.buffers.at, b.buffers.at, a.buffers.count * sizeof *a.buffers.at);
    for (uint32_t i = 0; i < a.plans.count; i++)
        assert_same_passes(&a.plans.at[i], &b.plans.at[i]);
    for (uint32_t i = 0; i < a.kernels.count; i++)
        assert_true(wf_same_kernel(&a.kernels.at[i], &b.kernels.at[i]));
    for (uint32_t i = 0; i < a.fills.count; i++) {
        const wf_fill *x = &a.fills.at[i], *y = &b.fills.at[i];
        assert_int_equal(x->offset_bytes, y->offset_bytes);
        assert_int_equal(x->bytes[0], y->bytes[0]);
        if (x->data[0] != y->data[0])
            assert_memory_equal(x->data[0], y->data[0], x->bytes[0]);
    }
    wf_schedule_clear(&a);
    wf_schedule_clear(&b);
}

static void the_same_request_gives_the_same_plan(void **state) {
    (void)state;
    for_many_plans(check_repeatable);
}

/* ---- Memory ---- */

static size_t workspace_bytes(const char *spec, request r) {
    wf_model *model = random_model(spec);
    wf_schedule schedule = plan(model, r);
    size_t bytes = 0;
    for (uint32_t i = 0; i < schedule.buffers.count; i++)
        bytes += schedule.buffers.at[i];
    wf_schedule_clear(&schedule);
    wf_model_destroy(model);
    return bytes;
}

static void the_workspace_does_not_grow_with_depth(void **state) {
    (void)state;
    request requests[] = {portable(), portable(), hopper(), hopper()};
    requests[1].params.fusion = requests[3].params.fusion = WF_FUSION_OFF;
    for (size_t i = 0; i < WF_COUNT(requests); i++)
        assert_in_range(workspace_bytes("64x24-se8", requests[i]), 1,
                        workspace_bytes("64x4-se8", requests[i]) * 5 / 4);
}

static size_t constant_bytes(const wf_schedule *schedule) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < schedule->constants.count; i++)
        bytes += schedule->constants.at[i].bytes;
    return bytes;
}

static void plans_share_their_weights(void **state) {
    (void)state;
    wf_model *model = random_model("128x4-se32");
    uint32_t most_plans = 0;
    for (uint32_t algorithm = WF_ALGORITHM_AUTO; algorithm <= WF_ALGORITHM_WINOGRAD_1D;
         algorithm++) {
        request r = hopper();
        r.params = (wf_net_params){.max_batch = 1, .slots = 4, .algorithm = algorithm};
        wf_schedule one = plan(model, r);
        r.params.max_batch = 4096;
        wf_schedule many = plan(model, r);
        assert_int_equal(one.plans.count, 1);
        most_plans = many.plans.count > most_plans ? many.plans.count : most_plans;
        /* Each shape of tower has a small table of its own. */
        assert_in_range(constant_bytes(&many), 1, constant_bytes(&one) * 101 / 100);
        wf_schedule_clear(&one);
        wf_schedule_clear(&many);
    }
    assert_true(most_plans > 1);
    wf_model_destroy(model);
}

/* ---- Refusals ---- */

static void assert_refused(const wf_model *model, wf_caps caps, wf_net_params params,
                           wf_status status, const char *words) {
    wf_schedule schedule;
    wf_error err = {0};
    params.max_batch = 256;
    params.slots = 2;
    wf_status got =
        wf_schedule_make(&model->graph, &caps, &params, &(wf_overrides){0}, &schedule, &err);
    require_error(&err, status, words);
    assert_int_equal(got, status);
    assert_null(schedule.plans.at);
}

#define UNSUPPORTED(model, request, words, ...)                                                    \
    assert_refused(model, (request).caps, (wf_net_params){__VA_ARGS__}, WF_UNSUPPORTED, words)

static void options_that_cannot_be_honoured_are_refused(void **state) {
    (void)state;
    wf_model *chess = random_model("64x1-se8"), *go = go_model(19);
    const uint32_t rows = WF_ALGORITHM_WINOGRAD_1D;
    UNSUPPORTED(chess, portable(), "no such instructions", .matrix = WF_MATRIX_SM75);
    UNSUPPORTED(chess, on_device(WF_MATRIX_SM80, 0, 99 * KB, 1024), "this device has sm80",
                .matrix = WF_MATRIX_SM90);
    UNSUPPORTED(chess, radeon(), "this device has rdna3", .matrix = WF_MATRIX_SM75);
    UNSUPPORTED(chess, radeon(), "of NVIDIA's", .algorithm = rows);
    UNSUPPORTED(chess, on_device(WF_MATRIX_XMX16, 0, 64 * KB, 1024), "this device has xmx16",
                .matrix = WF_MATRIX_XMX8);
    UNSUPPORTED(chess, portable(), "cublas works on CUDA", .gemm = WF_GEMM_CUBLAS);
    UNSUPPORTED(chess, hopper(), "clblast works on OpenCL", .gemm = WF_GEMM_CLBLAST);
    UNSUPPORTED(chess, hopper(), "winograd only", .gemm = WF_GEMM_CUBLAS, .algorithm = rows);
    UNSUPPORTED(chess, portable(), "winograd only", .gemm = WF_GEMM_CLBLAST,
                .algorithm = WF_ALGORITHM_DIRECT);
    UNSUPPORTED(chess, portable(), "needs fp16 and matrix", .algorithm = rows);
    UNSUPPORTED(chess, hopper(), "needs fp16 and matrix", .algorithm = rows,
                .precision = WF_PRECISION_FP32);
    UNSUPPORTED(chess, hopper(), "needs fp16 and matrix", .algorithm = rows,
                .precision = WF_PRECISION_FP16, .matrix = WF_MATRIX_OFF);
    UNSUPPORTED(chess, hopper(), "no unfused form", .algorithm = rows, .fusion = WF_FUSION_OFF);
    wf_model *wide = go_model(35);
    UNSUPPORTED(wide, hopper(), "a board of 35x35", .algorithm = rows);
    wf_model_destroy(wide);
    UNSUPPORTED(chess, on_device(WF_MATRIX_SM80, 0, 8 * KB, 1024), "fits this device",
                .algorithm = rows);
    UNSUPPORTED(chess, on_device(WF_MATRIX_OFF, 0, 32 * KB, 32), "groups of 64", 0);
    UNSUPPORTED(go, on_device(WF_MATRIX_OFF, 0, 16 * KB, 256), "does not fit",
                .fusion = WF_FUSION_ON);
    wf_caps small = portable().caps;
    small.max_buffer_bytes = 1 << 20;
    assert_refused(chess, small, (wf_net_params){0}, WF_NO_MEMORY, "use a smaller batch");
    wf_model_destroy(chess);
    wf_model_destroy(go);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fusion_leaves_one_input_transform),
        cmocka_unit_test(wide_se_is_fused_on_a_small_device),
        cmocka_unit_test(preactivation_is_fused_on_19x19),
        cmocka_unit_test(preactivation_takes_one_pass_for_each_layer_on_matrix_units),
        cmocka_unit_test(katago_has_no_pointwise_passes),
        cmocka_unit_test(other_vendors_multiply_on_their_units_without_ptx),
        cmocka_unit_test(every_kernel_fits_the_device),
        cmocka_unit_test(live_tensors_never_share_a_buffer),
        cmocka_unit_test(every_batch_has_the_smallest_plan_that_holds_it),
        cmocka_unit_test(the_same_request_gives_the_same_plan),
        cmocka_unit_test(the_workspace_does_not_grow_with_depth),
        cmocka_unit_test(plans_share_their_weights),
        cmocka_unit_test(options_that_cannot_be_honoured_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
