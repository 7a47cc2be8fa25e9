#include "cuda/nvrtc.h"

#include "base/driver.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetErrorString) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) \
    X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)
/* clang-format on */
#define DECLARE(function) __typeof__(function) *(function);
#define SYMBOL(function) {#function, &rtc.function},

#define MAX_ARCHS 64

static struct { FUNCTIONS(DECLARE) } rtc;

wf_status wf_nvrtc_load(wf_error *err) {
    const char *const files[] = {"libnvrtc.so." WF_CUDA_MAJOR,
                                 WF_CUDA_LIBRARY_DIR "/libnvrtc.so." WF_CUDA_MAJOR, "libnvrtc.so",
                                 NULL};
    const wf_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    wf_status status = wf_load_library(files, symbols, WF_COUNT(symbols), err);
    if (status != WF_OK)
        wf_error_prefix(err, "NVRTC is not installed");
    return status;
}

static wf_status check(nvrtcResult code, wf_error *err) {
    if (code == NVRTC_SUCCESS)
        return WF_OK;
    wf_error_set(err, WF_DRIVER, (int32_t)code, "NVRTC failed: %s", rtc.nvrtcGetErrorString(code));
    return WF_DRIVER;
}

/* The newest architecture that NVRTC knows and the card can run, or 0. */
static uint32_t best_arch(uint32_t capability) {
    int count = 0, archs[MAX_ARCHS];
    uint32_t best = 0;
    if (rtc.nvrtcGetNumSupportedArchs(&count) || count > MAX_ARCHS ||
        rtc.nvrtcGetSupportedArchs(archs))
        return 0;
    for (int i = 0; i < count; i++)
        if ((uint32_t)archs[i] <= capability && (uint32_t)archs[i] > best)
            best = (uint32_t)archs[i];
    return best;
}

static wf_status take(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                      nvrtcResult (*get)(nvrtcProgram, char *), char **out, wf_error *err) {
    size_t size = 0;
    WF_TRY(check(get_size(program, &size), err));
    *out = calloc(size + 1, 1);
    if (!*out)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a compiled kernel");
    return check(get(program, *out), err);
}

wf_status wf_nvrtc_compile(const char *name, const char *source, uint32_t capability, char **image,
                           char **report, wf_error *err) {
    uint32_t arch = best_arch(capability);
    if (!arch)
        return wf_fail(err, WF_UNSUPPORTED,
                       "this NVRTC cannot compile for sm_%u; use the card through OpenCL",
                       capability);
    bool native = arch == capability;
    char target[48], *log = NULL;
    snprintf(target, sizeof target, "--gpu-architecture=%s_%u%s", native ? "sm" : "compute", arch,
             capability == 90 ? "a" : "");
    const char *options[] = {target, "--ptxas-options=-v"};

    nvrtcProgram program;
    WF_TRY(check(rtc.nvrtcCreateProgram(&program, source, name, 0, NULL, NULL), err));
    nvrtcResult code = rtc.nvrtcCompileProgram(program, report ? 2 : 1, options);
    wf_status status = take(program, rtc.nvrtcGetProgramLogSize, rtc.nvrtcGetProgramLog, &log, err);
    if (code != NVRTC_SUCCESS)
        status = wf_fail_build(err, (int32_t)code, name, log);
    else if (status == WF_OK && native)
        status = take(program, rtc.nvrtcGetCUBINSize, rtc.nvrtcGetCUBIN, image, err);
    else if (status == WF_OK)
        status = take(program, rtc.nvrtcGetPTXSize, rtc.nvrtcGetPTX, image, err);
    rtc.nvrtcDestroyProgram(&program);
    if (report)
        *report = log;
    else
        free(log);
    return status;
}
