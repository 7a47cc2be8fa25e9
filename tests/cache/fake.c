#include "cache/fake.h"

#include <stdio.h>

#define FIRST_LINE "#define NUMBER "

fake_driver fake;

void reset_fake(void) {
    fake = (fake_driver){.desc = {.name = "card", .driver = "driver 1"},
                         .compiler = {"compiler 1", .parallel = true, .worth_caching = true}};
}

wf_kernel_spec numbered_spec(uint32_t number) {
    wf_kernel_spec spec = {.name = "splice"};
    snprintf(spec.defines, sizeof spec.defines, "NUMBER=%u", number);
    return spec;
}

bool is_kernel(const wf_kernel *kernel, uint32_t number) {
    char line[64];
    snprintf(line, sizeof line, FIRST_LINE "%u", number);
    return kernel && strcmp((const char *)kernel, line) == 0;
}

static wf_status adopt(void *native_context, void *native_device, wf_context **out,
                       wf_device_desc *desc, uint32_t *index, wf_error *err) {
    (void)native_context, (void)native_device, (void)out, (void)err;
    *desc = fake.desc;
    *index = 0;
    return WF_OK;
}

static void close_context(wf_context *context) {
    (void)context;
}

static void describe_compiler(wf_context *context, wf_compiler *out) {
    (void)context;
    *out = fake.compiler;
}

static wf_status new_kernel(const char *text, wf_kernel **out) {
    *out = (wf_kernel *)strndup(text, strcspn(text, "\n"));
    fake.live_kernels++;
    return WF_OK;
}

static wf_status compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                         wf_binary *binary, wf_kernel **out, wf_error *err) {
    (void)context, (void)spec;
    fake.compiles++;
    if (fake.before_compiling)
        WF_TRY(fake.before_compiling(strtoul(source + strlen(FIRST_LINE), NULL, 10), err));
    size_t length = strcspn(source, "\n");
    if (binary && !fake.gives_no_binaries)
        *binary = (wf_binary){strndup(source, length), length};
    return new_kernel(source, out);
}

static wf_status load(wf_context *context, const wf_kernel_spec *spec, const wf_binary *binary,
                      wf_kernel **out, wf_error *err) {
    (void)context, (void)spec;
    fake.loads++;
    return fake.refuses_binaries ? wf_fail(err, WF_DRIVER, "a bad binary")
                                 : new_kernel(binary->data, out);
}

static void kernel_destroy(wf_kernel *kernel) {
    fake.live_kernels--;
    free(kernel);
}

static wf_status load_gemm(wf_error *err) {
    (void)err;
    fake.gemm_loads++;
    return WF_OK;
}

wf_device *open_fake(void) {
    static const wf_backend backend = {.adopt = adopt,
                                       .close = close_context,
                                       .describe_compiler = describe_compiler,
                                       .compile = compile,
                                       .load = load,
                                       .kernel_destroy = kernel_destroy,
                                       .load_gemm = load_gemm};
    wf_device *device = NULL;
    wf_error err;
    require_ok(wf_device_adopt(&backend, "fake", NULL, NULL, &device, &err), &err);
    return device;
}
