/* Compiles every kernel variant with NVRTC for one architecture, which needs no GPU, and reads the
 * assembler's report.
 *
 *   test_nvrtc CAPABILITY [brief] [geforce]
 *
 * Test cases whose kernels differ from an earlier one in sizes alone are left out, unless those are
 * the sizes of a pipeline's tile. "brief" leaves out those too. "geforce" sums in fp16. */
#include "cuda/nvrtc.h"
#include "base/driver.h"
#include "device/cases.h"
#include "device/harness.h"
#include "runtime/compile/source.h"
#include "support/caps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t capability;
static wf_caps caps;
static WF_LIST(wf_kernel_spec) compiled;
static unsigned faults;
static bool brief, any_sizes;

/* Those that decide how many registers a kernel of mainloop.h needs. */
static bool shapes_a_tile(const char *define) {
    static const char *const names[] = {"GROUP=", "QUADS=", "TAPS=", "BLOCKS=", "ACT="};
    for (size_t i = 0; i < WF_COUNT(names); i++)
        if (strncmp(define, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

/* Whether the same defines are zero in both, which is how the kernels switch their parts off. */
static bool same_parts(const wf_kernel_spec *a, const wf_kernel_spec *b) {
    if (strcmp(a->name, b->name) != 0)
        return false;
    bool pipelined = !brief && strstr(a->defines, "STAGES=");
    for (const char *x = a->defines, *y = b->defines; x && y;
         x = strchr(x, ' '), y = strchr(y, ' ')) {
        x += *x == ' ';
        y += *y == ' ';
        long first = strtol(strchr(x, '=') + 1, NULL, 10),
             second = strtol(strchr(y, '=') + 1, NULL, 10);
        if (pipelined && shapes_a_tile(x) ? first != second : !first != !second)
            return false;
    }
    return true;
}

static void compile(wf_kernel_spec spec) {
    for (uint32_t i = 0; i < compiled.count; i++)
        if ((any_sizes || brief ? same_parts : wf_same_kernel)(&compiled.at[i], &spec))
            return;
    assert_true(wf_list_append(&compiled, spec));
    char *source = NULL, *report = NULL;
    wf_binary image = {0};
    assert_ok(wf_kernel_source(&spec, &source, &err));
    wf_status status = wf_nvrtc_compile(spec.name, source, capability, &image, &report, NULL);
    /* A loss of performance means that the assembler has serialised wgmma. */
    if (status != WF_OK || !strstr(report, " 0 bytes spill stores") ||
        strstr(report, "Performance Loss")) {
        print_error("%s %s\n%s\n", spec.name, spec.defines, report ? report : "");
        faults++;
    }
    free(source);
    free(image.data);
    free(report);
}

/* `only` is the name of a kernel, or NULL for all. */
static void compile_model(wf_model *model, wf_net_params params, wf_overrides forced,
                          const char *only) {
    assert_non_null(model);
    wf_schedule schedule;
    params.slots = 4;
    /* A forced shape is compiled even if the real card has too little local memory to choose it. */
    wf_caps roomy = caps;
    if (forced.shapes[WF_FAMILY_TOWER] != WF_TOWER_AUTO)
        roomy.local_bytes = wf_max(caps.local_bytes, 96 * 1024);
    assert_ok(wf_schedule_make(&model->graph, &roomy, &params, &forced, &schedule, &err));
    for (uint32_t i = 0; i < schedule.kernels.count; i++)
        if (!only || strcmp(schedule.kernels.at[i].name, only) == 0)
            compile(schedule.kernels.at[i]);
    wf_schedule_clear(&schedule);
    wf_model_destroy(model);
}

static int expect_no_faults(void **state) {
    (void)state;
    unsigned found = faults;
    faults = 0;
    return found ? -1 : 0;
}

static void compile_case(const kernel_case *c, uint32_t precision) {
    wf_net_params params = {
        .max_batch = c->batch, .precision = precision, .algorithm = c->algorithm};
    if (family_of(c) == &wf_direct_family)
        params.gemm = WF_GEMM_NATIVE;
    compile_model(build_case(c), params, c->forced,
                  c->forced.shapes[WF_FAMILY_LINEAR] ? c->kernel : NULL);
}

static void test_cases(void **state) {
    (void)state;
    any_sizes = true;
    for (size_t i = 0; i < portable_case_count; i++)
        if (portable_cases[i].algorithm) /* the others are there for CLBlast */
            compile_case(&portable_cases[i], i % 2 ? WF_PRECISION_FP16 : WF_PRECISION_FP32);
    for (size_t i = 0; i < matrix_case_count; i++)
        if (first_level(&matrix_cases[i]) <= caps.matrix)
            compile_case(&matrix_cases[i], WF_PRECISION_FP16);
    for (size_t i = 0; i < 2 && caps.has_fp8; i++)
        compile_case(find_case(i ? "linear_wide" : "linear_tall"), WF_PRECISION_FP8);
    any_sizes = false;
    assert_true(compiled.count > portable_case_count + matrix_case_count);
}

static void real_shapes(void **state) {
    (void)state;
    static const struct {
        const char *spec;
        uint32_t precision, algorithm;
    } nets[] = {{"64x2-se8", WF_PRECISION_FP16, WF_ALGORITHM_AUTO},
                {"256x2-se32", WF_PRECISION_FP16, WF_ALGORITHM_AUTO},
                {"512x1-se32-mish", WF_PRECISION_FP16, WF_ALGORITHM_WINOGRAD},
                {"768x1-se32", WF_PRECISION_FP16, WF_ALGORITHM_WINOGRAD},
                {"512x1-se32", WF_PRECISION_FP32, WF_ALGORITHM_WINOGRAD}};
    for (size_t i = 0; i < WF_COUNT(nets); i++) {
        wf_model *model = NULL;
        assert_ok(wf_model_random(nets[i].spec, &model, &err));
        compile_model(model,
                      (wf_net_params){.max_batch = 1024,
                                      .input_type = WF_INPUT_PACKED,
                                      .precision = nets[i].precision,
                                      .algorithm = nets[i].algorithm},
                      (wf_overrides){0}, NULL);
    }
}

static void ceilings(void **state) {
    (void)state;
    compile(wf_ceiling_kernel(true, 0, 256));
    compile(wf_ceiling_kernel(false, 0, 256));
    compile(wf_ceiling_kernel(false, wf_ptx_level(caps.matrix), 256));
}

static void a_bad_kernel_is_reported(void **state) {
    (void)state;
    const char *source = "__global__ void broken(int *x) { *x = no_such_name; }";
    wf_binary image = {0};
    wf_error err;
    assert_int_equal(wf_nvrtc_compile("broken", source, capability, &image, NULL, &err), WF_DRIVER);
    require_error(&err, WF_DRIVER, "kernel 'broken' failed to build");
    require_error(&err, WF_DRIVER, "no_such_name");
    assert_non_null(strstr(image.data, "1 error detected"));
    free(image.data);
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 2;
    if (wf_nvrtc_load(NULL) != WF_OK)
        return missing("NVRTC", true);
    capability = (uint32_t)strtoul(argv[1], NULL, 10);
    brief = argc > 2 && strcmp(argv[2], "brief") == 0;
    uint32_t local_kb = capability == 75   ? 64
                        : capability == 80 ? 163
                        : capability == 90 ? 227
                                           : 99;
    caps = imagined_caps(wf_nvidia_matrix(capability), WF_GEMM_CUBLAS, H100_UNITS, 1024 * local_kb,
                         1024);
    caps.overlaps_launches = capability >= 90;
    caps.has_fp8 = capability >= 89;
    caps.half_sums_pay = argc > 2 && strcmp(argv[argc - 1], "geforce") == 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test_teardown(real_shapes, expect_no_faults),
                                       cmocka_unit_test_teardown(test_cases, expect_no_faults),
                                       cmocka_unit_test_teardown(ceilings, expect_no_faults),
                                       cmocka_unit_test(a_bad_kernel_is_reported)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    printf("%u kernels compiled for sm_%u\n", compiled.count, capability);
    free(compiled.at);
    return failures != 0;
}
