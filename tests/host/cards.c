/* The plans and the ranks of the cards that users own, from what their drivers say. */
#include "graph/model.h"
#include "host/check.h"
#include "plan/families/tower.h"
#include "runtime/device.h"
#include "runtime/fingerprint.h"
#include "support/caps.h"

#define NVIDIA(name, capability, units, mhz, kb)                                                   \
    { "NVIDIA " name, "NVIDIA CUDA", WF_VENDOR_NVIDIA, capability, 0, units, mhz, kb }
#define AMD(name, driver, matrix, units, mhz)                                                      \
    { name, driver, WF_VENDOR_AMD, 0, WF_MATRIX_##matrix, units, mhz, 64 }
#define INTEL(name, matrix, units, mhz, kb)                                                        \
    {                                                                                              \
        "Intel(R) Arc(TM) " name, "Intel(R) OpenCL Graphics", WF_VENDOR_INTEL, 0,                  \
            WF_MATRIX_##matrix, units, mhz, kb                                                     \
    }

#define ROWS "tower input"
#define TILES " native" /* the products of F(4x4,3x3) */

typedef struct card {
    const char *name, *driver;
    uint32_t vendor, capability, matrix, units, mhz, local_kb;
} card;

static const struct {
    card card;
    uint32_t cores;
    const char *matrix, *plans[3]; /* through OpenCL, for 256, 512 and 768 filters */
} cards[] = {{NVIDIA("GeForce GTX 1660", 75, 22, 1785, 63), 22, "off", {TILES, TILES, TILES}},
             {NVIDIA("T1000 8GB", 75, 14, 1395, 63), 14, "off", {TILES, TILES, TILES}},
             {NVIDIA("Tesla T4", 75, 40, 1590, 63), 40, "sm75", {ROWS, ROWS, TILES}},
             {NVIDIA("GeForce RTX 2070 SUPER", 75, 40, 1770, 63), 40, "sm75", {ROWS, ROWS, TILES}},
             {NVIDIA("GeForce RTX 3060", 86, 28, 1777, 98), 28, "sm80", {ROWS, ROWS, TILES}},
             {NVIDIA("GeForce RTX 3090", 86, 82, 1695, 98), 82, "sm80", {ROWS, ROWS, TILES}},
             {NVIDIA("GeForce RTX 4070", 89, 46, 2475, 98), 46, "sm80", {ROWS, ROWS, ROWS}},
             {NVIDIA("GeForce RTX 4090", 89, 128, 2520, 98), 128, "sm80", {ROWS, ROWS, ROWS}},
             {NVIDIA("GeForce RTX 5070", 120, 48, 2512, 98), 48, "sm80", {ROWS, ROWS, ROWS}},
             {NVIDIA("GeForce RTX 5090", 120, 170, 2407, 98), 170, "sm80", {ROWS, ROWS, ROWS}},
             {NVIDIA("A100-SXM4-40GB", 80, 108, 1410, 162), 108, "sm80", {ROWS, ROWS, ROWS}},
             {AMD("gfx1031", "AMD", OFF, 20, 2580), 20, "off", {TILES, TILES, TILES}},
             {AMD("AMD Radeon RX 6700 XT (navi22)", "rusticl", OFF, 40, 2580),
              20,
              "off",
              {TILES, TILES, TILES}},
             {AMD("gfx1100", "AMD", RDNA3, 48, 2500), 48, "rdna3", {TILES, TILES, TILES}},
             {AMD("gfx1201", "AMD", RDNA4, 32, 2970), 32, "rdna4", {TILES, TILES, TILES}},
             {INTEL("A380", XMX8, 128, 2450, 64), 8, "xmx8", {TILES, TILES, TILES}},
             {INTEL("B580", XMX16, 160, 2850, 128), 20, "xmx16", {TILES, TILES, TILES}},
             {{"Apple M4 Max", "Apple", 0x1027f00, 0, WF_MATRIX_OFF, 40, 1000, 32},
              40,
              "off",
              {TILES, TILES, TILES}}};

static wf_device_desc describe(const card *c) {
    uint32_t matrix = c->capability ? wf_nvidia_matrix(c->capability) : c->matrix;
    wf_device_desc desc = {
        .kind = WF_DEVICE_DISCRETE_GPU,
        .clock_mhz = c->mhz,
        .vendor = c->vendor,
        .capability = c->capability,
        .caps = imagined_caps(matrix, WF_GEMM_CLBLAST, c->units, 1024 * c->local_kb, 1024)};
    snprintf(desc.name, sizeof desc.name, "%s", c->name);
    snprintf(desc.driver, sizeof desc.driver, "%s", c->driver);
    wf_recognise_card(&desc);
    return desc;
}

static wf_device_desc find(const char *word) {
    size_t i = 0;
    while (i < WF_COUNT(cards) && !strstr(cards[i].card.name, word))
        i++;
    require(i < WF_COUNT(cards), "no card is named %s", word);
    return describe(&cards[i].card);
}

static wf_model *tower(const char *spec) {
    wf_model *model;
    wf_error err;
    require_ok(wf_model_random(spec, &model, &err), &err);
    return model;
}

static wf_schedule schedule_of(const wf_model *model, const wf_caps *caps, wf_net_params params) {
    wf_schedule s;
    wf_error err;
    require_ok(wf_schedule_make(&model->graph, caps, &params, &(wf_overrides){0}, &s, &err), &err);
    return s;
}

/* Whether a pass of the plan for the largest batch has the words in its name. */
static bool plans(const wf_model *model, const wf_caps *caps, uint32_t batch, uint32_t slots,
                  const char *words) {
    const wf_net_params params = {.max_batch = batch, .slots = slots, .wait = WF_WAIT_SLEEP};
    wf_schedule s = schedule_of(model, caps, params);
    assert_int_equal(s.half, caps->matrix != WF_MATRIX_OFF);
    bool found = false;
    for (uint32_t i = 0; i < s.plans.at[0].passes.count; i++)
        found |= strstr(s.plans.at[0].passes.at[i].name, words) != NULL;
    wf_schedule_clear(&s);
    return found;
}

static void each_card_gets_its_plan(void **state) {
    (void)state;
    const char *const specs[] = {"256x1-se32", "512x1-se32", "768x1-se32"};
    for (size_t width = 0; width < WF_COUNT(specs); width++) {
        wf_model *model = tower(specs[width]);
        for (size_t i = 0; i < WF_COUNT(cards); i++) {
            wf_device_desc desc = describe(&cards[i].card);
            assert_string_equal(wf_matrix_name(desc.caps.matrix), cards[i].matrix);
            assert_int_equal(desc.caps.compute_units, cards[i].cores);
            assert_int_equal(desc.reported_units, cards[i].card.units);
            const char *wanted = cards[i].plans[width];
            require(plans(model, &desc.caps, 256, 2, wanted) &&
                        plans(model, &desc.caps, 256, 2, TILES) == (strcmp(wanted, TILES) == 0),
                    "%s runs %s without '%s'", desc.name, specs[width], wanted);
        }
        wf_model_destroy(model);
    }
}

static void small_batches_keep_the_smaller_weights(void **state) {
    (void)state;
    wf_model *model = tower("768x1-se32");
    wf_device_desc desc = find("3060");
    assert_false(plans(model, &desc.caps, 8, 2, TILES));
    wf_model_destroy(model);
}

static void only_geforce_sums_in_fp16_unasked(void **state) {
    (void)state;
    static const struct {
        const char *card;
        wf_net_params params;
        bool half_sums;
    } rows[] = {{"2070", {0}, true},
                {"5090", {.algorithm = WF_ALGORITHM_WINOGRAD}, true},
                {"5090", {.sums = WF_SUMS_FP32}, false},
                {"5090", {.precision = WF_PRECISION_FP32}, false},
                {"5090", {.gemm = WF_GEMM_CLBLAST}, false},
                {"1660", {.precision = WF_PRECISION_FP16}, false},
                {"A100", {0}, false},
                {"A100", {.sums = WF_SUMS_FP16}, true},
                {"gfx1100", {0}, false}};
    wf_model *model = tower("256x1-se32");
    for (size_t i = 0; i < WF_COUNT(rows); i++) {
        wf_device_desc desc = find(rows[i].card);
        wf_net_params params = rows[i].params;
        params.max_batch = 256;
        params.slots = 2;
        wf_schedule s = schedule_of(model, &desc.caps, params);
        require(s.half_sums == rows[i].half_sums, "row %zu has the wrong sums", i);
        wf_schedule_clear(&s);
    }
    wf_model_destroy(model);
}

static bool takes_dots(const card *c, wf_net_params params) {
    wf_model *model = tower("64x1-se8");
    wf_device_desc desc = describe(c);
    params.max_batch = 256;
    desc.caps.half_arithmetic = true;
    wf_schedule s = schedule_of(model, &desc.caps, params);
    bool found = false;
    for (uint32_t i = 0; i < s.kernels.count; i++)
        found |= strstr(s.kernels.at[i].defines, "HALF_DOTS=1") != NULL;
    wf_schedule_clear(&s);
    wf_model_destroy(model);
    return found;
}

static void radeons_take_dot_products_in_fp16(void **state) {
    (void)state;
    const card with[] = {AMD("gfx1031", "AMD", OFF, 20, 2580),
                         AMD("gfx906:sramecc+:xnack-", "AMD", OFF, 60, 1750)},
               without[] = {
                   AMD("gfx1010", "AMD", OFF, 20, 1900),
                   AMD("AMD Radeon Graphics (radeonsi, gfx1036)", "rusticl", OFF, 2, 2200)};
    const wf_net_params fp16 = {.precision = WF_PRECISION_FP16};
    for (size_t i = 0; i < 2; i++) {
        assert_true(takes_dots(&with[i], fp16));
        assert_false(takes_dots(&without[i], fp16));
    }
    assert_false(takes_dots(with, (wf_net_params){.precision = WF_PRECISION_FP32}));
    assert_false(takes_dots(with, (wf_net_params){.gemm = WF_GEMM_HALF}));
}

static void fp16_sums_are_never_dropped_in_silence(void **state) {
    (void)state;
    static const struct {
        const char *card;
        wf_net_params params;
        const char *words;
    } rows[] = {{"gfx1100", {0}, "not fp16 and rdna3"},
                {"1660", {0}, "not fp32 and off"},
                {"3060", {.precision = WF_PRECISION_FP32}, "not fp32 and sm80"},
                {"3060", {.gemm = WF_GEMM_CLBLAST}, "not gemm clblast"}};
    wf_model *model = tower("64x1");
    wf_schedule s;
    wf_error err;
    for (size_t i = 0; i < WF_COUNT(rows); i++) {
        wf_device_desc desc = find(rows[i].card);
        wf_net_params params = rows[i].params;
        params.max_batch = params.slots = 1;
        params.sums = WF_SUMS_FP16;
        assert_int_equal(
            wf_schedule_make(&model->graph, &desc.caps, &params, &(wf_overrides){0}, &s, &err),
            WF_UNSUPPORTED);
        require_error(&err, WF_UNSUPPORTED, rows[i].words);
    }
    wf_caps hopper = imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024);
    const wf_net_params asked = {.max_batch = 1, .slots = 1, .sums = WF_SUMS_FP16};
    s = schedule_of(model, &hopper, asked);
    assert_true(s.half_sums && s.matrix == WF_MATRIX_SM80);
    wf_schedule_clear(&s);
    wf_model_destroy(model);
}

