#include "cuda/nvrtc.h"

#include "base/files.h"
#include "cuda/toolkit.h"

#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetErrorString) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) \
    X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
    X(nvrtcVersion)
/* clang-format on */
#define DECLARE(function) __typeof__(function) *(function);
#define SYMBOL(function) {#function, &rtc.function},

#define MAX_ARCHS 64
#define TARGET_BYTES 48

static struct { FUNCTIONS(DECLARE) } rtc;

static struct {
    int major, minor;
    int arch_count, archs[MAX_ARCHS];
} about;

static wf_status check(nvrtcResult code, wf_error *err) {
    if (code == NVRTC_SUCCESS)
        return WF_OK;
    wf_status status = code == NVRTC_ERROR_OUT_OF_MEMORY ? WF_NO_MEMORY : WF_DRIVER;
    wf_error_set(err, status, (int32_t)code, "NVRTC failed: %s", rtc.nvrtcGetErrorString(code));
    return status;
}

static wf_status ask_about(wf_error *err) {
    WF_TRY(check(rtc.nvrtcVersion(&about.major, &about.minor), err));
    WF_TRY(check(rtc.nvrtcGetNumSupportedArchs(&about.arch_count), err));
    if (about.arch_count > MAX_ARCHS)
        return wf_fail(err, WF_UNSUPPORTED, "NVRTC has more than %d architectures", MAX_ARCHS);
    return check(rtc.nvrtcGetSupportedArchs(about.archs), err);
}

/* On Windows, NVRTC asks for this by name alone, which does not search NVRTC's own folder. */
static wf_status load_builtins(wf_error *err) {
    char name[48], beside[WF_PATH_BYTES];
    snprintf(name, sizeof name, "nvrtc-builtins64_%d%d.dll", about.major, about.minor);
    wf_path_beside((void *)rtc.nvrtcVersion, name, beside);
    return wf_load_library((const char *const[]){beside, NULL}, NULL, 0, err);
}

wf_status wf_nvrtc_load(wf_error *err) {
    const wf_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    wf_status status = wf_load_toolkit_library("nvrtc", "0_0", symbols, WF_COUNT(symbols), err);
    if (status != WF_OK) {
        wf_error_prefix(err, "NVRTC is not installed");
        return status;
    }
    WF_TRY(ask_about(err));
    return WF_BY_SYSTEM(false, false, true) ? load_builtins(err) : WF_OK;
}

int wf_nvrtc_major(void) {
    return about.major;
}

/* The newest architecture that NVRTC knows and the card can run, or 0. */
static uint32_t best_arch(uint32_t capability) {
    uint32_t best = 0;
    for (int i = 0; i < about.arch_count; i++)
        if ((uint32_t)about.archs[i] <= capability)
            best = wf_max(best, (uint32_t)about.archs[i]);
    return best;
}

wf_status wf_nvrtc_check_target(uint32_t capability, wf_error *err) {
    if (best_arch(capability))
        return WF_OK;
    return wf_fail(err, WF_UNSUPPORTED,
                   "NVRTC %d.%d cannot compile for sm_%u; use the card through OpenCL", about.major,
                   about.minor, capability);
}

static void name_target(uint32_t capability, char out[TARGET_BYTES]) {
    uint32_t arch = best_arch(capability);
    snprintf(out, TARGET_BYTES, "--gpu-architecture=%s_%u%s", arch == capability ? "sm" : "compute",
             arch, capability == 90 ? "a" : "");
}

/* NVRTC does not give its patch level, so the size and the date of its file stand in for that. */
void wf_nvrtc_identify(uint32_t capability, char *out, size_t size) {
    char target[TARGET_BYTES], path[WF_PATH_BYTES];
    wf_file_info file = {0};
    if (wf_library_path((void *)rtc.nvrtcVersion, path, sizeof path))
        wf_file_inspect(path, true, &file);
    name_target(capability, target);
    snprintf(out, size, "NVRTC %d.%d, %lld bytes, dated %lld\n%s", about.major, about.minor,
             (long long)file.bytes, (long long)file.modified_s, target);
}

static wf_status take(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                      nvrtcResult (*get)(nvrtcProgram, char *), wf_binary *out, wf_error *err) {
    WF_TRY(check(get_size(program, &out->bytes), err));
    out->data = calloc(out->bytes + 1, 1);
    if (!out->data)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a compiled kernel");
    return check(get(program, out->data), err);
}

wf_status wf_nvrtc_compile(const char *name, const char *source, uint32_t capability,
                           wf_binary *image, char **report, wf_error *err) {
    WF_TRY(wf_nvrtc_check_target(capability, err));
    bool native = best_arch(capability) == capability;
    char target[TARGET_BYTES];
    wf_binary log = {0};
    name_target(capability, target);
    const char *options[] = {target, "--ptxas-options=-v"};

    nvrtcProgram program;
    WF_TRY(check(rtc.nvrtcCreateProgram(&program, source, name, 0, NULL, NULL), err));
    nvrtcResult code = rtc.nvrtcCompileProgram(program, report ? 2 : 1, options);
    wf_status status = take(program, rtc.nvrtcGetProgramLogSize, rtc.nvrtcGetProgramLog, &log, err);
    if (code == NVRTC_ERROR_OUT_OF_MEMORY)
        status = check(code, err);
    else if (code != NVRTC_SUCCESS)
        status = wf_fail_build(err, (int32_t)code, name, log.data);
    else if (status == WF_OK && native)
        status = take(program, rtc.nvrtcGetCUBINSize, rtc.nvrtcGetCUBIN, image, err);
    else if (status == WF_OK)
        status = take(program, rtc.nvrtcGetPTXSize, rtc.nvrtcGetPTX, image, err);
    rtc.nvrtcDestroyProgram(&program);
    if (report)
        *report = log.data;
    else if (code != NVRTC_SUCCESS)
        *image = log;
    else
        free(log.data);
    return status;
}