/* Linked groups need not run at once, so no count of slots or multiprocessors rules them out. */
static void links_need_no_room(void **state) {
    (void)state;
    wf_model *model = tower("1024x1-se32");
    wf_caps caps = imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024);
    assert_true(plans(model, &caps, 1, 64, "tower of"));
    caps.compute_units = 8;
    assert_true(plans(model, &caps, 1, 1, "tower of"));
    wf_model_destroy(model);
}

/* It draws a ticket at once, so it must not start before the counters are cleared. */
static void a_linked_launch_never_starts_early(void **state) {
    (void)state;
    wf_model *model = tower("256x1-se32");
    wf_caps caps = imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024);
    caps.overlaps_launches = true;
    const wf_net_params params = {.max_batch = 64, .slots = 1};
    const wf_overrides split = {.shapes[WF_FAMILY_TOWER] = WF_TOWER_SPLIT};
    wf_schedule s;
    wf_error err;
    require_ok(wf_schedule_make(&model->graph, &caps, &params, &split, &s, &err), &err);
    uint32_t linked = 0;
    for (const wf_kernel_spec *k = s.kernels.at; k < s.kernels.at + s.kernels.count; k++) {
        linked += strstr(k->defines, "LINKED=1") != NULL;
        assert_false(strstr(k->defines, "LINKED=1") && k->overlaps);
    }
    assert_true(linked);
    wf_schedule_clear(&s);
    wf_model_destroy(model);
}

/* Or the self-check's verdict on one would serve the other. */
static void a_spare_crew_makes_another_schedule(void **state) {
    (void)state;
    wf_model *model = tower("256x1-se32");
    wf_caps caps = imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024);
    wf_schedule s[2];
    for (size_t i = 0; i < 2; i++)
        s[i] = schedule_of(model, &caps, (wf_net_params){.max_batch = 1, .slots = i ? 8 : 1});
    assert_false(wf_same_schedule(&s[0], &s[1]));
    assert_int_not_equal(wf_hash_schedule(&s[0]), wf_hash_schedule(&s[1]));
    wf_schedule_clear(&s[0]);
    wf_schedule_clear(&s[1]);
    wf_model_destroy(model);
}

/* Or wf_net_create_from would copy them from one card to the other. */
static void turing_lays_out_its_weights_differently(void **state) {
    (void)state;
    wf_model *model = tower("256x1-se32");
    const wf_net_params params = {.max_batch = 1, .slots = 1};
    const char *const names[] = {"2070", "3060", "4090"};
    uint64_t of_tower[WF_COUNT(names)];
    for (size_t i = 0; i < WF_COUNT(names); i++) {
        wf_device_desc desc = find(names[i]);
        wf_schedule s = schedule_of(model, &desc.caps, params);
        uint64_t fingerprints[32];
        assert_true(s.constants.count <= WF_COUNT(fingerprints));
        wf_fingerprint_constants(&s, fingerprints);
        of_tower[i] = fingerprints[s.plans.at[0].passes.at[1].args[1].value];
        wf_schedule_clear(&s);
    }
    assert_int_not_equal(of_tower[0], of_tower[1]);
    assert_int_equal(of_tower[1], of_tower[2]);
    wf_model_destroy(model);
}

static void cards_are_ranked_by_speed(void **state) {
    (void)state;
    const char *const order[] = {"5090", "4090",    "gfx1100", "2070",
                                 "3060", "gfx1031", "6700",    "1660"};
    for (size_t i = 1; i < WF_COUNT(order); i++) {
        wf_device_desc a = find(order[i - 1]), b = find(order[i]);
        require(wf_is_faster(&a, &b) && !wf_is_faster(&b, &a), "%s is not above %s", a.name,
                b.name);
    }
    wf_device_desc radeon = find("gfx1100"), arc = find("A380");
    assert_true(wf_is_faster(&radeon, &arc));
}

static void twins_are_matched_by_address(void **state) {
    (void)state;
    wf_device_desc rocm = find("gfx1031"), mesa = find("6700"), second = rocm;
    assert_false(wf_same_card(&rocm, &second));
    rocm.pci_address = mesa.pci_address = wf_pci_address(0, 3, 0);
    second.pci_address = wf_pci_address(0, 4, 0);
    assert_true(wf_same_card(&rocm, &mesa));
    assert_false(wf_same_card(&second, &mesa));
    second.pci_address = rocm.pci_address;
    assert_false(wf_same_card(&rocm, &second));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_card_gets_its_plan),
                                       cmocka_unit_test(small_batches_keep_the_smaller_weights),
                                       cmocka_unit_test(only_geforce_sums_in_fp16_unasked),
                                       cmocka_unit_test(radeons_take_dot_products_in_fp16),
                                       cmocka_unit_test(fp16_sums_are_never_dropped_in_silence),
                                       cmocka_unit_test(links_need_no_room),
                                       cmocka_unit_test(a_linked_launch_never_starts_early),
                                       cmocka_unit_test(a_spare_crew_makes_another_schedule),
                                       cmocka_unit_test(turing_lays_out_its_weights_differently),
                                       cmocka_unit_test(cards_are_ranked_by_speed),
                                       cmocka_unit_test(twins_are_matched_by_address)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
